"""The stage `suppress`: the same bits everywhere, close to its float form, and sound on hard input."""

from functools import cache

import numpy as np
import pytest
from exactness import assert_exact
from programs import require
from scipy.ndimage import maximum_filter1d
from scipy.signal import butter, fftconvolve, sosfilt

from barkforge.api import load, open_engine, profile
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.stress import stress_signal

RATE = 16000
SOURCES = Sources(RATE)
slow = pytest.mark.slow
HIGH = {"precision": {"profile": "high"}}
DIRECT = {"bank": {"edges_hz": [0, 300, 900, 2500, 8000], "taps": 96}}


@cache
def engine_of(preset, rate=RATE, **keys):
    return open_engine({"preset": preset, "sample_rate": rate, "suppress": keys}, "c")


def run(preset, *inputs, rate=RATE, **keys):
    engine = engine_of(preset, rate, **keys)
    engine.reset()
    return aligned(engine, np.clip(np.rint(np.column_stack(inputs)), -32768, 32767).astype(np.int16))[:, 0]


def rms(dbfs):
    return amplitude(dbfs, 1 << 15)


def clock(seconds):
    return np.arange(seconds * RATE) / RATE


def hiss(seconds, dbfs):
    return np.random.default_rng(0).normal(0, rms(dbfs), seconds * RATE)


def speech(seconds, index, dbfs=-26, sources=SOURCES):
    return rms(dbfs) * sources.sound("speech", seconds * sources.rate, index)


def during(sound, start, end):
    return sound[round(start * RATE) : round(end * RATE)]


def levels_db(sound, seconds):
    return 20 * np.log10(sound.reshape(-1, round(seconds * RATE)).std(axis=1) / 32768 + 1e-9)


def echo_of(far):
    return fftconvolve(6000 * np.tanh(far / 6000), SOURCES.room(4000))[: len(far)]


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"preset": "denoise"}, id="denoise"),
        pytest.param({"preset": "voice"}, id="voice"),
        pytest.param({"preset": "voice", **HIGH}, id="high", marks=slow),
        pytest.param({"preset": "denoise", "sample_rate": 48000, "microphones": 2}, id="48k-stereo", marks=slow),
        pytest.param({"preset": "denoise", "references": 1, **DIRECT}, id="no-canceller", marks=slow),
        pytest.param({"preset": "denoise", "precision": {"subband_bits": 10}}, id="narrow", marks=slow),
    ],
)
def test_the_c_gives_the_simulators_bits(spec):
    assert_exact(load(spec))


@slow
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_every_kernel_gives_the_simulators_bits(target):
    design = load("voice")
    assert_exact(design, "emulator", target, stress_signal(design)[:2500])


@slow
@pytest.mark.parametrize("spec", [{"references": 2}, {"sample_rate": 8000, "suppress": {"noise_db": 0}}], ids=str)
def test_heliums_bands_give_the_simulators_bits_in_other_designs(spec):
    design = load({"preset": "aec", **spec})
    assert "aec_suppress_helium.h" in library(design, TARGETS["cortex-m55"])
    assert_exact(design, "emulator", "cortex-m55", stress_signal(design)[:2500])


@slow
@pytest.mark.parametrize(
    ("preset", "target", "most"),
    [("aec", "cortex-m4", 1600), ("aec", "cortex-m55", 700), ("denoise", "cortex-m4", 700)],
)
def test_it_fits_a_small_core(preset, target, most):
    if target == "cortex-m55":
        require("qemu-system-arm")
    found = profile(preset, target=target)
    assert found.instructions_per_sample.mean <= most
    assert found.ram_bytes <= 40_000 and found.flash_bytes <= 80_000


@pytest.mark.parametrize("level_dbfs", [-16, -40])
def test_fixed_point_follows_float(level_dbfs):
    samples = np.rint(speech(3, 0, level_dbfs) + hiss(3, level_dbfs - 10)).clip(-32768, 32767).astype(np.int16)
    exact = aligned(open_engine("denoise", "float"), samples)[:, 0]
    assert ratio_db(exact, run("denoise", samples) - exact) > 33


@pytest.mark.parametrize("noise_db", [6, 18])
def test_steady_noise_falls_by_noise_db_from_the_first_second(noise_db):
    out = run("denoise", hiss(4, -45), noise_db=noise_db)
    assert levels_db(out, 0.5)[1:] == pytest.approx(-45 - noise_db, abs=2)


