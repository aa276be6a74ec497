"""How `wavelet-ica` learns its unmixing matrix: by joint diagonalisation, or by the gradient rules of Qi et al."""

from ...core.language.functions import kernel, out_of_line, unrolled
from ...core.language.integers import BANDS, CHANNELS, WEIGHT_DROPPED_BITS, Sample, i32, i64, u16, u32
from ...core.language.records import Array
from ...core.language.vocabulary import (
    bit_length,
    clamp,
    count_up,
    divide,
    exp2_q16,
    local,
    log2_q16,
    round_shift,
)
from ...designer.wavelet import state as c
from ...designer.wavelet.state import ROW_FRACTION_BITS, WEIGHT_BITS, Band, Plan, Separation
from . import matrices as m
from .matrices import Values, trace
from .whiteness import cumulants_count, kurtosis_of, next_probe

NO_EVIDENCE = 0x10000


def ratio_q15(part: i32, whole: i32) -> i32:
    """For 0 <= part <= whole and whole > 0."""
    excess = bit_length(whole >> 16)
    return (u32(part >> excess) << 15) // u32(whole >> excess)


def stored_value(weight: i64) -> i32:
    return round_shift(clamp(weight, -c.WEIGHT_LIMIT, c.WEIGHT_LIMIT), WEIGHT_DROPPED_BITS) << WEIGHT_DROPPED_BITS


