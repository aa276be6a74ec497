"""The constants that a design gives `anc`, and its state."""

from ...core.language.integers import BANDS, Complex, Pair, Power, Sample, Sum, i16, i32, i64, u16, u32
from ...core.language.records import Array, Constants, Record, Sizes, StageState, array, member
from ...core.language.vocabulary import OCTAVE
from ..banks.fft import MAX_MICROPHONE_EXPONENT
from ..scaling import MAX_EXPONENT
from . import anc_constants as c


class BandPlan(Constants):
    taps: i32
    """Of one microphone and one reference."""
    period: i32
    """The band's samples from one control update to the next."""
    due: u16
    """The `fill` at which it has them."""
    weight_start: u16
    history_start: i32
    evidence_q12: u16
    """What the confidence gains in a control update, in octaves, at the full normalised step."""
    breadth_q8: u16
    """Of a reference that could not be predicted at all. Oversampling makes even white noise partly predictable."""
    period_log2: i32
    taps_log2: i32
    """Of all references' taps, each counted by its share of the step."""
    turn_q16: u16
    """Of the band's centre in one frame."""
    radians_q8: u16
    """The same in a sample at SLIP_RATE, or 0 for a band above its range."""
    growth_log2: i32
    """A period moves no weight by more than 2^this / sqrt(regulariser x whiteness)."""


class Plan(Constants):
    paper_rule: bool
    plans: tuple[BandPlan, ...]
    group: int
    """Bands that are worked on together: all, if they have their samples at the same instants, or else 1."""
    alike: bool
    """They are one group, with equal taps."""
    weight_count: int
    """Of one microphone."""
    most_taps: int
    checkpoint_count: int
    segments: int
    """Of the tail, each with a smaller step than the one before."""
    max_taper: int
    low_band_count: int
    max_reference_delay: int
    step_log2: int
    round_ticks: int
    """In which each band has a control update."""
    forget_log2: int
    """What the confidence loses in each."""
    change_q16: int
    other_path_q16: int
    clipping_bits: int
    """A round with this many bits of power in the microphone is so loud that it may be clipped."""
    gives_echo: bool
    scaled_echo: int
    """Its taker wants it at the exponent of the subbands."""
    aligned: bool
    """`align` comes before it. The rest is for that."""
    decimation: int
    """Of all bands, or 0 if they differ."""
    slack: int
    """The most taps that can be trimmed."""
    lead_taps: int
    kept_band_count: int
    """The bands with a checkpoint, the low ones among them."""
    path_taps: int
    """The newest taps, which the others keep: all, or half of a long tail."""
    first_match_band: int
    match_bands: int
    """Those in which the onset is looked for, and a kept path compared."""
    match_reach: int
    slip_bands: int
    tail_rounds: int
    cosines_q8: tuple[i16, ...]


def _fraction_bits(n: Sizes) -> tuple[int, int]:
    return c.MIN_SCALED_FRACTION_BITS if n.SCALED else c.MIN_FRACTION_BITS, c.MAX_FRACTION_BITS


_LEVEL = member(bound=(0, 1 << 61), saved=True)


class Filter(Record):
    """One microphone's filter in one band. A name that ends in log2 is a base-2 logarithm in Q16."""

    step: Complex = member(fraction_bits=0)
    """Which the weights take with the next sample."""
    energy: i64
    """Of the references under the filter, plus 1."""
    variance: Power
    """Of the error, over a few samples."""
    regulariser: i32
    """The variance's weight against the energy's, in Q8; 0 holds the weights."""
    whiteness_q4: u16 = member(bound=(1, c.WHITE_Q4))
    fraction_bits: u16 = member(bound=_fraction_bits, saved=True)
    """Of the weights."""
    primary_sum: i64
    """This and the next sums are since the last control update."""
    error_sum: i64
    cross_sum_re: i64
    cross_sum_im: i64
    excess: Sum
    """By how much the error has lately been over 2^(tolerance_bits + 1) times the microphone's power."""
    allowance: Sum
    """Past this excess, the microphone is put out instead."""
    primary_level: i64 = _LEVEL
    reference_level: i64 = _LEVEL
    reference_peak: i64 = _LEVEL
    gain_log2: i32 = member(bound=(-128 * OCTAVE, c.MAX_GAIN_LOG2), saved=True)
    """The path's expected gain for each tap."""
    confidence_log2: i32 = member(bound=(c.MIN_CONFIDENCE_LOG2, c.MAX_CONFIDENCE_LOG2), saved=True)
    """That gain over the expected misadjustment."""
    mean_cross_re: i32
    mean_cross_im: i32
    mean_estimate: i32
    mean_error: i32
    mean_expected: i32
    coherence_q16: u16
    breadth_q8: u16
    """Of the references' spectrum within the band."""
    room: u16 = member(bound=(0, 1 << c.ROOM_BITS))
    """What the steps have left of the upper half of the weights' range."""
    tolerance_bits: u16 = member(bound=(0, c.TRUSTED_TOLERANCE_BITS), whole=True)
    taper: u16 = member(bound=lambda n: (1, n.max_taper), whole=True)
    """The step falls by this many bits from one segment to the next."""
    held: bool


