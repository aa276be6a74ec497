"""Simulated calls that no weight and no constant was chosen on. Never tune on them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import peer_sources
import pyroomacoustics as pra
import soxr
from call_peers import RATE
from call_trials import Trial, at, hiss, opinion, read, talker_pesq
from G722 import G722
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, sosfilt

from barkforge.core.engine import Array

_SEED = 7193
_SECONDS, _SCORED_FROM, _ANSWER = 16, 4, (6, 14)


class Call(NamedTuple):
    reference: Array
    echo: Array
    talker: Array
    noise: Array
    delay: int


def talkers() -> list[Array]:
    """From Debian: the studio voices of Asterisk in four languages, and two talkers of PocketSphinx's tests."""
    found = []
    for language in ("en", "fr", "it", "ru"):
        (path,) = peer_sources.debian(f"asterisk-core-sounds-{language}-g722").rglob("demo-instruct.g722")
        found.append(np.array(G722(RATE, 64000).decode(path.read_bytes())) / 32768)
    for folder in ("librivox", "cards"):
        paths = sorted(peer_sources.debian("pocketsphinx-testdata").rglob(f"{folder}/*.wav"))
        found.append(np.concatenate([read(path) for path in paths]))
    return found


def _loudspeaker(rng: Generator, feed: Array) -> Array:
    """An amplifier that clips, a cone that gives way less in one direction, and a small box."""
    drive = 0.15 ** rng.random()
    x = np.clip(drive * feed / np.abs(feed).max(), -0.8, 0.8)
    x = 1.5 * x - 0.3 * x * x
    x = np.tanh(2 * x * np.where(x > 0, 1, 1 - drive / 2))
    return sosfilt(butter(2, rng.uniform(100, 400), "highpass", fs=RATE, output="sos"), x)


def _room(rng: Generator) -> list[Array]:
    """By the image method: the responses of the loudspeaker, 5 to 30 cm away, and of the talker, 0.4 to 1.2 m away."""
    size = rng.uniform((3.5, 3.5, 2.4), (7, 5, 3))
    absorption, order = pra.inverse_sabine(rng.uniform(0.2, 0.5), size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=min(order, 40))
    microphone = np.array([*rng.uniform(1.4, size[:2] - 1.4), 1])
    room.add_microphone(microphone)
    for distance, angle in zip(rng.uniform((0.05, 0.4), (0.3, 1.2)), rng.uniform(0, 2 * np.pi, 2), strict=True):
        room.add_source(microphone + distance * np.array([np.cos(angle), np.sin(angle), 0.2]))
    room.compute_rir()
    return list(room.rir[0])


def simulate(rng: Generator, far: Array, near: Array, noise: Array) -> Call:
    far, near, noise = (np.roll(sound, rng.integers(len(sound))) for sound in (far, near, noise))
    reference, (from_loudspeaker, from_talker) = at(far, rng.uniform(-30, -22), _SECONDS), _room(rng)
    delay, ppm, level = int(rng.uniform(0.02, 0.2) * RATE), rng.uniform(-150, 150), rng.uniform(-38, -28)
    played = soxr.resample(_loudspeaker(rng, reference), RATE, RATE * (1 + ppm / 1e6))
    echo = at(np.pad(fftconvolve(played, from_loudspeaker), (delay, 0)), level + rng.uniform(-5, 10), _SECONDS)
    talker = at(fftconvolve(np.resize(near, _SECONDS * RATE), from_talker), level, _SECONDS)
    noise = at(noise, level - rng.uniform(15, 35), _SECONDS) + hiss(-80, _SECONDS)
    return Call(reference, echo, talker, noise, delay)


def _double_talk(microphone: Array, reference: Array, talker: Array, out: Array) -> dict[str, float]:
    start, end = (RATE * second for second in _ANSWER)
    quality = talker_pesq("Talker, double talk: PESQ", talker[start:end], out[:end])
    return opinion("dt", _SCORED_FROM * RATE, microphone, reference, out) | quality


def calls(noises: Sequence[Array]) -> Iterator[Trial]:
    """Each talker calls each other one on another device: alone, with an answer, and with the far end silent."""
    answering = np.interp(np.arange(_SECONDS * RATE) / RATE, np.add.outer(_ANSWER, (0, 0.02)).ravel(), (0, 1, 1, 0))
    for index, (far, near) in enumerate(permutations(talkers(), 2)):
        call = simulate(np.random.default_rng([_SEED, index]), far, near, noises[index % len(noises)])
        inputs = (call.echo + call.noise, call.reference)
        yield Trial(inputs, partial(opinion, "fe", _SCORED_FROM * RATE, *inputs), call.delay)
        inputs = (call.echo + call.talker * answering + call.noise, call.reference)
        yield Trial(inputs, partial(_double_talk, *inputs, call.talker), call.delay)
        inputs = (call.talker + call.noise, hiss(-90, _SECONDS)[::-1])
        yield Trial(inputs, partial(opinion, "ne", _SCORED_FROM * RATE, *inputs))
