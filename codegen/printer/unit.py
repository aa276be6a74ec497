"""One stage as the parts of a C file: its macros, its tables and its functions."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from typing import Any

from ...core.errors import UserError
from ...core.language.check import Program
from ...core.language.facts import Checked, Named
from ...core.language.functions import Kernel, source_of
from ...core.language.integers import Width
from ...core.language.names import KEYWORDS
from ...core.language.records import Sizes, View, fields
from .statements import Function
from .text import BUILT_INS, INDENT, comment, commented, literal, meaning, table, wrapped
from .types import Types, doc_of


def checked_entries(functions: Iterable[Any], *, high: bool) -> Program:
    return _checked(tuple(functions), high)


@lru_cache(maxsize=32)
def _checked(functions: tuple[Any, ...], high: bool) -> Program:
    """No design has a say in it, so all share it."""
    program = Program(high=high)
    for function in functions:
        program.check(function)
    return program


def families(program: Program) -> list[str]:
    """The kernels that its functions may call."""
    kernels = (each.definition.kernel for each in program.functions.values())
    return sorted({kernel.family for kernel in kernels if kernel and kernel.family})


class Unit:
    """`entries` gives the functions that others call their names in C. `hot` ones go into fast memory, `volatile`
    ones may run while the state changes, and `taken` has the names that the included headers declare. The
    entries of a `private` unit are static, for a file that includes it."""

    def __init__(
        self,
        program: Program,
        entries: Mapping[Any, str],
        types: Types,
        sizes: Sizes,
        taken: Set[str],
        *,
        hot: Set[Any] = frozenset(),
        cold: Set[Any] = frozenset(),
        volatile: Set[Any] = frozenset(),
        private: bool = False,
    ) -> None:
        self._private = private
        self.program, self.types, self.sizes, self._macro = program, types, sizes, types.library.upper()
        self._entries, self._hot, self._cold, self._taken = entries, hot, cold, {*taken, *KEYWORDS}
        self._names: dict[Any, str] = {}
        self._rows = Types(types.library, types.high, types.names)
        plans = (fact.meaning for each in program.functions.values() for fact in each.facts.values())
        for named in dict.fromkeys(each for each in plans if isinstance(each, Named)):
            self.constant_name(named)
        self._printed: dict[Checked, Function] = {}
        waiting = [program.check(function) for function in entries]
        while waiting:
            if (checked := waiting.pop()) not in self._printed and not _is_barkforges(checked):
                self._printed[checked] = Function(checked, self, volatile=checked.definition.function in volatile)
                waiting += [] if checked.definition.kernel else self._printed[checked].uses.functions

    def constant_name(self, named: Named) -> str:
        if named not in self._names:
            kind = fields(named.owner)[named.name].type if named.owner else None
            if named.value is None and not hasattr(self.sizes, named.name):
                raise UserError(f"{named.name} is no constant of this stage: its design gives another Plan")
            if isinstance(kind, View):
                self._rows.declare(kind.element, "", self.sizes)
                self._taken |= set(self._rows.names.values())
            self._claim(named, named.name if isinstance(kind, View) else named.name.upper().lstrip("_"))
        return self._names[named]

    def function_name(self, checked: Checked) -> str:
        if kernel := checked.definition.kernel:
            return kernel.names[checked.wide] if kernel.names else checked.node.name
        if checked.definition.function in self._entries:
            return self._entries[checked.definition.function]
        return self._names.get(checked) or self._claim(checked, checked.node.name.lstrip("_"), BUILT_INS)

    def local_name(self, wanted: str) -> str:
        name = self._spelt(wanted.lstrip("_") or "unused")
        hidden = (each for owner, each in self._names.items() if isinstance(owner, Named))
        return name + "_" * (name in self._taken or name in hidden)

    def _spelt(self, wanted: str) -> str:
        """In C's letters, and apart from the names that start with the library's."""
        name = re.sub(r"[^A-Za-z0-9_]", "x", wanted)
        return f"{name}_" if name.upper().startswith(f"{self._macro}_") else name

    def _claim(self, owner: object, wanted: str, avoided: Set[str] = frozenset()) -> str:
        name = self._spelt(wanted)
        while name in self._taken or name in avoided or name in self._names.values():
            name += "_"
        self._names[owner] = name
        return name

    def does_nothing(self, function: Any) -> bool:
        return self._printed[checked := self.program.check(function)].empty and not checked.definition.kernel

    @property
    def families(self) -> list[str]:
        """The kernels that the printed functions call."""
        kernels = (each.definition.kernel for function in self._printed.values() for each in function.uses.functions)
        return sorted({kernel.family for kernel in kernels if kernel and kernel.family})

    def prototypes(self) -> list[str]:
        return [
            line for function in self._entries for line in wrapped(f"{self._heading(self.program.check(function))};")
        ]

    def constants(self) -> Iterator[str]:
        """The macros, and then the tables."""
        used = dict.fromkeys(named for function in self._printed.values() for named in function.uses.constants)
        values = {named: getattr(self.sizes, named.name) if named.value is None else named.value for named in used}
        for named in sorted(used, key=lambda named: (named.value is not None, named.owner is not None, named.name)):
            if isinstance(value := values[named], int):
                line = f"#define {self._names[named]} {literal(int(value))}"
                yield from commented(line, meaning(named.name, value), self._doc(named))
        for named in (each for each in used if not isinstance(values[each], int)):
            yield from self._table(named, getattr(self.sizes, named.name))

    def _doc(self, named: Named) -> str | None:
        if named.owner:
            return doc_of(named.owner, named.name)
        modules = (
            vars(module) for name, module in list(sys.modules.items()) if ".stages." in name or "language" in name
        )
        own = (each.definition.function.__globals__ for each in self._printed)
        for names in (*own, *modules):
            found = type(names.get(named.name)) is int and names[named.name] == named.value
            if found and (doc := source_of(names).docs.get(named.name)):
                return doc
        return None

    def _table(self, named: Named, rows: tuple[Any, ...]) -> Iterator[str]:
        assert named.owner
        kind = fields(named.owner)[named.name].type
        assert isinstance(kind, View)
        yield ""
        if isinstance(kind.element, Width):
            body = table(map(int, rows or (0,)))
        else:
            assert isinstance(kind.element, type)
            order = self._rows.order[kind.element]
            yield from self._rows.lines
            self._rows.lines.clear()
            body = [f"{INDENT}{{{', '.join(str(int(getattr(row, key))) for key in order)}}}," for row in rows] or [
                f"{INDENT}{{0}},"
            ]
        yield from comment(doc) if (doc := self._doc(named)) else ()
        attributes = f"{self._macro}_VECTOR_ALIGNED " * isinstance(kind.element, Width) + f"{self._macro}_FAST_DATA"
        yield f"static const {self.types.name(kind)} {self._names[named]}[{max(len(rows), 1)}] {attributes} = {{"
        yield from (*body, "};")

    def tunable(self) -> dict[str, str]:
        """The families that may replace a printed function in this design, each with that function's heading."""
        marks = {each: getattr(each.definition.function, "tunable", None) for each in self._printed}
        return {
            mark[0]: self._attributes(each) + self._heading(each)
            for each, mark in marks.items()
            if mark and mark[1](self.sizes)
        }

    def functions(self, tuned: Mapping[str, tuple[str, str]] | None = None) -> Iterator[str]:
        """`tuned` gives a family the macro that selects its kernel, and the file."""
        for checked in self.program.functions.values():
            function, entry = self._printed.get(checked), checked.definition.function in self._entries
            if function is None or (checked.definition.kernel and not entry):
                continue
            body = function.body
            if checked.definition.kernel:
                arguments = ", ".join(function.names[each] for each in checked.parameters)
                body = [f"{INDENT}{'return ' * bool(checked.result)}{checked.node.name}({arguments});"]
            yield ""
            if doc := ast.get_docstring(checked.node):
                yield from comment(doc.replace("NAME_", f"{self._macro}_"))
            whole = [*wrapped(self._attributes(checked) + self._heading(checked)), "{", *body, "}"]
            if own := (tuned or {}).get(getattr(checked.definition.function, "tunable", ("",))[0]):
                whole = [f"#ifdef {own[0]}", f'#include "{own[1]}"', "#else", *whole, "#endif"]
            yield from whole

    def _heading(self, checked: Checked) -> str:
        name = self._entries.get(checked.definition.function) or self.function_name(checked)
        result = self.types.name(checked.result) if checked.result else "void"
        return f"{result} {name}({self._printed[checked].parameters})"

    def _attributes(self, checked: Checked) -> str:
        function = checked.definition.function
        if function in self._entries and not self._private:
            return (
                f"{self._macro}_FAST_CODE "
                if function in self._hot
                else f"{self._macro}_SMALL " * (function in self._cold)
            )
        if checked.definition.marked("out_of_line"):
            return f"{self._macro}_FAST_CODE {self._macro}_OUT_OF_LINE static "
        return "static inline "


def _is_barkforges(checked: Checked) -> bool:
    return checked.definition.kernel not in (None, Kernel(None))
