"""The symmetric heap: allocations that every PE makes together, and so finds at the same offset."""

from __future__ import annotations

import functools
import math
import mmap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem.core import operands
from pyshmem.core.exchange import Meeting
from pyshmem.core.observer import Observer
from pyshmem.core.state import usage_error
from pyshmem.core.translate import Block
from pyshmem.errors import HeapExhaustedError
from pyshmem.runtime.allocator import Allocator
from pyshmem.runtime.node import RESERVED, Node
from pyshmem.runtime.settings import format_size

# A smaller block keeps its pages when freed, as faulting them in again would cost more than they are worth.
WORTH_RETURNING = 32 << 20

dtype_name = functools.lru_cache(256)(str)


class Request:
    """What all PEs must agree on."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], order: str, align: int) -> None:
        self.shape, self.dtype, self.order, self.align = shape, dtype, order, align
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.text = f"shape={shape}, dtype={dtype_name(dtype)}, order={order}, align={align}"


class HeapInfo(NamedTuple):
    """One PE's heap, in bytes. It is the same on every PE."""

    size: int
    used: int
    free: int
    largest_free: int
    allocations: int


class Heap:
    def __init__(self, node: Node, pe: int, observer: Observer | None, expose: Callable[[int], None] | None) -> None:
        """``expose`` is the network's collective call that opens this many bytes of the heap to other nodes."""
        self.node, self.pe, self.observer, self.expose = node, pe, observer, expose
        self.address = node.heaps[pe]
        self.allocator = Allocator(RESERVED, node.capacity)
        self.blocks: dict[Block, Request] = {}
        # Nothing from here up has ever been allocated, so it reads as zeros and takes no memory.
        self.untouched = RESERVED

    def info(self) -> HeapInfo:
        size, free = self.node.capacity, self.allocator.free
        return HeapInfo(size, size - free, free, self.allocator.largest, len(self.blocks))

    def exhausted(self, call: str, request: Request) -> Exception:
        capacity, asked = self.node.capacity, self.node.settings.heap_size
        remedy = "raise SHMEM_SYMMETRIC_SIZE"
        if capacity != asked:
            remedy = "run fewer PEs (SHMEM_SYMMETRIC_SIZE cannot go past a PE's share of the machine's memory)"
        return usage_error(
            call,
            f"no room for {format_size(request.nbytes)} ({request.text}); the {format_size(capacity)} heap has "
            f"{format_size(self.allocator.free)} free, at most {format_size(self.allocator.largest)} in one piece. "
            f"Free some arrays, or {remedy}",
            HeapExhaustedError,
        )

    def open(self, offset: int, request: Request) -> tuple[Block, NDArray[Any]]:
        block = Block(self.node.mapping, offset, request.nbytes)
        self.blocks[block] = request
        return block, block.view(request.shape, request.dtype, request.order)

    def zero(self, block: Block, first: int) -> None:
        if (dirty := min(self.untouched - block.offset, block.nbytes)) > first:
            block.clear(first, dirty)

    def publish(self, meeting: Meeting, block: Block, array: NDArray[Any]) -> NDArray[Any]:
        """The round after which the peers may use a block that holds its first values."""
        if self.observer:
            self.observer.allocated(block, array)
        meeting.agree("allocate", self.blocks[block].text)
        if self.expose:
            self.expose(block.offset + block.nbytes)
        meeting.record("allocate")
        return self.observer.watch(array, self.pe) if self.observer else array

    def allocate(self, meeting: Meeting, call: str, request: Request, values: Any, clear: bool) -> NDArray[Any]:
        """``values``, unless None, are broadcast into the new array."""
        offset = self.allocator.take(request.nbytes, request.align)
        if offset is None:
            raise self.exhausted(call, request)
        block, array = self.open(offset, request)
        try:
            if clear:
                self.zero(block, 0)
            self.untouched = max(self.untouched, offset + block.nbytes)
            if values is not None:
                np.copyto(array, values, "unsafe")
            meeting.quiet()
            return self.publish(meeting, block, array)
        except BaseException:
            self.discard(block)
            raise

    def whole_block(self, call: str, array: Any) -> Block:
        block, offset, nbytes = operands.allocation(array, call)
        if (offset, nbytes) != (block.offset, block.nbytes) and block.nbytes:
            raise usage_error(call, "the array is only a part of its allocation; pass the whole array")
        return block

    def close(self, block: Block) -> None:
        block.retire()
        del self.blocks[block]
        if self.observer:
            self.observer.freed(block)

    def discard(self, block: Block) -> None:
        """Free a block that no PE can still be using."""
        self.close(block)
        self.allocator.give(block.offset, block.nbytes)
        self.return_pages(block.offset, block.offset + block.nbytes)

    def return_pages(self, start: int, end: int) -> None:
        # A network card may have pinned the pages, and would go on using the old ones.
        if end - start >= WORTH_RETURNING and not self.expose:
            first, last = -(-start // mmap.PAGESIZE) * mmap.PAGESIZE, end // mmap.PAGESIZE * mmap.PAGESIZE
            self.node.mapping.release(self.address + first, last - first)

    def leave(self, meeting: Meeting, block: Block, facts: str = "") -> None:
        """The round after which no peer uses a block."""
        meeting.quiet()
        meeting.agree("free", f"the array at heap offset {block.offset}, of {block.nbytes} bytes{facts}")
        meeting.record("free")

    def free(self, meeting: Meeting, block: Block) -> None:
        self.leave(meeting, block)
        self.discard(block)

    def resize(self, meeting: Meeting, call: str, old: Block, request: Request) -> NDArray[Any]:
        self.leave(meeting, old, f", to {request.text}")
        offset = self.allocator.resize(old.offset, old.nbytes, request.nbytes, request.align)
        if offset is None:
            raise self.exhausted(call, request)
        self.close(old)
        block, array = self.open(offset, request)
        kept = min(old.nbytes, block.nbytes)
        if offset != old.offset:
            block.view(kept, np.uint8).data[:] = old.view(kept, np.uint8).data
        self.zero(block, kept)
        self.untouched = max(self.untouched, offset + block.nbytes)
        self.return_pages(old.offset, min(old.offset + old.nbytes, offset))
        self.return_pages(max(old.offset, offset + block.nbytes), old.offset + old.nbytes)
        return self.publish(meeting, block, array)
