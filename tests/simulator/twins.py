"""Calls each function of a stage's integer form and its float twin from the same state, and adds up how they differ.

The integer form runs in Python on a scene. Before a call, a float engine adopts the state and runs the twin on the same
arguments; after it, a second one adopts the result.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from barkforge.core.language.functions import reachable
from barkforge.designer.design import TICK
from barkforge.simulator.engines import open_float, open_sim
from barkforge.simulator.runtime.interpreted import IntegerPair, Span, _load
from barkforge.simulator.runtime.memory import attribute
from barkforge.simulator.runtime.program import StageProgram

_LATER = {round(1.45**power) + power for power in range(6, 30)}


@dataclass
class Difference:
    """Sums of squares: of the twin's effect, of the difference from it, and of rounding by two LSB."""

    effect: float = 0
    error: float = 0
    rounding: float = 0

    def add(self, effect, error, lsb=1.0):
        self.effect += np.sum(np.abs(effect) ** 2)
        self.error += np.sum(np.abs(error) ** 2)
        self.rounding += np.sum(np.broadcast_to(2 * lsb, np.shape(error))[np.asarray(error) != 0] ** 2)

    @property
    def share(self):
        """Of the effect, once rounding is allowed for."""
        return np.sqrt(max(self.error - self.rounding, 0) / max(self.effect, 1e-30))


def _resolution(name):
    """In LSB. The integer logarithm is right within 0.008 of an octave, and the power of two within 0.3%."""
    if name == "goal_q16":
        return 0.003 * 65536
    if name == "slope_q16":  # the way to that goal over a tick, rounded
        return 1 + _resolution("goal_q16") / TICK
    return 0.008 * 65536 if name.endswith("_log2") else 0.008 * 771 if name.endswith("_db_q8") else 1


def _with_exponents(signals):
    """The separator's covariances themselves, since rounding can move a bit between a mantissa and its exponent."""
    units = 2.0 ** signals.pop("exponents").reshape(-1, 1, 4)
    return signals | {name: (signals[name].reshape(-1, 4, 4) * units).ravel() for name in ("powers", "crosses")}


def _rows(memory):
    yield memory
    for inner in (*memory.members.values(), *([memory.elements] if hasattr(memory, "elements") else [])):
        yield from _rows(inner)


class Twins:
    def __init__(self, design, name, calls_each):
        self.design, self.name, self.most = design, name, calls_each
        self.fixed, self.twin, self.after = open_sim(design, native=False), open_float(design), open_float(design)
        stage, link = self.fixed.stages[name], self.fixed.stages[name].link
        settings = (link.stage, type(design.plans[name]), tuple(design.grid(link).settings()))
        stage._program, floats = StageProgram(*settings, False, None), StageProgram(*settings, True, None)
        self.constants = Span(self.twin.stages[name]._context.address, 1, floats._context)[0]
        self.differences, self.calls, self.reached, self.covered = defaultdict(Difference), Counter(), set(), set()
        self._depth = 0
        twins = {each.name: each for each in reachable(link.stage.float_functions.values())}
        own = self._program = stage._program
        self.shared = {function.__name__ for function, _ in floats._module.names} & {
            function.__name__ for function, _ in own._module.names if (function, "float") in floats._module.names
        }
        """Functions that both forms use."""
        self._plain = dict(own._interpreted)
        for (function, _), key in own._module.names.items():
            twin = twins.get(function.__name__)
            same = twin and twin.function is not function and (twin.function, "float") in floats._module.names
            names = function.__code__.co_varnames[: function.__code__.co_argcount]
            wanted = [each.arg for each in twin.node.args.args] if same else None
            other = floats._interpreted[floats._module.names[twin.function, "float"]] if same else None
            usable = same and set(wanted) <= set(names)
            own._interpreted[key] = self._watched(
                own._interpreted[key], function.__name__, names, usable and other, wanted
            )
        pairs = zip(_rows(stage.memory), _rows(self.twin.stages[name].memory), strict=True)
        self._places = [(a.slots.ctypes.data, a.slots.nbytes, b) for a, b in pairs if a.slots.flags.c_contiguous]

    def replace(self, function, old, new):
        """Plants a slip: one name in place of another."""
        for key, plain in self._plain.items():
            if key.rpartition("_")[0] == function:
                names = tuple(new if name == old else name for name in plain.__code__.co_names)
                plain.__code__ = plain.__code__.replace(co_names=names)

    def run(self, state, samples):
        self.after.adopt(state)
        base, self._lsb = self._own(self.after), {}
        for key in base:
            self.after.adopt(state | {key: state[key] + 1})
            self._lsb[key] = np.abs(self._own(self.after)[key] - base[key]) * _resolution(key)
        self.calls.clear()
        self.fixed.set_signals(state)
        self.fixed.process(samples)

    def _watched(self, function, name, names, twin, wanted):
        def watched(constants, *arguments):
            self.reached.add(name)
            self.covered |= {name} if self._depth else set()
            self.calls[name] += 1
            if not twin or not self._due(self.calls[name]):
                return function(constants, *arguments)
            self.twin.adopt(self.fixed.signals())
            before, given = self._own(self.twin), dict(zip(names, arguments, strict=True))
            copies = {key: self._as_float(given[key]) for key in wanted}
            expected, state = twin(self.constants, *copies.values()), self._own(self.twin)
            self._depth += 1
            result = function(constants, *arguments)
            self._depth -= 1
            self.covered.add(name)
            self.after.adopt(self.fixed.signals())
            for key, got in self._own(self.after).items():
                # These come from a power of two, so they are only as fine as a logarithm.
                lsb = self._lsb[key] + (key in ("regulariser", "shares")) * 0.003 * np.abs(got)
                self.differences[name, key].add(state[key] - before[key], got - state[key], lsb)
            if result is not None and expected is not None:
                self.differences[name, "result"].add(expected, complex(result.real, result.imag) - expected)
            return result

        return watched

    def _due(self, call):
        """The first few, and then ever more seldom, at every phase."""
        return call <= self.most or call in _LATER

    def _own(self, engine):
        signals = engine.signals()
        own = {each.name: signals[each.name] for each in self.design.signals() if each.stage == self.name}
        return _with_exponents(own) if "crosses" in own else own

    def _as_float(self, value):
        if isinstance(value, IntegerPair):
            return complex(*value)
        if isinstance(value, int):
            return value
        address = value.address if isinstance(value, Span) else value._address
        for start, size, memory in self._places:
            if (
                start <= address < start + size
                and (value.element if isinstance(value, Span) else value._layout).size == memory.layout.size
            ):
                at = memory.address() + address - start
                return Span(at, value.length, memory.layout) if isinstance(value, Span) else _load(at, memory.layout)
        return _copied(value)


class _Line:
    def __init__(self, values, start=0):
        self.values, self.start = values, start

    def __len__(self):
        return len(self.values) - self.start

    def __getitem__(self, index):
        return (
            _Line(self.values, self.start + (index.start or 0))
            if isinstance(index, slice)
            else self.values[self.start + index]
        )

    def __setitem__(self, index, value):
        self.values[self.start + index] = value


def _copied(value):
    """A port, a local array or constants, as Python's own objects."""
    if isinstance(value, Span):
        return _Line([_copied(value[index]) for index in range(len(value))])
    if hasattr(value, "_address"):
        return SimpleNamespace(
            **{attribute(name): _copied(getattr(value, attribute(name))) for name, *_ in value._layout.members}
        )
    return complex(*value) if isinstance(value, IntegerPair) else value
