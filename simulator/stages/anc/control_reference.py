"""The variance rule's slow decisions in float. Logarithms are exact, but keep their Q16 scale."""

import math
from typing import Any

from ....core.language.integers import BANDS, REFERENCES, SCALED
from ....core.language.vocabulary import OCTAVE
from ....designer.banks.fft import MAX_MICROPHONE_EXPONENT
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Plan
from ..floats import Line, exp2_of, log2_of
from .filter_reference import window_energy
from .low_bands_reference import checkpoint_error, compare_checkpoint, correlation_q15, follow_colour, follow_vote
from .round_fixed import has_echo


def follow_levels(band: Any) -> None:
    band.primary_level += band.primary_sum - band.primary_level / (1 << c.LEVEL_SHIFT)
    band.reference_level += band.energy - band.reference_level / (1 << c.LEVEL_SHIFT)
    band.reference_peak = max(band.reference_peak, band.reference_level)


def reference_present(band: Any) -> bool:
    band.reference_peak *= 1 - 1 / (1 << c.PEAK_SHIFT)
    return bool(band.energy >= band.reference_peak / (1 << (c.LEVEL_SHIFT + c.ABSENT_BITS)))


def lower_confidence(state: Any, band: Any, limit_log2: float) -> None:
    limit_log2 = max(limit_log2, c.MIN_CONFIDENCE_LOG2)
    state.recoveries += band.confidence_log2 - limit_log2 > c.RECOVERY_LOG2
    band.confidence_log2 = min(band.confidence_log2, limit_log2)


def detect_change(state: Any, band: Any, whole: Any) -> None:
    excess_q16 = whole.mean_coherence_q16 - Plan.change_q16
    if excess_q16 > 0:
        coherent_log2 = log2_of((band.mean_error + 64) * band.coherence_q16) - 16 * OCTAVE
        margin_log2 = min(whole.wander_q16 * (1 << c.WANDER_BITS), c.MAX_WANDER_LOG2)
        least_log2 = band.confidence_log2 - excess_q16 * (1 << c.CHANGE_BITS)
        lower_confidence(state, band, max(log2_of(band.mean_expected) - coherent_log2 - margin_log2, least_log2))


def follow_coherence(band: Any, cross: complex, estimate: float, error: float) -> None:
    rate = 1 / (1 << c.CORRELATION_SHIFT)
    band.mean_cross_re += (cross.real - band.mean_cross_re) * rate
    band.mean_cross_im += (cross.imag - band.mean_cross_im) * rate
    band.mean_estimate += (estimate - band.mean_estimate) * rate
    band.mean_error += (error - band.mean_error) * rate
    re, im = abs(band.mean_cross_re), abs(band.mean_cross_im)
    if not band.held:
        re = min(re, abs(band.mean_cross_re + band.mean_estimate))
    size = max(re, im) + 0.375 * min(re, im)
    band.coherence_q16 = min(size * size / ((band.mean_estimate + 64) * (band.mean_error + 64)), 1) * 0xFFFF


def follow_breadth(band: Any, plan: BandPlan, x: Line) -> None:
    found = correlation_q15(plan, x) * (1 / 0x8000)
    breadth_q8 = (1 - found.real * found.real - found.imag * found.imag) * plan.breadth_q8
    band.breadth_q8 += (breadth_q8 - band.breadth_q8) / (1 << c.BREADTH_SHIFT)


