"""Each integer function of `wavelet-ica` against its float twin, on the arguments that it gets in a real run."""

import inspect
import itertools
import math
import re
from collections import defaultdict
from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from barkforge.api import load, open_engine
from barkforge.core.language.records import View, fields, is_record, shape_of
from barkforge.designer.wavelet.state import Separation
from barkforge.simulator.runtime.translate import Module
from barkforge.simulator.wavelet import bands_fixed, bands_reference, rules_fixed, rules_reference
from barkforge.simulator.wavelet.model import float_plan
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.wavelet_ica_measures import mixture

SPECS = [
    {"preset": "wavelet-ica", "wavelet": {"leaf_depths": [4, 4, 3, 3, 3, 2, 2]}},
    {"preset": "paper-wavelet-ica", "wavelet": {"depth": 2}, "ica": {"channels": 3, "score": "tanh"}},
]
TWINS = {
    name: (vars(fixed)[name], twin)
    for fixed, floats in ((bands_fixed, bands_reference), (rules_fixed, rules_reference))
    for name, twin in vars(floats).items()
    if inspect.isfunction(twin) and twin.__module__ == floats.__name__ and name != "run"
}
RESULTS_IN_Q15 = ("diffuseness", "evenness", "track_white", "leak")
LEAST = {"forms": 1 << 15, "weights": 1 << 15} | dict.fromkeys(
    ("level", "spread", "flutter", "quiet_level", "quiet_spread"), 40
)
"""The error allowed besides 3% of the change, if not 2: two LSB of a row, or a step's share of the logarithm's."""
SET_AFRESH = ("white", "white_cut")


def zeros(count):
    return np.zeros(count, object)


def made(kind, shape, sizes):
    """A record or an array as plain objects."""
    if isinstance(kind, View):
        array = zeros(shape[0])
        for index in range(shape[0]):
            array[index] = made(kind.element, shape[1:], sizes)
        return array
    if not is_record(kind):
        return 0
    members = fields(kind).items()
    return SimpleNamespace(**{name: made(each.type, shape_of(each.member, sizes), sizes) for name, each in members})


def in_python(functions, mode):
    """Their module's names, and each one's name there."""
    module = Module()
    own = [module.add(function, mode) for function in functions]
    names = module.foreign | dict.fromkeys(module.locals, zeros)
    exec("\n".join(module.texts), names)
    return names, own


def flat(value, path=""):
    """The numbers in a value, by member."""
    if isinstance(value, SimpleNamespace):
        return [item for name, each in vars(value).items() for item in flat(each, name)]
    return [item for each in value for item in flat(each, path)] if isinstance(value, np.ndarray) else [(path, value)]


@cache
def calls():
    """By function: the float form's constants, and the arguments before a call, after it, and its result."""
    found = defaultdict(list)
    for spec in SPECS:
        design, taken = load(spec), []
        sounds = np.column_stack([Sources(8000).sound("speech", 40000, index) for index in range(design.inputs)])
        samples = sum(mixture(design, sounds, 1, noise, 6, -26).samples for noise in ("white", "narrow-band"))
        engine = open_engine(design, "sim")
        engine.process(samples[:36000])
        # Take the state over after the slow estimates have settled, and go on in Python.
        sizes, signals = design.sizes(), engine.signals()
        sizes.input_stride, sizes.output_stride = 64, 64
        state = made(Separation, (), sizes)
        for leaf in (leaf for leaf in design.leaves() if leaf.signal.stage == "separation"):
            owners = list(state.bands) if leaf.path[0] == "bands" else [state]
            for owner, values in zip(owners, np.split(signals[leaf.signal.name], len(owners)), strict=True):
                old = getattr(owner, leaf.path[-1])
                new = values.astype(object).reshape(len(old), -1) if leaf.path[-1] == "forms" else values.astype(object)
                setattr(owner, leaf.path[-1], new if isinstance(old, np.ndarray) else new[0])
        engine.tap = lambda stage, output, taken=taken: taken.append(deepcopy(output)) or output
        engine.process(samples[36000:])
        floats = SimpleNamespace(**vars(sizes) | dict(float_plan(design, 64)) | {"output_stride": 64})
        names, own = in_python([fixed for fixed, _ in TWINS.values()], "int")
        for name, key in zip(TWINS, own, strict=True):
            names[key] = recording(names[key], floats, found[name])
        at, step = 0, names[own[list(TWINS).index("step")]]
        for count, index in enumerate(taken[0].bands.tolist()):
            x, size = zeros((design.inputs, 64)), design.tree.leaves[index].size
            x[:, :size], at = taken[0].values[:, at : at + size].astype(object), at + size
            state.bypassed = count > 100
            state.varied *= count < 150
            step(sizes, state, index, x.ravel(), zeros(design.inputs * 64))
        if design.plan.joint:
            # Two uniform sources, which fill the floor.
            state.settling, state.white[:], state.floor_level = 0, 0, state.signal_level
            for raw in np.random.default_rng(0).uniform(-2000, 2000, (100, 2, 64)):
                x = ([[1, 0.6], [-0.5, 1]] @ raw).astype(int).astype(object).ravel()
                names[own[list(TWINS).index("cumulant_step")]](sizes, state, x)
    return found


