"""What users stored with each format version opens whole, and gives the same bits until its rule improves."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from barkforge.api import load, open_engine

SPECS = sorted((Path(__file__).parents[1] / "stored").glob("*/*.toml"))
IMPROVED = {"1-aec", "1-bss", "1-wavelet"}
"""Designs whose rule has improved since, so that they give other bits."""


def output_crc(engine):
    """The input is made of integers alone, so that no library's version can change it."""
    frame = np.arange(6000, dtype=np.int64)
    first, second = (frame * frame * 7919 % 4001 - 2000) * (frame // 500 % 3), frame * frame * 104729 % 3001 - 1500
    samples = np.stack([first + second, second - first // 4], axis=1)[:, : engine.design.inputs]
    return zlib.crc32(engine.process(samples).astype("<i4").tobytes())


def label(spec):
    return f"{spec.parent.name}-{spec.stem}"


@pytest.mark.parametrize("spec", [spec for spec in SPECS if label(spec) in IMPROVED], ids=label)
def test_a_stored_design_moves_to_the_new_rule_and_its_weights_restore_whole(spec):
    design, weights = load(spec.with_suffix(".design.json")), spec.with_suffix(".weights").read_bytes()
    assert load(spec).name == design.name
    sim, c = open_engine(design, "sim"), open_engine(design, "c")
    from_init = output_crc(sim)
    for engine in (sim, c):
        engine.reset()
        engine.restore(weights)
    # The separator's are converted for its new rule.
    assert sim.save() == c.save() and (c.save() == weights) == (spec.stem != "bss")
    assert output_crc(sim) == output_crc(c) != from_init


def test_the_first_releases_separator_keeps_its_bank_under_the_wiener_rule(caplog):
    design = load(SPECS[0].with_name("bss.design.json"))
    assert (design.summary()["rule"], len(design.bank.bands), design.latency) == ("wiener", 3, 31)
    assert "moves to today's code for bank, bss" in caplog.text


def test_equal_bands_of_the_first_release_stay_direct_with_their_lead():
    design = load(SPECS[0].with_name("uniform.design.json"))
    assert (design.summary()["structure"], design.bank.input_delays, design.latency) == ("direct", (32, 0), 127)


@pytest.mark.parametrize("kind", ["sim", "c"])
@pytest.mark.parametrize("spec", [spec for spec in SPECS if label(spec) not in IMPROVED], ids=label)
def test_a_stored_design_and_its_weights_give_the_same_bits(spec, kind):
    then = json.loads(spec.with_name("outputs.json").read_bytes())[spec.stem]
    design = load(spec.with_suffix(".design.json"))
    assert load(spec).name == design.name
    engine = open_engine(design, kind)
    assert output_crc(engine) == then["from_init"]
    if "restored" in then:
        engine.reset()
        engine.restore(spec.with_suffix(".weights").read_bytes())
        assert output_crc(engine) == then["restored"] != then["from_init"]
