"""Single-threaded vector kernels for one PE's slice. They need no MPI, and import Numba on first use."""

from pyshmem.kernels.elementwise import power, sign
from pyshmem.kernels.options import PowerAlgo, TransposePlan
from pyshmem.kernels.transposition import plan_transpose, transpose

__all__ = ["PowerAlgo", "TransposePlan", "plan_transpose", "power", "sign", "transpose"]
