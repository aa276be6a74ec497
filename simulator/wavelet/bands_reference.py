"""What `wavelet-ica` does in each band, in float. `bands_fixed.py` says what each function is for.

State is on the integers' scale, so that either form can take over the other's.
"""

import math
from typing import Any

from ...core.language.integers import BANDS, CHANNELS, i32
from ...core.language.vocabulary import OCTAVE, bit_length, local
from ...designer.wavelet import state as c
from ...designer.wavelet.state import Plan
from ..stages.floats import exp2_of, log2_of
from . import matrices as m
from .matrices import trace
from .rules_reference import ROW, cumulant_step, form, gradient_step, joint_block, joint_step, lagged_step, unit_row
from .whiteness import all_floor, kurtosis_of

_NOISE_SCALE = 1 << 16


def scaled_dot(a: Any, b: Any, size: int, shift: int) -> float:
    total = 0.0
    for n in range(size):
        total += a[n] * b[n]
    return total / (1 << shift)


def mix(matrix: Any, x: Any, size: int, y: Any) -> None:
    for n in range(size):
        for i in range(CHANNELS):
            total = 0.0
            for a in range(CHANNELS):
                total += matrix[i * CHANNELS + a] * x[a * Plan.input_stride + n]
            y[i * Plan.output_stride + 2 * n] = total / ROW


def diffuseness(covariance: Any, chance: float) -> float:
    coherence = 0.0
    for entry in range(CHANNELS, Plan.entries):
        own = max(covariance[Plan.pairs[entry].a], 0.5) * max(covariance[Plan.pairs[entry].b], 0.5)
        coherence = max(coherence, covariance[entry] * covariance[entry] / own)
    return min(max(2 - 16 * (coherence - chance), 0), 1)


def evenness(state: Any) -> float:
    noises: Any = local(i32, CHANNELS)
    for i in range(CHANNELS):
        noises[i] = form(state.forms[i], state.white)
    least, quietest, clean = m.loudest_of(noises) / 16, m.quietest_of(noises), False
    if m.steady(state.varied) and kurtosis_of(state) > c.SOURCE_KURTOSIS_Q12 and all_floor(state):
        return 0.0
    if m.steady(state.varied) and least >= 1:
        return min(max((quietest / least - 11) / 2, 0.0), 1.0)
    if least < 1 or quietest >= 2 * least:
        return 1.0
    for i in range(CHANNELS):
        total = 0.0
        for index in range(BANDS):
            total += state.bands[index].power[i]
        state.output_levels[i] += (total - state.output_levels[i]) / (1 << Plan.level_pace)
        clean = clean or noises[i] * BANDS < state.output_levels[i] / 32
    return max(quietest / least - 1, 0.0) if clean else 1.0


def track_white(state: Any) -> float:
    for entry in range(Plan.entries):
        state.white[entry] = state.noise_average[entry] / _NOISE_SCALE
    state.floor_level = level = trace(state.white)
    diffuse = diffuseness(state.white, (CHANNELS - 1) / (state.noise_age + 1))
    for entry in range(Plan.entries):
        state.white[entry] *= diffuse
    least, mean = math.inf, 0.0
    for index in range(BANDS):
        total = trace(state.bands[index].covariance)
        mean += total / (1 << (Plan.block_bits - Plan.scales[m.scale_index(index)].size_bits))
        if total < least:
            least, state.quiet_band = total, index
    rose = least > 1.5 * level
    state.noise_age = 4 if rose or least < level / 8 else min(state.noise_age + 1, 1 << Plan.noise_pace)
    state.settling = c.SETTLING_BLOCKS if rose and least > mean / 16 else max(state.settling - 1, 0)
    state.signal_level += (mean - state.signal_level) / (1 << Plan.level_pace)
    gap = log2_of(least) - state.quiet_level
    state.quiet_level += gap if state.settling else gap / (1 << (Plan.level_pace - 1))
    if not state.settling:
        state.quiet_spread += (min(abs(gap), 2 * OCTAVE) - state.quiet_spread) / (1 << Plan.level_pace)
    lasting = min(max(2 - 2 * state.quiet_spread / OCTAVE, 0), 1)
    harmless = state.signal_level / (16 if m.steady(state.varied) else 128)
    return float(lasting * max(1 - harmless / level, 0) if level > 0 else 0)


