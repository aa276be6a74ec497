"""Blind separation in float. The state has the integers' units, and nothing is rounded or saturated."""

from typing import Any

from ....core.language.integers import BANDS, FINE_BITS, SAMPLE_BITS
from ....core.language.vocabulary import copy
from ....designer.stages.bss import Plan
from ....designer.stages.bss_state import (
    ADD,
    REFLECT,
    SLIDE_TICKS,
    SOLVE,
    TAKE,
    TAP_INTEGER_BITS,
    TRANSFORM_BACK,
    UNITY,
)
from ..floats import Line, power
from .bins import place
from .common_fixed import halvings
from .common_reference import transform
from .covariances_reference import add_bins, weigh_frame
from .filters_reference import advance, reflect, solve
from .jobs import MAX_STEPS, move_on, pay, step_end, transforms, turn_of
from .listening_reference import close_hop, listen
from .sources import follow, slide_sources


def convolve(w: Line, x: Line, count: int) -> complex:
    total = 0j
    for m in range(count):
        total += w[m] * x[m]
    return total


def rebalance(state: Any, k: int) -> None:
    plan, band = Plan.plans[k], state.bands[k]
    quieter = 0 if band.balance < state.wanted_balance else 1
    gain = 2 if halvings(band.balance, 1 - quieter) else 1
    gains = (gain / 2, gain / 1) if quieter == 0 else (gain / 1, gain / 2)
    band.balance += 1 - 2 * quieter
    for m in range(4 * plan.size):
        state.weights[4 * plan.bin_start + m] *= gains[m // (2 * plan.size)]
    for f in range(plan.bin_start, plan.bin_start + plan.size):
        state.exponents[f] += 2 * (gain - 1)
        for part in range(4):
            state.powers[place(f, part)] *= (gains[part & 1] / gain) ** 2
            state.crosses[place(f, part)] *= gains[0] * gains[1] / gain**2


def work(state: Any, step_q8: float) -> None:
    job = state.job
    k, plan, band = job.band, Plan.plans[job.band], state.bands[job.band]
    output, end = int(turn_of(job, plan) > 0), step_end(job, plan)
    z = state.weights[4 * plan.bin_start + 2 * plan.size * output :]
    if job.phase == TAKE:
        job.live = step_q8 > 0 and not state.resting and not state.rebalancing
        if job.live:
            weigh_frame(state, k, step_q8)
        close_hop(band, state.sides[2 * k :])
        if k == BANDS - 1:
            state.order ^= job.live != 0 and state.agreement < 0
            state.agreement = 0
    elif step_q8 == 0 or not job.live:
        job.live = 0
    elif transforms(job.phase):
        transform(state.response if job.phase == TRANSFORM_BACK else state.spectrum, plan, job.done, end)
    elif job.phase == ADD:
        add_bins(state, plan, job.done, end)
    elif job.phase == REFLECT:
        reflect(state.spectrum, z, plan, band.balance)
    elif job.phase == SOLVE:
        solve(state, k, output, job.done, end)
    elif state.staged + 2 * plan.taps <= Plan.staging:
        advance(z, state.staged_taps[state.staged :], state.response, plan, band.balance)
        state.staged += 2 * plan.taps
        state.sides[2 * k + output].staged = state.staged
    move_on(job, plan, end)


def catch_up(state: Any, learning: bool) -> None:
    state.clock = (state.clock + 1) & (SLIDE_TICKS - 1)
    state.job.frames = rebalanced = 0
    for k in range(BANDS):
        plan, band = Plan.plans[k], state.bands[k]
        if k & (SLIDE_TICKS - 1) == state.clock:
            line = state.history[plan.history_start :]
            copy(line, line[2 * band.position :], 2 * (plan.size + Plan.delay))
            slide_sources(state, k)
            band.position = 0
        band.mark = band.position
        band.age += 1
        for i in range(2):
            side = state.sides[2 * k + i]
            if side.staged:
                taps = state.staged_taps[side.staged - 2 * plan.taps :]
                if learning:
                    copy(state.weights[4 * plan.bin_start + 2 * plan.size * i :], taps, 2 * plan.taps)
                side.staged = 0
        if band.balance != state.wanted_balance and learning and rebalanced < Plan.max_size:
            rebalance(state, k)
            rebalanced += plan.size
            state.job.live = 0
    state.staged, state.rebalancing = 0, rebalanced > 0
    if state.swapped != state.order and learning:
        state.swapped = state.order
        state.swaps += 1


def filter_newest(state: Any, k: int, first: Line, second: Line) -> None:
    plan, band, sides = Plan.plans[k], state.bands[k], state.sides[2 * k :]
    line, weights = state.history[plan.history_start :], state.weights[4 * plan.bin_start :]
    band.position = min(band.position + 1, plan.line - plan.size - Plan.delay)
    now = line[2 * (band.position + plan.size - 1) :]
    now[2 * Plan.delay], now[2 * Plan.delay + 1] = first[0], second[0]
    past, unit = (
        line[2 * (band.position + plan.size + plan.lead - plan.taps) :],
        2.0 ** (TAP_INTEGER_BITS - SAMPLE_BITS),
    )
    y_0 = convolve(weights, past, 2 * plan.taps) * (unit * (1 << halvings(band.balance, 0)))
    y_1 = convolve(weights[2 * plan.size :], past, 2 * plan.taps) * (unit * (1 << halvings(band.balance, 1)))
    sides[0].given += power(y_0)
    sides[1].given += power(y_1)
    cross = y_0 * y_1.conjugate() * (1 / (1 << FINE_BITS))
    band.cross_re += cross.real
    band.cross_im += cross.imag
    sides[0].heard += power(now[0])
    sides[1].heard += power(now[1])
    y_0, y_1 = y_0 * sides[0].gain, y_1 * sides[1].gain
    first[0] = ((y_1 if state.swapped else y_0) + now[0] * state.dry) * (1 / UNITY)
    second[0] = ((y_0 if state.swapped else y_1) + now[1] * state.dry) * (1 / UNITY)
    follow(state, k)


def run(state: Any, channels: Any) -> None:
    for k in range(BANDS):
        for n in range(channels[0].count[k]):
            filter_newest(state, k, channels[0].samples[k][n:], channels[1].samples[k][n:])
    step_q8 = 0 if state.frozen else state.step_q8
    pay(state.job, channels[0].frames)
    for _ in range(MAX_STEPS):
        if state.job.credit <= 0:
            break
        work(state, step_q8)


def tick(state: Any) -> None:
    state.dry = min(max(state.dry + (Plan.fade_q15 if state.bypassed else -Plan.fade_q15), 0), UNITY)
    catch_up(state, not state.frozen and state.step_q8 > 0)
    listen(state)
