"""The suppressor's network in float, with the stored weights."""

import math
from typing import Any

from ....core.language.vocabulary import local
from ....designer.stages import suppress as c
from ....designer.stages import suppress_model as m
from ....designer.stages.suppress import Plan
from .network_fixed import (
    COUPLING_FALL,
    COUPLING_RISE,
    GATE_COLUMNS,
    LEAST_PLAYING,
    ONE,
    PEAK_FALL,
    PLAYING_RANGE,
    ROWS_A_SLICE,
    TAIL_FALL,
    UNITS_A_SLICE,
)


def add_products(sums: Any, rows: int, weights: Any, x: Any, columns: int) -> None:
    words = columns >> 1
    for pair in range(rows >> 1):
        first, second = 0.0, 0.0
        for n in range(words):
            word = weights[pair * words + n]
            low, high = (word + 0x8080) & 0xFFFF, ((word >> 16) + 0x8080) & 0xFFFF
            first += ((low & 0xFF) - 128) * x[2 * n] + ((high & 0xFF) - 128) * x[2 * n + 1]
            second += ((low >> 8) - 128) * x[2 * n] + ((high >> 8) - 128) * x[2 * n + 1]
        sums[2 * pair] += first
        sums[2 * pair + 1] += second


def tanh_q15(total: float) -> float:
    return math.tanh(total / (1 << c.SUM_BITS)) * c.UNITY_Q15


def infer(state: Any, outputs: Any) -> None:
    add_products(state.context, m.HIDDEN, Plan.input_weights, state.features, Plan.fresh_count * m.GROUPS)
    for row in range(m.HIDDEN):
        state.activations[row] = min(max(state.context[row] / (1 << m.WEIGHT_BITS), 0), 0x7FFF)
    for row in range(m.OUTPUTS):
        outputs[row] = Plan.output_biases[row]
    for group in range(m.GROUPS):
        for control in range(m.CONTROLS):
            weights = Plan.direct_weights[(group * m.CONTROLS + control) * (Plan.fresh_count + Plan.slow_count) :]
            for feature in range(Plan.fresh_count):
                outputs[control * m.GROUPS + group] += weights[feature] * state.features[feature * m.GROUPS + group]
            for feature in range(Plan.slow_count):
                slow = state.activations[c.SLOW + feature * m.GROUPS + group]
                outputs[control * m.GROUPS + group] += weights[Plan.fresh_count + feature] * slow
    add_products(outputs, m.OUTPUTS, Plan.output_weights, state.activations, m.HIDDEN)


def remember(state: Any, first: int) -> None:
    sums = local(float, 2 * UNITS_A_SLICE)
    for row in range(2 * UNITS_A_SLICE):
        sums[row] = Plan.gate_biases[2 * first + row]
    weights = Plan.gate_weights[first * (GATE_COLUMNS // 2) :]
    add_products(sums, 2 * UNITS_A_SLICE, weights, state.activations, GATE_COLUMNS)
    for unit in range(UNITS_A_SLICE):
        gate = (tanh_q15(sums[2 * unit]) / c.UNITY_Q15 + 1) / 2
        state.memory_q15[first + unit] += (tanh_q15(sums[2 * unit + 1]) - state.memory_q15[first + unit]) * gate


def follow_features(state: Any) -> None:
    for unit in range(m.MEMORY):
        state.activations[m.HIDDEN + unit] = state.memory_q15[unit] / (1 << (15 - c.ACTIVATION_BITS))
    for group in range(m.GROUPS):
        level, slow = state.features[group], state.activations[c.SLOW + group :]
        rise = level - slow[0]
        slow[0] += rise / (1 << m.MEAN_SHIFT)
        if Plan.far_end:
            reference, played = state.features[4 * m.GROUPS + group], state.played[2 * group :]
            played_rise = reference - played[0]
            played[0] += played_rise / (1 << m.MEAN_SHIFT)
            played[1] = max(reference, played[1] - PEAK_FALL)
            tail = max(reference, slow[m.GROUPS] - TAIL_FALL)
            slow[m.GROUPS] = tail
            if tail > max(LEAST_PLAYING, played[1] - PLAYING_RANGE):
                gap = max(level - tail, -0x7FFF) - slow[2 * m.GROUPS]
                slow[2 * m.GROUPS] += min(max(gap / (1 << m.COUPLING_SHIFT), COUPLING_FALL), COUPLING_RISE)
            together = min(max(rise, -ONE / 2), ONE / 2) * min(max(played_rise, -ONE / 2), ONE / 2)
            change = 16 * together / ONE - slow[3 * m.GROUPS]
            slow[3 * m.GROUPS] += change / (1 << m.CORRELATION_SHIFT)


def recall(state: Any, first: int) -> None:
    columns = m.MEMORY + Plan.slow_count * m.GROUPS
    weights = Plan.context_weights[first * (columns >> 2) :]
    for row in range(first, first + ROWS_A_SLICE):
        state.context[row] = Plan.hidden_biases[row]
    add_products(state.context[first:], ROWS_A_SLICE, weights, state.activations[m.HIDDEN :], columns)


def catch_up(state: Any, due: int) -> None:
    for part in range(state.slices, due):
        if part < c.GATE_SLICES:
            remember(state, part * UNITS_A_SLICE)
        elif part == c.GATE_SLICES:
            follow_features(state)
        else:
            recall(state, (part - c.GATE_SLICES - 1) * ROWS_A_SLICE)
    state.slices = due
