"""The suppressor's control update: from the bands' levels through the network to each band's controls."""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, i32, i64, u32
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, clamp, exp2_q16, local, log2_q16
from ....designer.stages import suppress as c
from ....designer.stages import suppress_model as m
from ....designer.stages.suppress import Band, FarBand, Plan, State
from .network_fixed import ONE, infer, tanh_q15

LEAST_NOISE_LOG2, MOST_NOISE_LOG2 = (octaves * OCTAVE for octaves in m.NOISE_OCTAVES)
LEAST_LEAK_LOG2, MOST_LEAK_LOG2 = (octaves * OCTAVE for octaves in m.LEAK_OCTAVES)
SUM_TO_LOG2_SHIFT = c.SUM_BITS - 1 - 16
"""An output counts double."""
HALF_LSB = 1 << (c.LEVEL_BITS - 1)


def track_noise(band: Band, starting: bool, new_window: bool) -> None:
    """The mean level while it is near its recent least."""
    smooth = band.smooth_level + ((band.level - band.smooth_level) >> m.SMOOTH_SHIFT)
    band.smooth_level = smooth
    if starting:
        band.least = band.last_least = band.noise = smooth
    least = min(band.least, smooth)
    floor = min(least, band.last_least)
    if new_window:
        band.last_least = least
        least = smooth
    band.least = least
    noise = band.noise
    if smooth < 2 * floor:
        noise += (smooth - noise + (1 << (m.NOISE_SHIFT - 1))) >> m.NOISE_SHIFT
    band.noise = clamp(noise, floor, 2 * floor)


def level_log2(total_q12: i64, offset: i32) -> i32:
    """Of a group's level, in the features' format."""
    return log2_q16(u32((total_q12 >> 12) + offset)) >> (16 - c.ACTIVATION_BITS)


