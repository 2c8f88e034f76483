"""Log how the threads of a PE order each other.

Events, conditions, semaphores, barriers, queues and futures are all made of locks, or of a ``SimpleQueue``. So it is
enough to watch those, and a thread's start and end.
"""

from __future__ import annotations

import threading
from typing import Any

import cython
from cython.cimports.pyshmem.events import threads
from cython.cimports.pyshmem.events.records import EventKind
from cython.cimports.pyshmem.events.threads import Thread
from cython.cimports.pyshmem.platform.patching import Replacement

from pyshmem.events.threads import started
from pyshmem.platform.patching import replace_attribute
from pyshmem.platform.threads import ACQUIRING, LOCKS, OWN_THREADS, RELEASING


@cython.cfunc
def watched_thread() -> Thread:
    """None unless races are being checked, and the program is running on this thread."""
    if threads.log is None or not threads.log.stamped:
        return None
    thread: Thread = threads.current()
    return None if thread.native or thread.ours or thread.muted else thread


@cython.cclass
class Acquiring(Replacement):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        thread: Thread = watched_thread()
        if thread is None or not threads.several:
            return self.original(*args, **kwargs)
        thread.flush()
        thread.blocked = True
        try:
            result = self.original(*args, **kwargs)
        finally:
            thread.blocked = False
            if thread.log is threads.log:
                thread.advance()
        # An item of a queue may be False too.
        has_failed = result is False and not hasattr(args[0], "qsize")
        if isinstance(args[0], threading.Thread):
            has_failed = args[0] in threading.enumerate()
        if thread.log is threads.log and not has_failed:
            thread.mark(EventKind.ACQUIRE, id(args[0]))
        return result


@cython.cclass
class Releasing(Replacement):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        thread: Thread = watched_thread()
        if thread is not None and args:
            if isinstance(args[0], threading.Thread) and not args[0].name.startswith(OWN_THREADS):
                started.add(args[0])
                threads.several = True
            if threads.several:
                thread.mark(EventKind.RELEASE, id(args[0]))
        return self.original(*args, **kwargs)


def install() -> None:
    for kind in LOCKS:
        for name in ACQUIRING:
            replace_attribute(kind, name, Acquiring)
        for name in RELEASING:
            replace_attribute(kind, name, Releasing)
    replace_attribute(threading.Thread, "start", Releasing)
    replace_attribute(threading.Thread, "join", Acquiring)
    replace_attribute(threading.Thread, "is_alive", Acquiring)
