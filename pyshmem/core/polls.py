"""Notice loops that wait by reading, such as ``while g(flag, 1) == 0``.

A read that sees what the last read of the same place saw is a failed poll. The runtime counts those, to tell a PE that
only polls from one that works. Now and then such a loop also makes way for the PE or the thread that it waits for.
"""

from __future__ import annotations

import cython
from cython import address, declare, p_char
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import READS_BETWEEN_SIGNALS, Size
from cython.cimports.pyshmem.core.wait import poll_failed

reads = declare(cython.uint, 0)
# The place and the value of recent reads, added up. A loop may poll several places in turn.
last_seen = declare(uint64_t[256])


def let_others_in() -> cython.int:
    """A kernel that polls would shut out Ctrl-C, and the thread that learns of failed peers."""
    with cython.nogil:
        pass
    return PyErr_CheckSignals()


def after_any_read() -> cython.int:
    """A read has been made that is not to be counted here: a large get, or a test, which counts itself."""
    global reads
    reads += 1
    return let_others_in() if reads % READS_BETWEEN_SIGNALS == 0 else 0


def after_get(pe: cython.int, offset: Size, data: p_char, itemsize: Size, pause_every: cython.uint) -> cython.int:
    """As ``after_read``, for a few items. The first bytes stand for the value."""
    seen: uint64_t = 0
    if itemsize >= 8:
        memcpy(address(seen), data, 8)
    else:
        for at in range(itemsize):
            seen = seen << 8 | cython.cast(cython.uchar, data[at])
    return after_read(pe, offset, seen, pause_every)


def after_read(pe: cython.int, offset: Size, value: uint64_t, pause_every: cython.uint) -> cython.int:
    """A get or a fetch has seen ``value``. ``pause_every`` is a power of two, up to ``READS_BETWEEN_SIGNALS``."""
    global reads
    # Fibonacci hashing: the top bits of the product depend on all bits of the place.
    place: uint64_t = (offset + (cython.cast(uint64_t, pe) << 40)) * cython.cast(uint64_t, 0x9E3779B97F4A7C15)
    repeated: cython.bint = last_seen[place >> 56] == place + value
    last_seen[place >> 56] = place + value
    job.failed_polls += repeated
    reads += 1
    if reads & (pause_every - 1):
        return 0
    if repeated:
        poll_failed()
    return let_others_in() if reads % READS_BETWEEN_SIGNALS == 0 else 0
