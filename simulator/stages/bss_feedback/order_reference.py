"""Which path feeds which output, in float."""

import math
from typing import Any

from ....core.language.integers import BANDS
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import CONTRAST_BITS

_ONE = 1 << CONTRAST_BITS


def usual_power(path: Any) -> float:
    return float(path.level / (1 << Plan.level_shift))


def envelope(path: Any) -> float:
    return _ONE * min(math.sqrt(path.peak / (usual_power(path) + 1)) / 8, 1)


def measure_contrast(band: Any, first: Any, second: Any) -> None:
    excess = envelope(first) - envelope(second) - band.contrast_sum / (1 << Plan.contrast_shift)
    band.contrast_sum += excess
    band.contrast = -excess if band.swapped else excess
    band.spread += excess * excess / _ONE - band.spread / (1 << Plan.agreement_shift)


def pass_vote(band: Any, vote: float) -> float:
    band.vote += vote
    return float(vote * Plan.forgetting_q8 / 256 + band.contrast)


def compare_bands(state: Any) -> None:
    weakest = 0
    for k in range(BANDS):
        measure_contrast(state.bands[k], state.paths[2 * k], state.paths[2 * k + 1])
        state.bands[k].vote = 0
        if state.bands[k].spread > state.bands[weakest].spread:
            weakest = k
    rising = falling = 0.0
    for k in range(weakest, BANDS):
        rising = pass_vote(state.bands[k], rising)
    for k in range(weakest, -1, -1):
        falling = pass_vote(state.bands[k], falling)
    for k in range(BANDS):
        band = state.bands[k]
        product = band.vote * band.contrast / _ONE
        band.agreement += product - band.agreement / (1 << Plan.agreement_shift)
        band.evidence += abs(product) - band.evidence / (1 << Plan.agreement_shift)


def keep_order(state: Any, band: Any) -> None:
    if band.agreement < -Plan.swap_margin - band.evidence * Plan.swap_share_q8 / 256:
        band.swapped = 1 - band.swapped
        band.agreement = -band.agreement
        state.swaps += 1
