"""Be told of each access to an array's data, and of each statement and call, as Numba generates code for it.

Numba's own functions, such as ``np.sum``, are compiled in the same way, so their accesses are covered too.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, Protocol

import numba
from numba.core import base, caching, callconv, cgutils, ir, lowering, types
from numba.np import linalg, npyimpl
from numba.parfors import parfor, parfor_lowering

from pyshmem.platform.numba_internals import in_parallel_loop

NUMBA_FOLDER = os.path.join(os.path.dirname(numba.__file__), "")


class Listener(Protocol):
    """One for each function. It adds code through the ``builder`` that it is given."""

    line: str | None
    """The ``file:line`` being compiled; None in a function that is not the program's."""

    def access(self, builder: Any, address: Any, nbytes: Any, write: bool) -> None: ...

    def call(self, builder: Any) -> None: ...

    def start_parallel_loop(self, builder: Any) -> None: ...

    def start_chunk(self, builder: Any) -> None:
        """This is the body of a parallel loop, which each worker calls for its share."""

    def end_chunk(self, builder: Any) -> None: ...


def _before(owner: Any, name: str) -> Callable[[Callable[..., None]], None]:
    def install(hook: Callable[..., None]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def both(*args: Any, **kwargs: Any) -> Any:
            hook(*args, **kwargs)
            return original(*args, **kwargs)

        setattr(owner, name, both)

    return install


def _listener(builder: Any) -> Listener | None:
    return getattr(builder.function, "pyshmem_listener", None)


def _access(builder: Any, address: Any, nbytes: Any, write: bool) -> None:
    if listener := _listener(builder):
        listener.access(builder, address, nbytes, write)


def _item(context: Any, builder: Any, kind: Any, address: Any, write: bool) -> None:
    # To load a record, or an array inside one, is only to point at it.
    if write or not isinstance(kind, types.Record | types.NestedArray):
        _access(builder, address, cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind))), write)


def _block(builder: Any, dtype: Any, shape: Any, address: Any, write: bool) -> None:
    nbytes = functools.reduce(builder.mul, shape, cgutils.intp_t(dtype.bitwidth // 8))
    _access(builder, address, nbytes, write)


def listen(new_listener: Callable[[], Listener], cache_tag: object) -> None:
    """Code made from now on is cached apart from other code, under ``cache_tag``."""
    index_key = caching.Cache._index_key
    caching.Cache._index_key = lambda *arguments: (*index_key(*arguments), cache_tag)

    def enter(lower: Any, statement: Any) -> Listener:
        is_chunk = in_parallel_loop(lower)
        if (listener := _listener(lower.builder)) is None:
            listener = lower.builder.function.pyshmem_listener = new_listener()
            if is_chunk:
                listener.start_chunk(lower.builder)
        file = statement.loc.filename
        is_generated = file.startswith(NUMBA_FOLDER) or (is_chunk and file == "<string>")
        if not is_generated and not lower.fndesc.modname.startswith(("numba.", "pyshmem.")):
            listener.line = f"{file}:{statement.loc.line}"
        if is_chunk and isinstance(statement, ir.Return):
            listener.end_chunk(lower.builder)
        return listener

    _before(lowering.Lower, "lower_inst")(enter)  # type: ignore[arg-type]

    @_before(parfor_lowering.ParforLower, "lower_inst")
    def parallel_loop(lower: Any, statement: Any) -> None:
        if isinstance(statement, parfor.Parfor):
            enter(lower, statement).start_parallel_loop(lower.builder)

    @_before(callconv.CPUCallConv, "call_function")
    def call(convention: Any, builder: Any, *args: Any, **kwargs: Any) -> None:
        if listener := _listener(builder):
            listener.call(builder)

    _listen_to_items()
    _listen_to_blocks()


def _listen_to_items() -> None:
    @_before(base.BaseContext, "unpack_value")
    def load(context: Any, builder: Any, ty: Any, ptr: Any, align: Any = None) -> None:
        _item(context, builder, ty, ptr, False)

    @_before(base.BaseContext, "pack_value")
    def store(context: Any, builder: Any, ty: Any, value: Any, ptr: Any, align: Any = None) -> None:
        _item(context, builder, ty, ptr, True)

    @_before(npyimpl._ArrayHelper, "load_data")
    def load_operand(array: Any, indices: Any) -> None:
        _item(array.context, array.builder, array.base_type, array._load_effective_address(indices), False)

    @_before(npyimpl._ArrayHelper, "store_data")
    def store_result(array: Any, indices: Any, value: Any) -> None:
        _item(array.context, array.builder, array.base_type, array._load_effective_address(indices), True)


def _listen_to_blocks() -> None:
    @_before(cgutils, "_raw_memcpy")
    def copy(builder: Any, name: str, target: Any, source: Any, count: Any, itemsize: Any, align: Any) -> None:
        nbytes = builder.mul(count, count.type(itemsize) if isinstance(itemsize, int) else itemsize)
        _access(builder, source, nbytes, False)
        _access(builder, target, nbytes, True)

    # BLAS is given only contiguous arrays.
    @_before(linalg, "call_xxdot")
    def dot(context: Any, builder: Any, conjugate: bool, dtype: Any, n: Any, a: Any, b: Any, out: Any) -> None:
        for vector in (a, b):
            _block(builder, dtype, [n], vector, False)

    @_before(linalg, "call_xxgemv")
    def gemv(
        context: Any, builder: Any, transposed: bool, kind: Any, shape: Any, matrix: Any, v: Any, out: Any
    ) -> None:
        summed = int(transposed == (kind.layout == "C"))
        _block(builder, kind.dtype, shape, matrix, False)
        _block(builder, kind.dtype, [shape[summed]], v, False)
        _block(builder, kind.dtype, [shape[1 - summed]], out, True)

    @_before(linalg, "call_xxgemm")
    def gemm(context: Any, builder: Any, *operands: Any) -> None:
        for first in (0, 3, 6):
            kind, shape, data = operands[first : first + 3]
            _block(builder, kind.dtype, shape, data, first == 6)
