"""Each source alone through the changing filters, as equation 17 needs. The firmware has none of this."""

from typing import Any

from ....core.language.functions import simulator_only
from ....core.language.integers import SAMPLE_BITS
from ....core.language.vocabulary import copy
from ....designer.stages.bss import Plan
from ....designer.stages.bss_state import TAP_INTEGER_BITS, UNITY
from .common_fixed import halvings


@simulator_only
def follow(state: Any, k: int) -> None:
    """Does to each source what the filters have just done to a sample of their sum, in band `k`."""
    for index in range(len(state.sources)):
        source, band, plan = state.sources[index], state.bands[k], Plan.plans[k]
        line, at = source.history[plan.history_start :], source.cursors[k]
        frame, span = line[2 * band.position :], plan.size + Plan.delay
        frame[2 * span - 2], frame[2 * span - 1] = source.values[0][at], source.values[1][at]
        past = frame[2 * (plan.size + plan.lead - plan.taps) :]
        for i in range(2):
            weights = state.weights[4 * plan.bin_start + 2 * plan.size * i :]
            wet = 0j
            for m in range(2 * plan.taps):
                wet += complex(weights[m].re, weights[m].im) * past[m]
            wet *= state.sides[2 * k + i].gain * 2.0 ** (halvings(band.balance, i) + TAP_INTEGER_BITS - SAMPLE_BITS)
            output = i ^ state.swapped
            source.values[output][at] = (wet + frame[2 * plan.size - 2 + output] * state.dry) / UNITY
        source.cursors[k] = at + 1


@simulator_only
def slide_sources(state: Any, k: int) -> None:
    for index in range(len(state.sources)):
        line = state.sources[index].history[Plan.plans[k].history_start :]
        copy(line, line[2 * state.bands[k].position :], 2 * (Plan.plans[k].size + Plan.delay))
