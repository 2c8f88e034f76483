"""The device API inside @njit. Kernels are cached, since this file runs at several PE counts."""

import re
from pathlib import Path

import ml_dtypes
import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from pes import LEFT, ME, RIGHT, N

from pyshmem import device, shmem
from pyshmem.errors import ShmemError, UsageError

pytestmark = pytest.mark.mpi
kernel = numba.njit(cache=True)


def data(pe, shape, dtype=np.int64):
    return (1000 * pe + np.arange(1, 1 + np.prod(shape))).reshape(shape).astype(dtype)


@kernel
def ask(team, pe):
    world = device.TEAM_WORLD
    return (
        device.my_pe(),
        device.n_pes(),
        device.team_my_pe(team),
        device.team_n_pes(team),
        device.team_pe_mapping(team, pe),
        device.team_translate_pe(world, pe, dest_team=team),
    )


@kernel
def meet(team):
    device.barrier(team)
    device.sync(team)


def test_queries_and_teams():
    members = list(range(N - 1, -1, -2))
    team = shmem.TEAM_WORLD.split_strided(N - 1, -2, len(members))
    handle = team.handle
    for pe in (-1, *range(N + 1), 1 << 40):
        world = members[pe] if 0 <= pe < len(members) else -1
        inside = (members.index(ME), len(members), world, members.index(pe) if pe in members else -1) if team else None
        assert ask(handle, pe) == (ME, N, *(inside or [-1] * 4))
    if team:
        meet(handle)
        team.destroy()
    for unused in (handle, device.TEAM_INVALID, device.MAX_TEAMS):
        assert ask(unused, 0) == (ME, N, -1, -1, -1, -1)
        refused_alike(meet, unused)


@kernel
def send(target, source, pe, size):
    device.put(target, source, pe, size)


@kernel
def fetch(target, source, pe, size):
    device.get(target, source, pe, size=size)


@kernel
def there_and_back(remote, source, back, pe):
    device.put_nbi(remote, source, pe)
    device.barrier_all()
    device.get_nbi(back, remote, pe)
    device.quiet()
    device.barrier()


@pytest.mark.parametrize("count", [0, 1, 2, 7, 100_000])
def test_contiguous(symmetric, count):
    remote, back = symmetric(np.zeros(count + 1, np.int64)), np.zeros(count + 1, np.int64)
    there_and_back(remote, data(ME, count), back, RIGHT)
    assert remote.tolist() == [*data(LEFT, count), 0]
    assert back.tolist() == [*data(ME, count), 0]


def test_records(symmetric):
    dtype = np.dtype([("key", "i1"), ("pair", "f4", 2)])
    remote, back = symmetric(np.zeros(3, dtype)), np.zeros(3, dtype)
    source = np.array([(i, (ME, i / 2)) for i in range(3)], dtype)
    there_and_back(remote, source, back, RIGHT)
    assert remote["pair"].tolist() == [[LEFT, i / 2] for i in range(3)]
    assert back.tobytes() == source.tobytes()


def test_some_fields_of_records(symmetric):
    def records(pe):
        return data(pe, (4, 3)).view([("x", "i8"), ("y", "i8"), ("z", "i8")]).ravel()

    remote, back = symmetric(records(N)), records(N + 1)
    there_and_back(remote[["x", "z"]], records(ME)[["x", "z"]], back[["x", "z"]], RIGHT)
    for array, sender, keeper in ((remote, LEFT, N), (back, ME, N + 1)):
        assert array.tolist() == list(
            zip(records(sender)["x"], records(keeper)["y"], records(sender)["z"], strict=True)
        )


@kernel
def spread(remote, source, back, pe, size):
    device.iput(remote, source, pe, 3, sst=2, size=size)
    device.barrier_all()
    device.iget(back, remote, pe, sst=3)
    device.barrier_all()


def test_iput_and_iget(symmetric):
    remote, back = symmetric(np.zeros(10, np.int64)), np.zeros(5, np.int64)
    spread(remote, data(ME, 20), back, RIGHT, 3)
    first, second, third = data(LEFT, 20)[:6:2]
    assert remote.tolist() == [first, 0, 0, second, 0, 0, third, 0, 0, 0]
    assert back.tolist() == [*data(ME, 20)[:6:2], 0, 0]
    for size in (5, -1):
        refused_alike(spread, remote, data(ME, 20), back, RIGHT, size)


