"""The caller's side of a template. The caller itself is never forked, as it may have threads."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import selectors
import subprocess
import sys
from collections.abc import Iterator
from multiprocessing.connection import Pipe

from pyshmem.errors import PeerFailedError
from pyshmem.platform import terminal
from pyshmem.platform.launcher import PE_PROCESS
from pyshmem.sim.jobs import Job, Outcome, Progress, StartsThreads
from pyshmem.tasks import calling, output

# Only one PE runs at a time, and a run must not depend on how threads or hashes fall.
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
STOP_WITHIN = 30

idle: list[Template] = []
start_threads: set[str] = set()
"""The modules that no template may import."""


def environment() -> dict[str, str]:
    inherited = dict(os.environ)
    # pytest changes this for every test, and would need a new template for each.
    inherited.pop("PYTEST_CURRENT_TEST", None)
    # Under a launcher, the template must know that the launcher's variables are not meant for it.
    return {**inherited, "PYTHONHASHSEED": "0", **ONE_THREAD, **terminal.variables(), PE_PROCESS: str(os.getpid())}


class Template:
    def __init__(self, relays: bool) -> None:
        """If it ``relays``, the PEs' output goes through ``sys.stdout``, which a notebook shows and pytest captures."""
        self.made_for = environment(), list(sys.path), relays
        self.connection, theirs = Pipe()
        pipe = subprocess.PIPE if relays else None
        with theirs:
            # In a session of its own it does not hear Ctrl-C. It ends when we hang up, however that comes about.
            self.process = subprocess.Popen(
                calling.python_command("pyshmem.sim.template", theirs.fileno()),
                env=self.made_for[0],
                stdin=subprocess.DEVNULL if relays else None,
                stdout=pipe,
                stderr=pipe,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.selector = selectors.PollSelector()
        self.selector.register(self.connection, selectors.EVENT_READ)
        for stream, name in ((self.process.stdout, "stdout"), (self.process.stderr, "stderr")):
            if stream is not None:
                output.add_pipe(self.selector, stream, functools.partial(write_to, name))

    def receive(self) -> object:
        """The template's next message, once all the output before it has been passed on."""
        while True:
            pipes = [key for key, _ in self.selector.select() if key.data]
            if not pipes:
                return self.connection.recv()
            for key in pipes:
                output.pass_on(self.selector, key)

    def run(self, job: Job) -> Outcome | None:
        """None if the template had to end, and another must try."""
        try:
            self.connection.send(job._replace(modules=tuple(name for name in job.modules if name not in start_threads)))
            while isinstance(message := self.receive(), Progress):
                show_progress(message.text)
        except (EOFError, ConnectionError):
            raise PeerFailedError(f"the simulator's template process has ended with status {self.close()}") from None
        if isinstance(message, StartsThreads) and message.module in job.modules:
            start_threads.add(message.module)
            return None
        if not isinstance(message, Outcome):
            raise PeerFailedError(
                "the simulator cannot fork its PEs, since Python has started a thread of its own here"
            )
        return message

    def hang_up(self) -> None:
        for each in (self.connection, self.selector, self.process.stdout, self.process.stderr):
            if each is not None:
                each.close()

    def close(self) -> int:
        self.hang_up()
        try:
            return self.process.wait(STOP_WITHIN)
        finally:
            self.process.kill()


def write_to(name: str, text: str) -> None:
    """The stream is looked up each time, as a template outlives the cell or the test that started it."""
    output.writer(getattr(sys, name))(text)


def show_progress(text: str) -> None:
    print(f"pyshmem: {text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def borrowed(relays: bool) -> Iterator[Template]:
    """A template is kept for the next call, unless what a new process would inherit has changed."""
    template = None
    with contextlib.suppress(IndexError):
        template = idle.pop()
    if template and (template.made_for != (environment(), sys.path, relays) or template.process.poll() is not None):
        template.close()
        template = None
    template = template or Template(relays)
    try:
        yield template
    except BaseException:
        template.close()
        raise
    if not template.connection.closed:
        idle.append(template)


def execute(job: Job, relays: bool = True) -> Outcome:
    while True:
        with borrowed(relays) as template:
            if outcome := template.run(job):
                return outcome
            template.close()


@atexit.register
def close_all() -> None:
    while idle:
        idle.pop().close()


def disown_all() -> None:
    """In a forked child, whose copy of a connection would keep its template alive."""
    while idle:
        idle.pop().hang_up()


os.register_at_fork(after_in_child=disown_all)
