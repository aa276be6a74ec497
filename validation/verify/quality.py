"""Whether the firmware does its job on one input, and whether that input can show it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import UserError
from ...core.progress import quiet
from ...designer.banks.choice import BankedDesign
from ..diagnose.findings import Diagnosis, examine
from ..measures.job import ECHO, LEAST_KEYS, NOISE, SIR, SNR, TALKER, Job
from ..measures.meter import SHORTEST_SECONDS, Measured
from ..measures.scores import Quality
from .outcome import Check, Outcome

LEARNING_SECONDS = 4
"""A shorter recording cannot show that an adaptive stage fails."""
_LEAST_ECHO_DB, _CLEAR_ECHO_DB = 3, 9
"""An echo that stands out by the first can show success, and by the second also failure."""
_MOST_ASKED_DB = 24
_FAR_LESS = 1 / 3
_LEAST_SIR_DB = _CLEAR_GAIN_DB = 3
_LEAST_NOISE_DB = _LEAST_TALKER_DB = 1
_NOISY_DB = 25
"""With the talker less far above the steady noise, there is noise to remove."""
_ROUNDING_POWER = 0.1
_WIRING = ("dead", "duplicate")
_TIMING = ("unrelated", "swapped", "jump", "late", "early", "drift", "weak", "clipping")


def least_qualities(job: Job) -> dict[str, tuple[str, float]]:
    """By figure, the key of [verify] that sets its least value, and that value."""
    found = {}
    for key, names in LEAST_KEYS.items():
        if (least := getattr(job.design.spec.verify, key)) is not None:
            if (name := next((name for name in names if name in job.figures), None)) is None:
                figures = ", ".join(job.figures) or "none"
                raise UserError(f"verify.{key}: this design has no such figure (it has {figures}); remove the key")
            found[name] = key, least
    return found


def unmeasured(job: Job, outcomes: list[Outcome]) -> list[Outcome]:
    """A least quality is not met by inputs that cannot show it."""
    shown = {quality.measure for outcome in outcomes for quality in outcome.quality}
    checks = [
        Check(f"least {name}", False, f"no input shows it, and verify.{key} is {least:g}", topic="job")
        for name, (key, least) in least_qualities(job).items()
        if shown and name not in shown
    ]
    return [Outcome("the least quality", "limits", checks=checks)] if checks else []


@dataclass(frozen=True)
class Judge:
    job: Job
    measured: Measured
    seconds: float

    @cached_property
    def not_judged(self) -> str | None:
        """Why this input says nothing of the job."""
        job, measured = self.job, self.measured
        if measured.sample is None:
            return f"it is silent, or under {SHORTEST_SECONDS} s"
        if self._miswired:
            return None
        if job.cancels and not self._shows_echo:
            if ECHO in self._figures and (measured.echo_db or 0) >= _LEAST_ECHO_DB:
                faint = (
                    f"its echo stands only {measured.echo_db:.0f} dB out, and {self._figures[ECHO]:.1f} dB is removed"
                )
                return faint + self._cause("swapped", "clipping")
            return f"no echo stands out in it{self._cause(*_WIRING, 'unrelated', 'swapped')}"
        if job.separates and SIR not in self._figures:
            return f"no two sources can be told apart in it{self._cause(*_WIRING)}"
        if job.own_measure == SNR and np.linalg.eigvalsh(np.cov(measured.sample.samples.T))[0] < _ROUNDING_POWER:
            return "an input is dead, or is a copy of the others"
        if job.figures and job.figures[0] not in self._figures:
            return f"it has nothing in which to measure the {job.figures[0]}"
        if self.seconds < LEARNING_SECONDS and self._shortfall:
            return f"{self._shortfall}, but under {LEARNING_SECONDS} s is too short to learn in"
        return None

    def qualities(self) -> list[Quality]:
        """Each with the higher of the spec's limit and the one that this input sets."""
        asked, found = least_qualities(self.job), []
        for quality in () if self.not_judged else self.measured.qualities:
            limits = [self._least[quality.measure]] if quality.measure in self._least else []
            limits += asked.get(quality.measure, ())[1:]
            found.append(replace(quality, least_db=max(limits, default=None)))
        return found

    def checks(self) -> Iterator[Check]:
        if self.not_judged:
            return
        if self.job.core or self._least:
            fault = self._miswired or self._shortfall
            found = ", ".join(f"{name} {db:.1f} dB" for name, db in self._figures.items())
            yield Check("does its job", not fault, fault or found, topic="job")
        for name, (key, least) in least_qualities(self.job).items():
            if (db := self._figures.get(name)) is not None:
                yield Check(f"least {name}", db >= least, f"{db:.1f} dB, and verify.{key} is {least:g}", topic="job")

    @cached_property
    def _figures(self) -> dict[str, float]:
        return {quality.measure: quality.db for quality in self.measured.qualities}

    @cached_property
    def _miswired(self) -> str | None:
        """Wiring with which the canceller takes out the talker, however good its figures look."""
        known, job = self.measured.sample, self.job
        if known is None or known.heard is None or known.near is None or not job.cancels:
            return None
        explained = known.near.std() < 0.01 * known.heard.std() + 1
        backwards = known.timing is not None and known.timing.ringing_db < 1 and not self._removes(10)
        # Unrelated sounds can seem to ring backwards too, so there must be an echo one way round or the other.
        backwards = backwards and (self._shows_echo or not self._cause("weak"))
        cause = (explained and self._cause("duplicate")) or (backwards and self._cause("swapped"))
        return f"the inputs are wired wrongly{cause}" if cause else None

    @cached_property
    def _least(self) -> dict[str, float]:
        """Under these, the firmware does far less than this input allows."""
        job, measured, least = self.job, self.measured, {}
        if measured.echo_db is not None:
            least[ECHO] = min(measured.echo_db, _MOST_ASKED_DB) * (1 if self._reference_is_late else _FAR_LESS)
        if job.separates:
            least[SIR] = max(_LEAST_SIR_DB, min((measured.unseparated_db or 0) + 0.5, _MOST_ASKED_DB * _FAR_LESS))
        if measured.offline_db is not None and measured.unseparated_db is not None:
            gain_db = min(measured.offline_db, _MOST_ASKED_DB) - measured.unseparated_db
            if gain_db >= _CLEAR_GAIN_DB:
                least[SNR] = measured.unseparated_db + gain_db * _FAR_LESS
        if job.suppresses and not job.cancels:
            least[TALKER] = _LEAST_TALKER_DB
            if (measured.talker_db or 0) < _NOISY_DB:
                least[NOISE] = _LEAST_NOISE_DB
        return least

    @cached_property
    def _shortfall(self) -> str | None:
        short = (name for name, db in self._figures.items() if db < self._least.get(name, db))
        if (name := next(short, None)) is None:
            return None
        finding = f"its {name} is {self._figures[name]:.1f} dB"
        if name == ECHO:
            finding = (
                f"it removes {self._figures[name]:.1f} dB of an echo that stands {self.measured.echo_db:.0f} dB out"
            )
            return finding + (self._cause(*_TIMING) or self._tail_advice)
        if name == NOISE:
            return f"it removes {self._figures[name]:.1f} dB of the noise between words"
        if name == SNR:
            return (
                f"{finding}, though a fixed matrix reaches {self.measured.offline_db:.1f} dB: check the keys of [ica]"
            )
        return f"{finding}, though two sources can be told apart with hindsight" if name == SIR else finding

    @property
    def _shows_echo(self) -> bool:
        height = self.measured.echo_db or 0
        return ECHO in self._figures and height >= (_LEAST_ECHO_DB if self._removes(_LEAST_ECHO_DB) else _CLEAR_ECHO_DB)

    def _removes(self, db: float) -> bool:
        return self._figures.get(ECHO, 0) >= db

    @property
    def _reference_is_late(self) -> bool:
        """By more than the microphones wait for it."""
        design, known = self.job.design, self.measured.sample
        assert isinstance(design, BankedDesign) and known
        return known.timing is not None and known.timing.onset + design.bank.input_delays[0] < 0

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        known, job = self.measured.sample, self.job
        assert known
        pair = known.samples[:, [0, job.microphones if job.cancels else 1]]
        return examine(pair / job.design.formats.full_scale, job.design.sample_rate, quiet)

    def _cause(self, *kinds: str) -> str:
        found = [finding for finding in self._diagnosis.findings if finding.kind in kinds]
        text = "".join(f". Cause: {finding.cause}; {finding.mend}" for finding in found)
        return (
            text if self.job.cancels else text.replace("primary", "microphone 0").replace("reference", "microphone 1")
        )

    @property
    def _tail_advice(self) -> str:
        asked = re.search(r"tail_ms = (\d+)", " ".join(self._diagnosis.spec_lines))
        longer = asked and int(asked[1]) > self.job.design.spec.model_dump()["anc"]["tail_ms"]
        return f". Cause: the path is longer than the tail; set anc.{asked[0]}" if asked and longer else ""
