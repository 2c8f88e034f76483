"""This PE's on-chip memories: what is allocated where, and for how long."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, SupportsIndex
from weakref import WeakSet

import numpy as np

from pyshmem.bounds import as_integer
from pyshmem.errors import HeapExhaustedError, UsageError
from pyshmem.tensor.arguments import require_array
from pyshmem.tensor.chips import ALIGNMENT, CHIPS, DEFAULT_ARCH, Chip, Location, as_location
from pyshmem.tensor.element_types import as_dtype, element_type_for, type_name

POISON = 0xFF
"""Fills bytes whose contents are undefined. Most float types read it as NaN, so that a stray read shows."""
_MOST_LISTED = 12


class ChipMemory:
    """One on-chip allocation. The ``.base`` chain of every on-chip array ends in one.

    ``offset`` only accounts for room. The bytes are the allocation's own, so that a write through a freed tensor
    cannot corrupt the tensor that took its place.
    """

    def __init__(self, location: Location, offset: int, nbytes: int, label: str) -> None:
        alignment = ALIGNMENT[location]
        self.location = location
        self.offset = offset
        self.nbytes = nbytes
        self.end = offset + nbytes + -nbytes % alignment
        self.label = label
        self.freed = False
        self._storage = np.full(nbytes + alignment, POISON, np.uint8)
        address = self._storage.ctypes.data
        self.__array_interface__ = {
            "version": 3,
            "shape": (nbytes,),
            "typestr": "|u1",
            "data": (address + -address % alignment, False),
        }

    def free(self) -> None:
        with _lock:
            _live[self.location].discard(self)
        self.freed = True
        self._storage.fill(POISON)


_lock = threading.RLock()
_chip = CHIPS[DEFAULT_ARCH]
# Weak, so that a tensor outside every scope gives its room back when the last view of it goes.
_live: dict[Location, WeakSet[ChipMemory]] = {location: WeakSet() for location in ALIGNMENT}
_open_scopes: ContextVar[tuple[list[ChipMemory], ...]] = ContextVar("open_scopes", default=())


def current_chip() -> Chip:
    return _chip


def _allocated(location: Location) -> list[ChipMemory]:
    with _lock:
        return sorted(_live[location], key=lambda block: (block.offset, block.end))


def free_top(location: Location) -> int:
    """The bytes above the highest live tensor."""
    return _chip.capacity[location] - max((block.end for block in _allocated(location)), default=0)


def describe_allocated(*locations: Location) -> str:
    """Lines that list the live tensors, to end a message with."""
    blocks = [block for location in locations for block in _allocated(location)]
    lines = [f"  {block.location} offset {block.offset}: {block.label}, {block.nbytes} bytes" for block in blocks]
    if len(blocks) > _MOST_LISTED:
        rest = blocks[_MOST_LISTED:]
        lines[_MOST_LISTED:] = [f"  and {len(rest)} more, {sum(block.nbytes for block in rest)} bytes in all"]
    return "\n".join(["Allocated:", *lines]) if blocks else "Nothing is allocated."


def _first_fit(location: Location, nbytes: int, label: str) -> int:
    if location not in _chip.capacity:
        others = " or ".join(f"tensor.configure({arch})" for arch, chip in CHIPS.items() if location in chip.capacity)
        raise UsageError(f"tensor.empty: chip {_chip.arch} has no {location}; use another location, or {others}")
    capacity = _chip.capacity[location]
    offset = largest_gap = 0
    for start, end in [*((block.offset, block.end) for block in _allocated(location)), (capacity, capacity)]:
        if start - offset >= nbytes:
            return offset
        largest_gap = max(largest_gap, start - offset)
        offset = max(offset, end)
    raise HeapExhaustedError(
        f"tensor.empty: no room in {location} for {label}, {nbytes} bytes; on chip {_chip.arch} it holds {capacity} "
        f"bytes and its largest free block is {largest_gap}. Use smaller tiles, or free tensors sooner with "
        f"`with tensor.scope():`. {describe_allocated(location)}"
    )


def _as_shape(shape: Any) -> tuple[int, ...]:
    lengths = shape if np.iterable(shape) else (shape,)
    dimensions = tuple(as_integer(length, "tensor.empty", "each length in shape") for length in lengths)
    if min(dimensions, default=0) < 0:
        raise UsageError(f"tensor.empty: shape {dimensions} has a negative length; each must be 0 or more")
    return dimensions


def empty(shape: SupportsIndex | Iterable[SupportsIndex], dtype: Any, location: Location | str) -> np.ndarray:
    """An uninitialised array in one of this PE's memories.

    On the chip it lasts until the innermost ``scope`` ends or, outside every scope, until nothing refers to it.
    """
    shape, dtype = _as_shape(shape), as_dtype(dtype, "tensor.empty")
    location = as_location(location, "tensor.empty")
    if location is Location.gm:
        return np.empty(shape, dtype)
    element_type_for(dtype, "tensor.empty")
    nbytes, label = math.prod(shape) * dtype.itemsize, f"{type_name(dtype)}{list(shape)}"
    with _lock:
        block = ChipMemory(location, _first_fit(location, nbytes, label), nbytes, label)
        # NumPy may yet refuse the shape, and then no room must be taken.
        array = np.asarray(block).view(dtype).reshape(shape)
        _live[location].add(block)
    if scopes := _open_scopes.get():
        scopes[-1].append(block)
    return array


@contextmanager
def scope() -> Iterator[None]:
    """Free, on exit, the on-chip tensors that this thread allocated inside. Scopes nest."""
    blocks: list[ChipMemory] = []
    _open_scopes.set((*_open_scopes.get(), blocks))
    try:
        yield
    finally:
        # Not a pop: scopes held open by generators can end in any order.
        _open_scopes.set(tuple(other for other in _open_scopes.get() if other is not blocks))
        for block in blocks:
            block.free()


def configure(arch: int | str) -> None:
    """Pick the chip: 2201 or 3510. It can change only while no tensor is on it."""
    global _chip
    name = arch.strip() if isinstance(arch, str) else str(as_integer(arch, "tensor.configure", "arch"))
    chips = {str(number): chip for number, chip in CHIPS.items()}
    if name not in chips:
        raise UsageError(f"tensor.configure: there is no chip {arch!r}; use {' or '.join(chips)}")
    with _lock:
        if chips[name] is not _chip and any(_live.values()):
            raise UsageError(
                f"tensor.configure: cannot change from chip {_chip.arch} to {name} while tensors are on it; "
                f"configure first, or leave their scope or delete them. {describe_allocated(*_live)}"
            )
        _chip = chips[name]


def _memory_of(array: np.ndarray) -> ChipMemory | None:
    owner: object = array
    while owner is not None and not isinstance(owner, ChipMemory):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner


def location_of(a: np.ndarray) -> Location:
    """Where an array or view lives. Ordinary and symmetric arrays are in ``gm``."""
    require_array(a, "tensor.location_of", "a")
    block = _memory_of(a)
    return Location.gm if block is None else block.location


def live_location(array: np.ndarray, call: str, name: str) -> Location:
    """The location of an array that a call is about to read or write."""
    require_array(array, call, name)
    block = _memory_of(array)
    if block is None:
        return Location.gm
    if block.freed:
        raise UsageError(
            f"{call}: {name} ({block.label} in {block.location}) was freed when its tensor.scope() ended; "
            "use it inside that scope, or allocate it in an outer one"
        )
    return block.location
