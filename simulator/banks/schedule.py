"""The filter bank's schedule and input history, which every structure shares, in float and in integers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core.engine import Array
from ...designer.banks.base import FilterBank
from ...designer.design import TICK
from ...designer.formats import Formats
from ..arithmetic import COUNTER_LIMIT, round_shift, saturate
from ..jit import jit_stage
from ..model import State

SUBBAND_DTYPE = np.int64
LANES = 32
"""Filters may be padded to a multiple of this, so that their loops have no slow, unvectorised end."""


class Subbands(NamedTuple):
    """The subbands of a block of `frames` input samples.

    Band k of channel c is `values[c, start[k]:start[k + 1]]`: complex doubles in float, and integers with a last axis
    of (re, im). Its sample j belongs to frame `first[k] + j * decimation[k]` of the block. `clock` is the number of
    frames between the last tick and the block's start.
    """

    values: Array
    start: Array
    first: Array
    decimation: Array
    frames: int
    clock: int
    exponents: Array | None = None
    """[channel, sample of a band], if the values are the true ones times 2^this."""

    def true_values(self) -> Array:
        """A copy."""
        if self.exponents is None:
            return self.values.copy()
        scales = np.tile(1 << self.exponents[: len(self.values)], len(self.decimation))
        return np.asarray(self.values / scales[..., np.newaxis])


def starts(lengths: Iterable[int]) -> Array:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    return np.cumsum([0, *lengths], dtype=np.int64)


def parts_of(values: Array) -> Array:
    """Subbands as [channel, sample, re or im]."""
    return values if values.ndim == 3 else values[:, :, np.newaxis].view(np.float64)


class AnalysisStage(ABC):
    """Keeps the input history and says when each band is due. Without `formats` it works in float."""

    def __init__(self, bank: FilterBank, formats: Formats | None, state: State) -> None:
        self.state, self.formats, self.inputs, self.history = state, formats, bank.inputs, bank.history
        self.decimation = np.array([band.decimation for band in bank.bands], np.int64)
        self.history_starts = starts(bank.history + delay for delay in bank.input_delays)

    def __call__(self, samples: Array) -> Subbands:
        """[frames, inputs] to subbands."""
        state, frames, bands, saturations = self.state, len(samples), len(self.decimation), 0
        if self.formats:
            samples = np.array(samples, np.int64, order="C")
            saturations = store_output(samples.reshape(-1), 0, self.formats.sample_bits)
        lines = np.zeros((self.inputs, self.history + frames + LANES), np.int32 if self.formats else np.float64)
        line_up(lines, state["input_history"], self.history_starts, samples, self.history)
        first, start, clock = np.empty(bands, np.int64), np.zeros(bands + 1, np.int64), int(state["clock"][0])
        schedule(state["analysis_wait"], self.decimation, frames, first, start)
        state["clock"][0] = (clock + frames) % TICK
        shape = self.inputs, start[-1]
        values = np.empty((*shape, 2), SUBBAND_DTYPE) if self.formats else np.empty(shape, np.complex128)
        block = Subbands(values, start, first, self.decimation, frames, clock)
        count(state["analysis_saturations"], saturations + self._analyse(lines, block))
        keep_newest(state["subbands"], parts_of(values), start, self.inputs)
        return block

    def flush(self) -> None:
        self.state["input_history"][:] = 0

    @abstractmethod
    def _analyse(self, lines: Array, block: Subbands) -> int:
        """Fills the block's values from each input after its history and delay. Returns the number of saturations."""


class SynthesisStage(ABC):
    def __init__(self, bank: FilterBank, state: State) -> None:
        self.state, self.outputs = state, bank.outputs

    def __call__(self, subbands: Subbands) -> Array:
        """The first `outputs` channels of the subbands to [frames, outputs]."""
        waits = self.state["synthesis_wait"]
        waits[:] = ((subbands.first - subbands.frames) % subbands.decimation)[: len(waits)]
        return self._synthesise(subbands)

    @abstractmethod
    def flush(self) -> None: ...

    @abstractmethod
    def _synthesise(self, block: Subbands) -> Array: ...


def count(counter: Array, saturations: int) -> None:
    if saturations:
        counter[0] = min(counter[0] + saturations, COUNTER_LIMIT)


@jit_stage
def line_up(lines: Array, histories: Array, history_starts: Array, samples: Array, history: int) -> None:
    """Each line gets its input's history and then its samples. The last of those become the history."""
    frames = len(samples)
    for channel in range(len(lines)):
        start = history_starts[channel]
        kept = history_starts[channel + 1] - start
        for n in range(history + frames):
            lines[channel, n] = histories[start + n] if n < kept else samples[n - kept, channel]
        for n in range(frames, frames + kept):
            histories[start + n - frames] = histories[start + n] if n < kept else samples[n - kept, channel]


@jit_stage
def schedule(waits: Array, decimation: Array, frames: int, first: Array, start: Array) -> None:
    """There is a wait for each band, or one for all."""
    for band in range(len(decimation)):
        first[band] = waits[min(band, len(waits) - 1)]
        start[band + 1] = start[band] + (frames - first[band] + decimation[band] - 1) // decimation[band]
    for band in range(len(waits)):
        waits[band] = (first[band] - frames) % decimation[band]


@jit_stage
def keep_newest(newest: Array, parts: Array, start: Array, channels: int) -> None:
    bands = len(start) - 1
    for channel in range(channels):
        for band in range(bands):
            if start[band + 1] > start[band]:
                for part in range(2):
                    newest[2 * (channel * bands + band) + part] = parts[channel, start[band + 1] - 1, part]


@jit_stage
def store_output(mix: Array, fraction_bits: int, sample_bits: int) -> int:
    """Rounds and saturates in place. Returns the number of saturations."""
    saturations = 0
    for n in range(len(mix)):
        value = round_shift(mix[n], fraction_bits)
        mix[n] = saturate(value, sample_bits)
        saturations += mix[n] != value
    return saturations
