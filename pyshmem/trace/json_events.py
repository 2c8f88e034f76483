"""Turn the event log's records into the file's entries, one for each call. docs/tracing.md lists their ``args``."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem.core.atomics import OPS
from pyshmem.core.observer import COMPARISONS
from pyshmem.events.records import FIRST_PRIVATE_OFFSET, EventKind, Flag, Tables
from pyshmem.events.source import array_name
from pyshmem.trace import chrome
from pyshmem.trace.sources import Sources

MOST_WORDS = 4
SIGNED, UNSIGNED, FLOAT, BFLOAT = range(4)
"""As ``structs.Kind``."""

Args = dict[str, Any]


class Fields(NamedTuple):
    """A record without its times. ``events/records.pxd`` says what each field means for each kind."""

    kind: int
    site: int
    thread: int
    flags: int
    ctx: int
    peer: int
    offset: int
    extent: int
    detail: int
    op: int
    number: int
    value: int
    expected: int
    seen: int
    repeats: int


def traced(records: NDArray[Any]) -> NDArray[Any]:
    """Without what is logged only for the race checker."""
    listing = int(Flag.INDEXED | Flag.PART)
    records = records[records["flags"] & listing != listing]
    return records[(records["kind"] < EventKind.LOAD) & (records["offset"] < FIRST_PRIVATE_OFFSET)]


def call_starts(records: NDArray[Any]) -> NDArray[np.intp]:
    """A call is one record and the parts that follow it."""
    return np.flatnonzero(records["flags"] & int(Flag.PART) == 0)


def entries(records: NDArray[Any], tables: Tables, pe: int, zero: int, sources: Sources) -> bytes:
    """``zero`` is this PE's clock at time 0."""
    starts, packed_type = call_starts(records), [(name, records.dtype[name]) for name in Fields._fields]
    firsts, rows = records[starts], records[list(Fields._fields)].astype(packed_type)
    times = (np.maximum(firsts["start"] - zero, 0) / 1000).tolist()
    lengths = (np.maximum(firsts["end"] - firsts["start"], 0) / 1000).tolist()
    # A loop makes the same calls again and again. Each is encoded once, and then only its times are added.
    encoded: dict[bytes, str] = {}
    packed, size = rows.tobytes(), rows.itemsize
    text = []
    for (first, stop), time, length in zip(pairwise([*starts.tolist(), len(rows)]), times, lengths, strict=True):
        call = packed[first * size : stop * size]
        if (entry := encoded.get(call)) is None:
            parts = [Fields(*row) for row in rows[first:stop].tolist()]
            entry = encoded[call] = _entry(parts, tables, pe, sources).removesuffix("}")
        text.append(f'{entry},"ts":{time:.3f},"dur":{length:.3f}}}')
    return "".join(text).encode()


def _entry(call: Sequence[Fields], tables: Tables, pe: int, sources: Sources) -> str:
    site, (category, find_args) = tables.sites[call[0].site], CATEGORIES[call[0].kind]
    if call[0].flags & Flag.INDEXED:
        find_args = _indexed
    args = {"at": sources.label(site.file, site.line), **find_args(call, tables)}
    if call[0].repeats:
        args["repeats"] = call[0].repeats
    return chrome.entry("X", pe, site.call, tid=call[0].thread, cat=category, args=args)


def _number(bits: int, word: Fields) -> str:
    """As text, since JSON has no NaN and its readers round large integers."""
    size = word.extent
    bits %= 1 << 8 * size
    if word.number == BFLOAT:
        bits, size = bits << 16, 4
    code = {SIGNED: "i", UNSIGNED: "u"}.get(word.number, "f")
    return str(np.dtype(f"u{size}").type(bits).view(f"{code}{size}"))


def _side(name: str, blocks: Sequence[Fields], tables: Tables) -> Args:
    """Where the ``remote`` or the ``local`` bytes of a transfer lie."""
    if not any(block.extent for block in blocks):
        return {}
    bounds = [min(block.offset for block in blocks), max(block.offset + block.extent for block in blocks)]
    _, repeats = tables.shapes[blocks[0].detail]
    return {name: bounds, f"{name}_strides": repeats} if repeats and len(blocks) == 1 else {name: bounds}


