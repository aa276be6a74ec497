"""The FFT bank in float, with the transform as the matrix of the bands' carriers."""

import numpy as np

from ...core.engine import Array
from ...designer.banks.fft import FftBank, carrier
from ..model import State
from .fft import FftAnalysis, FftSynthesis


def _carriers(bank: FftBank, columns: int) -> Array:
    """[band, column]"""
    return np.array([carrier(parent, bank.size, np.arange(columns)) for parent in bank.parents])


class Analysis(FftAnalysis):
    def __init__(self, bank: FftBank, state: State) -> None:
        splits = np.array([[taps.real, taps.imag] for taps in map(bank.split_filter, bank.splits)])
        windows = np.array([bank.of_input(channel).windows()[0] for channel in range(bank.inputs)])
        super().__init__(bank, None, state, windows, splits)
        # As pairs of reals, so that the real sums need no conversion.
        self.carriers = np.ascontiguousarray(_carriers(bank, 2 * bank.size).conj().T).view(np.float64)
        self.splits = [(split.band, bank.top_of(split.band)) for split in bank.splits]

    def _transform(self, sums: Array, parts: Array, values: Array) -> int:
        values[:] = (sums @ self.carriers).view(np.complex128).transpose(0, 2, 1)
        for index, (band, top) in enumerate(self.splits):
            values[:, band] = parts[:, index].view(np.complex128)[..., 0]
            values[:, top] -= values[:, band]
        return 0


class Synthesis(FftSynthesis):
    def __init__(self, bank: FftBank, state: State) -> None:
        super().__init__(bank, state, bank.windows()[1])
        self.carriers = _carriers(bank, 2 * bank.size)[:, np.arange(bank.row_length) % (2 * bank.size)] * bank.row_scale

    def _transform(self, values: Array, rows: Array, kept: int) -> None:
        rows[:, kept:] = (values.transpose(0, 2, 1) @ self.carriers).real
