"""How well the separator separates, on ordinary and on hard inputs. The simulator stands for the C, bit for bit."""

import json

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from barkforge.api import load, open_engine
from barkforge.core.progress import quiet
from barkforge.validation.audio.files import read_audio, to_samples
from barkforge.validation.experiments import bss as experiment
from barkforge.validation.scenes import bss
from barkforge.validation.scenes.bss import separate, signed_sir_db, sir_db
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_curve, ratio_db
from barkforge.validation.scenes.sources import Sources

RATE = 16000
DESIGN = load("bss")
WEIGHTED = {"preset": "bss", "bank": {"bands": 13, "max_band_hz": 750}, "bss": {"rule": "weighted"}}
slow = pytest.mark.slow
_TIME = np.arange(4 * RATE)[:, np.newaxis] / RATE


def talkers(seconds, seed=0, design=DESIGN):
    return bss.scene(design, Sources(design.sample_rate), seconds, seed=seed).truth["images"]


def late_sir(images, kind="sim", design=DESIGN):
    return sir_db(separate(open_engine(design, kind), images).parts[:, images.shape[1] // 2 :])


def loudest_excess_db(samples, out, window):
    return max(ratio_curve(out, np.abs(samples) + 1, window))


def noise(seconds, sizes):
    return np.random.default_rng(0).standard_normal((seconds * RATE, 2)) * sizes


@pytest.fixture(scope="module")
def learnt():
    """The state after 8 s, the next 4 s of the same talkers, and the SIR in the last 2 of those."""
    images, engine = talkers(12), open_engine(DESIGN, "sim")
    engine.process(to_samples(images[:, : 8 * RATE].sum(axis=0), DESIGN))
    state, rest = engine.signals(), images[:, 8 * RATE :]
    return state, rest, signed_sir_db(separate(engine, rest).parts[:, 2 * RATE :])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"precision": {"profile": "high"}},
        {"bss": {"suppress_db": 0}},
        {"sample_rate": 8000},
        {"bank": {"max_latency_ms": 64}},
        WEIGHTED,
        pytest.param({"sample_rate": 48000}, marks=slow),
        pytest.param({"bank": {"bands": 4}}, marks=slow),
        pytest.param({"bank": {"bands": 24}}, marks=slow),
    ],
    ids=str,
)
def test_two_talkers_are_separated_in_one_pass_as_in_float(changes):
    design = load({"preset": "bss"} | changes)
    images = talkers(10, design=design)
    fixed = late_sir(images, design=design)
    assert fixed > sir_db(images) + 12
    assert fixed == pytest.approx(late_sir(images, "float", design), abs=1)


def test_the_papers_rule_separates_over_sweeps():
    images, engine = talkers(4), open_engine("paper-bss", "sim")
    for _ in range(15):
        engine.process(to_samples(images.sum(axis=0), engine.design))
    assert sir_db(separate(engine, images).parts) > sir_db(images) + 5


@pytest.mark.parametrize("gains", [(0.1, 0.1), (2, 2), (2, 0.1), (0.1, 2), (1, 0.5)], ids=str)
def test_either_microphone_may_be_anywhere_from_minus_46_to_minus_20_dbfs(gains):
    losses = [late_sir(images) - late_sir(images * gains) for images in (talkers(10, seed) for seed in range(2))]
    assert np.mean(losses) < 3