def separation_begin(state: Any) -> None:
    mixed = local(i32, Plan.entries)
    state.learning_q8 = 0 if state.frozen else state.step_q8
    state.varied = max(state.varied - 1, 0)
    state.turn = (state.turn + 1) % c.TURNS
    state.wet_q8 = min(max(state.wet_q8 + (-256 if state.bypassed else 256) / (1 << Plan.bypass_pace), 0), 256)
    for i in range(CHANNELS):
        unit_row(state.weights[i * CHANNELS :], i, state.rows[i * CHANNELS :])
    share, even = track_white(state) * Plan.threshold_squared_q8 / 256, evenness(state)
    for entry in range(Plan.entries):
        state.white[entry] *= even
    for i in range(CHANNELS):
        for j in range(CHANNELS):
            factors, others = state.forms[i] if i == j else mixed, 1 if i == j else CHANNELS - 1
            m.product_form(state.rows[i * CHANNELS :], state.rows[j * CHANNELS :], factors)
            cut = form(factors, state.white) * share / others
            # The integers' rounding can leave a covariance that gives an output a power below zero.
            state.white_cut[i * CHANNELS + j] = max(cut, 0) if i == j else cut
            state.overlap[i * CHANNELS + j] = trace(factors) / ROW / others
    if Plan.joint and state.learning_q8:
        joint_block(state)


def remove_offsets(state: Any, x: Any) -> None:
    size = 1 << Plan.scales[0].size_bits
    for channel in range(CHANNELS):
        line, total = x[channel * Plan.input_stride :], 0.0
        for n in range(size):
            total += line[n]
        state.offsets[channel] += (total / size * 0x10000 - state.offsets[channel]) / (1 << Plan.offset_pace)
        for n in range(size):
            line[n] -= state.offsets[channel] / 0x10000 * state.wet_q8 / 256


def measure(state: Any, index: int, x: Any, covariance: Any) -> None:
    scale = Plan.scales[m.scale_index(index)]
    for entry in range(Plan.entries):
        a, b = x[Plan.pairs[entry].a * Plan.input_stride :], x[Plan.pairs[entry].b * Plan.input_stride :]
        covariance[entry] = scaled_dot(a, b, 1 << scale.size_bits, scale.power_shift)
    if index == state.quiet_band and trace(covariance) / 8 <= trace(state.bands[index].covariance):
        rate = 1 / (1 << bit_length(state.noise_age >> 1))
        for entry in range(Plan.entries):
            state.noise_average[entry] += (covariance[entry] * _NOISE_SCALE - state.noise_average[entry]) * rate


def smooth(state: Any, band: Any, covariance: Any) -> None:
    for entry in range(Plan.entries):
        band.covariance[entry] += (covariance[entry] - band.covariance[entry]) * 0.375
    for i in range(CHANNELS):
        band.power[i] = max(form(state.forms[i], band.covariance), 0)


def track_variation(state: Any, index: int) -> None:
    band = state.bands[index]
    total = trace(band.covariance)
    band.peak = max(total, band.peak - band.peak / (1 << (Plan.level_pace - 2)))
    if total < band.peak * 5 / 32 and band.peak > state.signal_level:
        below, above = state.bands[max(index - 1, 0)], state.bands[min(index + 1, BANDS - 1)]
        if max(trace(below.covariance), trace(above.covariance)) < band.peak / 2:
            state.varied = min(state.varied + (1 << Plan.level_pace), 32 << Plan.level_pace)


