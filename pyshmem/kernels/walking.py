# cython: boundscheck=False, wraparound=False
"""Feeds arrays of any layout to an elementwise kernel, which itself takes only contiguous runs."""

import cython
from cython.cimports.pyshmem.core import spans
from cython.cimports.pyshmem.core.structs import Cursor, Size, Span
from cython.cimports.pyshmem.kernels.structs import MapJob, View
from cython.cimports.pyshmem.kernels.views import lay_out, platform

_BUFFER_BYTES = cython.declare(Size, 4096)
# On shorter rows, the kernel's ragged end costs more than a copy.
_SHORTEST_DIRECT_BYTES = cython.declare(Size, 512)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_strided(job: cython.pointer[MapJob]) -> cython.void:
    layouts = cython.declare(Span[3])
    cursors = cython.declare(Cursor[3])
    slots = cython.declare(cython.int[3])
    direct = cython.declare(cython.bint[3])
    addresses = cython.declare(cython.p_char[3])
    buffers = cython.declare(cython.char[3 * 4096])
    size: Size = job.operands[2].itemsize

    arrays: cython.int = 0
    for slot in range(2, -1, -1):  # out comes first, and so decides the order
        view: cython.pointer[View] = job.operands[slot]
        addresses[slot] = view.data
        if not view.is_scalar:
            lay_out(view, layouts + arrays)
            slots[arrays] = slot
            arrays += 1
    for at in range(arrays - 1, -1, -1):
        span: cython.pointer[Span] = layouts + at
        if not job.limited:
            spans.sort_axes(span, layouts)
        spans.shaped(span, span.data, size, span.ndim, span.shape, span.strides)
        spans.seek(cursors + at, span, span.data, 0)
        direct[at] = cursors[at].step == size and cursors[at].left >= _SHORTEST_DIRECT_BYTES // size

    buffered: Size = _BUFFER_BYTES // size
    done: Size = 0
    while done < job.count:
        count: Size = job.count - done
        for at in range(arrays):
            count = min(count, cursors[at].left if direct[at] else buffered)
        for at in range(arrays):
            addresses[slots[at]] = cursors[at].at if direct[at] else buffers + at * _BUFFER_BYTES
            if direct[at]:
                spans.advance(cursors + at, layouts + at, count)
            elif at:
                spans.gather(addresses[slots[at]], layouts + at, layouts[at].data, done, count)
        job.kernel(addresses[0], addresses[1], addresses[2], count, False)
        if not direct[0]:
            spans.scatter(layouts, layouts.data, done, buffers, count)
        done += count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def run_map(job: cython.pointer[MapJob]) -> cython.void:
    first, second, out = job.operands[0], job.operands[1], job.operands[2]
    if job.count == 0:
        return
    if first.dense and second.dense and out.dense:
        # A result that cannot stay in cache is written past it; but in place, its lines are there already.
        in_place: cython.bint = out.data == first.data or out.data == second.data
        aligned: cython.bint = cython.cast(cython.size_t, out.data) & (out.itemsize - 1) == 0
        stream: cython.bint = aligned and not in_place and job.count * out.itemsize >= platform().stream_from_bytes
        job.kernel(first.data, second.data, out.data, job.count, stream)
    else:
        _run_strided(job)
