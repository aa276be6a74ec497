"""Learning in float."""

import math
from typing import Any

from ....core.language.integers import FINE_BITS, i32
from ....core.language.vocabulary import OCTAVE, local
from ....designer.stages.bss import Plan
from ....designer.stages.bss_constants import (
    CENTRING_Q15,
    CONTRAST_FLOOR_Q15,
    CONTRAST_RETENTION_Q15,
    EMPHASIS_Q8,
    LEVEL_FRAMES,
    LEVELLING_Q8,
    MAX_DAMPING,
    SHARPNESS_Q8,
    UNHEARD_Q15,
)
from ....designer.stages.bss_state import (
    BEARING_BITS,
    COUNT_BITS,
    DESIGNED_STEP_Q8,
    MANTISSA_BITS,
    MAX_COUNT,
    SHAPING_BITS,
    UNITY,
    WINDOW_BITS,
)
from ..floats import Line
from .bearings_reference import lean_of, remember_order, survey
from .bins import place
from .common_fixed import halvings
from .common_reference import newness_of, share_of, toward, youth_of
from .talkers_reference import ramp


def take_frame(spectrum: Line, samples: Line, plan: Any, balance: int, bearing: Any) -> float:
    first = second = 0.0
    cross = 0j
    for n in range(plan.size):
        window = Plan.window[(2 * n + 1) << (Plan.max_size_bits - plan.size_bits)]
        spectrum[2 * n] = a = samples[2 * n] * (window / (1 << (FINE_BITS + halvings(balance, 0))))
        spectrum[2 * n + 1] = b = samples[2 * n + 1] * (window / (1 << (FINE_BITS + halvings(balance, 1))))
        first += a.real**2 + a.imag**2
        second += b.real**2 + b.imag**2
        cross += a * b.conjugate()
    unit = (1 << BEARING_BITS) / (first + second + (2 << (2 * WINDOW_BITS - 4)))
    bearing[0], bearing[1], bearing[2] = (first - second) * unit, 2 * cross.real * unit, 2 * cross.imag * unit
    return float((first + second) / (plan.size << (2 * WINDOW_BITS - 4)) + 1)


def frame_activity(side: Any, plan: Any) -> float:
    total = 0.0
    for slot in range(plan.slots):
        total += side.slots[slot] * (1 if 0 < slot < plan.slots - 1 else plan.edge_q8 / 256)
    return total


def contrast_of(band: Any, sides: Any, plan: Any, weight: float, youth_q15: float) -> float:
    first, second = frame_activity(sides[0], plan) + 1, frame_activity(sides[1], plan) + 1
    contrast = 2 * share_of(first, first + second) - UNITY
    band.contrast_weight = band.contrast_weight * CONTRAST_RETENTION_Q15 / UNITY + weight
    band.mean_contrast = toward(band.mean_contrast, contrast, share_of(weight, band.contrast_weight))
    return float(contrast - band.mean_contrast * CENTRING_Q15 * youth_q15 / UNITY**2)


def vacancy_of(state: Any, sides: Any) -> float:
    share = share_of(sides[0].count, sides[0].count + sides[1].count)
    vacancy = ramp(UNHEARD_Q15 - share, 0, UNHEARD_Q15) - ramp(share, UNITY - UNHEARD_Q15, UNITY)
    return 3 * vacancy * ramp(state.suspicion, Plan.moved / 2, Plan.moved) / UNITY


def count_in(side: Any, weight: float, forgetting: float, step_q8: float) -> float:
    memory = min(Plan.memory * DESIGNED_STEP_Q8 / step_q8, MAX_COUNT)
    side.count = min(side.count + weight - max(side.count - Plan.moved_memory, 0) * forgetting / UNITY, memory)
    return share_of(min(weight, side.count), side.count)


