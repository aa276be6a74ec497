"""What one microphone's bands decide together, in float."""

from typing import Any

from ....core.language.integers import BANDS
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Plan
from ..floats import log2_of
from .round_fixed import forget_coherence, has_echo


def ratio_q12(value: float, divisor: float) -> float:
    return min(max(value / (divisor + 1), -4), 4) * 4096


def significance_q8(gain_q12: float, precision_q8: float) -> float:
    return (gain_q12 / 4096) ** 2 * precision_q8


def hold(state: Any, channel: int) -> None:
    whole = state.rounds[channel]
    whole.held, whole.rounds_held, whole.explained = True, 0, False
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        band.held, band.regulariser, band.step = True, 0, 0j


def decide(whole: Any) -> None:
    significant = significance_q8(whole.gain_q12, whole.mean_precision_q8) > c.SETTLED_Q8 * BANDS
    settled = significant and whole.rounds_steady >= c.SETTLED_ROUNDS and whole.gain_q12 > c.MIN_GAIN_Q12
    impatient = not whole.explained and whole.rounds_held > c.PATIENCE_ROUNDS / (1 + significant)
    whole.changed = impatient or whole.mean_coherence_q16 > Plan.other_path_q16
    off_q12 = abs(whole.gain_q12 - 4096)
    small = off_q12 < 4096 >> c.GAIN_TOLERANCE_BITS
    if settled and (small or significance_q8(off_q12, whole.mean_precision_q8) < c.UNITY_Q8 * BANDS):
        whole.gain_q12, whole.changed = 4096, False
    elif whole.changed or whole.credit == 0:
        whole.gain_q12 = max(whole.gain_q12, c.MIN_SHRINK_Q12)
    elif not (settled and (whole.explained or whole.credit < c.LEARNT_CREDIT)):
        return
    gain_log2 = log2_of(whole.gain_q12) - log2_of(4096)
    whole.verdict_log2 = -gain_log2 * (c.GROWN_Q4 if gain_log2 > 0 else c.SHRUNK_Q4) / 16
    whole.held = False


def follow_gain(state: Any, channel: int, loud: bool) -> None:
    whole = state.rounds[channel]
    before_q12 = whole.gain_q12 if whole.held else 4096.0
    now_q12 = ratio_q12(whole.agreement_q8, whole.precision_q8)
    off_q12 = abs(now_q12 - before_q12)
    large = off_q12 > max(before_q12, c.MIN_SHRINK_Q12) / (1 << c.GAIN_TOLERANCE_BITS)
    no_echo = whole.credit <= c.PROVEN_CREDIT and now_q12 < before_q12
    surprise_q8 = c.SURPRISE_Q8 if whole.held or no_echo else c.SHOCK_Q8
    significance = significance_q8(off_q12, whole.precision_q8)
    if large and significance > surprise_q8 * BANDS:
        whole.mean_agreement_q8 = whole.mean_precision_q8 = whole.rounds_steady = 0
        if not whole.held or (whole.explained and now_q12 > 2 * max(before_q12, c.MIN_SHRINK_Q12)):
            hold(state, channel)
    if whole.held:
        whole.mean_agreement_q8 += (whole.agreement_q8 - whole.mean_agreement_q8) / (1 << c.GAIN_SHIFT)
        whole.mean_precision_q8 += (whole.precision_q8 - whole.mean_precision_q8) / (1 << c.GAIN_SHIFT)
        whole.gain_q12 = max(ratio_q12(whole.mean_agreement_q8, whole.mean_precision_q8), 0)
        whole.rounds_steady = min(whole.rounds_steady + 1, c.MAX_CREDIT)
        whole.rounds_held = min(whole.rounds_held + 1, c.MAX_CREDIT)
        whole.credit = max(whole.credit - 1, 0)
        if loud and whole.credit > c.LEARNT_CREDIT:
            whole.rounds_held = 1
            whole.credit -= c.CREDIT >> 1
        if 3 * whole.quiet > whole.present:
            whole.explained = True
        if whole.rounds_held <= 2:
            forget_coherence(state, channel)
        decide(whole)
    elif whole.primary_sum > 2 * whole.error_sum or (now_q12 > 4096 and significance > c.SETTLED_Q8 * BANDS):
        whole.credit = min(whole.credit + c.CREDIT, c.MAX_CREDIT)
        if has_echo(state):
            whole.wander_q16 += (whole.mean_coherence_q16 - whole.wander_q16) / (1 << c.WANDER_SHIFT)


def close_round(state: Any, channel: int) -> None:
    whole = state.rounds[channel]
    primary = reference = coherence = 0.0
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        primary += band.primary_level / 32
        reference += band.reference_peak / 32
        coherence += band.coherence_q16
    whole.gain_limit_log2 = log2_of(primary) - log2_of(reference) + c.GAIN_SPREAD_LOG2
    most_q16 = whole.mean_coherence_q16 + Plan.other_path_q16 / 2 if whole.held and whole.explained else 0xFFFF
    whole.mean_coherence_q16 = min(coherence / BANDS, most_q16)
    if whole.primary_sum >= 1 << Plan.clipping_bits:
        forget_coherence(state, channel)
    if Plan.low_band_count:
        alone = state.reduction_db_q8 > c.ALONE_DB_Q8 and state.reduction_db_q8 < c.DONE_DB_Q8
        pause = not alone and whole.primary_sum / (1 << c.DEEP_BITS) > whole.error_sum
        vote_log2 = max(state.low_filters[channel * Plan.kept_band_count].vote_log2 - c.CHANCE_VOTE_LOG2, 0)
        whole.unrest_log2 = vote_log2 / (1 << c.UNREST_SHIFT) if whole.credit > c.LEARNT_CREDIT and not pause else 0
    heard = state.reduction_db_q8 < c.TALKING_DB_Q8
    whole.talking = whole.credit // (1 << c.TALKING_BITS) if heard else max(whole.talking - 1, 0)
    if state.frozen or state.step_q8 == 0:
        whole.held = False
    elif whole.present:
        follow_gain(state, channel, whole.primary_sum > primary * c.LOUD)
    whole.agreement_q8 = whole.precision_q8 = whole.present = whole.quiet = whole.slip_q8 = whole.slip_precision_q8 = 0
