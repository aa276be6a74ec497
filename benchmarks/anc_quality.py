"""The generated C of `anc` beside SpeexDSP, on the same mixtures in one run.

python benchmarks/anc_quality.py --audio DIR
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import speex
import typer

from barkforge.api import load, open_engine
from barkforge.cli.output import print_table
from barkforge.core.engine import Array
from barkforge.designer.chain import ChainDesign
from barkforge.validation.audio.files import read_audio
from barkforge.validation.scenes.anc import at_rms, mixed, through, without_offset
from barkforge.validation.scenes.scene import Scene, aligned, amplitude, ratio_db

Row = dict[str, Any]
Spans = list[tuple[float, float]]

TUNED_ON = ("f_libri3080", "m_libri2033", "f_libri1998", "m_libri1688", "f_libri533", "m_libri2414")
"""The talkers of the mixtures that the constants were chosen on."""
_RMS = amplitude(-26, 1 << 15)
_PEAK = amplitude(-1, 1 << 15)
_SECONDS = 20
_DEPTH_SOUNDS = ("noise/street.wav", "speech/f_libri3331.wav")


@dataclass(frozen=True)
class Pairing:
    talker: Path
    noise: Path
    paths: tuple[tuple[Path, int], ...]
    """Two responses, each a file and a channel."""

    def sounds(self, rate: int) -> list[Array]:
        sounds = (read_audio(path, rate)[0][:, 0] for path in (self.talker, self.noise))
        return [at_rms(np.resize(sound, _SECONDS * rate), _RMS) for sound in sounds]

    def response(self, which: int, rate: int) -> Array:
        path, channel = self.paths[which]
        return read_audio(path, rate)[0][:, channel]

    def scene(self, design: ChainDesign, *, cut: bool = True, change: bool = False) -> Scene:
        rate = design.sample_rate
        speech, reference = self.sounds(rate)
        taps = tail_of(design) if cut else None
        noise, later = (at_rms(through(self.response(which, rate)[:taps], reference), _RMS) for which in range(2))
        if change:
            noise[len(noise) // 2 :] = later[len(noise) // 2 :]
        return unclipped(design, speech, noise, reference)


def unclipped(design: ChainDesign, speech: Array, noise: Array, reference: Array) -> Scene:
    """Each input turned down as far as its peaks need."""
    gain, reference_gain = (min(1, _PEAK / np.abs(sound).max()) for sound in (speech + noise, reference))
    return mixed(design, "", gain * speech, gain * noise, reference_gain * reference)


def pairings(audio: Path, *, tuned: bool) -> list[Pairing]:
    """Each talker against each noise, each piece of music and three other talkers. The responses take turns."""
    speakers = sorted(audio.glob("speech/*.wav"))
    noises = sorted([*audio.glob("noise/*.wav"), *audio.glob("music/*.wav")])
    paths = [(path, n) for path in sorted(audio.glob("rir/**/*.wav")) for n in range(read_audio(path)[0].shape[1])]
    found: list[Pairing] = []
    for index, talker in enumerate(speakers):
        others = [speakers[(index + step) % len(speakers)] for step in (1, 3, 4)]
        for noise in [*noises, *others] if (talker.stem in TUNED_ON) == tuned else []:
            found.append(Pairing(talker, noise, tuple(paths[(len(found) + n) % len(paths)] for n in (0, 5))))
    return found


def tail_of(design: ChainDesign) -> int:
    return round(design.spec.anc.tail_ms * design.sample_rate / 1000)


def during(values: Array, spans: Spans, rate: int) -> Array:
    return np.concatenate([values[round(start * rate) : round(end * rate)] for start, end in spans])


def compare(design: ChainDesign, scenes: Iterator[Scene], windows: dict[str, tuple[float, float]]) -> Iterator[Row]:
    """Output SNR in dB. SpeexDSP gets the better of frames of 4 and 8 ms in every case and window."""
    rate, results = design.sample_rate, []

    def snrs(speech: Array, error: Array) -> list[float]:
        return [ratio_db(during(speech, [span], rate), during(error, [span], rate)) for span in windows.values()]

    for scene in scenes:
        speech, wanted = scene.truth["speech"], without_offset(design, scene.truth["speech"])
        outs = [aligned(open_engine(design, kind), scene.samples)[:, 0] for kind in ("c", "float")]
        theirs = [speex.speech_and_error(scene.samples, speech, rate, rate // n, tail_of(design)) for n in (250, 125)]
        results.append([*(snrs(wanted, out - wanted) for out in outs), np.max([snrs(*pair) for pair in theirs], 0)])
    for name, (fixed, exact, peer) in zip(windows, np.transpose(results, (2, 1, 0)), strict=True):
        means = {"SpeexDSP": peer.mean(), "C": fixed.mean(), "float": exact.mean()}
        yield {"case": name, "pairings": len(peer), **means, "lead": (fixed - peer).mean(), "least": min(fixed - peer)}


def cancelling(cases: list[Pairing]) -> Iterator[Row]:
    design = _design({"preset": "anc"})
    yield from compare(design, (case.scene(design) for case in cases), {"1 to 3 s": (1, 3), "10 to 20 s": (10, 20)})
    changed = (case.scene(design, change=True) for case in cases)
    yield from compare(design, changed, {"1 to 4 s after a change": (11, 14)})
    yield from compare(design, (case.scene(design, cut=False) for case in cases), {"uncut response": (10, 20)})
    design = _design({"preset": "anc", "bank": {"max_latency_ms": 8}})
    yield from compare(design, (case.scene(design) for case in cases), {"8 ms of latency": (10, 20)})
    for rate, tail_ms in [(8000, 64), (32000, 64), (48000, 64), (16000, 128), (16000, 256), (48000, 256)]:
        design = _design({"preset": "anc", "sample_rate": rate, "anc": {"tail_ms": tail_ms}})
        scenes = (case.scene(design) for case in cases[::3])
        yield from compare(design, scenes, {f"{rate // 1000} kHz, {tail_ms} ms": (10, 20)})


def depths(audio: Path) -> Iterator[Row]:
    """With no talker, the dB removed from 10 s on, of each response cut to the tail."""
    rate, paths = 16000, dict.fromkeys(case.paths[0] for case in pairings(audio, tuned=True))
    responses = [read_audio(path, rate)[0][:, channel] for path, channel in paths]
    sounds = {"white noise": np.random.default_rng(0).normal(size=_SECONDS * rate)}
    sounds |= {path.stem: read_audio(path, rate)[0][:, 0] for path in map(audio.joinpath, _DEPTH_SOUNDS)}
    design = _design({"preset": "anc"})
    for name, sound in sounds.items():
        reference, removed = at_rms(np.resize(sound, _SECONDS * rate), _RMS), []
        for response in responses:
            echo = at_rms(through(response[: tail_of(design)], reference), _RMS)
            samples = unclipped(design, 0 * reference, echo, reference).samples
            out = aligned(open_engine(design, "c"), samples)[:, 0]
            removed.append(ratio_db(*(during(each, [(10, 19.9)], rate) for each in (samples[:, 0], out))))
        yield {"reference": name, "mean": np.mean(removed), "least": min(removed), "most": max(removed)}


def _design(spec: Row) -> ChainDesign:
    design = load(spec)
    assert isinstance(design, ChainDesign)
    return design


def main(
    audio: Annotated[Path, typer.Option(envvar="BARKFORGE_AUDIO", help="speech/, noise/, music/, rir/")],
    tuned: Annotated[bool, typer.Option(help="the talkers that were tuned on, instead of the held-out ones")] = False,
) -> None:
    print("anc: mean output SNR, dB")
    print_table(list(cancelling(pairings(audio, tuned=tuned))))
    print("\nWith no talker: dB removed")
    print_table(list(depths(audio)))


if __name__ == "__main__":
    typer.run(main)