@pytest.mark.parametrize("view", [np.s_[::2, 1:4], np.s_[::-1, ::-2], np.s_[1:, 2:3]])
@pytest.mark.parametrize("size", [None, 0, 4])
def test_strided_views_pair_in_c_order(symmetric, view, size):
    remote = symmetric(np.zeros((5, 6), np.int64))
    shape = remote[view].shape
    send(remote[view], data(ME, (9, 9)).T[: shape[0], : shape[1]], RIGHT, size)
    shmem.barrier_all()
    expected = np.zeros((5, 6), np.int64)
    expected[view].flat[:size] = data(LEFT, (9, 9)).T[: shape[0], : shape[1]].ravel()[:size]
    assert (remote == expected).all()

    back = np.zeros((9, 9), np.int64).T[: shape[0], : shape[1]]
    fetch(back, remote[view], RIGHT, size)
    moved = data(ME, (9, 9)).T[: shape[0], : shape[1]].ravel()[:size].tolist()
    assert back.ravel().tolist() == moved + [0] * (back.size - len(moved))


@kernel
def set_element(word, value, pe):
    device.p(word, value, pe)


@kernel
def elements(flags, waves, pe):
    me = device.my_pe()
    device.p(flags[me % 2 : me % 2 + 1], True, pe)
    device.p(waves[0:1], me + 2j, pe)
    device.fence()
    device.put(waves[1:2], me + 0.5, pe)
    device.barrier_all()
    return device.g(flags[me % 2 : me % 2 + 1], pe), device.g(waves[1:], pe)


def test_single_elements(symmetric):
    flags, waves, word = symmetric([False, False]), symmetric([0, 0], np.complex128), symmetric([0], np.int8)
    assert elements(flags, waves, RIGHT) == (True, ME + 0.5)
    assert (flags.tolist(), waves.tolist()) == ([LEFT % 2 == 0, LEFT % 2 == 1], [LEFT + 2j, LEFT + 0.5])
    for value in (-128, 127, -128.0, 127.0):
        set_element(word, value, RIGHT)
        shmem.barrier_all()
        assert word[0] == value
        shmem.barrier_all()
    for value in (-129, 128, 128.0, -129.0, 0.5, np.nan, np.inf):
        refused_alike(set_element, word, value, RIGHT)


@kernel
def store_through(array, pe):
    peer = device.ptr(array[1:], pe)
    if peer is not None:
        peer[0] = device.my_pe() + 1
    return peer


def test_ptr(symmetric):
    array = symmetric([0, 0, ME], np.int64)
    view = store_through(array, RIGHT)
    shmem.barrier_all()
    assert (view is None) == (shmem.ptr(array, RIGHT) is None)
    assert view is None or view.tolist() == [ME + 1, RIGHT]
    assert array.tolist() == [0, 0 if shmem.ptr(array, LEFT) is None else LEFT + 1, ME]
    refused_alike(store_through, np.zeros(3, np.int64), RIGHT)
    refused_alike(store_through, array, -1)


