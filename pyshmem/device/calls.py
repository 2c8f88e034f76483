"""The calls that work in a kernel, and how each reaches its compiled function."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from pyshmem import device
from pyshmem.core.atomics import OPS
from pyshmem.device.collectives import PATTERNS
from pyshmem.device.entries import DIRECTIONS, QUORUMS
from pyshmem.device.refusals import CHOICES
from pyshmem.onesided.constants import AMO

COLLECTIVE = "collectives.collective"
SCATTER = "entries.scatter"


class Result(enum.Enum):
    NOTHING = enum.auto()
    INTEGER = enum.auto()
    TRUTH = enum.auto()
    ELEMENT = enum.auto()
    PEER_VIEW = enum.auto()
    INDEX = enum.auto()
    """Or None."""
    INDICES = enum.auto()
    OUT = enum.auto()
    """The argument ``out``, or a new array in its place."""


class Call(NamedTuple):
    entry: str
    """The module and the function."""
    arguments: tuple[str | int | None, ...]
    """What follows the call's name: each is the name of a parameter, ``RESULT``, ``ONE``, a constant or NULL."""
    result: Result = Result.NOTHING

    def table_for(self, parameter: str) -> str | None:
        """The key in ``CHOICES``, for a parameter that names an operation."""
        if parameter == "op" and self.entry in (COLLECTIVE, SCATTER):
            return "reduction" if self.entry == COLLECTIVE else "scatter"
        return parameter if parameter in CHOICES else None


RESULT = "result"
ONE = "one"
"""The number 1, as an element."""
TRANSFER = ("target", "source", "pe", "size")
ON_TEAM = ("target", "source", "size", "team")
STRIDED = ("target", "source", "pe", "tst", "sst", "size")
CONDITION = ("cmp", "value")
SET, FETCH, SWAP, COMPARE_SWAP, ADD = map(OPS.index, ("set", "fetch", "swap", "compare_swap", "add"))
AND, OR, XOR = map(OPS.index, ("and", "or", "xor"))
PUT, GET = DIRECTIONS
ALL, ANY, SOME = QUORUMS

CALLS: dict[Callable[..., Any], Call] = {
    device.my_pe: Call("entries.my_pe", (RESULT,), Result.INTEGER),
    device.n_pes: Call("entries.n_pes", (RESULT,), Result.INTEGER),
    device.team_my_pe: Call("entries.team_my_pe", ("team", RESULT), Result.INTEGER),
    device.team_n_pes: Call("entries.team_n_pes", ("team", RESULT), Result.INTEGER),
    device.team_pe_mapping: Call("entries.team_pe_mapping", ("team", "pe", RESULT), Result.INTEGER),
    device.team_translate_pe: Call(
        "entries.team_translate_pe", ("src_team", "src_pe", "dest_team", RESULT), Result.INTEGER
    ),
    device.put: Call("entries.put", (*TRANSFER, False)),
    device.put_nbi: Call("entries.put", (*TRANSFER, True)),
    device.get: Call("entries.get", (*TRANSFER, False)),
    device.get_nbi: Call("entries.get", (*TRANSFER, True)),
    device.iput: Call("entries.strided", (PUT, *STRIDED)),
    device.iget: Call("entries.strided", (GET, *STRIDED)),
    device.p: Call("entries.p", ("target", "value", "pe")),
    device.g: Call("entries.g", ("source", "pe", RESULT), Result.ELEMENT),
    device.gather: Call("entries.gather", ("source", "indices", "pes", "out"), Result.OUT),
    device.scatter: Call(SCATTER, ("target", "indices", "values", "pes", "op")),
    device.ptr: Call("entries.ptr", ("target", "pe", RESULT), Result.PEER_VIEW),
    device.put_signal: Call("entries.put_signal", (*TRANSFER, False, "signal", "value", "sigop")),
    device.put_signal_nbi: Call("entries.put_signal", (*TRANSFER, True, "signal", "value", "sigop")),
    device.signal_set: Call("entries.signal_update", (SET, "signal", "value", "pe")),
    device.signal_add: Call("entries.signal_update", (ADD, "signal", "value", "pe")),
    device.signal_fetch: Call("entries.signal_fetch", ("signal", RESULT), Result.ELEMENT),
    device.signal_wait_until: Call("waits.one_word", ("signal", *CONDITION, True, RESULT, None), Result.ELEMENT),
    device.wait_until: Call("waits.one_word", ("ivar", *CONDITION, True, None, None)),
    device.test: Call("waits.one_word", ("ivar", *CONDITION, False, None, RESULT), Result.TRUTH),
    device.fence: Call("entries.fence", ()),
    device.quiet: Call("entries.quiet", ()),
    device.barrier_all: Call("entries.synchronize", (device.TEAM_WORLD, True)),
    device.barrier: Call("entries.synchronize", ("team", True)),
    device.sync: Call("entries.synchronize", ("team", False)),
    device.broadcast: Call(COLLECTIVE, (PATTERNS["broadcast"], *ON_TEAM, "root")),
    device.fcollect: Call(COLLECTIVE, (PATTERNS["fcollect"], *ON_TEAM, 0)),
    device.alltoall: Call(COLLECTIVE, (PATTERNS["alltoall"], *ON_TEAM, 0)),
    device.reduce: Call(COLLECTIVE, (PATTERNS["reduce"], *ON_TEAM, "op")),
}

for reduction, code in CHOICES["reduction"].items():
    CALLS[getattr(device, f"{reduction}_reduce")] = Call(COLLECTIVE, (PATTERNS["reduce"], *ON_TEAM, code))

for word, quorum, result in (("all", ALL, Result.TRUTH), ("any", ANY, Result.INDEX), ("some", SOME, Result.INDICES)):
    for suffix, values in (("", ("value", None)), ("_vector", (None, "values"))):
        shared = ("ivars", "cmp", *values, "status", quorum)
        test = Call("waits.many_words", (*shared, False, RESULT), result)
        wait = (
            Call(test.entry, (*shared, True, None))
            if quorum == ALL
            else Call(test.entry, (*shared, True, RESULT), result)
        )
        CALLS[getattr(device, f"test_{word}{suffix}")] = test
        CALLS[getattr(device, f"wait_until_{word}{suffix}")] = wait

# The names of the form that drops the old value and of the one that gives it; the operation; its operands.
ATOMICS = (
    ("set", "swap", SET, ("target", None, "value")),
    (None, "fetch", FETCH, ("source", None, None)),
    (None, "compare_swap", COMPARE_SWAP, ("target", "cond", "value")),
    ("inc", "fetch_inc", CHOICES["op"][AMO.INC], ("target", None, None)),
    ("add", "fetch_add", ADD, ("target", None, "value")),
    ("and", "fetch_and", AND, ("target", None, "value")),
    ("or", "fetch_or", OR, ("target", None, "value")),
    ("xor", "fetch_xor", XOR, ("target", None, "value")),
    ("op", "fetch_op", "op", ("target", None, "value")),
)
for dropping, fetching, op, operands in ATOMICS:
    rest = (*operands, ONE, "pe")
    if dropping:
        CALLS[getattr(device, f"atomic_{dropping}")] = Call("entries.atomic", (op, None, *rest, None))
    CALLS[getattr(device, f"atomic_{fetching}")] = Call("entries.atomic", (op, None, *rest, RESULT), Result.ELEMENT)
    CALLS[getattr(device, f"atomic_{fetching}_nbi")] = Call("entries.atomic", (op, "fetch", *rest, None))
