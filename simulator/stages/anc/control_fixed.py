"""The variance rule's slow decisions, made in a control update of each band about every 24 ms."""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, FINE_BITS, REFERENCES, Complex, Pair, i32, i64, u32
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, bit_length, clamp, count_up, divide, exp2_q16, log2_q16, unlikely
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Filter, Plan, Round, State
from ..kernels import exp2_of, log2_of
from .filter_fixed import window_energy
from .low_bands_fixed import checkpoint_error, compare_checkpoint, correlation_q15, follow_colour, follow_vote
from .round_fixed import has_echo
from .scaling_fixed import primary_exponent, true_power
from .weights_fixed import make_room, scale_weights


def normalised(value: i64, down: i32, up: i32) -> i32:
    return i32(value >> (down & 31)) << up


def follow_levels(whole: Round, band: Filter) -> None:
    band.primary_level += true_power(band.primary_sum, primary_exponent(whole)) - (band.primary_level >> c.LEVEL_SHIFT)
    band.reference_level += band.energy - (band.reference_level >> c.LEVEL_SHIFT)
    band.reference_peak = max(band.reference_peak, band.reference_level)


def reference_present(band: Filter) -> bool:
    band.reference_peak -= band.reference_peak >> c.PEAK_SHIFT
    return band.energy >= band.reference_peak >> (c.LEVEL_SHIFT + c.ABSENT_BITS)


def lower_confidence(state: State, band: Filter, limit_log2: i32) -> None:
    limit_log2 = max(limit_log2, c.MIN_CONFIDENCE_LOG2)
    if band.confidence_log2 - limit_log2 > c.RECOVERY_LOG2:
        state.recoveries = count_up(state.recoveries, 1)
    band.confidence_log2 = min(band.confidence_log2, limit_log2)


def detect_change(state: State, band: Filter, whole: Round) -> None:
    """An error that is coherent with the estimate means that the path has changed, and says by how much. The
    bands decide together, since one band's coherence is more likely two voices at one pitch."""
    excess_q16 = whole.mean_coherence_q16 - Plan.change_q16
    if excess_q16 > 0:
        coherent_log2 = log2_of(i64(band.mean_error + 64) * band.coherence_q16) - 16 * OCTAVE
        margin_log2 = min(whole.wander_q16 << c.WANDER_BITS, c.MAX_WANDER_LOG2)
        least_log2 = band.confidence_log2 - (excess_q16 << c.CHANGE_BITS)
        lower_confidence(state, band, max(log2_of(band.mean_expected) - coherent_log2 - margin_log2, least_log2))


def follow_coherence(band: Filter, cross: Pair, estimate: i32, error: i32) -> None:
    """Each period counts alike, however loud, so that a burst of speech does not hide a change of path."""
    band.mean_cross_re += (cross.re - band.mean_cross_re) >> c.CORRELATION_SHIFT
    band.mean_cross_im += (cross.im - band.mean_cross_im) >> c.CORRELATION_SHIFT
    band.mean_estimate += (estimate - band.mean_estimate) >> c.CORRELATION_SHIFT
    band.mean_error += (error - band.mean_error) >> c.CORRELATION_SHIFT
    # An estimate that is only noise is coherent with the error that it causes, but not with the microphone.
    re, im = abs(band.mean_cross_re), abs(band.mean_cross_im)
    if not band.held:
        re = min(re, abs(band.mean_cross_re + band.mean_estimate))
    size_log2 = log2_q16(u32(max(re, im) + (3 * min(re, im) >> 3)))
    powers_log2 = log2_q16(u32(band.mean_estimate + 64)) + log2_q16(u32(band.mean_error + 64))
    band.coherence_q16 = min(exp2_q16(2 * size_log2 - powers_log2 + 16 * OCTAVE), 0xFFFF)