def test_noise_that_starts_later_is_found():
    out = run("denoise", hiss(6, -40) * (clock(6) > 2))
    assert levels_db(out, 1)[4:].max() < -55


@slow
@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_one_model_serves_every_rate(rate, audio_dir):
    sources = Sources(rate, audio_dir)
    talker = speech(8, 1, sources=sources)
    noisy = talker + rms(-31) * sources.sound("noise", len(talker), prefer="bike")
    wanted, out = (run("denoise", x, rate=rate, noise_db=noise_db) for x, noise_db in ((talker, 0), (noisy, 20)))
    assert ratio_db(wanted, out - wanted) > 5 + 4


def test_clean_speech_is_left_alone(audio_dir):
    talkers = [speech(8, index, sources=Sources(RATE, audio_dir)) for index in range(9)]
    pairs = [(run("denoise", talker, noise_db=0), run("denoise", talker)) for talker in talkers]
    assert np.mean([ratio_db(wanted, out - wanted) for wanted, out in pairs]) > 20
    assert max(ratio_db(wanted, out) for wanted, out in pairs) < 1


@pytest.mark.parametrize("index", range(4))
def test_after_a_quiet_moment_even_a_synthetic_voice_is_left_alone(index):
    talker = np.concatenate([hiss(1, -74), speech(3, index)])
    wanted, out = (run("denoise", talker, noise_db=noise_db) for noise_db in (0, 20))
    assert ratio_db(wanted, out - wanted) > 35


def test_rumble_is_removed_under_a_talker():
    low = butter(8, 40, fs=RATE, output="sos")
    rumble = rms(-20) * np.sqrt(2) * np.sin(2 * np.pi * 25 * clock(4))
    assert ratio_db(rumble, sosfilt(low, run("denoise", speech(4, 0) + rumble))) > 20
    assert ratio_db(rumble, run("denoise", rumble, highpass_hz=0, noise_db=0)) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize("preset", ["denoise", "voice"])
def test_silence_gives_silence_also_after_sound(preset):
    sound = (speech(4, 0) + hiss(4, -40)) * (clock(4) > 0.5) * (clock(4) < 2.5)
    out = run(preset, *[sound] * engine_of(preset).design.inputs)
    assert not during(out, 0, 0.45).any()
    assert not during(out, 3.5, 4).any()


class TestEcho:
    def test_it_removes_echo_and_keeps_the_talker(self, audio_dir):
        sources = Sources(RATE, audio_dir)
        far, near = speech(12, 1, sources=sources), speech(12, 6, sources=sources) * (clock(12) > 8)
        microphone = near + echo_of(far) + hiss(12, -75)
        out = run("aec", microphone, far)
        assert ratio_db(during(microphone, 1, 8), during(out, 1, 8)) > 40
        assert abs(ratio_db(during(near, 8, 12), during(out, 8, 12))) < 2

    @pytest.mark.parametrize("far_from_s", [0.3, 3])
    def test_the_background_is_steady_from_the_first_second(self, far_from_s, audio_dir):
        far = speech(10, 1, sources=Sources(RATE, audio_dir)) * (clock(10) > far_from_s) * (clock(10) < 7)
        tenths = levels_db(run("aec", echo_of(far) + hiss(10, -50), far), 0.1).reshape(-1, 10)
        assert np.median(tenths, axis=1) == pytest.approx(-50 - 6, abs=3)
        assert tenths.ravel()[2:].min() > -50 - 6 - 4

    def test_a_click_at_the_start_does_not_lift_the_comfort_noise(self):
        far, t = speech(2, 1), clock(2)
        microphone = hiss(2, -65) * (t > 0.02) * np.where(t < 0.07, 30, 1)
        assert levels_db(run("aec", microphone, far), 0.1)[4:].max() < -65

    @pytest.mark.parametrize("far_dbfs", [-60, -26])
    def test_a_talker_keeps_the_top_of_the_spectrum(self, far_dbfs, audio_dir):
        sources, top = Sources(RATE, audio_dir), butter(8, 6500, "highpass", fs=RATE, output="sos")
        for index in range(4):
            near = speech(8, index, sources=sources) * (clock(8) > 2)
            out = run("aec", near + hiss(8, -70), speech(8, index + 4, far_dbfs, sources))
            assert ratio_db(sosfilt(top, near), sosfilt(top, out)) < 1

    def test_comfort_noise_can_be_turned_down(self):
        far = speech(6, 1)
        outs = [run("aec", echo_of(far) + hiss(6, -50), far, comfort_noise_db=db) for db in (0, -100)]
        with_it, without = (np.median(levels_db(out, 0.1)[20:]) for out in outs)
        assert without < with_it - 10

    @slow
    def test_a_closed_loop_does_not_howl(self):
        """The output comes back as the reference after 100 ms, and the loop's gain is 6 dB."""
        engine, room, block = open_engine("aec"), 2 * SOURCES.room(1600), 1600
        near = speech(20, 0) * (clock(20) % 5 < 2) + hiss(20, -65)
        played, echo = np.zeros(len(near) + block), np.zeros(len(near) + block)
        for start in range(0, len(near), block):
            now = slice(start, start + block)
            echo[start : start + 2 * block - 1] += fftconvolve(played[now], room)
            inputs = np.column_stack([near[now] + echo[now], played[now]]).clip(-32768, 32767)
            played[start + block : start + 2 * block] = engine.process(np.rint(inputs).astype(np.int16))[:, 0]
        assert levels_db(played[block:], 1).max() < -18
        assert levels_db(played[block:], 1)[4::5].max() < -50