@kernel
def every_atomic(word, old, pe):
    """Leaves the word's history in ``old``."""
    device.atomic_set(word, 3, pe)
    device.fence()
    old[0] = device.atomic_swap(word, 12, pe)
    old[1] = device.atomic_compare_swap(word, 11, 99, pe)
    old[2] = device.atomic_compare_swap(word, 12, 20, pe)
    old[3] = device.atomic_fetch_inc(word, pe)
    old[4] = device.atomic_fetch_add(word, -7, pe)
    old[5] = device.atomic_fetch_and(word, 7, pe)
    old[6] = device.atomic_fetch_or(word, 10, pe)
    old[7] = device.atomic_fetch_xor(word, 3, pe)
    old[8] = device.atomic_fetch_op(word, 5, device.AMO_SET, pe)
    for step in range(9, 24):
        into = old[step : step + 1]
        if step == 9:
            device.atomic_swap_nbi(into, word, 12, pe)
        elif step == 10:
            device.atomic_compare_swap_nbi(into, word, 12, 20, pe)
        elif step == 11:
            device.atomic_fetch_inc_nbi(into, word, pe)
        elif step == 12:
            device.atomic_fetch_add_nbi(into, word, -7, pe)
        elif step == 13:
            device.atomic_fetch_and_nbi(into, word, 7, pe)
        elif step == 14:
            device.atomic_fetch_or_nbi(into, word, 10, pe)
        elif step == 15:
            device.atomic_fetch_xor_nbi(into, word, 3, pe)
        elif step == 16:
            device.atomic_fetch_op_nbi(into, word, None, device.AMO.INC, pe)
        else:
            device.atomic_fetch_nbi(into, word, pe)
            device.quiet()
            if step == 17:
                device.atomic_inc(word, pe)
            elif step == 18:
                device.atomic_add(word, 7, pe)
            elif step == 19:
                device.atomic_and(word, 7, pe)
            elif step == 20:
                device.atomic_or(word, 10, pe)
            elif step == 21:
                device.atomic_xor(word, 3, pe)
            elif step == 22:
                device.atomic_op(word, -20, "add", pe)
        device.quiet()
    return device.atomic_fetch(word, pe)


def test_every_atomic(symmetric):
    words, old = symmetric([-1, 0, -1], np.int32), np.zeros(24, np.int32)
    assert every_atomic(words[1:2], old, RIGHT) == -7
    assert old.tolist() == [3, 12, 12, 20, 21, 14, 6, 14, 13, 5, 12, 20, 21, 14, 6, 14, 13, 14, 15, 22, 6, 14, 13, -7]
    shmem.barrier_all()
    assert words.tolist() == [-1, -7, -1]


@numba.njit(cache=True, nogil=True)
def draw(counter, value, op, pe, tickets):
    for at in range(len(tickets)):
        tickets[at] = device.atomic_fetch_op(counter, value, op, pe)


@pytest.mark.parametrize(("dtype", "op"), [(np.uint64, "add"), (np.uint64, " INC "), (np.float32, "inc")])
def test_contended_tickets_are_all_different(symmetric, dtype, op):
    counter, mine, everyone = symmetric([0], dtype), symmetric(np.zeros(300)), symmetric(np.zeros(300 * N))
    draw(counter, 1, op, N - 1, mine)
    shmem.fcollect(everyone, mine)
    assert sorted(everyone) == list(range(300 * N))


@kernel
def pass_on(inbox, source, signals, pe):
    me = device.my_pe()
    device.put_signal(inbox[0], source, pe, signals[0:1], me + 1, device.SIGNAL_SET)
    device.put_signal_nbi(inbox[1], source, pe, signals[1:2], 5, "add", size=2)
    device.signal_set(signals[2:3], 7, pe)
    device.signal_add(signals[3:4], 8, pe)
    first = device.signal_wait_until(signals[0:1], device.CMP.NE, 100)
    device.signal_wait_until(signals[1:2], ">", 100)
    arrived = inbox.copy()
    device.wait_until(signals[2:3], "lt", 100)
    while not device.test(signals[3:4], device.CMP_GE, 101):
        pass
    device.quiet()
    return first, device.signal_fetch(signals[1:2]), arrived


@pytest.mark.parametrize("dtype", [np.uint64, np.int32])
def test_signals(symmetric, dtype):
    inbox, signals = symmetric(np.zeros((2, 3), np.int64)), symmetric([100] * 4, dtype)
    first, second, arrived = pass_on(inbox, data(ME, 3), signals, RIGHT)
    assert (first, second, signals.tolist()) == (LEFT + 1, 105, [LEFT + 1, 105, 7, 108])
    assert arrived.tolist() == [data(LEFT, 3).tolist(), [*data(LEFT, 2), 0]]


@kernel
def compare(word, cmp, value):
    return device.test(word, cmp, value)


