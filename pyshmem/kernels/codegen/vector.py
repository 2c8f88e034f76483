"""Arithmetic notation for LLVM values, so that a kernel reads as the formula that it computes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

F16, F32, F64 = ir.HalfType(), ir.FloatType(), ir.DoubleType()
I8, I16, I32, I64 = (ir.IntType(width) for width in (8, 16, 32, 64))
ADDRESS = I8.as_pointer()
_FLOAT_BITS = {F16: 16, F32: 32, F64: 64}


def bits_in(lane: Any) -> int:
    return _FLOAT_BITS.get(lane) or int(lane.width)


def _arithmetic(integer: str, floating: str = "") -> Callable[[Value, Value | float], Value]:
    def operate(self: Value, other: Value | float) -> Value:
        return self.apply(floating if self.is_float else integer, self.like(other).ir)

    return operate


def _comparison(relation: str) -> Callable[[Value, Value | float], Value]:
    def compare(self: Value, other: Value | float) -> Value:
        instruction = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return Value(self.builder, instruction(relation, self.ir, self.like(other).ir))

    return compare


class Value:
    """A vector, scalar or address. Integers are signed and wrap; any comparison with NaN is false."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.ir = builder, value
        self.lanes: int = getattr(value.type, "count", 0)
        self.lane = value.type.element if self.lanes else value.type
        self.is_float = self.lane in _FLOAT_BITS

    __add__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = _arithmetic("mul", "fmul")
    __truediv__ = _arithmetic("udiv", "fdiv")
    __and__ = _arithmetic("and_")
    __or__ = _arithmetic("or_")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")
    shift_in_zeros = _arithmetic("lshr")
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    equals = _comparison("==")

    def __invert__(self) -> Value:
        return self.like(-1).apply("xor", self.ir)

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def apply(self, instruction: str, *operands: Any) -> Value:
        return Value(self.builder, getattr(self.builder, instruction)(self.ir, *operands))

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        operands = [self.ir, *(self.like(other).ir for other in others)]
        signature = ir.FunctionType(self.ir.type, [self.ir.type] * len(operands))
        full_name = f"llvm.{name}.v{self.lanes}f{bits_in(self.lane)}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return Value(self.builder, self.builder.call(function, operands))

    def like(self, number: Value | float) -> Value:
        """``number`` in every lane of this type."""
        if isinstance(number, Value):
            return number
        constant = ir.Constant(self.lane, float(number) if self.is_float else number)
        return Value(self.builder, ir.Constant(self.ir.type, [constant] * self.lanes) if self.lanes else constant)

    def convert(self, instruction: str, lane: Any) -> Value:
        return self if lane == self.lane else self.apply(instruction, ir.VectorType(lane, self.lanes))

    def view(self, lane: Any) -> Value:
        return self.convert("bitcast", lane)

    def bits(self) -> Value:
        return self.view(ir.IntType(bits_in(self.lane)))

    def within(self, low: int, high: int) -> Value:
        """``low <= self < high``, in one addition and one signed comparison, which every vector unit has."""
        bottom = -(1 << (self.lane.width - 1))
        return self + (bottom - low) < bottom + high - low

    def select(self, chosen: Value, otherwise: Value | float) -> Value:
        return self.apply("select", chosen.ir, chosen.like(otherwise).ir)

    def replace(self, mask: Value, replacement: Value | float) -> Value:
        return mask.select(self.like(replacement), self)

    def at_most(self, limit: Value | float) -> Value:
        return self.replace(self > limit, limit)

    def clamp(self, low: float, high: float) -> Value:
        """NaN passes through."""
        return self.replace(self < low, low).at_most(high)

    def all(self) -> Value:
        return self.apply("bitcast", ir.IntType(self.lanes)).equals(-1)

    def split(self, count: int) -> list[Value]:
        lanes = self.lanes // count
        return [self.shuffle(self, range(start, start + lanes)) for start in range(0, self.lanes, lanes)]

    def shuffle(self, other: Value, picks: Iterable[int]) -> Value:
        indices = [I32(pick) for pick in picks]
        return self.apply("shuffle_vector", other.ir, ir.Constant(ir.VectorType(I32, len(indices)), indices))

    def offset(self, distance: Value | int) -> Value:
        """This address, ``distance`` bytes on."""
        return self.apply("gep", [distance.ir if isinstance(distance, Value) else I64(distance)])

    def load(self, lane: Any, lanes: int = 0) -> Value:
        kind = ir.VectorType(lane, lanes) if lanes else lane
        return Value(self.builder, self.builder.load(self.builder.bitcast(self.ir, kind.as_pointer()), align=1))

    def store(self, value: Value) -> None:
        self.builder.store(value.ir, self.builder.bitcast(self.ir, value.ir.type.as_pointer()), align=1)

    def prefetch(self) -> None:
        """Starts to load this address into the cache. It need not be valid."""
        signature = ir.FunctionType(ir.VoidType(), [ADDRESS, I32, I32, I32])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(function, [self.ir, I32(0), I32(3), I32(1)])

    def stream(self, value: Value, alignment: int) -> None:
        """A store that goes past the caches. Follow the last one with ``fence``."""
        store = self.builder.store(value.ir, self.builder.bitcast(self.ir, value.ir.type.as_pointer()), align=alignment)
        store.set_metadata("nontemporal", self.builder.module.add_metadata([I32(1)]))


class Variable:
    """A value that branches and loops can assign."""

    def __init__(self, initial: Value) -> None:
        self._builder, self._type = initial.builder, initial.ir.type
        self._slot = self._new_slot()
        self.set(initial)

    def _new_slot(self) -> Any:
        with self._builder.goto_entry_block():
            return self._builder.alloca(self._type)

    def set(self, value: Value) -> None:
        self._builder.store(value.ir, self._slot)

    def get(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    def delayed(self) -> Value:
        """The value that it had here in the loop's previous round."""
        slot = self._new_slot()
        earlier = self._builder.load(slot)
        self._builder.store(self.get().ir, slot)
        return Value(self._builder, earlier)


def choose(usual: Value, then: Callable[[], list[Value]], otherwise: Callable[[], list[Value]]) -> list[Value]:
    """``then() if usual else otherwise()``, which computes only one of the two."""
    with usual.builder.if_else(usual.ir, likely=True) as (first, second):
        with first:
            results = [Variable(value) for value in then()]
        with second:
            for result, value in zip(results, otherwise(), strict=True):
                result.set(value)
    return [result.get() for result in results]


@contextmanager
def define(module: Any, symbol: str, parameters: list[Any]) -> Iterator[list[Value]]:
    """Defines a C function that returns nothing, and yields its arguments."""
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), parameters), symbol)
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    yield [Value(builder, argument) for argument in function.args]
    builder.ret_void()


@contextmanager
def loop(start: Value | int, stop: Value, step: Value | int) -> Iterator[Value]:
    """``for index in range(start, stop, step)``, left as written: unrolling vector code only slows compilation."""
    builder = stop.builder
    index = Variable(stop.like(start))
    with loop_while(builder, lambda: index.get() < stop):
        yield index.get()
        index.set(index.get() + step)


def _no_unrolling(module: Any) -> Any:
    option = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, option)  # LLVM wants a loop's node to start with itself
    return node


@contextmanager
def loop_while(builder: Any, condition: Callable[[], Value]) -> Iterator[None]:
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().ir, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test).set_metadata("llvm.loop", _no_unrolling(builder.module))
    builder.position_at_end(end)
