"""What keeps the network in bounds, in float."""

import math
from typing import Any

from ....core.language.integers import BANDS
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import (
    INSTANT_BITS,
    INSTANT_LIMIT,
    MAX_BALANCE,
    UNITY,
    WEIGHT_LIMIT,
)
from ..floats import Line
from .guards_fixed import clear_history, doublings, filter_start

INSTANT_UNIT = 2.0**-INSTANT_BITS


def instant_of(path: Any) -> complex:
    return complex(path.instant_re, path.instant_im) * INSTANT_UNIT


def limited(value: complex, limit: float) -> complex:
    return complex(min(max(value.real, -limit), limit), min(max(value.imag, -limit), limit))


def set_instant(path: Any, instant: complex) -> None:
    path.instant_re, path.instant_im = instant.real / INSTANT_UNIT, instant.imag / INSTANT_UNIT


def scale_path(state: Any, k: int, i: int, factor: float) -> None:
    path, weights = state.paths[2 * k + i], state.weights[filter_start(k, i) :]
    for m in range(Plan.plans[k].taps):
        weights[m] = limited(weights[m] * factor, WEIGHT_LIMIT)
    set_instant(path, limited(instant_of(path) * factor, INSTANT_LIMIT * INSTANT_UNIT))


def guard(state: Any, k: int, resting: bool) -> float:
    paths = state.paths[2 * k :]
    heard = paths[0].input_energy * (1 << 2 * doublings(state.bands[k].balance, 0))
    heard += paths[1].input_energy * (1 << 2 * doublings(state.bands[k].balance, 1))
    given = paths[0].output_energy + paths[1].output_energy
    if heard == 0:
        if given:
            clear_history(state, k)
        return UNITY
    heard += Plan.plans[k].period << (Plan.energy_shift + 3)
    if given <= heard:
        return UNITY
    if given > (32 if resting else 2) * heard:
        factor = 0.75 if given > 32 * heard else Plan.gentle_shrink_q15 / UNITY
        for i in range(2):
            scale_path(state, k, i, factor)
            paths[i].output_energy *= factor * factor
        state.recoveries += 1
    return UNITY * math.sqrt(heard / given)


def peak_of(weights: Line, taps: int) -> float:
    peak = 0.0
    for m in range(taps):
        peak = max(peak, abs(weights[m].real), abs(weights[m].imag))
    return peak


def check_range(state: Any, k: int, i: int) -> None:
    path, most = state.paths[2 * k + i], Plan.plans[k].max_step_q30
    path.risk += path.step_size + most / 32 + 1
    if path.risk > most:
        path.risk = path.step_size
        if peak_of(state.weights[filter_start(k, i) :], Plan.plans[k].taps) > WEIGHT_LIMIT:
            scale_path(state, k, i, 0.5)
            state.recoveries += 1


def listen(state: Any) -> bool:
    first = second = 0.0
    distinct = False
    for k in range(BANDS):
        plan = Plan.plans[k]
        distinct |= state.bands[k].distinct != 0
        first += state.paths[2 * k].input_energy * plan.decimation / 256
        second += state.paths[2 * k + 1].input_energy * plan.decimation / 256
    decay = 1 / (1 << Plan.loudness_shift)
    paused = first + second <= (state.loudness_0 + state.loudness_1) * decay / 256 + 1
    if paused or not distinct or first / 4096 > second or second / 4096 > first:
        state.loudness_0 -= state.loudness_0 * decay / 4
        state.loudness_1 -= state.loudness_1 * decay / 4
        return False
    state.loudness_0 += first - state.loudness_0 * decay
    state.loudness_1 += second - state.loudness_1 * decay
    return True


def weigh(state: Any) -> None:
    wanted = state.wanted_balance
    first, second = (
        state.loudness_0 * (1 << 2 * doublings(wanted, 0)),
        state.loudness_1 * (1 << 2 * doublings(wanted, 1)),
    )
    parity = 256 * (first + 1) / (second + 1)
    if wanted < MAX_BALANCE and parity > (640 if wanted < 0 else 1280):
        state.imbalance += 1
    elif wanted > -MAX_BALANCE and parity < (102 if wanted > 0 else 51):
        state.imbalance -= 1
    else:
        state.imbalance = 0
    if abs(state.imbalance) >= Plan.patience:
        state.imbalance = 1 if state.imbalance > 0 else -1
        state.wanted_balance = min(max(wanted + state.imbalance, -MAX_BALANCE), MAX_BALANCE)


def rebalance(state: Any, k: int) -> None:
    band = state.bands[k]
    louder = int(band.balance < state.wanted_balance)
    band.balance += 1 if louder else -1
    for i in range(2):
        scale_path(state, k, i, 2.0 if i == louder else 0.5)
        state.paths[2 * k + i].output_energy = 0
    clear_history(state, k)
