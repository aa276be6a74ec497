"""`wavelet-ica` beside scikit-learn's FastICA and MNE's extended Infomax, on the same mixtures in one run.

python benchmarks/wavelet_ica_quality.py --audio DIR

Give it audio that no constant was tuned on: docs/quality-separation.md says which that was.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.table import Table
from scipy.signal import lfilter, sawtooth, square

from barkforge.api import open_engine
from barkforge.core.engine import Array
from barkforge.validation.experiments import wavelet_ica_methods as methods
from barkforge.validation.scenes.scene import aligned
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.wavelet_ica_measures import Noise, mixture, output_snr_db

CASES: list[tuple[tuple[str, ...], int, Noise]] = [
    (("speech", "speech"), 8000, "white"),
    (("speech", "speech"), 16000, "white"),
    (("speech", "noise"), 8000, "white"),
    (("speech",) * 3, 8000, "white"),
    (("speech",) * 4, 8000, "white"),
    (("speech", "speech"), 8000, "narrow-band"),
    (("speech", "noise"), 8000, "narrow-band"),
    (("speech", "speech"), 8000, "no"),
    (("speech", "noise"), 8000, "no"),
    (("noise", "noise"), 8000, "no"),
    (("sine", "noise"), 8000, "no"),
    (("sine", "uniform"), 8000, "no"),
    (("uniform", "uniform"), 8000, "no"),
]
"""The sources, of which speech and noise are recordings; the sample rate; and the sensors' noise."""
WAVES: dict[str, Callable[[Array], Array]] = {
    "sine": np.sin,
    "sawtooth": sawtooth,
    "square": square,
    "triangle": partial(sawtooth, width=0.5),
}
HISSES = {"uniform": 0, "rumble": 0.95}
"""Uniform noise through this pole."""
STEADY_PAIRS = [*combinations_with_replacement(WAVES, 2), *product(WAVES, HISSES), tuple(HISSES)]
OURS = {
    "wavelet-ica, C": methods.streaming("wavelet-ica"),
    "wavelet-ica, C, threshold 0": methods.streaming("wavelet-ica", threshold=0),
    "wavelet-ica, float": methods.streaming("wavelet-ica", fixed=False),
    "paper-wavelet-ica, C": methods.streaming("paper-wavelet-ica"),
}


def sound(sources: Sources, kind: str, frames: int, index: int) -> Array:
    """At unit RMS."""
    if kind in WAVES or kind in HISSES:
        rng = np.random.default_rng(index)
        if kind in WAVES:
            hz = 60 * (50 if kind == "sine" else 8) ** rng.random()
            steady = WAVES[kind](2 * np.pi * hz / sources.rate * np.arange(frames))
        else:
            steady = lfilter([1], [1, -HISSES[kind]], rng.uniform(-1, 1, frames))
        return np.asarray(steady / steady.std())
    return sources.sound("speech" if kind == "speech" else "noise", frames, index)


def steady_snrs_db(count: int, seconds: float) -> Array:
    """The worse source's, over the second half of each mixture of two steady sources."""
    design, sources, snrs = methods.design_of("wavelet-ica", 8000, 2), Sources(8000), []
    frames = round(seconds * sources.rate)
    for seed in range(1000, 1000 + count):
        kinds = STEADY_PAIRS[seed % len(STEADY_PAIRS)]
        sounds = np.column_stack([sound(sources, kind, frames, 2 * seed + n) for n, kind in enumerate(kinds)])
        out = aligned(open_engine(design, "c"), mixture(design, sounds, seed, "no").samples)[frames // 2 :]
        snrs.append(min(output_snr_db(each[:, np.newaxis], out) for each in sounds[frames // 2 :].T))
    return np.array(snrs)


def main(
    audio: Annotated[Path, typer.Option(help="folder with speech/ and noise/")],
    mixtures: Annotated[int, typer.Option(min=1, help="random mixing matrices for each case")] = 10,
    seconds: Annotated[float, typer.Option(min=2)] = 20,
) -> None:
    console = Console()
    snrs = steady_snrs_db(2 * mixtures * len(STEADY_PAIRS), seconds)
    console.print(
        f"{len(snrs)} pairs of steady sources, the worse one's SNR in dB: median {np.median(snrs):.1f}, "
        f"least {snrs.min():.1f}, {np.sum(snrs < 15)} under 15"
    )
    for kinds, rate, noise in CASES:
        design = methods.design_of("wavelet-ica", rate, len(kinds))
        sources, frames = Sources(rate, audio), round(seconds * rate)
        sounds = [
            np.column_stack([sound(sources, kind, frames, len(kinds) * seed + n) for n, kind in enumerate(kinds)])
            for seed in range(mixtures)
        ]
        scenes = [mixture(design, each, seed, noise) for seed, each in enumerate(sounds)]
        results = {name: methods.measure(method, scenes, rate) for name, method in (OURS | methods.PEERS).items()}
        best_e = min(results[peer].index_e for peer in methods.PEERS)
        best_snr = max(results[peer].snr_db for peer in methods.PEERS)
        table = Table("method", "E", "peer's E / E", "SNR, dB", "over peer", "second half")
        for name, result in results.items():
            decibels = (f"{value:.1f}" for value in (result.snr_db, result.snr_db - best_snr, result.settled_snr_db))
            table.add_row(name, f"{result.index_e:.3f}", f"{best_e / result.index_e:.1f}", *decibels)
        console.print(f"{', '.join(kinds)} at {rate} Hz: {scenes[0].label}; medians of {mixtures}", table)


if __name__ == "__main__":
    typer.run(main)
