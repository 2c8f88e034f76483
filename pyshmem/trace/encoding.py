"""One PE's events as entries of the file. Compiled, since its time counts towards what tracing costs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_char, p_const_char, pointer, sizeof
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING, PyByteArray_FromStringAndSize, PyByteArray_Resize
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Realloc
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy, memmove, strlen
from cython.cimports.pyshmem.core.atomics import sign_extended
from cython.cimports.pyshmem.core.records import Size
from cython.cimports.pyshmem.trace.records import Move, Range, Stub

from pyshmem.check.events import (
    Allocation,
    Atomic,
    Fence,
    Free,
    Locking,
    NewTeam,
    Quiet,
    Site,
    TeamCall,
    Transfer,
    Wait,
)
from pyshmem.check.names import array_name
from pyshmem.trace.chrome import compact

SHARED_HANDLE = 1
MOST_WORDS = declare(Size, 4)
LONGEST_TIMES = declare(Size, len(',"ts":,"dur":}') + 2 * len(f"{2**63}."))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write(out: p_char, text: p_const_char) -> p_char:
    """Gives the place after what it wrote, as do the other writers."""
    memcpy(out, text, strlen(text))
    return out + strlen(text)


@cython.cfunc
@cython.exceptval(check=False)
def write_digits(out: p_char, number: uint64_t, least: cython.int) -> p_char:
    length: cython.int = 1
    rest: uint64_t = number
    while rest >= 10 or length < least:
        length, rest = length + 1, rest // 10
    for place in range(length - 1, -1, -1):
        out[place], number = ord("0") + number % 10, number // 10
    return out + length


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_integer(out: p_char, before: p_const_char, bits: uint64_t, is_signed: cython.bint) -> p_char:
    out = write(out, before)
    if is_signed and cast(int64_t, bits) < 0:
        return write_digits(write(out, "-"), -bits, 1)
    return write_digits(out, bits, 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_microseconds(out: p_char, before: p_const_char, nanoseconds: int64_t) -> p_char:
    nanoseconds = max(nanoseconds, 0)
    return write_digits(write(write_integer(out, before, nanoseconds // 1000, False), "."), nanoseconds % 1000, 3)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_range(out: p_char, before: p_const_char, place: Range) -> p_char:
    if not place.stop:
        return out
    return write(write_integer(write_integer(out, before, place.start, False), ",", place.stop, False), "]")


@cython.cfunc
@cython.exceptval(check=False)
def write_move(out: p_char, move: pointer[Move]) -> p_char:
    out = write_integer(write_integer(out, '"peer":', move.peer, False), ',"bytes":', move.nbytes, False)
    out = write_range(write_range(out, ',"remote":[', move.remote), ',"local":[', move.local)
    if move.signal >= 0:
        out = write(write_integer(out, ',"signal":', move.signal, False), ',"op":"add"' if move.adds else ',"op":"set"')
        out = write(write_integer(out, ',"value":"', move.value, move.is_signed), '"')
    return write(out, '},"cat":"put"' if move.is_put else '},"cat":"get"')


@cython.cfunc
def write_wait(out: p_char, words: Any) -> p_char:
    out = write(out, '"words":[')
    for index in range(min(len(words), MOST_WORDS)):
        offset, size, is_signed, comparison, operand, value = cast(tuple, words[index])
        out = write_integer(write_integer(out, ",[" if index else "[", offset, False), ",", size, False)
        out = write_integer(write(write(out, ',"'), comparison), " ", bits_of(operand, is_signed), is_signed)
        out = write(write_integer(out, '","', bits_of(value, is_signed), is_signed), '"]')
    return write(write_integer(out, '],"count":', len(words), False), '},"cat":"wait"')


@cython.cfunc
def bits_of(number: Any, is_signed: cython.bint) -> uint64_t:
    return cast(uint64_t, cast(int64_t, number)) if is_signed else cast(uint64_t, number)


@cython.cfunc
def range_of(footprint: Any) -> Range:
    return Range(0, 0) if footprint is None else Range(footprint[0], footprint[1])


@cython.cfunc
def move_of(event: Any) -> Move:
    move = declare(Move)
    move.start, move.end, move.is_put, move.peer = event.start, event.end, event.is_put, event.peer
    move.nbytes, move.remote, move.local, move.signal = event.nbytes, range_of(event.remote), range_of(event.local), -1
    if (signal := event.signal) is not None:
        move.signal, move.adds, move.is_signed = signal.offset, signal.op == "add", signal.kind == "i"
        move.value = sign_extended(signal.value, signal.size)
    return move


@cython.cfunc
def operand(update: Any, bits: Any) -> str:
    """A string, since JSON has no NaN and its readers round large integers."""
    kind, size = update.kind, update.size
    if kind == "b":
        bits, size = bits % 0x10000 << 16, 4
    bits %= 1 << 8 * size
    if kind in ("f", "b"):
        return str(np.dtype(f"u{size}").type(bits).view(f"f{size}"))
    return str(bits - (1 << 8 * size) if kind == "i" and bits >> (8 * size - 1) else bits)


@cython.cfunc
def atomic(event: Any) -> str:
    update = event.update
    offset, size = update.offset, update.size
    value = "" if update.op == "fetch" else f',"value":"{operand(update, update.value)}"'
    fetched = "" if event.fetched is None else f',"fetched":"{operand(update, event.fetched)}"'
    return (
        f'"peer":{event.peer},"bytes":{size},"remote":[{offset},{offset + size}],"op":"{update.op}"{value}{fetched}}},'
        '"cat":"atomic"'
    )


@cython.cfunc
def plain(category: str, args: dict) -> str:
    return f'{compact(args)[1:]},"cat":"{category}"'


@cython.cfunc
def details(event: Any) -> str:
    """The rest of an entry's ``args``, and its category."""
    kind = type(event)
    if kind is TeamCall:
        root = "" if event.root < 0 else f',"root":{event.root}'
        return f'"team":{event.handle},"bytes":{event.nbytes}{root}}},"cat":"collective"'
    if kind is Quiet or kind is Fence:
        return f'"ctx":{event.ctx}}},"cat":"order"'
    if kind is Atomic:
        return atomic(event)
    if kind is Locking:
        return f'"lock":{event.lock},"ticket":{event.ticket}}},"cat":"{"lock" if event.acquired else "unlock"}"'
    if kind is Allocation:
        layout = {"dtype": event.dtype, "itemsize": event.itemsize, "shape": event.shape, "strides": event.strides}
        return plain("allocate", {"array": array_name(event), "offset": event.offset, **layout})
    if kind is Free:
        return plain("free", {"offset": event.offset, "bytes": event.nbytes})
    if kind is NewTeam:
        return plain("team", {"team": event.handle, "parent": event.parent, "members": event.members})
    return ""


