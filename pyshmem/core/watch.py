"""Wait for, or test, a condition on words of this PE's heap. Signed values are held sign-extended to 64 bits."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, cast, declare, p_void, pointer
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.pyshmem.core import records, state
from cython.cimports.pyshmem.core.atomics import load, sign_extended
from cython.cimports.pyshmem.core.records import Comparison, Name, Size, Span, Watch
from cython.cimports.pyshmem.core.spans import item
from cython.cimports.pyshmem.core.state import job
from cython.cimports.pyshmem.core.wait import poll_failed, wait_for_word

from pyshmem.core.observer import Sighting

SYMBOLS = ("", "==", "!=", ">", "<=", "<", ">=")

# The standard wants repeated "any" calls to reach every index, so each array's search resumes where it left off.
searched = declare(cython.p_char[61])
resume_at = declare(Size[61])


def value_at(watch: pointer[Watch], index: Size) -> uint64_t:
    size: cython.int = watch.words.itemsize
    bits: uint64_t = load(item(watch.words, index) if index else watch.words.data, size)
    return cast(uint64_t, sign_extended(bits, size)) if watch.is_signed else bits


def included(watch: pointer[Watch], index: Size) -> cython.bint:
    return watch.excluded == NULL or not watch.excluded[index]


def holds(watch: pointer[Watch], index: Size) -> cython.bint:
    watch.seen = value_at(watch, index)
    bias: uint64_t = cast(uint64_t, watch.is_signed != 0) << 63
    value: uint64_t = watch.seen ^ bias
    operand: uint64_t = watch.operands[index * watch.operand_step] ^ bias
    if value == operand:
        return watch.cmp == records.EQ or watch.cmp == records.LE or watch.cmp == records.GE
    if value < operand:
        return watch.cmp == records.NE or watch.cmp == records.LE or watch.cmp == records.LT
    return watch.cmp == records.NE or watch.cmp == records.GE or watch.cmp == records.GT


def met(subject: p_void) -> cython.int:
    """True also when every word is excluded, as there is then nothing to wait for."""
    watch: pointer[Watch] = cast(pointer[Watch], subject)
    count: Size = watch.words.count
    if watch.quorum == records.ALL:
        while watch.cursor < count and (not included(watch, watch.cursor) or holds(watch, watch.cursor)):
            watch.cursor += 1
        return watch.cursor == count
    any_included: cython.bint = False
    for step in range(count):
        index: Size = watch.cursor + step - (count if watch.cursor + step >= count else 0)
        if included(watch, index):
            any_included = True
            if holds(watch, index):
                watch.found[watch.n_found] = index
                watch.n_found += 1
                if watch.quorum == records.ANY:
                    break
    return watch.n_found > 0 or not any_included


def as_int(watch: pointer[Watch], bits: uint64_t) -> Any:
    if watch.is_signed:
        return cast(int64_t, bits)
    return bits


def describe(subject: p_void) -> Any:
    watch: pointer[Watch] = cast(pointer[Watch], subject)
    index: Size = watch.cursor if watch.quorum == records.ALL else 0
    while not included(watch, index):
        index += 1
    goal = f"{SYMBOLS[watch.cmp]} {as_int(watch, watch.operands[index * watch.operand_step])}"
    value = as_int(watch, value_at(watch, index))
    if watch.words.count == 1:
        return f"for a value {goal}; the word holds {value}"
    quorum = "all" if watch.quorum == records.ALL else "any"
    return f"for {quorum} of {watch.words.count} words; word {index} must be {goal} and holds {value}"


def report(watch: pointer[Watch], call: Name) -> cython.int:
    words = []
    for position in range(watch.words.count if watch.quorum == records.ALL else watch.n_found):
        index: Size = position if watch.quorum == records.ALL else watch.found[position]
        if included(watch, index):
            operand = as_int(watch, watch.operands[index * watch.operand_step])
            value = as_int(watch, watch.seen if watch.words.count == 1 else value_at(watch, index))
            offset: Size = item(watch.words, index) - job.heap
            facts = offset, watch.words.itemsize, watch.is_signed, SYMBOLS[watch.cmp], operand, value
            words.append(tuple.__new__(Sighting, facts))
    state.observer.sighted(state.announce(call), words)
    return 0


def on_word(
    watch: pointer[Watch], word: pointer[Span], is_signed: cython.bint, cmp: cython.int, operand: pointer[uint64_t]
) -> cython.void:
    """Set up the simplest condition: every word against one operand."""
    watch.words, watch.is_signed, watch.cmp, watch.quorum = word, is_signed, cast(Comparison, cmp), records.ALL
    watch.operands, watch.operand_step, watch.excluded, watch.found = operand, 0, NULL, NULL


def look(watch: pointer[Watch], blocking: cython.bint, call: Name) -> cython.int:
    """1 if the condition holds; if ``blocking``, as soon as it does."""
    watch.cursor = watch.n_found = 0
    slot: cython.size_t = 0
    if watch.quorum == records.ANY:
        slot = cast(cython.size_t, watch.words.data) % 61
        if searched[slot] == watch.words.data and resume_at[slot] < watch.words.count:
            watch.cursor = resume_at[slot]
    if job.observed:
        state.begin(call)
    if blocking:
        wait_for_word(met, describe, watch, cast(pointer[uint32_t], job.heap), call)
    elif not met(watch):
        poll_failed()
        return 0
    if watch.quorum == records.ANY and watch.n_found:
        searched[slot], resume_at[slot] = watch.words.data, watch.found[0] + 1
    if job.observed:
        report(watch, call)
    return 1
