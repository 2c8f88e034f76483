"""What the race checker and a trace cost: print a Markdown table of times and memory beside a plain run.

Usage: python benchmarks/checking.py
"""

import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pyshmem import launch

CELLS = 512
STEPS = 1000
CALLS = 4000
ROUNDS = 3


def halo_exchange(steps: int) -> tuple[float, int]:
    """Jacobi sweeps on a periodic grid of PEs. Gives the seconds a step, and the peak memory in KiB."""
    from pyshmem import shmem

    me, n = shmem.my_pe(), shmem.n_pes()
    row, column = divmod(me, 2)
    beside, above, below = 2 * row + 1 - column, (me - 2) % n, (me + 2) % n
    grid = shmem.full((CELLS + 2, CELLS + 2), float(me))
    for step in range(-32, steps):
        if step == 0:
            start = time.perf_counter()
        shmem.put(grid[-1, 1:-1], grid[1, 1:-1], above)
        shmem.put(grid[0, 1:-1], grid[-2, 1:-1], below)
        shmem.put(grid[1:-1, -1], grid[1:-1, 1], beside)
        shmem.put(grid[1:-1, 0], grid[1:-1, -2], beside)
        shmem.barrier_all()
        grid[1:-1, 1:-1] = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
        shmem.barrier_all()
    # This is where a trace is written, and the last steps are analysed.
    shmem.finalize()
    return (time.perf_counter() - start) / steps, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def heat_example(size: int) -> float:
    """Seconds a step of examples/heat.py."""
    from heat import heat

    from pyshmem import shmem

    shmem.barrier_all()
    start = time.perf_counter()
    heat(size, STEPS)
    shmem.finalize()
    return (time.perf_counter() - start) / STEPS


def single_calls() -> dict[str, float]:
    """Seconds for each call, made by both PEs at once. The analysis is included, as barriers come in between."""
    from pyshmem import shmem

    peer, one = 1 - shmem.my_pe(), np.ones(1)
    data, word = shmem.zeros((CALLS, 4)), shmem.zeros(1, int)
    cells = [row[:1] for row in data]
    calls: dict[str, Callable[[int], Any]] = {
        "put, 8 B": lambda i: shmem.put(cells[i], one, peer),
        "get, 8 B": lambda i: shmem.get(one, cells[i], peer),
        "atomic_fetch_add": lambda i: shmem.atomic_fetch_add(word, 1, peer),
        "barrier_all": lambda i: shmem.barrier_all(),
        "read an item": lambda i: data[i, 0],
        "ufunc on 1 item": lambda i: np.negative(cells[i], out=cells[i]),
    }
    times = {}
    for name, call in calls.items():
        start = time.perf_counter()
        for index in range(CALLS):
            call(index)
        for _ in range(32):
            shmem.barrier_all()
        times[name] = (time.perf_counter() - start) / CALLS
    return times


def slowest_step(n_pes: int, **switches: Any) -> float:
    return max(seconds for seconds, _ in launch.run(halo_exchange, n_pes, STEPS, timeout=300, **switches))


def peak_mib(steps: int, check: bool) -> float:
    return max(kib for _, kib in launch.run(halo_exchange, 2, steps, timeout=300, check=check)) / 1024


def show(label: str, plain: float, switched: float) -> None:
    print(f"| {label} | {plain:.4g} | {switched:.4g} | {switched / plain:.2f} |", flush=True)


def main(trace: Path) -> None:
    print("| Case | Plain | With the switch | Ratio |\n|---|--:|--:|--:|")
    for n_pes in (2, 4):
        modes: list[dict[str, Any]] = [{}, {"check": True}, {"trace": trace}]
        rounds = [[slowest_step(n_pes, **mode) * 1e6 for mode in modes] for _ in range(ROUNDS)]
        plain, checked, traced = map(statistics.median, zip(*rounds, strict=True))
        label = f"halo exchange, {CELLS} x {CELLS} cells on each of {n_pes} PEs, µs a step"
        show(f"`--check`: {label}", plain, checked)
        show(f"`--trace`: {label}", plain, traced)
    # The first is the example's own size.
    for size in (101, 768):
        rounds = [
            [max(launch.run(heat_example, 2, size, trace=on)) * 1e6 for on in (None, trace)] for _ in range(3 * ROUNDS)
        ]
        label = f"`--trace`: examples/heat.py, {size} x {size} cells on 2 PEs, µs a step"
        show(label, *map(statistics.median, zip(*rounds, strict=True)))
    runs = [[launch.run(single_calls, 2, timeout=300, check=on)[0] for _ in range(ROUNDS)] for on in (False, True)]
    for name in runs[0][0]:
        show(f"`--check`: {name}, µs", *(statistics.median(run[name] for run in side) * 1e6 for side in runs))
    for steps in (STEPS // 2, 5 * STEPS):
        show(f"`--check`: peak MiB of a PE after {steps} steps", peak_mib(steps, False), peak_mib(steps, True))


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parent.parent / "examples"))
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "trace.json")
