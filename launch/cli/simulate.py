"""``pyshmem sim``: run a Python program in the simulator."""

from __future__ import annotations

import argparse
import sys

from pyshmem.errors import ShmemError, UsageError
from pyshmem.launch.cli import program_arguments
from pyshmem.launch.cli.program_arguments import pe_count, program
from pyshmem.sim import exploration
from pyshmem.sim.jobs import Outcome
from pyshmem.sim.networks import EXAMPLE, PRESETS
from pyshmem.sim.prediction import Prediction
from pyshmem.sim.simulation import ScriptSimulation

DESCRIPTION = """\
Run N copies of a Python program as one job, one PE at a time and with no
MPI. N may be in the thousands. One seed always gives the same run."""
EPILOG = f"""\
examples:
  pyshmem sim -n 1024 app.py                    a large job
  pyshmem sim -n 3 --explore 500 --check app.py look for a schedule that fails
  pyshmem sim -n 3 --seed 17 --check app.py     replay one
  pyshmem sim -n 64 --network infiniband app.py what it would cost there

A network is {", ".join(PRESETS)}, or figures such as
{EXAMPLE}."""
SWITCHES = ("check", "trace", "timeout", "target")


class ScheduleFailed(Exception):
    """Its arguments are the seed and the outcome."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EPILOG
    program_arguments.add(parser, SWITCHES)
    parser.add_argument("--pes-per-node", type=pe_count, metavar="P", help="the size of TEAM_SHARED; by default N")
    parser.add_argument("--seed", type=int, metavar="S", help="use this schedule; with --explore, another set")
    parser.add_argument("--explore", type=int, metavar="K", help="try K schedules, and stop at the first that fails")
    parser.add_argument("--network", metavar="NAME|SPEC", help="predict the time on this network")


def run_once(simulation: ScriptSimulation, seed: int | None) -> int:
    outcome = simulation.execute(seed)
    if isinstance(outcome.failure, UsageError):
        raise outcome.failure
    if isinstance(outcome.failure, ShmemError):
        print(f"pyshmem: {type(outcome.failure).__name__}: {outcome.failure}", file=sys.stderr)
    if outcome.failure:
        print(simulation.postscript(seed, outcome), file=sys.stderr)
    elif simulation.job.network:
        print(Prediction(simulation.job.network, [], outcome.timelines()), file=sys.stderr)
    return simulation.status(outcome)


def search(simulation: ScriptSimulation, seeds: range) -> int:
    """A schedule's outcome is what each PE printed. Only a failing one is shown, and traced, as it is run again."""

    def printed(seed: int, outcome: Outcome) -> list[str]:
        if simulation.status(outcome):
            raise ScheduleFailed(seed, outcome)
        return [(reply.result or b"").decode(errors="replace").rstrip("\n") for reply in outcome.replies if reply]

    job = simulation.job
    simulation.job = job._replace(settings=job.settings._replace(trace=None))
    try:
        print(exploration.explore(simulation, seeds, printed))
        return 0
    except ScheduleFailed as failed:
        seed, outcome = failed.args
    if isinstance(outcome.failure, UsageError):
        raise outcome.failure
    print(f"pyshmem: schedule {seeds.index(seed) + 1} of {len(seeds)} failed. Here it is again:", file=sys.stderr)
    simulation.job = job
    if not (status := run_once(simulation, seed)):
        print("pyshmem: this time it passed, so the program depends on something that no seed fixes", file=sys.stderr)
    return status or simulation.status(outcome)


def main(args: argparse.Namespace) -> int:
    if args.network is not None and (args.seed is not None or args.explore is not None):
        raise UsageError("a network's times decide the schedule, so --network takes neither --seed nor --explore")
    argv = program(args)
    switches = {field: getattr(args, field) for field in SWITCHES}
    simulation = ScriptSimulation(argv[argv[0] == "--" :], args.n_pes, args.pes_per_node, args.network, **switches)
    if args.explore is None:
        return run_once(simulation, args.seed)
    return search(simulation, exploration.seeds(args.explore, args.seed or 0, "--explore"))
