"""The checked mode: every value is held to the width that it has in C, and every index to its array."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...core.language import vocabulary
from ...core.language.check import Program, assignments
from ...core.language.facts import Checked, Fact, promoted
from ...core.language.functions import Definition, definition, is_built_in
from ...core.language.integers import COMPLEX_TYPES, I32, I64, Width
from ...core.language.records import Sizes, Type, bound_of, fields
from .memory import Mode
from .translate import CONTEXT, Module, Rewriter, Switches, call

HELPERS = """
def _fit(_p, value, low, high, site):
    if value < low or value > high:
        _p._site, _p._value = site, value
        raise _Fault()
    return value

def _divisor(_p, value, site):
    _fit(_p, int(value == 0), 0, 0, site)
    return value
""" + "".join(
    f"""
def _{name}(_p, a, b, site):
    _fit(_p, int(_{name}_overflows(a, b)), 0, 0, site)
    return a {sign} b
"""
    for name, sign in (("add", "+"), ("sub", "-"), ("mul", "*"))
)
_EXACT = {ast.Add: "_add", ast.Sub: "_sub", ast.Mult: "_mul"}
_CALLERS_SITE = "_site"


@dataclass(frozen=True)
class Site:
    place: str
    text: str
    """`{value}` stands for the value."""

    def message(self, value: int) -> str:
        return f"{self.place}: {self.text.replace('{value}', str(value))}"


class CheckedModule(Module):
    def __init__(self, switches: Switches, *, high: bool) -> None:
        super().__init__(switches)
        self.program = Program(high=high)
        self.sites: list[Site] = []
        self.bounds: dict[str, Callable[[Sizes], int]] = {}
        """The members' bounds, which join the stage's constants."""

    def add(self, function: Any, mode: Mode) -> str:
        if mode == "float" and (function, mode) not in self.names and not is_built_in(function):
            found = definition(function)
            self.define((function, mode), found.fresh(), _Indexing(self, found, mode))
        plain = mode == "float" or getattr(function, "primitive", False) or getattr(function, "simulator_only", False)
        return super().add(function, mode) if plain else self.add_checked(self.program.check(function), mode)

    def add_checked(self, checked: Checked, mode: Mode) -> str:
        if (checked, mode) not in self.names:
            # A tree of its own, since the rewriter changes it.
            own = Program(high=self.program.high)
            own.functions = {key: each for key, each in self.program.functions.items() if each is not checked}
            copy = own.check(checked.definition.function, checked.wide)
            more = [_CALLERS_SITE] if _is_vocabulary(checked.definition) else []
            self.define((checked, mode), copy.node, _Checking(self, copy, mode), *more)
        return self.names[checked, mode]


def _is_vocabulary(found: Definition) -> bool:
    """A fault in there is its caller's."""
    return bool(found.function.__module__ == vocabulary.__name__)


class _Indexing(Rewriter):
    """Checks indices alone, which needs no types."""

    module: CheckedModule

    def _site(self, node: ast.AST, text: str) -> ast.expr:
        if _is_vocabulary(self.found):
            return ast.Name(_CALLERS_SITE)
        source = self.found.source.segment(node)
        place = f"{self.found.path}:{getattr(node, 'lineno', 0)}"
        self.module.sites.append(Site(place, f"`{' '.join(source.split())[:80]}` {text}"))
        return ast.Constant(len(self.module.sites) - 1)

    def _index(self, node: ast.Subscript, index: ast.expr, array: ast.expr, past: int) -> ast.expr:
        most = ast.BinOp(call("len", array), ast.Sub(), ast.Constant(1 - past))
        return call(
            "_fit", CONTEXT, self.visit(index), 0, most, self._site(node, "is out of range: its index is {value}")
        )

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        array, index = self.visit(node.value), node.slice
        if isinstance(index, ast.Tuple | ast.UnaryOp) and self.mode == "float":
            return ast.Subscript(array, self.visit(index), node.ctx)
        if isinstance(index, ast.Slice):
            lower, upper = (end and self._index(node, end, array, 1) for end in (index.lower, index.upper))
            return ast.Subscript(array, ast.Slice(lower, upper, index.step and self.visit(index.step)), node.ctx)
        return ast.Subscript(array, self._index(node, index, array, 0), node.ctx)


