"""Watch over start-up, when no monitor runs yet: for a PE that has already exited, and for MPICH's file."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

from pyshmem.core import wording
from pyshmem.faults import reports
from pyshmem.platform import launcher, processes
from pyshmem.platform.threads import OWN_THREADS

# In seconds. The launcher may still be starting PEs, so one counts as gone only if nothing changes for a while.
TICK = 0.5
STEADY_TICKS = 3
FILE_TICK = 0.01

MPICH_FOLDER, MPICH_PREFIX = "/dev/shm", "mpich_shm_"


def rank_of(process: int) -> int | None:
    """None for a process that is no PE, or has ended."""
    variables = processes.environment_of(process)
    # Slurm gives the launcher itself a number too.
    variables.pop("SLURM_PROCID", None)
    return launcher.rank_in(variables)


def watch_for_exits(size: int, started: threading.Event) -> None:
    """The other PEs would wait in MPI_Init for ever for one that ended before it got there."""
    own_rank, local_size = launcher.launcher_rank(), launcher.local_size()
    parent = os.getppid()
    while rank_of(parent) == own_rank:
        parent = processes.parent_of(parent)
    known_rank = functools.cache(rank_of)
    before, steady = None, 0
    while not started.wait(TICK):
        children = processes.children_of(parent)
        # Only the oldest living PE looks at the rest. If all did, the work would grow with the square of their number.
        if next((rank for rank in map(rank_of, children) if rank is not None), None) != own_rank:
            continue
        ranks = {rank for rank in map(known_rank, children) if rank is not None}
        before, steady = ranks, steady + 1 if ranks == before else 0
        if len(ranks) == local_size or steady < STEADY_TICKS:
            continue
        # A child has no rank between its fork and its exec, and that must not be remembered as the last word.
        known_rank.cache_clear()
        if ranks == {rank for rank in map(known_rank, children) if rank is not None}:
            absent = wording.pes(sorted(set(range(size)) - ranks)) if local_size == size else "a PE on this machine"
            sys.stderr.write(f"pyshmem: the job cannot start: {absent} exited before starting pyshmem\n")
            reports.flush_output()
            # During start-up, Hydra ends a job only for a death by signal.
            os.kill(os.getpid(), signal.SIGKILL)


def mpich_files() -> list[str]:
    """MPICH makes its file early in MPI_Init, and removes it only in MPI_Finalize, which a killed job never reaches."""
    paths = {f"{MPICH_FOLDER}/{name}" for name in os.listdir(MPICH_FOLDER) if name.startswith(MPICH_PREFIX)}
    return list(paths and paths & processes.mapped_files())


def watch_for_file(started: threading.Event) -> None:
    """Until every PE has opened the file it must stay. Meanwhile a shell stands ready to remove it if we die."""
    while not started.wait(FILE_TICK):
        if files := mpich_files():
            reader, writer = os.pipe()
            argv = ["/bin/sh", "-c", 'exec >/dev/null 2>&1; read -r line || rm -f -- "$@"', "sh", *files]
            # In a process group of its own, it outlives the launcher's signals. Our death closes its input.
            shell = os.posix_spawn(argv[0], argv, {}, file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0)], setpgroup=0)
            started.wait()
            os.write(writer, b"\n")
            os.close(reader)
            os.close(writer)
            os.waitpid(shell, 0)


@contextlib.contextmanager
def watching_startup() -> Iterator[None]:
    """Around start-up, which must not hold the GIL while it waits."""
    _, size = launcher.launcher() or ("", 1)
    started = threading.Event()
    watches = [functools.partial(watch_for_exits, size, started)] if min(size, launcher.local_size()) > 1 else []
    watches += [functools.partial(watch_for_file, started)] if size > 1 and "PMI_SIZE" in os.environ else []
    # /proc may hide the launcher, and the job can start all the same.
    threads = [
        threading.Thread(target=quietly, args=(watch,), name=f"{OWN_THREADS}startup", daemon=True) for watch in watches
    ]
    for thread in threads:
        thread.start()
    try:
        yield
        # Every PE has mapped it by now.
        with contextlib.suppress(OSError):
            for path in mpich_files():
                os.unlink(path)
    finally:
        started.set()
        for thread in threads:
            thread.join()


def quietly(action: Callable[[], None]) -> None:
    with contextlib.suppress(OSError):
        action()
