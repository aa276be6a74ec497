"""The test firmware on QEMU's boards, over their UARTs."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from programs import require

from barkforge.api import UserError, hil, load, open_engine
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.boards import BOARDS
from barkforge.hil.board.engine import BoardEngine
from barkforge.hil.emulators.engine import EmulatorEngine
from barkforge.hil.emulators.machine import MachineFault
from barkforge.hil.project import build_firmware, shipped_files
from barkforge.validation.scenes.stress import stress_signal
from barkforge.validation.verify.board import BoardCheck
from barkforge.validation.verify.compare import with_controls

EXAMPLE = Path(__file__).parents[2] / "examples" / "pytest_suite"
slow = pytest.mark.slow


def noise(design, frames):
    """With a part that the channels share."""
    rng = np.random.default_rng(6)
    return rng.integers(-3000, 3000, (frames, 1)) + rng.integers(-500, 500, (frames, design.inputs))


def assert_exact_over_the_uart(preset, target, cc=None, cflags=""):
    require(BOARDS[target].program, *filter(None, [cc]))
    design = load(preset)
    samples = np.concatenate([noise(design, 768), stress_signal(design)[::8][:768]])
    with open_engine(design, "board", target=target, qemu=True, cc=cc, cflags=cflags) as board:
        run = BoardCheck(board, 100).run(preset, with_controls(samples, design.exercise()))
        assert board.selftest_passed
    assert (run.mismatch, run.frames) == (None, len(samples))


@pytest.mark.parametrize("target", [pytest.param(name, marks=() if name == "cortex-m4" else slow) for name in BOARDS])
def test_anc_on_every_core(barkforge, target):
    require(BOARDS[target].program)
    result = json.loads(barkforge("hil", "anc", "--qemu", "--target", target, "--seconds", 0.25, "--json").stdout)
    assert result["selftest_passed"] and result["time_unit"] == "instructions"
    assert result["runs"][0]["frames"] == 4000
    assert [run["mismatch"] for run in result["runs"]] == [None, None]


@slow
@pytest.mark.parametrize("compiler", ["zig", "gcc"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
@pytest.mark.parametrize("preset", ["bank", "anc", "bss", "wavelet-ica"])
def test_every_pipeline_by_both_compilers(preset, target, compiler):
    assert_exact_over_the_uart(preset, target, TARGETS[target].gcc if compiler == "gcc" else None)


@slow
@pytest.mark.parametrize(
    ("target", "cflags"),
    [
        ("cortex-m4", "-mfloat-abi=hard"),
        ("cortex-m4", "-mfloat-abi=softfp -Os"),
        ("cortex-m33", "-mcpu=cortex-m33+nodsp"),
        ("cortex-m55", "-mfloat-abi=softfp"),
        ("cortex-m55", "-mfloat-abi=soft -O0"),
    ],
)
def test_either_float_abi_and_no_dsp_extension(target, cflags):
    warnings = "-Wall -Wextra -Wconversion -pedantic -Werror"
    assert_exact_over_the_uart("anc", target, "arm-none-eabi-gcc", f"{cflags} {warnings}")


@slow
@pytest.mark.parametrize("target", ["cortex-m55", "rv32imc"])
def test_link_time_optimisation_keeps_the_start_up_code_and_the_runtime(target):
    assert_exact_over_the_uart({"preset": "bank", "bank": {"bands": 4, "taps": 96}}, target, cflags="-flto")


def test_24_bit_samples_cross_the_line():
    assert_exact_over_the_uart({"preset": "paper-bank", "precision": {"profile": "high"}}, "cortex-m4")


@pytest.mark.parametrize("target", [pytest.param(name, marks=() if name == "rv32imc" else slow) for name in BOARDS])
def test_the_boards_counter_agrees_with_the_emulators(target):
    """The board's figure also holds the few instructions that make the call, and at times SysTick's interrupt."""
    require(BOARDS[target].program)
    design = load("paper-bank")
    with (
        open_engine(design, "board", target=target, qemu=True) as board,
        EmulatorEngine(design, TARGETS[target], counting=True) as emulator,
    ):
        for block in np.split(noise(design, 400), [1, 17, 145]):
            board.process(block)
            assert 0 <= board.call_time - emulator.measure(block).instructions <= 20


@slow
def test_the_counter_outlasts_systick():
    require("qemu-system-arm")
    design, target = load("bank"), TARGETS["cortex-m0plus"]
    samples = noise(design, 4096)
    with (
        BoardEngine.in_qemu(design, BOARDS[target.name], build_firmware(design, target, frames=4096)) as board,
        EmulatorEngine(design, target, counting=True) as emulator,
    ):
        board.process(samples)
        assert board.call_time * BOARDS[target.name].ticks_per_1000_instructions > 1000 << 24
        assert board.call_time == pytest.approx(emulator.measure(samples).instructions, abs=50)


def test_weights_and_signals_go_both_ways():
    require("qemu-system-arm")
    design = load({"preset": "anc", "anc": {"tail_ms": 16}})
    samples = noise(design, 1500)
    with open_engine(design, "sim") as sim, open_engine(design, "board", qemu=True) as board:
        sim.process(samples)
        board.set_signals(sim.signals())
        weights = board.save()
        assert weights == sim.save()
        with pytest.raises(UserError, match="damaged"):
            board.restore(weights[:-1])
        for engine in (sim, board):
            engine.reset()
            engine.restore(weights + b"\xff" * 3)
        assert np.array_equal(board.process(samples[:600]), sim.process(samples[:600]))
        assert {name: values.tolist() for name, values in board.signals().items()} == {
            name: values.tolist() for name, values in sim.signals().items()
        }


def test_a_crash_is_not_taken_for_a_link_fault():
    require("qemu-system-arm")
    design, target = load("paper-bank"), TARGETS["cortex-m4"]
    sources = shipped_files(design, target)
    flush = "void paper_bank_flush(paper_bank_state *state)\n{"
    sources["paper_bank.c"] = sources["paper_bank.c"].replace(flush, flush + "__builtin_trap();")
    firmware = build_firmware(design, target, sources=sources)
    with pytest.raises(MachineFault), BoardEngine.in_qemu(design, BOARDS[target.name], firmware) as board:
        board.flush()


def emulators_of(process):
    try:
        return [child for child in process.children() if "-kernel" in child.cmdline()]
    except psutil.NoSuchProcess:  # a compiler has just finished
        time.sleep(0.05)
        return emulators_of(process)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("blow", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=slow)])
def test_no_emulator_outlives_the_command(blow):
    require("qemu-system-arm")
    command = [sys.executable, "-m", "barkforge.cli", "hil", "paper-bank", "--qemu", "--seconds", "10"]
    # A shell starts its background jobs with SIGINT ignored, which children would inherit.
    with psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not emulators_of(process):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        time.sleep(0.5)
        children = process.children()
        process.send_signal(blow)
        assert "Traceback" not in process.stderr.read()
    deadline = time.monotonic() + 10
    while not all(map(has_ended, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_exceeded_budget_fails_in_qemu_and_leaves_no_process():
    require("qemu-system-arm")
    result = hil({"preset": "paper-bank", "budget": {"mips": 1}}, qemu=True, seconds=0.05)
    assert not result.passed and not any(run.mismatch for run in result.runs)
    assert [(row.key, row.passed) for row in result.budget] == [("mips", False)]
    assert not emulators_of(psutil.Process())


@slow
@pytest.mark.parametrize("engines", [("sim", "c", "emulator"), ("qemu",)])
def test_the_example_suite_runs_through_the_plugin(engines):
    if "qemu" in engines:
        require("qemu-system-arm")
    options = [f"--barkforge-engine={engine}" for engine in engines]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", EXAMPLE, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert f" {2 * len(engines)} passed" in done.stdout and done.returncode == 0, done.stdout
