"""The tree, the three forms' agreement, the controls and the spec of `wavelet-ica`."""

import shutil

import numpy as np
import pytest
import pywt
import soundfile
from exactness import assert_exact
from hypothesis import given, settings
from hypothesis import strategies as st

from barkforge.api import UserError, load, open_engine
from barkforge.codegen.host import HostEngine
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.designer.lock import lock_text
from barkforge.designer.wavelet.basis import best_basis
from barkforge.hil.emulators.choice import why_not_emulated
from barkforge.simulator.engines import open_sim
from barkforge.validation.scenes import wavelet_ica
from barkforge.validation.scenes.scene import aligned, ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.stress import stress_signal

PRESETS = ("wavelet-ica", "paper-wavelet-ica")
UNEVEN = [4, 4, 3, 3, 5, 5, 4, 1]


def design_of(preset="wavelet-ica", **tables):
    return load({"preset": preset, **tables})


def talkers(design, seconds, level_dbfs=-26):
    return wavelet_ica.scene(design, Sources(design.sample_rate), seconds, level_dbfs).samples


def varied_input(design):
    """Talkers, which it learns from, then the same clipped, and the stress signal."""
    samples = talkers(design, 1)
    return np.concatenate([samples, np.clip(samples[:2000] * 30, *design.formats.sample_bound), stress_signal(design)])


@st.composite
def specs(draw):
    def subtree(depth):
        return subtree(depth + 1) + subtree(depth + 1) if depth < 6 and draw(st.integers(0, 5)) >= depth else [depth]

    rule = draw(st.sampled_from(["joint", "joint", "natural", "nonholonomic"]))
    return {
        "sample_rate": draw(st.sampled_from([8000, 22050, 48000])),
        "wavelet": {"order": draw(st.integers(1, 12)), "depth": 6, "leaf_depths": subtree(0)},
        "ica": {
            "channels": draw(st.integers(2, 4)),
            "rule": rule,
            "recovery": "matrix" if rule == "joint" else draw(st.sampled_from(["matrix", "bands"])),
            "score": draw(st.sampled_from(["tanh", "sign", "polynomial"])),
            "shrinkage": draw(st.sampled_from(["wiener", "soft"])),
            "threshold": draw(st.sampled_from([1.2, 4, 0])),
            "step": draw(st.sampled_from([0.003, 0.05])),
        },
        "precision": {
            "profile": draw(st.sampled_from(["standard", "standard", "high"])),
            "headroom_bits": draw(st.sampled_from([0, 0, 2])),
            "weight_bits": draw(st.sampled_from([32, 12])),
            **draw(st.sampled_from([{}, {}, {"subband_bits": 12, "tap_bits": 10}])),
        },
    }


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("kind", ["c", "emulator"])
def test_presets_are_bit_exact(preset, kind):
    design = load(preset)
    assert_exact(design, kind, samples=varied_input(design))


@pytest.mark.slow
@settings(max_examples=6)
@given(specs())
def test_any_spec_is_bit_exact(tables):
    design = design_of(**tables)
    assert_exact(design, samples=varied_input(design))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"wavelet": {"order": 3, "leaf_depths": UNEVEN}, "ica": {"channels": 3}},
        {"wavelet": {"order": 1, "depth": 1}, "ica": {"rule": "natural", "recovery": "bands", "shrinkage": "soft"}},
        {"wavelet": {"order": 11, "depth": 3}, "ica": {"channels": 4}, "precision": {"headroom_bits": 1}},
        {"wavelet": {"order": 5, "depth": 3}, "precision": {"profile": "high"}},
    ],
)
def test_every_kernel_is_bit_exact(target, tables):
    if reason := why_not_emulated(TARGETS[target]):
        pytest.skip(reason)
    design = design_of(**tables)
    assert_exact(design, "emulator", target, samples=varied_input(design), chunks=(160, 7, 1, 512))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_a_steady_input_is_bit_exact_on_the_cores(target):
    if reason := why_not_emulated(TARGETS[target]):
        pytest.skip(reason)
    design, states = design_of(), []
    samples = (np.sin(np.outer(np.arange(3000), (0.31, 0.33))) @ [[20000, -9000], [12000, 20000]]).astype(int)
    for engine in (open_engine(design, "sim", checked=True), open_engine(design, "emulator", target=target)):
        with engine:
            engine.set_signals({"varied": np.array([0])})
            engine.process(samples)
            states.append(engine.signals())
    assert states[0]["band_lagged"].any()
    np.testing.assert_equal(*states)


