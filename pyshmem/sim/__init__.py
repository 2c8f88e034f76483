"""The simulator: the same runtime, on PEs that are forked and run one at a time. It needs no MPI."""

from __future__ import annotations

import numbers
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from pyshmem.bounds import as_integer
from pyshmem.errors import UsageError
from pyshmem.sim import exploration
from pyshmem.sim.exploration import Exploration
from pyshmem.sim.networks import Network
from pyshmem.sim.prediction import Prediction
from pyshmem.sim.simulation import FunctionSimulation

__all__ = ["Exploration", "Network", "Prediction", "compute", "explore", "predict", "run"]

Result = TypeVar("Result")


def run(
    fn: Callable[..., Result],
    n_pes: int,
    *args: Any,
    seed: int | None = None,
    check: bool = False,
    trace: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    target: str | None = None,
    pes_per_node: int | None = None,
) -> list[Result]:
    """Call ``fn(*args)`` on each of ``n_pes`` simulated PEs, and give the results in PE order, as ``launch.run`` does.

    With no ``seed`` the PEs take turns in order, and everything lands at once. A seed picks one random schedule.
    The first failure is raised here, with its own type, its ``.pe`` and its ``.seed``.
    """
    __tracebackhide__ = True
    seed = None if seed is None else as_integer(seed, "sim.run", "seed")
    simulation = FunctionSimulation(
        "sim.run", fn, n_pes, args, pes_per_node, check=check, trace=trace, timeout=timeout, target=target
    )
    return simulation.results(seed, simulation.execute(seed))


def explore(
    fn: Callable[..., Any],
    n_pes: int,
    *args: Any,
    schedules: int = 1000,
    seed: int = 0,
    check: bool = True,
    timeout: float | None = None,
    target: str | None = None,
    pes_per_node: int | None = None,
) -> Exploration:
    """Run ``fn(*args)`` under many random schedules, and give its distinct outcomes. What it prints is dropped.

    The first failure is raised, and ``run`` with its ``.seed`` replays it. ``timeout`` is for each schedule.
    """
    __tracebackhide__ = True
    seeds = exploration.seeds(schedules, seed, "sim.explore")
    simulation = FunctionSimulation(
        "sim.explore", fn, n_pes, args, pes_per_node, check=check, timeout=timeout, target=target
    )
    return exploration.explore(simulation, seeds, simulation.results)


def predict(
    fn: Callable[..., Any],
    n_pes: int,
    *args: Any,
    network: Network | str,
    trace: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Prediction:
    """Run ``fn(*args)`` in the modelled time of a network, and say how long it takes there and why."""
    __tracebackhide__ = True
    model = Network.of(network)
    simulation = FunctionSimulation("sim.predict", fn, n_pes, args, network=model, trace=trace, timeout=timeout)
    outcome = simulation.execute(None)
    return Prediction(model, simulation.results(None, outcome), outcome.timelines())


def compute(seconds: float) -> None:
    """In a prediction, advance this PE's clock, as work that takes so long would. Anywhere else, do nothing."""
    if not isinstance(seconds, numbers.Real):
        raise TypeError(f"sim.compute: seconds must be a number, not {type(seconds).__name__}")
    if not 0 <= float(seconds) < float("inf"):
        raise UsageError(f"sim.compute: seconds={seconds} is out of range; it must be 0 or more")
    # Only a simulated PE has loaded the scheduler.
    if (module := sys.modules.get("pyshmem.sim.scheduler")) and module.Scheduler.current:
        module.Scheduler.current.compute(float(seconds))
