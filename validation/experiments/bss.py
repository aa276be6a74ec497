"""Section 4.3 of Park et al.: separation in the Bark-scale and in the uniform bank, over many sweeps."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...core.engine import Array
from ...core.progress import Progress
from ...designer.design import Design
from ...designer.load import load
from ..scenes.bss import images_of, sir_db
from ..scenes.scene import amplitude
from ..scenes.sources import Sources
from . import bss_plots
from .bss_rooms import RATE, Room, rt60_ms
from .bss_sweeps import Curve, sweep
from .park import BANKS, NOISES, TIES, claim

Row = dict[str, Any]

_ROOM = Room(size=(10.5, 8, 3), spacing=0.6, angles=(-40, 35), distance=1.5, reflection=0.6)
_SWEEPS = (1, 2, 3, 5, 10, 20, 50)
_STEPS = (1 / 4, 1 / 2, 1, 2)
_WITH_LAG_ZERO = "Bark with lag 0"
_PRESET = "bss preset"
_SEPARATORS = (*BANKS, _WITH_LAG_ZERO, _PRESET)


def run(audio: Path | None, out: Path, *, quick: bool, progress: Progress) -> dict[str, Any]:
    sources, seconds, responses = Sources(RATE, audio), 2 if quick else 5, _ROOM.responses()
    sweeps, steps = (_SWEEPS[:3], _STEPS[2:3]) if quick else (_SWEEPS, _STEPS)
    mixtures = {other: _mixture(sources, other, responses, seconds) for other in NOISES}
    curves: dict[str, dict[str, Curve]] = {other: {} for other in NOISES}
    tried: list[Row] = []
    for index, (other, name) in enumerate(product(NOISES, _SEPARATORS)):
        progress(f"speech with {other}, {name}", index / (len(NOISES) * len(_SEPARATORS)))
        images, step = mixtures[other], 1.0
        if name != _PRESET:
            finals = {
                step: sweep(_design(name, other, step), images, sweeps[-1:], Curve(step), fixed=True, talkers=0)
                for step in steps
            }
            tried.append({"with": other, "bank": name} | {f"step {s:g}": c.sir_db[-1] for s, c in finals.items()})
            step = max(finals.values(), key=lambda curve: curve.sir_db[-1]).step
        design, talkers = _design(name, other, step), 2 if other == "speech" else 1
        for arithmetic in ("float", "fixed"):
            curve = sweep(design, images, sweeps, Curve(step), fixed=arithmetic == "fixed", talkers=talkers)
            curves[other][f"{name}, {arithmetic}"] = curve

    rt60 = float(np.mean([rt60_ms(path) for response in responses for path in response.T]))
    results = [
        _result(other, name, mixtures[other], curve) for other in NOISES for name, curve in curves[other].items()
    ]
    claims = [row for other in NOISES for row in _claims(other, curves[other])]
    return {
        "title": "Separation",
        "summary": (
            f"Equations 12 and 13 in the paper's two banks, over {sweeps[-1]} sweeps of the same {seconds} s of "
            f"{sources.label} sources, each bank at its own best step, beside the bss preset. The room's walls reflect "
            f"{_ROOM.reflection}, and its measured RT60 is {rt60:.0f} ms."
        ),
        "tables": {
            "The paper's claims": claims,
            "SIR by equation 17, and PESQ": results,
            "SIR in dB in the last sweep at each value of bss.step, in fixed point": tried,
        },
        "plots": bss_plots.save_all(out, _ROOM, responses, _SEPARATORS, sweeps, curves),
        "notes": [
            "The paper's text gives neither the room's geometry nor a step size. This room was sized to come near its "
            "RT60 of 230 ms at its reflection coefficient.",
            "Car noise and music are expected on output 1, which has the linear score for them.",
            "SIR and PESQ are measured during a sweep, while the weights go on changing.",
            TIES,
        ],
        "figures": {
            "sweeps": list(sweeps),
            "rt60_ms": rt60,
            "curves": {other: {name: vars(curve) for name, curve in each.items()} for other, each in curves.items()},
            "claims": claims,
        },
    }


def _mixture(sources: Sources, other: str, responses: list[Array], seconds: int) -> Array:
    kind, index, prefer = NOISES[other]
    sounds = [sources.sound("speech", seconds * RATE), sources.sound(kind, seconds * RATE, index, prefer)]
    return images_of(sounds, responses, amplitude(-26, 1 << 15))


def _design(name: str, other: str, step: float) -> Design:
    if name == _PRESET:
        return load("bss")
    scores = ["sign", "sign" if other == "speech" else "linear"]
    section = {"step": step, "scores": scores, "lag_zero": name == _WITH_LAG_ZERO}
    return load({"preset": "paper-bss", "bank": BANKS.get(name, {}), "bss": section})


def _result(other: str, name: str, images: Array, curve: Curve) -> Row:
    sirs = {
        "input_sir_db": sir_db(images),
        "first_sweep_sir_db": curve.sir_db[0],
        "last_sweep_sir_db": curve.sir_db[-1],
    }
    return {"with": other, "separator": name, "step": curve.step, **sirs, "last_sweep_pesq": curve.pesq[-1]}


def _claims(other: str, curves: dict[str, Curve]) -> list[Row]:
    """Each with its measure in both banks, in float."""
    pair = [curves[f"{name}, float"] for name in BANKS]
    return [
        claim(f"Bark converges faster: {other}", "SIR in sweep 3, dB", [curve.sir_db[2] for curve in pair]),
        claim(f"Bark ends higher: {other}", "last SIR, dB", [curve.sir_db[-1] for curve in pair]),
        claim(f"Bark sounds better: {other}", "last PESQ", [curve.pesq[-1] for curve in pair]),
    ]
