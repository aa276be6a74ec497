"""What `wavelet-ica` does in each band: it estimates the noise, unmixes, and shrinks."""

from ...core.language.functions import kernel, out_of_line, unrolled
from ...core.language.integers import BANDS, CHANNELS, Int, Sample, Sum, i32, i64, u32
from ...core.language.records import Array, StageState
from ...core.language.vocabulary import (
    OCTAVE,
    bit_length,
    clamp,
    divide,
    exp2_q16,
    local,
    log2_q16,
    round_shift,
    round_subband,
    saturate_subband,
    unlikely,
)
from ...designer.wavelet import state as c
from ...designer.wavelet.state import ROW_FRACTION_BITS, Band, Plan, Separation
from . import matrices as m
from .matrices import Values, trace
from .rules_fixed import cumulant_step, form, gradient_step, joint_block, joint_step, lagged_step, ratio_q15, unit_row
from .schedule import Stream
from .whiteness import all_floor, kurtosis_of


@kernel("wavelet")
def scaled_dot(a: Array[Sample], b: Array[Sample], size: Int, shift: Int) -> i32:
    total: i64 = 0
    for n in range(size):
        total += i64(a[n]) * b[n]
    return round_shift(total, shift)


@kernel("wavelet")
def mix(matrix: Values, x: Array[Sample], size: Int, y: Array[Sample], state: StageState) -> None:
    """From the channels' lines at x to every other place of those at y."""
    for n in range(size):
        for i in range(CHANNELS):
            total: Sum = 0
            for a in range(CHANNELS):
                total += Sum(matrix[i * CHANNELS + a]) * x[a * Plan.input_stride + n]
            y[i * Plan.output_stride + 2 * n] = saturate_subband(round_subband(total, ROW_FRACTION_BITS), state)


def unmixing(state: Separation, matrix: Values) -> None:
    for i in range(CHANNELS):
        unit_row(state.weights[i * CHANNELS :], i, matrix[i * CHANNELS :])


@out_of_line
def diffuseness(covariance: Values, chance_q15: i32) -> i32:
    """In Q15: 1 for sensors' own noise, where no two channels' coherence is over 1/16, and 0 from 1/8, for sources.

    chance_q15 is the coherence that a short average shows of noise.
    """
    logs, coherence_log2 = local(i32, Plan.entries), -16 * OCTAVE
    for entry in range(Plan.entries):
        logs[entry] = log2_q16(u32(abs(covariance[entry])))
    for entry in range(CHANNELS, Plan.entries):
        if covariance[entry]:
            own_log2 = logs[Plan.pairs[entry].a] + logs[Plan.pairs[entry].b]
            coherence_log2 = max(coherence_log2, 2 * logs[entry] - own_log2)
    return 16 * clamp(0x1000 + chance_q15 - exp2_q16(coherence_log2 + 15 * OCTAVE), 0, 0x800)


def evenness(state: Separation) -> i32:
    """In Q15: 0 if the rows null the white floor in one output, as they can only a source's, and else 1.

    That output's floor is then 9 to 12 dB under another's, and 15 dB under its own signal, unlike a weak sensor's.
    In a steady input 1 to 1.6 dB is enough: the rows have one length, so like sensors give every output one floor.
    A floor that is the whole input and far from Gaussian is the sources' too.
    """
    noises, clean = local(i32, CHANNELS), False
    for i in range(CHANNELS):
        noises[i] = form(state.forms[i], state.white)
    least, quietest = m.loudest_of(noises) >> 4, m.quietest_of(noises)
    if m.steady(state.varied) and kurtosis_of(state) > c.SOURCE_KURTOSIS_Q12 and all_floor(state):
        return 0
    if m.steady(state.varied) and least > 0:
        return ratio_q15(clamp(quietest - 11 * least, 0, 2 * least), 2 * least)
    if least <= 0 or quietest >= 2 * least:
        return 0x8000
    for i in range(CHANNELS):
        total: i64 = 0
        for index in range(BANDS):
            total += state.bands[index].power[i]
        state.output_levels[i] += (total - state.output_levels[i]) >> Plan.level_pace
        clean = clean or i64(noises[i]) * BANDS < state.output_levels[i] >> 5
    return ratio_q15(max(quietest - least, 0), least) if clean else 0x8000


