"""What each PE of ``launch.cluster`` runs: an ipyparallel engine whose cells end as the phases of a test do."""

from __future__ import annotations

import base64
import contextlib
import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any

from ipyparallel.engine import app
from ipyparallel.engine.kernel import IPythonParallelKernel

from pyshmem.core import sites
from pyshmem.errors import MismatchError, PeerFailedError, RaceError, ShmemError, UsageError
from pyshmem.faults import monitor, reports, thread_states
from pyshmem.faults.recovery import CONSEQUENCES, gather
from pyshmem.platform.threads import OWN_THREADS
from pyshmem.runtime import lifecycle, recovery
from pyshmem.runtime.session import Session
from pyshmem.tasks import pickling

CELL_FILE = "<ipython-cell-"
"""The start of a cell's file name. Numba caches the functions of a file that is named so."""
PASSED = 255
STOP_PEERS_AFTER = 1.0
"""In seconds."""


def is_within(frame: FrameType | None, file: str) -> bool:
    return frame is not None and any(
        each.f_code.co_filename.startswith(file) for each, _ in traceback.walk_stack(frame)
    )


def checkpoint(failure: BaseException | None) -> RaceError | None:
    while True:
        # After a mismatch some PE was in `finalize`. It has been told, and will come here next.
        with contextlib.suppress(MismatchError):
            return recovery.checkpoint(failure, "has reached the end of the cell")


def precedence(error: BaseException | None) -> int:
    """The error with the lowest is the cause of the others."""
    if error is None:
        return PASSED
    return next((place for place, kind in enumerate(CONSEQUENCES, 1) if isinstance(error, kind)), 0)


def from_cell_on(error: BaseException) -> BaseException:
    """Without IPython's frames, and without ours."""
    while (entry := error.__traceback__) and not entry.tb_frame.f_code.co_filename.startswith(CELL_FILE):
        error.__traceback__ = entry.tb_next
    return reports.without_own_frames(error)


