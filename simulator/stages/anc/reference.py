"""The canceller in float."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.engine import Array
from ....core.language.integers import BANDS, CHANNELS, REFERENCES
from ....core.language.records import Sizes
from ....core.language.vocabulary import OCTAVE, copy
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Plan, checkpoint_lengths
from ....designer.stages.units import DB_PER_OCTAVE_Q8
from ..floats import Line, log2_of
from .control_reference import control_update, follow_taper, set_allowance
from .filter_fixed import group_length, line_length
from .filter_reference import add_up, filtered, harms, next_step, step_back, whitened
from .fixed import prepare as prepare
from .paper_fixed import harms_lately
from .paper_reference import paper_update, sign_step
from .placing import follow_round, knows_path
from .round_reference import close_round
from .timing_reference import follow_move, keep_path, place


def end_period(state: Any, channel: int, k: int, x: Line, d: complex, u: complex) -> None:
    band, whole = state.filters[channel * BANDS + k], state.rounds[channel]
    step_q8 = 0 if state.frozen or (Plan.aligned and state.placing[0].pause) else state.step_q8
    step_log2 = Plan.step_log2 + log2_of(step_q8) - 8 * OCTAVE
    if step_q8 == 0:
        band.regulariser, band.held = 0, False
    if Plan.paper_rule:
        paper_update(state, channel, k, step_q8 != 0, step_log2)
    else:
        if step_q8:
            control_update(state, channel, k, x, d, u, step_log2)
        if Plan.max_taper > 1:
            follow_taper(state, band, Plan.plans[k], x)
        set_allowance(band, whole)
    whole.primary_sum += band.primary_sum
    whole.error_sum += band.error_sum
    band.primary_sum = band.error_sum = band.cross_sum_re = band.cross_sum_im = 0


def take_out(state: Any, channel: int, k: int, d: complex, u: complex) -> complex:
    band = state.filters[channel * BANDS + k]
    add_up(band, d, u)
    out = d - (d - u) * (state.rounds[channel].gain_q12 / 4096) if band.held else u
    if harms_lately(state, channel, k) if Plan.paper_rule else harms(band, d, out):
        out = d
    error = whitened(state.low_filters[channel * Plan.kept_band_count + k], u) if k < Plan.low_band_count else u
    band.step = sign_step(band, error) if Plan.paper_rule else next_step(band, error)
    return out


def cancel(state: Any, first: int, n: int, fill: int, channels: Any, references: Any, echo: Any) -> None:
    trimmed = state.placing[0].trimmed if Plan.slack else 0
    for k in range(first, first + Plan.group):
        plan = Plan.plans[k]
        x = state.reference_history[plan.history_start + fill + Plan.slack - trimmed :]
        for r in range(REFERENCES):
            x[r * line_length(plan) + plan.taps + 1 + trimmed] = references[r].samples[k][n]
        for channel in range(CHANNELS):
            band = state.filters[channel * BANDS + k]
            weights = state.weights[channel * Plan.weight_count + plan.weight_start :]
            if k < Plan.low_band_count:
                step_back(band, state.low_filters[channel * Plan.kept_band_count + k], plan, weights, x)
            d = channels[channel].samples[k][n]
            u = d - filtered(band, plan, weights, x)
            out = take_out(state, channel, k, d, u)
            channels[channel].samples[k][n] = out
            if Plan.gives_echo:
                echo[channel].halves[k][n] = (d - out) * 0.5
            if fill == plan.due:
                end_period(state, channel, k, x, d, u)


def tally(state: Any) -> None:
    state.round_count = (state.round_count + 1) & (c.BREADTH_ROUNDS - 1)
    confidence = 0.0
    for channel in range(CHANNELS):
        whole = state.rounds[channel]
        if not Plan.paper_rule:
            held = whole.held
            close_round(state, channel)
            if held and whole.changed and not whole.held:
                if Plan.aligned:
                    keep_path(state, channel)
                whole.credit = 0
        state.primary_total += whole.primary_sum
        state.error_total += whole.error_sum
        whole.primary_sum = whole.error_sum = 0
    for index in range(CHANNELS * BANDS):
        confidence += state.filters[index].confidence_log2 - c.MIN_CONFIDENCE_LOG2
    state.primary_total *= 1 - Plan.round_ticks / (1 << c.TOTAL_SHIFT)
    state.error_total *= 1 - Plan.round_ticks / (1 << c.TOTAL_SHIFT)
    state.reduction_db_q8 = (log2_of(state.primary_total) - log2_of(state.error_total)) * DB_PER_OCTAVE_Q8 / OCTAVE
    state.convergence_db_q8 = confidence / (CHANNELS * BANDS) * DB_PER_OCTAVE_Q8 / OCTAVE


def run(state: Any, channels: Any, references: Any, echo: Any) -> None:
    for index in range(CHANNELS * BANDS if state.frozen else 0):
        state.filters[index].regulariser = state.filters[index].step = 0
    for first in range(1 if Plan.group == BANDS else BANDS):
        fill = int(state.fill[first])
        for n in range(channels[0].count[first]):
            cancel(state, first, n, fill, channels, references, echo)
            fill += 1
            if fill == Plan.plans[first].period:
                lines = state.reference_history[Plan.plans[first].history_start :]
                copy(lines, lines[fill:], group_length(first))
                fill = 0
        for k in range(first, first + Plan.group):
            state.fill[k] = fill


def report_round(state: Any, timing: Any) -> None:
    whole = state.rounds[0]
    follow_round(state, whole.present != 0, whole.primary_sum > 4 * whole.error_sum)
    if whole.credit:
        timing.slip_q8 = int(whole.slip_q8 * 16 / Plan.slip_bands)
        timing.precision_q8 = int(whole.slip_precision_q8 * 16 / Plan.slip_bands)


def tick(state: Any, timing: Any, move: Any) -> None:
    if Plan.aligned:
        timing[0].precision_q8 = timing[0].jump = 0
        if move[0].samples:
            follow_move(state, move[0])
    state.ticks = state.ticks + 1 if state.ticks + 1 < Plan.round_ticks else 0
    if state.ticks == 0:
        if Plan.aligned:
            report_round(state, timing[0])
        tally(state)
    if Plan.aligned:
        if Plan.match_bands and state.step_q8 and not state.frozen:
            place(state, timing[0], move[0].cramped != 0)
        timing[0].cancelling = state.placing[0].lately > 0 and not state.rounds[0].held
        timing[0].deep = knows_path(state)
        timing[0].trimmed = state.placing[0].trimmed * Plan.decimation


def adopt(values: Callable[..., Array], sizes: Sizes) -> None:
    """The integer form's weights, steps and checkpoints lose their exponents, and so does what has the subbands'."""
    exponent, gap = values("rounds", "exponent"), values("rounds", "gap")
    primary, reference = np.repeat(2.0**exponent, sizes.BANDS), 2.0 ** (exponent[0] + gap[0])
    for name in ("variance", "primary_sum", "error_sum", "cross_sum_re", "cross_sum_im", "excess", "allowance"):
        values("filters", name)[:] /= primary**2
    for name in ("primary_sum", "error_sum"):
        values("rounds", name)[:] /= 4.0**exponent
    for name in ("last_error_re", "last_error_im"):
        values("low_filters", name)[:] /= np.repeat(2.0**exponent, sizes.kept_band_count)
    values("reference_history")[:] /= reference
    values("filters", "energy")[:] /= reference**2
    values("filters", "regulariser")[:] *= (primary / reference) ** 2
    values("filters", "step")[:] *= reference
    exponent[:] = gap[:] = values("reference_exponent")[:] = 0
    values("rounds", "stale_energies")[:] = values("rounds", "hurried")[:] = 0
    taps = np.tile([2 * sizes.REFERENCES * plan.taps for plan in sizes.plans], (sizes.CHANNELS, 1))
    bits, kept_bits = values("filters", "fraction_bits"), values("low_filters", "kept_fraction_bits")
    values("filters", "step")[:] *= 2.0 ** -(bits[:, np.newaxis] + sizes.UPDATE_SHIFT)
    values("weights")[:] *= np.repeat(2.0**-bits, taps.ravel())
    kept = [2 * length for length in checkpoint_lengths(sizes) if length]
    values("checkpoints")[:] *= np.repeat(2.0 ** (sizes.FILTER_SHIFT - kept_bits), kept)
    values("checkpoints")[1::2] *= -1
    bits[:] = kept_bits[:] = c.FIRST_FRACTION_BITS
