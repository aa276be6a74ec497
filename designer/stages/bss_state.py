"""The state of the separator.

Each band keeps the two sources' spatial covariances in the bins of a second, finer transform, and for each output a
filter of both microphones. Energies are sums of what `power` gives, and a name in `_log2` is in octaves of OCTAVE.
"""

from ...core.language.integers import BANDS, Complex, Pair, i16, i32, i64, u32
from ...core.language.records import Array, Record, StageState, array, member
from ...core.language.vocabulary import OCTAVE
from .bss_talkers import Envelope

UNITY = 1 << 15
"""One, for gains and other fractions."""
TAP_INTEGER_BITS = 4
"""Of a filter's tap, with its sign. The rest of a sample's bits are fraction bits."""
SPECTRUM_BITS = 24
"""Fraction bits of the taps and of their spectrum, as they go into a transform."""
RESPONSE_BITS = 10
"""Fraction bits of a filter's response in one bin."""
RESPONSE_LIMIT = (32 << RESPONSE_BITS) - 1
"""Its spectrum then stays within what the transform takes."""
WINDOW_BITS = 14
MANTISSA_BITS = 15
MAX_EXPONENT = 63
SHAPING_BITS = 8
COUNT_BITS = 12
"""Fraction bits of a frame's weight."""
MAX_COUNT = 1 << 30
MAX_LEVEL = 1 << 46
SLOTS = 4
"""The most hops that a frame spans."""
SLIDE_TICKS = 4
"""A history moves back to the start of its line this often."""
BEARING_BITS = 20
GUIDE_BITS = 11
MAX_BALANCE = 4
"""The most halvings of the louder microphone."""
DESIGNED_STEP_Q8 = 256
MAX_STEP_Q8 = 1024

_FLAG = (0, 1)
_FRACTION = (0, UNITY)
_BALANCE = (-MAX_BALANCE, MAX_BALANCE)
_LEVEL = (0, MAX_LEVEL)

TAKE, TRANSFORM_FRAME, ADD, REFLECT, TRANSFORM_FILTER, SOLVE, TRANSFORM_BACK, ADVANCE = range(8)
"""The phases of a band's job. The first three learn from a frame, and the others solve one output's filter."""


class Side(Record):
    """What a band has for each index: of that microphone, of that output, and of the source that it gives."""

    heard: i64
    """The microphone's energy in this tick."""
    given: i64
    """And the output's."""
    level: i64 = member(bound=_LEVEL, saved=True)
    """The energy of a sample in the source's covariances."""
    count: i32 = member(fraction_bits=COUNT_BITS, bound=(0, MAX_COUNT), saved=True)
    """The weight of the frames in them."""
    activity: i32
    """How much the output has to say in this tick."""
    bearing: Array[i32] = array(
        3, fraction_bits=BEARING_BITS, bound=(-1 << BEARING_BITS, 1 << BEARING_BITS), saved=True
    )
    """Where the source is: the difference of the microphones' energies and twice their cross product, over the sum."""
    slots: Array[i32] = array(SLOTS)
    """The activity of this band and its neighbours in each hop of the frame, the newest first."""
    recent_log2: i32
    """The output's energy, falling within a few ticks."""
    peak_log2: i32
    """And falling as a room's reverberation does."""
    gain: i32 = member(fraction_bits=15, bound=_FRACTION)
    staged: i32 = member(whole=True)
    """Where the output's new taps end in `staged_taps`, or 0."""


