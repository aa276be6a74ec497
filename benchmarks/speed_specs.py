"""What the speed benchmark times, on the targets and on the host alike."""

from pathlib import Path
from typing import Any

import numpy as np

from barkforge.core.engine import Array
from barkforge.designer.design import Design
from barkforge.validation.scenes.hooks import pipeline
from barkforge.validation.scenes.sources import Sources

Row = dict[str, Any]
PRESETS = ("paper-bank", "bank", "anc", "aec", "voice", "denoise", "bss", "wavelet-ica")
_CHANGES: dict[str, dict[str, Row]] = {
    "bank": {"191 taps": {"bank": {"taps": 191}}},
    "anc": {
        "8 ms": {"bank": {"max_latency_ms": 8}},
        "256 ms tail": {"anc": {"tail_ms": 256}},
        "48 kHz, 24 direct bands": {"sample_rate": 48000, "bank": {"bands": 24}},
    },
    "aec": {"512 ms tail": {"anc": {"tail_ms": 512}}},
    "bss": {"256 ms tail": {"bss": {"tail_ms": 256}}},
}
_RATES: dict[str, Row] = {f"{rate} kHz": {"sample_rate": 1000 * rate} for rate in (8, 48)}


def specs(preset: str) -> dict[str, Row]:
    """The preset, and what users may make of it."""
    changes = _RATES | _CHANGES.get(preset, {}) | {"high": {"precision": {"profile": "high"}}}
    return {preset: {"preset": preset}} | {
        f"{preset}, {label}": {"preset": preset} | keys for label, keys in changes.items()
    }


def scene(design: Design, audio: Path | None, seconds: float) -> Array:
    samples = pipeline(design).scene(design, Sources(design.sample_rate, audio), seconds).samples
    return np.asarray(samples, design.formats.sample_ctype.removesuffix("_t"))


def speex_tail(design: Any) -> int | None:
    """In samples, if SpeexDSP does this design's job."""
    if not hasattr(design.spec, "anc") or design.formats.high:
        return None
    return round(design.spec.anc.tail_ms * design.sample_rate / 1000)