def weigh_evidence(state: Any, channel: int, k: int, surprise_log2: float) -> None:
    bands, whole = state.filters[channel * BANDS :], state.rounds[channel]
    band = bands[k]
    breadth_q8 = band.breadth_q8
    if k < BANDS - 1:
        above_q8 = bands[k + 1].breadth_q8
        breadth_q8 = min(breadth_q8, max(bands[k - 1].breadth_q8, above_q8) if k else above_q8 * 1.25)
    if state.reduction_db_q8 > c.ALONE_DB_Q8:
        surprise_log2 = max(surprise_log2, -c.REDUNDANT_BITS * OCTAVE)
    ratio = exp2_of(min(surprise_log2, 16 * OCTAVE))
    evidence_log2 = min(ratio * (1 << c.REDUNDANT_BITS), 1) / (1 + ratio) * Plan.plans[k].evidence_q12 * 16
    evidence_log2 *= min(max(breadth_q8 - c.TONAL_Q8, 0), c.BROAD_Q8) / 256
    if band.confidence_log2 > c.SURE_LOG2 and whole.credit > c.PROVEN_CREDIT:
        spare_q8 = breadth_q8 - (c.LOW_SURE_BREADTH_Q8 if k < Plan.low_band_count else c.SURE_BREADTH_Q8)
        evidence_log2 *= min(max(spare_q8, c.SURE_Q8), 256) / 256
    confidence_log2 = band.confidence_log2 + evidence_log2 - Plan.forget_log2
    if confidence_log2 > c.OVERSURE_LOG2:
        confidence_log2 -= whole.unrest_log2
        if has_echo(state):
            confidence_log2 -= max(band.coherence_q16 - c.CHANCE_COHERENCE_Q16, 0) * (1 << c.COHERENCE_BITS)
    band.confidence_log2 = min(max(confidence_log2, c.MIN_CONFIDENCE_LOG2), c.MAX_CONFIDENCE_LOG2)


def report_gain(whole: Any, unexplained: float, estimate: float, cross: complex) -> None:
    divisor = max(unexplained, 1 << 10) / 256
    whole.agreement_q8 += (cross.real + estimate) / divisor
    whole.precision_q8 += estimate / divisor
    whole.present += 1


def report_slip(whole: Any, plan: BandPlan, unexplained: float, estimate: float, cross: complex) -> None:
    divisor = unexplained + estimate / 64 + 4
    whole.slip_q8 -= cross.imag / divisor * plan.radians_q8
    whole.slip_precision_q8 += estimate / divisor * plan.radians_q8**2 / 256


def discount(band: Any, weights: Line, taps: int, fall_log2: float) -> None:
    gain = exp2_of(-fall_log2 / 2)
    for m in range(taps):
        weights[m] *= gain
    band.confidence_log2 = max(band.confidence_log2 - fall_log2 * c.DISCOUNT_Q2 / 4, c.MIN_CONFIDENCE_LOG2)


def learn(state: Any, band: Any, plan: BandPlan, whole: Any, energy_log2: float, peak_log2: float) -> float:
    floor, gain_log2 = 2.0 * plan.period, band.gain_log2 + plan.taps_log2
    if gain_log2 > c.FAINT_GAIN_LOG2 and whole.credit > c.PROVEN_CREDIT:
        floor = exp2_of(gain_log2 + plan.period_log2 + c.ROUNDING_LOG2)
        energy_log2 = max(energy_log2, plan.taps_log2 + c.ROUNDING_LOG2)
    up = 23 - math.floor(math.log2(band.primary_sum + band.error_sum + floor))
    scale = math.ldexp(1.0, up)
    primary, error = (band.primary_sum + floor) * scale, (band.error_sum + floor) * scale
    estimate = max(band.primary_sum + band.error_sum - 2 * band.cross_sum_re, 0) * scale
    cross = complex(band.cross_sum_re - band.error_sum, band.cross_sum_im) * scale
    expected_log2 = energy_log2 + band.gain_log2 + plan.period_log2 + up * OCTAVE
    unknown = min(exp2_of(expected_log2 - band.confidence_log2 + c.UNKNOWN_LOG2), 1 << 31)
    if expected_log2 < 24 * OCTAVE + c.EARLY_LOG2:
        unknown = min(unknown, band.mean_error * (1 << c.UNKNOWN_BITS))
    report_gain(whole, max(min(primary, error), unknown if has_echo(state) else 0), estimate, cross)
    if band.held:
        short = 1 - whole.gain_q12 / 4096
        error = max(error + (2 * cross.real + estimate * short) * short, 0)
        cross += estimate * short
        whole.quiet += estimate > error * (1 << c.QUIET_BITS)
    else:
        if Plan.aligned:
            report_slip(whole, plan, min(primary, error), estimate, cross)
        detect_change(state, band, whole)
        follow_levels(band)
        gain_log2 = min(log2_of(band.primary_level) - peak_log2, whole.gain_limit_log2) - plan.period_log2
        if whole.credit <= c.PROVEN_CREDIT:
            gain_log2 = min(gain_log2, max(c.UNPROVEN_GAIN_LOG2 - plan.taps_log2, band.gain_log2))
        band.gain_log2 = min(gain_log2, c.MAX_GAIN_LOG2 - plan.taps_log2)
    follow_coherence(band, cross, estimate, error)
    band.mean_expected += (min(exp2_of(expected_log2), 1 << 31) - band.mean_expected) / (1 << c.CORRELATION_SHIFT)
    return float(log2_of(error) - expected_log2 + band.confidence_log2)


