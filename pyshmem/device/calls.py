"""The calls that work in a kernel, and how each reaches its function in ``entries``."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from pyshmem import device
from pyshmem.core.atomics import OPS
from pyshmem.device.refusals import CHOICES
from pyshmem.onesided.constants import AMO


class Result(enum.Enum):
    NOTHING = enum.auto()
    INTEGER = enum.auto()
    TRUTH = enum.auto()
    ELEMENT = enum.auto()
    PEER_VIEW = enum.auto()


class Call(NamedTuple):
    entry: str
    arguments: tuple[str | int | None, ...]
    """What follows the call's name: each is the name of a parameter, ``RESULT``, ``ONE``, a constant or NULL."""
    result: Result = Result.NOTHING


RESULT = "result"
ONE = "one"
"""The number 1, as an element."""
TRANSFER = ("target", "source", "pe", "size")
CONDITION = ("cmp", "value")
SET, FETCH, SWAP, COMPARE_SWAP, ADD, AND, OR, XOR = range(len(OPS))

CALLS: dict[Callable[..., Any], Call] = {
    device.my_pe: Call("my_pe", (RESULT,), Result.INTEGER),
    device.n_pes: Call("n_pes", (RESULT,), Result.INTEGER),
    device.team_my_pe: Call("team_my_pe", ("team", RESULT), Result.INTEGER),
    device.team_n_pes: Call("team_n_pes", ("team", RESULT), Result.INTEGER),
    device.team_pe_mapping: Call("team_pe_mapping", ("team", "pe", RESULT), Result.INTEGER),
    device.team_translate_pe: Call("team_translate_pe", ("src_team", "src_pe", "dest_team", RESULT), Result.INTEGER),
    device.put: Call("put", (*TRANSFER, False)),
    device.put_nbi: Call("put", (*TRANSFER, True)),
    device.get: Call("get", (*TRANSFER, False)),
    device.get_nbi: Call("get", (*TRANSFER, True)),
    device.p: Call("p", ("target", "value", "pe")),
    device.g: Call("g", ("source", "pe", RESULT), Result.ELEMENT),
    device.ptr: Call("ptr", ("target", "pe", RESULT), Result.PEER_VIEW),
    device.put_signal: Call("put_signal", (*TRANSFER, False, "signal", "value", "sigop")),
    device.put_signal_nbi: Call("put_signal", (*TRANSFER, True, "signal", "value", "sigop")),
    device.signal_set: Call("signal_update", (SET, "signal", "value", "pe")),
    device.signal_add: Call("signal_update", (ADD, "signal", "value", "pe")),
    device.signal_fetch: Call("signal_fetch", ("signal", RESULT), Result.ELEMENT),
    device.signal_wait_until: Call("signal_wait_until", ("signal", *CONDITION, RESULT), Result.ELEMENT),
    device.wait_until: Call("wait_until", ("ivar", *CONDITION)),
    device.test: Call("test", ("ivar", *CONDITION, RESULT), Result.TRUTH),
    device.fence: Call("fence", ()),
    device.quiet: Call("quiet", ()),
    device.barrier_all: Call("synchronize", (device.TEAM_WORLD, True)),
    device.barrier: Call("synchronize", ("team", True)),
    device.sync: Call("synchronize", ("team", False)),
}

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
        CALLS[getattr(device, f"atomic_{dropping}")] = Call("atomic", (op, None, *rest, None))
    CALLS[getattr(device, f"atomic_{fetching}")] = Call("atomic", (op, None, *rest, RESULT), Result.ELEMENT)
    CALLS[getattr(device, f"atomic_{fetching}_nbi")] = Call("atomic", (op, "fetch", *rest, None))
