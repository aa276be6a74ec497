"""The one interface of everything that runs a Design: float, sim, C, an emulated core and a board."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import UserError
from .signals import range_of

if TYPE_CHECKING:
    from ..designer.design import Design

Array = NDArray[Any]


class Engine(ABC):
    """A running instance of a Design. Each of its C controls is a method of the same name, such as `freeze(True)`."""

    def __init__(self, design: "Design") -> None:
        self.design = design

    def process(self, samples: ArrayLike) -> Array:
        """Integer [frames, inputs] to [frames, outputs], delayed as on the chip.

        The output has the C sample type. The float reference gives doubles on the same scale, unrounded.
        """
        return self._process(self._checked(samples))

    def control(self, name: str, *arguments: int) -> None:
        controls = self.design.controls()
        names = [control.name for control in controls]
        if name not in names:
            raise UserError(f"{self.design.name} has no control {name!r}; it has {', '.join(names)}")
        wanted = controls[names.index(name)].arguments
        low, high = range_of("int32_t")
        if len(arguments) != len(wanted) or not all(
            isinstance(value, int | np.integer) and low <= value <= high for value in arguments
        ):
            raise UserError(f"{name} takes 32-bit integers, as in C: {name}({', '.join(wanted)})")
        self._control(names.index(name), tuple(int(operator.index(value)) for value in arguments))

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name != "design" and any(control.name == name for control in self.design.controls()):
            return partial(self.control, name)
        raise AttributeError(f"{type(self).__name__} has no attribute or control {name!r}")

    def save(self) -> bytes:
        """What has been learnt, in the format of `NAME_save`."""
        self._require_weights()
        return self._save()

    def restore(self, data: bytes) -> None:
        """Takes back what `save` gave. Foreign or damaged data raises UserError and changes nothing."""
        self._require_weights()
        self._restore(bytes(data))

    @abstractmethod
    def reset(self) -> None:
        """Starts afresh, as `NAME_init` does."""

    @abstractmethod
    def signals(self) -> dict[str, Array]:
        """A copy of the state, as flat arrays in the order of `Design.signals`."""

    @abstractmethod
    def set_signals(self, values: Mapping[str, Array]) -> None:
        """Overwrites the named signals, with values that an engine of the same design gave."""

    @abstractmethod
    def telemetry(self) -> dict[str, int]: ...

    def close(self) -> None:  # noqa: B027  Most engines hold nothing that needs releasing.
        """Releases ports and processes."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _process(self, samples: Array) -> Array:
        """`samples` is C-contiguous [frames, inputs] of the C sample type."""

    @abstractmethod
    def _control(self, index: int, arguments: tuple[int, ...]) -> None:
        """Calls control `index` of `Design.controls`."""

    @abstractmethod
    def _save(self) -> bytes: ...

    @abstractmethod
    def _restore(self, data: bytes) -> None: ...

    @cached_property
    def sample_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.design.formats.sample_ctype.removesuffix("_t"))

    def _checked(self, samples: ArrayLike) -> Array:
        block = np.asarray(samples)
        if block.ndim == 1 and self.design.inputs == 1:
            block = block[:, np.newaxis]
        if block.ndim != 2 or block.shape[1] != self.design.inputs:
            raise UserError(f"samples must have the shape [frames, {self.design.inputs}], not {list(block.shape)}")
        if block.dtype.kind not in "iu":
            scale = self.design.formats.full_scale
            raise UserError(f"samples must be integers, not {block.dtype}; multiply by {scale} and round them")
        if block.dtype != self.sample_dtype and block.size and not np.can_cast(block.dtype, self.sample_dtype):
            limits = np.iinfo(self.sample_dtype)
            if int(block.min()) < limits.min or int(block.max()) > limits.max:
                raise UserError(f"samples must fit {self.design.formats.sample_ctype}; scale or clip them")
        return np.ascontiguousarray(block, self.sample_dtype)

    def _require_weights(self) -> None:
        if not any(signal.saved for signal in self.design.signals()):
            raise UserError(f"{self.design.name} learns nothing, so it has no weights to save or restore")
