"""`bss` with the rule `weighted` or `paper`: a feedback network in each band."""

import math
from itertools import accumulate
from typing import Any

from ...core.errors import UserError
from ...core.language.records import Constants
from ...core.signals import Call
from ..banks.grid import Grid, GridBand
from ..design import TICK
from ..stage import Stage
from .bss_feedback_state import DESIGNED_STEP_Q8, MAX_STEP_Q8, PAPER_SAFETY_SHIFT, SLACK, STEP_BITS, UNITY, State
from .bss_keys import Keys, highpass_shift
from .bss_talkers import TalkerPlan, groups_of, talker_constants
from .units import in_log2, in_q

MAX_TAPS = 4096
"""Of one cross filter. Its rounded sum then fits 32 bits."""

_FULL_TAIL_HZ = 1500
_FULL_VOTE_HZ = 1000
"""Higher bands have less say, or a run of them could talk the loud bands into exchanging the talkers."""
_VARIANCE_SECONDS = 0.004
_PEAK_SECONDS = 0.064
_PRIOR_PER_SECOND = 1.2
"""The expected energy of a cross filter, for each second of its span."""
_DRIFT_PER_SECOND = 0.12
"""And how much of that a second of time makes unknown again."""
_INSTANT_PRIOR = 0.06
_INSTANT_DRIFT_PER_SECOND = 1e-3
_PAPER_STEP_PER_SECOND = 0.05
_PAPER_INSTANT_STEP = 5e-4
_TAIL_LOAD = 0.7
_INSTANT_LOAD = 0.05
_ABSENCE_SECONDS = 0.3
_SETTLING_SECONDS = 3
_GATE_DB = (3.05, 3.55)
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
    smoothing_q15: int
    """How far the variance moves towards each sample's power."""
    peak_decay_q15: int
    tail_load_q8: int
    instant_load_q8: int
    vote_q8: int
    """Its say in the permutation."""
    group: int
    """In the outputs' envelopes."""
    prior_q30: int
    drift_q30: int
    max_step_q30: int
    """The step size at which one period can use up the weights' room."""


class Plan(TalkerPlan):
    """A shift sets a time constant of 2^shift ticks or control updates."""

    plans: tuple[BandPlan, ...]
    paper: bool
    linear_scores: int
    """Bit i is set if output i has the paper's linear score."""
    least_load_q15: int
    yielding_q8: int
    """How much the louder output's path slows down, so that the two do not cancel the same source."""
    learning_q8: int
    """The share of a sample's information that is new. Oversampled, coloured bands repeat themselves."""
    instant_learning_q8: int
    instant_prior_q30: int
    instant_drift_q30: int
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
    music_log2: int
    speech_log2: int
    """Between these the modulation opens the steps. They are high, since the network learns in a moment."""
    settling: int
    """Ticks of speech after which other sounds no longer teach."""
    patience: int
    """Ticks that an imbalance must last, so that the first sound to arrive does not decide."""
    max_parity_q8: int
    """The greatest ratio of the microphones' powers that the step sizes allow for."""
    natural_parity_q8: int
    """Up to this, that ratio is taken to come from where the sources stand, which is a cue worth keeping."""
    contrast_shift: int
    agreement_shift: int
    forgetting_q8: int
    """From one band to the next, in the permutation's vote."""
    swap_share_q8: int
    swap_margin: int
    """A band swaps when its agreement is below minus this, less that share of its evidence."""