def rails(design, frames):
    """At 0 Hz and at half the rate they fill a band, and with it every statistic, to its limit."""
    rng, (low, high) = np.random.default_rng(0), design.formats.sample_bound
    alternating = np.where((np.arange(frames)[:, np.newaxis] + rng.integers(0, 2, design.inputs)) % 2, low, high)
    return np.concatenate([alternating, rng.choice((low, high), (frames, 1)).repeat(design.inputs, 1)])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@settings(max_examples=12)
@given(specs())
def test_any_spec_is_free_of_warnings_and_undefined_behaviour(tables):
    design = design_of(**tables)
    flags = "-Wall -Wextra -Wconversion -pedantic -Werror -fsanitize=undefined -fsanitize-undefined-trap-on-error"
    assert_exact(design, samples=np.concatenate([rails(design, 6000), varied_input(design)]), cc="gcc", cflags=flags)


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_no_value_leaves_its_width_or_its_bound(preset):
    design = design_of(preset, ica={"threshold": 4, "step": 0.05})
    samples = np.concatenate([rails(design, 3000), varied_input(design)])
    checked = open_sim(design, checked=True, native=False)
    assert np.array_equal(checked.process(samples), open_engine(design, "c").process(samples))


def test_a_wrong_tap_is_caught():
    design, target = load("wavelet-ica"), TARGETS["portable"]
    sources, tap = library(design, target), design.tree.split_taps[2]
    kernels = "wavelet_ica_wavelet_portable.h"
    sources[kernels] = sources[kernels].replace(f" {tap},", f" {tap + 1},", 1)
    samples = talkers(design, 0.5)
    with HostEngine(design, target, sources=sources) as faulty:
        assert not np.array_equal(faulty.process(samples), open_engine(design, "sim").process(samples))


@pytest.mark.parametrize("wavelet", [{}, {"order": 1, "depth": 1}, {"order": 5, "leaf_depths": UNEVEN}, {"depth": 6}])
@pytest.mark.parametrize(
    ("kind", "profile", "least_db"), [("float", "standard", 200), ("sim", "standard", 55), ("sim", "high", 100)]
)
def test_bypass_returns_the_input_after_the_latency(wavelet, kind, profile, least_db):
    design = design_of(wavelet=wavelet, precision={"profile": profile})
    samples, engine = talkers(design, 1, -20), open_engine(design, kind)
    engine.bypass(True)
    assert ratio_db(samples[2000:], (aligned(engine, samples) - samples)[2000:]) > least_db


def test_the_tree_is_a_wavelet_packet_transform():
    design, taken = design_of(wavelet={"depth": 5, "leaf_depths": UNEVEN}), {}
    samples, engine = talkers(design, 1), open_engine(design, "float")
    engine.tap = lambda stage, output: (
        taken.setdefault(stage, wavelet_ica.stage_bands(design, stage, output)) and output
    )
    engine.process(samples)
    packets = pywt.WaveletPacket(samples[:, 0].astype(float), "db8", "zero", maxlevel=5)
    filters = wavelet_ica.band_filters(design)
    for leaf, ours, (response, _) in zip(design.tree.leaves, taken["analysis"], filters, strict=True):
        theirs = packets.get_level(leaf.depth, "freq")[leaf.position].data / 2 ** (leaf.depth / 2)
        late = leaf.delay + leaf.size
        np.testing.assert_allclose(ours[late:, 0], theirs[: len(ours) - late], atol=1e-6)
        filtered = np.convolve(samples[:, 0], response)[2**leaf.depth - 1 :: 2**leaf.depth]
        np.testing.assert_allclose(filtered[:100], theirs[:100], atol=1e-6)


def test_best_basis_splits_only_where_that_concentrates_the_energy():
    spread, peaked = np.full(4, 0.5), np.array([1.0, 0, 0, 0])
    assert best_basis([np.array([spread, peaked]), np.array([[1.0, 0], [0, 0], [0.5, 0.5], [0.5, 0.5]])]) == [2, 2, 1]


