"""The thread that watches over a PE: it passes on alarms, finds deadlocks, keeps the time limit and ends a failed job.

A PE whose threads are all blocked says so in PE 0's control block. PE 0 declares a deadlock once every PE has stayed
blocked in the same waits for a while, and each waiter has looked at its condition again since.
"""

from __future__ import annotations

import faulthandler
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.core import sites, state
from pyshmem.core.direct import Direct
from pyshmem.core.hooks import PendingWait
from pyshmem.core.route import Route
from pyshmem.errors import PeerFailedError
from pyshmem.faults import idleness, reports, thread_states
from pyshmem.faults.alarm import Alarm
from pyshmem.faults.control_block import ACCOUNT, BLOCKED, IDLE, Word
from pyshmem.faults.thread_states import Detail
from pyshmem.platform import terminal
from pyshmem.platform.threads import OWN_THREADS

# In seconds.
TICK = 0.1
RECHECK = 0.05
PROGRESS_EVERY = 0.005
BLOCKED_FOR = 0.4
ANSWER_WITHIN = 1.0
GRACE = 2.5
"""How long a failed job's PEs have to leave in good order."""
INTERRUPT_AFTER = 0.5
"""When, within that, a PE that is busy outside SHMEM is sent ``EXIT_SIGNAL``."""
LAST_RESORT = 5.0
"""How long after a deadline a process dies, if its monitor cannot get the GIL."""

EXIT_SIGNAL = signal.SIGRTMIN + 7
RECHECKS_NEEDED = 2
DRAIN_AFTER = 3


