"""Leaves out the calls that a design's switches rule out, since numba's time grows with every function that it sees."""

import ast
from collections.abc import Mapping

from ...core.language.functions import Definition, is_ours
from ...core.language.records import Constants


class Pruner(ast.NodeTransformer):
    """`switches` are the constants of type bool. A branch that calls nothing stays, so few designs differ in code."""

    def __init__(self, found: Definition, function: ast.FunctionDef, switches: Mapping[str, bool]) -> None:
        self._found, self._function, self._switches = found, function, switches

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        live = self._live(node.test, node.body, node.orelse)
        return node if live is None else (node.body if live else node.orelse) or [ast.Pass()]

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        live = self._live(node.test, [node.body], [node.orelse])
        return node if live is None else node.body if live else node.orelse

    def _live(
        self, test: ast.expr, body: list[ast.stmt] | list[ast.expr], orelse: list[ast.stmt] | list[ast.expr]
    ) -> bool | None:
        """The test's value, if the other branch is worth dropping and sets no variable that only it sets."""
        if (value := self._value(test)) is None:
            return None
        dead = {each for part in (orelse if value else body) for each in ast.walk(part)}
        if not any(isinstance(each, ast.Call) and is_ours(self._found.meaning(each.func)) for each in dead):
            return None
        names = [each for each in ast.walk(self._function) if isinstance(each, ast.Name)]
        stored = [each for each in names if isinstance(each.ctx, ast.Store)]
        lost = {each.id for each in stored if each in dead} - {each.id for each in stored if each not in dead}
        return None if any(each.id in lost and each not in dead for each in names) else value

    def _value(self, test: ast.expr) -> bool | None:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return None if (value := self._value(test.operand)) is None else not value
        if isinstance(test, ast.BoolOp):
            first = self._value(test.values[0])
            return first if first == isinstance(test.op, ast.Or) else None
        if isinstance(test, ast.Attribute):
            owner = self._found.meaning(test.value)
            if isinstance(owner, type) and issubclass(owner, Constants):
                return self._switches.get(test.attr)
        return None
