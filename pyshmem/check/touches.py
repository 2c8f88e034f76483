"""The NumPy accesses since this PE's last SHMEM call, merged by source line so that a loop costs few events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter_ns

import numpy as np

from pyshmem.check.events import Site, Touch
from pyshmem.check.footprints import Footprint, scattered, span

MOST_APART = 8
"""A line's accesses beyond this many are joined. Until then, each keeps its strides."""


@dataclass(slots=True)
class Line:
    stamp: int
    start: int
    footprints: set[Footprint]


class Touches:
    def __init__(self, pe: int, stamp: Callable[[], int]) -> None:
        self._pe, self._stamp = pe, stamp
        self.lines: dict[tuple[Site, int, int, bool], Line] = {}

    def add(self, site: Site, owner: int, allocation: int, write: bool, footprint: Footprint) -> None:
        key = site, owner, allocation, write
        if line := self.lines.get(key):
            line.footprints.add(footprint)
        else:
            self.lines[key] = Line(self._stamp(), perf_counter_ns(), {footprint})

    def take(self) -> list[Touch]:
        lines, self.lines = self.lines, {}
        return [
            Touch(self._pe, line.stamp, line.start, line.start, "numpy", site, owner, write, footprint)
            for (site, owner, _, write), line in lines.items()
            for footprint in (line.footprints if len(line.footprints) <= MOST_APART else _joined(line.footprints))
        ]


def _joined(footprints: set[Footprint]) -> Iterator[Footprint]:
    """The same bytes in fewer footprints."""
    starts_by_run: defaultdict[int, list[int]] = defaultdict(list)
    for footprint in footprints:
        if footprint.contiguous:
            starts_by_run[footprint.run].append(footprint.start)
        else:
            yield footprint
    for run, listed in starts_by_run.items():
        starts = np.sort(listed)
        if (np.diff(starts) <= run).all():
            yield span(int(starts[0]), int(starts[-1] - starts[0]) + run)
        elif joined := scattered(starts, run):
            yield joined
