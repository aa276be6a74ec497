"""Simulated calls: a talker in a noisy room, and the echo of a device that is far from linear or steady."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import maximum_filter1d
from scipy.signal import firwin, lfilter

from ...core.engine import Array
from . import bank, sounds
from .sounds import RATE, colour, filtered, gain, log_uniform, room, unit, wander, white

FRAMES = 12 * RATE + 1536
_HARMLESS_SNR_DB = 36
_ECHO_SHARE = 0.81


class Material(NamedTuple):
    """Mono recordings at `RATE`."""

    speech: Sequence[Array]
    noise: Sequence[Array]


class Call(NamedTuple):
    """Full scale is 1. `talker` and `echo` are parts of `microphone`, and the rest of it is noise. `wanted` is
    the talker with a trace of that noise: whatever lies far enough under a talker is better left alone."""

    microphone: Array
    reference: Array
    talker: Array
    echo: Array
    wanted: Array
    settled: bool
    """The canceller has heard this device before. In other calls it has yet to find the delay and the path."""
    easy: bool
    """There is no echo, or the device is linear and steady, so that the canceller leaves little."""


def simulate(rng: Generator, material: Material, *, far_end: bool) -> Call:
    """Without `far_end` the reference is silent."""
    level_db = rng.uniform(-44, -16)
    talks = rng.random() < (0.88 if far_end else 0.95)
    turns = _turns(rng, rng.uniform(0.5, 1.2) if far_end else rng.uniform(0.7, 1.3)) * talks
    if far_end and rng.random() < 0.6:
        turns[: int(RATE * log_uniform(rng, 0.5, 6))] = 0
    talker = _talker(rng, material, turns, gated=far_end and rng.random() < 0.6) * gain(level_db)
    noisy = rng.random() < (0.15 if far_end else 0.8)
    snr_db = rng.uniform(5 if far_end else 0, 22) if noisy else rng.uniform(22, 60)
    reference: Array = np.zeros(FRAMES, np.float32)
    settled, easy = False, True
    noise = _noise(rng, material, steady=far_end and rng.random() < 0.6)
    parts = np.array([talker, reference, noise * gain(level_db - snr_db)], np.float32)
    if far_end:
        reference = np.clip(_far_end(rng, material, talker) * gain(rng.triangular(-40, -23, -14)), -1, 1)
        linear, kind = rng.random() < 0.25, rng.random()
        settled, easy = rng.random() < (0.7 if linear else 0.15), linear or kind >= _ECHO_SHARE
        if kind < _ECHO_SHARE:
            echo_db = level_db + rng.triangular(-27, 8 if linear else -3, 24)
            parts[1] = _echo(rng, reference, linear=linear) * gain(min(echo_db, -12))
        elif kind < 0.88:
            reference = unit(sounds.steady_noise(rng, FRAMES)) * gain(rng.uniform(-110, -50))
        if not linear and rng.random() < 0.3:
            parts *= _ducking(rng, parts.sum(0) if rng.random() < 0.5 else reference)
        if not linear and rng.random() < 0.2:
            parts = _expanded(rng, parts)
    if (width := rng.random()) < 0.12:  # a design at 8 kHz
        narrow = firwin(129, 3850, window=("kaiser", 9), fs=RATE)
        parts, reference = np.array([filtered(part, narrow) for part in parts]), filtered(reference, narrow)
    elif width < 0.2:
        narrow = colour(rng, 0, high_hz=rng.uniform(3200, 7000))
        parts = np.array([filtered(part, narrow) for part in parts])
    if rng.random() < 0.1:
        parts[:, : int(RATE * log_uniform(rng, 0.02, 2))] = 0
    kept = gain(min(snr_db - _HARMLESS_SNR_DB, 0)) * (turns if far_end else talks)
    wanted = parts[0] + kept * parts[2]
    return Call(np.clip(parts.sum(0), -1, 1), reference, parts[0], parts[1], wanted, settled, easy)


def _excerpt(rng: Generator, recordings: Sequence[Array], octaves: float) -> Array:
    """From anywhere in one recording, played up to `octaves` higher or lower. A copy of the highest sound fills the
    top of the spectrum: a network that never hears a talker there mutes every s."""
    x = recordings[int(rng.integers(len(recordings)))]
    length = fft.next_fast_len(int(FRAMES * 2 ** rng.uniform(-octaves, octaves)), real=True)
    bins = fft.rfft(x.take(rng.integers(len(x)) + np.arange(length), mode="wrap"))[: int(0.47 * length)]
    missing = max(FRAMES // 2 - len(bins), 0)
    return unit(fft.irfft(np.concatenate([bins, bins[len(bins) - missing :] * gain(rng.uniform(-6, 2))]), FRAMES))


def _turns(rng: Generator, share: float) -> Array:
    """1 for about `share` of the time, in turns of a few seconds, and else 0."""
    gate, start, on = np.zeros(FRAMES, np.float32), 0, rng.random() < share
    while start < FRAMES:
        length = int(RATE * rng.uniform(1, 8) * (share if on else max(1 - share, 0)))
        ramp = np.arange(min(length, FRAMES - start), dtype=np.float32)
        gate[start : start + length] = on * np.minimum(np.minimum(ramp, ramp[::-1]) / 400, 1)
        start, on = start + length, not on
    return gate


def _speech(rng: Generator, material: Material, *, gated: bool = False) -> Array:
    """Recordings have a background of their own, which would hide a weak echo. A gate fades it out."""
    x = _excerpt(rng, material.speech, 0.3)
    if not gated:
        return x
    power = maximum_filter1d(np.mean(x.reshape(-1, 128) ** 2, axis=1), 3)
    threshold = min(np.quantile(power, 0.1) * log_uniform(rng, 2, 8), 0.02)
    return np.asarray(x * _stretched(power**2 / (power**2 + threshold**2 + 1e-20)))


def _stretched(curve: Array) -> Array:
    return np.asarray(
        np.interp(np.arange(FRAMES) * (len(curve) / FRAMES) - 0.5, np.arange(len(curve)), curve), np.float32
    )


def _talker(rng: Generator, material: Material, turns: Array, *, gated: bool) -> Array:
    response = colour(
        rng, rng.uniform(0, 5), rng.normal(0.3, 1.5), log_uniform(rng, 40, 250), log_uniform(rng, 6500, 20000)
    )
    if rng.random() < 0.6:
        response = np.convolve(response, room(rng, rng.uniform(0.15, 0.7), rng.uniform(-5, 18)))
    swell = np.exp(rng.uniform(0, 0.4) * wander(rng, FRAMES, 0.5))
    x = _speech(rng, material, gated=gated) * swell
    return np.asarray(unit(filtered(x * turns, response)) * np.sqrt(turns.mean()))


def _babble(rng: Generator, material: Material) -> Array:
    voices = sum(_excerpt(rng, material.speech, 0.2) for _ in range(rng.integers(5, 12)))
    return filtered(np.asarray(voices), room(rng, rng.uniform(0.3, 0.9), rng.uniform(-12, 0)))


def _noise(rng: Generator, material: Material, *, steady: bool) -> Array:
    total = np.zeros(FRAMES, np.float32)
    for index in range(rng.integers(1, 4)):
        kind = rng.choice([1, 1, 1, 3]) if steady else rng.choice(7, p=[0.26, 0.3, 0.14, 0.05, 0.11, 0.13, 0.01])
        if kind == 0 and material.noise:
            x = _excerpt(rng, material.noise, 0.7)
        elif kind == 5:
            x = _babble(rng, material)
        else:
            made = {2: sounds.gusts, 3: sounds.hum, 4: sounds.knocks, 6: sounds.music}.get(kind, sounds.steady_noise)
            x = made(rng, FRAMES)
        x = unit(x) * gain(rng.uniform(-15, 0) if index else 0)
        total += x * _turns(rng, 0.6) if rng.random() < 0.1 else x
    response = colour(rng, rng.uniform(0, 5), rng.normal(0, 1.2), log_uniform(rng, 10, 200))
    return unit(filtered(total, response)) + white(rng, FRAMES) * gain(rng.uniform(-55, -22))


def _far_end(rng: Generator, material: Material, talker: Array) -> Array:
    kind = rng.random()
    if kind < 0.14:
        x = sounds.music(rng, FRAMES) + rng.choice([0, 1]) * _speech(rng, material)
        return unit(x) * _turns(rng, rng.uniform(0.7, 1.5))
    turns = _turns(rng, rng.uniform(0.4, 1.3))
    turns[: int(RATE * max(rng.uniform(-0.7, 2), 0))] = 0
    x = _talker(rng, material, turns, gated=rng.random() < 0.6)
    if kind < 0.18:  # the far end has no canceller, so the talker comes back
        x = x * rng.choice([0, 1]) + np.roll(unit(talker), int(RATE * rng.uniform(0.03, 0.4))) * gain(
            rng.uniform(-20, 0)
        )
    if rng.random() < 0.6:
        x = x + _noise(rng, material, steady=rng.random() < 0.8) * gain(rng.uniform(-60, -15))
    return np.asarray(x)


def _ducking(rng: Generator, x: Array) -> Array:
    """The gain of a compressor that listens to x."""
    pole = np.exp(-32 / (RATE * log_uniform(rng, 0.01, 0.5)))
    level = lfilter([1 - pole], [1, -pole], np.mean(unit(x).reshape(-1, 32) ** 2, axis=1))
    curve = (1 + level * log_uniform(rng, 0.2, 5)) ** -rng.uniform(0.05, 0.4)
    return _stretched(curve)


def _expanded(rng: Generator, parts: Array) -> Array:
    """After a device's own noise suppressor, which mutes whatever is weak for its frequency."""
    subbands = [bank.analyse(part, 64) for part in parts]
    power = lfilter([0.2], [1, -0.8], np.abs(sum(subbands)) ** 2, axis=0)
    threshold = np.quantile(power[::8], rng.uniform(0.2, 0.85), axis=0) * 2 + 1e-12
    gains = np.maximum(power**2 / (power**2 + threshold**2), gain(rng.uniform(-50, -15))).astype(np.float32)
    return np.array([bank.synthesise(np, (each * gains).real, (each * gains).imag) for each in subbands], np.float32)


