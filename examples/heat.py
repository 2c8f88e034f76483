"""Let heat spread over a square plate whose rim is kept at 0. Each PE has one tile, and the tiles are uneven.

    pyshmem run -n 4 examples/heat.py

Around each tile is a halo, one cell wide, into which the neighbours put their edges. A step has no barrier: a PE waits
only for its neighbours' signals.
"""

import math

import numpy as np

from pyshmem import shmem


def start_values(rows, columns):
    """The temperature at the start, in two ranges of the plate."""
    return np.add.outer(np.array(rows) % 17, np.array(columns) % 29).astype(float)


def relax(old, new):
    """Each inner cell becomes the mean of its four neighbours."""
    total = old[:-2, 1:-1] + old[2:, 1:-1]
    total += old[1:-1, :-2]
    total += old[1:-1, 2:]
    np.multiply(total, 0.25, out=new[1:-1, 1:-1])


def share(size, parts, index):
    return range(size * index // parts, size * (index + 1) // parts)


def heat(size, steps):
    """Collective. Gives this PE's tile of a size x size plate after some steps, and the tile's rows and columns."""
    me, n = shmem.my_pe(), shmem.n_pes()
    across = max(x for x in range(1, math.isqrt(n) + 1) if n % x == 0)
    down = n // across
    if size < down:
        raise ValueError(f"size={size} leaves some of {down} x {across} tiles empty; give at least {down}")
    y, x = divmod(me, across)
    rows, columns = share(size, down, y), share(size, across, x)
    height, width = len(rows), len(columns)

    # A symmetric array has one shape everywhere, so it is as large as the largest tile. There are two, used in turn:
    # a neighbour can be one step ahead, but not two, so it never overwrites a halo that is still being read.
    room = shmem.zeros((2, math.ceil(size / down) + 2, math.ceil(size / across) + 2))
    arrivals = shmem.zeros((2, 1), np.uint64)
    tiles = list(room[:, : height + 2, : width + 2])
    tiles[0][1:-1, 1:-1] = start_values(rows, columns)

    # Each neighbour, its halo and our edge. Where its far halo lies depends on the size of its tile, not of ours.
    tall, wide = slice(1, height + 1), slice(1, width + 1)
    sides = []
    if y > 0:
        sides.append((me - across, (len(share(size, down, y - 1)) + 1, wide), (1, wide)))
    if y < down - 1:
        sides.append((me + across, (0, wide), (height, wide)))
    if x > 0:
        sides.append((me - 1, (tall, len(share(size, across, x - 1)) + 1), (tall, 1)))
    if x < across - 1:
        sides.append((me + 1, (tall, 0), (tall, width)))
    # Making a view costs as much as a put, so all are made before the loop.
    sends = [[(plane[halo], plane[edge], pe) for pe, halo, edge in sides] for plane in room]
    signals = list(arrivals)

    for step in range(steps):
        lap, turn = divmod(step, 2)
        for halo, edge, pe in sends[turn]:
            shmem.put_signal(halo, edge, pe, signals[turn], 1, shmem.SIGNAL_ADD)
        shmem.signal_wait_until(signals[turn], shmem.CMP_EQ, (lap + 1) * len(sides))
        relax(tiles[turn], tiles[1 - turn])

    tile = tiles[steps % 2][1:-1, 1:-1].copy()
    shmem.free(arrivals)
    shmem.free(room)
    return tile, rows, columns


def main():
    size, steps = max(101, shmem.n_pes()), 50
    tile, rows, columns = heat(size, steps)

    plate = start_values(range(size), range(size))
    for _ in range(steps):
        rimmed = np.pad(plate, 1)
        plate = (rimmed[:-2, 1:-1] + rimmed[2:, 1:-1] + rimmed[1:-1, :-2] + rimmed[1:-1, 2:]) / 4
    np.testing.assert_allclose(tile, plate[np.ix_(rows, columns)], rtol=1e-12)
    print(f"PE {shmem.my_pe()}: a {len(rows)} x {len(columns)} tile with mean {tile.mean():.4f} matches NumPy")


if __name__ == "__main__":
    main()
