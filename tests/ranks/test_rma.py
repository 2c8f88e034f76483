import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from pes import COMPLEX, FLOATS, INTEGERS, LEFT, ME, RIGHT, N, data, same

from pyshmem import shmem, tensor
from pyshmem.errors import UsageError

pytestmark = pytest.mark.mpi

VIEWS = {
    "whole": lambda a: a,
    "column": lambda a: a[:, 2],
    "block": lambda a: a[1:40, 3:9],
    "reversed": lambda a: a[::-1, ::-3],
    "transposed": lambda a: a.T,
    "three-d": lambda a: a.reshape(7, 10, -1)[::2, 1::3, 1:],
    "one": lambda a: a[3, 4:5],
    "none": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
def test_views_on_either_side(symmetric, view, dtype):
    shape = (70, 37)
    array = symmetric(data(ME, shape, dtype))
    packed, strided = np.zeros_like(view(data(0, shape, dtype)), order="F"), np.zeros(shape, dtype)
    shmem.get(packed, view(array), RIGHT)
    shmem.get_nbi(view(strided), view(array), LEFT)
    shmem.barrier_all()
    same(packed, view(data(RIGHT, shape, dtype)))
    same(view(strided), view(data(LEFT, shape, dtype)))
    shmem.put(view(array), np.ascontiguousarray(view(data(ME, shape, dtype, 1))), RIGHT)
    shmem.barrier_all()
    expected = data(ME, shape, dtype)
    view(expected)[...] = view(data(LEFT, shape, dtype, 1))
    same(array, expected)


@pytest.mark.parametrize("count", [1, 3, 1000, 300_007])
def test_put_nbi_to_every_pe(symmetric, count):
    array, source = symmetric(np.zeros((N, count), np.int64)), data(ME, count)
    for pe in range(N):
        shmem.put_nbi(array[ME], source, pe)
    shmem.pe_quiet(range(N))
    shmem.sync_all()
    same(array, [data(pe, count) for pe in range(N)])


@pytest.mark.parametrize("element_type", tensor.ElementType, ids=lambda kind: kind.name)
def test_every_element_type_of_the_device(symmetric, element_type):
    def values(pe):
        return tensor.cast(np.arange(1, 9, dtype=np.float32) * (pe + 1) / 8, element_type)

    array, fetched = symmetric(values(ME)), values(N)
    shmem.get(fetched, array, RIGHT)
    shmem.barrier_all()
    shmem.put(array, values(ME), RIGHT)
    shmem.barrier_all()
    assert (fetched.tobytes(), array.tobytes()) == (values(RIGHT).tobytes(), values(LEFT).tobytes())


def test_size_lists_and_scalars(symmetric):
    array = symmetric(np.zeros((3, 4), np.int16))
    shmem.put(array[0], [ME, 2, 3, 4], RIGHT, 2)
    shmem.put(array[1, :1], np.int64(ME + 5), RIGHT)
    shmem.put(array[2], np.full((2, 2), ME, np.int16), RIGHT)
    shmem.barrier_all()
    same(array, [[LEFT, 2, 0, 0], [LEFT + 5, 0, 0, 0], [LEFT] * 4])


def test_an_overlapping_put_to_oneself(symmetric):
    array = symmetric(np.arange(20))
    shmem.put(array[::-1], np.asarray(array), ME)
    shmem.quiet()
    same(array, np.arange(20)[::-1])


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, *COMPLEX, np.dtype(">i4")], ids=str)
def test_p_and_g(symmetric, dtype):
    array = symmetric(np.zeros(3, dtype))
    value = (lambda pe: data(pe, 1, dtype.newbyteorder("=")).item()) if dtype.kind in "iuc" else lambda pe: pe - 1.5
    shmem.p(array[1:2], value(ME), RIGHT)
    shmem.barrier_all()
    assert array.tolist() == [0, value(LEFT), 0]
    assert shmem.g(array[1:2], RIGHT) == value(ME)


