"""A band's control update in float."""

import math
from typing import Any

from ....core.language.integers import FINE_BITS
from ....designer.stages.bss_feedback import BandPlan, Plan
from ....designer.stages.bss_feedback_state import (
    INSTANT_LIMIT,
    MATRIX_BITS,
    SCORE_BITS,
    STEP_BITS,
    UNITY,
)
from .guards_fixed import doublings
from .guards_reference import INSTANT_UNIT, check_range, guard, instant_of, limited, rebalance, set_instant
from .order_reference import keep_order, usual_power

_STEP_UNIT = 2.0**-STEP_BITS


def moved_instant(path: Any) -> complex:
    step_size = path.instant_step_size * _STEP_UNIT / (1 << (SCORE_BITS + FINE_BITS))
    return limited(
        instant_of(path) + complex(path.gradient_re, path.gradient_im) * step_size, INSTANT_LIMIT * INSTANT_UNIT
    )


def learn_instant(paths: Any) -> None:
    moved = (moved_instant(paths[0]), moved_instant(paths[1]))
    safe = (1 - moved[0] * moved[1]).real >= Plan.least_determinant_q24 * INSTANT_UNIT
    for i in range(2):
        path = paths[i]
        set_instant(path, moved[i] if safe else instant_of(path) * (63 / 64))


def solve_instant(paths: Any, balance: int) -> None:
    determinant = 1 - instant_of(paths[0]) * instant_of(paths[1])
    least = Plan.least_determinant_q24 * INSTANT_UNIT
    re, im = max(determinant.real, least), determinant.imag
    inverse = complex(re, -im) * ((1 << MATRIX_BITS) / (re * re + im * im))
    for i in range(2):
        path = paths[i]
        direct = inverse * (1 << doublings(balance, i))
        cross = -inverse * instant_of(path) * (1 << doublings(balance, 1 - i))
        path.direct_re, path.direct_im, path.cross_re, path.cross_im = direct.real, direct.imag, cross.real, cross.imag


def set_score(path: Any, other: Any, output: int) -> None:
    deviation, linear = math.sqrt(usual_power(other)), (Plan.linear_scores >> output) & 1
    path.slope = 0 if linear else deviation
    path.floor = 5 * math.sqrt(usual_power(path)) * deviation if linear else 0


def set_steps(path: Any, plan: BandPlan, step_q8: float) -> None:
    path.step_size = min(path.uncertainty * step_q8 / 256, plan.max_step_q30)
    path.instant_step_size = min(path.instant_uncertainty * step_q8 / 256, 1 << STEP_BITS)


def set_gain(path: Any, other: Any, wet_q15: float, shift: int) -> None:
    clean = (path.variance + 1) / (path.variance + 1 + other.peak * Plan.leakage_q15 / UNITY)
    path.gain = max(clean, Plan.least_gain_q15 / UNITY) * wet_q15 / (1 << shift)


def fade(path: Any, plan: BandPlan) -> None:
    path.gradient_re = path.gradient_im = 0
    path.peak -= path.peak * plan.peak_decay_q15 / UNITY
    path.input_energy -= path.input_energy / (1 << Plan.energy_shift)
    path.output_energy -= path.output_energy / (1 << Plan.energy_shift)
    path.level += path.variance - usual_power(path)


def control_update(state: Any, k: int) -> None:
    plan, band, paths = Plan.plans[k], state.bands[k], state.paths[2 * k :]
    learning = not state.frozen and not state.resting
    if learning:
        learn_instant(paths)
        keep_order(state, band)
        if band.balance != state.wanted_balance:
            rebalance(state, k)
    step_q8 = state.step_q8 if learning and not state.imbalance else 0
    dry = band.dry + (Plan.fade_q15 if state.bypassed else -Plan.fade_q15)
    band.dry = min(max(dry, 0), UNITY)
    wet_q15 = (UNITY - band.dry) * guard(state, k, not learning and not state.frozen) / UNITY
    for i in range(2):
        path = paths[i]
        other, output = paths[1 - i], i ^ band.swapped
        set_score(path, other, output)
        set_steps(path, plan, step_q8)
        check_range(state, k, i)
        set_gain(path, other, wet_q15, doublings(band.balance, output))
    solve_instant(paths, band.balance)
    fade(paths[0], plan)
    fade(paths[1], plan)
