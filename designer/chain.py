"""A design of one filter bank and a chain of stages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any, ClassVar

from pydantic import SerializeAsAny

from ..core.cache import digest, once_for_each
from ..core.language.functions import constants_of
from ..core.language.records import Constants, Sizes
from ..core.signals import Call, Control, Part, Signal
from .banks.choice import BankedDesign, Wish, design_filterbank, estimates, lengthened_lead
from .banks.fft import FftBank
from .banks.grid import Grid, GridBand
from .design import TICK, rule_in
from .formats import Formats
from .lock import Lock
from .pipelines import CHAIN
from .scaling import Scaling
from .spec.bank import BankedSpec
from .spec.chain import ChainSpec
from .spec.chain import spec_model as spec_model
from .spec.common import Table
from .stage import WHOLE_CHAIN
from .stage_file import blaming
from .stages import bypass
from .state import Leaf, leaves
from .wiring import Link, Wire, Wiring

_TRIED = (0, -1, 1 << 20, 1)
"""The arguments that a control is exercised with, unless its stage knows better."""

_STAGE_WORK = 100
"""The instructions for each subband sample that any stage but `gains` is taken to cost, when the bank is chosen."""


@dataclass(frozen=True)
class Public:
    """A control, a telemetry member or a macro. It has its stage's name in front if another stage has one too."""

    name: str
    own_name: str
    links: tuple[Link, ...]


