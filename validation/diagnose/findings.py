"""What is wrong with a recording of a primary microphone and a reference, and what a canceller could make of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import lfilter

from ...core.engine import Array
from ...core.errors import UserError
from ...core.progress import Progress
from ...core.sounds import Sound
from ...designer.stages.anc import MAX_PRIMARY_DELAY_MS, MAX_REFERENCE_DELAY_MS
from ..audio.files import AS_STORED, Layout, side_by_side
from ..scenes.offline import split
from ..scenes.scene import ratio_curve, ratio_db
from .timing import Timing, timing
from .track import MAX_DELAY_SECONDS

MAX_SECONDS = 60
TAILS_MS = (16, 32, 64, 128, 256, 512)
_MIN_SECONDS = 1
_FIT_SECONDS = 10
_RATE = 16000
_LSB = 2.0**-15
_LEAD_MS = 2
_USUAL_TAIL_MS = 64
_WEAK_DB = 6
_CHANCE_DB = 0.25
_LONG_DELAY_MS = 400
_FOLLOWED_PPM = 2
_ROOM_TO_FOLLOW_MS = 100
"""A delay that may shrink is left partly to align, which can only add to a fixed one."""
_ALIGN = 'chain = ["align", "anc"]  # for the preset anc only: aec and voice have align already'
_NAMES = ("primary", "reference")


@dataclass(frozen=True)
class Channel:
    name: str
    level_dbfs: float
    peak_dbfs: float
    dc_percent: float
    clipped_percent: float


@dataclass(frozen=True)
class Finding:
    kind: str
    """dead, duplicate, clipping, dc, unrelated, swapped, jump, late, early, drift or weak."""
    cause: str
    mend: str


@dataclass(frozen=True)
class Jump:
    seconds: float
    size_ms: float
    """By which the delay grows."""


@dataclass(frozen=True)
class Reach:
    """What the best fixed filter removes once the timing is fixed. The talker, if any, is in what it leaves."""

    tail_ms: int
    overall_db: float
    in_pauses_db: float
    """In the best tenth of the recording, which is where the talker pauses."""


@dataclass
class Diagnosis:
    sample_rate: int
    seconds: float
    channels: list[Channel]
    delay_ms: float | None = None
    """By which the primary follows the reference at the start. It is negative for a late reference."""
    drift_ppm: float | None = None
    """Positive if the primary's clock is the faster."""
    jumps: list[Jump] = field(default_factory=list)
    reach: list[Reach] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    spec_lines: list[str] = field(default_factory=list)


