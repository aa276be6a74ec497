"""`gains`: a smoothed gain for each band."""

import math
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from ...core.errors import UserError
from ...core.language.integers import BANDS, i32, u16
from ...core.language.records import Array, Constants, Sizes, StageState, array, member
from ...core.signals import Call
from ..banks.grid import Grid
from ..spec.common import Section
from ..stage import Stage
from .units import in_q

GAIN_FRACTION_BITS = 16
UNITY_GAIN = 1 << GAIN_FRACTION_BITS
_SMOOTHING_SECONDS = 0.005


class Keys(Section):
    """A gain for each band."""

    max_gain_db: float = Field(12, ge=0, le=48, description="the most that `set_gain` may set")
    gains_db: list[float] | None = Field(None, description="the starting gain of each band; 0 dB if left out")

    @model_validator(mode="after")
    def _within_the_most(self) -> Self:
        if self.gains_db and max(self.gains_db) > self.max_gain_db:
            raise ValueError(f"gains_db goes past max_gain_db; raise that to {max(self.gains_db):g}")
        return self


class Plan(Constants):
    max_gain_q16: i32
    gains_q16: tuple[i32, ...]
    smoothing_shifts: tuple[u16, ...]
    """At each of its samples, a band's gain moves 1 / 2^shift of the way to its target."""


def _gain_bound(sizes: Sizes) -> tuple[int, int]:
    return 0, sizes.max_gain_q16


class State(StageState):
    bypassed: u16 = member(bound=(0, 1), volatile=True)
    target_gain: Array[i32] = array(BANDS, fraction_bits=GAIN_FRACTION_BITS, bound=_gain_bound, volatile=True)
    gain: Array[i32] = array(BANDS, fraction_bits=GAIN_FRACTION_BITS, bound=_gain_bound)


def gain_q16(db: float) -> int:
    """The argument of `set_gain` for a gain in decibels."""
    return in_q(math.pow(10, db / 20), GAIN_FRACTION_BITS)


def design(keys: Keys, grid: Grid) -> Plan:
    gains_db = [0.0] * len(grid.bands) if keys.gains_db is None else keys.gains_db
    if len(gains_db) != len(grid.bands):
        raise UserError(f"[gains]: gains_db has {len(gains_db)} gains for {len(grid.bands)} bands; give one for each")
    return Plan(
        max_gain_q16=gain_q16(keys.max_gain_db),
        gains_q16=tuple(map(gain_q16, gains_db)),
        smoothing_shifts=tuple(max(1, round(math.log2(_SMOOTHING_SECONDS * band.rate_hz))) for band in grid.bands),
    )


def _exercise(sizes: Sizes) -> Iterator[Call]:
    for band in range(sizes.BANDS):
        yield Call("set_gain", (band, gain_q16(-1 - band % 4) if band % 2 else sizes.max_gain_q16))


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="gains.fixed",
    reference="gains.reference",
    controls=("bypass", "set_gain"),
    reference_prototype="either",
    exercise=_exercise,
    defines=lambda sizes: {"UNITY_GAIN": UNITY_GAIN, "MAX_GAIN": sizes.max_gain_q16},
)
