"""One form of a stage, ready to run."""

import linecache
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ...core.cache import cache_dir, digest, write_text
from ...core.language.functions import is_built_in
from ...core.language.integers import I64
from ...core.language.records import Audio, Sizes, Subbands, Type, View, fields, innermost
from ...designer.stage import Stage
from . import interpreted
from .checked import HELPERS, CheckedModule, Site
from .memory import Layout, Mode, Packed, layout_of, record_layout, view_layout
from .translate import Module, Switches

DRIVEN = {"prepare": ("prepare",), "keep": ("keep",), "run": ("run", "tick")}
"""The functions that are compiled. Each entry calls its own for many runs, so that Python is out of the way."""
RUNS, TICKS = 1, 2
"""The bits of what is due in a run."""


def port_of(name: str, kind: Type) -> str:
    """What feeds a parameter: "references", "channels", or the side signal of its name."""
    return "channels" if name != "references" and innermost(kind) in (Subbands, Audio) else name


class StageProgram:
    """`checks` names the precision profile whose widths are checked, or is None."""

    def __init__(
        self,
        stage: Stage,
        plan: type,
        settings: tuple[str, ...],
        floats: bool,
        checks: str | None,
        switches: Switches = (),
    ) -> None:
        stand_in: Mode = "rounded" if floats else "int"
        self.forms: dict[str, tuple[Any, Mode]] = {role: (each, stand_in) for role, each in stage.functions.items()}
        if floats:
            self.forms |= {role: (each, "float") for role, each in stage.float_functions.items() if role != "adopt"}
        self._stage = stage
        # A user's float form may be any Python that numba takes. Ours, and every integer form, is plain.
        self._plain = all(mode != "float" or is_built_in(each) for each, mode in self.forms.values())
        self._module = CheckedModule(switches, high=checks == "high") if checks else Module(switches)
        self._names = {role: self._module.add(*form) for role, form in self.forms.items()}
        self._bounds = getattr(self._module, "bounds", {})
        self.sites: list[Site] = getattr(self._module, "sites", [])
        members = [(name, layout_of(I64, "int")) for name in ("_site", "_value")]
        members += [(name, layout_of(I64, "constant")) for name in (*settings, *self._bounds)]
        members += [(name, layout_of(field.type, "constant")) for name, field in fields(plan).items()]
        self._context = record_layout("context", members)
        self.rows = {entry: self._row(entry) for entry in DRIVEN if entry in self.forms}
        """The layout of the arguments of one run."""

    def context(self, sizes: Sizes) -> Packed:
        bounds = {name: bound(sizes) for name, bound in self._bounds.items()}
        return Packed(self._context, vars(sizes) | bounds | {"_site": 0, "_value": 0})

    def call(self, role: str, context: Packed, state: int, *arguments: int) -> Any:
        """Runs a function that has no ports, in Python."""
        record = interpreted.Span(state, 1, layout_of(self._stage.state, self.forms[role][1]))[0]
        constants = interpreted.Span(context.address, 1, self._context)[0]
        return self._interpreted[self._names[role]](constants, record, *arguments)

    def entry(self, name: str, *, native: bool) -> Any:
        """A function of the context's address, the rows' address and their number."""
        return (self._native if native else self._interpreted)[f"drive_{name}"]

    def is_record(self, member: str) -> bool:
        """Whether a row's member is one record, and no array."""
        return not isinstance(self._arguments(member.partition("_")[0])[member], View)

    def _arguments(self, role: str) -> dict[str, Type]:
        """By their names in a row."""
        ports = {"state": self._stage.state} | self._stage.ports(role)
        return {f"{role}_{port_of(name, kind)}": kind for name, kind in ports.items()}

    def _row(self, entry: str) -> Layout:
        members = {"_due": layout_of(I64, "int")}
        for role in (role for role in DRIVEN[entry] if role in self.forms):
            for member, kind in self._arguments(role).items():
                members[member] = view_layout(layout_of(innermost(kind), self.forms[role][1]))
        return record_layout("row", members.items())

    def _driver(self, entry: str) -> str:
        lines = [f"def drive_{entry}(context, address, count):", "    _p = _context_at(context, 1)[0]"]
        lines += [
            f"    rows = _{entry}_rows_at(address, count)",
            "    for index in range(count):",
            "        row = rows[index]",
        ]
        for role in (role for role in DRIVEN[entry] if role in self.forms):
            arguments = (f"row.{member}" + "[0]" * self.is_record(member) for member in self._arguments(role))
            due = TICKS if role == "tick" else RUNS
            lines.append(f"        if row._due & {due}: {self._names[role]}(_p, {', '.join(arguments)})")
        return "\n".join(lines)

    @cached_property
    def _text(self) -> str:
        layouts = " ".join(layout.name for layout in (self._context, *self.rows.values()))
        parts = [f"# {layouts}", HELPERS * bool(self.sites), *self._module.texts, *map(self._driver, self.rows)]
        return "\n\n".join(parts) + "\n"

    @cached_property
    def _interpreted(self) -> Mapping[str, Any]:
        path = f"<stage {digest([self._text])}>"
        linecache.cache[path] = (len(self._text), None, self._text.splitlines(keepends=True), path)
        return self._load(interpreted, path, {})

    @cached_property
    def _native(self) -> Mapping[str, Any]:
        from . import native

        name = f"barkforge_stage_{digest([self._text, str(self._plain), *_runtime_sources()])}"
        if not (path := cache_dir("numba") / f"{name}.py").exists():
            write_text(path, self._text)
        sys.modules[name] = ModuleType(name)
        return self._load(native, str(path), vars(sys.modules[name]))

    def _load(self, runtime: Any, path: str, names: dict[str, Any]) -> dict[str, Any]:
        exec(compile(self._text, path, "exec"), names)
        for name, function in list(names.items()):
            if isinstance(function, FunctionType):
                names[name] = runtime.compiled(function, entry=name.startswith("drive_"), plain=self._plain)
        names |= {"_pair": runtime.pair, "_Fault": interpreted.Fault, "_context_at": runtime.span_at(self._context)}
        names |= {f"_{entry}_rows_at": runtime.span_at(layout) for entry, layout in self.rows.items()}
        names |= {f"_{name}_overflows": runtime.overflows(name) for name in ("add", "sub", "mul")}
        names |= {name: runtime.local(layout) for name, layout in self._module.locals.items()}
        names |= self._module.foreign
        return names


def _runtime_sources() -> list[bytes]:
    return [Path(__file__).with_name(name).read_bytes() for name in ("native.py", "inner.py", "pipeline.py")]


program_of = cache(StageProgram)