def follow_breadth(band: Filter, plan: BandPlan, x: Array[Complex]) -> None:
    """A tone tells of the path at one frequency, however long it lasts, and the next note finds the rest unknown."""
    found = correlation_q15(plan, x)
    unpredictable_q8 = max(256 - ((found.re >> 3) * (found.re >> 3) + (found.im >> 3) * (found.im >> 3) >> 16), 0)
    breadth_q8 = (unpredictable_q8 * plan.breadth_q8) >> 8
    band.breadth_q8 += (breadth_q8 - band.breadth_q8 + 1) >> c.BREADTH_SHIFT


def weigh_evidence(state: State, channel: i32, k: i32, surprise_log2: i32) -> None:
    """As in a Kalman filter, each step takes its normalised size off the misadjustment. But an error far below the
    expected one only shows that the reference has not changed, as in a held tone, and is no evidence."""
    bands, whole = state.filters[channel * BANDS :], state.rounds[channel]
    band = bands[k]
    # A band between two tones hears both, and is no broader for it. The lowest, being whitened, may count for more.
    breadth_q8: i32 = band.breadth_q8
    if k < BANDS - 1:
        above_q8 = bands[k + 1].breadth_q8
        breadth_q8 = min(breadth_q8, max(bands[k - 1].breadth_q8, above_q8) if k else above_q8 + (above_q8 >> 2))
    if state.reduction_db_q8 > c.ALONE_DB_Q8:
        surprise_log2 = max(surprise_log2, -c.REDUNDANT_BITS * OCTAVE)
    ratio_q8 = exp2_q16(min(surprise_log2, 16 * OCTAVE) + 8 * OCTAVE)
    step_q15 = divide(min(ratio_q8, 256 >> c.REDUNDANT_BITS) << (15 + c.REDUNDANT_BITS), 256 + ratio_q8)
    share_q15 = (step_q15 * clamp(breadth_q8 - c.TONAL_Q8, 0, c.BROAD_Q8)) >> 8
    evidence_log2 = (share_q15 * Plan.plans[k].evidence_q12) >> 11
    if band.confidence_log2 > c.SURE_LOG2 and whole.credit > c.PROVEN_CREDIT:
        spare_q8 = breadth_q8 - (c.LOW_SURE_BREADTH_Q8 if k < Plan.low_band_count else c.SURE_BREADTH_Q8)
        evidence_log2 = (evidence_log2 * clamp(spare_q8, c.SURE_Q8, 256)) >> 8
    confidence_log2 = band.confidence_log2 + evidence_log2 - Plan.forget_log2
    if confidence_log2 > c.OVERSURE_LOG2:
        confidence_log2 -= whole.unrest_log2
        if has_echo(state):
            confidence_log2 -= max(band.coherence_q16 - c.CHANCE_COHERENCE_Q16, 0) << c.COHERENCE_BITS
    band.confidence_log2 = clamp(confidence_log2, c.MIN_CONFIDENCE_LOG2, c.MAX_CONFIDENCE_LOG2)


def report_gain(whole: Round, unexplained: i32, estimate: i32, cross: Pair) -> None:
    """Adds a period to the round's least squares for the gain between the estimate and the echo."""
    divisor = max(unexplained, 1 << 10) >> 2
    whole.agreement_q8 += divide((cross.re + estimate) << 6, divisor)
    whole.precision_q8 += divide(estimate << 6, divisor)
    whole.present += 1


def report_slip(whole: Round, plan: BandPlan, unexplained: i32, estimate: i32, cross: Pair) -> None:
    """The same for a delay between them, which turns each band by its frequency."""
    divisor = (unexplained + (estimate >> 6) >> 2) + 1
    whole.slip_q8 -= (divide(cross.im << 6, divisor) * plan.radians_q8) >> 8
    whole.slip_precision_q8 += (((divide(estimate << 6, divisor) * plan.radians_q8) >> 8) * plan.radians_q8) >> 8


def discount(band: Filter, weights: Array[Pair], taps: i32, fall_log2: i32) -> None:
    """A call opens with the noise of both lines, from which a large gain is expected and learnt. Once the far end's
    first word shows how much less it is, those weights are noise, and what was known of them says little."""
    scale_weights(band, weights, taps, exp2_of(12 * OCTAVE - (fall_log2 >> 1)))
    band.confidence_log2 = max(band.confidence_log2 - ((fall_log2 * c.DISCOUNT_Q2) >> 2), c.MIN_CONFIDENCE_LOG2)


