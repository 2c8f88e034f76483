"""When the runtime starts, and who may use it."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable

import pyshmem
from pyshmem.bounds import WORLD_HANDLE
from pyshmem.core import sites, state
from pyshmem.core.exchange import CollectiveScope
from pyshmem.core.hooks import PendingWait
from pyshmem.errors import ShmemError, UsageError
from pyshmem.faults import exits, reports
from pyshmem.faults.startup_watchdog import watching_startup
from pyshmem.platform import launcher
from pyshmem.runtime import banner, mpi
from pyshmem.runtime.mpi_world import MpiWorld
from pyshmem.runtime.session import Session

THREAD_LEVELS = ("single", "funneled", "serialized", "multiple")
LONE_NOTEBOOK = (
    "pyshmem: notice: this notebook is itself a job of one PE, so a put or get here reaches only its own memory.\n"
    "For more PEs, run `from pyshmem import launch; launch.cluster(4)` once, and begin each cell with %%px.\n"
)

depth = 0
"""The explicit calls of ``init`` that no ``finalize`` has matched."""
thread_level = len(THREAD_LEVELS) - 1
has_run = False
starting = threading.RLock()


def default_thread_level() -> int:
    if pyshmem.rc.thread_level not in THREAD_LEVELS:
        raise UsageError(f"rc.thread_level={pyshmem.rc.thread_level!r} is unknown; use one of {THREAD_LEVELS}")
    return THREAD_LEVELS.index(pyshmem.rc.thread_level) if pyshmem.rc.threads else 0


@functools.cache
def exit_hooks() -> exits.ExitHooks:
    return exits.ExitHooks(lambda: Session.current, mpi.module)


def session_on_mpi() -> Session:
    launcher.claim_process()
    mpi.require_library()
    hooks = exit_hooks()
    try:
        with watching_startup():
            Session.current = running = Session(MpiWorld(MPI := mpi.start()))
    except ShmemError as error:
        exits.raised_by_all(error)
        raise
    # MPI deletes the attributes of COMM_SELF first thing in MPI_Finalize, while it still works.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=hooks.before_mpi_finalize), None)
    banner.show(running)
    if "ipykernel" in sys.modules and not (has_run or launcher.launcher()):
        reports.show_notice(LONE_NOTEBOOK)
    return running


new_session: Callable[[], Session] = session_on_mpi
"""The simulator replaces it."""


def start_if_launched() -> None:
    """On import. Under a launcher every PE must start, even one that never makes a call."""
    launcher.claim_process()
    if pyshmem.rc.initialize and launcher.launcher():
        start()


def start(level: int | None = None) -> Session:
    """Collective, unless the runtime is running already."""
    global depth, has_run, thread_level
    with starting:
        if Session.current is None:
            thread_level = default_thread_level() if level is None else level
            Session.current = new_session()
            depth, has_run = 0, True
        return Session.current


def enter(level: int | None = None) -> None:
    """An explicit ``init``. If the program has things from an automatic start, its ``finalize`` must not free them."""
    global depth
    exits.finish_finalizing()
    if Session.current is None:
        start(level)
    elif (running := session("init")) and depth == 0:
        # A team need not include every PE, so they decide together, or their depths would differ.
        sites.enter("init")
        with CollectiveScope(WORLD_HANDLE, "init") as scope:
            depth = int(b"\1" in scope.gather(bytes([bool(running.heap.blocks or running.teams.serials)])))
    depth += 1


def session(call: str) -> Session:
    """The running session. The program's first call starts one."""
    if (running := Session.current) is not None:
        if running.forked:
            raise UsageError(f"{call}: {mpi.CHILD_OF_PE}")
        return running
    if has_run:
        raise UsageError(f"{call}: the runtime has been finalized; call shmem.init() to start it again")
    if not pyshmem.rc.initialize:
        raise UsageError(f"{call}: the runtime has not started, as rc.initialize is false; call shmem.init() first")
    return start()


def start_or_raise(call: str) -> None:
    call = sites.bare_name(call)
    if error := session(call).alarm.error(call):
        raise error


def after_fork() -> None:
    """In the child. Its calls now go through the start_or_raise, which refuses them."""
    if Session.current is not None:
        Session.current.forked = True
        state.interrupt(True)


def supervise(pending: PendingWait) -> None:
    if Session.current is not None:
        Session.current.monitor.supervise(pending)
    else:
        while not pending.pause(1):
            pass


os.register_at_fork(after_in_child=after_fork)
state.set_hooks(start_or_raise, supervise)
