"""The generated C of the `anc` preset on hard inputs, synthetic and recorded."""

import sys
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
import soxr

from barkforge.api import load, open_engine
from barkforge.validation.scenes.anc import at_rms, mixed, through, without_offset
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_curve, ratio_db
from barkforge.validation.scenes.sources import Sources

ANC = load("anc")
RATE = 16000
RMS = amplitude(-26, 1 << 15)
TIME = np.arange(16 * RATE) / RATE
EVENT = (TIME >= 8) & (TIME < 12)


@pytest.fixture(scope="module", params=["synthetic", pytest.param("recorded", marks=pytest.mark.slow)])
def cases(request):
    """Each is (speech, reference, path), with speech and noise at equal levels in the primary."""
    sources = Sources(RATE, request.getfixturevalue("audio_dir") if request.param == "recorded" else None)
    found = []
    for index, (kind, prefer) in enumerate([("noise", "street"), ("music", "jazz"), ("speech", "m_libri2414")]):
        speech, reference = sources.sound("speech", len(TIME), index + 1), sources.sound(kind, len(TIME), 0, prefer)
        path = sources.room(1024)
        found.append((speech * RMS, reference * RMS, path / through(path, reference).std()))
    return found


@pytest.fixture(scope="module")
def speex():
    if not find_library("speexdsp"):
        pytest.skip("install libspeexdsp to compare with it")
    sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
    return __import__("speex")


def cancelled(primary, reference, design=ANC):
    return aligned(open_engine(design, "c"), mixed(design, "", primary, 0, reference).samples)[:, 0]


def snr(speech, noise, reference, start=8, end=16, design=ANC):
    wanted, span = without_offset(design, speech), slice(round(start * RATE), round(end * RATE))
    return ratio_db(wanted[span], (cancelled(speech + noise, reference, design) - wanted)[span])


def usual(cases, *span):
    return np.mean([snr(speech, through(path, reference), reference, *span) for speech, reference, path in cases])


def speex_snr(speex, speech, noise, reference, start=8, end=16):
    samples, span = np.column_stack([speech + noise, reference]), slice(start * RATE, end * RATE)
    pairs = (speex.speech_and_error(samples, speech, RATE, frame, 1024) for frame in (64, 128))
    return max(ratio_db(wanted[span], error[span]) for wanted, error in pairs)


def loudest_over_input(primary, reference, window):
    return max(ratio_curve(np.hypot(cancelled(primary, reference), 1), np.hypot(primary, 1), window))


def test_it_converges_and_follows_a_change_of_path(cases):
    assert usual(cases) > 25
    other, snrs = Sources(RATE).room(1024, 7), []
    for speech, reference, path in cases:
        noise = np.where(TIME < 8, through(path, reference), at_rms(through(other, reference), RMS))
        snrs.append(snr(speech, noise, reference, 9, 12))
    assert np.mean(snrs) > 12


@pytest.mark.parametrize(("primary_db", "reference_db"), [(-20, 0), (0, -20), (-20, -20), (-20, 6), (6, -20), (6, 6)])
def test_levels_from_minus_46_to_minus_20_dbfs(cases, primary_db, reference_db):
    gain, other = 10 ** (primary_db / 20), 10 ** (reference_db / 20)
    snrs = []
    for speech, reference, path in cases:
        noise = through(path, reference)
        unclipped = min(gain, 32000 / np.abs(speech + noise).max()), min(other, 32000 / np.abs(reference).max())
        snrs.append(snr(unclipped[0] * speech, unclipped[0] * noise, unclipped[1] * reference))
    assert np.mean(snrs) > usual(cases) - 3


