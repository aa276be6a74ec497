"""The work of each subband sample: the filter, its error and its next step."""

from ....core.language.functions import out_of_line
from ....core.language.integers import (
    BANDS,
    FINE_BITS,
    REFERENCES,
    SAMPLE_MAX,
    SAMPLE_MIN,
    Complex,
    Pair,
    Sum,
    Wide,
    i32,
    i64,
    u32,
)
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, clamp, divide, power, round_subband, saturate_subband, unlikely
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Filter, LowFilter, Plan, Round, State
from ..kernels import adapt_only, adapt_within, add_imaginary, add_real
from .scaling_fixed import exponent_gap, primary_exponent


def line_length(plan: BandPlan) -> i32:
    """Of one reference's history: the filter's taps, the two samples before them that its steps need, and slack.

    A group's lines lie end to end and move along together, each onto the sample that the next has just dropped. So they
    share the room for a period of new samples."""
    return plan.taps + 2 + Plan.slack


def group_length(first: i32) -> i32:
    """What is kept of a group's lines when they move back."""
    last = Plan.plans[first + Plan.group - 1]
    return last.history_start + REFERENCES * line_length(last) - 1 - Plan.plans[first].history_start


def first_fill(k: i32) -> i32:
    """Bands that are groups of their own take turns by it."""
    return Plan.plans[k].period - 1 if Plan.group == BANDS else divide(k * Plan.plans[k].period, BANDS)


def taper_of(band: Filter) -> i32:
    return band.taper if Plan.max_taper > 1 else 1


def tapered(step: Complex, bits: i32) -> Complex:
    """The next segment's, rounded towards zero."""
    mask = (1 << bits) - 1
    return Complex((step.re + (mask if step.re < 0 else 0)) >> bits, (step.im + (mask if step.im < 0 else 0)) >> bits)


def predicted(re: i32, im: i32, predictor_re: Sum, predictor_im: Sum) -> Pair:
    """A value times a predictor in Q15."""
    return Pair(
        (re * predictor_re - im * predictor_im + 0x4000) >> 15, (re * predictor_im + im * predictor_re + 0x4000) >> 15
    )


def whitened(low: LowFilter, u: Complex) -> Pair:
    """A low band adapts on what its predictor leaves of the error and of the reference. This is the error's part."""
    past = predicted(low.last_error_re, low.last_error_im, low.predictor_re, low.predictor_im)
    low.last_error_re, low.last_error_im = u.re, u.im
    return Pair(u.re - past.re, u.im - past.im)


def step_back(band: Filter, low: LowFilter, plan: BandPlan, weights: Array[Pair], x: Array[Complex]) -> None:
    """The reference's part: a second step, along the reference one sample earlier."""
    length = plan.taps // Plan.segments
    turned = predicted(band.step.re, band.step.im, -low.predictor_re, low.predictor_im)
    for r in range(REFERENCES):
        step = Complex(turned.re, turned.im)
        for segment in range(Plan.segments):
            start = (Plan.segments - 1 - segment) * length
            adapt_only(weights[r * plan.taps + start :], x[r * line_length(plan) + start :], length, step)
            step = tapered(step, taper_of(band))


def filtered(band: Filter, plan: BandPlan, weights: Array[Pair], lines: Array[Complex]) -> Wide:
    """Takes the last sample's step, and gives the filter's sum for this one, x[taps + 1]."""
    length = plan.taps // Plan.segments
    sum_re: i64 = 0
    sum_im: i64 = 0
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) :]
        step = band.step
        band.energy = add_real(band.energy, x[plan.taps + 1], x[plan.taps + 1])
        for segment in range(Plan.segments):
            start = (Plan.segments - 1 - segment) * length
            leaving = power(x[start].re, x[start].im) >> segment * taper_of(band)
            band.energy -= leaving - (leaving >> taper_of(band) if segment + 1 < Plan.segments else 0)
            most = band.energy + (length if segment else 0) << segment * taper_of(band)  # each power was rounded down
            part = adapt_within(weights[r * plan.taps + start :], x[start + 1 :], length, step, most)
            sum_re += part.re
            sum_im += part.im
            step = tapered(step, taper_of(band))
    return Wide(sum_re, sum_im)


