"""`tune`: its pick, checked here with `profile` and a measure of our own."""

import numpy as np
import pytest
import soundfile
from recordings import SMALL, SMALL_TOML, record

from barkforge.api import UserError, load, open_engine, profile, tune
from barkforge.validation.scenes import synthetic
from barkforge.validation.scenes.hooks import pipeline
from barkforge.validation.scenes.offline import split
from barkforge.validation.scenes.scene import aligned, ratio_db
from barkforge.validation.scenes.sources import Sources

FEW = {"bank.bands": [4], "bank.attenuation_db": [40, 60], "bank.taps": [96, 48]}


@pytest.fixture
def speech(tmp_path):
    record(tmp_path / "speech.wav", seconds=4)
    return tmp_path / "speech.wav"


def reconstruction_db(spec, samples):
    return ratio_db(samples, aligned(open_engine(spec, "c"), samples) - samples)


def test_the_pick_is_the_cheapest_within_the_loss(speech, tmp_path):
    result = tune(SMALL, speech, tmp_path / "tuned.toml", max_loss_db=8, vary=FEW, jobs=1)
    floor = result.trials[0].quality_db - 8
    good = [trial for trial in result.trials if trial.quality_db >= floor]
    assert len(good) < len(result.trials), "some design must be cheap and too poor"
    assert result.pick.changes == min(good, key=lambda trial: trial.instructions).changes != {}
    kept_back = soundfile.read(speech, dtype="int16", always_2d=True)[0][32000:]
    loss = reconstruction_db(SMALL, kept_back) - reconstruction_db(result.spec, kept_back)
    assert result.loss_db == pytest.approx(loss, abs=0.01)
    costs = [profile(spec).instructions_per_sample.mean for spec in (SMALL, result.spec)]
    assert result.saving_percent == pytest.approx(100 * (1 - costs[1] / costs[0]), abs=1)
    assert result.plot.read_bytes().startswith(b"\x89PNG")
    narrowed = [trial.quality_db for trial in result.word_lengths if "precision.subband_bits" in trial.changes]
    assert narrowed == sorted(narrowed, reverse=True) and narrowed[-1] < floor


@pytest.mark.slow
def test_a_pick_that_fails_on_the_audio_kept_back_is_not_written(tmp_path):
    # Rounding hides the cheap banks' errors in the quiet recording, and not in the loud one.
    record(tmp_path / "a.wav", seconds=2, level_dbfs=-66)
    record(tmp_path / "b.wav", seconds=2, level_dbfs=-22)
    result = tune(SMALL, tmp_path, tmp_path / "tuned.toml", vary=FEW, jobs=1)
    assert result.confirmed_on == [str(tmp_path / "b.wav")] and result.searched_on == [str(tmp_path / "a.wav")]
    assert result.unconfirmed and all(each.instructions < result.pick.instructions for each in result.unconfirmed)
    assert result.loss_db <= 1


@pytest.mark.slow
def test_the_best_within_a_budget(speech, tmp_path):
    mips = 0.95 * profile(SMALL).mips.worst
    result = tune(SMALL | {"budget": {"mips": mips}}, speech, tmp_path / "tuned.toml", vary=FEW, jobs=1)
    within = [trial for trial in result.trials if trial.cost.worst_mips <= mips]
    assert len(within) > 1 and result.start.cost.over_budget == ["mips"]
    assert result.pick.changes == max(within, key=lambda trial: trial.quality_db).changes
    assert profile(result.spec).passed


@pytest.mark.slow
def test_a_budget_out_of_reach_writes_no_spec(speech, barkforge, tmp_path):
    (tmp_path / "small.toml").write_text(f"{SMALL_TOML}[budget]\nram_bytes = 100\n")
    vary = ["--vary", "bank.bands=4", "--vary", "bank.taps=48", "--vary", "bank.attenuation_db=40"]
    done = barkforge("tune", "small.toml", speech, "-o", "tuned.toml", *vary, "-j", 1, status=1)
    assert "over ram_bytes" in done.stdout
    assert not (tmp_path / "tuned.toml").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "mine.toml"}, "will not replace"),
        ({"out": "speech.wav"}, "must be a .toml"),
        ({"vary": {"bank.tapz": [1]}}, "--vary bank.tapz.*bank.taps"),
        ({"vary": {"bank.taps": ["many"]}}, "bank.taps = 'many'"),
        ({"vary": {"bank.taps": list(range(400))}}, "the limit is"),
        ({"max_loss_db": float("nan")}, "0 or more"),
        ({"target": "portable"}, "counts instructions"),
        ({"plot": "plot.txt"}, "a plot must be"),
        ({"audio": "short.wav"}, "needs two recordings"),
    ],
)
def test_bad_requests(speech, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(SMALL_TOML)
    record(tmp_path / "short.wav", seconds=3)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match=message):
        tune(SMALL, **{"audio": speech, "out": "tuned.toml", "jobs": 1} | arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_offline_fit_recovers_the_speech_under_noise_that_comes_early():
    rate, frames = 16000, 4 * 16000
    speech, noise = 1000 * synthetic.speech(frames, rate), 1000 * synthetic.music(frames + 20, rate)
    heard = np.convolve(noise, synthetic.room(300, rate))[20 : frames + 20]
    rest, explained = split(speech + heard, noise[:frames], range(-32, 400), rate)
    # The ends depend on noise from outside the recording.
    assert ratio_db(speech, (rest - speech)[400:-32]) > 33
    assert np.allclose(rest + explained, speech + heard)


@pytest.mark.slow
def test_it_takes_30_percent_off_paper_anc(audio_dir, tmp_path):
    for seed in range(3):
        record(tmp_path / f"{seed}.wav", "paper-anc", 20, seed=seed, audio_dir=audio_dir)
    result = tune("paper-anc", tmp_path, tmp_path / "tuned.toml")
    designs = load("paper-anc"), load(result.spec)
    before, after = (profile(design).instructions_per_sample.mean for design in designs)
    assert after <= 0.7 * before
    anc = pipeline(designs[0])
    scenes = [anc.scene(designs[0], Sources(16000, audio_dir), 20, seed=seed) for seed in range(3, 7)]
    before, after = (np.mean([anc.score(each, open_engine(design, "sim")).db for each in scenes]) for design in designs)
    assert after >= before - 1