def design(keys: Keys, grid: Grid) -> Plan:
    tick, paper = TICK / grid.sample_rate, keys.rule == "paper"

    def shift(seconds: float) -> int:
        return round(math.log2(seconds / tick))

    instant_prior = (_PAPER_INSTANT_STEP * keys.step if paper else _INSTANT_PRIOR) * keys.lag_zero
    least_load_q15 = in_q(1 / 16 if paper else 0.004, 15)
    starts = list(accumulate((_taps(keys, band) for band in grid.bands), initial=0))
    return Plan(
        **talker_constants(grid, _ABSENCE_SECONDS),
        plans=tuple(_plan(keys, grid, k, starts[k], least_load_q15) for k in range(len(grid.bands))),
        paper=paper,
        linear_scores=sum(1 << i for i, score in enumerate(keys.scores) if paper and score == "linear"),
        least_load_q15=least_load_q15,
        yielding_q8=0 if paper else in_q(0.5, 8),
        learning_q8=in_q(0.6, 8),
        instant_learning_q8=in_q(0.26, 8),
        instant_prior_q30=in_q(instant_prior, STEP_BITS),
        instant_drift_q30=in_q(_INSTANT_DRIFT_PER_SECOND * tick * keys.step**2, STEP_BITS),
        least_determinant_q24=in_q(1 / 16, 24),
        leakage_q15=in_q(0.125, 15),
        least_gain_q15=in_q(10 ** (-keys.suppress_db / 20), 15),
        fade_q15=in_q(tick / 0.128, 15),
        gentle_shrink_q15=in_q(math.exp(-tick / 0.13), 15),
        energy_shift=shift(0.064),
        level_shift=shift(2),
        loudness_shift=shift(4),
        music_log2=in_log2(10 ** (_GATE_DB[0] / 20)),
        speech_log2=in_log2(10 ** (_GATE_DB[1] / 20)),
        settling=round(_SETTLING_SECONDS / tick),
        patience=round(0.16 / tick),
        max_parity_q8=in_q(1 if paper else 5, 8),
        natural_parity_q8=in_q(2, 8),
        contrast_shift=shift(0.5),
        agreement_shift=shift(2),
        forgetting_q8=in_q(0.9, 8),
        swap_share_q8=in_q(0.1, 8),
        swap_margin=in_q(0.02, 12) << shift(2),
    )


def _taps(keys: Keys, band: GridBand) -> int:
    """Rooms decay faster at high frequencies, and little of the power is there. The kernels take 4 taps at a time."""
    seconds = keys.tail_ms / 1000 * math.pow(min(1, _FULL_TAIL_HZ / band.high_hz), keys.tail_slope)
    taps = 4 * math.ceil(round(seconds * band.rate_hz / 4, 6))
    if taps > MAX_TAPS:
        raise UserError(
            f"bss.tail_ms = {keys.tail_ms:g}: the band up to {band.high_hz:.0f} Hz would need {taps} taps, "
            f"and the limit is {MAX_TAPS}; shorten the tail, or add bands"
        )
    return max(taps, 4)


def _plan(keys: Keys, grid: Grid, index: int, taps_before: int, least_load_q15: int) -> BandPlan:
    band = grid.bands[index]
    paper, taps = keys.rule == "paper", _taps(keys, band)
    period, spacing = max(1, round(TICK / band.decimation)), band.decimation / grid.sample_rate
    smoothing = UNITY if paper else in_q(1 - math.exp(-spacing / _VARIANCE_SECONDS), 15)
    decay = in_q(min(0.5, period * spacing / max(_PEAK_SECONDS, taps * spacing / 3)), 15)

    # A sample moves a weight by step |u| |r| / divisor, for output u and any r in the other's history. The divisor is
    # at least smoothing (|u|^2 + load remembered |r|^2), so that is at most step / (2 smoothing sqrt(load remembered)).
    remembered = (1 - decay / UNITY) ** (math.ceil((taps + 2) / period) + 1)
    move = 1 / (2 * smoothing / UNITY * math.sqrt(least_load_q15 / UNITY * remembered))
    move *= (1 << PAPER_SAFETY_SHIFT if paper else 1) * (2 if grid.formats.weight_dropped_bits else 1)
    return BandPlan(
        taps=taps,
        weight_start=2 * taps_before,
        history_start=2 * (taps_before + index * (1 + SLACK)),
        decimation=band.decimation,
        period=period,
        first_fill=index * period * 3 // 8 % period,
        smoothing_q15=smoothing,
        peak_decay_q15=decay,
        tail_load_q8=0 if paper else in_q(_TAIL_LOAD * taps, 8),
        instant_load_q8=0 if paper else in_q(_INSTANT_LOAD * period, 8),
        vote_q8=in_q(1 if paper else min(1, _FULL_VOTE_HZ / band.centre_hz), 8),
        group=groups_of(grid)[index],
        prior_q30=in_q(spacing * (_PAPER_STEP_PER_SECOND * keys.step if paper else _PRIOR_PER_SECOND), STEP_BITS),
        drift_q30=in_q(_DRIFT_PER_SECOND * spacing**2 * period * keys.step**2, STEP_BITS),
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