@out_of_line
@unrolled
def unit_row(weights: Values, index: i32, row: Values) -> None:
    """weights at unit length, or row index of the identity if they are all zero."""
    sizes = local(u32, CHANNELS)
    bits: u32 = 0
    squares: u32 = 0
    length: u32 = 1 << ROW_FRACTION_BITS
    for a in range(CHANNELS):
        sizes[a] = abs(weights[a])
        bits |= sizes[a]
    for a in range(CHANNELS):
        sizes[a] = (sizes[a] << (31 - bit_length(bits))) >> 16 if bits else length if a == index else 0
        squares += sizes[a] * sizes[a]
    # Heron's square root: the length is between 2^14 and 2^16.
    length *= 2
    for _step in range(4):
        length = (length + squares // length) // 2
    for a in range(CHANNELS):
        size: i32 = ((sizes[a] << ROW_FRACTION_BITS) + length // 2) // length
        row[a] = -size if weights[a] < 0 else size


@unrolled
def form(factors: Values, covariance: Values) -> i32:
    total: i64 = 0
    for entry in range(Plan.entries):
        total += i64(factors[entry]) * covariance[entry]
    return total >> WEIGHT_BITS


@kernel("wavelet")
def add_products(moments: Array[i64], left: Values, right: Values) -> None:
    for a in range(Plan.entries):
        for b in range(Plan.entries):
            moments[a * Plan.entries + b] += i64(left[a]) * right[b]


def noise_in(state: Separation, band: Band) -> i32:
    return trace(state.white) + CHANNELS * band.noise + 4


@unrolled
def joint_step(state: Separation, band: Band, covariance: Values) -> None:
    """Adds the product of the band's past and present covariance, less the noise, to the moments.

    The noise of the two is independent, and the weight depends on the past alone, so the sum is free of bias.
    """
    before, now = local(i32, Plan.entries), local(i32, Plan.entries)
    total, floor = trace(band.covariance), band.floor
    band.floor = min(total, floor + (floor >> Plan.floor_pace) + 1)
    noise = noise_in(state, band)
    active = total - max(noise, floor + (floor >> 2))
    steady = active <= total >> 2
    if steady:
        active = total - noise
    if (steady and active <= noise) or state.settling or not state.learning_q8:
        return
    # A steady band holds a source or a hum. In a pause, a hum in the recent moments would pass for a new mixing.
    moments = state.lasting_moments if steady else state.recent_moments
    shift = 5 + c.STEADY_WEIGHT_BITS if steady else 5
    # Times this, the past is at most 2^29 and the present below 2^31.
    inverse = divide(0x1FFFFFFF, max(total, (trace(covariance) >> 2) + 1))
    loudest = (m.loudest_of(band.power) * inverse) >> 14
    quietest = (max(m.quietest_of(band.power), divide(noise, CHANNELS)) * inverse) >> 14
    share = (active * inverse) >> 14
    trust_q15 = divide(((share * share) >> 15) * loudest, 64 * quietest + loudest + 1)
    for entry in range(Plan.entries):
        band_noise = state.white[entry] + (band.noise if entry < CHANNELS else 0)
        before[entry] = ((((band.covariance[entry] - band_noise) * inverse) >> 14) * trust_q15) >> shift
        now[entry] = ((covariance[entry] - band_noise) * inverse) >> 14
    add_products(moments, before, now)
    noise_q15 = (noise * inverse) >> 14
    moments[Plan.entries * Plan.entries] += i64((noise_q15 * trust_q15) >> shift) * noise_q15


@out_of_line
@unrolled
def lagged_step(state: Separation, index: i32, x: Array[Sample]) -> None:
    """Steady sources can have one ratio of power in all bands, as a low sawtooth and a rumble do. The covariance of
    each coefficient with the next tells where in its band a source lies, and goes into the moments likewise."""
    band, scale = state.bands[index], Plan.scales[m.scale_index(index)]
    before, now, total = local(i32, Plan.entries), local(i32, Plan.entries), trace(band.covariance)
    if state.settling or not state.learning_q8 or total >> 1 <= noise_in(state, band):
        return
    inverse = divide(0x1FFFFFFF, total)
    for entry in range(Plan.entries):
        a, b = x[Plan.pairs[entry].a * Plan.input_stride :], x[Plan.pairs[entry].b * Plan.input_stride :]
        products: i64 = 0
        for n in range((1 << scale.size_bits) - 1):
            products += i64(a[n]) * b[n + 1] + i64(a[n + 1]) * b[n]
        now[entry] = clamp(((products >> (scale.power_shift + 1)) * inverse) >> 14, -0x10000, 0x10000)
        before[entry] = band.lagged[entry] << (25 - 15 - c.LAGGED_WEIGHT_BITS)
        band.lagged[entry] += round_shift(now[entry] - band.lagged[entry], Plan.recent_pace)
    add_products(state.lasting_moments, before, now)


def shares_floor(state: Separation) -> bool:
    """Whether two outputs have it within 15 dB. A single white source needs no cumulants, and those mislead where the
    others are tones in tune."""
    floor, own, count = local(i32, Plan.entries), local(i32, CHANNELS), 0
    for entry in range(Plan.entries):
        floor[entry] = state.noise_average[entry] >> 16
    for i in range(CHANNELS):
        own[i] = form(state.forms[i], floor)
    for i in range(CHANNELS):
        count += own[i] > m.loudest_of(own) >> 5
    return count > 1


def centred(state: Separation, x: Array[Sample], channel: i32, n: i32) -> i32:
    return x[channel * Plan.input_stride + n] - i32(state.offsets[channel] >> 16)


def cumulant_q12(fourth: i64, pairings: i64, whole: i64) -> i32:
    """From the sum of a product of four, and the products of the sums of its pairs. It is 0 on average if Gaussian."""
    excess = max(bit_length(whole) - 12, 0)
    part: i32 = clamp(((c.CUMULANT_FRAMES + 2) * fourth - pairings) >> excess, -(1 << 18), 1 << 18)
    return clamp(divide(part * 4096, i32(whole >> excess) + 1), -0x7FFF, 0x7FFF)


@out_of_line
def cumulant_step(state: Separation, x: Array[Sample]) -> None:
    """Sources of one spectrum differ only in their distributions, and the tree makes those all but Gaussian. So this
    takes the input itself. Its covariance's cumulants with the square of a mean of outputs go into the moments."""
    row = local(i32, CHANNELS)
    if not next_probe(state, row):
        return
    if not shares_floor(state):
        return
    j, largest = state.probe, 0
    for n in range(c.CUMULANT_FRAMES):
        for a in range(CHANNELS):
            largest |= abs(centred(state, x, a, n))
    v, with_y, pairs = local(i32, CHANNELS), local(i32, CHANNELS), local(i32, Plan.entries)
    fourths, spare, power = local(i64, Plan.entries + 1), 30 - bit_length(largest), 0
    for n in range(c.CUMULANT_FRAMES):
        y = 1 << ROW_FRACTION_BITS
        for a in range(CHANNELS):
            v[a] = (centred(state, x, a, n) * (1 << spare) + (1 << 19)) >> 20
            y += row[a] * v[a]
        y >>= ROW_FRACTION_BITS + 1
        power += y * y
        fourths[Plan.entries] += i64(y * y) * (y * y)
        for a in range(CHANNELS):
            with_y[a] += y * v[a]
        for entry in range(Plan.entries):
            product = v[Plan.pairs[entry].a] * v[Plan.pairs[entry].b]
            pairs[entry] += product
            fourths[entry] += i64(y * y) * product
    kurtosis = cumulant_q12(fourths[Plan.entries], 3 * i64(power) * power, i64(power) * power)
    state.kurtoses[j] += round_shift(kurtosis - state.kurtoses[j], c.KURTOSIS_PACE)
    # Heavy tails give large and noisy cumulants, which must not outweigh the covariances.
    calm_q15 = ratio_q15(4096, max(kurtosis_of(state), 4096))
    before, now, usual = local(i32, Plan.entries), local(i32, Plan.entries), state.cumulants[j * Plan.entries :]
    for entry in range(Plan.entries):
        pairings = i64(pairs[entry]) * power + 2 * i64(with_y[Plan.pairs[entry].a]) * with_y[Plan.pairs[entry].b]
        now[entry] = cumulant_q12(fourths[entry], pairings, i64(power) * divide(trace(pairs), CHANNELS))
        before[entry] = usual[entry] * ((calm_q15 * calm_q15) >> 15)
        usual[entry] += round_shift(now[entry] - usual[entry], c.KURTOSIS_PACE)
    if cumulants_count(state):
        add_products(state.lasting_moments, before, now)


@unrolled
def column_form(factors: Values, moments: Array[i64], shift: i32) -> i32:
    """form, of a column of the moments that shift brings to 32 bits."""
    total: i64 = 0
    for entry in range(Plan.entries):
        total += i64(factors[entry]) * i32(moments[entry * Plan.entries] >> shift)
    return total >> WEIGHT_BITS


@out_of_line
def leak(state: Separation, moments: Array[i64], i: i32, j: i32, margin_bits: i32) -> i32:
    """How much of output j is in output i, in Q15, by regression on j's power.

    NO_EVIDENCE unless that stood out of the noise by 2^margin_bits / 8.
    """
    own, mixed = state.forms[j], local(i32, Plan.entries)
    bits: i64 = 0
    for n in range(len(state.recent_moments)):
        bits |= moments[n] ^ (moments[n] >> 63)
    shift = bit_length(bits >> 28)
    m.product_form(state.rows[i * CHANNELS :], state.rows[j * CHANNELS :], mixed)
    seen: i64 = 0
    cross: i64 = 0
    for b in range(Plan.entries):
        weighted = column_form(own, moments[b:], shift)
        seen += i64(weighted) * own[b]
        cross += i64(weighted) * mixed[b]
    level = trace(state.white) + CHANNELS
    share = ratio_q15(clamp(form(own, state.white) + 1, 1, level), level)
    of_noise = max(i32(moments[Plan.entries * Plan.entries] >> shift), 0)
    if seen <= ((i64(of_noise) * (share * share)) >> (5 - margin_bits)) + (64 << WEIGHT_BITS):
        return NO_EVIDENCE
    whole: i32 = seen >> 30
    size = ratio_q15(min(abs(cross) >> 30, divide(whole, 2)), whole)
    return clamp(-size if cross < 0 else size, -c.MAX_MISFIT_Q15, c.MAX_MISFIT_Q15)


def joint_block(state: Separation) -> None:
    """Ages the moments, and takes one Newton step for one pair of outputs."""
    moments = state.all_moments
    pair: u16 = u16(state.turn) % (CHANNELS * (CHANNELS - 1))
    i, j = pair % CHANNELS, (pair + 1 + pair // CHANNELS) % CHANNELS
    recent_leak, forgets = leak(state, state.recent_moments, i, j, 4), False
    if recent_leak != NO_EVIDENCE:
        was_lost = state.misfit_q15 > c.LOST_MISFIT_Q15
        state.misfit_q15 += round_shift(abs(recent_leak) - state.misfit_q15, Plan.recent_pace)
        forgets = state.misfit_q15 > c.LOST_MISFIT_Q15
        if forgets and not was_lost:
            state.recoveries = count_up(state.recoveries, 1)
            # Steady bands now count in full for a while, as after init.
            for index in range(BANDS):
                state.bands[index].floor = 0
    for n in range(len(state.recent_moments)):
        lasting, aged = state.lasting_moments[n], state.recent_moments[n] >> Plan.recent_pace
        forgotten = lasting >> 2 if forgets else (lasting >> (Plan.lasting_pace + 8)) * state.learning_q8
        state.recent_moments[n] -= aged
        state.lasting_moments[n] = clamp(lasting + aged - forgotten, -c.MOMENT_LIMIT, c.MOMENT_LIMIT)
        moments[n] = state.lasting_moments[n] + state.recent_moments[n]
    step = leak(state, moments, i, j, 0)
    if step != NO_EVIDENCE:
        for a in range(CHANNELS):
            own = state.rows[i * CHANNELS + a] << (WEIGHT_BITS - ROW_FRACTION_BITS)
            state.weights[i * CHANNELS + a] = stored_value(own - ((step * state.rows[j * CHANNELS + a]) >> 1))


@unrolled
def natural_gradient(weights: Values, x: Array[Sample], size: i32, scale_q30: i32, step_q24: i32) -> None:
    """Equation 1 for a block of coefficients x, which scale_q30 brings to unit variance."""
    gradient_q18, before = local(i32, CHANNELS * CHANNELS), local(i32, CHANNELS * CHANNELS)
    y_q10, moves_q24 = local(i32, CHANNELS), local(i32, CHANNELS)
    for n in range(size):
        for i in range(CHANNELS):
            total: i64 = 0
            for a in range(CHANNELS):
                total += i64(weights[i * CHANNELS + a]) * x[a * Plan.input_stride + n]
            y_q10[i] = clamp(round_shift(i64(i32(round_shift(total, WEIGHT_BITS))) * scale_q30, 20), -8191, 8191)
        for i in range(CHANNELS):
            score = -Plan.scores[-y_q10[i] >> 5] if y_q10[i] < 0 else Plan.scores[y_q10[i] >> 5]
            for j in range(CHANNELS):
                if i != j or Plan.holonomic:
                    gradient_q18[i * CHANNELS + j] += (1 << 18 if i == j else 0) - ((score * y_q10[j]) >> 4)
    m.copy_matrix(before, weights)
    for i in range(CHANNELS):
        for j in range(CHANNELS):
            moves_q24[j] = clamp((i64(gradient_q18[i * CHANNELS + j]) * step_q24) >> 18, -(1 << 21), 1 << 21)
        for a in range(CHANNELS):
            change: i64 = 0
            for j in range(CHANNELS):
                change += i64(moves_q24[j]) * before[j * CHANNELS + a]
            weights[i * CHANNELS + a] = stored_value(before[i * CHANNELS + a] + (change >> 24))


@unrolled
def align(weights: Values, centres: Values, aligned: Values) -> None:
    """The rows of weights at unit length, each in the place and with the sign of the nearest centre still free."""
    row, taken = local(i32, CHANNELS), 0
    for index in range(CHANNELS):
        unit_row(weights[index * CHANNELS :], index, row)
        winner, best = -1, 0
        for centre in range(CHANNELS):
            match = m.cosine_q28(centres[centre * CHANNELS :], row)
            if not taken >> centre & 1 and (winner < 0 or abs(match) > abs(best)):
                winner, best = centre, match
        taken |= 1 << winner
        for a in range(CHANNELS):
            aligned[winner * CHANNELS + a] = -row[a] if best < 0 else row[a]


@unrolled
def gradient_step(state: Separation, index: i32, x: Array[Sample], covariance: Values, aligned: Values) -> bool:
    """Steps 2, 3 and 5 of the paper: a band among the strongest learns a matrix, whose rows compete for the centres.

    Returns whether it is among them. Its rows are then in aligned.
    """
    scale, weights = Plan.scales[m.scale_index(index)], state.band_weights[index * CHANNELS * CHANNELS :]
    now = trace(covariance)
    state.band_rank_power[index] += round_shift(now - state.band_rank_power[index], Plan.level_pace)
    own, strongest, stronger = state.band_rank_power[index], 1, 0
    for other in range(BANDS):
        stronger += state.band_rank_power[other] + (other < index) > own
    learning = state.learning_q8 != 0 and now > 4
    if stronger >= Plan.selected:
        if learning:
            m.copy_matrix(weights, state.weights)
        return False
    if learning:
        variance_log2 = log2_q16(u32(max(own, now >> 2))) - log2_q16(CHANNELS)
        variance_log2 += (scale.power_shift - scale.size_bits) << 16
        scale_q30 = exp2_q16((30 << 16) - (variance_log2 >> 1))
        natural_gradient(weights, x, 1 << scale.size_bits, scale_q30, Plan.step_q16 * state.learning_q8)
    align(weights, state.rows, aligned)
    if learning and m.collapsed(aligned):
        m.set_identity(weights)
        state.recoveries = count_up(state.recoveries, 1)
    elif learning:
        # A weaker band holds more noise, which bends its rows, so it pulls less.
        for other in range(BANDS):
            strongest = max(strongest, state.band_rank_power[other])
        share, distance = ratio_q15(own, strongest), 0
        pull_q15 = (share * share) >> 15
        for n in range(CHANNELS * CHANNELS):
            gap = (i64(aligned[n]) << (WEIGHT_BITS - ROW_FRACTION_BITS)) - state.weights[n]
            state.weights[n] = stored_value(state.weights[n] + ((gap * pull_q15) >> (15 + Plan.cluster_pace)))
            distance = max(distance, abs(aligned[n] - state.rows[n]))
        state.misfit_q15 += round_shift(min(2 * distance, c.MAX_MISFIT_Q15) - state.misfit_q15, Plan.cluster_pace)
    return True
