"""What a design costs on a target: instructions, cycles, RAM and flash."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...codegen.library import Files, library
from ...codegen.targets import Target
from ...codegen.toolchain.compiler import ZIG, Toolchain
from ...core.engine import Array
from ...core.errors import UserError
from ...core.progress import Progress, quiet
from ...designer.design import TICK, Design
from ..emulators.counting import Cost
from ..emulators.engine import LONGEST_CALL, EmulatorEngine
from ..emulators.image import link
from ..emulators.timing import TIMINGS
from .budget import Check, Figure, check_budget, per_second
from .stages import Stages
from .worst import Worst, search, search_onsets, whole_calls

_MOST_CALLS = 2048  # of each pass, since a short call takes longer to set up than to run


@dataclass(frozen=True)
class Spread:
    """Over all calls, and in the worst."""

    mean: float
    worst: float


@dataclass(frozen=True)
class Profile:
    name: str
    target: str
    compiler: str
    kernels: str
    """The best set that is in the image."""
    emulator: str
    frames: int
    samples: int
    """That the means are taken over."""
    instructions_per_sample: Spread
    mips: Spread
    cycles_per_sample: Spread | None
    """An estimate, where the core has a table of timings."""
    mhz: Spread | None
    stages: dict[str, Spread]
    """Instructions per sample."""
    functions: dict[str, float]
    """Mean instructions per sample of each function that was not inlined, without its callees."""
    state_bytes: int
    stack_bytes: int
    ram_bytes: int
    flash_bytes: int
    latency_ms: float
    basis: dict[str, str]
    """For each kind of figure, whether it was measured or estimated, and on what."""
    budget: list[Check]
    passed: bool
    worst_call: tuple[dict[str, Array], Array] = field(repr=False, compare=False)
    """The signals before it and its input, so that a board can make it too."""


@dataclass
class Count:
    """Totals over some calls."""

    samples: int = 0
    cycles: int = 0
    executed: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    functions: Counter[str] = field(default_factory=Counter)
    worst: Worst = field(default_factory=Worst)

    def __iadd__(self, other: "Count") -> Self:
        self.samples += other.samples
        self.cycles += other.cycles
        self.executed = self.executed + other.executed
        self.functions.update(other.functions)
        self.worst.take(other.worst)
        return self

    def add(self, costs: Iterable[Cost], frames: int) -> None:
        for cost in costs:
            self += Count(frames, cost.cycles or 0, cost.executed, cost.by_function)


def count_audio(design: Design, target: Target, samples: Array, toolchain: Toolchain, frames: int | None) -> Count:
    """From a fresh start, with each call also tried where the bands have the most samples."""
    frames, count = _checked(design, samples, frames), Count()
    with EmulatorEngine(design, target, toolchain, counting=True) as engine:
        count.add(search(engine, _fitted(samples, frames), frames, count.worst, every_phase=False), frames)
    return count


def profile(
    design: Design,
    target: Target,
    samples: Array,
    toolchain: Toolchain = ZIG,
    frames: int | None = None,
    *,
    hard_samples: Array | None = None,
    every_phase: bool = True,
    counts: Sequence[Count] = (),
    progress: Progress = quiet,
) -> Profile:
    """The means are over `samples`. The worst call is sought there, and then with the controls on their costliest
    path in `hard_samples`, or in the start of `samples`. Without `every_phase` it is quicker, and may be a little low.

    `counts`, of other audio, give the means instead, and can only raise the worst call.
    """
    frames = _checked(design, samples, frames)
    hard_samples = samples[: 8 * TICK] if hard_samples is None else hard_samples
    progress("compiling", 0)
    sources = library(design, target)
    with EmulatorEngine(design, target, toolchain, sources, counting=True) as engine:
        stages, worst = Stages(design, engine.machine.image), Worst()
        progress("counting instructions", 0.2)
        own = Count()
        own.add((worst.measure(engine, block) for block in whole_calls(_fitted(samples, frames), frames)), frames)
        progress("looking for the worst call", 0.5)
        for call in design.exercise():
            engine.control(call.control, *call.arguments)
        deque(search(engine, _fitted(hard_samples, frames), frames, worst, every_phase=every_phase), maxlen=0)
        search_onsets(engine, hard_samples, frames, worst)
        mean = Count(worst=worst)
        for each in counts or [own]:
            mean += each
        assert worst.call and worst.start
        engine.rewind(worst.start[0])
        worst_call = engine.signals(), worst.start[1]
    count, cycles, functions = mean.samples, mean.cycles, mean.functions

    def rate(spread: Spread) -> Spread:
        return Spread(per_second(design, spread.mean, 1), per_second(design, spread.worst, 1))

    instructions = Spread(functions.total() / count, worst.call.instructions / frames)
    estimate = Spread(cycles / count, worst.cycles / frames) if cycles else None
    in_worst = stages.split(worst.call.executed)
    ram_bytes, flash_bytes = engine.state_bytes + worst.stack_bytes, _flash_bytes(design, target, toolchain, sources)
    basis = _basis(target, engine.machine.description, estimated=estimate is not None)
    budget = check_budget(
        design,
        mips=Figure(rate(instructions).worst, basis["instructions"]),
        mhz=Figure(rate(estimate).worst if estimate else None, basis["cycles"]),
        ram_bytes=Figure(ram_bytes, basis["ram"]),
        flash_bytes=Figure(flash_bytes, basis["flash"]),
    )
    return Profile(
        name=design.name,
        target=target.name,
        compiler=toolchain.description,
        kernels=engine.kernels,
        emulator=engine.machine.description,
        frames=frames,
        samples=count,
        instructions_per_sample=instructions,
        mips=rate(instructions),
        cycles_per_sample=estimate,
        mhz=rate(estimate) if estimate else None,
        stages={
            stage: Spread(total / count, in_worst[stage] / frames)
            for stage, total in stages.split(mean.executed).items()
            if total or in_worst[stage]
        },
        functions={function: total / count for function, total in functions.most_common()},
        state_bytes=engine.state_bytes,
        stack_bytes=worst.stack_bytes,
        ram_bytes=ram_bytes,
        flash_bytes=flash_bytes,
        latency_ms=design.latency_ms,
        basis=basis,
        budget=budget,
        passed=all(check.passed for check in budget),
        worst_call=worst_call,
    )


def _checked(design: Design, samples: Array, frames: int | None) -> int:
    frames = design.spec.budget.frames if frames is None else frames
    if not 1 <= frames <= LONGEST_CALL:
        raise UserError(f"frames must be from 1 to {LONGEST_CALL}")
    if not len(samples):
        raise UserError("there are no samples to profile on")
    return frames


def _fitted(samples: Array, frames: int) -> Array:
    """Looped to one call if it is shorter, and cut to the most calls."""
    return samples[np.arange(min(max(len(samples), frames), _MOST_CALLS * frames)) % len(samples)]


def _flash_bytes(design: Design, target: Target, toolchain: Toolchain, sources: Files) -> int:
    """Of an image that uses all of the public header, and holds no test code."""
    declaration = rf"^(?!typedef)\w[\w ]*[ *]({design.name}_\w+)[(\[]"
    public = set(re.findall(declaration, sources[f"{design.name}.h"], re.MULTILINE)) - {f"{design.name}_selftest"}
    return link(sources, target, sorted(public), toolchain).flash_bytes


def _basis(target: Target, emulator: str, estimated: bool) -> dict[str, str]:
    return {
        "instructions": f"measured on an emulated {target.title} ({emulator})",
        "cycles": f"estimated from {TIMINGS[target.name].source}, with no wait states"
        if estimated
        else f"not estimated for {target.title}, so a limit in cycles is not checked: set mips, or use `hil`",
        "ram": "measured: the size of the state, and the deepest stack of any call",
        "flash": "measured in a linked image: code, tables and helpers, without the self-test",
    }
