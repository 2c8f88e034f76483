# cython: boundscheck=False, wraparound=False, infer_types=True
"""Plans a transpose: reduces it to a batch of matrices of cells, then picks the compiled variant and the tiles."""

import cython
from cython.cimports.libc.stdlib import labs
from cython.cimports.numpy import npy_intp
from cython.cimports.pyshmem.kernels.structs import Axis, Geometry, Layout, Method, Platform, Tiling, TransposeKernel
from cython.cimports.pyshmem.kernels.views import merge_axes, platform, read_platform, sort_axes

_METHOD_NAMES = ("square", "narrow", "short", "single", "double", "long", "staged", "streamed")
_GROUP_BYTES = cython.declare(npy_intp, 16)
_LINE_BYTES = cython.declare(npy_intp, 64)

_kernels = cython.declare(TransposeKernel[8 * 7 * 129])  # by method, log2(piece), and the block side that varies


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _log2(number: npy_intp) -> npy_intp:
    """Rounded down."""
    log: npy_intp = 0
    while number >> (log + 1):
        log += 1
    return log


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_axis(layouts: cython.pointer[Layout], axis: npy_intp) -> Axis:
    """Removes an axis from both layouts. Where none is left, gives one of length 1."""
    if layouts.ndim == 0:
        return Axis(1, 0, 0)
    taken: Axis = Axis(layouts.shape[axis], layouts[1].strides[axis], layouts.strides[axis])
    layouts.ndim -= 1
    for at in range(axis, layouts.ndim):
        layouts.shape[at] = layouts.shape[at + 1]
        layouts[0].strides[at], layouts[1].strides[at] = layouts[0].strides[at + 1], layouts[1].strides[at + 1]
    return taken


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce(layouts: cython.pointer[Layout], itemsize: npy_intp, tiling: cython.pointer[Tiling]) -> cython.void:
    """A cell is contiguous in both arrays. Cells of one column are nearest in the result, of one row in the source."""
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    sort_axes(layouts, 2)
    merge_axes(layouts, 2)
    geometry.cell = itemsize
    if layouts.ndim and layouts[0].strides[layouts.ndim - 1] == layouts[1].strides[layouts.ndim - 1] == itemsize:
        geometry.cell *= _take_axis(layouts, layouts.ndim - 1).length
    geometry.rows = _take_axis(layouts, layouts.ndim - 1)
    nearest: npy_intp = 0
    for axis in range(layouts.ndim):
        if labs(layouts[1].strides[axis]) <= labs(layouts[1].strides[nearest]):
            nearest = axis
    geometry.columns = _take_axis(layouts, nearest)
    geometry.batches = _take_axis(layouts, layouts.ndim - 1)
    tiling.outer = _take_axis(layouts, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_registers(tiling: cython.pointer[Tiling], vector_bytes: npy_intp) -> cython.bint:
    """Picks a way to shuffle blocks of cells in registers, if the matrices allow one."""
    rows, columns, cell = tiling.geometry.rows, tiling.geometry.columns, tiling.geometry.cell
    if cell >= _GROUP_BYTES or cell & (cell - 1) or rows.out != cell or columns.src != cell:
        return False
    side: npy_intp = _GROUP_BYTES >> _log2(cell)
    widest: npy_intp = vector_bytes >> _log2(cell)
    tiling.piece = cell
    if rows.length >= side and columns.length >= side:
        tiling.method, tiling.block_columns = Method.SQUARE, side
        tiling.block_rows = widest if rows.length >= widest else side
    elif rows.length >= 2 * widest and rows.src == columns.length * cell:
        tiling.method, tiling.block_rows, tiling.block_columns = Method.NARROW, 2 * widest, columns.length
    elif columns.length >= 2 * widest and columns.out == rows.length * cell:
        tiling.method, tiling.block_rows, tiling.block_columns = Method.SHORT, rows.length, 2 * widest
    else:
        return False
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_cells(tiling: cython.pointer[Tiling], vector_bytes: npy_intp) -> cython.void:
    cell, rows = tiling.geometry.cell, tiling.geometry.rows.length
    tiling.piece = min(1 << _log2(min(cell, _LINE_BYTES)), vector_bytes)
    tiling.method = (
        Method.SINGLE if cell == tiling.piece else Method.DOUBLE if cell <= 2 * tiling.piece else Method.LONG
    )
    tiling.block_rows, tiling.block_columns = 1 if tiling.method == Method.LONG else min(rows, 4), 1


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def choose_tiling(
    layouts: cython.pointer[Layout], itemsize: cython.Py_ssize_t, fresh_out: cython.bint, tiling: cython.pointer[Tiling]
) -> cython.int:
    """``layouts`` are the result's and the permuted source's, with up to four axes and no length 0. It uses them up."""
    read_platform()
    machine: cython.pointer[Platform] = platform()
    geometry: cython.pointer[Geometry] = cython.address(tiling.geometry)
    _reduce(layouts, itemsize, tiling)
    if not _choose_registers(tiling, machine.vector_bytes):
        _choose_cells(tiling, machine.vector_bytes)
    geometry.tile_rows = max(64, tiling.block_rows)
    geometry.tile_columns = max(64, tiling.block_columns)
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
def find_kernel(tiling: cython.pointer[Tiling]) -> cython.int:
    side: npy_intp = tiling.block_columns if tiling.method == Method.NARROW else tiling.block_rows
    kernel: cython.pointer[TransposeKernel] = _kernels + (tiling.method * 7 + _log2(tiling.piece)) * 129 + side
    if kernel[0] == cython.NULL:
        _load_kernel(tiling, kernel)
    tiling.kernel = kernel[0]
    return 0
