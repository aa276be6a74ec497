"""The plain uniform banks that training works in. They stand for any design's, which the network never sees."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from ...core.engine import Array
from ...designer.stages.suppress_model import band_shares
from .sounds import RATE

SPAN = 6
"""The prototypes' length in subband samples. A bank's decimation is its number of bands."""


@cache
def shares(bands: int) -> tuple[Array, Array]:
    width = RATE / 2 / bands
    heard, led = band_shares([(k * width, (k + 1) * width) for k in range(bands)])
    return heard.astype(np.float32), led.astype(np.float32)


@cache
def _prototype(bands: int) -> Array:
    return np.asarray(signal.firwin(SPAN * bands + 1, 0.62 / bands, window=("kaiser", 5))[:-1]).reshape(SPAN, bands)


def _signs() -> Array:
    return (-1.0) ** (np.arange(SPAN)[:, np.newaxis] // 2)


def analyse(x: Array, bands: int) -> Array:
    """Subbands as [time, band], without delay. A sine's amplitude is its subband's magnitude."""
    padded = np.pad(x.astype(np.float32), SPAN * bands // 2)
    frames = sliding_window_view(padded, SPAN * bands)[::bands][: len(x) // bands].reshape(-1, SPAN // 2, 2 * bands)
    window = (2 * _prototype(bands) * _signs()).astype(np.float32).reshape(-1, 2 * bands)
    twist = np.exp(-0.5j * np.pi * np.arange(2 * bands) / bands).astype(np.complex64)
    return np.asarray(fft.fft(np.einsum("tjn,jn->tn", frames, window) * twist)[:, :bands])


@cache
def _synthesis(bands: int) -> tuple[Array, Array, Array]:
    """The matrices for the subbands' real and imaginary parts, which give two blocks of `bands` samples; and the
    window. Block m of the output is the sum over j of window[j] times block j % 2 of subband sample m + SPAN/2 - j."""
    window = np.empty((SPAN, bands))
    for phase, taps in enumerate(_prototype(bands).T):
        # The taps nearest to the analysis's own that give back the input.
        shifted = np.array([np.roll(np.pad(taps, SPAN), lag)[SPAN:-SPAN] for lag in range(2 - SPAN, SPAN - 1, 2)])
        start, wanted = taps / (taps @ taps), np.arange(SPAN - 1) == SPAN // 2 - 1
        window[:, phase] = start + np.linalg.lstsq(shifted, wanted - shifted @ start, rcond=1e-3)[0]
    angles = np.pi * np.outer(np.arange(bands) + 0.5, np.arange(2 * bands)) / bands
    return np.cos(angles), -np.sin(angles), window * _signs() / (2 * bands)


def synthesise(xp: Any, re: Any, im: Any) -> Any:
    """Sound from the parts of subbands as [..., time, band], without delay. `xp` is numpy or jax.numpy."""
    from_re, from_im, window = (table.astype(np.float32) for table in _synthesis(re.shape[-1]))
    padding = [(0, 0)] * (re.ndim - 2) + [(SPAN // 2, SPAN // 2), (0, 0)]
    blocks = xp.split(xp.pad(re @ from_re + im @ from_im, padding), 2, -1)
    out: Any = sum(blocks[j % 2][..., SPAN - j : SPAN - j + re.shape[-2], :] * window[j] for j in range(SPAN))
    return out.reshape(*re.shape[:-2], -1)
