"""The machine code that describes a kernel's array as an ``Operand``, the struct that the host's checks take."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from pyshmem.core import elements

SIZE, INT, ADDRESS = cgutils.intp_t, cgutils.int32_t, cgutils.voidptr_t
NULL = ADDRESS(None)
AXES = ir.ArrayType(SIZE, 64)

# As in core/structs.pxd.
SPAN = {
    "data": ADDRESS, "owner": ADDRESS, "itemsize": SIZE, "count": SIZE, "fields": ADDRESS, "ndim": INT,
    "shape": AXES, "strides": AXES,
}  # fmt: skip
OPERAND = {
    "element": ADDRESS, "rank": SIZE, "lengths": ADDRESS, "block_low": ADDRESS, "block_high": ADDRESS,
    "freed": INT, "writable": INT, "scalar": INT, **SPAN,
}  # fmt: skip


def symbol(entry: str) -> str:
    return f"pyshmem_device_{entry.replace('.', '_')}"


def call(builder: Any, entry: str, *values: Any, result: Any = INT) -> Any:
    """Call one of our compiled functions. Cached code names it, and holds no address."""
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol(entry)), values)


def on_stack(builder: Any, value: Any) -> Any:
    return builder.bitcast(cgutils.alloca_once_value(builder, value), ADDRESS)


def constant(context: Any, module: Any, label: str, *members: Any) -> Any:
    return context.insert_unique_const(module, f".pyshmem.{label}", ir.Constant.literal_struct(members)).bitcast(
        ADDRESS
    )


class Operand:
    """One operand of one call. What its type tells is stored once, on entry to the kernel, and not in its loops."""

    def __init__(self, context: Any, builder: Any, kind: Any, is_scalar: bool = False) -> None:
        self.builder = builder
        module = builder.module
        fingerprint, itemsize, family, number, name, runs = elements.facts(as_dtype(kind.dtype))
        self.has_gaps = runs is not None
        sizes = [SIZE(size) for run in [*(runs or ()), (0, 0)] for size in run]
        self.fields = fields = constant(context, module, f"fields.{fingerprint}", *sizes) if self.has_gaps else NULL
        text = context.insert_const_bytes(module, name + b"\0")
        members = SIZE(fingerprint), SIZE(itemsize), INT(family), INT(number), text, fields
        element = constant(context, module, f"element.{fingerprint}", *members)
        with builder.goto_entry_block():
            self.struct = builder.alloca(ir.LiteralStructType(OPERAND.values()))
            self.store(element=element, rank=kind.ndim, writable=kind.mutable, scalar=is_scalar)
            self.store(block_low=NULL, block_high=NULL, freed=False, owner=NULL, itemsize=itemsize)

    def member(self, name: str) -> Any:
        return cgutils.gep_inbounds(self.builder, self.struct, 0, list(OPERAND).index(name))

    def store(self, **members: Any) -> None:
        for name, value in members.items():
            self.builder.store(OPERAND[name](int(value)) if isinstance(value, int) else value, self.member(name))

    def address(self) -> Any:
        return self.builder.bitcast(self.struct, ADDRESS)


def of_array(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    operand = Operand(context, builder, kind)
    # The checks may cut the span, so these are stored anew for each call.
    operand.store(data=builder.bitcast(array.data, ADDRESS), count=array.nitems, fields=operand.fields, ndim=0)
    if kind.ndim > 1:
        operand.store(lengths=on_stack(builder, array.shape))
    if kind.layout != "C" or operand.has_gaps:
        with builder.if_then(builder.icmp_signed(">", array.nitems, SIZE(0 if operand.has_gaps else 1))):
            span = builder.bitcast(operand.member("data"), ADDRESS)
            axes = on_stack(builder, array.shape), on_stack(builder, array.strides)
            call(builder, "spans.reshape", span, INT(kind.ndim), *axes, result=ir.VoidType())
    if not kind.mutable:
        call(builder, "entries.find_block", operand.address(), builder.bitcast(array.parent, ADDRESS))
    return operand.address()


def of_scalar(context: Any, builder: Any, dtype: Any, data: Any) -> Any:
    operand = Operand(context, builder, types.Array(dtype, 0, "C"), is_scalar=True)
    operand.store(data=data, count=1, fields=operand.fields, ndim=0)
    return operand.address()
