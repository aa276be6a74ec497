"""Which path feeds which output, in float."""

import math
from typing import Any

from ....core.language.integers import BANDS, i32
from ....core.language.vocabulary import local
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import (
    CONTRAST_BITS,
    UNITY,
)
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS
from ..bss.talkers_reference import follow_envelope, follow_presence, present_modulation, ramp

_ONE = 1 << CONTRAST_BITS


def usual_power(path: Any) -> float:
    return float(path.level / (1 << Plan.level_shift))


def envelope(path: Any) -> float:
    return _ONE * min(math.sqrt(path.peak / (usual_power(path) + 1)) / 8, 1)


def measure_contrast(band: Any, first: Any, second: Any) -> None:
    if Plan.paper:
        difference = envelope(first) - envelope(second)
    else:
        difference = _ONE * (first.peak - second.peak) / (first.peak + second.peak + 2)
    excess = difference - band.contrast_sum / (1 << Plan.contrast_shift)
    band.contrast_sum += excess
    band.contrast = -excess if band.swapped else excess
    if Plan.paper:
        band.spread += excess * excess / _ONE - band.spread / (1 << Plan.agreement_shift)


def pass_vote(band: Any, k: int, vote: float) -> float:
    band.vote += vote
    return float(vote * Plan.forgetting_q8 + band.contrast * Plan.plans[k].vote_q8) / 256


def compare_bands(state: Any) -> None:
    weakest = 0
    for k in range(BANDS):
        measure_contrast(state.bands[k], state.paths[2 * k], state.paths[2 * k + 1])
        state.bands[k].vote = 0
        if state.bands[k].spread > state.bands[weakest].spread:
            weakest = k
    rising = falling = 0.0
    for k in range(weakest if Plan.paper else 0, BANDS):
        rising = pass_vote(state.bands[k], k, rising)
    for k in range(weakest if Plan.paper else BANDS - 1, -1, -1):
        falling = pass_vote(state.bands[k], k, falling)
    for k in range(BANDS):
        band = state.bands[k]
        product = band.vote * band.contrast / _ONE
        band.agreement += product - band.agreement / (1 << Plan.agreement_shift)
        band.evidence += abs(product) - band.evidence / (1 << Plan.agreement_shift)


def follow_talkers(state: Any) -> None:
    levels: Any = local(i32, 2 * GROUPS)
    for p in range(2 * BANDS):
        group, output = Plan.plans[p >> 1].group, (p & 1) ^ state.bands[p >> 1].swapped
        if group >= 0:
            levels[GROUPS * output + group] += math.sqrt(state.paths[p].variance) * (2 << ROOT_BITS)
    for i in range(2):
        follow_envelope(state.envelopes[i], levels[GROUPS * i :])
    if not state.resting:
        follow_presence(state.envelopes)
        gate = ramp(present_modulation(state.envelopes), Plan.music_log2, Plan.speech_log2)
        state.spoken = min(state.spoken + (gate >= UNITY), Plan.settling)
        for i in range(2):
            state.says[i] = state.envelopes[i].presence * (gate / UNITY if state.spoken == Plan.settling else 1)


def keep_order(state: Any, band: Any) -> None:
    if band.agreement < -Plan.swap_margin - band.evidence * Plan.swap_share_q8 / 256:
        band.swapped = 1 - band.swapped
        band.agreement = -band.agreement
        state.swaps += 1
