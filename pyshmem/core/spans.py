"""Copy between views of any layout, pairing items in flat C order.

A span's layout and its data pointer are passed apart, because one layout serves the same view in every PE's heap.
"""

from __future__ import annotations

import cython
from cython import NULL, address, declare, p_char, pointer
from cython.cimports.libc.stdlib import labs
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pyshmem.core.structs import MAX_DIMS, Cursor, Extent, Field, Size, Span

TILE = declare(Size, 32)


def flat(span: pointer[Span], data: p_char, itemsize: Size, count: Size) -> cython.void:
    span.data, span.owner, span.itemsize, span.count, span.ndim = data, NULL, itemsize, count, 0
    span.fields = NULL


def shaped(
    span: pointer[Span], data: p_char, itemsize: Size, ndim: cython.int, shape: pointer[Size], strides: pointer[Size]
) -> cython.void:
    flat(span, data, itemsize, 1)
    span.ndim = ndim
    for axis in range(ndim):
        span.shape[axis], span.strides[axis] = shape[axis], strides[axis]
        span.count *= shape[axis]
    merge_axes(span, 1)
    if span.count == 0 or (span.ndim == 1 and span.strides[0] == itemsize):
        span.ndim = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def merge_axes(alike: pointer[Span], count: cython.int) -> cython.void:
    """Drop axes of length 1, and join neighbours that all these spans of one shape step through evenly."""
    kept: cython.int = 0
    for axis in range(alike.ndim):
        length: Size = alike.shape[axis]
        if length == 1:
            continue
        joins: cython.bint = kept > 0
        for k in range(count):
            joins = joins and alike[k].strides[kept - 1] == alike[k].strides[axis] * length
        if joins:
            length *= alike.shape[kept - 1]
        else:
            kept += 1
        for k in range(count):
            alike[k].shape[kept - 1], alike[k].strides[kept - 1] = length, alike[k].strides[axis]
    for k in range(count):
        alike[k].ndim = kept


def sort_axes(span: pointer[Span], leader: pointer[Span]) -> cython.void:
    """Put the axes in the order that visits ``leader`` as it lies in memory. It has the same shape, or is ``span``."""
    steps = declare(Size[MAX_DIMS])
    for unsorted in range(span.ndim):
        step, length, stride = labs(leader.strides[unsorted]), span.shape[unsorted], span.strides[unsorted]
        axis: cython.int = unsorted
        while axis and steps[axis - 1] < step:
            steps[axis], span.shape[axis], span.strides[axis] = (
                steps[axis - 1],
                span.shape[axis - 1],
                span.strides[axis - 1],
            )
            axis -= 1
        steps[axis], span.shape[axis], span.strides[axis] = step, length, stride


def keep_to_fields(span: pointer[Span], fields: pointer[Field]) -> cython.void:
    """Let copies write only these bytes of each item. Such a span is never contiguous, so none takes it for bytes."""
    span.fields = fields
    if fields != NULL and span.ndim == 0 and span.count:
        span.ndim, span.shape[0], span.strides[0] = 1, span.count, span.itemsize


def reshape(span: pointer[Span], ndim: cython.int, shape: pointer[Size], strides: pointer[Size]) -> cython.void:
    owner, fields = span.owner, span.fields
    shaped(span, span.data, span.itemsize, ndim, shape, strides)
    span.owner = owner
    keep_to_fields(span, fields)


def one_field(part: pointer[Span], whole: pointer[Span], field: pointer[Field]) -> cython.void:
    """Make ``part`` a span with no gaps, of one field of each item of ``whole``."""
    if whole.ndim:
        shaped(part, whole.data + field.offset, field.nbytes, whole.ndim, whole.shape, whole.strides)
    else:
        shaped(part, whole.data + field.offset, field.nbytes, 1, address(whole.count), address(whole.itemsize))
    part.owner, part.count = whole.owner, whole.count


def touches(span: pointer[Span], low: p_char, high: p_char) -> cython.bint:
    """Whether a copy to ``span`` writes any of these bytes."""
    bounds = extent(span)
    if span.count == 0 or high <= bounds.low or bounds.high <= low:
        return False
    if span.ndim == 0:
        return True
    whole = declare(Field[2])
    whole[0].offset, whole[0].nbytes, whole[1].nbytes = 0, span.itemsize, 0
    cursor = declare(Cursor)
    seek(address(cursor), span, span.data, 0)
    for _ in range(span.count):
        field: pointer[Field] = address(whole[0]) if span.fields == NULL else span.fields
        while field.nbytes:
            if cursor.at + field.offset < high and low < cursor.at + field.offset + field.nbytes:
                return True
            field += 1
        advance(address(cursor), span, 1)
    return False


