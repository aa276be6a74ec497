"""The separators that the benchmark compares, and its measures."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyroomacoustics as pra
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, istft, oaconvolve, stft

from barkforge.api import load, open_engine
from barkforge.core.engine import Array
from barkforge.validation.audio.files import to_samples
from barkforge.validation.scenes.bss import Separated, separate, signed_sir_db
from barkforge.validation.scenes.scene import aligned, ratio_db

Method = Callable[[Array], Separated]
"""Takes [source, frames, microphone]."""

_ITERATIONS = 50
_DISTORTION_TAPS = 512
_FIRST_BANK = {"bands": 13, "max_band_hz": 750, "attenuation_db": 50}
SPECS: dict[str, dict[str, Any]] = {
    "C": {"preset": "bss"},
    "C, linear": {"preset": "bss", "bss": {"suppress_db": 0}},
    "C, linear, 64 ms": {"preset": "bss", "bank": {"max_latency_ms": 64}, "bss": {"suppress_db": 0}},
    "C, linear, lock of 0.1.0": {"preset": "bss", "bank": _FIRST_BANK, "bss": {"rule": "weighted", "suppress_db": 0}},
}


def offline(algorithm: Callable[..., Any], frame: int, images: Array) -> Separated:
    """Learns from the whole mixture, and scales each output to microphone 0."""
    layout = {"nperseg": frame, "noverlap": frame * 3 // 4}
    spectra = stft(images.transpose(0, 2, 1), **layout)[2]
    np.random.seed(0)
    _, demixing = algorithm(spectra.sum(axis=0).T, n_iter=_ITERATIONS, proj_back=False, return_filters=True)
    demixing = demixing * np.linalg.inv(demixing)[:, 0, :, np.newaxis]
    parts = istft(np.einsum("fom,smft->soft", demixing, spectra), **layout)[1]
    parts = parts[:, :, : images.shape[1]].transpose(0, 2, 1)
    return Separated(parts.sum(axis=0), parts)


def run(spec: dict[str, Any] | Path, microphones: Array, kind: str = "c") -> Array:
    design = load(spec)
    return aligned(open_engine(design, kind), to_samples(microphones, design)).astype(np.float64)


def fixed_point(spec: dict[str, Any], images: Array) -> Separated:
    """The C's output. Each source's part of it comes from the simulator, which must have given the same bits."""
    simulated = separate(open_engine(spec, "sim"), images)
    np.testing.assert_array_equal(run(spec, images.sum(axis=0)), simulated.out)
    return simulated


METHODS: dict[str, Method] = {
    "input": lambda images: Separated(images.sum(axis=0), images),
    **{f"AuxIVA {frame}": partial(offline, pra.bss.auxiva, frame) for frame in (256, 2048, 4096)},
    **{f"ILRMA {frame}": partial(offline, pra.bss.ilrma, frame) for frame in (2048, 4096)},
    **{name: partial(fixed_point, spec) for name, spec in SPECS.items()},
    "float": lambda images: separate(open_engine("bss", "float"), images),
}


def one_sdr_db(heard: Array, out: Array) -> float:
    out, zero = np.pad(out, (_DISTORTION_TAPS // 4, 0)), len(heard) - 1
    own, cross = (correlate(signal, heard)[zero : zero + _DISTORTION_TAPS] for signal in (heard, out))
    own[0] *= 1 + 1e-9
    explained = oaconvolve(heard, solve_toeplitz(own, cross))[: len(out)]
    return ratio_db(explained, out - explained)


def sdr_db(images: Array, separated: Separated) -> float:
    """What a filter of 32 ms makes of a source as a microphone hears it, against the rest of its output."""
    swapped = signed_sir_db(separated.parts) < 0
    outs = (separated.out[:, source ^ swapped] for source in range(2))
    return float(
        np.mean([max(one_sdr_db(heard, out) for heard in image.T) for image, out in zip(images, outs, strict=True)])
    )
