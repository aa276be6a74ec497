"""The suppressor's network: a hidden layer that sees the newest features, and a gated memory and slow features
one update behind it.

Scaling and overflow. Activations are Q12 in 16 bits and weights Q7 in 8, so no row's sum can pass 2^30.
"""

from collections.abc import Sequence

from ....core.language.functions import kernel, out_of_line
from ....core.language.integers import Size, i16, i32, u32
from ....core.language.records import Array
from ....core.language.vocabulary import clamp, copy, local, round_shift
from ....designer.stages import suppress as c
from ....designer.stages import suppress_model as m
from ....designer.stages.suppress import Plan, State

UNITS_A_SLICE = m.MEMORY // c.GATE_SLICES
ROWS_A_SLICE = m.HIDDEN // c.CONTEXT_SLICES
GATE_COLUMNS = m.HIDDEN + m.MEMORY
ONE = 1 << c.ACTIVATION_BITS
TAIL_FALL, PEAK_FALL, LEAST_PLAYING, PLAYING_RANGE, COUPLING_FALL, COUPLING_RISE = (
    round(value * ONE) for value in (m.TAIL_FALL, m.PEAK_FALL, *m.PLAYING, *m.COUPLING_STEPS)
)
TANH_END = c.TANH_RANGE << c.SUM_BITS
TANH_SHIFT = c.SUM_BITS - c.TANH_STEP_BITS


@kernel("dense")
def add_products(sums: Array[i32], rows: Size, weights: Sequence[u32], x: Array[i16], columns: Size) -> None:
    """Adds a matrix times x to `sums`. A word has two columns of two rows: each signed half is the first row's weight
    plus 256 times the second's. `rows` is even, `columns` a multiple of 8, and x starts at a word."""
    words = columns >> 1
    for pair in range(rows >> 1):
        first, second = 0, 0
        for n in range(words):
            # With 128 added to each weight, the four are plain bytes.
            word = weights[pair * words + n]
            low, high = (i32(word & 0xFFFF) + 0x8080) & 0xFFFF, (i32(word >> 16) + 0x8080) & 0xFFFF
            first += ((low & 0xFF) - 128) * x[2 * n] + ((high & 0xFF) - 128) * x[2 * n + 1]
            second += ((low >> 8) - 128) * x[2 * n] + ((high >> 8) - 128) * x[2 * n + 1]
        sums[2 * pair] += first
        sums[2 * pair + 1] += second


def tanh_q15(total: i32) -> i32:
    position = clamp(total, -TANH_END, TANH_END - 1) + TANH_END
    below, above = Plan.tanh_q15[position >> TANH_SHIFT], Plan.tanh_q15[(position >> TANH_SHIFT) + 1]
    return below + (((above - below) * (position & ((1 << TANH_SHIFT) - 1))) >> TANH_SHIFT)


def direct(weights: Sequence[i16], x: Array[i16], slow: Array[i16]) -> i32:
    """A sum over one group's features, which lie a row of groups apart."""
    total = weights[0] * x[0] + weights[1] * x[m.GROUPS] + weights[Plan.fresh_count] * slow[0]
    if Plan.far_end:
        total += weights[2] * x[2 * m.GROUPS] + weights[3] * x[3 * m.GROUPS] + weights[4] * x[4 * m.GROUPS]
        total += weights[6] * slow[m.GROUPS] + weights[7] * slow[2 * m.GROUPS] + weights[8] * slow[3 * m.GROUPS]
    return total


