"""From a simulated call to what the network is shown, and what its gains are judged by."""

from typing import NamedTuple, TypeVar, cast

import numba
import numpy as np
from scipy import ndimage, signal

from ...core.engine import Array, Engine
from ...designer.stages import suppress_model as m
from . import bank, hearing
from .calls import FRAMES, Call
from .sounds import RATE

UPDATE = round(m.UPDATE_SECONDS * RATE)
BANDS = {m.NEAR: 64, m.FAR: 32}
"""Of the bank that each network is trained in."""
_FULL_SCALE = 1 << 15
_BLOCK = 24 * UPDATE
_HIGHPASS = signal.butter(2, 60, "highpass", fs=RATE)
_F = TypeVar("_F")


def _compiled(function: _F) -> _F:
    return cast(_F, numba.njit(function, fastmath=True))


class Example(NamedTuple):
    """Each array has a row for each update, but for `heard`, which has one for every second."""

    features: Array
    """[update, feature, group], as they stood before the update's samples."""
    samples: Array
    """[update, row, half and band], for each half of an update. The first two rows are the noise and the echo estimate
    over the level, and the third is the magnitude that the subband should have. With a far end, its own magnitude and
    the background's follow; else its two parts. The talker's subbands have an RMS of 1."""
    heard: Array
    """The talker's `hearing.spectrum`, or nothing with a far end."""
    labels: Array
    """Whether there is voice, and whether there is echo."""
    easy: Array
    """As the call's."""


@_compiled
def _magnitude(z: complex) -> float:
    return max(abs(z.real), abs(z.imag)) + 0.375 * min(abs(z.real), abs(z.imag))


@_compiled
def levels(error: Array, microphone: Array, reference: Array, window_updates: int) -> Array:
    """[5, time, band]: the stage's levels of the error, noise, estimate, microphone and reference after each sample."""
    samples, bands = error.shape
    out, now = np.empty((5, samples, bands), np.float32), np.zeros((5, bands), np.float32)
    age = 0
    smooth, least, last_least = np.zeros(bands), np.zeros(bands), np.zeros(bands)
    rate, fall = [1 - np.exp(-bands / (RATE * seconds)) for seconds in (m.LEVEL_SECONDS, m.ECHO_SECONDS)]
    for n in range(samples):
        for k in range(bands):
            now[0, k] += (_magnitude(error[n, k]) - now[0, k]) * rate
            now[2, k] = max(_magnitude(microphone[n, k] - error[n, k]), now[2, k] * (1 - fall))
            now[3, k] += (_magnitude(microphone[n, k]) - now[3, k]) * rate
            now[4, k] += (_magnitude(reference[n, k]) - now[4, k]) * rate
        update, due = n * bands // UPDATE, (n + 1) * bands % UPDATE == 0
        age += due and now[0].sum() > 0
        for k in range(bands if due else 0):
            smooth[k] += (now[0, k] - smooth[k]) / (1 << m.SMOOTH_SHIFT)
            if age <= m.START_UPDATES:
                least[k] = last_least[k] = now[1, k] = smooth[k]
            least[k] = min(least[k], smooth[k])
            floor = min(least[k], last_least[k])
            if (update + 1) % window_updates == 0:
                last_least[k], least[k] = least[k], smooth[k]
            if smooth[k] < 2 * floor:
                now[1, k] += (smooth[k] - now[1, k]) / (1 << m.NOISE_SHIFT)
            now[1, k] = min(max(now[1, k], floor), 2 * floor)
        for row in range(5):
            for k in range(bands):
                out[row, n, k] = now[row, k]
    return out


@_compiled
def slow_features(level: Array, reference: Array) -> Array:
    """From two fresh features as [update, group] to the slow ones as [update, feature, group]."""
    out = np.empty((len(level), 4, m.GROUPS), np.float32)
    for g in range(m.GROUPS):
        mean = tail = coupling = correlation = peak = played_mean = 0.0
        for t in range(len(level)):
            out[t, 0, g], out[t, 1, g], out[t, 2, g], out[t, 3, g] = mean, tail, coupling, correlation
            rise, played_rise = level[t, g] - mean, reference[t, g] - played_mean
            mean += rise / (1 << m.MEAN_SHIFT)
            played_mean += played_rise / (1 << m.MEAN_SHIFT)
            together = 16 * min(max(rise, -0.5), 0.5) * min(max(played_rise, -0.5), 0.5)
            correlation += (together - correlation) / (1 << m.CORRELATION_SHIFT)
            tail, peak = max(reference[t, g], tail - m.TAIL_FALL), max(reference[t, g], peak - m.PEAK_FALL)
            if tail > max(m.PLAYING[0], peak - m.PLAYING[1]):
                step = (level[t, g] - tail - coupling) / (1 << m.COUPLING_SHIFT)
                coupling += min(max(step, m.COUPLING_STEPS[0]), m.COUPLING_STEPS[1])
    return out


