"""The suppressor's control update in float."""

import math
from typing import Any

from ....core.language.integers import BANDS
from ....core.language.vocabulary import OCTAVE, local
from ....designer.stages import suppress as c
from ....designer.stages import suppress_model as m
from ....designer.stages.suppress import Plan
from ..floats import exp2_of
from .control_fixed import LEAST_LEAK_LOG2, LEAST_NOISE_LOG2, MOST_LEAK_LOG2, MOST_NOISE_LOG2, SUM_TO_LOG2_SHIFT
from .network_fixed import ONE
from .network_reference import infer, tanh_q15


def track_noise(band: Any, starting: bool, new_window: bool) -> None:
    band.smooth_level += (band.level - band.smooth_level) / (1 << m.SMOOTH_SHIFT)
    if starting:
        band.least = band.last_least = band.noise = band.smooth_level
    band.least = min(band.least, band.smooth_level)
    floor = min(band.least, band.last_least)
    if new_window:
        band.last_least = band.least
        band.least = band.smooth_level
    if band.smooth_level < 2 * floor:
        band.noise += (band.smooth_level - band.noise) / (1 << m.NOISE_SHIFT)
    band.noise = min(max(band.noise, floor), 2 * floor)


def level_log2(total_q12: float, offset: float) -> float:
    return math.log2(total_q12 / (1 << (12 + c.LEVEL_BITS)) + offset)


def loudness_of(total_q12: float) -> float:
    return (level_log2(total_q12 / (1 << c.LOUDNESS_SHIFT), 0.25) + c.LEVEL_BITS) * ONE


def feature(value: float) -> float:
    return min(max(value * (1 << c.ACTIVATION_BITS), -0x8000), 0x7FFF)


def describe(state: Any) -> float:
    first = 0
    all_level = all_noise = all_reference = 0.0
    for group in range(m.GROUPS):
        level = noise = estimate = microphone = reference = 0.0
        for index in range(first, Plan.group_ends[group]):
            overlap = Plan.overlaps[index]
            level += state.bands[overlap.band].level * overlap.heard_q12
            noise += state.bands[overlap.band].noise * overlap.heard_q12
            if Plan.far_end:
                far = state.far_bands[overlap.band]
                estimate += far.estimate_level * overlap.heard_q12
                microphone += far.microphone_level * overlap.heard_q12
                reference += far.reference_level * overlap.heard_q12
        all_level += level
        all_noise += noise
        all_reference += reference
        own = level_log2(level, 0.5)
        state.features[group] = feature((own - 5) / 2)
        state.features[m.GROUPS + group] = feature(own - level_log2(noise, 0.5))
        if Plan.far_end:
            state.features[2 * m.GROUPS + group] = feature(level_log2(level + estimate, 0.5) - own)
            state.features[3 * m.GROUPS + group] = feature(level_log2(microphone, 0.5) - own)
            state.features[4 * m.GROUPS + group] = feature(level_log2(reference, 4.0) / 2 - 1)
        first = Plan.group_ends[group]
    loudness_log2 = loudness_of(all_level)
    state.noise_log2 = min(state.noise_log2 + c.NOISE_STEP_LOG2, loudness_of(all_noise))
    if Plan.far_end:
        state.played_log2 = max(state.played_log2 - c.PLAYED_STEP_LOG2, loudness_of(all_reference))
    if all_level > 0:
        state.age = min(state.age + 1, m.START_UPDATES)
    return loudness_log2


def probability_q15(total: float) -> float:
    return (tanh_q15(total) + c.UNITY_Q15) / 2


