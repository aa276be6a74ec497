"""Prototypes for K equal bands: an analysis and a synthesis filter that differ and outlast the bank's delay.

Frequencies are in cycles per sample. Band k lies at (k + 1/2) / 2K. The bank is a pure delay if the two prototypes in
series are 1 / 2K at that delay, and 0 at every 2K-th sample from it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from .base import Complexes, gain_at, worst_stopband_db
from .prototypes import Floats, aliasing, slepians

_ANALYSIS_WIDTH, _SYNTHESIS_WIDTH = 1.1, 0.9
"""Where each prototype's stopband energy is counted from, against half the subband rate. An adaptive filter learns
slowly where analysis is weak, so analysis is the wider and synthesis removes those frequencies."""
_ANALYSIS_WEIGHT, _SYNTHESIS_WEIGHT = 8, 3
"""Against ripple in the whole bank, which a canceller minds less than leakage."""
_MOST_PEAK = 1.12
_ROUNDS = 30
_MOST_DECIMATION = 1.5
"""Times K. Critical sampling would be 2."""
_MOST_LENGTH = 1.7
"""Times the delay. Longer prototypes gain little."""
_DB_PER_ROW = 5
"""A delay of more than 2K samples for each 5 dB of attenuation buys nothing."""
_TRANSITION_WEIGHT = 0.03
_PART_POINTS = 1024

Penalty = tuple[Floats, Floats]
"""A basis for a prototype, as rows, and what a mix of them costs, as a quadratic form."""


@dataclass(frozen=True)
class Shape:
    size: int
    """K."""
    decimation: int
    delay: int
    analysis_rows: int
    """Each of 2K taps."""
    synthesis_rows: int
    """Each of `decimation` taps."""

    @property
    def stop(self) -> float:
        """From this distance to a band's centre on, decimation folds a frequency in between the band's edges."""
        return min(1 / self.decimation - 0.25 / self.size, 0.5)


@dataclass(frozen=True, eq=False)
class Pair:
    shape: Shape
    analysis: Floats
    """With unit gain at 0, or beside `references` at its peak."""
    synthesis: Floats
    references: Floats | None = None
    """Their own analysis, of the same length."""

    def reconstruction_db(self) -> float:
        """White noise over the error that the bank adds to it, with no band's aliasing cancelled by another's."""
        period, delay = 2 * self.shape.size, self.shape.delay
        response = period * np.convolve(self.analysis, self.synthesis)
        response[delay] -= 1
        error = response[delay % period :: period]
        aliased = period * aliasing(self.analysis, self.synthesis, self.shape.decimation)
        return -10 * math.log10(max(float(error @ error + aliased), 1e-15))

    def attenuation_db(self) -> float:
        """0 if the analysis peaks beside the band's centre, which would take the subbands' headroom."""
        if np.abs(np.fft.rfft(self.analysis, 4 * len(self.analysis))).max() > _MOST_PEAK:
            return 0
        return min(self.reconstruction_db(), -worst_stopband_db(self.analysis, 0, self.shape.stop))


def centroid(prototype: Floats) -> float:
    """Its delay at 0."""
    return float(prototype @ np.arange(len(prototype)) / prototype.sum())


def cheapest_pair(size: int, most_delay: int, attenuation_db: float) -> Pair | None:
    """The largest decimation that reaches the attenuation, and then the fewest taps.

    Decimations are even and delays odd, which keeps every row of samples on a word.
    """
    period = 2 * size
    delay = min(most_delay - 1 | 1, period * math.ceil(attenuation_db / _DB_PER_ROW) - 1)
    longest = _MOST_LENGTH * delay
    for decimation in range(int(_MOST_DECIMATION * size) & ~1, max(size // 2 - 1, 1), -2 * max(size // 32, 1)):
        rows = (max(2, math.ceil(longest / step)) for step in (period, decimation))
        best = optimise(Shape(size, decimation, delay, *rows), attenuation_db)
        if best.attenuation_db() >= attenuation_db:
            break
    else:
        return None
    while True:
        shape = best.shape
        shorter = (
            replace(shape, analysis_rows=shape.analysis_rows - 1),
            replace(shape, synthesis_rows=shape.synthesis_rows - 1),
        )
        pairs = [optimise(each, attenuation_db) for each in shorter if min(each.analysis_rows, each.synthesis_rows) > 1]
        trial = max(pairs, key=Pair.attenuation_db, default=None)
        if trial is None or trial.attenuation_db() < attenuation_db:
            return best
        best = trial


def optimise(shape: Shape, attenuation_db: float) -> Pair:
    half_rate = 0.5 / shape.decimation
    analysis_taps, synthesis_taps = 2 * shape.size * shape.analysis_rows, shape.decimation * shape.synthesis_rows
    return alternate(
        shape,
        stopband(analysis_taps, _ANALYSIS_WIDTH * half_rate, _ANALYSIS_WEIGHT, attenuation_db),
        stopband(synthesis_taps, _SYNTHESIS_WIDTH * half_rate, _SYNTHESIS_WEIGHT, attenuation_db),
    )


def stopband(taps: int, edge: float, weight: float, attenuation_db: float) -> Penalty:
    """A little weight on all energy keeps a short delay from being bought with peaks beside the passband."""
    basis, leaks = _basis(taps, min(edge, 0.49))
    return basis, np.diag(weight * (leaks + 10 ** (-attenuation_db / 10)))


def alternate(shape: Shape, on_analysis: Penalty, on_synthesis: Penalty) -> Pair:
    """Alternating least squares: with either prototype fixed, the bank's error is linear in the other."""
    period, lengths = 2 * shape.size, (on_analysis[0].shape[1], on_synthesis[0].shape[1])
    lags = np.arange(shape.delay % period, sum(lengths) - 1, period)

    def best_for(other: Floats, basis: Floats, penalty: Floats) -> Floats:
        taps = basis.shape[1]
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(other, taps - 1), taps)[lags, ::-1]
        effect = period * windows @ basis.T
        prototype = np.linalg.solve(effect.T @ effect + period * penalty, effect.T @ (lags == shape.delay)) @ basis
        return np.asarray(prototype / math.sqrt(period * prototype @ prototype or 1))

    time = np.arange(lengths[1]) - shape.delay / 2
    synthesis = np.sinc(1.2 * time / period) * np.exp(-((2.5 * time / shape.delay) ** 2)) / period
    for _ in range(_ROUNDS):
        analysis = best_for(synthesis, *on_analysis)
        synthesis = best_for(analysis, *on_synthesis)
    analysis /= analysis.sum() or 1
    through = np.convolve(analysis, synthesis)[shape.delay : shape.delay + 1].sum()
    return Pair(shape, analysis, synthesis / (period * through or 1))


