"""`bss`: two microphones in, two sources out, through causal Wiener filters that each band solves from the sources'
spatial covariances."""

import math
from typing import Any

import numpy as np

from ...core.errors import UserError
from ...core.language.integers import i16, u16
from ...core.language.records import Constants
from ...core.language.vocabulary import OCTAVE
from ...core.signals import Call
from ..banks.grid import Grid, GridBand
from ..design import TICK
from ..stage import Stage
from .bss_constants import LEAKAGE_LOG2
from .bss_feedback import taps_of
from .bss_keys import Keys, highpass_shift
from .bss_state import COUNT_BITS, DESIGNED_STEP_Q8, MAX_STEP_Q8, REFLECT, SLIDE_TICKS, SLOTS, UNITY, WINDOW_BITS, State
from .bss_talkers import TalkerPlan, groups_of, talker_constants, tick_rate_q15
from .units import in_log2, in_q

MAX_SIZE = 4096
"""Of a band's transform."""
OVERLAP_STEPS = 256
ROOT_STEP_BITS = 11
GAIN_STEP_BITS = 11
"""The low bits of a logarithm that the tables of roots and of gains do without."""
LEAST_LEAK_LOG2 = -5 * OCTAVE
STEP_BINS = 16
"""That one step of a job adds or solves."""
STEP_COST = 150
"""Of any step, beside its bins."""
WEIGHING_COST = 1400
"""Of settling what a frame counts."""
PAYING_FRAMES = TICK * 27 // 32
"""Of each tick. The call that has the last ones has the tick's own work too."""

_BIN_COSTS = (45, 17, 200, 27, 17, 340, 17, 60)
"""Of a bin in each phase, or in each pass of one. They pace the work, and are about the instructions of a Cortex-M4."""
_STEP_POINTS = 256
"""A step makes as many passes of a transform as have this many points."""
_MIN_SIZE = 8
_FULL_TAIL_HZ = 600
_FRAME_OVER_TAIL = 2.5
"""A shorter frame blurs each source's covariance, and the filters then cancel less."""
_HOP_SECONDS = 0.088
_MEMORY_SECONDS = 24
"""Of frames in which neither source prevails. One in which a source is alone counts several times for it."""
_YOUTH_SECONDS = 9.6
_COHERENCE_HZ = (500, 6000)
_LEADING_HZ = (500, 2000)
"""Here speech is loud, and even close microphones can tell the sources apart."""
_SAY_PER_250_HZ = 0.86
"""What is left of a band's activity that far below it."""
_GUIDE_PER_250_HZ = 0.55
"""And of its bearings that far above it."""
_HUSH_HZ = 2500
_HUSH = 5
"""Octaves of say that a new band loses for each octave above that, with the sources on one side."""
_PRIOR_PHASE = 0.46
_PRIOR_PHASE_HZ = 1700
_SUBTRACTED = 0.97
"""Of the most that could be taken out of a covariance. All of it would amplify the estimate's noise."""
_SOLVING_HALVES_HZ = (2000, 6000)
"""Higher bands have less of the power. Above each of these they are solved half as often."""
_BANK_MS = 16
"""The bank gains little from latency past this, and the filters more."""
_LEAST_LOOKAHEAD_MS = 5


class BandPlan(Constants):
    size: int
    """Samples of a frame, and bins."""
    size_bits: int
    taps: int
    """Of each microphone."""
    lead: int
    """Those of the taps that look ahead."""
    former_taps: int
    """Of a cross filter in the weights that `weighted` saved, or 0."""
    line: int
    """Holds a frame, the lookahead, and the samples that come until the history slides back."""
    bin_start: int
    history_start: int
    passes: int
    """Of its transforms in one step."""
    gap: int
    """Ticks after a frame that are not part of the next."""
    turns: int
    """Hops in which each output's filter is solved once."""
    slots: int
    edge_q8: int
    """The weight of a frame's first and last hop in its contrast."""
    say_q16: int
    """What is left of an activity that has crossed this band."""
    follow_shift: int
    """Takes down the say that it and the bands above have in its own contrast."""
    hush_q8: int
    """Octaves that its say falls at first, with the sources on one side."""
    guide_rate_q15: int
    """Its share of the guide for the bands above."""
    prior_loss_q15: int
    """The share of the prior that it drops with the sources on one side, where their phase may have come round."""
    prior_phase_q15: int
    group: int
    """In the outputs' envelopes."""
    watched: bool
    """Whether it counts for their coherence and their order."""


