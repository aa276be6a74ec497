"""The state of the separating network.

A band has two paths. Path i gives the band's output i, by taking the other source out of microphone i. Powers are a
quarter of the squared magnitude of a 16-bit subband, in either profile, so that three of them add up in 31 bits.
"""

from ...core.language.integers import BANDS, Complex, Pair, i32, i64, u32
from ...core.language.records import Array, Record, StageState, array, member

WEIGHT_BITS = 29
"""Fraction bits of a cross filter's weight. Weights are halved at 2, well before they could wrap at 4."""
WEIGHT_LIMIT = (1 << 30) - 1
MATRIX_BITS = WEIGHT_BITS - 16
"""Fraction bits of the instantaneous matrix: those of the weights' top halves."""
INSTANT_BITS = 24
INSTANT_LIMIT = 4 << INSTANT_BITS
STEP_BITS = 30
"""Fraction bits of step sizes."""
SCORE_BITS = 18
UNITY = 1 << 15
"""One, for gains and other fractions."""
CONTRAST_BITS = 12
MAX_BALANCE = 4
"""The most doublings of the quieter microphone."""
SLACK = 16
"""A history moves back to the start of its line after this many samples."""
DESIGNED_STEP_Q8 = 256
MAX_STEP_Q8 = 1024
LOAD_SHIFT = 4
SAFETY_SHIFT = 3
"""Equation 13 has no bound of its own. So its divisor stays above the output's power plus the other's peak shifted by
LOAD_SHIFT, all shifted by this."""

_POWER = (0, 1 << 29)
_STEP = (0, 1 << STEP_BITS)
_UNCERTAINTY = (0, 1 << (STEP_BITS - 4))
_AGREEMENT = (-(1 << 29), 1 << 29)
_FLAG = (0, 1)
_BALANCE = (-MAX_BALANCE, MAX_BALANCE)
_INSTANT = (-INSTANT_LIMIT, INSTANT_LIMIT)


class Path(Record):
    """Path i of a band takes the other source out of microphone i."""

    direct_re: i32 = member(fraction_bits=MATRIX_BITS)
    """The instantaneous gain from its own microphone."""
    direct_im: i32 = member(fraction_bits=MATRIX_BITS)
    cross_re: i32 = member(fraction_bits=MATRIX_BITS)
    """And from the other."""
    cross_im: i32 = member(fraction_bits=MATRIX_BITS)
    step_re: i32
    """The update that the next sample makes."""
    step_im: i32
    variance: i32 = member(bound=_POWER)
    """The power of the output's newest sample."""
    peak: i32 = member(bound=_POWER)
    """Its peak, decaying as the tail does."""
    floor: i32 = member(bound=_STEP)
    """The divisor of the paper's linear score."""
    slope: i32
    """That of its sign score, over the output's magnitude."""
    step_size: i32 = member(fraction_bits=STEP_BITS, bound=_STEP)
    """Of the cross filter."""
    instant_step_size: i32 = member(fraction_bits=STEP_BITS, bound=_STEP)
    """Of the tap at lag 0."""
    gain: i32 = member(fraction_bits=15, bound=(0, UNITY))
    """Of the output."""
    gradient_re: i64 = member(fraction_bits=SCORE_BITS)
    """Of the tap at lag 0, since the last control update."""
    gradient_im: i64 = member(fraction_bits=SCORE_BITS)
    input_energy: i64
    """Of the microphone, fading."""
    output_energy: i64
    """Fading likewise."""
    level: i64
    """The variance, summed over seconds."""
    instant_re: i32 = member(fraction_bits=INSTANT_BITS, bound=_INSTANT, saved=True)
    """The cross tap at lag 0."""
    instant_im: i32 = member(fraction_bits=INSTANT_BITS, bound=_INSTANT, saved=True)
    uncertainty: i32 = member(fraction_bits=STEP_BITS, bound=_UNCERTAINTY, saved=True)
    """The step size before `set_step` scales it. Saved weights go by this name."""
    instant_uncertainty: i32 = member(fraction_bits=STEP_BITS, bound=_UNCERTAINTY, saved=True)
    """And that of the tap at lag 0."""
    risk: i32 = member(fraction_bits=STEP_BITS)
    """The step sizes since the weights' range was checked."""


class Band(Record):
    position: i32 = member(bound=(0, SLACK - 1), whole=True)
    """Where the histories start in their lines."""
    fill: i32 = member(whole=True, period=lambda n: [plan.period for plan in n.plans])
    """Samples since the last control update."""
    dry: i32 = member(fraction_bits=15, bound=(0, UNITY))
    """The microphones' share of the outputs."""
    distinct: i32 = member(bound=_FLAG)
    """Whether the microphones' newest samples differ in phase."""
    balance: i32 = member(bound=_BALANCE, saved=True, whole=True)
    """Doublings of microphone 1, or, if negative, of 0."""
    swapped: i32 = member(bound=_FLAG, saved=True, whole=True)
    """Whether path 0 feeds output 1."""
    contrast_sum: i32
    """The envelopes' difference, summed to give its mean."""
    contrast: i32 = member(fraction_bits=CONTRAST_BITS)
    """Its excess over that mean, output 0 less output 1."""
    vote: i32 = member(fraction_bits=CONTRAST_BITS)
    """The neighbours' contrast."""
    spread: i32
    """The contrast's square, summed: large where the envelopes correlate weakly."""
    agreement: i32 = member(bound=_AGREEMENT, saved=True)
    """The product of contrast and vote, summed."""
    evidence: i32
    """That product's magnitude, summed."""


class Source(Record):
    """One source alone, which the simulator passes through the same weights to measure the SIR."""

    values: Array[Array[Complex]] = array(2, 0)
    cursors: Array[i32] = array(BANDS, whole=True)
    """Where each band's next sample is in `values`."""
    history: Array[Complex] = array(lambda n: 2 * sum(plan.taps for plan in n.plans))
    balances: Array[i32] = array(BANDS, whole=True)


class State(StageState):
    frozen: i32 = member(bound=_FLAG, volatile=True)
    bypassed: i32 = member(bound=_FLAG, volatile=True)
    step_q8: i32 = member(bound=(0, MAX_STEP_Q8), volatile=True)
    weights: Array[Pair] = array(lambda n: [2 * plan.taps for plan in n.plans], fraction_bits=WEIGHT_BITS, saved=True)
    separated: Array[Complex] = array(lambda n: [2 * (plan.taps + 1 + SLACK) for plan in n.plans])
    paths: Array[Path] = array(lambda n: [2] * n.BANDS)
    bands: Array[Band] = array(BANDS)
    loudness_0: i64
    """The energy of microphone 0 in all bands, summed over seconds."""
    loudness_1: i64
    wanted_balance: i32 = member(bound=_BALANCE, saved=True, whole=True)
    """Which each band takes up at its control update."""
    imbalance: i32
    """Ticks for which that has seemed too low or, if negative, too high."""
    resting: i32 = member(bound=_FLAG)
    """Whether the input has nothing to teach."""
    recoveries: u32
    """Times that a band's filters were shrunk to keep it stable."""
    swaps: u32
    """Times that a band's outputs changed places to agree with its neighbours'."""
    sources: Array[Source] = array(0, simulator_only=True)
