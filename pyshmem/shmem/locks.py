"""Fair locks. Each is a ticket counter in the heap of its home PE, and is granted in the order of asking."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Any

import cython
import numpy as np
from cython import address, cast, declare, p_void, pointer
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.pyshmem.core import operands, state, transfer
from cython.cimports.pyshmem.core.atomics import internal_atomic
from cython.cimports.pyshmem.core.state import job, refusal
from cython.cimports.pyshmem.core.structs import ADD, COMPARE_SWAP, FETCH, SWAP, Name, Size
from cython.cimports.pyshmem.core.translate import Block
from cython.cimports.pyshmem.core.wait import now, poll_failed, wait_for_word, wake

from pyshmem.core.wait import until
from pyshmem.errors import ShmemError
from pyshmem.platform.threads import OWN_THREADS
from pyshmem.runtime import lifecycle, recovery

# Byte offsets in a lock: the next ticket to give out, the ticket being served, and 1 more than the last holder's PE.
NEXT = declare(Size, 0)
SERVING = declare(Size, 4)
HOLDER = declare(Size, 8)
# A waiter sleeps on the futex of its ticket, so that a release wakes only the next.
FIRST_FUTEX = declare(Size, 64)
FUTEXES = declare(uint32_t, 64)
# In nanoseconds.
YIELD_BEFORE_QUEUEING = declare(int64_t, 1_000_000)

Turn = cython.struct(home=cython.int, offset=Size, ticket=uint32_t)

live_locks: weakref.WeakSet[Any] = weakref.WeakSet()


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def served(subject: p_void) -> cython.int:
    turn: pointer[Turn] = cast(pointer[Turn], subject)
    return internal_atomic(FETCH, turn.home, turn.offset + SERVING, 0, 0) == turn.ticket


@cython.cfunc
def describe(subject: p_void) -> Any:
    turn: pointer[Turn] = cast(pointer[Turn], subject)
    holder: cython.int = internal_atomic(FETCH, turn.home, turn.offset + HOLDER, 0, 0)
    return f"for the lock at heap offset {turn.offset}, which PE {holder - 1} holds"


@cython.cfunc
def futex_of(home: cython.int, offset: Size, ticket: uint32_t) -> pointer[uint32_t]:
    """No futex reaches across nodes, so there a waiter sleeps on one of its own, until its time is up."""
    base: cython.p_char = job.heap if job.spanning else job.heaps[home]
    return cast(pointer[uint32_t], base + offset + FIRST_FUTEX) + ticket % FUTEXES


@cython.cfunc
def serve_next(home: cython.int, offset: Size) -> cython.int:
    wake(futex_of(home, offset, internal_atomic(ADD, home, offset + SERVING, 1, 0) + 1))
    return 0


@cython.cfunc
def yield_while_taken(home: cython.int, offset: Size) -> cython.int:
    """With more PEs than cores, give a taken lock a moment to come free before joining its queue.

    A queue moves only as fast as Linux runs each of its PEs in turn, and once it has formed it never shortens, since
    each PE that leaves joins it again. That is a lock convoy, and it makes a busy lock over ten times slower.
    """
    deadline: int64_t = 0
    while internal_atomic(FETCH, home, offset + SERVING, 0, 0) != internal_atomic(FETCH, home, offset + NEXT, 0, 0):
        deadline = deadline or now() + YIELD_BEFORE_QUEUEING
        if now() > deadline:
            break
        poll_failed()
    return 0


@cython.cclass
class Lock:
    """A symmetric lock that one PE holds at a time; also a ``with`` block. Making one is collective over the world."""

    words: Any
    block: Block
    home: cython.int
    ticket: uint32_t
    holding_thread: cython.ulong
    waiting_threads: cython.int
    resets: cython.int
    __weakref__: object

    def __init__(self) -> None:
        heap = lifecycle.session("new_lock").heap
        self.words = heap.allocate("new_lock", FIRST_FUTEX // 4 + FUTEXES, np.uint32, "C", None, None, None, True)
        self.block = operands.block_of(self.words)
        # Unlike the offset, the number of arrays does not depend on when Python collects old views.
        self.home = len(heap.blocks) % job.n_pes
        live_locks.add(self)

    @cython.cfunc
    def prepare(self, call: Name) -> cython.int:
        if not job.ready:
            state.prepare(call)
        if not self:
            raise refusal(call, "the lock has been destroyed; make a new one")
        return state.begin(call) if job.observed else 0

    @cython.cfunc
    def take(self, blocking: cython.bint, call: Name) -> cython.bint:
        self.prepare(call)
        turn = declare(Turn)
        turn.home, turn.offset = self.home, self.block.offset
        if not blocking:
            turn.ticket = internal_atomic(FETCH, turn.home, turn.offset + SERVING, 0, 0)
            if (
                internal_atomic(COMPARE_SWAP, turn.home, turn.offset + NEXT, turn.ticket + 1, turn.ticket)
                != turn.ticket
            ):
                if job.observed:
                    state.observer.lock_busy(state.announce(call), turn.offset)
                poll_failed()
                return False
        elif self.holding_thread == PyThread_get_thread_ident():
            raise refusal(call, "this PE holds the lock already, and would wait for itself; clear it first")
        else:
            if job.oversubscribed and not (job.spanning or job.simulated):
                yield_while_taken(turn.home, turn.offset)
            turn.ticket = internal_atomic(ADD, turn.home, turn.offset + NEXT, 1, 0)
            self.await_turn(address(turn), call)
        self.ticket, self.holding_thread = turn.ticket, PyThread_get_thread_ident()
        internal_atomic(SWAP, turn.home, turn.offset + HOLDER, job.pe + 1, 0)
        if job.observed:
            state.observer.acquired(state.announce(call), turn.offset, turn.ticket)
        return True

    @cython.cfunc
    def await_turn(self, turn: pointer[Turn], call: Name) -> cython.int:
        self.waiting_threads += 1
        try:
            return wait_for_word(served, describe, turn, futex_of(turn.home, turn.offset, turn.ticket), call)
        except BaseException as error:
            # A ShmemError ends the job or resets the locks. But after Ctrl-C, say, the program may go on.
            if not isinstance(error, ShmemError):
                name = f"{OWN_THREADS}lock"
                threading.Thread(target=self._pass_on, args=(turn.ticket, self.resets), name=name, daemon=True).start()
            raise
        finally:
            self.waiting_threads -= 1

    @cython.cfunc
    def give(self, call: Name) -> cython.int:
        self.prepare(call)
        if not self.holding_thread:
            raise refusal(call, "this PE does not hold the lock; set it first")
        if job.routed:
            transfer.quiet(0, call)
        if job.observed:
            state.observer.releasing(state.announce(call), self.block.offset, self.ticket)
        self.holding_thread = 0
        return serve_next(self.home, self.block.offset)

    def acquire(self, blocking: bool = True) -> bool:
        """Take the lock; unless ``blocking``, only if it is free. True if taken. Not collective."""
        return self.take(blocking, "Lock.acquire")

    def release(self) -> None:
        """``quiet``, then pass the lock on. Not collective."""
        self.give("Lock.release")

    def destroy(self) -> None:
        """Free the lock's symmetric memory, if that has not been done. No PE may hold it. Collective over the world."""
        if self:
            in_use = bool(self.holding_thread or self.waiting_threads)
            lifecycle.session("del_lock").heap.free("del_lock", self.words, in_use)

    def _pass_on(self, ticket: uint32_t, resets: int) -> None:
        """Give up the turn of a caller whose wait was interrupted, as a ticket cannot be handed back."""
        offset: Size = self.block.offset

        def is_gone() -> bool:
            return not self or self.resets != resets or not job.ready

        def is_due() -> bool:
            return is_gone() or internal_atomic(FETCH, self.home, offset + SERVING, 0, 0) == ticket

        with contextlib.suppress(ShmemError):
            until(is_due, lambda: f"to pass on the lock at heap offset {offset}", "set_lock")
            if not is_gone():
                if job.observed:
                    state.observer.acquired("set_lock", offset, ticket)
                    state.observer.releasing("set_lock", offset, ticket)
                serve_next(self.home, offset)

    def _reset(self) -> None:
        self.resets += 1
        self.holding_thread = 0
        if self:
            np.asarray(self.words)[:] = 0

    def __enter__(self) -> Lock:
        self.take(True, "Lock.acquire")
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        # After an alarm the release would only raise it again.
        if kind is None or job.ready:
            self.give("Lock.release")

    def __bool__(self) -> bool:
        return self.block is not None and self.block.live


def reset_locks() -> None:
    for lock in live_locks:
        lock._reset()


recovery.on_reset.append(reset_locks)


@cython.cfunc
def checked(lock: Any, call: Name) -> Lock:
    if not isinstance(lock, Lock):
        raise operands.wrong_type(call, "lock", "a lock from new_lock()", lock)
    return cast(Lock, lock)


def new_lock() -> Lock:
    """A new symmetric lock, which nobody holds. Collective over the world."""
    return Lock()


def del_lock(lock: Any) -> None:
    """Free a symmetric lock, if that has not been done. Collective over the world."""
    checked(lock, "del_lock").destroy()


def set_lock(lock: Any) -> None:
    """Wait for the symmetric ``lock``, and take it. Not collective."""
    checked(lock, "set_lock").take(True, "set_lock")


def test_lock(lock: Any) -> bool:
    """Take the symmetric ``lock`` if it is free. False if it was taken by this call, true if not. Not collective."""
    return not checked(lock, "test_lock").take(False, "test_lock")


def clear_lock(lock: Any) -> None:
    """``quiet``, then pass the symmetric ``lock`` on. Not collective."""
    checked(lock, "clear_lock").give("clear_lock")
