"""The state and the constants of `wavelet-ica`. The C structs, the simulator's memory and the signals follow."""

from ...core.language.integers import BANDS, CHANNELS, Sample, i16, i32, i64, u16, u32
from ...core.language.records import Array, Constants, Record, Sizes, StageState, array, member

WEIGHT_BITS = 28
WEIGHT_LIMIT = 7 << WEIGHT_BITS
ROW_FRACTION_BITS = 14
MOMENT_LIMIT = 1 << 61
UNITY_STEP_Q8 = 256
MAX_STEP_Q8 = 1024
MAX_MISFIT_Q15 = 1 << 14
LOST_MISFIT_Q15 = 5000
"""With more than this of one output in another, what was learnt no longer holds."""
START_SPREAD_LOG2 = 5 << 14
STEADY_WEIGHT_BITS = 6
"""A steady band weighs 2^-6 of one that varies: it decides only where nothing else does, since it may hold a hum."""
LAGGED_WEIGHT_BITS = 3
"""Likewise for a band's lagged covariance, which counts only while the whole input is steady."""
CUMULANT_FRAMES = 64
"""Of each block, that the cumulants are measured on."""
KURTOSIS_PACE = 5
GAUSSIAN_Q12 = 1200
"""The mean kurtosis of Gaussian noise stays within this, which is four standard deviations."""
SOURCE_KURTOSIS_Q12 = 2048
"""A tone too weak to stand out of white noise does not give an output this much."""
SETTLING_BLOCKS = 12
"""The wait after a jump in the noise, which would pass for a source."""
TURNS = 12
"""A multiple of 4, and of the number of pairs of outputs."""
CUT_LIMIT = 1 << 29
BAND_NOISE_LIMIT = 1 << 27


class ChannelPair(Constants):
    """The two channels of one entry of a covariance."""

    a: u16
    b: u16


class BandScale(Constants):
    """What follows from a band's width."""

    size_bits: u16
    """It has 2^this coefficients a block."""
    power_shift: u16
    """Its sums of products, shifted by this, are on one scale in all bands for white noise."""
    steady_log2: i32
    """It holds noise alone if its outputs stay this near to one level, on average."""
    tonal_log2: i32
    """Noise flutters more than this, so what does not is a tone."""


class Plan(Constants):
    """Of the separation. Each average moves 1 / 2^pace of the way a block."""

    entries: int
    """The distinct values of a covariance, the diagonal first. Its trace is at most 2^30."""
    pairs: tuple[ChannelPair, ...]
    scales: tuple[BandScale, ...]
    """One for each band, or one for all in a full tree."""
    block_bits: int
    filling_blocks: int
    """After a start, the bands are still fading in for this long."""
    input_stride: int
    """From one channel's coefficients to the next's."""
    output_stride: int
    soft: bool
    threshold_squared_q8: int
    joint: bool
    holonomic: bool
    own_matrices: bool
    selected: int
    """The bands that learn."""
    step_q16: int
    scores: tuple[i16, ...]
    """The score g(y) in Q12, for y from 0 to 8 in steps of 1/32. It is odd."""
    offset_pace: int
    bypass_pace: int
    floor_pace: int
    level_pace: int
    noise_pace: int
    recent_pace: int
    lasting_pace: int
    cluster_pace: int


def _entries(n: Sizes) -> int:
    return int(n.entries)


def _square(n: Sizes) -> int:
    return int(n.CHANNELS**2)


class Band(Record):
    covariance: Array[i32] = array(_entries)
    """Of the inputs, over the last few blocks."""
    lagged: Array[i32] = array(lambda n: n.entries * n.joint, fraction_bits=15)
    """Joint rule: that of each coefficient with the next, over its trace, while the input is steady."""
    power: Array[i32] = array(CHANNELS)
    """Of the outputs, likewise."""
    level: i32 = member(fraction_bits=16)
    """log2 of the quietest output's usual power."""
    spread: i32 = member(fraction_bits=16)
    """How far from that the loudest output usually is."""
    flutter: i32 = member(fraction_bits=16)
    """How far from it the quietest output usually is."""
    shape: Array[i32] = array(_entries, fraction_bits=15)
    """The covariance over its trace, while all outputs kept to that level."""
    noise: i32
    """Of this band alone, on top of the white noise."""
    cut: i32
    """The same, times the threshold squared."""
    peak: i32
    """The inputs' greatest power of late."""
    floor: i32
    """Joint rule: the least power of late."""