def weigh_frame(state: Any, k: int, step_q8: float) -> None:
    plan, band, sides = Plan.plans[k], state.bands[k], state.sides[2 * k :]
    frame, bearing = state.history[plan.history_start + 2 * band.mark :], local(i32, 3)
    energy = take_frame(state.spectrum, frame, plan, band.balance, bearing)
    state.job.ratio = min(max(bearing[1] / (bearing[0] + (1 << BEARING_BITS) + 1), -2), 2) * (1 << SHAPING_BITS)
    band.frames = min(band.frames + 1, LEVEL_FRAMES)
    band.level = toward(band.level, energy, UNITY / band.frames)
    band.emphasis_log2 = math.log2(band.level + 1) * OCTAVE * EMPHASIS_Q8 / 256
    above = energy / (band.level + 1)
    scale = min(above ** (-LEVELLING_Q8 / 256), 2 / above)
    state.job.scale_log2 = math.log2(scale) * OCTAVE

    youth = youth_of(sides)
    speech_gate = state.speech_gate / UNITY
    contrast = contrast_of(band, sides, plan, math.sqrt(above) * (1 << COUNT_BITS) * speech_gate, youth)
    if k == 0:
        survey(state)
    if (state.job.close if k <= Plan.last_leader else state.job.sided) > 0:
        contrast += lean_of(state, k, bearing, newness_of(youth))
        band.emphasis_log2 -= youth * state.job.sided / UNITY**2 * plan.hush_q8 / 256 * OCTAVE
    contrast = min(max(contrast + vacancy_of(state, sides), -UNITY), UNITY)
    tilt = ((UNITY + contrast + CONTRAST_FLOOR_Q15) / (UNITY - contrast + CONTRAST_FLOOR_Q15)) ** (SHARPNESS_Q8 / 256)
    gate = (speech_gate + (1 - speech_gate) * newness_of(youth) / UNITY) * (1 << COUNT_BITS)
    band.novelty = 0
    for i in range(2):
        presence, blame = state.envelopes[i].presence / UNITY, UNITY / 2 + 3 * (-contrast if i else contrast)
        forgetting = state.forgetting * presence * min(max(blame, state.together), UNITY) / UNITY
        share = count_in(sides[i], (gate / tilt if i else gate * tilt) * presence, forgetting, step_q8)
        state.job.shares[i] = share
        sides[i].level = toward(sides[i].level, energy * scale, share)
        band.novelty += min(energy * scale * share / (sides[i].level + 1), UNITY) / 2
        for part in range(3):
            sides[i].bearing[part] = toward(sides[i].bearing[part], bearing[part], share)
    band.novelty *= 1 - plan.prior_loss_q15 * state.job.sided / UNITY**2
    remember_order(state, band, sides, plan.watched)


def octave_of(value: float) -> int:
    return math.floor(math.log2(max(value, 0.5)))


def add_bins(state: Any, plan: Any, start: int, end: int) -> None:
    """A float needs no exponent beside it, but the damping goes by that."""
    scale_log2 = state.job.scale_log2 / OCTAVE
    for n in range(start, end):
        f, a, b = plan.bin_start + n, state.spectrum[2 * n], state.spectrum[2 * n + 1]
        usual = (state.exponents[f] + MANTISSA_BITS - 4 - math.floor(scale_log2)) >> 1
        damping = usual - octave_of(max(abs(a.real), abs(a.imag), abs(b.real), abs(b.imag)))
        scale = math.pow(2, scale_log2 + min(max(damping, -MAX_DAMPING), 0) - state.exponents[f])
        cross, largest = a * b.conjugate(), 0.0
        for i in range(2):
            at, keep, add = place(f, 2 * i), 1 - state.job.shares[i] / UNITY, scale * state.job.shares[i] / UNITY
            state.powers[at] = state.powers[at] * keep + (a.real**2 + a.imag**2) * add
            state.powers[at + 4] = state.powers[at + 4] * keep + (b.real**2 + b.imag**2) * add
            state.crosses[at] = state.crosses[at] * keep + cross.real * add
            state.crosses[at + 4] = state.crosses[at + 4] * keep + cross.imag * add
            largest = max(largest, state.powers[at], state.powers[at + 4])
        shift = max(octave_of(largest) + 1 - MANTISSA_BITS, -state.exponents[f])
        state.exponents[f] += shift
        unit = math.ldexp(1.0, -shift)
        for part in range(4):
            state.powers[place(f, part)] *= unit
            state.crosses[place(f, part)] *= unit
