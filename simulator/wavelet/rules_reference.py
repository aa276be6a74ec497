"""How `wavelet-ica` learns its unmixing matrix, in float. `rules_fixed.py` says what each function is for."""

import math
from typing import Any

from ...core.language.integers import BANDS, CHANNELS, i32
from ...core.language.vocabulary import local
from ...designer.wavelet import state as c
from ...designer.wavelet.design import SCORE_RANGE
from ...designer.wavelet.state import Plan
from . import matrices as m
from .matrices import trace
from .whiteness import cumulants_count, kurtosis_of, next_probe

ROW = 1 << c.ROW_FRACTION_BITS
WEIGHT = 1 << c.WEIGHT_BITS
FINE = 1 << 52
"""One, in the tables of taps and scores that the float form gets."""
_MOMENT = 2.0**40


def unit_row(weights: Any, index: int, row: Any) -> None:
    length = math.sqrt(m.cosine_q28(weights, weights))
    for a in range(CHANNELS):
        row[a] = ROW * (weights[a] / length if length else a == index)


def form(factors: Any, covariance: Any) -> float:
    total = 0.0
    for entry in range(Plan.entries):
        total += factors[entry] * covariance[entry]
    return total / WEIGHT


def noise_in(state: Any, band: Any) -> float:
    return float(trace(state.white) + CHANNELS * band.noise + 4)


def joint_step(state: Any, band: Any, covariance: Any) -> None:
    total, floor = trace(band.covariance), band.floor
    band.floor = min(total, floor * (1 + 1 / (1 << Plan.floor_pace)) + 1)
    noise = noise_in(state, band)
    active, moments, weight = total - max(noise, 1.25 * floor), state.recent_moments, _MOMENT
    if state.settling or not state.learning_q8:
        return
    if active <= total / 4:
        active, moments, weight = total - noise, state.lasting_moments, _MOMENT / (1 << c.STEADY_WEIGHT_BITS)
        if active <= noise:
            return
    scale, loudest = max(total, trace(covariance) / 4), m.loudest_of(band.power)
    weight *= (active / scale) ** 2 * loudest / (64 * max(m.quietest_of(band.power), noise / CHANNELS) + loudest)
    weight /= scale * scale
    for a in range(Plan.entries):
        before = band.covariance[a] - state.white[a] - band.noise * (a < CHANNELS)
        for b in range(Plan.entries):
            now = covariance[b] - state.white[b] - band.noise * (b < CHANNELS)
            moments[a * Plan.entries + b] += weight * before * now
    moments[Plan.entries * Plan.entries] += weight * noise * noise


def lagged_step(state: Any, index: int, x: Any) -> None:
    band, scale = state.bands[index], Plan.scales[m.scale_index(index)]
    now: Any = local(i32, Plan.entries)
    total, weight = trace(band.covariance), _MOMENT / (1 << (30 + c.LAGGED_WEIGHT_BITS))
    if state.settling or not state.learning_q8 or total / 2 <= noise_in(state, band):
        return
    for entry in range(Plan.entries):
        first, second = x[Plan.pairs[entry].a * Plan.input_stride :], x[Plan.pairs[entry].b * Plan.input_stride :]
        products = 0.0
        for n in range((1 << scale.size_bits) - 1):
            products += first[n] * second[n + 1] + first[n + 1] * second[n]
        now[entry] = min(max(products / (2 << scale.power_shift) / total, -2), 2) * 0x8000
    for a in range(Plan.entries):
        for b in range(Plan.entries):
            state.lasting_moments[a * Plan.entries + b] += weight * band.lagged[a] * now[b]
        band.lagged[a] += (now[a] - band.lagged[a]) / (1 << Plan.recent_pace)


def shares_floor(state: Any) -> bool:
    own: Any = local(i32, CHANNELS)
    count = 0
    for i in range(CHANNELS):
        own[i] = form(state.forms[i], state.noise_average)
    for i in range(CHANNELS):
        count += own[i] > m.loudest_of(own) / 32
    return count > 1


def cumulant_q12(fourth: float, pairings: float, whole: float) -> float:
    return 4096 * min(max(((c.CUMULANT_FRAMES + 2) * fourth - pairings) / (whole + 1e-9), -8), 8)