_WEIGHTS = {"fraction_bits": WEIGHT_BITS, "bound": (-WEIGHT_LIMIT, WEIGHT_LIMIT), "saved": True}
_MOMENTS = array(lambda n: (n.entries**2 + 1) * n.joint, bound=(-MOMENT_LIMIT, MOMENT_LIMIT), saved=True)


class Separation(StageState):
    frozen: i32 = member(bound=(0, 1), volatile=True)
    bypassed: i32 = member(bound=(0, 1), volatile=True)
    step_q8: i32 = member(bound=(0, MAX_STEP_Q8), volatile=True)
    learning_q8: i32 = member(bound=(0, MAX_STEP_Q8))
    """step_q8 as this block found it, or 0 if frozen."""
    wet_q8: i32 = member(bound=(0, 256))
    turn: i32 = member(bound=(0, TURNS - 1), whole=True)
    rows: Array[i32] = array(_square, fraction_bits=ROW_FRACTION_BITS)
    """The weights' rows at unit length."""
    forms: Array[Array[i32]] = array(CHANNELS, _entries, fraction_bits=2 * ROW_FRACTION_BITS)
    """From a covariance to each output's power."""
    offsets: Array[i64] = array(CHANNELS)
    quiet_band: i32 = member(bound=lambda n: (0, n.BANDS - 1), whole=True)
    noise_age: i32 = member(whole=True)
    settling: i32 = member(whole=True)
    noise_average: Array[i64] = array(_entries, fraction_bits=16)
    """The quietest band's covariance."""
    signal_level: i32
    varied: i32 = member(whole=True)
    """Blocks until the input counts as steady. Then nothing shows that a level which stays is no source."""
    output_levels: Array[i64] = array(CHANNELS)
    """Summed over the bands, while the outputs' white noise is uneven."""
    floor_level: i32
    """The trace of noise_average, be it noise or a source."""
    quiet_level: i32 = member(fraction_bits=16)
    """log2 of the quietest band's usual power."""
    quiet_spread: i32 = member(fraction_bits=16)
    """Its usual distance from that."""
    white: Array[i32] = array(_entries)
    """The covariance of the sensors' white noise."""
    white_cut: Array[i32] = array(_square)
    overlap: Array[i32] = array(_square, fraction_bits=ROW_FRACTION_BITS)
    bands: Array[Band] = array(BANDS)
    probe: i32 = member(bound=lambda n: (0, n.entries - 1), whole=True)
    """Joint rule, while the input is steady: the pair of outputs whose mean is looked at next."""
    kurtoses: Array[i32] = array(_entries, fraction_bits=12)
    """Of each such mean."""
    cumulants: Array[i32] = array(lambda n: n.entries**2 * n.joint, fraction_bits=12)
    """Of its square with each entry of the covariance, over its power and a channel's."""
    recent_moments: Array[i64] = _MOMENTS
    """Joint rule: a matrix of entries x entries in Q40, and then what noise alone would add to such a product."""
    lasting_moments: Array[i64] = _MOMENTS
    all_moments: Array[i64] = array(lambda n: (n.entries**2 + 1) * n.joint)
    band_rank_power: Array[i32] = array(lambda n: [1 - n.joint] * n.BANDS)
    band_weights: Array[i32] = array(lambda n: [_square(n) * (1 - n.joint)] * n.BANDS, **_WEIGHTS)
    """Gradient rules: each band's own matrix."""
    weights: Array[i32] = array(_square, **_WEIGHTS)
    misfit_q15: i32 = member(bound=(0, MAX_MISFIT_Q15), saved=True)
    recoveries: u32


class Analysis(StageState):
    clock: i32 = member(bound=lambda n: (0, n.block - 1), whole=True)
    lines: Array[Sample] = array(lambda n: n.CHANNELS * n.analysis_size)


class Synthesis(StageState):
    lines: Array[Sample] = array(lambda n: n.CHANNELS * n.synthesis_size)


STATES = {"analysis": Analysis, "separation": Separation, "synthesis": Synthesis}
