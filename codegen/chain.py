"""The C files of a chain: NAME.c with `process`, and a printed file for each stage."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import UserError
from ..core.language.functions import definition
from ..core.language.integers import U32, Width
from ..core.language.names import member_name
from ..core.language.records import Audio, Sizes, View, fields, innermost
from ..designer.chain import ChainDesign, Public
from ..designer.wiring import Link, Place, side_ports
from ..simulator.runtime.program import port_of
from .filterbank import filterbank_files, render_banked, run_samples
from .kernels import kernel_files, replacements
from .library import Files
from .printer.text import comment, commented
from .printer.types import Types, doc_of
from .printer.unit import Unit, checked_entries, families
from .targets import Target
from .templates import chain_names, render

_HOT = ("prepare", "keep", "run", "tick")
_COLD = ("init", "flush", "inherit", "resume")
_WHOLE_CHAIN = {
    "freeze": "While on is not 0, nothing is learnt.",
    "bypass": "While on is not 0, each output is its microphone, with the same latency, and learning goes on.",
    "flush": "Drops the audio history and keeps what has been learnt, as after a DMA overrun.",
}
_DECLARED = re.compile(r"^#define (\w+)|^(?:[^\s/#].*?\W)?(\w+)(?:\(|\[|;)", re.MULTILINE)


@dataclass(frozen=True)
class Printed:
    """A stage in C."""

    link: Link
    types: Types
    unit: Unit
    names: dict[Any, str]

    def function(self, role: str) -> str | None:
        """Its name, unless the stage lacks it or this design leaves nothing of it."""
        function = self.link.stage.functions.get(role)
        return None if function is None or self.unit.does_nothing(function) else self.names[function]


def files(design: ChainDesign, target: Target) -> Files:
    name, links = design.name, design.wiring.links
    programs = {link: checked_entries(link.stage.functions.values(), high=design.formats.high) for link in links}
    shared = filterbank_files(design, target) | (_kernels(design, target, "scaling") if design.scaling else {})
    kernels = {family: _kernels(design, target, family) for each in programs.values() for family in families(each)}
    headers = [render("library/arithmetic.h.j2", design, target), shared[f"{name}_filterbank.h"]]
    headers += [text for found in kernels.values() for text in found.values()]
    taken = declared_in(headers)
    ports = _port_types(design)
    stages = {link: _printed(design, link, programs[link], ports, taken) for link in links}
    _check_controls(design, stages.values())
    context = {"chain": _Chain(design, stages), "ports": ports}
    own = {
        name + ending: render_banked(f"library/{template}.j2", design, target, **context)
        for ending, template in ((".h", "chain.h"), (".c", "chain.c"), ("_stages.h", "stages.h"))
    }
    for stage in stages.values():
        own |= _stage_files(design, target, stage)
        for family in stage.unit.families:
            own |= kernels[family]
    return own | shared


def declared_in(headers: list[str]) -> set[str]:
    """The names that printed code must leave alone."""
    return {each for text in headers for found in _DECLARED.findall(text) for each in found}


def _check_controls(design: ChainDesign, stages: Iterable[Printed]) -> None:
    """A user's control becomes a function of the library, beside all its other names."""
    printed = {name for stage in stages for name in (*stage.names.values(), *stage.types.names.values())}
    for control in design.public_controls():
        own = control.name not in _WHOLE_CHAIN and control.links[0].name in design.spec.files
        if own and (control.name in chain_names()[1] or f"{design.name}_{control.name}" in printed):
            fault = f"has the control `{control.own_name}`, and the C has {design.name}_{control.name} already"
            control.links[0].refuse(f"{fault}; give it another name", control.own_name)


def _kernels(design: ChainDesign, target: Target, family: str) -> Files:
    if family in ("arithmetic", "filterbank"):
        return {}
    if family == "adapt":
        variant = "_high" if design.formats.high else ""
        return kernel_files(design, target, family, tuned=not design.formats.weight_dropped_bits, variant=variant)
    # A network has 16-bit activations in either profile.
    return kernel_files(design, target, family, tuned=family == "dense" or not design.formats.high)