class LowFilter(Record):
    """What a low band has besides: its whitening and its checkpoint."""

    predictor_re: i16 = member(fraction_bits=15)
    predictor_im: i16 = member(fraction_bits=15)
    last_error_re: i32
    last_error_im: i32
    kept_fraction_bits: u16 = member(bound=_fraction_bits)
    kept_confidence_log2: i32
    vote_log2: i32
    calm: u16 = member(bound=(0, c.MAX_CHECKPOINT_AGE))
    """Control updates without suspicion since the checkpoint."""
    age: u16 = member(bound=(0, c.MAX_CHECKPOINT_AGE))


class Round(Record):
    """All that one microphone's bands tell each other. The sums are of this round."""

    primary_sum: i64
    error_sum: i64
    agreement_q8: i32
    """Of the microphone times the estimate, over what neither explains."""
    precision_q8: i32
    """The same of the estimate with itself."""
    present: u16
    """Bands with the reference in them."""
    quiet: u16
    """Those whose error, at the gain of a hold, is far below the estimate."""
    gain_limit_log2: i32
    mean_coherence_q16: i32
    wander_q16: i32
    """The same over a longer time, in rounds that earn credit: high on a device that moves or compresses."""
    unrest_log2: i32
    held: bool
    explained: bool
    """The error has been small during this hold, so it is no change of path."""
    changed: bool
    """The last hold ended in a change of path."""
    credit: u16 = member(bound=(0, c.MAX_CREDIT))
    """The rounds for which the weights may be held. They earn them by cancelling."""
    talking: u16 = member(bound=(0, c.MAX_CREDIT >> c.TALKING_BITS))
    """The rounds for which a talker is still expected to go on."""
    rounds_held: u16 = member(bound=(0, c.MAX_CREDIT))
    rounds_steady: u16 = member(bound=(0, c.MAX_CREDIT))
    mean_agreement_q8: i32
    mean_precision_q8: i32
    gain_q12: i32 = member(bound=(0, 4 << 12))
    """Of the echo over the estimate, during a hold and at its end."""
    verdict_log2: i32
    """What the last hold adds to the confidence."""
    slip_q8: i32
    slip_precision_q8: i32
    kept: bool
    """The checkpoints hold the path from before the last change."""
    exponent: u16 = member(bound=(0, MAX_MICROPHONE_EXPONENT), whole=True)
    """Of the microphone's subbands."""
    gap: i16 = member(bound=(-MAX_MICROPHONE_EXPONENT, MAX_EXPONENT), whole=True)
    """The references' exponent less that, which the weights have as further fraction bits."""
    hurried: bool
    """An exponent has changed in this frame, which leaves it no time for a control update."""
    stale_energies: u16 = member(bound=lambda n: (0, n.BANDS), whole=True)
    """The filters whose energy has been only a bound since the references' exponent changed."""


class Placing(Record):
    """Where the echo lies in the tail."""

    trimmed: i32 = member(bound=lambda n: (0, n.slack), whole=True, saved=True)
    """The newest samples of the history that the filters leave out."""
    pause: u16 = member(bound=lambda n: (0, n.tail_rounds), whole=True)
    lately: u16 = member(bound=(0, c.LATELY_ROUNDS), whole=True)
    """Counts down from the last round in which 6 dB was cancelled."""
    band: u16 = member(bound=lambda n: (0, n.match_bands), whole=True)
    voters: i16 = member(whole=True)
    votes: i16 = member(whole=True)
    match_rounds: u16 = member(bound=(0, c.MATCH_ROUNDS), whole=True)
    lag: i32 = member(bound=lambda n: (-n.match_reach, n.match_reach + 1), whole=True)
    best_lag: i16 = member(whole=True)
    best_score_q16: i32 = member(whole=True)
    last_jump: i32 = member(whole=True)


