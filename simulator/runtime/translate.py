"""A stage's functions as one module that needs nothing else: constants are filled in, and the design's are data.

Its text names its cache, so numba cannot serve stale code, whichever file has changed.
"""

import ast
import builtins
import pickle
from types import ModuleType
from typing import Any

from ...core.cache import digest
from ...core.language import vocabulary
from ...core.language.functions import UNKNOWN, Definition, definition, docstring, is_ours
from ...core.language.integers import COMPLEX_TYPES, I64, Setting, Width
from ...core.language.records import Constants, type_of
from .memory import Layout, Mode, attribute, layout_of
from .unreachable import Pruner

Switches = tuple[tuple[str, bool], ...]
CONTEXT = "_p"
"""Every function's first parameter: the stage's constants."""


class Module:
    """Gathers functions under names of their own."""

    def __init__(self, switches: Switches = ()) -> None:
        self._switches = dict(switches)
        self.texts: list[str] = []
        self.names: dict[Any, str] = {}
        self.foreign: dict[str, Any] = {}
        """What float forms use of other libraries."""
        self.locals: dict[str, Layout] = {}

    def add(self, function: Any, mode: Mode) -> str:
        if (function, mode) not in self.names:
            found = definition(function)
            own: Mode = "float" if found.marked("simulator_only") else mode
            self.define((function, mode), found.fresh(), Rewriter(self, found, own))
        return self.names[function, mode]

    def define(self, key: Any, node: ast.FunctionDef, rewriter: "Rewriter", *more: str) -> None:
        self.names[key] = node.name = f"{node.name}_{len(self.names)}"
        parameters = [CONTEXT, *(each.arg for each in node.args.args), *more]
        Pruner(rewriter.found, node, self._switches).visit(node)
        node.body = [rewriter.visit(each) for each in node.body if docstring(each) is None] or [ast.Pass()]
        node.args.args, node.returns, node.decorator_list = [ast.arg(name) for name in parameters], None, []
        node.args.defaults = [rewriter.visit(each) for each in node.args.defaults]
        self.texts.append(ast.unparse(ast.fix_missing_locations(node)))

    def foreign_name(self, value: Any) -> str:
        known = getattr(value, "__name__", None)
        name = "_" + digest([f"{getattr(value, '__module__', '')}.{known}" if known else pickle.dumps(value)])
        self.foreign[name] = value
        return name


def call(name: str, *arguments: ast.expr | int | str) -> ast.Call:
    """Strings are names."""
    nodes = [ast.Name(a) if isinstance(a, str) else ast.Constant(a) if isinstance(a, int) else a for a in arguments]
    return ast.Call(ast.Name(name), nodes, [])


class Rewriter(ast.NodeTransformer):
    def __init__(self, module: Module, found: Definition, mode: Mode) -> None:
        self.module, self.found, self.mode = module, found, mode

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._global(node) or node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner = self.found.meaning(node.value)
        if isinstance(owner, type) and issubclass(owner, Constants):
            return ast.Attribute(ast.Name(CONTEXT), attribute(node.attr))
        name = attribute(node.attr)
        return self._global(node) or ast.Attribute(self.visit(node.value), name, node.ctx)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is None:
            return ast.Pass()
        return ast.Assign([self.visit(node.target)], self.visit(node.value), lineno=node.lineno)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = self.found.meaning(node.func)
        if function is vocabulary.local:
            layout = layout_of(type_of(self.found.meaning(node.args[0])) or I64, self.mode)
            self.module.locals[name := f"_local_{layout.name}"] = layout
            return call(name, self.visit(node.args[1]))
        node.args = [self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        if function is vocabulary.unlikely or (
            hasattr(function, "__metadata__") and isinstance(type_of(function), Width)
        ):
            return node.args[0]
        if any(function is each for each in COMPLEX_TYPES):
            node.func = ast.Name("complex" if self.mode == "float" else "_pair")
        elif is_ours(function):
            node.func, node.args = ast.Name(self.module.add(function, self.mode)), [ast.Name(CONTEXT), *node.args]
        else:
            node.func = self.visit(node.func)
        return node

    def _global(self, node: ast.Name | ast.Attribute) -> ast.expr | None:
        value = self.found.meaning(node)
        if value is UNKNOWN or (isinstance(node, ast.Name) and value is getattr(builtins, node.id, UNKNOWN)):
            return None
        if isinstance(value, Setting):
            return ast.Attribute(ast.Name(CONTEXT), value.name)
        if type(value) in (int, bool, float, complex):
            # Through the parser, so that a sign keeps its place among the operators.
            return ast.parse(ast.unparse(ast.Constant(value)), mode="eval").body
        if isinstance(value, ModuleType) or not is_ours(value):
            return ast.Name(self.module.foreign_name(value))
        raise self.found.error(node, f"`{ast.unparse(node)}` can be called, but not passed around")
