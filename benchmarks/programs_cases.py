"""The whole programs, at the sizes that are timed. Imported on every PE, with examples/ on the path."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import bucket_sort
import distributed_transpose as demo
import gups
import heat
import numpy as np
import programs_mpi as mpi
import transpose_bands

from pyshmem import shmem

ME, N = shmem.my_pe(), shmem.n_pes()


class Case(NamedTuple):
    label: str
    run: Callable[[], np.ndarray]
    """Gives this PE's result."""
    computing: Callable[[], object] | None = None
    """The arithmetic that both versions share, with no communication."""


def heat_cases(ours: bool) -> Iterator[Case]:
    def relax_only(shape: tuple[int, int], steps: int) -> None:
        old, new = np.ones((2, shape[0] + 2, shape[1] + 2))
        for _ in range(steps):
            heat.relax(old, new)

    def solve(size: int, steps: int) -> np.ndarray:
        return heat.heat(size, steps)[0] if ours else mpi.heat(size, steps)

    for size, steps in ((16, 200), (160, 100), (1600, 5)):
        computing = partial(relax_only, solve(size, 0).shape, steps)
        yield Case(f"heat, {size} x {size}, {steps} steps", partial(solve, size, steps), computing)
    heat.relax = mpi.relax = lambda old, new: None
    yield Case("heat's halo exchange alone, 160 x 160, 1000 steps", partial(solve, 160, 1000))


def sort_cases(ours: bool) -> Iterator[Case]:
    for count in (1000, 100_000, 1_000_000):
        keys = bucket_sort.random_keys(count, ME)
        runs = np.sort(keys.reshape(N, -1)).ravel()
        sort = partial((bucket_sort if ours else mpi).sort, keys)
        yield Case(f"bucket sort, {count:,} keys a PE", sort, lambda a=keys, b=runs: (np.sort(a), np.sort(b)))


def gups_cases(ours: bool) -> Iterator[Case]:
    keys = np.random.default_rng(ME).integers(1 << 62, size=20_000)

    def run(update: Callable, table: np.ndarray) -> np.ndarray:
        update(table, keys)
        return table

    def update_locally(table: np.ndarray, keys: np.ndarray) -> None:
        rows = np.empty((N, gups.BATCH + 1), keys.dtype)
        for first in range(0, len(keys), gups.BATCH):
            gups.by_owner(keys[first : first + gups.BATCH], rows)
            gups.apply_updates(table, rows)

    for method, words, note in (
        (gups.update_in_batches, 1 << 16, ""),
        (gups.update_in_batches, 1 << 20, ""),
        (gups.update, 1 << 20, ", ours not in batches"),
    ):
        table = (shmem if ours else np).zeros(words, np.int64)
        label = f"GUPS, {keys.size:,} updates on {words:,} words a PE{note}"
        yield Case(label, partial(run, method if ours else mpi.update, table), partial(run, update_locally, table))


def transpose_cases(ours: bool) -> Iterator[Case]:
    """The demo starts from tiles, and so has more to do than the MPI version."""

    def run(transpose: Callable, result: np.ndarray, *arguments: object) -> np.ndarray:
        transpose(*arguments)
        return result

    for size, from_tiles in ((64, False), (640, False), (2048, False), (64, True), (2048, True)):
        matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
        band = np.split(matrix, N)[ME]
        if not ours:
            result, received = np.empty_like(band), np.empty((N, size // N, size // N), band.dtype)
            call = partial(run, mpi.transpose, result, band, received, result)
        elif from_tiles:
            row, column = demo.grid()
            tile, pieces, result = demo.distribute(matrix, row, column)
            call = partial(run, demo.transpose, result, tile, pieces, result, row)
        else:
            flipped, result = shmem.empty(band.T.shape, band.dtype), shmem.empty(band.shape, band.dtype)
            call = partial(run, transpose_bands.transpose, result, band, flipped, result)
        yield Case(f"transpose, {size} x {size}{', ours from tiles' if from_tiles else ''}", call)


def cases(ours: bool) -> Iterator[Case]:
    for family in (heat_cases, sort_cases, gups_cases, transpose_cases):
        yield from family(ours)
