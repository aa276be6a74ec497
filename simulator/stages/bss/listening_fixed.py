"""The work of each tick: who is active, whether that is speech, whether to learn, and the outputs' gains."""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, FINE_BITS, Complex, i32, i64
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, bit_length, clamp, count_up, divide, local, log2_q16, unlikely
from ....designer.stages.bss import GAIN_STEP_BITS, LEAST_LEAK_LOG2, ROOT_STEP_BITS, Plan
from ....designer.stages.bss_constants import (
    BURST_SHIFT,
    COHERENCE_RATE_Q15,
    FAINT_Q15,
    IMBALANCE_LOG2,
    KEPT_LOG2,
    LIKELY_SPEECH_LOG2,
    LONE_COHERENCE_Q15,
    MOVED_COHERENCE_Q15,
    NEW_COHERENCE_Q15,
    OFTEN_Q15,
    PAUSE_SHIFT,
    PREVAILING_LOG2,
    SURELY_SPEECH_LOG2,
    USUAL_COHERENCE_Q15,
)
from ....designer.stages.bss_state import MAX_BALANCE, SLOTS, UNITY, Band, Side, State
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS
from ..kernels import log2_of
from .common_fixed import fraction_of, mul_q15, newness_of, toward, youth_of
from .talkers_fixed import follow_envelope, follow_presence, present_modulation, ramp, speech_gate_of

ACTIVITY_BITS = 20
COMMON_BITS = 6
"""A hop's sums leak by this shift, which bounds them however long it is."""
MAX_SLOT = (1 << 27) - 1


def distinct_phases(a: Complex, b: Complex) -> bool:
    """Whether two samples differ in phase by more than rounding explains."""
    a_re, a_im, b_re, b_im = a.re >> FINE_BITS, a.im >> FINE_BITS, b.re >> FINE_BITS, b.im >> FINE_BITS
    return abs(i64(a_re) * b_im - i64(a_im) * b_re) > abs(a_re) + abs(a_im) + abs(b_re) + abs(b_im)


def energy_log2(energy: i64) -> i32:
    return log2_q16(energy + 1) - FINE_BITS * OCTAVE


def root_of(logarithm: i32) -> i32:
    """Within 1%, for an energy from 2^-10 to 2^52."""
    mantissa = Plan.roots[(logarithm >> ROOT_STEP_BITS) & (len(Plan.roots) - 1)] << 15
    return mantissa >> (30 - ROOT_BITS - (logarithm >> 17))


def measure_outputs(band: Band, sides: Array[Side], total_log2: i32) -> None:
    """Activity and coherence count by amplitude, so that no single loud moment or band decides."""
    total = sides[0].given + sides[1].given + (FINE_BITS << 5) + 4
    excess = max(bit_length(total) - 15, 0)
    reciprocal = divide(1 << 30, i32(total >> excess) + 1)
    emphasised_log2 = total_log2 + 2 * band.emphasis_log2 + 12 * OCTAVE
    activity = root_of(clamp(emphasised_log2, -10 * OCTAVE, 2 * (ACTIVITY_BITS - ROOT_BITS) * OCTAVE))
    for i in range(2):
        sides[i].activity = mul_q15(activity, (i32(sides[i].given >> excess) * reciprocal) >> 15)
    root = root_of(total_log2)
    re = mul_q15(root, (i32(band.cross_re >> excess) * reciprocal) >> 14)
    im = mul_q15(root, (i32(band.cross_im >> excess) * reciprocal) >> 14)
    band.common_re += re - (band.common_re >> COMMON_BITS)
    band.common_im += im - (band.common_im >> COMMON_BITS)
    band.common_scale += root - (band.common_scale >> COMMON_BITS)


def close_hop(band: Band, sides: Array[Side]) -> None:
    """Two hops' cross products agree only as far as the outputs really have something in common."""
    band.usual_scale += (band.common_scale - band.usual_scale) >> 5
    scale = band.common_scale + mul_q15(band.usual_scale, FAINT_Q15) + 64
    excess = max(bit_length(scale) - 15, 0)
    reciprocal = divide(1 << 28, scale >> excess)
    re, im = ((band.common_re >> excess) * reciprocal) >> 13, ((band.common_im >> excess) * reciprocal) >> 13
    band.coherence = mul_q15(re, band.usual_common_re) + mul_q15(im, band.usual_common_im)
    band.usual_common_re += mul_q15(re - band.usual_common_re, COHERENCE_RATE_Q15)
    band.usual_common_im += mul_q15(im - band.usual_common_im, COHERENCE_RATE_Q15)
    band.common_re = band.common_im = band.common_scale = band.age = 0
    for i in range(2):
        for slot in range(SLOTS - 1, 0, -1):
            sides[i].slots[slot] = sides[i].slots[slot - 1]
        sides[i].slots[0] = 0


