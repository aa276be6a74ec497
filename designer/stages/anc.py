"""`anc`: an adaptive filter in each band takes the references' sound out of each microphone."""

import math
from collections.abc import Iterator
from statistics import median
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ...core.errors import UserError
from ...core.signals import Call
from ..banks.grid import Grid, GridBand
from ..design import TICK
from ..spec.common import Section
from ..stage import Stage
from . import anc_constants as c
from .anc_state import BandPlan, Plan, State
from .ports import SLIP_RATE
from .units import in_log2, in_q

MAX_TAIL_MS = 512
MAX_REFERENCE_DELAY_MS = 1000
MAX_PRIMARY_DELAY_MS = 500
MAX_WEIGHTS = 32768
_SKIRT_SECONDS = 0.002
"""A path that is limited to one band has taps at least this long before its onset and after its end."""
_DC_SECONDS = 0.128
"""The DC blocker takes off whole LSBs, so a quicker one adds more noise to quiet input. Under a slower one, the filters
would learn the offsets that the inputs start with."""
_TAPER_HZ = 4000
_FLAT_TAIL_MS = 90
_MAX_SEGMENTS = 6
"""A room's response decays, so a longer tail is cut into segments, each with half the step of the one before."""
_MAX_TAPERS = {2: 3, 3: 2}
"""By the number of segments: the most bits by which the step falls from one to the next, while confidence is low."""
_EVIDENCE = 0.45
"""For each unit of breadth, where a Kalman filter would gain 1. An oversampled band of real sound repeats itself."""
_FORGET_OCTAVES_PER_SECOND = 0.12
_ROUND_SECONDS = 0.024
_MAX_ROUND_SECONDS = 0.048
_MIN_PERIOD = 12
"""Fewer samples say little about a coherence, and make the control updates costly."""
_CHANGE, _OTHER_PATH = 0.34, 0.35
"""Coherences that mean a change of path, and an echo during a hold, times the period: chance falls as that grows."""
_CLIPPING = 0.25
"""Times the power of a full-scale sine."""
_PAPER_UPDATE_SECONDS = 0.016
_SLACK_SECONDS = 0.016
_MATCH_SECONDS = 0.024
_MATCH_HZ = (400, 4000)
_MAX_MATCH_BANDS = 8
"""Only these and the bands below them keep their path through a dropped buffer, to save RAM."""
_PAPER_STEP, _VARIANCE_STEP = 1 / 32, 1.5


class Keys(Section):
    """The canceller."""

    rule: Literal["variance", "paper"] = Field(
        "variance", description='"variance" finds its own step; "paper" is the sign rule of equation 15'
    )
    tail_ms: float = Field(64, ge=1, le=MAX_TAIL_MS, description="the longest path that is cancelled")
    top_tail: float = Field(1, ge=0.1, le=1, description="the share of tail_ms in the top band; it tapers from 4 kHz")
    segment_ms: float = Field(
        44, ge=16, le=MAX_TAIL_MS, description="along a tail of over 90 ms, the step halves about this often"
    )
    step: float = Field(1, ge=1 / 256, le=16, description="times the rule's own step")
    low_band_hz: float = Field(
        500, ge=0, description="bands that start below this are whitened, and keep a checkpoint of their weights"
    )
    reference_delay_ms: float = Field(
        0,
        ge=0,
        le=MAX_REFERENCE_DELAY_MS,
        description="for an early reference: the most that the run-time control may set, and its starting value",
    )
    primary_delay_ms: float = Field(
        0, ge=0, le=MAX_PRIMARY_DELAY_MS, description="for a late reference; it adds to the latency"
    )


