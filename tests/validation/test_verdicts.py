"""`verify` fails when the firmware is bad, and only then."""

import json
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
import soxr
from recordings import SMALL, SMALL_TOML, record

from barkforge.api import UserError, build, diagnose, load, run, verify
from barkforge.validation.measures.cells import Ratio
from barkforge.validation.measures.echo import near_end
from barkforge.validation.measures.hindsight import Hindsight
from barkforge.validation.measures.job import Job
from barkforge.validation.measures.scores import losses
from barkforge.validation.scenes import synthetic
from barkforge.validation.scenes.anc import through
from barkforge.validation.scenes.scene import Scene, ratio_db
from barkforge.validation.scenes.sources import Sources

RATE, FRAMES = 16000, 5 * 16000
BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks/verdicts.py")
SPEECH = 1500 * synthetic.speech(FRAMES, RATE)
FAR = 1500 * synthetic.speech(FRAMES, RATE, 1) + np.random.default_rng(0).normal(0, 300, FRAMES)
ECHO = through(synthetic.room(800, RATE), FAR)
OTHER, NO_STEP = 1500 * synthetic.speech(FRAMES, RATE, 2), {"rule": "natural", "step": 0.0001}
slow = pytest.mark.slow


def judged(folder, channels, spec="anc", clean=None):
    soundfile.write(folder / "take.wav", np.column_stack(channels) / 32768, RATE, "PCM_16")
    if clean is not None:
        soundfile.write(folder / "take_clean.wav", clean / 32768, RATE, "PCM_16")
    result = verify(spec, folder, target="portable")
    (outcome,) = (each for each in result.inputs if each.kind == "recording")
    return result, outcome


def figure(outcome, measure):
    return next(quality for quality in outcome.quality if quality.measure == measure)


@pytest.mark.parametrize("preset", ["anc", *(pytest.param(name, marks=slow) for name in ("voice", "bss"))])
def test_planted_losses_fail_and_others_pass(preset):
    trials = list(BENCHMARK["trials"](preset, Sources(RATE), range(100, 102), seconds=8))
    bad = [trial.failed for trial in trials if trial.true_db > 3]
    good = [trial.failed for trial in trials if trial.true_db < 0.5]
    assert len(bad) >= 3 and all(bad), trials
    assert len(good) >= 2 and not any(good), trials


def test_a_short_burst_fails_though_the_mean_hides_it():
    job, ones = Job.of(load("anc")), np.ones((60, 1))
    burst = ones.copy()
    burst[4:6] = 10
    (loss,) = losses(job, {"output SNR": Ratio(100 * ones, ones)}, {"output SNR": Ratio(100 * ones, burst)}, True)
    assert (loss.loss_db, loss.worst_at_s) == (0, 4) and loss.worst_loss_db == pytest.approx(10)


@pytest.mark.parametrize("kind", ["far", "two references", pytest.param("drift", marks=slow)])
def test_hindsight_finds_the_near_end(kind):
    other = 1500 * synthetic.car(FRAMES, RATE)
    references, echo = FAR[:, np.newaxis], np.pad(ECHO, (4000, 0))[:FRAMES]
    if kind == "two references":
        references, echo = np.column_stack([FAR, other]), ECHO + through(synthetic.room(800, RATE, 1), other)
    if kind == "drift":
        echo = soxr.resample(ECHO, RATE, RATE * 1.0001, "VHQ")[:FRAMES]
    near, _ = near_end((SPEECH + echo)[:, np.newaxis], references, RATE)
    assert ratio_db(SPEECH, near[:, 0] - SPEECH) > 20


@pytest.mark.parametrize("rate", [8002, 11025, 22050])
def test_hindsight_works_at_rates_that_do_not_divide(rate):
    near, timing = near_end((SPEECH + np.roll(FAR, 30))[:50001, np.newaxis], FAR[:50001, np.newaxis], rate)
    assert timing.onset == 30 and ratio_db(SPEECH[:50001], near[:, 0] - SPEECH[:50001]) > 20