def _sizes(design: ChainDesign, link: Link) -> Sizes:
    """The C may have shorter runs than the simulator, and so smaller blocks."""
    return Sizes(**vars(design.sizes(link)) | {"MAX_SUBBAND_SAMPLES": run_samples(design)})


def _port_types(design: ChainDesign) -> Types:
    """The side signals' records, with the sizes of the stage that gives them."""
    prefix = f"{design.name}_"
    types = Types(design.name, design.formats.high, taken=tuple(prefix + each for each in chain_names()[0]))
    for wire in design.wiring.wires:
        alone = [Types(design.name, design.formats.high) for _ in range(2)]
        first = next(other for other in design.wiring.wires if other.record is wire.record)
        for each, giver in zip(alone, (first.giver, wire.giver), strict=True):
            each.declare(wire.record, prefix, _sizes(design, giver))
        if alone[0].lines != alone[1].lines:
            raise UserError(f"chain: {first.giver.name} and {wire.giver.name} give {wire.record.__name__} in two sizes")
        types.declare(wire.record, prefix, _sizes(design, wire.giver))
    for link in design.wiring.links:
        for _, _, kind in side_ports(link.stage):
            types.declare(innermost(kind), prefix, _sizes(design, link))
    return types


def _printed(design: ChainDesign, link: Link, program: Any, ports: Types, taken: set[str]) -> Printed:
    stage, prefix, sizes = link.stage, f"{design.name}_{link.name}_", _sizes(design, link)
    types = replace(ports, names=dict(ports.names), lines=[])
    types.declare(stage.state, prefix, sizes, "state")
    names: dict[Any, str] = {}
    for role, function in stage.functions.items():
        names.setdefault(
            function, prefix + "on_" * (role in stage.controls) + "read_" * (role in stage.telemetry) + role
        )
    hot, cold, volatile = ({stage.functions.get(role) for role in roles} for roles in (_HOT, _COLD, stage.telemetry))
    return Printed(link, types, Unit(program, names, types, sizes, taken, hot=hot, cold=cold, volatile=volatile), names)


def _stage_files(design: ChainDesign, target: Target, stage: Printed) -> Files:
    link, stem = stage.link, f"{design.name}_{stage.link.name}"
    file = design.spec.files.get(link.name)
    about = (sys.modules[link.stage.functions["run"].__module__].__doc__ or f"The stage {link.name}.").strip()
    job, _, more = about.partition("\n\n")
    aliases = {record.__name__: alias for record, alias in stage.types.names.items()}
    own_c = file.c_text if file else None
    tuned, kernels = replacements(design, target, stage.unit, stem=stem, aliases=aliases)
    text = render(
        "library/stage.c.j2",
        design,
        target,
        stage=stage,
        job=job,
        more=more,
        own_c=own_c and f"{stem}_own.h",
        aliases=aliases,
        tuned=tuned,
    )
    return {f"{stem}.c": text} | kernels | ({f"{stem}_own.h": own_c} if own_c else {})


