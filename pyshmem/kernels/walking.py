# cython: boundscheck=False, wraparound=False, infer_types=True
"""Feeds arrays of any layout to an elementwise kernel, which itself takes only contiguous runs."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import npy_intp
from cython.cimports.pyshmem.kernels.structs import MOST_AXES, Layout, MapJob, View
from cython.cimports.pyshmem.kernels.views import lay_out, merge_axes, sort_axes

_BUFFER_BYTES = cython.declare(npy_intp, 4096)
_SHORTEST_DIRECT_BYTES = cython.declare(
    npy_intp, 1024
)  # on shorter runs, the kernel's ragged end costs more than a copy


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_items(
    to: cython.p_char, to_step: npy_intp, source: cython.p_char, step: npy_intp, count: npy_intp, size: npy_intp
) -> cython.void:
    while count >= 4:
        memcpy(to, source, size)
        memcpy(to + to_step, source + step, size)
        memcpy(to + 2 * to_step, source + 2 * step, size)
        memcpy(to + 3 * to_step, source + 3 * step, size)
        to, source, count = to + 4 * to_step, source + 4 * step, count - 4
    for at in range(count):
        memcpy(to + at * to_step, source + at * step, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_run(
    to: cython.p_char, to_step: npy_intp, source: cython.p_char, step: npy_intp, count: npy_intp, size: npy_intp
) -> cython.void:
    # A constant size turns each memcpy into one load and one store.
    if to_step == step == size and count > 4:
        memcpy(to, source, count * size)
    elif size == 4:
        _copy_items(to, to_step, source, step, count, 4)
    elif size == 2:
        _copy_items(to, to_step, source, step, count, 2)
    elif size == 8:
        _copy_items(to, to_step, source, step, count, 8)
    else:
        _copy_items(to, to_step, source, step, count, 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _locate(layout: cython.pointer[Layout], position: npy_intp, index: cython.pointer[npy_intp]) -> cython.p_char:
    """The address of the element at a flat position; its coordinates go to ``index``."""
    address: cython.p_char = layout.data
    for axis in range(layout.ndim - 1, 0, -1):
        index[axis], position = position % layout.shape[axis], position // layout.shape[axis]
        address += index[axis] * layout.strides[axis]
    index[0] = position
    return address + position * layout.strides[0]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _exchange(
    layout: cython.pointer[Layout],
    position: npy_intp,
    count: npy_intp,
    buffer: cython.p_char,
    size: npy_intp,
    store: cython.bint,
) -> cython.void:
    """Copies ``count`` elements, from a flat position on, to the buffer; or from it, if ``store``."""
    index = cython.declare(npy_intp[MOST_AXES])
    last: npy_intp = layout.ndim - 1
    step: npy_intp = layout.strides[last]
    row: cython.p_char = _locate(layout, position, index)
    skipped: npy_intp = index[last]
    row -= skipped * step
    while True:
        run: npy_intp = min(count, layout.shape[last] - skipped)
        if store:
            _copy_run(row + skipped * step, step, buffer, size, run, size)
        else:
            _copy_run(buffer, size, row + skipped * step, step, run, size)
        buffer, count, skipped = buffer + run * size, count - run, 0
        if count == 0:
            return
        axis: npy_intp = last - 1
        while index[axis] == layout.shape[axis] - 1:
            row -= index[axis] * layout.strides[axis]
            index[axis] = 0
            axis -= 1
        index[axis] += 1
        row += layout.strides[axis]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_strided(job: cython.pointer[MapJob]) -> cython.void:
    layouts = cython.declare(Layout[3])
    slots = cython.declare(cython.int[3])
    direct = cython.declare(cython.bint[3])
    addresses = cython.declare(cython.p_char[3])
    index = cython.declare(npy_intp[MOST_AXES])
    buffers = cython.declare(cython.char[3 * 4096])
    size: npy_intp = job.operands[2].itemsize

    arrays: cython.int = 0
    for slot in range(2, -1, -1):  # out comes first, and so decides the order
        view: cython.pointer[View] = job.operands[slot]
        addresses[slot] = view.data
        if not view.is_scalar:
            lay_out(view, layouts + arrays)
            slots[arrays] = slot
            arrays += 1
    if not job.limited:
        sort_axes(layouts, arrays)
    for at in range(arrays):
        layout: cython.pointer[Layout] = layouts + at
        merge_axes(layout, 1)
        if layout.ndim == 0:
            layout.ndim, layout.shape[0], layout.strides[0] = 1, 1, size
        run: npy_intp = layout.shape[layout.ndim - 1]
        direct[at] = layout.strides[layout.ndim - 1] == size and (
            layout.ndim == 1 or run * size >= _SHORTEST_DIRECT_BYTES
        )

    position: npy_intp = 0
    while position < job.count:
        count: npy_intp = job.count - position
        for at in range(arrays):
            layout = layouts + at
            if direct[at]:
                addresses[slots[at]] = _locate(layout, position, index)
                count = min(count, layout.shape[layout.ndim - 1] - index[layout.ndim - 1])
            else:
                addresses[slots[at]] = buffers + at * _BUFFER_BYTES
                count = min(count, _BUFFER_BYTES // size)
        for at in range(1, arrays):
            if not direct[at]:
                _exchange(layouts + at, position, count, buffers + at * _BUFFER_BYTES, size, False)
        job.kernel(addresses[0], addresses[1], addresses[2], count, False)
        if not direct[0]:
            _exchange(layouts, position, count, buffers, size, True)
        position += count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def run_map(job: cython.pointer[MapJob], stream: cython.bint) -> cython.void:
    first, second, out = job.operands[0], job.operands[1], job.operands[2]
    if first.dense and second.dense and out.dense:
        job.kernel(first.data, second.data, out.data, job.count, stream)
    else:
        _run_strided(job)
