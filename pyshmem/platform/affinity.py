"""Have a process wake on the core of the one that wakes it.

Linux would choose an idle core, which takes tens of microseconds to start. That is time lost if the waker is about to
sleep. A failure of these calls only loses that time.
"""

from __future__ import annotations

import cython
from cython import address, declare, sizeof
from cython.cimports.pyshmem.platform import system
from cython.cimports.pyshmem.platform.system import cpu_set_t

# The cores that this process may use. The program can change them, so they are read again before each sleep.
usable = declare(cpu_set_t)
is_known = declare(cython.bint, system.sched_getaffinity(0, sizeof(cpu_set_t), address(usable)) == 0)


def bind_to_our_core(process: cython.int) -> cython.void:
    ours = declare(cpu_set_t)
    if is_known:
        system.sched_getaffinity(0, sizeof(cpu_set_t), address(usable))
        system.CPU_ZERO(address(ours))
        system.CPU_SET(system.sched_getcpu(), address(ours))
        system.sched_setaffinity(process, sizeof(cpu_set_t), address(ours))


def unbind() -> cython.void:
    """Once awake, so that Linux can still spread several jobs, and a child of ours may use every core."""
    if is_known:
        system.sched_setaffinity(0, sizeof(cpu_set_t), address(usable))
