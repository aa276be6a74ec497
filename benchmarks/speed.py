"""The speed benchmark: `python benchmarks/speed.py --audio DIR`. docs/benchmarks.md has the method."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import speed_host
import speed_targets
from speed_specs import PRESETS, Row

from barkforge.cli.output import print_table
from barkforge.validation.plain import json_text

_COUNTED = f"Per sample at {speed_targets.FRAMES} frames a call: emulated instructions, estimated cycles"
TITLES = {
    "targets": _COUNTED,
    "variants": _COUNTED,
    "calls": "Emulated instructions a sample in short calls",
    "engines": "Nanoseconds a frame, on this machine",
    "commands": "Seconds of CPU on this machine; a first run has empty caches",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", type=Path, help="a folder with speech/, noise/, music/ and rir/; else synthetic")
    parser.add_argument("--only", choices=list(TITLES), nargs="+", default=list(TITLES))
    parser.add_argument("--presets", choices=PRESETS, nargs="+", default=PRESETS)
    parser.add_argument("--no-peers", action="store_true", help="counts only our own code on the targets")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    options = parser.parse_args()
    parts: dict[str, Callable[[str, Path | None], Iterator[Row]]] = {
        "targets": partial(speed_targets.targets, peers=not options.no_peers),
        "variants": speed_targets.variants,
        "calls": speed_targets.calls,
        "engines": speed_host.engines,
        "commands": speed_host.commands,
    }
    results: dict[str, list[Row]] = {}
    for part in options.only:
        rows = results[part] = [row for preset in options.presets for row in parts[part](preset, options.audio)]
        print(f"{TITLES[part]}.")
        print_table([{key: _cell(value) for key, value in row.items()} for row in rows])
        print(flush=True)
    if options.json:
        options.json.write_text(json_text(results))


def _cell(value: object) -> object:
    """Ratios and short times get two decimals."""
    return f"{value:.2f}" if isinstance(value, float) and value < 10 else value


if __name__ == "__main__":
    main()
