"""`barkforge init`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .output import finish


def command(
    preset: Annotated[
        str,
        typer.Argument(metavar="PRESET", help="anc, aec, voice, denoise, bank, bss, wavelet-ica, or a paper- preset."),
    ],
    out: Annotated[Path | None, typer.Option("-o", "--out", metavar="FILE", help="Instead of PRESET.toml.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write a commented spec."""
    from ..api import init

    finish({"spec": init(preset, out)}, as_json, lambda result: print(f"wrote {result['spec']}"))
