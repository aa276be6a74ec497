"""What the float and the integer form of the FFT bank share: the windows, and the rows that synthesis keeps."""

from abc import abstractmethod

import numpy as np

from ...core.engine import Array
from ...designer.banks.fft import FftBank
from ...designer.formats import Formats
from ..jit import jit_stage
from ..model import State
from .schedule import AnalysisStage, Subbands, SynthesisStage, keep_newest, parts_of


class FftAnalysis(AnalysisStage):
    """`window` has each input's taps, and `splits` each split's, newest first, as [split, re or im, tap]."""

    def __init__(self, bank: FftBank, formats: Formats | None, state: State, window: Array, splits: Array) -> None:
        super().__init__(bank, formats, state)
        self.window = window.reshape(bank.inputs, bank.analysis_rows, -1)
        self.split_taps = np.ascontiguousarray(splits[..., ::-1])
        self.sum_dtype = np.int64 if formats else np.float64

    def _analyse(self, lines: Array, block: Subbands) -> int:
        first, count, step = block.first[0], block.start[1], self.decimation[0]
        sums = np.zeros((self.inputs, count, self.window.shape[2]), self.sum_dtype)
        analysis_window(lines, first + self.history + 1 - self.window[0].size, step, self.window, sums)
        parts = np.empty((self.inputs, len(self.split_taps), count, 2), self.sum_dtype)
        if parts.size:
            analysis_splits(lines, first, step, self.split_taps, parts)
        shape = self.inputs, len(self.decimation), count
        return self._transform(sums, parts, block.values.reshape(shape + block.values.shape[2:]))

    @abstractmethod
    def _transform(self, sums: Array, parts: Array, values: Array) -> int:
        """From the window's and the splits' sums to [channel, band, sample]. Returns the number of saturations."""


class FftSynthesis(SynthesisStage):
    def __init__(self, bank: FftBank, state: State, window: Array) -> None:
        super().__init__(bank, state)
        self.bands, self.spare_rows = len(bank.bands), bank.spare_rows
        self.window = window.reshape(bank.synthesis_rows, -1)
        self.row_starts = np.array(bank.row_starts, np.int64)
        self.rows = state["rows"].reshape(bank.outputs, -1, bank.row_length)
        self.due = state["due"].reshape(bank.outputs, -1)

    def flush(self) -> None:
        self.rows[:] = self.due[:] = 0

    def _synthesise(self, block: Subbands) -> Array:
        count, (_, kept, length), step = block.start[1], self.rows.shape, self.due.shape[1]
        values = block.values[: self.outputs]
        keep_newest(self.state["synthesis_input"], parts_of(values), block.start, self.outputs)
        rows = np.empty((self.outputs, kept + count, length), self.window.dtype)
        rows[:, :kept] = self.rows
        self._transform(values.reshape((self.outputs, self.bands, count, *values.shape[2:])), rows, kept)
        sums = np.zeros((self.outputs, count, step), np.float64 if values.ndim == 2 else np.int64)
        self._window(block, rows, sums)
        self._store(sums)
        line = np.concatenate([self.due, sums.reshape(self.outputs, -1)], axis=1)
        self.rows[:], self.due[:] = rows[:, count:], line[:, -step:]
        self.state["row_fill"][0] = (self.state["row_fill"][0] + count) % self.spare_rows
        return line[:, step - block.first[0] :][:, : block.frames].T

    @abstractmethod
    def _transform(self, values: Array, rows: Array, kept: int) -> None:
        """From [channel, band, sample] to the rows after those kept."""

    def _window(self, block: Subbands, rows: Array, sums: Array) -> None:
        synthesis_window(rows, self.window, self.row_starts, sums)

    def _store(self, sums: Array) -> None:
        """Turns the window's sums into outputs, in place."""


@jit_stage
def analysis_window(lines: Array, oldest: int, step: int, window: Array, sums: Array) -> None:
    _, rows, columns = window.shape
    for channel in range(sums.shape[0]):
        for index in range(sums.shape[1]):
            total = sums[channel, index]
            for row in range(rows):
                taps, x = window[channel, row], lines[channel, oldest + index * step + row * columns :]
                for column in range(columns):
                    total[column] += taps[column] * x[column]


@jit_stage
def analysis_splits(lines: Array, oldest: int, step: int, taps: Array, sums: Array) -> None:
    for channel in range(sums.shape[0]):
        for split in range(len(taps)):
            re, im = taps[split, 0], taps[split, 1]
            for index in range(sums.shape[2]):
                x = lines[channel, oldest + index * step :]
                sum_re = sum_im = 0
                for n in range(len(re)):
                    sum_re += re[n] * x[n]
                    sum_im += im[n] * x[n]
                sums[channel, split, index, 0], sums[channel, split, index, 1] = sum_re, sum_im


@jit_stage
def synthesis_window(rows: Array, window: Array, row_starts: Array, sums: Array) -> None:
    for channel in range(sums.shape[0]):
        for index in range(sums.shape[1]):
            total = sums[channel, index]
            for age in range(len(window)):
                taps, row = window[age], rows[channel, index + len(window) - 1 - age, row_starts[age] :]
                for column in range(len(taps)):
                    total[column] += taps[column] * row[column]
