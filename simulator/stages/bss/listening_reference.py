"""The work of each tick in float."""

from typing import Any

from ....core.language.integers import BANDS, FINE_BITS, i32
from ....core.language.vocabulary import OCTAVE, local
from ....designer.stages.bss import Plan
from ....designer.stages.bss_constants import (
    BURST_SHIFT,
    COHERENCE_RATE_Q15,
    FAINT_Q15,
    IMBALANCE_LOG2,
    KEPT_LOG2,
    LEAKAGE_LOG2,
    LIKELY_SPEECH_LOG2,
    LONE_COHERENCE_Q15,
    MOVED_COHERENCE_Q15,
    NEW_COHERENCE_Q15,
    OFTEN_Q15,
    PAUSE_SHIFT,
    PREVAILING_LOG2,
    SURELY_SPEECH_LOG2,
    USUAL_COHERENCE_Q15,
)
from ....designer.stages.bss_state import MAX_BALANCE, SLOTS, UNITY
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS
from ..floats import exp2_of, log2_of
from .common_reference import newness_of, share_of, toward, youth_of
from .listening_fixed import ACTIVITY_BITS, COMMON_BITS
from .talkers_reference import follow_envelope, follow_presence, present_modulation, ramp, speech_gate_of


def distinct_phases(a: complex, b: complex) -> bool:
    a, b = a / (1 << FINE_BITS), b / (1 << FINE_BITS)
    return abs((a.conjugate() * b).imag) > abs(a.real) + abs(a.imag) + abs(b.real) + abs(b.imag)


def energy_log2(energy: float) -> float:
    return log2_of(energy + 1) - FINE_BITS * OCTAVE


def root_of(logarithm: float) -> float:
    return exp2_of(logarithm / 2 + ROOT_BITS * OCTAVE)


def measure_outputs(band: Any, sides: Any, total_log2: float) -> None:
    total = sides[0].given + sides[1].given + (FINE_BITS << 5) + 5
    activity = exp2_of(min(total_log2 / 2 + band.emphasis_log2 + 10 * OCTAVE, ACTIVITY_BITS * OCTAVE))
    for i in range(2):
        sides[i].activity = activity * sides[i].given / total
    root, kept = root_of(total_log2), 1 - 1 / (1 << COMMON_BITS)
    band.common_re = band.common_re * kept + root * 2 * band.cross_re / total
    band.common_im = band.common_im * kept + root * 2 * band.cross_im / total
    band.common_scale = band.common_scale * kept + root


def close_hop(band: Any, sides: Any) -> None:
    band.usual_scale += (band.common_scale - band.usual_scale) / 32
    scale = band.common_scale + band.usual_scale * FAINT_Q15 / UNITY + 64
    re, im = share_of(band.common_re, scale), share_of(band.common_im, scale)
    band.coherence = (re * band.usual_common_re + im * band.usual_common_im) / UNITY
    band.usual_common_re = toward(band.usual_common_re, re, COHERENCE_RATE_Q15)
    band.usual_common_im = toward(band.usual_common_im, im, COHERENCE_RATE_Q15)
    band.common_re = band.common_im = band.common_scale = band.age = 0
    for i in range(2):
        for slot in range(SLOTS - 1, 0, -1):
            sides[i].slots[slot] = sides[i].slots[slot - 1]
        sides[i].slots[0] = 0


def guard(state: Any, band: Any, heard_log2: float, given_log2: float) -> float:
    band.heard_log2 = max(heard_log2, band.heard_log2 - Plan.peak_fall_log2)
    band.given_log2 = max(given_log2, band.given_log2 - Plan.peak_fall_log2)
    excess = band.given_log2 - band.heard_log2
    if excess <= 0:
        band.guarded = 0
        return float(UNITY)
    if excess > OCTAVE and not band.guarded:
        band.guarded = 1
        state.recoveries += 1
    return UNITY * exp2_of(-excess / 2)


def suppression(side: Any, other: Any) -> float:
    return max(UNITY / (1 + exp2_of(other.peak_log2 + LEAKAGE_LOG2 - side.recent_log2)), Plan.least_gain_q15)


def close_band(state: Any, k: int, levels: Any) -> None:
    band, sides, group = state.bands[k], state.sides[2 * k :], Plan.plans[k].group
    if band.balance:
        louder, gain = sides[0 if band.balance > 0 else 1], 1 / (1 << abs(band.balance))
        louder.heard, louder.given = louder.heard * gain**2, louder.given * gain**2
        band.cross_re, band.cross_im = band.cross_re * gain, band.cross_im * gain
    given_log2 = energy_log2(sides[0].given + sides[1].given)
    measure_outputs(band, sides, given_log2)
    guarded = guard(state, band, energy_log2(sides[0].heard + sides[1].heard), given_log2)
    wet = (1 - state.dry / UNITY) * guarded / UNITY
    own_log2 = (energy_log2(sides[0].given), energy_log2(sides[1].given))
    for i in range(2):
        sides[i].recent_log2 = max(own_log2[i], sides[i].recent_log2 - Plan.recent_fall_log2)
        sides[i].peak_log2 = max(own_log2[i], sides[i].peak_log2 - Plan.peak_fall_log2)
        levels[GROUPS * i + group] += root_of(own_log2[i])
    for i in range(2):
        sides[i].gain = wet * suppression(sides[i], sides[1 - i])
        sides[i].heard = sides[i].given = 0
    band.cross_re = band.cross_im = 0


