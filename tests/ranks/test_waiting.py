import operator

import numpy as np
import pytest
from pes import INTEGERS, LEFT, ME, RIGHT, N, data, same

from pyshmem import shmem
from pyshmem.core import state
from pyshmem.errors import UsageError

pytestmark = pytest.mark.mpi

SYMBOLS = {"eq": "==", "ne": "!=", "gt": ">", "le": "<=", "lt": "<", "ge": ">="}


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_the_whole_family_against_python(symmetric, dtype):
    values = [np.iinfo(dtype).min, ME + 1, np.iinfo(dtype).max, ME + 1, 100]
    words = symmetric(np.repeat(np.array(values, dtype), 2))[::2]
    for name, symbol in SYMBOLS.items():
        holds = getattr(operator, name)
        for cmp in (name, symbol, shmem.CMP[name.upper()]):
            assert [shmem.test(words[i : i + 1], cmp, ME + 1) for i in range(5)] == [holds(v, ME + 1) for v in values]
        for status in (None, [0, 1, 0, 1, 0], np.array([1, 0, 1, 0, 1], "i4"), [True] * 5):
            included = [i for i in range(5) if status is None or not status[i]]
            for suffix, operand in (("", ME + 1), ("_vector", values[::-1])):
                met = [i for i in included if holds(values[i], operand[i] if suffix else operand)]

                def call(name, arguments=(words, cmp, operand, status), suffix=suffix):
                    return getattr(shmem, name + suffix)(*arguments)

                assert call("test_all") == (met == included)
                assert call("test_some") == met
                assert {call("test_any") for _ in range(5)} == (set(met) or {None})
                if met == included:
                    assert call("wait_until_all") is None
                if met or not included:
                    assert call("wait_until_some") == met
                    assert call("wait_until_any") in (met or [None])


def test_a_token_goes_round(symmetric):
    token = symmetric([0], "i4")
    for lap in range(1, 21):
        if ME:
            shmem.wait_until(token, shmem.CMP_GE, lap)
        shmem.atomic_set(token, lap, RIGHT)
        if not ME:
            shmem.wait_until(token, "==", lap)
        shmem.fence()
    shmem.barrier_all()
    assert token[0] == 20


def test_waiting_for_each_peer_in_turn(symmetric):
    flags, payloads, done = symmetric(np.zeros(N, int)), symmetric(np.zeros(N, int)), np.zeros(N, bool)
    for pe in range(N):
        shmem.p(payloads[ME : ME + 1], 10 * ME + pe, pe)
        shmem.fence()
        shmem.atomic_set(flags[ME : ME + 1], 1, pe)
    while (sender := shmem.wait_until_any(flags, "ne", 0, done)) is not None:
        assert payloads[sender] == 10 * sender + ME
        done[sender] = True
    assert done.all()