class ChainDesign(BankedDesign):
    stem: ClassVar[str] = CHAIN

    spec: ChainSpec
    highpass_shift: int | None
    scaling: Scaling | None = None
    plans: dict[str, SerializeAsAny[Constants]]

    @property
    def wiring(self) -> Wiring:
        return self.spec.wiring()

    def has(self, stage: str) -> bool:
        return stage in self.spec.stages

    def plan(self, stage: str) -> Any:
        return self.plans[stage]

    def grid(self, link: Link) -> Grid:
        rate = self.sample_rate
        bands = (
            GridBand(band.low_hz, band.high_hz, band.decimation, rate / band.decimation) for band in self.bank.bands
        )
        channels = link.channels // link.instances
        linked, wait = frozenset(link.linked), self.bank.lead
        lookahead = _lookahead(self.spec, link.name)
        scaled = {step.link for step in self.wiring.steps["bands"][: self.scaled_steps]}
        shared = {wire for other in scaled - {link} for wire in other.wires.values()}
        sides = frozenset(name for name, wire in link.wires.items() if wire in shared)
        place = linked, wait, lookahead, link in scaled, sides
        return Grid(rate, tuple(bands), self.formats, channels, self.spec.references, *place)

    @property
    @once_for_each
    def run_frames(self) -> int:
        """A shorter run needs less stack and history, and more work. One stage that needs whole ticks rules it out."""
        links = [link for link in self.wiring.links if not link.covers]
        wanted = [link.stage.run_frames(self.grid(link)) for link in links if link.stage.run_frames]
        return min(wanted) if isinstance(self.bank, FftBank) and len(wanted) == len(links) else TICK

    @property
    def scaled_steps(self) -> int:
        return self.scaling.steps if self.scaling else 0

    def sizes(self, link: Link) -> Sizes:
        return Sizes(**dict(self.plans[link.name]), **self.grid(link).settings())

    @once_for_each
    def leaves(self) -> list[tuple[Link | Wire, Leaf]]:
        """The stages' state, and the side signals that are kept, with the names that they have in the whole chain."""
        return _leaves(self)

    @once_for_each
    def signals(self) -> tuple[Signal, ...]:
        def at(place: str) -> Iterator[Signal]:
            return (leaf.signal for owner, leaf in self.leaves() if _link_of(owner).place == place)

        offsets = Signal("offsets", "highpass", self.formats.sum_ctype, [Part("state->offsets[i]", self.inputs)])
        counter = Signal("highpass_saturations", "highpass", "uint32_t", [Part("state->highpass_saturations")])
        last = [link.name for link in self.wiring.links if link.place == "bands" and not link.covers] or ["analysis"]
        return (
            *((offsets, counter) if self.highpass_shift else ()),
            *at("input"),
            *(self.scaling.analysis_signals() if self.scaling else ()),
            *self.bank.analysis_signals(self.formats, self.run_frames),
            *at("bands"),
            *self.bank.synthesis_signals(self.formats, fed_by=last[-1]),
            *(self.scaling.synthesis_signals(self.bank.outputs) if self.scaling else ()),
            *at("output"),
        )

    @once_for_each
    def public_controls(self) -> list[Public]:
        links = self.wiring.links
        whole = [
            Public(name, name, tuple(each for each in links if name in each.stage.controls)) for name in WHOLE_CHAIN
        ]
        own = _public((link, name) for link in links for name in link.stage.controls if name not in WHOLE_CHAIN)
        flush = Public("flush", "flush", tuple(link for link in links if "flush" in link.stage.functions))
        return [*(control for control in whole if control.links), *own, flush]

    def public_telemetry(self) -> list[Public]:
        return _public((link, name) for link in self.wiring.links for name in link.stage.telemetry)

    def public_defines(self) -> dict[str, int]:
        values = {link: link.stage.defines(self.sizes(link)) for link in self.wiring.links}
        found = _public((link, name) for link in values for name in values[link])
        return {each.name.upper(): values[each.links[0]][each.own_name] for each in found}

    @once_for_each
    def controls(self) -> tuple[Control, ...]:
        return tuple(
            Control(each.name, tuple(each.links[0].stage.ports(each.own_name)) if each.links else ())
            for each in self.public_controls()
        )

    def exercise(self) -> tuple[Call, ...]:
        controls = self.public_controls()
        calls = [Call(each.name, (on,)) for each in controls if each.name in WHOLE_CHAIN for on in (1, 0)]
        calls.append(Call("flush"))
        for link in self.wiring.links:
            names = {each.own_name: each.name for each in controls if link in each.links}
            own = [name for name in link.stage.controls if name not in WHOLE_CHAIN]
            tried = (Call(name, (value,) * len(link.stage.ports(name))) for name in own for value in _TRIED)
            asked = link.stage.exercise(self.sizes(link)) if link.stage.exercise else tried
            calls += [replace(call, control=names[call.control]) for call in asked]
        return tuple(calls)

    def telemetry(self) -> tuple[str, ...]:
        return ("saturations", *(each.name for each in self.public_telemetry()))

    def job_periods(self) -> dict[str, tuple[int, ...]]:
        return {
            leaf.signal.name: tuple(leaf.member.period(self.sizes(_link_of(owner))))
            for owner, leaf in self.leaves()
            if leaf.member.period and leaf.signal.size == len(self.bank.bands)
        }

    def rules(self) -> dict[str, str]:
        stages = {link.name: _rule(self.spec, link) for link in self.wiring.links}
        return {"bank": rule_in("simulator/banks")} | stages

    def constants(self) -> dict[str, dict[str, int]]:
        return {link.name: _constants(link.stage) for link in self.wiring.links}

    def layout(self) -> object:
        return self.bank.layout()

    def saved_names(self) -> tuple[str, list[str]]:
        saved = [(owner.name, leaf.path[-1]) for owner, leaf in self.leaves() if leaf.signal.saved]
        return "+".join(dict.fromkeys(owner for owner, _ in saved)), [name for _, name in saved]

    @once_for_each
    def former(self) -> "ChainDesign | None":
        (name, stage), *others = self.spec.stages.items()
        if others or not (changes := stage.former(getattr(self.spec, name))):
            return None
        table = self.spec.model_dump()
        table[name] |= changes
        return _around(spec_model(table, None).model_validate(table), self.bank, {})

    def summary(self) -> dict[str, Any]:
        stages, bank = self.spec.stages, self.bank.summary()
        figures = {
            link: link.stage.summary(getattr(self.spec, link.name), self.plans[link.name], self.grid(link))
            for link in self.wiring.links
            if link.name in stages
        }
        summary: dict[str, Any] = {"chain": ", ".join(stages)}
        for each in _public((link, name) for link in figures for name in figures[link]):
            if isinstance(value := figures[each.links[0]][each.own_name], list):
                for row, cell in zip(bank["bands"], value, strict=True):
                    row[each.name.replace("band_", "", 1)] = cell
            else:
                summary[each.name] = value
        costs = {f"estimated_{name}_instructions": cost for name, cost in estimates(_wish(self.spec)).items()}
        return summary | {"structure": bank["structure"]} | costs | bank

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's classes cannot be imported by name, so the plans travel as JSON."""
        return _unpickled, (self.spec, self.tables(), self.defaults)


