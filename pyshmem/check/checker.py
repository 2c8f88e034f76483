"""One PE's part in checking: what it logs beyond a trace's events, and when the log leaves."""

from __future__ import annotations

import sys
import threading
from bisect import bisect_right, insort
from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.check import events
from pyshmem.check.buffers import Buffers
from pyshmem.check.events import PRIVATE, UNANNOUNCED, Event, Race, Site
from pyshmem.check.footprints import Footprint, footprint_at
from pyshmem.check.shipping import Shipping
from pyshmem.check.snapshots import Snapshots
from pyshmem.check.touches import Touches
from pyshmem.check.unannounced import FLAG_BYTES
from pyshmem.core.regions import Region, locate
from pyshmem.core.sites import user_frame
from pyshmem.core.translate import Block

SHIP_EVERY = 16
"""How many collectives of the world pass between two shipments."""


class Checker:
    """The caller holds ``lock``, except for ``touch``, ``ship`` and ``settle``."""

    def __init__(self, pe: int, n_pes: int, comm: Any, draw: Callable[[], int], lock: threading.RLock) -> None:
        self._pe, self._draw, self._lock = pe, draw, lock
        self._log: list[Event] = []
        self._last_stamp = 0
        self._starts: list[int] = []
        self._blocks: dict[int, Block] = {}
        self._touches = Touches(pe, self.stamp)
        self._snapshots = Snapshots(lambda: self._last_stamp)
        self._buffers = Buffers()
        self._shipping = Shipping(pe, n_pes, comm)
        self._collectives = 0
        self._stale = False
        # NumPy reuses no temporary beside an array subclass, so an expression needs more of them. Having freed one
        # large block, glibc keeps that much for reuse, where it would return the pages and fault them in again.
        np.empty(30 << 20, np.uint8)

    @property
    def races(self) -> list[Race]:
        return self._shipping.races

    def stamp(self) -> int:
        # Stamps start at 1, since 0 stands for "never" in a clock.
        self._last_stamp = self._draw() + 1
        return self._last_stamp

    def record(self, event: Event) -> None:
        self.end_touches()
        self._log.append(event)

    def touch(self, array: NDArray[Any], write: bool, cover: Callable[[int], Footprint | None]) -> None:
        """NumPy uses the bytes that ``cover`` works out from the offset of the array's first item."""
        place = locate(Region.of(array).address)
        if place is None or (footprint := cover(place[1])) is None:
            return
        frame = user_frame(sys._getframe(2))
        site = frame.f_code.co_filename, frame.f_lineno
        with self._lock:
            self._touches.add(site, place[0], bisect_right(self._starts, footprint.start), write, footprint)

    def end_touches(self) -> None:
        """Called before anything can overwrite what this PE has stored, since that may be a flag's value."""
        if not self._touches.lines:
            return
        for touch in self._touches.take():
            footprint = touch.footprint
            if touch.write and touch.owner == self._pe and footprint.contiguous and footprint.run <= FLAG_BYTES:
                touch.data = self._contents(footprint)
            self._log.append(touch)

    def _contents(self, footprint: Footprint) -> bytes | None:
        index = bisect_right(self._starts, footprint.start)
        if not index:
            return None
        block = self._blocks[self._starts[index - 1]]
        data = bytes(_memory(block)[footprint.start - block.offset : footprint.stop - block.offset])
        return data if len(data) == footprint.run else None

    def compare(self, call: str, site: Site, flags_only: bool) -> None:
        """Log the changes to small allocations. Made just after an event's stamp is drawn, it parts them there."""
        self.end_touches()
        if self._stale:
            self._stale = False
            self._snapshots.accept(0, PRIVATE)
        for difference in self._snapshots.differences(flags_only):
            now = perf_counter_ns()
            self._log.append(events.Change(self._pe, self.stamp(), now, now, call, site, *difference))

    def accept(self, target: Footprint) -> None:
        """A collective has filled its target."""
        self._snapshots.accept(target.start, target.stop)

    def allocated(self, event: events.Allocation, block: Block) -> None:
        insort(self._starts, block.offset)
        self._blocks[block.offset] = block
        # The runtime changes a lock's words without our knowing.
        if "lock" not in event.call:
            event.data, dropped = self._snapshots.follow(block.offset, _memory(block))
            for offset in dropped:
                self.expose(self._pe, offset, event.call, event.site)

    def expose(self, owner: int, offset: int, call: str, site: Site) -> None:
        now = perf_counter_ns()
        self.record(events.Exposure(self._pe, self.stamp(), now, now, call, site, owner, offset))

    def freed(self, block: Block) -> None:
        # An allocation that failed is freed without having been announced.
        if self._blocks.pop(block.offset, None) is not None:
            self._starts.remove(block.offset)
        self._snapshots.drop(block.offset)

    def lend(self, event: events.Transfer | events.Atomic, buffer: Region, is_target: bool) -> Region:
        """Note a call's private buffer, and return the region that the call should use."""
        if event.nbi or self._buffers.loans:
            event.private = footprint_at(PRIVATE + buffer.address, buffer)
        if event.nbi and event.private:
            return self._buffers.lend(event.ctx, event.peer, buffer, event.private, is_target)
        return buffer

    def quieted(self, ctx: int, pes: Sequence[int] | None, site: Site) -> None:
        """Called before the quiet's own stamp is drawn."""
        for footprint in self._buffers.settle(ctx, pes) if self._buffers.loans else ():
            now = perf_counter_ns()
            self.record(events.Touch(self._pe, self.stamp(), now, now, UNANNOUNCED, site, self._pe, True, footprint))

    def reset(self) -> None:
        self._buffers.loans.clear()
        self._stale = True

    def close(self) -> None:
        self._shipping.close()

    def ship(self, call: str) -> None:
        """Every PE calls this as it leaves a collective of the world."""
        self._collectives += 1
        if self._collectives % SHIP_EVERY == 0:
            with self._lock:
                log, horizon = self._take_log(), self._last_stamp
            self._shipping.ship(log, horizon, call)

    def settle(self, comm: Any) -> list[Race]:
        with self._lock:
            log = self._take_log()
            self._collectives, self._stale = 0, True
        return self._shipping.settle(log, comm)

    def _take_log(self) -> list[Event]:
        self.end_touches()
        log, self._log = self._log, []
        self._snapshots.logged = 0
        return log


def _memory(block: Any) -> memoryview:
    return memoryview(block)
