"""One PE's events as entries of the file. Compiled, since its time counts towards what tracing costs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.stdint import int64_t

from pyshmem.check import events
from pyshmem.check.reports import array_name
from pyshmem.trace.chrome import compact, metadata

SHARED_HANDLE = 1
MOST_WORDS = 4


@cython.cfunc
def microseconds(nanoseconds: int64_t) -> str:
    nanoseconds = max(nanoseconds, 0)
    whole: int64_t = nanoseconds // 1000
    rest: cython.int = nanoseconds % 1000
    return f"{whole}.{rest:03d}"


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
    if kind is events.Transfer:
        return transfer(event)
    if kind is events.TeamCall:
        root = "" if event.root < 0 else f',"root":{event.root}'
        return f'"team":{event.handle},"bytes":{event.nbytes}{root}}},"cat":"collective"'
    if kind is events.Quiet or kind is events.Fence:
        return f'"ctx":{event.ctx}}},"cat":"order"'
    if kind is events.Wait:
        return wait(event)
    if kind is events.Atomic:
        return atomic(event)
    if kind is events.Locking:
        return f'"lock":{event.lock},"ticket":{event.ticket}}},"cat":"{"lock" if event.acquired else "unlock"}"'
    if kind is events.Allocation:
        layout = {"dtype": event.dtype, "itemsize": event.itemsize, "shape": event.shape, "strides": event.strides}
        return plain("allocate", {"array": array_name(event.site), "offset": event.offset, **layout})
    if kind is events.Free:
        return plain("free", {"offset": event.offset, "bytes": event.nbytes})
    if kind is events.NewTeam:
        return plain("team", {"team": event.handle, "parent": event.parent, "members": event.members})
    return ""


def encode(log: list, pe: int, zero: int, label: Callable[[events.Site], str]) -> str:
    """``log`` holds (thread, event). ``zero`` is this PE's clock at time 0, and ``label`` names a site."""
    origin: int64_t = zero
    heads: dict = {}
    # Perfetto drops calls that overlap on one thread, and takes only small thread numbers.
    threads: dict = {threading.main_thread().ident: 0}
    pieces: list = []
    shared_members = None
    for thread, event in log:
        if not (rest := details(event)):
            continue
        key = thread, event.call, event.site
        if (head := heads.get(key)) is None:
            name, at = compact(event.call), compact(label(event.site))
            tid = threads.setdefault(thread, len(threads))
            head = heads[key] = f',\n{{"ph":"X","pid":{pe},"tid":{tid},"name":{name},"args":{{"at":{at},'
        if shared_members is None and type(event) is events.TeamCall and event.handle == SHARED_HANDLE:
            shared_members = event.members
        start: int64_t = event.start
        end: int64_t = event.end
        pieces.append(f'{head}{rest},"ts":{microseconds(start - origin)},"dur":{microseconds(end - start)}}}')
    if shared_members is not None:
        pieces.insert(0, metadata("shared_team", pe, members=shared_members))
    return "".join(pieces)
