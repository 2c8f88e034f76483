"""The arguments that ``pyshmem run`` and ``pyshmem sim`` share: a program, its PEs and its settings."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any

from pyshmem.bounds import MAX_PES, job_size
from pyshmem.errors import UsageError
from pyshmem.runtime.settings import VARIABLES

METAVARS = {"delay": "SEED", "nodes": "K", "trace": "FILE", "timeout": "S", "target": "NAME"}


def pe_count(text: str) -> int:
    try:
        return job_size(int(text), "pyshmem")
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of PEs; a job has 1 to {MAX_PES}") from None


def add(parser: argparse.ArgumentParser, switches: Sequence[str]) -> None:
    """``switches`` are fields of ``Settings``."""
    parser.usage = f"{parser.prog} -n N [options] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.set_defaults(usage=parser.usage)
    parser.add_argument("-n", "-np", dest="n_pes", type=pe_count, required=True, metavar="N", help="the number of PEs")
    for field in switches:
        kind: dict[str, Any] = {"metavar": METAVARS[field]} if field in METAVARS else {"action": "store_true"}
        parser.add_argument(f"--{field}", help=f"{VARIABLES[field].help} ({VARIABLES[field].name})", **kind)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def program(args: argparse.Namespace) -> list[str]:
    """Python's arguments. A mistake is named here once, and not by every PE."""
    if args.module:
        return ["-m", *args.module, *args.script]
    words = args.script[args.script[:1] == ["--"] :]
    if not words:
        raise UsageError(f"there is nothing to run; write {args.usage}")
    if not os.path.exists(words[0]):
        remedy = "leave it out, and give the script" if words[0].startswith("python") else "for a module, use -m"
        raise UsageError(f"there is no file {words[0]!r}; {remedy}")
    return ["--", *words] if words[0].startswith("-") else words
