"""The records of one peer's share of a gather or a scatter."""

from __future__ import annotations

import cython
import numpy as np
from cython import address, cast, p_char, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.pyshmem.core import atomics
from cython.cimports.pyshmem.core.indices import numbers_in
from cython.cimports.pyshmem.core.selections import Selection
from cython.cimports.pyshmem.core.structs import Size
from cython.cimports.pyshmem.events.log import Log, note_value
from cython.cimports.pyshmem.events.records import EventKind, Flag, Record


def append_selection(log: Log, record: Record, selection: Selection) -> cython.int:
    """One record for the trace; and for the race checker, one for each atomic word or run of other elements."""
    size: Size = selection.itemsize
    low: Size = selection.offsets[0]
    high: Size = low
    for k in range(selection.count):
        low, high = min(low, selection.offsets[k]), max(high, selection.offsets[k])
    record.op, record.number = selection.op, selection.kind
    record.offset, record.expected, record.value, record.seen = (
        low,
        high + size,
        selection.count,
        selection.count * size,
    )
    log.append(address(record))
    if not log.stamped:
        return 0

    selection = selection.distinct()
    offsets = np.frombuffer(
        PyBytes_FromStringAndSize(cast(p_char, selection.offsets), selection.count * sizeof(Size)), np.intp
    )
    by_offset = np.argsort(offsets)
    order: pointer[Size] = numbers_in(by_offset)
    record.expected = record.seen = 0
    flags: cython.int = record.flags | Flag.PART
    first: Size = 0
    while first < selection.count:
        value: p_char = selection.values + order[first] * size
        record.offset, record.extent, record.flags, record.value = selection.offsets[order[first]], size, flags, 0
        first += 1
        if record.kind == EventKind.ATOMIC:
            record.value = atomics.load(value, size)
        else:
            while first < selection.count and selection.offsets[order[first]] == record.offset + record.extent:
                record.extent, first = record.extent + size, first + 1
            if record.kind == EventKind.PUT and record.extent == size:
                note_value(address(record), value)
        log.append(address(record))
    return 0
