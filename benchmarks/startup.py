"""The wall time and memory of an 8-PE hello world, beside one that only imports NumPy and mpi4py."""

import statistics
import time

import peers

N_PES = 8
ROUNDS = 21
# The proportional set size counts a shared page once across the job.
MEMORY = "print(open('/proc/self/smaps_rollup').read().split('Pss:')[1].split()[0] + '\\n', end='')"
PROGRAMS = {
    "pyshmem": f"from pyshmem import shmem; shmem.barrier_all(); {MEMORY}; shmem.barrier_all()",
    "NumPy and mpi4py": f"import numpy; from mpi4py import MPI; {MEMORY}",
}


def main() -> None:
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in PROGRAMS}
    for _ in range(ROUNDS):
        for name, program in PROGRAMS.items():
            start = time.perf_counter()
            printed = peers.output("MPICH", N_PES, ["-c", program])
            samples[name].append((time.perf_counter() - start, sum(map(int, printed.split())) / 1024))
    medians = {name: list(map(statistics.median, zip(*runs, strict=True))) for name, runs in samples.items()}
    medians["ratio"] = [ours / theirs for ours, theirs in zip(*medians.values(), strict=True)]
    print(f"### Start-up, {N_PES} PEs\n")
    rows = [[name, f"{seconds:.2f}", f"{memory:.3g}"] for name, (seconds, memory) in medians.items()]
    peers.print_table(["Hello world", "seconds", "MiB in all"], rows)


if __name__ == "__main__":
    main()
