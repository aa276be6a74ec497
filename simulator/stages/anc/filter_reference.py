"""The work of each subband sample in float. The weights have no exponent."""

from typing import Any

from ....core.language.integers import FINE_BITS, REFERENCES
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Plan
from ..floats import Line, adapt, power
from .filter_fixed import line_length


def predictor(low: Any) -> complex:
    return complex(low.predictor_re, low.predictor_im) * (1 / 0x8000)


def whitened(low: Any, u: complex) -> complex:
    past = predictor(low) * complex(low.last_error_re, low.last_error_im)
    low.last_error_re, low.last_error_im = u.real, u.imag
    return u - past


def step_back(band: Any, low: Any, plan: BandPlan, weights: Line, x: Line) -> None:
    length = plan.taps // Plan.segments
    for r in range(REFERENCES):
        step = -band.step * predictor(low).conjugate()
        for segment in range(Plan.segments):
            start = (Plan.segments - 1 - segment) * length
            adapt(weights[r * plan.taps + start :], x[r * line_length(plan) + start :], length, step)
            step /= 1 << band.taper


def filtered(band: Any, plan: BandPlan, weights: Line, lines: Line) -> complex:
    length, estimate = plan.taps // Plan.segments, 0j
    for r in range(REFERENCES):
        x, share = lines[r * line_length(plan) :], 1.0
        band.energy += power(x[plan.taps + 1])
        for segment in range(Plan.segments):
            start = (Plan.segments - 1 - segment) * length
            leaving = share * power(x[start])
            band.energy = max(
                band.energy - (leaving * (1 - 1 / (1 << band.taper)) if segment + 1 < Plan.segments else leaving), 1
            )
            estimate += adapt(weights[r * plan.taps + start :], x[start + 1 :], length, share * band.step)
            share /= 1 << band.taper
    return estimate


def window_energy(band: Any, plan: BandPlan, lines: Line) -> float:
    length, energy = plan.taps // Plan.segments, 1.0
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) :]
        energy += power(x[plan.taps])
        for m in range(plan.taps):
            energy += power(x[m]) / (1 << (Plan.segments - 1 - m // length) * band.taper)
    return energy


def denominator(band: Any) -> float:
    return float(band.energy * band.whiteness_q4 * 16 + band.variance * band.regulariser)


def next_step(band: Any, error: complex) -> complex:
    band.variance += power(error) + 1 - band.variance / (1 << c.VARIANCE_SHIFT)
    return error * (256 / (1 << FINE_BITS) / denominator(band)) if band.regulariser else 0j


def add_up(band: Any, d: complex, u: complex) -> None:
    cross = u * d.conjugate() * (1 / (1 << FINE_BITS))
    band.cross_sum_re += cross.real
    band.cross_sum_im += cross.imag
    band.primary_sum += power(d)
    band.error_sum += power(u)


def harms(band: Any, d: complex, u: complex) -> bool:
    excess = band.excess + power(u) / (4 << band.tolerance_bits) - power(d) / 2
    band.excess = min(max(excess, 0), 1.5 * band.allowance + 1)
    return bool(excess > band.allowance)
