"""The separator's arithmetic, spec and controls."""

import numpy as np
import pytest
from exactness import assert_exact

from barkforge.api import UserError, load, open_engine
from barkforge.designer.stages.bss_state import MAX_STEP_Q8
from barkforge.validation.scenes import bss
from barkforge.validation.scenes.scene import aligned, ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.stress import stress_signal

RATE = 16000
HIGH = {"precision": {"profile": "high"}}
slow = pytest.mark.slow
PAPER = {"preset": "paper-bss", "bss": {"lag_zero": True, "step": 16}}
FEEDBACK = [
    pytest.param(PAPER, id="paper"),
    pytest.param({"preset": "paper-bss", "bss": {"scores": ["sign", "linear"], "step": 16}}, id="paper-linear"),
    pytest.param(PAPER | HIGH, id="paper-high", marks=slow),
    pytest.param(PAPER | {"precision": {"subband_bits": 12, "weight_bits": 20}}, id="paper-narrow", marks=slow),
]
WIENER = [
    pytest.param({"preset": "bss"}, id="bss"),
    pytest.param({"preset": "bss", "bank": {"max_latency_ms": 64}}, id="lookahead"),
    pytest.param({"preset": "bss", **HIGH}, id="high", marks=slow),
    pytest.param({"preset": "bss", "precision": {"subband_bits": 12}}, id="narrow", marks=slow),
    pytest.param({"preset": "bss", "bank": {"bands": 2}, "bss": {"tail_ms": 1, "step": 16}}, id="wide", marks=slow),
    pytest.param({"preset": "bss", "sample_rate": 8000, "bss": {"tail_ms": 1000, "step": 16}}, id="long", marks=slow),
]
VARIANTS = WIENER + FEEDBACK


def scene_of(design, seconds=4):
    return bss.scene(design, Sources(design.sample_rate), seconds)


def trained(kind, spec="bss"):
    engine = open_engine(spec, kind)
    samples = scene_of(engine.design).samples
    engine.process(samples)
    return engine, samples


