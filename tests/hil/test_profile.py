"""`profile`, and the engine that it runs on."""

import json
import math

import numpy as np
import pytest
import soundfile
from programs import require

from barkforge.api import UserError, build, hil, load, open_engine, profile
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.compiler import Toolchain
from barkforge.hil.emulators.engine import LONGEST_CALL, EmulatorEngine
from barkforge.hil.emulators.machine import MachineFault
from barkforge.hil.profile import measure as profiler
from barkforge.hil.profile.stages import Stages

M4 = TARGETS["cortex-m4"]
SMALL = {"preset": "bank", "name": "unit", "bank": {"bands": 4, "taps": 40, "attenuation_db": 40}}


def noise(frames):
    return np.random.default_rng(0).integers(-3000, 3000, (frames, 1))


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_the_figures_add_up(target):
    design = load(SMALL)
    result = profile(design, target=target, frames=64, samples=noise(2048))
    with EmulatorEngine(design, TARGETS[target], counting=True) as engine:
        counts = [engine.measure(block).instructions for block in np.split(noise(2048), 32)]
    total = result.instructions_per_sample
    assert total.mean == sum(counts) / 2048 and total.worst >= max(counts) / 64
    assert sum(stage.mean for stage in result.stages.values()) == pytest.approx(total.mean)
    assert sum(stage.worst for stage in result.stages.values()) == pytest.approx(total.worst)
    assert result.mips.worst == pytest.approx(total.worst * 0.016)
    assert min(result.stages["analysis"].mean, result.stages["synthesis"].mean) > total.mean / 4
    assert result.stages["gains"].worst > 5 * result.stages["gains"].mean  # inlined, and idle at unity gain
    assert result.ram_bytes == result.state_bytes + result.stack_bytes > result.state_bytes > 2 * 39
    assert result.flash_bytes > 4 * 40 * 4
    assert total.mean < result.cycles_per_sample.mean < 2.5 * total.mean


