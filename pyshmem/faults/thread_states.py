"""What this PE's threads are doing: who waits for what, and whether any of them can still act."""

from __future__ import annotations

import enum
import functools
import signal
import sys
import threading
from types import FrameType

from pyshmem.core import sites
from pyshmem.faults import reports
from pyshmem.platform import python_threads
from pyshmem.platform.threads import OWN_THREADS

LONGEST_ACCOUNT = 2000
TIMER_DUE_WITHIN = 10
"""In seconds. A later timer is most likely a time limit, such as a test runner's, and no part of the algorithm."""


class Wait:
    """A long wait of one thread."""

    account: str | None = None
    """None while the wait is young, or for a transfer, which is bound to end."""
    rechecks: int = 0


class Detail(enum.IntEnum):
    """What an account says of the threads that are in no SHMEM wait."""

    NOTHING = 1
    PLACES = 2
    REASONS = 3
    """Also why each of them stands in the way of a deadlock verdict."""


waits: dict[int, Wait] = {}
"""By thread."""

service_threads: set[threading.Thread] = set()
"""Other libraries' threads that never act for the program either, such as those of a notebook's engine."""

final_wait = threading.local()
"""``final_wait.account`` is set while a thread waits for the other PEs to reach the end of the job, or of a test."""


def is_service(thread: threading.Thread) -> bool:
    return thread.name.startswith(OWN_THREADS) or thread in service_threads


def program_threads() -> dict[int, tuple[threading.Thread | None, FrameType]]:
    known = {thread.ident: thread for thread in threading.enumerate()}
    return {
        ident: (known.get(ident), frame)
        for ident, frame in python_threads.current_frames().items()
        if ident not in known or not is_service(known[ident])
    }


def blocked_on_threads(frame: FrameType) -> bool:
    """Whether only another thread of this process can wake the one that stands at ``frame``."""
    return python_threads.waits_for_thread(frame) or (
        python_threads.enters_with_block(frame) and not sites.is_own(frame)
    )


@functools.cache
def mpi_methods() -> set[str]:
    kinds = [kind for kind in vars(sys.modules["mpi4py.MPI"]).values() if isinstance(kind, type)]
    return {name for kind in kinds for name in vars(kind)}


def own_mpi_call(frame: FrameType) -> str | None:
    """The name of the mpi4py method that a thread is in."""
    owner, method = python_threads.method_call(frame, mpi_methods()) or (None, None)
    kind = owner if issubclass(type(owner), type) else type(owner)
    return method if kind.__module__ == "mpi4py.MPI" else None


def timer_is_due() -> bool:
    """Whether a handler of the program's is about to run, which may do anything."""
    return 0 < signal.getitimer(signal.ITIMER_REAL)[0] <= TIMER_DUE_WITHIN and callable(
        signal.getsignal(signal.SIGALRM)
    )


def blocked() -> tuple[list[object], int] | None:
    """None if a thread can act. Otherwise something that changes if any does, and how often all have rechecked."""
    current = dict(waits)
    fingerprint: list[object] = []
    if not current or any(wait.account is None for wait in current.values()) or timer_is_due():
        return None
    for ident, (thread, frame) in program_threads().items():
        if ident in current:
            fingerprint.append(current[ident])
        elif thread is not None and blocked_on_threads(frame):
            try:
                fingerprint.append(python_threads.cpu_time(thread))
            except OSError:
                return None
        else:
            return None
    return fingerprint, min(wait.rechecks for wait in current.values())


def site_of(frame: FrameType) -> sites.Site:
    """The innermost line that is neither ours nor one of those through which every thread waits."""
    while frame.f_back and (sites.is_own(frame) or frame.f_globals.get("__name__") in ("threading", "queue")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def reason(thread: threading.Thread | None, frame: FrameType, polling: bool) -> str:
    """Why a thread that is in no SHMEM wait may yet act."""
    name = "" if thread in (None, threading.main_thread()) else f"({thread and thread.name}) "
    if python_threads.calls_acquire(frame):
        doing = "waits in acquire(), for a lock that need not be this process's"
    elif blocked_on_threads(frame):
        doing = "waits for another thread"
    elif method := own_mpi_call(frame):
        doing = f"waits in MPI's {method}, which pyshmem cannot see into"
    elif polling:
        doing = "polls, and may give up by itself"
    else:
        doing = "is asleep, and may wake and act"
    return name + doing + reports.at(site_of(frame))


def account(detail: Detail, poller: int | None) -> str:
    """Where this PE's threads are. ``poller`` is the thread that polls, if any."""
    current = dict(waits)
    entries = []
    # The main thread is the oldest, and comes first.
    for ident, (thread, frame) in reversed(program_threads().items()):
        if (wait := current.get(ident)) and wait.account is not None:
            entries.append(wait.account)
        elif detail is Detail.NOTHING or (blocked_on_threads(frame) and current):
            continue
        elif detail is Detail.REASONS:
            entries.append(reason(thread, frame, ident == poller))
        else:
            entries.append(reports.running(site_of(frame)))
    timer = "\n    and a SIGALRM handler is due to run" if detail is Detail.REASONS and timer_is_due() else ""
    return "\n    another thread ".join(entries)[:LONGEST_ACCOUNT] + timer
