import pickle

import numpy as np
import pytest
from pes import LEFT, ME, RIGHT, N, data, from_all, same

from pyshmem import shmem
from pyshmem.errors import HeapExhaustedError, MismatchError, UsageError

pytestmark = pytest.mark.mpi
several = pytest.mark.skipif(N == 1, reason="needs two PEs")


@pytest.fixture(autouse=True)
def heap_is_left_as_found():
    before = shmem.heap_info()
    yield
    assert shmem.heap_info() == before


def fetched(array, pe):
    copy = np.empty(array.shape, array.dtype)
    shmem.get(copy, array, pe)
    return copy


@pytest.mark.parametrize("shape", [5, (), (0,), (3, 0, 2), [2, 3], np.int8(4), np.array([2, 2])], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_constructors_match_numpy_and_are_visible_on_return(shape, order):
    dirty = shmem.full(100, -1)
    shmem.free(dirty)
    for array, expected in [
        (shmem.zeros(shape, "f4", order), np.zeros(shape, "f4", order)),
        (shmem.new_array(shape, "i2", order, hints=shmem.MALLOC_ATOMICS_REMOTE), np.zeros(shape, "i2", order)),
        (shmem.ones(shape, order=order), np.ones(shape, order=order)),
        (shmem.full(shape, ME + 0.75, "u1", order), np.full(shape, RIGHT, "u1", order)),
        (shmem.full(shape, ME * 1j, order=order), np.full(shape, RIGHT * 1j, order=order)),
        (shmem.array(np.full(shape, ME, order=order)), np.full(shape, RIGHT, order=order)),
    ]:
        assert (array.dtype, array.flags.f_contiguous) == (expected.dtype, expected.flags.f_contiguous)
        same(fetched(array, RIGHT), expected)
        shmem.del_array(array)


def test_any_fixed_size_dtype():
    for values in (np.array([(ME, b"ab")], "i4,S3"), np.array([str(ME)], "U4"), np.array([ME], "M8[s]")):
        array = shmem.array(values)
        same(fetched(array, ME), values)
        shmem.free(array)


def test_fields_of_a_list_must_fit(symmetric):
    array = symmetric([(0, 0)], "i1,f4")
    with pytest.raises(UsageError, match="does not fit int8"):
        shmem.put(array, [(1.5, 2)], RIGHT)
    shmem.put(array, [(ME, 0.1)], RIGHT)
    shmem.barrier_all()
    assert array.tolist() == [(LEFT, np.float32(0.1))]


@pytest.mark.parametrize("align", [0, 1, 256, 4096, 2 << 20])
def test_alignment(align):
    pad, array = shmem.empty(3, "u1"), shmem.empty(7, align=align)
    assert array.ctypes.data % (align or 64) == 0
    shmem.free(pad)
    shmem.free(array)


def test_alloc_and_fromalloc():
    memory = shmem.alloc(6, 4)
    assert bytes(memory) == bytes(24)
    array = shmem.fromalloc(memory, (2, 3), "i4", "F")
    shmem.barrier_all()
    shmem.put(array, data(ME, (2, 3), "i4"), RIGHT)
    shmem.barrier_all()
    same(shmem.fromalloc(memory, dtype="i4"), data(LEFT, (2, 3), "i4").ravel("F"))
    with pytest.raises(UsageError, match="needs more than"):
        shmem.fromalloc(memory, 7, "i4")
    assert shmem.fromalloc(memory, dtype=("i4", 3)).shape == (2, 3)
    shmem.free(memory)
    with pytest.raises(UsageError, match="freed"):
        shmem.free(memory)
    with pytest.raises(ValueError, match="released"):
        memory[0] = 1


def test_fromalloc_gives_float64_and_works_out_a_length():
    memory = shmem.alloc(4, 8)
    array = shmem.fromalloc(memory, 4)
    array[0] = 2.5
    assert shmem.fromalloc(memory).tolist() == [2.5, 0, 0, 0]
    assert shmem.fromalloc(memory, (-1, 2)).shape == (2, 2)
    assert shmem.fromalloc(memory, (2, -1), "i4", "F").strides == (4, 8)
    assert shmem.fromalloc(array.view("i2")).dtype == "i2"
    for shape, text in [((-1, 3), "fills"), ((-1, 0), "fills"), ((-1, -1), "only one"), (-2, "negative")]:
        with pytest.raises(UsageError, match=text):
            shmem.fromalloc(memory, shape)
    with pytest.raises(UsageError, match="float64 fills mem's 12 bytes"):
        shmem.fromalloc(memory[:12])
    shmem.free(array)


def test_no_bytes_take_no_round(symmetric):
    flag = symmetric([0])
    if ME == 0:
        nothing = shmem.alloc(0)
        shmem.put(nothing, np.empty(0, "u1"), RIGHT)
        assert (len(nothing), shmem.fromalloc(nothing, (-1, 2)).shape) == (0, (0, 2))
        for empty in (nothing, shmem.fromalloc(shmem.alloc(5, 0)), shmem.realloc(None, 0), None):
            shmem.free(empty)
        shmem.atomic_set(flag, 1, N - 1)
    if ME == N - 1:
        shmem.wait_until(flag, "==", 1)


@several
def test_an_empty_array_keeps_its_round_and_bad_sizes_reach_the_peers():
    with pytest.raises(MismatchError, match=r"shape=\(0,\)"):
        shmem.zeros(ME)
    with pytest.raises(TypeError if ME == 1 else MismatchError, match="shape must be"):
        shmem.alloc(None if ME == 1 else 8)
    array = shmem.zeros(1)
    with pytest.raises(TypeError if ME == 1 else MismatchError, match="not int"):
        shmem.free(7 if ME == 1 else array)
    shmem.free(array)


def test_realloc_of_nothing_allocates():
    for start, dtype, expected in [(None, None, "f8"), (None, "i2", "i2"), (shmem.alloc(0), None, "u1")]:
        array = shmem.realloc(start, 3, dtype)
        assert array.dtype == expected
        same(fetched(array, RIGHT), [0, 0, 0])
        shmem.free(array)


@several
def test_a_held_lock_is_not_destroyed():
    lock = shmem.new_lock()
    if ME == N - 1:
        shmem.set_lock(lock)
    with pytest.raises(UsageError, match=f"PE {ME}: del_lock: PE {N - 1} holds the lock"):
        shmem.del_lock(lock)
    if ME == N - 1:
        shmem.clear_lock(lock)
    with lock:
        assert shmem.test_lock(lock)
    shmem.del_lock(lock)
    assert not lock


def test_realloc_keeps_contents_in_place_or_not():
    array = shmem.array(data(ME, 50))
    array = shmem.realloc(array, 80)
    blocker = shmem.full(8, 7)
    old, array = array, shmem.realloc(array, (100, 10))
    same(fetched(array, RIGHT).ravel(), np.r_[data(RIGHT, 50), np.zeros(950, int)])
    with pytest.raises(UsageError, match="freed"):
        shmem.put(old, [1], RIGHT)
    with pytest.raises(HeapExhaustedError):
        shmem.realloc(array, 1 << 45)
    array = shmem.realloc(array, 3)
    same(array, data(ME, 50)[:3])
    same(blocker, np.full(8, 7))
    shmem.free(blocker)
    shmem.free(array)


def test_random_allocations_never_overlap_and_coalesce():
    random, live = np.random.default_rng(1), {}
    for step in range(300):
        if live and random.random() < 0.45:
            mark = random.choice(list(live))
            same(live[mark], np.full(live[mark].size, mark + ME))
            shmem.free(live.pop(mark))
        else:
            live[step] = shmem.full(random.integers(400), step + ME, align=1 << random.integers(11))
    for mark, array in live.items():
        same(fetched(array, RIGHT), np.full(array.size, mark + RIGHT))
        shmem.free(array)


def test_a_full_heap_names_request_room_and_setting():
    with pytest.raises(HeapExhaustedError, match=r"no room for 8 TiB.* free.*SHMEM_SYMMETRIC_SIZE"):
        shmem.empty(1 << 40)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: shmem.empty(-1), UsageError, "shape=-1"),
        (lambda: shmem.empty(2.5), TypeError, "shape"),
        (lambda: shmem.empty(2, object), UsageError, "object"),
        (lambda: shmem.empty(2, order="X"), UsageError, "order"),
        (lambda: shmem.empty(2, align=48), UsageError, "align=48"),
        (lambda: shmem.empty(2, hints=64), UsageError, "hints"),
        (lambda: shmem.full(3, [1, 2]), UsageError, "PE .: full: .*broadcast"),
        (lambda: shmem.array([300], "u1"), UsageError, "PE .: array: .*300"),
        (lambda: shmem.free(np.zeros(3)), UsageError, "not symmetric"),
        (lambda: shmem.free(7), TypeError, "int"),
        (lambda: shmem.alloc(-1, 0), UsageError, "negative"),
        (lambda: shmem.alloc(0, align=3), UsageError, "align=3"),
    ],
)
def test_bad_arguments(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_partial_and_double_free():
    array = shmem.zeros(4)
    view = array[:]
    with pytest.raises(UsageError, match="part of its allocation"):
        shmem.free(array[1:])
    shmem.free(array)
    successor = shmem.zeros(4)
    for stale in (array, view):
        with pytest.raises(UsageError, match="freed"):
            shmem.free(stale)
        assert not shmem.addr_accessible(stale, 0)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 1
    shmem.free(successor)


@several
def test_different_sizes_are_listed_and_the_heap_still_works():
    with pytest.raises(MismatchError) as caught:
        shmem.zeros(10 + ME)
    assert all(f"shape=({10 + pe},)" in str(caught.value) for pe in range(N))
    array = shmem.full(2, ME)
    same(fetched(array, RIGHT), [RIGHT, RIGHT])
    shmem.free(array)


@several
def test_opposite_orders_of_freeing():
    first, second = shmem.zeros(4), shmem.zeros(4)
    with pytest.raises(MismatchError, match="heap offset"):
        shmem.free(second if ME else first)
    shmem.free(first)
    shmem.free(second)


@several
def test_one_refusal_is_quoted_to_the_others():
    with pytest.raises(UsageError if ME == 1 else MismatchError, match="shape=-3"):
        shmem.zeros(-3 if ME == 1 else 3)


def test_copies_are_private_and_views_are_symmetric(symmetric):
    array = symmetric(data(ME, (4, 4)))
    assert all(shmem.addr_accessible(view, RIGHT) for view in (array, array.T, array[1:, ::-2], array.view("u1")))
    copies = (array.copy(), array + 1, array[[0, 1]], pickle.loads(pickle.dumps(array)))
    assert not any(shmem.addr_accessible(copy, RIGHT) for copy in copies)
    assert not shmem.addr_accessible(array, N)
    assert [shmem.pe_accessible(pe) for pe in (-1, 0, N - 1, N)] == [False, True, True, False]
    assert from_all(ME) == list(range(N))


def test_equal_dtypes_match_however_they_were_spelled():
    aligned = np.dtype([("first", "i1"), ("second", "f8")], align=True)
    placed = np.dtype({"names": aligned.names, "formats": ["i1", "f8"], "offsets": [0, 8], "itemsize": 16})
    records = shmem.zeros(4, aligned if ME % 2 else placed)
    assert records.dtype == aligned
    shmem.free(records)