HARD = {
    "alarm": lambda t: rms(-12) * np.sign(np.sin(2 * np.pi * 3100 * t)) * (t % 0.5 < 0.25),
    "tone": lambda t: 32000 * np.sin(2 * np.pi * 440 * t),
    "music": lambda t: rms(-18) * SOURCES.sound("music", len(t)),
    "shouting": lambda t: np.clip(speech(4, 3, -3), -30000, 30000),
    "silence": lambda t: 0 * t,
}


@pytest.mark.parametrize("preset", ["denoise", "aec"])
@pytest.mark.parametrize("kind", HARD)
def test_hard_sound_gives_no_burst_and_no_stuck_gain(preset, kind, audio_dir):
    talker = speech(4, 1, sources=Sources(RATE, audio_dir)) + hiss(4, -60)
    sound = np.concatenate([talker, HARD[kind](clock(4)), talker])
    out = run(preset, sound, *[0 * sound] * (preset == "aec"))
    # The bank rings for a few milliseconds before and after an abrupt sound.
    heard = np.maximum(levels_db(sound, 0.1), maximum_filter1d(levels_db(sound, 0.1), 3) - 20)
    assert np.all(levels_db(out, 0.1) < np.maximum(heard, -70) + 1.5)
    assert ratio_db(during(out, 0.5, 4), during(out, 8.5, 12)) == pytest.approx(0, abs=1.5)


@slow
def test_the_last_minute_of_an_hour_is_as_good_as_the_second():
    engine, t = open_engine("voice"), clock(60)
    far = speech(60, 1) * (t % 20 < 12)
    near = speech(60, 2) * (t % 20 > 10) + hiss(60, -55)
    near[: 20 * RATE] += np.concatenate([make(clock(4)) for make in HARD.values()]) / 2
    minute = np.rint(np.column_stack([near + echo_of(far), far])).clip(-32768, 32767).astype(np.int16)
    levels = [levels_db(engine.process(minute)[:, 0].astype(float), 5) for _ in range(60)]
    assert levels[-1] == pytest.approx(levels[1], abs=3)


def test_voice_activity_tells_the_talker_from_noise_and_echo(audio_dir):
    sources, engine = Sources(RATE, audio_dir), open_engine("aec")
    far, near = speech(10, 1, sources=sources), speech(10, 6, sources=sources) * (clock(10) > 5)
    samples = np.rint(np.column_stack([near + echo_of(far) + hiss(10, -45), far])).astype(np.int16)
    active = []
    for block in samples.reshape(-1, 800, 2):
        engine.process(block)
        active.append(engine.telemetry()["voice_activity_q15"] > 1 << 14)
    assert np.mean(active[20:100]) < 0.05
    assert np.mean(np.array(active)[levels_db(near, 0.05) > -30]) > 0.9