class _Checking(_Indexing):
    def __init__(self, module: CheckedModule, checked: Checked, mode: Mode) -> None:
        super().__init__(module, checked.definition, mode)
        self.checked, self.facts = checked, checked.facts

    def _within(self, node: ast.AST, value: ast.expr, width: Width) -> ast.expr:
        site = self._site(node, f"overflows: {{value}} does not fit {width.ctype}")
        return call("_fit", CONTEXT, value, width.low, width.high, site)

    def _negatable(self, node: ast.AST, value: ast.expr) -> ast.expr:
        return call("_fit", CONTEXT, value, -I64.high, I64.high, self._site(node, "overflows int64_t"))

    def _narrowed(self, node: ast.expr, kind: Type | None) -> ast.expr:
        fact, value = self.facts[node], self.visit(node)
        if not isinstance(kind, Width) or fact.constant is not None or kind.holds(fact.width):
            return value  # type: ignore[no-any-return]
        return self._within(node, value, kind)

    def _bounded(self, node: ast.AST, value: ast.expr, place: Fact) -> ast.expr:
        if not (place.member and isinstance(place.type, Width) and (facts := place.member.member).bound):
            return value
        names = [f"_{end}_{len(self.module.bounds)}" for end in ("low", "high")]
        for index, name in enumerate(names):
            self.module.bounds[name] = lambda sizes, i=index: (bound_of(facts, sizes) or (0, 0))[i]  # type: ignore[misc]
        low, high = (ast.Attribute(ast.Name(CONTEXT), name) for name in names)
        return call("_fit", CONTEXT, value, low, high, self._site(node, "becomes {value}, outside its declared bound"))

    def _operation(self, node: ast.AST, op: ast.operator, left: ast.expr, right: ast.expr, width: Width) -> ast.expr:
        if isinstance(op, ast.LShift | ast.RShift):
            most = width.bits - 1 - (isinstance(op, ast.LShift) and width.low < 0)
            site = self._site(node, f"shifts {width.ctype} by {{value}}, and C can shift it by 0 to {most}")
            right = call("_fit", CONTEXT, right, 0, most, site)
        if isinstance(op, ast.LShift):
            op, right = ast.Mult(), ast.BinOp(ast.Constant(1), ast.LShift(), right)
        if isinstance(op, ast.FloorDiv | ast.Mod):
            left = self._negatable(node, left) if width == I64 else left
            right = call("_divisor", CONTEXT, right, self._site(node, "divides by zero"))
        value: ast.expr = ast.BinOp(left, op, right)
        if type(op) in _EXACT and width != I32:
            value = call(_EXACT[type(op)], CONTEXT, left, right, self._site(node, f"overflows {width.ctype}"))
        return self._within(node, value, width) if width != I64 and type(op) in (*_EXACT, ast.FloorDiv) else value

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if (fact := self.facts[node]).constant is not None:
            return ast.parse(str(fact.constant), mode="eval").body
        return self._operation(node, node.op, self.visit(node.left), self.visit(node.right), fact.width)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.USub) and self.facts[node].constant is None:
            return self._operation(node, ast.Sub(), ast.Constant(0), self.visit(node.operand), self.facts[node].width)
        return ast.UnaryOp(node.op, self.visit(node.operand))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if node not in self.facts:
            return Rewriter(self.module, self.found, self.mode).visit_Call(node)
        fact, called = self.facts[node], self.facts[node].meaning
        if isinstance(called, Width):
            return self._narrowed(node.args[0], called)
        if isinstance(called, Checked):
            arguments = [self._narrowed(each, to.type) for each, to in zip(node.args, called.parameters, strict=True)]
            sites = (
                [self._site(node, "overflows, or is outside its range")] if _is_vocabulary(called.definition) else []
            )
            return call(self.module.add_checked(called, self.mode), CONTEXT, *arguments, *sites)
        if called in COMPLEX_TYPES:
            width = fields(called)["re"].type
            assert isinstance(width, Width)
            return call(
                "_pair", *(self._narrowed(each, width.settled(high=self.module.program.high)) for each in node.args)
            )
        widths = [self.facts[each] for each in node.args if each in self.facts]
        rewritten = super().visit_Call(node)
        if called in (abs, vocabulary.divide) and promoted(*widths) == I64:
            node.args[-len(widths) :] = [self._negatable(node, each) for each in node.args[-len(widths) :]]
        if called is vocabulary.divide:
            node.args[-1] = call("_divisor", CONTEXT, node.args[-1], self._site(node, "divides by zero"))
        elif called is vocabulary.bit_length:
            node.args[-1] = call(
                "_fit", CONTEXT, node.args[-1], 0, I64.high, self._site(node, "takes {value}, under 0")
            )
        elif called in (vocabulary.clear, vocabulary.copy):
            site = self._site(node, "is out of range: its count is {value}")
            for array in node.args[1:-1]:
                node.args[-1] = call("_fit", CONTEXT, node.args[-1], 0, call("len", array), site)
        narrow = called in (abs, vocabulary.divide) and promoted(*widths) == I32
        return self._within(node, rewritten, fact.width) if narrow else rewritten

    def _stored(self, target: ast.expr, value: ast.expr) -> ast.stmt:
        place = self.facts[target]
        return ast.Assign(
            [self.visit(target)], self._bounded(target, self._narrowed(value, place.type), place), lineno=0
        )

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        pairs = assignments(node) or []
        # Each target gets the value's own tree, which the rewriter may have changed by then.
        if len({id(value) for _, value in pairs}) < len(pairs):
            shared = ast.Name("_shared")
            self.facts[shared] = self.facts[node.value]
            first: list[ast.stmt] = [ast.Assign([ast.Name("_shared")], self.visit(node.value), lineno=0)]
            return _block(first + [self._stored(target, shared) for target, _ in pairs])
        return _block([self._stored(target, value) for target, value in pairs])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        assert node.value
        return self._stored(node.target, node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        place, width, target = self.facts[node.target], self.facts[node].width, self.visit(node.target)
        value = self._operation(node, node.op, target, self.visit(node.value), width)
        value = value if place.width.holds(width) else self._within(node, value, place.width)
        return ast.Assign([target], self._bounded(node.target, value, place), lineno=0)

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        return ast.Return(node.value and self._narrowed(node.value, self.checked.result))

    def visit_For(self, node: ast.For) -> ast.stmt:
        assert isinstance(node.iter, ast.Call)
        node.iter.args = [self._narrowed(each, I32) for each in node.iter.args]
        node.body = [self.visit(each) for each in node.body]
        return node


def _block(statements: list[ast.stmt]) -> ast.stmt:
    return statements[0] if len(statements) == 1 else ast.If(ast.Constant(True), statements, [])