class Monitor:
    def __init__(
        self,
        alarm: Alarm,
        route: Route,
        timeout: float | None,
        started: float,
        kill: Callable[[int], None],
        progress: Callable[[], None],
    ) -> None:
        """The time limit runs from ``started``. ``kill`` ends the whole job with a status.

        ``progress`` lets MPI serve the program's own MPI calls on other PEs, which may need this one's help.
        """
        self.alarm, self.control_block, self.route = alarm, alarm.control_block, route
        self.kill, self.progress = kill, progress
        self.timeout, self.time_limit = timeout or 0, started + alarm.paused_for + (timeout or float("inf"))
        self.pauses = terminal.Pauses(os.environ.get(terminal.TERMINAL))
        self.exit_status, self.deadline = 0, float("inf")
        self.fingerprint: Any = None
        self.times_blocked = 0
        self.posted = {BLOCKED: 0, IDLE: 0}
        self.suspect: tuple[NDArray[np.uint64], float] | None = None
        poll_cost = idleness.POLL_COST if type(route) is Direct else idleness.ROUTED_POLL_COST
        if type(self.control_block.transport) is not Direct:
            poll_cost = idleness.NETWORK_POLL_COST
        self.idleness = idleness.Idleness(poll_cost, alone=self.control_block.n_pes == 1)
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, name=f"{OWN_THREADS}monitor", daemon=True)
        self.armed = self.interrupted = self.all_idle = False
        self.last_notice = ""
        if timeout:
            self.arm_last_resort(self.time_limit)
        self.thread.start()

    def arm_last_resort(self, deadline: float) -> None:
        faulthandler.dump_traceback_later(max(deadline - time.monotonic(), 0) + LAST_RESORT, file=2, exit=True)
        self.armed = True

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()
        if self.armed:
            faulthandler.cancel_dump_traceback_later()

    def supervise(self, pending: PendingWait) -> None:
        """Run on a thread whose wait has grown long, until the wait ends or an alarm cuts it short."""
        thread, call, site = threading.get_ident(), sites.current_call(), sites.caller()
        final = getattr(thread_states.final_wait, "account", None)
        outer = thread_states.waits.get(thread)
        wait = thread_states.waits[thread] = thread_states.Wait()
        try:
            while True:
                goal = pending.describe()
                if goal is not None and not final and self.alarm.poll() and (error := self.alarm.error(call)):
                    raise error
                if goal is None or wait.rechecks < DRAIN_AFTER:
                    wait.account = None
                else:
                    # What is held back may be just what another PE needs before it can release this one.
                    self.route.drain()
                    wait.account = final or reports.waiting(call, goal, site)
                recheck = time.monotonic() + RECHECK
                while time.monotonic() < recheck:
                    self.progress()
                    if pending.pause(PROGRESS_EVERY):
                        return
                wait.rechecks += 1
        except BaseException:
            state.set_broken(True)
            raise
        finally:
            if outer is None:
                del thread_states.waits[thread]
            else:
                thread_states.waits[thread] = outer

    def run(self) -> None:
        while not self.stopping.wait(TICK):
            if paused := self.pauses.since_last_asked():
                self.postpone(paused)
            idle = self.idleness.has_lasted()
            if self.idleness.poller is not None:
                self.progress()
            with self.idleness.not_counting():
                self.answer()
                self.alarm.poll()
                self.post(BLOCKED, self.blocked_status())
                self.post(IDLE, idle)
                if self.control_block.pe == 0 and self.alarm.cause is None:
                    self.judge()
            if time.monotonic() > self.time_limit:
                self.time_out()
            self.enforce_ending()

    def postpone(self, seconds: float) -> None:
        """Some PE has been in the debugger for so long."""
        self.alarm.paused_for += seconds
        self.time_limit += seconds
        self.deadline += seconds
        self.idleness.since = time.monotonic()
        if (first := min(self.time_limit, self.deadline)) < float("inf"):
            self.arm_last_resort(first)

    def post(self, table: int, status: int) -> None:
        if status != self.posted[table]:
            self.posted[table] = status
            self.control_block.post_status(table, int(status))

    def blocked_status(self) -> int:
        """0 if this PE can act. Otherwise a number that is new each time it blocks, above its count of rechecks."""
        fingerprint, rechecks = thread_states.blocked() or (None, 0)
        if fingerprint != self.fingerprint:
            self.fingerprint = fingerprint
            self.times_blocked += 1
        return 0 if fingerprint is None else self.times_blocked << 32 | rechecks

    def judge(self) -> None:
        """On PE 0: look at what all have posted."""
        if self.deadlocked():
            self.alarm.broadcast(reports.deadlock(self.collect_accounts(Detail.NOTHING)))
        was_idle, self.all_idle = self.all_idle, bool(self.control_block.statuses(IDLE).all())
        if self.all_idle and not was_idle:
            notice = reports.idle(idleness.NOTICE_AFTER, self.collect_accounts(Detail.REASONS))
            if notice != self.last_notice:
                reports.show_notice(notice)
            self.last_notice = notice

    def deadlocked(self) -> bool:
        statuses = self.control_block.statuses(BLOCKED)
        if not statuses.all():
            self.suspect = None
        elif self.suspect is None or (self.suspect[0] >> 32 != statuses >> 32).any():
            self.suspect = statuses, time.monotonic()
        else:
            before, since = self.suspect
            return time.monotonic() - since > BLOCKED_FOR and bool((statuses >= before + RECHECKS_NEEDED).all())
        return False

    def collect_accounts(self, detail: Detail) -> dict[int, str]:
        """Ask every PE's monitor where its threads are."""
        control_block = self.control_block
        for pe in range(control_block.n_pes):
            control_block.write(ACCOUNT.offset, 0, pe)
            control_block.write(Word.ASKED, detail, pe)
        self.answer()
        deadline = time.monotonic() + ANSWER_WITHIN
        accounts = {}
        for pe in range(control_block.n_pes):
            while (account := control_block.fetch(ACCOUNT, pe)) is None and time.monotonic() < deadline:
                time.sleep(0.01)
            accounts[pe] = account or reports.NO_ANSWER
        return accounts

    def answer(self) -> None:
        if asked := self.control_block.read(Word.ASKED):
            self.control_block.write(Word.ASKED, 0, self.control_block.pe)
            self.control_block.post(ACCOUNT, thread_states.account(Detail(asked), self.idleness.poller))

    def time_out(self) -> None:
        self.time_limit = float("inf")
        if self.alarm.ending is None and self.control_block.claim(Word.TIMED_OUT):
            cause = reports.timeout(self.timeout, self.collect_accounts(Detail.PLACES))
            self.alarm.report_once(cause.error("timeout"))
            self.alarm.broadcast(cause)
            self.alarm.end(1)

    def enforce_ending(self) -> None:
        if (status := self.alarm.ending) is None:
            return
        if self.deadline == float("inf"):
            self.exit_status, self.deadline = status, time.monotonic() + GRACE
            self.arm_last_resort(self.deadline)
        elif not self.interrupted and time.monotonic() > self.deadline - GRACE + INTERRUPT_AFTER:
            self.interrupted = True
            if (cause := self.alarm.poll()) and cause.kind is PeerFailedError:
                self.alarm.report_once(PeerFailedError(cause.text))
            main = threading.main_thread()
            if main.is_alive() and callable(signal.getsignal(EXIT_SIGNAL)):
                signal.pthread_kill(main.ident or 0, EXIT_SIGNAL)
        elif time.monotonic() > self.deadline:
            reports.flush_output()
            self.kill(status)