def test_a_calibration_recording_chooses_the_basis_and_is_not_needed_again(tmp_path):
    """A tone wants a narrow band around it, and clicks want wide ones."""
    spec, rng, frames = tmp_path / "spec.toml", np.random.default_rng(0), np.arange(32000)
    spec.write_text('preset = "wavelet-ica"\n[wavelet]\ncalibration = "room é.wav"\n', encoding="utf-8")
    sounds = np.column_stack([0.02 * np.sin(2 * np.pi * 310 / 16000 * frames), 0.9 * (rng.random(32000) < 0.002)])
    soundfile.write(tmp_path / "room é.wav", sounds, 16000)
    design = load(spec)
    bands = design.summary()["bands"]
    assert next(band for band in bands if band["high_hz"] > 310)["decimation"] == 32
    assert bands[-1]["decimation"] <= 4
    (tmp_path / "room é.wav").unlink()
    (lock := tmp_path / "frozen.design.json").write_text(lock_text(design))
    assert load(lock).tree == design.tree
    assert ".wav" not in lock.read_text()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no such file"),
        (b"RIFF", "damaged"),
        (np.zeros((8000, 2)), "silence"),
        (np.ones((8000, 3)) / 2, "3 channels"),
        (np.linspace(0, 1, 100), "half a second"),
        (np.full(8000, np.nan), "NaN"),
    ],
)
def test_a_bad_calibration_recording_is_named(tmp_path, content, words):
    path = tmp_path / "room.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, 8000, "FLOAT")
    with pytest.raises(UserError, match=rf"wavelet\.calibration: .*room\.wav.*{words}"):
        design_of(wavelet={"calibration": str(path)})


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"ica": {"channels": 5}}, "ica.channels"),
        ({"ica": {"recovery": "bands"}}, "one matrix"),
        ({"wavelet": {"depth": 7}}, "wavelet.depth"),
        ({"wavelet": {"leaf_depths": [2, 1, 2]}}, "band 1"),
        ({"wavelet": {"leaf_depths": [1, 2]}}, "75%"),
        ({"wavelet": {"leaf_depths": []}}, "0%"),
        ({"wavelet": {"depth": 1, "leaf_depths": [2, 2, 1]}}, "raise that to 2"),
        ({"wavelet": {"leaf_depths": [1, 1], "calibration": "a.wav"}}, "remove one"),
        ({"wavelet": 3}, "table"),
    ],
)
def test_an_impossible_spec_is_refused_by_name(tables, words):
    with pytest.raises(UserError, match=words):
        design_of(**tables)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("control", "off", "on"), [("freeze", 1, 0), ("set_step", 0, 256)])
def test_learning_stops_and_resumes(preset, control, off, on):
    engine, samples = open_engine(preset, "c"), talkers(load(preset), 2)
    start = engine.signals()["weights"]
    engine.control(control, off)
    engine.process(samples)
    assert np.array_equal(engine.signals()["weights"], start)
    assert engine.telemetry()["convergence_q15"] == 0
    engine.control(control, on)
    engine.process(samples)
    assert not np.array_equal(engine.signals()["weights"], start)
    assert engine.telemetry()["convergence_q15"] > 0


@pytest.mark.parametrize("preset", PRESETS)
def test_saved_weights_go_between_engines_and_survive_a_flush(preset):
    taught, fresh = open_engine(preset, "sim"), open_engine(preset, "c")
    taught.process(talkers(load(preset), 2))
    fresh.restore(taught.save())
    taught.flush()
    assert fresh.save() == taught.save() != open_engine(preset, "sim").save()
    assert not taught.process(np.zeros((100, 2), int)).any()
    with pytest.raises(UserError, match="layout"):
        open_engine(design_of(preset, ica={"channels": 3}), "sim").restore(taught.save())


def test_bypass_does_not_click():
    """The tone is in the second input alone, and the matrix sends it to the first output."""
    engine = open_engine(design_of(ica={"threshold": 0}), "sim")
    engine.freeze(True)
    engine.set_signals({"weights": np.array([0, 1, 1, 0]) << 28})
    tone = np.outer(np.sin(2 * np.pi * 60 / 8000 * np.arange(4000)), [0, 10000]).astype(int)
    before = engine.process(tone)
    engine.bypass(True)
    out = np.concatenate([before, engine.process(tone)])[2000:].astype(int)
    assert np.abs(out[:1000, 0]).max() > 9000 and np.abs(out[-1000:, 0]).max() < 100
    assert np.abs(np.diff(out, axis=0)).max() < 1.2 * np.abs(np.diff(tone, axis=0)).max()


def test_saturations_are_counted_and_nothing_wraps():
    engine = open_engine("wavelet-ica", "c")
    engine.bypass(True)
    engine.process(talkers(engine.design, 1, -32))
    assert engine.telemetry()["saturations"] == 0
    square = np.where(np.arange(8000)[:, np.newaxis] // [100, 70] % 2, -32768, 32767)
    assert np.all(aligned(engine, square) * square > 0)
    assert engine.telemetry()["saturations"] > 0
