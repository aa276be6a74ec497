"""Points the records that stages take at the runs of a block."""

import numpy as np

from ..core.engine import Array
from .banks.schedule import Subbands
from .runtime.memory import SLOT, Memory


class RunViews:
    """`memory` has a record for each input in each run. A chain that loops comes here with every tick."""

    def __init__(self, memory: Memory, inputs: int) -> None:
        self._members, self._inputs, self._channels = memory.members, inputs, np.arange(inputs)
        self._frames = self._members["frames"].slots.reshape(-1, inputs)

    def at_audio(self, lines: Array, cuts: Array) -> None:
        """`lines` is [channel, frame], and `cuts` the frames at which the runs start and the last one ends."""
        runs, (channels, frames) = len(cuts) - 1, lines.shape
        views = self._members["samples"].slots.reshape(-1, self._inputs, 2)[:runs, :channels]
        views[..., 0] = lines.ctypes.data + SLOT * (cuts[:-1, np.newaxis] + frames * self._channels[:channels])
        views[..., 1] = self._frames[:runs, :channels] = (cuts[1:] - cuts[:-1])[:, np.newaxis]

    def at_subbands(self, values: Array, block: Subbands, cuts: Array) -> None:
        """`values` takes the place of the block's own."""
        members, runs, shape = self._members, len(cuts) - 1, (-1, self._inputs, len(block.decimation))
        starts = block.start[:-1] - (block.first - cuts[:, np.newaxis]) // block.decimation
        views = members["samples"].elements.slots.reshape(*shape, 2)[:runs]
        lines = values.ctypes.data + values.strides[0] * self._channels
        views[..., 0] = 2 * SLOT * starts[:-1, np.newaxis] + lines[:, np.newaxis]
        counts = members["count"].elements.slots.reshape(shape)[:runs]
        views[..., 1] = counts[:] = (starts[1:] - starts[:-1])[:, np.newaxis]
        self._frames[:runs] = (cuts[1:] - cuts[:-1])[:, np.newaxis]
        if (exponents := block.exponents) is not None:
            views = members["exponents"].slots.reshape(-1, self._inputs, 2)[:runs]
            views[..., 0] = exponents.ctypes.data + SLOT * starts[:-1, :1] + exponents.strides[0] * self._channels
            views[..., 1] = counts[..., 0]