def recording(function, floats, log):
    """Logs the first few calls, and every fifth of the next."""
    counter = itertools.count()

    def recorded(sizes, *arguments):
        before = deepcopy(arguments) if (call := next(counter)) < 8 or (call % 5 == 0 and call < 200) else None
        result = function(sizes, *arguments)
        if before:
            log.append((floats, before, deepcopy(arguments), result))
        return result

    return recorded


def errors(name):
    """For each call and each member that either form changed: their distance, as a share of what is allowed."""
    fixed, twin = TWINS[name]
    names, (own,) = in_python([twin], "float")
    wanted_names, found = inspect.signature(twin).parameters, defaultdict(list)
    for sizes, before, after, result in calls()[name]:
        arguments, kept = [], []
        for parameter, start, end, value in zip(
            inspect.signature(fixed).parameters, before, after, deepcopy(before), strict=True
        ):
            if parameter in wanted_names:
                arguments.append(value)
                kept.append((parameter, start, end, value))
            elif scaled := re.search(r"_q(\d+)$", parameter):
                arguments.append(value / 2 ** int(scaled[1]))
        wanted = names[own](sizes, *arguments)
        members = defaultdict(list)
        if name in RESULTS_IN_Q15:
            wanted = rules_fixed.NO_EVIDENCE if math.isnan(wanted) else wanted * 0x8000
        if result is not None:
            members["result"].append((0, result, wanted))
        for parameter, *values in kept:
            for (member, start), (_, got), (_, exact) in zip(*(flat(each, parameter) for each in values), strict=True):
                members[member].append((start, got, exact))
        for member, rows in members.items():
            start, got, exact = np.array(rows, float).T
            if change := max(np.abs(got - start).max(), np.abs(exact - start).max()):
                change = np.abs(exact).max() if member in SET_AFRESH else change
                # While the noise settles, a level takes its logarithm's error whole.
                least = 560 if member in ("level", "quiet_level") and after[0].settling else LEAST.get(member, 2)
                found[member].append(np.abs(got - exact).max() / (0.03 * change + least))
    return found


@pytest.mark.parametrize("name", TWINS)
def test_it_follows_its_twin(name):
    """A call that falls on one of the rules' thresholds may go either way."""
    found = errors(name)
    assert found
    assert not {member: worst for member, each in found.items() if (worst := np.quantile(each, 0.9)) > 1}


@pytest.mark.parametrize(
    ("name", "constant", "value"), [("smooth", "WEIGHT", 9 << 25), ("joint_step", "_MOMENT", 1.1 * 2**40)]
)
def test_a_slip_of_a_tenth_is_caught(monkeypatch, name, constant, value):
    assert calls()
    monkeypatch.setattr(rules_reference, constant, value)
    assert max(np.quantile(each, 0.9) for each in errors(name).values()) > 1


@pytest.mark.parametrize(("level", "share"), [(0, 1), (10**9, 0.5)])
def test_uneven_noise_counts_unless_an_output_is_clean(level, share):
    sizes = load("wavelet-ica").sizes()
    for function, mode, unit in zip(TWINS["evenness"], ("int", "float"), (0x8000, 1), strict=True):
        names, (own,) = in_python([function], mode)
        state = made(Separation, (), sizes)
        state.forms[0][0] = state.forms[1][1] = 1 << 28
        state.varied = 1
        state.white[:2], state.output_levels[1] = (16000, 1500), level
        assert names[own](sizes, state) == share * unit
