"""The designer picks a bank's structure by its cost on the target."""

import numpy as np
import pytest
from programs import require

from barkforge.api import design as facts
from barkforge.api import load, open_engine
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.compiler import ZIG
from barkforge.designer.lock import lock_text
from barkforge.hil.emulators.engine import EmulatorEngine

SHORT = {"scale": "uniform", "bands": 4, "max_latency_ms": 1.5, "attenuation_db": 44}
WIDE = {"scale": "uniform", "bands": 16, "max_latency_ms": 16, "attenuation_db": 50}
NOISE = np.random.default_rng(0).normal(0, 1000, (512, 1)).astype(np.int16)


def spec(bank, target):
    return {"preset": "bank", "target": target, "bank": bank}


def test_the_target_decides_where_it_is_close():
    assert facts(spec(SHORT, "cortex-m4"))["structure"] == "fft"
    summary = facts(spec(SHORT, "cortex-m55"))
    assert summary["structure"] == "direct"
    assert summary["estimated_direct_instructions"] < summary["estimated_fft_instructions"]


def test_a_stage_with_much_work_for_each_sample_prefers_the_fewer_samples():
    assert facts(spec(SHORT, "cortex-m55") | {"chain": ["gains", "agc"]})["structure"] == "fft"


def test_a_design_keeps_its_bits_for_another_target(tmp_path):
    design = load(spec(SHORT, "cortex-m55"))
    (tmp_path / "bank.design.json").write_text(lock_text(design))
    moved = load(spec(SHORT, "cortex-m4"), frozen_in=tmp_path)
    assert moved.hash == design.for_target("rv32imc").hash == design.hash
    assert np.array_equal(open_engine(moved, "sim").process(NOISE), open_engine(design, "sim").process(NOISE))


@pytest.mark.slow
@pytest.mark.parametrize(("bank", "core"), [(SHORT, "cortex-m55"), (SHORT, "cortex-m4"), (WIDE, "rv32imc")])
def test_the_estimates_are_what_the_emulator_counts(bank, core):
    require("qemu-system-arm")
    summary, counts = facts(spec(bank, core)), {}
    for structure in ("fft", "direct"):
        design = load(spec(bank | {"structure": structure}, core))
        with EmulatorEngine(design, TARGETS[core], ZIG, counting=True) as engine:
            counts[structure] = sum(engine.measure(block).instructions for block in np.split(NOISE, 4)) / len(NOISE)
        assert summary[f"estimated_{structure}_instructions"] == pytest.approx(counts[structure], rel=0.15)
    assert summary["structure"] == min(counts, key=counts.get)
