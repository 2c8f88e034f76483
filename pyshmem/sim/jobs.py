"""What the caller asks of the template process, and what comes back."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pyshmem.runtime.settings import Settings
from pyshmem.sim.networks import Network
from pyshmem.sim.timelines import Timeline
from pyshmem.tasks import pickling

Task = tuple[Callable[..., Any], Sequence[Any], list[type]]


class Function(NamedTuple):
    pickled: bytes
    caller: str
    """Such as ``sim.run``, for messages."""
    imports: tuple[str, ...]
    """The modules that unpacking it imports."""

    def unpack(self) -> Task:
        return pickling.unpack_task(io.BufferedReader(io.BytesIO(self.pickled)))


class Script(NamedTuple):
    argv: tuple[str, ...]
    """What would follow ``python``: a file or ``-m`` and a module, and then the arguments."""
    folder: str
    """Where Python would look first for the modules that it imports."""


class Job(NamedTuple):
    program: Function | Script
    modules: tuple[str, ...]
    """The installed modules that it imports. The template imports them once, for all PEs."""
    n_pes: int
    pes_per_node: int
    settings: Settings
    folder: str
    seed: int | None = None
    network: Network | None = None
    silent: bool = False
    """Whether the output is kept from the caller. A script's result is then what it printed."""


class Reply(NamedTuple):
    """One PE's last words."""

    result: bytes | None
    """None if the program did not return."""
    status: int
    timeline: Timeline | None
    """None if the runtime could not start."""


class Outcome(NamedTuple):
    replies: list[Reply | None]
    failure: Any
    """A ``pickling.Failure``; True if a script's PE has shown it already; an error of the template's; or None."""
    steps: list[tuple[str, str, int]]
    """After a failure, the last ones."""
    timed_out: bool = False

    def timelines(self) -> list[Timeline]:
        return [reply.timeline for reply in self.replies if reply and reply.timeline]


class Progress(NamedTuple):
    """A line for the user, while a job is slow to start or to move."""

    text: str


class StartsThreads(NamedTuple):
    """Importing this module has left a thread in the template, which is then no longer safe to fork."""

    module: str
