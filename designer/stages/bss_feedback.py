"""`bss` with the rule `paper`: a feedback network in each band."""

import math
from itertools import accumulate
from typing import Any

from ...core.errors import UserError
from ...core.language.records import Constants
from ...core.signals import Call
from ..banks.grid import Grid, GridBand
from ..design import TICK
from ..stage import Stage
from .bss_feedback_state import DESIGNED_STEP_Q8, LOAD_SHIFT, MAX_STEP_Q8, SAFETY_SHIFT, SLACK, STEP_BITS, UNITY, State
from .bss_keys import Keys, highpass_shift
from .units import in_q

MAX_TAPS = 4096
"""Of one cross filter. Its rounded sum then fits 32 bits."""

_FULL_TAIL_HZ = 1500
_PEAK_SECONDS = 0.064
_STEP_PER_SECOND = 0.05
_INSTANT_STEP = 5e-4
_WEIGHT_ROOM = 1.5
"""How far a weight may move between two checks: from 2 to 4, less what the rounding of the steps can add."""


class BandPlan(Constants):
    """A band's constants. Rates are for each control update."""

    taps: int
    weight_start: int
    history_start: int
    decimation: int
    period: int
    """Samples from one control update to the next: about a tick."""
    first_fill: int
    """Spreads the bands' control updates over the tick."""
    peak_decay_q15: int
    step_q30: int
    max_step_q30: int
    """The step size at which one period can use up the weights' room."""


class Plan(Constants):
    """A shift sets a time constant of 2^shift ticks or control updates."""

    plans: tuple[BandPlan, ...]
    linear_scores: int
    """Bit i is set if output i has the paper's linear score."""
    instant_step_q30: int
    least_determinant_q24: int
    leakage_q15: int
    """The share of the other output's peak that is taken to be left in an output."""
    least_gain_q15: int
    fade_q15: int
    """Of bypass, in a tick."""
    gentle_shrink_q15: int
    energy_shift: int
    level_shift: int
    loudness_shift: int
    patience: int
    """Ticks that an imbalance must last, so that the first sound to arrive does not decide."""
    contrast_shift: int
    agreement_shift: int
    forgetting_q8: int
    """From one band to the next, in the permutation's vote."""
    swap_share_q8: int
    swap_margin: int
    """A band swaps when its agreement is below minus this, less that share of its evidence."""


def design(keys: Keys, grid: Grid) -> Plan:
    tick = TICK / grid.sample_rate

    def shift(seconds: float) -> int:
        return round(math.log2(seconds / tick))

    starts = list(accumulate((taps_of(keys, band) for band in grid.bands), initial=0))
    return Plan(
        plans=tuple(_plan(keys, grid, k, starts[k]) for k in range(len(grid.bands))),
        linear_scores=sum(1 << i for i, score in enumerate(keys.scores) if score == "linear"),
        instant_step_q30=in_q(_INSTANT_STEP * keys.step * keys.lag_zero, STEP_BITS),
        least_determinant_q24=in_q(1 / 16, 24),
        leakage_q15=in_q(0.125, 15),
        least_gain_q15=in_q(10 ** (-keys.suppress_db / 20), 15),
        fade_q15=in_q(tick / 0.128, 15),
        gentle_shrink_q15=in_q(math.exp(-tick / 0.13), 15),
        energy_shift=shift(0.064),
        level_shift=shift(2),
        loudness_shift=shift(4),
        patience=round(0.16 / tick),
        contrast_shift=shift(0.5),
        agreement_shift=shift(2),
        forgetting_q8=in_q(0.9, 8),
        swap_share_q8=in_q(0.1, 8),
        swap_margin=in_q(0.02, 12) << shift(2),
    )


def taps_of(keys: Keys, band: GridBand) -> int:
    """Rooms decay faster at high frequencies, and little of the power is there. The kernels take 4 taps at a time."""
    seconds = keys.tail_ms / 1000 * math.pow(min(1, _FULL_TAIL_HZ / band.high_hz), keys.tail_slope)
    taps = 4 * math.ceil(round(seconds * band.rate_hz / 4, 6))
    if taps > MAX_TAPS:
        raise UserError(
            f"bss.tail_ms = {keys.tail_ms:g}: the band up to {band.high_hz:.0f} Hz would need {taps} taps, "
            f"and the limit is {MAX_TAPS}; shorten the tail, or add bands"
        )
    return max(taps, 4)


def _plan(keys: Keys, grid: Grid, index: int, taps_before: int) -> BandPlan:
    band = grid.bands[index]
    taps = taps_of(keys, band)
    period, spacing = max(1, round(TICK / band.decimation)), band.decimation / grid.sample_rate
    decay = in_q(min(0.5, period * spacing / max(_PEAK_SECONDS, taps * spacing / 3)), 15)

    # A sample moves a weight by step |u| |r| / divisor, for output u and any r in the other's history. The divisor is
    # at least (|u|^2 + load remembered |r|^2) / safety, so that is at most step safety / (2 sqrt(load remembered)).
    remembered = (1 - decay / UNITY) ** (math.ceil((taps + 2) / period) + 1)
    move = 1 / (2 * math.sqrt(remembered / (1 << LOAD_SHIFT)))
    move *= (1 << SAFETY_SHIFT) * (2 if grid.formats.weight_dropped_bits else 1)
    return BandPlan(
        taps=taps,
        weight_start=2 * taps_before,
        history_start=2 * (taps_before + index * (1 + SLACK)),
        decimation=band.decimation,
        period=period,
        first_fill=index * period * 3 // 8 % period,
        peak_decay_q15=decay,
        step_q30=in_q(spacing * (_STEP_PER_SECOND * keys.step), STEP_BITS),
        max_step_q30=in_q(_WEIGHT_ROOM / (move * (period + 1)), STEP_BITS),
    )


def _summary(keys: Keys, plan: Plan, grid: Grid) -> dict[str, Any]:
    taps = [each.taps for each in plan.plans]
    tails = [1000 * count / band.rate_hz for count, band in zip(taps, grid.bands, strict=True)]
    return {"rule": keys.rule, "weights": 2 * sum(taps), "cross_taps": taps, "tail_ms": tails}


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="bss_feedback.fixed",
    reference="bss_feedback.reference",
    channels=2,
    controls=("freeze", "bypass", "set_step"),
    telemetry=("recoveries", "swaps", "convergence"),
    highpass_shift=highpass_shift,
    exercise=lambda _: [Call("set_step", (0,)), Call("set_step", (1 << 20,))],
    defines=lambda _: {"DESIGNED_STEP": DESIGNED_STEP_Q8, "MAX_STEP": MAX_STEP_Q8},
    summary=_summary,
)
