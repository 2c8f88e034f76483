"""The ways out of a program: its end, ``SystemExit``, an uncaught exception, ``global_exit`` and ``MPI.Finalize``.

Every way joins the other PEs in ``finalize``. A failure also raises the alarm, which releases the PEs that wait, and
sets a deadline, after which the monitors kill the job.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from pyshmem.core import sites
from pyshmem.core.sites import Site
from pyshmem.errors import MismatchError, RaceError
from pyshmem.faults import reports, thread_states
from pyshmem.faults.monitor import EXIT_SIGNAL
from pyshmem.faults.reports import Cause
from pyshmem.faults.running import Running
from pyshmem.platform import exit_status, system_exit
from pyshmem.platform.launcher import end_unused_stdin, launcher, launcher_rank

if TYPE_CHECKING:
    from concurrent.futures import Future

INTERRUPTED = 130
# In seconds. A PE whose own call was refused has the first to report that, as it causes the others' MismatchError.
MISMATCH_YIELDS_FOR = 0.1
FIRST_PE_REPORTS_WITHIN = 10
EXCEPTION_WAITS_FOR = 1.0

common_error: BaseException | None = None
raced = False
closing = threading.RLock()
"""Held while the runtime is taken apart, which another thread must not see half done."""
unfinished: Future[None] | None = None
"""A ``finalize`` that goes on in the background."""


def global_exit(running: Running, status: int) -> NoReturn:
    reports.flush_output()
    running.alarm.broadcast(Cause(SystemExit, "", status=status))
    running.alarm.end(status)
    raise SystemExit(status)


def fail(running: Running, error: BaseException) -> int:
    """End the running job because of an uncaught exception. Gives the status that this PE should exit with."""
    running.failure = error
    if isinstance(error, MismatchError):
        time.sleep(MISMATCH_YIELDS_FOR)
    running.alarm.report_once(error)
    # The status goes first: the cause releases the other PEs, and they may be through `finalize` at once.
    status = running.alarm.end(status_of(error))
    running.alarm.broadcast(reports.failure(running.pe, error))
    return status


def status_of(error: BaseException) -> int:
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def finalize_during_exception(finalize: Callable[[], None]) -> None:
    """For ``finally: finalize()``, whose exception may be about to end the job, or about to be caught.

    In the first case the other PEs may never come. So a thread waits for them, and soon the exception goes its way.
    """
    global unfinished
    from concurrent import futures

    pool = futures.ThreadPoolExecutor(1, "finalize")
    outcome = pool.submit(finalize)
    pool.shutdown(wait=False)
    if futures.wait([outcome], EXCEPTION_WAITS_FOR).done:
        outcome.result()
    else:
        unfinished = outcome


def finish_finalizing() -> None:
    """Wait for a ``finalize`` that goes on in the background."""
    global unfinished
    outcome, unfinished = unfinished, None
    if outcome is not None and isinstance(error := outcome.exception(), RaceError):
        report_races(error)


def report_races(races: RaceError | None) -> None:
    """Once the runtime has stopped. The process will then exit with 1, unless it fails for another reason."""
    global raced
    if races is not None:
        raced = True
        if launcher_rank() == 0:
            reports.show(races, 0)


def raised_by_all(error: Exception) -> Exception:
    """Mark an error that every PE raises while no runtime is running, so that only the first PE shows it."""
    global common_error
    common_error = error
    return error


class ExitHooks:
    """The hooks into the interpreter. They are installed once, at the first start."""

    def __init__(self, current: Callable[[], Running | None], mpi: Callable[[], Any]) -> None:
        """``current`` gives the running session, and ``mpi`` gives ``mpi4py.MPI``."""
        self.current, self.mpi, self.process = current, mpi, os.getpid()
        self.status, self.site = 0, ("", 0)
        self.previous_hook, sys.excepthook = sys.excepthook, self.uncaught
        system_exit.on_system_exit(self.exiting)
        if launcher():
            system_exit.wrap_hard_exit(self.before_hard_exit)
            end_unused_stdin()
            # Whole lines, at once: the PEs' output then neither interleaves within a line nor dies in a buffer.
            for stream in (sys.stdout, sys.stderr):
                if isinstance(stream, io.TextIOWrapper):
                    stream.reconfigure(line_buffering=True, write_through=False)
        if threading.current_thread() is threading.main_thread():
            signal.signal(EXIT_SIGNAL, self.interrupt)
        atexit.register(self.leave)

    def running(self) -> Running | None:
        """None in a forked child, whose end is not the PE's."""
        return self.current() if os.getpid() == self.process else None

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        """The monitor's signal that the job has ended, to a main thread that has not noticed."""
        running = self.running()
        if running is not None and not running.leaving and running.failure is None and not self.site[1]:
            raise SystemExit(running.monitor.exit_status)

    def exiting(self, status: int, frame: FrameType) -> None:
        """A ``SystemExit`` is ending the process."""
        self.status, self.site = status, ("", 0) if self.status else thread_states.site_of(frame)
        # Python next waits for the program's threads, which may finish their work. One of ours could wait for ever.
        if unfinished is not None:
            self.end_job_if_failed()

    def end_job_if_failed(self) -> None:
        with self.lock():
            if self.status and (running := self.running()) and running.failure is None:
                running.alarm.end(self.status)
                running.alarm.broadcast(reports.exited(running.pe, self.status, self.site))

    def lock(self) -> contextlib.AbstractContextManager[object]:
        # In a forked child the thread that held it is gone.
        return closing if os.getpid() == self.process else contextlib.nullcontext()

    def before_hard_exit(self, status: int) -> int:
        """After ``os._exit(0)``, MPICH's launcher would kill the other PEs and report success."""
        if status == 0 and self.running() and threading.current_thread() is threading.main_thread():
            status = self.finalize("has exited", sites.python_line())
            self.mpi().Finalize()
        return status

    def uncaught(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        interactive = hasattr(sys, "ps1") or sys.flags.inspect
        self.status = 0 if interactive else status_of(error)
        if error is common_error and launcher_rank():
            self.let_first_pe_report()
            raise SystemExit(1)
        with self.lock():
            if (running := self.running()) and not interactive:
                if running.n_pes > 1 or running.monitor.timeout:
                    raise SystemExit(fail(running, error))
                running.failure = error
        self.previous_hook(kind, reports.without_own_frames(error), trace)

    def let_first_pe_report(self) -> None:
        """Open MPI's launcher kills the job at the first exit. Only a working MPI makes that wait for PE 0."""
        MPI = self.mpi()
        joined = MPI.Is_initialized() and not MPI.Is_finalized() and MPI.COMM_WORLD.size > 1
        if "OMPI_COMM_WORLD_SIZE" in os.environ and not joined:
            time.sleep(FIRST_PE_REPORTS_WITHIN)

    def leave(self) -> None:
        if os.getpid() != self.process:
            exit_status.exit_without_mpi(self.status)
            return
        self.end_job_if_failed()
        self.finalize("has exited", self.site)
        if raced and not self.status:
            library = ctypes.CDLL(self.mpi().__file__)
            functions = (library.MPI_Finalized, library.MPI_Finalize)
            exit_status.exit_after_mpi(1, *(ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions))

    def before_mpi_finalize(self, *attribute: object) -> None:
        self.finalize("waits in MPI.Finalize", sites.python_line())

    def finalize(self, doing: str, site: Site) -> int:
        """Gives the job's status."""
        reports.flush_output()
        finish_finalizing()
        status = None
        while (running := self.running()) is not None:
            try:
                status, races = running.stop(doing, site)
                report_races(races)
            except MismatchError:
                # The others were between tests. They have been told, and will come here next.
                continue
            except KeyboardInterrupt as error:
                running.kill(fail(running, error))
        return status or int(raced)
