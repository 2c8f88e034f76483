"""gather, scatter and exchange, against NumPy."""

import threading

import numba
import numpy as np
import pytest
from pes import FLOATS, INTEGERS, LEFT, ME, RIGHT, ROUTED, N, data, same

from pyshmem import device, shmem
from pyshmem.core.state import activity
from pyshmem.errors import MismatchError, UsageError

pytestmark = pytest.mark.mpi

SHAPE = (30, 12)
VIEWS = {"whole": lambda a: a, "column": lambda a: a[::-1, 2], "block": lambda a: a.T[1:9, 3::2]}
UFUNCS = {"add": np.add, "min": np.minimum, "max": np.maximum, "and": np.bitwise_and, "or": np.bitwise_or}
UFUNCS["xor"] = np.bitwise_xor


def picks(pe, count, limit, seed=0):
    """The indices and the PEs that ``pe`` asks for. Many repeat."""
    random = np.random.default_rng([pe, count, seed])
    return random.integers(0, limit, count), random.integers(0, N, count)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_gather(symmetric, view, dtype):
    array = view(symmetric(data(ME, SHAPE, dtype)))
    everyone = np.stack([view(data(pe, SHAPE, dtype)).ravel() for pe in range(N)])
    for count in (0, 1, 7, 1300):
        indices, pes = picks(ME, count, array.size)
        same(shmem.gather(array, indices, pes), everyone[pes, indices])
        out = np.zeros(2 * count, dtype)[::2]
        assert shmem.gather(array, indices, RIGHT, out=out) is out
        same(out, everyone[RIGHT, indices])
        assert not out.base[1::2].any()


