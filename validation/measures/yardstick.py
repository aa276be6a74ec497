"""Measures any output for one stretch of input, the same way for float, for fixed point and for another spec."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core.engine import Array
from ...designer.design import Design
from ..scenes.hooks import hook, pipeline
from ..scenes.wavelet_ica import estimated_snr_db, offline_unmixing
from ..scenes.wavelet_ica_measures import matched
from . import two_sources
from .cells import TINY, Cells, Ratio, power, smoothed
from .hindsight import Hindsight
from .job import AGREEMENT, ECHO, SIR, SNR
from .talker import Talker

FAINTEST_DB = 20
"""Above the noise floor. On fainter input, a design with a measure of its own loses nothing that counts."""
_MOST_SIR_DB = 25
_LEVEL_SLACK = 10 ** (1 / 20)
"""By which a stage that levels may be louder or softer than in float, for a second at a time."""


class Yardstick:
    def __init__(self, known: Hindsight) -> None:
        self.known, self._job = known, known.job
        job, rate = known.job, known.job.design.sample_rate
        self._seconds = max(1, round(len(known.samples) / rate))
        self.talker: Talker | None = None
        self._sources: two_sources.TwoSources | None = None
        self.has_two_sources = False
        if known.heard is None or known.near is None:
            return
        self._cells = cells = Cells(rate, two_sources.FRAME_SECONDS) if job.separates else Cells(rate)
        self._core, clean = cells.of(known.core), known.clean
        if job.cancels or job.suppresses:
            talker = None if clean is None or job.separates else cells.of(clean)
            guide = self._core if known.guide is None else cells.of(known.guide)
            self.talker = Talker(job, cells, self._seconds, cells.of(known.heard), cells.of(known.near), guide, talker)
        if job.separates and clean is not None:
            sources = np.array([power(cells.of(source)).sum(axis=0) for source in clean])
            self.has_two_sources = two_sources.are_two(sources)
            self._sources = two_sources.TwoSources(cells, self._seconds, sources)

    @cached_property
    def unmixed(self) -> Array:
        """For `wavelet-ica`: the inputs, unmixed with hindsight and not denoised."""
        samples = self.known.samples
        return np.asarray(samples @ offline_unmixing(self._job.design, samples).T)

    def ratios(self, out: Array) -> dict[str, Ratio]:
        """`out` is without its latency."""
        job = self._job
        if job.core is None:
            return {job.own_measure: self._own(out)} if job.own_measure else {AGREEMENT: self._agreement(out)}
        cells, scale = self._as_from_the_core(out) if job.shapes else (self._cells.of(out), 1.0)
        found = self.talker.ratios(cells) if self.talker else {}
        if self._sources:
            found[SIR] = self._sources.ratio(power(cells))
            if not self.has_two_sources:
                found[SIR] = Ratio(0 * found[SIR].wanted, 0 * found[SIR].wanted)
        return {name: self._floored(name, ratio, scale) for name, ratio in found.items()}

    def _floored(self, name: str, ratio: Ratio, scale: float) -> Ratio:
        """Float has no noise floor, so without one every good result would be a loss."""
        job, heard = self._job, self.known.heard
        assert heard is not None
        limits, ones = job.design.spec.verify, self._by_second(np.ones_like(heard))
        if name == SIR:
            return replace(ratio, floor=ratio.wanted * _power(-_MOST_SIR_DB))
        floors = [ratio.floors, self._by_second(heard**2) * _power(-limits.min_sqnr_db), ones / 4 / scale**2]
        if job.shapes or not job.linear:
            floors.append(ones * job.design.formats.full_scale**2 * _power(limits.noise_floor_dbfs) * (name != ECHO))
            floors.append(ratio.wanted * _power(-limits.min_adaptive_sqnr_db))
        return replace(ratio, floor=np.max(floors, axis=0))

    def _as_from_the_core(self, out: Array) -> tuple[Array, float]:
        """The core's float output, plus what `out` differs from float by, with the shaping's gain undone. Also that
        gain overall, where it is under 1."""
        exact = self.known.exact
        levels = self._by_second(out * exact) / (self._by_second(exact**2) + TINY)
        out = out / np.repeat(np.clip(levels, 1 / _LEVEL_SLACK, _LEVEL_SLACK), self._lengths(), axis=0)
        shaped, rounding = power(self._cells.of(exact)), self._cells.rounding
        overall = min(1.0, float(np.sqrt((shaped.sum() + TINY) / (power(self._core).sum() + TINY))))
        gain = np.sqrt((smoothed(shaped) + rounding) / (smoothed(power(self._core)) + rounding))
        return self._core + self._cells.of(out - exact) / np.maximum(gain, overall / 2), max(overall, 1e-3)

    def _agreement(self, out: Array) -> Ratio:
        """For a chain whose purpose is not known, float is the right answer."""
        design, exact = self._job.design, self.known.exact
        limits, wanted = design.spec.verify, self._by_second(exact**2)
        quiet = self._by_second(np.ones_like(exact)) * design.formats.full_scale**2 * _power(limits.noise_floor_dbfs)
        floor = np.maximum(wanted * _power(-limits.min_adaptive_sqnr_db), quiet)
        return Ratio(wanted, self._by_second((out - exact) ** 2 + 1 / 12), floor)

    def _own(self, out: Array) -> Ratio:
        known, design = self.known, self._job.design
        if known.clean is not None and self._job.own_measure == SNR:
            errors = (matched(known.clean, out) - known.clean) ** 2
            wanted, unwanted = (np.add.reduceat(each, self._starts()) for each in (known.clean**2, errors))
        else:
            wanted = np.ones((self._seconds, 1)) * known.samples.any()
            if self._job.own_measure == SNR:
                db = estimated_snr_db(design.sample_rate, known.samples, self.unmixed, out)
            else:
                db = pipeline(design).blind_score(design, known.samples, out).db
            unwanted = wanted * _power(-db)
        ceiling = ceiling_db(design, known.samples)
        return Ratio(wanted, unwanted, wanted * _power(100 if ceiling is None else -ceiling))

    def _starts(self) -> Array:
        return np.arange(self._seconds) * self._job.design.sample_rate

    def _lengths(self) -> Array:
        return np.diff(self._starts(), append=len(self.known.samples))

    def _by_second(self, powers: Array) -> Array:
        return np.asarray(np.add.reduceat(powers.sum(axis=1, keepdims=True), self._starts()))


def ceiling_db(design: Design, samples: Array) -> float | None:
    """For a design with a measure of its own, the score above which nothing counts as lost, since error that small
    passes the thresholds of a stage. The quietest input sets the level. None if that is too near the noise floor."""
    limits = design.spec.verify
    quietest = np.mean(np.square(samples / design.formats.full_scale), axis=0).min()
    above_floor = 10 * float(np.log10(quietest + 1e-20)) - limits.noise_floor_dbfs
    if above_floor < FAINTEST_DB:
        return None
    allowance = hook(design, "allowance_db")
    return min(limits.min_sqnr_db, above_floor) - (float(allowance(design)) if allowance else 0)


def _power(db: float) -> float:
    return float(10 ** (db / 10))