def cumulant_step(state: Any, x: Any) -> None:
    row: Any = local(i32, CHANNELS)
    if not next_probe(state, row) or not shares_floor(state):
        return
    v: Any = local(i32, CHANNELS)
    with_y: Any = local(i32, CHANNELS)
    pairs: Any = local(i32, Plan.entries)
    fourths: Any = local(i32, Plan.entries + 1)
    now: Any = local(i32, Plan.entries)
    j, power = state.probe, 0.0
    for n in range(c.CUMULANT_FRAMES):
        y = 0.0
        for a in range(CHANNELS):
            v[a] = x[a * Plan.input_stride + n] - state.offsets[a] / 0x10000
            y += row[a] * v[a] / ROW
        power += y * y
        fourths[Plan.entries] += y**4
        for a in range(CHANNELS):
            with_y[a] += y * v[a]
        for entry in range(Plan.entries):
            product = v[Plan.pairs[entry].a] * v[Plan.pairs[entry].b]
            pairs[entry] += product
            fourths[entry] += y * y * product
    kurtosis = cumulant_q12(fourths[Plan.entries], 3 * power * power, power * power)
    state.kurtoses[j] += (kurtosis - state.kurtoses[j]) / (1 << c.KURTOSIS_PACE)
    for entry in range(Plan.entries):
        pairings = pairs[entry] * power + 2 * with_y[Plan.pairs[entry].a] * with_y[Plan.pairs[entry].b]
        now[entry] = cumulant_q12(fourths[entry], pairings, power * trace(pairs) / CHANNELS)
    usual, counts = state.cumulants[j * Plan.entries :], cumulants_count(state)
    weight = _MOMENT / (2 * max(kurtosis_of(state), 4096) ** 2) if counts else 0.0
    for a in range(Plan.entries):
        for b in range(Plan.entries):
            state.lasting_moments[a * Plan.entries + b] += weight * usual[a] * now[b]
        usual[a] += (now[a] - usual[a]) / (1 << c.KURTOSIS_PACE)


def leak(state: Any, moments: Any, i: int, j: int, margin_bits: int) -> float:
    """A share of one, or NaN if there is no evidence."""
    own, mixed = state.forms[j], local(i32, Plan.entries)
    m.product_form(state.rows[i * CHANNELS :], state.rows[j * CHANNELS :], mixed)
    power = cross = largest = 0.0
    for n in range(len(moments)):
        largest = max(largest, abs(moments[n]))
    for a in range(Plan.entries):
        power += own[a] * form(own, moments[a * Plan.entries :]) / WEIGHT
        cross += own[a] * form(mixed, moments[a * Plan.entries :]) / WEIGHT
    share = (max(form(own, state.white), 0) + 1) / (trace(state.white) + CHANNELS)
    if power <= (1 << margin_bits) / 8 * moments[Plan.entries * Plan.entries] * share * share + largest * 2.0**-22:
        return math.nan
    return float(min(max(cross / power, -0.5), 0.5))


