"""Section 4.2 of Park et al.: noise cancelling in the Bark-scale and in the uniform bank, over many sweeps."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...core.progress import Progress, quiet
from ..scenes.sources import Sources
from . import anc_plots, bank
from .anc_sweeps import RATE, Curve, Trial, conditions, design_of
from .park import BANKS, NOISES, TIES, claim

_SWEEPS = (1, 2, 3, 5, 10, 20, 50, 100, 150)
_STEPS = (1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 4, 1, 2)
_EARLY = 3
_PATH_TAPS = 1024

Row = dict[str, Any]


def run(audio: Path | None, out: Path, *, quick: bool, progress: Progress) -> dict[str, Any]:
    sources, seconds = Sources(RATE, audio), 3 if quick else 10
    sweeps, steps = (_SWEEPS[:4], (1 / 4, 1)) if quick else (_SWEEPS, _STEPS)
    path = sources.room(_PATH_TAPS)
    trials = {noise: Trial.of(sources, noise, path, seconds) for noise in NOISES}
    curves: dict[str, dict[str, Curve]] = {noise: {} for noise in NOISES}
    tried: list[Row] = []
    fastest: dict[str, list[float]] = {noise: [] for noise in NOISES}
    for index, (noise, name) in enumerate(product(NOISES, [*BANKS, "anc preset"])):
        progress(f"{noise}, {name}", index / (len(NOISES) * (len(BANKS) + 1)))
        trial, step = trials[noise], 1.0
        if name in BANKS:
            snrs = {step: trial.sweep(name, step, (_EARLY, sweeps[-1]), fixed=True).snr_db for step in steps}
            finals = {step: last for step, (_, last) in snrs.items()}
            fastest[noise].append(max(early for early, _ in snrs.values()))
            tried.append({"noise": noise, "bank": name} | {f"step {step:.3g}": snr for step, snr in finals.items()})
            step = max(finals, key=finals.__getitem__)
        for arithmetic in ("float", "fixed"):
            curves[noise][f"{name}, {arithmetic}"] = trial.sweep(name, step, sweeps, fixed=arithmetic == "fixed")
    spreads = {name: conditions(design_of(name), trials["speech"].samples[:, 1]) for name in BANKS}
    subbands = {name: curves["speech"][f"{name}, float"] for name in BANKS}

    plots = bank.run(audio, out, quick=True, progress=quiet)["plots"]
    plots += anc_plots.save_all(out, path, sweeps, curves, subbands, spreads)
    results = [_result(noise, name, curve) for noise in NOISES for name, curve in curves[noise].items()]
    claims = _claims(curves, subbands, fastest, spreads)
    return {
        "title": "Noise cancelling",
        "summary": (
            f"Equation 15 in the paper's two banks, over {sweeps[-1]} sweeps of the same {seconds} s of "
            f"{sources.label} speech and noise at 0 dB, each bank at its own best step, beside the anc preset."
        ),
        "tables": {
            "The paper's claims": claims,
            "Output SNR and PESQ": results,
            "SNR in dB in the last sweep at each value of anc.step, in fixed point": tried,
            "The reference's subbands, with speech as the noise": [
                {"bank": name, **row, "residual_db": subbands[name].residual_ratio_db[index]}
                for name in BANKS
                for index, row in enumerate(spreads[name])
            ],
        },
        "plots": plots,
        "notes": [
            TIES,
            "The paper gives no step size. Here a band's step is divided by its taps and by its reference's RMS.",
            "An oversampled band is nearly empty beyond its edges, which decides its full condition number. The one in "
            "the passband is the ratio of the extremes of the reference's spectrum there, at the filter's resolution.",
        ],
        "figures": {
            "sweeps": list(sweeps),
            "curves": {noise: {name: vars(curve) for name, curve in each.items()} for noise, each in curves.items()},
            "conditions": spreads,
            "claims": claims,
        },
    }


def _result(noise: str, name: str, curve: Curve) -> Row:
    snrs = {"first_sweep_snr_db": curve.snr_db[0], "last_sweep_snr_db": curve.snr_db[-1]}
    return {"noise": noise, "canceller": name, "step": curve.step, **snrs, "last_sweep_pesq": curve.pesq[-1]}


def _claims(
    curves: dict[str, dict[str, Curve]],
    subbands: dict[str, Curve],
    fastest: dict[str, list[float]],
    spreads: dict[str, list[Row]],
) -> list[Row]:
    """Each with its measure in both banks, and whether Bark comes out ahead."""
    middle = len(subbands["Bark"].snr_db) * 2 // 3
    early = [np.std(np.subtract(subbands[name].residual_db[middle], subbands[name].uncancelled_db)) for name in BANKS]
    lowest = [spreads[name][0]["passband_condition_db"] for name in BANKS]
    highest = [subbands[name].residual_ratio_db[-1] for name in BANKS]
    rows = [
        claim("Bark's low bands are whiter", "condition in the lowest passband, dB", lowest, more_is_better=False),
        claim("Bark's bands converge alike", "their deviation on the way, dB", early, more_is_better=False),
        claim("Bark cancels more at the top", "residual in the top band, dB", highest, more_is_better=False),
    ]
    for noise in NOISES:
        pair = [curves[noise][f"{name}, float"] for name in BANKS]
        rows += [
            claim(f"Bark converges faster: {noise}", f"best SNR in sweep {_EARLY}, dB", fastest[noise]),
            claim(f"Bark ends higher: {noise}", "last SNR, dB", [c.snr_db[-1] for c in pair]),
            claim(f"Bark sounds better: {noise}", "last PESQ", [c.pesq[-1] for c in pair]),
        ]
    return rows
