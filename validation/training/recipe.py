"""The training run: the same seed, material and canceller give the same model on the same machine."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from numpy.random import Generator

from ...core.engine import Array, Engine
from ...core.progress import Progress
from ...designer.stages import suppress_model as m
from . import network
from .calls import Material, simulate
from .examples import Example, example

_PIECES = 12
"""Gradients reach back through one piece of a call, about a second. The memory carries on."""
_LANES = {m.NEAR: 16, m.FAR: 28}
"""The calls of a batch."""
_USES = 6
"""How often a call is learnt from, on average."""
_KEPT = 800
"""Batches are drawn from this many of the newest calls. A network this small still learns a few hundred by heart."""
_HEAD_START = 0.15
"""The share of all calls that is made before the first step, as far as they can be kept."""
_NO_CANCELLER = 0.02
"""The share of calls with a far end that skip the canceller."""
_LEARNING_RATE = 0.016
_WARM_UP = 30


@dataclass(frozen=True)
class Recipe:
    steps: int
    seed: int


def _calls(seed: int, shape: m.Network, material: Material, canceller: Engine) -> Iterator[Example]:
    for index in itertools.count():
        rng = np.random.default_rng([seed, shape.fresh, index])
        call = simulate(rng, material, far_end=shape == m.FAR)
        yield example(call, shape, canceller if shape == m.FAR and rng.random() > _NO_CANCELLER else None)


def _pieces(rng: Generator, calls: Sequence[Example], first: int) -> Iterator[tuple[Example, bool]]:
    """One call after another, piece by piece, and whether the memory carries on into each. Now and then it does from
    call to call, so that no state is one that the network cannot leave."""
    while True:
        call = calls[int(rng.integers(len(calls)))]
        for piece in range(first, _PIECES):
            parts = (part.reshape(_PIECES, len(part) // _PIECES, *part.shape[1:])[piece] for part in call)
            yield Example(*parts), piece > first or rng.random() < 0.2
        first = 0


def _whitened(inner: Any, examples: Sequence[Example]) -> Any:
    """The optimiser, as if the features had no mean and little in common. Else every step on the input weights would
    shift all hidden units at once."""
    rows = np.concatenate([each.features[::32].reshape(-1, each.features[0].size) for each in examples])
    mean, (powers, axes) = rows.mean(0, np.float32), np.linalg.eigh(np.cov(rows.T))
    matrix = (axes * 1.5 / np.sqrt(1 + powers / 2)) @ axes.T
    inverse = np.linalg.inv(matrix)

    def update(gradient: Any, moments: Any, parameters: Any) -> tuple[Any, Any]:
        centred = gradient["input"] - gradient["hidden_bias"][:, np.newaxis] * mean
        seen = parameters | {"input": parameters["input"] @ inverse}
        updates, moments = inner.update(gradient | {"input": centred @ matrix}, moments, seen)
        change = updates["input"] @ matrix
        return updates | {"input": change, "hidden_bias": updates["hidden_bias"] - change @ mean}, moments

    return optax.GradientTransformation(inner.init, update)


def fit(
    recipe: Recipe, shape: m.Network, material: Material, canceller: Engine, start: m.Model | None, progress: Progress
) -> tuple[dict[str, Array], Array]:
    """One network's integers, and the mean loss of each tenth of the steps."""
    rng, title = np.random.default_rng(recipe.seed), f"training {'with' if shape == m.FAR else 'without'} a far end"
    total = _LANES[shape] * recipe.steps / (_PIECES * _USES)
    first = made = math.ceil(min(_HEAD_START * total, _KEPT))
    progress(title, 0)
    calls = _calls(recipe.seed, shape, material, canceller)
    kept = deque(itertools.islice(calls, first), _KEPT)

    def rate(step: Any) -> Any:
        return _LEARNING_RATE / (2 if start else 1) * jax.numpy.minimum((step + 1) / _WARM_UP, 1 - step / recipe.steps)

    muon = optax.contrib.muon(rate, beta=0.9, weight_decay=0.03, adam_learning_rate=lambda step: rate(step) / 2)
    optimiser = _whitened(optax.chain(optax.clip_by_global_norm(0.3), muon), kept)

    def one_step(parameters: Any, moments: Any, memory: Any, batch: Example) -> tuple[Any, Any, Any, Any]:
        (loss, memory), gradient = jax.value_and_grad(partial(network.loss, shape), has_aux=True)(
            parameters, memory, batch
        )
        updates, moments = optimiser.update(gradient, moments, parameters)
        return network.limited(optax.apply_updates(parameters, updates)), moments, memory, loss

    learn = jax.jit(one_step, compiler_options={"xla_cpu_prefer_vector_width": 512})
    lanes = [_pieces(rng, kept, n % _PIECES) for n in range(_LANES[shape])]
    parameters = network.stored(start.arrays[shape]) if start else network.initial(rng, shape)
    memory = np.zeros((len(lanes), m.MEMORY), np.float32)
    moments, losses = optimiser.init(parameters), []
    for step in range(recipe.steps):
        progress(title, step / recipe.steps)
        while made < first + (total - first) * step / recipe.steps:
            kept.append(next(calls))
            made += 1
        pieces, carried = zip(*map(next, lanes), strict=True)
        batch = Example(*map(np.stack, zip(*pieces, strict=True)))
        memory = np.asarray(memory) * np.array(carried)[:, np.newaxis]
        parameters, moments, memory, loss = learn(parameters, moments, memory, batch)
        losses.append(float(loss))
    means = [part.mean() for part in np.array_split(losses, min(10, recipe.steps))]
    return network.integers(parameters), np.array(means)
