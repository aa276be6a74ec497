"""Each stage's own arithmetic error: float is made to start from the simulator's state, weights and stage inputs.

Left to themselves, adaptive filters in float and in integers drift apart without either being wrong.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...core.engine import Array
from ...core.signals import Signal
from ...designer.banks.choice import BankedDesign
from ...designer.design import TICK, Design
from ...simulator.banks.schedule import Subbands
from ...simulator.engines import open_float, open_sim
from ..scenes.hooks import hook
from .tally import Tally

BLOCK = 32 * TICK
"""Frames between one hand-over of the state and the next."""
STEP = 2 * TICK
"""Frames over which both models adapt from the same state, to compare the state that they reach."""
NEAR_CLIPPING = 0.7
"""Of full scale. A filter's overshoot takes a peak above this past the rails."""


class StageMeter:
    """Runs the simulator over a stream, and fills `tally` on the way."""

    def __init__(self, design: Design) -> None:
        self.design, self.tally = design, Tally()
        self.sim = open_sim(design)
        self.sim.tap = self._observe
        self._fixed, self._float, self._converter = open_sim(design), open_float(design), open_float(design)
        self._fixed.tap = self._keep
        self._kept: deque[Any] = deque()
        self._signals = design.signals()
        self._adaptive = any(control.name == "freeze" for control in design.controls())
        self._own_bands = hook(design, "stage_bands")
        self._last_peak = 0
        if isinstance(design, BankedDesign):
            filters = (design.bank.responses(band)[0] for band in range(len(design.bank.bands)))
            self._noise_gains = [float(np.vdot(taps, taps).real) for taps in filters]

    def process(self, samples: Array) -> Array:
        """The simulator's output."""
        out = []
        for start in range(0, len(samples), BLOCK):
            block, state = samples[start : start + BLOCK], self.sim.signals()
            saturations = self.sim.telemetry()["saturations"]
            out.append(self.sim.process(block))
            errors = Tally()
            self._float.tap = partial(self._measure, errors, len(block))
            self._run_both(state, block, frozen=True)
            # A feedback network may run away on weights that, left to adapt, it would have dropped at once.
            ran_away = self._fixed.telemetry()["saturations"] > saturations == self.sim.telemetry()["saturations"]
            peak = int(np.abs(block, dtype=np.int64).max())
            loud = max(peak, self._last_peak) > NEAR_CLIPPING * self.design.formats.full_scale
            self._last_peak = peak
            if loud and self.sim.telemetry()["saturations"] > saturations:
                for sums in errors.stages.values():
                    sums.overload_error = sums.passed_error
            if not ran_away:
                self.tally += errors
            self._float.tap = self._force
            self._run_both(state, block[:STEP], frozen=False)
            self._measure_state()
        self.tally.saturations = {
            signal.stage: int(self.sim.state[signal.name].sum())
            for signal in self._signals
            if signal.name == f"{signal.stage}_saturations"
        }
        self.tally.frames += len(samples)
        self.tally.input_energy += float(np.sum(np.square(samples / self.design.formats.full_scale))) / samples.shape[1]
        return np.concatenate(out)

    def _run_both(self, state: dict[str, Array], block: Array, *, frozen: bool) -> None:
        self._fixed.set_signals(state)
        self._float.adopt(state)
        for model in (self._fixed, self._float):
            if frozen and self._adaptive:
                model.control("freeze", 1)
            model.process(block)

    def _keep(self, stage: str, output: Any) -> Any:
        # The next stage may work in place.
        values = output.true_values() if isinstance(output, Subbands) else _values(output).copy()
        self._kept.append(_with_values(output, values))
        return output

    def _force(self, stage: str, output: Any) -> Any:
        return _as_float(self._kept.popleft(), like=output)

    def _measure(self, tally: Tally, frames: int, stage: str, output: Any) -> Any:
        fixed = self._force(stage, output)
        if isinstance(output, np.ndarray):
            # That audio ends at full scale is no fault of the arithmetic. It is counted as saturation.
            output = np.clip(output, *self.design.formats.sample_bound)
        for (band, wanted), (_, got) in zip(self._bands(stage, output), self._bands(stage, fixed), strict=True):
            sums = tally.stages[stage, band]
            weight, passed = self._weights(band, getattr(output, "frames", frames) / max(wanted.shape[1], 1))
            error = weight * _energy(got - wanted) / len(wanted)
            sums.signal += weight * _energy(wanted) / len(wanted)
            sums.error += error
            sums.passed_error += passed * error
        return fixed

    def _observe(self, stage: str, output: Any) -> Any:
        formats = self.design.formats
        rail = formats.full_scale - (1 << formats.subband_dropped_bits if not isinstance(output, np.ndarray) else 1)
        for band, values in self._bands(stage, output):
            sums, sizes = self.tally.stages[stage, band], np.abs(values, dtype=np.float64)
            sums.peak = max(sums.peak, float(sizes.max(initial=0)))
            sums.saturations += int(np.count_nonzero(sizes >= rail))
        return output

    def _measure_state(self) -> None:
        state = self._fixed.signals()
        self._converter.adopt(state)
        wanted, got = self._float.signals(), self._converter.signals()
        for signal in self._signals:
            for band, span in _spans(signal):
                sums = self.tally.state[signal.name, band]
                sums.peak = max(sums.peak, float(np.abs(state[signal.name][span], dtype=np.float64).max(initial=0)))
                sums.signal += _energy(wanted[signal.name][span])
                sums.error += _energy(got[signal.name][span] - wanted[signal.name][span])

    def _bands(self, stage: str, output: Any) -> list[tuple[int | None, Array]]:
        """A stage's output as [channels, samples] for each band, or for None if it has no bands."""
        if isinstance(output, Subbands):
            return list(enumerate(np.split(output.true_values(), output.start[1:-1], axis=1)))
        if self._own_bands and len(bands := self._own_bands(self.design, stage, output)) > 1:
            return [(band, np.atleast_2d(values.T)) for band, values in enumerate(bands)]
        return [(None, np.atleast_2d(_values(output).T))]

    def _weights(self, band: int | None, decimation: float) -> tuple[float, float]:
        """What turns a sum of squares into energy at the output, where full scale is 1; and the share of a band's
        rounding noise that lies between its edges, since synthesis removes the rest."""
        unit = self.design.formats.full_scale**-2.0
        if band is None:
            return unit, 1
        unit *= 4**self.design.formats.headroom_bits
        if not isinstance(self.design, BankedDesign):
            return unit * decimation, 1
        bank = self.design.bank
        width = bank.bands[band].high_hz - bank.bands[band].low_hz
        passed = width * decimation / bank.sample_rate
        # Unequal prototypes make an analysis filter pass more or less power than its width, which synthesis undoes.
        excess = self._noise_gains[band] * 4**self.design.formats.headroom_bits / (4 * width / bank.sample_rate)
        return unit * decimation / 2 / excess, passed * excess


def _spans(signal: Signal) -> Iterator[tuple[int | None, slice]]:
    start = 0
    for part in signal.parts:
        yield part.band, slice(start, start := start + signal.size_of(part))


def _values(output: Any) -> Array:
    values: Array = output if isinstance(output, np.ndarray) else output.values
    return values


def _with_values(output: Any, values: Array) -> Any:
    return values if isinstance(output, np.ndarray) else output._replace(values=values)


def _as_float(fixed: Any, like: Any) -> Any:
    values = np.ascontiguousarray(_values(fixed), np.float64)
    return _with_values(like, values.view(np.complex128)[..., 0] if np.iscomplexobj(_values(like)) else values)


def _energy(values: Array) -> float:
    return float(np.vdot(values, values).real)
