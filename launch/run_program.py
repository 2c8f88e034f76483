"""``pyshmem run``: run a Python program on N PEs."""

from __future__ import annotations

import argparse
import sys

from pyshmem.launch import mpirun, processes
from pyshmem.runtime.settings import VARIABLES

SWITCHES = {"check": None, "delay": "SEED", "nodes": "K", "trace": "FILE", "timeout": "S"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "-np", "--n-pes", type=int, required=True, metavar="N", help="the number of PEs")
    for field, metavar in SWITCHES.items():
        kind = {"metavar": metavar} if metavar else {"action": "store_true"}
        parser.add_argument(f"--{field}", help=VARIABLES[field].help, **kind)  # type: ignore[arg-type]
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script and its arguments")


def main(args: argparse.Namespace) -> int:
    program = ["-m", *args.module, *args.program] if args.module else args.program
    settings = {field: getattr(args, field) for field in SWITCHES}
    with processes.started(mpirun.command(args.n_pes, [sys.executable, *program], **settings)) as launcher:
        return launcher.wait()