def guard(state: State, band: Band, heard_log2: i32, given_log2: i32) -> i32:
    """The gain that keeps a band from giving more than it hears. Filters of close microphones amplify what the two do
    not share, such as wind."""
    band.heard_log2 = max(heard_log2, band.heard_log2 - Plan.peak_fall_log2)
    band.given_log2 = max(given_log2, band.given_log2 - Plan.peak_fall_log2)
    excess = band.given_log2 - band.heard_log2
    if excess <= 0:
        band.guarded = 0
        return UNITY
    if excess > OCTAVE and not band.guarded:
        band.guarded = 1
        state.recoveries = count_up(state.recoveries, 1)
    return fraction_of(-(excess >> 1))


def suppression(side: Side, other: Side) -> i32:
    """A Wiener gain against the other output's leakage."""
    step = (other.peak_log2 - side.recent_log2 - LEAST_LEAK_LOG2) >> GAIN_STEP_BITS
    return Plan.gains[clamp(step, 0, len(Plan.gains) - 1)]


@out_of_line
def close_band(state: State, k: i32, levels: Array[i32]) -> None:
    """Takes a band's sums of this tick, and adds the outputs' amplitudes to `levels`."""
    band, sides, group = state.bands[k], state.sides[2 * k :], Plan.plans[k].group
    if unlikely(band.balance != 0):
        louder = sides[0 if band.balance > 0 else 1]
        louder.heard >>= 2 * abs(band.balance)
        louder.given >>= 2 * abs(band.balance)
        band.cross_re >>= abs(band.balance)
        band.cross_im >>= abs(band.balance)
    given_log2 = energy_log2(sides[0].given + sides[1].given)
    measure_outputs(band, sides, given_log2)
    guarded = guard(state, band, energy_log2(sides[0].heard + sides[1].heard), given_log2)
    wet = mul_q15(UNITY - state.dry, guarded)
    for i in range(2):
        own_log2 = energy_log2(sides[i].given)
        sides[i].recent_log2 = max(own_log2, sides[i].recent_log2 - Plan.recent_fall_log2)
        sides[i].peak_log2 = max(own_log2, sides[i].peak_log2 - Plan.peak_fall_log2)
        levels[GROUPS * i + group] += root_of(own_log2)
    for i in range(2):
        sides[i].gain = mul_q15(wet, suppression(sides[i], sides[1 - i]))
        sides[i].heard = sides[i].given = 0
    band.cross_re = band.cross_im = 0


def spread_activity(state: State) -> None:
    """A source is active in many bands at once. Sharing that keeps it on one output in all of them. So that no group
    of bands settles on an order of its own, the high ones mostly follow, and at first the middle ones lead."""
    others_0 = others_1 = lead_0 = lead_1 = own_0 = own_1 = 0
    for k in range(BANDS):
        others_0 += state.sides[2 * k].activity
        others_1 += state.sides[2 * k + 1].activity
    for k in range(Plan.first_leader, Plan.last_leader + 1):
        lead_0 += state.sides[2 * k].activity
        lead_1 += state.sides[2 * k + 1].activity
    newness = newness_of(youth_of(state.sides))
    others_0 += mul_q15(2 * lead_0, newness)
    others_1 += mul_q15(2 * lead_1, newness)
    for k in range(BANDS - 1, -1, -1):
        plan, sides = Plan.plans[k], state.sides[2 * k :]
        own_0 = sides[0].activity + i32((i64(own_0) * plan.say_q16) >> 16)
        own_1 = sides[1].activity + i32((i64(own_1) * plan.say_q16) >> 16)
        others_0 -= sides[0].activity
        others_1 -= sides[1].activity
        if state.bands[k].age >= plan.gap:
            sides[0].slots[0] = min(sides[0].slots[0] + others_0 + (own_0 >> plan.follow_shift), MAX_SLOT)
            sides[1].slots[0] = min(sides[1].slots[0] + others_1 + (own_1 >> plan.follow_shift), MAX_SLOT)


