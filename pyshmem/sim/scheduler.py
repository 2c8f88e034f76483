"""One PE's part of the scheduler. At each call and in each wait it asks its policy, and passes the turn on."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NoReturn, Protocol

from pyshmem.core import sites, state
from pyshmem.core.hooks import PendingWait
from pyshmem.core.observer import Collective
from pyshmem.core.sites import Site
from pyshmem.faults import reports, thread_states
from pyshmem.faults.alarm import Alarm
from pyshmem.sim import inquiries
from pyshmem.sim.run_state import Inquiry, RunState, Status
from pyshmem.sim.turns import NEVER

STEPS, LAST_PROGRESS, TIMED_OUT = map(int, (Status.STEPS, Status.LAST_PROGRESS, Status.TIMED_OUT))
WAKE_POLLERS_EVERY = 1024
"""Steps. A PE may poll only a few times and then give up, so it must not sleep for ever beside one that only reads."""
POLL_IS_WITHIN = 1024
"""A PE is in a polling loop while a poll fails at least once in so many steps."""
BUSY_NANOSECONDS = 1_000_000
"""A PE that computes for so long between two calls is doing more than poll."""


class Policy(Protocol):
    patience: int
    stored_to: set[int]

    def start_delay(self) -> int: ...
    def before_call(self) -> None: ...
    def wake_delay(self) -> int: ...
    def after_wait(self, since: int, slept: bool) -> None: ...
    def after_collective(self, event: Collective) -> None: ...
    def compute(self, seconds: float) -> None: ...


class Scheduler:
    current: Scheduler | None = None
    policy: Policy
    alarm: Alarm

    def __init__(self, run: RunState, pe: int) -> None:
        self.run, self.turns, self.status, self.pe = run, run.turns, run.status, pe
        self.turns.pe = pe
        self.due: list[tuple[int, int, Callable[[], None]]] = []
        """What this PE holds, as a heap by the time when it lands."""
        self.numbers = itertools.count()
        self.on_turn: Callable[[], None] | None = None
        self.thread = threading.get_ident()
        self.misuse: Exception | None = None
        """An error that was raised in another thread, where it would not fail the run."""
        self.muted = False
        self.updates = self.failed_polls = self.last_cpu = 0
        self.steps_since_poll = POLL_IS_WITHIN
        self.has_progressed = True
        for world in (run.world, run.inquiries):
            world.join(pe, self.sleep_on)

    def begin_program(self) -> None:
        """At time 0, when every PE has started its runtime."""
        self.turns.resume_at(self.policy.start_delay())
        self.pause()
        self.updates, self.has_progressed = state.activity()[1], True

    def call_at(self, due: int, land: Callable[[], None]) -> None:
        heapq.heappush(self.due, (due, next(self.numbers), land))

    def pause(self) -> None:
        """Let other PEs run, and what this PE holds land, until its program's time has come."""
        turns, due = self.turns, self.due
        while True:
            self.announce_updates()
            turns.line_up(due[0][0] if due else NEVER)
            if not turns.pass_turn(True):
                self.start_inquiry(Inquiry.DEADLOCK)
                continue
            resumes = turns.await_turn()
            if self.on_turn:
                self.on_turn()
            while due and due[0][0] <= turns.now:
                heapq.heappop(due)[2]()
            if resumes:
                return

    def announce_updates(self) -> None:
        """Wake the PEs that may have been waiting for what this one has done."""
        updates = state.activity()[1]
        if updates != self.updates:
            self.updates, self.failed_polls, self.has_progressed = updates, 0, True
            self.turns.wake(self.turns.pollers)
        if self.has_progressed:
            self.status[LAST_PROGRESS], self.has_progressed = time.monotonic_ns(), False

    def announce_stores(self) -> None:
        """A store through ``ptr`` wakes nobody, and the program may have made one since its last call."""
        if len(stored_to := self.policy.stored_to) > 1:
            for pe in stored_to:
                self.turns.wake(int(self.run.node.heaps[pe]))
            if not self.failed_polls:
                self.turns.wake(self.turns.pollers)

    def advance(self, delay: int) -> None:
        self.turns.resume_at(self.turns.now + delay)
        self.pause()

    def sleep_on(self, futex: int, wake_delay: int = 0) -> None:
        self.turns.sleep_on(futex, wake_delay)
        self.pause()

    def wake(self, futex: int) -> None:
        if not self.muted:
            self.turns.wake(futex)

    @contextlib.contextmanager
    def unnoticed(self) -> Iterator[None]:
        """Around the runtime's updates of its own words, which are nothing that a PE waits for."""
        before, self.muted = state.activity()[1], True
        try:
            yield
        finally:
            self.updates, self.muted = self.updates + state.activity()[1] - before, False

    def check_thread(self) -> None:
        # The worker of a prange loop is no thread of Python's, and runs while the main thread waits for it.
        thread = threading.get_ident()
        if thread != self.thread and any(other.ident == thread for other in threading.enumerate()):
            text = "the simulator runs one thread on each PE, and this call is from a second; use launch.run or mpirun"
            self.misuse = state.usage_error(sites.current_call(), text)
            raise self.misuse

    def current_step(self) -> tuple[str, tuple[str, int]]:
        return sites.current_call(), sites.caller()

    def note_landing(self, step: tuple[str, tuple[str, int]], peer: int) -> None:
        self.run.last_steps.add(self.pe, f"{step[0]} lands", peer, step[1])

    def step(self, peer: int = -1) -> None:
        if threading.get_ident() != self.thread:
            self.check_thread()
        status, (call, site) = self.status, self.current_step()
        status[STEPS] += 1
        self.steps_since_poll += 1
        if self.steps_since_poll > POLL_IS_WITHIN or self.has_computed():
            self.has_progressed = True
        if status[STEPS] % WAKE_POLLERS_EVERY == 0:
            self.turns.wake(self.turns.pollers)
        self.announce_stores()
        self.policy.before_call()
        if self.is_interrupted():
            self.handle_interrupt(lambda: f"is about to call {call}{reports.at(site)}")
        self.run.last_steps.add(self.pe, call, peer, site)

    def compute(self, seconds: float) -> None:
        sites.enter("sim.compute")
        self.check_thread()
        self.policy.compute(seconds)

    def after_collective(self, event: Collective) -> None:
        self.policy.after_collective(event)

    def wait(self, pending: PendingWait) -> None:
        self.check_thread()
        world, since, slept = self.run.world, self.turns.now, False
        world.polled = False
        try:
            while not pending.is_over():
                final = getattr(thread_states.final_wait, "account", None)
                if not (final or world.polled) and (error := self.alarm.error(sites.current_call())):
                    raise error
                self.sleep_on(world.futex_of(self.pe) if world.polled else pending.futex, self.policy.wake_delay())
                slept = True
                if final and self.is_interrupted():
                    # In `finally: finalize()`, the exception that is under way is why the others wait in vain.
                    self.handle_interrupt(lambda: final, sys.exception())  # noqa: B023 (called at once)
                elif self.is_interrupted():
                    self.handle_interrupt(
                        lambda: reports.waiting(sites.current_call(), pending.describe() or "", sites.caller())
                    )
        except BaseException:
            state.set_broken(True)
            raise
        # The other members of a round that is now complete have the same right to go first.
        woke_others = self.turns.wake(pending.futex)
        self.policy.after_wait(since, slept or not woke_others)

    def poll_failed(self, site: Site | None = None, surely: bool = True) -> None:
        """A ``site`` is that of a loop with no SHMEM call. Unless it ``surely`` polls, it may be doing useful work."""
        self.check_thread()
        since = self.turns.now
        self.has_progressed |= self.has_computed() if site is None else not surely
        self.announce_stores()
        self.announce_updates()
        self.failed_polls, self.steps_since_poll = self.failed_polls + 1, 0
        if time.monotonic_ns() - self.status[LAST_PROGRESS] > inquiries.POLLING_FOR * 1e9 and not self.alarm.cause:
            self.start_inquiry(Inquiry.POLLING)
        elif self.failed_polls > self.policy.patience:
            self.sleep_on(self.turns.pollers, self.policy.wake_delay())
            self.policy.after_wait(since, True)
        if self.is_interrupted():
            doing = f"polls with {sites.current_call()}" if site is None else "polls" if surely else "is running"
            self.handle_interrupt(lambda: doing + reports.at(site or sites.caller()))
        self.last_cpu = time.thread_time_ns()

    def has_computed(self) -> bool:
        """Since this PE's last poll, or since it was last asked."""
        before, self.last_cpu = self.last_cpu, time.thread_time_ns()
        return self.last_cpu - before > BUSY_NANOSECONDS

    def is_interrupted(self) -> bool:
        if self.status[TIMED_OUT] == 1 and not self.status[Status.INQUIRY]:
            self.status[TIMED_OUT] = 2
            self.start_inquiry(Inquiry.TIMEOUT)
        return self.turns.was_interrupted()

    def start_inquiry(self, inquiry: Inquiry) -> None:
        """Have every PE say where it is."""
        if self.status[Status.INQUIRY]:
            # Some PE cannot answer, as it has finalized for the last time. The template takes over.
            self.end_run()
        self.run.last_steps.close()
        self.status[Status.INQUIRY] = inquiry
        for pe in range(self.run.job.n_pes):
            self.turns.interrupt(pe)

    def handle_interrupt(self, account: Callable[[], str], error: BaseException | None = None) -> None:
        """This PE has been interrupted, by an inquiry or by an alarm."""
        if self.status[Status.INQUIRY]:
            inquiries.answer(self.run, self.alarm, account(), self.misuse or error)
        self.alarm.poll()

    def end_run(self) -> NoReturn:
        reports.flush_output()
        os.write(self.run.end, b"\0")
        os._exit(0)

    def leave(self) -> NoReturn:
        """End this process."""
        reports.flush_output()
        self.turns.wake(self.turns.pollers)
        if not self.turns.pass_turn():
            self.end_run()
        os._exit(0)