def read_pair(paths: Sequence[Path], layout: Layout = AS_STORED) -> tuple[Array, int]:
    """The start of a recording as [frames, 2], at the first file's rate."""
    sounds = [Sound(path, layout.raw) for path in paths]
    channels, rate = layout.pick(sounds, len(_NAMES), "diagnose"), sounds[0].rate
    frames = min(MAX_SECONDS * rate, *(sound.frames * rate // sound.rate for sound in sounds))
    if frames < _MIN_SECONDS * rate:
        raise UserError(f"{paths[0]}: {frames / rate:.2f} s is too short to judge; record at least {_MIN_SECONDS} s")
    return np.concatenate(list(side_by_side(sounds, channels, rate, frames))), rate


def examine(pair: Array, rate: int, progress: Progress) -> Diagnosis:
    """`pair` is [frames, (primary, reference)] with a full scale of 1."""
    result = Diagnosis(rate, len(pair) / rate, [_channel(name, x) for name, x in zip(_NAMES, pair.T, strict=True)])
    result.findings += _wiring(pair, result.channels)
    if any(finding.kind in ("dead", "duplicate") for finding in result.findings):
        return result
    progress("timing", 0)
    # Whatever lies above 8 kHz adds to the work and little to the answer.
    centred, low_rate = pair - pair.mean(axis=0), min(rate, _RATE)
    primary, reference = lfilter([1, -1], [1, -0.998], soxr.resample(centred, rate, low_rate).T / _LSB)
    found = _proven(primary, reference, timing(primary, reference, low_rate), low_rate)
    if found and _swapped(primary, reference, found, low_rate):
        cause = "channel 1 hears the sound of channel 0, and not the other way round"
        result.findings.append(Finding("swapped", cause, "swap the channels; the figures are for them swapped"))
        primary, reference, found = reference, primary, timing(reference, primary, low_rate)
    if found is None:
        cause = f"the reference's sound is not in the primary, within {MAX_DELAY_SECONDS:g} s either way"
        result.findings.append(Finding("unrelated", cause, "check the wiring, or move the reference to the source"))
        return result
    ends = (0, len(primary), *(step.frame - before for step in found.steps for before in (0, 1)))
    delays_ms = [1000 * found.delay(frame) / low_rate for frame in ends]
    result.delay_ms, result.drift_ppm = delays_ms[0], 1e6 * found.drift
    result.jumps = [Jump(step.frame / low_rate, 1000 * step.size / low_rate) for step in found.steps]
    primary, reference = _aligned(primary, reference, found, low_rate)
    for index, tail_ms in enumerate(TAILS_MS):
        progress(f"fitting a tail of {tail_ms} ms", (index + 1) / (len(TAILS_MS) + 1))
        # A filter with a tenth as many taps as there are samples would explain part of anything.
        if tail_ms / 1000 < len(primary) / low_rate / 10:
            result.reach.append(_reach(primary, reference, tail_ms, low_rate))
    _advise(result, min(delays_ms), result.drift_ppm)
    return result


def _channel(name: str, sound: Array) -> Channel:
    level, peak = (20 * math.log10(max(float(size), 1e-7)) for size in (sound.std(), np.abs(sound).max()))
    clipped = sum(_piled_up(side) for side in (sound - sound.mean(), sound.mean() - sound))
    return Channel(name, level, peak, 100 * float(sound.mean()), 100 * clipped / len(sound))


def _piled_up(sound: Array) -> int:
    """The samples that crowd at an upper limit, wherever that lies. A sine crowds there too, but less."""
    peak = sound.max()
    if peak < 500 * _LSB:
        return 0
    at_peak = np.count_nonzero(sound >= 0.998 * peak)
    if at_peak >= max(5, 0.3 * (np.count_nonzero(sound >= 0.9 * peak) - at_peak)):
        return int(at_peak)
    # Filtering after the clipping spreads the crowd out. Rare peaks still grow rarer with height, unless clipped.
    below, top = np.histogram(sound, 2, (0.7 * peak, peak))[0]
    return int(top) if max(below, 60) < top < len(sound) / 100 else 0


def _wiring(pair: Array, channels: list[Channel]) -> Iterator[Finding]:
    dead = [channel for channel in channels if channel.level_dbfs < -84]
    for channel in channels:
        if channel in dead:
            yield Finding("dead", f"the {channel.name} holds no sound", "check its wiring, power and gain")
        if channel.clipped_percent:
            cause = (
                f"{channel.clipped_percent:.2g}% of the {channel.name} is clipped, near {channel.peak_dbfs:.0f} dBFS"
            )
            yield Finding("clipping", cause, "lower the gain before it; no linear filter cancels clipped sound")
        if abs(channel.dc_percent) >= 0.1:
            cause = f"the {channel.name} has an offset of {channel.dc_percent:.2g}% of full scale"
            yield Finding("dc", cause, "anc removes it, but it takes headroom from the converter")
    if not dead:
        (primary_power, cross), (_, reference_power) = np.cov(pair.T)
        if (
            primary_power - cross**2 / reference_power
            < 1e-5 * primary_power + _LSB**2 * (1 + (cross / reference_power) ** 2) / 8
        ):
            cause = f"the primary is the reference times {cross / reference_power:.3g}"
            yield Finding("duplicate", cause, "the same input is routed to both; anc would remove everything")


def _aligned(primary: Array, reference: Array, found: Timing, rate: int) -> tuple[Array, Array]:
    """The stretch in which the reference is the most steadily active, on one clock and without the delay."""
    primary, reference = primary[found.stretch], reference[found.stretch]
    if found.drift:
        reference = soxr.resample(reference, rate, rate * (1 + found.drift), "VHQ")
    primary, reference = primary[max(found.onset, 0) :], reference[max(-found.onset, 0) :]
    frames = min(len(primary), len(reference))
    starts = range(0, max(frames - _FIT_SECONDS * rate, 0) + 1, rate)
    start = max(starts, key=lambda start: float(np.abs(reference[start:][: _FIT_SECONDS * rate]).sum()))
    stretch = slice(start, min(start + _FIT_SECONDS * rate, frames))
    return primary[stretch], reference[stretch]


def _proven(primary: Array, reference: Array, found: Timing | None, rate: int) -> Timing | None:
    """Music repeats itself, and voices are alike by chance. So a long delay must explain more than none."""
    if found is None or abs(found.onset) < _LONG_DELAY_MS * rate / 1000:
        return found
    at_once = Timing(slice(0, len(primary)), 0, 0.0, np.inf, [])
    gains = [_removed(*_aligned(primary, reference, each, rate), rate, 0.25) for each in (found, at_once)]
    return None if max(gains) < _CHANCE_DB else at_once if gains[1] > gains[0] else found


def _swapped(primary: Array, reference: Array, found: Timing, rate: int) -> bool:
    if abs(found.ringing_db) > 1:
        return found.ringing_db < 0
    # With no room to go by: only the true reference is free of the talker.
    primary, reference = _aligned(primary, reference, found, rate)
    return _removed(reference, primary, rate) > _removed(primary, reference, rate) + 1


def _removed(primary: Array, reference: Array, rate: int, tail_seconds: float = 1 / 16) -> float:
    """The mean in dB over short windows, with taps on both sides of the delay."""
    rest = split(primary, reference, range(-rate // 32, int(tail_seconds * rate)), rate)[0]
    return float(np.mean(ratio_curve(np.hypot(primary, 1), np.hypot(rest, 1), rate // 10)))


def _reach(primary: Array, reference: Array, tail_ms: int, rate: int) -> Reach:
    rest = split(primary, reference, range(-_LEAD_MS * rate // 1000, tail_ms * rate // 1000), rate)[0]
    windows = ratio_curve(np.hypot(primary, 0.5), np.hypot(rest, 0.5), rate // 10)
    return Reach(tail_ms, ratio_db(primary, rest), float(np.percentile(windows, 90)))


def _advise(result: Diagnosis, least_ms: float, drift_ppm: float) -> None:
    """A fixed delay suits the least that was seen: a tail covers a later echo, and nothing an earlier one."""
    keys: dict[str, int] = {}
    # After a jump, a fixed delay that covers both sides is back sooner than align.
    moving = abs(drift_ppm) >= _FOLLOWED_PPM and not result.jumps
    for jump in result.jumps:
        change = f"{'grows' if jump.size_ms > 0 else 'shrinks'} by {abs(jump.size_ms):.1f} ms"
        cause = f"the delay {change} at {jump.seconds:.1f} s, as when a buffer is dropped or repeated"
        result.findings.append(Finding("jump", cause, "look for an overrun in the audio driver; align follows jumps"))
    if least_ms < -_LEAD_MS / 2:
        cause = f"the reference comes {-least_ms:.1f} ms after its sound has reached the primary"
        result.findings.append(_delay("late", cause, keys, "primary", math.ceil(-least_ms), MAX_PRIMARY_DELAY_MS))
    elif least_ms > 4 * _LEAD_MS:
        cause = f"the reference comes {least_ms:.1f} ms before its sound reaches the primary, which wastes the tail"
        wait_ms = max(math.floor(least_ms) - (_ROOM_TO_FOLLOW_MS if moving else _LEAD_MS // 2), 0)
        result.findings.append(_delay("early", cause, keys, "reference", wait_ms, MAX_REFERENCE_DELAY_MS))
    if abs(drift_ppm) >= _FOLLOWED_PPM:
        cause = f"the primary's clock is {abs(drift_ppm):.0f} ppm {'faster' if drift_ppm > 0 else 'slower'}"
        result.findings.append(Finding("drift", cause, "add align, or run both converters from one clock"))
    best = max((reach.in_pauses_db for reach in result.reach), default=None)
    if best is not None and best < _WEAK_DB:
        cause = f"no fixed filter removes more than {best:.0f} dB, whatever its tail"
        fix = "record the reference's sound alone; if it stays so, the path moves or distorts and needs a suppressor"
        result.findings.append(Finding("weak", cause, fix))
    elif best is not None:
        keys["tail_ms"] = max(_tail_ms(result.reach, best), _USUAL_TAIL_MS * bool(result.jumps))
    rate = min(max(result.sample_rate, 8000), 48000)
    chain = [_ALIGN] if moving else []
    result.spec_lines = [f"sample_rate = {rate}", *chain, "[anc]", *(f"{key} = {value}" for key, value in keys.items())]


def _tail_ms(reaches: list[Reach], best_db: float) -> int:
    """The shortest that comes near the best. One under the usual must be seen to lose nothing."""
    for reach in reaches:
        short = reach.tail_ms < _USUAL_TAIL_MS
        if reach.in_pauses_db > (max(best_db - 0.5, 25) if short else min(best_db - 2, 30)):
            return reach.tail_ms
    return _USUAL_TAIL_MS


def _delay(kind: str, cause: str, keys: dict[str, int], channel: str, wait_ms: int, most_ms: int) -> Finding:
    if wait_ms > most_ms:
        return Finding(kind, cause, f"delay the {channel} in your own code: a spec goes up to {most_ms} ms")
    if wait_ms == 0:
        return Finding(kind, cause, "align finds it")
    keys[f"{channel}_delay_ms"] = wait_ms
    other = "; a chain with align, as in aec and voice, finds up to align.max_delay_ms itself" * (kind == "early")
    return Finding(kind, cause, f"set anc.{channel}_delay_ms = {wait_ms}{other}")