def _size(block: Fields, tables: Tables) -> int:
    run, repeats = tables.shapes[block.detail]
    return run * math.prod(count for count, _ in repeats) if repeats else block.extent


def _transfer(call: Sequence[Fields], tables: Tables) -> Args:
    remote = [part for part in call if part.kind == call[0].kind]
    local = [part for part in call if part.kind == EventKind.BUFFER]
    args = {"peer": call[0].peer, "bytes": sum(_size(block, tables) for block in remote)}
    args |= _side("remote", remote, tables) | _side("local", local, tables)
    if (signal := call[-1]).kind == EventKind.SIGNAL:
        return {**args, "signal": signal.offset, "op": OPS[signal.op], "value": _number(signal.value, signal)}
    return args


def _atomic(call: Sequence[Fields], tables: Tables) -> Args:
    word, op = call[0], OPS[call[0].op]
    args = {"peer": word.peer, "bytes": word.extent, "remote": [word.offset, word.offset + word.extent], "op": op}
    if op != "fetch":
        args["value"] = _number(word.value, word)
    if op == "compare_swap":
        args["expected"] = _number(word.expected, word)
    if word.flags & Flag.HAS_VALUE:
        args["fetched"] = _number(word.seen, word)
        if op == "compare_swap":
            args["swapped"] = word.seen == word.expected
    return args


def _indexed(call: Sequence[Fields], tables: Tables) -> Args:
    share = call[0]
    args = {"peer": share.peer, "bytes": share.seen, "remote": [share.offset, share.expected], "elements": share.value}
    return {**args, "op": OPS[share.op]} if share.kind == EventKind.ATOMIC else args


def _wait(call: Sequence[Fields], tables: Tables) -> Args:
    words = [word for word in call if word.extent]
    shown = [
        [word.offset, word.extent, f"{COMPARISONS[word.op]} {_number(word.value, word)}", _number(word.seen, word)]
        for word in words[:MOST_WORDS]
    ]
    return {"words": shown, "count": len(words)}


def _failed_test(call: Sequence[Fields], tables: Tables) -> Args:
    return {**_wait(call, tables), "met": False}


def _busy_lock(call: Sequence[Fields], tables: Tables) -> Args:
    return {"words": [], "count": 0, "met": False, "lock": call[0].offset}


def _order(call: Sequence[Fields], tables: Tables) -> Args:
    return {"ctx": call[0].ctx}


def _lock(call: Sequence[Fields], tables: Tables) -> Args:
    return {"lock": call[0].offset, "ticket": call[0].value}


def _collective(call: Sequence[Fields], tables: Tables) -> Args:
    root = {"root": call[0].peer} if call[0].peer >= 0 else {}
    return {"team": tables.teams[call[0].detail].handle, "bytes": call[0].seen, **root}


def _allocation(call: Sequence[Fields], tables: Tables) -> Args:
    array = tables.arrays[call[0].detail]
    layout = {"dtype": array.dtype, "itemsize": array.itemsize, "shape": array.shape, "strides": array.strides}
    return {"array": array_name(array), "offset": call[0].offset, **layout}


def _free(call: Sequence[Fields], tables: Tables) -> Args:
    return {"offset": call[0].offset, "bytes": call[0].extent}


def _new_team(call: Sequence[Fields], tables: Tables) -> Args:
    team = tables.teams[call[0].detail]
    return {"team": team.handle, "parent": tables.teams[team.parent].handle, "members": list(team.members)}


CATEGORIES: dict[int, tuple[str, Callable[[Sequence[Fields], Tables], Args]]] = {
    EventKind.PUT: ("put", _transfer),
    EventKind.GET: ("get", _transfer),
    EventKind.ATOMIC: ("atomic", _atomic),
    EventKind.FENCE: ("order", _order),
    EventKind.QUIET: ("order", _order),
    EventKind.WAIT: ("wait", _wait),
    EventKind.TEST_FAILED: ("wait", _failed_test),
    EventKind.LOCK_BUSY: ("wait", _busy_lock),
    EventKind.LOCK: ("lock", _lock),
    EventKind.UNLOCK: ("unlock", _lock),
    EventKind.COLLECTIVE: ("collective", _collective),
    EventKind.ALLOCATE: ("allocate", _allocation),
    EventKind.FREE: ("free", _free),
    EventKind.NEW_TEAM: ("team", _new_team),
}