def extent(span: pointer[Span]) -> Extent:
    bounds = declare(Extent)
    bounds.low = span.data
    bounds.high = span.data + (span.itemsize if span.ndim else span.count * span.itemsize)
    for axis in range(span.ndim):
        reach: Size = (span.shape[axis] - 1) * span.strides[axis]
        if reach < 0:
            bounds.low += reach
        else:
            bounds.high += reach
    return bounds


def extents_meet(first: pointer[Span], shift: Size, second: pointer[Span]) -> cython.bint:
    """Whether ``first``, moved by ``shift`` bytes, could share memory with ``second``."""
    one, other = extent(first), extent(second)
    return one.low + shift < other.high and other.low < one.high + shift


def into_memory_order(target: pointer[Span], source: pointer[Span]) -> cython.void:
    """If two whole views have one shape, sort their axes by the target's strides. The same items still pair up."""
    ndim: cython.int = target.ndim
    count: Size = 1
    for axis in range(ndim):
        count *= target.shape[axis] if source.ndim == ndim and source.shape[axis] == target.shape[axis] else 0
    if ndim < 2 or count == 0 or count != target.count or count != source.count:
        return
    sort_axes(source, target)
    sort_axes(target, target)
    reshape(target, ndim, target.shape, target.strides)
    reshape(source, ndim, source.shape, source.strides)


def item(span: pointer[Span], index: Size) -> p_char:
    if span.ndim == 0:
        return span.data + index * span.itemsize
    cursor = declare(Cursor)
    seek(address(cursor), span, span.data, index)
    return cursor.at


def offsets_of(
    span: pointer[Span], indices: pointer[Size], count: Size, base: p_char, offsets: pointer[Size]
) -> cython.void:
    """How far each of these items lies from ``base``."""
    start: Size = span.data - base
    stride: Size = span.strides[0] if span.ndim else span.itemsize
    if span.ndim > 1:
        for k in range(count):
            offsets[k] = item(span, indices[k]) - base
    else:
        for k in range(count):
            offsets[k] = start + indices[k] * stride


def seek(cursor: pointer[Cursor], span: pointer[Span], data: p_char, index: Size) -> cython.void:
    """Put ``cursor`` on an item, with the step and the number of items left in its innermost run."""
    if span.ndim == 0:
        cursor.at, cursor.step, cursor.left = data + index * span.itemsize, span.itemsize, 1 << 62
        return
    cursor.at = data
    for axis in range(span.ndim - 1, -1, -1):
        cursor.index[axis] = index % span.shape[axis] if index else 0
        cursor.at += cursor.index[axis] * span.strides[axis]
        index = index // span.shape[axis] if index else 0
    cursor.step = span.strides[span.ndim - 1]
    cursor.left = span.shape[span.ndim - 1] - cursor.index[span.ndim - 1]


def advance(cursor: pointer[Cursor], span: pointer[Span], items: Size) -> cython.void:
    cursor.at += items * cursor.step
    cursor.left -= items
    if cursor.left:
        return
    cursor.left = span.shape[span.ndim - 1]
    cursor.at -= cursor.left * cursor.step
    for axis in range(span.ndim - 2, -1, -1):
        cursor.at += span.strides[axis]
        cursor.index[axis] += 1
        if cursor.index[axis] < span.shape[axis]:
            return
        cursor.at -= span.shape[axis] * span.strides[axis]
        cursor.index[axis] = 0


def copy_bytes(target: p_char, source: p_char, nbytes: Size) -> cython.void:
    # The C library may store a small word twice, and the second store would undo a waiter's reset of its flag.
    if nbytes == 8:
        memmove(target, source, 8)
    elif nbytes == 4:
        memmove(target, source, 4)
    elif nbytes == 2:
        memmove(target, source, 2)
    elif nbytes == 1:
        target[0] = source[0]
    else:
        memmove(target, source, nbytes)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def copy_items(
    target: p_char, target_step: Size, source: p_char, source_step: Size, itemsize: Size, count: Size
) -> cython.void:
    # Packing every other item is common enough to be worth a loop that the C compiler can vectorise.
    if target_step == itemsize and source_step == 2 * itemsize:
        for i in range(count):
            memcpy(target + i * itemsize, source + 2 * i * itemsize, itemsize)
        return
    while count >= 8:
        for i in range(8):
            memcpy(target + i * target_step, source + i * source_step, itemsize)
        target, source, count = target + 8 * target_step, source + 8 * source_step, count - 8
    for i in range(count):
        memcpy(target + i * target_step, source + i * source_step, itemsize)