@slow
@pytest.mark.parametrize(("rate", "tail_ms", "seed"), [(48000, 200, 22), (24000, 256, 29)], ids=["empty top", "music"])
def test_hindsight_and_diagnose_find_a_long_echo_in_resampled_audio(tmp_path, audio_dir, rate, tail_ms, seed):
    """The music's strongest correlation is with itself, 763 ms earlier."""
    spec = {"preset": "anc", "sample_rate": rate, "precision": {"profile": "high"}, "anc": {"tail_ms": tail_ms}}
    scene = record(tmp_path / "take.wav", spec, 8, -35, seed, audio_dir)
    known = Hindsight.of_scene(Job.of(load(spec)), Scene("", scene.samples))
    assert known.timing is None or known.timing.onset >= 0
    assert ratio_db(known.near, known.heard - known.near) < 1.5
    assert diagnose(tmp_path / "take.wav").findings == []


@slow
def test_the_figures_without_clean_sources_are_those_with_them(tmp_path):
    result, blind = judged(tmp_path, [SPEECH + ECHO, FAR])
    assert result.passed and blind.loss.blind and len(blind.sha256) == 1
    for clean in (SPEECH, np.pad(SPEECH[40:], (0, 40)) / 3):
        result, known = judged(tmp_path, [SPEECH + ECHO, FAR], clean=clean)
        assert result.passed and not known.loss.blind and len(known.sha256) == 2
        assert figure(known, "echo removed").db == pytest.approx(figure(blind, "echo removed").db, abs=1)
        assert figure(known, "echo removed").db > 12


@slow
def test_an_output_of_run_is_not_taken_for_the_clean_source(tmp_path):
    judged(tmp_path, [SPEECH + ECHO, FAR])
    run("anc", tmp_path / "take.wav", tmp_path / "take_clean.wav")
    _, outcome = judged(tmp_path, [SPEECH + ECHO, FAR])
    assert outcome.loss.blind and "own output" in outcome.notes[-1]


@slow
@pytest.mark.parametrize(
    ("channels", "spec", "cause"),
    [
        ([SPEECH + ECHO, np.pad(FAR, (640, 0))[:FRAMES]], "anc", "after its sound has reached"),
        ([SPEECH + ECHO, SPEECH + ECHO], "anc", "same input is routed to both"),
        pytest.param([FAR, SPEECH + ECHO], "anc", "swap the channels", marks=slow),
        pytest.param([SPEECH + np.roll(ECHO, 2400), FAR], "anc", "before its sound reaches", marks=slow),
        pytest.param(
            [SPEECH + np.roll(ECHO, 64), FAR], {"preset": "anc", "anc": {"tail_ms": 1}}, "tail_ms", marks=slow
        ),
        pytest.param([SPEECH + OTHER, SPEECH - OTHER], {"preset": "wavelet-ica", "ica": NO_STEP}, "[ica]", marks=slow),
    ],
    ids=["late", "duplicated", "swapped", "early", "no tail", "no learning"],
)
def test_firmware_that_does_far_less_than_the_recording_allows_fails_with_the_cause(tmp_path, channels, spec, cause):
    result, outcome = judged(tmp_path, channels, spec)
    assert not result.passed
    assert cause in next(check.finding for check in outcome.failures if check.name == "does its job")


@pytest.mark.parametrize(
    ("channels", "spec", "why"),
    [
        ([SPEECH, 0 * FAR], "anc", "the reference holds no sound"),
        ([0 * SPEECH, 0 * FAR], "anc", "silent"),
        pytest.param([SPEECH, FAR], "anc", "no echo stands out", marks=slow),
        pytest.param([SPEECH, 0 * FAR], "aec", "the reference holds no sound", marks=slow),
        pytest.param([ECHO, through(synthetic.room(800, RATE, 1), FAR)], "bss", "no two sources", marks=slow),
        pytest.param([SPEECH + ECHO, 0 * FAR], "bss", "microphone 1 holds no sound", marks=slow),
        pytest.param([SPEECH + FAR, SPEECH + FAR], "wavelet-ica", "a copy of the others", marks=slow),
    ],
    ids=["dead", "zeros", "headset", "dead for aec", "one source", "one microphone", "copies"],
)
def test_a_recording_that_can_show_nothing_is_not_judged(tmp_path, channels, spec, why):
    result, outcome = judged(tmp_path, channels, spec)
    assert not result.passed and not result.failed and why in outcome.not_judged


