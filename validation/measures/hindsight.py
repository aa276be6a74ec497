"""All that is known of a stretch of input before any fixed-point output is looked at."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.signal import lfilter

from ...core.engine import Array
from ...simulator.engines import open_float
from ..audio.corpus import Take
from ..diagnose.timing import Timing
from ..scenes.scene import Scene, aligned
from .echo import near_end
from .job import Job
from .two_sources import separated


@dataclass(frozen=True)
class Hindsight:
    """Sounds are [frames, channels] on the integers' scale, without any latency."""

    job: Job
    samples: Array
    exact: Array
    """The float output."""
    core: Array
    """That of the job's core."""
    blind: bool = True
    heard: Array | None = None
    """The microphones, without their DC if the design takes it out."""
    near: Array | None = None
    """The same, without the references' sound."""
    clean: Array | None = None
    """The talker at each microphone; for a separator, [source, frames, any], estimated if `blind`."""
    timing: Timing | None = None
    guide: Array | None = None
    """The core's float output for `near` alone, where that says better than `core` what is speech."""

    @classmethod
    def of(
        cls, job: Job, samples: Array, exact: Array, core: Array, clean: Array | None, near: Array | None = None
    ) -> Self:
        """`clean` is [frames, sources]. `samples` and `near` may start earlier than the rest, for the echo's sake."""
        design, own = job.design, slice(len(samples) - len(exact), None)
        exact, core = (np.clip(out, *design.formats.sample_bound) for out in (exact, core))
        if job.core is None:
            return cls(job, samples[own], exact, core, clean is None, clean=clean)
        inputs, timing = _without_offset(job, samples), None
        heard = inputs[:, : job.microphones]
        if near is not None:
            near = _without_offset(job, near)
        elif job.cancels:
            near, timing = _near_end(job, heard, inputs[:, job.microphones :])
        heard, near = heard[own], (heard if near is None else near)[own]
        if clean is None:
            known = separated(near, core, design.sample_rate) if job.separates else None
        else:
            known = clean.T[:, :, np.newaxis] if job.separates else _as_heard(job, clean, near)
        return cls(job, samples[own], exact, core, clean is None, heard, near, known, timing)._guided()

    @classmethod
    def of_scene(cls, job: Job, scene: Scene) -> Self:
        """From a fresh start, with what the scene knows of its sources."""
        samples, truth = scene.samples, scene.truth
        return cls.of(job, samples, *_in_float(job, samples), truth.get("clean"), truth.get("near"))

    def at_level(self, gain: float, samples: Array) -> Self:
        """For `samples` that are these times `gain`, rounded and clipped."""
        scaled = {name: getattr(self, name) for name in ("heard", "near", "clean")}
        exact, core = (np.clip(out, *self.job.design.formats.sample_bound) for out in _in_float(self.job, samples))
        known = {name: gain * sound for name, sound in scaled.items() if sound is not None}
        return replace(self, samples=samples, exact=exact, core=core, **known)._guided()

    def _guided(self) -> Self:
        """A suppressor keeps more of the speech where there is no echo."""
        job = self.job
        if not (job.core and job.cancels and job.suppresses and self.near is not None and self.clean is None):
            return self
        inputs = np.zeros_like(self.samples)
        inputs[:, : job.microphones] = np.clip(np.rint(self.near), *job.core.formats.sample_bound)
        return replace(self, guide=aligned(open_float(job.core), inputs))


def read_scene(job: Job, take: Take, frames: int) -> Scene:
    """The start of a recording, with its clean sources if it has any."""
    recording = take.open(job.design)
    samples, truth = next(recording.blocks(frames)), {}
    if take.clean and job.clean_channels:
        truth["clean"] = next(take.clean_blocks(job.design, Path(), job.clean_channels, len(samples), len(samples)))
    return Scene(take.name, samples, truth, tuple(recording.notes))


def _in_float(job: Job, samples: Array) -> tuple[Array, Array]:
    exact = aligned(open_float(job.design), samples)
    return exact, aligned(open_float(job.core), samples) if job.core and job.shapes else exact


def _near_end(job: Job, microphones: Array, references: Array) -> tuple[Array, Timing | None]:
    scale = job.design.formats.full_scale / 2**15
    near, timing = near_end(microphones / scale, references / scale, job.design.sample_rate)
    return near * scale, timing


def _without_offset(job: Job, sound: Array) -> Array:
    shift = getattr(job.core, "highpass_shift", None)
    return np.asarray(lfilter([1, -1], [1, 2.0**-shift - 1], sound, axis=0) if shift else sound, np.float64)


def _as_heard(job: Job, clean: Array, near: Array) -> Array:
    """A clean source may be at another level, earlier, or dry. Then its way to each microphone is fitted."""
    clean = np.broadcast_to(_without_offset(job, clean), near.shape)
    rest = near - clean
    likeness = np.abs(np.sum(rest * clean, axis=0)) / np.sqrt(np.sum(rest**2, axis=0) * np.sum(clean**2, axis=0) + 1)
    # What is left of the microphone is unrelated to a source that is already as it was heard.
    if np.all((likeness < 0.1) | (rest.std(axis=0) < 0.1 * clean.std(axis=0))):
        return clean
    fitted = (_near_end(job, near[:, [k]], clean[:, [k]])[0] for k in range(near.shape[1]))
    return np.asarray(near - np.hstack(list(fitted)))
