"""The recordings and mixtures that `call_quality.py` scores. The suppressor's model was trained on none of them."""

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from call_peers import RATE
from pesq import pesq
from scipy.signal import fftconvolve
from speechmos import aecmos

from barkforge.core.engine import Array
from barkforge.validation.audio.files import read_audio

_AECMOS = {
    "fe": ("st", {"Echo, far end alone": "echo_mos"}),
    "dt": ("dt", {"Echo, double talk": "echo_mos", "Talker, double talk": "deg_mos"}),
    "ne": ("nst", {"Talker alone": "deg_mos"}),
}


class Trial(NamedTuple):
    inputs: tuple[Array, ...]
    score: Callable[[Array], dict[str, float]]
    """From an output to figures by name."""
    delay: int = 0
    """The echo's, in samples, where it is known."""


def read(path: Path) -> Array:
    return read_audio(path, RATE)[0][:, 0]


def at(sound: Array, dbfs: float, seconds: int) -> Array:
    sound = np.resize(sound, seconds * RATE)
    return sound * 10 ** (dbfs / 20) / sound.std()


def hiss(dbfs: float, seconds: int) -> Array:
    return at(np.random.default_rng(0).standard_normal(seconds * RATE), dbfs, seconds)


def sounds(audio: Path, kind: str) -> list[Array]:
    return [read(path) for path in sorted(audio.glob(f"{kind}/*.wav"))]


def opinion(kind: str, start: int, microphone: Array, reference: Array, out: Array) -> dict[str, float]:
    """AECMOS takes under 20 s, so longer calls are scored in equal pieces."""
    talk, names = _AECMOS[kind]
    whole = np.clip([reference, microphone, out], -1, 1)[:, start:].astype(np.float32)
    pieces = np.array_split(whole, whole.shape[1] // (20 * RATE) + 1, axis=1)
    scores = [aecmos.run(dict(zip(("lpb", "mic", "enh"), piece, strict=True)), RATE, talk) for piece in pieces]
    return {name: float(np.mean([score[key] for score in scores])) for name, key in names.items()}


def talker_pesq(name: str, talker: Array, out: Array) -> dict[str, float]:
    """The talker is at the end of the output."""
    return {name: pesq(RATE, talker, out[-len(talker) :], "wb")}


def device_calls(devices: Path) -> Iterator[Trial]:
    for row in csv.DictReader((devices / "index.tsv").read_text().splitlines(), delimiter="\t"):
        inputs = tuple(read(devices / f"{row['name']}_{side}.flac") for side in ("mic", "ref"))
        yield Trial(inputs, partial(opinion, row["kind"], round(float(row["score_from_s"]) * RATE), *inputs))


def barge_ins(audio: Path) -> Iterator[Trial]:
    """Each talker joins after 10 s of another talker or of music in an office; and talks on a headset."""
    talkers, room = sounds(audio, "speech"), read(audio / "rir" / "office.wav")
    played = [*talkers[4:], *talkers[:2], *sounds(audio, "music")]
    for near, far in zip(talkers, played, strict=False):
        reference = at(far, -26, 20)
        echo = at(fftconvolve(reference, room), -26, 20) + hiss(-80, 20)
        for under in (0, 10, 20):
            talker = at(near, -26 - under, 10)
            score = partial(talker_pesq, f"{under} dB under the echo", talker)
            yield Trial((echo + np.pad(talker, (10 * RATE, 0)), reference), score)
        talker = at(near, -26, 15)
        yield Trial((talker, reference[: len(talker)]), partial(talker_pesq, "No echo", talker[5 * RATE :]))


def noisy_speech(speech: Sequence[Array], noises: Sequence[Array]) -> Iterator[Trial]:
    """Each noise under three talkers, who take turns; and each talker alone."""
    talkers = [at(talker, -26, 10) for talker in speech]
    for index, (noise, _) in enumerate(product(noises, range(3))):
        talker = talkers[index % len(talkers)]
        for snr in (5, 15):
            yield Trial((talker + at(noise, -26 - snr, 10),), partial(talker_pesq, f"SNR {snr} dB", talker))
    for talker in talkers:
        yield Trial((talker,), partial(talker_pesq, "Clean", talker))
