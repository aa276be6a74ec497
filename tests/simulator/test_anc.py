"""The canceller's arithmetic, spec and controls."""

import numpy as np
import pytest
from exactness import assert_exact

from barkforge.api import UserError, load, open_engine
from barkforge.validation.scenes import anc
from barkforge.validation.scenes.scene import ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.stress import stress_signal

RATE = 16000
ENGINES = ("float", "sim", "c")
HIGH = {"precision": {"profile": "high"}}
slow = pytest.mark.slow
VARIANTS = [
    pytest.param({"preset": "anc"}, id="anc"),
    pytest.param({"preset": "aec", "anc": {"reference_delay_ms": 3}}, id="aec"),
    pytest.param({"preset": "paper-anc"}, id="paper"),
    pytest.param({"preset": "aec", **HIGH}, id="aec-high", marks=slow),
    pytest.param({"preset": "paper-anc", "anc": {"step": 16}, **HIGH}, id="paper-high", marks=slow),
    pytest.param({"preset": "aec", "precision": {"subband_bits": 12, "weight_bits": 20}}, id="narrow", marks=slow),
    pytest.param({"preset": "anc", "bank": {"bands": 2}, "anc": {"tail_ms": 1, "step": 16}}, id="wide", marks=slow),
    pytest.param({"preset": "anc", "sample_rate": 8000, "anc": {"low_band_hz": 4000}}, id="8k", marks=slow),
]


def scene_of(design, seconds=6, **options):
    return anc.scene(design, Sources(design.sample_rate), seconds, **options)