def loudness_of(total_q12: i64) -> i32:
    return level_log2(total_q12 >> c.LOUDNESS_SHIFT, HALF_LSB // 2)


def feature(value: i32) -> i32:
    return clamp(value, -0x8000, 0x7FFF)


@out_of_line
def describe(state: State) -> i32:
    """Writes the features, follows the slow loudnesses, and returns the logarithm of the input's."""
    first = 0
    all_level: i64 = 0
    all_noise: i64 = 0
    all_reference: i64 = 0
    for group in range(m.GROUPS):
        level: i64 = 0
        noise: i64 = 0
        for index in range(first, Plan.group_ends[group]):
            overlap = Plan.overlaps[index]
            level += i64(state.bands[overlap.band].level) * overlap.heard_q12
            noise += i64(state.bands[overlap.band].noise) * overlap.heard_q12
        all_level += level
        all_noise += noise
        own = level_log2(level, HALF_LSB)
        features = state.features[group:]
        features[0] = feature((own - ((c.LEVEL_BITS + 5) << c.ACTIVATION_BITS)) >> 1)
        features[m.GROUPS] = feature(own - level_log2(noise, HALF_LSB))
        if Plan.far_end:
            microphone: i64 = 0
            reference: i64 = 0
            for index in range(first, Plan.group_ends[group]):
                far, heard_q12 = state.far_bands[Plan.overlaps[index].band], Plan.overlaps[index].heard_q12
                level += i64(far.estimate_level) * heard_q12
                microphone += i64(far.microphone_level) * heard_q12
                reference += i64(far.reference_level) * heard_q12
            all_reference += reference
            features[2 * m.GROUPS] = feature(level_log2(level, HALF_LSB) - own)
            features[3 * m.GROUPS] = feature(level_log2(microphone, HALF_LSB) - own)
            played = level_log2(reference, 8 * HALF_LSB) - ((c.LEVEL_BITS + 2) << c.ACTIVATION_BITS)
            features[4 * m.GROUPS] = feature(played >> 1)
        first = Plan.group_ends[group]
    loudness_log2 = loudness_of(all_level)
    state.noise_log2 = min(state.noise_log2 + c.NOISE_STEP_LOG2, loudness_of(all_noise))
    if Plan.far_end:
        state.played_log2 = max(state.played_log2 - c.PLAYED_STEP_LOG2, loudness_of(all_reference))
    if all_level > 0:
        state.age = min(state.age + 1, m.START_UPDATES)
    return loudness_log2


def probability_q15(total: i32) -> i32:
    return (tanh_q15(total) + c.UNITY_Q15) >> 1


def keep_background(state: State, band: Band, far: FarBand, comfort_q16: i32) -> None:
    """Echo that never pauses lifts the noise's estimate, so the comfort noise is slow to follow it up."""
    noise = band.noise
    move = (noise - far.background + (1 << (m.NOISE_SHIFT - 1))) >> m.NOISE_SHIFT
    if state.age < m.START_UPDATES or noise == 0:
        move = noise - far.background
    elif 4 * state.echo_presence_q15 > c.UNITY_Q15:
        move = min(move, (far.background >> c.BACKGROUND_RISE_SHIFT) + 1)
    far.background = min(far.background + move, noise + (noise >> 1))
    # Comfort noise makes up for as much of the background as the gain takes past noise_db.
    left_q15 = (clamp(band.gain_q15, state.floor_q15, Plan.noise_gain_q15) * Plan.noise_gain_inverse_q15) >> 15
    full_q4 = i32((i64(far.background) * comfort_q16) >> 16)
    far.comfort_q4 = (min(full_q4, c.MAX_COMFORT_Q4) * ((1 << 14) - ((left_q15 * left_q15) >> 16))) >> 14


@out_of_line
def follow_background(state: State) -> None:
    """At the start of a period, which has less to do than its end."""
    starting, new_window = state.age < m.START_UPDATES, state.window == Plan.window_updates - 1
    for k in range(BANDS):
        track_noise(state.bands[k], starting, new_window)
        if Plan.far_end:
            keep_background(state, state.bands[k], state.far_bands[k], Plan.plans[k].comfort_q16)
    state.window = 0 if new_window else state.window + 1


def judge_room(state: State, loudness_log2: i32) -> None:
    """A talker far above the room needs no help, whatever the network makes of the voice. The room's loudness is that
    which a third of the time without voice exceeds, so clatter counts too. Once the far end has played, any
    sound could be echo."""
    if state.voice_activity_q15 > c.SURE_TALK_Q15:
        gap = loudness_log2 - state.talker_log2
        state.talker_log2 += gap >> c.TALKER_RISE_SHIFT if gap > 0 else gap >> c.TALKER_FALL_SHIFT
    elif state.voice_activity_q15 < c.PAUSE_Q15:
        excess = loudness_log2 - state.room_log2
        state.room_log2 += min(clamp(excess, -c.ROOM_STEP_LOG2 // 2, c.ROOM_STEP_LOG2), (excess + 2 * ONE) >> 2)
    lead_log2 = state.talker_log2 - max(state.room_log2, state.noise_log2 - c.ROOM_RANGE_LOG2)
    clean_q15 = clamp(lead_log2 - c.CLEAN_LOG2, 0, ONE) << (15 - c.ACTIVATION_BITS)
    state.clean_q15 = 0 if state.played_log2 > c.SILENCE_LOG2 else clean_q15


@out_of_line
def steer(state: State, outputs: Array[i32], pause: bool) -> None:
    """Turns the outputs into the groups' controls, and those into the bands'."""
    targets, factors, leaks = outputs, outputs[m.GROUPS :], outputs[2 * m.GROUPS :]
    clean_factor = c.CLEAN_NOISE_FACTOR << c.NOISE_FACTOR_BITS if pause else 0
    for group in range(m.GROUPS):
        targets[group] = max(probability_q15(targets[group]), state.clean_q15)
        factor_log2 = clamp(factors[group] >> SUM_TO_LOG2_SHIFT, LEAST_NOISE_LOG2, MOST_NOISE_LOG2)
        factors[group] = exp2_q16(factor_log2 + c.NOISE_FACTOR_BITS * OCTAVE)
        factors[group] += ((clean_factor - factors[group]) * state.clean_q15) >> 15
        if Plan.takes_echo:
            leak_log2 = (leaks[group] >> SUM_TO_LOG2_SHIFT) + m.LEAK_OFFSET_OCTAVES * OCTAVE
            leaks[group] = exp2_q16(clamp(leak_log2, LEAST_LEAK_LOG2, MOST_LEAK_LOG2) + c.LEAK_BITS * OCTAVE)
    first = 0
    for k in range(BANDS):
        band, plan = state.bands[k], Plan.plans[k]
        target, factor, leak = 0, 0, 0
        for index in range(first, plan.overlaps_end):
            overlap = Plan.overlaps[index]
            target += targets[overlap.group] * overlap.led_q12
            factor += factors[overlap.group] * overlap.led_q12
            if Plan.takes_echo:
                leak += leaks[overlap.group] * overlap.led_q12
        first = plan.overlaps_end
        band.target_q15 = target >> 12
        band.masker = (i64(band.noise) * (factor >> 12)) >> c.NOISE_FACTOR_BITS
        if Plan.far_end:
            state.far_bands[k].leak_q11 = leak >> 12


def control_update(state: State) -> None:
    outputs = local(i32, m.OUTPUTS)
    loudness_log2 = describe(state)
    infer(state, outputs)
    state.voice_activity_q15 = probability_q15(outputs[m.VOICE])
    if Plan.far_end:
        # The room's own noise is the best background, so the floor gives way to comfort noise only during echo.
        fading = state.echo_presence_q15 - (state.echo_presence_q15 >> c.HOLD_SHIFT)
        state.echo_presence_q15 = max(
            probability_q15(outputs[m.ECHO]) if state.played_log2 > c.SILENCE_LOG2 else 0, fading
        )
        absence_q15 = clamp(5 * c.UNITY_Q15 // 4 - 4 * state.echo_presence_q15, 0, c.UNITY_Q15)
        state.floor_q15 = max((Plan.noise_gain_q15 * absence_q15) >> 15, Plan.least_gain_q15)
    judge_room(state, loudness_log2)
    quiet = state.voice_activity_q15 < c.PAUSE_Q15 and loudness_log2 < state.talker_log2 - c.CLEAN_LOG2
    steer(state, outputs, quiet or loudness_log2 < state.room_log2 + c.ROOM_RANGE_LOG2)