def features(network: m.Network, group_levels: Array) -> Array:
    """From [5, update, group] to the network's inputs."""
    error, noise, estimate, microphone, reference = group_levels
    level = np.log2(error + 0.5)
    fresh = [(level - 5) / 2, level - np.log2(noise + 0.5), np.log2(error + estimate + 0.5) - level]
    fresh += [np.log2(microphone + 0.5) - level, np.log2(reference + 4) / 2 - 1]
    parts = [np.stack(fresh[: network.fresh], 1), slow_features(fresh[0], fresh[4])[:, : network.slow]]
    return np.asarray(np.clip(np.hstack(parts), -m.ACTIVATION_LIMIT, m.ACTIVATION_LIMIT))


def _pcm(x: Array) -> Array:
    return np.asarray(np.clip(np.rint(x * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1), np.int16)


def _power(x: Array) -> Array:
    return np.asarray(np.mean(x.reshape(-1, UPDATE) ** 2, axis=1))


def _labels(call: Call) -> Array:
    voice, echo, noise = _power(call.talker), _power(call.echo), _power(call.microphone - call.talker - call.echo)
    present = [voice > 0.005 * voice.mean() + 1e-12, echo > 0.3 * np.median(noise) + 1e-4 * voice.mean() + 1e-10]
    return np.asarray(ndimage.maximum_filter1d(np.column_stack(present), 5, axis=0))


def _cancelled(call: Call, canceller: Engine) -> tuple[Array, Array]:
    """The canceller's output, and the reference as `align` delays it."""
    canceller.reset()
    if call.settled:
        canceller.process(_pcm(np.column_stack([call.microphone - call.talker, call.reference])[FRAMES // 3 :]))
    inputs, out, delays = _pcm(np.column_stack([call.microphone, call.reference])), [], []
    for block in np.pad(inputs, ((0, _BLOCK), (0, 0))).reshape(-1, _BLOCK, 2):
        out.append(canceller.process(block)[:, 0])
        delays.append(canceller.telemetry()["delay_samples"])
    played = np.maximum(np.arange(FRAMES) - np.repeat(delays, _BLOCK)[:FRAMES], 0)
    return np.concatenate(out)[canceller.design.latency :][:FRAMES], inputs[played, 1]


def _halves(x: Array) -> Array:
    """The mean of each half of an update."""
    return x if len(x) * UPDATE == 2 * FRAMES else (x[::2] + x[1::2]) / 2


def example(call: Call, network: m.Network, canceller: Engine | None) -> Example:
    bands = BANDS[network]

    def highpassed(x: Array) -> Array:
        return np.asarray(signal.lfilter(*_HIGHPASS, x), np.float32)

    error = microphone = bank.analyse(highpassed(_pcm(call.microphone)), bands)
    reference = np.zeros_like(error)
    if canceller:
        out, played = _cancelled(call, canceller)
        error, reference = bank.analyse(highpassed(out), bands), bank.analyse(played, bands)
    elif network == m.FAR:
        reference = bank.analyse(_pcm(call.reference), bands)
    talker, each = highpassed(call.wanted * _FULL_SCALE), UPDATE // bands
    wanted, found = bank.analyse(talker, bands), levels(error, microphone, reference, network.window_updates)
    before = np.pad(found[:, each - 1 : -1 : each], ((0, 0), (1, 0), (0, 0)))
    level, noise = _halves(found[0]) + 1 / 64, before[1].repeat(2, 0)
    size, wanted_size = (np.sqrt(_halves(np.abs(x) ** 2)) + 1e-3 for x in (error, wanted))
    scale = np.float32(max(np.sqrt(np.mean(wanted_size**2)), 0.3 * np.sqrt(np.mean(size**2)), 1))
    # A sample whose phase is not the talker's is worth less than its size says.
    agreement = _halves((error * wanted.conj()).real) / (size * wanted_size)
    if network == m.FAR:
        sizes = [np.minimum(wanted_size, 1.1 * size) * (0.5 + 0.5 * agreement) ** 2, size, noise / 4]
        heard = np.zeros((FRAMES // hearing.HOP, 0))
    else:
        sizes = [np.minimum(wanted_size, 1.3 * size) * (0.7 + 0.3 * agreement) ** 2, error.real, error.imag]
        heard = hearing.spectrum(np, np.pad(talker / (scale * (bands / 2) ** 0.5), (0, hearing.HOP)))
    rows = [np.minimum(x / level, 1e3) for x in (noise, _halves(found[2]))] + [x / scale for x in sizes]
    return Example(
        features(network, before @ bank.shares(bands)[0]).astype(np.float16),
        np.stack([row.reshape(-1, 2 * bands) for row in rows], 1, dtype=np.float16),
        heard.astype(np.float32),
        _labels(call),
        np.full(FRAMES // UPDATE, call.easy),
    )
