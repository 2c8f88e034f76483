"""The values that sign and power give, against float64, mpmath and Python's integers."""

import ml_dtypes
import mpmath
import numpy as np
import pytest

from pyshmem import kernels
from pyshmem.kernels import PowerAlgo

FLOATS = ["float32", "float16", "bfloat16"]
FAST, PRECISE = PowerAlgo

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's own casts overflow on purpose


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def bits(array):
    return array.view(f"u{array.itemsize}")


def any_codes(rng, dtype, count):
    return rng.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def every_code(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def special_values(dtype):
    info = ml_dtypes.finfo(dtype)
    eps = float(info.eps)
    sizes = [0, 1, 0.5, 2, 3, 2.5, 1 + eps, 1 - eps / 2, 1 / eps + 1, 2 / eps - 1, 2 / eps, 1 / eps / 2 + 0.5, np.inf]
    sizes += [float(info.smallest_subnormal), float(info.smallest_normal), float(info.max), np.nan]
    return np.array([sign * size for size in sizes for sign in (1, -1)]).astype(dtype)


def assert_power(got, x, y, algo):
    """The documented error bound, and C99's answer wherever that is NaN, infinite, zero or one."""
    info = ml_dtypes.finfo(got.dtype)
    x, y = (np.asarray(operand, got.dtype).astype(np.float64) for operand in np.broadcast_arrays(x, y))
    exact, wide = np.power(x, y), got.astype(np.float64)
    rounded = exact.astype(got.dtype).astype(np.float64)
    ulp = np.maximum(np.ldexp(float(info.eps), np.frexp(exact)[1] - 1), float(info.smallest_subnormal))
    allowed = ulp
    if got.dtype == np.float32 and algo is FAST:
        allowed = (4 + 2 * np.abs(y * np.log(np.abs(x)))) * 2.0**-23 * np.abs(exact)
        allowed += np.where(np.abs(exact) < info.smallest_normal, ulp / 2, 0)
    must_equal = ~np.isfinite(x * y) | (x * y == 0) | (np.abs(x) == 1) | (exact == 0)
    if algo is PRECISE:
        must_equal |= rounded == exact
    good = (wide == rounded) | (~must_equal & (np.abs(wide - exact) <= allowed))
    if got.itemsize == 2:  # infinity is one step above the largest number
        good |= (
            ~must_equal
            & (np.abs(bits(got).astype(int) - bits(exact.astype(got.dtype))) == 1)
            & np.isinf(wide + rounded)
        )
    good = np.where(np.isnan(exact), np.isnan(wide), good & (np.signbit(wide) == np.signbit(exact)))
    assert good.all(), [(x[at], y[at], wide[at], exact[at]) for at in np.flatnonzero(~good)[:5]]


@pytest.mark.parametrize("dtype", [*FLOATS, "float64", "int8", "int16", "int32", "int64"])
def test_sign(dtype, rng):
    x = every_code(dtype) if np.dtype(dtype).itemsize == 2 else any_codes(rng, dtype, 50_001)
    edges = special_values(dtype) if "float" in dtype else np.array([0, 1, -1, np.iinfo(dtype).min], dtype)
    x = np.concatenate([x, edges])
    wide = x.astype(np.float64)
    expected = ((wide > 0).astype(int) - (wide < 0)).astype(dtype)
    np.testing.assert_array_equal(bits(kernels.sign(x)), bits(expected))


@pytest.mark.parametrize("algo", PowerAlgo)
@pytest.mark.parametrize("dtype", FLOATS)
class TestFloatPower:
    def test_whole_range(self, dtype, algo, rng):
        info = ml_dtypes.finfo(dtype)
        count = 100_000
        near_one = (1 + rng.uniform(-1, 1, count) * 2.0 ** rng.uniform(-info.nmant, 0, count)).astype(dtype)
        for x in (np.abs(any_codes(rng, dtype, count)), near_one):
            # Results from beyond underflow to beyond overflow; sorted too, so that vectors take the short way.
            logs = rng.uniform(info.minexp - info.nmant - 3, info.maxexp + 2, count)
            for log in (logs, np.sort(logs), logs / 100, info.maxexp + logs * 1e-6):
                y = (log / np.log2(x.astype(np.float64))).astype(dtype)
                assert_power(kernels.power(x, y, algo=algo), x, y, algo)
            y = np.rint((logs / np.log2(x.astype(np.float64))).astype(dtype))
            assert_power(kernels.power(-x, y, algo=algo), -x, y, algo)
        x, y = any_codes(rng, dtype, count), any_codes(rng, dtype, count)
        assert_power(kernels.power(x, y, algo=algo), x, y, algo)

    def test_special_cases_in_each_form(self, dtype, algo):
        values = special_values(dtype)
        x, y = (grid.ravel() for grid in np.meshgrid(values, values))
        assert_power(kernels.power(x, y, algo=algo), x, y, algo)
        for value in values:
            assert_power(kernels.power(values, value, algo=algo), values, value, algo)
            assert_power(kernels.power(value, values, algo=algo), value, values, algo)

    def test_scalar_exponents(self, dtype, algo, rng):
        x = every_code(dtype) if dtype != "float32" else any_codes(rng, dtype, 50_000)
        x = np.concatenate([x, special_values(dtype), rng.uniform(0.9, 1.1, 20_000).astype(dtype)])
        for y in (-5, -4, -3, -1, 7, 8, 9, 1.7):
            assert_power(kernels.power(x, y, algo=algo), x, y, algo)
        finite = x[np.isfinite(x)]
        np.testing.assert_array_equal(bits(kernels.power(finite, 2, algo=algo)), bits(finite * finite))

    def test_a_result_does_not_depend_on_its_neighbours(self, dtype, algo, rng):
        x, y = rng.uniform(0.1, 4, 1000).astype(dtype), rng.uniform(-3, 3, 1000).astype(dtype)
        alone = kernels.power(x, y, algo=algo)
        x[::2] = np.nan
        np.testing.assert_array_equal(bits(kernels.power(x, y, algo=algo))[1::2], bits(alone)[1::2])


@pytest.mark.parametrize("dtype", FLOATS)
def test_precise_power_is_exact_on_perfect_powers(dtype):
    info = ml_dtypes.finfo(dtype)
    cases = [
        (root**2, n / 2, root**n) for root in range(2, 200) for n in range(25) if root ** max(n, 2) < 2 << info.nmant
    ]
    cases += [(2, n, 2.0**n) for n in range(info.minexp - info.nmant, info.maxexp)]
    x, y, expected = np.array(cases).astype(dtype).T
    np.testing.assert_array_equal(kernels.power(x, y, algo=PRECISE), expected)


def test_precise_power_against_mpmath(rng):
    x = np.exp2(rng.uniform(-140, 127, 300)).astype(np.float32)
    y = (rng.uniform(-125, 127, 300) / np.log2(x)).astype(np.float32)
    with mpmath.workprec(120):
        for base, exponent, got in zip(x, y, kernels.power(x, y, algo=PRECISE), strict=True):
            assert abs(mpmath.power(float(base), float(exponent)) - float(got)) < float(np.spacing(got))


def integer_power(x, y, dtype):
    x, y = np.broadcast_arrays(x, y)
    values = [
        pow(base, exponent, 1 << 32) if exponent >= 0 else base ** (exponent % 2) if abs(base) == 1 else 0
        for base, exponent in zip(x.tolist(), y.tolist(), strict=True)
    ]
    return np.array(values, np.int64).astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint8", "uint16", "uint32"])
def test_integer_power(dtype, rng):
    info = np.iinfo(dtype)
    edges = np.array([info.min, info.max, *range(-3, 12), 31, 32, 33]).astype(dtype)
    x, y = (np.concatenate([grid.ravel(), any_codes(rng, dtype, 2000)]) for grid in np.meshgrid(edges, edges))
    np.testing.assert_array_equal(kernels.power(x, y, algo=PRECISE), integer_power(x, y, dtype))
    for scalar in (0, 3, 11, info.max, max(info.min, -1)):
        np.testing.assert_array_equal(kernels.power(x, scalar), integer_power(x, scalar, dtype))
        np.testing.assert_array_equal(kernels.power(scalar, y), integer_power(scalar, y, dtype))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_count_and_offsets_leave_the_rest_alone(dtype, rng):
    x = rng.integers(-9, 9, 40_000).astype(dtype)
    for count in (*range(0, 300, 7), 16_385, 39_000):
        start = int(rng.integers(1, 70))
        out = np.full(40_000, 7, dtype)
        expected = out.copy()
        expected[start : start + count] = np.sign(x[:count])
        kernels.sign(x, out[start:], count)
        np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(kernels.sign(x, count=5), np.concatenate([np.sign(x[:5]), np.zeros(39_995)]))


def test_a_result_larger_than_the_caches(rng):
    x = rng.integers(-9, 9, (1 << 26) + 77, np.int8)
    out = np.zeros(x.size + 4, np.int8)
    kernels.sign(x, out[3:-1])
    assert np.array_equal(out[3:-1], x.clip(-1, 1)) and not out[:3].any() and not out[-1]


def random_layout(rng, values):
    """An array equal to ``values``, with its axes stored in any order, direction and step."""
    order, steps = rng.permutation(values.ndim), rng.choice([1, 1, 1, -1, 2], values.ndim)
    room = np.zeros([values.shape[axis] * abs(steps[axis]) + rng.integers(2) for axis in order], values.dtype)
    view = room.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    view = view[(*map(slice, values.shape), ...)]
    view[...] = values
    return view


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_any_layout(dtype, rng):
    for _ in range(150):
        shape = rng.permutation([rng.choice([0, 1, 5, 300, 1500]), *rng.integers(1, 5, 3)])[: rng.integers(5)]
        values, exponents = (np.array(rng.integers(low, 4, shape), dtype) for low in (-3, 0))
        x, y = random_layout(rng, values), random_layout(rng, exponents)
        count = int(rng.integers(values.size + 1)) if rng.integers(2) else None
        calls = [(kernels.sign, [x], np.sign(values))]
        if dtype != "int64":
            calls += [(kernels.power, [x, y], values**exponents), (kernels.power, [2, y], 2**exponents)]
        for kernel, operands, result in calls:
            precise = {"algo": PRECISE} if kernel is kernels.power else {}
            out, expected = random_layout(rng, np.full(shape, 9, dtype)), np.full(shape, 9, dtype)
            expected.reshape(-1)[:count] = np.ravel(result)[:count]
            assert kernel(*operands, out, count, **precise) is out
            np.testing.assert_array_equal(out, expected)
            np.testing.assert_array_equal(kernel(*operands, **precise), result, strict=True)
        np.testing.assert_array_equal(x, values)
        np.testing.assert_array_equal(kernels.sign(x, x), np.sign(values))


def test_unusual_operands():
    x = np.arange(-4, 4, dtype=np.float32)
    unaligned = np.zeros(33, np.uint8)[1:].view(np.float32)
    np.testing.assert_array_equal(kernels.sign(x, unaligned), np.sign(x))
    np.testing.assert_array_equal(kernels.sign(np.broadcast_to(x, (3, 8))), np.sign([x, x, x]))
    np.testing.assert_array_equal(kernels.sign(x.astype(np.longlong)), np.sign(x))
    for two in (2.0, np.float64(2), np.int8(2), np.array(2), ml_dtypes.bfloat16(2)):
        np.testing.assert_array_equal(kernels.power(x, two), x * x, strict=True)
    for out in (lambda a: a[1::2], lambda a: a[::2]):
        interleaved = x.copy()
        np.testing.assert_array_equal(kernels.sign(interleaved[::2], out(interleaved)), np.sign(x[::2]))
    np.testing.assert_array_equal(kernels.sign(x, x[4:], count=4), [-1] * 4)
