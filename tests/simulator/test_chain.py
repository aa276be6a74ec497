"""Any valid chain works on every engine, and one that cannot work is refused."""

from pathlib import Path

import numpy as np
import pytest
from exactness import assert_exact
from specs import random_bank, random_chunks, random_precision, seeds

from barkforge import api
from barkforge.api import UserError, load, open_engine
from barkforge.codegen.targets import TARGETS
from barkforge.designer.spec.file import preset_names
from barkforge.designer.stages import NAMES
from barkforge.hil.emulators.choice import why_not_emulated
from barkforge.simulator.engines import open_sim
from barkforge.validation.scenes.hooks import synthetic_scene
from barkforge.validation.scenes.stress import stress_signal
from barkforge.validation.verify.compare import with_controls

OWN = Path(__file__).parents[1] / "stages" / "own.py"
CORES = ("cortex-m4", "rv32imc", "cortex-m0plus", "cortex-m3")
CHAINS = [name for name in preset_names() if "wavelet" not in name]
SPEAKER = {"preset": "bss", "name": "speaker", "chain": ["anc", "bss"], "microphones": 2, "references": 1}


def random_chain(rng):
    stages = [*NAMES, *NAMES, *(f"{OWN}:{name}" for name in ("Delay", "Mix", "Meter", "Duck", "Invert"))]
    while True:
        chain = list(dict.fromkeys(map(str, rng.choice(stages, rng.integers(2, 6)))))
        spec = {"preset": "anc", "chain": chain, "precision": random_precision(rng)}
        spec |= {"microphones": int(rng.integers(1, 5)), "references": int(rng.integers(0, 3))}
        spec |= {name: {"tail_ms": float(rng.integers(4, 110))} for name in ("anc", "bss") if name in chain}
        try:
            load(spec)
            return load(spec | (random_bank(rng) if rng.random() < 0.5 else {}))
        except UserError:
            continue


@pytest.mark.parametrize("seed", seeds(1, 16))
def test_random_chains_give_the_same_bits_everywhere_at_any_chunking(seed):
    rng = np.random.default_rng(seed)
    design = random_chain(rng)
    assert_exact(design, "c", chunks=random_chunks(rng))
    assert_exact(design, "emulator", CORES[seed % len(CORES)], stress_signal(design)[:2500], random_chunks(rng))
    samples = stress_signal(design)[:3000] // 4
    whole, cut = open_engine(design, "float"), open_engine(design, "float")
    pieces = [cut.process(piece) for piece in np.array_split(samples, 23)]
    np.testing.assert_allclose(np.concatenate(pieces), whole.process(samples), atol=1e-3 * design.formats.full_scale)


@pytest.mark.parametrize("preset", [pytest.param("voice", marks=pytest.mark.slow), "bss"])
def test_work_that_is_spread_over_calls_gets_as_far_however_they_are_cut(preset):
    design = load(preset)
    samples = synthetic_scene(design, 1).samples
    whole, cut = open_engine(design, "c"), open_engine(design, "c")
    for piece in np.array_split(samples[: 97 * 40], 40):
        whole.process(piece)
        for frame in piece:
            cut.process(frame[np.newaxis])
        expected = whole.signals()
        assert [name for name, values in cut.signals().items() if not np.array_equal(values, expected[name])] == []


@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_names())
def test_plain_python_gives_the_same_bits(preset):
    """`verify` looks for a fault's line in this way. `denoise` has ports with no other end."""
    design = load(preset)
    samples = synthetic_scene(design, 1).samples[4000:4400]
    plain = open_sim(design, checked=True, native=False)
    assert np.array_equal(plain.process(samples), open_engine(design, "c").process(samples))


def test_a_canceller_and_a_separator_share_one_bank_and_one_life_cycle():
    design = load(SPEAKER)
    assert (design.inputs, design.outputs) == (3, 2) and design.latency_ms <= 18
    names = {*(control.name for control in design.controls()), *design.telemetry()}
    assert {"freeze", "bypass", "flush", "anc_set_step", "bss_set_step", "set_reference_delay"} <= names
    assert "set_step" not in names
    samples, engine, other = synthetic_scene(design, 3).samples, open_engine(design), open_engine(design, "sim")
    engine.process(samples)
    engine.freeze(True)
    learnt = engine.save()
    engine.process(samples)
    other.restore(learnt)
    assert engine.signals()["anc_frozen"] == engine.signals()["bss_frozen"] == 1
    assert other.save() == learnt != open_engine(design).save()
    engine.bypass(True)
    out = engine.process(samples)[24000:].astype(float)
    heard = samples[24000 - design.latency : -design.latency, :2]
    assert all(np.corrcoef(out[:, n], heard[:, n])[0, 1] > 0.99 for n in range(2))