@pytest.mark.parametrize(("tst", "sst", "bsize"), [(1, 1, 1), (3, 2, 1), (4, 7, 3), (2, 5, 2)])
@pytest.mark.parametrize("limit", [None, 2, 0])
def test_strided_and_block_strided(symmetric, tst, sst, bsize, limit):
    def moved(pe):
        expected, source = np.zeros(23, np.int64), data(pe, 62)[::2]
        for to, origin in list(zip(range(0, 24 - bsize, tst), range(0, 32 - bsize, sst), strict=False))[:limit]:
            expected[to : to + bsize] = source[origin : origin + bsize]
        return expected

    source, target, fetched = symmetric(data(ME, 62))[::2], symmetric(np.zeros(23, np.int64)), np.zeros(23, np.int64)
    if bsize == 1:
        shmem.iput(target, source, RIGHT, tst, sst, limit)
        shmem.iget(fetched, source, RIGHT, tst, sst, limit)
    else:
        shmem.ibput(target, source, RIGHT, tst, sst, bsize, limit)
        shmem.ibget(fetched, source, RIGHT, tst, sst, bsize, limit)
    shmem.barrier_all()
    same(target, moved(LEFT))
    same(fetched, moved(RIGHT))


def test_nothing_moves_to_or_from_a_transposed_matrix(symmetric):
    matrix, private = symmetric(data(ME, (8, 5))).T, np.ones(3, np.int64)
    for put, get in ((shmem.put, shmem.get), (shmem.iput, shmem.iget)):
        put(matrix, private, RIGHT, size=0)
        get(private, matrix, RIGHT, size=0)
    shmem.barrier_all()
    same(matrix, data(ME, (8, 5)).T)
    assert private.tolist() == [1, 1, 1]


def test_ptr(symmetric):
    array = symmetric(data(ME, (3, 4)))
    shared = shmem.TEAM_SHARED
    for pe in range(N):
        view = shmem.ptr(array[:, ::-2], pe)
        assert (view is not None) == (pe in shared.pes)
        if view is not None:
            same(view, data(pe, (3, 4))[:, ::-2])
    shmem.barrier_all()
    shared.ptr(array, (shared.my_pe() + 1) % shared.n_pes())[0, 0] = ME
    shmem.barrier_all()
    assert array[0, 0] == shared.pes[shared.my_pe() - 1]


def test_contexts_count_in_their_team(symmetric):
    array = symmetric([-1, -1])
    with shmem.TEAM_WORLD.split_strided(N - 1, -1) as reverse, reverse.create_ctx(shmem.CTX_PRIVATE) as ctx:
        assert (ctx.get_team(), shmem.CTX_DEFAULT.get_team()) == (reverse, shmem.TEAM_WORLD)
        with ctx.session():
            shmem.put(array[:1], 7, ME, ctx=ctx)
            ctx.fence()
            shmem.put(array[:1], ME, ME, ctx=shmem.Ctx(ctx))
        ctx.quiet()
        reverse.sync()
        assert array[0] == N - 1 - ME
        orphan = shmem.Ctx.create(team=reverse)
        shmem.put(array[1:], ME, ME, ctx=orphan)
    shmem.sync_all()
    assert array[1] == N - 1 - ME
    for dead in (ctx, orphan, shmem.CTX_INVALID, shmem.Ctx(shmem.CTX_DEFAULT)):
        dead.destroy()
        assert not dead
        with pytest.raises(UsageError, match="context"):
            shmem.put(array, array, 0, ctx=dead)
    for order in (shmem.quiet, shmem.fence, lambda ctx: shmem.pe_quiet([0], ctx)):
        order(shmem.CTX_INVALID)
        order(ctx)
    shmem.CTX_DEFAULT.destroy()
    shmem.fence(shmem.CTX_DEFAULT)


