import operator

import numpy as np
import pytest
from pes import INTEGERS, LEFT, ME, RIGHT, N, data, same

from pyshmem import shmem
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