def test_comparisons(symmetric):
    word = symmetric([-2], np.int16)
    truths = {"==": "010", "!=": "101", ">": "100", "<=": "011", "<": "001", ">=": "110"}
    for member, (symbol, truth) in zip(device.CMP, truths.items(), strict=True):
        for cmp in (member.value, symbol, member.name, member.name.lower()):
            assert "".join(str(int(compare(word, cmp, value))) for value in (-3, -2, 1)) == truth
    for cmp in (0, 7, "", "=", "=\u0100", "\u3d3d\u3d3d", "greater"):
        refused_alike(compare, word, cmp, 0)
    refused_alike(compare, word, "==", 1 << 15)
    refused_alike(compare, symmetric([0, 0], np.int16), "==", 0)
    refused_alike(compare, word.copy(), "==", 0)


@kernel
def look_at(words, value, values, status):
    return (
        (device.test_all(words, ">", value, status), device.test_all_vector(words, ">", values, status)),
        (device.test_any(words, ">", value, status), device.test_any_vector(words, ">", values, status)),
        (device.test_some(words, ">", value, status), device.test_some_vector(words, ">", values, status)),
    )


def test_tests_on_many_words(symmetric):
    words, values = symmetric([ME, 0, -9, 0, 7, 0, 3, 0], np.int16)[::2], np.array([99, -10, 6, 3])
    for value in (-10, 3, 100):
        for status in ([0, 0, 0, 0], [1, 0, 0, 1, 1], [1, 1, 1, 1]):
            included = [at for at in range(4) if not status[at]]
            met = [[at for at in included if words[at] > limits[at]] for limits in ([value] * 4, values)]
            every, one, some = look_at(words, value, values, np.array(status, float))
            assert (list(some), list(every)) == (met, [indices == included for indices in met])
            assert all(index in (indices or [None]) for index, indices in zip(one, met, strict=True))
    status = np.zeros(4)
    refused_alike(look_at, words, 0, values, status[:3])
    refused_alike(look_at, words, 0, values[:3], status)
    refused_alike(look_at, words, 0, values << 20, status)
    refused_alike(look_at, words, 1 << 20, values, status)


@kernel
def hear_from_all(flags):
    me, n = device.my_pe(), device.n_pes()
    for row in range(len(flags)):
        for pe in range(n):
            device.atomic_add(flags[row, me : me + 1], me + 1, pe)
    expected, heard = np.arange(1, n + 1), np.zeros((4, n), np.int64)
    device.wait_until_all(flags[4], "!=", 0)
    device.wait_until_all_vector(flags[5], "==", expected)
    for _ in range(n):
        heard[0][device.wait_until_any(flags[0], "!=", 0, heard[0])] += 1
        sender = device.wait_until_any_vector(flags[1], "==", expected, heard[1])
        if sender is not None:
            heard[1, int(sender)] += flags[1][sender : sender + 1].size
        for pe in device.wait_until_some(flags[2], "!=", 0, heard[2]):
            heard[2, pe] += 1
        for pe in device.wait_until_some_vector(flags[3], "==", expected, status=heard[3]):
            heard[3, pe] += 1
    return heard, flags.copy(), device.wait_until_any(flags[0], "!=", 0, heard[0])


def test_waits_on_many_words(symmetric):
    heard, flags, nobody = hear_from_all(symmetric(np.zeros((6, N), np.int8)))
    assert (heard.tolist(), flags.tolist(), nobody) == ([[1] * N] * 4, [list(range(1, N + 1))] * 6, None)


@kernel
def move_about(one, joined, swapped, source, team):
    members = device.team_n_pes(team)
    device.broadcast(one, source[0], members - 1, team=team)
    device.fcollect(joined, source[0], None, team)
    device.alltoall(swapped, source, len(one), team=team)


@pytest.mark.parametrize("count", [0, 3, 20_000])
@pytest.mark.parametrize("step", [1, -2])
def test_collectives_that_move_data(symmetric, count, step):
    members = list(range(N))[::step]
    source, one = symmetric(data(ME, (N, count))), symmetric(np.zeros(count, np.int64))
    joined, swapped = (symmetric(np.zeros((N, count), np.int64)) for _ in range(2))
    with shmem.TEAM_WORLD.split_strided(members[0], step, len(members)) as team:
        if team:
            # Some members call from Python.
            (move_about.py_func if ME % 3 == 1 else move_about)(one, joined, swapped, source, team.handle)
            sources = np.array([data(pe, (N, count)) for pe in members])
            assert (one == sources[-1, 0]).all() and (joined[: len(members)] == sources[:, 0]).all()
            assert (swapped[: len(members)] == sources[:, members.index(ME)]).all()
        else:
            refused_alike(move_about, one, joined, swapped, source, team.handle)