def test_indices_and_pes_of_every_kind(symmetric):
    array = symmetric(100 * ME + np.arange(100))
    indices, pes = picks(ME, 1200, 100)
    unaligned = np.ndarray(1200, np.int64, bytearray(9601), 1)
    unaligned[:] = indices
    for given in [*(indices.astype(dtype) for dtype in INTEGERS), indices.repeat(2)[::2], indices.tolist(), unaligned]:
        same(shmem.gather(array, given, pes.astype(getattr(given, "dtype", int))), 100 * pes + indices)
    same(shmem.gather(array, indices.reshape(30, 40).T, pes.reshape(30, 40).T), (100 * pes + indices).reshape(30, 40).T)
    same(shmem.gather(array, [5] * N, range(N)), 100 * np.arange(N) + 5)
    same(shmem.gather(array, (3, 4), np.int8(LEFT)), [100 * LEFT + 3, 100 * LEFT + 4])
    assert shmem.gather(array, [], []).dtype == array.dtype


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_scatter_keeps_the_last_of_repeated_stores(symmetric, view, dtype):
    array, expected = symmetric(data(ME, SHAPE, dtype)), data(ME, SHAPE, dtype)
    for count in (0, 1, 7, 1300):
        for sender in range(N):
            places, pes = picks(sender, count, view(array).size // N)
            indices, values = places * N + sender, data(sender, 2 * count, dtype, count)[::2]
            for index, value in zip(indices[pes == ME], values[pes == ME], strict=True):
                view(expected).flat[index] = value
            if sender == ME:
                shmem.scatter(view(array), indices, values, pes)
                values[:], indices[:], pes[:] = 0, 0, 0
        shmem.barrier_all()
        same(array, expected)
        shmem.sync_all()


@pytest.mark.parametrize("length", [40, 1300], ids=["many repeats", "few repeats"])
@pytest.mark.parametrize("op", UFUNCS)
def test_atomic_scatter(symmetric, op, length):
    wide = [dtype for dtype in INTEGERS if dtype.itemsize >= 4]
    for dtype in {"add": INTEGERS + FLOATS[:4], "min": wide + FLOATS[2:4], "max": wide + FLOATS[2:4]}.get(op, wide):

        def numbers(pe, count, seed, dtype=dtype):
            # Sums of these are exact in any order.
            exact = op == "add" and dtype not in INTEGERS
            return (data(pe, count, np.int64, seed) % 3 - 1).astype(dtype) if exact else data(pe, count, dtype, seed)

        array, expected = symmetric(numbers(ME, length, 0)), numbers(ME, length, 0)
        for sender in range(N):
            (indices, pes), values = picks(sender, 600, length), numbers(sender, 600, 1)
            UFUNCS[op].at(expected, indices[pes == ME], values[pes == ME])
            if sender == ME:
                shmem.scatter(array, indices, values, pes, op)
        shmem.scatter(array, [], [], [], op)
        shmem.barrier_all()
        same(array, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_min_and_max_put_floats_in_a_total_order(symmetric, dtype):
    ordered = np.array([-np.nan, -np.inf, -2, -1, -0.0, 0.0, 1, 2, np.inf, np.nan], dtype)
    old, new = np.indices((10, 10)).reshape(2, -1)
    for op in ("min", "max"):
        array = symmetric(ordered[old])
        shmem.scatter(array, range(100), ordered[new], RIGHT, op)
        shmem.barrier_all()
        assert array.tobytes() == ordered[UFUNCS[op](old, new)].tobytes()


@pytest.mark.parametrize("op", UFUNCS)
def test_updates_that_are_combined_first_leave_the_other_elements_alone(symmetric, op):
    for dtype in ("i4", "u4", "i8", "u8", *(("f4", "f8") if op in ("add", "min", "max") else ())):
        info = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
        start = np.resize(np.array([info.min, info.max, -0.0, 5, 0], dtype), (40, 30))
        array, expected = symmetric(start), start.copy()
        indices = np.resize(np.arange(3, 600, 5), 1500)
        shmem.scatter(array[:, ::2], indices, ME + 1, RIGHT, op)
        shmem.barrier_all()
        UFUNCS[op].at(expected[:, ::2], np.divmod(indices, 15), np.array(LEFT + 1, dtype))
        assert array.tobytes() == expected.tobytes()


def test_a_sum_of_float16_does_not_overflow_on_the_way(symmetric):
    word = symmetric(np.array([-61440], "f2"))
    shmem.scatter(word, np.zeros(70, int), 1024, RIGHT, "add")
    shmem.barrier_all()
    assert word[0] == -61440 + 70 * 1024


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_indices_of_any_width_and_stride(symmetric, dtype):
    array, indices = symmetric(data(ME, 120)), picks(ME, 1400, 120)[0].astype(dtype)
    for some in (indices, indices[::-2], indices.reshape(-1, 7)[:, :3]):
        same(shmem.gather(array, some, RIGHT), data(RIGHT, 120)[some])
    indices[700] = bad = np.iinfo(dtype).min or np.iinfo(dtype).max
    with pytest.raises(UsageError, match=rf"indices\[350\]={bad} is out of range"):
        shmem.gather(array, indices[::2], RIGHT)


def test_an_atomic_scatter_is_atomic_with_single_atomics(symmetric):
    counts, rounds = symmetric(np.zeros(8, np.int64)), 20 if ROUTED else 3000
    for _ in range(rounds):
        shmem.scatter(counts, [0, 5, 2, 5], 1, 0, shmem.AMO_ADD)
        # This changes nothing, unless it writes back a stale value.
        shmem.scatter(counts, [0, 5], -1, 0, "max")
        shmem.atomic_fetch_add(counts[5:6], 10, 0)
        shmem.atomic_add(counts[0:1], 100, 0)
    shmem.barrier_all()
    same(counts, np.array([101, 0, 1, 0, 0, 12, 0, 0]) * (rounds * N if ME == 0 else 0))


def test_a_scatter_ends_a_wait_and_obeys_a_fence(symmetric):
    payload, flags = symmetric(np.zeros(2 * N, np.int64)), symmetric(np.zeros(N, np.int64))
    shmem.scatter(payload, [2 * ME] * N, ME + 1, range(N))
    shmem.fence()
    shmem.scatter(flags, [ME] * N, 1, range(N))
    shmem.wait_until_all(flags, "==", 1)
    same(payload[::2], np.arange(N) + 1)


def test_only_a_gather_of_the_same_elements_counts_as_a_poll(symmetric):
    """Or a PE that searches a table of zeros would be taken for one that waits."""
    zeros, before = symmetric(np.zeros(50)), activity()[0]
    for index in range(50):
        shmem.gather(zeros, [0, index], RIGHT)
    assert activity()[0] - before <= 1
    for _ in range(5):
        shmem.gather(zeros, [0, 49], RIGHT)
    assert activity()[0] - before >= 5


def test_arguments_may_overlap(symmetric):
    order = np.random.default_rng(ME).permutation(1500)
    array = symmetric(order)
    shmem.gather(array, array, ME, out=array)
    same(array, order[order])
    expected = np.empty_like(order)
    expected[order[order]] = order[order][::-1]
    shmem.scatter(array, array, array[::-1], ME)
    shmem.quiet()
    same(array, expected)


def test_a_view_of_some_fields_leaves_the_others(symmetric):
    record = np.dtype([("x", "f8"), ("y", "i4"), ("z", "i2")])
    points, out = symmetric([(ME, k, ME + k) for k in range(5)], record), np.full(2, 7, record)
    shmem.gather(points[["x", "z"]], [4, 1], RIGHT, out=out[["x", "z"]])
    assert out.tolist() == [(RIGHT, 7, RIGHT + 4), (RIGHT, 7, RIGHT + 1)]
    shmem.barrier_all()
    shmem.scatter(points[["x", "z"]], [0, 2], out[["x", "z"]], RIGHT)
    shmem.barrier_all()
    assert points[:3].tolist() == [(ME, 0, ME + 4), (ME, 1, ME + 1), (ME, 2, ME + 1)]


def test_bad_arguments_are_refused_before_anything_moves(symmetric):
    array, reals = symmetric(np.arange(10)), symmetric(np.zeros(4))
    good, out = np.ones(2000, np.int64), np.full(2000, -1)
    late = np.append(good[1:], 10)
    for call, error, text in [
        (lambda: shmem.scatter(array, late, 5, RIGHT), UsageError, r"indices\[1999\]=10 .* from 0 to 9"),
        (lambda: shmem.scatter(array, good, 5, late * N // 10, "add"), UsageError, rf"pes\[1999\]={N} is out of range"),
        (lambda: shmem.gather(array, late, RIGHT, out), UsageError, r"indices\[1999\]=10"),
        (lambda: shmem.gather(array, [0, -1], 0), UsageError, r"indices\[1\]=-1 is out of range"),
        (lambda: shmem.gather(array, np.array([2**63], "u8"), 0), UsageError, f"={2**63} is out of range"),
        (lambda: shmem.gather(array, [-(2**63)], 0), UsageError, "is out of range"),
        (lambda: shmem.gather(array[:0], [0], 0), UsageError, "has no elements"),
        (lambda: shmem.gather(array, [0], N), UsageError, f"pes={N} is out of range"),
        (lambda: shmem.gather(array, [], N), UsageError, f"pes={N} is out of range"),
        (lambda: shmem.gather(array, [0], 0.0), TypeError, "pes must be an integer"),
        (lambda: shmem.gather(array, [0.0], 0), UsageError, "indices has dtype float64"),
        (lambda: shmem.gather(array, array > 3, 0), UsageError, "np.flatnonzero"),
        (lambda: shmem.gather(array, [0, 1], [0]), UsageError, "pes has 1 elements; .* 2 indices"),
        (lambda: shmem.gather(array, [0, 1], 0, out), UsageError, "out has 2000 elements"),
        (lambda: shmem.gather(array, [0], 0, np.zeros(1)), UsageError, "dtypes float64 and int64"),
        (lambda: shmem.gather(out, [0], 0), UsageError, "source is not symmetric"),
        (lambda: shmem.scatter(array, [0, 1], [1], 0), UsageError, "values has 1 elements"),
        (lambda: shmem.scatter(array, [0], 0.5, 0), UsageError, "does not fit int64"),
        (lambda: shmem.scatter(array, [0], 1, 0, "mul"), UsageError, "add, min, max, and, or, xor"),
        (lambda: shmem.scatter(reals, [0], 1, 0, "xor"), UsageError, "target has dtype float64"),
        (lambda: shmem.scatter(array.view("u1")[1:9].view("i8"), [0], 1, 0, "add"), UsageError, "not aligned"),
        (lambda: shmem.get(out[:2], array[[1, 5]], 0), UsageError, r"a\[indices\], makes a copy too; use gather"),
        (lambda: shmem.put(array[[1, 5]], [1, 2], 0), UsageError, "use scatter"),
    ]:
        with pytest.raises(error, match=text):
            call()
    shmem.barrier_all()
    same(array, np.arange(10))
    assert (out == -1).all()


@numba.njit(cache=True)
def in_a_kernel(array, counts, indices, pes, out):
    fresh = device.gather(array, indices, pes)
    device.gather(array, indices[::-1], (device.my_pe() + 1) % device.n_pes(), out=out)
    device.scatter(counts, indices, 1, pes, op="add")
    device.barrier_all()
    device.scatter(array, indices[:1], fresh[:1], device.my_pe())
    device.barrier_all()
    return fresh


def test_in_a_kernel(symmetric):
    array, counts = symmetric(50.0 * ME + np.arange(50)), symmetric(np.zeros(50, np.int32))
    (indices, pes), out = picks(ME, 700, 50), np.empty(700)
    fresh = in_a_kernel(array, counts, indices, pes, out)
    same(fresh, 50 * pes + indices)
    same(out, 50 * RIGHT + indices[::-1])
    assert array[indices[0]] == fresh[0]
    everyone = [picks(pe, 700, 50) for pe in range(N)]
    same(counts, sum(np.bincount(theirs[owners == ME], minlength=50) for theirs, owners in everyone))
    with pytest.raises(UsageError, match=r"gather \(.*test_indexed.py:\d+\): indices\[0\]=-"):
        in_a_kernel(array, counts, indices - 50, pes, out)


def check_exchange(rows_of, pes_of, team=None):
    me, size = (ME, N) if team is None else (team.my_pe(), team.n_pes())
    received, counts = shmem.exchange(rows_of(me), pes_of(me), team)
    expected = [rows_of(sender) for sender in range(size)]
    expected = [rows[np.broadcast_to(pes_of(sender), len(rows)) == me] for sender, rows in enumerate(expected)]
    same(counts, [len(rows) for rows in expected])
    same(received, np.concatenate(expected))
    assert received.dtype == expected[0].dtype


@pytest.mark.parametrize(
    ("count", "row", "dtype"),
    [(0, (), "i8"), (1, (3,), "f4"), (40, (), "u1"), (40, (0,), "f8"), (900, (), "f4"), (900, (2, 3), "f8"),
     (70_000, (), "i8"), (40_000, (2,), "f8"), (1, (70_000,), "f8")],
)  # fmt: skip
def test_exchange(count, row, dtype):
    """Through the mailboxes, in one chunk, in several, and with rows in pieces. Some members have nothing to send."""

    def rows_of(pe):
        return data(pe, (count * ((pe + 2) % 3), *row), dtype)

    check_exchange(rows_of, lambda pe: picks(pe, count * ((pe + 2) % 3), 1)[1])
    check_exchange(lambda pe: rows_of(pe)[::-1], lambda pe: N - 1)


def test_exchange_in_teams():
    team = shmem.TEAM_WORLD.split(ME % 2, -ME)
    for count in (5, 3000):
        check_exchange(lambda pe, n=count: data(pe, n), lambda pe, n=count: data(pe, n, "u1") % team.n_pes(), team)
    team.destroy()


def test_threads_exchange_at_once():
    teams, done = [shmem.TEAM_WORLD.split(0, ME * sign) for sign in (1, -1)], []

    def work(team, seed):
        for _ in range(3):
            check_exchange(lambda pe: data(pe, 70_000, seed=seed), lambda pe: picks(pe, 70_000, 1, seed)[1], team)
        done.append(seed)

    threads = [threading.Thread(target=work, args=(team, seed)) for seed, team in enumerate(teams)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for team in teams:
        team.destroy()
    assert sorted(done) == [0, 1]


def test_a_bad_exchange_fails_on_every_member():
    rows = np.zeros((3, 2))
    for items, pes, text in [
        (rows, [0, 0, N], rf"pes\[2\]={N} is out of range"),
        (rows, [0], "pes has 1 elements; .* 3 rows"),
        (rows.astype(object), 0, "Python objects"),
        (np.array(1), 0, "no dimensions"),
    ]:
        with pytest.raises(MismatchError if ME else UsageError, match=text):
            shmem.exchange(rows, 0) if ME else shmem.exchange(items, pes)
    for other in (rows.astype("i8"), rows.T) if N > 1 else ():
        with pytest.raises(MismatchError, match=r"rows of shape \(2,\), dtype=float64"):
            shmem.exchange(rows if ME else other, 0)
    check_exchange(lambda pe: rows + pe, lambda pe: 0)
