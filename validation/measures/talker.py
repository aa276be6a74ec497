"""The measures of a chain that keeps the talker and takes out echo or noise."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...core.engine import Array
from .cells import TINY, Cells, Ratio, power, smoothed
from .job import ECHO, NOISE, SNR, TALKER, Job

_STEADY_PERCENTILE = 15
_RINGING_FRAMES = 15
_LEAST_TALK = 0.05
"""Of the time. With less, what seems to be a talker is a click or the rest of the echo."""
_MASKED = 0.1
"""Error 10 dB under the room's own steady noise is not heard."""
_MOST_MASKED = 4
"""Times float's error at the same frequency, so that a hum excuses nothing at other frequencies."""


class Talker:
    """Sounds are cells. `near` is the microphones without the references' sound, and `guide` a float output."""

    def __init__(
        self, job: Job, cells: Cells, seconds: int, heard: Array, near: Array, guide: Array, clean: Array | None
    ) -> None:
        self._job, self._cells, self._seconds = job, cells, seconds
        self._heard, self._near = heard, near
        self._near_power, self._echo_power = smoothed(power(near)), smoothed(power(heard - near))
        self._steady = 2 * np.percentile(self._near_power, _STEADY_PERCENTILE, axis=1, keepdims=True)
        # What a loudspeaker distorts, and what the fit misses, is left at any frequency for as long as the echo rings.
        ringing = maximum_filter1d(self._echo_power.sum(axis=2, keepdims=True), _RINGING_FRAMES, axis=1)
        self._over_echo = self._near_power.sum(axis=2, keepdims=True) / ringing
        self._unknown: Array | float = 0.0
        self._masked: Array | float = 0.0
        if clean is not None:
            self._wanted = clean
        elif job.linear:
            # Where the path moves, a canceller beats hindsight, and what it leaves there is mostly echo.
            beaten = smoothed(power(near), 25, 15) > 1.5 * smoothed(power(guide), 25, 15)
            self._wanted = np.where(beaten, 0, near)
            error = smoothed(power(guide - self._wanted), 63, 5)
            self._masked = self._sum(np.minimum(_MASKED * self._steady, _MOST_MASKED * error))
        else:
            # Only the suppressor tells speech from noise. The power that it keeps is taken as the chance of speech.
            kept = np.clip(smoothed(power(guide), 1, 3) / smoothed(power(near), 1, 3), 0, 1)
            kept = np.where((kept > 0.04) & (self._near_power > 0.1 * self._echo_power), kept, 0)
            self._wanted, self._unknown = np.sqrt(kept) * near, kept * (1 - kept) * power(near) / 4

    def ratios(self, out: Array) -> dict[str, Ratio]:
        job, total, found = self._job, self._sum, {}
        if not job.separates:
            found[SNR] = Ratio(
                total(power(self._wanted)), total(power(out - self._wanted) + self._unknown), self._masked
            )
        if job.cancels and job.linear:
            found[ECHO] = Ratio(total(power(self._heard - self._wanted)), found[SNR].unwanted)
        elif job.cancels:
            found[ECHO] = self._reduction(self._heard, out, self._echo_power > 10 * self._near_power)
        if job.suppresses:
            level = smoothed(self._near_power, 5, 31)
            lull = 4 * np.percentile(level, _STEADY_PERCENTILE, axis=1, keepdims=True)
            pause = (maximum_filter1d(level, 3, axis=1) < lull) & (level > 10 * self._cells.rounding)
            found[NOISE] = self._reduction(self._near, out, pause & (self._echo_power < self._near_power))
            speech = (self._near_power > 10 * self._steady + self._echo_power + TINY) & (self._over_echo > 1)
            talking = (self._near_power * speech).sum(axis=2) > self._near_power.sum(axis=2) / 2
            speech &= (talking & (talking.mean() > _LEAST_TALK))[:, :, np.newaxis]
            found[TALKER] = Ratio(total(power(self._near) * speech), total(power(out - self._near) * speech))
        return found

    def stands_out(self) -> float:
        """By how many dB the near end is louder than its steady noise."""
        return float(10 * np.log10(self._near_power.mean() / self._steady.mean()))

    def echo_stands_out(self) -> tuple[float, float]:
        """By how many dB, where it sounds; and its energy. That much of it can be seen to go."""
        echo = power(self._heard - self._near)
        heights = 10 * np.log10(self._echo_power / np.maximum(self._near_power, self._cells.rounding))
        return float(np.average(heights, weights=echo + TINY)), float(echo.sum(dtype=np.float64))

    def _reduction(self, before: Array, after: Array, where: Array) -> Ratio:
        return Ratio(self._sum(power(before) * where), self._sum((power(after) + self._cells.rounding) * where))

    def _sum(self, powers: Array) -> Array:
        """Over all channels."""
        return np.asarray(self._cells.by_second(powers, self._seconds).sum(axis=1, keepdims=True))
