"""`agc`: brings the talker to one level, with a limiter behind it."""

import math

from pydantic import Field

from ...core.language.integers import Sample, i32, i64
from ...core.language.records import Array, Constants, StageState, array, member
from ...core.language.vocabulary import OCTAVE
from ..banks.grid import Grid
from ..design import TICK
from ..spec.common import Section
from ..stage import Stage
from .units import in_log2, in_q

GAIN_BITS = 16
SYLLABLES = 12
"""The talker's level is the mean power of this many stretches of speech, however long ago they were."""
SLACK_LOG2 = OCTAVE // 2
"""Speech varies this much by itself, so only a greater error moves the gain fast."""
OVER_NOISE_LOG2 = 3 * OCTAVE
"""Speech has at least this much more power than the quietest recent moment."""
PAUSES_LOG2 = OCTAVE // 3
"""The gaps between words count towards a talker's RMS, and not towards the level that is measured here."""
LOUDEST_LOG2 = 64 * OCTAVE
LIKELY_Q15 = 0x4000
_SYLLABLE_SECONDS = 0.112
_LOOK_AHEAD_SECONDS = 0.001
_CEILING_DBFS = -1
_SILENCE_DBFS = -72


class Keys(Section):
    """The level control and its limiter."""

    target_dbfs: float = Field(-23, ge=-40, le=-12, description="the talker's RMS; a full-scale square wave is 0")
    max_gain_db: float = Field(30, ge=0, le=42, description="the most that a talker is turned up")
    pause_gain_db: float = Field(0, ge=0, le=42, description="the most that anything else is turned up")


class Plan(Constants):
    takes_voice: int
    target_log2: int
    """The logarithm of the energy that the talker should have in a tick."""
    silence_log2: int
    max_gain_log2: int
    pause_gain_log2: int
    ceiling: int
    look_ahead: int
    syllable_ticks: int
    hold_ticks: int
    """The gain stays up for this long after speech."""
    window_ticks: int
    smooth_q16: int
    """These are the shares of a gap that are made up in a tick."""
    slow_q16: int
    fast_q16: int
    open_q16: int
    close_q16: int
    release_q16: int


class State(StageState):
    energy: i64
    smooth_energy: i64
    syllable_energy: i64
    syllables: Array[i64] = array(SYLLABLES)
    line: Array[Sample] = array(lambda sizes: sizes.look_ahead)
    position: i32 = member(whole=True, bound=lambda sizes: (0, sizes.look_ahead - 1))
    syllable_fill: i32 = member(whole=True)
    newest: i32 = member(whole=True, bound=(0, SYLLABLES - 1))
    heard: i32 = member(whole=True, bound=(0, SYLLABLES))
    least_log2: i32
    last_least_log2: i32
    window: i32 = member(whole=True)
    hold: i32 = member(whole=True)
    likely: i32 = member(whole=True, bound=(0, 1))
    """Whether the suppressor hears the near end, or there is none."""
    frozen: i32 = member(whole=True, bound=(0, 1), volatile=True)
    wanted_log2: i32
    talker_gain_log2: i32
    gain_log2: i32
    """That, or less in a pause."""
    limit_q16: i32
    """The greatest gain that the recent peaks allow."""
    goal_q16: i32
    slope_q16: i32
    gain_q16: i32
    """Each sample, it moves by the slope until it reaches the goal."""
    limited: i32 = member(whole=True, bound=(0, 1))


def design(keys: Keys, grid: Grid) -> Plan:
    tick_seconds, fine_bits = TICK / grid.sample_rate, grid.formats.sample_bits - 16

    def energy_log2(dbfs: float) -> int:
        return in_log2(TICK * 2.0 ** (30 + fine_bits) * 10 ** (dbfs / 10))

    def share_q16(seconds: float) -> int:
        return in_q(-math.expm1(-tick_seconds / seconds), 16)

    return Plan(
        takes_voice="voice" in grid.linked,
        target_log2=energy_log2(keys.target_dbfs),
        silence_log2=energy_log2(_SILENCE_DBFS),
        max_gain_log2=in_log2(10 ** (keys.max_gain_db / 20)),
        pause_gain_log2=in_log2(10 ** (keys.pause_gain_db / 20)),
        ceiling=in_q(10 ** (_CEILING_DBFS / 20), 15 + fine_bits),
        look_ahead=round(_LOOK_AHEAD_SECONDS * grid.sample_rate),
        syllable_ticks=round(_SYLLABLE_SECONDS / tick_seconds),
        hold_ticks=round(0.2 / tick_seconds),
        window_ticks=round(0.8 / tick_seconds),
        smooth_q16=share_q16(0.02),
        slow_q16=share_q16(0.8),
        fast_q16=share_q16(0.1),
        open_q16=share_q16(0.006),
        close_q16=share_q16(0.08),
        release_q16=share_q16(0.25),
    )


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="agc.fixed",
    reference="agc.reference",
    controls=("freeze",),
    telemetry=("talker_gain_db_q8",),
    optional=("voice",),
    latency=lambda sizes: sizes.look_ahead,
    run_frames=lambda grid: TICK,
    reference_prototype="either",
)
