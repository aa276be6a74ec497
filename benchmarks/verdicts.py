"""Whether `verify`, given only the mixtures, fails the firmware that loses against float, and only that.

python benchmarks/verdicts.py [--audio DIR] [--mixtures N] [--seed N] [PRESET...]

Each mixture is run with each fault. The true loss is taken from the clean sources, which the verdict never sees.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from barkforge.api import load, open_engine
from barkforge.cli.output import print_table
from barkforge.core.engine import Array, Engine
from barkforge.validation.audio.files import read_audio, to_samples
from barkforge.validation.measures.hindsight import Hindsight
from barkforge.validation.measures.job import Job
from barkforge.validation.measures.meter import Meter
from barkforge.validation.measures.yardstick import Yardstick
from barkforge.validation.scenes import anc, bss
from barkforge.validation.scenes.hooks import pipeline
from barkforge.validation.scenes.scene import Scene, aligned, amplitude, ratio_db
from barkforge.validation.scenes.sources import Kind, Sources
from barkforge.validation.scenes.wavelet_ica_measures import output_snr_db
from barkforge.validation.verify.loss import margin_db

RATE = 16000
BAD_DB, GOOD_DB, MOST_DB = 3, 0.5, 15
_LEVELS_DBFS = (-26, -22, -34, -26, -44)
_NOISES: tuple[Kind, ...] = ("speech", "noise", "music")


@dataclass(frozen=True)
class Fault:
    name: str
    precision: dict[str, int] | None = None
    step_q8: int | None = None
    forgets: bool = False
    """It starts afresh two thirds of the way through, as after a false change of path."""
    leak_db: float | None = None
    """Some of what should be removed goes straight to the output: enough to lose about this much."""


@dataclass(frozen=True)
class Trial:
    preset: str
    scene: str
    fault: str
    true_db: float
    estimated_db: float
    failed: bool


def mixture(job: Job, sources: Sources, seconds: float, seed: int) -> Scene:
    design, rng = job.design, np.random.default_rng([9, seed])
    frames, level = round(seconds * RATE), _LEVELS_DBFS[seed % len(_LEVELS_DBFS)]
    rms, speech = amplitude(level, design.formats.full_scale), sources.sound("speech", frames, seed)
    if job.separates:
        other = sources.sound(("speech", "speech", "music", "noise")[seed % 4], frames, seed + 4)
        rooms = [bss.synthetic_response(RATE, lead, 2 * seed + n) for n, lead in enumerate((0.3, -0.25))]
        if sources.folder and seed % 3:
            measured = sorted(sources.folder.glob("rir/office_2mic/*.wav"))
            rooms = [read_audio(measured[n], RATE)[0] for n in rng.choice(len(measured), 2, replace=False)]
        images = bss.images_of([speech, other], rooms, rms)
        return Scene(f"mixture {seed}", to_samples(images.sum(axis=0), design), {"images": images})
    if not job.cancels:
        scene: Scene = pipeline(design).scene(design, replace(sources, rate=design.sample_rate), seconds, level, seed)
        return Scene(f"mixture {seed}", scene.samples, scene.truth)
    played = sources.sound("speech" if job.suppresses else _NOISES[seed % 3], frames, seed + 4)
    # Every fourth room is longer than the tail, and every seventh reference is weak.
    echo = anc.at_rms(anc.through(sources.room(RATE // 2 if seed % 4 == 3 else 1000, seed), played), rms)
    noise = sources.sound("noise", frames, seed) * rms * 10 ** rng.uniform(-2, -0.7) * job.suppresses
    weak = 0.1 if seed % 7 == 6 else 1
    return anc.mixed(design, f"mixture {seed}", speech * rms, echo + noise, played * rms * weak)


def faults(job: Job, seed: int) -> Iterator[Fault]:
    rng = np.random.default_rng([10, seed])
    yield Fault("none")
    yield Fault("a small leak", leak_db=rng.uniform(0, 0.4))
    yield Fault("a leak", leak_db=rng.uniform(3, 6))
    yield Fault("a large leak", leak_db=rng.uniform(6, MOST_DB))
    if job.cancels or job.separates:
        yield Fault("a wrong step", step_q8=int(rng.choice([12, 40, 2000])))
        yield Fault("narrow weights", precision={"weight_bits": (7 if job.separates else 13) + seed % 3})
    if not job.separates:
        yield Fault("narrow subbands", precision={"subband_bits": 11 + seed % 2})
    if job.cancels:
        yield Fault("forgets", forgets=True)


def play(job: Job, scene: Scene, engine: Engine, fault: Fault) -> tuple[Array, Callable[[float], tuple[Array, float]]]:
    """The output, and for a share of the microphones that leaks into it, the output then and its true score."""
    design, half = job.design, len(scene.samples) // 2
    heard = scene.samples[:, : design.outputs].astype(np.float64)
    if fault.step_q8:
        engine.control("set_step", fault.step_q8)
    if job.separates:
        images = scene.truth["images"]
        found = bss.separate(engine, images)
        crossed = found.out[:, ::-1], found.parts[:, :, ::-1]
        return found.out, lambda leak: (
            found.out + leak * crossed[0],
            bss.sir_db((found.parts + leak * crossed[1])[:, half:]),
        )
    out = aligned(engine, scene.samples)
    if fault.forgets:
        engine.reset()
        out[4 * half // 3 :] = aligned(engine, scene.samples[4 * half // 3 :])
    if job.own_measure:
        sources = scene.truth["sources"]
        return out, lambda leak: (
            out + leak * (heard - out),
            output_snr_db(sources[half:], (out + leak * (heard - out))[half:]),
        )
    speech = scene.truth["clean"]
    if design.highpass_shift:
        speech, heard = (anc.without_offset(design, each[:, 0])[:, np.newaxis] for each in (speech, heard))

    def leaking(leak: float) -> tuple[Array, float]:
        gain = _levelling(job, scene)
        leaked = out + leak * (heard - speech) * gain
        return leaked, ratio_db(speech[half:], (leaked / gain - speech)[half:])

    return out, leaking


def _levelling(job: Job, scene: Scene) -> Array | float:
    """The gain that `agc` gives the talker in float, which is no error."""
    if not job.shapes:
        return 1.0
    if "gain" not in scene.truth:
        full, core = (aligned(open_engine(each, "float"), scene.samples) for each in (job.design, job.core))
        smooth = [np.convolve(each[:, 0] ** 2, np.hanning(321), "same") + 1e-6 for each in (full, core)]
        scene.truth["gain"] = np.sqrt(smooth[0] / smooth[1])[:, np.newaxis]
    return scene.truth["gain"]


def trials(preset: str, sources: Sources, seeds: range, seconds: float = 12) -> Iterator[Trial]:
    job = Job.of(load(preset))
    for seed in seeds:
        scene = mixture(job, sources, seconds, seed)
        yardstick = Yardstick(Hindsight.of_scene(job, Scene(scene.label, scene.samples)))
        exact = play(job, scene, open_engine(job.design, "float"), Fault("none"))[1](0)[1]
        sound = play(job, scene, open_engine(job.design, "sim"), Fault("none"))[1]
        for fault in faults(job, seed):
            leaking, leak = sound, 0.0
            if fault.leak_db is not None:
                leaks = np.geomspace(1e-4, 1, 60)
                leak = min(leaks, key=lambda leak: abs(sound(0)[1] - sound(leak)[1] - (fault.leak_db or 0)))
            elif fault.name != "none":
                spec = {"preset": preset, "precision": fault.precision or {}}
                leaking = play(job, scene, open_engine(spec, "sim"), fault)[1]
            out, fixed = leaking(leak)
            if fault.name != "none" and np.array_equal(out, sound(0)[0]):
                continue  # This design is immune to the fault.
            meter = Meter(job)
            meter.score(yardstick, out)
            losses = meter.result().losses
            failed = any(margin_db(job, loss) < 0 for loss in losses)
            yield Trial(preset, scene.label, fault.name, exact - fixed, losses[0].loss_db if losses else 0, failed)


def summary(label: str, found: list[Trial]) -> dict[str, Any]:
    found = [trial for trial in found if trial.true_db <= MOST_DB]
    bad = [trial.failed for trial in found if trial.true_db > BAD_DB]
    good = [trial.failed for trial in found if trial.true_db < GOOD_DB]
    return {
        "preset": label,
        "scenes": len(found),
        f"lose over {BAD_DB} dB": len(bad),
        "of which failed": sum(bad),
        f"lose under {GOOD_DB} dB": len(good),
        "of those failed": sum(good),
        "median error, dB": float(np.median([abs(trial.estimated_db - trial.true_db) for trial in found])),
    }


def main(
    presets: Annotated[list[str] | None, typer.Argument()] = None,
    audio: Annotated[
        Path | None, typer.Option(help="With speech/, noise/, music/ and rir/; synthetic if unset.")
    ] = None,
    mixtures: int = 6,
    seed: Annotated[int, typer.Option(help="Of the first mixture. The measures were tuned on those under 200.")] = 200,
    each: Annotated[bool, typer.Option(help="List every scene.")] = False,
) -> None:
    found = {
        preset: list(trials(preset, Sources(RATE, audio), range(seed, seed + mixtures)))
        for preset in presets or ["anc", "aec", "voice", "denoise", "bss", "wavelet-ica"]
    }
    everything = [trial for own in found.values() for trial in own]
    wrong = [t for t in everything if each or (t.true_db < GOOD_DB if t.failed else BAD_DB < t.true_db <= MOST_DB)]
    if wrong:
        print_table([vars(trial) for trial in wrong])
        print()
    print_table([summary(*item) for item in (found | {"all": everything}).items()])


if __name__ == "__main__":
    typer.run(main)
