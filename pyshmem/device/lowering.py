"""The machine code of one call in a kernel: it puts the arguments in C's terms, and passes on any exception."""

from collections.abc import Container
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from pyshmem.core.atomics import KINDS
from pyshmem.device.calls import ONE, RESULT, Call, Result
from pyshmem.device.refusals import CHOICES

SIZE, ADDRESS = cgutils.intp_t, cgutils.voidptr_t
NULL = ADDRESS(None)
WIDER_THAN_ANY = ir.IntType(128)
NUMBER = types.Number | types.Boolean
ARRAYS = ("signal", "ivar", "target", "source", "fetch")
ELEMENTS = ("value", "cond")


def symbol(entry: str) -> str:
    return f"pyshmem_device_{entry}"


def is_absent(kind: Any) -> bool:
    return isinstance(kind, types.NoneType) or (isinstance(kind, types.Omitted) and kind.value is None)


def word_of(parameters: Container[str]) -> str:
    """The array whose dtype a call's values and result have."""
    return next(name for name in ARRAYS if name in parameters)


class Site:
    """``arguments`` has the Numba type and the LLVM value of each parameter."""

    def __init__(self, context: Any, builder: Any, name: str, arguments: dict[str, tuple[Any, Any]]) -> None:
        self.context, self.builder, self.arguments = context, builder, arguments
        self.name = self.text(name)

    def lower(self, call: Call, result_type: Any) -> Any:
        builder, is_view = self.builder, call.result is Result.PEER_VIEW
        slot = cgutils.alloca_once(builder, ADDRESS if is_view else self.context.get_data_type(result_type))
        result = self.address(slot)
        with cgutils.ifnot(builder, self.shortcut(call.entry, result)):
            self.invoke(call.entry, *(result if name == RESULT else self.argument(name) for name in call.arguments))
        if is_view:
            return self.peer_view(builder.load(slot))
        return self.context.unpack_value(builder, result_type, slot)

    def shortcut(self, entry: str, result: Any) -> Any:
        """Try a transfer's quick way, and give whether it served."""
        if entry not in ("put", "get", "p", "g"):
            return cgutils.false_bit
        builder, word = self.builder, self.arguments[word_of(self.arguments)][0]
        kinds = [self.arguments[name][0] for name in ("target", "source") if name in self.arguments]
        alike = all(isinstance(kind, types.Array) and kind.dtype == word.dtype for kind in kinds)
        if not alike or not (word.mutable or entry == "g") or any(kind.ndim > 1 for kind in kinds[1:]):
            return cgutils.false_bit
        target, room = (result, SIZE(1)) if entry == "g" else self.run("target")
        source, count = (self.argument("value"), SIZE(1)) if entry == "p" else self.run("source")
        fits = builder.icmp_unsigned("==" if entry in ("p", "g") else "<=", count, room)
        if "size" in self.arguments and not is_absent(self.arguments["size"][0]):
            if isinstance(self.arguments["size"][0], types.Optional):
                return cgutils.false_bit
            held, count = count, self.integer(*self.arguments["size"])
            fits = builder.and_(builder.icmp_unsigned("<=", count, held), builder.icmp_unsigned("<=", count, room))
        nbytes = builder.select(fits, builder.mul(count, SIZE(as_dtype(word.dtype).itemsize)), SIZE(0))
        quick = "quick_put" if entry.startswith("p") else "quick_get"
        return cgutils.is_not_null(builder, self.call(quick, target, source, nbytes, self.argument("pe")))

    def run(self, name: str) -> tuple[Any, Any]:
        """The data of an array, and its number of items; or 0, unless they are plainly contiguous."""
        kind, value = self.arguments[name]
        array = self.context.make_array(kind)(self.context, self.builder, value)
        dense = cgutils.true_bit if kind.layout == "C" else self.builder.icmp_signed("==", array.nitems, SIZE(1))
        return self.address(array.data), self.builder.select(dense, array.nitems, SIZE(0))

    def call(self, entry: str, *values: Any) -> Any:
        prototype = ir.FunctionType(cgutils.int32_t, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, prototype, symbol(entry)), values)

    def invoke(self, entry: str, *arguments: Any) -> None:
        self.call("adopt")
        builder, status = self.builder, self.call(entry, self.name, *arguments)
        with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, status)):
            self.call("forward", SIZE(int("__numba_parfor_gufunc" in self.context.fndesc.qualname)))
            # Python's exception is set already, and wins. This one marks the path as a raise, without which Numba
            # keeps the atomic reference counting of every slice in the kernel.
            self.context.call_conv.set_static_user_exc(builder, SystemError)
            self.context.call_conv.return_exc(builder)

    def argument(self, name: str | int | None) -> Any:
        if not isinstance(name, str):
            return NULL if name is None else SIZE(int(name))
        if name == ONE:
            return self.element(name, types.intp, SIZE(1), word_of(self.arguments))
        kind, value = self.arguments[name]
        if is_absent(kind):
            return NULL
        if name in CHOICES:
            return self.choice(name, kind, value)
        if name in ELEMENTS:
            return self.element(name, kind, value, word_of(self.arguments))
        if isinstance(kind, types.Array):
            return self.view(kind, value)
        if name == "source":
            return self.scalar_view(self.arguments["target"][0].dtype, self.element(name, kind, value, "target"))
        if name != "size":
            return self.integer(kind, value)
        size = self.context.cast(self.builder, value, kind, types.Optional(types.intp))
        size = self.context.make_helper(self.builder, types.Optional(types.intp), size)
        return self.builder.select(cgutils.as_bool_bit(self.builder, size.valid), self.on_stack(size.data), NULL)

    def address(self, pointer: Any) -> Any:
        return self.builder.bitcast(pointer, ADDRESS)

    def on_stack(self, value: Any) -> Any:
        return self.address(cgutils.alloca_once_value(self.builder, value))

    def text(self, text: str) -> Any:
        """A C string. Equal ones share an address."""
        return self.context.insert_const_bytes(self.builder.module, text.encode(errors="replace") + b"\0")

    def integer(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Omitted):
            return SIZE(kind.value)
        return self.context.cast(self.builder, value, kind, types.intp)

    def described(self, kind: Any, is_scalar: bool, data: Any, *sizes: Any) -> Any:
        """A pointer to a ``View``; see records.pxd."""
        dtype = as_dtype(kind.dtype)
        family = KINDS.index(dtype.kind) if dtype.kind in "iuf" else len(KINDS)
        facts = (dtype.itemsize, family, kind.ndim, kind.layout == "C", kind.mutable, is_scalar)
        fields = [self.text(repr(np.lib.format.dtype_to_descr(dtype))), *(SIZE(int(fact)) for fact in facts)]
        label = f".pyshmem.form.{kind}.{is_scalar}"
        form = self.context.insert_unique_const(self.builder.module, label, ir.Constant.literal_struct(fields))
        return self.on_stack(cgutils.make_anonymous_struct(self.builder, [form, data, *sizes]))

    def view(self, kind: Any, value: Any) -> Any:
        array = self.context.make_array(kind)(self.context, self.builder, value)
        axes = [size for sizes in (array.shape, array.strides) for size in cgutils.unpack_tuple(self.builder, sizes)]
        return self.described(kind, False, array.data, array.nitems, *axes)

    def scalar_view(self, dtype: Any, data: Any) -> Any:
        return self.described(types.Array(dtype, 0, "C"), True, data, SIZE(1))

    def stored(self, kind: Any, value: Any) -> Any:
        return self.on_stack(self.context.get_value_as_data(self.builder, kind, value))

    def element(self, name: str, kind: Any, value: Any, array: str) -> Any:
        """A pointer to ``value`` as an element of the argument ``array``. Floats may round; integers must fit."""
        dtype = self.arguments[array][0].dtype
        kind = kind.dtype if isinstance(kind, types.EnumMember) else kind
        if isinstance(dtype, types.Integer | types.Boolean) and not isinstance(kind, types.Boolean) and kind != dtype:
            with cgutils.if_unlikely(self.builder, self.builder.not_(self.fits(kind, value, dtype))):
                given = self.scalar_view(kind, self.stored(kind, value))
                self.invoke("misfit", self.text(name), given, self.argument(array))
        return self.stored(dtype, self.context.cast(self.builder, value, kind, dtype))

    def fits(self, kind: Any, value: Any, dtype: Any) -> Any:
        builder = self.builder
        low, high = (0, 1) if isinstance(dtype, types.Boolean) else (dtype.minval, dtype.maxval)
        if isinstance(kind, types.Integer):
            wide = (builder.sext if kind.signed else builder.zext)(value, WIDER_THAN_ANY)
            return builder.icmp_unsigned("<=", builder.sub(wide, wide.type(low)), wide.type(high - low))
        floor = builder.call(builder.module.declare_intrinsic("llvm.floor", [value.type]), [value])
        above = builder.fcmp_ordered(">=", value, value.type(float(low)))
        below = builder.fcmp_ordered("<", value, value.type(float(high + 1)))
        return builder.and_(builder.and_(above, below), builder.fcmp_ordered("==", value, floor))

    def choice(self, name: str, kind: Any, value: Any) -> Any:
        """The code of a comparison or an operation. For a constant in its usual spelling LLVM works it out."""
        builder = self.builder
        kind = kind.dtype if isinstance(kind, types.EnumMember) else kind
        if isinstance(kind, types.UnicodeType):
            string = cgutils.create_struct_proxy(kind)(self.context, builder, value)
            given = [SIZE(0), string.data, builder.sext(string.kind, SIZE), string.length]
            matches = [(self.spells(string, key), code) for key, code in CHOICES[name].items() if isinstance(key, str)]
        else:
            given = [self.integer(kind, value), NULL, SIZE(0), SIZE(0)]
            numbers = {int(key): code for key, code in CHOICES[name].items() if isinstance(key, int)}
            matches = [(builder.icmp_signed("==", given[0], SIZE(key)), code) for key, code in numbers.items()]
        chosen = SIZE(-1)
        for match, code in matches:
            chosen = builder.select(match, SIZE(code), chosen)
        answer = cgutils.alloca_once_value(builder, chosen)
        with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, chosen)):
            self.invoke("choice", self.text(name), *given, answer)
        return builder.load(answer)

    def spells(self, string: Any, spelling: str) -> Any:
        builder = self.builder
        narrow = builder.icmp_signed("==", string.kind, string.kind.type(1))
        same = builder.and_(narrow, builder.icmp_signed("==", string.length, SIZE(len(spelling))))
        # Only a string of the right length is read.
        letters = builder.select(same, string.data, self.text(spelling))
        for at, letter in enumerate(spelling.encode()):
            found = builder.load(cgutils.gep_inbounds(builder, letters, at))
            same = builder.and_(same, builder.icmp_signed("==", found, found.type(letter)))
        return same

    def peer_view(self, data: Any) -> Any:
        """``target`` at the address ``data``, or None if that is NULL. It shares the owner, who keeps it mapped."""
        context, builder, (kind, value) = self.context, self.builder, self.arguments["target"]
        array = context.make_array(kind)(context, builder, value)
        array.data = builder.bitcast(data, array.data.type)
        view = builder.select(
            cgutils.is_null(builder, data),
            context.make_optional_none(builder, kind),
            context.make_optional_value(builder, kind, array._getvalue()),
        )
        context.nrt.incref(builder, types.Optional(kind), view)
        return view
