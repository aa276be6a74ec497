"""Takes the references' sound out of the microphones with hindsight, far more closely than a canceller can."""

from itertools import pairwise

import numpy as np
import soxr

from ...core.engine import Array
from ..diagnose.timing import Timing, timing
from ..scenes.offline import Fit

_BEFORE_SECONDS = 0.01
_LENGTHS_SECONDS = (0.09, 0.18, 0.36, 0.72)
_NEAR_SECONDS = 0.025
_PIECE_SECONDS = 2.5
_FRAMES_FOR_A_TAP = 5
_ITERATIONS = 10
_MOST_ROUNDS = 5
_SURE = 2.5
_DISPROVING = 0.9


def near_end(microphones: Array, references: Array, rate: int) -> tuple[Array, Timing | None]:
    """The microphones without the references' sound, and the timing of the first of each. The scale is 16-bit audio's.

    One filter is fitted to the whole, as long as pays; and then one to each few seconds, if the path has changed there.
    """
    live = references[:, references.std(axis=0) > 0]
    if not live.size or not microphones.any():
        return microphones, None
    found = timing(microphones[:, 0], live[:, 0], rate)
    ways = [(live, 0)]
    # The peak of a tonal reference may be a false one, so anything but a short and steady delay has to prove itself.
    if found and (found.steps or found.drift or not 0 <= found.onset < _NEAR_SECONDS * rate):
        ways.append((_steadied(live, found, rate), round(found.delay(0))))
    rests = [[_rest(microphone, *way, rate) for way in ways] for microphone in microphones.T]
    disproved = _size(rests[0][0]) < _DISPROVING * _size(rests[0][-1])
    return np.column_stack([min(each, key=_size) for each in rests]), None if disproved else found


def _size(rest: Array) -> float:
    return float(np.abs(rest).sum())


def _steadied(references: Array, found: Timing, rate: int) -> Array:
    """On the microphones' clock, and with the delay that they had at the start."""
    frames = np.arange(len(references))
    if found.drift:
        references = soxr.resample(references, rate, rate * (1 + found.drift), "VHQ")
    moved = frames - sum(round(step.size) * (frames >= step.frame) for step in found.steps)
    return np.asarray(references[np.clip(moved, 0, len(references) - 1)])


def _rest(microphone: Array, references: Array, onset: int, rate: int) -> Array:
    def lags(count: int) -> range:
        first = onset - round(_BEFORE_SECONDS * rate)
        return range(first, first + count)

    whole, taps, rest = slice(None), np.zeros((references.shape[1], 0), np.float32), microphone
    for seconds in _LENGTHS_SECONDS:
        count = round(seconds * rate)
        fit = Fit(microphone, references, lags(count), rate, whole)
        longer = _better(fit, np.pad(taps, ((0, 0), (0, count - taps.shape[1]))), count - taps.shape[1], len(rest))
        if longer is None and taps.size:
            break
        if longer is not None:
            taps, rest = longer, microphone - fit.filter(longer)
    if not taps.size:
        taps = np.zeros((len(taps), round(_LENGTHS_SECONDS[0] * rate)), np.float32)
    own, rest = lags(taps.shape[1]), rest.copy()
    edges = np.linspace(0, len(rest), int(len(rest) / rate / _PIECE_SECONDS) + 1, dtype=int)
    for start, stop in pairwise(edges) if len(edges) > 2 else ():
        around = slice(max(start - max(own.stop, 0), 0), stop + max(-own.start, 0))
        inner = slice(start - around.start, stop - around.start)
        fit = Fit(microphone[around], references[around], own, rate, inner)
        if (local := _better(fit, taps, len(own), stop - start)) is not None:
            rest[start:stop] = (microphone[around] - fit.filter(local))[inner]
    return rest


def _better(fit: Fit, taps: Array, free: int, frames: int) -> Array | None:
    """A fit that starts from `taps`, if it gains clearly more than `free` more lags would by chance (after Akaike)."""
    if free * len(taps) * _FRAMES_FOR_A_TAP > frames:
        return None
    before, chance = fit.misfits_db(taps), 10 * np.log10(np.e) * free * len(taps) / frames
    if not taps.any():
        taps = fit.improve(taps, _ITERATIONS)
    taps = fit.improve(taps, _ITERATIONS)
    # Behind a gate or a low-pass, any fit makes the quiet cells worse. Then only the level as a whole shows a gain.
    if not np.any(before - (now := fit.misfits_db(taps)) > _SURE * chance * np.array([1, 8]) + [0, 0.5]):
        return None
    for _ in range(_MOST_ROUNDS):
        taps, before = fit.improve(taps, _ITERATIONS), now
        if (before - (now := fit.misfits_db(taps)))[0] < chance / 2:
            break
    return taps
