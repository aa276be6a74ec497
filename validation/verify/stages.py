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
from ...simulator.model import untapped
from ..scenes.hooks import hook
from .tally import Tally

BLOCK = 32 * TICK
"""Frames between one hand-over of the state and the next."""
STEP = 2 * TICK
"""Frames over which both models adapt from the same state, to compare the state that they reach."""
NEAR_CLIPPING = 0.7
"""Of full scale. A filter's overshoot takes a peak above this past the rails."""

Outputs = dict[str, list[Any]]
"""By stage. A chain that loops gives one for each tick, so they are measured together, once a block."""


class StageMeter:
    """Runs the simulator over a stream, and fills `tally` on the way."""

    def __init__(self, design: Design) -> None:
        self.design, self.tally = design, Tally()
        self.sim = open_sim(design)
        self._fixed, self._float, self._converter = open_sim(design), open_float(design), open_float(design)
        self._fixed.tap = self._keep
        self._float.tap = self._force
        self._kept: deque[Any] = deque()
        self._wanted: Outputs = {}
        self._got: Outputs = {}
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
            out.append(self._observed(block))
            self._run_both(state, block, frozen=True)
            errors = self._errors(len(block))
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
        self._wanted, self._got = {}, {}
        self._fixed.set_signals(state)
        self._float.adopt(state)
        for model in (self._fixed, self._float):
            if frozen and self._adaptive:
                model.control("freeze", 1)
            model.process(block)

    def _keep(self, _stage: str, output: Any) -> Any:
        self._kept.append(_copy(output))
        return output

    def _force(self, stage: str, output: Any) -> Any:
        """Hands the simulator's output on in place of float's."""
        fixed = _as_float(self._kept.popleft(), like=output)
        _gather(self._wanted, stage, output)
        return _gather(self._got, stage, fixed)

    def _errors(self, frames: int) -> Tally:
        tally = Tally()
        for stage, outputs in self._wanted.items():
            if isinstance(outputs[0], np.ndarray):
                # That audio ends at full scale is no fault of the arithmetic. It is counted as saturation.
                outputs = [np.clip(each, *self.design.formats.sample_bound) for each in outputs]
            pairs = zip(self._bands(stage, outputs), self._bands(stage, self._got[stage]), strict=True)
            for (band, wanted), (_, got) in pairs:
                sums = tally.stages[stage, band]
                weight, passed = self._weights(band, frames / max(wanted.shape[1], 1))
                sums.signal = weight * _energy(wanted) / len(wanted)
                sums.error = weight * _energy(got - wanted) / len(wanted)
                sums.passed_error = passed * sums.error
        return tally

    def _observed(self, block: Array) -> Array:
        seen: Outputs = {}
        self.sim.tap = partial(_gather, seen)
        out, formats = self.sim.process(block), self.design.formats
        for stage, outputs in seen.items():
            rail = formats.full_scale - (1 if isinstance(outputs[0], np.ndarray) else 1 << formats.subband_dropped_bits)
            for band, values in self._bands(stage, outputs):
                sums, sizes = self.tally.stages[stage, band], np.abs(values, dtype=np.float64)
                sums.peak = max(sums.peak, float(sizes.max(initial=0)))
                sums.saturations += int(np.count_nonzero(sizes >= rail))
        self.sim.tap = untapped
        return out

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

    def _bands(self, stage: str, outputs: list[Any]) -> list[tuple[int | None, Array]]:
        """A stage's outputs, joined, as [channels, samples] for each band, or for None if it has no bands."""
        if isinstance(outputs[0], Subbands):
            counts = np.diff([each.start for each in outputs])
            owners = np.repeat(np.indices(counts.shape)[1], counts.ravel())
            values = np.concatenate([each.values for each in outputs], axis=1)[:, np.argsort(owners, kind="stable")]
            return list(enumerate(np.split(values, np.cumsum(counts.sum(axis=0))[:-1], axis=1)))
        pieces = (self._own_bands(self.design, stage, each) if self._own_bands else [each] for each in outputs)
        bands = [np.atleast_2d(np.concatenate(band).T) for band in zip(*pieces, strict=True)]
        return list(enumerate(bands)) if len(bands) > 1 else [(None, bands[0])]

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


def _gather(outputs: Outputs, stage: str, output: Any) -> Any:
    outputs.setdefault(stage, []).append(_copy(output))
    return output


def _copy(output: Any) -> Any:
    """At the true scale. The next stage may work in place."""
    return _with_values(output, output.true_values() if isinstance(output, Subbands) else _values(output).copy())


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
