"""The template: a warm process with no threads, which forks the PEs of each run and watches over them."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
import sys
import time
import traceback
from multiprocessing.connection import Connection

from pyshmem.core import wording
from pyshmem.errors import DeadlockError, JobTimeoutError, PeerFailedError, ShmemError, UsageError
from pyshmem.faults.monitor import EXIT_SIGNAL
from pyshmem.faults.reports import NO_ANSWER, crashed
from pyshmem.platform import forking, terminal
from pyshmem.platform.limits import most_processes, usable_memory
from pyshmem.platform.shared_memory import anonymous_file
from pyshmem.sim import forked_pe, preloading
from pyshmem.sim.jobs import Job, Outcome, Progress, Reply, StartsThreads
from pyshmem.sim.run_state import PROCESS_BYTES, RunState, Status
from pyshmem.sim.warm_up import warm_up

# In seconds.
TICK = 0.02
LONGEST_BETWEEN_SIGNALS = 0.25
PROGRESS_EVERY = 4
SILENT_FOR = 15
GRACE = 3
"""How long PEs that do not move have, after a failure or a time limit, before they are killed."""
WORTH_FILLING_GAPS = 32
OTHER_PROCESSES = 64
"""Room for the caller, the template and whatever else the user runs."""

crash_reports = anonymous_file()
callers_terminal = os.environ.get(terminal.TERMINAL, "")


@functools.lru_cache(1)
def read_limits(second: int) -> tuple[int, int]:
    """The memory and the processes that there is room for. A search would otherwise read them for each schedule."""
    return usable_memory(), most_processes() - OTHER_PROCESSES


def check_limits(n_pes: int, memory: int, processes: int) -> None:
    if n_pes * PROCESS_BYTES > memory * 3 // 4:
        raise UsageError(
            f"{n_pes} simulated PEs need about {wording.size(n_pes * PROCESS_BYTES)} beside their heaps, and there is "
            f"{wording.size(memory)} of memory in all; use at most {memory * 3 // 4 // PROCESS_BYTES} PEs"
        )
    if n_pes > processes:
        raise UsageError(
            f"each of {n_pes} simulated PEs is a process, and there is room for {max(processes, 0)}; use fewer, "
            "or raise `ulimit -u`, kernel.pid_max or the container's limit on processes"
        )


def reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


class Run:
    def __init__(self, job: Job, caller: Connection, memory: int) -> None:
        self.job, self.caller, self.state = job, caller, RunState(job, preloading.unpack(job.program), memory)
        self.descriptor = caller.fileno()
        self.pids: list[int] = []
        self.alive: dict[int, int] = {}
        """The PE of each process that has not been waited for."""
        self.last_progress = time.monotonic()

    def tick(self, seconds: float) -> bool:
        """True once the last PE is done. Raises ``EOFError`` if the caller has gone, and an error if a PE has."""
        readable = select.select([self.descriptor, self.state.ended], [], [], seconds)[0]
        if self.descriptor in readable:
            raise EOFError
        while not readable and self.alive and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if (pe := self.alive.pop(ended[0], None)) is None:
                continue
            status = os.waitstatus_to_exitcode(ended[1])
            # A PE that ends in good order has passed the turn on, or has said that the run is over.
            if status or (pe == self.state.turns.running and not select.select([self.state.ended], [], [], 0)[0]):
                raise self.death_of(pe, status)
        return bool(readable)

    def death_of(self, pe: int, status: int) -> PeerFailedError:
        crash = crashed(pe, os.pread(crash_reports, 1 << 16, 0).decode(errors="replace"))
        os.ftruncate(crash_reports, 0)
        os.lseek(crash_reports, 0, os.SEEK_SET)
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        how = f"was killed by {name}" if status < 0 else f"ended with status {status}"
        error = PeerFailedError(crash or f"PE {pe} {how} before it had finished")
        error.pe = pe
        return error

    def show_progress(self, text: str) -> None:
        if time.monotonic() > self.last_progress + PROGRESS_EVERY:
            self.last_progress = time.monotonic()
            self.caller.send(Progress(text))

    def fork(self) -> None:
        if self.job.n_pes >= WORTH_FILLING_GAPS:
            forking.fill_gaps()
        for pe in range(self.job.n_pes):
            try:
                pid = forking.fork()
            except OSError as error:
                text = f"the system has no room for more than {pe} of {self.job.n_pes} simulated PEs ({error.strerror})"
                raise UsageError(f"{text}; use fewer") from None
            if pid == 0:
                os.close(self.descriptor)
                forked_pe.main(self.state, pe)
            self.pids.append(pid)
            self.alive[pid] = pe
            if pe % 64 == 63:
                self.tick(0)
                self.show_progress(f"started {pe + 1} of {self.job.n_pes} PEs")

    def supervise(self) -> None:
        turns, status, timeout = self.state.turns, self.state.status, self.job.settings.timeout
        deadline = time.monotonic() + (timeout or float("inf"))
        seen, moved, signalled = (-1, -1), 0.0, 0.0
        pauses = terminal.Pauses(os.environ[terminal.TERMINAL])
        while not self.tick(TICK):
            now = time.monotonic()
            if paused := pauses.since_last_asked():
                deadline, moved, signalled = deadline + paused, now, now
                status[Status.LAST_PROGRESS] = status[Status.LAST_PAUSED] = time.monotonic_ns()
                if status[Status.ENDING_SINCE]:
                    status[Status.ENDING_SINCE] += int(paused * 1e9)
                continue
            if now > deadline and not status[Status.TIMED_OUT]:
                status[Status.TIMED_OUT] = 1
            if seen != (seen := (turns.switches, status[Status.STEPS])):
                moved = signalled = now
            elif now - signalled >= min(signalled - moved, LONGEST_BETWEEN_SIGNALS):
                signalled = now
                if self.pids[turns.running] in self.alive:
                    os.kill(self.pids[turns.running], EXIT_SIGNAL)
            ending = min(deadline, status[Status.ENDING_SINCE] / 1e9 or float("inf"))
            if now > max(moved, ending) + GRACE or now > ending + GRACE + self.job.n_pes / 100 + 60:
                text = f"timeout: the job was still running after {timeout or 0:g} s\n  PE {turns.running}: {NO_ANSWER}"
                raise JobTimeoutError(text)
            if now > moved + SILENT_FOR and not status[Status.NOTICED] and self.job.n_pes > 1:
                status[Status.NOTICED] = True
                text = f"PE {turns.running} has made no SHMEM call for {SILENT_FOR} s, in compiled code"
                self.caller.send(Progress(f"{text}; no other PE can run until it does"))

    def outcome(self, error: ShmemError | None) -> Outcome:
        replies: list[Reply | None] = [None] * self.job.n_pes
        failure = None
        for pe, message in self.state.replies.take(0, only_reader=False):
            if isinstance(message, Reply):
                replies[pe] = message
            else:
                failure = message
        if error is None and None in replies:
            error = DeadlockError("deadlock: some PEs have ended, while others called init() again and wait for them")
        failure = failure or error
        timed_out = bool(self.state.status[Status.TIMED_OUT])
        return Outcome(replies, failure, self.state.last_steps.steps() if failure else [], timed_out)

    def kill(self) -> None:
        for pid in self.alive:
            os.kill(pid, signal.SIGKILL)

    def serve(self) -> None:
        error, is_wanted = None, False
        try:
            try:
                self.fork()
                self.supervise()
            except ShmemError as raised:
                error = raised
                self.kill()
            self.caller.send(self.outcome(error))
            is_wanted = True
        except Exception as unexpected:
            # This process is about to be killed with the rest, before Python could show it.
            if not isinstance(unexpected, EOFError | ConnectionError):
                traceback.print_exc()
            raise
        finally:
            self.kill()
            self.state.close()
            if not is_wanted:
                reap(0)
                # Ctrl-C would have reached the processes that the PEs have started, were they not in our session.
                os.killpg(0, signal.SIGKILL)


def serve(job: Job, caller: Connection) -> None:
    os.chdir(job.folder)
    # A search must not stop in each of its schedules. The one that it then replays does.
    os.environ[terminal.TERMINAL] = "" if job.silent else callers_terminal
    threads = forking.count_threads()  # an emulator such as qemu has one of its own
    for module in (modules := list(preloading.needed(job))):
        preloading.preload(module)
        if forking.count_threads() > threads:
            caller.send(StartsThreads(module))
            raise EOFError
    if modules:
        warm_up()
        forking.freeze_heap()
    try:
        memory, processes = read_limits(int(time.monotonic()))
        check_limits(job.n_pes, memory, processes)
        run = Run(job, caller, memory)
    except ShmemError as error:
        caller.send(Outcome([], error, []))
        return
    run.serve()


def main(descriptor: str) -> None:
    preloading.guard_imports()
    forked_pe.prepare_template(crash_reports)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    # The caller's number for it may be too high for select. Nor is a duplicate inherited by programs that a PE runs.
    caller = Connection(os.dup(int(descriptor)))
    os.close(int(descriptor))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            serve(caller.recv(), caller)
            # In a search, the next run starts while the system is still clearing the last one's processes away.
            reap(os.WNOHANG if caller.poll(TICK) else 0)
    reap(0)
    os._exit(0)
