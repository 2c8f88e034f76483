"""Ask the job's ``--target`` whether it has what a call uses, and refuse the call if not.

Kernels ask as they run, through the checks that they share with the host. So cached code holds nothing of a target.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import cython
from cython import NULL, cast, declare, pointer
from cython.cimports.pyshmem.core.state import refusal
from cython.cimports.pyshmem.core.structs import Name, Operand

from pyshmem.core.sites import bare_name

if TYPE_CHECKING:
    enforced: bool
    """Whether there is a target. The hot paths test this, and call nothing here without one."""

library = declare(object, None)


class Target(Protocol):
    def objection(self, call: str, feature: str, argument: str, dtype: str) -> str | None: ...


def enforce(target: Target | None) -> None:
    global enforced, library
    enforced, library = target is not None, target


def job_target() -> Target | None:
    return library


@cython.cfunc
def ask(call: Name, feature: str, argument: str, dtype: str) -> cython.int:
    if enforced and (objection := library.objection(bare_name(call), feature, argument, dtype)):
        raise refusal(call, objection)
    return 0


def check_call(call: Name) -> cython.int:
    return ask(call, "", "", "")


def check_feature(call: Name, feature: Name) -> cython.int:
    return ask(call, feature, "", "") if enforced else 0


def check(call: str) -> None:
    """``check_call``, for modules that are not compiled."""
    check_call(call)


@cython.cfunc
def is_strided(operand: pointer[Operand]) -> cython.bint:
    """``alltoalls`` has applied its own strides to the span by now, so an array from Python speaks for itself."""
    if operand.span.ndim == 0 or operand.span.owner == NULL:
        return operand.span.ndim != 0
    return not cast(object, operand.span.owner).flags.c_contiguous


def check_operand(operand: pointer[Operand], call: Name, argument: Name) -> cython.int:
    feature = ""
    if operand.scalar:
        feature = "no array"
    elif operand.element.fields != NULL:
        feature = "gaps"
    elif is_strided(operand):
        feature = "strided"
    return ask(call, feature, argument, operand.element.name)


def check_pair(target: pointer[Operand], source: pointer[Operand], call: Name) -> cython.int:
    check_operand(target, call, "target")
    return check_operand(source, call, "source")


def check_add(word: pointer[Operand], call: Name, argument: Name) -> cython.int:
    """The call's name need not say that it adds: ``atomic_op`` does not."""
    return ask(call, "add", argument, word.element.name)
