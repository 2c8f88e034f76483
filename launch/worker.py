"""What each PE of ``launch.run`` runs."""

from __future__ import annotations

import faulthandler
import os
import pickle
from pathlib import Path

from pyshmem.faults import exits, reports
from pyshmem.platform.launcher import launcher_rank
from pyshmem.runtime import lifecycle
from pyshmem.runtime.session import Session
from pyshmem.tasks import calling, pickling


def main(folder_name: str) -> None:
    folder = Path(folder_name)
    classes: list[type] = []

    def send(error: BaseException, pe: int) -> None:
        # Races are reported last, and must not displace the failure that ended the job.
        if (folder / pickling.FAILURE).exists():
            reports.print_failure(error, pe)
        else:
            failure = pickling.Failure.of(reports.without_own_frames(error), pe, classes)
            pickling.deliver(folder / pickling.FAILURE, pickle.dumps(failure))

    reports.show = send
    try:
        running = lifecycle.start()
        reply = folder / str(running.pe)
        faulthandler.enable(os.open(reply.with_suffix(pickling.CRASH), os.O_WRONLY | os.O_CREAT), all_threads=False)
        with (folder / pickling.TASK).open("rb") as file:
            function, arguments, classes = pickling.unpack_task(file)
        result = calling.call(
            function, arguments, running.pe, lambda: Session.current is None or running.alarm.ending is not None
        )
        pickling.deliver(reply, pickling.pack_reply(result, classes, "launch.run"))
    except SystemExit:
        raise
    except BaseException as error:
        calling.without_callers(error)
        with exits.closing:
            if Session.current is not None:
                raise SystemExit(exits.fail(Session.current, error)) from None
        if not (folder / pickling.FAILURE).exists():
            send(error, launcher_rank())
        raise SystemExit(1) from None