class Plan(TalkerPlan):
    plans: tuple[BandPlan, ...]
    max_size: int
    max_size_bits: int
    delay: int
    """Subband samples by which the outputs wait for the lookahead."""
    latency: int
    twiddles: tuple[int, ...]
    """The real and the imaginary part of exp(-2 pi i n / max_size), in Q31."""
    reversed_bits: tuple[u16, ...]
    window: tuple[i16, ...]
    """Half a sine, in 2 max_size steps."""
    overlaps: tuple[u16, ...]
    """Nearly 1 / (1 + sqrt(1 - x)) in Q15, for x from 0 to 1."""
    roots: tuple[u16, ...]
    """The square roots of 1 to 4, in Q15 and in equal steps of the logarithm."""
    gains: tuple[u16, ...]
    """Of the suppression, in Q15, as the other output's peak rises over an output's energy from LEAST_LEAK_LOG2 on."""
    first_leader: int
    last_leader: int
    """At first, the bands from the one to the other say which source is which in all."""
    bin_costs: tuple[u16, ...]
    pace: int
    """The cost that a frame of input pays for, so that the jobs go through all bands in a hop."""
    former_words: int
    """Of all those cross filters."""
    staging: int
    """The most taps that are solved from one tick to the next."""
    memory: int
    """The most that a source's count reaches."""
    moved_memory: int
    """And what is left of it after a talker has moved."""
    moved: int
    """Ticks of speech that a move must last, in Q15."""
    youth: int
    """The count at which the sources are half known."""
    order_memory: int
    """The most that the count of the remembered bearings reaches."""
    watched_count: int
    least_gain_q15: int
    fade_q15: int
    """Of bypass, in a tick."""
    recent_fall_log2: int
    peak_fall_log2: int
    recent_rate_q15: int
    prevalence_rate_q15: int
    make_up_rate_q15: int
    usual_rate_q15: int
    loudness_ticks: int
    settling: int
    patience: int
    """Ticks of sound before the microphones are balanced, so that the first to arrive does not decide."""


def lookahead_ms(keys: Keys, max_latency_ms: float | None) -> float:
    if max_latency_ms is None or keys.rule == "weighted":
        return 0
    if keys.lookahead_ms is not None:
        return keys.lookahead_ms
    spare = max_latency_ms - _BANK_MS
    return min(spare, keys.tail_ms / 2) if spare >= _LEAST_LOOKAHEAD_MS else 0


