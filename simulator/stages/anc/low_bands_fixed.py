"""What a control update does besides in a low band: its whitening and its checkpoint."""

from ....core.language.functions import out_of_line
from ....core.language.integers import (
    FILTER_SHIFT,
    FINE_BITS,
    REFERENCES,
    SAMPLE_MAX,
    SAMPLE_MIN,
    Complex,
    Pair,
    Power,
    i32,
    i64,
)
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, clamp, count_up, divide, power
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Filter, LowFilter, Round, State
from ..kernels import add_imaginary, add_real, log2_of
from .filter_fixed import line_length
from .scaling_fixed import exponent_gap, primary_exponent


@out_of_line
def correlation_q15(plan: BandPlan, lines: Array[Complex]) -> Pair:
    """Of the references' last samples with those one earlier."""
    count = min(c.COLOUR_PERIODS * plan.period, plan.taps)
    # With fine bits each product is rounded down, which must not outweigh a faint reference's energy.
    energy: i64 = REFERENCES * count if FINE_BITS else 1
    lag_re: i64 = 0
    lag_im: i64 = 0
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) + plan.taps + 1 - count :]
        energy = add_real(energy, x[0], x[0])
        for m in range(count):
            energy = add_real(energy, x[m + 1], x[m + 1])
            lag_re = add_real(lag_re, x[m + 1], x[m])
            lag_im = add_imaginary(lag_im, x[m + 1], x[m])
    excess = bit_length(energy >> 15)
    inverse = divide(1 << 30, i32(energy >> excess) + 1)
    re = i32((i64(i32(lag_re >> excess)) * inverse) >> 15)
    im = i32((i64(i32(lag_im >> excess)) * inverse) >> 15)
    return Pair(re, im)


def follow_colour(band: Filter, low: LowFilter, plan: BandPlan, lines: Array[Complex]) -> None:
    """Fits a one-tap predictor to the last samples. Adapting on what it cannot predict evens out a harmonic's peak."""
    found = correlation_q15(plan, lines)
    re, im = found.re, found.im
    # Rounding can take the correlation of a faint reference past one.
    predictable = i64(re) * re + i64(im) * im
    if predictable < 1 << 30:
        low.predictor_re = (re * c.WHITENING_Q15) >> 15
        low.predictor_im = (im * c.WHITENING_Q15) >> 15
        band.whiteness_q4 = c.WHITE_Q4 - ((i32(predictable >> 15) * c.WHITENED_Q4 + 0x2000) >> 15)


def checkpoint_error(
    whole: Round, low: LowFilter, plan: BandPlan, kept: Array[Complex], lines: Array[Complex], d: Complex
) -> Power:
    """The power of the primary less what a checkpoint's weights make of the references."""
    shift = low.kept_fraction_bits + exponent_gap(whole) - FILTER_SHIFT - FINE_BITS
    re: i64 = 0
    im: i64 = 0
    for r in range(REFERENCES):
        x = lines[r * line_length(plan) + 2 :]
        for m in range(plan.taps):
            re = add_real(re, x[m], kept[r * plan.taps + m])
            im = add_imaginary(im, x[m], kept[r * plan.taps + m])
    return power(
        clamp(d.re - (re >> shift), SAMPLE_MIN, SAMPLE_MAX), clamp(d.im - (im >> shift), SAMPLE_MIN, SAMPLE_MAX)
    )


def follow_vote(whole: Round, low: LowFilter, kept_error: Power, u: Complex) -> None:
    """One sample in each period says whether the checkpoint does better, as it will once hum or a thump has passed."""
    floor = 2 << 2 * primary_exponent(whole)
    lead_log2 = log2_of(kept_error + floor) - log2_of(power(u.re, u.im) + floor)
    low.vote_log2 += (clamp(lead_log2, -c.MAX_VOTE_LOG2, c.MAX_VOTE_LOG2) - low.vote_log2) >> c.VOTE_SHIFT


def keep_checkpoint(band: Filter, low: LowFilter, weights: Array[Pair], kept: Array[Complex], taps: i32) -> None:
    for m in range(taps):
        kept[m] = Complex(weights[m].re >> FILTER_SHIFT, -(weights[m].im >> FILTER_SHIFT))
    low.kept_fraction_bits = band.fraction_bits
    low.kept_confidence_log2 = band.confidence_log2
    low.vote_log2 = low.calm = low.age = 0


@out_of_line
def roll_back(band: Filter, low: LowFilter, weights: Array[Pair], kept: Array[Complex], taps: i32) -> None:
    for m in range(taps):
        weights[m] = Pair(kept[m].re << FILTER_SHIFT, -kept[m].im << FILTER_SHIFT)
    band.fraction_bits = low.kept_fraction_bits
    band.confidence_log2 = max(band.confidence_log2, low.kept_confidence_log2)
    band.step = Complex(0, 0)
    band.room = 0
    band.mean_cross_re = band.mean_cross_im = 0
    low.vote_log2 = low.calm = low.age = 0


def compare_checkpoint(
    state: State, band: Filter, low: LowFilter, weights: Array[Pair], kept: Array[Complex], taps: i32
) -> None:
    """The checkpoint holds the most confident weights of late: the bits that the filter uses, conjugated."""
    low.kept_confidence_log2 = max(low.kept_confidence_log2 - c.CHECKPOINT_FADE_LOG2, 0)
    # Weights that do much better without being much more confident may have learnt hum.
    suspect = low.vote_log2 > c.DISSENT_LOG2 and band.confidence_log2 < low.kept_confidence_log2 + c.OVERRULE_LOG2
    low.calm = 0 if suspect else low.calm + 1
    low.age += 1
    better = low.calm >= c.CHECKPOINT_UPDATES and band.confidence_log2 > low.kept_confidence_log2
    if low.vote_log2 < c.ROLL_BACK_LOG2:
        roll_back(band, low, weights, kept, taps)
        state.recoveries = count_up(state.recoveries, 1)
    elif better or low.age >= c.MAX_CHECKPOINT_AGE:
        keep_checkpoint(band, low, weights, kept, taps)
