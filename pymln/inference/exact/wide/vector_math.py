"""exp, log and sums over whole arrays, written so that LLVM vectorises them, which it cannot do with calls to libm.

Both functions split a number into a power of two and a part near 1, on which a short series is right to about 1e-16.
"""

from __future__ import annotations

from functools import partial
from math import factorial, inf, log, sqrt

import numpy as np

from pymln.support.jit import kernel

_LOWEST, _HIGHEST = -690.0, 600.0  # so only what is impossible gets 0, and sums stay finite
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # adding it leaves the nearest integer in the lowest bits
_LOG_2 = log(2)
_BITS_OF_ROOT_HALF = int(np.float64(sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))

_fused_kernel = partial(kernel, fastmath={"contract"})
_reordering_kernel = partial(kernel, fastmath={"reassoc"})


@_fused_kernel
def exponentiate(numbers: np.ndarray) -> None:
    """In place. NaN, which is what -inf minus -inf gives, becomes 0."""
    for index in range(len(numbers)):
        number = numbers[index]
        bounded = number if number > _LOWEST else _LOWEST
        bounded = bounded if bounded < _HIGHEST else _HIGHEST
        rounded = bounded * (1 / _LOG_2) + _ROUNDER
        rest, series = bounded - (rounded - _ROUNDER) * _LOG_2, 0.0
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        power_of_two = np.int64((np.float64(rounded).view(np.int64) + _EXPONENT_BIAS) << _MANTISSA_BITS)
        numbers[index] = series * power_of_two.view(np.float64) if number > -inf else 0.0


@_fused_kernel
def take_logs(numbers: np.ndarray) -> None:
    """In place, for numbers that are 0 or normal."""
    for index in range(len(numbers)):
        bits = np.float64(numbers[index]).view(np.int64)
        exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
        near_one = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
        ratio, series = (near_one - 1) / (near_one + 1), 0.0
        for coefficient in _ATANH_SERIES:
            series = series * (ratio * ratio) + coefficient
        numbers[index] = series * ratio + np.int32(exponent) * _LOG_2 if bits > 0 else -inf


@_reordering_kernel
def total_of(numbers: np.ndarray) -> float:
    total = 0.0
    for index in range(len(numbers)):
        total += numbers[index]
    return total


@kernel
def entropy_of(chances: np.ndarray, scratch: np.ndarray) -> float:
    terms = scratch[: len(chances)]
    for index in range(len(terms)):
        terms[index] = chances[index]
    take_logs(terms)
    for index in range(len(terms)):
        terms[index] = terms[index] * chances[index] if chances[index] > 0 else 0.0
    return -total_of(terms)
