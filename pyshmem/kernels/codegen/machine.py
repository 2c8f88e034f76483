"""What the kernels need to know of the CPU that Numba compiles for."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.codegen import JITCPUCodegen

CACHE_LINE = 64


@dataclass(frozen=True)
class Machine:
    vector_bytes: int
    converts_half: bool
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int


@cache
def numba_codegen() -> Any:
    """Numba's back end alone: it obeys NUMBA_CPU_NAME, and starts far sooner than the typing machinery."""
    return JITCPUCodegen("pyshmem.kernels")


def _data_cache_sizes() -> dict[int, int]:
    sizes = {1: 32 << 10, 2: 512 << 10, 3: 8 << 20}  # for kernels and containers that do not tell
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            level, kind, size = ((folder / name).read_text().strip() for name in ("level", "type", "size"))
            if kind != "Instruction" and (kib := int(size.removesuffix("K"))):
                sizes[int(level)] = kib << 10
        except (OSError, ValueError):
            continue
    return sizes


@cache
def this_machine() -> Machine:
    triple, _, feature_list = numba_codegen().magic_tuple()
    features = set(feature_list.split(","))
    vector_bytes = 64 if {"+avx512f", "+avx512bw"} <= features else 32 if "+avx2" in features else 16
    converts_half = {"+f16c", "+avx"} <= features or triple.startswith(("aarch64", "arm64"))
    sizes = _data_cache_sizes()
    return Machine(vector_bytes, converts_half, sizes[1], sizes[2], sizes[3])
