"""What the canceller does for `align`, which needs bands that share one decimation for all but the last.

It trims the taps before the echo's onset, by moving its window along the history. After a change of path it compares
what it is learning with what it knew: if that is the same response at another delay, a buffer was dropped, and the old
weights are right again once the delay has moved. And it shifts its weights along with any other move.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, CHANNELS, FILTER_SHIFT, REFERENCES, Complex, Pair, i32, i64
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, clear, divide, exp2_q16
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Plan, State
from ....designer.stages.ports import Move, Timing
from ..kernels import add_imaginary, add_real, log2_of, peak_bits
from .filter_fixed import window_energy
from .low_bands_fixed import keep_checkpoint, roll_back
from .placing import count_vote, kept_start, kept_taps, newest_start, next_band, next_lag, start_matching, stop_matching


def shift_weights(weights: Array[Pair], taps: i32, shift: i32) -> None:
    """Towards the newest sample, as a longer delay needs. Zeros come in."""
    for n in range(taps):
        m = taps - 1 - n if shift > 0 else n
        weights[m] = weights[m - shift] if m - shift >= 0 and m - shift < taps else Pair(0, 0)


def shift_checkpoint(kept: Array[Complex], taps: i32, shift: i32) -> None:
    for n in range(taps):
        m = taps - 1 - n if shift > 0 else n
        kept[m] = kept[m - shift] if m - shift >= 0 and m - shift < taps else Complex(0, 0)


@out_of_line
def shift_all(state: State, shift: i32, checkpoints: bool) -> None:
    for index in range(CHANNELS * BANDS):
        channel, k = index // BANDS, index % BANDS
        plan, band = Plan.plans[k], state.filters[index]
        for r in range(REFERENCES):
            start = plan.weight_start + r * plan.taps
            shift_weights(state.weights[channel * Plan.weight_count + start :], plan.taps, shift)
            if checkpoints and k < Plan.low_band_count:
                shift_checkpoint(state.checkpoints[channel * Plan.checkpoint_count + start :], plan.taps, shift)
        window = plan.history_start + state.fill[k] + Plan.slack - state.placing[0].trimmed
        band.energy = window_energy(band, plan, state.reference_history[window:])
        band.step = Complex(0, 0)


def largest(plan: BandPlan, weights: Array[Pair], first: i32, count: i32) -> i32:
    size = 0
    for r in range(REFERENCES):
        for m in range(r * plan.taps + first, r * plan.taps + first + count):
            size = max(size, abs(weights[m].re), abs(weights[m].im))
    return size


def onset_vote(plan: BandPlan, weights: Array[Pair], cramped: bool) -> i32:
    """1 if the lead is empty and the tail's end is not, and -1 if the very first tap outweighs that end."""
    lead, end = largest(plan, weights, plan.taps - Plan.lead_taps, Plan.lead_taps), largest(plan, weights, 0, 2)
    first = largest(plan, weights, plan.taps - 1, 1)
    if first >> 2 > end and not cramped:
        return -1
    return (cramped or first < end >> 1) and lead < i32(peak_bits(weights, REFERENCES * plan.taps)) >> c.EMPTY_BITS


@out_of_line
def keep_path(state: State, channel: i32) -> None:
    """If it has earned it, and no older one is still waiting to be recalled."""
    whole = state.rounds[channel]
    if Plan.match_bands and whole.credit > c.PROVEN_CREDIT and not whole.kept:
        for k in range(Plan.kept_band_count):
            band, low = state.filters[channel * BANDS + k], state.low_filters[channel * Plan.kept_band_count + k]
            for r in range(REFERENCES):
                kept = state.checkpoints[kept_start(channel, k, r) :]
                keep_checkpoint(band, low, state.weights[newest_start(channel, k, r) :], kept, kept_taps(k))
        start_matching(state, channel)


@out_of_line
def start_over(state: State, channel: i32, recall: bool) -> None:
    """What was measured at the wrong delay goes with the weights, or it would slow their learning for seconds."""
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


def likeness_q8(state: State, k: i32, lag: i32) -> Pair:
    """The correlation between the first half of the kept response and the weights `lag` taps later, from -1 to 1."""
    re: i64 = 0
    im: i64 = 0
    new_energy: i64 = 1
    old_energy: i64 = 1
    taps = Plan.plans[k].taps
    for r in range(REFERENCES):
        weights = state.weights[Plan.plans[k].weight_start + r * taps :]
        start = kept_start(0, k, r) + kept_taps(k) - taps
        for m in range(max(taps >> 1, lag), taps + min(lag, 0)):
            new = Complex(weights[m - lag].re >> FILTER_SHIFT, weights[m - lag].im >> FILTER_SHIFT)
            old = Complex(state.checkpoints[start + m].re, -state.checkpoints[start + m].im)
            re, im = add_real(re, new, old), add_imaginary(im, new, old)
            new_energy, old_energy = add_real(new_energy, new, new), add_real(old_energy, old, old)
    root_log2 = (log2_of(new_energy) + log2_of(old_energy)) >> 1
    excess = max((root_log2 >> 16) - 20, 0)
    root = exp2_q16(root_log2 - excess * OCTAVE) + 1
    return Pair(divide(i32(re >> excess) * 256, root), divide(i32(im >> excess) * 256, root))


@out_of_line
def follow_move(state: State, move: Move) -> None:
    """The history is of the old delay, so it goes, and nothing is learnt until it is full again."""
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


@out_of_line
def place(state: State, timing: Timing, cramped: bool) -> None:
    """One step of the comparison with the kept path, or else of the search for the onset."""
    placing = state.placing[0]
    if state.rounds[0].kept:
        for index in range(Plan.match_bands):
            found = likeness_q8(state, Plan.first_match_band + index, placing.lag)
            state.likeness_q8[2 * index] = found.re
            state.likeness_q8[2 * index + 1] = found.im
        timing.jump = next_lag(state)
    elif placing.lately and not state.rounds[0].held:
        k = Plan.first_match_band + placing.band
        if state.filters[k].confidence_log2 > c.LEARNT_LOG2:
            count_vote(placing, onset_vote(Plan.plans[k], state.weights[Plan.plans[k].weight_start :], cramped))
        shift = next_band(placing)
        if shift:
            shift_all(state, shift, True)