class Log:
    """Turns events into text as they come. Keeping them would cost more, in garbage collection and fresh memory.

    ``shared_members`` are those of TEAM_SHARED, once it has been used. ``full_at`` is when the first event came that
    there was no room for.
    """

    if TYPE_CHECKING:
        pending: Any
        used: int
        capacity: int
        count: int
        shared_members: tuple[int, ...]
        full_at: int | None

    def __init__(self, pe: int, room: int, label: Callable[[Site], str]) -> None:
        self.pe, self.room, self.label, self.shared_members = pe, room, label, ()
        self.heads: list[bytes] = []
        self.head_numbers: dict[tuple[int, str, Site], int] = {}
        # Perfetto drops calls that overlap on one thread, and takes only small thread numbers.
        self.threads = {threading.main_thread().ident: 0}

    def __dealloc__(self) -> None:
        PyMem_Free(self.pending)

    def record(self, event: Any) -> None:
        if type(event) is Transfer:
            move: Move = move_of(event)
            self.move(event.call, event.site, address(move))
        elif type(event) is Wait:
            self.wait(event.call, event.site, event.start, event.end, event.words)
        elif rest := details(event):
            if not self.shared_members and type(event) is TeamCall and event.handle == SHARED_HANDLE:
                self.shared_members = event.members
            self.add(event.call, event.site, event.start, event.end, rest, len(rest))

    def move(self, call: str, site: Site, move: pointer[Move]) -> cython.int:
        text = declare(cython.char[512])
        return self.add(call, site, move.start, move.end, text, write_move(text, move) - text)

    def wait(self, call: str, site: Site, start: int64_t, end: int64_t, words: Any) -> cython.int:
        text = declare(cython.char[512])
        return self.add(call, site, start, end, text, write_wait(text, words) - text)

    def add(self, call: str, site: Site, start: int64_t, end: int64_t, text: p_const_char, length: Size) -> cython.int:
        head: cython.int = self.head_number(call, site) if self.room > 0 else 0
        # No Python code runs from here on, so no other thread comes in between.
        if self.room <= 0:
            self.full_at = self.full_at or start
            return 0
        used: Size = self.used + room_for(length)
        if used > self.capacity:
            grown: p_char = cast(p_char, PyMem_Realloc(self.pending, 2 * used + (1 << 17)))
            if grown == NULL:
                raise MemoryError
            self.pending, self.capacity = grown, 2 * used + (1 << 17)
        cast(pointer[Stub], self.pending + self.used)[0] = Stub(start, end, head, length)
        memcpy(self.pending + self.used + sizeof(Stub), text, length)
        self.used, self.count, self.room = used, self.count + 1, self.room - 1
        return 0

    def head_number(self, call: str, site: Site) -> cython.int:
        key = cast(cython.ulong, PyThread_get_thread_ident()), call, site
        if (number := self.head_numbers.get(key)) is None:
            tid = self.threads.setdefault(key[0], len(self.threads))
            name, at = compact(call), compact(self.label(site))
            self.heads.append(f',\n{{"ph":"X","pid":{self.pe},"tid":{tid},"name":{name},"args":{{"at":{at},'.encode())
            number = self.head_numbers[key] = len(self.heads) - 1
        return number

    def __len__(self) -> int:
        return self.count

    def extent(self) -> tuple[int, ...]:
        """The earliest start and the last end of the pending events, if there are any."""
        if not self.count:
            return ()
        stub: pointer[Stub] = cast(pointer[Stub], self.pending)
        start: int64_t = stub.start
        for _ in range(self.count - 1):
            stub = following(stub)
            start = min(start, stub.start)
        return start, stub.end

    def entries(self, count: Size, zero: int64_t) -> bytearray:
        """The first ``count`` pending events. ``zero`` is this PE's clock at time 0."""
        longest: Size = max(map(len, self.heads), default=0) + LONGEST_TIMES
        text = PyByteArray_FromStringAndSize(NULL, self.used + count * longest)
        out: p_char = PyByteArray_AS_STRING(text)
        stub: pointer[Stub] = cast(pointer[Stub], self.pending)
        for _ in range(count):
            out = write(out, cast(bytes, self.heads[stub.head]))
            memcpy(out, stub + 1, stub.length)
            out = write_microseconds(out + stub.length, ',"ts":', stub.start - zero)
            out = write(write_microseconds(out, ',"dur":', stub.end - stub.start), "}")
            stub = following(stub)
        PyByteArray_Resize(text, out - PyByteArray_AS_STRING(text))
        return text

    def forget(self, count: Size) -> None:
        """The first ``count`` pending events are in the file."""
        stub: pointer[Stub] = cast(pointer[Stub], self.pending)
        for _ in range(count):
            stub = following(stub)
        self.used, self.count = self.used - (cast(p_char, stub) - self.pending), self.count - count
        memmove(self.pending, stub, self.used)


@cython.cfunc
@cython.exceptval(check=False)
def room_for(length: Size) -> Size:
    return sizeof(Stub) + (length + 7) // 8 * 8


@cython.cfunc
@cython.exceptval(check=False)
def following(stub: pointer[Stub]) -> pointer[Stub]:
    return cast(pointer[Stub], cast(p_char, stub) + room_for(stub.length))
