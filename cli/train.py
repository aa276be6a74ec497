"""`barkforge train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options
from .output import finish, progress_bar

if TYPE_CHECKING:
    from ..api._train import Training


def command(
    audio: Annotated[Path, typer.Option(metavar="DIR", help="A folder with speech/, and with noise/ if you have any.")],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="FILE", help="The model, for suppress.model.")],
    steps: Annotated[int, typer.Option(help="For each network. A thousand take about 75 s in all.")] = 12000,
    seed: Annotated[int, typer.Option(help="Chooses the simulated calls.")] = 1,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help='"built-in", a model\'s file, or "nothing" for random weights.',
            show_default='"nothing" with half an hour of speech, else "built-in"',
        ),
    ] = None,
    credits: Annotated[str, typer.Option(metavar="TEXT", help="Whose audio it is. The model keeps this.")] = "",
    raw: options.Raw = None,
    as_json: options.Json = False,
) -> None:
    """Train the suppressor on calls that are simulated from your speech and noise."""
    from ..api import train

    with progress_bar() as progress:
        result = train(audio, out, steps=steps, seed=seed, start=start, credits=credits, raw=raw, progress=progress)
    finish(result, as_json, _show)


def _show(result: "Training") -> None:
    print(f"Trained on {result.speech_seconds:.0f} s of speech and {result.noise_seconds:.0f} s of noise.")
    print(f"The loss went from {result.losses[0]:.3f} to {result.losses[-1]:.3f}.")
    print(f"The model is {result.model}; name it as `model` in a spec's [suppress].")
