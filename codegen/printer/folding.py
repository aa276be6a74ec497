"""What a design's constants decide before the C is compiled."""

import ast
from itertools import pairwise

from ...core.language import vocabulary
from ...core.language.expressions import OPERATORS
from ...core.language.facts import Checked, Named, Variable
from ...core.language.integers import Width
from ...core.language.records import Constants, Sizes, fields, shape_of


def shared_columns(row: object, sizes: Sizes) -> dict[str, int]:
    """The members that all of a design's rows of this type agree on. They are macros, and the tables leave them out.
    A user's C may read a table, so only barkforge's own lose any."""
    if not (isinstance(row, type) and issubclass(row, Constants) and row.__module__.startswith("barkforge")):
        return {}
    tables = (table for table in vars(sizes).values() if isinstance(table, tuple))
    rows = [each for table in tables if table and type(table[0]) is row for each in table]
    columns = {key: {getattr(each, key) for each in rows} for key in fields(row)}
    shared = {key: int(values.pop()) for key, values in columns.items() if len(values) == 1}
    return shared if len(shared) < len(columns) else {}


def _acting(checked: Checked) -> set[ast.AST]:
    """The nodes that hold a call which writes or counts."""
    found: set[ast.AST] = set()
    for node in reversed(list(ast.walk(checked.node))):
        callee = checked.facts[node].meaning if isinstance(node, ast.Call) and node in checked.facts else None
        acts = isinstance(callee, Checked) and (callee.written or callee.counted)
        if acts or not found.isdisjoint(ast.iter_child_nodes(node)):
            found.add(node)
    return found


class Folding:
    def __init__(self, checked: Checked, sizes: Sizes) -> None:
        self.checked, self.facts, self.sizes = checked, checked.facts, sizes
        self.once: dict[Variable, int] = {}
        """The counters of loops that run once, which are printed without the loop."""
        self.rising: set[Variable] = set()
        """The counters that cannot be negative."""
        self._acting = _acting(checked)

    def static(self, node: ast.expr) -> int | None:
        fact = self.facts[node]
        if fact.constant is not None:
            return fact.constant
        if isinstance(fact.meaning, Named) and isinstance(fact.type, Width):
            return int(getattr(self.sizes, fact.meaning.name))
        if isinstance(fact.meaning, Variable):
            return self.once.get(fact.meaning)
        if not self.pure(node):
            return None
        match node:
            case ast.Attribute():
                return shared.value if (shared := self.shared(node)) else None
            case ast.BinOp(left, op, right):
                a, b = self.static(left), self.static(right)
                if isinstance(op, ast.Mult) and 0 in (a, b):
                    return 0
                undefined = b == 0 if isinstance(op, ast.FloorDiv | ast.Mod) else False
                if a is None or b is None or undefined or (isinstance(op, ast.LShift | ast.RShift) and not 0 <= b < 64):
                    return None
                return OPERATORS[type(op)][1](a, b)
            case ast.UnaryOp(op, operand):
                return None if (a := self.static(operand)) is None else int(OPERATORS[type(op)][1](a))
            case ast.BoolOp(op, values):
                truths, decisive = [self.truth(value) for value in values], isinstance(op, ast.Or)
                return int(decisive) if decisive in truths else None if None in truths else int(not decisive)
            case ast.Compare(left, ops, others):
                truths = [self.compared(a, op, b) for op, (a, b) in zip(ops, pairwise([left, *others]), strict=True)]
                return 0 if False in truths else None if None in truths else 1
            case ast.IfExp(test, body, orelse):
                return None if (a := self.static(test)) is None else self.static(body if a else orelse)
            case ast.Call(_, [argument]) if fact.meaning is len:
                member, named = self.facts[argument].member, self.facts[argument].meaning
                assert member
                return len(getattr(self.sizes, named.name)) if named else shape_of(member.member, self.sizes)[0]
            case ast.Call(_, [argument]) if isinstance(fact.meaning, Width) or fact.meaning is vocabulary.unlikely:
                return self.static(argument)
        return None

    def shared(self, node: ast.expr) -> Named | None:
        """The macro that stands for a row's member."""
        if not (isinstance(node, ast.Attribute) and node.value in self.facts and self.pure(node)):
            return None
        row = self.facts[node.value].type
        value = shared_columns(row, self.sizes).get(node.attr)
        return Named(node.attr, value, row) if isinstance(row, type) and value is not None else None

    def truth(self, node: ast.expr) -> bool | None:
        return None if (value := self.static(node)) is None else bool(value)

    def compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> bool | None:
        """The result, if the operands' types leave only one. Compilers warn of those."""
        (a_low, a_high), (b_low, b_high) = self._range(left), self._range(right)
        if not (self.pure(left) and self.pure(right)):
            return None
        if isinstance(op, ast.Eq | ast.NotEq):
            apart, equal = a_high < b_low or b_high < a_low, a_low == a_high == b_low == b_high
            equal |= ast.dump(left) == ast.dump(right)
            return equal == isinstance(op, ast.Eq) if apart or equal else None
        results = {OPERATORS[type(op)][1](a, b) for a, b in ((a_low, b_high), (a_high, b_low))}
        if ast.dump(left) == ast.dump(right):
            results = {OPERATORS[type(op)][1](0, 0)}
        return bool(results.pop()) if len(results) == 1 else None

    def _range(self, node: ast.expr) -> tuple[int, int]:
        if (value := self.static(node)) is not None:
            return value, value
        if isinstance(node, ast.Call) and isinstance(self.facts[node].meaning, Width):
            (low, high), width = self._range(node.args[0]), self.facts[node].width
            return max(low, width.low), min(high, width.high)
        return self.facts[node].width.low, self.facts[node].width.high

    def pure(self, node: ast.expr) -> bool:
        """Whether leaving it out changes nothing."""
        return not self.facts[node].writes and node not in self._acting

    def never_negative(self, node: ast.expr) -> bool:
        if self._range(node)[0] >= 0 or self.facts[node].meaning in self.rising:
            return True
        if not isinstance(node, ast.BinOp) or isinstance(node.op, ast.Sub):
            return False
        sides = [self.never_negative(node.left), self.never_negative(node.right) or isinstance(node.op, ast.RShift)]
        return any(sides) if isinstance(node.op, ast.BitAnd) else all(sides)

    def from_counter(self, node: ast.expr) -> bool:
        names = (self.facts.get(each) for each in ast.walk(node) if isinstance(each, ast.Name))
        return any(fact and isinstance(fact.meaning, Variable) and fact.meaning in self.once for fact in names)
