"""``breakpoint()`` on a PE: pdb, on the terminal from which the job was started.

Python finds ``set_trace`` through ``PYTHONBREAKPOINT``, so a job that never stops does not even import this module.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import os
import pdb
import select
from types import FrameType
from typing import Any, cast

from pyshmem.core.sites import Site
from pyshmem.faults import exits, reports
from pyshmem.platform import terminal
from pyshmem.platform.launcher import launcher_rank
from pyshmem.runtime.session import Session

# In seconds. A PE that steps comes back within the first, and so keeps the terminal. Its output has time to arrive.
FREE_FOR = 0.3
OUTPUT_TAKES = 0.03
SKIPPED = ["pyshmem.*", "runpy", "namedtuple_*"]
"""Modules that `step` passes over. A compiled SHMEM call has no frame by which to know the tuples that it makes."""
CALLERS_OF_PROGRAMS = ("pyshmem.sim.forked_pe", "pyshmem.tasks.", "pyshmem.launch.")
NO_TERMINAL = (
    "pyshmem: notice: PE {pe} has no terminal to stop on, and goes on past its breakpoint{place}\n"
    "To stop there, use `pyshmem run` or `pyshmem sim` in a terminal, and do not redirect the input.\n"
)

noticed: set[Site] = set()


class Commands(io.TextIOBase):
    """Reads no further than the end of a line, since the next may be for another PE."""

    def __init__(self, path: str) -> None:
        self.file = io.FileIO(path, opener=terminal.open_path)

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self.file.readline().decode(errors="replace")


@functools.cache
def streams(path: str) -> tuple[Any, Any]:
    # Not by lines: what pdb says before it has the terminal must wait for the prompt.
    screen = open(path, "w", buffering=1 << 16, errors="backslashreplace", opener=terminal.open_path)  # noqa: SIM115
    return Commands(os.environ.get(terminal.COMMANDS) or path), screen


def pause(seconds: float) -> None:
    """In the simulator, ``time.sleep`` would let other PEs run, and change the schedule."""
    select.select([], [], [], seconds)


def own_session() -> Session | None:
    return Session.current if Session.current and not Session.current.forked else None


def is_inside_call(frame: FrameType | None) -> bool:
    """Whether a frame is pyshmem's, or that of something which a SHMEM call uses."""
    while frame is not None and not (module := frame.f_globals.get("__name__", "")).startswith(CALLERS_OF_PROGRAMS):
        if module.startswith("pyshmem."):
            return True
        frame = frame.f_back
    return False


class Debugger(pdb.Pdb):
    def __init__(self, path: str) -> None:
        commands, screen = streams(path)
        super().__init__(stdin=commands, stdout=screen, skip=SKIPPED, nosigint=True)
        self.path, self.prompt = path, f"(PE {launcher_rank()}) "
        self.has_had_turn = self.ends_job = False

    def stop_here(self, frame: FrameType) -> bool:
        return super().stop_here(frame) and not is_inside_call(frame)

    def user_return(self, frame: FrameType, return_value: Any) -> None:
        super().user_return(frame, return_value)
        # After the program's last line, a step would stop in Python's own exit.
        if frame.f_back is None or frame.f_back.f_globals.get("__name__", "").startswith(
            ("runpy", *CALLERS_OF_PROGRAMS)
        ):
            self.set_continue()

    def await_turn(self, descriptor: int) -> bool:
        """False if the job has failed before this stop could be shown."""
        pause(OUTPUT_TAKES)
        may_try = self.has_had_turn
        while not ((running := own_session()) and running.alarm.ending is not None):
            if may_try and terminal.try_turn(descriptor):
                return True
            may_try = not terminal.is_locked(descriptor, terminal.TURN)
            pause(FREE_FOR)
        return False

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        """The turn ends with each command that resumes the program, as a step may wait for another stopped PE."""
        reports.flush_output()
        with terminal.opened(self.path) as descriptor:
            terminal.announce_stop(descriptor)
            self.has_had_turn = self.await_turn(descriptor)
            if self.has_had_turn:
                super().interaction(frame, traceback)
                self.stdout.flush()
            if self.ends_job or not self.has_had_turn:
                self.clear_all_breaks()
                self.set_continue()
            if self.ends_job:
                if running := own_session():
                    exits.global_exit(running, 1)
                raise SystemExit(1)

    def cmdloop(self, intro: Any = None) -> None:
        try:
            super().cmdloop(intro)
        except KeyboardInterrupt:
            # pdb would prompt again, but Ctrl-C has reached the whole job.
            self.ends_job = True

    def do_quit(self, arg: str) -> bool:
        """q(uit) | exit

        End the whole job, with status 1.
        """
        self.ends_job = True
        return True

    do_q = do_exit = do_quit

    def do_EOF(self, arg: str) -> bool:
        """Ctrl-D ends the whole job, as quit does."""
        self.message("")
        return self.do_quit(arg)


def set_trace(*, header: str | None = None, **options: Any) -> None:
    """The options are those of ``pdb.set_trace``."""
    frame, debugger = cast(Any, inspect.currentframe()).f_back, None
    if path := os.environ.get(terminal.TERMINAL):
        with contextlib.suppress(OSError):
            debugger = Debugger(path)
    if debugger is not None:
        if header is not None:
            debugger.message(header)
        debugger.set_trace(frame, **options)
    elif (site := (frame.f_code.co_filename, frame.f_lineno)) not in noticed:
        noticed.add(site)
        reports.show_notice(NO_TERMINAL.format(pe=launcher_rank(), place=reports.at(site)))
