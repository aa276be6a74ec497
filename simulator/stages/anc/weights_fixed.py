"""A band's weights share an exponent, which always leaves room for the steps to come."""

from ....core.language.functions import out_of_line
from ....core.language.integers import FINE_BITS, REFERENCES, SCALED, WEIGHT_DROPPED_BITS, Complex, Pair, i32, i64, u32
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, bit_length, clamp
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import BandPlan, Filter, Plan, Round
from ..kernels import log2_of, peak_bits
from .scaling_fixed import exponent_gap, reference_exponent


def fewest_bits() -> i32:
    return c.FIRST_FRACTION_BITS if Plan.paper_rule else c.MIN_SCALED_FRACTION_BITS if SCALED else c.MIN_FRACTION_BITS


@out_of_line
def spare_bits(weights: Array[Pair], taps: i32) -> i32:
    """Below half of the weights' range."""
    return 30 - bit_length(peak_bits(weights, taps))


def kept_bits(weight: i32) -> i32:
    return weight & -(1 << WEIGHT_DROPPED_BITS)


@out_of_line
def rescale(band: Filter, weights: Array[Pair], taps: i32, most_bits: i32, gap: i32) -> None:
    """Brings the weights within half of their range."""
    room = spare_bits(weights, taps)
    # The filter uses the top half of a weight, of which the largest keeps nine bits or so.
    # Fewer leave room for the large steps that a faint reference needs.
    least_bits = clamp(band.fraction_bits + room - 5, fewest_bits(), c.FIRST_FRACTION_BITS - clamp(gap >> 1, 0, 2))
    if SCALED:  # weights that are far smaller than expected, as a call opens, still keep seven
        least_bits = max(least_bits, min(band.fraction_bits + room - 7, c.FIRST_FRACTION_BITS))
    wanted = min(clamp(most_bits, least_bits, c.MAX_FRACTION_BITS + 1) - band.fraction_bits, room)
    change = wanted - (wanted > 0)
    # Weights that outgrow the fewest fraction bits are halved instead.
    band.fraction_bits = max(band.fraction_bits + change, fewest_bits())
    if change:
        up, down = max(change, 0), clamp(-change, 0, 31)
        for m in range(taps):
            weights[m] = Pair(kept_bits(weights[m].re << up >> down), kept_bits(weights[m].im << up >> down))
        band.step = Complex(0, 0)
    band.room = 1 << c.ROOM_BITS


def make_room(
    whole: Round, band: Filter, plan: BandPlan, weights: Array[Pair], wanted_log2: i32, usual_log2: i32
) -> i32:
    """Returns the least regulariser from `wanted_log2` up with which no weight can wrap in the next period. The
    exponent also lets a step fit a sample at the reference's usual energy. Only the result is for scaled subbands."""
    gap_log2 = 2 * exponent_gap(whole) * OCTAVE
    if not Plan.paper_rule:
        wanted_log2 = min(wanted_log2, c.MAX_REGULARISER_LOG2 - gap_log2)
    if SCALED:
        usual_log2 += (2 * reference_exponent(whole) - c.ONSET_BITS) * OCTAVE
    slack_log2 = (64 * OCTAVE) - 2 * plan.growth_log2
    if band.whiteness_q4 < c.WHITE_Q4:
        slack_log2 += log2_of(band.whiteness_q4) - 4 * OCTAVE
    regulariser_log2 = max(wanted_log2, 2 * c.FIRST_FRACTION_BITS * OCTAVE - slack_log2)
    safe_bits = (regulariser_log2 + slack_log2) >> 17
    most_bits = min(safe_bits, 13 + ((regulariser_log2 + usual_log2 - FINE_BITS * OCTAVE) >> 17))
    # Small steps use up the room slowly, so the weights need no look in most periods.
    used = (1 << c.ROOM_BITS) >> clamp(safe_bits - band.fraction_bits, 0, c.ROOM_BITS)
    if Plan.paper_rule or used > band.room or most_bits < band.fraction_bits:
        rescale(band, weights, REFERENCES * plan.taps, most_bits, exponent_gap(whole))
        used = (1 << c.ROOM_BITS) >> clamp(safe_bits - band.fraction_bits, 0, c.ROOM_BITS)
    band.room -= used
    return regulariser_log2 + gap_log2


@out_of_line
def scale_weights(band: Filter, weights: Array[Pair], taps: i32, gain_q12: i32) -> None:
    """By up to 4. What the weights have no room for goes into the exponent."""
    bits = bit_length(u32(max(gain_q12 - 1, 0)) >> 12)
    if bits:
        bits = max(bits - max(spare_bits(weights, taps), 0), 0)
    for m in range(taps):
        re, im = i32((i64(weights[m].re) * (gain_q12 << 16)) >> 32), i32((i64(weights[m].im) * (gain_q12 << 16)) >> 32)
        weights[m] = Pair(kept_bits(re << 4 - bits), kept_bits(im << 4 - bits))
    band.fraction_bits = max(band.fraction_bits - bits, fewest_bits())
    band.room = 0
