"""Test scenes and scores for `wavelet-ica`."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.signal import stft, upfirdn

from ...core.engine import Array, Engine
from ...designer.design import Design
from ...designer.load import load
from ...designer.wavelet.design import WaveletIcaDesign
from ...designer.wavelet.tree import Leaf, tap_tables
from ...simulator.engines import open_float
from ...simulator.wavelet.model import Packets
from .scene import Scene, Score, aligned, ratio_curve
from .sources import Sources
from .wavelet_ica_measures import matched, mixture, output_snr_db, unmixing_of

_BLIND_SECONDS = 6
_START_SECONDS = 2
_BLIND_CEILING_DB = 25
_BLIND_FRAME = 256
_STEADY_OVER_TENTH = 1.7
"""The mean of a steady noise's smoothed power, over its tenth percentile."""


def scene(design: WaveletIcaDesign, sources: Sources, seconds: float, level_dbfs: float = -26, seed: int = 0) -> Scene:
    frames = round(seconds * design.sample_rate)
    talkers = np.column_stack([sources.sound("speech", frames, seed + index) for index in range(design.inputs)])
    mixed = mixture(design, talkers, seed, level_dbfs=level_dbfs)
    return Scene(
        f"{sources.label} talkers in {mixed.label}", mixed.samples, mixed.truth | {"clean": mixed.truth["sources"]}
    )


def score(scene: Scene, engine: Engine) -> Score:
    """Over the last three quarters, when the matrix has been found."""
    sources, out = scene.truth["sources"], aligned(engine, scene.samples)
    start = len(out) // 4
    curve = ratio_curve(sources, matched(sources, out) - sources, engine.design.sample_rate // 2)
    return Score("output SNR", output_snr_db(sources[start:], out[start:]), curve, out)


def estimated_snr_db(rate: int, samples: Array, offline: Array, out: Array) -> float:
    """The SNR to expect, were the sources distributed as an offline Wiener filter takes them from `offline`,
    which is the unmixed input.

    The start is left out, as in `score`: whether the first word is caught hangs on sounds below one LSB before it.
    """
    start = min(len(out) // 4, _START_SECONDS * rate)
    unmixed, got = _spectra(offline[start:]), _spectra(out[start:])
    power = uniform_filter(np.abs(unmixed) ** 2, (1, 3, 5))
    noise = _sensor_noise(power, _spectra(samples[start:]))
    gain = np.maximum(1 - 1.5 * noise / np.maximum(power, 1e-12), 0)
    wanted, residual = _columns(gain * unmixed), float(np.sum(gain * noise))
    energy = float(np.sum(wanted**2)) + residual + 1e-12
    # The share of the sources that the outputs explain, each its own, gives the scale-invariant SNR.
    ordered = matched(wanted, _columns(got))
    explained = np.sum(np.sum(wanted * ordered, axis=0) ** 2 / (np.sum(ordered**2, axis=0) + 1e-12)) / energy
    return float(-10 * np.log10(max(1 - explained, 10 ** (-_BLIND_CEILING_DB / 10))))


def stage_bands(design: WaveletIcaDesign, stage: str, output: Packets | Array) -> list[Array]:
    if not isinstance(output, Packets):
        return [output]
    owners = np.repeat(output.bands, np.array([leaf.size for leaf in design.tree.leaves])[output.bands])
    return [output.values[:, owners == band].T for band in range(len(design.tree.leaves))]


def band_filters(design: WaveletIcaDesign) -> list[tuple[Array, Array]]:
    tree = design.tree
    quantised = [tap / 2**tree.tap_fraction_bits for tap in tree.split_taps[: tree.taps]]
    return [(_cascade(tree.prototype, leaf), _cascade(quantised, leaf)) for leaf in tree.leaves]


def grid(design: WaveletIcaDesign) -> dict[str, list[int]]:
    wavelet = design.spec.wavelet
    keys = {"wavelet.order": sorted({wavelet.order, min(wavelet.order, 4), min(wavelet.order, 2)}, reverse=True)}
    if wavelet.leaf_depths is None:
        keys["wavelet.depth"] = list(range(wavelet.depth, max(wavelet.depth - 3, 0), -1))
    return keys


def steps(design: WaveletIcaDesign) -> dict[str, list[float]]:
    return {"ica.threshold": [min(design.spec.ica.threshold * factor, 4) for factor in (1, 0.85, 1.15)]}


def offline_unmixing(design: Design, samples: Array) -> Array:
    """What the default design learns in float, going over a short input several times."""
    spec = {"preset": "wavelet-ica", "sample_rate": design.sample_rate, "ica": {"channels": design.inputs}}
    engine = open_float(load(spec | {"precision": {"profile": design.spec.precision.profile}}))
    engine.process(np.resize(samples, (max(len(samples), _BLIND_SECONDS * design.sample_rate), design.inputs)))
    return unmixing_of(engine)


def _sensor_noise(power: Array, inputs: Array) -> Array:
    """A flat floor, and all that is steady at a frequency where the inputs' pauses have no direction."""
    level = power.sum(axis=0)
    pauses = inputs * (level <= np.median(level, axis=1, keepdims=True))
    spread = np.linalg.eigvalsh(np.einsum("aft,bft->fab", pauses, pauses.conj()))
    steady = _STEADY_OVER_TENTH * np.percentile(power, 10, axis=2) * (spread[:, -1] < 3 * spread[:, 0])
    return np.asarray(np.maximum(np.median(power, axis=2).min(axis=1, keepdims=True), steady)[:, :, np.newaxis])


def _spectra(signals: Array) -> Array:
    """[channels, frequencies, times], without the two lowest frequencies, which hold DC."""
    padded = np.pad(signals, ((0, max(_BLIND_FRAME - len(signals), 0)), (0, 0)))
    return np.asarray(stft(padded.T, nperseg=_BLIND_FRAME)[2][:, 2:])


def _columns(spectra: Array) -> Array:
    return np.ascontiguousarray(spectra).view(np.float64).reshape(len(spectra), -1).T


def _cascade(lowpass: Sequence[float], leaf: Leaf) -> Array:
    """The one filter that the splits down to a leaf amount to. Its path is the Gray code of its position."""
    halves = np.reshape(tap_tables(lowpass)["split_taps"], (2, -1))
    path, response = leaf.position ^ (leaf.position >> 1), np.ones(1)
    for level in range(leaf.depth):
        response = upfirdn(halves[path >> level & 1][::-1], response, up=2)
    return response
