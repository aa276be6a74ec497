"""The declaration of a stage. The C struct, the simulator's memory, the probe and the hash all follow from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal, get_type_hints

from ..core.language.check import parameter_types
from ..core.language.functions import definition, fingerprint
from ..core.language.records import Audio, Constants, StageState, Subbands, Type, View, innermost
from ..core.signals import Call
from .spec.common import Section

LIFE_CYCLE = ("init", "prepare", "run", "tick", "flush", "resume")
"""`prepare` works on the inputs before the bank. `resume` follows `restore`."""
WHOLE_CHAIN = ("freeze", "bypass")
"""The controls that reach every stage that has them."""

Form = str | Mapping[str, Callable[..., Any]]
"""A stage's functions by name, or the module of barkforge's that has them."""


def _no_constants(_keys: Any, _grid: Any) -> Constants:
    return Constants()


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """A stage of a chain. docs/stages.md is its reference. A callable that takes `sizes` gets the design's `Sizes`."""

    fixed: Form
    """The integer form. Its parameters are the stage's ports."""
    reference: Form = field(default_factory=dict)
    """The float form. The integer form stands in for any function that it lacks."""
    state: type[StageState] = StageState
    keys: type[Section] = Section
    """Its table in the spec."""
    design: Callable[[Any, Any], Constants] = _no_constants
    """From its keys and the Grid to its constants."""
    controls: Sequence[str] = ()
    telemetry: Sequence[str] = ()
    """Each a member of the state, or a function of the integer form."""
    channels: int | None = None
    """The only number of channels that it works on."""
    outputs: int | None = None
    """If it leaves fewer channels than it takes: the first so many."""
    gives: Sequence[str] = ()
    """The side signals that it writes. It takes its other ones from other stages."""
    optional: Sequence[str] = ()
    """Ports that may have no other end. It must then leave them alone."""
    latency: Callable[[Any], int] = lambda sizes: 0
    """Samples. A stage that works on Subbands may have no more than its Grid's `lookahead`."""
    lookahead_ms: Callable[[Any, float | None], float] = lambda keys, max_latency_ms: 0
    """What it takes out of the bank's latency limit. That is None unless all bands will have one decimation."""
    loop: bool = False
    """`prepare` depends on what `run` or `tick` has seen, so the simulator must go tick by tick."""
    c: str | None = None
    """A file with the C of its functions that are marked `own_c`."""
    microphone_delay: Callable[[Any, int], tuple[int, int]] = lambda keys, rate: (0, 0)
    """Samples that the microphones wait before the bank: those that count against a latency limit, and any others."""
    highpass_shift: Callable[[int], int] | None = None
    """For a rate: the inputs' DC is taken out first, with a pole at 1 - 2^-shift."""
    takes_scaled: Callable[[Any], bool] = lambda keys: False
    """Whether it can work on subbands with exponents, which keep quiet input precise. It then gets them if SCALED."""
    run_frames: Callable[[Any], int] | None = None
    """From the Grid to the longest run that it wants, if runs shorter than a tick, which save RAM, suit it."""
    reference_prototype: Literal["own", "either", "same"] = "same"
    """Whether it gains if the references are analysed with a prototype of their own, does not mind, or must not."""
    exercise: Callable[[Any], Iterable[Call]] | None = None
    """Calls of its own controls, which leave it on its costliest path. By default each is tried with a few values."""
    defines: Callable[[Any], Mapping[str, int]] = lambda sizes: {}
    """Macros for the public header."""
    summary: Callable[[Any, Any, Any], Mapping[str, Any]] = lambda keys, plan, grid: {}
    """For `barkforge design`: figures, and lists with one for each band."""
    former: Callable[[Any], Mapping[str, Any]] = lambda keys: {}
    """Changes to its keys that give the design whose saved weights, all of 32 bits, `inherit` takes one by one."""

    @cached_property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """Those of the integer form that the chain calls."""
        return self._named(self.fixed)

    @cached_property
    def float_functions(self) -> dict[str, Callable[..., Any]]:
        return self._named(self.reference, "adopt")

    @cached_property
    def plan_type(self) -> Any:
        return get_type_hints(self.design).get("return")

    @cached_property
    def rule(self) -> str:
        return fingerprint([*self.functions.values(), self.design])

    def ports(self, role: str) -> dict[str, Type]:
        """A function's parameters after the state."""
        return _ports(self.functions[role]) if role in self.functions else {}

    @cached_property
    def main_port(self) -> Type:
        """What `run` works on: one channel's Subbands or Audio, or an Array of them with all channels."""
        ports = (kind for name, kind in self.ports("run").items() if name != "references")
        if (found := next((kind for kind in ports if innermost(kind) in (Subbands, Audio)), None)) is None:
            if "run" in self.functions and "references" not in self.ports("run"):
                run = definition(self.functions["run"])
                raise run.error(run.node, "after the state, run takes Subbands or Audio, or an Array of either")
            return View(innermost(self.ports("run").get("references", Subbands)))
        return found

    @property
    def each_channel(self) -> bool:
        """Whether each channel has a state of its own."""
        return not isinstance(self.main_port, View)

    @property
    def in_bands(self) -> bool:
        return innermost(self.main_port) is Subbands

    def _named(self, form: Form, *more: str) -> dict[str, Callable[..., Any]]:
        if not isinstance(form, str):
            return dict(form)
        found = vars(import_module(f"..simulator.stages.{form}", __package__))
        roles = (*LIFE_CYCLE, "keep", "inherit", *self.controls, *self.telemetry, *more)
        return {name: found[name] for name in roles if name in found}


def _ports(function: Callable[..., Any]) -> dict[str, Type]:
    return {name: kind for name, kind in list(parameter_types(function).items())[1:] if name != "return"}
