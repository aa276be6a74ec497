"""What `wavelet-ica` makes of mixtures, ordinary and hard. All of it runs on the generated C unless it says float."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter, resample_poly, sawtooth, square

from barkforge.api import load, open_engine
from barkforge.validation.audio.files import to_samples
from barkforge.validation.experiments import wavelet_ica_methods as methods
from barkforge.validation.scenes import wavelet_ica
from barkforge.validation.scenes.scene import Scene, aligned
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.wavelet_ica_measures import index_e, mixture, output_snr_db, unmixing_of

RATE = 8000
BEST, PAPER = "wavelet-ica", "paper-wavelet-ica"


@cache
def scene(noise="white", seconds=20, seed=0, channels=2, rate=RATE):
    design = methods.design_of(BEST, rate, channels)
    return mixture(design, methods.talkers(None, rate, seconds, seed, channels), seed, noise, level_dbfs=-30)


def measure(method, noise="white", **more):
    return methods.measure(method, [scene(noise, 12, seed, **more) for seed in range(3)], more.get("rate", RATE))


def snr_between(start, end, samples, truth, preset=BEST):
    with open_engine(preset, "c") as engine:
        out, span = aligned(engine, to_samples(samples, engine.design)), slice(start * RATE, end * RATE)
    return output_snr_db(truth.truth["sources"][span], out[span])


def test_the_measures():
    mixing, sources = np.array([[1, 0.5], [-0.3, 2]]), np.random.default_rng(0).standard_normal((50000, 2))
    assert index_e([[0, -3], [0.1, 0]] @ np.linalg.inv(mixing), mixing) == pytest.approx(0, abs=1e-9)
    assert index_e(np.eye(2), np.array([[1, 0.1], [0.1, 1]])) == pytest.approx(0.4)
    assert output_snr_db(sources, sources @ [[0.1, -5], [1, 0.5]]) == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(
    ("noise", "more", "most_e"),
    [
        ("white", {}, 0.05),
        ("narrow-band", {}, 0.05),
        ("white", {"channels": 3}, 0.15),
        ("white", {"channels": 4}, 0.4),
        ("white", {"rate": 48000}, 0.05),
    ],
)
def test_it_separates_and_denoises(noise, more, most_e):
    """Undoing the mixing exactly would leave these mixtures at 0 dB or less."""
    result = measure(methods.streaming(BEST), noise, **more)
    assert result.index_e < most_e
    assert result.settled_snr_db > 4


def test_clean_input_is_not_harmed():
    result = measure(methods.streaming(BEST), "no")
    assert result.index_e < 0.02
    assert result.settled_snr_db > 35


@pytest.mark.parametrize("preset", [BEST, PAPER])
def test_fixed_point_is_as_good_as_float(preset):
    fixed, reference = measure(methods.streaming(preset)), measure(methods.streaming(preset, fixed=False))
    assert fixed.snr_db == pytest.approx(reference.snr_db, abs=0.1)


def test_the_high_profile_is_as_good_as_the_standard():
    high = load({"preset": BEST, "precision": {"profile": "high"}})
    wide = Scene("", scene().samples << 8, scene().truth)
    standard = wavelet_ica.score(scene(), open_engine(BEST, "sim")).db
    assert wavelet_ica.score(wide, open_engine(high, "sim")).db == pytest.approx(standard, abs=0.1)


@pytest.mark.parametrize(
    "keys",
    [{}, {"score": "tanh"}, {"score": "sign"}, {"rule": "nonholonomic"}, {"recovery": "bands"}, {"best_basis": True}],
)
def test_the_papers_variants_separate_and_denoise(keys):
    method = methods.streaming(PAPER, fixed=False, **keys)
    assert measure(method, "no").settled_snr_db > 12
    assert measure(method).settled_snr_db > 1


def test_dct_packets_separate_and_denoise():
    assert measure(methods.dct_packets, "no").snr_db > 15
    assert measure(methods.dct_packets).snr_db > 2


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "rate"), [("talkers", 8000), ("street", 8000), ("street", 16000)])
def test_on_recordings(audio_dir, kind, rate):
    """FastICA and extended Infomax have an E of 0.35 and an SNR below 0 dB on these mixtures."""
    design, street = methods.design_of(BEST, rate), methods.street_and_music(audio_dir, rate, 20)
    sounds = [methods.talkers(audio_dir, rate, 20, seed) if kind == "talkers" else street for seed in range(10)]
    white, narrow, clean = (
        methods.measure(
            methods.streaming(BEST), [mixture(design, each, seed, noise) for seed, each in enumerate(sounds)], rate
        )
        for noise in ("white", "narrow-band", "no")
    )
    assert white.index_e < 0.05 and white.snr_db > (6 if kind == "talkers" else 3)
    assert narrow.index_e < 0.05 and narrow.settled_snr_db > 4
    assert clean.settled_snr_db > 30


@pytest.mark.parametrize("gains_db", [(-16, -16), (10, 10), (-16, 10), (10, -16)])
def test_any_level_from_minus_46_to_minus_20_dbfs(gains_db):
    usual = snr_between(10, 20, scene().samples, scene())
    assert snr_between(10, 20, scene().samples * 10 ** (np.array(gains_db) / 20), scene()) > usual - 1


@pytest.mark.parametrize("preset", [BEST, PAPER])
@pytest.mark.parametrize("noise", ["white", "no"])
def test_a_cold_start_is_never_loud(preset, noise):
    samples = scene(noise).samples[: 5 * RATE].astype(float)
    out = aligned(open_engine(preset, "c"), samples.astype(int))
    assert np.all(np.sum(out.reshape(50, -1) ** 2, axis=1) < 2 * np.sum(samples.reshape(50, -1) ** 2, axis=1))


@pytest.mark.parametrize("preset", [BEST, PAPER])
@pytest.mark.parametrize("size", [0, 1, 20])
def test_near_silence_stays_so(preset, size):
    engine = open_engine(preset, "c")
    engine.process(scene().samples[: 2 * RATE] + 5000)
    out = engine.process(np.random.default_rng(0).integers(-size, size + 1, (10 * RATE, 2)))
    assert np.abs(out[5 * RATE :]).max() <= (2 * size + 15 if size else 0)
    assert not engine.process(np.zeros((5 * RATE, 2), int))[-RATE:].any()


def _one_source(x, clean, t):
    return x - np.outer(clean.truth["sources"][: len(x), 1], clean.truth["mixing"][:, 1])


INTERFERENCE = {
    "small DC": lambda x, _, t: x + 33,
    "DC step": lambda x, _, t: x + np.array([16384, -8000]),
    "hum": lambda x, _, t: x + 3000 * (np.sin(100 * np.pi * t) + 0.3 * np.sin(300 * np.pi * t)) * [1, -0.4],
    "tone": lambda x, _, t: x + 5000 * np.sin(2000 * np.pi * t) * [0, 1],
    "clipped bursts": lambda x, _, t: x * np.where(t % 1 < 0.2, 100, 1),
    "loud noise": lambda x, _, t: np.random.default_rng(0).normal(0, 8000, x.shape),
    "dither": lambda x, _, t: np.random.default_rng(0).integers(-1, 2, x.shape),
    "silence": lambda x, _, t: 0 * x,
    "one source": _one_source,
}
DEGENERATE = {
    "dead microphone": lambda x, _, t: x * [1, 0],
    "identical": lambda x, _, t: x[:, :1] * [1, 1],
    "negated": lambda x, _, t: x[:, :1] * [1, -1],
    "scaled": lambda x, _, t: x[:, :1] * [1, 0.3],
    "other mixing": lambda x, _, t: x @ [[0.8, 0.6], [-0.6, 0.8]],
}


def interrupted(clean, change, start, end):
    samples, span = clean.samples.astype(float), slice(start * RATE, end * RATE)
    samples[span] = change(samples, clean, np.arange(len(samples))[:, np.newaxis] / RATE)[span]
    return samples


@pytest.mark.parametrize("name", INTERFERENCE | DEGENERATE)
@pytest.mark.parametrize(("preset", "seconds"), [(BEST, 5), (BEST, 60), (PAPER, 5)])
def test_it_is_back_after_hard_input_in_noise(name, preset, seconds):
    """Degenerate channels are another mixing, which it learns and then has to drop: that takes 6 s, not 2."""
    clean, back = scene("white", seconds + 18), seconds + (10 if name in INTERFERENCE else 14)
    samples = interrupted(clean, (INTERFERENCE | DEGENERATE)[name], 8, 8 + seconds)
    usual = snr_between(back, back + 4, clean.samples, clean, preset)
    assert snr_between(back, back + 4, samples, clean, preset) > usual - 3


@pytest.mark.parametrize("name", INTERFERENCE | DEGENERATE)
def test_it_is_back_after_hard_input_without_noise(name):
    clean, back = scene("no", 24), 15 if name in INTERFERENCE else 19
    samples = interrupted(clean, (INTERFERENCE | DEGENERATE)[name], 8, 13)
    assert snr_between(back, back + 4, samples, clean) > 25


def test_empty_bands_do_no_harm():
    """The mixtures and their noise end at 4 kHz, so the quietest band says nothing of the noise."""
    clean, engine = scene(), open_engine(methods.design_of(BEST, 2 * RATE), "c")
    out = aligned(engine, to_samples(resample_poly(clean.samples, 2, 1, window=("kaiser", 10)), engine.design))
    assert index_e(unmixing_of(engine), clean.truth["mixing"]) < 0.1
    assert output_snr_db(clean.truth["sources"][10 * RATE :], out[20 * RATE :: 2]) > 3


def test_a_steady_broadband_source_is_not_taken_for_noise(audio_dir):
    sources = Sources(RATE, audio_dir)
    sounds = np.column_stack([sources.sound("noise", 20 * RATE, 0, "bike"), sources.sound("speech", 20 * RATE)])
    mixtures = [mixture(load(BEST), sounds, seed, "no") for seed in range(5)]
    assert methods.measure(methods.streaming(BEST), mixtures, RATE).settled_snr_db > 25


def steady(kind, seed=0):
    t, noise = np.arange(20 * RATE) / RATE, np.random.default_rng(seed).uniform(-1, 1, 20 * RATE)
    shapes = {
        "uniform": lambda: noise,
        "rumble": lambda: lfilter([1], [1, -0.95], noise),
        "sawtooth": lambda: sawtooth(2 * np.pi * 131 * t),
        "square": lambda: square(2 * np.pi * 173 * t),
        "talker": lambda: Sources(RATE).sound("speech", len(t)),
    }
    sound = shapes[kind]() if kind in shapes else np.sin(2 * np.pi * kind * t)
    return sound / sound.std()


def worst_snr_db(sources, out):
    return min(output_snr_db(source[:, np.newaxis], out) for source in sources.T)


@pytest.mark.parametrize("kind", ["c", "float"])
@pytest.mark.parametrize(
    "sounds",
    [
        *((hz, "uniform") for hz in (60, 440, 1320, 2000)),
        (440, 1320),
        (880, "sawtooth"),
        (880, "rumble"),
        ("talker", "uniform"),
        ("sawtooth", "square"),
        ("sawtooth", "uniform"),
        (440, 1320, "uniform"),
    ],
    ids=str,
)
def test_steady_sources_are_separated(sounds, kind):
    design = methods.design_of(BEST, RATE, len(sounds))
    for seed in range(4):
        mixed = mixture(design, np.column_stack([steady(sound, seed) for sound in sounds]), seed, "no")
        out = aligned(open_engine(design, kind), mixed.samples)
        assert worst_snr_db(mixed.truth["sources"][10 * RATE :], out[10 * RATE :]) > 20


@pytest.mark.parametrize(
    ("sounds", "mixing"),
    [((290, 330), [[1, 0.6], [-0.5, 1]]), ((343, "uniform"), [[1, 1], [0.8, 0.002]])],
    ids=["tones of one level in one band", "noise that reaches one channel"],
)
def test_sources_that_are_incoherent_between_the_channels_are_not_removed(sounds, mixing):
    """The second source starts with a talker, who shows the rule where it is. The sensors hiss faintly."""
    sources = 1600 * np.column_stack([steady(sound) for sound in sounds])
    sources[: 5 * RATE, 1] += 1600 * steady("talker")[: 5 * RATE]
    samples = sources @ np.transpose(mixing) + np.random.default_rng(1).normal(0, 20, sources.shape)
    out = aligned(open_engine(BEST, "c"), samples.astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[10 * RATE :]) > 20


@pytest.mark.parametrize("pitches", [(231, 128), (208, 75), (160, 70)], ids=str)
def test_dense_harmonics_are_not_taken_for_noise(pitches):
    sources = 2800 * sawtooth(2 * np.pi * np.outer(np.arange(20 * RATE) / RATE, pitches))
    out = aligned(open_engine(BEST, "c"), (sources @ [[1, -0.5], [0.6, 1]]).astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[10 * RATE :]) > 15


@pytest.mark.parametrize(
    ("hz", "other", "mixing"),
    [
        (102, "rumble", [[1, 0.6], [-0.5, 1]]),
        (73, "rumble", [[0.4, 0.9], [-0.8, 1.2]]),
        (124, "sawtooth", [[1, 0.6], [-0.5, 1]]),
        (275, "uniform", [[1.2, -0.08], [-0.68, -0.63]]),
    ],
    ids=str,
)
def test_steady_sources_that_fill_the_same_bands_are_separated(hz, other, mixing):
    sources = 1200 * np.column_stack(
        [np.sqrt(3) * sawtooth(2 * np.pi * hz * np.arange(20 * RATE) / RATE), steady(other)]
    )
    out = aligned(open_engine(BEST, "c"), (sources @ np.transpose(mixing)).astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[10 * RATE :]) > 15


@pytest.mark.parametrize("kind", ["c", "float"])
@pytest.mark.parametrize(
    ("laws", "mixing"),
    [
        (("uniform", "uniform"), [[1, 0.5], [0.5, 1]]),
        (("uniform", "uniform"), [[0.7, 0.7], [-0.7, 0.7]]),
        (("laplace", "uniform"), [[1, 0.6], [-0.5, 1]]),
        (("laplace", "normal"), [[0.3, 1], [1, 0.7]]),
    ],
    ids=str,
)
def test_white_sources_are_separated_by_their_distributions(laws, mixing, kind):
    sources = np.column_stack([getattr(np.random.default_rng(n), law)(size=16 * RATE) for n, law in enumerate(laws)])
    sources = 1200 * (sources - sources.mean(axis=0)) / sources.std(axis=0)
    out = aligned(open_engine(BEST, kind), (sources @ np.transpose(mixing)).astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[10 * RATE :]) > 20


@pytest.mark.parametrize(("law", "bounds"), [("normal", (0, 1800)), ("uniform", (-3100, 3100))])
def test_steady_tones_are_still_rid_of_white_noise(law, bounds):
    sources = 1600 * np.column_stack([steady(440), steady(1320)])
    samples = sources @ [[1, -0.5], [0.6, 1]] + getattr(np.random.default_rng(1), law)(*bounds, sources.shape)
    out = aligned(open_engine(BEST, "c"), samples.astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[10 * RATE :]) > 7


def test_steady_sources_are_followed_to_a_new_mixing():
    sources = 1600 * np.column_stack([steady(440), steady("uniform")])
    samples = np.concatenate([sources @ [[1, -0.5], [0.6, 1]], sources @ [[0.3, 1], [1, 0.7]]])
    out = aligned(open_engine(BEST, "c"), samples.astype(int))
    assert worst_snr_db(sources[10 * RATE :], out[30 * RATE :]) > 20


def test_a_hum_does_not_take_the_matrix_over_in_a_pause():
    clean, engine = scene("no"), open_engine(BEST, "c")
    samples = np.concatenate([clean.samples, np.zeros((10 * RATE, 2))])
    engine.process(INTERFERENCE["hum"](samples, clean, np.arange(len(samples))[:, np.newaxis] / RATE).astype(int))
    assert index_e(unmixing_of(engine), clean.truth["mixing"]) < 0.1


def test_telemetry_reports_a_new_mixing():
    clean, engine = scene(), open_engine(BEST, "c")
    engine.process(clean.samples)
    assert engine.telemetry()["recoveries"] == 0 and engine.telemetry()["convergence_q15"] > 29000
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    engine.process(to_samples(clean.samples @ turn, engine.design))
    assert engine.telemetry()["recoveries"] >= 1
    assert index_e(unmixing_of(engine), turn.T @ clean.truth["mixing"]) < 0.1


@pytest.mark.parametrize("preset", [BEST, PAPER])
def test_the_last_minute_of_an_hour_is_as_good_as_the_second(preset):
    clean, engine = scene("white", 60), open_engine(preset, "c")
    changes, scores = list((INTERFERENCE | DEGENERATE).values()), []
    for minute in range(60):
        hard = minute % 4 == 2 and minute < 56
        samples = to_samples(interrupted(clean, changes[minute // 4], 10, 40), engine.design) if hard else clean.samples
        out = engine.process(samples)[engine.design.latency :]
        if minute in (1, 59):
            scores.append(output_snr_db(clean.truth["sources"][: len(out)], out.astype(float)))
    assert scores[1] > scores[0] - 0.2 > 1


def blind_db(design, samples, out):
    return wavelet_ica.estimated_snr_db(RATE, samples, samples @ wavelet_ica.offline_unmixing(design, samples).T, out)


def test_the_blind_score_follows_the_true_one():
    scores = []
    for keys in ({}, {"shrinkage": "soft"}, {"threshold": 0}):
        design = methods.design_of(BEST, RATE, **keys)
        true = wavelet_ica.score(scene(), open_engine(design, "sim"))
        scores.append((true.db, blind_db(design, scene().samples, true.out)))
    true_steps, blind_steps = np.diff(scores, axis=0).T
    assert np.all(true_steps < -1) and blind_steps == pytest.approx(true_steps, abs=2)


@pytest.mark.parametrize("frames", [10, RATE])
@pytest.mark.parametrize("gains", [(0, 0), (1, 0)])
def test_the_blind_score_is_finite_on_dead_channels(frames, gains):
    design = load(BEST)
    samples = wavelet_ica.scene(design, Sources(RATE), 1).samples[:frames] * gains
    assert np.isfinite(blind_db(design, samples, aligned(open_engine(design, "sim"), samples)))


@pytest.mark.slow
def test_the_experiment_beats_its_peers_and_draws_its_plots(tmp_path):
    pytest.importorskip("mne")
    from barkforge.validation.experiments.wavelet_ica import run

    found = run(None, tmp_path, quick=True, progress=lambda task, done: None)
    speech, table_1, _ = ({row["method"]: row for row in table} for table in found["tables"].values())
    assert table_1["wavelet-ica, C"]["index_e"] < min(table_1[peer]["index_e"] for peer in methods.PEERS) / 2.4
    assert speech["wavelet-ica, C"]["settled_snr_db"] > 4 + max(
        speech[peer]["settled_snr_db"] for peer in methods.PEERS
    )
    assert all((tmp_path / plot["file"]).stat().st_size > 10000 for plot in found["plots"])
