"""The canceller: an adaptive filter in each band (Park, Oh and Lee 2009, equations 14 and 15).

Scaling and overflow. A band's weights share an exponent, fraction_bits. The estimate is their exact sum with the
reference, rounded once; the error is saturated and counted. No step can move a weight by more than a bound that
follows from the regulariser, and each control update picks an exponent that leaves room for all steps until the next.
So a weight never wraps, though the kernel does not saturate. Sums of powers have 64 bits, which none can fill.
"""

from ....core.language.functions import out_of_line, tunable
from ....core.language.integers import BANDS, CHANNELS, FILTER_SHIFT, REFERENCES, SCALED, Complex, Pair, Wide, i32
from ....core.language.records import Array, Audio, Subbands
from ....core.language.vocabulary import OCTAVE, clamp, clear, divide, local, unlikely
from ....designer.banks.fft import MAX_MICROPHONE_EXPONENT
from ....designer.scaling import MAX_EXPONENT
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Plan, State, in_fours
from ....designer.stages.ports import Echo, Move, Timing
from ....designer.stages.units import DB_PER_OCTAVE_Q8
from ..kernels import error_of, filters_at_once, log2_of, slide
from .control_fixed import control_update, follow_taper, set_allowance
from .filter_fixed import (
    add_up,
    at_gain,
    filtered,
    first_fill,
    group_length,
    harms,
    line_length,
    next_step,
    step_back,
    whitened,
    window_energy,
)
from .paper_fixed import harms_lately, paper_update, sign_step
from .placing import follow_round, knows_path, stop_matching
from .round_fixed import close_round
from .scaling_fixed import exponent_gap, follow_exponents, primary_exponent, reference_exponent, true_power
from .timing_fixed import follow_move, keep_path, place, shift_all


@out_of_line
def end_period(state: State, channel: i32, k: i32, x: Array[Complex], d: Complex, u: Complex) -> None:
    band, whole = state.filters[channel * BANDS + k], state.rounds[channel]
    step_q8 = 0 if state.frozen or (Plan.aligned and state.placing[0].pause) else state.step_q8
    step_log2 = Plan.step_log2
    if step_q8 != c.UNITY_STEP_Q8:
        step_log2 += log2_of(step_q8) - 8 * OCTAVE
    if step_q8 == 0:
        band.regulariser = 0
        band.held = False
    if Plan.paper_rule:
        paper_update(state, channel, k, step_q8 != 0, step_log2)
    elif SCALED and unlikely(whole.hurried):
        band.regulariser = 0
    else:
        if SCALED and unlikely(whole.stale_energies != 0):
            whole.stale_energies -= 1
            band.energy = window_energy(band, Plan.plans[k], x[1:])
        energy = band.energy
        if SCALED:
            band.energy = true_power(energy - 1, reference_exponent(whole)) + 1  # for the control update
        if step_q8:
            control_update(state, channel, k, x, d, u, step_log2)
        band.energy = energy
        if Plan.max_taper > 1:
            follow_taper(state, band, Plan.plans[k], x)
    if not Plan.paper_rule:
        set_allowance(band, whole)
    whole.primary_sum += band.primary_sum
    whole.error_sum += band.error_sum
    band.primary_sum = band.error_sum = band.cross_sum_re = band.cross_sum_im = 0


def take_out(state: State, channel: i32, k: i32, d: Complex, u: Complex) -> Complex:
    """Learns from the microphone's sample d and its error u, and gives the output."""
    band = state.filters[channel * BANDS + k]
    add_up(band, d, u)
    out = u
    if unlikely(band.held):
        out = at_gain(state, d, u, min(state.rounds[channel].gain_q12, (4 << 12) - 1))
    if harms_lately(state, channel, k) if Plan.paper_rule else harms(band, d, out):
        out = d
    error = Pair(u.re, u.im)
    if Plan.low_band_count and unlikely(k < Plan.low_band_count):
        error = whitened(state.low_filters[channel * Plan.kept_band_count + k], u)
    band.step = sign_step(band, error) if Plan.paper_rule else next_step(band, error, state.rounds[channel])
    return out


