"""A Design's numbers reach the numba models as data."""

import pytest
from numba.core import event

from barkforge.api import load, open_engine
from barkforge.validation.scenes.stress import stress_signal


def run(spec):
    design = load(spec)
    for kind in ("sim", "float"):
        open_engine(design, kind).process(stress_signal(design)[:2000])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("bank", {"bank": {"bands": 3, "taps": 51}}),
        ("anc", {"bank": {"bands": 4}, "anc": {"tail_ms": 200, "reference_delay_ms": 3}}),
        ("paper-anc", {"bank": {"bands": 4}, "anc": {"tail_ms": 200}}),
        ("paper-bss", {"bank": {"bands": 5}, "bss": {"tail_ms": 20, "rule": "paper"}}),
        ("wavelet-ica", {"wavelet": {"depth": 3}, "ica": {"channels": 3}}),
    ],
)
def test_a_new_spec_with_the_same_rules_compiles_nothing(preset, changes):
    run(preset)
    run("paper-bank")
    # numba takes this lock to compile a function, and also to load it from its cache.
    with event.install_recorder("numba:compiler_lock") as recorder:
        run({"preset": preset, "sample_rate": 11025, "precision": {"profile": "high"}} | changes)
    assert not recorder.buffer
