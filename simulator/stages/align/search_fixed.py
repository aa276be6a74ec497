"""The search for the delay: each rise and fall of a band's level in the references recurs in the microphone."""

from ....core.language.functions import out_of_line
from ....core.language.integers import FINE_BITS, REFERENCES, SCALED, i16, i32, i64
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import clamp, clear, divide, local, power
from ....designer.design import TICK
from ....designer.stages import align as c
from ....designer.stages.align import GROUPS, Plan, State
from ..kernels import add_real, log2_of

NOT_FOUND = -(1 << 30)


def band_power(total: i64, block: Subbands, k: i32) -> i64:
    for n in range(block.count[k]):
        x = block.samples[k][n]
        total = total + (power(x.re, x.im) >> 2 * block.exponents[n]) if SCALED else add_real(total, x, x)
    return total


@out_of_line
def add_powers(state: State, channels: Array[Subbands], references: Array[Subbands]) -> None:
    for group in range(GROUPS):
        for k in range(Plan.group_starts[group], Plan.group_starts[group + 1]):
            state.counts[group] += channels[0].count[k]
            state.powers[group] = band_power(state.powers[group], channels[0], k)
            for r in range(REFERENCES):
                state.powers[GROUPS + group] = band_power(state.powers[GROUPS + group], references[r], k)


def forget(state: State) -> None:
    clear(state.rises, len(state.rises))
    clear(state.scores, len(state.scores))
    state.variance_q8 = state.heard = state.steady = 0


def end_frame(state: State, rises: Array[i16]) -> None:
    """How far each group's level has risen over its recent one, beyond what all have in common. Syllables rise alike
    in all groups, and would match another talker's by chance, so of that only a sudden change counts."""
    groups = 0
    for group in range(GROUPS):
        count = state.counts[group]
        count_log2 = log2_of(count << FINE_BITS)
        for index in range(group, 2 * GROUPS, GROUPS):
            if count:
                level_q4 = (log2_of(i64(state.powers[index]) + (c.FLOOR * count << FINE_BITS)) - count_log2) >> 12
                rise_q4 = level_q4 - state.levels[index]
                state.levels[index] = level_q4 - divide(rise_q4, 4)
                rises[index] = rise_q4
            state.powers[index] = 0
        groups += count > 0
    for side in range(0, 2 * GROUPS, GROUPS):
        total_q4 = 0
        for group in range(GROUPS):
            total_q4 += rises[side + group]
        common_q4 = divide(total_q4, max(groups, 1))
        sudden_q4 = divide((common_q4 - state.common_rises[side // GROUPS]) * c.SUDDEN_Q4, 16)
        state.common_rises[side // GROUPS] = common_q4
        for group in range(GROUPS):
            if state.counts[group]:
                rises[side + group] = clamp(rises[side + group] - common_q4 + sudden_q4, -c.MAX_RISE_Q4, c.MAX_RISE_Q4)
    clear(state.counts, GROUPS)


def add_score(state: State, lag: i32, older: Array[i16], newer: Array[i16]) -> i32:
    """Also keeps `older` as this lag's. Returns the square of what the score has gained."""
    row = state.rises[lag * GROUPS :]
    product = 0
    for group in range(GROUPS):
        rise = older[group]
        row[group] = rise
        product += rise * newer[group]
    state.scores[lag] += product - (state.scores[lag] >> c.SCORE_SHIFT)
    return (product * product) >> 8


def correlate(state: State, rises: Array[i16], base: i32) -> None:
    """The references are seen after their delay, lag `base`, so for a shorter one the microphone comes first."""
    squares = 0
    for lag in range(base):
        squares += add_score(state, lag, state.rises[(lag + 1) * GROUPS :], rises[GROUPS:])
    for lag in range(Plan.lags - 1, base, -1):
        if lag > base + 1:
            squares += add_score(state, lag, state.rises[(lag - 1) * GROUPS :], rises)
        else:
            squares += add_score(state, lag, state.last_rises, rises)
    squares += add_score(state, base, rises, rises[GROUPS:])
    for group in range(GROUPS):
        state.last_rises[group] = rises[GROUPS + group]
    state.variance_q8 += divide(squares, Plan.lags) - (state.variance_q8 >> c.SCORE_SHIFT - 1)


def steady_peak(state: State) -> i32:
    """The lag of a clear peak that has stayed put, or -1."""
    peak = 0
    for lag in range(Plan.lags):
        if state.scores[lag] > state.scores[peak]:
            peak = lag
    top = state.scores[peak]
    distinct = top > 0 and (i64(top) * top) >> 8 > i64(state.variance_q8 + c.MIN_VARIANCE_Q8) * c.CHANCE
    # A peak that falls between two lags shares its score among them.
    whole = top + max(state.scores[peak - 1] if peak else 0, state.scores[peak + 1] if peak + 1 < Plan.lags else 0, 0)
    for lag in range(Plan.lags - 1 if distinct else 0):
        rival = max(state.scores[lag], 0) + max(state.scores[lag + 1], 0)
        if min(abs(lag - peak), abs(lag + 1 - peak)) > c.NEAR_LAGS and rival * c.LEAD_Q4 > whole << 4:
            distinct = False
    if distinct and abs(peak - state.candidate) <= 1:
        state.steady = min(state.steady + 1, c.STEADY_FRAMES)
    else:
        state.steady = 0
        state.candidate = peak
    return peak if state.steady == c.STEADY_FRAMES else -1


@out_of_line
def search(state: State) -> i32:
    """Ends a frame. Returns the samples by which the echo follows the delayed references, or NOT_FOUND."""
    frame = Plan.frame_ticks * TICK
    rises = local(i16, 2 * GROUPS)
    end_frame(state, rises)
    for group in range(GROUPS):
        if abs(rises[GROUPS + group]) > c.MAX_RISE_Q4 >> 2:
            state.heard = Plan.lags
    if state.heard == 0:
        return NOT_FOUND
    state.heard -= 1
    base = divide(state.delay + (frame >> 1), frame)
    if base != state.base:
        state.base = base
        forget(state)
    correlate(state, rises, base)
    peak = steady_peak(state)
    if peak < 0:
        return NOT_FOUND
    offset_q4 = 0
    if peak > 0 and peak < Plan.lags - 1:
        before, after = state.scores[peak - 1], state.scores[peak + 1]
        offset_q4 = divide((after - before) * 8, 2 * state.scores[peak] - before - after + 1)
    return (peak - base) * frame + ((offset_q4 * frame) >> 4)
