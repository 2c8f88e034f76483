"""``launch.run``: call a function on each PE of a new job."""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pyshmem.bounds import job_size
from pyshmem.core import wording
from pyshmem.errors import PeerFailedError
from pyshmem.faults import reports
from pyshmem.launch import mpirun, processes
from pyshmem.runtime.settings import Settings
from pyshmem.tasks import calling, output, pickling

Result = TypeVar("Result")


def run(
    fn: Callable[..., Result],
    n_pes: int,
    *args: Any,
    timeout: float | None = None,
    check: bool = False,
    delay: int | None = None,
    nodes: int | None = None,
    trace: str | os.PathLike[str] | None = None,
    target: str | None = None,
) -> list[Result]:
    """Call ``fn(*args)`` on each of ``n_pes`` new PEs, and give the results in PE order.

    The first failure is raised here, with its own type, the PE's traceback as its cause, and the PE's number as
    ``.pe``. The PEs' output appears as it is written, and an interrupt ends them.

    ``timeout`` is in seconds. ``check`` reports data races, ``delay`` is a seed for late delivery, ``nodes`` divides
    the PEs into pretend nodes, and ``trace`` names a file for the timeline. ``target`` names a library, and
    refuses the calls that it lacks.
    """
    __tracebackhide__ = True
    task, classes, _ = pickling.pack_task(fn, args, "launch.run")
    n_pes = job_size(n_pes, "launch.run")
    with tempfile.TemporaryDirectory(prefix="pyshmem-") as name:
        folder = Path(name)
        (folder / pickling.TASK).write_bytes(task)
        program = calling.python_command("pyshmem.launch.worker", folder)
        command = mpirun.command(
            n_pes, program, timeout=timeout, check=check, delay=delay, nodes=nodes, trace=trace, target=target
        )
        settings = Settings.read(command.environment)
        # In a session of its own, the launcher hears of an interrupt once, from us.
        with processes.started(command, start_new_session=True, **processes.PIPED) as launcher:
            # Through sys.stdout, which is what a notebook shows and pytest captures.
            sinks = output.writer(sys.stdout), output.writer(sys.stderr)
            status = processes.follow(launcher, *sinks, settings.timeout, n_pes)
        replies = [folder / str(pe) for pe in range(n_pes)]
        if (folder / pickling.FAILURE).exists():
            raise pickle.loads((folder / pickling.FAILURE).read_bytes()).error(classes)
        if status or not all(reply.exists() for reply in replies):
            raise unexplained(status, replies)
        return [pickling.ReplyUnpickler(reply.read_bytes(), classes).load() for reply in replies]


def unexplained(status: int, replies: list[Path]) -> PeerFailedError:
    """For a job that ended with no exception."""
    missing = [pe for pe, reply in enumerate(replies) if not reply.exists()]
    text = f"launch.run: the job ended with status {status}"
    text += f" before {wording.pes(missing)} had returned" if missing else ""
    culprit = missing[0] if len(missing) == 1 else None
    for pe, reply in enumerate(replies):
        crash = reply.with_suffix(pickling.CRASH)
        if crash.exists() and (report := reports.crashed(pe, crash.read_text(errors="replace"))):
            text, culprit = f"launch.run: {report}", pe
            break
    error = PeerFailedError(text)
    vars(error)["pe"] = culprit
    return error
