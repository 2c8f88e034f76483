"""Wait for, or test, a condition on words of this PE's heap. Signed values are held sign-extended to 64 bits."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, declare, p_void, pointer, sizeof
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.pyshmem.core import polls, state, structs
from cython.cimports.pyshmem.core.atomics import sign_extended, widened
from cython.cimports.pyshmem.core.spans import item
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.structs import Comparison, Condition, Name, Operand, Quorum, Size
from cython.cimports.pyshmem.core.transfer import out_of_memory
from cython.cimports.pyshmem.core.wait import poll_failed, wait_for_word
from cython.cimports.pyshmem.platform.system import ACQUIRE, load64

from pyshmem.core.observer import COMPARISONS, WaitResult

# The standard wants repeated "any" calls to reach every index. So a call that asks the same as a recent one resumes
# where that left off. One that finds another's place in this small table starts at a pseudo-random index, and so no
# pattern of calls can keep an index waiting for ever. Nothing here depends on addresses or time, so runs replay.
recent_calls = declare(uint64_t[64])
resume_at = declare(Size[64])
draws = declare(uint64_t, 0)
# To compare a longer status or vector of values would take more time than the search, so such a call always draws.
LONGEST_REMEMBERED = declare(Size, 16)


def set_up(
    condition: pointer[Condition], words: pointer[Operand], cmp: Size, value: uint64_t, quorum: Quorum
) -> cython.void:
    """Compare every word with ``value``, the bits of one element. The caller may then add values and a status."""
    condition.words, condition.is_signed = words, words.element.kind == structs.SIGNED
    condition.cmp, condition.quorum = cast(Comparison, cmp), quorum
    condition.value = cast(uint64_t, sign_extended(value, words.span.itemsize)) if condition.is_signed else value
    condition.values, condition.status, condition.found = NULL, NULL, address(condition.first_found)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def integer_at(array: pointer[Operand], index: Size) -> uint64_t:
    span = address(array.span)
    word = item(span, index) if span.ndim else span.data + index * span.itemsize
    # The commonest words, and the commonest status, need no widening.
    if span.itemsize == 8 and cast(cython.size_t, word) % 8 == 0:
        return load64(cast(pointer[uint64_t], word), ACQUIRE)
    if span.itemsize == 1 and array.element.kind == structs.OTHER:
        return word[0]
    return widened(word, array.element)


def operand_at(condition: pointer[Condition], index: Size) -> uint64_t:
    return condition.value if condition.values == NULL else integer_at(condition.values, index)


def included(condition: pointer[Condition], index: Size) -> cython.bint:
    status: pointer[Operand] = condition.status
    if status == NULL:
        return True
    bits: uint64_t = integer_at(status, index)
    # A float's top bit is its sign, and -0.0 is 0 too.
    return (bits << (65 - 8 * status.span.itemsize) if status.element.kind == structs.FLOAT else bits) == 0


def holds(condition: pointer[Condition], index: Size) -> cython.bint:
    condition.seen = integer_at(condition.words, index)
    bias: uint64_t = cast(uint64_t, condition.is_signed != 0) << 63
    value: uint64_t = condition.seen ^ bias
    operand: uint64_t = operand_at(condition, index) ^ bias
    if value == operand:
        return condition.cmp == structs.EQ or condition.cmp == structs.LE or condition.cmp == structs.GE
    if value < operand:
        return condition.cmp == structs.NE or condition.cmp == structs.LE or condition.cmp == structs.LT
    return condition.cmp == structs.NE or condition.cmp == structs.GE or condition.cmp == structs.GT


def met(subject: p_void) -> cython.int:
    """True also when every word is excluded, as there is then nothing to wait for."""
    condition: pointer[Condition] = cast(pointer[Condition], subject)
    count: Size = condition.words.span.count
    if condition.quorum == structs.ALL:
        while condition.cursor < count and (
            not included(condition, condition.cursor) or holds(condition, condition.cursor)
        ):
            condition.cursor += 1
        return condition.cursor == count
    any_included: cython.bint = False
    for step in range(count):
        index: Size = condition.cursor + step - (count if condition.cursor + step >= count else 0)
        if included(condition, index):
            any_included = True
            if holds(condition, index):
                condition.found[condition.n_found] = index
                condition.n_found += 1
                if condition.quorum == structs.ANY:
                    break
    return condition.n_found > 0 or not any_included


def as_int(condition: pointer[Condition], bits: uint64_t) -> Any:
    if condition.is_signed:
        return cast(int64_t, bits)
    return bits


def first_unmet(condition: pointer[Condition]) -> Size:
    """The index of a word that keeps the condition from holding."""
    index: Size = condition.cursor if condition.quorum == structs.ALL else 0
    while index + 1 < condition.words.span.count and not included(condition, index):
        index += 1
    return index


def describe(subject: p_void) -> Any:
    condition: pointer[Condition] = cast(pointer[Condition], subject)
    index: Size = first_unmet(condition)
    goal = f"{COMPARISONS[condition.cmp]} {as_int(condition, operand_at(condition, index))}"
    value = as_int(condition, integer_at(condition.words, index))
    if condition.words.span.count == 1:
        return f"for a value {goal}; the word holds {value}"
    quorum = "all" if condition.quorum == structs.ALL else "any"
    return f"for {quorum} of {condition.words.span.count} words; word {index} must be {goal} and holds {value}"


def result_at(condition: pointer[Condition], index: Size) -> Any:
    operand = as_int(condition, operand_at(condition, index))
    value = as_int(condition, condition.seen if condition.words.span.count == 1 else integer_at(condition.words, index))
    offset: Size = item(address(condition.words.span), index) - job.heap
    facts = offset, condition.words.span.itemsize, condition.is_signed, COMPARISONS[condition.cmp], operand, value
    return tuple.__new__(WaitResult, facts)


def report(condition: pointer[Condition], call: Name) -> cython.int:
    words = []
    for position in range(condition.words.span.count if condition.quorum == structs.ALL else condition.n_found):
        index: Size = position if condition.quorum == structs.ALL else condition.found[position]
        if included(condition, index):
            words.append(result_at(condition, index))
    state.observer.wait_ended(state.announce(call), words)
    return 0


def report_failure(condition: pointer[Condition], call: Name) -> cython.int:
    state.observer.test_failed(state.announce(call), result_at(condition, first_unmet(condition)))
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mixed(bits: uint64_t, more: uint64_t) -> uint64_t:
    """One step of a hash."""
    bits = (bits + more + 1) * cast(uint64_t, 0x9E3779B97F4A7C15)
    return bits ^ (bits >> 32)


def hash_of_call(condition: pointer[Condition]) -> uint64_t:
    """A hash of all that a call asks. It is never 0, which marks an unused place in the table."""
    words = address(condition.words.span)
    bits: uint64_t = mixed(mixed(words.data - job.heap, words.count), 16 * words.itemsize + condition.cmp)
    for axis in range(words.ndim):
        bits = mixed(bits, words.strides[axis])
    for index in range(1 if condition.values == NULL and condition.status == NULL else words.count):
        bits = mixed(bits, operand_at(condition, index)) + included(condition, index)
    return mixed(bits, 0) | 64


def wait_or_test(condition: pointer[Condition], blocking: cython.bint, call: Name) -> cython.int:
    """1 if the condition holds; if ``blocking``, as soon as it does."""
    global draws
    condition.cursor = condition.n_found = 0
    asked: uint64_t = 0
    count: Size = condition.words.span.count
    if condition.quorum == structs.ANY and count:
        if count <= LONGEST_REMEMBERED or (condition.values == NULL and condition.status == NULL):
            asked = hash_of_call(condition)
        if asked and recent_calls[asked % 64] == asked:
            condition.cursor = resume_at[asked % 64] % count
        elif not asked or recent_calls[asked % 64]:
            draws += 1
            condition.cursor = mixed(mixed(draws, 0), 0) % count
    if job.observed:
        state.begin(call)
    if blocking:
        wait_for_word(met, describe, condition, cast(pointer[uint32_t], job.heap), call)
    elif not met(condition):
        if job.observed:
            report_failure(condition, call)
        poll_failed()
        return polls.after_any_read()
    if asked and condition.n_found:
        recent_calls[asked % 64], resume_at[asked % 64] = asked, condition.found[0] + 1
    if job.observed:
        report(condition, call)
    return 1


def wait_or_test_some(condition: pointer[Condition], blocking: cython.bint, call: Name) -> cython.int:
    """As ``wait_or_test``, with room for every index. Unless this raises, the caller frees ``condition.found``."""
    found: pointer[Size] = cast(pointer[Size], malloc((condition.words.span.count + 1) * sizeof(Size)))
    if found == NULL:
        return out_of_memory()
    condition.found = found
    try:
        wait_or_test(condition, blocking, call)
        found = NULL
    finally:
        free(found)
    return 0
