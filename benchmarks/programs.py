"""Time whole programs from examples/ beside mpi4py versions, and check that both give the same result."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import peers

ROUNDS = 3
SAMPLE_SECONDS = 0.03
STACKS = ("pyshmem", "MPICH", "Open MPI")


def job(ours: bool) -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
    from programs_cases import cases  # isort: skip (it must start MPI)
    from mpi4py import MPI

    from pyshmem import shmem

    own, most = shmem.zeros(()), shmem.zeros(())

    def sample(call: Callable[[], object], count: int) -> float:
        shmem.barrier_all()
        own[...] = timeit.timeit(call, number=count) / count
        shmem.max_reduce(most, own)
        return float(most)

    def milliseconds(call: Callable[[], object]) -> float:
        # The first samples find the count, and let the scheduler spread the PEs over the cores.
        count = 1
        for _ in range(3):
            count = max(int(SAMPLE_SECONDS / sample(call, count)), 1)
        return statistics.median(sample(call, count) for _ in range(3)) * 1e3

    results = {}
    for label, call, computing in cases(ours):
        values = call().astype(float).ravel()
        # Not a dot product: BLAS's threads would spin through the samples that follow.
        digest = MPI.COMM_WORLD.allgather(f"{(values * np.cos(np.arange(values.size))).sum():.9g}")
        results[label] = milliseconds(call), digest, milliseconds(computing) if computing and ours else 0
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
        for label, (_, digest, _) in runs["pyshmem"][0].items():
            assert all(run[label][1] == digest for done in runs.values() for run in done), f"{label}: results differ"
            times = {stack: statistics.median(run[label][0] for run in done) for stack, done in runs.items() if done}
            cells = [f"{times[stack]:.3g}" if stack in times else "absent" for stack in STACKS]
            ours = times.pop("pyshmem")
            computing = statistics.median(run[label][2] for run in runs["pyshmem"])
            rows.append(
                [label, n_pes, *cells, f"{computing:.3g}" if computing else "-", f"{min(times.values()) / ours:.2f}"]
            )
    print("### Whole programs\n\nMilliseconds per run.\n")
    peers.print_table(["Program", "PEs", *STACKS, "computing alone", "speed-up"], rows)


if __name__ == "__main__":
    job(sys.argv[1] == "pyshmem") if sys.argv[1:] else main()
