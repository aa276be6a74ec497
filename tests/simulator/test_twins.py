"""Each integer function against its float twin. A slip in the logic reaches the simulator and the C alike, so only this
can show it."""

import numpy as np
import pytest
from twins import Twins

from barkforge.api import load, open_engine
from barkforge.validation.scenes.hooks import synthetic_scene

MOST_SHARE = 0.2
"""Of a function's effect on a value, beyond rounding."""
IN_CALLERS = {"adapt", "filtered", "next_step", "sign_step", "demix", "moved_instant", "level_log2", "feature"}
"""These take or give values with an exponent or in a format that float lacks, so their callers stand for them."""
INTEGERS_ONLY = {"room", "step"}
"""Members that keep the weights in range. A new exponent also drops the pending step, which the weights then show."""
WIENER = {"preset": "bss", "bank": {"bands": 8, "max_band_hz": 1000}, "bss": {"tail_ms": 8}}
CASES = [
    ("anc", "anc"),
    ("paper-anc", "anc"),
    ("paper-bss", "bss"),
    ({"preset": "paper-bss", "bss": {"lag_zero": True, "tail_ms": 8}}, "bss"),
    (WIENER, "bss"),
    ("denoise", "suppress"),
    ("voice", "suppress"),
    ("voice", "agc"),
    ({"preset": "bank", "gains": {"max_gain_db": 6}}, "gains"),
]


def compared(spec, stage, planted=lambda twins: None):
    design = load(spec)
    samples, engine, twins = synthetic_scene(design, 4).samples, open_engine(design, "sim"), Twins(design, stage, 3)
    planted(twins)
    for start, end in ((0, 4000), (4000, 40000)):
        engine.process(samples[start:end])
        if stage == "gains":
            engine.set_gain(1, 100000 - end)
        state = engine.signals()
        if spec == "anc" and start:  # the same weights under another exponent, which the stage must take back
            state |= {"weights": state["weights"] >> 2, "fraction_bits": state["fraction_bits"] - 2}
            state["room"] *= 0
        twins.run(state, samples[end : end + 640])
    shares = {key: each.share for key, each in twins.differences.items()}
    return twins, {
        (function, value): round(float(share), 2)
        for (function, value), share in shares.items()
        if share > MOST_SHARE and function not in IN_CALLERS and value not in INTEGERS_ONLY
    }


@pytest.mark.slow
@pytest.mark.parametrize(("spec", "stage"), CASES, ids=lambda each: each if isinstance(each, str) else each["preset"])
def test_each_function_follows_its_twin(spec, stage):
    twins, apart = compared(spec, stage)
    assert not apart
    assert twins.reached - twins.covered <= twins.shared


@pytest.mark.slow
@pytest.mark.parametrize(("balance", "wanted"), [(0, 1), (0, -1), (1, 0), (-1, 0)])
def test_the_wiener_rule_changes_its_balance_as_its_twin(balance, wanted):
    design = load(WIENER)
    samples, engine, twins = synthetic_scene(design, 2).samples, open_engine(design, "sim"), Twins(design, "bss", 1)
    engine.process(samples[:16000])
    changes = {"balance": np.full(8, balance), "wanted_balance": np.array([wanted])}
    twins.run(engine.signals() | changes, samples[16000:16128])
    assert all(twins.differences["rebalance", value].share < 0.01 for value in ("weights", "powers", "crosses"))
    assert twins.differences["rebalance", "powers"].effect > 0


@pytest.mark.slow
def test_a_slip_in_the_wiener_rule_is_found():
    def slip(twins):
        twins.replace("close_hop", "common_re", "common_im")

    assert ("close_hop", "usual_common_re") in compared(WIENER, "bss", slip)[1]


@pytest.mark.slow
def test_a_slip_is_found_in_its_function():
    def slip(twins):
        twins.replace("fade", "energy_shift", "loudness_shift")

    assert ("fade", "input_energy") in compared("paper-bss", "bss", slip)[1]


@pytest.mark.slow
@pytest.mark.parametrize("packed", [False, True])
def test_align_follows_its_twin_with_and_without_a_drift(packed):
    design = load({"preset": "anc", "chain": ["align", "anc"], "align": {"max_delay_ms": 30, "packed": packed}})
    samples, engine, twins = synthetic_scene(design, 1).samples, open_engine(design, "sim"), Twins(design, "align", 3)
    engine.process(samples[:2000])
    for following in (0, 1):
        drift = {"following": following, "drift_q32": 400_000, "fraction_q24": 5_000_000, "delay": 200, "resting": 0}
        twins.run(engine.signals() | {key: np.array([value]) for key, value in drift.items()}, samples[2000:2640])
    assert {"prepare", "run", "listen"} <= {function for function, _ in twins.differences}
    assert not {key for key, each in twins.differences.items() if each.share > MOST_SHARE}
