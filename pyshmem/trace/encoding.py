"""One PE's events as entries of the file. Compiled, since its time counts towards what tracing costs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from threading import get_ident
from typing import Any

import cython
import numpy as np
from cython import p_char
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy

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
MOST_WORDS = 4
FIELDS = cython.declare(cython.Py_ssize_t, 4)
LONGEST_TIMES = cython.declare(cython.Py_ssize_t, len(',"ts":,"dur":}') + 2 * len(f"{2**63}."))


@cython.cfunc
def write(out: p_char, ascii_text: str) -> p_char:
    """Gives the place after what it wrote."""
    text: cython.p_const_char = ascii_text
    memcpy(out, text, len(ascii_text))
    return out + len(ascii_text)


@cython.cfunc
def write_microseconds(out: p_char, nanoseconds: int64_t) -> p_char:
    nanoseconds = max(nanoseconds, 0)
    length: cython.int = len("0.000")
    rest: int64_t = nanoseconds // 10_000
    while rest:
        length, rest = length + 1, rest // 10
    for place in range(length - 1, -1, -1):
        if place == length - len(".000"):
            out[place] = ord(".")
        else:
            out[place], nanoseconds = ord("0") + nanoseconds % 10, nanoseconds // 10
    return out + length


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
def transfer(event: Any) -> str:
    category = "put" if event.is_put else "get"
    remote, local, signal = event.remote, event.local, event.signal
    rest = ""
    if local is not None:
        rest = f',"local":[{local[0]},{local[1]}]'
    if signal is not None:
        rest += f',"signal":{signal.offset},"op":"{signal.op}","value":"{operand(signal, signal.value)}"'
    if remote is None:
        return f'"peer":{event.peer},"bytes":0{rest}}},"cat":"{category}"'
    return f'"peer":{event.peer},"bytes":{event.nbytes},"remote":[{remote[0]},{remote[1]}]{rest}}},"cat":"{category}"'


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
def wait(event: Any) -> str:
    words = ",".join(
        [f'[{word.offset},{word.size},"{word.cmp} {word.operand}","{word.value}"]' for word in event.words[:MOST_WORDS]]
    )
    return f'"words":[{words}],"count":{len(event.words)}}},"cat":"wait"'


@cython.cfunc
def plain(category: str, args: dict) -> str:
    return f'{compact(args)[1:]},"cat":"{category}"'


@cython.cfunc
def details(event: Any) -> str:
    """The rest of an entry's ``args``, and its category."""
    kind = type(event)
    if kind is Transfer:
        return transfer(event)
    if kind is TeamCall:
        root = "" if event.root < 0 else f',"root":{event.root}'
        return f'"team":{event.handle},"bytes":{event.nbytes}{root}}},"cat":"collective"'
    if kind is Quiet or kind is Fence:
        return f'"ctx":{event.ctx}}},"cat":"order"'
    if kind is Wait:
        return wait(event)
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


@cython.final
@cython.cclass
class Log:
    """Turns events into text as they come. Keeping them would cost more, in garbage collection and fresh memory."""

    pe: cython.int
    label: Any
    heads: dict
    threads: dict
    pending: list
    """For each event that is not in the file yet: two pieces of text, its start and its end."""
    room: cython.Py_ssize_t
    shared_members = cython.declare(tuple, visibility="readonly")
    """Those of TEAM_SHARED, once it has been used."""
    full_at = cython.declare(object, visibility="readonly")
    """When the first event came that there was no room for."""

    def __init__(self, pe: int, room: int, label: Callable[[Site], str]) -> None:
        self.pe, self.room, self.label = pe, room, label
        self.heads, self.pending, self.shared_members = {}, [], ()
        # Perfetto drops calls that overlap on one thread, and takes only small thread numbers.
        self.threads = {threading.main_thread().ident: 0}

    def record(self, event: Any) -> None:
        if self.room <= 0:
            self.full_at = self.full_at or event.start
            return
        if not (rest := details(event)):
            return
        key = get_ident(), event.call, event.site
        if (head := self.heads.get(key)) is None:
            head = self.heads[key] = self.head(key[0], event)
        if not self.shared_members and type(event) is TeamCall and event.handle == SHARED_HANDLE:
            self.shared_members = event.members
        self.room -= 1
        # One call, so that no other thread comes in between.
        self.pending.extend((head, rest, event.start, event.end))

    @cython.cfunc
    def head(self, thread: Any, event: Any) -> str:
        tid = self.threads.setdefault(thread, len(self.threads))
        name, at = compact(event.call), compact(self.label(event.site))
        return f',\n{{"ph":"X","pid":{self.pe},"tid":{tid},"name":{name},"args":{{"at":{at},'

    def __len__(self) -> int:
        return len(self.pending) // FIELDS

    def extent(self) -> tuple[int, ...]:
        """The earliest start and the last end of the pending events, if there are any."""
        return (min(self.pending[2::FIELDS]), self.pending[-1]) if self.pending else ()

    def entries(self, count: cython.Py_ssize_t, zero: int64_t) -> bytes:
        """The first ``count`` pending events. ``zero`` is this PE's clock at time 0."""
        pending, at = self.pending, cython.declare(cython.Py_ssize_t)
        size: cython.Py_ssize_t = 0
        for at in range(0, count * FIELDS, FIELDS):
            size += len(pending[at]) + len(pending[at + 1]) + LONGEST_TIMES
        text = PyBytes_FromStringAndSize(cython.NULL, size)
        begin: p_char = PyBytes_AS_STRING(text)
        out: p_char = begin
        for at in range(0, count * FIELDS, FIELDS):
            start: int64_t = pending[at + 2]
            end: int64_t = pending[at + 3]
            out = write(write(out, pending[at]), pending[at + 1])
            out = write_microseconds(write(out, ',"ts":'), start - zero)
            out = write(write_microseconds(write(out, ',"dur":'), end - start), "}")
        return PyBytes_FromStringAndSize(begin, out - begin)

    def forget(self, count: int) -> None:
        """The first ``count`` pending events are in the file."""
        del self.pending[: count * FIELDS]