@tunable("cancel", in_fours)
@out_of_line
def cancel(
    state: State,
    first: i32,
    n: i32,
    fill: i32,
    channels: Array[Subbands],
    references: Array[Subbands],
    echo: Array[Echo],
) -> None:
    """Takes the estimate out of sample n of a group of bands: equation 14."""
    trimmed = state.placing[0].trimmed if Plan.slack else 0
    lines = state.reference_history[fill + Plan.slack - trimmed :]
    estimates = local(Wide, Plan.group * CHANNELS)
    for batch in range(divide(Plan.group, filters_at_once(Plan.group))):
        for member in range(filters_at_once(Plan.group)):
            k = batch + member if Plan.group == BANDS else first
            plan = Plan.plans[k]
            x = lines[k * REFERENCES * line_length(plan) if Plan.alike else plan.history_start :]
            weight_start = k * REFERENCES * plan.taps if Plan.alike else plan.weight_start
            for r in range(REFERENCES):
                x[r * line_length(plan) + plan.taps + 1 + trimmed] = references[r].samples[k][n]
            for channel in range(CHANNELS):
                band = state.filters[channel * BANDS + k]
                weights = state.weights[channel * Plan.weight_count + weight_start :]
                if Plan.low_band_count and unlikely(k < Plan.low_band_count):
                    step_back(band, state.low_filters[channel * Plan.kept_band_count + k], plan, weights, x)
                estimates[member * CHANNELS + channel] = filtered(band, plan, weights, x)
        for member in range(filters_at_once(Plan.group)):
            k = batch + member if Plan.group == BANDS else first
            plan = Plan.plans[k]
            x = lines[k * REFERENCES * line_length(plan) if Plan.alike else plan.history_start :]
            for channel in range(CHANNELS):
                band, d = state.filters[channel * BANDS + k], channels[channel].samples[k][n]
                shift = band.fraction_bits + exponent_gap(state.rounds[channel]) - FILTER_SHIFT
                u = error_of(d, estimates[member * CHANNELS + channel], shift, state)
                out = take_out(state, channel, k, d, u)
                channels[channel].samples[k][n] = out
                if Plan.gives_echo:
                    shift = 1 if Plan.scaled_echo else 1 + primary_exponent(state.rounds[channel])
                    echo[channel].halves[k][n] = Complex((d.re - out.re) >> shift, (d.im - out.im) >> shift)
                if unlikely(fill == plan.due):
                    end_period(state, channel, k, x, d, u)


@out_of_line
def tally(state: State) -> None:
    """Ends a round."""
    state.round_count = (state.round_count + 1) & (c.BREADTH_ROUNDS - 1)
    confidence = 0
    for channel in range(CHANNELS):
        whole = state.rounds[channel]
        if SCALED:
            whole.primary_sum = true_power(whole.primary_sum, whole.exponent)
            whole.error_sum = true_power(whole.error_sum, whole.exponent)
        if not Plan.paper_rule:
            held = whole.held
            close_round(state, channel)
            if held and whole.changed and not whole.held:
                if Plan.aligned:
                    keep_path(state, channel)
                whole.credit = 0
        state.primary_total += whole.primary_sum
        state.error_total += whole.error_sum
        whole.primary_sum = whole.error_sum = 0
    for index in range(CHANNELS * BANDS):
        confidence += state.filters[index].confidence_log2 - c.MIN_CONFIDENCE_LOG2
    state.primary_total -= (state.primary_total >> c.TOTAL_SHIFT) * Plan.round_ticks
    state.error_total -= (state.error_total >> c.TOTAL_SHIFT) * Plan.round_ticks
    reduction_log2 = log2_of(state.primary_total) - log2_of(state.error_total)
    state.reduction_db_q8 = ((reduction_log2 >> 8) * DB_PER_OCTAVE_Q8) >> 8
    state.convergence_db_q8 = ((divide(confidence, CHANNELS * BANDS) >> 8) * DB_PER_OCTAVE_Q8) >> 8


def init(state: State) -> None:
    state.step_q8 = c.UNITY_STEP_Q8
    state.reference_delay = Plan.max_reference_delay
    for channel in range(CHANNELS if SCALED else 0):
        state.reference_exponent = MAX_EXPONENT
        state.rounds[channel].exponent = MAX_MICROPHONE_EXPONENT
        state.rounds[channel].gap = MAX_EXPONENT - MAX_MICROPHONE_EXPONENT
    for k in range(BANDS):
        state.fill[k] = first_fill(k)
    for index in range(CHANNELS * BANDS):
        band = state.filters[index]
        band.energy = 1
        band.whiteness_q4 = c.WHITE_Q4
        band.taper = Plan.max_taper
        band.breadth_q8 = c.FIRST_BREADTH_Q8
        band.confidence_log2 = c.MIN_CONFIDENCE_LOG2
        band.fraction_bits = c.FIRST_FRACTION_BITS
    for index in range(len(state.low_filters)):
        state.low_filters[index].kept_fraction_bits = c.FIRST_FRACTION_BITS