def design(spec: ChainSpec) -> ChainDesign:
    bank = design_filterbank(_wish(spec))
    return _around(spec, bank.model_copy(update={"input_delays": _input_delays(spec)[1]}), {})


def _references_apart(spec: ChainSpec) -> bool:
    return {stage.reference_prototype for stage in spec.stages.values()} - {"either"} == {"own"}


def _wish(spec: ChainSpec) -> Wish:
    counted = tuple(delay + sum(_lookahead(spec, name) for name in spec.stages) for delay in _input_delays(spec)[0])
    work = _STAGE_WORK * len(spec.stages.keys() - {"gains"})
    formats, outputs = Formats.of(spec.precision), spec.wiring().synthesised
    return Wish(spec.bank, spec.sample_rate, formats, counted, outputs, spec.target, work, _references_apart(spec))


def thaw(spec: ChainSpec, lock: Lock) -> ChainDesign | None:
    """The spec's design in the lock file's bank, if that is the bank that it asks for. A stage keeps its stored
    constants for as long as the chain, its keys and its code are the same."""
    asked = BankedSpec.model_validate({key: lock.spec[key] for key in BankedSpec.model_fields if key in lock.spec})
    bank, formats = lock.tables["bank"], Formats.of(spec.precision)
    if (asked.sample_rate, asked.bank, asked.precision) != (spec.sample_rate, spec.bank, spec.precision):
        return None
    if (bank["outputs"], Formats(**lock.tables["formats"])) != (spec.wiring().synthesised, formats):
        return None
    if bank.get("reference_analysis") and not _references_apart(spec):
        return None
    # The first release had no FFT, and so no longer lead for the bands that one can compute.
    if tuple(bank["input_delays"]) not in (_input_delays(spec)[1], _input_delays(spec, lengthened=False)[1]):
        return None
    now = spec.model_dump(mode="json")
    same_chain = all(lock.spec.get(key) == now[key] for key in ("chain", "microphones", "references"))
    kept = {
        link.name: lock.tables["plans"][link.name]
        for link in spec.wiring().links
        if same_chain and link.name in spec.stages and lock.rules.get(link.name) == _rule(spec, link)
        if lock.spec[link.name] == now[link.name]
    }
    thawed = _around(spec, bank, kept)
    for name, count in lock.tables.get("weights", {}).items():
        # Format 1 left its spec out of its hash, so the tails are all that can show an edit.
        then = (thawed.former() or thawed).leaves()
        stored = (leaf.signal.size // 2 for owner, leaf in then if (owner.name, leaf.path) == (name, ("weights",)))
        keys = getattr(spec, name, None)
        if keys and keys == keys.model_validate(lock.spec[name]) and next(stored, count) != count:
            raise lock.damaged("its spec does not match its tables")
    return thawed


def _input_delays(spec: ChainSpec, *, lengthened: bool = True) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Those that count against a latency limit, and the whole ones."""
    waits = [stage.microphone_delay(getattr(spec, name), spec.sample_rate) for name, stage in spec.stages.items()]
    lead, more = (max(each) for each in zip(*waits, strict=True))
    if lengthened:
        lead = lengthened_lead(spec.bank, spec.sample_rate, lead)
    references = (0,) * spec.references
    return (lead,) * spec.microphones + references, (lead + more,) * spec.microphones + references


def _lookahead(spec: ChainSpec, name: str) -> int:
    if name not in spec.stages:
        return 0
    limit = spec.bank.max_latency_ms if spec.bank.fft_size(spec.sample_rate) else None
    return int(spec.stages[name].lookahead_ms(getattr(spec, name), limit) * spec.sample_rate / 1000)


def _scaled_steps(spec: ChainSpec) -> int:
    """Those in the bands before the first that needs the true scale, unless they are only a fade's."""
    wiring = spec.wiring()
    able = {link for link in wiring.links if link.covers or link.stage.takes_scaled(getattr(spec, link.name))}
    # A side signal has one scale for all its takers.
    true = {wire for link in wiring.links if link not in able for wire in link.wires.values()}
    able -= {link for link in able for wire in link.wires.values() if wire in true and wire.giver is not link}
    first = list(takewhile(able.__contains__, (step.link for step in wiring.steps["bands"])))
    return 0 if all(link.covers for link in first) else len(first)


def _around(spec: ChainSpec, bank: Any, stored: Table) -> ChainDesign:
    shifts = [stage.highpass_shift(spec.sample_rate) for stage in spec.stages.values() if stage.highpass_shift]
    chain = ChainDesign(
        spec=spec,
        formats=Formats.of(spec.precision),
        inputs=spec.microphones + spec.references,
        outputs=spec.wiring().outputs,
        latency=0,
        bank=bank,
        highpass_shift=min(shifts, default=None),
        plans={},
    )
    scaling = Scaling.of(chain.bank, chain.formats, _scaled_steps(spec), spec.microphones)
    chain = chain.model_copy(update={"scaling": scaling})
    latencies: dict[Link, int] = {}
    for link in chain.wiring.links:
        if link.covers:
            chain.plans[link.name] = bypass.Plan(
                latency=sum(latencies[each] for each in link.covers),
                group=len(chain.bank.bands) if chain.grid(link).common_decimation else 1,
                rescales=chain.grid(link).scaled and not chain.grid(link.covers[-1]).scaled,
            )
        elif link.name in spec.files:
            with blaming(spec.files[link.name].path):
                latencies[link] = _plan(chain, link, stored.get(link.name))
                list(_own_leaves(chain, link))
        else:
            latencies[link] = _plan(chain, link, stored.get(link.name))
    latency = chain.bank.latency + chain.bank.input_delays[0] + sum(latencies.values())
    return chain.model_copy(update={"latency": latency})


def _plan(chain: ChainDesign, link: Link, stored: Table | None) -> int:
    """Adds a stage's constants to the design, and returns its latency."""
    stage = link.stage
    if stored is None:
        chain.plans[link.name] = stage.design(getattr(chain.spec, link.name), chain.grid(link))
    else:
        chain.plans[link.name] = stage.plan_type.model_validate(stored)
    if (latency := stage.latency(chain.sizes(link))) > chain.grid(link).lookahead and stage.in_bands:
        link.refuse("has a latency, which only a stage that works on Audio may have")
    return latency


def _rule(spec: ChainSpec, link: Link) -> str:
    own_c = spec.files[link.name].c_text if link.name in spec.files else None
    return digest([link.stage.rule, own_c]) if own_c else link.stage.rule


@cache
def _constants(stage: Any) -> dict[str, int]:
    return constants_of(stage.functions.values())


def _unpickled(spec: ChainSpec, tables: Table, defaults: Table) -> ChainDesign:
    return _around(spec, tables["bank"], tables["plans"]).model_copy(update={"defaults": defaults})


def _public(named: Iterable[tuple[Link, str]]) -> list[Public]:
    pairs = list(named)
    uses = Counter(name for _, name in pairs)
    return [Public(name if uses[name] == 1 else f"{link.name}_{name}", name, (link,)) for link, name in pairs]


def _link_of(owner: Link | Wire) -> Link:
    return owner.giver if isinstance(owner, Wire) else owner


def _own_leaves(chain: ChainDesign, link: Link) -> Iterator[tuple[Link | Wire, Leaf]]:
    owners: list[tuple[Link | Wire, type, int]] = [(link, link.stage.state, link.instances)]
    owners += [(wire, wire.record, link.channels) for wire in link.wires.values() if wire.kept and wire.giver is link]
    for owner, record, count in owners:
        arrayed = isinstance(owner, Wire) or link.stage.each_channel
        places = [(f"state->{owner.name}" + f"[{index}]" * arrayed, None) for index in range(count)]
        yield from ((owner, leaf) for leaf in leaves(record, places, link.name, chain.sizes(link), chain.formats))


def _leaves(chain: ChainDesign) -> list[tuple[Link | Wire, Leaf]]:
    found = [each for link in chain.wiring.links for each in _own_leaves(chain, link)]
    bank = (*chain.bank.analysis_signals(chain.formats), *chain.bank.synthesis_signals(chain.formats, ""))
    uses = Counter(
        [*(leaf.signal.name for _, leaf in found), *(signal.name for signal in bank), "offsets", "saturations"]
    )
    twins = Counter((owner, leaf.signal.name) for owner, leaf in found)

    def named(owner: Link | Wire, leaf: Leaf) -> str:
        name = leaf.signal.name
        return name if uses[name] == 1 else "_".join([owner.name, *(leaf.path if twins[owner, name] > 1 else [name])])

    return [(owner, replace(leaf, signal=replace(leaf.signal, name=named(owner, leaf)))) for owner, leaf in found]
