"""A chain of stages around the filter bank, in float or bit for bit as `templates/library/chain.c.j2`.

C takes a run of up to a tick through all stages. Here a stage takes many runs before the next one does, which gives
the same, unless something goes back up the chain.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from ..core.engine import Array
from ..core.language import records
from ..designer.banks.fft import FftBank
from ..designer.chain import ChainDesign
from ..designer.design import TICK
from ..designer.weights import saved_signals
from ..designer.wiring import Link, Place, Step, Wire
from .arithmetic import COUNTER_LIMIT, count_up
from .banks import fixed, reference, scaling
from .banks.highpass import highpass, highpass_float
from .banks.schedule import Subbands
from .model import BLOCK, FixedModel, FloatModel, Model, untapped
from .runs import RunViews
from .runtime.memory import Memory, layout_of
from .stage import Port, StageFault, StageModel


class ChainModel(Model[ChainDesign]):
    def __init__(self, design: ChainDesign, *, checked: bool = False, native: bool = True) -> None:
        """Users' stages are always `checked`. Without `native`, Python itself runs the stages."""
        self._options = {"exact": self.exact, "checked": checked, "native": native}
        super().__init__(design)

    def telemetry(self) -> dict[str, int]:
        values = {"saturations": self._saturations()}
        for each in self.design.public_telemetry():
            stage = self.stages[each.links[0].name]
            value = stage.call(each.own_name)
            values[each.name] = round(stage.memory.values(each.own_name)[0] if value is None else value)
        return values

    def _saturations(self) -> int:
        own = (stage.memory.values("saturations") for stage in self.stages.values())
        others = (self.state.get(f"{name}_saturations", ()) for name in ("highpass", "analysis", "synthesis"))
        return min(int(sum(map(sum, (*own, *others)))), COUNTER_LIMIT)

    def subbands_of(self, samples: Array) -> Subbands:
        """The inputs through the highpass and the analysis alone."""
        return self.analysis(self._highpass(samples))

    def _start(self) -> None:
        design, wiring = self.design, self.design.wiring
        self._open_bank()
        self.stages = {link.name: StageModel(design, link, **self._options) for link in wiring.links}
        self._steps, self._loops, self._frames = wiring.steps, wiring.loops, 0
        self._ticking = [stage for stage in self.stages.values() if "tick" in stage.link.stage.functions]
        self._checks = any(stage.checked for stage in self.stages.values())
        runs, sizes = 1 if self._loops else BLOCK // TICK + 1, self.stages[wiring.links[0].name].sizes
        self._blocks = {
            place: self._memory(records.Subbands if place == "bands" else records.Audio, runs * design.inputs, sizes)
            for place in wiring.steps
        }
        self._views = {place: RunViews(memory, design.inputs) for place, memory in self._blocks.items()}
        self._wires = {
            wire: self._memory(wire.record, wire.giver.channels * (1 if wire.kept else runs), design.sizes(wire.giver))
            for wire in wiring.wires
        }
        for place, steps in wiring.steps.items():
            for step in steps:
                self.stages[step.link.name].connect(step.role, self._ports(step.link, place), runs)
        for owner, leaf in design.leaves():
            memory = self._wires[owner] if isinstance(owner, Wire) else self.stages[owner.name].memory
            self.state[leaf.signal.name] = memory.values(*leaf.path)
        self._call_all("init")

    def _open_bank(self) -> None:
        bank, formats = self.design.bank, self.design.formats
        if not self.exact:
            self.analysis, self.synthesis = reference.analysis(bank, self.state), reference.synthesis(bank, self.state)
        elif self.design.scaling and isinstance(bank, FftBank):
            self.analysis = scaling.Analysis(bank, formats, self.state, self.design.scaling)
            self.synthesis = scaling.Synthesis(bank, formats, self.state, self.design.scaling)
        else:
            self.analysis = fixed.analysis(bank, formats, self.state)
            self.synthesis = fixed.synthesis(bank, formats, self.state)
        if self.exact and "offsets" in self.state:
            # As wide as in the high profile, so that numba compiles only one form.
            self.state["offsets"] = self.state["offsets"].astype(np.int64)

    def _memory(self, record: type, count: int, sizes: records.Sizes) -> Memory:
        return Memory.new(record, layout_of(record, "int" if self.exact else "float"), count, sizes)

    def _ports(self, link: Link, place: Place) -> dict[str, Port]:
        spec, inputs = self.design.spec, self.design.inputs
        ports = {
            name: Port(self._wires[wire], 0 if wire.kept else wire.giver.channels, 0, link.channels)
            for name, wire in link.wires.items()
        }
        return ports | {
            "channels": Port(self._blocks[place], inputs, 0, link.channels),
            "references": Port(self._blocks[place], inputs, spec.microphones, spec.references),
        }

    def _run(self, samples: Array) -> Array:
        before = self.signals() if self._checks else {}
        try:
            out = self._in_runs(samples.copy() if self._checks else samples)
        except StageFault as fault:
            raise self._with_its_sample(fault, before, samples) from None
        self._frames += len(samples)
        return out

    def _with_its_sample(self, fault: StageFault, before: Mapping[str, Array], samples: Array) -> StageFault:
        faults, self.tap = {len(samples): fault}, untapped

        def fails(frames: int) -> bool:
            self.set_signals(before)
            try:
                self._in_runs(samples[:frames].copy())
            except StageFault as found:
                faults[frames] = found
            return frames in faults

        last = bisect_left(range(1, len(samples)), True, key=fails)
        values = ", ".join(f"{value:.0f}" for value in samples[last])
        return StageFault(f"{faults[last + 1]}, at input sample {self._frames + last} ({values})")

    def _in_runs(self, samples: Array) -> Array:
        if self.design.highpass_shift:
            samples = self._tapped("highpass", self._highpass(samples))
        elif self._steps["input"] and self.exact:
            samples = self._inside(samples)
        if not self._loops:
            return self._block(samples)
        starts = range(-int(self.state["clock"][0]), len(samples), TICK)
        return np.concatenate([self._block(samples[max(start, 0) : start + TICK]) for start in starts])

    def _block(self, samples: Array) -> Array:
        clock = int(self.state["clock"][0])
        cuts = np.array([0, *range(TICK - clock, len(samples), TICK), len(samples)])
        ticks = (clock + len(samples)) // TICK
        early = 0 if self._loops else ticks
        samples = self._in_audio("input", samples, cuts, early)
        block = self._in_bands(self._tapped("analysis", self.analysis(samples)), cuts, early)
        out = self._in_audio("output", self._tapped("synthesis", self.synthesis(block)), cuts, early)
        for stage in self._ticking if ticks > early else ():
            stage.drive("run", 0, 1)
        return out

    def _highpass(self, samples: Array) -> Array:
        shift, state = self.design.highpass_shift, self.state
        if shift and self.exact:
            clipped = highpass(state["offsets"], samples, shift, self.design.formats.sample_bits)
            state["highpass_saturations"][0] = count_up(int(state["highpass_saturations"][0]), clipped)
        elif shift:
            highpass_float(state["offsets"], samples, shift)
        return samples

    def _inside(self, samples: Array) -> Array:
        """What the analysis would do to input past the samples' range, which stages must not see either."""
        inside, counter = np.clip(samples, *self.design.formats.sample_bound), self.state["analysis_saturations"]
        counter[0] = count_up(int(counter[0]), int(np.count_nonzero(inside != samples)))
        return np.asarray(inside)

    def _in_audio(self, place: Place, samples: Array, cuts: Array, ticks: int) -> Array:
        if not self._steps[place]:
            return samples
        lines, runs = np.ascontiguousarray(samples.T, np.int64 if self.exact else np.float64), len(cuts) - 1
        self._views[place].at_audio(lines, cuts)
        for step in self._steps[place]:
            self._drive(step, lines, runs, ticks)
            if self._shows(step):
                own = lines[: step.link.outputs]
                own[:] = self._tapped(step.link.name, own.T).T
        return np.ascontiguousarray(lines[: self.design.outputs if place == "output" else None].T, samples.dtype)

    def _in_bands(self, block: Subbands, cuts: Array, ticks: int) -> Subbands:
        values, runs = np.ascontiguousarray(block.values, np.int64 if self.exact else np.complex128), len(cuts) - 1
        exponents, bands = block.exponents, len(block.decimation)
        self._views["bands"].at_subbands(values, block, cuts)
        for index, step in enumerate(self._steps["bands"]):
            if exponents is not None and index == self.design.scaled_steps:
                scaling.at_true_scale(values, exponents, bands)
            self._drive(step, values, runs, ticks)
            if self._shows(step):
                own = values[: step.link.outputs]
                own[:] = self._tapped(step.link.name, block._replace(values=own)).values
        return block._replace(values=np.ascontiguousarray(values[: self.design.bank.outputs], block.values.dtype))

    def _drive(self, step: Step, values: Array, runs: int, ticks: int) -> None:
        """An integer form that stands in for a float one may count on samples that fit their type."""
        stage = self.stages[step.link.name]
        if stage.checked and not self.exact and step.role not in step.link.stage.float_functions:
            parts = values.view(np.float64)
            np.clip(parts, *self.design.formats.sample_bound, out=parts)
        stage.drive(step.role, runs, ticks)

    def _shows(self, step: Step) -> bool:
        return self.tap is not untapped and step.role == "run" and not step.link.covers

    def _call_all(self, role: str) -> None:
        for stage in self.stages.values():
            stage.call(role)

    def _resume(self) -> None:
        self._call_all("resume")

    def _control(self, index: int, arguments: tuple[int, ...]) -> None:
        control = self.design.public_controls()[index]
        if control.name == "flush":
            self.analysis.flush()
            self.synthesis.flush()
            self.state.get("offsets", np.zeros(0))[:] = 0
        for link in control.links:
            self.stages[link.name].call(control.own_name, *arguments)


class ChainFixed(ChainModel, FixedModel[ChainDesign]):
    def _inherit(self, values: Sequence[int]) -> None:
        for stage in self.stages.values():
            for index, value in enumerate(values):
                stage.call("inherit", index, value)


class ChainFloat(ChainModel, FloatModel[ChainDesign]):
    def _inherit(self, values: Sequence[int]) -> None:
        exact = ChainFixed(self.design)
        exact._inherit(values)
        self.set_signals({signal.name: exact.state[signal.name].ravel() for signal in saved_signals(self.design)})

    def adopt(self, fixed: Mapping[str, Array]) -> None:
        super().adopt(fixed)
        if self.design.scaling:
            scaling.adopt(self.state, self.design.scaling)
        for stage in self.stages.values():
            if convert := stage.link.stage.float_functions.get("adopt"):
                convert(stage.memory.values, stage.sizes)
