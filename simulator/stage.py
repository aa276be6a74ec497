"""A stage in a simulated chain: its memory, and its functions called on blocks of many runs."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..core.engine import Array
from ..core.errors import UserError
from ..core.language.functions import definition, is_built_in
from ..core.language.records import Constants, Sizes
from ..designer.chain import ChainDesign
from ..designer.stage import Stage
from ..designer.wiring import Link
from .runtime.interpreted import Fault
from .runtime.memory import Memory, Mode, layout_of
from .runtime.program import DRIVEN, RUNS, TICKS, program_of


class StageFault(UserError):
    """The checked mode has found a value that the C could not hold."""


class Port(NamedTuple):
    """Records for each run. The stage gets `length` of them, from number `first` of each run's `stride`."""

    memory: Memory
    stride: int
    first: int
    length: int


class StageRunner:
    """`instances` of a stage with these constants. `checks` names the precision profile to check widths in."""

    def __init__(
        self,
        stage: Stage,
        plan: Constants,
        settings: Mapping[str, int],
        instances: int = 1,
        *,
        exact: bool,
        checks: str | None = None,
        native: bool = True,
    ) -> None:
        self.sizes, self._instances, self._native = Sizes(**dict(plan), **settings), instances, native
        switches = tuple((name, value) for name, value in plan if isinstance(value, bool))
        self._program = program_of(stage, type(plan), tuple(settings), not exact, checks, switches)
        self._context = self._program.context(self.sizes)
        mode: Mode = "int" if exact else "float"
        self.memory = Memory.new(stage.state, layout_of(stage.state, mode), instances, self.sizes)
        self._rows: dict[str, tuple[Array, int]] = {}
        """Each entry's slots that say what is due, and the address of its rows."""
        self._unlinked: dict[str, Array] = {}

    def connect(self, entry: str, ports: Mapping[str, Port], runs: int) -> None:
        """Lays out the arguments of each run and state. A port that has no other end is empty, or a record of zeros."""
        layout, instances = self._program.rows[entry], self._instances
        rows = np.zeros((runs, instances, layout.size), np.int64)
        self._rows[entry] = rows[..., 0], rows.ctypes.data
        run, instance = np.ogrid[:runs, :instances]
        for member, slot, view in layout.members[1:]:
            name = member.partition("_")[2]
            if port := Port(self.memory, 0, 0, instances) if name == "state" else ports.get(name):
                own = name != "references" and instances > 1
                rows[..., slot] = port.memory.address(run * port.stride + port.first + instance * own)
                rows[..., slot + 1] = 1 if own else port.length
            elif self._program.is_record(member) and view.element:
                zeros = self._unlinked.setdefault(member, np.zeros(view.element.size, np.int64))
                rows[..., slot : slot + 2] = zeros.ctypes.data, 1

    def drive(self, entry: str, runs: int, ticks: int) -> None:
        """The first `ticks` runs end in a tick. With no runs, this makes just the tick of the last one."""
        due, address = self._rows[entry]
        if ticks:
            due[:ticks] = TICKS | RUNS * (runs > 0)
        if runs > ticks:
            due[ticks:runs] = RUNS
        try:
            self._program.entry(entry, native=self._native)(
                self._context.address, address, max(runs, ticks) * self._instances
            )
        except Fault:
            raise self._fault() from None
        except Exception as error:
            raise self._blamed(DRIVEN[entry][0], error) from None

    def call(self, role: str, *arguments: int) -> int | None:
        """Calls a function without ports for each state, if the stage has it. Returns the first one's result."""
        if role not in self._program.forms:
            return None
        try:
            states = (self.memory.address(index) for index in range(self._instances))
            results: list[int | None] = [self._program.call(role, self._context, each, *arguments) for each in states]
        except Fault:
            raise self._fault() from None
        except Exception as error:
            raise self._blamed(role, error) from None
        return results[0]

    def _fault(self) -> StageFault:
        site, value = self._context.slots[:2]
        return StageFault(self._program.sites[site].message(value))

    def _blamed(self, role: str, error: Exception) -> Exception:
        """No checker has seen a user's float form, so its mistakes first show here."""
        function, mode = self._program.forms[role]
        if mode != "float" or is_built_in(function):
            return error
        lines = [line.strip() for line in re.split("Failed in nopython.*", str(error))[-1].splitlines() if line.strip()]
        found = definition(function)
        return found.error(found.node, f"the float form cannot run: {' '.join(lines[:1]) or type(error).__name__}")


class StageModel(StageRunner):
    def __init__(self, design: ChainDesign, link: Link, *, exact: bool, checked: bool, native: bool) -> None:
        self.link, self.checked = link, checked or link.name in design.spec.files
        checks = design.spec.precision.profile if self.checked else None
        plan, settings = design.plans[link.name], design.grid(link).settings()
        super().__init__(link.stage, plan, settings, link.instances, exact=exact, checks=checks, native=native)
