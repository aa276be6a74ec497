"""Cortex-A53, Hexagon and the ESP32: what they do not share with the microcontrollers that QEMU has boards for."""

import numpy as np
import pytest
from exactness import assert_exact
from programs import require

from barkforge.api import build, load, profile
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.compiler import Toolchain
from barkforge.core.errors import UserError
from barkforge.hil.emulators.choice import open_machine
from barkforge.hil.emulators.engine import EmulatorEngine
from barkforge.hil.emulators.image import link
from barkforge.hil.emulators.machine import MachineFault

slow = pytest.mark.slow
# Each has a loop of four instructions and then returns. Hexagon's has a duplex and an extended constant.
LOOPS = {
    "cortex-a53": r"1: add w1, w1, #3\n add w2, w2, w1\n subs w0, w0, #1\n b.ne 1b\n ret",
    "hexagon": r"1: { r0 = add(r0, #-1); r1 = add(r1, #1) }\n"
    r"{ p0 = cmp.eq(r0, ##0); if (!p0.new) jump:t 1b }\n jumpr r31",
}
FFT_BANKS = [
    {"scale": "uniform", "bands": 8},
    {"scale": "uniform", "bands": 32, "max_latency_ms": 20},
    {"scale": "uniform", "bands": 64, "max_latency_ms": 20},
    {"scale": "bark", "bands": 18, "max_band_hz": 500, "max_latency_ms": 12},
]
SMALL = {"preset": "paper-bank", "name": "unit", "bank": {"bands": 3, "taps": 24, "attenuation_db": 30}}


def alignment_check(core):
    """Hexagon's trap is a load into two registers, which the emulated code does not always get back. So there a fault
    starts the monitor again, and the call never ends."""
    return "-fsanitize=alignment -fsanitize-trap=alignment" + " -ftrap-function=_start" * (core == "hexagon")


@pytest.mark.parametrize("core", LOOPS)
def test_a_loop_of_known_length(core):
    require(*TARGETS[core].linux)
    source = rf'__asm__(".text\n .globl loop\n .type loop, @function\n .p2align 4\n loop: {LOOPS[core]}");'
    with open_machine(link({"loop.c": source}, TARGETS[core], ["loop"]), counting=True) as machine:
        assert [machine.measure("loop", turns).instructions for turns in (1, 500, 7)] == [5, 2001, 29]


@slow
@pytest.mark.parametrize("bank", FFT_BANKS, ids=lambda bank: str(bank["bands"]))
@pytest.mark.parametrize("core", LOOPS)
def test_the_fft_bank_is_the_simulators(core, bank):
    """Hexagon faults on an unaligned load and QEMU does not, so the compiler adds the check."""
    require(*TARGETS[core].linux)
    spec = {"preset": "anc", "bank": bank | {"structure": "fft", "attenuation_db": 40}}
    assert_exact(load(spec), "emulator", core, cflags=alignment_check(core))


@slow
def test_the_check_of_alignment_can_fail(monkeypatch):
    require(*TARGETS["hexagon"].linux)
    monkeypatch.setattr("barkforge.hil.emulators.machine.CALL_TIMEOUT_S", 1)
    source, checking = {"load.c": "int load(int *word) { return *word; }"}, Toolchain(None, alignment_check("hexagon"))
    with open_machine(link(source, TARGETS["hexagon"], ["load"], checking)) as machine:
        address = machine.allocate(16)
        assert machine.call("load", address) == 0
        with pytest.raises(MachineFault):
            machine.call("load", address + 2)


def test_an_arm_pc_gets_neon_whatever_the_target():
    design = load(SMALL)
    with EmulatorEngine(design, TARGETS["cortex-a53"], sources=library(design, TARGETS["cortex-m4"])) as engine:
        assert engine.kernels == "neon"


@slow
@pytest.mark.parametrize("preset", ["anc", "aec"])
def test_hexagons_kernels_halve_the_portable_c(preset):
    require(*TARGETS["hexagon"].linux)
    design, costs = load({"preset": preset, "name": "unit"}), {}
    samples = np.random.default_rng(0).integers(-5000, 5000, (2048, 2))
    for flags in ("", "-DUNIT_PORTABLE"):
        with EmulatorEngine(design, TARGETS["hexagon"], Toolchain(None, flags), counting=True) as engine:
            engine.process(samples[:1024])
            costs[engine.kernels] = engine.measure(samples[1024:]).instructions
    assert costs["hexagon"] <= costs["portable"] / 2


@slow
@pytest.mark.parametrize("core", [*LOOPS, "esp32"])
def test_build_proves_each_and_counts_what_is_real(core, tmp_path):
    target = TARGETS[core]
    require(*target.linux[:1], *[target.gcc] * (not target.zig_flags))
    report = build(SMALL, out=tmp_path, target=core, jobs=1).report
    (emulator,) = (subject for subject in report.verification.engines if subject.engine == "emulator")
    assert report.passed and not emulator.left_out and f"{target.kernels} kernels" in emulator.what
    if core == "esp32":
        assert "LX106" in emulator.what and report.cost is None and "LX106" in report.cost_left_out
        with pytest.raises(UserError, match="not its cost"):
            profile(SMALL, target=core)
    else:
        stages = report.cost.stages
        assert min(stages["analysis"].mean, stages["synthesis"].mean) > report.cost.instructions_per_sample.mean / 5