@pytest.mark.parametrize("seed", range(3))
def test_the_output_is_never_much_louder_than_the_input_from_the_start(seed):
    samples = to_samples(talkers(4, seed).sum(axis=0), DESIGN)
    assert loudest_excess_db(samples, aligned(open_engine(DESIGN, "sim"), samples), RATE // 10) < 3


INTERRUPTIONS = {
    "silence": lambda images: noise(20, 0),
    "a pause over room noise": lambda images: noise(20, 10),
    "dither beside noise": lambda images: noise(60, (1000, 0.7)),
    "a small offset": lambda images: images.sum(axis=0) + 33,
    "steps of DC": lambda images: images.sum(axis=0) + 16384 * np.sign(np.sin(3 * _TIME)) * (1, 0.5),
    "hum": lambda images: images.sum(axis=0) + sum(3000 / n * np.sin(314 * n * _TIME + (0, 0.2)) for n in (1, 2, 3)),
    "a pure tone": lambda images: 8000 * np.sin(6283 * _TIME + (0, 1)),
    "clipped bursts": lambda images: images.sum(axis=0) * np.where(_TIME % 1 < 0.3, 100, 1),
    "one source": lambda images: np.tile(images[0], (5, 1)),
    "a dead microphone": lambda images: np.tile(images.sum(axis=0) * (1, 0), (5, 1)),
    "identical channels": lambda images: np.tile(images.sum(axis=0)[:, :1], (5, 2)),
    "negated channels": lambda images: np.tile(images.sum(axis=0)[:, :1], (5, 2)) * (1, -1),
    "scaled channels": lambda images: np.tile(images.sum(axis=0)[:, :1], (5, 2)) * (1, 0.1),
    "empty bands": lambda images: sosfilt(butter(12, 1000, fs=RATE, output="sos"), images.sum(axis=0), axis=0),
}


@pytest.mark.parametrize("kind", INTERRUPTIONS)
def test_what_was_learnt_outlasts(kind, learnt):
    state, images, usual = learnt
    engine, samples = open_engine(DESIGN, "sim"), to_samples(INTERRUPTIONS[kind](images), DESIGN)
    engine.set_signals(state)
    assert loudest_excess_db(samples[RATE:], engine.process(samples)[RATE:], RATE) < 3
    # The sign says that each talker is still on the same output.
    assert np.sign(usual) * signed_sir_db(separate(engine, images).parts[:, 2 * RATE :]) > abs(usual) - 6


@pytest.mark.parametrize("kind", ["one source", "a dead microphone", "identical channels", "negated channels"])
def test_separation_starts_once_there_are_two_sources(kind):
    images, engine = talkers(12), open_engine(DESIGN, "sim")
    engine.process(to_samples(INTERRUPTIONS[kind](images[:, : 4 * RATE]), DESIGN))
    assert sir_db(separate(engine, images).parts[:, 8 * RATE :]) > sir_db(images) + 8


@pytest.mark.parametrize(
    "lag", [lambda n: n - 640, lambda n: n + 4800, lambda n: n * 1.0001], ids=["late", "early", "ppm"]
)
def test_microphones_out_of_step_do_no_harm(lag):
    mixture, frames = talkers(8).sum(axis=0), np.arange(8 * RATE)
    mixture[:, 1] = np.interp(lag(frames), frames, mixture[:, 1], 0, 0)
    samples = to_samples(mixture, DESIGN)
    assert loudest_excess_db(samples, aligned(open_engine(DESIGN, "sim"), samples), RATE) < 1


def test_the_paper_puts_a_band_on_the_wrong_output_right():
    engine = open_engine("paper-bss", "sim")
    samples = to_samples(talkers(6).sum(axis=0), engine.design)
    engine.process(np.tile(samples, (8, 1)))
    state = engine.signals()
    wrong = {name: state[name].copy() for name in ("swapped", "agreement")}
    band = 1 if np.argmax(state["spread"]) == 2 else 2
    wrong["swapped"][band] ^= 1
    engine.set_signals(wrong)
    engine.process(samples)
    np.testing.assert_array_equal(engine.state["swapped"][:4], state["swapped"][:4])


def office(audio_dir, names, azimuths, seconds=20):
    sounds = [np.resize(read_audio(next(audio_dir.glob(f"*/*{name}*.wav")))[0][:, 0], seconds * RATE) for name in names]
    responses = [read_audio(audio_dir / f"rir/office_2mic/src_az{azimuth:03}.wav")[0] for azimuth in azimuths]
    return bss.images_of(sounds, responses, amplitude(-26, 1 << 15))


@pytest.mark.parametrize("other", ["2033", "car", "jazz"])
def test_a_real_talker_stays_on_one_output_at_a_steady_level(audio_dir, other):
    images = office(audio_dir, ("533", other), (330, 60))
    parts = separate(open_engine(DESIGN, "sim"), images).parts
    assert signed_sir_db(parts[:, 10 * RATE :]) > 15
    assert min(signed_sir_db(piece) for piece in np.split(parts[:, 4 * RATE :], 8, axis=1)) > 8
    levels = ratio_curve(parts[0, 4 * RATE :, 0], images[0, 4 * RATE :, 0], 2 * RATE)
    assert -3 < min(levels) <= max(levels) < 1


def test_rounding_does_not_decide_whose_a_bass_note_is(audio_dir):
    images = office(audio_dir, ("1688", "jazz"), (60, 330))
    hisses = (1.6 * np.random.default_rng(seed).standard_normal(images.shape[1:]) for seed in range(4))
    assert np.ptp([late_sir(images + hiss) for hiss in hisses]) < 1


@pytest.mark.parametrize("spec", ["bss", WEIGHTED], ids=["bss", "weighted"])
def test_a_real_talker_who_moves_is_followed(audio_dir, spec):
    before, after = (office(audio_dir, ("533", "2414"), (330, azimuth)) for azimuth in (30, 60))
    images = np.concatenate([before[:, : 10 * RATE], after[:, 10 * RATE :]], axis=1)
    parts, still = (separate(open_engine(spec, "sim"), each).parts[:, 14 * RATE :] for each in (images, after))
    assert signed_sir_db(parts) > signed_sir_db(still) - 3 > 10


@slow
def test_the_last_minute_of_an_hour_is_as_good_as_the_second():
    images, engine = talkers(60), open_engine(DESIGN, "sim")
    minute = to_samples(images.sum(axis=0), DESIGN)
    others = [to_samples(make(images[:, : 4 * RATE]), DESIGN) for make in INTERRUPTIONS.values()]
    engine.process(minute)
    second = separate(engine, images)
    for index in range(44):
        engine.process(others[index % len(others)])
        engine.process(minute)
    last = separate(engine, images)
    assert sir_db(last.parts) > sir_db(second.parts) - 1
    assert ratio_db(last.out, second.out) == pytest.approx(0, abs=1)


@slow
def test_the_quick_experiment_learns_alike_in_float_and_in_fixed_point(tmp_path):
    pytest.importorskip("pesq")
    pytest.importorskip("pyroomacoustics")
    result = json.loads(json.dumps(experiment.run(None, tmp_path, quick=True, progress=quiet)))
    assert {plot["file"] for plot in result["plots"]} == {path.name for path in tmp_path.iterdir()}
    assert result["figures"]["rt60_ms"] == pytest.approx(230, abs=20)
    curves = result["figures"]["curves"]["speech"]
    for name in ("Bark", "uniform", "bss preset"):
        exact, fixed = (curves[f"{name}, {arithmetic}"]["sir_db"] for arithmetic in ("float", "fixed"))
        assert exact[-1] > exact[0]
        assert fixed[-1] == pytest.approx(exact[-1], abs=1)
