"""The delay between the two channels from moment to moment: its slope is a drift, and a step is a dropped buffer."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.fft import irfft, rfft
from scipy.ndimage import maximum_filter1d
from scipy.signal import correlate

from ...core.engine import Array

MAX_DELAY_SECONDS = 1.5
_BLOCK_SECONDS = 0.5
_BIN_SECONDS = 0.00025
"""The track may move by one bin in each block, which is 500 ppm."""
_CHANCE = 3
"""Only what stands this many deviations high in a block's correlation counts."""
_JUMP_COST = 8
_MIN_JUMP_SECONDS = 0.0009
_RESPONSE_SECONDS = 0.03
_NEIGHBOURS = 4
_RELATED = 2.5
"""The mean excess over `_CHANCE` in the better half of the track's blocks. Unrelated sounds reach about 1.5."""
_MIN_BLOCKS = 6


@dataclass(frozen=True)
class Step:
    frame: int
    """Of the primary."""
    size: int
    """The samples by which the delay grows."""


@dataclass(frozen=True)
class Track:
    lags: Array
    """The strongest arrival in each block of the reference, in samples, as if there had been no step."""
    strengths: Array
    steps: list[Step]

    @property
    def related(self) -> bool:
        best = np.sort(self.strengths)[len(self.strengths) // 2 :]
        return len(best) >= _MIN_BLOCKS and bool(best.mean() > _RELATED)

    def line(self, block: int) -> tuple[float, float]:
        """The lag's growth with each sample, and the lag at the start."""
        if np.count_nonzero(self.strengths) < 4:
            return 0.0, float(self.lags[np.argmax(self.strengths)])
        slope, start = np.polyfit(block * (np.arange(len(self.lags)) + 0.5), self.lags, 1, w=self.strengths)
        return float(slope), float(start)


def block_frames(rate: int) -> int:
    """Even, as the inverse transform takes every length to be."""
    return 2 * round(_BLOCK_SECONDS * rate / 2)


def cross_spectra(primary: Array, reference: Array, block: int, centre: int, reach: int) -> list[Array]:
    """Whitened, for each block of the reference. Index n of one's inverse transform is the lag centre - reach + n."""
    margin = abs(centre) + reach + block
    padded, taper, spectra = np.pad(primary, margin), np.hanning(block + 2)[1:-1] ** 0.5, []
    window = np.hanning(block + 2 * reach) ** 0.25
    for start in range(0, max(len(reference) - block, 0) + 1, block):
        piece = reference[start : start + block]
        heard = padded[margin + start + centre - reach :][: block + 2 * reach]
        cross = rfft(heard * window) * rfft(piece * taper[: len(piece)], len(heard)).conj()
        size = np.abs(cross)
        spectra.append(cross / (size + 1e-4 * size.mean() + 1e-30))
    return spectra


def track(primary: Array, reference: Array, rate: int) -> Track:
    block, width = block_frames(rate), max(round(_BIN_SECONDS * rate), 1)
    reach = round(MAX_DELAY_SECONDS * rate / width) * width
    rows = np.array([irfft(spectrum)[: 2 * reach] for spectrum in cross_spectra(primary, reference, block, 0, reach)])
    # The deviation is taken near each lag, since the primary is louder at some times than at others.
    pieces = np.array_split(rows, 24, axis=1)
    rows = np.hstack([x / (np.median(np.abs(x), axis=1, keepdims=True) / 0.6745 + 1e-6) for x in pieces])
    bins = np.abs(rows).reshape(len(rows), -1, width)
    scores = np.maximum(bins.max(axis=2) - _CHANCE, 0)
    path, blocks = _best_path(scores), np.arange(len(rows))
    places, strengths = path * width + bins[blocks, path].argmax(axis=1), scores[blocks, path]
    lags, steps = places - reach, []
    cuts = [0, *(np.flatnonzero(np.abs(np.diff(path)) > 1) + 1), len(rows)]
    for (first, cut), (_, last) in pairwise(pairwise(cuts)):
        before, after = slice(max(first, cut - _NEIGHBOURS), cut), slice(cut, min(last, cut + _NEIGHBOURS))
        size = _shift(rows, places, strengths, before, after, rate)
        if abs(size) >= _MIN_JUMP_SECONDS * rate:
            lag = int(places[before][np.argmax(strengths[before])]) - reach
            steps.append(Step(_moment(primary, reference, cut * block, lag, size, block), size))
        lags[cut:] -= places[cut] - places[cut - 1]
    return Track(lags, strengths, steps)


def _best_path(scores: Array) -> Array:
    """Viterbi's search for the bins with the greatest total."""
    cost = max(_JUMP_COST, float(np.percentile(scores.max(axis=1), 75)))
    totals = [scores[0]]
    for row in scores[1:]:
        near = np.maximum(totals[-1], maximum_filter1d(totals[-1], 3) - 0.5)
        totals.append(row + np.maximum(near, totals[-1].max() - cost))
    path, bins = [int(np.argmax(totals[-1]))], np.arange(scores.shape[1])
    for total in totals[-2::-1]:
        moves = np.abs(bins - path[-1])
        path.append(int(np.argmax(total - np.where(moves > 1, cost, 0.5 * moves))))
    return np.array(path[::-1])


def _shift(rows: Array, places: Array, strengths: Array, before: slice, after: slice, rate: int) -> int:
    """How far the whole response has moved. It is 0 if only another of its arrivals has become the strongest."""
    reach, responses = round(_RESPONSE_SECONDS * rate), []
    for side in (before, after):
        best = side.start + int(np.argmax(strengths[side]))
        if np.count_nonzero(strengths[side] > _RELATED / 2) < 2:
            return 0
        # Each block is moved to its own peak, which undoes a drift.
        moved = (np.roll(rows[n], places[best] - places[n]) * strengths[n] for n in range(side.start, side.stop))
        response = np.sum(list(moved), axis=0) / strengths[side].sum()
        near = np.abs(np.arange(len(response)) - places[best]) < reach
        responses.append(response * near * (np.abs(response) > _CHANCE / 2))
    return int(np.argmax(correlate(responses[1], responses[0]))) - (len(responses[0]) - 1)


def _moment(primary: Array, reference: Array, near: int, lag: int, size: int, block: int) -> int:
    """The frame from which the primary agrees better with the reference at `lag + size` than at `lag`."""
    frames = np.arange(max(near + lag - 2 * block, 0), min(near + lag + 2 * block, len(primary)))
    heard, sent = (np.sign(np.diff(sound, 2, prepend=(0, 0))) for sound in (primary, reference))
    old, new = (heard[frames] * sent.take(frames - delay, mode="clip") for delay in (lag, lag + size))
    return int(frames[np.argmax(np.cumsum(np.sign(old.sum() + new.sum()) * (old - new)))])
