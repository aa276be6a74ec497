"""Block floating point in the FFT bank: quiet input is shifted up before its subbands are rounded to 16 bits.

A frame is one sample of every band. Its values are the true ones times 2^exponent. Each microphone has an exponent,
and the references share one.
"""

import math
from itertools import count

import numpy as np

from ..core.signals import Part, Signal
from .banks.choice import AnyBank
from .banks.fft import MAX_MICROPHONE_EXPONENT, FftBank
from .formats import Formats, Frozen

MAX_EXPONENT = 4
"""The subbands' rounding then lies under that of the input itself."""
_PEAK_BITS = 13
_HOLD_SECONDS = 0.6
"""Longer than any window or tail, so that all they hold has room for a rise."""


class Group(Frozen):
    """Inputs that share an exponent."""

    first: int
    end: int
    most: int
    fall: int
    """The most that it falls in a frame. Each bit costs time, and a loud sound enters the window slowly."""


class Scaling(Frozen):
    steps: int
    """The first so many in the bands get scaled subbands, and any others the true scale."""
    groups: tuple[Group, ...]
    peak_bits: int = _PEAK_BITS
    """Of any input sample once shifted. That leaves room for a band's gain, and for an error above the input."""
    hold_frames: int
    """An exponent rises by one after this many with a bit to spare."""

    @classmethod
    def of(cls, bank: AnyBank, formats: Formats, steps: int, microphones: int) -> "Scaling | None":
        """The high profile has no need of it, and narrower words stand for a fixed format."""
        if not steps or not isinstance(bank, FftBank) or formats.high or formats.subband_dropped_bits:
            return None

        def group(first: int, end: int, most: int) -> Group:
            own = bank.of_input(first)
            falls = (fall for fall in count(1) if _falls_in_time(own, most, fall, rows=first < microphones))
            return Group(first=first, end=end, most=most, fall=next(falls))

        groups = [group(channel, channel + 1, MAX_MICROPHONE_EXPONENT) for channel in range(microphones)]
        if bank.inputs > microphones:
            groups.append(group(microphones, bank.inputs, MAX_EXPONENT))
        hold_frames = math.ceil(_HOLD_SECONDS * bank.sample_rate / bank.decimation)
        return cls(steps=steps, groups=tuple(groups), hold_frames=hold_frames)

    def analysis_signals(self) -> tuple[Signal, ...]:
        def signal(name: str, member: str, most: int) -> Signal:
            parts = [Part(f"state->analysis.levels[i].{member}", len(self.groups))]
            return Signal(name, "analysis", "uint16_t", parts, bound=(0, most))

        return (
            signal("wanted_exponents", "wanted", MAX_EXPONENT),
            signal("input_exponents", "exponent", MAX_EXPONENT),
            signal("quiet_frames", "quiet", self.hold_frames - 1),
        )

    def synthesis_signals(self, outputs: int) -> tuple[Signal, ...]:
        parts = [Part("state->synthesis.exponents[i]", outputs)]
        return (Signal("row_exponents", "synthesis", "uint16_t", parts, bound=(0, MAX_MICROPHONE_EXPONENT)),)


def _falls_in_time(bank: FftBank, most: int, bits: int, *, rows: bool) -> bool:
    """Whether the subbands, and the synthesis's `rows`, have room for any input that sets in during a fall."""
    filters, window = [bank.quantised(index) for index in range(len(bank.bands))], np.abs(bank.analysis.taps[::-1])
    for frames in range(1, math.ceil(most / bits)):
        # Of each sample once shifted, newest first, where full scale is 1.
        sizes = np.full(bank.history + 1, 2.0 ** (_PEAK_BITS - 15 - frames * bits))
        sizes[: frames * bank.decimation] = 2.0 ** (most - frames * bits)
        subband = max(np.abs(part) @ sizes[: len(taps)] for taps in filters for part in (taps.real, taps.imag))
        column = (window * sizes[: len(window)]).reshape(-1, 2 * bank.size).sum(axis=0).max() * 2**15
        if subband > 0.99 or rows * column * math.sqrt(2) > bank.analysis.bound:
            return False
    return True