@unrolled
def track_white(state: Separation) -> i32:
    """Finds the band to measure white noise in. Returns the share of that noise which is worth removing, in Q15."""
    for entry in range(Plan.entries):
        state.white[entry] = round_shift(state.noise_average[entry], 16)
    state.floor_level = level = trace(state.white)
    diffuse_q15 = diffuseness(state.white, divide((CHANNELS - 1) * 0x8000, state.noise_age + 1))
    for entry in range(Plan.entries):
        state.white[entry] = (i64(state.white[entry]) * diffuse_q15) >> 15
    least, quiet_band = 0x7FFFFFFF, 0
    energy: i64 = 0
    for index in range(BANDS):
        total = trace(state.bands[index].covariance)
        energy += i64(total) * (1 << Plan.scales[m.scale_index(index)].size_bits)
        if total < least:
            least, quiet_band = total, index
    mean: i32 = energy >> Plan.block_bits
    rose = least > level + (level >> 1)
    state.quiet_band = quiet_band
    state.noise_age = 4 if rose or least < level >> 3 else min(state.noise_age + 1, 1 << Plan.noise_pace)
    state.settling = c.SETTLING_BLOCKS if rose and least > mean >> 4 else max(state.settling - 1, 0)
    state.signal_level += round_shift(mean - state.signal_level, Plan.level_pace)
    gap = log2_q16(u32(least)) - state.quiet_level
    state.quiet_level += gap if state.settling else gap >> (Plan.level_pace - 1)
    if not state.settling:
        state.quiet_spread += (min(abs(gap), 2 * OCTAVE) - state.quiet_spread) >> Plan.level_pace
    # A floor that comes and goes is the sources' own. One far below the signal is not worth the harm.
    steady_q15 = clamp(OCTAVE - state.quiet_spread, 0, OCTAVE // 2)
    harmless = state.signal_level >> (4 if m.steady(state.varied) else 7)
    return (ratio_q15(level - harmless, level) * steady_q15) >> 15 if level > harmless else 0


@out_of_line
def separation_begin(state: Separation) -> None:
    """Once a block, before its first band."""
    mixed = local(i32, Plan.entries)
    state.learning_q8 = 0 if state.frozen else state.step_q8
    state.varied = max(state.varied - 1, 0)
    state.turn = state.turn + 1 if state.turn < c.TURNS - 1 else 0
    state.wet_q8 = clamp(state.wet_q8 + (-1 if state.bypassed else 1) * (256 >> Plan.bypass_pace), 0, 256)
    unmixing(state, state.rows)
    worth_q15 = track_white(state)
    even_q15, cut_q15 = evenness(state), (worth_q15 * Plan.threshold_squared_q8) >> 8
    # A floor that is a source's must teach the matrix too.
    for entry in range(Plan.entries):
        state.white[entry] = (i64(state.white[entry]) * even_q15) >> 15
    for i in range(CHANNELS):
        for j in range(CHANNELS):
            factors, others = state.forms[i] if i == j else mixed, 1 if i == j else CHANNELS - 1
            m.product_form(state.rows[i * CHANNELS :], state.rows[j * CHANNELS :], factors)
            cut = (i64(form(factors, state.white)) * divide(cut_q15, others)) >> 15
            state.white_cut[i * CHANNELS + j] = clamp(cut, 0 if i == j else -c.CUT_LIMIT, c.CUT_LIMIT)
            state.overlap[i * CHANNELS + j] = ((trace(factors) >> ROW_FRACTION_BITS) * divide(0x8000, others)) >> 15
    if Plan.joint and state.learning_q8:
        joint_block(state)


@unrolled
def remove_offsets(state: Separation, x: Array[Sample]) -> None:
    """Only the lowest band has DC."""
    size_bits = Plan.scales[0].size_bits
    for channel in range(CHANNELS):
        line, total = x[channel * Plan.input_stride :], 0
        for n in range(1 << size_bits):
            total += line[n]
        state.offsets[channel] += ((i64(total) << (16 - size_bits)) - state.offsets[channel]) >> Plan.offset_pace
        offset: i32 = round_subband(state.offsets[channel] * state.wet_q8, 24)
        for n in range(1 << size_bits):
            line[n] = saturate_subband(line[n] - offset, state)


@unrolled
def measure(state: Separation, index: i32, x: Array[Sample], covariance: Values) -> None:
    scale = Plan.scales[m.scale_index(index)]
    for entry in range(Plan.entries):
        a, b = x[Plan.pairs[entry].a * Plan.input_stride :], x[Plan.pairs[entry].b * Plan.input_stride :]
        covariance[entry] = scaled_dot(a, b, 1 << scale.size_bits, scale.power_shift)
    if unlikely(index == state.quiet_band) and trace(covariance) >> 3 <= trace(state.bands[index].covariance):
        pace = bit_length(state.noise_age >> 1)
        for entry in range(Plan.entries):
            state.noise_average[entry] += ((i64(covariance[entry]) << 16) - state.noise_average[entry]) >> pace


@unrolled
def smooth(state: Separation, band: Band, covariance: Values) -> None:
    for entry in range(Plan.entries):
        gap = covariance[entry] - band.covariance[entry]
        band.covariance[entry] += (gap + (gap >> 1) + 2) >> 2
    for i in range(CHANNELS):
        band.power[i] = max(form(state.forms[i], band.covariance), 0)


def track_variation(state: Separation, index: i32) -> None:
    """A loud band that falls by 8 dB has a source that comes and goes. That counts for up to half a minute. But a
    steady tone near the edge of two bands goes back and forth between them."""
    band = state.bands[index]
    total = trace(band.covariance)
    band.peak = max(total, band.peak - (band.peak >> (Plan.level_pace - 2)))
    if total < (band.peak >> 3) + (band.peak >> 5) and band.peak > state.signal_level:
        below, above = state.bands[max(index - 1, 0)], state.bands[min(index + 1, BANDS - 1)]
        if max(trace(below.covariance), trace(above.covariance)) < band.peak >> 1:
            state.varied = min(state.varied + (1 << Plan.level_pace), 32 << Plan.level_pace)


@out_of_line
@unrolled
def separation_track_noise(state: Separation, index: i32) -> None:
    """Noise of a band's own shows as a level that every output keeps to, and that the channels do not share."""
    band, scale = state.bands[index], Plan.scales[m.scale_index(index)]
    track_variation(state, index)
    gap = log2_q16(u32(m.quietest_of(band.power))) - band.level
    if state.settling:
        band.level += gap
        return
    band.level += gap >> 1 if abs(gap) > 2 * OCTAVE else gap >> (Plan.level_pace - 2)
    distance = min(abs(log2_q16(u32(m.loudest_of(band.power))) - band.level), 3 * OCTAVE)
    band.spread += (distance - band.spread) >> (Plan.noise_pace - 2)
    band.flutter += (min(abs(gap), OCTAVE) - band.flutter) >> (Plan.level_pace - 2)
    if distance < OCTAVE:
        inverse = divide(0x1FFFFFFF, trace(band.covariance) + 4)
        for entry in range(Plan.entries):
            share_q15 = (band.covariance[entry] * inverse) >> 14
            band.shape[entry] += round_shift(share_q15 - band.shape[entry], Plan.level_pace - 2)
    # Noise leaks into the bands beside its own, where the sources hide it more often.
    beside = max(state.bands[index - (index > 0)].noise, state.bands[index + (index < BANDS - 1)].noise)
    even = scale.steady_log2 * (2 if beside > band.noise + (band.noise >> 2) else 1)
    noisy = band.spread < even and band.flutter > scale.tonal_log2
    most = c.BAND_NOISE_LIMIT if noisy else band.noise + (-band.noise >> (Plan.noise_pace - 1))
    excess = (exp2_q16(band.level + OCTAVE // 2) >> 1) - state.floor_level if most else 0
    band.noise = min(i32((i64(excess) * diffuseness(band.shape, 0)) >> 14), most) if excess > 0 else 0
    band.cut = min((i64(band.noise) * Plan.threshold_squared_q8) >> 8, 0 if m.steady(state.varied) else c.CUT_LIMIT)


@unrolled
def apply_wiener(state: Separation, band: Band, rows: Values, matrix: Values) -> None:
    """Folds two things into the matrix: each output's Wiener gain, and the noise that idle outputs reveal of it.

    A row stays shorter than two.
    """
    inverse, gain_q15 = local(i32, CHANNELS), local(i32, CHANNELS)
    limit, row = local(i32, CHANNELS), local(i32, CHANNELS)
    for j in range(CHANNELS):
        cut = state.white_cut[j * CHANNELS + j] + band.cut
        level = max(band.power[j], cut)
        inverse[j] = divide(0x7FFFFFFF, level | 1)
        limit[j] = divide(level - ((level + 7) >> 3), CHANNELS - 1)
        gain_q15[j] = 0x8000 - ((cut * inverse[j]) >> 16)
    for i in range(CHANNELS):
        for a in range(CHANNELS):
            row[a] = rows[i * CHANNELS + a]
        for j in range(CHANNELS):
            if j != i:
                at = i * CHANNELS + j
                shared = state.white_cut[at] + state.overlap[at] * (band.cut >> ROW_FRACTION_BITS)
                cross_q15 = (clamp(shared, -limit[j], limit[j]) * inverse[j]) >> 16
                for a in range(CHANNELS):
                    row[a] -= (cross_q15 * rows[j * CHANNELS + a]) >> 15
        for a in range(CHANNELS):
            matrix[i * CHANNELS + a] = (row[a] * gain_q15[i]) >> 15


def soft_threshold(state: Separation, index: i32, y: Array[Sample]) -> None:
    """Step 4 of the paper."""
    scale = Plan.scales[m.scale_index(index)]
    for i in range(CHANNELS):
        cut, line = state.white_cut[i * CHANNELS + i] + state.bands[index].cut, y[i * Plan.output_stride :]
        variance_log2 = log2_q16(u32(cut)) + ((scale.power_shift - scale.size_bits) << 16)
        threshold: i32 = round_subband(i64(exp2_q16(variance_log2 >> 1)) * state.wet_q8, 8) if cut else 0
        for n in range(1 << scale.size_bits):
            line[2 * n] -= clamp(line[2 * n], -threshold, threshold)


@unrolled
def fade_to_identity(matrix: Values, wet_q8: i32) -> None:
    for n in range(CHANNELS * CHANNELS):
        dry = 0 if n % (CHANNELS + 1) else 1 << ROW_FRACTION_BITS
        matrix[n] = dry + (((matrix[n] - dry) * wet_q8) >> 8)


def step(state: Separation, index: i32, x: Array[Sample], y: Array[Sample]) -> None:
    """One band of one block, from the channels' lines at x to every other place of those at y."""
    covariance, band = local(i32, Plan.entries), state.bands[index]
    aligned, matrix = local(i32, CHANNELS * CHANNELS), local(i32, CHANNELS * CHANNELS)
    if unlikely(index == 0):
        separation_begin(state)
        remove_offsets(state, x)
    measure(state, index, x, covariance)
    selected = False
    if Plan.joint:
        joint_step(state, band, covariance)
        if unlikely(m.steady(state.varied)):
            lagged_step(state, index, x)
    else:
        selected = gradient_step(state, index, x, covariance, aligned)
    rows = aligned if Plan.own_matrices and selected else state.rows
    smooth(state, band, covariance)
    if (index + state.turn) & 3 == 0:
        separation_track_noise(state, index)
    if Plan.soft:
        m.copy_matrix(matrix, rows)
    else:
        apply_wiener(state, band, rows, matrix)
    if unlikely(state.wet_q8 < 256):
        fade_to_identity(matrix, state.wet_q8)
    mix(matrix, x, 1 << Plan.scales[m.scale_index(index)].size_bits, y, state)
    if Plan.soft:
        soft_threshold(state, index, y)


def run(state: Separation, stream: Stream) -> None:
    for n in range(stream.count):
        step(state, stream.bands[n], stream.x[stream.starts[n] :], stream.y[2 * stream.starts[n] :])
        if Plan.joint and stream.bands[n] == 0:
            cumulant_step(state, stream.raw[stream.starts[n] :])


def init(state: Separation) -> None:
    state.step_q8, state.wet_q8, state.misfit_q15 = c.UNITY_STEP_Q8, 256, c.MAX_MISFIT_Q15
    state.varied = 3 << Plan.level_pace
    m.set_identity(state.weights)
    for index in range(BANDS):
        state.bands[index].spread = c.START_SPREAD_LOG2
        if not Plan.joint:
            m.set_identity(state.band_weights[index * CHANNELS * CHANNELS :])
    flush(state)


def flush(state: Separation) -> None:
    state.settling = Plan.filling_blocks


def resume(state: Separation) -> None:
    """The bands that are left of this block would pull the weights towards the rows from before."""
    state.learning_q8 = 0


def freeze(state: Separation, on: i32) -> None:
    state.frozen = on != 0


def bypass(state: Separation, on: i32) -> None:
    state.bypassed = on != 0


def set_step(state: Separation, step_q8: i32) -> None:
    state.step_q8 = clamp(step_q8, 0, c.MAX_STEP_Q8)


def convergence_q15(state: Separation) -> u32:
    return 2 * (c.MAX_MISFIT_Q15 - state.misfit_q15)
