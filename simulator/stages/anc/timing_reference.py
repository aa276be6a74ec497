"""What the canceller does for `align`, in float."""

import math
from typing import Any

from ....core.language.integers import BANDS, CHANNELS, REFERENCES
from ....core.language.vocabulary import clear, divide
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Plan
from ..floats import Line
from .filter_reference import window_energy
from .low_bands_reference import keep_checkpoint, roll_back
from .placing import count_vote, kept_start, kept_taps, newest_start, next_band, next_lag, start_matching, stop_matching


def shift_weights(weights: Line, taps: int, shift: int) -> None:
    for n in range(taps):
        m = taps - 1 - n if shift > 0 else n
        weights[m] = weights[m - shift] if m - shift >= 0 and m - shift < taps else 0j


def shift_all(state: Any, shift: int, checkpoints: bool) -> None:
    for index in range(CHANNELS * BANDS):
        channel, k = index // BANDS, index % BANDS
        plan, band = Plan.plans[k], state.filters[index]
        for r in range(REFERENCES):
            start = plan.weight_start + r * plan.taps
            shift_weights(state.weights[channel * Plan.weight_count + start :], plan.taps, shift)
            if checkpoints and k < Plan.low_band_count:
                shift_weights(state.checkpoints[channel * Plan.checkpoint_count + start :], plan.taps, shift)
        window = plan.history_start + state.fill[k] + Plan.slack - state.placing[0].trimmed
        band.energy = window_energy(band, plan, state.reference_history[window:])
        band.step = 0j


def largest(plan: BandPlan, weights: Line, first: int, count: int) -> float:
    size = 0.0
    for r in range(REFERENCES):
        for m in range(r * plan.taps + first, r * plan.taps + first + count):
            size = max(size, abs(weights[m].real), abs(weights[m].imag))
    return size


def onset_vote(plan: BandPlan, weights: Line, cramped: bool) -> int:
    lead, end = largest(plan, weights, plan.taps - Plan.lead_taps, Plan.lead_taps), largest(plan, weights, 0, 2)
    first, peak = largest(plan, weights, plan.taps - 1, 1), 1.5 * largest(plan, weights, 0, plan.taps)
    if first > 4 * end and not cramped:
        return -1
    return int((cramped or 2 * first < end) and lead < peak / (1 << c.EMPTY_BITS))


def keep_path(state: Any, channel: int) -> None:
    whole = state.rounds[channel]
    if Plan.match_bands and whole.credit > c.PROVEN_CREDIT and not whole.kept:
        for k in range(Plan.kept_band_count):
            band, low = state.filters[channel * BANDS + k], state.low_filters[channel * Plan.kept_band_count + k]
            for r in range(REFERENCES):
                kept = state.checkpoints[kept_start(channel, k, r) :]
                keep_checkpoint(band, low, state.weights[newest_start(channel, k, r) :], kept, kept_taps(k))
        start_matching(state, channel)


def start_over(state: Any, channel: int, recall: bool) -> None:
    whole = state.rounds[channel]
    for k in range(BANDS):
        plan, band = Plan.plans[k], state.filters[channel * BANDS + k]
        band.confidence_log2 = c.MIN_CONFIDENCE_LOG2
        band.regulariser = 0
        band.held = False
        clear(state.weights[channel * Plan.weight_count + plan.weight_start :], REFERENCES * plan.taps)
        if not recall:
            band.primary_level = band.reference_level = band.reference_peak = 0
        for r in range(REFERENCES if k < Plan.kept_band_count else 0):
            low = state.low_filters[channel * Plan.kept_band_count + k]
            weights, kept = state.weights[newest_start(channel, k, r) :], state.checkpoints[kept_start(channel, k, r) :]
            if recall:
                roll_back(band, low, weights, kept, kept_taps(k))
            elif not whole.kept:
                keep_checkpoint(band, low, weights, kept, kept_taps(k))
    state.primary_total = state.error_total = 0
    whole.held = False
    whole.credit = c.MAX_CREDIT if recall else 0


def likeness_q8(state: Any, k: int, lag: int) -> complex:
    cross, new_energy, old_energy = 0j, 1e-20, 1e-20
    taps = Plan.plans[k].taps
    for r in range(REFERENCES):
        weights = state.weights[Plan.plans[k].weight_start + r * taps :]
        start = kept_start(0, k, r) + kept_taps(k) - taps
        for m in range(max(taps >> 1, lag), taps + min(lag, 0)):
            new, old = weights[m - lag], state.checkpoints[start + m]
            cross += new * old.conjugate()
            new_energy, old_energy = new_energy + abs(new) ** 2, old_energy + abs(old) ** 2
    return cross * (256 / math.sqrt(new_energy * old_energy))


def follow_move(state: Any, move: Any) -> None:
    shift = divide(move.samples, max(Plan.decimation, 1)) - state.placing[0].trimmed
    state.placing[0].trimmed = 0
    state.placing[0].pause = Plan.tail_rounds
    clear(state.reference_history, len(state.reference_history))
    shift_all(state, 0 if move.exact or state.rounds[0].held else shift, not state.rounds[0].kept)
    for channel in range(CHANNELS):
        whole = state.rounds[channel]
        unproven = state.placing[0].lately == 0 or whole.credit < c.LEARNT_CREDIT
        if move.exact:
            start_over(state, channel, whole.kept)
        elif whole.held or Plan.decimation == 0 or (abs(shift) > 1 and unproven):
            if whole.held:
                keep_path(state, channel)
            start_over(state, channel, False)
    if move.exact:
        stop_matching(state)


def place(state: Any, timing: Any, cramped: bool) -> None:
    placing = state.placing[0]
    if state.rounds[0].kept:
        for index in range(Plan.match_bands):
            found = likeness_q8(state, Plan.first_match_band + index, placing.lag)
            state.likeness_q8[2 * index], state.likeness_q8[2 * index + 1] = int(found.real), int(found.imag)
        timing.jump = next_lag(state)
    elif placing.lately and not state.rounds[0].held:
        k = Plan.first_match_band + placing.band
        if state.filters[k].confidence_log2 > c.LEARNT_LOG2:
            count_vote(placing, onset_vote(Plan.plans[k], state.weights[Plan.plans[k].weight_start :], cramped))
        shift = next_band(placing)
        if shift:
            shift_all(state, shift, True)
