"""Solving in float."""

import math
from typing import Any

from ....core.language.integers import SAMPLE_MAX
from ....core.language.vocabulary import OCTAVE
from ....designer.stages.bss import OVERLAP_STEPS, Plan
from ....designer.stages.bss_constants import (
    FLOOR_SHIFT,
    INTERFERENCE,
    LOADING_SHIFT,
    PRIOR_LEVEL_Q15,
    PRIOR_Q15,
    PROXIMITY_LOG2,
    TONE_FLOOR_SHIFT,
    TONE_SHIFT,
)
from ....designer.stages.bss_state import RESPONSE_BITS, RESPONSE_LIMIT, SPECTRUM_BITS, UNITY, WINDOW_BITS
from ..floats import Line
from .bins import place
from .common_fixed import halvings
from .filters_fixed import lag_index, tap_shift

Hermitian = tuple[float, float, complex]
"""The power at the output's own microphone, at the other, and the cross term."""


def limited(value: complex, limit: float) -> complex:
    return complex(min(max(value.real, -limit), limit), min(max(value.imag, -limit), limit))


def reflect(spectrum: Line, z: Line, plan: Any, balance: int) -> None:
    unit = 1 << tap_shift(0, 0)
    for m in range(2 * plan.size):
        balanced = limited(z[m] * (1 << halvings(balance, m & 1)), SAMPLE_MAX)
        spectrum[2 * lag_index(plan, m >> 1) + (m & 1)] = balanced * (unit if m < 2 * plan.taps else -unit)


def advance(z: Line, taps: Line, solved: Line, plan: Any, balance: int) -> None:
    for m in range(2 * plan.size):
        at = Plan.reversed_bits[-lag_index(plan, m >> 1) & (plan.size - 1)] >> (Plan.max_size_bits - plan.size_bits)
        new = solved[2 * at + (m & 1)] / (1 << tap_shift(balance, m & 1))
        if m < 2 * plan.taps:
            taps[m] = limited(z[m] + 1.5 * (new - z[m]), SAMPLE_MAX)
        else:
            z[m] = limited(z[m] + 1.5 * new, SAMPLE_MAX)


def covariance_of(state: Any, f: int, source: int, output: int) -> Hermitian:
    at = place(f, 2 * source)
    cross = complex(state.crosses[at], state.crosses[at + 4] * (1 - 2 * output))
    return state.powers[at + 4 * output], state.powers[at + 4 - 4 * output], cross


def with_prior(a: Hermitian, prior: float, level: float, phase: float, floor: float) -> Hermitian:
    half = (a[0] + a[1]) / 2 * prior
    return a[0] + floor + half * (1 + level), a[1] + floor + half * (1 - level), a[2] + 1j * half * phase


def mixed_form(a: Hermitian, b: Hermitian) -> float:
    return max(a[0] * b[1] + a[1] * b[0] - 2 * (a[2] * b[2].conjugate()).real, 0.0)


def eigenvalues_of(u: Hermitian, v: Hermitian) -> tuple[float, float]:
    mixed = mixed_form(u, v) + 1e-9
    first, second = min(mixed_form(u, u) / mixed, 8), min(mixed_form(v, v) / mixed, 8)
    factor = Plan.overlaps[min(int(first * second * OVERLAP_STEPS), OVERLAP_STEPS - 1)] / UNITY
    return first * factor, second * factor


def less(a: Hermitian, b: Hermitian, overlap: float) -> Hermitian:
    return max(a[0] - overlap * b[0], 0.0), max(a[1] - overlap * b[1], 0.0), a[2] - overlap * b[2]


def solve(state: Any, k: int, output: int, start: int, end: int) -> None:
    plan, sides, unit = Plan.plans[k], state.sides[2 * k :], 1 << SPECTRUM_BITS
    bin_power = (sides[0].level + sides[1].level + 1) * (1 << (2 * WINDOW_BITS - 5)) / plan.size
    prior = PRIOR_Q15 / UNITY * state.bands[k].novelty / UNITY
    proximity = bin_power * math.pow(2, PROXIMITY_LOG2 / OCTAVE)
    other, limit = 1 - output, RESPONSE_LIMIT / (1 << RESPONSE_BITS)
    make_up = math.pow(2, state.make_up_log2 / OCTAVE)
    level, phase = PRIOR_LEVEL_Q15 / UNITY, plan.prior_phase_q15 / UNITY
    for f in range(start, end):
        u, v = (
            covariance_of(state, plan.bin_start + f, output, output),
            covariance_of(state, plan.bin_start + f, other, output),
        )
        total, pull = u[0] + u[1] + v[0] + v[1], proximity / (1 << state.exponents[plan.bin_start + f])
        floor = max(total / (1 << FLOOR_SHIFT), (total - pull * (256 >> TONE_SHIFT)) / (1 << TONE_FLOOR_SHIFT))
        u, v = with_prior(u, prior, level, phase, floor), with_prior(v, prior, -level, -phase, floor)
        overlaps = eigenvalues_of(u, v)
        r, q = less(u, v, overlaps[0]), less(v, u, overlaps[1])

        z_own, z_other, z_cross = r[0] + INTERFERENCE * q[0], r[1] + INTERFERENCE * q[1], r[2] + INTERFERENCE * q[2]
        loading = (z_own + z_other) / (1 << LOADING_SHIFT) + pull
        z_own, z_other = z_own + loading, z_other + loading

        a = r[0] * make_up + pull * limited(state.spectrum[2 * f + output] * (plan.size / unit), limit)
        b = r[2] * make_up + pull * limited(state.spectrum[2 * f + other] * (plan.size / unit), limit)
        determinant = z_own * z_other - z_cross.real**2 - z_cross.imag**2
        inverse = (determinant >= 0) / max(determinant, loading**2)
        at = 2 * (Plan.reversed_bits[f] >> (Plan.max_size_bits - plan.size_bits))
        state.response[at + output] = limited((a * z_other - b * z_cross.conjugate()) * inverse, limit) * unit
        state.response[at + other] = limited((b * z_own - a * z_cross) * inverse, limit) * unit
