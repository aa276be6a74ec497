"""Whether the spec that `tune` picks, given only the mixtures, loses what was asked and no more.

python benchmarks/tune_losses.py [--audio DIR] [--seed N] [PRESET...]

The true loss is taken from the clean sources, which `tune` never sees: on its three mixtures, and on four others.
"""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from verdicts import RATE, Fault, mixture, play

from barkforge.api import load, open_engine, tune
from barkforge.cli.output import print_table
from barkforge.validation.audio.files import write_audio
from barkforge.validation.measures.job import Job
from barkforge.validation.scenes.scene import Scene
from barkforge.validation.scenes.sources import Sources

_SECONDS, _GIVEN, _OTHERS = 12, 3, 4


def true_db(job: Job, scene: Scene) -> float:
    return play(job, scene, open_engine(job.design, "sim"), Fault("none"))[1](0)[1]


def row(preset: str, sources: Sources, seed: int) -> dict[str, Any]:
    start = Job.of(load(preset))
    scenes = [mixture(start, sources, _SECONDS, each) for each in range(seed, seed + _GIVEN + _OTHERS)]
    with tempfile.TemporaryDirectory() as folder:
        for index, scene in enumerate(scenes[:_GIVEN]):
            path = Path(folder, f"{index}.wav")
            write_audio(path, [scene.samples], start.design, start.design.inputs, len(scene.samples))
        tuned = tune(preset, folder, Path(folder, "tuned.toml"), jobs=1)
        pick = Job.of(load(tuned.spec))
    losses = [true_db(start, scene) - true_db(pick, scene) for scene in scenes]
    return {
        "preset": preset,
        "instructions saved, %": tuned.saving_percent,
        "most lost on its mixtures, dB": max(losses[:_GIVEN]),
        "on the others": max(losses[_GIVEN:]),
        "changes": ", ".join(f"{key} = {value}" for key, value in tuned.pick.changes.items()),
    }


def main(
    presets: Annotated[list[str] | None, typer.Argument()] = None,
    audio: Annotated[
        Path | None, typer.Option(help="With speech/, noise/, music/ and rir/; synthetic if unset.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the first mixture.")] = 200,
) -> None:
    presets = presets or ["paper-anc", "anc", "aec", "denoise", "bss", "wavelet-ica"]
    print_table([row(preset, Sources(RATE, audio), seed) for preset in presets])


if __name__ == "__main__":
    typer.run(main)
