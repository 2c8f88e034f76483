"""Element types and casts, against ml_dtypes, en_dtypes and exact arithmetic."""

import itertools
import math

import en_dtypes
import ml_dtypes
import numpy as np
import pytest

from pyshmem import tensor
from pyshmem.errors import UsageError
from pyshmem.tensor import ElementType

ORACLES = {
    "fp8_e5m2": ml_dtypes.float8_e5m2,
    "fp8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "fp8_e8m0": en_dtypes.float8_e8m0,
    "hifloat8": en_dtypes.hifloat8,
    "fp4x2_e2m1": ml_dtypes.float4_e2m1fn,
    "fp4x2_e1m2": en_dtypes.float4_e1m2,
}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
BYTES = np.arange(256, dtype=np.uint8)


@pytest.fixture(autouse=True)
def quiet_oracles():
    with np.errstate(all="ignore"):
        yield


def codes_of(array):
    """One code for each value."""
    codes = array.view(np.uint8)
    packed = tensor.element_type_of(array).name.startswith("fp4x2")
    return np.column_stack([codes % 16, codes // 16]).ravel() if packed else codes


def oracle_values(array):
    name = tensor.element_type_of(array).name
    return (codes_of(array).view(ORACLES[name]) if name in ORACLES else array).astype(np.float32)


def oracle_codes(values, name):
    codes = values.astype(ORACLES[name]).view(np.uint8)
    # The oracles give NaN a sign in these types.
    return np.where(np.isnan(values), 0, codes) if name.startswith("fp4x2") else codes


def assert_same_floats(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


def test_there_are_17_distinct_dtypes():
    assert {member.name for member in ElementType} == {*INTEGERS, *ORACLES, "half", "float", "bfloat16"}
    assert all(a.dtype != b.dtype for a, b in itertools.combinations(ElementType, 2))
    for member in ElementType:
        assert tensor.element_type_of(np.zeros((2, 4), member).T[::2].copy()) is member


@pytest.mark.parametrize("name", ORACLES)
def test_every_code_decodes(name):
    coded = BYTES.view(ElementType[name].dtype)
    assert_same_floats(tensor.cast(coded, "float"), oracle_values(coded))


@pytest.mark.parametrize("name", ORACLES)
def test_encoding_at_and_beside_every_boundary(name):
    # Every value and every tie of these types is a bfloat16.
    exact = np.arange(1 << 16, dtype=np.uint32) << 16
    values = np.concatenate([exact - 1, exact, exact + 1, exact + 0x8000]).view(np.float32)
    np.testing.assert_array_equal(codes_of(tensor.cast(values, name)), oracle_codes(values, name))


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations([*ORACLES, "half", "bfloat16"], 2)))
def test_every_code_of_one_narrow_float_as_another(source, target):
    coded = (BYTES if source in ORACLES else np.arange(1 << 16, dtype=np.uint16)).view(ElementType[source].dtype)
    values = oracle_values(coded)
    if target in ORACLES:
        expected = oracle_codes(values, target).view(ORACLES[target])
    else:
        expected = values.astype(ElementType[target])
    assert_same_floats(oracle_values(tensor.cast(coded, target)), expected.astype(np.float32))


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("hifloat8", [1, 2, 0.5, 14, 32768, 2**-22], [0x08, 0x10, 0x18, 0x2E, 0x6E, 0x01]),
        ("hifloat8", [40959, 40960, -40960, math.nan, -0.0, -1.0625], [0x6E, 0x6F, 0xEF, 0x80, 0, 0x89]),
        ("fp8_e8m0", [1, 1.99, 2**-127, 0, -1, math.inf], [127, 127, 0, 0xFF, 0xFF, 0xFF]),
        ("fp4x2_e2m1", [0.5, -6, 2.5, 3.5, 1e9, math.nan], [0xF1, 0x64, 0x07]),
        ("fp4x2_e1m2", [0.125, 0.375, -math.inf, 1], [0x20, 0x4F]),
    ],
)
def test_documented_codes(name, values, codes):
    assert tensor.cast(values, name).view(np.uint8).tolist() == codes


