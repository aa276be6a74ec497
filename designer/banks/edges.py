"""The band plan: edges, lengths and decimations, and float prototypes that meet the attenuation asked for."""

import json
import math
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...core.cache import cache_dir, digest, write_text
from ...core.errors import UserError
from ..spec.bank import MAX_BANDS, MAX_TAPS, MIN_TAPS, BankSection
from .prototypes import Channel, Floats, optimise, reconstruction_db, stopband_db

MAX_DECIMATION = 255

_GUARD_BY_ATTENUATION = {20: 1.6, 40: 3.2, 50: 4.0, 60: 5.0, 70: 6.7, 95: 9.0, 120: 11.5}
"""The guard, in units of rate / taps, at which optimised banks reach an attenuation in dB and reconstruct about
10 dB better than it."""
_WIDEST_GUARD = 0.25
_FIRST_GAMMA = 0.3
_GAMMA_ROUNDS = 7
_GUARD_ROUNDS = 6


def bark(hz: Floats) -> Floats:
    """Equation 5."""
    return 6 * np.arcsinh(hz / 600)


def edges_hz(section: BankSection, rate: int) -> list[float]:
    if section.edges_hz:
        return section.edges_hz
    nyquist, count = rate / 2, section.count
    if section.max_band_hz and section.max_band_hz * count < nyquist:
        raise UserError(
            f"bank.max_band_hz = {section.max_band_hz:g}: {count} bands that narrow do not reach {nyquist:g} Hz; "
            f"raise it to {math.ceil(nyquist / count)}, or add bands"
        )
    if section.scale == "uniform":
        edges = np.linspace(0, nyquist, count + 1)
    else:
        # Equal Bark steps for as many bands as stay narrow enough; the rest have the greatest width.
        widest = section.max_band_hz or nyquist
        for uniform in range(count):
            knee = nyquist - uniform * widest
            edges = 600 * np.sinh(np.linspace(0, 1, count - uniform + 1) * bark(np.array(knee)) / 6)
            if edges[-1] - edges[-2] <= widest:
                break
        edges = np.append(edges, knee + widest * np.arange(1, uniform + 1))
    return [round(float(edge), 6) for edge in edges]


def split_edges(size: int, count: int, rate: int) -> list[list[float]]:
    """The edges of each of `size` equal bands, cut into `count` in all so that the widest in Bark is least wide."""
    edges = np.linspace(0, rate / 2, size + 1)
    barks, parts = bark(edges), np.ones(size, int)
    for _ in range(count - size):
        parts[np.argmax(np.diff(barks) / parts)] += 1
    steps = (np.linspace(barks[band], barks[band + 1], parts[band] + 1) for band in range(size))
    return [[round(float(edge), 6) for edge in 600 * np.sinh(own / 6)] for own in steps]


def plan(section: BankSection, rate: int, extra_latency: int) -> tuple[list[Channel], list[Floats]]:
    """Each band's channel and prototype. `extra_latency` is what the pipeline adds to the bank's, in samples."""
    edges, lengths, guard = _first_try(section, rate, extra_latency)
    tried = None
    for _ in range(_GUARD_ROUNDS):
        channels = _channels(edges, lengths, guard)
        if channels != tried and (prototypes := _cached_prototypes(channels, section.attenuation_db)):
            return channels, prototypes
        tried, guard = channels, guard * 1.1
    raise UserError(
        f"bank.attenuation_db = {section.attenuation_db:g}: out of reach for these bands with {min(lengths)} taps; "
        "lower it, add taps, or make neighbouring bands more alike"
    )


def first_channels(section: BankSection, rate: int, extra_latency: int) -> list[Channel]:
    """Those that `plan` starts from, without its search. It can only lower their decimations."""
    return _channels(*_first_try(section, rate, extra_latency))


def _first_try(section: BankSection, rate: int, extra_latency: int) -> tuple[list[float], list[int], float]:
    if section.count > MAX_BANDS:
        raise UserError(
            f"bank.bands = {section.count}: more than {MAX_BANDS} need the FFT, with 32 or 64 equal bands and a "
            "max_latency_ms that is long enough for them"
        )
    guard = float(np.interp(section.attenuation_db, list(_GUARD_BY_ATTENUATION), list(_GUARD_BY_ATTENUATION.values())))
    lengths = _lengths(section, rate, extra_latency, max(MIN_TAPS, math.ceil(guard / _WIDEST_GUARD)))
    return [edge / rate for edge in edges_hz(section, rate)], lengths, guard


def _lengths(section: BankSection, rate: int, extra_latency: int, least: int) -> list[int]:
    too_few = f"too short for attenuation_db = {section.attenuation_db:g}; lower that, or raise this to"
    if section.taps is not None:
        lengths = section.taps if isinstance(section.taps, list) else [section.taps] * section.count
        if min(lengths) < least:
            raise UserError(f"bank.taps = {min(lengths)}: {too_few} {least}")
        return lengths
    assert section.max_latency_ms is not None
    taps = int(min(MAX_TAPS, section.max_latency_ms * rate / 1000 + 1e-9 + 1 - extra_latency))
    if taps < least:
        needed = math.ceil(10_000 * (least - 1 + extra_latency) / rate) / 10
        raise UserError(f"bank.max_latency_ms = {section.max_latency_ms:g}: {too_few} {needed}")
    # The vector kernels work on 8 taps at a time.
    return [max(taps - taps % 8, least)] * section.count


def _channels(edges: list[float], lengths: list[int], guard: float) -> list[Channel]:
    """The largest decimations whose rates hold each band and its guard. Neighbours share a crossover, so the
    shorter of two prototypes sets the guard of both."""
    channels = []
    for band, (low, high) in enumerate(pairwise(edges)):
        shortest = min(lengths[max(band - 1, 0) : band + 2])
        # The kernels count on a subband sample in each half of a filter.
        decimation = min(int(1 / (high - low + guard / shortest) + 1e-9), lengths[band] // 2, MAX_DECIMATION)
        channels.append(Channel(low, high, max(decimation, 1), lengths[band]))
    return channels


def _cached_prototypes(channels: list[Channel], attenuation_db: float) -> list[Floats] | None:
    """The optimiser is the one slow step of a design, and most changes to a spec leave its input alone."""
    here = Path(__file__)
    key = digest([repr((channels, attenuation_db)), here.read_bytes(), here.with_name("prototypes.py").read_bytes()])
    path = cache_dir("prototypes") / f"{key}.json"
    if not path.is_file():
        write_text(path, json.dumps([taps.tolist() for taps in _prototypes(channels, attenuation_db) or []]))
    return [np.array(taps) for taps in json.loads(path.read_bytes())] or None


def _prototypes(channels: list[Channel], attenuation_db: float) -> list[Floats] | None:
    """Trades reconstruction for attenuation, band by band, only as far as it must."""
    gammas = np.full(len(channels), _FIRST_GAMMA)
    prototypes = None
    for _ in range(_GAMMA_ROUNDS):
        prototypes = optimise(channels, gammas, prototypes)
        if reconstruction_db(prototypes, channels) < attenuation_db:
            return None
        stopbands = np.array([stopband_db(*pair) or -np.inf for pair in zip(prototypes, channels, strict=True)])
        if np.all(stopbands < -attenuation_db):
            return prototypes
        gammas[stopbands >= -attenuation_db] *= 3
    return None
