"""What the generated C of `anc` and `aec` loses to float on quiet input.

python benchmarks/anc_levels.py --audio DIR
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from anc_quality import Pairing, Row, pairings, tail_of

from barkforge.api import load, open_engine
from barkforge.cli.output import print_table
from barkforge.designer.chain import ChainDesign
from barkforge.validation.scenes.anc import at_rms, mixed, score, through
from barkforge.validation.scenes.scene import amplitude

_LEVELS = ((-50, -50), (-26, -60))
"""In dBFS: of the talker and of the echo in the microphone, and of the reference."""


def losses(spec: Row, cases: list[Pairing]) -> Iterator[Row]:
    design = load(spec)
    assert isinstance(design, ChainDesign)
    rate, kinds = design.sample_rate, np.array([case.noise.parent.name for case in cases])
    for levels in _LEVELS:
        primary, reference = (amplitude(level, 1 << 15) for level in levels)
        snrs = []
        for case in cases:
            speech, sound = case.sounds(rate)
            echo = through(case.response(0, rate)[: tail_of(design)], sound)
            scene = mixed(design, "", at_rms(speech, primary), at_rms(echo, primary), at_rms(sound, reference))
            snrs.append([score(scene, open_engine(design, form)).db for form in ("float", "c")])
        exact, lost = np.transpose(snrs)[0], np.subtract(*np.transpose(snrs))
        name = f"{spec['preset']}, {rate // 1000} kHz, {design.spec.anc.tail_ms:g} ms"
        row = {"design": name, "dBFS": str(levels), "pairings": len(cases), "float": exact.mean(), "loss": lost.mean()}
        yield row | {kind: lost[kinds == kind].mean() for kind in ("noise", "music", "speech")} | {"worst": lost.max()}


def main(
    audio: Annotated[Path, typer.Option(envvar="BARKFORGE_AUDIO", help="speech/, noise/, music/, rir/")],
    tuned: Annotated[bool, typer.Option(help="the talkers that were tuned on, instead of the held-out ones")] = False,
) -> None:
    cases = pairings(audio, tuned=tuned)
    others = [{"preset": "aec"}, *({"preset": "anc", "sample_rate": rate} for rate in (8000, 48000))]
    others.append({"preset": "anc", "anc": {"tail_ms": 256}})
    print("Mean output SNR in float, and what the C loses to it, dB")
    print_table([*losses({"preset": "anc"}, cases), *(row for spec in others for row in losses(spec, cases[::3]))])


if __name__ == "__main__":
    typer.run(main)
