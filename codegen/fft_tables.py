"""The FFT bank's taps and twiddles, in the orders that the kernels read them."""

from dataclasses import dataclass

import numpy as np

from ..core.engine import Array
from ..designer.banks.fft import LANES, FftBank


@dataclass(frozen=True)
class Window:
    """sums[column] = the sum over the rows of taps[row, column] * x[starts[row] + column]"""

    name: str
    taps: Array
    starts: list[int]
    """Even, and rising."""
    like: str = ""
    """An earlier window of the same shape, whose code it may use."""

    def blocks(self, lanes: int, modulo: int = 0) -> list[list[int]]:
        """For each `lanes` columns, their taps row by row. The last columns are padded with zeros."""
        padded = np.pad(self.taps % modulo if modulo else self.taps, ((0, 0), (0, -self.columns % lanes)))
        return [block.ravel().tolist() for block in np.hsplit(padded, padded.shape[1] // lanes)]

    @property
    def columns(self) -> int:
        return int(self.taps.shape[1])

    def steps(self, lanes: int) -> list[int]:
        """Samples from each row's start to the next one's, and from the last back to the next block's first."""
        return [int(step) for step in np.diff(self.starts, append=self.starts[0] + lanes)]


@dataclass(frozen=True)
class Windows:
    each: list[Window]
    splits: Array
    """[split, re or im, tap], oldest first."""

    def split_groups(self, lanes: int) -> list[list[int]]:
        """For each split, groups of `lanes` real parts and as many imaginary parts."""
        assert self.splits.shape[-1] % LANES == 0
        return [taps.reshape(2, -1, lanes).transpose(1, 0, 2).ravel().tolist() for taps in self.splits]


def windows_of(bank: FftBank) -> Windows:
    analysis = np.reshape(bank.analysis.taps, (bank.analysis_rows, -1))
    synthesis = np.reshape(bank.synthesis.taps, (bank.synthesis_rows, -1))[::-1]
    starts = [row * bank.row_length + start for row, start in enumerate(reversed(bank.row_starts))]
    rows = list(range(0, analysis.size, 2 * bank.size))
    windows = [Window("analysis", analysis, rows), Window("synthesis", synthesis, starts)]
    if bank.reference_analysis:
        windows.append(Window("reference", np.reshape(bank.reference_analysis.taps, analysis.shape), rows, "analysis"))
    return Windows(
        windows,
        np.array([[split.analysis.re, split.analysis.im] for split in bank.splits])[..., ::-1],
    )


def vector_twiddles(bank: FftBank) -> list[tuple[tuple[int, int], ...]]:
    """For four butterflies at once: of one block, but in the last pass of four blocks."""
    first = bank.passes[-1].first_twiddle
    last = bank.twiddles[first:]
    return [(twiddle,) * 4 for twiddle in bank.twiddles[:first]] + [
        last[start + power : start + 12 : 3] for start in range(0, len(last), 12) for power in range(3)
    ]