def in_fours(n: Sizes) -> bool:
    """Whether a kernel can work on four bands at a time."""
    return n.group % 4 == 0 and not (n.paper_rule or n.FINE_BITS or n.SUBBAND_DROPPED_BITS or n.WEIGHT_DROPPED_BITS)


def _weights(n: Sizes) -> list[int]:
    lengths: list[int] = [plan.taps * n.REFERENCES for plan in n.plans] * n.CHANNELS
    return lengths


def _lines(n: Sizes) -> list[int]:
    """A group's last band also has the room that all its lines move into."""
    return [
        (plan.taps + 2 + n.slack) * n.REFERENCES + (plan.period - 1) * ((k + 1) % n.group == 0)
        for k, plan in enumerate(n.plans)
    ]


def _low(n: Sizes, lengths: list[int]) -> list[int]:
    return [length * (index % n.BANDS < n.kept_band_count) for index, length in enumerate(lengths)]


def checkpoint_lengths(n: Sizes) -> list[int]:
    taps = [plan.taps if k < n.low_band_count else n.path_taps for k, plan in enumerate(n.plans)]
    return _low(n, [each * n.REFERENCES for each in taps] * n.CHANNELS)


def _delay_bound(n: Sizes) -> tuple[int, int]:
    return 0, n.max_reference_delay


class State(StageState):
    """Arrays run over the microphones, then the bands, then the references."""

    frozen: u16 = member(bound=(0, 1), volatile=True)
    step_q8: u16 = member(bound=(0, c.MAX_STEP_Q8), volatile=True)
    reference_delay: u16 = member(bound=_delay_bound, volatile=True, whole=True)
    delay_position: u16 = member(bound=_delay_bound, whole=True)
    delay_line: Array[Sample] = array(
        lambda n: n.REFERENCES * (n.max_reference_delay + 1) * (n.max_reference_delay > 0)
    )
    fill: Array[u16] = array(
        BANDS,
        bound=lambda n: (0, max(plan.period for plan in n.plans) - 1),
        whole=True,
        period=lambda n: [plan.period for plan in n.plans],
    )
    """Samples since the band's history last moved back."""
    reference_history: Array[Complex] = array(_lines)
    reference_exponent: u16 = member(bound=(0, MAX_EXPONENT), whole=True)
    weights: Array[Pair] = array(_weights, saved=True)
    filters: Array[Filter] = array(lambda n: [1] * n.BANDS * n.CHANNELS)
    checkpoints: Array[Complex] = array(checkpoint_lengths, fraction_bits=0)
    low_filters: Array[LowFilter] = array(lambda n: _low(n, [1] * n.BANDS * n.CHANNELS))
    leads: Array[i64] = array(lambda n: [1] * n.BANDS * n.CHANNELS * n.paper_rule)
    """With the paper's rule: how far error_sum may pass twice primary_sum before the microphone is put out instead."""
    rounds: Array[Round] = array(lambda n: n.CHANNELS)
    ticks: u16 = member(bound=lambda n: (0, n.round_ticks - 1), whole=True)
    """Since the round began."""
    round_count: u16 = member(bound=(0, c.BREADTH_ROUNDS - 1), whole=True)
    placing: Array[Placing] = array(lambda n: int(n.aligned))
    likeness_q8: Array[i16] = array(lambda n: 2 * n.match_bands, whole=True)
    """Of the weights and the kept path in each band, real and imaginary."""
    best_likeness_q8: Array[i16] = array(lambda n: 2 * n.match_bands, whole=True)
    primary_total: i64
    error_total: i64
    recoveries: u32
    """Times that a band has started over after a change of path, or gone back to a checkpoint."""
    convergence_db_q8: i32
    """The rule's own confidence, as the mean of the bands. It is 0 at init, and always with the paper's rule."""
    reduction_db_q8: i32
    """The microphones' power over the filters' output's, in the last 16384 frames or so."""