class _Chain:
    """The lines of NAME.h and NAME.c that call the stages."""

    def __init__(self, design: ChainDesign, stages: dict[Link, Printed]) -> None:
        self.design, self.stages, self.wiring = design, stages, design.wiring

    @property
    def halves(self) -> bool:
        """Whether `process` comes in two halves too. Their blocks may span a tick, so no stage may need one."""
        plain = all(
            link.place == "bands" and not {"tick", "prepare"} & set(link.stage.functions) for link in self.stages
        )
        return plain and self.design.inputs == 1 and not self.design.highpass_shift and not self.design.scaling

    @property
    def rescales(self) -> bool:
        """Whether scaled subbands meet a stage that needs the true scale."""
        return 0 < self.design.scaled_steps < len(self.wiring.steps["bands"])

    def steps(self, place: Place) -> list[str]:
        calls = [list(self._calls(step.link, step.role)) for step in self.wiring.steps[place]]
        if place == "bands" and self.rescales:
            calls.insert(
                self.design.scaled_steps, [f"at_true_scale(&subbands[{n}]);" for n in range(self.design.inputs)]
            )
        return [call for each in calls for call in each]

    def calls(self, role: str, *given: str) -> list[str]:
        return [call for link in self.stages for call in self._calls(link, role, *given)]

    def _states(self, link: Link) -> list[str]:
        return [f"state->{link.name}" + f"[{index}]" * link.stage.each_channel for index in range(link.instances)]

    def _calls(self, link: Link, role: str, *given: str) -> Iterator[str]:
        if not (function := self.stages[link].function(role)):
            return
        for index, state in enumerate(self._states(link)):
            ports = [] if given else link.stage.ports(role).items()
            arguments = [self._port(link, port_of(name, kind), kind, index) for name, kind in ports]
            yield f"{function}({', '.join([f'&{state}', *arguments, *given])});"

    def _port(self, link: Link, port: str, kind: Any, index: int) -> str:
        blocks = "audio" if innermost(kind) is Audio else "subbands"
        if port == "references":
            return f"&{blocks}[{self.design.spec.microphones}]" if self.design.spec.references else "NULL"
        if port != "channels":
            if not (wire := link.wires.get(port)):
                return "NULL"
            blocks = "state->" * wire.kept + wire.name
        return blocks if isinstance(kind, View) else f"&{blocks}[{index}]"

    def parameters(self, control: Public) -> list[str]:
        return list(map(member_name, control.links[0].stage.ports(control.own_name))) if control.links else []

    def control_calls(self, control: Public) -> list[str]:
        given = self.parameters(control)
        return [call for link in control.links for call in self._calls(link, control.own_name, *given)]

    def control_comment(self, control: Public) -> list[str]:
        docs = [
            _WHOLE_CHAIN.get(control.name),
            *(_doc(link.stage.functions[control.own_name]) for link in control.links),
        ]
        text = " ".join(dict.fromkeys(filter(None, docs[:1] if control.name == "flush" else docs)))
        if control.name != "flush" and self._any_time(control):
            text = f"Any time. {text}"
        macros = (
            {name.removeprefix(f"{control.links[0].name.upper()}_"): name for name in self.design.public_defines()}
            if control.links
            else {}
        )
        text = re.sub(r"NAME_(\w+)", lambda found: f"{self.design.name.upper()}_{macros.get(found[1], found[1])}", text)
        return comment(text) if text else []

    def _any_time(self, control: Public) -> bool:
        """Whether it only stores into members that are declared for that."""
        programs = ((self.stages[link].unit.program, link.stage.functions[control.own_name]) for link in control.links)
        for checked in (program.check(function) for program, function in programs):
            stored = (each for each in checked.facts if isinstance(getattr(each, "ctx", None), ast.Store))
            members = [checked.facts[each].member for each in stored if not isinstance(each, ast.Name)]
            if any(fact.writes for fact in checked.facts.values()) or not all(m and m.member.volatile for m in members):
                return False
        return True

    def counters(self) -> list[str]:
        own = [f"{state}.saturations" for link in self.stages for state in self._states(link)]
        highpass = ["state->highpass_saturations"] * bool(self.design.highpass_shift)
        return [*highpass, "state->analysis.saturations", *own, "state->synthesis.saturations"]

    def status_members(self) -> Iterator[str]:
        for each in self.design.public_telemetry():
            stage, function = each.links[0].stage, each.links[0].stage.functions.get(each.own_name)
            program = self.stages[each.links[0]].unit.program
            kind = program.check(function).result if function else fields(stage.state)[each.own_name].type
            assert isinstance(kind, Width)
            line = f"    {'uint32_t' if U32.holds(kind) else 'int32_t'} {member_name(each.name)};"
            yield from commented(line, _doc(function) if function else doc_of(stage.state, each.own_name))

    def status_values(self) -> Iterator[tuple[str, str]]:
        for each in self.design.public_telemetry():
            link, function = each.links[0], each.links[0].stage.functions.get(each.own_name)
            state = self._states(link)[0]
            value = (
                f"{self.stages[link].names[function]}(&{state})"
                if function
                else f"{state}.{member_name(each.own_name)}"
            )
            yield member_name(each.name), value


def _doc(function: Any) -> str | None:
    return ast.get_docstring(definition(function).node)
