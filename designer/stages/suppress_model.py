"""The suppressor's model: its networks' shapes, what their inputs and outputs mean, and its stored form.

A change to anything here changes what a stored model means, so it needs a new FORMAT and a migration.
"""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.engine import Array
from ...core.errors import UserError

FORMAT = 1
KIND = "barkforge suppressor"
SHIPPED = Path(__file__).with_name("suppress_model.json")
MAX_BYTES = 1 << 20

EDGES_HZ = (*range(0, 1000, 125), *range(1000, 2500, 250), *range(2500, 4000, 375), 4000, 4500, *range(5000, 8001, 750))
"""Of the groups that the network sees, whatever the bank. Each is about a Bark wide."""
GROUPS = len(EDGES_HZ) - 1
LEVEL_WIDTH_HZ = 125
"""A group's level is the magnitude that a band this wide would have, in LSB of 16-bit audio."""
UPDATE_SECONDS = 0.008
LEVEL_SECONDS = 0.004
"""The time constant of the levels, and of the gain."""
ECHO_SECONDS = 0.016
"""That of the fall of the echo estimate's level. It rises at once."""
SMOOTH_SHIFT = 2
NOISE_SHIFT = 4
START_UPDATES = 8
"""The noise is the level itself for this long after the first sound, while the bank fills."""

# The slow features follow the fresh ones, an update behind. These constants are in the features' unit of two octaves.
MEAN_SHIFT = 3
CORRELATION_SHIFT = 5
TAIL_FALL = 1 / 16
"""The reference's tail falls by this much at each update, like a room's."""
PEAK_FALL = 1 / 512
PLAYING = (0.5, 1.25)
"""A group is playing while its tail is above the first of these, and within the second of its peak."""
COUPLING_SHIFT = 4
COUPLING_STEPS = (-1 / 16, 1 / 256)
"""The coupling is the error's level over the tail. It rises far more slowly than it falls, so a talker hardly moves
it."""

HIDDEN = 64
MEMORY = 48
CONTROLS = 3
"""Of each group: its gain, and the factors of the noise and of the echo estimate that a sample is held against."""
VOICE = CONTROLS * GROUPS
ECHO = VOICE + 1
OUTPUTS = ECHO + 1
ACTIVATION_LIMIT = 8
NOISE_OCTAVES = (-6, 5)
LEAK_OCTAVES = (-10, 3)
LEAK_OFFSET_OCTAVES = -3

WEIGHT_BITS = 7
BIAS_BITS = 10
"""Fraction bits. A weight is stored in 8 bits and a bias in 16."""
WEIGHTS = ("input", "context", "gates", "output", "direct")


class Network(NamedTuple):
    """A model has two, and a design takes the one for its inputs."""

    name: str
    fresh: int
    """Features of each group: the level, and that over the noise; then the echo estimate and the microphone over the
    level, and the reference."""
    slow: int
    """After those: the mean level; then the reference's tail, the coupling, and the correlation of the level
    with the reference."""
    window_updates: int
    """The noise lies within 6 dB above the least level of the last one to two such windows."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        features = self.fresh + self.slow
        return {
            "input": (HIDDEN, features * GROUPS),
            "context": (HIDDEN, MEMORY),
            "gates": (2 * MEMORY, HIDDEN + MEMORY),
            "output": (OUTPUTS, HIDDEN),
            "direct": (GROUPS, CONTROLS, features),
            "hidden_bias": (HIDDEN,),
            "gates_bias": (2 * MEMORY,),
            "output_bias": (OUTPUTS,),
        }


NEAR = Network("near", 2, 1, 96)
FAR = Network("far", 5, 4, 192)
"""For a chain with a far end. Two talkers leave fewer pauses, so its window is longer."""
_STORED = [
    (network, name, shape, np.dtype("i1" if name in WEIGHTS else "<i2"))
    for network in (NEAR, FAR)
    for name, shape in network.shapes.items()
]


@dataclass(frozen=True)
class Model:
    arrays: dict[Network, dict[str, Array]]
    """The integers of each network's weights and biases."""
    runs: list[dict[str, Any]]
    """The runs of the recipe that made it, in order."""
    credits: list[str]

    def text(self) -> str:
        data = b"".join(self.arrays[network][name].astype(dtype).tobytes() for network, name, _, dtype in _STORED)
        content = {"kind": KIND, "format": FORMAT, "runs": self.runs, "credits": self.credits}
        return json.dumps(content | {"crc32": zlib.crc32(data), "weights": base64.b64encode(data).decode()}, indent=1)

    @classmethod
    def parse(cls, text: str | bytes) -> "Model":
        try:
            content = json.loads(text)
            if content["kind"] == KIND and content["format"] > FORMAT:
                raise UserError("a later barkforge wrote this model; upgrade this one")
            data, start = base64.b64decode(content["weights"]), 0
            arrays: dict[Network, dict[str, Array]] = {NEAR: {}, FAR: {}}
            for network, name, shape, dtype in _STORED:
                values = np.frombuffer(data, dtype, math.prod(shape), start)
                arrays[network][name] = values.reshape(shape).astype(np.int64)
                start += values.nbytes
            in_range = all(each[name].min() > -(1 << WEIGHT_BITS) for each in arrays.values() for name in WEIGHTS)
            if (content["kind"], content["crc32"], start) == (KIND, zlib.crc32(data), len(data)) and in_range:
                return cls(arrays, list(content["runs"]), list(map(str, content["credits"])))
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise UserError("damaged, or not a model that `barkforge train` wrote")

    @classmethod
    def read(cls, path: Path) -> "Model":
        if not path.is_file():
            raise UserError(f"{path}: no such file")
        try:
            with path.open("rb") as file:
                return cls.parse(file.read(MAX_BYTES))
        except UserError as error:
            raise UserError(f"{path}: {error}") from None


def band_shares(edges_hz: Sequence[tuple[float, float]]) -> tuple[Array, Array]:
    """For bands with these edges, [band, group]: what a group's level takes from each band's, and what a band's
    controls take from each group's. Bands above the top group follow it, and are not heard."""
    low, high = np.array(edges_hz, float).T[:, :, np.newaxis]
    heard = np.maximum(np.minimum(high, EDGES_HZ[1:]) - np.maximum(low, EDGES_HZ[:-1]), 0)
    led = heard.copy()
    led[:, -1:] += np.maximum(high - np.maximum(low, EDGES_HZ[-1]), 0)
    return heard / np.diff(EDGES_HZ) * np.sqrt(LEVEL_WIDTH_HZ / (high - low)), led / (high - low)