def _loudspeaker(rng: Generator, reference: Array) -> Array:
    x = unit(reference)
    if rng.random() < 0.35:
        x = unit(x * _ducking(rng, x))
    limit, kind = log_uniform(rng, 1.2, 10), rng.random()
    if kind < 0.2:
        x = np.clip(x, -limit, limit)
    elif kind < 0.55:
        x = np.tanh(x / limit + rng.uniform(0, 0.4))
        x = unit(x - x.mean())
    if rng.random() < 0.15:
        x = x + np.diff(white(rng, FRAMES + 1)) * np.maximum(np.abs(x) - rng.uniform(0, 2), 0) * gain(
            rng.uniform(-35, -12)
        )
    return x


def _echo(rng: Generator, reference: Array, *, linear: bool) -> Array:
    x, t = reference if linear else _loudspeaker(rng, reference), np.arange(FRAMES)
    if not linear and rng.random() < 0.5:
        x = soxr.resample(np.pad(x, (0, 64)), RATE, RATE * (1 + rng.choice([-1, 1]) * log_uniform(rng, 3e-5, 2.5e-4)))
    tone = colour(rng, rng.uniform(2, 7), rng.normal(0.5, 2), log_uniform(rng, 60, 700), log_uniform(rng, 5000, 20000))
    decay_s, direct_db, delay = log_uniform(rng, 0.12, 0.8), rng.uniform(-5, 22), int(log_uniform(rng, 10, 300))
    if rng.random() < (0.3 if linear else 0.8):  # an operating system's buffers
        delay = int(RATE * log_uniform(rng, 0.02, 0.16))

    def path(late: int) -> Array:
        return filtered(x[:FRAMES], np.pad(np.convolve(tone, room(rng, decay_s, direct_db)), (late, 0)))

    echo, change = path(delay), rng.random()
    if linear:
        return unit(echo)
    if change < 0.35:
        moving = np.clip(0.5 + log_uniform(rng, 0.05, 1) * wander(rng, FRAMES, log_uniform(rng, 0.3, 3)), 0, 1)
        echo += moving * (path(delay + rng.choice([0, 0, 1, 3])) - echo)
    elif change < 0.5:
        echo = np.where(t < rng.integers(FRAMES), echo, path(delay + rng.choice([0, 5, 160])))
    if rng.random() < 0.12:
        echo = np.where(t < rng.integers(FRAMES), echo, echo * gain(rng.uniform(-15, 15)))
    return unit(echo)