class Band(Record):
    cross_re: i64
    """Output 0 times the conjugate of output 1, summed over this tick."""
    cross_im: i64
    level: i64 = member(bound=_LEVEL, saved=True)
    """The usual energy of a windowed sample, with 4 fraction bits."""
    frames: i32 = member(bound=(0, UNITY), saved=True, whole=True)
    """That the level is the mean of."""
    position: i32 = member(whole=True)
    """Where the history starts in its line."""
    mark: i32 = member(whole=True)
    """Where it started at the last tick. A frame is taken there, so that it does not depend on the calls' sizes."""
    age: i32 = member(whole=True)
    """Ticks since the last frame."""
    balance: i32 = member(bound=_BALANCE, saved=True, whole=True)
    """Halvings of microphone 0, or, if negative, of microphone 1, in all that learns."""
    inherited: i32 = member(bound=_FLAG, saved=True, whole=True)
    """Whether its filters came without covariances. They then stay until both sources have been heard."""
    emphasis_log2: i32
    """From the root of the outputs' energy to their activity."""
    mean_contrast: i32 = member(fraction_bits=15, bound=(-UNITY, UNITY))
    contrast_weight: i32 = member(fraction_bits=COUNT_BITS)
    """Of the frames in that mean."""
    novelty: i32 = member(fraction_bits=15, bound=_FRACTION)
    """The newest frame's share of the covariances. The prior counts for as much."""
    common_re: i32
    """The outputs' cross product over the root of their energy, in this hop."""
    common_im: i32
    common_scale: i32
    """What that would be if they were equal."""
    usual_scale: i32
    """Over seconds."""
    usual_common_re: i32 = member(fraction_bits=15)
    """The cross product over its scale in the hops before."""
    usual_common_im: i32 = member(fraction_bits=15)
    coherence: i32 = member(fraction_bits=15)
    """The last hop's ratio times the conjugate of that, which is 0 on average for separate outputs."""
    apart: Array[i32] = array(3, fraction_bits=BEARING_BITS, bound=(-2 << BEARING_BITS, 2 << BEARING_BITS), saved=True)
    """The bearing of output 0's source less that of output 1's, over a minute."""
    apart_count: i32 = member(fraction_bits=COUNT_BITS, bound=(0, MAX_COUNT >> 1), saved=True)
    heard_log2: i32
    """The microphones' energy, falling as `peak_log2` does."""
    given_log2: i32
    """And the outputs'."""
    guarded: i32 = member(bound=_FLAG)
    """Whether the outputs are turned down by more than 3 dB to the microphones' level."""


class Job(Record):
    """The learning goes through the bands once in a hop, in small steps that the input's frames pay for."""

    band: i32 = member(bound=lambda n: (0, n.BANDS - 1), whole=True)
    phase: i32 = member(bound=(TAKE, ADVANCE), whole=True)
    done: i32 = member(whole=True)
    """Bins of this phase, or passes of its transform."""
    hops: i32 = member(bound=(0, 255), whole=True)
    """Says whose filter is solved."""
    credit: i32 = member(whole=True)
    frames: i32 = member(whole=True)
    """Those of this tick that have paid."""
    live: i32 = member(bound=_FLAG, whole=True)
    """If not, the steps only pass the time."""
    shares: Array[i32] = array(2, fraction_bits=15, bound=_FRACTION)
    """The frame's, of each source's covariance."""
    close: i32 = member(fraction_bits=15, bound=_FRACTION)
    """How sure it is, in this hop, that the microphones are close."""
    sided: i32 = member(fraction_bits=15, bound=_FRACTION)
    """And that both sources are on one side of them too."""
    guide: Array[i32] = array(3, fraction_bits=GUIDE_BITS, bound=(-4 << GUIDE_BITS, 4 << GUIDE_BITS))
    """Twice the bearing of source 0 less that of source 1, in the bands just below."""
    scale_log2: i32
    """Of the frame's power."""
    ratio: i32 = member(fraction_bits=SHAPING_BITS)
    """Of microphone 1 to microphone 0 in it, which shapes the covariances' rounding."""


class Source(Record):
    """One source alone, which the simulator passes through the same filters to measure the SIR."""

    values: Array[Array[Complex]] = array(2, 0)
    cursors: Array[i32] = array(BANDS, whole=True)
    """Where each band's next sample is in `values`."""
    history: Array[Complex] = array(lambda n: sum(2 * plan.line for plan in n.plans))


