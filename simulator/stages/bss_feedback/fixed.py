"""Blind separation: a feedback network in each band (Park, Oh and Lee 2009, equations 12 and 13). Output i is an
instantaneous mix of the microphones, plus the other output's past through a cross filter.

Scaling and overflow. That sum is exact in 64 bits, and is rounded once and saturated. A power is a quarter of the
squared magnitude of a 16-bit subband, so at most 2^29. The score's divisor holds both the output's power and the peak
of the history that it is about to meet. That bounds what one sample can add to a weight, whatever the input, and
check_range looks at the weights before those bounds can add up to a wrap.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, Complex, i32, u32
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import clamp, clear
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import DESIGNED_STEP_Q8, MAX_STEP_Q8, SLACK, UNITY, State
from ..kernels import adapt, slide
from .control_fixed import control_update, solve_instant
from .guards_fixed import doublings, listen, scale_path, weigh
from .network_fixed import demix, distinct_phases, learn, observe, put_out
from .order_fixed import compare_bands
from .sources import follow


@out_of_line
def separate(state: State, k: i32, first: Array[Complex], second: Array[Complex], count: i32, frozen: bool) -> None:
    plan, band, paths = Plan.plans[k], state.bands[k], state.paths[2 * k :]
    taps = plan.taps
    line = taps + 1 + SLACK
    weights, lines = state.weights[plan.weight_start :], state.separated[plan.history_start :]
    band.distinct = distinct_phases(first[count - 1], second[count - 1])
    if frozen:
        paths[0].step_re = paths[0].step_im = paths[1].step_re = paths[1].step_im = 0
    for n in range(count):
        past_0, past_1 = lines[band.position :], lines[band.position + line :]
        tail_0 = adapt(weights, past_1, taps, Complex(paths[0].step_re, paths[0].step_im))
        past_0[taps + 1] = u_0 = demix(state, paths[0], first[n], second[n], tail_0)
        observe(paths[0], first[n], u_0)
        tail_1 = adapt(weights[taps:], past_0, taps, Complex(paths[1].step_re, paths[1].step_im))
        past_1[taps + 1] = u_1 = demix(state, paths[1], second[n], first[n], tail_1)
        observe(paths[1], second[n], u_1)
        if not frozen:
            learn(paths[0], paths[1], u_0, u_1)
            learn(paths[1], paths[0], u_1, u_0)
        to_0, to_1 = second if band.swapped else first, first if band.swapped else second
        to_0[n] = put_out(u_0, paths[0].gain, to_0[n], band.dry)
        to_1[n] = put_out(u_1, paths[1].gain, to_1[n], band.dry)
        if band.position + 1 < SLACK:
            band.position += 1
        else:
            band.position = 0
            slide(lines, lines[SLACK:], taps + 1)
            slide(lines[line:], lines[line + SLACK :], taps + 1)
        follow(state, k)
        band.fill += 1
        if band.fill >= plan.period:
            band.fill = 0
            control_update(state, k, frozen)


def settle(state: State, k: i32) -> None:
    """Makes a band's matrix and gains agree with what is saved of it."""
    band, paths = state.bands[k], state.paths[2 * k :]
    for i in range(2):
        paths[i].step_re = paths[i].step_im = 0
        paths[i].gain = (UNITY - band.dry) >> doublings(band.balance, i ^ band.swapped)
    solve_instant(paths, band.balance)


def init(state: State) -> None:
    state.resting = 1
    state.step_q8 = DESIGNED_STEP_Q8
    for k in range(BANDS):
        state.bands[k].fill = Plan.plans[k].first_fill
        for i in range(2):
            state.paths[2 * k + i].uncertainty = Plan.plans[k].step_q30
            state.paths[2 * k + i].instant_uncertainty = Plan.instant_step_q30
        settle(state, k)


def run(state: State, channels: Array[Subbands]) -> None:
    frozen = state.frozen != 0
    for k in range(BANDS):
        if channels[0].count[k] > 0:
            separate(state, k, channels[0].samples[k], channels[1].samples[k], channels[0].count[k], frozen)


def tick(state: State) -> None:
    """The only place where the bands hear of each other."""
    if not state.frozen:
        state.resting = not listen(state)
        if not state.resting:
            compare_bands(state)
            weigh(state)


def flush(state: State) -> None:
    clear(state.separated, len(state.separated))


def resume(state: State) -> None:
    for k in range(BANDS):
        for i in range(2):
            scale_path(state, k, i, UNITY)
        settle(state, k)


def freeze(state: State, on: i32) -> None:
    """No band changes places. A band that rings is still damped."""
    state.frozen = on != 0


def bypass(state: State, on: i32) -> None:
    """The separator fades over 128 ms."""
    state.bypassed = on != 0


def set_step(state: State, step_q8: i32) -> None:
    """Scales the separator's step sizes within a tick: 0 to NAME_MAX_STEP, at first NAME_DESIGNED_STEP."""
    state.step_q8 = clamp(step_q8, 0, MAX_STEP_Q8)


def convergence(state: State) -> u32:
    """Always 0: the paper's rule has no measure of it."""
    return 0