class PeKernel(IPythonParallelKernel):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.interrupted = self.in_cell = False
        # Only the first cause is shown, and IPython takes long to format an error.
        self.shell.set_custom_exc((BaseException,), lambda *error, **options: None)
        # ipykernel has put in debugpy's, which would pass a breakpoint in silence.
        sys.breakpointhook = sys.__breakpointhook__
        signal.signal(monitor.EXIT_SIGNAL, self.on_peer_failure)
        threading.Thread(target=self.watch_peers, name=f"{OWN_THREADS}cells", daemon=True).start()

    def watch_peers(self) -> None:
        """A PE that is busy outside SHMEM must leave its cell too when another has failed, or it may never."""
        seen = None
        while True:
            time.sleep(STOP_PEERS_AFTER)
            before, seen = seen, Session.current and Session.current.alarm.cause
            if seen and seen is before and seen.kind is PeerFailedError and self.in_cell:
                signal.pthread_kill(threading.main_thread().ident or 0, monitor.EXIT_SIGNAL)

    def on_peer_failure(self, number: int, frame: FrameType | None) -> None:
        cause = Session.current and Session.current.alarm.cause
        # The signal will come again. A module that is left half imported may never work in this process.
        if not (cause and frame) or sites.is_own(frame) or is_within(frame, "<frozen importlib"):
            return
        if is_within(frame, CELL_FILE):
            raise cause.error("%%px")

    def on_interrupt(self, number: int, frame: FrameType | None) -> None:
        """The client repeats its signal until the cell is over. It must not cut a checkpoint short."""
        if not self.interrupted and is_within(frame, CELL_FILE):
            self.interrupted = True
            raise KeyboardInterrupt

    async def execute_request(self, stream: Any, ident: Any, parent: Any) -> None:
        # Otherwise the one engine that reports an error would drop the cells that are queued, and the others run them.
        parent["content"]["stop_on_error"] = False
        self.cell = parent["metadata"].get("pyshmem")
        await super().execute_request(stream, ident, parent)

    async def do_execute(self, code: str, silent: bool, *arguments: Any, **options: Any) -> dict[str, Any]:
        if self.cell is None:
            return await super().do_execute(code, silent, *arguments, **options)
        signal.signal(signal.SIGINT, self.on_interrupt)
        self.interrupted = False
        if not self.begin_together(self.cell["serial"]):
            return self.error_reply(UsageError("this cell did not reach every PE, so none has run it"))
        # Every PE must call the cell by one name, or their reports could not be merged.
        self.shell.compile.get_code_name = lambda *cell: f"{CELL_FILE}{self.cell['name']}>"
        self.shell.last_execution_result, self.in_cell = None, True
        reply = await super().do_execute(code, silent, *arguments, **options)
        self.in_cell = False
        result = self.shell.last_execution_result
        if error := self.end_together(result and (result.error_before_exec or result.error_in_exec)):
            return self.error_reply(error)
        return {"user_expressions": {}, "payload": [], "execution_count": reply["execution_count"], "status": "ok"}

    def begin_together(self, serial: int) -> bool:
        """False for a cell that some PE has missed, as when an interrupt came while it was being sent."""
        if not thread_states.service_threads:
            thread_states.service_threads.update(set(threading.enumerate()) - {threading.main_thread()})
        while True:
            # A function that was applied since the last cell may have left a failure behind.
            self.earlier_races = checkpoint(None)
            serials = set(map(int, gather(lifecycle.session("%%px"), b"%d" % serial)))
            if serial < max(serials) or len(serials) == 1:
                return len(serials) == 1

    def end_together(self, error: BaseException | None) -> BaseException | None:
        """Gives the cell's error on the one PE that is to report it."""
        if isinstance(error, SystemExit):
            failed = ShmemError(f"PE {self.engine_id} called sys.exit({error.code!r})")
            error = failed.with_traceback(error.__traceback__) if error.code else None
        if Session.current is None:
            lifecycle.enter()
        running = lifecycle.session("%%px")
        races = checkpoint(error and from_cell_on(error)) or self.earlier_races
        places = [payload[0] for payload in gather(running, bytes([precedence(error)]))]
        if running.pe != places.index(min(places)):
            return None
        if error and races:
            error.add_note(f"There were races too:\n{races}")
        return error or races

    def error_reply(self, error: BaseException) -> dict[str, Any]:
        failure = pickling.Failure.of(error, self.engine_id, [])
        return {
            "status": "error",
            "ename": type(error).__name__,
            "evalue": str(error),
            "traceback": reports.describe_failure(error, self.engine_id).splitlines(),
            "execution_count": self.execution_count,
            "engine_info": self.get_engine_info("execute")
            | {"failure": base64.b64encode(pickle.dumps(failure)).decode()},
        }


class PeEngine(app.IPEngine):
    def init_signal(self) -> None:
        """SIGTERM is left to end the process, even in the middle of a cell."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def start(self) -> None:
        try:
            super().start()
        except RuntimeError:
            # A request to shut down stops the event loop under a task that would never end, and tornado objects.
            if not (self.kernel and self.kernel.shell.exit_now):
                raise
        finally:
            self.restore_output()


def main(folder: str) -> None:
    # ipykernel will send descriptor 2 to the notebook through a thread, which a crash would not wait for.
    faulthandler.enable(os.dup(2), all_threads=False)
    # A pasted program's own `init` and `finalize` are then nested, and free nothing.
    lifecycle.enter()
    app.Kernel = PeKernel
    PeEngine.launch_instance(
        [
            f"--profile-dir={folder}",
            f"--IPEngine.id={lifecycle.session('cluster').pe}",
            "--log-level=ERROR",
            # The client keeps the time for the start, sends the signals, and sees the job end.
            "--IPEngine.wait_for_url_file=3600",
            "--IPEngine.timeout=3600",
            "--IPEngine.enable_nanny=False",
            "--IPEngine.max_heartbeat_misses=0",
        ]
    )