@pytest.mark.slow
def test_build_gives_cost_and_error_by_stage(tmp_path):
    report = api.build(SPEAKER, out=tmp_path).report
    assert report.passed
    assert all(report.cost.stages[name].mean > 100 for name in ("analysis", "anc", "bss", "synthesis"))
    assert {"anc", "bss"} <= {stage.stage for each in report.verification.inputs for stage in each.stages}
    assert {"speaker_anc.c", "speaker_bss.c", "speaker_selftest.c"} <= {path.name for path in tmp_path.iterdir()}


def test_microphones_that_share_a_reference_cancel_as_each_would_alone():
    pair, alone = (load({"preset": "anc", "chain": ["anc"], "microphones": count}) for count in (2, 1))
    samples = synthetic_scene(pair, 3).samples
    out = open_engine(pair).process(samples)
    for n in range(2):
        np.testing.assert_array_equal(out[:, n], open_engine(alone).process(samples[:, [n, 2]])[:, 0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"chain": []}, "give a list of 1 to 16 stages"),
        ({"chain": "anc"}, "give a list"),
        ({"chain": ["ancc"]}, "no stage 'ancc'; there are .*anc"),
        ({"chain": ["anc", "anc"]}, "anc is there twice"),
        ({"chain": ["none.py:Mine"]}, "none.py: no such file"),
        ({"chain": ["x.py:Analysis"]}, "barkforge uses the name 'analysis'"),
        ({"chain": ["anc", f"{OWN}:Delay", "gains"]}, "works on Audio, between stages .* before anc or after gains"),
        ({"chain": ["bss"], "microphones": 3}, "bss works on 2 channels and would get 3; set microphones = 2"),
        ({"references": 0}, "anc needs a reference"),
        ({"chain": ["gains"], "references": 1}, "no stage of the chain takes any"),
        ({"microphones": 5}, "microphones = 5: it should be less than or equal to 4"),
        ({"bss": {"tail_ms": 4}}, "'bss': no such key in this chain"),
    ],
)
def test_a_chain_that_cannot_work_is_refused_in_one_line(keys, message):
    with pytest.raises(UserError, match=message) as raised:
        load({"preset": "anc"} | keys)
    assert "\n" not in str(raised.value)


@pytest.mark.slow
@pytest.mark.xdist_group("checked")
@pytest.mark.parametrize("profile", ["standard", "high"])
@pytest.mark.parametrize("preset", CHAINS)
def test_hostile_input_takes_no_value_past_its_width_or_its_bound(preset, profile):
    """The checked simulator raises at the first that does."""
    design = load({"preset": preset, "precision": {"profile": profile}})
    checked, plain = open_engine(design, "sim", checked=True), open_engine(design, "sim")
    scene = synthetic_scene(design, 4).samples
    hostile = np.concatenate([np.tile(stress_signal(design, seed), (2, 1)) for seed in range(2)])
    for step in (scene, hostile, scene // 300, *with_controls(hostile, design.exercise()), scene, hostile):
        for engine in (checked, plain):
            engine.process(step) if isinstance(step, np.ndarray) else engine.control(step.control, *step.arguments)
        state = checked.signals()
        for signal in design.signals():
            assert signal.limits[0] <= state[signal.name].min() <= state[signal.name].max() <= signal.limits[1], (
                signal.name
            )
            assert np.array_equal(state[signal.name], plain.state[signal.name].ravel()), signal.name


@pytest.mark.parametrize("bank", [{"bands": 3, "taps": 40}, {"scale": "uniform", "bands": 8}], ids=["direct", "fft"])
@pytest.mark.parametrize(
    "target", ["portable", *(pytest.param(name, marks=pytest.mark.slow) for name in TARGETS if name != "portable")]
)
def test_every_kernel_takes_an_odd_number_of_inputs_and_outputs(target, bank):
    design = load({"preset": "anc", "microphones": 3, "references": 2, "bank": bank, "anc": {"tail_ms": 4}})
    if target != "portable" and (reason := why_not_emulated(TARGETS[target])):
        pytest.skip(reason)
    assert_exact(design, "c" if target == "portable" else "emulator", target, stress_signal(design)[:1500])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Level", "Status", "Analysis"])
def test_a_side_signal_may_have_the_name_of_one_of_the_librarys_types(tmp_path, name):
    (tmp_path / "own.py").write_text(OWN.read_text().replace("Level", name))
    chain = ["anc", *(f"{tmp_path / 'own.py'}:{stage}" for stage in ("Meter", "Duck"))]
    assert open_engine({"preset": "anc", "chain": chain}, "c").process(np.zeros((9, 2), int)).shape == (9, 1)
