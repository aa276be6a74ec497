"""`align` in float. Only the audio is: the search and the loop decide on coarse integers, in both forms."""

from typing import Any

from ....core.language.integers import REFERENCES, Pair
from ....designer.stages import align as c
from ....designer.stages.align import TAPS, Plan
from .clock_fixed import MIN_DELAY, next_interpolator
from .fixed import ahead, behind, delay_whole, remember
from .search_fixed import add_phases


def interpolate(state: Any, line: Any, start: int, out: Any, count: int) -> None:
    for n in range(count):
        total = 0.0
        for m in range(TAPS):
            total += line[start + m] * state.interpolator[m]
        out[n] = total / (1 << 14)
        start = ahead(start, 1)


def prepare(state: Any, references: Any) -> None:
    remember(state, references)
    frames = references[0].frames
    for n in range(frames if state.following else 0):
        if (state.phase + n) % c.PIECE == 0:
            next_interpolator(state)
        start = behind(ahead(state.position, n), max(state.delay, MIN_DELAY) + TAPS // 2)
        for r in range(REFERENCES):
            interpolate(state, state.line[r * (Plan.line_length + TAPS) :], start, references[r].samples[n:], 1)
    if not state.following:
        delay_whole(state, references)
    state.phase = (state.phase + frames) % c.PIECE
    state.position = ahead(state.position, frames)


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
