"""Start and end the runtime, and say what it is."""

from __future__ import annotations

import enum
import sys
from typing import NoReturn

import pyshmem
from pyshmem.bounds import as_integer
from pyshmem.collectives.calls import barrier_all
from pyshmem.core import sites
from pyshmem.core.state import usage_error
from pyshmem.faults import exits
from pyshmem.onesided.constants import Index
from pyshmem.platform.launcher import launcher
from pyshmem.runtime import lifecycle
from pyshmem.runtime.session import Session
from pyshmem.runtime.settings import STANDARD

VENDOR_STRING = f"pyshmem {pyshmem.__version__}"
MAJOR_VERSION, MINOR_VERSION = STANDARD


class THREAD(enum.IntEnum):
    """How freely a program's threads may call SHMEM."""

    SINGLE = 0
    FUNNELED = 1
    SERIALIZED = 2
    MULTIPLE = 3


THREAD_SINGLE, THREAD_FUNNELED, THREAD_SERIALIZED, THREAD_MULTIPLE = THREAD


def init() -> None:
    """Start the runtime, if it is not running. Collective over the world."""
    lifecycle.enter()


def init_thread(requested: THREAD = THREAD_MULTIPLE) -> THREAD:
    """As ``init``; gives the thread level, which is at least ``requested``. Collective."""
    level = as_integer(requested, "init_thread", "requested")
    if level not in list(THREAD):
        raise usage_error("init_thread", f"requested={level} is unknown; use a member of THREAD, from 0 to 3")
    lifecycle.enter(level)
    lifecycle.thread_level = max(lifecycle.thread_level, level)
    return query_thread()


def finalize() -> None:
    """Match an ``init``. The last frees every array and team; earlier ones are barriers, and later ones do nothing.

    Collective over the world.
    """
    exits.finish_finalizing()
    if Session.current is None:
        return
    running, site = lifecycle.session("finalize"), sites.python_line()
    if sys.exception() is not None and running.n_pes > 1 and launcher():
        exits.finalize_during_exception(lambda: match_init(running, site))
    else:
        match_init(running, site)


def match_init(running: Session, site: tuple[str, int]) -> None:
    if lifecycle.depth > 1:
        barrier_all()
        lifecycle.depth -= 1
        return
    status, races = running.stop("waits in finalize", site)
    if status is not None:
        exits.report_races(races)
        raise SystemExit(status)
    if races is not None:
        raise exits.raised_by_all(races)


def query_thread() -> THREAD:
    """The thread level. Not collective."""
    lifecycle.session("query_thread")
    return THREAD(lifecycle.thread_level)


def query_initialized() -> bool:
    """Whether the runtime is running. Not collective."""
    return Session.current is not None


def global_exit(status: Index = 0) -> NoReturn:
    """End every PE with ``status``, once their output is flushed. Not collective."""
    status = as_integer(status, "global_exit", "status") & 0xFF
    exits.global_exit(lifecycle.session("global_exit"), status)


def info_get_name() -> str:
    """``VENDOR_STRING``. Not collective."""
    return VENDOR_STRING


def info_get_version() -> tuple[int, int]:
    """The version of the OpenSHMEM standard. Not collective."""
    return MAJOR_VERSION, MINOR_VERSION


def pcontrol(level: Index = 1) -> None:
    """A hook for profilers, which the standard has the library ignore. Not collective."""
    as_integer(level, "pcontrol", "level")
