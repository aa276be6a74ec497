"""Small parts that all of the separator's integer form uses."""

from ....core.language.functions import out_of_line
from ....core.language.integers import Pair, i32, i64
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, bit_length, divide
from ....designer.stages.bss import BandPlan, Plan
from ....designer.stages.bss_state import Side
from ..kernels import exp2_of
from .kernels import transform_pair


def halvings(balance: i32, microphone: i32) -> i32:
    return max(-balance if microphone else balance, 0)


def mul_q15(value: i32, factor_q15: i32) -> i32:
    return (i64(value) * factor_q15) >> 15


def toward(mean: i64, value: i64, rate_q15: i32) -> i64:
    """Both are below 2^47."""
    return mean + (((value - mean) * rate_q15 + (1 << 14)) >> 15)


@out_of_line
def share_of(part: i32, whole: i32) -> i32:
    """part / whole in Q15, for 0 <= part <= whole. Nothing of nothing is 0."""
    excess = max(bit_length(whole) - 16, 0)
    return divide((part >> excess) << 15, max(whole >> excess, 1))


def youth_of(sides: Array[Side]) -> i32:
    """From one, in Q15, towards 0 as a band comes to know its sources."""
    return share_of(Plan.youth, Plan.youth + (sides[0].count >> 1) + (sides[1].count >> 1))


def newness_of(youth_q15: i32) -> i32:
    """Its fourth power, which is over within seconds."""
    squared = mul_q15(youth_q15, youth_q15)
    return mul_q15(squared, squared)


def fraction_of(logarithm: i32) -> i32:
    """In Q15, and at most one."""
    return exp2_of(min(logarithm, 0) + 15 * OCTAVE)


def transform(values: Array[Pair], plan: BandPlan, first: i32, end: i32) -> None:
    transform_pair(values, plan.size_bits, first, end, Plan.twiddles, Plan.max_size_bits - plan.size_bits + 1)
