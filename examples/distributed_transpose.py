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


def grid():
    """This PE's row and column, in the grid that is nearest to a square."""
    n = shmem.n_pes()
    return shmem.TEAM_WORLD.split_2d(max(x for x in range(1, math.isqrt(n) + 1) if n % x == 0))


def distribute(matrix, row, column):
    """This PE's tile, and room for the rest. Symmetric arrays have one shape everywhere, so the matrix is padded."""
    n = shmem.n_pes()
    band_rows, result_rows = -(-matrix.shape[0] // n), -(-matrix.shape[1] // n)
    tile_rows, tile_columns = band_rows * row.n_pes(), result_rows * column.n_pes()
    tile = shmem.zeros((tile_rows, tile_columns), np.float32)
    share = matrix[column.my_pe() * tile_rows :, row.my_pe() * tile_columns :][:tile_rows, :tile_columns]
    tile[: share.shape[0], : share.shape[1]] = share
    pieces = shmem.zeros((row.n_pes(), band_rows, tile_columns), np.float32)
    return tile, pieces, shmem.zeros((result_rows, band_rows * n), np.float32)


def signed_power(tile, power):
    return kernels.sign(tile) * kernels.power(np.abs(tile), power)


def transpose(tile, pieces, result, row):
    me, n, band_rows = shmem.my_pe(), shmem.n_pes(), pieces.shape[1]
    shmem.alltoall(pieces, tile, team=row)
    band = kernels.transpose(pieces, (0, 2, 1)).reshape(n, len(result), band_rows)
    for pe in range(n):
        shmem.put(result[:, me * band_rows : (me + 1) * band_rows], band[pe], pe)
    shmem.barrier_all()


def count_wrong(matrix, result, power):
    """Over all PEs. Each compares its rows of the result with NumPy's."""
    first = shmem.my_pe() * len(result)
    own = np.asarray(matrix[:, first : first + len(result)].T, np.float32).astype(np.float64)
    with np.errstate(all="ignore"):
        expected = (np.sign(own) * np.abs(own) ** power).astype(np.float32)
    right = np.isclose(result[: own.shape[0], : own.shape[1]], expected, rtol=1e-4, atol=1e-37, equal_nan=True)
    wrong = shmem.array(np.count_nonzero(~right))
    shmem.sum_reduce(wrong, wrong)
    return int(wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("matrix", nargs="?", help="a 2-D .npy file; by default a random 1021 x 769 matrix")
    parser.add_argument("--power", type=float, default=1.5)
    args = parser.parse_args()
    matrix = load(args.matrix)

    row, column = grid()
    for turn in range(shmem.n_pes()):
        if turn == shmem.my_pe():
            show_tables(f"row {column.my_pe()}", row)
            show_tables(f"column {row.my_pe()}", column)
        shmem.barrier_all()
    tile, pieces, result = distribute(matrix, row, column)

    # Load the kernels now, so that the time is that of the work.
    signed_power(np.ones(1, np.float32), args.power)
    kernels.transpose(pieces, (0, 2, 1))
    shmem.barrier_all()
    start = time.perf_counter()
    tile[:] = signed_power(tile, args.power)
    transpose(tile, pieces, result, row)
    seconds = time.perf_counter() - start

    wrong = count_wrong(matrix, result, args.power)
    if shmem.my_pe() == 0:
        rows, columns = matrix.shape
        print(f"{rows} x {columns} matrix, p = {args.power}, on a {column.n_pes()} x {row.n_pes()} grid of PEs")
        print("check against NumPy:", f"{wrong} elements differ" if wrong else "ok")
        print(f"time: {seconds * 1e3:.2f} ms")
        raise SystemExit(1 if wrong else 0)


if __name__ == "__main__":
    main()