def prepare(state: State, references: Array[Audio]) -> None:
    """Delays the references."""
    if Plan.max_reference_delay:
        length, delay = Plan.max_reference_delay + 1, state.reference_delay
        position = state.delay_position
        for n in range(references[0].frames):
            oldest = position - delay if position >= delay else position + length - delay
            for r in range(REFERENCES):
                state.delay_line[r * length + position] = references[r].samples[n]
                references[r].samples[n] = state.delay_line[r * length + oldest]
            position = position + 1 if position + 1 < length else 0
        state.delay_position = position


def run(state: State, channels: Array[Subbands], references: Array[Subbands], echo: Array[Echo]) -> None:
    if state.frozen:
        for index in range(CHANNELS * BANDS):
            state.filters[index].regulariser = 0
            state.filters[index].step = Complex(0, 0)
    for first in range(1 if Plan.group == BANDS else BANDS):
        fill = state.fill[first]
        for n in range(channels[0].count[first]):
            scaled, saturations = False, state.saturations
            if SCALED:
                scaled = follow_exponents(state, n, channels, references)
            cancel(state, first, n, fill, channels, references, echo)
            if scaled:  # an error so far above the microphone, as during a mute, is not put out
                state.saturations = saturations
            fill += 1
            if unlikely(fill == Plan.plans[first].period):
                lines = state.reference_history[Plan.plans[first].history_start :]
                slide(lines, lines[fill:], group_length(first))
                fill = 0
        for k in range(first, first + Plan.group):
            state.fill[k] = fill


def report_round(state: State, timing: Timing) -> None:
    whole = state.rounds[0]
    follow_round(state, whole.present != 0, whole.primary_sum > 4 * whole.error_sum)
    if whole.credit:
        timing.slip_q8 = divide(whole.slip_q8 * 16, Plan.slip_bands)
        timing.precision_q8 = divide(whole.slip_precision_q8 * 16, Plan.slip_bands)


def tick(state: State, timing: Array[Timing], move: Array[Move]) -> None:
    if Plan.aligned:
        timing[0].precision_q8 = timing[0].jump = 0
        if move[0].samples:
            follow_move(state, move[0])
    state.ticks = state.ticks + 1 if state.ticks + 1 < Plan.round_ticks else 0
    if state.ticks == 0:
        if Plan.aligned:
            report_round(state, timing[0])
        tally(state)
    if Plan.aligned:
        if Plan.match_bands and state.step_q8 and not state.frozen:
            place(state, timing[0], move[0].cramped != 0)
        timing[0].cancelling = state.placing[0].lately > 0 and not state.rounds[0].held
        timing[0].deep = knows_path(state)
        timing[0].trimmed = state.placing[0].trimmed * Plan.decimation


def flush(state: State) -> None:
    clear(state.reference_history, len(state.reference_history))
    clear(state.delay_line, len(state.delay_line))
    for index in range(CHANNELS * BANDS):
        band = state.filters[index]
        band.energy = 1
        band.variance = 0
        band.step = Complex(0, 0)
        band.primary_sum = band.error_sum = band.cross_sum_re = band.cross_sum_im = band.excess = 0
    clear(state.leads, len(state.leads))
    for index in range(len(state.low_filters)):
        state.low_filters[index].last_error_re = state.low_filters[index].last_error_im = 0


def resume(state: State) -> None:
    """The weights stay as they are until each band's next control update has made room for its steps."""
    for index in range(CHANNELS * BANDS):
        band = state.filters[index]
        band.step = Complex(0, 0)
        band.regulariser = band.room = 0
        band.held = False
    for channel in range(CHANNELS):
        # Weights that were saved with confidence are worth keeping through a mute.
        confident = 0
        for k in range(BANDS):
            confident += state.filters[channel * BANDS + k].confidence_log2 > c.LEARNT_LOG2
        whole = state.rounds[channel]
        whole.credit = c.MAX_CREDIT if 4 * confident > BANDS else 0
        whole.present = 0
        whole.held = False
    for index in range(len(state.low_filters)):
        low = state.low_filters[index]
        low.kept_confidence_log2 = low.vote_log2 = low.calm = low.age = 0
    if Plan.aligned:
        stop_matching(state)
        shift_all(state, 0, False)  # for the energy under the restored window
    tally(state)


def freeze(state: State, on: i32) -> None:
    """The weights go on cancelling."""
    state.frozen = on != 0


def set_step(state: State, step_q8: i32) -> None:
    """Scales the canceller's step, from 0 to NAME_MAX_STEP. NAME_UNITY_STEP is the designed one."""
    state.step_q8 = clamp(step_q8, 0, c.MAX_STEP_Q8)


def set_reference_delay(state: State, samples: i32) -> None:
    """Delays the references by 0 to NAME_MAX_REFERENCE_DELAY samples, which is the delay at init."""
    state.reference_delay = clamp(samples, 0, Plan.max_reference_delay)