def lurching(design):
    """Stretches in which either input, or both, jump between silence and the rails."""
    rng, high = np.random.default_rng(1), design.formats.full_scale - 1
    levels = rng.choice((0, 1, 30, high // 30, high), (60, 1, 2))
    shapes = [rng.uniform(-1, 1, (600, 2)), rng.choice((-1, 1), (600, 1)), np.sin(0.05 * np.arange(600))[:, None]]
    return np.concatenate([level * shapes[rng.integers(3)] for level in levels]).astype(np.int32)


@pytest.mark.parametrize("spec", VARIANTS)
def test_the_c_gives_the_simulators_bits(spec):
    design = load(spec)
    assert_exact(design)
    assert_exact(design, samples=np.vstack([scene_of(design, 3).samples, lurching(design)]), chunks=(4000, 77))


@pytest.mark.parametrize("spec", VARIANTS)
def test_no_weight_comes_near_to_wrapping(spec):
    design = load(spec)
    engine, peak = open_engine(design, "sim"), 0
    engine.set_step(4096)
    strong_path = np.random.default_rng(0).integers(-500, 500, (RATE, 1)) * (16, 1) << design.formats.sample_bits - 16
    samples = np.vstack([strong_path, lurching(design), stress_signal(design)])
    for block in np.array_split(samples, len(samples) // 100):
        engine.process(block)
        peak = max(peak, np.abs(engine.state["weights"].astype(np.int64)).max())
    assert 2**24 < peak < 0.96 * 2**31


@pytest.mark.parametrize("spec", VARIANTS[:4])
def test_fixed_point_is_within_1_db_of_float(spec):
    design = load(spec)
    scene = scene_of(design)
    exact, fixed = (anc.score(scene, open_engine(design, kind)).db for kind in ("float", "c"))
    assert exact > 10
    assert fixed == pytest.approx(exact, abs=1)


@pytest.mark.parametrize("preset", ["anc", "aec", "paper-anc"])
@pytest.mark.parametrize("size", [0, 1, 20])
def test_faint_input_stays_faint_and_silence_gives_silence(preset, size):
    engine = open_engine(load(preset), "c")
    faint = np.random.default_rng(0).integers(-size, size + 1, (2 * RATE, 2))
    assert np.abs(engine.process(faint)).max() <= 4 * size
    assert not engine.process(np.zeros((2 * RATE, 2), int))[RATE:].any()


def test_the_preset_keeps_its_latency_at_every_rate():
    for rate in (8000, 16000, 22050):
        assert 13 < load({"preset": "anc", "sample_rate": rate}).latency_ms <= 14


@pytest.mark.parametrize(
    "keys",
    [
        {"bank": {"bands": 4}},
        {"anc": {"tail_ms": 8}},
        pytest.param({"anc": {"tail_ms": 256}}, marks=slow),
        pytest.param({"bank": {"bands": 24}}, marks=slow),
        pytest.param({"sample_rate": 44100}, marks=slow),
    ],
)
def test_one_changed_key_still_gives_a_good_canceller(keys):
    design = load({"preset": "anc", **keys})
    assert anc.score(scene_of(design, 10), open_engine(design, "c")).db > 22


def test_too_many_weights_are_refused():
    with pytest.raises(UserError, match=r"anc\.tail_ms = 512: .* shorten it"):
        load({"preset": "paper-anc", "sample_rate": 48000, "bank": {"taps": 40}, "anc": {"tail_ms": 512}})


@pytest.mark.parametrize("kind", ENGINES)
class TestControls:
    @pytest.fixture
    def learnt(self, kind):
        design = load({"preset": "anc", "anc": {"reference_delay_ms": 100}})
        scene, engine = scene_of(design), open_engine(design, kind)
        engine.process(scene.samples)
        return engine, scene

    @pytest.mark.parametrize(("control", "holds", "resumes"), [("freeze", 1, 0), ("set_step", 0, 256)])
    def test_held_weights_go_on_cancelling(self, learnt, control, holds, resumes):
        engine, scene = learnt
        engine.control(control, holds)
        engine.process(scene.samples[: 600 * (control == "set_step")])
        before = engine.signals()["weights"]
        assert anc.score(scene, engine).db > 22
        assert np.array_equal(engine.signals()["weights"], before)
        engine.control(control, resumes)
        engine.process(scene.samples[:RATE])
        assert not np.array_equal(engine.signals()["weights"], before)

    def test_bypass_fades_to_the_primary_and_back(self, learnt):
        engine, _ = learnt
        tone = 3000 * np.sin(2 * np.pi * 200 * np.arange(3 * RATE) / RATE)
        samples = np.rint(np.column_stack([tone, tone])).astype(int)
        engine.reset()
        outs = []
        for on, block in zip((0, 1, 0), np.split(samples, 3), strict=True):
            engine.bypass(on)
            outs.append(engine.process(block)[:, 0].astype(float))
        late, wanted = slice(RATE // 2, None), np.roll(anc.without_offset(engine.design, tone), engine.design.latency)
        assert ratio_db(tone[:RATE][late], outs[1][late] - wanted[RATE : 2 * RATE][late]) > 35
        assert np.abs(outs[0][late]).max() < 300 > np.abs(outs[2][late]).max()
        # A click would bend the output more sharply than the tone and its aliases do.
        assert np.abs(np.diff(np.concatenate(outs)[late], 2)).max() < 1.2 * np.abs(np.diff(outs[1][late], 2)).max()

    def test_flush_drops_the_audio_and_keeps_the_weights(self, learnt):
        engine, scene = learnt
        engine.flush()
        assert not engine.process(np.zeros((4000, 2), int)).any()
        assert anc.score(scene, engine).curve[1] > 20

    def test_restored_weights_cancel_at_once(self, learnt, kind):
        engine, scene = learnt
        fresh = open_engine(engine.design, kind)
        cold = anc.score(scene, fresh).curve[0]
        fresh.reset()
        fresh.restore(engine.save())
        assert anc.score(scene, fresh).curve[0] > max(20, cold + 6)

    def test_the_reference_delay_moves_the_tail(self, learnt):
        engine, scene = learnt
        early_by_25_ms = np.column_stack([scene.samples[:, 0], np.roll(scene.samples[:, 1], 1200)])
        engine.set_reference_delay(400)
        engine.freeze(1)
        assert anc.score(type(scene)("", early_by_25_ms, scene.truth), engine).db > 22
        engine.set_reference_delay(1 << 20)
        assert anc.score(scene, engine).db > 22

    def test_telemetry_follows_convergence_and_a_change_of_path(self, learnt, kind):
        engine, scene = learnt
        before = engine.telemetry()
        assert before["saturations"] == 0
        assert before["convergence_db_q8"] > 10 * 256
        assert 1 < before["reduction_db_q8"] / 256 < 6
        engine.process(scene.samples[: RATE // 2] * (1, -1))
        after = engine.telemetry()
        assert after["recoveries"] > before["recoveries"]
        assert after["convergence_db_q8"] < before["convergence_db_q8"] - 3 * 256
        engine.process(np.repeat([[-32768, 0], [32767, 0]], 3000, axis=0))
        assert (engine.telemetry()["saturations"] > 0) == (kind != "float")
