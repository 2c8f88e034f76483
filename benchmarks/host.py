"""Time the host API beside mpi4py on MPICH and Open MPI, shmem4py, and the physical floor. Prints Markdown tables."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import peers
from host_sides import LARGE, ONE_SIDED, Row

KIB, MIB = 1 << 10, 1 << 20
SIZES = (8, KIB, 5000, 64 * KIB, 300_008, MIB, 16 * MIB)
ATOMICS = ("atomic add", "fetch-add", "compare-swap")
COLLECTIVES = ("broadcast", "fcollect", "collect", "alltoall", "sum_reduce", "sum_inscan", "reduce_scatter")


class Table(NamedTuple):
    n_pes: int
    rows: list[Row]
    condition: str = ""


STANDARD = [
    *(Row(family, nbytes) for family in ONE_SIDED for nbytes in SIZES),
    *(Row(family) for family in (*ATOMICS, "signal ping-pong", "lock hand-off", "allocate, free", "split, destroy")),
    *(Row("barrier", team=team) for team in ("world", "strided")),
    *(Row(family, nbytes, team) for family in COLLECTIVES for team in ("world", "strided") for nbytes in SIZES),
]
ODD = [
    Row("put", 104),
    Row("fetch-add"),
    Row("lock hand-off"),
    Row("barrier"),
    Row("barrier", team="nested"),
    *(Row(family, nbytes) for family in ("broadcast", "alltoall", "sum_reduce") for nbytes in (24, 77_000)),
    Row("allocate, free"),
    Row("split, destroy"),
]
UNUSUAL = [
    *(
        Row(family, nbytes, view=view)
        for family in ("put", "get", "broadcast", "sum_reduce")
        for view in ("every other", "Fortran order")
        for nbytes in (3 * KIB, 3 * MIB)
    ),
    *(Row("sum_reduce", nbytes, "nested", dtype) for dtype in ("float16", "complex128") for nbytes in (48, 777_008)),
]
BUSY, CLUTTERED = "beside a busy process", "with 100,000 live allocations and 2,000 live teams"
TABLES = [Table(2, STANDARD), Table(8, STANDARD)]
WIDE = [
    Table(2, UNUSUAL),
    Table(3, ODD),
    Table(16, ODD),
    Table(64, ODD),
    Table(2, ODD, BUSY),
    Table(2, ODD, CLUTTERED),
]


def label(row: Row) -> str:
    unit, name = (MIB, "MiB") if row.nbytes % MIB == 0 else (KIB, "KiB") if row.nbytes % KIB == 0 else (1, "B")
    size = f" {row.nbytes // unit:,} {name}" if row.family in (*ONE_SIDED, *COLLECTIVES) else ""
    unusual = [getattr(row, field) for field in Row._fields[2:] if getattr(row, field) != Row._field_defaults[field]]
    return ", ".join([row.family + size, *unusual])


def verdict(row: Row, speed_up: float, over_floor: float) -> str:
    if row.family in ONE_SIDED and row.nbytes > LARGE:
        met = over_floor <= 1.1
    elif row.family in (*ONE_SIDED, *ATOMICS):
        met = speed_up >= 4
    else:
        met = speed_up >= 2 or over_floor <= 1.2
    return "" if met else "**missed**"


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def run(table: Table, stacks: list[str], rounds: int) -> None:
    """Each round starts one job for each stack, so that a noisy spell does not fall on one alone."""
    samples: list[dict[str, list[float]]] = [{} for _ in table.rows]
    with busy_process() if table.condition == BUSY else contextlib.nullcontext():
        for turn in range(rounds):
            # MPICH only spins, so with more PEs than cores it is far behind, and takes minutes to show it.
            for stack in [stack for stack in stacks if stack != "MPICH" or table.n_pes == 2 or not turn]:
                task = json.dumps([stack, table.n_pes, table.condition == CLUTTERED, table.rows])
                printed = peers.output(stack, table.n_pes, [Path(__file__).with_name("host_sides.py"), task])
                results = [json.loads(line) for line in printed.splitlines() if line.startswith("[{")]
                for times, measured in zip(samples, results[0] if results else (), strict=False):
                    for name, time in measured.items():
                        times.setdefault(name, []).append(time)
    lines = []
    for row, times in zip(table.rows, samples, strict=True):
        medians = {name: statistics.median(values) for name, values in times.items()}
        ours, nan = medians["pyshmem"], float("nan")
        speed_up = min((medians[peer] for peer in peers.PEERS if peer in medians), default=nan) / ours
        over_floor = ours / medians.get("floor", nan)
        figures = [medians.get(name, nan) for name in ("pyshmem", *peers.PEERS, "floor")]
        cells = [f"{value:.3g}" if value < 1000 else f"{value:.0f}" for value in (*figures, speed_up, over_floor)]
        lines.append([label(row), *(cell.replace("nan", "-") for cell in cells), verdict(row, speed_up, over_floor)])
    absent = [stack for stack in peers.PEERS if stack not in stacks or peers.command(stack, 1, []) is None]
    print(f"### {table.n_pes} PEs {table.condition}".rstrip() + "\n")
    print("Microseconds per call." + (f" Absent: {', '.join(absent)}." if absent else "") + "\n")
    peers.print_table(["Call", "pyshmem", *peers.PEERS, "floor", "speed-up", "over floor", "target"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the rows whose label has one of these")
    parser.add_argument("--wide", action="store_true", help="unusual views, dtypes, PE counts and conditions")
    parser.add_argument("--pes", type=int, help="only the tables for this many PEs")
    parser.add_argument("--without", action="append", default=[], choices=peers.PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for table in WIDE if args.wide else TABLES:
        rows = [row for row in table.rows if not args.words or any(word in label(row) for word in args.words)]
        # At 64 PEs on a small machine the two libraries that only spin do not finish.
        skipped = [*args.without, *(("MPICH", "shmem4py") if table.n_pes > 16 else ())]
        if rows and args.pes in (None, table.n_pes):
            run(table._replace(rows=rows), ["pyshmem", *(p for p in peers.PEERS if p not in skipped)], args.rounds)


if __name__ == "__main__":
    main()
