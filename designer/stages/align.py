"""`align`: finds how far the references run ahead of their echo, and delays them by that before the bank."""

import math
from itertools import takewhile
from typing import Any

import numpy as np
from pydantic import Field

from ...core.language.integers import Sample, i16, i32, u16, u32
from ...core.language.records import Array, Constants, StageState, array, member
from ..banks.grid import Grid
from ..design import TICK
from ..spec.common import Section
from ..stage import Stage
from .ports import SLIP_RATE
from .units import in_q

# The search.
WORD = 15
"""The samples whose phases share a word."""
BLOCK_WORDS = 6
BLOCK = WORD * BLOCK_WORDS
MAX_GAIN_Q6 = 8 << 6
"""A score gains a block's power over the mean of all lags, less 1, which has a deviation of 1 by chance."""
SCORE_SHIFT = 5
CHANCE_Q6 = 26 << 6
CERTAIN_Q6 = 64 << 6
LEAD_BITS = 1
"""A peak must be 2^this times the best score that is not near it, which periodic sound never is."""
STEADY_BLOCKS = 1
IDLE, STARTED, CORRELATED = range(3)
"""A tick starts a turn, the next call finishes its correlations, and the next tick scores them."""

# The clock.
TAPS = 16
PHASE_BITS = 5
PIECE = 32
"""The frames for which the fractional delay stays the same."""
MAX_DRIFT_Q32 = in_q(400e-6, 32)
MIN_PRECISION_Q8 = 1 << 7
HALF_PRECISION_Q8 = 8 << 8
"""At which a measured slip counts half."""
EVIDENCE_SHIFT = 6
EVIDENT_Q8 = 7 << 8
DRIFT_GAIN_Q20 = in_q(120e-6, 20)
"""What the drift gains from a slip of one sample."""
SETTLING = 256
"""Measures after which the loop turns down its gains."""

_SEARCH_HZ = (700, 3300)
"""Small loudspeakers play little below this, and speech has little above."""
_MAX_BANDS = 12
_LAGS_A_TICK = 56
_NEAR_SECONDS = 0.024
_MARGIN_SECONDS = 0.009
"""Before the strongest arrival, with the canceller's own lead."""
_IN_PLACE_SECONDS = (0.003, 0.018)
_REACH_SECONDS = 0.064
_KAISER_BETA = 5


class Keys(Section):
    """Finds and follows the references' delay and clock."""

    max_delay_ms: float = Field(250, ge=10, le=1000, description="the longest delay that is searched, and held in RAM")
    packed: bool = Field(
        False, description="holds it in two thirds of the RAM, with noise 51 dB or more under the sound"
    )


class Plan(Constants):
    max_delay: int
    min_delay: int
    """While it interpolates, which looks ahead."""
    line_length: int
    packed: bool
    unread: int
    """A delay up to this is taken for none, since a packed word can be read only once it is whole."""
    move_step: int
    """The delay moves by multiples of this, so that a canceller can shift its weights along."""
    first_band: int
    band_count: int
    decimations: tuple[u16, ...]
    """Of the bands that are searched."""
    lag_samples: int
    lags: int
    near_lags: int
    steps: int
    """The words by which a block is moved along the references."""
    words: int
    shifts: int
    """Of a word's samples, those that a tick takes."""
    early_shifts: int
    """Of those, the ones that the tick itself takes. The rest wait for the next call."""
    parts: int
    """The ticks of one band's block."""
    turns: int
    """The ticks of all bands. No two blocks of a band overlap."""
    margin: int
    earliest: int
    latest: int
    """An echo between these is in place."""
    reach: int
    """An echo that is being cancelled well lies no later than this, whatever the search says."""
    delay_gain_q12: int
    """What the delay gains from a slip of one sample at 16 kHz."""
    interpolators: tuple[i16, ...]
    """Windowed sincs in Q14, for fractions from 0 to 1."""
    has_canceller: bool


def _whole(**facts: Any) -> Any:
    return member(whole=True, **facts)