def design(keys: Keys, grid: Grid) -> Plan:
    tick = TICK / grid.sample_rate
    delay = _delay(keys, grid)
    sizes = [_size(keys, band, delay) for band in grid.bands]
    hop_seconds = max(
        _HOP_SECONDS, *(size / band.rate_hz / SLOTS for size, band in zip(sizes, grid.bands, strict=True))
    )
    plans: list[BandPlan] = []
    for band in grid.bands:
        plans.append(_plan(keys, grid, band, plans, delay, hop_seconds))
    most = max(sizes)
    work = sum(_cost(plan, solving=False) + _cost(plan, solving=True) * 2 / plan.turns for plan in plans)
    pace = math.ceil(work * tick / hop_seconds / PAYING_FRAMES)
    densest = max(2 * plan.taps / (_cost(plan, solving=False) + _cost(plan, solving=True)) for plan in plans)
    bits, angles = most.bit_length() - 1, 2 * np.pi * np.arange(most // 2) / most
    overlaps = _SUBTRACTED / (1 + np.sqrt(1 - (np.arange(OVERLAP_STEPS) + 0.5) / OVERLAP_STEPS))
    least_gain_q15 = in_q(10 ** (-keys.suppress_db / 20), 15)
    return Plan(
        **talker_constants(grid),
        plans=tuple(plans),
        max_size=most,
        max_size_bits=bits,
        delay=delay,
        latency=delay * grid.bands[0].decimation,
        twiddles=_rounded(np.column_stack([np.cos(angles), -np.sin(angles)]).ravel() * ((1 << 31) - 1)),
        reversed_bits=tuple(int(f"{n:0{bits}b}"[::-1], 2) for n in range(most)),
        window=_rounded(np.sin(np.pi * np.arange(2 * most) / (2 * most)) * (1 << WINDOW_BITS)),
        overlaps=_rounded(overlaps * (1 << 15)),
        roots=_rounded(
            2 ** (15 + (np.arange(0, 2 * OCTAVE, 1 << ROOT_STEP_BITS) + (1 << ROOT_STEP_BITS) / 2) / OCTAVE / 2)
        ),
        gains=_gains(least_gain_q15),
        first_leader=sum(band.high_hz <= _LEADING_HZ[0] for band in grid.bands),
        last_leader=sum(band.low_hz < _LEADING_HZ[1] for band in grid.bands) - 1,
        bin_costs=_BIN_COSTS,
        pace=pace,
        former_words=4 * sum(plan.former_taps for plan in plans),
        staging=2 * max(plan.taps for plan in plans) + math.ceil(pace * PAYING_FRAMES * densest),
        memory=in_q(_MEMORY_SECONDS / hop_seconds / keys.step, COUNT_BITS),
        moved_memory=in_q(0.35 / hop_seconds, COUNT_BITS),
        moved=in_q(0.3 / tick, 15),
        youth=in_q(_YOUTH_SECONDS / hop_seconds / keys.step, COUNT_BITS),
        order_memory=in_q(53 / hop_seconds, COUNT_BITS),
        watched_count=max(sum(plan.watched for plan in plans), 1),
        least_gain_q15=least_gain_q15,
        fade_q15=in_q(tick / 0.128, 15),
        recent_fall_log2=round(OCTAVE * tick / 0.008),
        peak_fall_log2=-in_log2(math.exp(-tick / 0.064)),
        recent_rate_q15=tick_rate_q15(grid, 0.125),
        prevalence_rate_q15=tick_rate_q15(grid, 2.5),
        make_up_rate_q15=tick_rate_q15(grid, 3),
        usual_rate_q15=tick_rate_q15(grid, 4),
        loudness_ticks=min(round(30 / tick), 1 << 15),
        settling=round(4 / tick),
        patience=round(0.16 / tick),
    )


def _rounded(values: Any) -> tuple[int, ...]:
    return tuple(int(value) for value in np.rint(values))


def _gains(least_q15: int) -> tuple[int, ...]:
    step = 1 << GAIN_STEP_BITS
    leaks = 2 ** ((np.arange(LEAST_LEAK_LOG2 + step, 8 * OCTAVE, step) + step / 2 + LEAKAGE_LOG2) / OCTAVE)
    return (UNITY, *(gain for gain in _rounded(UNITY / (1 + leaks)) if gain > least_q15), least_q15)


def _former_taps(keys: Keys, band: GridBand) -> int:
    return taps_of(keys, band) if keys.rule == "weighted" else 0


def _size(keys: Keys, band: GridBand, delay: int) -> int:
    """Rooms decay faster at high frequencies, and little of the power is there. A lookahead needs room of its own: in
    the same frame it would only leave the filters more freedom to fit the covariances' errors."""
    seconds = (keys.tail_ms / 1000 + delay / band.rate_hz) * math.pow(
        min(1, _FULL_TAIL_HZ / band.centre_hz), keys.tail_slope
    )
    size = 1 << round(math.log2(max(_FRAME_OVER_TAIL * seconds * band.rate_hz, _MIN_SIZE)))
    if former_taps := _former_taps(keys, band):
        # Its design must open, and its saved weights fit a buffer for today's.
        return min(max(size, 1 << (former_taps - 1).bit_length() - 1), MAX_SIZE)
    if size > MAX_SIZE:
        raise UserError(
            f"bss.tail_ms = {keys.tail_ms:g}: the band up to {band.high_hz:.0f} Hz would need a transform of {size} "
            f"points, and the limit is {MAX_SIZE}; shorten the tail, or add bands"
        )
    return size


def _delay(keys: Keys, grid: Grid) -> int:
    shared = len({band.decimation for band in grid.bands}) == 1
    if keys.lookahead_ms and not (shared and grid.lookahead):
        raise UserError('bss.lookahead_ms needs bands of one decimation; set bank.structure = "fft", or leave it out')
    return grid.lookahead // grid.bands[0].decimation if shared else 0


def _plan(keys: Keys, grid: Grid, band: GridBand, before: list[BandPlan], delay: int, hop_seconds: float) -> BandPlan:
    size = _size(keys, band, delay)
    seconds = size / band.rate_hz
    lead, slots = min(delay, size // 4), math.ceil(round(seconds / hop_seconds, 6))
    past = min(max(round(keys.tail_ms / 1000 * band.rate_hz), size // 4), size // 2)
    return BandPlan(
        size=size,
        size_bits=size.bit_length() - 1,
        taps=past + lead + (past + lead) % 2,
        lead=lead,
        former_taps=_former_taps(keys, band),
        line=size + delay + SLIDE_TICKS * TICK // band.decimation + 1,
        bin_start=sum(plan.size for plan in before),
        history_start=sum(2 * plan.line for plan in before),
        passes=max(_STEP_POINTS // size, 1),
        gap=max(math.floor((hop_seconds - seconds) * grid.sample_rate / TICK) - 1, 0),
        turns=2 << sum(band.low_hz >= hz for hz in _SOLVING_HALVES_HZ),
        slots=slots,
        edge_q8=in_q((math.sin(math.pi / 2 / slots) / math.sin(math.pi * (slots // 2 + 0.5) / slots)) ** 2, 8),
        say_q16=in_q(_SAY_PER_250_HZ ** ((band.high_hz - band.low_hz) / 250), 16),
        follow_shift=2 * (band.high_hz >= _LEADING_HZ[1] and band.low_hz > _LEADING_HZ[0]),
        hush_q8=in_q(_HUSH * max(math.log2(band.centre_hz / _HUSH_HZ), 0), 8),
        guide_rate_q15=in_q(1 - _GUIDE_PER_250_HZ ** ((band.high_hz - band.low_hz) / 250), 15) if before else UNITY,
        prior_loss_q15=in_q(1 - min(_LEADING_HZ[1] / band.centre_hz, 1) ** 3, 15),
        prior_phase_q15=in_q(_PRIOR_PHASE * min(band.centre_hz / _PRIOR_PHASE_HZ, 1), 15),
        group=groups_of(grid)[len(before)],
        watched=band.high_hz > _COHERENCE_HZ[0] and band.low_hz < _COHERENCE_HZ[1],
    )


def _cost(plan: BandPlan, *, solving: bool) -> int:
    """Of a job. A solve has two transforms, and learning one."""
    costs, transforms = (_BIN_COSTS[REFLECT:], 2) if solving else (_BIN_COSTS[:REFLECT], 1)
    steps = transforms * (1 + math.ceil(plan.size_bits / plan.passes)) + math.ceil(plan.size / STEP_BINS)
    each_bin = sum(costs) + transforms * costs[1] * (plan.size_bits - 1)
    return plan.size * each_bin + steps * STEP_COST + (0 if solving else WEIGHING_COST)


def _summary(keys: Keys, plan: Plan, grid: Grid) -> dict[str, Any]:
    taps = [each.taps for each in plan.plans]
    return {
        "rule": "wiener",
        "weights": 4 * sum(taps),
        "lookahead_ms": 1000 * plan.latency / grid.sample_rate,
        "cross_taps": taps,
        "tail_ms": [
            1000 * (each.taps - each.lead) / band.rate_hz for each, band in zip(plan.plans, grid.bands, strict=True)
        ],
        "bins": [each.size for each in plan.plans],
    }


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="bss.fixed",
    reference="bss.reference",
    channels=2,
    controls=("freeze", "bypass", "set_step"),
    telemetry=("recoveries", "swaps", "convergence", "speech_outputs"),
    latency=lambda sizes: sizes.latency,
    lookahead_ms=lookahead_ms,
    highpass_shift=highpass_shift,
    exercise=lambda _: [Call("set_step", (0,)), Call("set_step", (1 << 20,))],
    defines=lambda _: {"DESIGNED_STEP": DESIGNED_STEP_Q8, "MAX_STEP": MAX_STEP_Q8},
    summary=_summary,
    former=lambda keys: {"rule": "paper"} if keys.rule == "weighted" else {},
)
