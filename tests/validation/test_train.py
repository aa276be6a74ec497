"""`barkforge train`, and the models that it writes."""

import json

import numpy as np
import pytest
import soundfile
from scipy.signal import welch

from barkforge.api import UserError, load, open_engine, train
from barkforge.designer.lock import lock_text
from barkforge.designer.stages import suppress_model as m
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.training import bank
from barkforge.validation.training.calls import Material, simulate

SOURCES = Sources(16000)


@pytest.fixture
def audio(tmp_path):
    for kind, index in (("speech", 0), ("speech", 1), ("noise", 0)):
        (tmp_path / "audio" / kind).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "audio" / kind / f"{index}.wav", 0.05 * SOURCES.sound(kind, 80000, index), 16000)
    return tmp_path / "audio"


def muting_model():
    shipped = m.Model.read(m.SHIPPED)
    mute = {"output_bias": np.full(m.OUTPUTS, -30000)}
    return m.Model({network: arrays | mute for network, arrays in shipped.arrays.items()}, [], []).text()


def test_a_spec_names_a_model_and_its_lock_file_carries_it(tmp_path):
    (tmp_path / "mine.json").write_text(muting_model(), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "spec.toml").write_text('preset = "denoise"\n[suppress]\nmodel = "mine.json"\n')
    design = load(tmp_path / "spec.toml")
    (tmp_path / "denoise.design.json").write_text(lock_text(design))
    assert design.hash != load("denoise").hash
    (tmp_path / "mine.json").write_bytes(m.SHIPPED.read_bytes())
    assert load(tmp_path / "spec.toml", frozen_in=tmp_path).hash == load("denoise").hash
    (tmp_path / "mine.json").unlink()
    assert load(tmp_path / "denoise.design.json").hash == design.hash
    # A clean talker would pass whatever the model says.
    speech = np.rint(2000 * SOURCES.sound("speech", 16000) + np.random.default_rng(0).normal(0, 200, 16000))
    speech = speech.astype(np.int16)
    assert open_engine(design).process(speech).std() == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no such file"),
        ("[1, 2]", "not a model"),
        (m.SHIPPED.read_text()[:-999], "damaged"),
        (m.SHIPPED.read_text().replace('"crc32": ', '"crc32": 1'), "damaged"),
        (m.SHIPPED.read_text().replace('"format": 1', '"format": 2'), "upgrade"),
    ],
    ids=["missing", "foreign", "cut", "changed", "later"],
)
def test_a_bad_model_is_named(tmp_path, text, cause):
    if text:
        (tmp_path / "mine.json").write_text(text)
    with pytest.raises(UserError, match=rf"suppress.*mine\.json: .*{cause}"):
        load({"preset": "denoise", "suppress": {"model": str(tmp_path / "mine.json")}})


def test_bad_arguments_are_refused_before_any_work(audio, tmp_path):
    with pytest.raises(UserError, match="speech/"):
        train(tmp_path, tmp_path / "model.json")
    with pytest.raises(UserError, match="--steps"):
        train(audio, tmp_path / "model.json", steps=0)


def test_calls_follow_their_seed():
    material = Material([SOURCES.sound("speech", 40000).astype(np.float32)], [])
    first, again, other = (simulate(np.random.default_rng(seed), material, far_end=True) for seed in (1, 1, 2))
    assert np.array_equal(first.microphone, again.microphone)
    assert not np.array_equal(first.microphone, other.microphone)


def test_the_training_bank_gives_back_its_input():
    x = np.random.default_rng(0).standard_normal(3200)
    subbands = bank.analyse(x, 32)
    assert bank.synthesise(np, subbands.real, subbands.imag)[320:2880] == pytest.approx(x[320:2880], abs=0.01)


def test_simulated_talkers_reach_the_top_of_the_spectrum():
    """A network that never hears a talker there mutes every s."""
    material = Material([np.random.default_rng(0).standard_normal(200000, np.float32)], [])
    talkers = [simulate(np.random.default_rng(seed), material, far_end=False).talker for seed in range(9)]
    spectra = [welch(talker, nperseg=32)[1] for talker in talkers if talker.any()]
    assert np.median([power[15] / power[8] for power in spectra]) > 0.25


@pytest.mark.slow
def test_the_stage_computes_the_network_that_was_trained():
    """The features that the stage sees go through jax, which must give the same voice activity."""
    from barkforge.validation.training import examples, network

    spec = {"preset": "aec", "chain": ["anc", "suppress"]}
    engine, far = open_engine(spec, "sim"), 2000 * SOURCES.sound("speech", 128 * 150, 1)
    near = 1000 * SOURCES.sound("speech", len(far), 2) + np.convolve(far, SOURCES.room(800))[: len(far)]
    fresh, slow, memories, activity = [], [], [], []
    for block in np.rint(np.column_stack([near, far])).astype(np.int16).reshape(-1, 128, 2):
        engine.process(block)
        signals = engine.signals()
        fresh.append(signals["features"].reshape(-1, m.GROUPS) / 4096)
        slow.append(signals["activations"][m.HIDDEN + m.MEMORY :].reshape(-1, m.GROUPS) / 4096)
        memories.append(signals["memory_q15"] / 32768)
        activity.append(engine.telemetry()["voice_activity_q15"] / 32768)
    features = np.concatenate([fresh, slow], 1, dtype=np.float32)
    parameters, start = network.stored(m.Model.read(m.SHIPPED).arrays[m.FAR]), np.array(memories[:1], np.float32)
    logits = np.asarray(network.forward(parameters, start, features[np.newaxis])[2])[0, :, 0]
    assert np.abs(activity - 1 / (1 + np.exp(-logits))).max() < 0.02
    assert np.ptp(activity) > 0.3
    assert examples.slow_features(features[:, 0], features[:, 4]) == pytest.approx(np.array(slow), abs=0.07)

    # The recipe works in a bank of its own, so its features agree only on average.
    error = open_engine(spec | {"chain": ["anc"]}).process(np.rint(np.column_stack([near, far])).astype(np.int16))
    subbands = [bank.analyse(x, 32) for x in (np.roll(error[:, 0], -engine.design.latency), near, far)]
    levels = examples.levels(*subbands, m.FAR.window_updates)[:, 3::4] @ bank.shares(32)[0]
    ours, theirs = (each[30:140].mean((0, 2)) for each in (features, examples.features(m.FAR, levels)))
    assert ours == pytest.approx(theirs, abs=0.25)


@pytest.mark.slow
def test_a_short_run_learns_and_gives_a_model_that_a_spec_can_name(barkforge, audio, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "will not replace" in barkforge("train", "--audio", audio, "-o", "notes.txt", status=2).stderr
    options = ("--steps", 60, "--start", "nothing", "--credits", "Synthetic", "--json")
    losses = json.loads(barkforge("train", "--audio", audio, "-o", "model.json", *options).stdout)["losses"]
    assert losses[-1] < losses[0] - 0.2
    assert m.Model.read(tmp_path / "model.json").credits == ["Synthetic"]
    assert load({"preset": "aec", "suppress": {"model": str(tmp_path / "model.json")}}).hash != load("aec").hash
