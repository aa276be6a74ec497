"""Every set of the FFT bank's kernels gives the simulator's bits, for any size, word length and chunking."""

import numpy as np
import pytest
from exactness import assert_exact
from programs import require
from specs import random_chunks, random_fft_bank, random_precision, seeds

from barkforge.api import load, open_engine

CORES = ["cortex-m4", "cortex-m55", "cortex-m3", "cortex-m0plus", "rv32imc"]


def random_design(preset, seed, precision=None):
    rng = np.random.default_rng(seed)
    design = load({"preset": preset, "precision": precision or random_precision(rng)} | random_fft_bank(rng))
    return design, random_chunks(rng)


@pytest.mark.parametrize("seed", seeds(4, 12))
def test_the_c_is_the_simulator(seed):
    design, chunks = random_design("bss" if seed == 11 else "bank", seed)
    assert_exact(design, "c", ["portable", "rv32imc"][seed % 2], chunks=chunks)


@pytest.mark.parametrize("seed", seeds(1, 3))
@pytest.mark.parametrize("core", CORES)
def test_the_machine_code_is_the_simulator(core, seed):
    if core == "cortex-m55":
        require("qemu-system-arm")
    design, chunks = random_design("bank", 200 + 10 * CORES.index(core) + seed, {"headroom_bits": seed})
    assert_exact(design, "emulator", core, chunks=chunks)


@pytest.mark.slow
@pytest.mark.parametrize("core", [*CORES[2:], "cortex-a53", "hexagon"])
def test_the_references_go_through_their_own_window(core):
    if core == "hexagon":
        require("qemu-hexagon-static")
    design = load({"preset": "anc", "anc": {"tail_ms": 1}})
    samples = np.random.default_rng(0).integers(-32768, 32768, (600, 2)).astype(np.int16)
    assert design.bank.reference_analysis
    assert_exact(design, "emulator", core, samples)


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES[:3])
def test_the_high_profile_is_the_simulator(core):
    require("qemu-system-arm")
    assert_exact(load({"preset": "anc", "precision": {"profile": "high"}}), "emulator", core)


@pytest.mark.parametrize("core", [pytest.param(core, marks=pytest.mark.slow) for core in CORES[2:]])
def test_the_short_sums_of_a_quiet_reference_hold_with_the_largest_weights(core):
    """A tone in the middle of a band rises through the energy at which the kernels change their sums."""
    design = load({"preset": "anc", "anc": {"tail_ms": 1}})
    time = np.arange(6000)
    tone = (time * 4 * np.sin(2 * np.pi * 250 / 16000 * time)).astype(np.int16)
    weights = open_engine(design, "sim").signals()["weights"]
    turning = np.exp(1j * (np.pi / 4 - 2 * np.pi * 250 / 16000 * design.bank.decimation * np.arange(len(weights) // 2)))
    weights[:] = np.where(turning.view(np.float64) < 0, -(2**31), 2**31 - 1)
    outs = []
    for engine in (open_engine(design, "sim"), open_engine(design, "emulator", target=core)):
        with engine:
            engine.control("freeze", 1)
            engine.set_signals({"weights": weights, "fraction_bits": np.full(16, 36)})
            outs.append(engine.process(np.stack([tone, tone], axis=1)))
    assert np.array_equal(*outs)
