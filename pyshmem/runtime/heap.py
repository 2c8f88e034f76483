"""The symmetric heap: allocations that every PE makes together, and so finds at the same offset.

A freed block is *held* while any PE still has a view of it. Offsets must stay equal, so no PE decides that alone: each
``free`` carries a vote on its own block and on a few that are held, and a heap that is full votes on them all.
"""

from __future__ import annotations

import gc
import mmap
from collections import deque
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

import cython
import numpy as np
from cython import cast, declare
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memmove, memset
from cython.cimports.pyshmem.bounds import WORLD_HANDLE
from cython.cimports.pyshmem.core import operands
from cython.cimports.pyshmem.core.exchange import CollectiveScope, checksum, mix
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.core.translate import Block
from cython.cimports.pyshmem.runtime.allocations import Allocation, new_allocation, whole_block
from cython.cimports.pyshmem.runtime.allocator import Allocator
from cython.cimports.pyshmem.runtime.requests import Request, dimensions, request
from cython.cimports.pyshmem.runtime.votes import first_voter, vote
from numpy.typing import NDArray

from pyshmem.core.observer import Observer
from pyshmem.core.state import usage_error
from pyshmem.runtime.heap_reports import HeapInfo, exhausted
from pyshmem.runtime.node import RESERVED, Node

# A smaller block keeps its pages when freed, as faulting them in again would cost more than they are worth.
WORTH_RETURNING = declare(Size, 32 << 20)
# No allocation lies at the start of the heap, so that stands for C's NULL.
NULL_OFFSET = declare(Size, 0)
ALLOCATE = declare(uint64_t, checksum("allocate"))
FREE = declare(uint64_t, checksum("free"))
RECLAIM = declare(uint64_t, checksum("reclaim"))
# A PE's vote is one word: a bit for each block of which it has a view, and a bit to say that it still uses a lock.
BLOCKS_IN_A_VOTE = declare(Size, 63)
LOCK_IN_USE = declare(uint64_t, cast(uint64_t, 1) << 63)
# More than the one block that a free may add to the held ones, and few enough to cost nothing.
RECHECKED_BY_FREE = declare(Size, 4)
BYTE = declare(object, np.dtype(np.uint8))
EXTENT = attrgetter("extent")


@cython.final
@cython.cclass
class FreeArguments:
    """A free, or the first half of a resize, as a mismatch report words it."""

    block: Block
    wanted: Request

    def __str__(self) -> str:
        change = "" if self.wanted is None else f", to {self.wanted}"
        return f"the array at heap offset {self.block.offset}, of {self.block.nbytes} bytes{change}"


