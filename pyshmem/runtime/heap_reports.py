"""What the heap tells the program: how full it is, and why an allocation does not fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyshmem.core import wording
from pyshmem.core.state import usage_error
from pyshmem.errors import HeapExhaustedError
from pyshmem.runtime.allocations import Allocation
from pyshmem.runtime.allocator import Allocator
from pyshmem.runtime.node import Node
from pyshmem.runtime.requests import Request


class HeapInfo(NamedTuple):
    """One PE's heap, in bytes. It is the same on every PE. Freed arrays count as free, even if views of them live."""

    size: int
    used: int
    free: int
    largest_free: int
    allocations: int


def exhausted(call: str, wanted: Request, node: Node, allocator: Allocator, viewed: Sequence[Allocation]) -> Exception:
    """``viewed`` has the allocations that views keep from being used again."""
    capacity, asked = node.capacity, node.settings.heap_size
    free, largest = allocator.room([])
    remedy = "raise SHMEM_SYMMETRIC_SIZE"
    if capacity != asked:
        remedy = "run fewer PEs (SHMEM_SYMMETRIC_SIZE cannot go past a PE's share of the machine's memory)"
    advice = f"Free some arrays, or {remedy}"
    if viewed:
        total = sum(freed.request.nbytes for freed in viewed)
        worst = max(viewed, key=lambda freed: freed.request.nbytes)
        advice = (
            f"Views of freed or resized arrays hold another {wording.size(total)}; the largest such array "
            f"({worst.request}) has one on PE {worst.viewing_pe}. Delete or copy those views, or {remedy}"
        )
    return usage_error(
        call,
        f"no room for {wording.size(wanted.nbytes)} ({wanted}); the {wording.size(capacity)} heap has "
        f"{wording.size(free)} free, at most {wording.size(largest)} in one piece. {advice}",
        HeapExhaustedError,
    )