@out_of_line
def infer(state: State, outputs: Array[i32]) -> None:
    """From the features to the outputs' sums."""
    add_products(state.context, m.HIDDEN, Plan.input_weights, state.features, Plan.fresh_count * m.GROUPS)
    for row in range(m.HIDDEN):
        state.activations[row] = clamp(round_shift(state.context[row], m.WEIGHT_BITS), 0, 0x7FFF)
    outputs[m.VOICE], outputs[m.ECHO] = Plan.output_biases[m.VOICE], Plan.output_biases[m.ECHO]
    for group in range(m.GROUPS):
        x, slow = state.features[group:], state.activations[c.SLOW + group :]
        for control in range(m.CONTROLS):
            row = control * m.GROUPS + group
            weights = Plan.direct_weights[(group * m.CONTROLS + control) * (Plan.fresh_count + Plan.slow_count) :]
            outputs[row] = Plan.output_biases[row] + direct(weights, x, slow)
    add_products(outputs, m.OUTPUTS, Plan.output_weights, state.activations, m.HIDDEN)


@out_of_line
def remember(state: State, first: i32) -> None:
    """Moves one slice of the memory's units towards their candidates, each as far as its gate says."""
    sums = local(i32, 2 * UNITS_A_SLICE)
    copy(sums, Plan.gate_biases[2 * first :], 2 * UNITS_A_SLICE)
    weights = Plan.gate_weights[first * (GATE_COLUMNS // 2) :]
    add_products(sums, 2 * UNITS_A_SLICE, weights, state.activations, GATE_COLUMNS)
    for unit in range(UNITS_A_SLICE):
        gate_q14 = (tanh_q15(sums[2 * unit]) + c.UNITY_Q15) >> 2
        gap = tanh_q15(sums[2 * unit + 1]) - state.memory_q15[first + unit]
        state.memory_q15[first + unit] += round_shift(gap * gate_q14, 14)


@out_of_line
def follow_features(state: State) -> None:
    """Moves the slow features on, and takes over the new memory."""
    for unit in range(m.MEMORY):
        state.activations[m.HIDDEN + unit] = round_shift(i32(state.memory_q15[unit]), 15 - c.ACTIVATION_BITS)
    for group in range(m.GROUPS):
        level, slow = state.features[group], state.activations[c.SLOW + group :]
        rise = level - slow[0]
        slow[0] += round_shift(rise, m.MEAN_SHIFT)
        if Plan.far_end:
            reference, played = state.features[4 * m.GROUPS + group], state.played[2 * group :]
            played_rise = reference - played[0]
            played[0] += round_shift(played_rise, m.MEAN_SHIFT)
            played[1] = max(reference, played[1] - PEAK_FALL)
            tail = max(reference, slow[m.GROUPS] - TAIL_FALL)
            slow[m.GROUPS] = tail
            if tail > max(LEAST_PLAYING, played[1] - PLAYING_RANGE):
                gap = max(level - tail, -0x7FFF) - slow[2 * m.GROUPS]
                slow[2 * m.GROUPS] += clamp(round_shift(gap, m.COUPLING_SHIFT), COUPLING_FALL, COUPLING_RISE)
            together = clamp(rise, -ONE // 2, ONE // 2) * clamp(played_rise, -ONE // 2, ONE // 2)
            change = (together >> (c.ACTIVATION_BITS - 4)) - slow[3 * m.GROUPS]
            slow[3 * m.GROUPS] += round_shift(change, m.CORRELATION_SHIFT)


@out_of_line
def recall(state: State, first: i32) -> None:
    """Works out one slice of the context."""
    columns = m.MEMORY + Plan.slow_count * m.GROUPS
    weights = Plan.context_weights[first * (columns >> 2) :]
    copy(state.context[first:], Plan.hidden_biases[first:], ROWS_A_SLICE)
    add_products(state.context[first:], ROWS_A_SLICE, weights, state.activations[m.HIDDEN :], columns)


def catch_up(state: State, due: i32) -> None:
    for part in range(state.slices, due):
        if part < c.GATE_SLICES:
            remember(state, part * UNITS_A_SLICE)
        elif part == c.GATE_SLICES:
            follow_features(state)
        else:
            recall(state, (part - c.GATE_SLICES - 1) * ROWS_A_SLICE)
    state.slices = due
