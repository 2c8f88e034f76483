"""Run a program under many schedules, and tell its distinct outcomes apart."""

from __future__ import annotations

import copyreg
import enum
import functools
import inspect
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyshmem.bounds import as_integer
from pyshmem.core.wording import counted
from pyshmem.errors import UsageError
from pyshmem.sim import client
from pyshmem.sim.jobs import Outcome as RunOutcome
from pyshmem.sim.simulation import Simulation

MOST_SCHEDULES = 1_000_000
PROGRESS_EVERY = 4
MOST_SHOWN = 8
LONGEST_SHOWN = 200


@dataclass
class Outcome:
    results: list[Any]
    """One for each PE."""
    count: int
    """How many schedules gave them."""
    seed: int
    """The first that did."""


@dataclass(repr=False)
class Exploration:
    schedules: int
    outcomes: list[Outcome]
    """In the order in which they were first seen."""

    def __repr__(self) -> str:
        count = len(self.outcomes)
        lines = [f"{counted(self.schedules, 'schedule')} passed, with {counted(count, 'distinct outcome')}"]
        for outcome in self.outcomes[:MOST_SHOWN]:
            text = " ".join(repr(outcome.results).split())
            text = text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}..."
            lines.append(f"  {outcome.count} x {text}, first with seed {outcome.seed}")
        lines += [f"  ... and {count - MOST_SHOWN} more"] * (count > MOST_SHOWN)
        return "\n".join([*lines, "That is no proof: a schedule that was not tried may still fail."])


def fingerprint(value: Any, enclosing: tuple[int, ...] = ()) -> Hashable:
    """Equal for equal results. Pickles would not do, as they also tell which parts are the same object."""
    if isinstance(value, int | str | bytes | type | enum.Enum | None):
        return value
    if isinstance(value, float | complex):
        return repr(value)
    if id(value) in enclosing:
        return "cycle", enclosing.index(id(value))
    inner = functools.partial(fingerprint, enclosing=(*enclosing, id(value)))
    if isinstance(value, np.ndarray):
        return value.shape, str(value.dtype), inner(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, dict | set | frozenset):
        return frozenset(map(inner, value.items() if isinstance(value, dict) else value))
    if isinstance(value, list | tuple | Iterator):
        return tuple(map(inner, value))
    if inspect.isroutine(value) or inspect.ismodule(value):
        return value.__name__
    # What pickle would take the object apart into.
    return inner(copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(4))(value))


def seeds(schedules: int, seed: int, caller: str) -> range:
    """Each starting seed has a range of its own, so that two searches share no schedule."""
    if not 1 <= as_integer(schedules, caller, "schedules") <= MOST_SCHEDULES:
        raise UsageError(f"{caller}: schedules={schedules} is out of range; use 1 to {MOST_SCHEDULES}")
    first = as_integer(seed, caller, "seed") * MOST_SCHEDULES
    return range(first, first + schedules)


def runs(simulation: Simulation, seeds: range) -> Iterator[tuple[int, RunOutcome]]:
    shown = time.monotonic()
    for done, seed in enumerate(seeds):
        if time.monotonic() > shown + PROGRESS_EVERY:
            shown = time.monotonic()
            client.show_progress(f"explored {done} of {len(seeds)} schedules")
        yield seed, simulation.execute(seed, silent=True)


def explore(simulation: Simulation, seeds: range, results_of: Callable[[int, RunOutcome], list[Any]]) -> Exploration:
    """``results_of`` raises at a failure."""
    __tracebackhide__ = True
    outcomes: dict[Hashable, Outcome] = {}
    for seed, run in runs(simulation, seeds):
        results = results_of(seed, run)
        outcomes.setdefault(fingerprint(results), Outcome(results, 0, seed)).count += 1
    return Exploration(len(seeds), list(outcomes.values()))
