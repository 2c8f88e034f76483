"""Start the event log, with the readers that the settings ask for. A plain run imports none of it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from pyshmem.core.route import Route
from pyshmem.core.world import World, raise_on_all
from pyshmem.errors import UsageError
from pyshmem.faults.control_block import ControlBlock, Word
from pyshmem.runtime.settings import Settings
from pyshmem.targets import TARGETS

if TYPE_CHECKING:
    from pyshmem.events.readers import EventLog, TraceWriter


def start(onward: Route, world: World, settings: Settings, control_block: ControlBlock) -> EventLog:
    """Collective."""
    from pyshmem.events.log import Log
    from pyshmem.events.readers import EventLog

    trace, checker = open_trace(world, settings), None
    if settings.check:
        from pyshmem.check.checker import Checker

        checker = Checker(world, settings.target is not None and TARGETS[settings.target].strict)
    log = Log(settings.check, trace is not None, Word.STAMP, functools.partial(control_block.count, Word.STAMP))
    return EventLog(onward, log, checker, trace)


def open_trace(world: World, settings: Settings) -> TraceWriter | None:
    """A trace's path may be bad on some nodes only, and then all must refuse it."""
    if not settings.trace:
        return None
    from pyshmem.trace.sink import TraceSink

    sink = refusal = None
    try:
        sink = TraceSink(settings.trace, world.rank, world.size)
    except UsageError as error:
        refusal = error
    raise_on_all(world, refusal)
    return sink