def split(pair: Pair, band: int, edges: Sequence[float], taps: int, attenuation_db: float) -> list[Complexes]:
    """Prototypes for all but the highest of the parts that `edges` cut a band into. The highest is what they leave.

    Each is fitted to the band's own prototype within its part and to nothing in the others, above all in the middle
    half of each, and shares its stopband.
    """
    half_rate, centre = 0.5 / pair.shape.decimation, (band + 0.5) / (2 * pair.shape.size)
    width = min(_ANALYSIS_WIDTH * half_rate, 0.49)
    basis, leaks = _basis(taps, width)
    offsets = np.linspace(-width, width, _PART_POINTS)
    # The lowest band reaches past 0, where it meets the mirror images of its own parts.
    place = np.interp(np.abs(centre + offsets), edges, np.arange(len(edges)))
    outside = (place == 0) | (place == len(edges) - 1)
    weights = np.where((np.abs(place % 1 - 0.5) <= 0.25) | outside, 1, _TRANSITION_WEIGHT) * 2 * width / _PART_POINTS
    gains = np.exp(-2j * np.pi * np.outer(offsets, np.arange(taps))) @ basis.T
    fit = gains.conj().T * weights
    curvature = fit @ gains + np.diag(10 ** (attenuation_db / 10 - 2) * leaks)
    whole = gain_at(pair.analysis, offsets)
    below = [np.clip(2 * (edge - place) + 0.5, 0, 1) for edge in range(1, len(edges) - 1)]
    wanted = whole * np.diff(below, axis=0, prepend=0)
    return list(np.asarray(np.linalg.solve(curvature, fit @ wanted.T).T @ basis))


_basis = lru_cache(16)(slepians)
