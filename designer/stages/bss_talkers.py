"""Who is there, and whether that is speech: what the separator keeps of its outputs' levels."""

import math
from typing import Any

from ...core.language.integers import i32
from ...core.language.records import Array, Constants, Record, array, member
from ...core.language.vocabulary import OCTAVE
from ..banks.grid import Grid
from ..design import TICK
from .units import in_q

GROUPS = 5
"""The most groups of bands. Group 0 has the rumble, and the others' levels tell speech from other sounds."""
ROOT_BITS = 4
"""Fraction bits of a level, which is the root of an energy."""

_GROUP_EDGES_HZ = (250, 750, 1500, 3000)
_ABSENCE_SECONDS = 1.5


class Envelope(Record):
    """Of an output."""

    levels: Array[i32] = array(GROUPS)
    means_log2: Array[i32] = array(GROUPS - 1)
    """Over the length of a syllable."""
    modulation_log2: i32
    """How far the levels move from those, and above all from each other, over half a second. Speech changes its
    spectrum's shape with each syllable, where music mostly swells and fades as a whole."""
    quick_log2: i32
    """The same over a fifth of a second, which does not linger into music that follows speech."""
    lasting_log2: i32
    """And over a second."""
    total_log2: i32
    """Of the levels' sum."""
    peak_log2: i32
    presence: i32 = member(fraction_bits=15, bound=(0, 1 << 15))
    """What a frame counts for its source. One that has long been silent learns nothing from the other."""


class TalkerPlan(Constants):
    """A rate is the share of the way that a mean moves in a tick."""

    groups: int
    """Besides group 0."""
    common_q15: int
    """What the groups' common modulation counts. The fewer they are, the less their differences can show."""
    presence_rise_q15: int
    presence_fall_q15: int
    envelope_fall_log2: int
    envelope_rate_q15: int
    syllable_rate_q15: int
    quick_rate_q15: int
    mean_rate_q15: int
    second_rate_q15: int


def tick_rate_q15(grid: Grid, seconds: float) -> int:
    return in_q(1 - math.exp(-TICK / grid.sample_rate / seconds), 15)


def groups_of(grid: Grid) -> list[int]:
    """Each band's. Only group 0 can be empty."""
    edges = [sum(band.centre_hz >= hz for hz in _GROUP_EDGES_HZ) for band in grid.bands]
    return [sorted({0, *edges}).index(edge) for edge in edges]


def talker_constants(grid: Grid) -> dict[str, Any]:
    tick, groups = TICK / grid.sample_rate, max(groups_of(grid))
    return {
        "groups": groups,
        "common_q15": in_q(0.75 - 0.15 * groups, 15),
        "presence_rise_q15": in_q(tick / 0.16, 15),
        "presence_fall_q15": in_q(tick / _ABSENCE_SECONDS, 15),
        "envelope_fall_log2": round(OCTAVE * tick),
        "envelope_rate_q15": tick_rate_q15(grid, 0.028),
        "syllable_rate_q15": tick_rate_q15(grid, 0.15),
        "quick_rate_q15": tick_rate_q15(grid, 0.19),
        "mean_rate_q15": tick_rate_q15(grid, 0.5),
        "second_rate_q15": tick_rate_q15(grid, 1),
    }