def joint_block(state: Any) -> None:
    moments = state.all_moments
    pair = state.turn % (CHANNELS * (CHANNELS - 1))
    i, j = pair % CHANNELS, (pair + 1 + pair // CHANNELS) % CHANNELS
    recent_leak, forgetting = leak(state, state.recent_moments, i, j, 4), state.learning_q8 / (256 << Plan.lasting_pace)
    if not math.isnan(recent_leak):
        was_lost = state.misfit_q15 > c.LOST_MISFIT_Q15
        state.misfit_q15 += (abs(recent_leak) * 0x8000 - state.misfit_q15) / (1 << Plan.recent_pace)
        if state.misfit_q15 > c.LOST_MISFIT_Q15:
            forgetting = 0.25
            if not was_lost:
                state.recoveries += 1
                for index in range(BANDS):
                    state.bands[index].floor = 0
    for n in range(len(moments)):
        aged = state.recent_moments[n] / (1 << Plan.recent_pace)
        state.recent_moments[n] -= aged
        state.lasting_moments[n] += aged - state.lasting_moments[n] * forgetting
        moments[n] = state.lasting_moments[n] + state.recent_moments[n]
    step = leak(state, moments, i, j, 0)
    if not math.isnan(step):
        for a in range(CHANNELS):
            row = state.rows[i * CHANNELS + a] - step * state.rows[j * CHANNELS + a]
            state.weights[i * CHANNELS + a] = row * (WEIGHT // ROW)


def natural_gradient(weights: Any, x: Any, size: int, scale: float, step: float) -> None:
    gradient: Any = local(i32, CHANNELS * CHANNELS)
    y: Any = local(i32, CHANNELS)
    before, entries = local(i32, CHANNELS * CHANNELS), len(Plan.scores)
    for n in range(size):
        for i in range(CHANNELS):
            total = 0.0
            for a in range(CHANNELS):
                total += weights[i * CHANNELS + a] * x[a * Plan.input_stride + n]
            y[i] = min(max(total / WEIGHT * scale, -SCORE_RANGE), SCORE_RANGE)
        for i in range(CHANNELS):
            score = math.copysign(Plan.scores[min(int(abs(y[i]) / SCORE_RANGE * entries), entries - 1)] / FINE, y[i])
            for j in range(CHANNELS):
                if i != j or Plan.holonomic:
                    gradient[i * CHANNELS + j] += (i == j) - score * y[j]
    m.copy_matrix(before, weights)
    for i in range(CHANNELS):
        for a in range(CHANNELS):
            weight: float = before[i * CHANNELS + a]
            for j in range(CHANNELS):
                weight += min(max(step * gradient[i * CHANNELS + j], -0.125), 0.125) * before[j * CHANNELS + a]
            weights[i * CHANNELS + a] = min(max(weight, -c.WEIGHT_LIMIT), c.WEIGHT_LIMIT)


def align(weights: Any, centres: Any, aligned: Any) -> None:
    row, taken = local(i32, CHANNELS), 0
    for index in range(CHANNELS):
        unit_row(weights[index * CHANNELS :], index, row)
        winner, best = -1, 0.0
        for centre in range(CHANNELS):
            match = m.cosine_q28(centres[centre * CHANNELS :], row)
            if not taken >> centre & 1 and (winner < 0 or abs(match) > abs(best)):
                winner, best = centre, match
        taken |= 1 << winner
        for a in range(CHANNELS):
            aligned[winner * CHANNELS + a] = -row[a] if best < 0 else row[a]


def gradient_step(state: Any, index: int, x: Any, covariance: Any, aligned: Any) -> bool:
    scale, weights = Plan.scales[m.scale_index(index)], state.band_weights[index * CHANNELS * CHANNELS :]
    now, powers = trace(covariance), state.band_rank_power
    powers[index] += (now - powers[index]) / (1 << Plan.level_pace)
    own, strongest, stronger = powers[index], 1.0, 0
    for other in range(BANDS):
        stronger += powers[other] > own or (powers[other] == own and other < index)
        strongest = max(strongest, powers[other])
    learning = state.learning_q8 != 0 and now > 4
    if stronger >= Plan.selected:
        if learning:
            m.copy_matrix(weights, state.weights)
        return False
    if learning:
        variance = max(own, now / 4) * (1 << scale.power_shift) / (CHANNELS << scale.size_bits)
        step = Plan.step_q16 * state.learning_q8 / (1 << 24)
        natural_gradient(weights, x, 1 << scale.size_bits, 1 / math.sqrt(variance), step)
    align(weights, state.rows, aligned)
    if learning and m.collapsed(aligned):
        m.set_identity(weights)
        state.recoveries += 1
    elif learning:
        pull, distance = (own / strongest) ** 2 / (1 << Plan.cluster_pace), 0.0
        for n in range(CHANNELS * CHANNELS):
            state.weights[n] += (aligned[n] * (WEIGHT // ROW) - state.weights[n]) * pull
            distance = max(distance, abs(aligned[n] - state.rows[n]) / ROW)
        state.misfit_q15 += (min(distance, 0.5) * 0x8000 - state.misfit_q15) / (1 << Plan.cluster_pace)
    return True
