"""The search for the costliest call."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil, gcd

import numpy as np

from ...core.engine import Array
from ...designer.banks.choice import BankedDesign
from ...designer.chain import ChainDesign
from ...designer.design import TICK
from ..emulators.counting import Cost
from ..emulators.engine import EmulatorEngine

Schedule = dict[str, Array]

_WAITS = ("analysis_wait", "synthesis_wait")


@dataclass
class Worst:
    """The greatest of each figure, which need not stem from one call."""

    call: Cost | None = None
    start: tuple[bytes, Array] | None = None
    """The state before that call, and its input."""
    cycles: int = 0
    stack_bytes: int = 0

    def measure(self, engine: EmulatorEngine, block: Array) -> Cost:
        state, cost = engine.snapshot(), engine.measure(block)
        self.take(Worst(cost, (state, block), cost.cycles or 0, cost.stack_bytes))
        return cost

    def take(self, other: "Worst") -> None:
        if other.call and (self.call is None or other.call.instructions > self.call.instructions):
            self.call, self.start = other.call, other.start
        self.cycles = max(self.cycles, other.cycles)
        self.stack_bytes = max(self.stack_bytes, other.stack_bytes)


def whole_calls(samples: Array, frames: int) -> Iterator[Array]:
    return (samples[start : start + frames] for start in range(0, len(samples) - frames + 1, frames))


def search(engine: EmulatorEngine, samples: Array, frames: int, worst: Worst, *, every_phase: bool) -> Iterator[Cost]:
    """Goes on through `samples`, and notes each call in `worst` as if it met the bands at their worst phases. Yields
    each call's cost at the phases that it really met.

    The schedule repeats only after the least common multiple of its periods, which can be years. But a band's
    cost depends on its own phase alone, so phases are set by hand: first all to the earliest, where each band has the
    most samples, and then, in the costliest calls with and without a tick, each in turn to every other that can occur.
    """
    design = engine.design
    if not isinstance(design, BankedDesign):
        for block in whole_calls(samples, frames):
            yield worst.measure(engine, block)
        return
    # A band whose decimation shares a factor with the tick is tied to the clock, and kernels rely on that.
    ties = np.gcd(design.bank.periods, TICK)

    def attempt(state: bytes, block: Array, trial: Schedule) -> int:
        engine.rewind(state)
        engine.set_signals(trial)
        return worst.measure(engine, block).instructions

    clock = int(engine.signals()["clock"][0])
    costliest: dict[int, tuple[int, bytes, Array, Schedule]] = {}
    for block in whole_calls(samples, frames):
        earliest = dict.fromkeys(_WAITS, -clock % ties)
        ticks, clock = divmod(clock + frames, TICK)
        state = engine.snapshot()
        count = attempt(state, block, earliest)
        if ticks not in costliest or count > costliest[ticks][0]:
            costliest[ticks] = count, state, block, earliest
        engine.rewind(state)
        yield worst.measure(engine, block)
    jobs = design.job_periods()
    for _, state, block, earliest in costliest.values() if every_phase else ():
        engine.rewind(state)
        schedule = earliest | {name: values for name, values in engine.signals().items() if name in jobs}
        for wheel in _wheels(design, jobs):
            schedule = max(wheel.positions(schedule), key=partial(attempt, state, block))


def search_onsets(engine: EmulatorEngine, samples: Array, frames: int, worst: Worst) -> None:
    """Notes the calls in which loud sound follows quiet, all through a tick. The exponents then fall, and all that
    is stored at them is shifted."""
    design = engine.design
    if not (isinstance(design, ChainDesign) and (scaling := design.scaling)):
        return
    step, most = design.bank.periods[0], scaling.groups[-1].most
    quiet = np.resize(samples >> 9, (TICK * ceil(step / TICK), design.inputs))
    for _ in range(most + 1):
        engine.set_signals({"quiet_frames": np.full(len(scaling.groups), scaling.hold_frames - 1)})
        engine.process(quiet)
    loud = np.random.default_rng(0).integers(
        -1 << 14, 1 << 14, (min(design.bank.input_delays[0], TICK) + most * step + frames, design.inputs)
    )
    state = engine.snapshot()
    for start in range(0, TICK, max(frames, TICK // 8)):
        engine.rewind(state)
        engine.process(quiet[:start])
        deque(search(engine, loud.astype(samples.dtype), frames, worst, every_phase=False), maxlen=0)


@dataclass(frozen=True)
class _Wheel:
    """The counters of some bands, which keep step with each other and drift against all others."""

    signals: tuple[str, ...]
    bands: list[int]
    period: int
    stride: int

    def positions(self, schedule: Schedule) -> Iterator[Schedule]:
        for turn in range(0, self.period, self.stride):
            turned = {name: schedule[name].copy() for name in self.signals}
            for values in turned.values():
                values[self.bands] = (values[self.bands] + turn) % self.period
            yield schedule | turned


def _wheels(design: BankedDesign, jobs: dict[str, tuple[int, ...]]) -> Iterator[_Wheel]:
    decimations = [band.decimation for band in design.bank.bands]
    for name, periods in jobs.items():
        rhythms = list(zip(decimations, periods, strict=True))
        for decimation, period in sorted(set(rhythms)):
            bands = [band for band, rhythm in enumerate(rhythms) if rhythm == (decimation, period)]
            # A job whose cycle shares a factor with the tick can meet it in only some of its phases.
            stride = gcd(decimation * period, TICK) // gcd(decimation, TICK)
            yield _Wheel((name,), bands, period, stride)
    for decimation in sorted(set(design.bank.periods)):
        bands = [band for band, own in enumerate(design.bank.periods) if own == decimation]
        yield _Wheel(_WAITS, bands, decimation, gcd(decimation, TICK))
