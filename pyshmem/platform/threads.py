"""Which threads are ours, and the private parts of ``threading`` that the event log needs."""

from __future__ import annotations

import queue
import threading
from typing import Any

OWN_THREADS = "pyshmem-"
"""The prefix of the names of our own threads, which never act for the program."""

_threading: Any = threading


def python_thread() -> threading.Thread | None:
    """None if ``threading`` did not start the calling thread. It takes no lock, so a lock's hook may call it."""
    ident = threading.get_ident()
    starting = (thread for thread in list(_threading._limbo) if thread.ident == ident)
    thread = _threading._active.get(ident) or next(starting, None)
    return None if isinstance(thread, _threading._DummyThread) else thread


LOCKS = type(threading.Lock()), type(threading.RLock()), queue.SimpleQueue
"""The C types beneath every means of synchronisation in ``threading``, ``queue`` and ``concurrent.futures``."""
ACQUIRING = ("acquire", "acquire_lock", "__enter__", "_acquire_restore", "get", "get_nowait")
RELEASING = ("release", "release_lock", "__exit__", "_release_save", "put", "put_nowait")