def design(keys: Keys, grid: Grid) -> Plan:
    paper = keys.rule == "paper"
    flat = paper or keys.tail_ms <= _FLAT_TAIL_MS
    # Two references learn at half the pace, so their steps go more to the early taps.
    segment_ms = keys.segment_ms * 2 / (1 + grid.references)
    segments = 1 if flat else min(_MAX_SEGMENTS, max(round(keys.tail_ms / segment_ms), 1))
    low_bands = 0 if paper else sum(band.low_hz < keys.low_band_hz for band in grid.bands)
    decimation = median(band.decimation for band in grid.bands)
    enough = min(math.ceil(_MIN_PERIOD * decimation / TICK), int(_MAX_ROUND_SECONDS * grid.sample_rate / TICK))
    round_ticks = max(round(_ROUND_SECONDS * grid.sample_rate / TICK), enough)
    aligned = "move" in grid.linked
    common = (grid.common_decimation or 0) * aligned
    band_rate = grid.sample_rate / common if common and not paper else 0
    slack = int(_SLACK_SECONDS * band_rate)
    plans = tuple(_plans(keys, grid, segments, low_bands, round_ticks, slack))
    first, end = (sum(band.centre_hz < hz for band in grid.bands) * bool(band_rate) for hz in _MATCH_HZ)
    match_bands = min(end - first, _MAX_MATCH_BANDS)
    kept = max(first + match_bands, low_bands)
    path_taps = plans[0].taps if segments == 1 else plans[0].taps // 2
    kept_taps = sum(plan.taps for plan in plans[:low_bands]) + (kept - low_bands) * path_taps
    period = min(max(median(plan.period for plan in plans), _MIN_PERIOD), 2 * _MIN_PERIOD)
    return Plan(
        paper_rule=paper,
        plans=plans,
        group=len(plans) if grid.common_decimation else 1,
        alike=bool(grid.common_decimation) and len({plan.taps for plan in plans}) == 1,
        weight_count=grid.references * sum(plan.taps for plan in plans),
        most_taps=max(plan.taps for plan in plans),
        checkpoint_count=grid.references * kept_taps,
        segments=segments,
        max_taper=_MAX_TAPERS.get(segments, 1),
        low_band_count=low_bands,
        max_reference_delay=round(keys.reference_delay_ms * grid.sample_rate / 1000),
        step_log2=in_log2(keys.step * (_PAPER_STEP if paper else _VARIANCE_STEP)),
        round_ticks=round_ticks,
        forget_log2=in_q(_FORGET_OCTAVES_PER_SECOND * round_ticks * TICK / grid.sample_rate, 16),
        change_q16=in_q(_CHANGE / period, 16),
        other_path_q16=in_q(_OTHER_PATH / period, 16),
        clipping_bits=round(math.log2(_CLIPPING * grid.full_scale_power * round_ticks * TICK / decimation)),
        aligned=aligned,
        decimation=common,
        slack=slack,
        lead_taps=min(max(math.ceil(_lead_seconds(keys, grid) * band_rate), 1), plans[0].taps),
        kept_band_count=kept,
        path_taps=path_taps,
        first_match_band=first,
        match_bands=match_bands,
        match_reach=math.ceil(_MATCH_SECONDS * band_rate),
        slip_bands=max(sum(bool(plan.radians_q8) for plan in plans), 1),
        tail_rounds=max(math.ceil(plan.taps / plan.period) for plan in plans),
        cosines_q8=tuple(in_q(math.cos(step * math.tau / 64), 8) for step in range(64)),
        gives_echo="echo" in grid.linked,
        scaled_echo="echo" in grid.scaled_sides,
    )


