"""`barkforge train`."""

import os
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..core.cache import write_text
from ..core.engine import Array
from ..core.errors import UserError
from ..core.outputs import Kind, claim
from ..core.progress import Progress, quiet
from ..core.sounds import Raw
from ..designer.load import load
from ..designer.stages.suppress_model import FAR, KIND, NEAR, SHIPPED, Model
from ..validation.audio.corpus import find_recordings
from ..validation.audio.files import Layout, read_audio
from ..validation.training.calls import Material
from ..validation.training.sounds import RATE
from ._engines import open_engine

MAX_STEPS = 1_000_000
MAX_HOURS = 20
"""Of each folder, which is held in memory."""
_MODEL = Kind("a model from `barkforge train`", rb'"kind": "%b"' % KIND.encode())
_ENOUGH_SECONDS = 1800
"""Random weights need this much speech."""
_PIECE_SECONDS = 20
_SILENCE = 10 ** (-80 / 20)


@dataclass(frozen=True)
class Training:
    model: Path
    speech_seconds: float
    noise_seconds: float
    losses: list[float]
    """The mean of each tenth of the steps, over both networks."""


def train(
    audio: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    steps: int = 12000,
    seed: int = 1,
    start: str | os.PathLike[str] | None = None,
    credits: str = "",
    raw: str | None = None,
    progress: Progress = quiet,
) -> Training:
    """Trains the suppressor on calls that are simulated from `audio`'s speech/ and noise/, and writes the model.

    `start` is "built-in", a model's file, or "nothing". By default it is "nothing" with half an hour of speech or more,
    and else "built-in". The model keeps the start's credits, and adds `credits`.
    """
    if not 1 <= steps <= MAX_STEPS or seed < 0:
        raise UserError(f"--steps is 1 to {MAX_STEPS}, and --seed 0 or more")
    if not (Path(audio) / "speech").is_dir():
        raise UserError(f"--audio {audio}: it needs a folder speech/ with clean speech, and may have one noise/")
    if not (find_spec("jax") and find_spec("optax")):
        raise UserError("training needs jax and optax: pip install '.[train]' in barkforge's folder")
    source = None if start == "nothing" else SHIPPED if start is None or start == "built-in" else Path(start)
    first = Model.read(source) if source else None
    path = claim(out, _MODEL, [source] if source else [])
    material = Material(*(_pieces(Path(audio) / kind, raw, progress) for kind in ("speech", "noise")))
    speech_seconds, noise_seconds = (sum(map(len, pieces)) / RATE for pieces in material)
    if start is None and speech_seconds >= _ENOUGH_SECONDS:
        first = None

    from ..validation.training.recipe import Recipe, fit

    recipe = Recipe(steps, seed)
    with open_engine({"preset": "aec", "chain": ["align", "anc"]}, "c") as canceller:
        arrays, losses = {}, []
        for shape in (NEAR, FAR):
            arrays[shape], means = fit(recipe, shape, material, canceller, first, progress)
            losses.append(means)
    runs = [*(first.runs if first else ()), asdict(recipe) | {"canceller": canceller.design.hash}]
    lines = dict.fromkeys([*(first.credits if first else ()), *credits.splitlines()])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, Model(arrays, runs, list(lines)).text())
    return Training(path, speech_seconds, noise_seconds, np.mean(losses, axis=0).tolist())


def _pieces(folder: Path, raw: str | None, progress: Progress) -> list[Array]:
    """Each file's first channel, cut up so that a long file counts for more than a short one."""
    if not folder.is_dir():
        return []
    takes, pieces = find_recordings(folder, load("denoise"), Layout.parse(raw, None)), []
    seconds_left: float = MAX_HOURS * 3600
    for index, take in enumerate(takes):
        progress(f"reading {folder.name}", index / len(takes))
        sound = read_audio(take.files[0], RATE, seconds_left + 1, Raw.parse(raw) if raw else None)[0][:, 0]
        if (seconds_left := seconds_left - len(sound) / RATE) < 0:
            raise UserError(f"{folder}: over {MAX_HOURS} hours of audio; train on a part of it")
        parts = np.array_split(sound.astype(np.float32), len(sound) // (_PIECE_SECONDS * RATE) + 1)
        pieces += [part - part.mean() for part in parts if part.std() > _SILENCE]
    if not pieces:
        raise UserError(f"{folder}: its audio is all silence")
    return pieces
