"""Apply sign(x) * |x|^p to a matrix and transpose it, on a 2-D grid of teams.

    pyshmem run -n 4 examples/distributed_transpose.py [matrix.npy] [--power P]

Each PE holds one tile. A row of the grid regroups its tiles into bands of whole rows with an all-to-all; each PE then
transposes its band and puts the pieces where they belong in the result, which is spread over all PEs.
"""

import argparse
import math
import time

import numpy as np

from pyshmem import device, kernels, shmem


def load(path):
    if path is None:
        return np.random.default_rng(0).standard_normal((1021, 769), np.float32)
    try:
        matrix = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read {path} as a .npy file: {error}" if shmem.my_pe() == 0 else 0) from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        fault = f"{path} holds a {matrix.ndim}-D array of {matrix.dtype}; give a 2-D array of real numbers"
        raise SystemExit(fault if shmem.my_pe() == 0 else 0)
    return matrix


def show_tables(name, team):
    """Each team's first member prints its forward and reverse tables, straight from the pool."""
    if team.my_pe() == 0:
        table = device.team_pool(team.handle).pe_mapping
        forward, reverse = table[: team.n_pes()], table[device.MAX_PES :][: shmem.n_pes()]
        print(f"{name:<9} handle {team.handle}  team -> world {forward.tolist()}  world -> team {reverse.tolist()}")


def signed_power(tile, power):
    return kernels.sign(tile) * kernels.power(np.abs(tile), power)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("matrix", nargs="?", help="a 2-D .npy file; by default a random 1021 x 769 matrix")
    parser.add_argument("--power", type=float, default=1.5)
    args = parser.parse_args()
    me, n = shmem.my_pe(), shmem.n_pes()
    matrix = load(args.matrix)

    width = max(x for x in range(1, math.isqrt(n) + 1) if n % x == 0)
    row, column = shmem.TEAM_WORLD.split_2d(width)
    x, y = row.my_pe(), column.my_pe()
    for turn in range(n):
        if turn == me:
            show_tables(f"row {y}", row)
            show_tables(f"column {x}", column)
        shmem.barrier_all()

    # Symmetric arrays have one shape on every PE, so the matrix is padded until all shares are equal.
    band_rows, result_rows = -(-matrix.shape[0] // n), -(-matrix.shape[1] // n)
    tile_rows, tile_columns = band_rows * width, result_rows * (n // width)
    tile = shmem.zeros((tile_rows, tile_columns), np.float32)
    pieces = shmem.empty((width, band_rows, tile_columns), np.float32)
    result = shmem.empty((result_rows, band_rows * n), np.float32)
    share = matrix[y * tile_rows :, x * tile_columns :][:tile_rows, :tile_columns]
    tile[: share.shape[0], : share.shape[1]] = share

    # Load the kernels now, so that the time is that of the work.
    signed_power(np.ones(1, np.float32), args.power)
    kernels.transpose(pieces, (0, 2, 1))
    shmem.barrier_all()
    start = time.perf_counter()

    tile[:] = signed_power(tile, args.power)
    shmem.alltoall(pieces, tile, team=row)
    band = kernels.transpose(pieces, (0, 2, 1)).reshape(n, result_rows, band_rows)
    for pe in range(n):
        shmem.put(result[:, me * band_rows : (me + 1) * band_rows], band[pe], pe)
    shmem.barrier_all()
    seconds = time.perf_counter() - start

    own = np.asarray(matrix[:, me * result_rows : (me + 1) * result_rows].T, np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        expected = (np.sign(own) * np.abs(own) ** args.power).astype(np.float32)
    got = result[: own.shape[0], : own.shape[1]]
    wrong = shmem.array(np.count_nonzero(~np.isclose(got, expected, rtol=1e-4, atol=1e-37, equal_nan=True)))
    shmem.sum_reduce(wrong, wrong)
    if me == 0:
        print(
            f"{matrix.shape[0]} x {matrix.shape[1]} matrix, p = {args.power}, on a {n // width} x {width} grid of PEs"
        )
        print(f"check against NumPy: {f'{wrong} elements differ' if wrong else 'ok'}")
        print(f"time: {seconds * 1e3:.2f} ms")
        raise SystemExit(1 if wrong else 0)


if __name__ == "__main__":
    main()