def unequal_bursts(design):
    """Seconds in which either microphone is far louder or inverted, each cut by bursts at the rails and by silence."""
    rng, high = np.random.default_rng(2), design.formats.full_scale - 1
    pieces = []
    for gains in ((0.1, 0.003), (0.03, 1), (0.03, 1), (1, 1), (1, -1)):
        for level in rng.choice((0, 3, high // 100, high), 30, p=(0.1, 0.1, 0.4, 0.4)):
            shared = rng.choice((-1, 1), (500, 1))
            pieces.append(level * np.multiply(gains, 0.9 * shared + 0.1 * rng.uniform(-1, 1, (500, 2))))
    return np.concatenate(pieces).astype(np.int32)


@pytest.mark.parametrize("spec", VARIANTS)
def test_the_c_gives_the_simulators_bits(spec):
    design = load(spec)
    assert_exact(design)
    assert_exact(design, samples=np.vstack([unequal_bursts(design), scene_of(design, 2).samples]), chunks=(4000, 77))


@pytest.mark.parametrize("spec", [WIENER[0], FEEDBACK[0]])
def test_the_bursts_change_the_balance_both_ways_and_saturate(spec):
    engine, balances = open_engine(spec, "sim"), set()
    for block in np.array_split(unequal_bursts(engine.design), 100):
        engine.process(block)
        balances |= set(engine.state["balance"])
    assert min(balances) < 0 < max(balances)
    assert engine.telemetry()["saturations"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("spec", [WIENER[0], WIENER[2], WIENER[4]])
def test_no_input_and_no_saved_state_overflows(spec):
    design, rng = load(spec), np.random.default_rng(0)
    checked, c = open_engine(design, "sim", checked=True), open_engine(design, "c")
    samples = np.vstack([unequal_bursts(design), stress_signal(design)])
    np.testing.assert_array_equal(checked.process(samples), c.process(samples))
    for extremes in (False, True):
        saved = [signal for signal in design.signals() if signal.saved]
        draw = (lambda *limits, size: rng.choice(limits, size)) if extremes else rng.integers
        for engine in (checked, c):
            engine.reset()
        values = {signal.name: draw(*signal.limits, size=signal.size) for signal in saved}
        for engine in (checked, c):
            engine.set_signals(values)
        np.testing.assert_array_equal(checked.process(samples[:30000]), c.process(samples[:30000]))


@pytest.mark.parametrize("spec", FEEDBACK[:3])
@pytest.mark.parametrize("frozen", [False, True])
def test_an_unstable_loop_is_damped_alike_in_the_simulator_and_in_c(spec, frozen):
    design = load(spec)
    samples, outs = scene_of(design).samples, []
    for kind in ("sim", "c"):
        engine = open_engine(design, kind)
        engine.set_signals({"weights": np.full(engine.signals()["weights"].size, 1 << 30)})
        engine.freeze(frozen)
        outs.append(engine.process(samples))
        assert engine.telemetry()["recoveries"] > 0
    np.testing.assert_array_equal(*outs)
    assert ratio_db(outs[0][3 * RATE :], samples[3 * RATE :]) < 1


@pytest.mark.parametrize("spec", FEEDBACK)
def test_the_state_stays_within_its_stated_bounds(spec):
    design = load(spec)
    engine, signals, peak = open_engine(design, "sim"), design.signals(), 0
    engine.set_step(MAX_STEP_Q8)
    samples = np.vstack([unequal_bursts(design), stress_signal(design)])
    for block in np.array_split(samples, len(samples) // 300):
        engine.process(block)
        peak = max(peak, np.abs(engine.state["weights"].astype(np.int64)).max())
        for signal in signals:
            low, high = signal.limits
            assert low <= engine.state[signal.name].min() <= engine.state[signal.name].max() <= high, signal.name
    assert 2**22 < peak < 0.75 * 2**31


@pytest.mark.parametrize("spec", [WIENER[0], *FEEDBACK[:2]])
def test_silence_in_gives_silence_out_and_costs_nothing_learnt(spec):
    engine, _ = trained("c", spec)
    engine.process(np.zeros((RATE, 2), int))
    learnt = engine.save()
    assert not engine.process(np.zeros((5 * RATE, 2), int))[3 * RATE :].any()
    assert engine.save() == learnt


@pytest.mark.parametrize("size", [1, 20])
def test_a_few_lsb_stay_a_few_lsb(size):
    samples = np.random.default_rng(0).choice((-size, size), (3 * RATE, 2))
    assert np.std(trained("c")[0].process(samples)[RATE:]) < 1.5 * size


def test_the_paper_has_2048_over_m_taps_and_none_at_lag_zero():
    engine, _ = trained("sim", "paper-bss")
    assert [plan.decimation for plan in engine.design.plan("bss").plans] == [22, 22, 20, 18, 14, 11, 7, 3]
    assert [plan.taps for plan in engine.design.plan("bss").plans] == [96, 96, 104, 116, 148, 188, 296, 684]
    assert engine.state["weights"].any()
    assert not engine.state["instant_re"].any()


def test_latency_past_16_ms_goes_to_the_filters():
    usual, patient = load("bss"), load({"preset": "bss", "bank": {"max_latency_ms": 64}})
    assert usual.latency == usual.bank.latency <= 256
    assert patient.bank.latency + 480 <= patient.latency <= 1024
    engine = open_engine(patient, "c")
    engine.freeze(True)
    samples = scene_of(patient, 2).samples
    engine.bypass(True)
    assert ratio_db(samples[RATE:], (aligned(engine, samples) - samples)[RATE:]) > 25


def test_a_lookahead_needs_one_decimation():
    with pytest.raises(UserError, match=r"bss\.lookahead_ms needs"):
        load({"preset": "bss", "bank": {"bands": 13, "max_band_hz": 750}, "bss": {"lookahead_ms": 4}})


def test_a_tail_past_the_limit_is_refused():
    with pytest.raises(UserError, match=r"bss\.tail_ms = 1000.*shorten"):
        load({"preset": "bss", "bank": {"bands": 2}, "bss": {"tail_ms": 1000, "tail_slope": 0}})
    with pytest.raises(UserError, match=r"bss\.tail_ms = 1000.*shorten"):
        load({"preset": "paper-bss", "bss": {"tail_ms": 1000}})


@slow
@pytest.mark.parametrize("kind", ["float", "sim", "c"])
@pytest.mark.parametrize("control", [("freeze", 1), ("set_step", 0)], ids=str)
@pytest.mark.parametrize("spec", ["bss", "paper-bss"])
def test_learning_can_be_stopped(kind, control, spec):
    engine, samples = trained(kind, spec)
    engine.control(*control)
    engine.process(samples[:300])
    before = engine.signals()
    engine.process(samples[:RATE])
    for name in {"weights", "instant_re", "instant_im", "powers", "count"} & set(before):
        np.testing.assert_array_equal(engine.signals()[name], before[name])


def test_bypass_fades_to_the_microphones_at_the_same_latency():
    engine, samples = trained("c")
    tone = np.rint(3000 * np.sin(0.2 * np.arange(RATE)[:, np.newaxis] + (0, 2))).astype(int)
    engine.freeze(True)
    engine.process(tone[: RATE // 2])
    engine.bypass(True)
    out = engine.process(tone[RATE // 2 :])
    spectrum = np.abs(np.fft.rfft(out * np.hanning(len(out))[:, np.newaxis], axis=0))
    assert ratio_db(spectrum[: len(spectrum) // 4], spectrum[len(spectrum) // 4 :]) > 50
    # The DC blocker turns the phase of the lowest harmonics a little.
    assert ratio_db(samples[RATE:], (aligned(engine, samples) - samples)[RATE:]) > 25


def test_flush_drops_the_audio_and_keeps_the_weights():
    engine, _ = trained("c")
    learnt = engine.save()
    engine.flush()
    assert engine.save() == learnt
    assert not engine.process(np.zeros((1000, 2), int)).any()


def test_restored_weights_separate_at_once():
    source, _ = trained("c")
    fresh, restored = open_engine("bss", "sim"), open_engine("bss", "sim")
    restored.restore(source.save())
    assert fresh.telemetry()["convergence"] == 0
    assert restored.telemetry()["convergence"] == source.telemetry()["convergence"] > 128
    scene = scene_of(source.design)
    assert bss.score(scene, restored).curve[0] > bss.score(scene, fresh).curve[0] + 5


@pytest.mark.parametrize("kind", ["float", "sim"])
@pytest.mark.parametrize("gains", [(1, 1), (1, 0.1)], ids=str)
@pytest.mark.parametrize("spec", [{"preset": "bss", **HIGH}, "paper-bss"], ids=["bss", "paper"])
def test_the_sources_parts_add_up_to_the_output(kind, gains, spec):
    engine = open_engine(spec, kind)
    images = scene_of(engine.design).truth["images"] * gains
    separated = bss.separate(engine, images)
    assert ratio_db(separated.out, separated.out - separated.parts.sum(axis=0)) > 40
    plain = aligned(open_engine(spec, kind), np.rint(images.sum(axis=0)).astype(int))
    np.testing.assert_allclose(separated.out, plain, atol=1e-3)


def test_sir_is_equation_17():
    parts = np.array([[[1.0, 10.0]], [[4.0, 0.4]]])
    assert bss.signed_sir_db(parts) == pytest.approx(-20)
    assert bss.sir_db(parts) == pytest.approx(20)
