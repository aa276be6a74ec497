"""What each structure of a bank would cost on a target, in instructions a sample for an analysis and a synthesis.

The prices are least-squares fits to emulated counts of the `bank` preset with 4 to 32 bands, in the standard profile.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .fft import FftBank
from .prototypes import Channel


class _Prices(NamedTuple):
    direct_tap: float
    direct_sample: float
    window_tap: float
    butterfly: float
    """For each band in each radix-2 pass."""
    small_transform: float
    """Besides, under 16 points, where calls count and vectors stay empty."""
    split_tap: float


_DSP = _Prices(4.0, 48, 2.2, 22, 120, 1.6)
_PLAIN = _Prices(13, 93, 5.6, 36, 18, 7.6)
"""Of RV32IMC, and taken for any target that is not listed."""
_PRICES = dict.fromkeys(("cortex-m4", "cortex-m7", "cortex-m33"), _DSP) | {
    "cortex-m0plus": _Prices(12, 120, 5.8, 62, 72, 14),
    "cortex-m3": _Prices(7.6, 56, 3.3, 21, 120, 5.9),
    "cortex-m55": _Prices(1.5, 15, 1.2, 9.9, 250, 0.84),
    "cortex-a53": _Prices(2.6, 52, 0.68, 10, 250, 0.87),
    "hexagon": _Prices(4.8, 76, 2.5, 29, 21, 1.9),
}


def direct_cost(channels: Sequence[Channel], target: str) -> float:
    prices = _PRICES.get(target, _PLAIN)
    return sum((prices.direct_tap * each.taps + prices.direct_sample) / each.decimation for each in channels)


def fft_cost(bank: FftBank, target: str) -> float:
    prices = _PRICES.get(target, _PLAIN)
    windows = prices.window_tap * (len(bank.analysis.taps) + len(bank.synthesis.taps))
    transforms = prices.butterfly * bank.size * math.log2(bank.size) + prices.small_transform * (bank.size < 16)
    return (windows + transforms + prices.split_tap * len(bank.splits) * (bank.history + 1)) / bank.decimation