def copy_run(
    target: p_char, target_step: Size, source: p_char, source_step: Size, itemsize: Size, count: Size
) -> cython.void:
    if target_step == itemsize and source_step == itemsize:
        copy_bytes(target, source, count * itemsize)
    # With a constant size, the compiler turns memcpy into one load and one store.
    elif itemsize == 8:
        copy_items(target, target_step, source, source_step, 8, count)
    elif itemsize == 4:
        copy_items(target, target_step, source, source_step, 4, count)
    elif itemsize == 2:
        copy_items(target, target_step, source, source_step, 2, count)
    elif itemsize == 1:
        copy_items(target, target_step, source, source_step, 1, count)
    elif itemsize == 16:
        copy_items(target, target_step, source, source_step, 16, count)
    else:
        for i in range(count):
            memmove(target + i * target_step, source + i * source_step, itemsize)


def copy_alike(
    target: pointer[Span], target_data: p_char, source: pointer[Span], source_data: p_char, count: Size
) -> cython.bint:
    """Copy a whole matrix in a better order than C's, if one side is stored by columns. False if that is not so."""
    matrix: pointer[Span] = target if target.ndim == 2 else source
    if matrix.ndim != 2 or target.fields != NULL or count != matrix.shape[0] * matrix.shape[1]:
        return False
    rows: Size = matrix.shape[0]
    columns: Size = matrix.shape[1]
    size: Size = matrix.itemsize
    steps = declare(Size[2][2])
    for side in range(2):
        span: pointer[Span] = source if side else target
        if span.ndim == 0:
            steps[side][0], steps[side][1] = columns * size, size
        elif span.ndim == 2 and span.shape[0] == rows and span.shape[1] == columns:
            steps[side][0], steps[side][1] = span.strides[0], span.strides[1]
        else:
            return False
    if steps[0][0] != size and steps[1][0] != size:
        return False
    height: Size = rows if steps[0][0] == steps[1][0] else TILE
    top: Size = 0
    while top < rows:
        for column in range(columns):
            to: p_char = target_data + top * steps[0][0] + column * steps[0][1]
            origin: p_char = source_data + top * steps[1][0] + column * steps[1][1]
            copy_run(to, steps[0][0], origin, steps[1][0], size, min(height, rows - top))
        top += height
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def rows_after(cursor: pointer[Cursor], span: pointer[Span], run: Size) -> Size:
    """How many more runs as long as this one follow it at even steps."""
    if span.ndim == 0:
        return cursor.left
    if span.ndim == 1 or run != span.shape[span.ndim - 1]:
        return 0
    return span.shape[span.ndim - 2] - 1 - cursor.index[span.ndim - 2]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_rows(cursor: pointer[Cursor], span: pointer[Span], run: Size, rows: Size) -> Size:
    """Gives the step from one row to the next."""
    step: Size = span.strides[span.ndim - 2] if span.ndim else run * span.itemsize
    cursor.at += rows * step
    if span.ndim:
        cursor.index[span.ndim - 2] += rows
    return step


def copy(
    target: pointer[Span],
    target_data: p_char,
    target_first: Size,
    source: pointer[Span],
    source_data: p_char,
    source_first: Size,
    count: Size,
) -> cython.void:
    """Copy ``count`` items. Only contiguous spans may overlap."""
    size: Size = target.itemsize
    if target.ndim == 0 and source.ndim == 0:
        copy_bytes(target_data + target_first * size, source_data + source_first * size, count * size)
        return
    if target_first == 0 and source_first == 0 and copy_alike(target, target_data, source, source_data, count):
        return
    to = declare(Cursor)
    origin = declare(Cursor)
    seek(address(to), target, target_data, target_first)
    seek(address(origin), source, source_data, source_first)
    while count:
        run: Size = min(count, to.left, origin.left)
        field: pointer[Field] = target.fields
        rows: Size = min(rows_after(address(to), target, run), rows_after(address(origin), source, run))
        # Moving the cursors would take longer than copying a short row. So each row but the last counts as one item.
        if rows and run < count and field == NULL and to.step == origin.step == size:
            rows, written, read = min(rows, count // run - 1), to.at, origin.at
            to_step, step = skip_rows(address(to), target, run, rows), skip_rows(address(origin), source, run, rows)
            copy_run(written, to_step, read, step, run * size, rows)
            count -= rows * run
        if field == NULL:
            copy_run(to.at, to.step, origin.at, origin.step, size, run)
        while field != NULL and field.nbytes:
            copy_run(to.at + field.offset, to.step, origin.at + field.offset, origin.step, field.nbytes, run)
            field += 1
        advance(address(to), target, run)
        advance(address(origin), source, run)
        count -= run


def gather(packed: p_char, source: pointer[Span], source_data: p_char, first: Size, count: Size) -> cython.void:
    target = declare(Span)
    flat(address(target), packed, source.itemsize, count)
    copy(address(target), packed, 0, source, source_data, first, count)


def scatter(target: pointer[Span], target_data: p_char, first: Size, packed: p_char, count: Size) -> cython.void:
    source = declare(Span)
    flat(address(source), packed, target.itemsize, count)
    copy(target, target_data, first, address(source), packed, 0, count)