@pytest.mark.parametrize("frames", [1, 16, 24])
def test_the_worst_call_covers_every_phase(frames):
    """Against brute force: a whole period of the schedule, of which the profile sees only the start."""
    design = load(SMALL)
    period = math.lcm(frames, 128, *(band.decimation for band in design.bank.bands))
    assert period > 2 * 384
    with EmulatorEngine(design, M4, counting=True) as engine:
        for call in design.exercise():
            engine.control(call.control, *call.arguments)
        most = max(engine.measure(block).instructions for block in np.split(noise(period) // 8, period // frames))
    found = profiler.profile(design, M4, noise(frames) // 8, frames=frames, hard_samples=noise(384) // 8)
    assert most <= round(found.instructions_per_sample.worst * frames) <= 1.1 * most


@pytest.mark.parametrize(("target", "gcc"), [("cortex-m4", False), ("rv32imc", False), ("rv32imc", True)])
def test_a_function_belongs_to_the_one_stage_that_calls_it(target, gcc):
    """Whatever it and the code inlined in it are called."""
    design, core = load(SMALL), TARGETS[target]
    if gcc:
        require(core.gcc)
    sources = library(design, core)
    start = "size_t frames, unit_subbands *subbands)\n{"
    assert start in sources["unit_filterbank.c"]
    sources["unit_filterbank.c"] = sources["unit_filterbank.c"].replace(start, start + "void outer(void); outer();")
    sources["extra.c"] = """
        static inline void __intrinsic(void) { for (volatile int i = 0; i < 100000; i++) {} }
        __attribute__((noinline)) void memorise(void) { __intrinsic(); }
        void outer(void) { memorise(); }"""
    with EmulatorEngine(design, core, Toolchain(core.gcc if gcc else None), sources, counting=True) as engine:
        cost = engine.measure(noise(16))
        stages = Stages(design, engine.machine.image).split(cost.executed)
        assert stages["analysis"] > cost.by_function["memorise"] > 1e5


@pytest.mark.slow
def test_slow_jobs_of_different_periods_meet_in_the_worst_call(monkeypatch):
    design = load({"preset": "paper-anc", "anc": {"tail_ms": 32}})
    samples = np.tile(noise(1024), 2)
    with EmulatorEngine(design, M4, counting=True) as engine:
        later = max(engine.measure(block).instructions for block in np.split(np.tile(noise(32000), 2), 2000))
    sought = profiler.profile(design, M4, samples, frames=16).instructions_per_sample.worst
    monkeypatch.setattr(type(design), "job_periods", lambda self: {})
    without = profiler.profile(design, M4, samples, frames=16).instructions_per_sample.worst
    assert sought > max(later / 16, 1.05 * without)


@pytest.mark.parametrize("frames", [7, 128])
def test_only_phases_that_can_occur_are_tried(frames):
    """With even decimations alone, the kernel for odd starts is left out, and an odd phase would fault."""
    design = load({"preset": "bank", "bank": {"scale": "uniform", "bands": 6, "taps": 48, "attenuation_db": 40}})
    assert all(band.decimation % 2 == 0 for band in design.bank.bands)
    cost = profiler.profile(design, M4, noise(512), frames=frames).instructions_per_sample
    assert cost.mean < cost.worst < 2 * cost.mean


def test_each_limit_of_the_budget_can_fail():
    measured = profile(SMALL, samples=noise(256))
    figures = {
        "mips": measured.mips.worst,
        "load_percent": measured.mhz.worst,  # of 100 MHz
        "ram_bytes": measured.ram_bytes,
        "flash_bytes": measured.flash_bytes,
        "latency_ms": measured.latency_ms,
    }
    for tight in (None, *figures):
        budget = {key: math.ceil(value) - (key == tight) for key, value in figures.items()} | {"clock_mhz": 100}
        result = profile(SMALL | {"budget": budget}, samples=noise(256))
        assert [row.key for row in result.budget if not row.passed] == ([tight] if tight else [])
        assert result.passed == (tight is None)


@pytest.mark.slow
def test_every_command_has_the_same_worst_call_and_audio_cannot_lower_it(tmp_path):
    require("qemu-system-arm")
    spec = SMALL | {"budget": {"mips": 1000.0, "clock_mhz": 100.0}}
    soundfile.write(tmp_path / "quiet.wav", noise(16000) / 1e6, 16000)
    alone = profile(spec)
    figures = [row.value for row in alone.budget]
    assert figures == pytest.approx([alone.mips.worst, alone.mhz.worst], rel=1e-12)
    assert alone.mhz.worst > 1.2 * alone.mips.worst
    built = build(spec, tmp_path / "quiet.wav", tmp_path / "out", emulated_seconds=0.1).report
    for other in (profile(spec, tmp_path / "quiet.wav"), profile(spec, samples=noise(1) * 0), built):
        assert [row.value for row in other.budget] == figures
    # The board's counter also sees the few instructions that make the call.
    assert [row.value for row in hil(spec, qemu=True, seconds=0.05).budget] == pytest.approx(figures, abs=0.003)


@pytest.mark.slow
def test_a_limit_in_cycles_never_passes_on_instructions():
    require("qemu-system-arm")
    spec = SMALL | {"budget": {"clock_mhz": 1000.0}}
    m4, m33, m55 = (profile(spec, target=f"cortex-{core}") for core in ("m4", "m33", "m55"))
    assert m33.budget[0].value == pytest.approx(1.15 * m4.budget[0].value, rel=0.05) and "15%" in m33.basis["cycles"]
    assert not m55.passed and m55.budget[0].result == "FAILED: not checked"


@pytest.mark.slow
def test_the_command(barkforge, tmp_path):
    (tmp_path / "tight.toml").write_text('preset = "bank"\n[bank]\nbands = 4\ntaps = 64\n[budget]\nmips = 1\n')
    text = barkforge("profile", "tight.toml", "--functions", status=1).stdout
    assert all(word in text for word in ("FAILED", "measured on an emulated Cortex-M4", "estimated", "analysis_run"))
    result = json.loads(barkforge("profile", "tight.toml", "--frames", 37, "--json", status=1).stdout)
    assert result["frames"] == 37 and [row["key"] for row in result["budget"] if not row["passed"]] == ["mips"]


def test_what_cannot_be_profiled_is_refused():
    with pytest.raises(UserError, match="names no core"):
        profile(SMALL, target="portable")
    with pytest.raises(UserError, match="frames must be"):
        profile(SMALL, frames=0)
    with pytest.raises(UserError, match="no samples"):
        profile(SMALL, samples=noise(0))


def test_the_emulator_takes_any_length():
    samples = noise(2 * LONGEST_CALL + 5)
    with open_engine(SMALL, "emulator") as emulator:
        assert np.array_equal(emulator.process(samples), open_engine(SMALL, "sim").process(samples))


@pytest.mark.parametrize(
    ("planted", "message"),
    [
        ("out[frames] = 1;", "wrote outside the output"),
        ("((volatile char *)(state + 1))[2] = 1;", "wrote outside the state"),
        ('__asm__ volatile("ldrd r2, r3, [%0]" : : "r"(in) : "r2", "r3");', "unaligned .* at unit_process"),
    ],
)
def test_the_emulator_catches_what_would_corrupt_or_fault(planted, message):
    design = load(SMALL)
    sources = library(design, M4)
    start = "unit_sample *out, size_t frames)\n{"
    sources["unit.c"] = sources["unit.c"].replace(start, start + planted)
    with EmulatorEngine(design, M4, sources=sources) as engine, pytest.raises(MachineFault, match=message):
        for _ in range(2):
            engine.process(noise(10))
