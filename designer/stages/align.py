"""`align`: finds how far the references run ahead of their echo, and delays them by that before the bank."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from ...core.language.integers import Sample, i16, i32, i64, u16
from ...core.language.records import Array, Constants, StageState, array, member
from ..banks.grid import Grid
from ..design import TICK
from ..spec.common import Section
from ..stage import Stage
from .ports import SLIP_RATE
from .units import in_q

# The search. Levels are base-2 logarithms in Q4.
GROUPS = 12
FLOOR = 30
"""A band's power that counts as silence."""
MAX_RISE_Q4 = 24
SUDDEN_Q4 = 6
SCORE_SHIFT = 6
CHANCE = 28
"""A peak's square must be this many variances."""
MIN_VARIANCE_Q8 = 20 << 8
LEAD_Q4 = 22
"""And be this many times the best score that lies over NEAR_LAGS from it, which periodic sound never is."""
NEAR_LAGS = 3
STEADY_FRAMES = 12

# The clock.
TAPS = 16
PHASE_BITS = 5
PIECE = 32
"""The frames for which the fractional delay stays the same."""
MAX_DRIFT_Q32 = in_q(400e-6, 32)
MIN_PRECISION_Q8 = 4 << 8
HALF_PRECISION_Q8 = 40 << 8
"""At which a measured slip counts half."""
EVIDENCE_SHIFT = 6
EVIDENT_Q8 = 10 << 8
DRIFT_GAIN_Q20 = in_q(60e-6, 20)
"""What the drift gains from a slip of one sample."""
SETTLING = 256
"""Measures after which the loop turns down its gains."""

_FRAME_SECONDS = 0.008
_TOP_HZ = 6000
_MARGIN_SECONDS = 0.014
"""The levels' peak lies up to 11 ms after the echo's onset, and a canceller gains from a few more before it."""
_IN_PLACE_SECONDS = (0.004, 0.022)
_REACH_SECONDS = 0.064
_KAISER_BETA = 5


class Keys(Section):
    """Finds and follows the references' delay and clock."""

    max_delay_ms: float = Field(250, ge=10, le=1000, description="the longest delay that is searched, and held in RAM")


class Plan(Constants):
    max_delay: int
    line_length: int
    move_step: int
    """The delay moves by multiples of this, so that a canceller can shift its weights along."""
    frame_ticks: int
    lags: int
    margin: int
    earliest: int
    latest: int
    """An echo between these is in place."""
    reach: int
    """An echo that is being cancelled well lies no later than this, whatever the search says."""
    group_starts: tuple[u16, ...]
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
    phase: u16 = _whole(bound=(0, PIECE - 1))
    interpolator: Array[i16] = array(TAPS, fraction_bits=14, whole=True)
    line: Array[Sample] = array(lambda n: n.REFERENCES * (n.line_length + TAPS))
    """A ring for each reference, with its start once more at its end."""
    resting: u16 = _whole(bound=(0, 1))
    """The echo is in place and being cancelled, so there is nothing to search for."""
    frame_tick: u16 = _whole(bound=lambda n: (0, n.frame_ticks - 1))
    counts: Array[u16] = array(GROUPS, whole=True)
    powers: Array[i64] = array(2 * GROUPS, whole=True)
    """Of this frame: the microphone's groups of bands, and then the references'."""
    levels: Array[i16] = array(2 * GROUPS, fraction_bits=4, whole=True)
    rises: Array[i16] = array(lambda n: n.lags * GROUPS, fraction_bits=4, whole=True)
    """For each lag, the older side of its product: the microphone's below the delay, and the references' above."""
    common_rises: Array[i16] = array(2, fraction_bits=4, whole=True)
    last_rises: Array[i16] = array(GROUPS, fraction_bits=4, whole=True)
    base: u16 = _whole(bound=lambda n: (0, n.lags - 1))
    """The lag of the delay."""
    scores: Array[i32] = array(lambda n: n.lags, fraction_bits=8, whole=True)
    variance_q8: i32 = _whole()
    """Of a score, by chance."""
    heard: u16 = _whole(bound=lambda n: (0, n.lags))
    """The frames for which the references' last sound can still arrive."""
    candidate: u16 = _whole(bound=lambda n: (0, n.lags - 1))
    steady: u16 = _whole(bound=(0, STEADY_FRAMES))
    delay_samples: i32 = _whole()
    """By which the references are delayed. The echo's onset is up to 22 ms later."""
    drift_ppm: i32 = _whole()
    """Positive if the microphones' clock is the faster. It is 0 until a drift is evident."""


def design(keys: Keys, grid: Grid) -> Plan:
    rate, step = grid.sample_rate, grid.common_decimation or 1
    max_delay = round(keys.max_delay_ms * rate / 1000)
    frame_ticks = max(round(_FRAME_SECONDS * rate / TICK), 1)
    bands = max(sum(band.centre_hz < _TOP_HZ for band in grid.bands), 1)
    times = np.arange(TAPS) - TAPS // 2 + np.linspace(0, 1, (1 << PHASE_BITS) + 1)[:, np.newaxis]
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (times / (TAPS / 2 + 0.3)) ** 2)) / np.i0(_KAISER_BETA)
    return Plan(
        max_delay=max_delay,
        line_length=max_delay + TICK + TAPS,
        move_step=step,
        frame_ticks=frame_ticks,
        lags=math.ceil(max_delay / (frame_ticks * TICK)) + NEAR_LAGS + 1,
        margin=round(_MARGIN_SECONDS * rate),
        earliest=round(_IN_PLACE_SECONDS[0] * rate),
        latest=round(_IN_PLACE_SECONDS[1] * rate),
        reach=round(_REACH_SECONDS * rate),
        group_starts=tuple(group * bands // GROUPS for group in range(GROUPS + 1)),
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
    summary=lambda keys, plan, grid: {"max_delay_ms": keys.max_delay_ms},
)
