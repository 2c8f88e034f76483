"""``pyshmem run``: run a Python program on N PEs."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from collections import defaultdict
from types import FrameType

from pyshmem.launch import mpirun, processes
from pyshmem.launch.cli import program_arguments
from pyshmem.platform import terminal
from pyshmem.runtime.settings import Settings
from pyshmem.tasks.output import Sink, exact_writer

DESCRIPTION = """\
Run N copies of a Python program as one job. Each copy is a PE, and learns
its number from shmem.my_pe(). N may be more than the number of cores.

The launcher is the mpirun that belongs to mpi4py's MPI library. The exit
status is the job's. An exception or a deadlock on any PE ends the job with
one report."""
EPILOG = """\
examples:
  pyshmem run -n 4 app.py in.npy         what follows the script is its own
  pyshmem run -n 4 --prefix app.py       see which PE printed each line
  pyshmem run -n 4 --check app.py        find a missing barrier, fence or quiet
  pyshmem run -n 4 --delay 1 app.py      make such a bug give a wrong result
  pyshmem run -n 4 --timeout 10 app.py   see where a job that spins has got to
  pyshmem run -n 4 -m pytest --with-mpi  run each test on every PE

Under a plain mpirun, set the variable that an option names."""

SWITCHES = ("check", "delay", "nodes", "trace", "timeout", "target")
TAG = r"\[[\w.@-]+,(\d+)\]<std(?:out|err)>:"
# The seconds that a launcher has to act on a signal that it probably got too. A second would cut its clean-up short.
SIGNAL_TAKES = 2.0


class Signalled(BaseException):
    """Its argument is the signal's number."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EPILOG
    program_arguments.add(parser, SWITCHES)
    parser.add_argument("--prefix", action="store_true", help="start each line of output with its PE, as in [3]")
    parser.add_argument("--dry-run", action="store_true", help="print the launcher's command line and stop")


def as_typed(command: mpirun.Command) -> str:
    # The terminal is reached through this process, which will be gone.
    usual = {**os.environ, **terminal.variables()}
    added = [f"{name}={value}" for name, value in command.environment.items() if usual.get(name) != value]
    return shlex.join(["env", *added, *command.argv])


def tagging() -> tuple[list[str], str]:
    """The options that have the launcher tag its output, and the pattern of a tag."""
    if mpirun.launcher().family == mpirun.MPICH:
        return ["-prepend-pattern", "[1,%r]<stdout>:"], TAG
    if mpirun.library().is_open_mpi_4:
        return ["--tag-output"], TAG
    # Unless its output is raw, Open MPI 5 joins an unfinished line of one stream to the next line of the other.
    return ["--output", "tag:raw"], f"{TAG} "


class Prefixer:
    """The launcher tags each piece of output, even in mid-line. This puts each PE's lines together again."""

    def __init__(self, sink: Sink, tag: str = TAG) -> None:
        self.sink, self.tag = sink, re.compile(tag)
        self.unread = ""
        self.unfinished: defaultdict[str, str] = defaultdict(str)

    def __call__(self, text: str) -> None:
        *lines, self.unread = (self.unread + text).split("\n")
        self.sink("".join(map(self.assemble, lines)))

    def assemble(self, line: str) -> str:
        untagged, *tagged = self.tag.split(line)
        if not tagged:
            return f"{untagged}\n"
        for pe, piece in zip(tagged[::2], tagged[1::2], strict=True):
            self.unfinished[pe] += piece
        return f"{untagged}[{pe}] {self.unfinished.pop(pe)}\n"

    def close(self) -> None:
        self("\n" if self.unread else "")
        self.sink("".join(f"[{pe}] {rest}\n" for pe, rest in self.unfinished.items()))


def raise_signalled(number: int, frame: FrameType | None) -> None:
    raise Signalled(number)


def main(args: argparse.Namespace) -> int:
    options, tag = tagging() if args.prefix else ([], TAG)
    switches = {field: getattr(args, field) for field in SWITCHES}
    pipe = None if args.dry_run else processes.InputPipe.if_needed()
    python = [sys.executable, *program_arguments.program(args)]
    command = mpirun.command(args.n_pes, python, options=options, stdin=pipe.path if pipe else None, **switches)
    settings = Settings.read(command.environment)
    if args.dry_run:
        print(as_typed(command))
        return 0
    command.environment.update(pipe.variables() if pipe else {})
    if not sys.stdout.isatty():
        # Open MPI gives each PE a terminal, on which pytest would use colours.
        command.environment.setdefault("PY_COLORS", "0")
    out, err = exact_writer(sys.stdout), exact_writer(sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, raise_signalled)
    try:
        with contextlib.ExitStack() as stack:
            if args.prefix:
                out, err = (stack.enter_context(contextlib.closing(Prefixer(sink, tag))) for sink in (out, err))
            # Open MPI's launcher crashes if it is the one to find that the reader has gone.
            streams = processes.PIPED if pipe else processes.PIPED | {"stdin": None}
            job = stack.enter_context(processes.started(command, **streams))
            if pipe:
                pipe.start()
            try:
                status = processes.follow(job, out, err, settings.timeout, args.n_pes)
            except Signalled:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    processes.relay(job, out, err, SIGNAL_TAKES)
                raise
    except Signalled as signalled:
        return 128 + signalled.args[0]
    return status if status >= 0 else 128 - status
