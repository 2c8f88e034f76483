"""``pyshmem teams``: apply a chain of splits, with no MPI, and draw the teams that it makes."""

from __future__ import annotations

import argparse
import json
import re

from rich.console import Console

from pyshmem.errors import UsageError
from pyshmem.launch.cli.program_arguments import pe_count
from pyshmem.launch.cli.split_chain import Step, apply_chain, geometry, parse_chain, seen_by
from pyshmem.launch.cli.team_drawing import Drawing

DESCRIPTION = """\
Draw the teams that a chain of splits makes. Nothing is launched.

The first split is applied to the world, and each later one to every team
that the one before made. Its numbers count in that parent team.

  2d:XRANGE                  all rows and columns of a grid XRANGE wide
  strided:START,STRIDE,SIZE  PEs START, START+STRIDE, ... STRIDE may be
                             negative. Without SIZE, as many as fit

Each team has two tables, the halves of its pe_mapping: forward turns a team
PE into a world PE, and reverse turns a world PE into a team PE, or -1."""

EPILOG = """\
examples:
  pyshmem teams -n 12 2d:4 strided:0,2,2   PEs 0 and 2 of each row and column
  pyshmem teams -n 4 strided:3,-1          the world, backwards
  pyshmem teams -n 16384 2d:128 --pe 300   the row and column of one PE

A split that fits only some of its parents is drawn for those and reported
for the rest, and the exit status is 1."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EPILOG
    # Before Python 3.14, argparse takes the "-1," of "strided:3, -1, 4" for an option.
    parser._negative_number_matcher = re.compile(r"-\d")
    parser.add_argument(
        "-n", "--n-pes", type=pe_count, required=True, metavar="N", help="the number of PEs in the world"
    )
    parser.add_argument("splits", nargs="*", metavar="SPLIT", help="the splits, in order")
    parser.add_argument("--pe", type=int, help="show only the teams that this world PE is in")
    parser.add_argument("--all", action="store_true", help="draw every team and entry, however many")
    parser.add_argument("--json", action="store_true", help="print every team and entry as JSON")


def _as_json(n_pes: int, steps: list[Step]) -> str:
    document = {
        "n_pes": n_pes,
        "steps": [
            {
                "split": step.title,
                "teams": [
                    {
                        "name": name,
                        **geometry(pes),
                        "forward": tuple(pes),
                        "reverse": {pe: number for number, pe in enumerate(pes)},
                    }
                    for name, _, pes in step.teams
                ],
                "refused": [{"parent": team.name, "reason": reason} for team, reason in step.refused],
            }
            for step in steps
        ],
    }
    return json.dumps(document, separators=(",", ":"), check_circular=False)


def main(args: argparse.Namespace) -> int:
    """The exit status is 1 if some parents refused a split."""
    if args.pe is not None and not 0 <= args.pe < args.n_pes:
        raise UsageError(f"--pe {args.pe} is out of range; the world has PEs 0 to {args.n_pes - 1}")
    steps = apply_chain(args.n_pes, parse_chain(args.splits))
    shown = steps if args.pe is None else [seen_by(args.pe, step) for step in steps]
    if args.json:
        print(_as_json(args.n_pes, shown))
    else:
        drawing = Drawing(Console(), args.n_pes, args.pe, args.all)
        # The world's tables say nothing new, unless they are all there is.
        for index in range(1, len(steps)) or [0]:
            drawing.step(shown[index], len(steps[index].teams))
        drawing.legend()
    return 1 if any(step.refused for step in shown) else 0
