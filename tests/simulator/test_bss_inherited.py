"""Weights of the rule `weighted` under `wiener`. The paper's rule saves the same network, and stands in for it."""

import numpy as np
import pytest

from barkforge.api import UserError, load, open_engine
from barkforge.designer.weights import pack, saved_signals, saved_size
from barkforge.validation.audio.files import to_samples
from barkforge.validation.scenes import bss
from barkforge.validation.scenes.bss import separate, signed_sir_db
from barkforge.validation.scenes.sources import Sources

RATE = 16000
SPEC = {"preset": "paper-bss", "bss": {"rule": "weighted", "tail_ms": 32, "lag_zero": True, "step": 4}}
DESIGN = load(SPEC)
IMAGES = bss.scene(DESIGN, Sources(RATE), 8).truth["images"]


def network(images, kind="sim"):
    engine = open_engine(DESIGN.former(), kind)
    engine.process(np.tile(to_samples(images.sum(axis=0), DESIGN), (3, 1)))
    return engine


@pytest.mark.parametrize(("gains", "swapped"), [((1, 1), 0), ((1, 0.2), 0), ((0.2, 1), 1)], ids=str)
def test_they_separate_at_once_in_the_same_order_and_then_learn_on(gains, swapped):
    images, engine = IMAGES * gains, open_engine(DESIGN, "sim")
    old = network(images)
    old.set_signals({"swapped": old.signals()["swapped"] ^ swapped})
    engine.process(to_samples(images[:, : 2 * RATE, ::-1].sum(axis=0), DESIGN))
    engine.restore(old.save())
    assert engine.signals()["inherited"].all()
    then, first = (signed_sir_db(separate(each, images[:, : 2 * RATE]).parts) for each in (old, engine))
    assert np.sign(then) * first > 12
    engine.process(to_samples(images.sum(axis=0), DESIGN))
    assert np.sign(then) * signed_sir_db(separate(engine, images[:, : 2 * RATE]).parts) > 15
    assert not engine.signals()["inherited"].any()


@pytest.mark.slow
def test_the_float_form_takes_its_own():
    old, engine = network(IMAGES, "float"), open_engine(DESIGN, "float")
    engine.restore(old.save())
    then, first = (signed_sir_db(separate(each, IMAGES[:, : 2 * RATE]).parts) for each in (old, engine))
    assert np.sign(then) * first > 12


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["standard", "high"])
def test_any_values_give_the_same_bits_in_c_and_damage_is_refused(profile):
    design, rng = load(SPEC | {"precision": {"profile": profile}}), np.random.default_rng(0)
    values = {each.name: rng.choice([*each.limits, 0], each.size) for each in saved_signals(design.former())}
    data, results = pack(design.former(), values, exact=True), []
    for engine in (open_engine(design, "sim", checked=True), open_engine(design, "c")):
        fresh = engine.save()
        for damaged in (data[:-1], data[:20] + bytes([data[20] ^ 1]) + data[21:]):
            with pytest.raises(UserError, match="damaged"):
                engine.restore(damaged)
        assert engine.save() == fresh
        engine.restore(data + bytes(100))
        results.append((engine.save(), engine.process(to_samples(IMAGES[0, :4000], design)).tobytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize("keys", [{"tail_ms": 1000, "tail_slope": 0}, {"tail_ms": 1000, "tail_slope": 2}], ids=str)
def test_the_longest_tails_open_and_fit_the_buffer_for_saved_weights(keys):
    design = load(
        {"preset": "bss", "bank": {"bands": 4, "scale": "uniform", "taps": 32}, "bss": {"rule": "weighted", **keys}}
    )
    assert saved_size(design) >= saved_size(design.former())
