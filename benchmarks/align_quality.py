"""The generated C of `align` and `anc` on unknown delays, dropped buffers and drifting clocks.

python benchmarks/align_quality.py --audio DIR
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import soxr
import typer
from anc_quality import TUNED_ON

from barkforge.api import load, open_engine
from barkforge.cli.output import print_table
from barkforge.codegen.targets import TARGETS
from barkforge.core.engine import Array, Engine
from barkforge.hil.profile.measure import profile
from barkforge.validation.audio.files import read_audio
from barkforge.validation.scenes.anc import at_rms, through, without_offset
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_db

RATE = 16000
TIME = np.arange(20 * RATE) / RATE
SPEC = {"preset": "anc", "chain": ["align", "anc"]}
_RMS = amplitude(-30, 1 << 15)
_HISS = np.random.default_rng(0).normal(0, amplitude(-79, 1 << 15), len(TIME))
_BLOCK = RATE // 20


def inputs(microphone: Array, reference: Array) -> Array:
    return np.clip(np.rint(np.column_stack([microphone + _HISS, reference])), -32768, 32767).astype(int)


def late(sound: Array, samples: int) -> Array:
    return np.pad(sound, (samples, 0))[: len(sound)]


def drifting(sound: Array, ppm: float) -> Array:
    return np.resize(soxr.resample(sound, RATE, RATE * (1 + ppm / 1e6)), len(sound))


def removed(engine: Engine, reference: Array, echo: Array, span: tuple[int, int], talker: Array = 0 * TIME) -> float:
    engine.reset()
    rest = aligned(engine, inputs(echo + talker, reference))[:, 0] - without_offset(load(SPEC), talker)
    during = slice(span[0] * RATE, span[1] * RATE)
    return ratio_db(echo[during], rest[during])


def seconds_until(engine: Engine, samples: Array, name: str, low: float, high: float) -> float:
    """From the reference's first sound until a telemetry value enters a range for good."""
    engine.reset()
    level, outside = np.abs(samples[:, 1]), 0
    for index, block in enumerate(np.split(samples[: 10 * RATE], 10 * RATE // _BLOCK), 1):
        engine.process(block)
        if not low <= engine.telemetry()[name] <= high:
            outside = index
    return float((outside + 1) * _BLOCK - np.argmax(level > level.max() / 50)) / RATE


def figures(reference: Array, talker: Array, room: Array, delay: int) -> Iterator[tuple[str, float]]:
    plain, engine = open_engine("anc", "c"), open_engine(SPEC, "c")
    prompt = at_rms(through(room, reference), _RMS)
    echo = late(prompt, delay)
    yield "dB, no delay, without align, 10 to 19 s", removed(plain, reference, prompt, (10, 19))
    yield "dB, no delay, 10 to 19 s", removed(engine, reference, prompt, (10, 19))
    yield "dB, a delay, 3 to 6 s", removed(engine, reference, echo, (3, 6))
    yield "dB, a delay, 10 to 19 s", removed(engine, reference, echo, (10, 19))
    for jump in (163, -509):
        jumped = np.where(TIME < 12, echo, late(prompt, delay + jump))
        yield f"dB, 2 to 5 s after a jump of {jump} samples", removed(engine, reference, jumped, (14, 17))
    for ppm in (20, -100, 300):
        yield f"dB, {ppm} ppm, 10 to 19 s", removed(engine, reference, drifting(echo, ppm), (10, 19))
    yield "dB, double talk, without a delay or align", removed(plain, reference, prompt, (10, 19), talker)
    yield "dB, double talk, a delay", removed(engine, reference, echo, (10, 19), talker)
    yield "dB, double talk, -100 ppm", removed(engine, reference, drifting(echo, -100), (10, 19), talker)
    for case, gain in (("alone", 0), ("in double talk", 1), ("10 dB under the talker", 10**0.5)):
        samples = inputs(echo + gain * talker, reference)
        yield f"s to the delay, {case}", seconds_until(engine, samples, "delay_samples", delay - 320, delay + 80)
    for case, gain in (("alone", 0), ("in double talk", 1)):
        samples = inputs(drifting(echo, -100) + gain * talker, reference)
        yield f"s to -100 ppm within 30, {case}", seconds_until(engine, samples, "drift_ppm", -130, -70)


def cost(reference: Array, talker: Array, room: Array) -> Iterator[dict[str, object]]:
    """Of `align` in the last of four seconds. The search goes on for as long as less than 6 dB is removed."""
    design, echo = load(SPEC), late(at_rms(through(room, reference), _RMS), 1000)
    for case, microphone in {
        "in place": echo,
        "searching": talker,
        "following a drift": drifting(echo, 200),
        "following and searching": drifting(echo, 200) * (TIME < 2) + talker * (TIME >= 2),
    }.items():
        samples = inputs(microphone, reference)
        first, whole = (
            seconds
            * profile(design, TARGETS["cortex-m4"], samples[: seconds * RATE], every_phase=False).stages["align"].mean
            for seconds in (3, 4)
        )
        yield {"align on Cortex-M4": case, "instructions a sample": whole - first}


def main(audio: Annotated[Path, typer.Option(envvar="BARKFORGE_AUDIO", help="speech/, rir/")]) -> None:
    paths = [path for path in sorted(audio.glob("speech/*.wav")) if path.stem not in TUNED_ON]
    talkers = [at_rms(np.resize(read_audio(path, RATE)[0][:, 0], len(TIME)), _RMS) for path in paths]
    rooms = [read_audio(path, RATE)[0][:700, 0] for path in sorted(audio.glob("rir/**/*.wav"))]
    pairs = [(far, near) for far in talkers for near in talkers if far is not near]
    results = dict[str, list[float]]()
    for index, (far, near) in enumerate(pairs):
        for case, value in figures(far, near, rooms[index % len(rooms)], 777 + 601 * (index % 6)):
            results.setdefault(case, []).append(value)
    print_table([{"case": case, "mean": np.mean(v), "least": min(v), "most": max(v)} for case, v in results.items()])
    print_table(list(cost(*pairs[0], rooms[0])))


if __name__ == "__main__":
    typer.run(main)
