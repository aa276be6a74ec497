"""The separator with talkers who take turns, close microphones, and sounds that come and go."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from barkforge.api import load, open_engine
from barkforge.validation.audio.files import read_audio, to_samples
from barkforge.validation.scenes import synthetic
from barkforge.validation.scenes.bss import images_of, separate, signed_sir_db, sir_db, synthetic_response
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_db

RATE = 16000
DESIGN = load("bss")
WEIGHTED = {"preset": "bss", "bank": {"bands": 13, "max_band_hz": 750}, "bss": {"rule": "weighted"}}
LEVEL = amplitude(-26, 1 << 15)
MUSIC, NOBODY = 2, 3
PLACES = [synthetic_response(RATE, lead_ms, seed) for seed, lead_ms in enumerate((0.3, -0.25, 0))]
SOUNDS = [synthetic.speech(20 * RATE, RATE, 0), synthetic.speech(20 * RATE, RATE, 5), synthetic.music(20 * RATE, RATE)]


def hiss(frames, seed=0):
    return amplitude(-80, 1 << 15) * np.random.default_rng(seed).standard_normal((frames, 2))


def alone(who, seconds):
    frames = seconds * RATE
    heard = 0 if who == NOBODY else images_of([np.resize(SOUNDS[who], frames)], [PLACES[who]], LEVEL)[0]
    return to_samples(heard + hiss(frames), DESIGN)


def turns(seconds, count):
    return [(turn % 2, seconds) for turn in range(count)]


@pytest.mark.parametrize(
    "conversation",
    [
        pytest.param(turns(3, 12), id="short turns"),
        pytest.param(turns(20, 5), id="long turns"),
        pytest.param([*turns(5, 3), (0, 60), (1, 3)], id="a monologue"),
        pytest.param([*turns(5, 4), (NOBODY, 120), *turns(3, 2)], id="silence"),
        pytest.param([*turns(5, 4), (MUSIC, 30), *turns(3, 2)], id="music"),
    ],
)
def test_each_talker_keeps_an_output(conversation):
    engine = open_engine(DESIGN, "sim")
    outs = [(who, engine.process(alone(who, seconds))) for who, seconds in conversation]
    contrasts = [ratio_db(out[:, who], out[:, 1 - who]) for who, out in outs[2:] if who < MUSIC]
    assert min(contrasts) > 10


def test_a_third_talker_leaves_the_order_as_it_was():
    engine = open_engine(DESIGN, "sim")
    guest = images_of([synthetic.speech(20 * RATE, RATE, 3)], PLACES[2:], LEVEL)[0]
    for who, seconds in turns(5, 4):
        engine.process(alone(who, seconds))
    engine.process(to_samples(guest, DESIGN))
    outs = [engine.process(alone(who, seconds)) for who, seconds in turns(5, 4)]
    assert min(ratio_db(out[:, who], out[:, 1 - who]) for who, out in enumerate(outs[2:])) > 10


def test_sources_that_come_back_exchanged_are_put_right_alike_in_the_simulator_and_in_c():
    samples, outs = np.vstack([alone(who, seconds) for who, seconds in turns(3, 6)]), []
    for kind in ("sim", "c"):
        engine = open_engine(DESIGN, kind)
        engine.process(samples)
        engine.set_signals({"order": np.array([1]), "swapped": np.array([1])})
        outs.append(engine.process(samples[: 3 * RATE]))
        assert engine.telemetry()["swaps"] == 1
    np.testing.assert_array_equal(*outs)
    assert ratio_db(*outs[0][RATE:].T) > 10


@pytest.mark.parametrize("spec", ["bss", WEIGHTED], ids=["bss", "weighted"])
@pytest.mark.parametrize("music", ["jazz", "brahms"])
def test_real_talkers_outlast_long_turns_and_music(audio_dir, spec, music):
    engine, contrasts = open_engine(spec, "sim"), []
    for who, seconds in [*turns(5, 4), (MUSIC, 30), (0, 5), (1, 30), (0, 5)]:
        sound = read_audio(next(audio_dir.glob(f"*/*{('2033', '3080', music)[who]}*.wav")))[0][:, 0]
        place = read_audio(audio_dir / f"rir/office_2mic/src_az{(330, 0, 30)[who]:03}.wav")[0]
        heard = images_of([np.resize(sound, seconds * RATE)], [place], LEVEL)[0]
        out = engine.process(to_samples(heard + hiss(len(heard)), DESIGN))[RATE // 2 :]
        contrasts += [ratio_db(out[:, who], out[:, 1 - who])] if who < MUSIC else []
    assert min(contrasts[3:]) > 10


@pytest.mark.slow
def test_the_first_turn_after_a_monologue_takes_the_vacant_output(audio_dir):
    pytest.importorskip("pyroomacoustics")
    from barkforge.validation.experiments.bss_rooms import Room

    places, engine, contrasts = Room((4.2, 5.6, 2.6), 0.05, (-35, 35), 1.1).responses(), open_engine(DESIGN, "sim"), []
    for who, seconds in turns(20, 4):
        sound = read_audio(next(audio_dir.glob(f"*/*{('3005', 'aew')[who]}*.wav")))[0][:, 0]
        heard = images_of([np.resize(sound, seconds * RATE)], [places[who]], LEVEL)[0]
        out = engine.process(to_samples(heard + hiss(len(heard)), DESIGN))[RATE // 2 :]
        contrasts.append(ratio_db(out[:, who], out[:, 1 - who]))
    assert min(np.sign(contrasts[3]) * np.array(contrasts[2:])) > 15


@pytest.mark.slow
@pytest.mark.parametrize(("talker", "spacing", "angles"), [("3080", 0.1, (-40, 40)), ("3005", 0.2, (35, -45))], ids=str)
def test_neither_faint_noise_nor_rounding_decides_the_result_in_a_car(audio_dir, talker, spacing, angles):
    pytest.importorskip("pyroomacoustics")
    from barkforge.validation.experiments.bss_rooms import Room

    sounds = [
        np.resize(read_audio(next(audio_dir.glob(f"*/*{name}*.wav")))[0][:, 0], 20 * RATE) for name in (talker, "car")
    ]
    images = images_of(sounds, Room((5, 4, 3), spacing, angles, 1.2).responses(), LEVEL)
    runs = [("sim", 0), ("sim", 1), ("sim", 2), ("float", 0)]
    parts = (separate(open_engine(DESIGN, kind), images + hiss(20 * RATE, seed) / 2).parts for kind, seed in runs)
    assert np.ptp([sir_db(each[:, 10 * RATE :]) for each in parts]) < 1


def test_faint_noise_does_not_decide_the_result():
    images = images_of(SOUNDS[:2], PLACES[:2], LEVEL)[:, : 10 * RATE]
    takes = [images + hiss(10 * RATE, seed) / 2 for seed in range(3)]
    assert np.ptp([sir_db(separate(open_engine(DESIGN, "sim"), take).parts[:, 5 * RATE :]) for take in takes]) < 1


@pytest.mark.parametrize("place", range(2))
def test_telemetry_names_the_output_with_speech(place):
    sounds = [SOUNDS[0], synthetic.car(20 * RATE, RATE)][:: 1 - 2 * place]
    images, engine = images_of(sounds, PLACES[:2], LEVEL)[:, : 10 * RATE], open_engine(DESIGN, "sim")
    talker = separate(engine, images).parts[place, 5 * RATE :]
    assert engine.telemetry()["speech_outputs"] == 1 << np.argmax(talker.std(axis=0))
    engine.process(to_samples(images[1 - place], DESIGN))
    assert engine.telemetry()["speech_outputs"] == 0


def test_a_talker_alone_is_not_turned_down_for_long():
    samples = alone(0, 10)
    out = aligned(open_engine(DESIGN, "sim"), samples)[5 * RATE :]
    assert max(ratio_db(out[:, i], samples[5 * RATE :, i]) for i in range(2)) > -4


@pytest.mark.slow
@pytest.mark.parametrize("angles", [(-40, 35), (15, 65)], ids=str)
def test_microphones_5_cm_apart_separate_and_more_so_with_more_latency(angles):
    pytest.importorskip("pyroomacoustics")
    from barkforge.validation.experiments.bss_rooms import Room

    images = images_of(SOUNDS[:2], Room((5, 4, 3), 0.05, angles, 1).responses(), LEVEL)[:, : 10 * RATE]
    specs = ({"preset": "bss", "bank": {"max_latency_ms": ms}, "bss": {"suppress_db": 0}} for ms in (16, 64))
    usual, patient = (sir_db(separate(open_engine(spec, "sim"), images).parts[:, 5 * RATE :]) for spec in specs)
    assert min(patient, usual) > 10
    assert patient > usual


@pytest.mark.slow
def test_sibilants_stay_with_their_talker_when_both_are_on_one_side(audio_dir):
    pytest.importorskip("pyroomacoustics")
    from barkforge.validation.experiments.bss_rooms import Room

    sounds = [
        np.resize(read_audio(next(audio_dir.glob(f"*/*{name}*.wav")))[0][:, 0], 10 * RATE) for name in ("1998", "aew")
    ]
    images = images_of(sounds, Room((4.2, 5.6, 2.6), 0.05, (20, 70), 1).responses(), LEVEL)
    parts = separate(open_engine(DESIGN, "sim"), images).parts[:, 5 * RATE :]
    high = sosfilt(butter(8, 5000, "highpass", fs=RATE, output="sos"), parts, axis=1)
    assert signed_sir_db(high) * np.sign(signed_sir_db(parts)) > 3
