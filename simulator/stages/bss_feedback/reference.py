"""Blind separation in float. The state has the integers' units, and nothing is rounded or saturated."""

from typing import Any

from ....core.language.integers import BANDS, FINE_BITS, UPDATE_SHIFT
from ....core.language.vocabulary import copy
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import SLACK, UNITY
from ..floats import Line, adapt
from .control_reference import control_update, solve_instant
from .guards_fixed import doublings
from .guards_reference import listen, scale_path, weigh
from .network_reference import demix, distinct_phases, learn, observe, put_out
from .order_reference import compare_bands
from .sources import follow


def separate(state: Any, k: int, first: Line, second: Line, count: int) -> None:
    plan, band, paths = Plan.plans[k], state.bands[k], state.paths[2 * k :]
    taps, line = plan.taps, plan.taps + 1 + SLACK
    weights, lines = state.weights[plan.weight_start :], state.separated[plan.history_start :]
    lsb, unit = 1 / (1 << FINE_BITS), 1 / (1 << UPDATE_SHIFT)
    band.distinct = distinct_phases(first[count - 1] * lsb, second[count - 1] * lsb)
    if state.frozen:
        paths[0].step_re = paths[0].step_im = paths[1].step_re = paths[1].step_im = 0
    for n in range(count):
        past_0, past_1 = lines[band.position :], lines[band.position + line :]
        tail_0 = adapt(weights, past_1, taps, complex(paths[0].step_re, paths[0].step_im) * unit)
        past_0[taps + 1] = u_0 = demix(paths[0], first[n], second[n], tail_0)
        observe(paths[0], first[n], u_0)
        tail_1 = adapt(weights[taps:], past_0, taps, complex(paths[1].step_re, paths[1].step_im) * unit)
        past_1[taps + 1] = u_1 = demix(paths[1], second[n], first[n], tail_1)
        observe(paths[1], second[n], u_1)
        if not state.frozen:
            learn(paths[0], paths[1], u_0, u_1)
            learn(paths[1], paths[0], u_1, u_0)
        to_0, to_1 = second if band.swapped else first, first if band.swapped else second
        to_0[n] = put_out(u_0, paths[0].gain, to_0[n], band.dry)
        to_1[n] = put_out(u_1, paths[1].gain, to_1[n], band.dry)
        band.position = (band.position + 1) % SLACK
        if band.position == 0:
            copy(lines, lines[SLACK:], taps + 1)
            copy(lines[line:], lines[line + SLACK :], taps + 1)
        follow(state, k)
        band.fill += 1
        if band.fill >= plan.period:
            band.fill = 0
            control_update(state, k)


def settle(state: Any, k: int) -> None:
    band, paths = state.bands[k], state.paths[2 * k :]
    for i in range(2):
        paths[i].step_re = paths[i].step_im = 0
        paths[i].gain = (UNITY - band.dry) / (1 << doublings(band.balance, i ^ band.swapped))
    solve_instant(paths, band.balance)


def run(state: Any, channels: Any) -> None:
    for k in range(BANDS):
        if channels[0].count[k] > 0:
            separate(state, k, channels[0].samples[k], channels[1].samples[k], channels[0].count[k])


def tick(state: Any) -> None:
    if not state.frozen:
        state.resting = not listen(state)
        if not state.resting:
            compare_bands(state)
            weigh(state)


def resume(state: Any) -> None:
    for k in range(BANDS):
        for i in range(2):
            scale_path(state, k, i, 1.0)
        settle(state, k)
