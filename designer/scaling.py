"""Block floating point in the FFT bank: quiet input is shifted up before its subbands are rounded to 16 bits.

A frame is one sample of every band. Its values are the true ones times 2^exponent. Each microphone has an exponent,
and the references share one.
"""

import math
from itertools import pairwise

from ..core.signals import Part, Signal
from .banks.choice import AnyBank
from .banks.fft import LANES, FftBank
from .formats import Formats, Frozen

MAX_EXPONENT = 4
"""The subbands' rounding then lies 12 dB under that of the input itself."""
_PEAK_BITS = 13
_HOLD_SECONDS = 0.6
"""Longer than any window or tail, so that all they hold has room for a rise."""


class Scaling(Frozen):
    steps: int
    """The first so many in the bands get scaled subbands, and any others the true scale."""
    groups: tuple[tuple[int, int], ...]
    """The first channel and the end of each run of inputs that share an exponent."""
    max_exponent: int = MAX_EXPONENT
    peak_bits: int = _PEAK_BITS
    """Of any input sample once shifted. That leaves room for a band's gain, and for an error above the input."""
    watched: int
    """The window's newest samples, which each frame looks at."""
    hold_frames: int
    """An exponent rises by one after this many with a bit to spare."""

    @classmethod
    def of(cls, bank: AnyBank, formats: Formats, steps: int, microphones: int) -> "Scaling | None":
        """The high profile has no need of it, and narrower words stand for a fixed format."""
        if not steps or not isinstance(bank, FftBank) or formats.high or formats.subband_dropped_bits:
            return None
        return cls(
            steps=steps,
            groups=tuple(pairwise(sorted({*range(microphones + 1), bank.inputs}))),
            watched=LANES * math.ceil(bank.decimation / LANES),
            hold_frames=math.ceil(_HOLD_SECONDS * bank.sample_rate / bank.decimation),
        )

    def analysis_signals(self) -> tuple[Signal, ...]:
        exponents, frames = ([Part(f"state->analysis.{name}[i]", len(self.groups))] for name in ("exponents", "quiet"))
        return (
            Signal("input_exponents", "analysis", "uint16_t", exponents, bound=(0, self.max_exponent)),
            Signal("quiet_frames", "analysis", "uint16_t", frames, bound=(0, self.hold_frames - 1)),
        )

    def synthesis_signals(self, outputs: int) -> tuple[Signal, ...]:
        parts = [Part("state->synthesis.exponents[i]", outputs)]
        return (Signal("row_exponents", "synthesis", "uint16_t", parts, bound=(0, self.max_exponent)),)
