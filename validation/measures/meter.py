"""Scores a stream of any length window by window, beside a float model of its own."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ...core.engine import Array
from ...simulator.engines import open_float
from .cells import Ratio
from .hindsight import Hindsight
from .job import SNR, Job
from .scores import Loss, Quality, losses, qualities
from .yardstick import Yardstick

SHORTEST_SECONDS = 1
LONGEST_SECONDS = 20
"""Of the windows in which a recording is scored."""


@dataclass
class Measured:
    losses: list[Loss] = field(default_factory=list)
    qualities: list[Quality] = field(default_factory=list)
    echo_db: float | None = None
    """How far the echo stands out of all else, where it sounds."""
    talker_db: float | None = None
    """How far the rest stands above the steady noise."""
    unseparated_db: float | None = None
    """The SIR of the microphones themselves, or for `wavelet-ica` their SNR."""
    offline_db: float | None = None
    """For `wavelet-ica`, the SNR of the inputs when they are unmixed with hindsight, and not denoised."""
    sample: Hindsight | None = None
    """The first window with any sound, for a diagnosis."""


def window_frames(rate: int, frames: int) -> int:
    """Cuts a recording into windows of nearly equal length, so that the last is not too short to score."""
    return -(-frames // -(-frames // (LONGEST_SECONDS * rate)))


class _Delay:
    def __init__(self, frames: int) -> None:
        self._frames = frames
        self._held: Array | None = None

    def __call__(self, block: Array) -> Array:
        held = np.zeros((self._frames, block.shape[1]), block.dtype) if self._held is None else self._held
        out, self._held = np.split(np.concatenate([held, block]), [len(block)])
        return out


class Meter:
    def __init__(self, job: Job) -> None:
        self.job, design = job, job.design
        self._floats = [open_float(each) for each in (design, *([job.core] if job.core and job.shapes else []))]
        latency = max(model.design.latency for model in self._floats)
        self._delays = [_Delay(latency - model.design.latency) for model in self._floats]
        self._fixed_delay, self._input_delay = _Delay(latency - design.latency), _Delay(latency)
        self._clean_delay = _Delay(latency)
        self._before = np.zeros((0, design.inputs), np.int32)
        self._ratios: dict[str, defaultdict[str, list[Ratio]]] = defaultdict(lambda: defaultdict(list))
        self._echoes: list[tuple[float, float]] = []
        self._talkers: list[float] = []
        self._sample: Hindsight | None = None
        self._blind = True
        self.clean_is_output = False
        """The clean sources turned out to be what `run` wrote, and were not used."""

    def add(self, samples: Array, fixed_out: Array, clean: Array | None = None) -> None:
        """`fixed_out` is the simulator's output for `samples`, latency included."""
        rate = self.job.design.sample_rate
        exact = [delay(model.process(samples)) for model, delay in zip(self._floats, self._delays, strict=True)]
        heard, fixed = self._input_delay(samples), self._fixed_delay(fixed_out).astype(np.float64)
        clean = None if clean is None else self._clean_delay(clean)
        if clean is not None and clean.any() and clean.shape == fixed.shape and np.mean(clean == fixed) > 0.99:
            clean, self.clean_is_output = None, True
        longer, self._before = np.concatenate([self._before, heard]), heard[-rate:]
        if len(samples) >= SHORTEST_SECONDS * rate:
            self.score(Yardstick(Hindsight.of(self.job, longer, exact[0], exact[-1], clean)), fixed)

    def score(self, yardstick: Yardstick, fixed: Array) -> None:
        known = yardstick.known
        outs = {"float": known.exact, "fixed": fixed}
        if self.job.separates and not self.job.shapes and known.near is not None:
            outs["unseparated"] = known.near
        if self.job.own_measure == SNR:
            outs |= {"unseparated": known.samples * 1.0, "offline": yardstick.unmixed}
        for kind, out in outs.items():
            for name, ratio in yardstick.ratios(out).items():
                self._ratios[kind][name].append(ratio)
        if yardstick.talker and self.job.cancels:
            self._echoes.append(yardstick.talker.echo_stands_out())
        if yardstick.talker:
            self._talkers.append(yardstick.talker.stands_out())
        if self._sample is None and known.samples.any():
            self._sample, self._blind = known, known.blind

    def result(self) -> Measured:
        if self._sample is None:
            return Measured()
        exact, fixed, unseparated, offline = (
            {name: Ratio.joined(pieces) for name, pieces in self._ratios[kind].items()}
            for kind in ("float", "fixed", "unseparated", "offline")
        )
        found = Measured(losses(self.job, exact, fixed, self._blind), qualities(self.job, fixed, self._blind))
        if self._echoes:
            heights, energies = np.transpose(self._echoes)
            found.echo_db = float(np.average(heights, weights=energies + 1e-9))
        found.talker_db = float(np.mean(self._talkers)) if self._talkers else None
        found.unseparated_db = unseparated[self.job.losses[0]].db(slice(None)) if unseparated else None
        found.offline_db = offline[SNR].db(slice(None)) if offline else None
        found.sample = self._sample
        return found