@numba.njit(cache=True, nogil=True)
def reduce_each_way(results, source, op):
    device.reduce(results[0], source, op)
    device.and_reduce(results[1], source)
    device.or_reduce(results[2], source)
    device.xor_reduce(results[3], source)
    device.max_reduce(results[4], source)
    device.min_reduce(results[5], source)
    device.sum_reduce(results[6], source)
    device.prod_reduce(results[7], source)
    device.reduce(results[8], source)
    device.reduce(results[9], source, device.OP_MIN, team=device.TEAM_WORLD)


@pytest.mark.parametrize("count", [2, 20_000])
def test_reductions(symmetric, count):
    results, source = symmetric(np.zeros((10, count), np.int32)), symmetric(data(ME, 2 * count, np.int32))[::-2]
    (reduce_each_way.py_func if ME == 1 else reduce_each_way)(results, source, " Max")
    bitwise = np.bitwise_and, np.bitwise_or, np.bitwise_xor
    ufuncs = np.maximum, *bitwise, np.maximum, np.minimum, np.add, np.multiply, np.add, np.minimum
    sources = [data(pe, 2 * count, np.int32)[::-2] for pe in range(N)]
    assert results.tolist() == [ufunc.reduce(sources, dtype=np.int32).tolist() for ufunc in ufuncs]


def test_a_member_that_is_refused_in_a_kernel_leaves_none_waiting(symmetric):
    results, source = symmetric(np.zeros((10, 2), np.int32)), symmetric([1, 2, 3, 4], np.int32)
    for wrong in [(source[::2], "mean"), (source.copy()[::2], "sum")]:
        with pytest.raises(UsageError if ME == 0 else ShmemError, match=r"'mean' is unknown|not symmetric"):
            reduce_each_way(results, *(wrong if ME == 0 else (source[::2], "sum")))
    refused_alike(reduce_each_way, results, source[::-1], "sum")
    assert not results.any()


def refused_alike(function, *arguments):
    """The kernel raises what the same code raises in Python, and names its own line."""
    with pytest.raises(UsageError) as in_python:
        function.py_func(*arguments)
    with pytest.raises(UsageError) as compiled:
        function(*arguments)
    call, file, line = re.match(r"PE \d+: (\w+) \((.*?):(\d+)\): ", str(compiled.value)).groups()
    assert f"device.{call}(" in Path(file).read_text().splitlines()[int(line) - 1]
    assert str(compiled.value).replace(f" ({file}:{line})", "") == str(in_python.value)


def test_refused_transfers_change_nothing(symmetric):
    array, private, matrix = symmetric(data(0, 4)), data(1, 4), symmetric(data(0, (4, 6)))
    freed, frozen = shmem.zeros(4, np.int64), array.view()
    shmem.free(freed)
    frozen.flags.writeable = False
    beyond = np.lib.stride_tricks.as_strided(array, (1 << 20,))
    for arguments in [
        (array, private, N, 4),
        (array, private, -1, 4),
        (array, private, 1 << 32, 4),
        (private, array, RIGHT, 4),
        (freed, private, RIGHT, 4),
        (array, freed, RIGHT, 4),
        (beyond, data(1, 100), RIGHT, 100),
        (array, private, RIGHT, 5),
        (array, private, RIGHT, -1),
        (array[:3], private, RIGHT, 4),
        (frozen, private, RIGHT, 4),
        (array, private.astype(np.float64), RIGHT, 4),
        (array, 7, RIGHT, None),
        (matrix[:, :3], data(1, (9, 9))[:3, :4], RIGHT, None),
    ]:
        refused_alike(send, *arguments)
    for arguments in [(array, private, RIGHT, 4), (freed, array, RIGHT, 4), (private[:3], array, RIGHT, 4)]:
        refused_alike(fetch, *arguments)
    shmem.barrier_all()
    assert (array == data(0, 4)).all() and (private == data(1, 4)).all() and (matrix == data(0, (4, 6))).all()


