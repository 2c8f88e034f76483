"""The enums that name comparisons and operations, and the types that the signatures share."""

import enum
from typing import Any, SupportsIndex, TypeAlias

from numpy.typing import NDArray

from pyshmem.core import observer

Array: TypeAlias = NDArray[Any] | memoryview
Index: TypeAlias = SupportsIndex


class CMP(enum.IntEnum):
    """How a wait or a test compares a word with its value."""

    EQ = 1
    NE = 2
    GT = 3
    LE = 4
    LT = 5
    GE = 6


class SIGNAL(enum.IntEnum):
    """How a put updates its signal."""

    SET = 1
    ADD = 2


class AMO(enum.StrEnum):
    """An atomic operation."""

    SET = "set"
    INC = "inc"
    ADD = "add"
    AND = "and"
    OR = "or"
    XOR = "xor"


CMP_EQ, CMP_NE, CMP_GT, CMP_LE, CMP_LT, CMP_GE = CMP
SIGNAL_SET, SIGNAL_ADD = SIGNAL
AMO_SET, AMO_INC, AMO_ADD, AMO_AND, AMO_OR, AMO_XOR = AMO

COMPARISONS = {
    spelling: member.value for member in CMP for spelling in (member, member.name.lower(), observer.COMPARISONS[member])
}
