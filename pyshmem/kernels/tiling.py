# cython: boundscheck=False, wraparound=False
"""Plans a transpose: reduces it to a batch of matrices of cells, then picks the compiled variant and the tiles."""

import cython
from cython.cimports.libc.stdlib import free, labs, malloc
from cython.cimports.pyshmem.core.spans import advance, merge_axes, seek, sort_axes
from cython.cimports.pyshmem.core.structs import Cursor, Size, Span
from cython.cimports.pyshmem.kernels.structs import (
    Axis,
    Geometry,
    Method,
    Platform,
    Tiling,
    TransposeKernel,
    leading_zeros,
)
from cython.cimports.pyshmem.kernels.views import platform, read_platform

_METHOD_NAMES = ("square", "narrow", "short", "tiny", "single", "double", "spilled", "long", "streamed")
_GROUP_BYTES = cython.declare(Size, 16)
_LINE_BYTES = cython.declare(Size, 64)
_PAGE_BYTES = cython.declare(Size, 4096)
_TINY_SIDE = cython.declare(Size, 7)
_CACHE_WAYS = cython.declare(Size, 8)
_SHORTEST_STREAM_BYTES = cython.declare(Size, 1024)

_kernels = cython.declare(TransposeKernel[9 * 7 * 129])  # by method, log2(piece), and the block side that varies


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _log2(number: Size) -> Size:
    """Rounded down."""
    return 63 - leading_zeros(number)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_axis(layouts: cython.pointer[Span], axis: Size) -> Axis:
    """Removes an axis from both layouts. Where none is left, gives one of length 1."""
    if layouts.ndim == 0:
        return Axis(1, 0, 0)
    taken: Axis = Axis(layouts.shape[axis], layouts[1].strides[axis], layouts.strides[axis])
    for side in range(2):
        span: cython.pointer[Span] = layouts + side
        span.ndim -= 1
        for at in range(axis, span.ndim):
            span.shape[at], span.strides[at] = span.shape[at + 1], span.strides[at + 1]
    return taken


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce(layouts: cython.pointer[Span], itemsize: Size, tiling: cython.pointer[Tiling]) -> cython.void:
    """A cell is contiguous in both arrays. Cells of one column are nearest in the result, of one row in the source."""
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    sort_axes(layouts + 1, layouts)
    sort_axes(layouts, layouts)
    merge_axes(layouts, 2)
    geometry.cell = itemsize
    if layouts.ndim and layouts[0].strides[layouts.ndim - 1] == layouts[1].strides[layouts.ndim - 1] == itemsize:
        geometry.cell *= _take_axis(layouts, layouts.ndim - 1).length
    geometry.rows = _take_axis(layouts, layouts.ndim - 1)
    nearest: Size = 0
    for axis in range(layouts.ndim):
        if labs(layouts[1].strides[axis]) <= labs(layouts[1].strides[nearest]):
            nearest = axis
    geometry.columns = _take_axis(layouts, nearest)
    geometry.batches = _take_axis(layouts, layouts.ndim - 1)
    tiling.repeats = 1
    for axis in range(layouts.ndim):
        tiling.repeats *= layouts.shape[axis]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_registers(tiling: cython.pointer[Tiling], vector_bytes: Size) -> cython.bint:
    """Picks a way to shuffle blocks of cells in registers, if the matrices allow one."""
    rows, columns, cell = tiling.geometry.rows, tiling.geometry.columns, tiling.geometry.cell
    if cell >= _GROUP_BYTES or cell & (cell - 1) or rows.out != cell or columns.src != cell:
        return False
    side: Size = _GROUP_BYTES >> _log2(cell)
    widest: Size = vector_bytes >> _log2(cell)
    shorter: Size = min(rows.length, columns.length)
    tiling.piece = cell
    if tiling.geometry.batches.length >= 16 and max(rows.length, columns.length) <= _TINY_SIDE:
        tiling.method, tiling.block_rows, tiling.block_columns = Method.TINY, rows.length, columns.length
    elif rows.length < max(side, min(widest, 8)) and columns.length >= 2 * widest and columns.out == rows.length * cell:
        tiling.method, tiling.block_rows, tiling.block_columns = Method.SHORT, rows.length, 2 * widest
    elif shorter >= side:
        tiling.method, tiling.block_columns = Method.SQUARE, side
        tiling.block_rows = widest if rows.length >= widest else side
    elif rows.length >= 2 * widest and rows.src == columns.length * cell:
        tiling.method, tiling.block_rows, tiling.block_columns = Method.NARROW, 2 * widest, columns.length
    elif shorter >= 4:  # squares that fill only part of a register
        tiling.method = Method.SQUARE
        tiling.block_rows = tiling.block_columns = 1 << _log2(shorter)
    else:
        return False
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_cells(tiling: cython.pointer[Tiling], vector_bytes: Size) -> cython.void:
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    cell, rows = geometry.cell, geometry.rows.length
    tiling.piece = min(1 << _log2(min(cell, _LINE_BYTES)), vector_bytes)
    tiling.method = (
        Method.SINGLE if cell == tiling.piece else Method.DOUBLE if cell <= 2 * tiling.piece else Method.LONG
    )
    tiling.block_rows, tiling.block_columns = 1 if tiling.method == Method.LONG else min(rows, 4), 1
    # Spilling reads and writes past a cell, so the next one must follow it in both arrays.
    packed: cython.bint = geometry.rows.out == geometry.columns.src == cell and geometry.rows.src >= cell
    if tiling.method == Method.DOUBLE and cell < min(2 * tiling.piece, vector_bytes) and packed and rows >= 16:
        tiling.method, tiling.block_rows = Method.SPILLED, 16


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_tiles(tiling: cython.pointer[Tiling], machine: cython.pointer[Platform], total_bytes: Size) -> cython.void:
    """A tile is a band of few rows, read from left to right, so that the CPU's prefetcher can follow each row."""
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    rows, columns, cell = geometry.rows, geometry.columns, geometry.cell
    row_bytes: Size = columns.length * cell
    in_cache: cython.bint = total_bytes <= 2 * machine.l2_bytes
    band: Size = max(_CACHE_WAYS, (2 * _LINE_BYTES if in_cache else _LINE_BYTES // 2) >> _log2(cell))
    if row_bytes <= 4 * _LINE_BYTES:  # rows this short are all one stream
        band = max(band, machine.l1_bytes >> _log2(8 * row_bytes))
    elif cell == 1:
        band = max(band, _LINE_BYTES)
    elif not in_cache and _LINE_BYTES <= cell <= 2 * _LINE_BYTES:
        band *= 2
    if (
        cell == 8 and rows.length <= 4 * _CACHE_WAYS and rows.src % _PAGE_BYTES
    ):  # few rows, in different sets: one pass will do
        band = max(band, rows.length)
    geometry.tile_rows = max(band, tiling.block_rows)
    # Each column keeps a line of the result half written until the next band; together they get a part of L2.
    geometry.tile_columns = max(1 << _log2(machine.l2_bytes // (8 * _LINE_BYTES)), tiling.block_columns)

    tiling.stage_rows = tiling.stage_columns = 0
    if total_bytes < machine.stream_from_bytes:
        return
    if cell >= _SHORTEST_STREAM_BYTES:
        tiling.method, tiling.piece = Method.STREAMED, _LINE_BYTES
        tiling.block_rows, geometry.tile_rows = 1, 2
    elif tiling.method == Method.SQUARE and columns.out % _SHORTEST_STREAM_BYTES == 0:
        # At such strides those half-written lines evict one another, so whole runs are built in a buffer first.
        stage_rows: Size = _SHORTEST_STREAM_BYTES // cell
        stage_columns: Size = machine.l2_bytes // 2 // _SHORTEST_STREAM_BYTES
        if rows.length >= stage_rows and columns.length >= stage_columns >= 2 * tiling.block_columns:
            tiling.stage_rows, tiling.stage_columns = stage_rows, stage_columns


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def choose_tiling(
    layouts: cython.pointer[Span], itemsize: cython.Py_ssize_t, tiling: cython.pointer[Tiling]
) -> cython.int:
    """``layouts`` are the result's and the permuted source's, with no length 0. They keep the axes left over."""
    read_platform()
    machine: cython.pointer[Platform] = platform()
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    _reduce(layouts, itemsize, tiling)
    if not _choose_registers(tiling, machine.vector_bytes):
        _choose_cells(tiling, machine.vector_bytes)
    size: Size = tiling.repeats * geometry.batches.length * geometry.rows.length * geometry.columns.length
    _choose_tiles(tiling, machine, size * geometry.cell)
    return 0


@cython.cfunc
def variant_of(tiling: cython.pointer[Tiling]) -> tuple:
    return _METHOD_NAMES[tiling.method], tiling.piece, tiling.block_rows, tiling.block_columns


@cython.cfunc
@cython.with_gil
@cython.exceptval(-1, check=False)
def _load_kernel(tiling: cython.pointer[Tiling], kernel: cython.pointer[TransposeKernel]) -> cython.int:
    from pyshmem.kernels.codegen.compiler import kernel_address
    from pyshmem.kernels.codegen.transpose import emit_transpose

    address: cython.size_t = kernel_address(emit_transpose, *variant_of(tiling))
    kernel[0] = cython.cast(TransposeKernel, address)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _run_kernel(tiling: cython.pointer[Tiling], src: cython.p_char, out: cython.p_char) -> cython.int:
    side: Size = tiling.block_columns if tiling.method == Method.NARROW else tiling.block_rows
    if tiling.method == Method.TINY:
        side += (_TINY_SIDE + 1) * tiling.block_columns
    number: Size = (tiling.method * 7 + _log2(tiling.piece)) * 129 + side
    if _kernels[number] == cython.NULL:
        _load_kernel(tiling, _kernels + number)
    _kernels[number](src, out, cython.address(tiling.geometry))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _part(length: Size, start: Size, usual: Size) -> Size:
    """The last part takes in what would be left over, so that none is smaller than a block."""
    return usual if length - start >= usual + usual // 2 else length - start


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _run_staged(
    tiling: cython.pointer[Tiling], src: cython.p_char, out: cython.p_char, buffer: cython.p_char
) -> cython.int:
    """Transposes one matrix, part by part, into the buffer, and streams it from there."""
    rows, columns, cell = tiling.geometry.rows, tiling.geometry.columns, tiling.geometry.cell
    fill: Tiling = tiling[0]
    fill.geometry.batches.length = 1
    drain: Tiling = fill
    drain.method, drain.piece, drain.block_rows, drain.block_columns = Method.STREAMED, _LINE_BYTES, 1, 1
    drain.geometry.rows.length = 1
    top: Size = 0
    while top < rows.length:
        height: Size = _part(rows.length, top, tiling.stage_rows)
        pitch: Size = (height * cell // _LINE_BYTES + 1 | 1) * _LINE_BYTES  # an odd number of lines uses every set
        left: Size = 0
        while left < columns.length:
            width: Size = _part(columns.length, left, tiling.stage_columns)
            fill.geometry.rows.length, fill.geometry.columns = height, Axis(width, cell, pitch)
            drain.geometry.cell, drain.geometry.columns = height * cell, Axis(width, pitch, columns.out)
            _run_kernel(cython.address(fill), src + top * rows.src + left * cell, buffer)
            _run_kernel(cython.address(drain), buffer, out + left * columns.out + top * cell)
            left += width
        top += height
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def run_tiling(tiling: cython.pointer[Tiling], layouts: cython.pointer[Span]) -> cython.int:
    """Once for each place along the axes that ``choose_tiling`` left over."""
    batches = tiling.geometry.batches
    cursors = cython.declare(Cursor[2])
    for side in range(2):
        seek(cursors + side, layouts + side, layouts[side].data, 0)
    buffer: cython.p_char = cython.NULL
    if tiling.stage_rows:  # with room for the largest parts
        buffer = cython.cast(cython.p_char, malloc(4 * tiling.stage_columns * _SHORTEST_STREAM_BYTES))
    try:
        for _ in range(tiling.repeats):
            out, src = cursors[0].at, cursors[1].at
            if buffer == cython.NULL:
                _run_kernel(tiling, src, out)
            else:
                aligned: cython.p_char = buffer + (-cython.cast(cython.size_t, buffer) & (_LINE_BYTES - 1))
                for batch in range(batches.length):
                    _run_staged(tiling, src + batch * batches.src, out + batch * batches.out, aligned)
            for side in range(2):
                advance(cursors + side, layouts + side, 1)
    finally:
        free(buffer)
    return 0