def _plans(keys: Keys, grid: Grid, segments: int, low_bands: int, round_ticks: int, slack: int) -> Iterator[BandPlan]:
    weight_start = history_start = 0
    for index, band in enumerate(grid.bands):
        taps = 4 * segments * math.ceil(_tail_seconds(keys, grid, band) * band.rate_hz / (4 * segments) - 1e-9)
        if weight_start + taps * grid.references > MAX_WEIGHTS:
            raise UserError(f"anc.tail_ms = {keys.tail_ms:g}: that takes over {MAX_WEIGHTS} weights; shorten it")
        paper = keys.rule == "paper"
        period = max(2, round(_PAPER_UPDATE_SECONDS * band.rate_hz) if paper else round_ticks * TICK // band.decimation)
        stepped = grid.references * taps / segments * (2 - 2.0 ** (1 - segments))
        # One step may be left over from before the update, whitening makes two of each, and rounding to fewer bits
        # may double one. A step moves a weight by at most 8 / sqrt(...); a tenth more covers the logarithms' error.
        steps = (period + 1) * (1 + (index < low_bands)) * (1 + (grid.formats.weight_dropped_bits > 0))
        white = 1 - np.sinc((band.high_hz - band.low_hz) / band.rate_hz) ** 2
        yield BandPlan(
            taps=taps,
            period=period,
            due=period - 1 - (index * period // len(grid.bands) + 1) % period * bool(grid.common_decimation),
            weight_start=weight_start,
            history_start=history_start,
            evidence_q12=round(4096 * math.log2(math.e) * min(period / stepped, 2) * _EVIDENCE),
            breadth_q8=in_q((c.WHITENED_BREADTH if index < low_bands else c.WHITE_BREADTH) / max(white, 1 / 32), 8),
            period_log2=in_log2(period),
            taps_log2=in_log2(stepped),
            turn_q16=in_q(band.centre_hz / grid.sample_rate, 16),
            radians_q8=in_q(math.tau * band.centre_hz / SLIP_RATE, 8) * (2 * band.centre_hz < SLIP_RATE),
            growth_log2=in_log2(1.1 * 8 * steps),
        )
        weight_start += grid.references * taps
        history_start += grid.references * (taps + 2 + slack) + (0 if grid.common_decimation else period - 1)


def _lead_seconds(keys: Keys, grid: Grid) -> float:
    """A bank with latency to spare lets the microphones wait longer than was asked."""
    return _SKIRT_SECONDS + (grid.microphone_delay - sum(_microphone_delay(keys, grid.sample_rate))) / grid.sample_rate


def _tail_seconds(keys: Keys, grid: Grid, band: GridBand) -> float:
    top = max(grid.bands[-1].centre_hz, _TAPER_HZ + 1)
    share = 1 + (keys.top_tail - 1) * max(band.centre_hz - _TAPER_HZ, 0) / (top - _TAPER_HZ)
    return _lead_seconds(keys, grid) + share * keys.tail_ms / 1000 + _SKIRT_SECONDS


def _microphone_delay(keys: Keys, rate: int) -> tuple[int, int]:
    """The wait for a late reference is no reason for shorter prototypes."""
    return round(_SKIRT_SECONDS * rate), round(keys.primary_delay_ms * rate / 1000)


def _summary(keys: Keys, plan: Plan, grid: Grid) -> dict[str, Any]:
    filters = grid.channels * grid.references
    work = sum(each.taps / band.decimation for each, band in zip(plan.plans, grid.bands, strict=True))
    return {
        "rule": keys.rule,
        "weights": grid.channels * plan.weight_count,
        "weights_per_sample": filters * work,
        "band_weights": [filters * each.taps for each in plan.plans],
    }


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="anc.fixed",
    reference="anc.reference",
    controls=("freeze", "set_step", "set_reference_delay"),
    telemetry=("recoveries", "convergence_db_q8", "reduction_db_q8"),
    gives=("echo", "timing"),
    optional=("echo", "timing", "move"),
    microphone_delay=_microphone_delay,
    highpass_shift=lambda rate: round(math.log2(_DC_SECONDS * rate)),
    takes_scaled=lambda keys: keys.rule == "variance",
    run_frames=lambda grid: TICK // 2,  # It saves the preset 850 bytes, for under 1% more work.
    reference_prototype="own",
    exercise=lambda n: [
        Call("set_reference_delay", (n.max_reference_delay // 2,)),
        Call("set_step", (3 * c.UNITY_STEP_Q8,)),
    ],
    defines=lambda n: {
        "UNITY_STEP": c.UNITY_STEP_Q8,
        "MAX_STEP": c.MAX_STEP_Q8,
        "MAX_REFERENCE_DELAY": n.max_reference_delay,
    },
    summary=_summary,
)
