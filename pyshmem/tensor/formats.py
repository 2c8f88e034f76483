"""The 8- and 4-bit float formats: what each code means, and which code a float32 gets.

These functions only fill the look-up tables of ``casts``, so they are written to be read, not to be fast.
"""

import numpy as np

from pyshmem.tensor.element_types import ElementType

FP4_MAGNITUDES: dict[ElementType, np.ndarray] = {
    ElementType.fp4x2_e2m1: np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32),
    ElementType.fp4x2_e1m2: np.arange(8, dtype=np.float32) / 4,
}
SMALL_FLOATS = {
    ElementType.fp8_e5m2,
    ElementType.fp8_e4m3fn,
    ElementType.fp8_e8m0,
    ElementType.hifloat8,
    *FP4_MAGNITUDES,
}

_FP4_SIGN = 0x8
_E8M0_BIAS, _E8M0_NAN = 127, 0xFF
_HIFLOAT8_SIGN, _HIFLOAT8_NAN, _HIFLOAT8_INFINITY = 0x80, 0x80, 0x6F
_HIFLOAT8_EXPONENT_WIDTHS = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}


def _hifloat8_magnitude(code: int) -> float:
    """The value of a code's low 7 bits, with the infinity read as one more finite step."""
    bits = f"{code:07b}"
    for prefix, width in _HIFLOAT8_EXPONENT_WIDTHS.items():
        if bits.startswith(prefix):
            exponent_bits, mantissa_bits = bits[len(prefix) :][:width], bits[len(prefix) + width :]
            exponent = int("1" + exponent_bits[1:], 2) if width else 0
            if exponent_bits.startswith("1"):
                exponent = -exponent
            return 2.0**exponent * (1 + int(mantissa_bits, 2) / 2 ** len(mantissa_bits))
    return 2.0 ** (code - 23) if code else 0.0


def _hifloat8_magnitudes() -> np.ndarray:
    return np.array([_hifloat8_magnitude(code) for code in range(128)], np.float32)


def _nearest(magnitudes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of the magnitude nearest to each value's: with ties going down, and with ties going up."""
    order = np.argsort(magnitudes).astype(np.uint8)
    midpoints = (magnitudes[order[:-1]] + magnitudes[order[1:]]) / 2
    return order[midpoints.searchsorted(abs(values), "left")], order[midpoints.searchsorted(abs(values), "right")]


def decode_all(element_type: ElementType) -> np.ndarray:
    """The float32 value of each byte. For a packed type, a row of two values for each."""
    codes = np.arange(256, dtype=np.uint8)
    if element_type in FP4_MAGNITUDES:
        values = np.concatenate([FP4_MAGNITUDES[element_type], -FP4_MAGNITUDES[element_type]])
        return np.stack([values[codes & 0xF], values[codes >> 4]], axis=1)
    if element_type is ElementType.hifloat8:
        magnitudes = _hifloat8_magnitudes()
        magnitudes[_HIFLOAT8_INFINITY] = np.inf
        values = np.concatenate([magnitudes, -magnitudes])
        values[_HIFLOAT8_NAN] = np.nan
        return values
    return codes.view(element_type.dtype).astype(np.float32)


def encode(values: np.ndarray, element_type: ElementType) -> np.ndarray:
    """The uint8 code of each float32 value. For a packed type, one nibble for each."""
    if element_type in FP4_MAGNITUDES:
        down, up = _nearest(FP4_MAGNITUDES[element_type], values)
        codes = np.where(down % 2 == 0, down, up)
        codes[np.signbit(values)] |= _FP4_SIGN
        codes[np.isnan(values)] = 0
    elif element_type is ElementType.hifloat8:
        _, codes = _nearest(_hifloat8_magnitudes(), values)
        # There is no negative zero: its code is the NaN.
        codes[np.signbit(values) & (codes != 0)] |= _HIFLOAT8_SIGN
        codes[np.isnan(values)] = _HIFLOAT8_NAN
    elif element_type is ElementType.fp8_e8m0:
        in_range = np.isfinite(values) & (values >= 2.0**-_E8M0_BIAS)
        codes = np.where(in_range, np.frexp(values)[1] - 1 + _E8M0_BIAS, _E8M0_NAN).astype(np.uint8)
    else:
        codes = values.astype(element_type.dtype).view(np.uint8)
    return codes