def test_a_minute_of_dither_on_the_reference_changes_nothing(cases):
    rng, snrs = np.random.default_rng(0), []
    for speech, reference, path in cases:
        dither, hiss = rng.integers(-1, 2, 60 * RATE), rng.normal(0, RMS / 2, 60 * RATE)
        reference = np.insert(reference, 10 * RATE, dither)
        snrs.append(snr(np.insert(speech, 10 * RATE, hiss), through(path, reference), reference, 70, 71))
    assert np.mean(snrs) > usual(cases, 10, 11) - 3


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["anc", "aec"])
@pytest.mark.parametrize("rate", [8000, 16000, 32000, 48000])
@pytest.mark.parametrize("dither", [0, 1])
def test_speech_passes_a_silent_reference(preset, rate, dither):
    design, speech = load({"preset": preset, "sample_rate": rate}), RMS * Sources(rate).sound("speech", 3 * rate)
    out = cancelled(speech, np.random.default_rng(0).integers(-dither, dither + 1, len(speech)), design)
    wanted = without_offset(design, speech)
    assert ratio_db(wanted, out - wanted) > 38


def test_no_burst_when_both_sources_start_at_once(cases):
    for speech, reference, path in cases:
        for start in (RATE, 3 * RATE, 7 * RATE):
            span = slice(start, start + 3 * RATE)
            assert loudest_over_input((speech + through(path, reference))[span], reference[span], RATE // 10) < 3


def hum(size, lag):
    return EVENT * size * sum(np.sin(2 * np.pi * 50 * order * (TIME - lag)) / order for order in (1, 3))


def disturbed(name, speech, reference, path):
    """The speech, the noise and the reference of a case that something befalls until second 12."""
    noise = through(path, reference)
    match name:
        case "small DC" | "large DC":
            size = 33 if name == "small DC" else 16384
            return speech, noise + size, reference - size
        case "DC steps":
            return speech, noise - 12000 * EVENT, reference + 16384 * EVENT
        case "hum":
            return speech, noise + hum(2000, 0.003), reference + hum(3000, 0)
        case "hum on the reference":
            return speech, noise, reference + hum(3000, 0)
        case "tone" | "clipped burst" | "empty bands":
            reference = {
                "tone": np.where(EVENT, 8000 * np.sin(2 * np.pi * 1000 * TIME), reference),
                "clipped burst": reference * np.where(EVENT & (TIME > 11.5), 30, 1),
                "empty bands": np.where(EVENT, through(np.hanning(64) / 32, reference), reference),
            }[name]
            return speech, through(path, reference), reference
        case "dead microphone":
            return speech * ~EVENT, noise * ~EVENT, reference
        case "dead reference":
            return speech, noise, reference * ~EVENT
        case "no talker":
            return speech * ~EVENT, noise, reference
    raise AssertionError(name)


EVENTS = ["small DC", "large DC", "DC steps", "hum", "hum on the reference", "tone", "clipped burst", "empty bands"]
EVENTS += ["dead microphone", "dead reference", "no talker"]


@pytest.mark.parametrize("name", [name for name in EVENTS if name != "large DC"])
def test_what_was_learnt_is_kept(cases, name):
    assert np.mean([snr(*disturbed(name, *case), 14, 16) for case in cases]) > usual(cases, 14, 16) - 6


def test_a_large_offset_costs_only_the_peaks_that_it_clips(cases):
    """The silence that follows the input is a step, so the last samples are left out."""
    scenes = [disturbed("large DC", *case) for case in cases]
    clipped = [(s, (s + n).clip(max=32767) - s - 16384, x.clip(min=-32768) + 16384) for s, n, x in scenes]
    found, wanted = (np.mean([snr(*scene, 14, 15.9) for scene in each]) for each in (scenes, clipped))
    assert found > wanted - 3


@pytest.mark.parametrize("factor", [1, -1, 0.25])
def test_it_recovers_from_duplicate_channels(cases, factor):
    for speech, reference, path in cases:
        speech, noise = speech * (TIME > 4), np.where(TIME > 4, through(path, reference), factor * reference)
        assert loudest_over_input(speech + noise, reference, RATE // 10) < 6
        assert snr(speech, noise, reference, 10, 16) > 15


@pytest.mark.parametrize("fault", ["late", "early", "drift", "swapped"])
def test_wrong_timing_never_makes_it_louder(cases, fault):
    for speech, reference, path in cases:
        primary = speech + through(path, reference)
        pair = {
            "late": (primary, np.roll(reference, 640)),
            "early": (primary, np.roll(reference, -4800)),
            "drift": (primary, soxr.resample(reference, RATE, RATE * 1.0001)[: len(primary)]),
            "swapped": (reference, primary),
        }[fault]
        assert loudest_over_input(*pair, RATE) < 1


@pytest.mark.parametrize(
    ("key", "wait_ms", "shift"), [("primary_delay_ms", 40, 640), ("reference_delay_ms", 300, -4800)]
)
def test_a_spec_key_makes_up_for_a_fixed_delay(cases, key, wait_ms, shift):
    design = load({"preset": "anc", "anc": {key: wait_ms}})
    snrs = [snr(s, through(path, x), np.roll(x, shift), 8, 15, design) for s, x, path in cases]
    assert np.mean(snrs) > usual(cases, 8, 15) - 2


def instrument(seed):
    rng, notes = np.random.default_rng(seed), []
    while sum(map(len, notes)) < len(TIME):
        time, pitch = TIME[: int(RATE * rng.choice((0.15, 0.25, 0.5)))], 196 * 2 ** (rng.integers(24) / 12)
        note = sum(np.sin(2 * np.pi * order * pitch * time) / order for order in range(1, 9))
        notes.append(note * np.minimum(np.minimum(time, time[::-1]) / 0.02, 1) * np.exp(-2 * time))
    return np.concatenate(notes)[: len(TIME)]


def engine(seed):
    turns = np.cumsum(70 + 35 * np.sin(2 * np.pi * TIME / (6 + 2 * seed))) / RATE
    return sum(np.sin(2 * np.pi * order * turns + order**2) / order for order in range(1, 13))


@pytest.mark.parametrize("source", [instrument, engine])
def test_a_tonal_reference_is_no_worse_than_with_speexdsp(cases, speex, source):
    leads = []
    for seed, (speech, _, path) in enumerate(cases):
        reference = at_rms(source(seed), RMS)
        sounds = speech, at_rms(through(path, reference), RMS), reference
        leads.append(snr(*sounds) - speex_snr(speex, *sounds))
    assert min(leads) > 0


@pytest.mark.parametrize("fault", ["soft loudspeaker", "loud echo", "clipping microphone"])
def test_distortion_is_no_worse_than_with_speexdsp(cases, speex, fault):
    for speech, reference, path in cases:
        echo = through(path, reference)
        noise = {
            "soft loudspeaker": through(path, 6000 * np.tanh(reference / 6000)),
            "loud echo": echo * 10**0.5,
            "clipping microphone": np.clip(speech + echo, -8000, 8000) - speech,
        }[fault]
        assert snr(speech, noise, reference) > speex_snr(speex, speech, noise, reference)


@pytest.mark.slow
def test_it_leads_speexdsp_on_recorded_sound(audio_dir, speex):
    sources, leads = Sources(RATE, audio_dir), []
    for index, kind in enumerate(["noise"] * 5 + ["music", "music", "speech"]):
        speech, reference = (RMS * sources.sound(k, 20 * RATE, n) for k, n in (("speech", index + 1), (kind, index)))
        sounds = speech, at_rms(through(sources.room(1024, index), reference), RMS), reference
        leads.append([snr(*sounds, *span) - speex_snr(speex, *sounds, *span) for span in ((1, 3), (10, 20))])
    assert np.all(np.mean(leads, axis=0) > (3, 8))
    assert np.min(leads, axis=0)[1] > 0


@pytest.mark.slow
def test_the_last_minute_of_an_hour_is_as_good_as_the_second(cases):
    design, rng = ANC, np.random.default_rng(0)
    engine = open_engine(design, "c")

    def minute():
        snrs = []
        for speech, reference, path in [*cases, cases[0]]:
            out = aligned(engine, mixed(design, "", speech, through(path, reference), reference).samples)[:, 0]
            snrs.append(ratio_db(speech[8 * RATE :], (out - without_offset(design, speech))[8 * RATE :]))
        return np.mean(snrs)

    minute()
    second = minute()
    troubles = [mixed(design, "", *disturbed(name, *case)).samples for name in EVENTS for case in cases]
    for index in rng.integers(len(troubles), size=210):
        engine.process(troubles[index] // rng.choice((1, 1, 8)))
    minute()
    assert minute() > second - 1.5
