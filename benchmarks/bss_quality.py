"""The generated C of `bss`, in one pass, beside pyroomacoustics' offline AuxIVA and ILRMA, on the same mixtures.

python benchmarks/bss_quality.py --audio DIR
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer
from bss_methods import METHODS, SPECS, one_sdr_db, run, sdr_db
from bss_mixtures import HELD_OUT, MEETINGS, MUSIC, NOBODY, ONE_SIDE, OPPOSITE, TUNED, Mixture, Turns, hiss

from barkforge.cli.output import print_table, progress_bar
from barkforge.core.engine import Array
from barkforge.validation.experiments.bss_rooms import RATE
from barkforge.validation.experiments.bss_sweeps import talkers_pesq
from barkforge.validation.scenes.bss import Separated, signed_sir_db, sir_db
from barkforge.validation.scenes.scene import ratio_db

Row = dict[str, Any]

_SEEDS = 3
_ROOT = Path(__file__).parents[1]
_SMART_SPEAKER = _ROOT / "examples" / "smart_speaker" / "speaker.toml"
_MOVED_AT = 15
_AROUND_A_MOVE = ((10, 15), (15, 17), (17, 20), (20, 25), (25, 30))


def _alternating(seconds: int, count: int) -> Turns:
    return [(turn % 2, seconds) for turn in range(count)]


_CONVERSATIONS: dict[str, Turns] = {
    "turns of 3 s": _alternating(3, 20),
    "turns of 20 s": _alternating(20, 8),
    "turns of 60 s": _alternating(60, 5),
    "2 min of silence": [*_alternating(5, 4), (NOBODY, 120), *_alternating(5, 4)],
    "30 s of music": [*_alternating(5, 4), (MUSIC, 30), *_alternating(5, 4)],
}


class Part(StrEnum):
    ROOMS = "rooms"
    CLOSE = "close"
    TURNS = "turns"
    MOVES = "moves"
    SEEDS = "seeds"
    SPEAKER = "speaker"


def each(items: Sequence[Any]) -> Iterator[Any]:
    with progress_bar() as progress:
        for index, item in enumerate(items):
            progress(str(item), index / len(items))
            yield item


def second_half(images: Array, separated: Separated) -> tuple[Array, Separated]:
    half = images.shape[1] // 2
    return images[:, half:], Separated(separated.out[half:], separated.parts[:, half:])


def measure(mixture: Mixture, images: Array, separated: Separated) -> tuple[float, float, float, float]:
    """SIR, its gain, SDR and PESQ."""
    swapped, sir = signed_sir_db(separated.parts) < 0, sir_db(separated.parts)
    quality = talkers_pesq(images, separated.out, swapped=swapped, talkers=mixture.talkers)
    return sir, sir - sir_db(images), sdr_db(images, separated), quality


def compare(audio: Path, methods: Sequence[str], groups: dict[str, Sequence[Mixture]]) -> None:
    for title, mixtures in groups.items():
        results = []
        for mixture in each(mixtures):
            images = mixture.images(audio)
            results.append([measure(mixture, *second_half(images, METHODS[name](images))) for name in methods])
        scores = np.array(results)
        print(f"\n{title}: SIR in dB over the second half, and the means")
        rows = zip(mixtures, scores, strict=True)
        print_table([{"mixture": str(mixture), **dict(zip(methods, row[:, 0], strict=True))} for mixture, row in rows])
        means = zip(methods, scores.mean(axis=0), scores[:, :, 1].min(axis=0), strict=True)
        print_table(
            [
                {"method": name, "SIR": sir, "least gain": gain, "SDR": sdr, "PESQ": f"{quality:.2f}"}
                for name, (sir, _, sdr, quality), gain in means
            ]
        )


def contrasts_db(out: Array, turns: Turns) -> Array:
    """In each talker's turn from the third on, their output over the other. Negative if the outputs have changed."""
    ends = np.cumsum([seconds * RATE for _, seconds in turns])
    spoken = [(who, end - seconds * RATE + RATE // 2, end) for (who, seconds), end in zip(turns, ends, strict=True)]
    tilts = np.array([ratio_db(*out[start:end].T) * (1 - 2 * who) for who, start, end in spoken if who < MUSIC][2:])
    return np.asarray(tilts * np.sign(tilts[:2].sum()))


def conversations(audio: Path, methods: Sequence[str]) -> None:
    rows: list[Row] = []
    for title in each(list(_CONVERSATIONS)):
        turns = _CONVERSATIONS[title]
        takes = [meeting.in_turns(audio, turns) for meeting in MEETINGS]
        for name in methods:
            found = np.array([contrasts_db(run(SPECS[name], take), turns) for take in takes])
            figures = {"mean": found.mean(), "worst meeting": found.mean(axis=1).min(), "worst turn": found.min()}
            rows.append({"conversation": title, "method": name, **figures})
    print("\nContrast between the outputs in dB")
    print_table(rows)


def moves(audio: Path, methods: Sequence[str]) -> None:
    takes, rows = [meeting.with_a_move(audio, _AROUND_A_MOVE[-1][1], _MOVED_AT) for meeting in MEETINGS], []
    for name in each(methods):
        parts = [METHODS[name](images).parts for images in takes]
        spans = {f"{start} to {end} s": slice(start * RATE, end * RATE) for start, end in _AROUND_A_MOVE}
        rows.append(
            {"method": name} | {key: np.mean([sir_db(p[:, span]) for p in parts]) for key, span in spans.items()}
        )
    print(f"\nSIR in dB, with one talker moving at {_MOVED_AT} s")
    print_table(rows)


def seeds(audio: Path) -> None:
    rows: list[Row] = []
    for mixture in each(TUNED + HELD_OUT + OPPOSITE + ONE_SIDE):
        images = mixture.images(audio)
        takes = [images + hiss(images.shape[1], -80, seed) / 2 for seed in range(_SEEDS)]
        runs = [*(METHODS["C"](take) for take in takes), METHODS["float"](takes[0])]
        *fixed, exact = (sir_db(second_half(images, separated)[1].parts) for separated in runs)
        rows.append({"mixture": str(mixture), "over seeds": np.ptp(fixed), "C against float": abs(fixed[0] - exact)})
    print(f"\nDifferences of SIR in dB, with {_SEEDS} seeds of a noise at -80 dBFS")
    print_table([*rows, {key: "the most" if key == "mixture" else max(row[key] for row in rows) for key in rows[0]}])


def cascades(takes: Array, checkout: Path) -> Array:
    """By the barkforge in that folder."""
    with TemporaryDirectory() as scratch:
        folder, script = Path(scratch), Path(__file__).with_name("bss_cascade.py")
        (folder / "barkforge").symlink_to(checkout.resolve())
        np.save(folder / "in.npy", np.clip(np.rint(takes), -32768, 32767).astype(np.int16))
        command = [sys.executable, str(script), "in.npy", "out.npy"]
        subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": scratch}, check=True)
        return np.asarray(np.load(folder / "out.npy"), np.float64)


def smart_speaker(audio: Path, earlier: Path | None) -> None:
    pairs, late = [(m, other) for m in MEETINGS for other in (m.talkers[1], "babble")], slice(10 * RATE, None)
    scenes = [meeting.with_playback(audio, interferer, 20) for meeting, interferer in each(pairs)]
    takes = np.array([np.column_stack([images.sum(axis=0) + echo, music]) for images, echo, music in scenes])
    outs = {"input": takes[:, :, :2], "two anc into bss": cascades(takes, _ROOT)}
    if earlier:
        outs["the same, earlier"] = cascades(takes, earlier)
    outs["the example"] = np.array([run(_SMART_SPEAKER, take) for take in takes])
    rows: list[Row] = []
    for index, ((meeting, interferer), (images, _, _)) in enumerate(zip(pairs, scenes, strict=True)):
        best = {
            name: max(one_sdr_db(x, y) for x in images[0, late].T for y in out[index, late].T)
            for name, out in outs.items()
        }
        rows.append({"scene": f"{meeting.talkers[0]} + {interferer}", **best})
    print("\nThe talker's SDR in dB over seconds 10 to 20, with playback")
    print_table([*rows, {key: "mean" if key == "scene" else np.mean([row[key] for row in rows]) for key in rows[0]}])


def main(
    audio: Annotated[Path, typer.Option(envvar="BARKFORGE_AUDIO", help="speech/, noise/, music/ and rir/office_2mic/")],
    only: Annotated[list[Part] | None, typer.Option(help="Print these parts alone.")] = None,
    method: Annotated[list[str] | None, typer.Option(help=f"Run these alone, of: {'; '.join(METHODS)}.")] = None,
    earlier: Annotated[
        Path | None, typer.Option(help="A checkout of an earlier version, for the smart speaker.")
    ] = None,
) -> None:
    parts, methods = only or list(Part), method or list(METHODS)
    if unknown := set(methods) - set(METHODS):
        raise typer.BadParameter(f"no method {unknown.pop()!r}")
    if Part.ROOMS in parts:
        compare(audio, methods, {"Tuned on": TUNED, "Held out": HELD_OUT})
    if Part.CLOSE in parts:
        compare(audio, methods, {"5 cm, opposite sides": OPPOSITE, "5 cm, one side": ONE_SIDE})
    if Part.TURNS in parts and (ours := [name for name in methods if name in SPECS]):
        conversations(audio, ours)
    if Part.MOVES in parts:
        moves(audio, methods)
    if Part.SEEDS in parts:
        seeds(audio)
    if Part.SPEAKER in parts:
        smart_speaker(audio, earlier)


if __name__ == "__main__":
    typer.run(main)