def keep_background(state: Any, band: Any, far: Any, comfort_q16: int) -> None:
    noise = band.noise
    move = (noise - far.background) / (1 << m.NOISE_SHIFT)
    if state.age < m.START_UPDATES or noise < 1:
        move = noise - far.background
    elif 4 * state.echo_presence_q15 > c.UNITY_Q15:
        move = min(move, far.background // (1 << c.BACKGROUND_RISE_SHIFT) + 1)
    far.background = min(far.background + move, 1.5 * noise)
    left = min(max(band.gain_q15, state.floor_q15) / Plan.noise_gain_q15, 1)
    far.comfort_q4 = min(far.background * comfort_q16 / (1 << 16), c.MAX_COMFORT_Q4) * (1 - left * left)


def follow_background(state: Any) -> None:
    starting, new_window = state.age < m.START_UPDATES, state.window == Plan.window_updates - 1
    for k in range(BANDS):
        track_noise(state.bands[k], starting, new_window)
        if Plan.far_end:
            keep_background(state, state.bands[k], state.far_bands[k], Plan.plans[k].comfort_q16)
    state.window = 0 if new_window else state.window + 1


def judge_room(state: Any, loudness_log2: float) -> None:
    if state.voice_activity_q15 > c.SURE_TALK_Q15:
        gap = loudness_log2 - state.talker_log2
        state.talker_log2 += gap / (1 << (c.TALKER_RISE_SHIFT if gap > 0 else c.TALKER_FALL_SHIFT))
    elif state.voice_activity_q15 < c.PAUSE_Q15:
        excess = loudness_log2 - state.room_log2
        state.room_log2 += min(max(excess, -c.ROOM_STEP_LOG2 / 2), c.ROOM_STEP_LOG2, (excess + 2 * ONE) / 4)
    lead_log2 = state.talker_log2 - max(state.room_log2, state.noise_log2 - c.ROOM_RANGE_LOG2)
    clean = min(max((lead_log2 - c.CLEAN_LOG2) / ONE, 0), 1)
    state.clean_q15 = 0.0 if state.played_log2 > c.SILENCE_LOG2 else clean * c.UNITY_Q15


def steer(state: Any, outputs: Any, pause: bool) -> None:
    targets, factors, leaks = outputs, outputs[m.GROUPS :], outputs[2 * m.GROUPS :]
    for group in range(m.GROUPS):
        targets[group] = max(probability_q15(targets[group]), state.clean_q15)
        factors[group] = exp2_of(min(max(factors[group] / (1 << SUM_TO_LOG2_SHIFT), LEAST_NOISE_LOG2), MOST_NOISE_LOG2))
        factors[group] += (c.CLEAN_NOISE_FACTOR * pause - factors[group]) * state.clean_q15 / c.UNITY_Q15
        leak_log2 = leaks[group] / (1 << SUM_TO_LOG2_SHIFT) + m.LEAK_OFFSET_OCTAVES * OCTAVE
        leaks[group] = exp2_of(min(max(leak_log2, LEAST_LEAK_LOG2), MOST_LEAK_LOG2)) * Plan.takes_echo
    first = 0
    for k in range(BANDS):
        band, plan = state.bands[k], Plan.plans[k]
        target = factor = leak = 0.0
        for index in range(first, plan.overlaps_end):
            group, share = Plan.overlaps[index].group, Plan.overlaps[index].led_q12 / (1 << 12)
            target += targets[group] * share
            factor += factors[group] * share
            leak += leaks[group] * share
        first = plan.overlaps_end
        band.target_q15 = target
        band.masker = band.noise * factor
        if Plan.far_end:
            state.far_bands[k].leak_q11 = leak * (1 << c.LEAK_BITS)


def control_update(state: Any) -> None:
    outputs = local(float, m.OUTPUTS)
    loudness_log2 = describe(state)
    infer(state, outputs)
    state.voice_activity_q15 = probability_q15(outputs[m.VOICE])
    if Plan.far_end:
        fading = state.echo_presence_q15 * (1 - 1 / (1 << c.HOLD_SHIFT))
        state.echo_presence_q15 = max(
            probability_q15(outputs[m.ECHO]) if state.played_log2 > c.SILENCE_LOG2 else 0.0, fading
        )
        absence = min(max(1.25 - 4 * state.echo_presence_q15 / c.UNITY_Q15, 0), 1)
        state.floor_q15 = max(Plan.noise_gain_q15 * absence, Plan.least_gain_q15)
    judge_room(state, loudness_log2)
    quiet = state.voice_activity_q15 < c.PAUSE_Q15 and loudness_log2 < state.talker_log2 - c.CLEAN_LOG2
    steer(state, outputs, quiet or loudness_log2 < state.room_log2 + c.ROOM_RANGE_LOG2)
