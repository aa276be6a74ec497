"""What every pipeline's Design offers."""

import json
from abc import abstractmethod
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field

from ..core.cache import digest, once_for_each
from ..core.language.functions import fingerprint_of_files
from ..core.signals import Call, Control, Signal
from .formats import Formats, Frozen
from .slots import Slots, slots_of
from .spec.common import Spec, Table

TICK = 128
"""Streams are cut at multiples of this many samples, whatever the calls. Bands exchange data only there."""


class Design(Frozen):
    """Every table, shift and limit of one pipeline. The models and the templates compute none of their own."""

    stem: ClassVar[str]

    spec: Spec
    defaults: Table = Field(default_factory=dict, exclude=True)
    """The preset as it was when this was designed. The lock file keeps it, so that a later preset changes nothing."""
    formats: Formats
    inputs: int
    outputs: int
    latency: int
    """Samples, input to output."""

    @abstractmethod
    def signals(self) -> tuple[Signal, ...]:
        """The whole state, in the order that a sample passes through it."""

    @abstractmethod
    def controls(self) -> tuple[Control, ...]: ...

    @abstractmethod
    def exercise(self) -> tuple[Call, ...]:
        """Calls that use every control, for checks to make one at a time in mid-stream. Together they leave the
        pipeline on its costliest path."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The figures that `barkforge design` prints: scalars, and lists of rows (dicts) that become tables."""

    @abstractmethod
    def rules(self) -> dict[str, str]:
        """A digest of each part's code, with its constants: whatever besides the tables could change a bit."""

    def constants(self) -> dict[str, dict[str, int]]:
        """The named constants among them, for the lock file's readers."""
        return {}

    def telemetry(self) -> tuple[str, ...]:
        """The members of `NAME_status`, each of 32 bits, that `NAME_telemetry` fills."""
        return ("saturations",)

    def layout(self) -> object:
        """What gives saved weights their meaning, besides their sizes: JSON that step sizes do not change."""
        return None

    def saved_names(self) -> tuple[str, list[str]]:
        """What has learnt, and the names of its saved signals, which other parts of the design leave alone."""
        return self.stem, [signal.name for signal in self.signals() if signal.saved]

    def former(self) -> "Design | None":
        """The design under an earlier rule, if this one restores the weights that were saved under it."""
        return None

    def tables(self) -> Table:
        """All but the spec, as JSON."""
        return self.model_dump(mode="json", exclude={"spec"})

    def for_target(self, target: str) -> Self:
        """The same numbers, with another target in the spec."""
        if target == self.spec.target:
            return self
        return self.model_copy(update={"spec": self.spec.model_copy(update={"target": target})})

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def sample_rate(self) -> int:
        return self.spec.sample_rate

    @property
    def slots(self) -> Slots | None:
        return slots_of(self.spec.io, self.inputs, self.outputs, self.formats.sample_bits)

    @property
    def latency_ms(self) -> float:
        return 1000 * self.latency / self.sample_rate

    @property
    @once_for_each
    def hash(self) -> str:
        """Sixteen hex digits over every integer and the code that uses them: equal hashes give equal bits."""
        slots = [astuple(self.slots)] if self.slots else []
        return hash_of([self.stem, self.rules(), self.sample_rate, self.tables(), *slots])


def hash_of(content: object) -> str:
    """Floats are left out, since their last bits vary by machine."""
    return digest([json.dumps(_without_floats(content), sort_keys=True)])


@cache
def rule_in(*folders: str) -> str:
    """A digest of the vocabulary and of these folders of barkforge, but for their float forms."""
    root = Path(__file__).parents[1]
    files = [path for folder in folders for path in (root / folder).glob("*.py") if "reference" not in path.stem]
    return fingerprint_of_files([root / "core/language/vocabulary.py", root / "simulator/arithmetic.py", *files])


def _without_floats(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_floats(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_without_floats(item) for item in value if not isinstance(item, float)]
    return None if isinstance(value, float) else value