def learn(state: State, band: Filter, plan: BandPlan, whole: Round, energy_log2: i32, peak_log2: i32) -> i32:
    """Takes in a period's sums, in Q24 of their total. Returns its error over the expected misadjustment."""
    # The floor keeps rounding noise from looking like a change of path.
    floor, gain_log2 = 2 * plan.period, band.gain_log2 + plan.taps_log2
    if unlikely(gain_log2 > c.FAINT_GAIN_LOG2) and whole.credit > c.PROVEN_CREDIT:
        floor = exp2_of(gain_log2 + plan.period_log2 + c.ROUNDING_LOG2)
        energy_log2 = max(energy_log2, plan.taps_log2 + c.ROUNDING_LOG2)
    floor <<= 2 * primary_exponent(whole)
    length = bit_length(band.primary_sum + band.error_sum + floor)
    down, up = max(length - 24, 0), max(24 - length, 0)
    primary, error = normalised(band.primary_sum + floor, down, up), normalised(band.error_sum + floor, down, up)
    along = normalised(band.cross_sum_re + floor, down, up)
    estimate = clamp(primary + error - 2 * along, 0, (1 << 25) - 1)
    cross = Pair(along - error, normalised(band.cross_sum_im, down, up))
    expected_log2 = (
        energy_log2 + band.gain_log2 + plan.period_log2 + (24 - length + 2 * primary_exponent(whole)) * OCTAVE
    )
    unknown = exp2_of(expected_log2 - band.confidence_log2 + c.UNKNOWN_LOG2)
    if expected_log2 < 24 * OCTAVE + c.EARLY_LOG2:
        unknown = min(unknown, band.mean_error << c.UNKNOWN_BITS)
    report_gain(whole, max(min(primary, error), unknown if has_echo(state) else 0), estimate, cross)
    if band.held:
        short_q12 = (1 << 12) - whole.gain_q12
        more = i32((i64(estimate) * short_q12) >> 12)
        error = max(error + i32((i64(2 * cross.re + more) * short_q12) >> 12), 0)
        cross = Pair(cross.re + more, cross.im)
        whole.quiet += estimate >> c.QUIET_BITS > error
    else:
        if Plan.aligned:
            report_slip(whole, plan, min(primary, error), estimate, cross)
        detect_change(state, band, whole)
        follow_levels(whole, band)
        gain_log2 = min(log2_of(band.primary_level) - peak_log2, whole.gain_limit_log2) - plan.period_log2
        if whole.credit <= c.PROVEN_CREDIT:
            gain_log2 = min(gain_log2, max(c.UNPROVEN_GAIN_LOG2 - plan.taps_log2, band.gain_log2))
        band.gain_log2 = min(gain_log2, c.MAX_GAIN_LOG2 - plan.taps_log2)
    follow_coherence(band, cross, estimate, error)
    band.mean_expected += (exp2_of(expected_log2) - band.mean_expected) >> c.CORRELATION_SHIFT
    return log2_q16(u32(error)) - expected_log2 + band.confidence_log2


@out_of_line
def release(state: State, band: Filter, whole: Round, weights: Array[Pair], taps: i32) -> None:
    """Ends a hold: the weights take the gain that was found, and the confidence what that says of them."""
    scale_weights(band, weights, taps, whole.gain_q12)
    if whole.changed:
        # The new path is expected to be about as strong as the old one, which on a headset is weak.
        spare_log2 = max(log2_of(band.mean_expected) - log2_of(band.mean_estimate), 0)
        lower_confidence(state, band, spare_log2 + c.CHANGED_CONFIDENCE_LOG2)
    else:
        most_log2 = max(band.confidence_log2, c.MAX_RELEASED_LOG2)
        band.confidence_log2 = clamp(band.confidence_log2 + whole.verdict_log2, c.MIN_CONFIDENCE_LOG2, most_log2)
    band.held = False


