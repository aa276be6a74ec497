"""The suppressor's networks and gains in jax, and the losses that they are trained on."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

from ...core.engine import Array
from ...designer.stages import suppress_model as m
from . import bank, hearing
from .examples import BANDS, UPDATE, Example
from .sounds import RATE

Parameters = dict[str, Any]
_STEPS = 1 << m.WEIGHT_BITS
_LABELS = 0.3
"""The weight of the loss of the two probabilities."""


def _bits(name: str) -> int:
    return m.WEIGHT_BITS if name in m.WEIGHTS else m.BIAS_BITS


def initial(rng: Generator, network: m.Network) -> Parameters:
    gains = {"input": 0.4, "context": 0.5, "gates": 0.7, "output": 0.2}
    found = {
        name: rng.normal(0, gains.get(name, 0) / np.sqrt(shape[-1]), shape) for name, shape in network.shapes.items()
    }
    found["hidden_bias"] += 0.1
    found["output_bias"][: m.GROUPS] = 1
    found["gates_bias"][: m.MEMORY] = np.linspace(-2, 1, m.MEMORY)  # so that memories start long and short
    return {name: jnp.asarray(values, jnp.float32) for name, values in found.items()}


def stored(arrays: dict[str, Array]) -> Parameters:
    return {name: jnp.asarray(values / (1 << _bits(name)), jnp.float32) for name, values in arrays.items()}


def limited(parameters: Parameters) -> Parameters:
    most = 1 - 1 / _STEPS
    return parameters | {name: jnp.clip(parameters[name], -most, most) for name in m.WEIGHTS}


def integers(parameters: Parameters) -> dict[str, Array]:
    scaled = {name: np.rint(np.asarray(values) * (1 << _bits(name))) for name, values in parameters.items()}
    return {name: np.clip(values, -0x7FFF, 0x7FFF).astype(np.int64) for name, values in scaled.items()}


def _rounded(weights: Any) -> Any:
    """As they will be stored. The gradient passes as if they were not."""
    return weights + jax.lax.stop_gradient(jnp.round(weights * _STEPS) / _STEPS - weights)


def forward(parameters: Parameters, memory: Any, features: Any) -> tuple[Any, Any, Any]:
    """From features as [call, update, feature, group]: the new memory, the groups' controls, and the labels' logits."""
    p = parameters | {name: _rounded(parameters[name]) for name in m.WEIGHTS}
    context, gates = p["context"].T, p["gates"].T

    def update(memory: Any, driven: Any) -> tuple[Any, Any]:
        hidden = jnp.clip(driven + memory @ context, 0, m.ACTIVATION_LIMIT)
        gate, candidate = jnp.split(jnp.tanh(jnp.hstack([hidden, memory]) @ gates + p["gates_bias"]), 2, 1)
        return memory + (candidate - memory) * (0.5 + 0.5 * gate), hidden

    calls, updates = features.shape[:2]
    inputs = features.reshape(calls, updates, -1).swapaxes(0, 1)
    memory, hidden = jax.lax.scan(update, memory, inputs @ p["input"].T + p["hidden_bias"])
    outputs = (hidden @ p["output"].T + p["output_bias"]).swapaxes(0, 1)
    direct = inputs @ jnp.einsum("gcf,gh->fgch", p["direct"], np.eye(m.GROUPS)).reshape(-1, m.VOICE)
    z = 2 * (outputs[..., : m.VOICE] + direct.swapaxes(0, 1)).reshape(calls, updates, m.CONTROLS, m.GROUPS)
    noise = jnp.exp2(jnp.clip(z[:, :, 1], *m.NOISE_OCTAVES))
    leak = jnp.exp2(jnp.clip(z[:, :, 2] + m.LEAK_OFFSET_OCTAVES, *m.LEAK_OCTAVES))
    return memory, jnp.stack([jax.nn.sigmoid(z[:, :, 0]), noise, leak], 2), 2 * outputs[..., m.VOICE :]


def _gains(bands: int, controls: Any, noise: Any, estimate: Any) -> Any:
    in_bands = (controls @ bank.shares(bands)[1].T)[:, :, :, np.newaxis]
    share = 1 / (1 + in_bands[:, :, 1] * noise + in_bands[:, :, 2] * estimate)
    gains = (in_bands[:, :, 0] * share * share * (3 - 2 * share) + 1e-3).reshape(len(share), -1, bands)
    # The stage's one-pole smoothing, cut off after two updates.
    pole = np.exp(-UPDATE / 2 / (RATE * m.LEVEL_SECONDS))
    for lag in (1, 2):
        gains = (gains + pole**lag * jnp.concatenate([gains[:, :lag], gains[:, :-lag]], 1)) / (1 + pole**lag)
    return gains


def _across_bands(x: Any) -> Any:
    """A mean in which low bands count most."""
    weights = (1 + (np.arange(x.shape[-1]) + 0.5) * RATE / 2 / x.shape[-1] / 700) ** -0.7
    return x @ (weights / weights.sum())


def _detail(error: Any, lost_speech: Any) -> Any:
    """A sample that is too weak counts `lost_speech` times as much as one that is too strong."""
    return jnp.sqrt(_across_bands((jnp.where(error < 0, lost_speech, 1) * error**2).mean(1)) + 1e-3)


def _disturbance(heard: Any, wanted: Any) -> Any:
    """After ITU-T P.862: differences of loudness, where added sound and the worst moments count most."""
    loudness, wanted_loudness = (0.1866 * jnp.exp(0.23 * jnp.log(x + hearing.THRESHOLD)) for x in (heard, wanted))
    gap = jnp.maximum(abs(loudness - wanted_loudness) - 0.18 * jnp.minimum(loudness, wanted_loudness), 0)
    excess = jax.lax.stop_gradient(jnp.clip(1.5 * (heard + 50) / (wanted + 50) - 2.5, 0, 12))
    changed, added = 1.38 * jnp.sqrt(gap**2 @ hearing.SHARES + 1e-4), 0.65 * (gap * excess) @ hearing.SHARES
    return sum((jnp.mean(x**4, 1) + 1e-6) ** 0.25 for x in (changed, added / (1 + added / 3)))


def _near_losses(examples: Example, gains: Any, wanted: Any, re: Any, im: Any) -> Any:
    error = jnp.sqrt(gains * jnp.sqrt(re * re + im * im + 1e-12)) - jnp.sqrt(wanted)
    sound = bank.synthesise(jnp, gains * re, gains * im)[:, hearing.HOP : -hearing.HOP]
    heard = hearing.spectrum(jnp, sound / (gains.shape[-1] / 2) ** 0.5)
    return jnp.log(_disturbance(heard, examples.heard[:, 1 : 1 + heard.shape[1]]) + 0.7) + 0.7 * _detail(error, 1.1)


def _far_losses(examples: Example, gains: Any, wanted: Any, size: Any, background: Any) -> Any:
    """Magnitudes to the power 0.3, above the background that comfort noise keeps. Echo counts again where it stands
    out from the talker, and again in their pauses. In an easy call the talker counts for more."""
    easy = examples.easy[:, :1, np.newaxis]
    power, wanted_power = (x * x + background**2 + 4e-6 for x in (gains * size, wanted))
    error = jnp.exp(0.15 * jnp.log(power)) - jnp.exp(0.15 * jnp.log(wanted_power))
    stands_out = jax.lax.stop_gradient(jnp.clip(power / wanted_power / jnp.where(easy, 3.5, 2) - 1, 0, 1))
    excess = jnp.maximum(error, 0)
    bursts = _across_bands(jnp.where(easy, 2.3, 5.5) * stands_out * excess).reshape(len(error), -1, 6).mean(2)
    in_pauses = _across_bands(excess) * ~examples.labels[:, :, 0].repeat(2, 1)
    detail = _detail(error, jnp.where(easy, 2.2, 1.6))
    return 3.5 * detail + jnp.sqrt((bursts**2).mean(1) + 1e-4) + 1.3 * in_pauses.mean(1)


def loss(network: m.Network, parameters: Parameters, memory: Any, batch: Example) -> tuple[Any, Any]:
    """`batch` has pieces of calls. Also returns the memory after them."""
    memory, controls, logits = forward(parameters, memory, batch.features.astype(np.float32))
    samples = batch.samples.astype(np.float32).reshape(*batch.samples.shape[:3], 2, -1)
    gains = _gains(BANDS[network], controls, samples[:, :, 0], samples[:, :, 1])
    losses = _far_losses if network == m.FAR else _near_losses
    sound = losses(batch, gains, *(samples[:, :, row].reshape(gains.shape) for row in (2, 3, 4)))
    labels = optax.sigmoid_binary_cross_entropy(logits, batch.labels.astype(np.float32))
    return sound.mean() + _LABELS * labels.mean(), memory
