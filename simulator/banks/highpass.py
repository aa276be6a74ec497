"""The DC blocker before the analysis, in float and bit for bit as `templates/banks/highpass.h.j2`.

Both change `samples` in place. `offsets` is each input's DC times 2^shift, and the pole is at 1 - 2^-shift.
"""

from typing import Any

import numpy as np

from ...core.engine import Array
from ..arithmetic import saturate
from ..jit import jit_stage


@jit_stage
def highpass_float(offsets: Array, samples: Array, shift: int) -> None:
    for channel in range(len(offsets)):
        offset, leak = offsets[channel], 2.0**-shift
        for n in range(len(samples)):
            samples[n, channel] -= offset * leak
            offset += samples[n, channel]
        offsets[channel] = offset


@jit_stage
def highpass(offsets: Array, samples: Array, shift: int, sample_bits: int) -> int:
    """Returns the number of saturations."""
    saturations = 0
    for channel in range(len(offsets)):
        offset: Any = np.int64(offsets[channel])
        for n in range(len(samples)):
            inside = saturate(samples[n, channel], sample_bits)
            value = inside - (offset >> shift)
            offset += value
            stored = saturate(value, sample_bits)
            saturations += int(inside != samples[n, channel]) + int(stored != value)
            samples[n, channel] = stored
        offsets[channel] = offset
    return saturations