@cython.final
@cython.cclass
class Heap:
    node: Any
    mapping: Any
    pe: Any
    observer: Any
    expose: Any
    allocator: Allocator
    blocks = declare(dict, visibility="readonly")
    """The live blocks, and the allocation of each."""
    held: Any
    """The allocations that are freed and may have views, in the same order on every PE."""
    untouched: Size
    """Nothing from here up has ever been allocated, so it reads as zeros and takes no memory."""

    def __init__(self, node: Node, pe: int, observer: Observer | None, expose: Callable[[int], None] | None) -> None:
        """``expose`` is the network's collective call that opens this many bytes of the heap to other nodes."""
        self.node, self.pe, self.observer, self.expose = node, pe, observer, expose
        self.mapping = node.mapping
        self.allocator = Allocator(RESERVED, node.capacity)
        self.blocks, self.held, self.untouched = {}, deque(), RESERVED

    def info(self) -> HeapInfo:
        free, largest = self.allocator.room([freed.extent for freed in self.held])
        return HeapInfo(self.node.capacity, self.node.capacity - free, free, largest, len(self.blocks))

    @cython.cfunc
    def open(self, offset: Size, wanted: Request, first_zero: Size) -> Allocation:
        """An allocation that has zeros from its byte ``first_zero`` on."""
        block: Block = Block(self.mapping, offset, wanted.nbytes)
        made: Allocation = new_allocation(block, wanted)
        self.blocks[block] = made
        dirty: Size = min(self.untouched - offset, block.nbytes)
        if dirty > first_zero:
            memset(block.data + first_zero, 0, dirty - first_zero)
        self.untouched = max(self.untouched, offset + block.nbytes)
        return made

    @cython.cfunc
    def publish(self, scope: CollectiveScope, made: Allocation, values: Any) -> Any:
        """Store the first values, make the round after which the peers may use them, and give the program's array."""
        if values is not None:
            np.copyto(made.root, values, "unsafe")
        scope.quiet()
        if self.observer is not None:
            self.observer.allocated(made.block, made.root)
        scope.confirm(mix(ALLOCATE, made.request.signature), made.request, 0)
        if self.expose is not None:
            self.expose(made.block.offset + made.block.nbytes)
        scope.record("allocate")
        array = made.root[...]
        made.belongs_to(array)
        return array

    @cython.ccall
    def place(self, scope: CollectiveScope, wanted: Request, values: Any, clear: cython.bint) -> Any:
        """``values``, unless None, are broadcast into the new array."""
        attempt: cython.int = 0
        while (offset := self.allocator.take(wanted.nbytes, wanted.align)) < 0:
            attempt = self.reclaim(scope, wanted, attempt, [])
        made = self.open(offset, wanted, 0 if clear else wanted.nbytes)
        try:
            return self.publish(scope, made, values)
        except BaseException:
            self.discard(made.block)
            raise

    def allocate(
        self, call: str, shape: Any, dtype: Any, order: Any, align: Any, hints: Any, values: Any, clear: cython.bint
    ) -> NDArray[Any]:
        with CollectiveScope(WORLD_HANDLE, call) as scope:
            return self.place(scope, request(call, shape, dtype, order, align, hints), values, clear)

    @cython.cfunc
    def malloc(self, call: str, wanted: Request, clear: cython.bint) -> Any:
        """As in C, no bytes take no round, and neither does their free."""
        if not wanted.nbytes:
            return new_allocation(Block(self.mapping, NULL_OFFSET, 0), wanted).root
        with CollectiveScope(WORLD_HANDLE, call) as scope:
            return self.place(scope, wanted, None, clear)

    def allocate_bytes(self, call: str, count: Any, size: Any, align: Any, hints: Any, clear: cython.bint) -> Any:
        try:
            count, size = dimensions(call, (count, size))
            wanted = request(call, count * size, BYTE, "C", align, hints)
        except Exception as error:
            refuse(call, error)
        array = self.malloc(call, wanted, clear)
        memory = memoryview(array)
        if wanted.nbytes:
            cast(Allocation, self.blocks[operands.block_of(array)]).belongs_to(memory)
        return memory

    @cython.cfunc
    def allocation_of(self, call: str, array: Any) -> Allocation:
        """None for what stands for NULL."""
        if array is None:
            return None
        try:
            block: Block = whole_block(call, array)
        except Exception as error:
            refuse(call, error)
        return None if block.offset == NULL_OFFSET else self.blocks[block]

    @cython.cfunc
    def vote_on_held(
        self, scope: CollectiveScope, signature: uint64_t, facts: Any, own: uint64_t, count: Size
    ) -> uint64_t:
        """A round that releases those of the first ``count`` held blocks that no PE views. Gives all PEs' bits, ORed.

        ``own`` has this PE's bits from ``count`` up. The blocks that stay held go to the back of the queue.
        """
        freed: Allocation
        bit: Size
        for bit in range(count):
            freed = self.held[bit]
            own |= cast(uint64_t, freed.has_views()) << bit
        votes: uint64_t = vote(scope, signature, facts, own)
        for bit in range(count):
            freed = self.held.popleft()
            if votes >> bit & 1:
                freed.viewing_pe = first_voter(scope, cast(uint64_t, 1) << bit)
                self.held.append(freed)
            else:
                self.release(freed.block)
        return votes

    @cython.cfunc
    def reclaim(self, scope: CollectiveScope, wanted: Request, attempt: cython.int, resized: list) -> cython.int:
        """When ``wanted`` does not fit, vote on every held block. Gives the next attempt's number, or raises.

        ``resized`` has the array that is being resized, if its views keep it from growing in place.
        """
        if attempt == 2 or not (self.held or resized):
            raise exhausted(scope.call, wanted, self.node, self.allocator, [*self.held, *resized])
        # Views may remain in reference cycles. Collecting those is slow, so the first attempt does without.
        if attempt:
            gc.collect()
        for left in range(len(self.held), 0, -BLOCKS_IN_A_VOTE):
            self.vote_on_held(scope, mix(RECLAIM, wanted.signature), wanted, 0, min(left, BLOCKS_IN_A_VOTE))
        # The allocation's own round is still to come, and an error before it must be sent as a refusal.
        scope.posted = False
        return attempt + 1

    @cython.cfunc
    def close(self, freed: Allocation) -> cython.int:
        freed.block.mark(False)
        del self.blocks[freed.block]
        if self.observer is not None:
            self.observer.freed(freed.block)
        return freed.freeze()

    @cython.cfunc
    def release(self, block: Block) -> cython.int:
        self.allocator.give(block.offset, block.nbytes)
        return self.return_pages(block.offset, block.offset + block.nbytes)

    @cython.ccall
    def discard(self, block: Block) -> cython.int:
        """Free a block that the program never got."""
        self.close(self.blocks[block])
        return self.release(block)

    @cython.cfunc
    def return_pages(self, start: Size, end: Size) -> cython.int:
        # A network card may have pinned the pages, and would go on using the old ones.
        if end - start >= WORTH_RETURNING and self.expose is None:
            page: Size = mmap.PAGESIZE
            first, last = (start + page - 1) // page * page, end // page * page
            self.mapping.release(self.node.heaps[self.pe] + first, last - first)
        return 0

    @cython.cfunc
    def agree_to_free(
        self, scope: CollectiveScope, old: Allocation, wanted: Request | None, in_use: cython.bint
    ) -> cython.bint:
        """The round after which no peer uses a block. True if some PE has a view of it."""
        scope.quiet()
        facts: FreeArguments = FreeArguments.__new__(FreeArguments)
        facts.block, facts.wanted = old.block, wanted
        signature: uint64_t = mix(mix(FREE, old.block.offset), old.block.nbytes)
        count: Size = min(len(self.held), RECHECKED_BY_FREE)
        viewed: uint64_t = cast(uint64_t, 1) << count
        own: uint64_t = (viewed if old.has_views() else 0) | (LOCK_IN_USE if in_use else 0)
        votes = self.vote_on_held(
            scope, signature if wanted is None else mix(signature, wanted.signature), facts, own, count
        )
        if votes & LOCK_IN_USE:
            pe = first_voter(scope, LOCK_IN_USE)
            raise usage_error(scope.call, f"PE {pe} holds the lock, or waits for it; clear it before it is destroyed")
        old.viewing_pe = first_voter(scope, viewed) if votes & viewed else -1
        return old.viewing_pe >= 0

    def free(self, call: str, array: Any, lock_in_use: cython.bint = False) -> None:
        """If any PE says ``lock_in_use``, all refuse."""
        if (old := self.allocation_of(call, array)) is None:
            return
        scope: CollectiveScope
        with CollectiveScope(WORLD_HANDLE, call) as scope:
            old.belongs_to(array)
            viewed = self.agree_to_free(scope, old, None, lock_in_use)
            scope.record("free")
            self.close(old)
            if viewed:
                self.held.append(old)
            else:
                self.release(old.block)

    @cython.cfunc
    def new_offset(self, old: Block, wanted: Request, viewed: cython.bint) -> Size:
        if viewed:
            return self.allocator.take(wanted.nbytes, wanted.align)
        return self.allocator.resize(old.offset, old.nbytes, wanted.nbytes, wanted.align)

    def resize(self, call: str, array: Any, shape: Any, dtype: Any) -> NDArray[Any]:
        old = self.allocation_of(call, array)
        if dtype is None and array is not None:
            dtype = np.asarray(array).dtype
        if old is None:
            try:
                wanted = request(call, shape, dtype, "C", None, None)
            except Exception as error:
                refuse(call, error)
            return self.malloc(call, wanted, True)
        scope: CollectiveScope
        with CollectiveScope(WORLD_HANDLE, call) as scope:
            wanted = request(call, shape, dtype, old.request.order, old.request.align, None)
            old.belongs_to(array)
            viewed = self.agree_to_free(scope, old, wanted, False)
            start: Size = old.block.offset
            end: Size = start + old.block.nbytes
            attempt: cython.int = 0
            while (offset := self.new_offset(old.block, wanted, viewed)) < 0:
                attempt = self.reclaim(scope, wanted, attempt, [old] if viewed else [])
                viewed = self.agree_to_free(scope, old, wanted, False)
            scope.record("free")
            self.close(old)
            kept: Size = min(old.block.nbytes, wanted.nbytes)
            if offset != start:
                memmove(old.block.data + (offset - start), old.block.data, kept)
            made = self.open(offset, wanted, kept)
            if viewed:
                self.held.append(old)
            else:
                self.return_pages(start, min(end, offset))
                self.return_pages(max(start, offset + wanted.nbytes), end)
            return self.publish(scope, made, None)

    def abandon(self, blocks: Iterable[Block]) -> None:
        """Free the same blocks on every PE, with no round. They are held until a vote finds no view of them."""
        for freed in sorted([self.blocks[block] for block in blocks], key=EXTENT):
            self.close(freed)
            self.held.append(freed)

    def reconcile(self, allgather: Callable[[Any], list[Any]]) -> None:
        """Collective. Make the heaps equal again, after an alarm cut a call short on one PE as another completed it."""
        own = set(map(EXTENT, self.blocks.values())), set(map(EXTENT, self.held))
        everyone = allgather(own)
        live_on_all = set.intersection(*[live for live, _ in everyone])
        taken_on_all = set.intersection(*[live | held for live, held in everyone])
        self.abandon([block for block, made in self.blocks.items() if made.extent not in live_on_all])
        candidates, self.held = sorted(self.held, key=EXTENT), deque()
        for freed in candidates:
            if freed.extent in taken_on_all:
                self.held.append(freed)
            else:
                self.release(cast(Allocation, freed).block)


@cython.cfunc
def refuse(call: str, error: Any) -> cython.int:
    """Raise an error that was found before the call's round. The peers may be waiting there, so it is sent to them."""
    with CollectiveScope(WORLD_HANDLE, call):
        raise error
