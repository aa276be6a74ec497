"""The FFT bank with block floating point, bit for bit as `templates/banks/scaling.j2`. Float has no use for it."""

from itertools import groupby

import numpy as np

from ...core.engine import Array
from ...designer.banks.fft import FftBank
from ...designer.formats import Formats
from ...designer.scaling import Scaling
from ..jit import jit_stage
from ..model import State
from . import fft_fixed
from .schedule import Subbands

_LEVEL = ("wanted_exponents", "input_exponents", "quiet_frames")


class Analysis(fft_fixed.Analysis):
    def __init__(self, bank: FftBank, formats: Formats, state: State, scaling: Scaling) -> None:
        super().__init__(bank, formats, state)
        self.scaling = scaling
        state["input_exponents"][:] = state["wanted_exponents"][:] = [group.most for group in scaling.groups]

    def __call__(self, samples: Array) -> Subbands:
        return super().__call__(samples)._replace(exponents=self.exponents)

    def _analyse(self, lines: Array, block: Subbands) -> int:
        self.exponents = np.empty((self.inputs, block.start[1]), np.int64)
        newest, step = block.first[0] + self.history, self.decimation[0]
        for index, group in enumerate(self.scaling.groups):
            own, level = slice(group.first, group.end), tuple(self.state[name][index:] for name in _LEVEL)
            rule = group.most, group.fall, self.scaling.peak_bits, self.scaling.hold_frames
            follow_peaks(lines[own], newest, step, level, rule, self.exponents[own])
        return super()._analyse(lines, block)

    def _transform(self, sums: Array, parts: Array, values: Array, exponents: Array | None = None) -> int:
        return super()._transform(sums, parts, values, self.exponents)


class Synthesis(fft_fixed.Synthesis):
    """The rows keep the exponent of the newest, and the outputs lose it."""

    def __init__(self, bank: FftBank, formats: Formats, state: State, scaling: Scaling) -> None:
        super().__init__(bank, formats, state)
        self.exponents, self.bound = state["row_exponents"], formats.sample_bound
        self.exponents[:] = scaling.groups[0].most

    def _window(self, block: Subbands, rows: Array, sums: Array) -> None:
        assert block.exponents is not None
        kept = self.rows.shape[1]
        for channel, exponents in enumerate(block.exponents[: self.outputs]):
            end = 0
            for exponent, alike in groupby(exponents.tolist()):
                start, end = end, end + len(list(alike))
                if exponent != self.exponents[channel]:
                    old = rows[channel, start : start + kept]
                    old[:] = np.clip(old << exponent >> self.exponents[channel], *self.bound)
                    self.exponents[channel] = exponent
                own = sums[channel, np.newaxis, start:end]
                super()._window(block, rows[channel, np.newaxis, start : end + kept], own)
                own >>= exponent


def at_true_scale(values: Array, exponents: Array, bands: int) -> None:
    """Rounds a block's values, and clears its exponents."""
    shifts = np.tile(exponents, bands)[..., np.newaxis]
    values[:] = (values + (1 << shifts >> 1)) >> shifts
    exponents[:] = 0


def adopt(state: State, scaling: Scaling) -> None:
    """Takes the exponents out of a float engine's copy of the bank's state."""
    sizes = [group.end - group.first for group in scaling.groups]
    state["subbands"].reshape(sum(sizes), -1)[:] /= 2.0 ** np.repeat(state["input_exponents"], sizes)[:, np.newaxis]
    for name in ("rows", "synthesis_input"):
        state[name].reshape(len(state["row_exponents"]), -1)[:] /= 2.0 ** state["row_exponents"][:, np.newaxis]
    for name in (*_LEVEL, "row_exponents"):
        state[name][:] = 0


@jit_stage
def follow_peaks(
    lines: Array, newest: int, step: int, level: tuple[Array, ...], rule: tuple[int, ...], found: Array
) -> None:
    """The wanted exponent falls as far as a frame's new samples need, or rises by one after a quiet spell."""
    most, fall, peak_bits, hold_frames = rule
    wanted, exponent, quiet = level
    for index in range(found.shape[1]):
        sizes = 0
        for channel in range(len(lines)):
            x = lines[channel, newest + (index - 1) * step + 1 :]
            for n in range(step):
                sizes |= x[n] ^ (x[n] >> 31)
        if sizes << wanted[0] >> (peak_bits - 1):
            quiet[0] = 0
            while wanted[0] and sizes << wanted[0] >> peak_bits:
                wanted[0] -= 1
        elif quiet[0] + 1 < hold_frames:
            quiet[0] += 1
        else:
            quiet[0], wanted[0] = 0, min(wanted[0] + 1, most)
        found[:, index] = exponent[0] = max(wanted[0], exponent[0] - fall)
