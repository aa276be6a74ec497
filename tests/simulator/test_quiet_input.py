"""Block floating point: quiet input is as precise as in float, and a change of exponent is never heard."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from exactness import assert_exact
from programs import require

from barkforge.api import load, open_engine, profile
from barkforge.validation.scenes import anc
from barkforge.validation.scenes.hooks import synthetic_scene
from barkforge.validation.scenes.scene import amplitude, ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.verify.stages import StageMeter

slow = pytest.mark.slow
ANC = {"preset": "anc"}
OWN = Path(__file__).parents[1] / "stages/own.py"
SHORT = ANC | {"anc": {"tail_ms": 8}}
OTHERS = {
    "aec": {"preset": "aec"},
    "8k": ANC | {"sample_rate": 8000},
    "48k": ANC | {"sample_rate": 48000},
    "long": ANC | {"anc": {"tail_ms": 200}},
    "8ms": ANC | {"bank": {"max_latency_ms": 8}},
    "split": ANC | {"bank": {"bands": 20}},
}
SPECS = [pytest.param(ANC, id="anc"), *(pytest.param(spec, id=name, marks=slow) for name, spec in OTHERS.items())]
KINDS = ["speech", "music", "noise"]
QUIET = [(-50, -50), (-26, -60), (-50, -26)]


def scene_of(design, levels, kind="noise", seed=0, audio=None, seconds=10):
    sources, frames = Sources(design.sample_rate, audio), seconds * design.sample_rate
    echo, reference = anc.playback(design, sources, kind, frames, seed)
    primary_rms, reference_rms = (amplitude(level, 1 << 15) for level in levels)
    speech = sources.sound("speech", frames, seed + 1)
    return anc.mixed(design, "", speech * primary_rms, echo * primary_rms, reference * reference_rms)


def loss_db(design, levels, kind, seeds, audio=None, seconds=10):
    scenes = [scene_of(design, levels, kind, seed, audio, seconds) for seed in range(seeds)]
    scores = [[anc.score(scene, open_engine(design, form)).db for scene in scenes] for form in ("float", "sim")]
    return np.mean(scores[0]) - np.mean(scores[1])


def stepping(design):
    """Each input falls silent until its exponent has risen, and then returns by small steps or at once."""
    rng, hold = np.random.default_rng(0), design.scaling.hold_frames * design.bank.decimation + 300
    sizes = np.repeat([[300, 700], [700, 32767], [1500, 32767], [32767, 32767], [9, 9], [32767, 9]], 200, axis=0)
    sizes = np.insert(sizes, [1000] * hold + [1200] * hold, 9, axis=0)
    columns = [0] * design.spec.microphones + [1] * design.spec.references
    return (rng.uniform(-1, 1, (len(sizes), design.inputs)) * sizes[:, columns]).astype(np.int16)


@pytest.mark.parametrize(("kind", "levels"), list(product(KINDS, QUIET)), ids=str)
def test_quiet_input_loses_at_most_1_db_to_float(kind, levels):
    assert loss_db(load(ANC), levels, kind, 4) < 1


@slow
@pytest.mark.parametrize("levels", QUIET[:2], ids=str)
@pytest.mark.parametrize("name", ["aec", "8k", "48k", "long"])
def test_so_it_does_in_other_designs(name, levels):
    design = load(OTHERS[name])
    assert np.mean([loss_db(design, levels, kind, 2, seconds=6) for kind in KINDS]) < 1


@slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("levels", QUIET[:2], ids=str)
def test_so_it_does_on_recorded_sound(audio_dir, levels, kind):
    assert loss_db(load(ANC), levels, kind, 6, audio_dir) < 1


@slow
def test_a_faint_references_rounding_is_no_change_of_path(audio_dir):
    design = load(ANC)
    scenes = (scene_of(design, QUIET[1], "speech", seed, audio_dir, 20) for seed in range(6))
    assert np.mean([anc.score(scene, open_engine(design, "sim")).db for scene in scenes]) > 20


@slow
def test_no_talker_as_a_faint_reference_loses_the_path_to_a_false_hold(audio_dir):
    design = load(ANC)
    for seed in range(9):
        scene = scene_of(design, QUIET[1], "speech", seed, audio_dir)
        exact, fixed = (anc.score(scene, open_engine(design, form)).db for form in ("float", "sim"))
        assert exact - fixed < 2


def test_the_suppressor_follows_float_on_quiet_input():
    """Rounding noise in the empty bands would pass for sound."""
    design = load("denoise")
    samples = synthetic_scene(design, 3, level_dbfs=-50).samples
    exact, fixed = (open_engine(design, form).process(samples) for form in ("float", "sim"))
    assert ratio_db(exact, fixed - exact) > 25


@pytest.mark.parametrize("spec", SPECS)
def test_the_loudest_onset_neither_clips_nor_clicks(spec):
    """After faint noise, both inputs jump to nearly the most that a band can take, with the signs of its taps."""
    design = load(spec | {"chain": ["anc"]})
    bank, learnt = design.bank, open_engine(design, "sim")
    faint = np.random.default_rng(0).integers(-100, 100, (design.sample_rate, 1)) * (1, 2)
    learnt.process(faint)
    learnt.freeze(True)
    learnt.state["weights"] &= -1 << 16  # all that the filter uses of them
    learnt.state["allowance"][:] = 1 << 28  # or the guard against bursts may fire for a sample in one form alone
    assert list(learnt.signals()["input_exponents"]) == [group.most for group in design.scaling.groups]
    for band, lead in ((1, 0), (len(bank.bands) // 2, 1), (len(bank.bands) - 1, bank.decimation // 2)):
        signs = np.sign(bank.quantised(band).real[: 3 * bank.decimation][::-1])
        loud = (np.resize(signs, (2, 20 * len(signs))).T * (7000, 14000)).astype(int)
        samples, sim, exact = np.vstack([faint[:lead], loud]), open_engine(design, "sim"), open_engine(design, "float")
        sim.set_signals(learnt.signals())
        exact.adopt(learnt.signals())
        assert (
            np.abs(sim.process(samples) - exact.process(samples)).max() < 32 << bank.headroom_bits
        )  # the rounding of loud input
        assert sim.signals()["analysis_saturations"] == sim.signals()["synthesis_saturations"] == 0


def test_the_energies_are_exact_again_after_a_change():
    design = load(ANC | {"anc": {"tail_ms": 100}})
    engine, samples = open_engine(design, "sim"), stepping(design)
    engine.process(np.vstack([samples, samples[:700], np.zeros((5 * design.sample_rate, 2), np.int16)]))
    assert list(engine.signals()["input_exponents"]) == [3, 4]
    assert set(engine.signals()["energy"]) == {1}


@pytest.mark.parametrize("spec", [SHORT, pytest.param(OTHERS["aec"] | {"microphones": 2}, marks=slow)])
def test_the_c_is_the_simulator_through_rises_and_falls(spec):
    assert_exact(design := load(spec), samples=stepping(design))


@slow
@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55", "rv32imc"])
def test_so_is_the_machine_code(core):
    if core == "cortex-m55":
        require("qemu-system-arm")
    assert_exact(design := load(SHORT), "emulator", core, stepping(design), chunks=(1000, 77))


@pytest.mark.parametrize(("saved_at", "used_at"), [(-50, -20), (-20, -50)])
def test_weights_that_were_saved_at_one_level_cancel_at_once_at_another(saved_at, used_at):
    design = load(ANC)
    first, second = open_engine(design, "sim"), open_engine(design, "sim")
    first.process(scene_of(design, (saved_at, saved_at)).samples)
    second.restore(first.save())
    second.freeze(True)
    assert anc.score(scene_of(design, (used_at, used_at)), second).db > 25


def test_a_muted_microphone_counts_no_saturations():
    """The estimate is then far beyond what the microphone's exponent has room for."""
    design = load(ANC)
    engine, samples = open_engine(design, "sim"), scene_of(design, (-20, -20)).samples
    engine.process(samples)
    before, out = engine.telemetry()["saturations"], engine.process((samples * (0.001, 1)).astype(np.int16))
    assert engine.signals()["input_exponents"][0] == 3
    assert engine.telemetry()["saturations"] == before
    assert np.abs(out[design.sample_rate :]).max() < 40