def test_refused_calls_name_the_fault_and_change_nothing(symmetric):
    a, neighbour, ones = symmetric(np.zeros(8, np.int8)), symmetric(np.zeros((2, 4), np.int8)), np.ones(8, np.int8)
    read_only = a.view()
    read_only.flags.writeable = False
    freed = shmem.zeros(8, np.int8)
    shmem.free(freed)
    for call, error, text in [
        (
            lambda: shmem.put(a, ones, N),
            UsageError,
            f"PE {ME}: put: pe={N} is out of range.*{f'0 to {N - 1}' if N > 1 else 'one PE'}",
        ),
        (lambda: shmem.get(ones, a, -1), UsageError, "pe=-1"),
        (lambda: shmem.put(a, ones, 1 << 80), UsageError, "pe=.* out of range"),
        (lambda: shmem.put(a, ones, 0.0), TypeError, "pe must be an integer"),
        (lambda: shmem.put(ones, a, RIGHT), UsageError, "target is not symmetric"),
        (lambda: shmem.put(a.copy(), ones, RIGHT), UsageError, "target is not symmetric"),
        (lambda: shmem.get(ones, a + 1, RIGHT), UsageError, "source is not symmetric"),
        (lambda: shmem.put(as_strided(a, (72,)), np.ones(72, np.int8), RIGHT), UsageError, "past the end"),
        (lambda: shmem.put(freed, ones, RIGHT), UsageError, "target has been freed"),
        (lambda: shmem.put(a, freed, RIGHT), UsageError, "source has been freed"),
        (lambda: shmem.put(read_only, ones, RIGHT), UsageError, "read-only"),
        (lambda: shmem.put(a[:4], ones, RIGHT), UsageError, "target has 4 elements but needs 8"),
        (lambda: shmem.put(a, ones[:4], RIGHT, 5), UsageError, "source has 4 elements but needs 5"),
        (lambda: shmem.put(a, ones, RIGHT, -1), UsageError, "size=-1"),
        (lambda: shmem.put(a, np.ones(8, np.uint8), RIGHT), UsageError, "int8 and uint8"),
        (lambda: shmem.put(neighbour, ones.reshape(4, 2), RIGHT), UsageError, r"\(2, 4\) and \(4, 2\)"),
        (lambda: shmem.put(a, [1, 300], RIGHT), UsageError, "does not fit int8"),
        (lambda: shmem.put(a, [1.5], RIGHT), UsageError, "does not fit int8"),
        (lambda: shmem.put(a, ["1"], RIGHT), TypeError, "numbers"),
        (lambda: shmem.put(a, 1, RIGHT), UsageError, "scalar"),
        (lambda: shmem.p(a[0], 1, RIGHT), TypeError, r"a\[0:1\]"),
        (lambda: shmem.p(a, 1, RIGHT), UsageError, "exactly one"),
        (lambda: shmem.p(a[:1], 128, RIGHT), UsageError, "-128 to 127"),
        (lambda: shmem.iput(a, ones, RIGHT, 0), UsageError, "tst=0"),
        (lambda: shmem.iput(a, ones, RIGHT, 3, 1, 4), UsageError, "needs 10"),
        (lambda: shmem.ibput(a, ones, RIGHT, 2, 3, 3), UsageError, "tst=2.*at least 3"),
        (lambda: shmem.put(a, ones, RIGHT, ctx=shmem.TEAM_WORLD), TypeError, "ctx"),
    ]:
        with pytest.raises(error, match=text):
            call()
    shmem.barrier_all()
    assert not a.any() and not neighbour.any() and ones.all()


def test_any_two_layouts_pair_in_flat_order(symmetric):
    random = np.random.default_rng(0)

    def any_view():
        steps = random.choice([1, 1, 1, 2, -1], 3)
        cuts = tuple(slice(None, random.integers(1, 9) if step > 0 else None, step) for step in steps)
        axes = random.permutation(3) if random.random() < 0.2 else range(3)
        return lambda array: array[cuts].transpose(axes)

    for dtype in ("u1", "i2", "f4", "f8"):
        shape = (6, 7, 8)
        array = symmetric(data(ME, shape, dtype))
        for _ in range(40):
            there, here = any_view(), any_view()
            private, expected = np.zeros(shape, dtype), np.zeros(shape, dtype)
            count = int(random.integers(min(there(array).size, here(private).size) + 1))
            shmem.get(here(private), there(array), RIGHT, count)
            here(expected).flat[:count] = there(data(RIGHT, shape, dtype)).flat[:count]
            same(private, expected)
