"""Every set of kernels gives the simulator's bits, for any bank and any chunking."""

import numpy as np
import pytest
from exactness import assert_exact
from specs import random_bank, random_chunks, random_precision, seeds

from barkforge.api import load, open_engine
from barkforge.codegen.targets import TARGETS
from barkforge.hil.emulators.choice import why_not_emulated
from barkforge.hil.emulators.engine import EmulatorEngine
from barkforge.validation.scenes.stress import stress_signal

CORES = ["cortex-m4", "cortex-m55", "cortex-m3", "cortex-m0plus", "rv32imc", "cortex-a53", "hexagon", "esp32"]


def random_design(preset, seed, profile=None):
    rng = np.random.default_rng(seed)
    spec = {"preset": preset, "precision": random_precision(rng)} | random_bank(rng)
    if profile:
        spec["precision"] |= {"profile": profile, "weight_bits": 32}
    return load(spec), random_chunks(rng)


@pytest.mark.parametrize("seed", seeds(3, 24))
@pytest.mark.parametrize("preset", ["bank", "anc"])
def test_the_c_is_the_simulator(preset, seed):
    design, chunks = random_design(preset, seed)
    assert_exact(design, "c", ["portable", "cortex-m0plus", "rv32imc"][seed % 3], chunks=chunks)


@pytest.mark.parametrize("seed", seeds(1, 6))
@pytest.mark.parametrize("core", [pytest.param(core, marks=[pytest.mark.slow] * (core == "hexagon")) for core in CORES])
def test_the_machine_code_is_the_simulator(core, seed):
    if reason := why_not_emulated(TARGETS[core]):
        pytest.skip(reason)
    design, chunks = random_design(["bank", "anc"][seed % 2], 100 + 10 * CORES.index(core) + seed, "standard")
    assert_exact(design, "emulator", core, chunks=chunks)


@pytest.mark.slow
@pytest.mark.parametrize(("core", "seed"), [("cortex-m4", 300), ("cortex-m4", 301), ("cortex-m3", 302)])
def test_the_high_profile_is_the_simulator(core, seed):
    design, chunks = random_design("bank", seed, "high")
    assert_exact(design, "emulator", core, chunks=chunks)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper-bank", "anc", "denoise", "wavelet-ica"])
def test_the_high_profile_costs_at_most_two_and_a_half_times_the_standard(preset):
    costs = []
    for profile in ("standard", "high"):
        design = load({"preset": preset, "precision": {"profile": profile}})
        samples = np.random.default_rng(0).integers(-5000, 5000, (1024, design.inputs))
        with EmulatorEngine(design, TARGETS["cortex-m4"], counting=True) as engine:
            costs.append(engine.measure(samples << design.formats.sample_bits - 16).instructions)
    assert costs[1] <= 2.5 * costs[0]


@pytest.mark.parametrize("kind", ["sim", "float"])
@pytest.mark.parametrize("seed", range(3))
def test_the_models_do_not_depend_on_the_chunking(kind, seed):
    design, chunks = random_design("bank", seed)
    samples = stress_signal(design)
    whole, cut = open_engine(design, kind), open_engine(design, kind)
    pieces = np.split(samples, np.cumsum(chunks))
    assert np.allclose(np.concatenate([cut.process(piece) for piece in pieces]), whole.process(samples), 0, 1e-4)
    for name, values in whole.signals().items():
        assert np.allclose(cut.signals()[name], values, 0, 1e-4), name
