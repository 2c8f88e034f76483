"""Whose turn it is. The PEs that can run stand in a queue in shared memory, earliest time first and then lowest number.

Only the PE that has the turn touches the queue, so it needs no lock. That PE passes the turn straight to the next.
"""

from __future__ import annotations

import mmap
from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uintptr_t
from cython.cimports.posix.unistd import getpid
from cython.cimports.pyshmem.platform import affinity, system
from cython.cimports.pyshmem.platform.futex import futex_wait, futex_wake
from cython.cimports.pyshmem.sim.turns import Shared, Slot

from pyshmem.sim.timelines import NOTHING

NEVER = 1 << 62
START_UP = -NEVER
"""Programs start at time 0. The runtime starts long before, so that its own steps cannot change their schedule."""
A_MINUTE = declare(int64_t, 60_000_000_000)


@cython.final
@cython.cclass
class Turns:
    """It is made before the PEs are forked. Each then sets ``pe`` in its own copy."""

    pe = declare(cython.int, visibility="public")
    n_pes: cython.int
    memory: Any
    shared: pointer[Shared]
    slots: pointer[Slot]
    queue: pointer[int32_t]
    """A binary heap of PE numbers."""

    def __init__(self, n_pes: int) -> None:
        self.n_pes = n_pes
        self.memory = np.frombuffer(mmap.mmap(-1, sizeof(Shared) + n_pes * (sizeof(Slot) + sizeof(int32_t))), np.uint8)
        self.shared = cast(pointer[Shared], cast(uintptr_t, self.memory.ctypes.data))
        self.slots = cast(pointer[Slot], self.shared + 1)
        self.queue = cast(pointer[int32_t], self.slots + self.n_pes)
        for pe in range(self.n_pes):
            self.slots[pe].position = -1
            self.enqueue(pe, START_UP)
        self.shared.cause = NOTHING
        self.pass_turn()

    @property
    def now(self) -> int:
        return self.shared.now

    @property
    def running(self) -> int:
        return self.shared.running

    @property
    def switches(self) -> int:
        return self.shared.switches

    @property
    def pollers(self) -> int:
        """The address of the futex on which PEs sleep after a failed poll."""
        return cast(uintptr_t, address(self.shared.pollers))

    @property
    def woken_by(self) -> int:
        """The ``cause`` that was last set when this PE was woken."""
        return self.slots[self.pe].woken_by

    def set_cause(self, cause: int64_t) -> None:
        self.shared.cause = cause

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_before(self, first: cython.int, second: cython.int) -> cython.bint:
        one, other = self.slots[first].key, self.slots[second].key
        return one < other or (one == other and first < second)

    @cython.cfunc
    @cython.exceptval(check=False)
    def place(self, pe: cython.int, position: cython.int) -> cython.void:
        self.queue[position], self.slots[pe].position = pe, position

    @cython.cfunc
    @cython.exceptval(check=False)
    def enqueue(self, pe: cython.int, time: int64_t) -> cython.void:
        """Give a PE the turn at ``time``, unless it is to have it sooner."""
        position: cython.int = self.slots[pe].position
        if position < 0:
            position = self.shared.n_ready
            self.shared.n_ready += 1
        elif self.slots[pe].key <= time:
            return
        self.slots[pe].key = time
        while position and self.is_before(pe, self.queue[(position - 1) // 2]):
            self.place(self.queue[(position - 1) // 2], position)
            position = (position - 1) // 2
        self.place(pe, position)

    @cython.cfunc
    @cython.exceptval(check=False)
    def dequeue(self) -> cython.int:
        first: cython.int = self.queue[0]
        self.shared.n_ready -= 1
        last: cython.int = self.queue[self.shared.n_ready]
        position: cython.int = 0
        while 2 * position + 1 < self.shared.n_ready:
            child: cython.int = 2 * position + 1
            if child + 1 < self.shared.n_ready and self.is_before(self.queue[child + 1], self.queue[child]):
                child += 1
            if self.is_before(last, self.queue[child]):
                break
            self.place(self.queue[child], position)
            position = child
        self.place(last, position)
        self.slots[first].position = -1
        return first

    @cython.ccall
    def pass_turn(self, with_core: cython.bint = False) -> cython.bint:
        """False if no PE can run; the caller then keeps the turn. One that is about to sleep passes its core too."""
        if self.shared.n_ready == 0:
            self.wake(cast(uintptr_t, address(self.shared.pollers)))
        if self.shared.n_ready == 0:
            return False
        pe: cython.int = self.dequeue()
        self.shared.now, self.shared.running = self.slots[pe].key, pe
        self.shared.switches += 1
        if with_core and pe != self.pe and self.slots[pe].process:
            self.slots[pe].is_bound = True
            affinity.bind_to_our_core(self.slots[pe].process)
        system.swap32(address(self.slots[pe].has_turn), 1, system.SEQ_CST)
        if pe != self.pe:
            futex_wake(address(self.slots[pe].has_turn))
        return True

    @cython.ccall
    def await_turn(self) -> cython.bint:
        """True if the program's time has come; otherwise the PE has the turn for something that it holds."""
        slot: pointer[Slot] = self.slots + self.pe
        slot.process = slot.process or getpid()
        while not system.swap32(address(slot.has_turn), 0, system.SEQ_CST):
            with cython.nogil:
                futex_wait(address(slot.has_turn), 0, A_MINUTE)
        if slot.is_bound:
            slot.is_bound = False
            affinity.unbind()
        return slot.resume <= self.shared.now

    def resume_at(self, time: int64_t) -> None:
        self.slots[self.pe].resume = time

    def line_up(self, also_at: int64_t) -> None:
        """Ask for the turn when this PE's program is to go on, or at ``also_at`` if that is sooner."""
        time: int64_t = min(self.slots[self.pe].resume, also_at)
        if time < NEVER:
            self.enqueue(self.pe, max(time, self.shared.now))

    def sleep_on(self, futex: uintptr_t, wake_delay: int64_t) -> None:
        """The sleepers on a futex form a list. Its head stands in the word, above the bit that writers look at."""
        slot: pointer[Slot] = self.slots + self.pe
        slot.futex, slot.resume, slot.wake_delay = cast(pointer[uint32_t], futex), NEVER, wake_delay
        slot.next_sleeper, slot.futex[0] = slot.futex[0] >> 1, (self.pe + 1) << 1 | 1

    @cython.ccall
    def wake(self, futex: uintptr_t) -> cython.bint:
        """True if any PE was asleep there."""
        word: pointer[uint32_t] = cast(pointer[uint32_t], futex)
        following: cython.int = word[0] >> 1
        if not following:
            return False
        word[0] = 0
        while following:
            slot: pointer[Slot] = self.slots + following - 1
            slot.futex, slot.resume, slot.woken_by = NULL, self.shared.now + slot.wake_delay, self.shared.cause
            self.enqueue(following - 1, slot.resume)
            following = slot.next_sleeper
        return True

    def interrupt(self, pe: cython.int) -> None:
        """Wake a PE, whatever it sleeps on, and have it ask ``was_interrupted``."""
        self.slots[pe].interrupted = True
        if self.slots[pe].futex != NULL:
            self.wake(cast(uintptr_t, self.slots[pe].futex))

    def was_interrupted(self) -> bool:
        interrupted: cython.bint = self.slots[self.pe].interrupted
        self.slots[self.pe].interrupted = False
        return interrupted