class State(StageState):
    """Decisions are made in integers by the float form too."""

    frozen: u16 = member(bound=(0, 1), volatile=True, whole=True)
    delay: i32 = _whole(bound=lambda n: (0, n.max_delay), saved=True)
    fraction_q24: i32 = _whole(bound=(0, (1 << 24) - 1), saved=True)
    drift_q32: i32 = _whole(bound=(-MAX_DRIFT_Q32, MAX_DRIFT_Q32), saved=True)
    """What the delay gains with each frame."""
    following: u16 = _whole(bound=(0, 1), saved=True)
    """The clocks have been seen to differ."""
    evidence_q8: i32 = _whole()
    measures: u16 = _whole(bound=(0, SETTLING))
    position: i32 = _whole(bound=lambda n: (0, n.line_length - 1))
    interpolator: Array[i16] = array(TAPS, fraction_bits=14, whole=True)
    line: Array[Sample] = array(lambda n: n.REFERENCES * (n.line_length + TAPS) * (not n.packed))
    """A ring for each reference, with its start once more at its end."""
    words: Array[i32] = array(lambda n: n.REFERENCES * n.line_length // 3 * n.packed, whole=True)
    """The rings, if they are packed."""
    waiting: Array[Sample] = array(lambda n: 3 * n.REFERENCES * n.packed, whole=True)
    resting: u16 = _whole(bound=(0, 1))
    """The echo is in place and being cancelled, so there is nothing to search for."""
    paused: u16 = _whole(bound=(0, 2))
    """While it follows a drift, which takes its time, the search has only every third tick."""
    turn: u16 = _whole(bound=lambda n: (0, n.turns - 1))
    progress: u16 = _whole(bound=(IDLE, CORRELATED))
    block: Array[i32] = array(BLOCK_WORDS, whole=True)
    """The microphone's words at one shift."""
    powers: Array[u16] = array(lambda n: n.shifts * n.steps, whole=True)
    """Of the turn's lags."""
    dithers: Array[u32] = array(lambda n: n.band_count, whole=True)
    fill: Array[u16] = array(lambda n: n.band_count, bound=(0, WORD), whole=True)
    phases: Array[i32] = array(lambda n: 2 * n.band_count * n.words, bound=(0, (1 << 2 * WORD) - 1), whole=True)
    """For each band, the microphone's words and then the references', newest first. The first is being filled."""
    scores: Array[i16] = array(lambda n: n.lags, fraction_bits=6, whole=True)
    candidate: u16 = _whole(bound=lambda n: (0, n.lags - 1))
    steady: u16 = _whole(bound=(0, STEADY_BLOCKS))
    delay_samples: i32 = _whole()
    """By which the references are delayed. The echo's onset is up to 15 ms later."""
    drift_ppm: i32 = _whole()
    """Positive if the microphones' clock is the faster. It is 0 until a drift is evident."""


def _searched(grid: Grid) -> tuple[int, tuple[int, ...]]:
    """The first band, and the decimations from it on. A much wider band would have too many lags."""
    first = sum(band.centre_hz < _SEARCH_HZ[0] for band in grid.bands[:-1])
    lowest, *others = grid.bands[first : first + _MAX_BANDS]
    alike = takewhile(lambda band: band.centre_hz < _SEARCH_HZ[1] and 2 * band.decimation > lowest.decimation, others)
    return first, tuple(band.decimation for band in (lowest, *alike))


def design(keys: Keys, grid: Grid) -> Plan:
    rate, step = grid.sample_rate, grid.common_decimation or 1
    longest = round(keys.max_delay_ms * rate / 1000)
    packed = keys.packed and not grid.formats.high
    # The ring holds whole pieces and words. What it then lacks, the echo lies later in the tail.
    unit = 3 * PIECE if packed else PIECE
    line_length = (longest + PIECE + TAPS) // unit * unit
    max_delay = line_length - PIECE - TAPS
    first, decimations = _searched(grid)
    reach = longest + _IN_PLACE_SECONDS[1] * rate
    steps = math.ceil(reach / min(decimations) / WORD) + 1
    shifts = min(max(_LAGS_A_TICK // steps, 1), WORD // 3)
    parts = math.ceil(WORD / shifts)
    times = np.arange(TAPS) - TAPS // 2 + np.linspace(0, 1, (1 << PHASE_BITS) + 1)[:, np.newaxis]
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (times / (TAPS / 2 + 0.3)) ** 2)) / np.i0(_KAISER_BETA)
    return Plan(
        max_delay=max_delay,
        min_delay=TAPS // 2 - 1 + 2 * packed,
        line_length=line_length,
        packed=packed,
        unread=int(packed),
        move_step=step,
        first_band=first,
        band_count=len(decimations),
        decimations=decimations,
        lag_samples=max(decimations),
        lags=math.ceil(reach / max(decimations)),
        near_lags=round(_NEAR_SECONDS * rate / max(decimations)),
        steps=steps,
        words=max(steps, (max_delay // min(decimations) + WORD) // WORD + 2) + BLOCK_WORDS,
        shifts=shifts,
        early_shifts=max(shifts // 2, 1),
        parts=parts,
        turns=max(parts * len(decimations), BLOCK * max(decimations) // TICK),
        margin=round(_MARGIN_SECONDS * rate),
        earliest=round(_IN_PLACE_SECONDS[0] * rate),
        latest=round(_IN_PLACE_SECONDS[1] * rate),
        reach=round(_REACH_SECONDS * rate),
        delay_gain_q12=in_q(0.4 * rate / SLIP_RATE, 12),
        interpolators=tuple(np.rint(np.sinc(times) * window * (1 << 14)).astype(int).ravel().tolist()),
        has_canceller="timing" in grid.linked,
    )


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="align.fixed",
    reference="align.reference",
    controls=("freeze", "bypass"),
    telemetry=("delay_samples", "drift_ppm"),
    gives=("move",),
    optional=("move", "timing"),
    loop=True,
    takes_scaled=lambda keys: True,
    run_frames=lambda grid: TICK,
    reference_prototype="either",
    summary=lambda keys, plan, grid: {"max_delay_ms": keys.max_delay_ms},
)
