"""A low band's whitening and checkpoint, in float."""

import math
from typing import Any

from ....core.language.integers import FINE_BITS, REFERENCES
from ....core.language.vocabulary import copy
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan
from ..floats import Line, adapt, log2_of, power
from .filter_fixed import line_length


def correlation_q15(plan: BandPlan, lines: Line) -> complex:
    count, energy, lag = min(c.COLOUR_PERIODS * plan.period, plan.taps), 2.0, 0j
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) + plan.taps + 1 - count :]
        energy += power(x[0])
        for m in range(count):
            energy += power(x[m + 1])
            lag += x[m + 1] * x[m].conjugate()
    return lag * (0x8000 / (energy * (1 << FINE_BITS)))


def follow_colour(band: Any, low: Any, plan: BandPlan, lines: Line) -> None:
    correlation = correlation_q15(plan, lines) * (1 / 0x8000)
    low.predictor_re, low.predictor_im = correlation.real * c.WHITENING_Q15, correlation.imag * c.WHITENING_Q15
    predictable = correlation.real * correlation.real + correlation.imag * correlation.imag
    band.whiteness_q4 = c.WHITE_Q4 - math.floor(predictable * c.WHITENED_Q4 + 0.25)


def checkpoint_error(low: Any, plan: BandPlan, kept: Line, lines: Line, d: complex) -> float:
    for r in range(REFERENCES):
        d -= adapt(kept[r * plan.taps :], lines[r * line_length(plan) + 1 :], plan.taps, 0j)
    return power(d)


def follow_vote(low: Any, kept_error: float, u: complex) -> None:
    vote_log2 = min(max(log2_of(kept_error + 2) - log2_of(power(u) + 2), -c.MAX_VOTE_LOG2), c.MAX_VOTE_LOG2)
    low.vote_log2 += (vote_log2 - low.vote_log2) / (1 << c.VOTE_SHIFT)


def keep_checkpoint(band: Any, low: Any, weights: Line, kept: Line, taps: int) -> None:
    copy(kept, weights, taps)
    low.kept_confidence_log2 = band.confidence_log2
    low.vote_log2 = low.calm = low.age = 0


def roll_back(band: Any, low: Any, weights: Line, kept: Line, taps: int) -> None:
    copy(weights, kept, taps)
    band.confidence_log2 = max(band.confidence_log2, low.kept_confidence_log2)
    band.step = band.mean_cross_re = band.mean_cross_im = 0
    low.vote_log2 = low.calm = low.age = 0


def compare_checkpoint(state: Any, band: Any, low: Any, weights: Line, kept: Line, taps: int) -> None:
    low.kept_confidence_log2 = max(low.kept_confidence_log2 - c.CHECKPOINT_FADE_LOG2, 0)
    suspect = low.vote_log2 > c.DISSENT_LOG2 and band.confidence_log2 < low.kept_confidence_log2 + c.OVERRULE_LOG2
    low.calm, low.age = 0 if suspect else low.calm + 1, low.age + 1
    better = low.calm >= c.CHECKPOINT_UPDATES and band.confidence_log2 > low.kept_confidence_log2
    if low.vote_log2 < c.ROLL_BACK_LOG2:
        roll_back(band, low, weights, kept, taps)
        state.recoveries += 1
    elif better or low.age >= c.MAX_CHECKPOINT_AGE:
        keep_checkpoint(band, low, weights, kept, taps)