@pytest.mark.parametrize("bypassed", [False, True])
def test_a_later_stage_gets_the_true_scale(bypassed):
    alone, followed = (load(ANC | {"chain": chain}) for chain in (["anc"], ["anc", "gains"]))
    samples, outs = scene_of(alone, QUIET[0], seconds=2).samples, []
    for engine in (open_engine(alone, "sim"), open_engine(followed, "sim")):
        engine.bypass(bypassed)
        outs.append(engine.process(samples).astype(float))
    assert ratio_db(outs[0], outs[1] - outs[0]) > 35


def test_the_suppressor_shares_the_true_scale_with_your_stage_that_takes_the_echo():
    design = load({"preset": "aec", "chain": ["anc", "suppress", f"{OWN}:EchoOnly"]})
    scaled = {link.name: design.grid(link).scaled for link in design.wiring.links if not link.covers}
    assert scaled == {"anc": True, "suppress": False, "echo_only": False}
    assert not design.plan("anc").scaled_echo


def test_verify_sees_each_stage_at_the_true_scale():
    design = load(ANC)
    meter = StageMeter(design)
    meter.process(scene_of(design, QUIET[0], seed=1, seconds=2).samples)
    errors = {stage.stage: stage.error_dbfs for stage in meter.tally.judge(design)}
    assert errors["analysis"] < -108
    assert errors["synthesis"] < -100
    assert errors["anc"] < -85


@slow
def test_the_worst_call_has_a_fall_and_keeps_to_its_budget():
    found = profile("anc", target="cortex-m4", frames=16)
    assert found.worst_call[0]["input_exponents"].any()
    assert found.instructions_per_sample.worst < 1200
