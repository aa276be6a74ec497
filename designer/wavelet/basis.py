"""Best-basis selection by Shannon entropy (Qi et al., section 4, after Coifman and Wickerhauser)."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pywt
import soxr
from scipy.special import entr

from ...core.engine import Array
from ...core.errors import UserError
from ...core.sounds import BLOCK, Sound
from .spec import WaveletIcaSpec

CALIBRATION_SECONDS = 60
"""The most of a recording that is read."""


def best_basis(levels: Sequence[Array]) -> list[int]:
    """The depths, in order, of the nodes with the least entropy between them. The root is always split.

    `levels[d]` is [2^(d + 1), coefficients], and rows 2p and 2p + 1 of a level are an orthonormal transform of row p
    of the level before.
    """
    energy = np.sum(levels[0] ** 2)

    def best(depth: int, position: int) -> tuple[float, list[int]]:
        whole = float(entr(levels[depth - 1][position] ** 2 / energy).sum()) if depth else np.inf
        if depth == len(levels):
            return whole, [depth]
        (low_cost, low), (high_cost, high) = best(depth + 1, 2 * position), best(depth + 1, 2 * position + 1)
        return (whole, [depth]) if whole <= low_cost + high_cost else (low_cost + high_cost, low + high)

    return best(0, 0)[1]


def wavelet_depths(mixtures: Array, order: int, depth: int) -> list[int]:
    """The best wavelet packet basis for the sum of [frames, channels], from the lowest frequency up."""
    total = mixtures[: len(mixtures) >> depth << depth].sum(axis=1)
    packets = pywt.WaveletPacket(total - total.mean(), f"db{order}", "periodization", maxlevel=depth)
    levels = [np.array([node.data for node in packets.get_level(level + 1, "freq")]) for level in range(depth)]
    return best_basis(levels)


def calibrated_depths(path: Path, spec: WaveletIcaSpec) -> list[int]:
    sound = Sound(path)
    rate, frames = sound.rate, CALIBRATION_SECONDS * sound.rate
    mixtures = np.concatenate(list(islice(sound.blocks(), frames // BLOCK + 1)))[:frames]
    if mixtures.shape[1] not in (1, spec.ica.channels):
        raise UserError(f"{path} has {mixtures.shape[1]} channels; give the {spec.ica.channels} mixtures or their sum")
    if not np.isfinite(mixtures).all():
        raise UserError(f"{path} has NaN or infinite samples; fix the file")
    if len(mixtures) < rate // 2 or np.ptp(mixtures.sum(axis=1)) == 0:
        raise UserError(f"{path} is under half a second long, or its channels add up to silence; give another")
    return wavelet_depths(soxr.resample(mixtures, rate, spec.sample_rate), spec.wavelet.order, spec.wavelet.depth)
