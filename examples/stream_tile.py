"""Stream an array through the chip a tile at a time: gm -> ub -> power -> gm.

Needs no MPI: python examples/stream_tile.py
"""

import numpy as np

from pyshmem import kernels, tensor

# Two float32 tiles take 192 of ub's 256 KiB. Try 32 * 1024: they fill it, and leave power no scratch.
TILE = 24 * 1024
EXPONENT = 1.5

# Ordinary arrays are in global memory, gm. This one is far too large for the unified buffer, ub.
source = np.linspace(0, 100, 1_000_000, dtype=np.float32)
result = np.empty_like(source)
starts = range(0, source.size, TILE)

with tensor.scope():  # frees both tiles on exit
    # On the chip a kernel cannot work in place, so the output has a tile of its own.
    tile_in = tensor.empty(TILE, "float", "ub")
    tile_out = tensor.empty(TILE, "float", "ub")
    for start in starts:
        count = min(TILE, source.size - start)  # the last tile is short
        tensor.copy(tile_in[:count], source[start : start + count])
        kernels.power(tile_in, EXPONENT, out=tile_out, count=count)
        tensor.copy(result[start : start + count], tile_out[:count])

np.testing.assert_allclose(result, source.astype(np.float64) ** EXPONENT, rtol=1e-5)
print(f"{source.size} elements in {len(starts)} tiles match NumPy")