def spread_activity(state: Any) -> None:
    for i in range(2):
        others = own = 0.0
        for k in range(BANDS):
            lead = 2 * newness_of(youth_of(state.sides)) / UNITY if Plan.first_leader <= k <= Plan.last_leader else 0
            others += state.sides[2 * k + i].activity * (1 + lead)
        for k in range(BANDS - 1, -1, -1):
            plan, side = Plan.plans[k], state.sides[2 * k + i]
            own = side.activity + own * plan.say_q16 / 0x10000
            others -= side.activity
            if state.bands[k].age >= plan.gap:
                side.slots[0] += others + own / (1 << plan.follow_shift)


def follow_turns(state: Any) -> None:
    follow_presence(state.envelopes)
    if 3 * state.suspicion < Plan.moved:
        for i in range(2):
            louder = state.envelopes[i].total_log2 - state.envelopes[1 - i].total_log2 > PREVAILING_LOG2
            state.prevalences[i] = toward(state.prevalences[i], UNITY if louder else 0, Plan.prevalence_rate_q15)
    state.together = ramp(min(state.prevalences[0], state.prevalences[1]), OFTEN_Q15 // 2, OFTEN_Q15)


def suspect(state: Any) -> None:
    coherence = 0.0
    for k in range(BANDS):
        coherence += state.bands[k].coherence * Plan.plans[k].watched
    speech = ramp(present_modulation(state.envelopes), LIKELY_SPEECH_LOG2, SURELY_SPEECH_LOG2)
    usual = USUAL_COHERENCE_Q15 + NEW_COHERENCE_Q15 * newness_of(youth_of(state.sides)) / UNITY
    usual += LONE_COHERENCE_Q15 * (1 - state.together / UNITY)
    excess = min(max((coherence / Plan.watched_count - usual) / MOVED_COHERENCE_Q15, -1), 1)
    excess = excess if excess > 0 else excess / 2
    evidence, most = speech * excess, Plan.moved + (Plan.moved >> 1)
    state.suspicion = min(max(state.suspicion + evidence - (UNITY - speech) / 2, 0), most)
    state.forgetting = ramp(state.suspicion, Plan.moved, most) * max(evidence, 0) / UNITY * 0.75
    state.speech_gate *= 1 - max(excess, 0) * (1 - speech / UNITY) * 15 / 16


def rests(state: Any, first: float, second: float, distinct: bool) -> bool:
    state.recent = toward(state.recent, first + second, Plan.recent_rate_q15)
    paused = state.recent <= state.usual / (1 << PAUSE_SHIFT)
    speech, settled = state.speech_gate > UNITY / 2, state.spoken == Plan.settling
    burst = settled and state.recent > state.usual * (1 << BURST_SHIFT)
    if not paused or speech:
        counted = 2 * state.usual + UNITY if burst else state.recent
        state.usual = toward(state.usual, counted, Plan.usual_rate_q15 >> (2 if paused else 0))
    if speech and not paused and not settled:
        state.spoken += 1
    return bool(paused or burst or not distinct or first / 4096 > second or second / 4096 > first)


def weigh(state: Any, first: float, second: float) -> None:
    state.ticks = min(state.ticks + 1, Plan.loudness_ticks)
    for i in range(2):
        state.loudness[i] = toward(state.loudness[i], second if i else first, UNITY // state.ticks)
    wanted = state.wanted_balance
    parity = log2_of(state.loudness[0]) - log2_of(state.loudness[1]) - 2 * OCTAVE * wanted
    early = OCTAVE * max(1 - state.ticks / Plan.settling, 0)
    if state.ticks >= Plan.patience:
        if wanted < MAX_BALANCE and parity > IMBALANCE_LOG2 + (early if wanted >= 0 else 0):
            state.wanted_balance += 1
        elif wanted > -MAX_BALANCE and parity < -IMBALANCE_LOG2 - (early if wanted <= 0 else 0):
            state.wanted_balance -= 1


def make_up(state: Any) -> None:
    missing = min(max(log2_of(state.recent) + KEPT_LOG2 - log2_of(state.recent_given), -OCTAVE), OCTAVE)
    step = missing / 2 * state.speech_gate / UNITY * Plan.make_up_rate_q15 / UNITY
    state.make_up_log2 = min(max(state.make_up_log2 + step, 0), OCTAVE)


def listen(state: Any) -> None:
    levels = local(i32, 2 * GROUPS)
    first = second = given = 0.0
    distinct = False
    for k in range(BANDS):
        plan, band = Plan.plans[k], state.bands[k]
        first += state.sides[2 * k].heard
        second += state.sides[2 * k + 1].heard
        given += state.sides[2 * k].given + state.sides[2 * k + 1].given
        newest = state.history[plan.history_start + 2 * (band.position + plan.size + Plan.delay - 1) :]
        distinct = distinct or distinct_phases(newest[0], newest[1])
        close_band(state, k, levels)
    spread_activity(state)
    for i in range(2):
        follow_envelope(state.envelopes[i], levels[GROUPS * i :])
    state.speech_gate = speech_gate_of(state.envelopes)
    state.recent_given = toward(state.recent_given, given, Plan.recent_rate_q15)
    state.resting = rests(state, first, second, distinct)
    state.forgetting = 0
    if not state.resting:
        follow_turns(state)
        suspect(state)
    if not state.resting and not state.frozen and state.step_q8:
        weigh(state, first, second)
        make_up(state)
