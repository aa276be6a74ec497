"""A stage's functions as source: how they are marked, what their names mean, and a digest of what they compute."""

import ast
import builtins
import io
import sysconfig
import tokenize
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from ..cache import digest
from ..errors import UserError
from .integers import Setting
from .records import fields, is_record

F = TypeVar("F", bound=Callable[..., Any])
UNKNOWN = object()
_LIBRARIES = tuple(sysconfig.get_paths()[key] for key in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class Kernel:
    """A function whose C is written by hand. Its Python body says what that must compute."""

    family: str | None
    """It is in NAME_FAMILY.h. None is the stage's own C file."""
    names: tuple[str, ...] = ()
    """In C, where they differ from Python's; for a generic function, of its 32-bit and its 64-bit form."""


def _marking(**marks: object) -> Callable[[F], F]:
    def mark(function: F) -> F:
        vars(function).update(marks)
        return function

    return mark


def kernel(family: str, *names: str) -> Callable[[F], F]:
    """Marks a function as one of barkforge's kernels."""
    return _marking(kernel=Kernel(family, names))


def own_c(function: F) -> F:
    """Marks a function as written in the stage's own C file, under the same name."""
    return _marking(kernel=Kernel(None))(function)


def out_of_line(function: F) -> F:
    """Keeps the C compiler from inlining a function, which saves flash or frees its caller's registers."""
    return _marking(out_of_line=True)(function)


def tunable(family: str, suits: Callable[[Any], bool]) -> Callable[[F], F]:
    """Marks a function of barkforge's that is printed, but gives way to templates/kernels/ISA/FAMILY.h.j2 on a core
    that has one, in designs whose constants it `suits`. That may call what is printed before it."""
    return _marking(tunable=(family, suits))


def unrolled(function: F) -> F:
    """Has the C compiler unroll those of a function's loops whose length the design fixes."""
    return _marking(unrolled=True)(function)


def simulator_only(function: F) -> F:
    """Marks a function that only watches. The C leaves its calls out, and it may use floats."""
    return _marking(simulator_only=True)(function)


def primitive(function: F) -> F:
    """Marks a function that is part of the language."""
    return _marking(primitive=True)(function)


class Source:
    """The text of a module, with what Python's own parser drops."""

    def __init__(self, text: str) -> None:
        self.text, self.tree = text, ast.parse(text)
        self.functions = {
            min([node.lineno, *(each.lineno for each in node.decorator_list)]): node
            for outer in self.tree.body
            for node in (outer.body if isinstance(outer, ast.ClassDef) else [outer])
            if isinstance(node, ast.FunctionDef)
        }

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def segment(self, node: Any) -> str:
        """A node's text, or none if it has no place. `ast.get_source_segment` would read the whole file each time."""
        if getattr(node, "end_lineno", None) is None:
            return ""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"\n".join(lines)[node.col_offset :].decode()

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line, without those that speak to a linter."""
        tokens = tokenize.generate_tokens(io.StringIO(self.text).readline)
        texts = {token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT}
        return {line: text for line, text in texts.items() if not text.startswith(("type:", "noqa"))}

    @cached_property
    def docs(self) -> dict[str, str]:
        """The string after each assignment, by "NAME" or "Class.member"."""
        bodies = [("", self.tree.body)]
        bodies += [(f"{node.name}.", node.body) for node in self.tree.body if isinstance(node, ast.ClassDef)]
        return {
            prefix + ast.unparse(first.targets[0] if isinstance(first, ast.Assign) else first.target): text
            for prefix, body in bodies
            for first, second in pairwise(body)
            if isinstance(first, ast.Assign | ast.AnnAssign) and (text := docstring(second))
        }


def docstring(node: ast.AST) -> str | None:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
        return node.value.value
    return None


def source_of(namespace: dict[str, Any]) -> Source:
    """Of the module with these globals. A user's file carries the text that was run."""
    return _parsed(namespace["__source__"]) if "__source__" in namespace else _read(namespace["__file__"])


_parsed = cache(Source)


@cache
def _read(path: str) -> Source:
    return Source(Path(path).read_text(encoding="utf-8-sig"))


class Definition:
    """A function's syntax tree. Share it freely, but change only what `fresh` gives."""

    def __init__(self, function: Any) -> None:
        self.function, self.name = function, function.__name__
        self.path, self.source = function.__code__.co_filename, source_of(function.__globals__)
        node = self.source.functions.get(function.__code__.co_firstlineno)
        if node is None or function.__closure__:
            raise UserError(f"{self.path}:{function.__code__.co_firstlineno}: define this with def, at the top level")
        self.node = node
        self.locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        self.kernel: Kernel | None = getattr(function, "kernel", None)

    def fresh(self) -> ast.FunctionDef:
        text = "\n".join(self.source.lines[self.node.lineno - 1 : self.node.end_lineno])
        # A method is indented, and lines keep their numbers.
        indented = self.node.col_offset > 0
        tree: Any = ast.parse("\n" * (self.node.lineno - 1 - indented) + "if 1:\n" * indented + text).body[0]
        node: ast.FunctionDef = tree.body[0] if indented else tree
        return node

    def marked(self, mark: str) -> bool:
        return bool(getattr(self.function, mark, False))

    def meaning(self, node: ast.AST) -> Any:
        """The global that a name stands for, also through modules as in `c.LIMIT`; or UNKNOWN."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return self.function.__globals__.get(node.id, getattr(builtins, node.id, UNKNOWN))
        if isinstance(node, ast.Attribute) and isinstance(owner := self.meaning(node.value), ModuleType):
            return getattr(owner, node.attr, UNKNOWN)
        return UNKNOWN

    @cached_property
    def globals(self) -> dict[str, Any]:
        """What the body and the annotations name, by each name's last part."""
        parts = [self.node.args, *self.node.body, *filter(None, [self.node.returns])]
        return {
            node.attr if isinstance(node, ast.Attribute) else node.id: value
            for part in parts
            for node in ast.walk(part)
            if isinstance(node, ast.Name | ast.Attribute) and (value := self.meaning(node)) is not UNKNOWN
        }

    @cached_property
    def tokens(self) -> list[str]:
        return list(_tokens(self.node))

    def error(self, node: ast.AST, text: str) -> UserError:
        return UserError(f"{self.path}:{getattr(node, 'lineno', self.node.lineno)}: {text}")


@cache
def definition(function: Any) -> Definition:
    return Definition(function)


def is_built_in(function: Any) -> bool:
    return bool(function.__module__.startswith("barkforge"))


def is_ours(value: object) -> bool:
    """Whether it is a function of barkforge or of the user, rather than of a library."""
    return isinstance(value, FunctionType) and (
        is_built_in(value) or not value.__code__.co_filename.startswith(_LIBRARIES)
    )


def reachable(functions: Iterable[Any]) -> list[Definition]:
    """These functions and all that they call, but for those that only watch."""
    found: dict[Any, Definition] = {}
    waiting = list(functions)
    while waiting:
        if (function := waiting.pop(0)) not in found and not getattr(function, "simulator_only", False):
            found[function] = definition(function)
            waiting += filter(is_ours, found[function].globals.values())
    return list(found.values())


def constants_of(functions: Iterable[Any]) -> dict[str, int]:
    """The named integers that these functions compute with."""
    named = (item for each in reachable(functions) for item in each.globals.items())
    return dict(sorted((name, value) for name, value in named if type(value) is int))


def fingerprint(functions: Iterable[Any]) -> str:
    """A digest of all that these functions compute. Comments, layout and the version of Python leave it alone."""
    return digest(
        repr((each.tokens, [(name, _described(value)) for name, value in each.globals.items()]))
        for each in reachable(functions)
    )


def fingerprint_of_files(paths: Iterable[Path]) -> str:
    return digest(_file_tokens(path) for path in sorted(paths))


@cache
def _file_tokens(path: Path) -> str:
    return " ".join(_tokens(_read(str(path)).tree))


def _described(value: Any) -> object:
    if is_record(value):
        return [(name, _described(field.type)) for name, field in fields(value).items()]
    if hasattr(value, "element"):
        return [_described(value.element)]
    plain = isinstance(value, int | float | str | Setting) or hasattr(value, "ctype") or hasattr(value, "__metadata__")
    return repr(value) if plain else list(map(_described, value)) if isinstance(value, tuple) else None


def _tokens(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _tokens(each)
    elif not isinstance(node, ast.AST):
        yield repr(node)
    elif docstring(node) is None:
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            if value is not None and value != []:
                yield name
                yield from _tokens(value)
        yield ";"
