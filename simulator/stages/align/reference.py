"""`align` in float. Only the audio is: the search and the loop decide on coarse integers, in both forms."""

from typing import Any

from ....core.language.integers import REFERENCES, Pair
from ....designer.stages import align as c
from ....designer.stages.align import TAPS, Plan
from .clock_fixed import next_interpolator
from .fixed import ahead, behind, oldest_tap
from .packing import packed, sample_at
from .search_fixed import add_phases, finish_turn


def keep(state: Any, r: int, value: float) -> None:
    if Plan.packed:
        waiting = state.waiting[3 * r :]
        waiting[state.position % 3] = min(max(round(value), -32768), 32767)
        if state.position % 3 == 2:
            state.words[(r * Plan.line_length + state.position) // 3] = packed(waiting[0], waiting[1], waiting[2])
    else:
        state.line[r * (Plan.line_length + TAPS) + state.position] = value
        if state.position < TAPS:
            state.line[r * (Plan.line_length + TAPS) + state.position + Plan.line_length] = value


def recalled(state: Any, r: int, position: int) -> float:
    if Plan.packed:
        return float(sample_at(state.words[r * (Plan.line_length // 3) :], position))
    return float(state.line[r * (Plan.line_length + TAPS) + position])


def prepare(state: Any, references: Any) -> None:
    if state.progress == c.STARTED:
        finish_turn(state)
    for n in range(references[0].frames):
        if state.following and state.position % c.PIECE == 0:
            next_interpolator(state)
        for r in range(REFERENCES):
            keep(state, r, references[r].samples[n])
            if state.following:
                total = 0.0
                for m in range(TAPS):
                    total += recalled(state, r, ahead(oldest_tap(state), m)) * state.interpolator[m]
                references[r].samples[n] = total / (1 << 14)
            elif state.delay > Plan.unread:
                references[r].samples[n] = recalled(state, r, behind(state.position, state.delay))
        state.position = ahead(state.position, 1)


def listen(state: Any, channels: Any, references: Any) -> None:
    for index in range(Plan.band_count):
        k = Plan.first_band + index
        for n in range(channels[0].count[k]):
            x = 0j
            for r in range(REFERENCES):
                x += references[r].samples[k][n] * 0.5 ** (REFERENCES - 1)
            d = channels[0].samples[k][n]
            add_phases(state, index, Pair(round(d.real), round(d.imag)), Pair(round(x.real), round(x.imag)))


def run(state: Any, channels: Any, references: Any) -> None:
    if not state.resting:
        listen(state, channels, references)
