"""What a PE does, from its fork to its end."""

from __future__ import annotations

import contextlib
import faulthandler
import io
import os
import random
import runpy
import signal
import sys
import time
import traceback
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, NoReturn

import numpy as np

from pyshmem.bounds import MAX_PES
from pyshmem.core.wording import REFUSED_WITH
from pyshmem.errors import MismatchError, PeerFailedError
from pyshmem.faults import exits, reports
from pyshmem.faults.monitor import EXIT_SIGNAL
from pyshmem.platform import forking
from pyshmem.platform.launcher import SIMULATED_PE
from pyshmem.platform.shared_memory import anonymous_file
from pyshmem.runtime import lifecycle
from pyshmem.runtime.session import Session
from pyshmem.sim import spinning
from pyshmem.sim.jobs import Function, Reply, Script
from pyshmem.sim.run_state import RunState, Status
from pyshmem.sim.scheduler import Scheduler
from pyshmem.sim.simulated_session import SimulatedSession
from pyshmem.tasks import calling, pickling

TURNS_FOR_THE_CAUSE = 100


class ForkedPe:
    def __init__(self, run: RunState, pe: int) -> None:
        self.run, self.job, self.pe = run, run.job, pe
        self.scheduler = Scheduler.current = Scheduler(run, pe)
        self.classes: list[type] = []
        self.result: bytes | None = None
        self.status, self.site = 0, ("", 0)
        self.process = os.getpid()
        lifecycle.new_session = self.new_session

    def prepare(self) -> None:
        os.environ[SIMULATED_PE] = str(self.pe)
        seed = (self.job.seed or 0) * MAX_PES + self.pe
        random.seed(2 * seed if seed >= 0 else -2 * seed - 1)
        np.random.seed(random.getrandbits(32))
        reports.show = self.report
        if self.pe or self.job.silent:
            os.dup2(self.run.nothing, 0)
        if self.job.silent:
            os.dup2(anonymous_file(), 1)
            os.dup2(self.run.nothing, 2)

    def new_session(self) -> Session:
        return SimulatedSession(self.scheduler)

    def report(self, error: BaseException, pe: int) -> None:
        """The first cause goes to the caller. Races are reported last, and must not displace it."""
        self.run.last_steps.close()
        is_function = isinstance(self.job.program, Function)
        if self.run.status[Status.REPORTED] or not is_function:
            reports.print_failure(error, pe)
        if not self.run.status[Status.REPORTED]:
            self.run.status[Status.REPORTED] = True
            failure = pickling.Failure.of(reports.without_own_frames(error), pe, self.classes) if is_function else True
            self.run.replies.post(pe, [0], failure)

    def call_function(self, program: Function) -> None:
        function, arguments, self.classes = self.run.task if isinstance(self.run.task, tuple) else program.unpack()
        result = calling.call(function, arguments, self.pe, lambda: self.run.status[Status.ENDING_SINCE])
        self.result = pickling.pack_reply(result, self.classes, program.caller)

    def run_script(self, program: Script) -> None:
        if program.argv[0] == "-m":
            sys.argv, sys.path[0] = list(program.argv[1:]), program.folder
            # Kept, so that the program's objects live on until it has ended.
            self.globals: Any = runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.argv, sys.path[0] = list(program.argv), program.folder
            if isinstance(self.run.task, CodeType):
                main = sys.modules["__main__"] = ModuleType("__main__")
                main.__file__ = os.path.abspath(sys.argv[0])
                exec(self.run.task, vars(main))
            else:
                self.globals = runpy.run_path(sys.argv[0], run_name="__main__")

    def run_program(self) -> None:
        try:
            lifecycle.start()
            self.scheduler.begin_program()
            program = self.job.program
            self.call_function(program) if isinstance(program, Function) else self.run_script(program)
            forking.join_threads()
            if self.scheduler.misuse:
                raise self.scheduler.misuse
        except SystemExit as ending:
            self.exiting(ending)
        except BaseException as error:
            self.fail(self.scheduler.misuse or error)

    def exiting(self, ending: SystemExit) -> None:
        if isinstance(ending.code, int | None):
            self.status = (ending.code or 0) & 0xFF
        else:
            self.status = 1
            print(ending.code, file=sys.stderr)
        self.leave_if_child()
        frame, line = list(traceback.walk_tb(ending.__traceback__))[-1]
        self.site = frame.f_code.co_filename, line
        if self.status and (running := Session.current) and running.alarm.ending is None:
            cause = reports.exited(self.pe, self.status, self.site)
            running.alarm.report_once(PeerFailedError(cause.text))
            running.alarm.broadcast(cause)
            running.alarm.end(self.status)

    def fail(self, error: BaseException) -> None:
        calling.without_callers(error)
        self.status = 1
        self.leave_if_child(error)
        if (running := Session.current) is None:
            if not self.run.status[Status.REPORTED]:
                self.report(error, self.pe)
            return
        # A PE whose own call was refused has the real cause, and is likely to report it soon.
        for _ in range(TURNS_FOR_THE_CAUSE if isinstance(error, MismatchError) and REFUSED_WITH in str(error) else 0):
            if not running.alarm.poll():
                self.scheduler.sleep_on(self.run.turns.pollers)
        self.status = exits.fail(running, error)

    def leave_if_child(self, error: BaseException | None = None) -> None:
        """A process that the program has forked ends here, and not as the PE."""
        if os.getpid() != self.process:
            if error is not None:
                traceback.print_exception(error)
            reports.flush_output()
            os._exit(self.status)

    def finalize(self) -> None:
        while (running := Session.current) is not None:
            # After a mismatch the others were between tests. They have been told, and will come here next.
            with contextlib.suppress(MismatchError):
                status, races = running.stop("has exited", self.site)
                self.status = self.status if status is None else status
                exits.report_races(races)
                self.status = self.status or int(races is not None)

    def run_to_end(self, at_exit: Callable[[], None]) -> Reply:
        self.run.turns.await_turn()
        self.run_program()
        self.leave_if_child()
        policy: Any = getattr(self.scheduler, "policy", None)
        timeline = policy and policy.timeline()
        at_exit()
        self.finalize()
        return Reply(self.result, self.status, timeline)

    def main(self) -> NoReturn:
        self.prepare()
        reply = self.run_to_end(forking.run_exit_functions)
        close_files()
        if self.job.silent and isinstance(self.job.program, Script):
            reply = reply._replace(result=os.pread(1, os.fstat(1).st_size, 0))
        self.run.replies.post(self.pe, [0], reply)
        self.scheduler.leave()


def close_files() -> None:
    """As the interpreter would at its end, which is too slow to wait for. The template's own objects are not listed."""
    reports.flush_output()
    files = forking.open_files()
    # A wrapper, such as text over gzip over a file, is made after what it wraps, and must be closed before it.
    files.reverse()
    for file in sorted(files, key=lambda file: isinstance(file, io.RawIOBase | io.BufferedWriter)):
        with contextlib.suppress(OSError, ValueError):
            file.flush() if file in (sys.stdout, sys.stderr) else file.close()


def prepare_template(crash_reports: int) -> None:
    """What is the same for every PE."""
    faulthandler.enable(crash_reports, all_threads=False)
    signal.signal(EXIT_SIGNAL, spinning.interrupted)
    time.sleep = spinning.sleep  # type: ignore[assignment]
    # Here a PE gives way by passing the turn.
    exits.MISMATCH_YIELDS_FOR = 0


def main(run: RunState, pe: int) -> NoReturn:
    try:
        ForkedPe(run, pe).main()
    finally:
        traceback.print_exc()
        os._exit(1)
