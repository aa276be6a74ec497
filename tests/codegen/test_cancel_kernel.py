"""Helium's form of the canceller's work at one instant gives the simulator's bits, also on its rare paths."""

import numpy as np
import pytest
from exactness import assert_exact
from programs import require

from barkforge.api import load, open_engine
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.validation.verify.compare import CHUNKS, Comparison

SPECS = {
    "the preset": {"preset": "anc"},
    "segments and slack": {"preset": "aec", "microphones": 2, "references": 2, "anc": {"tail_ms": 200}},
    "unequal taps": {"preset": "anc", "references": 2, "anc": {"top_tail": 0.5, "low_band_hz": 1200}},
    "many lengths": {"preset": "anc", "anc": {"tail_ms": 200, "top_tail": 0.1}},
    "four taps": {"preset": "anc", "bank": {"bands": 4}, "anc": {"tail_ms": 1, "low_band_hz": 0}},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_it_is_the_simulator_on_hostile_input(name):
    require("qemu-system-arm")
    design = load(SPECS[name])
    assert f"{design.name}_cancel_helium.h" in library(design, TARGETS["cortex-m55"])
    assert_exact(design, "emulator", "cortex-m55")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_it_is_the_simulator_with_held_bands_and_any_exponents(seed):
    """Large weights make the errors saturate, and small ones leave them to the vectors. A quiet microphone gives the
    shortest shifts."""
    require("qemu-system-arm")
    design, rng = load("anc"), np.random.default_rng(seed)
    samples = (rng.normal(0, 1, (600, 2)) * [(20, 5000), (5000, 5000)][seed]).astype(np.int16)
    with open_engine(design, "sim") as sim, open_engine(design, "emulator", target="cortex-m55") as core:
        for bits in (4, 16, 18, 22, 29):
            sim.process(samples)
            state = sim.signals()
            state["weights"][:] = rng.integers(-(1 << bits), 1 << bits, len(state["weights"]))
            state["fraction_bits"][:] = rng.integers(21, 37, 16)
            state["regulariser"][:] = rng.integers(0, 2, 16) << rng.integers(20, 31, 16)
            state["anc_filters_held"][:] = rng.integers(0, 2, 16) * seed
            state["gain_q12"][:] = rng.integers(0, 4 << 12)
            sim.set_signals(state)
            core.set_signals(state)
            mismatch = Comparison(sim, core, CHUNKS).run([samples])
            assert mismatch is None, str(mismatch)
