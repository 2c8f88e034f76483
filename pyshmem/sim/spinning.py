"""A PE that keeps the turn without making a SHMEM call, as in ``while flag[0] == 0: pass``.

The template signals a PE that has had the turn for a while. If that finds it in a loop that only waits for a word,
it counts as a failed poll. Such a loop changes nothing, so it does not matter when the signal comes, and the run can
still be replayed. Any other PE is left to compute.
"""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import Iterator
from types import FrameType

from pyshmem.core import sites
from pyshmem.core.sites import Site
from pyshmem.faults import reports
from pyshmem.platform.loops import enclosing_while_loop
from pyshmem.runtime.session import Session
from pyshmem.sim.run_state import Status
from pyshmem.sim.scheduler import Scheduler
from pyshmem.sim.spin_loops import spins
from pyshmem.tasks.calling import CALLERS

# In seconds.
SUSPECT_AFTER = 10
LEAVE_AFTER = 0.5
NOTICE = (
    "pyshmem: notice: PE {pe} has made no SHMEM call for {seconds} s{place}\n"
    "{outcome} If it is waiting for another PE, use wait_until.\n"
)
CANNOT_REPLAY = "Other PEs now run in between, so this run may not replay exactly."

real_sleep = time.sleep
last_steps, quiet_since = -1, 0.0


def program_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Innermost first, as far as the simulator's own."""
    while frame is not None and frame.f_globals.get("__name__") not in CALLERS:
        yield frame
        frame = frame.f_back


def innermost_loop(frame: FrameType | None) -> tuple[Site, bool] | None:
    """Where the program is in a ``while`` loop, and whether that surely polls."""
    for each in program_frames(frame):
        if not sites.is_own(each) and (loop := enclosing_while_loop(each)):
            return (each.f_code.co_filename, each.f_lineno or each.f_code.co_firstlineno), spins(each, loop)
    return None


def has_turn() -> Scheduler | None:
    scheduler, running = Scheduler.current, Session.current
    if scheduler is None or running is None or running.forked or threading.get_ident() != scheduler.thread:
        return None
    return scheduler


def poll(scheduler: Scheduler, site: Site, surely: bool) -> None:
    scheduler.poll_failed(site, surely)
    if error := scheduler.alarm.error("a loop"):
        raise error


def sleep(seconds: float, /) -> None:
    """``time.sleep``. It takes its time, and lets other PEs run, as a sleep in a loop is a way to poll."""
    scheduler, polls = has_turn() if seconds else None, False
    if scheduler is not None:
        loop = innermost_loop(inspect.currentframe())
        # Just after a failed test, it is that call which has passed the turn.
        polls = not scheduler.steps_since_poll or bool(loop and loop[1])
        if loop and (loop[1] or scheduler.steps_since_poll):
            poll(scheduler, *loop)
        elif scheduler.steps_since_poll:
            sites.enter("time.sleep")
            scheduler.advance(scheduler.policy.wake_delay())
            scheduler.step()
            if error := scheduler.alarm.error("time.sleep"):
                raise error
        scheduler.steps_since_poll += 1
    real_sleep(seconds)
    if scheduler is not None and not polls:
        scheduler.has_progressed = True


def interrupted(number: int, frame: FrameType | None) -> None:
    """The handler of the template's signal."""
    global last_steps, quiet_since
    frames = [each for each in program_frames(frame) if each.f_code is not sleep.__code__]
    inside = any(
        each.f_globals.get("__name__", "").startswith("pyshmem.") and "launch" not in each.f_globals["__name__"]
        for each in frames
    )
    if inside or not frames or not (scheduler := has_turn()):
        return
    user = sites.user_frame(frames[0])
    site = user.f_code.co_filename, user.f_lineno or user.f_code.co_firstlineno
    if scheduler.is_interrupted():
        scheduler.handle_interrupt(lambda: reports.running(site))
    now = time.monotonic()
    ending_for = now - scheduler.status[Status.ENDING_SINCE] / 1e9
    if (status := scheduler.alarm.ending) is not None and ending_for > LEAVE_AFTER:
        raise SystemExit(status)
    if scheduler.status[Status.STEPS] != last_steps:
        last_steps, quiet_since = scheduler.status[Status.STEPS], now
    quiet_since = max(quiet_since, scheduler.status[Status.LAST_PAUSED] / 1e9)
    loop = innermost_loop(frames[0])
    if loop and loop[1]:
        poll(scheduler, *loop)
    elif now - quiet_since > SUSPECT_AFTER and scheduler.run.job.n_pes > 1:
        if not scheduler.status[Status.NOTICED]:
            scheduler.status[Status.NOTICED] = True
            outcome = CANNOT_REPLAY if loop else "No other PE can run until it does."
            reports.show_notice(
                NOTICE.format(pe=scheduler.pe, seconds=SUSPECT_AFTER, place=reports.at(site), outcome=outcome)
            )
        if loop:
            poll(scheduler, *loop)
