"""Splits a recording into what its reference explains and the rest, with hindsight, for lack of clean sources.

It fits one fixed filter to the whole recording by least squares, weighted towards the times and frequencies at which
the rest is quiet. Where the path stays the same, that is far closer than any one-pass canceller comes.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import uniform_filter
from scipy.sparse.linalg import LinearOperator, cg

from ...core.engine import Array

_FRAME_SECONDS = 0.064
_ROUNDS = 6
_ITERATIONS = 16


def split(primary: Array, reference: Array, lags: range, rate: int) -> tuple[Array, Array]:
    """The rest, and the reference through the best filter with taps at `lags`. The two add up to `primary`."""
    fit = Fit(primary, reference[:, np.newaxis], lags, rate, slice(None))
    taps = np.zeros((1, len(lags)), np.float32)
    for _ in range(_ROUNDS):
        taps = fit.improve(taps, _ITERATIONS)
    explained = fit.filter(taps).astype(np.float64)
    return primary - explained, explained


class Fit:
    """Taps are [references, lags]. Only the frames of `span` are fitted."""

    def __init__(self, primary: Array, references: Array, lags: range, rate: int, span: slice) -> None:
        self.hop = hop = round(rate * _FRAME_SECONDS / 2)
        self.primary = (primary - primary.mean()).astype(np.float32)
        self.size = next_fast_len(len(primary) + len(lags) + abs(lags.start), real=True)
        lines = (references - references.mean(axis=0)).T.astype(np.float32)
        self.spectra = rfft(np.roll(np.pad(lines, ((0, 0), (0, self.size - len(primary)))), lags.start, axis=1))
        self.window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
        delayed = np.roll(lines, lags.start + hop, axis=1)
        self.reference_power = np.array([np.abs(self._analyse(line)) ** 2 for line in delayed])
        start, stop, _ = span.indices(len(primary))
        ends = np.arange(self.reference_power.shape[1])[:, np.newaxis] * hop
        self.counted = (ends >= start + hop * (start > 0)) & (ends < stop + hop * (stop == len(primary)))

    def filter(self, taps: Array) -> Array:
        return np.asarray(irfft((self.spectra * rfft(taps, self.size)).sum(axis=0), self.size)[: len(self.primary)])

    def improve(self, taps: Array, iterations: int) -> Array:
        """Weighs each time and frequency by what `taps` leave there, and solves the normal equations."""
        count = taps.shape[1]
        power = np.abs(self._analyse(self.primary - self.filter(taps))) ** 2
        if not taps.any():
            # Nothing is explained yet, so a quiet time is one without the reference, which has nothing to teach.
            power[:] = power.mean(axis=0)
        padded = np.pad(power, 1, mode="edge")
        nearby = sum(np.roll(padded, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        weights = self.counted / (power + np.asarray(nearby)[1:-1, 1:-1] + self.hop)

        def project(signal: Array) -> Array:
            weighted = self._synthesise(self._analyse(signal) * weights)
            return np.asarray(irfft(self.spectra.conj() * rfft(weighted, self.size), self.size)[:, :count]).ravel()

        def precondition(values: Array) -> Array:
            return np.asarray(irfft(rfft(values.reshape(taps.shape), 2 * count) / diagonal)[:, :count]).ravel()

        # The equations are nearly diagonal in frequency.
        precision = np.sum(self.reference_power * weights, axis=1) + 1e-9
        bins = np.linspace(0, self.hop, count + 1)
        diagonal = np.array([np.interp(bins, np.arange(self.hop + 1), row) for row in precision], np.float32)
        shape = (taps.size, taps.size)
        normal = LinearOperator(shape, lambda x: project(self.filter(x.reshape(taps.shape))), dtype=np.float32)
        inverse = LinearOperator(shape, precondition, dtype=np.float32)
        with np.errstate(all="ignore"):
            found = cg(normal, project(self.primary), taps.ravel(), rtol=1e-6, maxiter=iterations, M=inverse)[0]
        # A reference that is silent wherever the primary counts leaves nothing to solve.
        return np.asarray(found).reshape(taps.shape) if np.isfinite(found).all() else taps

    def misfits_db(self, taps: Array) -> Array:
        """Of what `taps` leave: the mean of its cells' levels, in which the quiet count as much as the loud; and its
        level as a whole."""
        power = uniform_filter(np.abs(self._analyse(self.primary - self.filter(taps))) ** 2, 3, np.float64)
        power = np.abs(power[self.counted[:, 0]]) + self.hop
        # Frequencies that the references leave empty, as in audio that was resampled, would dilute any gain.
        level = self.reference_power.mean(axis=(0, 1))
        sounding = level >= min(self.hop, level.max())
        return np.asarray(10 * np.array([np.log10(power[:, sounding]).mean(), np.log10(power.mean())]))

    def _analyse(self, signal: Array) -> Array:
        halves = np.pad(signal, (self.hop, self.hop + -len(signal) % self.hop)).reshape(-1, self.hop)
        return np.asarray(rfft(np.hstack([halves[:-1], halves[1:]]) * self.window))

    def _synthesise(self, spectra: Array) -> Array:
        frames = irfft(spectra) * self.window
        return np.asarray((frames[:-1, self.hop :] + frames[1:, : self.hop]).ravel()[: len(self.primary)])
