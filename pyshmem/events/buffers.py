"""The records of the memory that a call reads or writes."""

from __future__ import annotations

import cython
from cython import address, cast, p_char, pointer
from cython.cimports.pyshmem.core.regions import Region
from cython.cimports.pyshmem.core.spans import extent
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Size, Span
from cython.cimports.pyshmem.events import private_buffers
from cython.cimports.pyshmem.events.log import Log
from cython.cimports.pyshmem.events.records import EventKind, Flag, Record
from cython.cimports.pyshmem.events.shapes import blocks_of
from cython.cimports.pyshmem.events.threads import append_private


def append_bytes(log: Log, record: pointer[Record], span: pointer[Span]) -> cython.int:
    """Log ``record`` with a span's bytes, in as many parts as they need. Later copies of it are parts too."""
    if span.ndim and span.count:
        for distance, length, shape in blocks_of(span):
            record.extent, record.detail = length, log.shape(shape)
            append_at(log, record, span.data + cast(Size, distance))
        return 0
    record.extent, record.detail = span.count * span.itemsize, 0
    return append_at(log, record, span.data)


@cython.cfunc
def append_at(log: Log, record: pointer[Record], low: p_char) -> cython.int:
    if record.kind == EventKind.BUFFER and not 0 <= low - job.heap < job.heap_size:
        return append_private(record, low, private_buffers.lent)
    record.offset = low - job.heap
    log.append(record)
    record.flags |= Flag.PART
    return 0


def append_buffer(log: Log, call: pointer[Record], region: Region | None, flags: cython.int) -> cython.int:
    if region is None or not region.span.count * region.span.itemsize:
        return 0
    if flags & Flag.NBI and log.stamped and not 0 <= region.span.data - job.heap < job.heap_size:
        bounds = extent(address(region.span))
        private_buffers.lend(bounds.low, bounds.high, region.owner, call.ctx)
    part: Record = call[0]
    part.kind, part.flags, part.returned = EventKind.BUFFER, flags | Flag.PART | (call.flags & Flag.IGNORED), 0
    if not region.span.fields:
        return append_bytes(log, address(part), address(region.span))
    span: Span = region.span
    if not span.ndim:
        span.ndim, span.shape[0], span.strides[0] = 1, span.count, span.itemsize
    for offset, span.itemsize in region.fields:
        span.data = region.span.data + cast(Size, offset)
        append_bytes(log, address(part), address(span))
    return 0