def window_energy(band: Filter, plan: BandPlan, lines: Array[Complex]) -> i64:
    """What `filtered` would have added up."""
    length = plan.taps // Plan.segments
    energy: i64 = 1
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) :]
        energy += power(x[plan.taps].re, x[plan.taps].im)
        for segment in range(Plan.segments):
            for m in range((Plan.segments - 1 - segment) * length, (Plan.segments - segment) * length):
                if segment:
                    energy += power(x[m].re, x[m].im) >> segment * taper_of(band)
                else:
                    energy = add_real(energy, x[m], x[m])
    return energy


def within_half(value: Sum) -> i32:
    """Errors and steps keep one bit spare."""
    return clamp(value, SAMPLE_MIN >> 1, SAMPLE_MAX >> 1)


def denominator(band: Filter) -> i64:
    """In Q8."""
    energy = band.energy << 8 if band.whiteness_q4 == c.WHITE_Q4 else band.energy * (band.whiteness_q4 << 4)
    if FINE_BITS:
        # Only a variance that leaves no step anyway can reach the limit.
        if bit_length(band.variance) + bit_length(band.regulariser) > 60:
            return 1 << 58
        return energy + i64(band.variance) * band.regulariser
    return energy + i64(band.variance) * u32(band.regulariser)


def next_step(band: Filter, error: Pair, whole: Round) -> Complex:
    """The score of a Gaussian source whose variance changes: error / (energy + regulariser x variance)."""
    re, im = within_half(error.re), within_half(error.im)
    band.variance = (
        band.variance - (band.variance >> c.VARIANCE_SHIFT) + power(re, im) + (1 << 2 * primary_exponent(whole))
    )
    if unlikely(band.regulariser == 0):
        return Complex(0, 0)
    total, shift = denominator(band), 6 - exponent_gap(whole) - band.fraction_bits
    word = u32(total & 0xFFFFFFFF)
    if total >> 32:
        word, shift = u32(0xFFFFFFFF) if unlikely(total >> 59 != 0) else u32(total >> 27), shift + 27
    # The reciprocal of the top five bits by a straight line, 8% over to 9% under: some cores cannot divide.
    length = bit_length(word | 16)
    reciprocal = Sum(46 - i32(word >> (length - 5))) << 11 + FINE_BITS
    shift = clamp(shift + length, 0, 31 + 4 * FINE_BITS)
    return Complex(
        within_half(((re * reciprocal >> shift) + 1) >> 1), within_half(((im * reciprocal >> shift) + 1) >> 1)
    )


def add_up(band: Filter, d: Complex, u: Complex) -> None:
    band.cross_sum_re = add_real(band.cross_sum_re, u, d)
    band.cross_sum_im = add_imaginary(band.cross_sum_im, u, d)
    band.primary_sum += power(d.re, d.im)
    band.error_sum += power(u.re, u.im)


def harms(band: Filter, d: Complex, u: Complex) -> bool:
    """Whether the error has been far above the microphone for longer than a talker would bring about by chance."""
    excess = band.excess + Sum(power(u.re, u.im) >> 2 >> band.tolerance_bits) - Sum(power(d.re, d.im) >> 1)
    if unlikely(excess > 0):
        band.excess = min(excess, band.allowance + (band.allowance >> 1) + 1)
        return excess > band.allowance
    band.excess = 0
    return False


@out_of_line
def at_gain(state: State, d: Complex, u: Complex, gain_q12: i32) -> Complex:
    """The microphone less the estimate at a gain."""
    re, im = (
        d.re - round_subband(Sum(d.re - u.re) * gain_q12, 12),
        d.im - round_subband(Sum(d.im - u.im) * gain_q12, 12),
    )
    kept_re = saturate_subband(re, state)
    return Complex(kept_re, saturate_subband(im, state))
