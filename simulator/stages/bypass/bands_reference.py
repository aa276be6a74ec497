"""The fade of the subbands, in float."""

from typing import Any

from ....core.language.integers import BANDS
from ....core.language.vocabulary import clamp, copy
from ....designer.stages.bypass import FADE_SHIFT, Plan


def keep(state: Any, block: Any, heard: Any) -> None:
    for k in range(BANDS if state.bypassed or state.fading else 0):
        copy(heard.samples[k], block.samples[k], block.count[k])
    heard.kept = state.bypassed + state.fading


def run(state: Any, block: Any, heard: Any) -> None:
    if heard.kept:
        state.fading = 0
        for first in range(len(state.dry)):
            for n in range(block.count[first]):
                state.dry[first] = clamp(state.dry[first] + (1 if state.bypassed else -1), 0, 1 << FADE_SHIFT)
                share = state.dry[first] / (1 << FADE_SHIFT)
                for k in range(first, first + Plan.group):
                    block.samples[k][n] += (heard.samples[k][n] - block.samples[k][n]) * share
            state.fading = max(state.fading, min(state.dry[first], 1))