def test_a_freed_array_is_refused_after_another_has_taken_its_place(symmetric):
    freed = shmem.zeros(4, np.int64)
    shmem.free(freed)
    frozen, private = symmetric(data(ME, 4)).view(), np.zeros(4, np.int64)
    frozen.flags.writeable = False
    refused_alike(fetch, private, freed, RIGHT, 4)
    refused_alike(send, freed, private, RIGHT, 4)
    fetch(private, frozen, RIGHT, 4)
    assert (private == data(RIGHT, 4)).all()


def test_refused_atomics_without_the_gil(symmetric):
    words, tickets = symmetric([0, 0], np.uint64), np.zeros(1)
    misaligned = words.view(np.uint8)[1:9].view(np.uint64)
    for counter, value, op, pe in [
        (words[:1], 1, "add", N),
        (words[:1].copy(), 1, "add", RIGHT),
        (words, 1, "add", RIGHT),
        (misaligned, 1, "add", RIGHT),
        (words[:1], -1, "add", RIGHT),
        (words[:1], 1, "mul", RIGHT),
        (words.view(np.float32)[:1], 1, "xor", RIGHT),
    ]:
        refused_alike(draw, counter, value, op, pe, tickets)
    shmem.barrier_all()
    assert words.tolist() == [0, 0]


@numba.njit(cache=True, parallel=True)
def count_in_parallel(word, pes):
    for at in numba.prange(len(pes)):
        device.atomic_inc(word, pes[at])


def test_threads_of_a_parallel_loop(symmetric):
    word, pes = symmetric([0], np.int64), np.arange(50 * N) % N
    count_in_parallel(word, pes)
    shmem.barrier_all()
    assert word[0] == 50 * N
    shmem.barrier_all()
    for bad in (np.s_[:1], np.s_[-1:], np.s_[:]):
        wrong = pes.copy()
        wrong[bad] = N
        with pytest.raises(UsageError, match=f"pe={N} is out of range"):
            count_in_parallel(word, wrong)


def test_a_signal_has_its_own_dtypes(symmetric):
    inbox = symmetric(np.zeros((2, 3), np.int64))
    refused_alike(pass_on, inbox, data(0, 3), symmetric([0] * 4, np.int64), 0)
    refused_alike(pass_on, inbox, data(0, 3), inbox.view(np.uint64).ravel(), 0)
    assert not inbox.any()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda a: device.atomic_inc(a[0], 0), r"target must be an array .* write a\[0:1\]"),
        (lambda a: device.put(a, a, 0.0), "pe must be an integer, not float64"),
        (lambda a: device.p(a, 1j, 0), "value must be a number that suits int64"),
        (lambda a: device.test(a, device.SIGNAL_SET, 1), "cmp takes a member of CMP, .* not one of SIGNAL"),
        (lambda a: device.quiet(1), "ctx must be left out"),
        (lambda a: device.get(a, a), "missing a required argument: 'pe'"),
    ],
)
def test_wrong_types_do_not_compile(body, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(body)(np.zeros(1, np.int64))


def test_an_argument_that_numba_cannot_take_says_what_to_pass(symmetric):
    with pytest.raises(TypingError, match=r"(?s)given as `team`.*pass team\.handle"):
        meet(shmem.TEAM_WORLD)
    for dtype in (ml_dtypes.bfloat16, np.float16):
        halves = symmetric([0], dtype)
        with pytest.raises(TypingError, match=r"(?s)given as `target`.*a\.view\(np\.uint16\)"):
            send(halves, halves, RIGHT, None)


@kernel
def broadcast_from_each(records):
    for root in range(device.n_pes() + 1):
        device.broadcast(records, records, root % device.n_pes())
        device.barrier_all()


def test_a_collective_on_padded_records_works_on_each_pass_of_a_loop(symmetric):
    padded = np.dtype([("a", "i1"), ("b", "f8")], align=True)
    records = symmetric(np.array([(ME + 1, ME + 0.5)] * 4, padded))
    broadcast_from_each(records)
    assert records.tolist() == [(1, 0.5)] * 4