def test_a_run_passes_only_if_it_judged_something(barkforge, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_TOML)
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    done = barkforge("verify", "small.toml", ".", "--target", "portable", "--junit", "junit.xml", status=1)
    assert "NOT JUDGED silent.wav" in done.stdout and "Passed" not in done.stdout
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == 1
    record(tmp_path / "speech.wav")
    assert "with 1 not judged" in verify(SMALL, tmp_path, target="portable", jobs=1).verdict


@slow
def test_a_loss_under_a_talker_fails_with_advice(tmp_path):
    starved = {"preset": "anc", "precision": {"weight_bits": 10}, "verify": {"min_adaptive_sqnr_db": 0.0}}
    result, outcome = judged(tmp_path, [SPEECH + ECHO, FAR], starved)
    assert not result.passed and outcome.loss.loss_db > 3
    assert any("Widen the word lengths" in check.finding for check in outcome.failures)


def test_the_spec_can_set_a_least_quality(tmp_path):
    record(tmp_path / "speech.wav")
    db = verify(SMALL, tmp_path, target="portable").inputs[0].quality[0].db
    for least, passes in ((db - 1, True), (db + 1, False)):
        assert verify(SMALL | {"verify": {"min_snr_db": least}}, tmp_path, target="portable").passed == passes
    with pytest.raises(UserError, match="min_sir_db: this design has no such figure"):
        verify(SMALL | {"verify": {"min_sir_db": 10.0}}, tmp_path)


@slow
def test_a_least_quality_that_no_input_shows_fails(tmp_path):
    result, outcome = judged(tmp_path, [ECHO, FAR], {"preset": "aec", "verify": {"min_snr_db": -99.0}})
    assert outcome.judged and not result.passed
    assert [check.name for each in result.failed for check in each.failures] == ["least talker's SNR"]


@slow
@pytest.mark.parametrize(
    ("spec", "figures"),
    [
        ({"preset": "anc", "microphones": 2, "chain": ["anc", "bss"]}, {"echo removed", "SIR"}),
        ({"preset": "anc", "microphones": 2, "references": 2}, {"echo removed", "output SNR"}),
        ({"preset": "denoise", "chain": ["suppress", "agc"]}, {"noise removed", "talker's SNR"}),
        ({"preset": "bank", "chain": ["agc"]}, set()),
    ],
    ids=["anc bss", "two of each", "suppress agc", "agc"],
)
def test_any_chain_is_measured(tmp_path, spec, figures):
    record(tmp_path / "take.wav", spec, seconds=6)
    result = verify(spec, tmp_path, target="portable")
    assert result.passed, [outcome.failures or outcome.not_judged for outcome in result.inputs]
    assert {quality.measure for quality in result.judged[0].quality} == figures and result.judged[0].loss


@slow
def test_a_baseline_fails_what_got_worse(tmp_path):
    record(tmp_path / "a.wav")
    baseline = build(SMALL, tmp_path / "a.wav", tmp_path / "out", frames=16).page.with_suffix(".json")
    (tmp_path / "a.wav").rename(tmp_path / "b.wav")

    def worse(bank, audio="b.wav"):
        result = verify(SMALL | {"bank": SMALL["bank"] | bank}, tmp_path / audio, baseline=baseline)
        failed = [check.name for outcome in result.failed for check in outcome.failures if check.topic == "baseline"]
        assert not (failed and result.passed)
        return [name.partition(" in ")[0] for name in failed]

    assert worse({}) == []
    assert worse({"taps": 48, "attenuation_db": 30}) == ["reconstruction"]
    assert {"MIPS", "latency"} <= set(worse({"taps": 192}))
    record(tmp_path / "other.wav", seed=1)
    assert worse({}, "other.wav") == ["same inputs"]
    with pytest.raises(UserError, match="this is an input"):
        build(SMALL, tmp_path / "b.wav", tmp_path / "out", baseline=baseline)
    with pytest.raises(UserError, match="for cortex-m4, not cortex-m3"):
        verify(SMALL, target="cortex-m3", baseline=baseline)


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"inputs": 3}), "{}"])
def test_a_file_that_is_no_baseline_is_named(tmp_path, text):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(UserError, match=r"old\.json: not a report"):
        verify(SMALL, baseline=tmp_path / "old.json")
