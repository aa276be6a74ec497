"""Prototypes for a bank that serves a canceller, whose references need not be put together again.

A band's filter must model the path times the microphone's prototype over the reference's. With one prototype for both,
that ratio is flat up to half the subband rate, where it jumps: a sound between two taps needs many taps before it, and
what aliases there cannot be modelled at all. So the references get a wider and earlier prototype, and the microphones
one that a few taps can make of it at any delay.
"""

import math
from dataclasses import replace

import numpy as np

from .base import gain_at
from .low_delay import Pair, Shape, alternate, centroid, stopband
from .prototypes import Floats, slepians

_PASSBAND, _STOPBAND, _STOPBAND_WEIGHT = 0.55, 0.94, 200
"""The references' edges, against half a band's width and against where decimation folds into the band."""
_TRANSITION_WEIGHT = 1e-4
"""Just enough to keep a short delay from being bought with a peak there."""
_EARLIER = 0.3
"""Subband samples by which they come before the shared prototype's."""
_ANALYSIS_LENGTH, _SYNTHESIS_LENGTH = 1.3, 1.5
"""The least, times the bank's delay."""
_WIDTH = 1.1
"""Where the stopbands begin, against half the subband rate."""
_TAPS = 14
_ONSETS = np.linspace(0.7, 3.6, 22)
"""The delays of a room's first sounds, in subband samples."""
_ENDS = _TAPS - np.linspace(3, 5, 11)
_END_SIZE = 0.2
"""Against an onset's."""
_WEIGHTS = (60, 45, 34, 25, 18, 12, 6)
"""Of what the filter leaves against ripple in the whole bank. The first that keeps the attenuation is taken."""
_SYNTHESIS_WEIGHT = 0.3


def for_cancelling(shared: Pair, lead: int, attenuation_db: float) -> Pair:
    """At the decimation of `shared`, which is kept if none reaches the attenuation. The microphones wait `lead`."""
    shape = shared.shape
    shape = replace(
        shape,
        analysis_rows=max(shape.analysis_rows, math.ceil(_ANALYSIS_LENGTH * shape.delay / (2 * shape.size))),
        synthesis_rows=max(shape.synthesis_rows, math.ceil(_SYNTHESIS_LENGTH * shape.delay / shape.decimation)),
    )
    references = _references(shape, centroid(shared.analysis) - _EARLIER * shape.decimation)
    edge = min(_WIDTH / 2 / shape.decimation, 0.49)
    basis, _ = slepians(len(references), edge)
    left = _left_over(basis, references, shape.decimation, lead)
    synthesis = stopband(shape.decimation * shape.synthesis_rows, edge, _SYNTHESIS_WEIGHT, attenuation_db)
    for weight in _WEIGHTS:
        pair = alternate(shape, (basis, weight * left + np.eye(len(basis)) * 10 ** (-attenuation_db / 10)), synthesis)
        peak = _peak(pair.analysis)
        pair = replace(pair, analysis=pair.analysis / peak, synthesis=pair.synthesis * peak, references=references)
        if pair.attenuation_db() >= attenuation_db:
            return pair
    return shared


def _references(shape: Shape, delay: float) -> Floats:
    """Fitted to a gain that falls smoothly from its passband to its stopband."""
    passband, stop = _PASSBAND / (4 * shape.size), min(_STOPBAND * shape.stop, 0.49)
    basis, leaks = slepians(2 * shape.size * shape.analysis_rows, stop)
    offsets = np.linspace(0, stop, 64)
    wanted = np.cos(np.interp(offsets, (passband, stop), (0, np.pi / 2))) ** 3
    gains = gain_at(basis.T, offsets) * np.exp(2j * np.pi * offsets * delay)[:, np.newaxis]
    fit = gains.conj().T * np.where(offsets > passband, _TRANSITION_WEIGHT, 1)
    curvature = (fit @ gains).real + np.diag(_STOPBAND_WEIGHT * leaks / (2 * offsets[1]))
    prototype = np.linalg.solve(curvature, fit.real @ wanted) @ basis
    return np.asarray(prototype / _peak(prototype))


def _left_over(basis: Floats, references: Floats, decimation: int, lead: int) -> Floats:
    """The power that the best filter leaves of white noise, as a quadratic form of the microphone's prototype."""

    def delayed(taps: Floats, delay: float) -> Floats:
        samples = round(delay * decimation)
        return np.pad(taps, ((0, 0), (samples, _TAPS * decimation - samples)))

    span, _ = np.linalg.qr(np.vstack([delayed(references[np.newaxis], tap) for tap in range(_TAPS)]).T)
    onsets = min(lead / decimation, _TAPS / 4) + _ONSETS
    heard = np.array([delayed(basis, each) for each in onsets] + [_END_SIZE * delayed(basis, each) for each in _ENDS])
    left = heard - heard @ span @ span.T
    return np.asarray(np.tensordot(left, left, ((0, 2), (0, 2))) / len(onsets))


def _peak(prototype: Floats) -> float:
    return float(np.abs(np.fft.rfft(prototype, 16 * len(prototype))).max())
