"""What one microphone's bands decide together, once each has had a control update.

A volume control, a mute or an AGC behind the reference's tap scales the echo alike in all bands, and so does the lack
of any echo. When the bands agree on a gain other than 1, the weights are held and the estimate is put out at that gain.
The hold ends when the gain has settled, or when the microphone holds an echo that no gain explains.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, Complex, i32, i64, u32
from ....core.language.vocabulary import OCTAVE, bit_length, clamp, divide
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Plan, Round, State
from ..kernels import log2_of
from .scaling_fixed import primary_exponent


@out_of_line
def ratio_q12(value: i32, divisor: i32) -> i32:
    """From -4 to 4."""
    excess = bit_length(u32(divisor) >> 16)
    divisor = (divisor >> excess) + 1
    return divide(clamp(value >> excess, -4 * divisor, 4 * divisor) << 12, divisor)


def significance_q8(gain_q12: i32, precision_q8: i32) -> i64:
    return (i64((gain_q12 * gain_q12) >> 8) * precision_q8) >> 16


def has_echo(state: State) -> bool:
    return state.reduction_db_q8 > c.ECHO_DB_Q8


def hold(state: State, channel: i32) -> None:
    whole = state.rounds[channel]
    whole.held = True
    whole.rounds_held = 0
    whole.explained = False
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        band.held = True
        band.regulariser = 0
        band.step = Complex(0, 0)


@out_of_line
def forget_coherence(state: State, channel: i32) -> None:
    """The periods that straddle a change of gain are coherent with the estimate, and mean no change of path. Nor
    does clipping."""
    state.rounds[channel].mean_coherence_q16 = 0
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        band.mean_cross_re = band.mean_cross_im = band.coherence_q16 = 0


def decide(whole: Round) -> None:
    """Whether the hold ends, and how."""
    significant = significance_q8(whole.gain_q12, whole.mean_precision_q8) > c.SETTLED_Q8 * BANDS
    settled = significant and whole.rounds_steady >= c.SETTLED_ROUNDS and whole.gain_q12 > c.MIN_GAIN_Q12
    patience = c.PATIENCE_ROUNDS >> 1 if significant else c.PATIENCE_ROUNDS
    impatient = not whole.explained and whole.rounds_held > patience
    whole.changed = impatient or whole.mean_coherence_q16 > Plan.other_path_q16
    off_q12 = abs(whole.gain_q12 - (1 << 12))
    small = off_q12 < (1 << 12) >> c.GAIN_TOLERANCE_BITS
    if settled and (small or significance_q8(off_q12, whole.mean_precision_q8) < c.UNITY_Q8 * BANDS):
        # The weights knew the gain better than a few rounds can, as when a mute ends or one band has hum.
        whole.gain_q12 = 1 << 12
        whole.changed = False
    elif whole.changed or whole.credit == 0:
        whole.gain_q12 = max(whole.gain_q12, c.MIN_SHRINK_Q12)
    elif not (settled and (whole.explained or whole.credit < c.LEARNT_CREDIT)):
        return
    # Weights that had to shrink were expected too large, and those that had to grow have much left to learn.
    gain_log2 = log2_of(whole.gain_q12) - 12 * OCTAVE
    whole.verdict_log2 = -((gain_log2 * (c.GROWN_Q4 if gain_log2 > 0 else c.SHRUNK_Q4)) >> 4)
    whole.held = False


def follow_gain(state: State, channel: i32, loud: bool) -> None:
    whole = state.rounds[channel]
    before_q12 = whole.gain_q12 if whole.held else 1 << 12
    now_q12 = ratio_q12(whole.agreement_q8, whole.precision_q8)
    off_q12 = abs(now_q12 - before_q12)
    large = off_q12 > max(before_q12, c.MIN_SHRINK_Q12) >> c.GAIN_TOLERANCE_BITS
    no_echo = whole.credit <= c.PROVEN_CREDIT and now_q12 < before_q12
    surprise_q8 = c.SURPRISE_Q8 if whole.held or no_echo else c.SHOCK_Q8
    significance = significance_q8(off_q12, whole.precision_q8)
    if large and significance > surprise_q8 * BANDS:
        whole.mean_agreement_q8 = whole.mean_precision_q8 = whole.rounds_steady = 0
        if not whole.held or (whole.explained and now_q12 > 2 * max(before_q12, c.MIN_SHRINK_Q12)):
            hold(state, channel)
    if whole.held:
        whole.mean_agreement_q8 += (whole.agreement_q8 - whole.mean_agreement_q8) >> c.GAIN_SHIFT
        whole.mean_precision_q8 += (whole.precision_q8 - whole.mean_precision_q8) >> c.GAIN_SHIFT
        whole.gain_q12 = max(ratio_q12(whole.mean_agreement_q8, whole.mean_precision_q8), 0)
        whole.rounds_steady = min(whole.rounds_steady + 1, c.MAX_CREDIT)
        whole.rounds_held = min(whole.rounds_held + 1, c.MAX_CREDIT)
        whole.credit = max(whole.credit - 1, 0)
        if loud and whole.credit > c.LEARNT_CREDIT:
            # What is far louder than usual may be clipped, which is no change of path. Wait for it to pass.
            whole.rounds_held = 1
            whole.credit -= c.CREDIT >> 1
        if 3 * whole.quiet > whole.present:
            whole.explained = True
        if whole.rounds_held <= 2:
            forget_coherence(state, channel)
        decide(whole)
    elif whole.primary_sum > 2 * whole.error_sum or (now_q12 > 1 << 12 and significance > c.SETTLED_Q8 * BANDS):
        # An estimate that is clearly too small shows an echo too, long before it cancels much under a talker.
        whole.credit = min(whole.credit + c.CREDIT, c.MAX_CREDIT)
        if has_echo(state):
            whole.wander_q16 += (whole.mean_coherence_q16 - whole.wander_q16) >> c.WANDER_SHIFT


@out_of_line
def close_round(state: State, channel: i32) -> None:
    whole = state.rounds[channel]
    primary: i64 = 0
    reference: i64 = 0
    coherence = 0
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        primary += band.primary_level >> 5
        reference += band.reference_peak >> 5
        coherence += band.coherence_q16
    whole.gain_limit_log2 = log2_of(primary) - log2_of(reference) + c.GAIN_SPREAD_LOG2
    # A mute ends within a round, whose later bands hear an echo that the gain of the earlier ones does not explain.
    most_q16 = whole.mean_coherence_q16 + (Plan.other_path_q16 >> 1) if whole.held and whole.explained else 0xFFFF
    whole.mean_coherence_q16 = min(divide(coherence, BANDS), most_q16)
    if bit_length(whole.primary_sum) > Plan.clipping_bits + 2 * primary_exponent(whole):
        forget_coherence(state, channel)
    if Plan.low_band_count:
        alone = state.reduction_db_q8 > c.ALONE_DB_Q8 and state.reduction_db_q8 < c.DONE_DB_Q8
        pause = not alone and whole.primary_sum >> c.DEEP_BITS > whole.error_sum
        vote_log2 = max(state.low_filters[channel * Plan.kept_band_count].vote_log2 - c.CHANCE_VOTE_LOG2, 0)
        whole.unrest_log2 = vote_log2 >> c.UNREST_SHIFT if whole.credit > c.LEARNT_CREDIT and not pause else 0
    heard = state.reduction_db_q8 < c.TALKING_DB_Q8
    whole.talking = whole.credit >> c.TALKING_BITS if heard else max(whole.talking - 1, 0)
    if state.frozen or state.step_q8 == 0:
        whole.held = False
    elif whole.present:
        follow_gain(state, channel, whole.primary_sum > primary * c.LOUD)
    whole.agreement_q8 = whole.precision_q8 = whole.present = whole.quiet = whole.slip_q8 = whole.slip_precision_q8 = 0
