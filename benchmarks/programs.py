"""Time whole programs from examples/ beside mpi4py versions, and check that both give the same result."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import peers

ROUNDS = 3
SAMPLE_SECONDS = 0.03
STACKS = ("pyshmem", "MPICH", "Open MPI")


def cases(ours: bool) -> Iterator[tuple[str, Callable[[], object], Callable[[], np.ndarray]]]:
    """A label, what to time, and what gives this PE's result after one run."""
    sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
    import bucket_sort
    import distributed_transpose as example
    import gups
    import heat
    import programs_mpi as mpi

    from pyshmem import shmem

    me, n = shmem.my_pe(), shmem.n_pes()
    for size, steps in ((16, 200), (160, 100), (1600, 5)):
        solve = (lambda s=size, t=steps: heat.heat(s, t)[0]) if ours else lambda s=size, t=steps: mpi.heat(s, t)
        yield f"heat, {size} x {size}, {steps} steps", solve, solve
    heat.relax = mpi.relax = lambda old, new: None
    solve = (lambda: heat.heat(160, 1000)[0]) if ours else lambda: mpi.heat(160, 1000)
    yield "heat's halo exchange alone, 160 x 160, 1000 steps", solve, solve
    for count in (1000, 100_000, 1_000_000):
        keys = bucket_sort.random_keys(count, me)
        sort = lambda keys=keys: (bucket_sort if ours else mpi).sort(keys)  # noqa: E731
        yield f"bucket sort, {count:,} keys a PE", sort, sort
    for words in (1 << 16, 1 << 20):
        table, keys = (
            (shmem if ours else np).zeros(words, np.int64),
            np.random.default_rng(me).integers(1 << 62, size=20_000),
        )
        update = lambda table=table, keys=keys: (gups if ours else mpi).update(table, keys)  # noqa: E731
        yield f"GUPS, {keys.size:,} updates on {words:,} words a PE", update, lambda t=table, u=update: (u(), t)[1]
    for size in (64, 640, 2048):
        matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
        if ours:
            row, column = example.grid()
            *arrays, result = example.distribute(matrix, row, column)
            transpose = lambda a=arrays, r=result, row=row: example.transpose(*a, r, row)  # noqa: E731
        else:
            arrays = [np.split(matrix, n)[me], np.empty((n, size // n, size // n), np.float32)]
            result = np.empty((size // n, size), np.float32)
            transpose = lambda a=arrays, r=result: mpi.transpose(*a, r)  # noqa: E731
        yield f"transpose, {size} x {size}", transpose, lambda r=result, t=transpose: (t(), r)[1]


def job(ours: bool) -> None:
    from mpi4py import MPI

    from pyshmem import shmem

    own, most = shmem.zeros(()), shmem.zeros(())

    def sample(call: Callable[[], object], count: int) -> float:
        shmem.barrier_all()
        own[...] = timeit.timeit(call, number=count) / count
        shmem.max_reduce(most, own)
        return float(most)

    results = {}
    for label, call, first_result in cases(ours):
        values = first_result().astype(float).ravel()
        # Not a dot product: BLAS's threads would spin through the samples that follow.
        digest = MPI.COMM_WORLD.allgather(f"{(values * np.cos(np.arange(values.size))).sum():.9g}")
        count = max(int(SAMPLE_SECONDS / sample(call, 1)), 1)
        results[label] = statistics.median(sample(call, count) for _ in range(3)) * 1e3, digest
    if shmem.my_pe() == 0:
        print(json.dumps(results))


def main() -> None:
    rows = []
    for n_pes in (2, 8):
        runs: dict[str, list[dict]] = {stack: [] for stack in STACKS}
        for turn in range(ROUNDS):
            # MPICH only spins, so with more PEs than cores it is far behind, and slow to show it.
            for stack in [stack for stack in STACKS if stack != "MPICH" or n_pes == 2 or not turn]:
                runs[stack] += map(json.loads, peers.output(stack, n_pes, [__file__, stack]).splitlines())
        for label, (_, digest) in runs["pyshmem"][0].items():
            assert all(run[label][1] == digest for done in runs.values() for run in done), f"{label}: results differ"
            times = {stack: statistics.median(run[label][0] for run in done) for stack, done in runs.items() if done}
            cells = [f"{times[stack]:.3g}" if stack in times else "absent" for stack in STACKS]
            ours = times.pop("pyshmem")
            rows.append([label, n_pes, *cells, f"{min(times.values()) / ours:.2f}"])
    print("### Whole programs\n\nMilliseconds per run.\n")
    peers.print_table(["Program", "PEs", *STACKS, "speed-up"], rows)


if __name__ == "__main__":
    job(sys.argv[1] == "pyshmem") if sys.argv[1:] else main()
