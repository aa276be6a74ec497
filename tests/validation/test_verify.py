"""`verify` against float: what it measures, what passes, and what must fail."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from programs import require
from recordings import SMALL, SMALL_TOML, record

from barkforge.api import load, open_engine, verify
from barkforge.designer.spec.file import preset_names
from barkforge.validation.scenes.hooks import synthetic_scene
from barkforge.validation.scenes.scene import ratio_db
from barkforge.validation.verify.stages import StageMeter

PIPELINES = ["bank", "anc", "bss", "wavelet-ica"]


def blamed(result):
    return [check.stage for outcome in result.failed for check in outcome.failures if check.stage]


@pytest.mark.parametrize("preset", [*PIPELINES, "paper-anc"])
def test_measuring_changes_no_output_and_weighs_the_bands_by_their_energy(preset):
    design = load(preset)
    samples = np.random.default_rng(0).integers(-3000, 3000, (20000, design.inputs))
    meter = StageMeter(design)
    assert np.array_equal(meter.process(samples), open_engine(design, "sim").process(samples))
    if preset == "anc":  # its reference's bands overlap more, and so hold more than its energy
        meter = StageMeter(design)
        meter.process(samples * [1, 0])
    analysed = sum(sums.signal for (stage, _), sums in meter.tally.stages.items() if stage == "analysis")
    assert analysed == pytest.approx(meter.tally.input_energy, rel=0.1)


def test_the_stages_errors_add_up_to_the_difference_at_the_output():
    design = load(SMALL | {"precision": {"subband_bits": 12}})
    samples, meter = synthetic_scene(design, 2, -30).samples, StageMeter(design)
    error = meter.process(samples) - open_engine(design, "float").process(samples)
    analysis, gain, synthesis = meter.tally.judge(design)
    assert analysis.sqnr_db == pytest.approx(ratio_db(samples, error), abs=1)
    assert gain.sqnr_db is None
    assert synthesis.error_dbfs == pytest.approx(-101, abs=1.5), "rounding to 16 bits"


def test_peaks_and_saturations_are_those_of_the_signal(tmp_path):
    tone = 0.5 * np.sin(2 * np.pi * 2500 / 16000 * np.arange(20000)) * np.minimum(np.arange(20000) / 2000, 1)
    soundfile.write(tmp_path / "tone.wav", tone, 16000)
    gains = {"gains_db": [0.0, 0.0, 14.0, 0.0], "max_gain_db": 14.0}
    result = verify(SMALL | {"bank": SMALL["bank"] | gains}, tmp_path, target="portable")
    analysis, gain, _ = result.stage_outputs
    assert analysis.bands[2].headroom_db == pytest.approx(12, abs=0.1)
    assert [band.saturations > 0 for band in gain.bands] == [False, False, True, False]
    assert blamed(result)[0] == "gains" and "raise headroom_bits" in result.failed[0].failures[0].finding


def test_the_users_gains_are_verified_and_their_aliasing_is_reported():
    flat, shaped = (
        verify(SMALL | {"bank": SMALL["bank"] | {"gains_db": gains}}, target="portable")
        for gains in ([0.0] * 4, [-20.0, -30.0, 12.0, 12.0])
    )
    assert flat.passed and shaped.passed
    rows = shaped.tables["Isolation between bands"]
    assert [round(row["gain_db"]) for row in rows] == [-20, -30, 12, 12]
    assert min(row["beyond_the_neighbours_db"] for row in rows) > 45
    aliasing = [each.tables["Aliasing under the gains"][0]["aliasing_in_float_db"] for each in (flat, shaped)]
    assert aliasing[0] != aliasing[1] and max(aliasing) < -55


@pytest.mark.parametrize(
    ("spec", "precision", "stage"),
    [
        (SMALL, {"subband_bits": 10}, "analysis"),
        (SMALL, {"tap_bits": 7}, "synthesis"),
        (SMALL, {"headroom_bits": 6}, "analysis"),
        pytest.param({"preset": "anc"}, {"weight_bits": 10}, "anc", marks=pytest.mark.slow),
        pytest.param({"preset": "paper-bss"}, {"weight_bits": 6}, "bss", marks=pytest.mark.slow),
        pytest.param({"preset": "wavelet-ica"}, {"subband_bits": 10}, "analysis", marks=pytest.mark.slow),
    ],
)
def test_a_starved_format_fails_with_its_stage_named(spec, precision, stage):
    result = verify(spec | {"precision": precision}, target="portable")
    assert not result.passed and stage in blamed(result) and stage in result.verdict
    assert not any(compared.difference for outcome in result.inputs for compared in outcome.compared)
    if "weight_bits" in precision:
        assert set(blamed(result)) == {stage}


def test_the_thresholds_decide():
    starved = SMALL | {"precision": {"subband_bits": 10}}
    assert verify(starved | {"verify": {"min_sqnr_db": 20.0}}, target="portable").passed
    assert not verify(SMALL | {"verify": {"min_sqnr_db": 80.0, "noise_floor_dbfs": -120.0}}, target="portable").passed


def test_quiet_silent_short_and_resampled_recordings_pass(tmp_path):
    record(tmp_path / "quiet.wav", level_dbfs=-52)
    soundfile.write(tmp_path / "silent.wav", np.zeros(20000), 16000)
    soundfile.write(tmp_path / "short.wav", [0.1], 16000)
    record(tmp_path / "other rate.wav", {"preset": "bank", "sample_rate": 8000})
    result = verify(SMALL, tmp_path, jobs=1, emulated_seconds=0.5)
    assert result.passed
    notes = " ".join(note for outcome in result.inputs for note in outcome.notes)
    assert "resampled from 8000" in notes and sum(bool(outcome.not_judged) for outcome in result.inputs) == 2
    quiet = next(outcome for outcome in result.inputs if "quiet.wav" in outcome.name)
    assert {compared.engine: compared.frames for compared in quiet.compared} == {"c": 19200, "emulator": 8000}


def test_cortex_m55_without_qemu_says_what_was_not_compared(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_TOML)
    command = [
        sys.executable,
        "-m",
        "barkforge.cli",
        "verify",
        "small.toml",
        "--target",
        "cortex-m55",
        "--junit",
        "j.xml",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True, text=True, check=True
    )
    assert "NOT COMPARED (cannot run qemu-system-arm" in done.stdout
    assert "Cortex-M55 machine code was not compared" in done.stdout
    assert "<skipped" in (tmp_path / "j.xml").read_text()


@pytest.mark.slow
def test_the_users_cross_compiler_builds_the_machine_code():
    require("arm-none-eabi-gcc")
    result = verify(SMALL, cc="arm-none-eabi-gcc", cflags="-Os", emulated_seconds=1)
    assert result.passed and "arm-none-eabi-gcc" in result.engines[1].what and "zig" in result.engines[0].what


@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_passes_on_real_recordings_loud_and_quiet(preset, audio_dir, tmp_path):
    for seed, level in enumerate((-20, -35, -50)):
        record(tmp_path / f"{seed}.wav", preset, 6, level, seed, audio_dir)
    devices = [audio_dir / "recordings"] if hasattr(load(preset).spec, "anc") else []
    result = verify(preset, [tmp_path, *devices], jobs=1, emulated_seconds=0.2)
    failures = [(outcome.name, check) for outcome in result.failed for check in outcome.failures]
    if preset == "paper-anc":
        # The paper's rule has no defence against a talker: it removes 1 and 5 dB of the two calls' echo.
        assert [check.name for _, check in failures] == ["does its job"] * 2 and all(
            "_mic" in name for name, _ in failures
        )
    else:
        assert result.passed, failures
