"""The FFT bank in integers, bit for bit as `templates/banks/fft.c.j2`.

`z` is the FFT's K real parts and then its K imaginary parts. An FFT, or the outputs of one row, count as one saturation
however many of their values saturate.
"""

import numpy as np

from ...core.engine import Array
from ...designer.banks.fft import FftBank
from ...designer.formats import Formats
from ..arithmetic import round_subband, saturate_subband
from ..jit import jit_stage, jit_step
from ..model import State
from .fft import FftAnalysis, FftSynthesis
from .schedule import count, store_output


def _tables(bank: FftBank) -> tuple[Array, ...]:
    """The passes, the twiddles, each result's band, and each split's band, highest part and shift."""
    splits = [(split.band, bank.top_of(split.band), split.analysis.scale) for split in bank.splits]
    tables = (np.array(rows, np.int64) for rows in (bank.passes, bank.twiddles, bank.tops))
    return (*tables, np.array(splits, np.int64).reshape(-1, 3))


class Analysis(FftAnalysis):
    def __init__(self, bank: FftBank, formats: Formats, state: State) -> None:
        splits = np.array([[split.analysis.re, split.analysis.im] for split in bank.splits], np.int32)
        windows = np.array([bank.of_input(channel).analysis.taps for channel in range(bank.inputs)], np.int32)
        super().__init__(bank, formats, state, windows, splits)
        self.tables = _tables(bank)
        self.shifts = bank.window_shift, bank.subband_shift, formats.sample_bits, formats.subband_dropped_bits

    def _transform(self, sums: Array, parts: Array, values: Array, exponents: Array | None = None) -> int:
        exponents = np.zeros(sums.shape[:2], np.int64) if exponents is None else exponents
        return analysis_transform(sums, parts, values, exponents, self.tables, self.shifts)


class Synthesis(FftSynthesis):
    def __init__(self, bank: FftBank, formats: Formats, state: State) -> None:
        super().__init__(bank, state, np.array(bank.synthesis.taps, np.int32))
        self.tables, self.z = _tables(bank), np.empty(2 * bank.size, np.int64)
        self.shifts = bank.input_shift, bank.row_shift, formats.sample_bits
        self.output = bank.synthesis.scale, formats.sample_bits

    def _transform(self, values: Array, rows: Array, kept: int) -> None:
        saturations = synthesis_transform(values, rows, kept, self.z, self.tables, self.shifts)
        count(self.state["synthesis_saturations"], saturations)

    def _store(self, sums: Array) -> None:
        count(self.state["synthesis_saturations"], store_outputs(sums.reshape(-1, sums.shape[2]), *self.output))


@jit_step
def turned(re: int, im: int, twiddles: Array, index: int) -> tuple[int, int]:
    """Times a twiddle, with the high word of each product."""
    cosine, sine = twiddles[index, 0], twiddles[index, 1]
    return (re * cosine >> 32) - (im * sine >> 32), (im * cosine >> 32) + (re * sine >> 32)


@jit_step
def turned_back(re: int, im: int, twiddles: Array, index: int) -> tuple[int, int]:
    """Times its conjugate."""
    im, re = turned(im, re, twiddles, index)
    return re, im


@jit_step
def forward_pass(z: Array, radix: int, blocks: int, stride: int, twiddles: Array, first: int) -> None:
    size = len(z) // 2
    for block in range(blocks):
        twiddle = first + block * (radix - 1)
        for a in range(block * radix * stride, (block * radix + 1) * stride):
            b, c, d = a + stride, a + 2 * stride, a + 3 * stride
            a_re, a_im = z[a] >> radix // 2, z[size + a] >> radix // 2
            b_re, b_im = turned(z[b], z[size + b], twiddles, twiddle)
            if radix == 2:
                z[a], z[size + a], z[b], z[size + b] = a_re + b_re, a_im + b_im, a_re - b_re, a_im - b_im
                continue
            c_re, c_im = turned(z[c], z[size + c], twiddles, twiddle + 1)
            d_re, d_im = turned(z[d], z[size + d], twiddles, twiddle + 2)
            a_re, a_im, c_re, c_im = a_re + c_re, a_im + c_im, a_re - c_re, a_im - c_im
            b_re, b_im, d_re, d_im = b_re + d_re, b_im + d_im, b_re - d_re, b_im - d_im
            z[a], z[size + a], z[c], z[size + c] = a_re + b_re, a_im + b_im, a_re - b_re, a_im - b_im
            z[b], z[size + b], z[d], z[size + d] = c_re - d_im, c_im + d_re, c_re + d_im, c_im - d_re