def separation_track_noise(state: Any, index: int) -> None:
    band, scale = state.bands[index], Plan.scales[m.scale_index(index)]
    track_variation(state, index)
    gap = log2_of(m.quietest_of(band.power)) - band.level
    if state.settling:
        band.level += gap
        return
    band.level += gap / (2 if abs(gap) > 2 * OCTAVE else 1 << (Plan.level_pace - 2))
    distance = min(abs(log2_of(m.loudest_of(band.power)) - band.level), 3 * OCTAVE)
    band.spread += (distance - band.spread) / (1 << (Plan.noise_pace - 2))
    band.flutter += (min(abs(gap), OCTAVE) - band.flutter) / (1 << (Plan.level_pace - 2))
    if distance < OCTAVE:
        inverse = 0x8000 / (trace(band.covariance) + 4)
        for entry in range(Plan.entries):
            band.shape[entry] += (band.covariance[entry] * inverse - band.shape[entry]) / (1 << (Plan.level_pace - 2))
    excess = max(exp2_of(band.level + OCTAVE / 2) - 2 * state.floor_level, 0) * diffuseness(band.shape, 0.0)
    beside = max(state.bands[max(index - 1, 0)].noise, state.bands[min(index + 1, BANDS - 1)].noise)
    if band.spread >= scale.steady_log2 * (2 if beside > 1.25 * band.noise else 1) or band.flutter <= scale.tonal_log2:
        excess = min(excess, band.noise * (1 - 1 / (1 << (Plan.noise_pace - 1))))
    band.noise, band.cut = excess, 0 if m.steady(state.varied) else excess * Plan.threshold_squared_q8 / 256


def apply_wiener(state: Any, band: Any, rows: Any, matrix: Any) -> None:
    inverse: Any = local(i32, CHANNELS)
    for j in range(CHANNELS):
        inverse[j] = 1 / max(band.power[j], state.white_cut[j * CHANNELS + j] + band.cut, 1e-9)
    m.copy_matrix(matrix, rows)
    limit = 0.875 / (CHANNELS - 1)
    for i in range(CHANNELS):
        row = matrix[i * CHANNELS :]
        for j in range(CHANNELS):
            if j != i:
                shared = state.white_cut[i * CHANNELS + j] + state.overlap[i * CHANNELS + j] / ROW * band.cut
                for a in range(CHANNELS):
                    row[a] -= min(max(shared * inverse[j], -limit), limit) * rows[j * CHANNELS + a]
        for a in range(CHANNELS):
            row[a] *= 1 - (state.white_cut[i * CHANNELS + i] + band.cut) * inverse[i]


def soft_threshold(state: Any, index: int, y: Any) -> None:
    scale = Plan.scales[m.scale_index(index)]
    for i in range(CHANNELS):
        cut, line = state.white_cut[i * CHANNELS + i] + state.bands[index].cut, y[i * Plan.output_stride :]
        threshold = math.sqrt(cut * (1 << scale.power_shift) / (1 << scale.size_bits)) * state.wet_q8 / 256
        for n in range(1 << scale.size_bits):
            line[2 * n] -= min(max(line[2 * n], -threshold), threshold)


def fade_to_identity(matrix: Any, wet_q8: float) -> None:
    for n in range(CHANNELS * CHANNELS):
        dry = 0 if n % (CHANNELS + 1) else ROW
        matrix[n] = dry + (matrix[n] - dry) * wet_q8 / 256


def step(state: Any, index: int, x: Any, y: Any) -> None:
    covariance, band, rows = local(i32, Plan.entries), state.bands[index], state.rows
    aligned, matrix = local(i32, CHANNELS * CHANNELS), local(i32, CHANNELS * CHANNELS)
    if index == 0:
        separation_begin(state)
        remove_offsets(state, x)
    measure(state, index, x, covariance)
    if Plan.joint:
        joint_step(state, band, covariance)
        if m.steady(state.varied):
            lagged_step(state, index, x)
    elif gradient_step(state, index, x, covariance, aligned) and Plan.own_matrices:
        rows = aligned
    smooth(state, band, covariance)
    if (index + state.turn) % 4 == 0:
        separation_track_noise(state, index)
    if Plan.soft:
        m.copy_matrix(matrix, rows)
    else:
        apply_wiener(state, band, rows, matrix)
    if state.wet_q8 < 256:
        fade_to_identity(matrix, state.wet_q8)
    mix(matrix, x, 1 << Plan.scales[m.scale_index(index)].size_bits, y)
    if Plan.soft:
        soft_threshold(state, index, y)


def run(state: Any, stream: Any) -> None:
    for n in range(stream.count):
        step(state, stream.bands[n], stream.x[stream.starts[n] :], stream.y[2 * stream.starts[n] :])
        if Plan.joint and stream.bands[n] == 0:
            cumulant_step(state, stream.raw[stream.starts[n] :])
