"""The spectrum in which a call is judged: 32 ms frames in bands under half a Bark wide, as in ITU-T P.862."""

from typing import Any

import numpy as np

from .sounds import RATE

HOP = 256
_WINDOW = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
_HZ = np.fft.rfftfreq(2 * HOP, 1 / RATE)
_BARK = 13 * np.arctan(0.00076 * _HZ) + 3.5 * np.arctan((_HZ / 7500) ** 2)
_EDGES = np.unique(np.searchsorted(_BARK, np.linspace(0.2, _BARK[-1], 49)))
_WIDTHS = np.diff(_BARK[_EDGES])
_SPEECH_DENSITY = 1e8
"""The power in a Bark if all of a talker at the nominal level were in it. The threshold of hearing is a few units."""

SHARES = _WIDTHS / _WIDTHS.sum()
THRESHOLD = 4 + 1000 * (60 / (_HZ[_EDGES[:-1]] + 30)) ** 4
_POOLING = (
    (np.digitize(np.arange(len(_HZ)), _EDGES)[:, np.newaxis] == np.arange(1, len(_EDGES)))
    * (_SPEECH_DENSITY / _WIDTHS / (HOP * np.sum(_WINDOW**2)))
    / (1 + (100 / (_HZ[:, np.newaxis] + 1)) ** 4)
).astype(np.float32)


def spectrum(xp: Any, sound: Any) -> Any:
    """From whole hops of sound, with the talker at an RMS of 1, to powers with one frame less. `xp` is numpy or
    jax.numpy."""
    hops = sound.reshape(*sound.shape[:-1], -1, HOP)
    bins = xp.fft.rfft(xp.concatenate([hops[..., :-1, :], hops[..., 1:, :]], -1) * _WINDOW)
    return (bins.real**2 + bins.imag**2) @ _POOLING