@pytest.mark.parametrize("name", ["half", "bfloat16", "fp8_e5m2", "fp8_e4m3fn", "hifloat8", "fp4x2_e2m1", "fp4x2_e1m2"])
def test_float64_rounds_once(name):
    """By way of float32, a value one float64 step from a tie would land on the tie."""
    values = oracle_values(np.arange(1 << 16, dtype=np.uint16).view(ElementType[name].dtype))
    steps = np.unique(values[np.isfinite(values)]).astype(np.float64)
    ties = (steps[:-1] + steps[1:]) / 2
    for direction, expected in ((-np.inf, steps[:-1]), (np.inf, steps[1:])):
        np.testing.assert_array_equal(oracle_values(tensor.cast(np.nextafter(ties, direction), name)), expected)


@pytest.mark.parametrize(("name", "digits"), [("bfloat16", 8), ("float", 24)])
@pytest.mark.parametrize(("dtype", "top"), [("int32", 30), ("uint32", 31), ("int64", 62), ("uint64", 63)])
def test_wide_integers_round_once(name, digits, dtype, top):
    low, step = 2**top, 2 ** (top + 1 - digits)
    tie = low + step // 2
    for sign in (1,) if dtype.startswith("u") else (1, -1):
        values = np.array([sign * value for value in (tie - 1, tie, tie + 1, tie + step - 1, tie + step)], dtype)
        assert oracle_values(tensor.cast(values, name)).tolist() == [sign * (low + n * step) for n in (0, 0, 1, 1, 2)]


@pytest.mark.parametrize("target", INTEGERS)
@pytest.mark.parametrize("source", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, ml_dtypes.float8_e5m2])
def test_floats_truncate_and_saturate(source, target):
    powers = np.array([2.0**bits for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)]).astype(source)
    below = (powers.view(f"u{powers.itemsize}") - 1).view(source)
    others = np.array([0, 2.75, 126.5, np.inf, np.nan]).astype(source)
    values = np.concatenate([powers, below, others, -powers, -below, -others])
    limits = np.iinfo(target)
    expected = [0 if math.isnan(x) else int(min(max(x, limits.min), limits.max)) for x in map(float, values)]
    assert tensor.cast(values, target).tolist() == expected


def test_integers_wrap():
    assert tensor.cast([-1, 128, 257], "int8").tolist() == [-1, -128, 1]
    assert tensor.cast([-1], "uint64").tolist() == [2**64 - 1]


def test_every_pair_of_types_keeps_a_value_that_both_hold():
    for source, target in itertools.product(ElementType, repeat=2):
        array = tensor.cast(np.ones((3, 4), bool), source)
        result = tensor.cast(array, target)
        assert tensor.element_type_of(result) is target
        assert not np.shares_memory(array, result)
        assert tensor.cast(result, "float").tolist() == [[1] * 4] * 3


@pytest.mark.parametrize("name", ["int16", "bfloat16", "hifloat8", "fp4x2_e2m1"])
def test_any_layout_of_the_source(name):
    values = np.random.default_rng(0).choice([-4, -1, 0, 2, 3, 6], (202, 198)).astype(np.float32)
    for array in (values, values.T, values[::-2, ::3], values.astype(">f4"), values[:0], values[:, :0]):
        np.testing.assert_array_equal(tensor.cast(tensor.cast(array, name), "float"), array)
    np.testing.assert_array_equal(tensor.cast(tensor.cast(values, name)[::-2], "float"), values[::-2])


def test_shapes():
    assert tensor.cast(1.5, "hifloat8").shape == ()
    packed = tensor.cast(np.ones((3, 8)), "fp4x2_e1m2")
    assert packed.shape == tensor.cast(packed, "fp4x2_e2m1").shape == (3, 4)
    assert tensor.cast(packed[0, 0], "float").tolist() == [1, 1]


@pytest.mark.parametrize(
    ("a", "element_type", "error", "message"),
    [
        (np.ones((2, 3)), "fp4x2_e2m1", UsageError, r"even.*\(2, 3\)"),
        (np.ones(2), "fp7", UsageError, "no element type 'fp7'.*hifloat8"),
        (np.ones(2), float, UsageError, "float64 is not.*float32"),
        (np.ones(2), None, TypeError, "NoneType"),
        (np.ones(2, complex), "half", UsageError, "from complex128"),
        ("1.5", "half", TypeError, "str"),
    ],
)
def test_refused_casts(a, element_type, error, message):
    with pytest.raises(error, match=message):
        tensor.cast(a, element_type)
