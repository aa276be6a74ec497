"""When a reference's sound reaches the primary microphone, and how fast their clocks part."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, rfftfreq

from ...core.engine import Array
from ..scenes.scene import ratio_db
from .track import Step, block_frames, cross_spectra, track

_ONSET_SECONDS = 0.02
_RINGING_SECONDS = 0.1
_CHANCE = 9
"""A correlation's peak must stand this many deviations high. That of unrelated sounds reaches about 6."""
_UPSAMPLING = 16


@dataclass(frozen=True)
class Timing:
    stretch: slice
    """The longest part of the recording without a step in the delay."""
    onset: int
    """The samples by which the path's first strong arrival follows the reference, at the start of the stretch."""
    drift: float
    """How much that grows with each sample."""
    ringing_db: float
    """The correlation's energy after its peak over that before. A room rings after a sound, not before."""
    steps: list[Step]

    def delay(self, frame: int) -> float:
        """The onset at any frame of the recording."""
        start = self.stretch.start
        steps = sum(step.size * ((step.frame <= frame) - (step.frame <= start)) for step in self.steps)
        return float(self.onset + self.drift * (frame - start) + steps)


def timing(primary: Array, reference: Array, rate: int) -> Timing | None:
    """None if the two have nothing in common. With steps in the delay, the longest stretch between them is measured."""
    block, found = block_frames(rate), track(primary, reference, rate)
    edges = [0, *(step.frame for step in found.steps), len(primary)]
    longest = int(np.argmax(np.diff(edges)))
    stretch = slice(edges[longest], edges[longest + 1])
    primary, reference = primary[stretch], reference[stretch]
    steady = track(primary, reference, rate) if found.steps else found
    slope, start = steady.line(block)
    near = round(start)
    spectra, hz = np.array(cross_spectra(primary, reference, block, near, block // 2)), rfftfreq(2 * block)
    # A drift is real if undoing it sharpens the correlation, and blurs neither half's, as a change of path would.
    correlation, drift = _correlation(spectra, hz, 0), 0.0
    for guess in (_drift(spectra, hz, 0), _drift(spectra, hz, slope)):
        sharper = _correlation(spectra, hz, guess)
        halves = ([_correlation(half, hz, d).max() for d in (0, guess)] for half in np.array_split(spectra, 2))
        if sharper.max() > 1.02 * correlation.max() and all(after >= 0.99 * before for before, after in halves):
            correlation, drift = sharper, guess
    if correlation.max() <= _CHANCE * np.median(correlation) / 0.6745:
        if not steady.related:
            return None
        # A path that keeps moving adds up only as powers.
        correlation, drift = np.sqrt(np.mean(_undrifted(spectra, hz, slope) ** 2, axis=0)), slope
        correlation -= np.median(correlation)
    peak = int(np.argmax(correlation))
    first = max(peak - round(_ONSET_SECONDS * rate), 0)
    onset = near - block // 2 + first + int(np.argmax(correlation[first:] > correlation[peak] / 2))
    sides, span = np.roll(correlation, -peak), round(_RINGING_SECONDS * rate)
    ringing_db = ratio_db(sides[span // 50 : span], sides[-span : -span // 50])
    return Timing(stretch, onset, drift, ringing_db, found.steps)


def _undrifted(spectra: Array, hz: Array, drift: float) -> Array:
    """Each block's correlation, moved to where it would have been at the start."""
    block = len(hz) - 1
    turns = np.outer(drift * block * (np.arange(len(spectra)) + 0.5), hz)
    return np.asarray(irfft(spectra * np.exp(2j * np.pi * turns))[:, :block])


def _correlation(spectra: Array, hz: Array, drift: float) -> Array:
    return np.asarray(np.abs(_undrifted(spectra, hz, drift).sum(axis=0)))


def _drift(spectra: Array, hz: Array, drift: float) -> float:
    """The path cancels from a block's spectrum times an earlier one's conjugate, and leaves the slip between them."""
    block = len(hz) - 1
    gap, reach = (4, block // 2000) if drift else (1, block // 500)
    while gap <= max(len(spectra) // 2, 1):
        pairs = np.sum(spectra[gap:] * spectra[:-gap].conj(), axis=0) * np.exp(2j * np.pi * hz * drift * gap * block)
        slips = np.arange(-reach * _UPSAMPLING, reach * _UPSAMPLING + 1)
        slip = slips[np.argmax(irfft(pairs, 2 * block * _UPSAMPLING)[slips])] / _UPSAMPLING
        drift, gap = drift + float(slip) / (gap * block), 2 * gap
    return drift
