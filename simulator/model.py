"""What the float references and the bit-exact models share: named state, controls, and taps between stages."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from ..core.engine import Array, Engine
from ..core.errors import UserError
from ..core.signals import Signal
from ..designer.design import TICK, Design
from ..designer.weights import former_values, pack, unpack
from .arithmetic import COUNTER_LIMIT

D = TypeVar("D", bound=Design)
T = TypeVar("T")
State = dict[str, Array]

BLOCK = 64 * TICK
"""Frames that pass through a stage at once: few enough to stay in the cache."""


def untapped(stage: str, signal: Any) -> Any:
    return signal


class Model(Engine, Generic[D]):
    """An engine in Python. A subclass writes `_start`, `_run`, and a method `_NAME` for each control NAME.

    `state` has an array for each of the design's signals, which stages change in place.
    """

    exact: ClassVar[bool]
    design: D

    def __init__(self, design: D) -> None:
        super().__init__(design)
        self.tap: Callable[[str, Any], Any] = untapped
        """Gets each stage's name and output, and returns what goes on to the next stage."""
        self.reset()

    def reset(self) -> None:
        self.state: State = {
            signal.name: np.zeros(signal.size, self._dtype(signal)) for signal in self.design.signals()
        }
        self._start()

    def signals(self) -> dict[str, Array]:
        return {
            name: values.astype(np.int64 if self.exact else np.float64).ravel() for name, values in self.state.items()
        }

    def set_signals(self, values: Mapping[str, Array]) -> None:
        for name, value in values.items():
            if name not in self.state or np.shape(value) != (self.state[name].size,):
                raise UserError(f"this design has no signal {name!r} of {np.size(value)} values")
            self.state[name][:] = np.reshape(value, self.state[name].shape)

    def _process(self, samples: Array) -> Array:
        out = np.empty((len(samples), self.design.outputs), self.sample_dtype if self.exact else np.float64)
        for start in range(0, len(samples), BLOCK):
            block = samples[start : start + BLOCK].astype(np.int32 if self.exact else np.float64)
            out[start : start + BLOCK] = self._run(block)
        return out

    def _control(self, index: int, arguments: tuple[int, ...]) -> None:
        getattr(self, f"_{self.design.controls()[index].name}")(*arguments)

    def _save(self) -> bytes:
        return pack(self.design, self.signals(), exact=self.exact)

    def _restore(self, data: bytes) -> None:
        if values := former_values(self.design, data, exact=self.exact):
            self._inherit(values)
        else:
            self.set_signals(unpack(self.design, data, exact=self.exact))
        self._resume()

    def _saturations(self) -> int:
        """Of all stages, each of which counts its own in a signal STAGE_saturations."""
        counts = (int(values.sum()) for name, values in self.state.items() if name.endswith("_saturations"))
        return min(sum(counts), COUNTER_LIMIT)

    def _tapped(self, stage: str, signal: T) -> T:
        result: T = self.tap(stage, signal)
        return result

    @abstractmethod
    def _dtype(self, signal: Signal) -> type[np.generic]: ...

    @abstractmethod
    def _start(self) -> None:
        """Builds the stages around `state`, which is all zeros, and sets what `NAME_init` sets."""

    @abstractmethod
    def _run(self, samples: Array) -> Array:
        """[frames, inputs] to [frames, outputs], with frames > 0."""

    def _inherit(self, values: Sequence[int]) -> None:
        """Takes the saved values of the design's `former`."""

    def _resume(self) -> None:
        """What `NAME_resume` does in C, once saved signals have been restored."""


class FixedModel(Model[D]):
    """A bit-exact model. Samples and state are int32, or int64 where C has uint32_t or int64_t, in either profile."""

    exact = True

    def _dtype(self, signal: Signal) -> type[np.generic]:
        return np.int64 if signal.ctype in ("uint32_t", "int64_t") else np.int32


class FloatModel(Model[D]):
    """A float reference. Audio and subbands are doubles on the integers' scale, neither rounded nor saturated."""

    exact = False

    def _dtype(self, signal: Signal) -> type[np.generic]:
        return np.float64

    def adopt(self, fixed: Mapping[str, Array]) -> None:
        """Takes over the bit-exact model's signals, so that both go on with the same history and weights.

        A pipeline overrides this where its float state has another meaning, such as weights without exponents.
        """
        self.set_signals(fixed)
