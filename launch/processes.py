"""Run a launcher, pass on its output, and see to it that its job never outlives the caller."""

from __future__ import annotations

import contextlib
import os
import re
import select
import selectors
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from pyshmem.errors import JobTimeoutError
from pyshmem.launch.mpirun import Command, stays_on_this_machine
from pyshmem.platform import terminal
from pyshmem.platform.processes import terminate_with_parent
from pyshmem.platform.shared_memory import path_for_peers
from pyshmem.tasks import output
from pyshmem.tasks.output import Sink

# In seconds.
STOP_WITHIN = 3.0
POLL = 0.1
# The PEs keep the time limit themselves, from when they have started. These cover the time when they cannot.
START_WITHIN, START_EACH_WITHIN = 20, 1

# What Open MPI adds to a non-zero status. It names whichever PE left first, which is seldom the one that failed.
OPENING = r"-{74}\n(?:Primary job  ?terminated normally|\S+ detected that one or more processes exited with non-zero)"
BOILERPLATE = re.compile(rf"{OPENING}.*?\n-{{74}}\n|\[warn\] Epoll MOD[^\n]*Bad file descriptor\n", re.DOTALL)
# Open MPI 5 writes it a line at a time.
UNFINISHED_BOILERPLATE = re.compile(rf"{OPENING}|-{{74}}\n\Z")

PIPED = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class InputPipe:
    """Carries our standard input straight to PE 0. MPICH's launcher aborts the job once 64 KiB of it lie unread."""

    def __init__(self) -> None:
        reader, self.writer = os.pipe()
        self.path = path_for_peers(reader)

    @staticmethod
    def if_needed() -> InputPipe | None:
        if sys.stdin is None or not stays_on_this_machine():
            return None
        if os.isatty(0):
            return TerminalPipes()
        return None if stat.S_ISCHR(os.fstat(0).st_mode) else InputPipe()

    def variables(self) -> dict[str, str]:
        return {}

    def start(self) -> None:
        threading.Thread(target=self.copy, daemon=True).start()

    def copy(self) -> None:
        with open(self.writer, "wb") as pipe:
            while select.select([0], [], []) and (chunk := os.read(0, 1 << 16)):
                pipe.write(chunk)
                pipe.flush()


class TerminalPipes(InputPipe):
    """What is typed goes to the debugger while a PE has stopped in it, and otherwise to PE 0.

    The PEs cannot read the terminal themselves: Open MPI makes each a background process group, which that would stop.
    """

    def __init__(self) -> None:
        super().__init__()
        self.debugger = InputPipe()

    def variables(self) -> dict[str, str]:
        return {terminal.COMMANDS: self.debugger.path}

    def copy(self) -> None:
        with open(self.writer, "wb", buffering=0) as first_pe, contextlib.suppress(OSError):
            # A terminal that has hung up is no longer one.
            while select.select([0], [], []) and os.isatty(0):
                if terminal.in_background():
                    time.sleep(POLL)
                    continue
                line = os.read(0, 1 << 16)
                if terminal.debugging(path_for_peers(0)):
                    os.write(self.debugger.writer, line or b"EOF\n")
                elif not first_pe.closed:
                    first_pe.write(line) if line else first_pe.close()


@contextlib.contextmanager
def started(command: Command, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """The running launcher. ``options`` are ``Popen``'s. Leaving the block ends the job, as does our own death."""
    end_with_us = terminate_with_parent()
    with subprocess.Popen(command.argv, env=command.environment, preexec_fn=end_with_us, **options) as launcher:
        try:
            yield launcher
        finally:
            try:
                launcher.terminate()
                # A launcher that is blocked on a full pipe cannot clean up, so its last output is read and dropped.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    launcher.communicate(timeout=STOP_WITHIN)
            finally:
                launcher.kill()
                launcher.wait()


class WithoutBoilerplate:
    """A sink that holds back what may be the start of the boilerplate, until the rest or a pause comes."""

    def __init__(self, sink: Sink) -> None:
        self.sink, self.held = sink, ""

    def __call__(self, text: str) -> None:
        text = BOILERPLATE.sub("", self.held + text)
        end = start.start() if (start := UNFINISHED_BOILERPLATE.search(text)) else len(text)
        self.held = text[end:]
        if end:
            self.sink(text[:end])

    def flush(self) -> None:
        text, self.held = self.held, ""
        if text:
            self.sink(text)


def relay(launcher: subprocess.Popen[bytes], out: Sink, err: Sink, timeout: float | None = None) -> int:
    """Pass on the launcher's piped output as it comes, and give its status. May raise ``TimeoutExpired``."""
    deadline = time.monotonic() + (timeout or float("inf"))
    pauses = terminal.Pauses(terminal.variables()[terminal.TERMINAL] if timeout else None)
    sinks = WithoutBoilerplate(out), WithoutBoilerplate(err)
    with selectors.DefaultSelector() as selector:
        for pipe, sink in zip((launcher.stdout, launcher.stderr), sinks, strict=True):
            assert pipe is not None
            output.add_pipe(selector, pipe, sink)
        while selector.get_map():
            ended = launcher.poll() is not None
            ready = selector.select(POLL)
            for key, _ in ready:
                output.pass_on(selector, key)
            if not ready or not selector.get_map():
                for sink in sinks:
                    sink.flush()
            if ended and not ready:
                break
            deadline += pauses.since_last_asked()
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(launcher.args, timeout or 0)
    return launcher.wait()


def follow(launcher: subprocess.Popen[bytes], out: Sink, err: Sink, timeout: float | None, n_pes: int) -> int:
    """``relay``, for a job whose own time limit is ``timeout``."""
    limit = timeout and timeout + START_WITHIN + START_EACH_WITHIN * n_pes
    try:
        return relay(launcher, out, err, limit)
    except subprocess.TimeoutExpired:
        raise JobTimeoutError(
            f"timeout: the job was still running after {limit:g} s, before starting pyshmem or after finalizing it. "
            "`pyshmem doctor` checks that MPI can start."
        ) from None
