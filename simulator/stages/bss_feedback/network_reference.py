"""The work of each subband sample in float."""

import math
from typing import Any

from ....core.language.integers import FINE_BITS
from ....designer.stages.bss_feedback_state import (
    LOAD_SHIFT,
    MATRIX_BITS,
    SAFETY_SHIFT,
    SCORE_BITS,
    STEP_BITS,
    UNITY,
    WEIGHT_BITS,
)


def square(z: complex) -> float:
    return (z.real * z.real + z.imag * z.imag) / (1 << 2 * FINE_BITS)


def distinct_phases(a: complex, b: complex) -> bool:
    return abs((a.conjugate() * b).imag) > abs(a.real) + abs(a.imag) + abs(b.real) + abs(b.imag)


def demix(path: Any, own: complex, other: complex, tail: complex) -> complex:
    instant = complex(path.direct_re, path.direct_im) * own + complex(path.cross_re, path.cross_im) * other
    return instant * (1 / (1 << MATRIX_BITS)) + tail * (1 / (1 << WEIGHT_BITS))


def observe(path: Any, x: complex, u: complex) -> None:
    energy = square(u)
    path.input_energy += square(x)
    path.output_energy += energy
    path.variance = energy / 4
    path.peak = max(path.peak, path.variance)


def divisor_of(path: Any, other: Any) -> float:
    safe = (path.variance + other.peak / (1 << LOAD_SHIFT)) / (1 << SAFETY_SHIFT)
    return float(max(path.floor + math.sqrt(path.variance) * path.slope, safe) + 4)


def learn(path: Any, other: Any, u: complex, reference: complex) -> None:
    score = u * ((1 << (SCORE_BITS - 2 - FINE_BITS)) / divisor_of(path, other))
    step = score * (-path.step_size / (1 << (SCORE_BITS + STEP_BITS - WEIGHT_BITS - FINE_BITS)))
    path.step_re, path.step_im = step.real, step.imag
    gradient = score * reference.conjugate()
    path.gradient_re += gradient.real
    path.gradient_im += gradient.imag


def put_out(u: complex, gain: float, x: complex, dry: float) -> complex:
    return u * (gain / UNITY) + x * (dry / UNITY)