def follow_turns(state: State) -> None:
    follow_presence(state.envelopes)
    if 3 * state.suspicion < Plan.moved:
        for i in range(2):
            louder = state.envelopes[i].total_log2 - state.envelopes[1 - i].total_log2 > PREVAILING_LOG2
            state.prevalences[i] = toward(state.prevalences[i], UNITY if louder else 0, Plan.prevalence_rate_q15)
    state.together = ramp(min(state.prevalences[0], state.prevalences[1]), OFTEN_Q15 // 2, OFTEN_Q15)


def suspect(state: State) -> None:
    """Outputs that keep having something in common while someone speaks mean that a talker has moved. If it is
    not surely speech, it is a third source, of which even a little would spoil a silent talker's covariance."""
    coherence = 0
    for k in range(BANDS):
        if Plan.plans[k].watched:
            coherence += state.bands[k].coherence
    speech = ramp(present_modulation(state.envelopes), LIKELY_SPEECH_LOG2, SURELY_SPEECH_LOG2)
    usual = USUAL_COHERENCE_Q15 + mul_q15(NEW_COHERENCE_Q15, newness_of(youth_of(state.sides)))
    usual += mul_q15(LONE_COHERENCE_Q15, UNITY - state.together)
    excess = clamp(divide(coherence, Plan.watched_count) - usual, -MOVED_COHERENCE_Q15, MOVED_COHERENCE_Q15)
    excess = excess if excess > 0 else excess >> 1
    evidence, most = divide(excess * speech, MOVED_COHERENCE_Q15), Plan.moved + (Plan.moved >> 1)
    state.suspicion = clamp(state.suspicion + evidence - ((UNITY - speech) >> 1), 0, most)
    state.forgetting = mul_q15(ramp(state.suspicion, Plan.moved, most), max(3 * evidence, 0)) >> 2
    stranger = divide(max(excess, 0) * (UNITY - speech), MOVED_COHERENCE_Q15)
    state.speech_gate -= mul_q15(state.speech_gate, stranger - (stranger >> 4))


def rests(state: State, first: i64, second: i64, distinct: bool) -> bool:
    """In a pause, in a burst, with a dead microphone, and with channels that are copies of each other. The usual level
    falls in a pause only while someone speaks, so room noise is never learnt, however long it lasts."""
    state.recent = toward(state.recent, min(first + second, 1 << 46), Plan.recent_rate_q15)
    paused = state.recent <= state.usual >> PAUSE_SHIFT
    speech, settled = state.speech_gate > UNITY // 2, state.spoken == Plan.settling
    burst = settled and state.recent >> BURST_SHIFT > state.usual
    if not paused or speech:
        counted = 2 * state.usual + UNITY if burst else state.recent
        state.usual = toward(state.usual, counted, Plan.usual_rate_q15 >> (2 if paused else 0))
    if speech and not paused and not settled:
        state.spoken += 1
    return paused or burst or not distinct or first >> 12 > second or second >> 12 > first


def weigh(state: State, first: i64, second: i64) -> None:
    """Halves the louder microphone, or gives that back. A halving takes up to 3 dB more in the first seconds, when the
    difference may be one talker's, which says where that one stands."""
    state.ticks = min(state.ticks + 1, Plan.loudness_ticks)
    for i in range(2):
        state.loudness[i] = toward(state.loudness[i], min(second if i else first, 1 << 46), divide(UNITY, state.ticks))
    wanted = state.wanted_balance
    parity = log2_of(state.loudness[0]) - log2_of(state.loudness[1]) - 2 * OCTAVE * wanted
    early = divide(OCTAVE * max(Plan.settling - state.ticks, 0), Plan.settling)
    if state.ticks >= Plan.patience:
        if wanted < MAX_BALANCE and parity > IMBALANCE_LOG2 + (early if wanted >= 0 else 0):
            state.wanted_balance += 1
        elif wanted > -MAX_BALANCE and parity < -IMBALANCE_LOG2 - (early if wanted <= 0 else 0):
            state.wanted_balance -= 1


def make_up(state: State) -> None:
    """A Wiener filter turns down what it cannot tell apart, such as the only talker so far. This gives that back."""
    missing = clamp(log2_of(state.recent) + KEPT_LOG2 - log2_of(state.recent_given), -OCTAVE, OCTAVE)
    step = mul_q15(mul_q15(missing >> 1, state.speech_gate), Plan.make_up_rate_q15)
    state.make_up_log2 = clamp(state.make_up_log2 + step, 0, OCTAVE)


def listen(state: State) -> None:
    levels = local(i32, 2 * GROUPS)
    first: i64 = 0
    second: i64 = 0
    given: i64 = 0
    distinct = False
    for k in range(BANDS):
        plan, band = Plan.plans[k], state.bands[k]
        first += state.sides[2 * k].heard
        second += state.sides[2 * k + 1].heard
        given += state.sides[2 * k].given + state.sides[2 * k + 1].given
        if not distinct:
            newest = state.history[plan.history_start + 2 * (band.position + plan.size + Plan.delay - 1) :]
            distinct = distinct_phases(newest[0], newest[1])
        close_band(state, k, levels)
    spread_activity(state)
    for i in range(2):
        follow_envelope(state.envelopes[i], levels[GROUPS * i :])
    state.speech_gate = speech_gate_of(state.envelopes)
    state.recent_given = toward(state.recent_given, min(given, 1 << 46), Plan.recent_rate_q15)
    resting = rests(state, first, second, distinct)
    state.resting = resting
    state.forgetting = 0
    if not resting:
        follow_turns(state)
        suspect(state)
    if not resting and not state.frozen and state.step_q8:
        weigh(state, first, second)
        make_up(state)
