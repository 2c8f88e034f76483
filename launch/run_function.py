"""``launch.run``: call a function on each PE of a new job."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pyshmem.core import wording
from pyshmem.errors import DeadlockError, PeerFailedError
from pyshmem.launch import mpirun, parcels, processes

Result = TypeVar("Result")

# The caller's path comes first, as even pyshmem may be importable only through it.
BOOT = (
    "import sys; _, folder, *sys.path = sys.argv; del sys.argv[1:]; "
    "from pyshmem.launch.worker import main; main(folder)"
)
# The PEs keep the time limit themselves, from when they have started. These seconds cover a job that never starts.
START_WITHIN, START_EACH_WITHIN = 30, 2


def run(
    fn: Callable[..., Result],
    n_pes: int,
    *args: Any,
    timeout: float | None = None,
    check: bool = False,
    delay: int | None = None,
    nodes: int | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> list[Result]:
    """Call ``fn(*args)`` on each of ``n_pes`` new PEs, and give the results in PE order.

    The first failure is raised here, with its own type, the PE's traceback as its cause, and the PE's number as
    ``.pe``. The PEs' output appears as it is written, and an interrupt ends them.

    ``timeout`` is in seconds. ``check`` reports data races, ``delay`` is a seed for late delivery, ``nodes`` divides
    the PEs into pretend nodes, and ``trace`` names a file for the timeline.
    """
    __tracebackhide__ = True
    if not callable(fn):
        raise TypeError(f"launch.run: fn must be a function, not {type(fn).__name__}; write launch.run(fn, n_pes)")
    n_pes = mpirun.job_size(n_pes, "launch.run")
    task, classes = parcels.pack_task(fn, args)
    with tempfile.TemporaryDirectory(prefix="pyshmem-") as name:
        folder = Path(name)
        (folder / parcels.TASK).write_bytes(task)
        program = [sys.executable, "-c", BOOT, folder, *sys.path]
        command = mpirun.command(n_pes, program, timeout=timeout, check=check, delay=delay, nodes=nodes, trace=trace)
        status = supervise(command, timeout and float(timeout) + START_WITHIN + START_EACH_WITHIN * n_pes)
        if (folder / parcels.FAILURE).exists():
            raise pickle.loads((folder / parcels.FAILURE).read_bytes()).error(classes)
        replies = [folder / str(pe) for pe in range(n_pes)]
        missing = [pe for pe, reply in enumerate(replies) if not reply.exists()]
        if status or missing:
            unfinished = f" before {wording.pes(missing)} had returned" if missing else ""
            raise PeerFailedError(f"launch.run: the job ended with status {status}{unfinished}")
        return [parcels.ReplyUnpickler(reply.read_bytes(), classes).load() for reply in replies]


def supervise(command: mpirun.Command, limit: float | None) -> int:
    with processes.started(command, **processes.PIPED) as launcher:
        try:
            # Through sys.stdout, which is what a notebook shows and pytest captures.
            return processes.relay(launcher, processes.writer(sys.stdout), processes.writer(sys.stderr), limit)
        except subprocess.TimeoutExpired:
            raise DeadlockError(
                f"launch.run: after {limit:g} s the job had neither ended nor said where it was; "
                "`pyshmem doctor` checks that MPI can start"
            ) from None