def control_update(
    state: State, channel: i32, k: i32, x: Array[Complex], d: Complex, u: Complex, step_log2: i32
) -> None:
    """x, d and u belong to the band's newest sample."""
    band, plan, whole = state.filters[channel * BANDS + k], Plan.plans[k], state.rounds[channel]
    weights, taps = state.weights[channel * Plan.weight_count + plan.weight_start :], REFERENCES * plan.taps
    energy_log2 = log2_of(band.energy)
    peak_log2 = log2_of(max(band.reference_peak, band.energy) + (plan.taps << 5))
    if band.held and not whole.held:
        release(state, band, whole, weights, taps)
    elif reference_present(band):
        tolerated_log2 = band.gain_log2 - c.GAIN_FALL_LOG2
        surprise_log2 = learn(state, band, plan, whole, energy_log2, peak_log2)
        if (state.round_count + k) & (c.BREADTH_ROUNDS - 1) == 0:
            follow_breadth(band, plan, x)
        if band.regulariser:
            weigh_evidence(state, channel, k, surprise_log2 - step_log2)
        if band.gain_log2 < tolerated_log2 and whole.credit <= c.PROVEN_CREDIT:
            discount(band, weights, taps, tolerated_log2 - band.gain_log2)
        if Plan.low_band_count and k < Plan.low_band_count and not band.held:
            low = state.low_filters[channel * Plan.kept_band_count + k]
            kept = state.checkpoints[channel * Plan.checkpoint_count + plan.weight_start :]
            follow_vote(whole, low, checkpoint_error(whole, low, plan, kept, x, d), u)
            compare_checkpoint(state, band, low, weights, kept, taps)
            follow_colour(band, low, plan, x)
    if not band.held:
        ratio_log2 = band.confidence_log2 - band.gain_log2 - step_log2
        usual_log2 = max(energy_log2, peak_log2 - c.LEVEL_SHIFT * OCTAVE)
        least_log2 = c.MIN_REGULARISER_LOG2 if whole.credit > c.PROVEN_CREDIT else c.UNPROVEN_REGULARISER_LOG2
        wanted_log2 = max(ratio_log2 + (4 - c.VARIANCE_SHIFT) * OCTAVE, least_log2)
        band.regulariser = exp2_q16(make_room(whole, band, plan, weights, wanted_log2, usual_log2) + 4 * OCTAVE) + 1


def set_allowance(band: Filter, whole: Round) -> None:
    """About two samples of the estimate and four of the talker; and more while a talker has lately been heard, whose
    next word can cancel the echo for a few samples."""
    trusted = whole.credit > c.TRUSTED_CREDIT and whole.mean_coherence_q16 < Plan.change_q16
    band.tolerance_bits = c.TRUSTED_TOLERANCE_BITS if trusted else 0
    shift = c.TALKING_ALLOWANCE_SHIFT if trusted and whole.talking else c.ALLOWANCE_SHIFT
    estimate_sum = max(band.primary_sum + band.error_sum - 2 * band.cross_sum_re, 0)
    band.allowance = min((2 * min(band.primary_sum, band.error_sum) + estimate_sum) >> shift, i64(1) << 29 + FINE_BITS)


def follow_taper(state: State, band: Filter, plan: BandPlan, x: Array[Complex]) -> None:
    known_log2 = max(band.confidence_log2, state.reduction_db_q8 * c.TAPER_REDUCTION)
    off_log2 = c.TAPER_LOG2 - known_log2 - (band.taper << c.TAPER_SHIFT) + (1 << c.TAPER_SHIFT - 1)
    taper = clamp(band.taper + (1 if off_log2 > 0 else -1), 1, Plan.max_taper)
    if abs(off_log2) > (1 << c.TAPER_SHIFT - 1) + c.TAPER_MARGIN_LOG2 and taper != band.taper:
        band.taper = taper
        band.energy = window_energy(band, plan, x[1:])
        band.step = Complex(0, 0)
