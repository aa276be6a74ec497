"""Blind separation in float. The state has the integers' units, and nothing is rounded or saturated."""

from types import FunctionType
from typing import Any

from ....core.language.integers import FINE_BITS, SAMPLE_BITS
from ....designer.stages.bss import Plan
from ....designer.stages.bss_constants import REBALANCING_FLOOR
from ....designer.stages.bss_state import (
    TAP_INTEGER_BITS,
    UNITY,
)
from ..floats import Line, power
from . import fixed
from .bins import place
from .common_fixed import halvings
from .common_reference import transform
from .covariances_reference import add_bins, weigh_frame
from .filters_reference import advance, reflect, solve
from .listening_reference import close_hop, listen
from .sources import follow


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
            state.powers[place(f, part)] += REBALANCING_FLOOR * (part & 1 != quieter)
            state.crosses[place(f, part)] *= gains[0] * gains[1] / gain**2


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


def _calling(function: Any, **twins: Any) -> Any:
    """A function of the integer form that only counts and decides, with the float twins of what it calls."""
    return FunctionType(function.__code__, function.__globals__ | twins)


work = _calling(
    fixed.work,
    weigh_frame=weigh_frame,
    close_hop=close_hop,
    transform=transform,
    add_bins=add_bins,
    reflect=reflect,
    solve=solve,
    advance=advance,
)
catch_up = _calling(fixed.catch_up, rebalance=rebalance)
run = _calling(fixed.run, filter_newest=filter_newest, work=work)
tick = _calling(fixed.tick, catch_up=catch_up, listen=listen)