@jit_step
def inverse_pass(z: Array, radix: int, blocks: int, stride: int, twiddles: Array, first: int) -> None:
    size = len(z) // 2
    for block in range(blocks):
        twiddle = first + block * (radix - 1)
        for a in range(block * radix * stride, (block * radix + 1) * stride):
            b, c, d = a + stride, a + 2 * stride, a + 3 * stride
            a_re, a_im, b_re, b_im = z[a], z[size + a], z[b], z[size + b]
            if radix == 2:
                z[a], z[size + a] = a_re + b_re >> 1, a_im + b_im >> 1
                z[b], z[size + b] = turned_back(a_re - b_re, a_im - b_im, twiddles, twiddle)
                continue
            a_re, a_im, c_re, c_im = a_re + z[c], a_im + z[size + c], a_re - z[c], a_im - z[size + c]
            b_re, b_im, d_re, d_im = b_re + z[d], b_im + z[size + d], b_re - z[d], b_im - z[size + d]
            z[a], z[size + a] = a_re + b_re >> 2, a_im + b_im >> 2
            z[b], z[size + b] = turned_back(c_re + d_im, c_im - d_re, twiddles, twiddle)
            z[c], z[size + c] = turned_back(a_re - b_re, a_im - b_im, twiddles, twiddle + 1)
            z[d], z[size + d] = turned_back(c_re - d_im, c_im + d_re, twiddles, twiddle + 2)


@jit_stage
def analysis_transform(
    sums: Array,
    parts: Array,
    values: Array,
    exponents: Array,
    tables: tuple[Array, ...],
    shifts: tuple[int, int, int, int],
) -> int:
    passes, twiddles, tops, splits = tables
    window_shift, subband_shift, sample_bits, dropped_bits = shifts
    saturations = 0
    for channel in range(sums.shape[0]):
        for index in range(sums.shape[1]):
            z, up = sums[channel, index], exponents[channel, index]
            for n in range(len(z)):
                z[n] >>= window_shift
            for n in range(len(passes)):
                forward_pass(z, passes[n, 0], passes[n, 1], passes[n, 2], twiddles, passes[n, 3])
            clipped = False
            for part in range(2):
                for n in range(len(tops)):
                    total = z[part * len(tops) + n]
                    value = round_subband(-total if part and n % 4 < 2 else total, subband_shift - up, dropped_bits)
                    values[channel, tops[n], index, part] = stored = saturate_subband(value, sample_bits, dropped_bits)
                    clipped |= stored != value
                for n in range(len(splits)):
                    value = round_subband(parts[channel, n, index, part], splits[n, 2] - up, dropped_bits)
                    stored = saturate_subband(value, sample_bits, dropped_bits)
                    rest = values[channel, splits[n, 1], index, part] - stored
                    values[channel, splits[n, 0], index, part] = stored
                    values[channel, splits[n, 1], index, part] = top = saturate_subband(rest, sample_bits, dropped_bits)
                    saturations += (stored != value) + (top != rest)
            saturations += clipped
    return saturations


@jit_stage
def synthesis_transform(
    values: Array, rows: Array, kept: int, z: Array, tables: tuple[Array, ...], shifts: tuple[int, int, int]
) -> int:
    passes, twiddles, tops, splits = tables
    input_shift, row_shift, sample_bits = shifts
    saturations = 0
    for channel in range(values.shape[0]):
        for index in range(values.shape[2]):
            for part in range(2):
                for n in range(len(tops)):
                    total = np.int64(values[channel, tops[n], index, part])
                    for split in range(len(splits)):
                        if splits[split, 1] == tops[n]:
                            total += values[channel, splits[split, 0], index, part]
                    z[part * len(tops) + n] = (-total if part and n % 4 < 2 else total) << input_shift
            for n in range(len(passes) - 1, -1, -1):
                inverse_pass(z, passes[n, 0], passes[n, 1], passes[n, 2], twiddles, passes[n, 3])
            saturations += store_output(z, row_shift, sample_bits) > 0
            row = rows[channel, kept + index]
            for n in range(len(row)):
                row[n] = z[n & len(z) - 1]
    return saturations


@jit_stage
def store_outputs(sums: Array, shift: int, sample_bits: int) -> int:
    saturations = 0
    for index in range(len(sums)):
        saturations += store_output(sums[index], shift, sample_bits) > 0
    return saturations