def release(state: Any, band: Any, whole: Any, weights: Line, taps: int) -> None:
    for m in range(taps):
        weights[m] *= whole.gain_q12 / 4096
    if whole.changed:
        spare_log2 = max(log2_of(band.mean_expected) - log2_of(band.mean_estimate), 0)
        lower_confidence(state, band, spare_log2 + c.CHANGED_CONFIDENCE_LOG2)
    else:
        most_log2 = max(band.confidence_log2, c.MAX_RELEASED_LOG2)
        band.confidence_log2 = min(max(band.confidence_log2 + whole.verdict_log2, c.MIN_CONFIDENCE_LOG2), most_log2)
    band.held = False


def control_update(state: Any, channel: int, k: int, x: Line, d: complex, u: complex, step_log2: float) -> None:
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
        if k < Plan.low_band_count and not band.held:
            low = state.low_filters[channel * Plan.kept_band_count + k]
            kept = state.checkpoints[channel * Plan.checkpoint_count + plan.weight_start :]
            follow_vote(low, checkpoint_error(low, plan, kept, x, d), u)
            compare_checkpoint(state, band, low, weights, kept, taps)
            follow_colour(band, low, plan, x)
    if not band.held:
        wanted_log2 = band.confidence_log2 - band.gain_log2 - step_log2 + (4 - c.VARIANCE_SHIFT) * OCTAVE
        least_log2 = c.MIN_REGULARISER_LOG2 if whole.credit > c.PROVEN_CREDIT else c.UNPROVEN_REGULARISER_LOG2
        most_log2 = c.MAX_REGULARISER_LOG2 + 2 * MAX_MICROPHONE_EXPONENT * SCALED * OCTAVE
        band.regulariser = 16 * exp2_of(min(max(wanted_log2, least_log2), most_log2))


def set_allowance(band: Any, whole: Any) -> None:
    trusted = whole.credit > c.TRUSTED_CREDIT and whole.mean_coherence_q16 < Plan.change_q16
    band.tolerance_bits = c.TRUSTED_TOLERANCE_BITS if trusted else 0
    shift = c.TALKING_ALLOWANCE_SHIFT if trusted and whole.talking else c.ALLOWANCE_SHIFT
    estimate_sum = max(band.primary_sum + band.error_sum - 2 * band.cross_sum_re, 0)
    band.allowance = (2 * min(band.primary_sum, band.error_sum) + estimate_sum) / (1 << shift)


def follow_taper(state: Any, band: Any, plan: BandPlan, x: Line) -> None:
    known_log2 = max(band.confidence_log2, state.reduction_db_q8 * c.TAPER_REDUCTION)
    off_log2 = c.TAPER_LOG2 - known_log2 - (band.taper << c.TAPER_SHIFT) + (1 << c.TAPER_SHIFT - 1)
    taper = min(max(band.taper + (1 if off_log2 > 0 else -1), 1), Plan.max_taper)
    if abs(off_log2) > (1 << c.TAPER_SHIFT - 1) + c.TAPER_MARGIN_LOG2 and taper != band.taper:
        band.taper, band.step = taper, 0j
        band.energy = window_energy(band, plan, x[1:])
