"""The private buffers of non-blocking calls, which no array hook covers.

A source is compared with its checksum at the quiet. A target holds poison until then, so that an early read is
visibly wrong, and the data waits in a buffer of our own.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyshmem.check.footprints import Footprint
from pyshmem.core.regions import Region

POISON = {4: (0x7FFFDEAD).to_bytes(4, "little"), 2: b"\xff\x7f", 1: b"\x7f"}
"""By what divides the item size. Each makes a NaN of a float, and a huge number of an integer."""


class Loan(NamedTuple):
    footprint: Footprint
    buffer: Region
    checksum: int
    staging: Region | None


def _checksum(region: Region) -> int:
    return zlib.crc32(region.memory() if region.contiguous else region.read())


class Buffers:
    def __init__(self) -> None:
        self.loans: defaultdict[tuple[int, int], list[Loan]] = defaultdict(list)
        """By context and peer."""

    def lend(self, ctx: int, peer: int, buffer: Region, footprint: Footprint, is_target: bool) -> Region:
        """The region that the call should use."""
        staging = None
        if is_target:
            staging = Region.of(np.empty(buffer.count, f"V{buffer.itemsize}"))
            poison = next(poison for size, poison in POISON.items() if buffer.itemsize % size == 0)
            buffer.write(poison * (buffer.nbytes // len(poison)))
        self.loans[ctx, peer].append(Loan(footprint, buffer, _checksum(buffer), staging))
        return buffer if staging is None else staging

    def settle(self, ctx: int, pes: Sequence[int] | None) -> list[Footprint]:
        """After a quiet: fill the targets, and return the buffers that the program changed meanwhile."""
        keys = [key for key in self.loans if key[0] == ctx and (pes is None or key[1] in pes)]
        loans = [loan for key in keys for loan in self.loans.pop(key)]
        changed = [loan.footprint for loan in loans if _checksum(loan.buffer) != loan.checksum]
        for loan in loans:
            if loan.staging is not None:
                loan.buffer.write(loan.staging.memory())
        return changed