class State(StageState):
    frozen: i32 = member(bound=_FLAG, volatile=True)
    bypassed: i32 = member(bound=_FLAG, volatile=True)
    step_q8: i32 = member(bound=(0, MAX_STEP_Q8), volatile=True)
    dry: i32 = member(fraction_bits=15, bound=_FRACTION)
    """The microphones' share of the outputs."""
    resting: i32 = member(bound=_FLAG)
    """Whether the input has nothing to teach."""
    speech_gate: i32 = member(fraction_bits=15, bound=_FRACTION)
    """How much a frame counts once the sources are known. Only speech counts in full."""
    suspicion: i32 = member(fraction_bits=15, bound=lambda n: (0, n.moved + n.moved // 2))
    """Ticks for which a talker has seemed to have moved."""
    forgetting: i32 = member(fraction_bits=15, bound=_FRACTION)
    """The share of the sources' counts that a frame drops for that reason."""
    prevalences: Array[i32] = array(2, fraction_bits=15, bound=_FRACTION)
    """The share of the last seconds in which each output was clearly the louder, before any suspicion of a move."""
    together: i32 = member(fraction_bits=15, bound=_FRACTION)
    """How sure it is that both sources were sounding. Only then does a move make both of them forget."""
    agreement: i32 = member(fraction_bits=BEARING_BITS)
    """Of the bearings with those that are remembered, summed over this hop's bands so far."""
    order: i32 = member(bound=_FLAG, saved=True, whole=True)
    """Whether source 0 belongs on output 1."""
    swapped: i32 = member(bound=_FLAG, saved=True, whole=True)
    """That, as the last tick found it."""
    rebalancing: i32 = member(bound=_FLAG)
    clock: i32 = member(bound=(0, SLIDE_TICKS - 1), whole=True)
    staged: i32 = member(whole=True)
    """How much of `staged_taps` is taken."""
    wanted_balance: i32 = member(bound=_BALANCE, saved=True, whole=True)
    """Which the bands take up one by one."""
    ticks: i32 = member(bound=(0, UNITY), saved=True, whole=True)
    """That the loudness is the mean of."""
    spoken: i32 = member(bound=lambda n: (0, n.settling), whole=True)
    """Ticks of speech, up to those after which the usual energy is that of the talkers."""
    recoveries: u32
    """Times that a band was turned down because it gave more than it heard."""
    swaps: u32
    """Times that the outputs changed places to stay with their sources."""
    recent: i64
    """The microphones' energy in a tick, over a tenth of a second."""
    usual: i64
    """And over seconds."""
    recent_given: i64
    """The outputs', over a tenth of a second."""
    make_up_log2: i32 = member(bound=(0, OCTAVE), saved=True)
    """The gain that the filters are solved for."""
    loudness: Array[i64] = array(2, bound=_LEVEL, saved=True)
    """Each microphone's, over half a minute."""
    job: Job
    envelopes: Array[Envelope] = array(2)
    bands: Array[Band] = array(BANDS)
    sides: Array[Side] = array(lambda n: [2] * n.BANDS)
    weights: Array[Complex] = array(lambda n: [4 * plan.size for plan in n.plans], saved=True)
    """For each output, the microphones' taps in turn, the longest lag first, and then the solver's dual. All are
    halved as often as the output's own microphone is."""
    history: Array[Complex] = array(lambda n: [2 * plan.line for plan in n.plans])
    """The microphones in turn, the oldest first."""
    powers: Array[i16] = array(lambda n: [4 * plan.size for plan in n.plans], bound=(0, UNITY - 1), saved=True)
    """The diagonals of the covariances, where `place` puts them. Part 2 s + m is source s at microphone m."""
    crosses: Array[i16] = array(lambda n: [4 * plan.size for plan in n.plans], saved=True)
    """Microphone 0 times the conjugate of microphone 1. Source s has its real part at 2 s, then its imaginary."""
    exponents: Array[i16] = array(
        lambda n: [plan.size for plan in n.plans], bound=(0, MAX_EXPONENT), saved=True, whole=True
    )
    """Of each bin, for both sources."""
    spectrum: Array[Pair] = array(lambda n: 2 * n.max_size)
    """The job's work space."""
    response: Array[Pair] = array(lambda n: 2 * n.max_size)
    staged_taps: Array[Complex] = array(lambda n: n.staging)
    """Solved filters wait here for the tick, since only there is it certain which samples have been filtered."""
    sources: Array[Source] = array(0, simulator_only=True)