@pytest.mark.parametrize("count", [0, 1, 70_001])
@pytest.mark.parametrize("put", [shmem.put_signal, shmem.put_signal_nbi])
def test_a_signal_follows_its_data(symmetric, put, count):
    inbox, signal, source = symmetric(np.zeros((N, count), np.int64)), shmem.new_signal(), data(ME, count)
    for pe in range(N):
        put(inbox[ME], source, pe, signal, ME + 1, shmem.SIGNAL_ADD)
    assert shmem.signal_wait_until(signal, "ge", N * (N + 1) // 2) == N * (N + 1) // 2
    same(inbox, np.array([data(pe, count) for pe in range(N)]))
    shmem.del_signal(signal)


@pytest.mark.parametrize("dtype", ["u8", "i4"])
def test_signals_in_any_array(symmetric, dtype):
    signals, inbox = symmetric(np.zeros(3, dtype)), symmetric([0.0])
    shmem.put_signal(inbox, ME / 2, RIGHT, signals[:1], ME + 1, "set")
    shmem.signal_set(signals[1:2], ME + 2, RIGHT)
    shmem.signal_add(signals[2:], ME + 3, RIGHT)
    while not shmem.signal_fetch(signals[:1]):
        pass
    assert inbox[0] == LEFT / 2
    shmem.barrier_all()
    same(signals, [LEFT + 1, LEFT + 2, LEFT + 3])


def test_bad_arguments(symmetric):
    words, real, signal = symmetric([0, 0], "i8"), symmetric([0.0]), symmetric([0], "u8")
    for call, error, text in [
        (lambda: shmem.wait_until(words[0], "eq", 1), TypeError, r"a\[0:1\]"),
        (lambda: shmem.wait_until(words, "eq", 1), UsageError, "exactly one"),
        (lambda: shmem.wait_until(np.zeros(1, int), "eq", 1), UsageError, "not symmetric"),
        (lambda: shmem.wait_until(real, "eq", 1), UsageError, "float64"),
        (lambda: shmem.wait_until(signal, "=<", 1), UsageError, "'=<' is unknown"),
        (lambda: shmem.wait_until(signal, "eq", -1), UsageError, "does not fit"),
        (lambda: shmem.wait_until_all(words, "eq", 1, [0]), UsageError, "status has 1"),
        (lambda: shmem.wait_until_any_vector(words, "eq", [1]), UsageError, "values has 1"),
        (lambda: shmem.signal_set(words[:1], 1, RIGHT), UsageError, "uint64 or int32"),
        (lambda: shmem.put_signal(words, [1, 1], RIGHT, signal, 1, "or"), UsageError, "sigop"),
    ]:
        with pytest.raises(error, match=text):
            call()
    shmem.barrier_all()
    assert not words.any() and not signal.any()


def test_every_index_comes_whatever_else_is_asked_in_between(symmetric):
    rows, words = symmetric(np.ones((100, 4), int)), symmetric([1, 1, 2, 2])
    for questions in [
        [(rows[0], "eq", 1), (rows[61], "eq", 1)],
        [(row, "eq", 1) for row in rows],
        [(rows[0], "eq", 1, [0, 0, 1, 1]), (rows[0], "eq", 1, [1, 1, 0, 0])],
        [(rows[:5], "eq", 1, np.arange(20) % 5), (rows[:5], "eq", 1, (np.arange(20) + 2) % 5)],
        [(words, "eq", 1), (words, "eq", 2)],
    ]:
        answers = [[shmem.wait_until_any(*question) for question in questions] for _ in range(120)]
        for question, given in zip(questions, zip(*answers, strict=True), strict=True):
            assert set(given) == set(shmem.test_some(*question))
    assert {shmem.test_any(words, "lt", limit) for limit in range(3, 400)} == {0, 1, 2, 3}


def test_a_status_of_floats_or_too_long_and_values_of_another_dtype(symmetric):
    words = symmetric([5, 5, -5], "i2")
    for status in ([0.0, 1.0, -0.0], np.array([0, 1, 0, 1, 1]), np.array([0, 9, 1, 9, 0], ">f4")[::2]):
        assert shmem.test_some(words, "ne", 0, status) == [0, 2]
    assert shmem.test_some_vector(words, "eq", np.array([5, 0, -5])) == [0, 2]
    for values in (np.array([5, 1 << 15, 0]), np.array([5, (1 << 64) - 5, 0], "u8")):
        with pytest.raises(UsageError, match=rf"values\[1\]={values[1]} does not fit int16"):
            shmem.test_all_vector(words, "eq", values)


def test_the_wrong_enum_names_the_right_one(symmetric):
    signal, inbox = symmetric([0], "u8"), symmetric([0])
    for call, text in [
        (lambda: shmem.test(signal, shmem.SIGNAL.SET, 1), r"cmp takes a member of CMP, .* not SIGNAL\.SET"),
        (lambda: shmem.test_any(signal, shmem.SIGNAL.ADD, 1), "member of CMP"),
        (lambda: shmem.put_signal(inbox, [1], RIGHT, signal, 1, shmem.CMP.EQ), r"member of SIGNAL, .* not CMP\.EQ"),
        (lambda: shmem.atomic_op(signal, 1, shmem.SIGNAL.ADD, RIGHT), "member of AMO"),
        (lambda: shmem.reduce(inbox, inbox, shmem.AMO.OR), "member of OP"),
    ]:
        with pytest.raises(UsageError, match=text):
            call()


@pytest.mark.parametrize(
    "poll",
    [
        lambda words: shmem.g(words[:1], RIGHT) + shmem.g(words[1:], LEFT),
        lambda words: shmem.get(np.empty(2, int), words, RIGHT),
        lambda words: shmem.atomic_fetch(words[:1], RIGHT),
        lambda words: shmem.atomic_compare_swap(words[:1], 0, 2, RIGHT),
        lambda words: shmem.atomic_swap(words[:1], 1, RIGHT),
    ],
)
def test_reads_that_see_no_change_are_failed_polls_and_no_updates(symmetric, poll):
    words = symmetric([1, 1])
    polls, updates = state.activity()
    for _ in range(10):
        poll(words)
    assert state.activity()[0] - polls >= 9 and state.activity()[1] == updates
    shmem.barrier_all()
    polls, _ = state.activity()
    for _ in range(10):
        shmem.atomic_fetch_add(words[:1], 7, RIGHT)
    # The first sees the old value, and counts twice if it is the read that makes way for others.
    assert state.activity()[0] - polls <= 2


@pytest.mark.parametrize("dtype", ["f4", "i2", "f8"])
def test_reads_that_see_a_change_in_any_byte_are_no_polls(symmetric, dtype):
    word = symmetric(np.zeros(1, dtype))
    polls, _ = state.activity()
    for step in range(1, 50):
        word[0] = 256 * step
        shmem.g(word, ME)
    assert state.activity()[0] == polls
