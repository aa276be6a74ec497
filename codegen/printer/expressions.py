"""Expressions as C that gives Python's results, whatever the width of `int`."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.language import vocabulary
from ...core.language.expressions import OPERATORS
from ...core.language.facts import Checked, Named, Variable, promoted
from ...core.language.integers import BOOL, COMPLEX_TYPES, I32, I64, INT, SIZE, U32, Width
from ...core.language.names import member_name
from ...core.language.records import StageState, Type, View, fields, is_record
from .folding import Folding
from .text import literal

if TYPE_CHECKING:
    from .unit import Unit

ATOM, UNARY, CHOICE = 16, 15, 3
_RANKS = {"*": 13, "/": 13, "%": 13, "+": 12, "-": 12, "<<": 11, ">>": 11, "&": 8, "^": 7, "|": 6, "&&": 5, "||": 4}
_SUM, _COMPARISON = 12, 10


class Code(NamedTuple):
    text: str
    rank: int = ATOM
    width: Width | None = None
    """The type that it has in C, which may be narrower than what Python declares."""
    value: int | None = None
    pointer: bool = False
    """Of a record: whether this is its address."""

    def tight(self, rank: int = UNARY) -> str:
        return self.text if self.rank >= rank else f"({self.text})"


@dataclass
class Uses:
    variables: set[Variable] = field(default_factory=set)
    constants: dict[Named, None] = field(default_factory=dict)
    functions: dict[Checked, None] = field(default_factory=dict)


def number(value: int) -> Code:
    return Code(literal(value), ATOM, INT if INT.low < value <= INT.high else I32 if I32.holds(value) else I64, value)


def cast(code: Code, width: Width) -> Code:
    if code.value is not None and code.text.isdigit() and width in (I32, I64, U32):
        return Code(f"{width.ctype[:-2].upper()}_C({code.text})", ATOM, width, code.value)
    return Code(f"({width.ctype}){code.tight()}", UNARY, width, code.value)


def converted(code: Code, kind: Type | None) -> Code:
    """For a store or an argument: with a cast where a compiler would warn without one."""
    if not isinstance(kind, Width) or code.width is None or kind.ctype == code.width.ctype:
        return code
    if code.value is not None and kind.holds(code.value):
        return code
    plain = code.width.ctype.endswith("_t") and code.width != SIZE
    silent = kind.holds(code.width) and (plain or (code.width != SIZE and kind in (I32, I64)))
    return code if silent and (kind.low < 0 or code.width.low == 0) else cast(code, kind)


def balanced(codes: Sequence[Code], width: Width) -> list[Code]:
    """Operands that C brings to this width."""
    result = [
        converted(code, width) if code.value is None or width.holds(code.width or I64) else code for code in codes
    ]
    result = [cast(code, width) if code.width == I64 != width else code for code in result]
    if not any(code.width == width for code in result):
        first = next((index for index, code in enumerate(result) if code.value is None), 0)
        result[first] = cast(result[first], width)
    return result


def joined(sign: str, left: Code, right: Code, width: Width, value: int | None = None) -> Code:
    """With the brackets that compilers ask for, too."""
    rank = _RANKS.get(sign, _COMPARISON)
    least = {"&&": 9, "||": 9}.get(sign, rank if rank >= _SUM else 11 if rank == _COMPARISON else UNARY)
    chained = left.rank == rank and rank not in (_COMPARISON, 11)
    first = left.text if chained else left.tight(least)
    if rank == _COMPARISON and left.text.startswith("!"):
        first = f"({left.text})"
    return Code(f"{first} {sign} {right.tight(max(least, rank + 1))}", rank, width, value)


class Expressions(Folding):
    def __init__(self, checked: Checked, unit: "Unit") -> None:
        super().__init__(checked, unit.sizes)
        self.unit, self.uses = unit, Uses()
        self.names: dict[Variable, str] = {}

    def code(self, node: ast.expr) -> Code:
        fact, value = self.facts[node], self.static(node)
        if named := fact.meaning if isinstance(fact.meaning, Named) else self.shared(node):
            self.uses.constants[named] = None
            name = self.unit.constant_name(named)
            return Code(name) if value is None else number(value)._replace(text=name)
        decided = isinstance(node, ast.Compare | ast.BoolOp) or fact.meaning is len
        if value is not None and (decided or self.from_counter(node)):
            return number(value)
        result: Code = getattr(self, f"_{type(node).__name__.lower()}")(node)
        return result

    def test(self, node: ast.expr) -> Code:
        code = self.code(node)
        if (code.rank >= UNARY and not isinstance(node, ast.Call | ast.UnaryOp)) or code.width == BOOL:
            return code
        return joined("!=", code, number(0), BOOL)

    def argument(self, node: ast.expr, kind: Type) -> str:
        code = self.code(node)
        return f"&{code.text}" if is_record(kind) and not code.pointer else converted(code, kind).text

    def operation(
        self, op: ast.operator, left: Code, right: Code, width: Width, plain: bool, value: int | None
    ) -> Code:
        """`plain` says that no operand can be negative."""
        sign, bits = OPERATORS[type(op)][0], width.bits
        if sign == "<<" and not plain and width.low < 0:
            return Code(f"shift_up{bits}({converted(left, width).text}, {converted(right, INT).text})", ATOM, width)
        if sign in "/%" and not plain:
            operands = ", ".join(converted(code, width).text for code in (left, right))
            return Code(f"floor_{'divide' if sign == '/' else 'modulo'}{bits}({operands})", ATOM, width)
        shift = sign in ("<<", ">>")
        value = None if None in (left.value, right.value) else value
        if (
            value is not None
            and left.width == right.width == INT
            and abs(value) <= INT.high
            and not (shift and (right.value or 0) > 14)
        ):
            return joined(sign, left, right, INT, value)
        return joined(
            sign, *((*balanced([left], width), right) if shift else balanced([left, right], width)), width, value
        )  # type: ignore[call-arg]

    def _constant(self, node: ast.Constant) -> Code:
        assert isinstance(node.value, int)
        code = number(int(node.value))
        source = self.checked.definition.source.lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset]
        if source.lower().startswith(b"0x"):
            return code._replace(text=code.text.replace(str(node.value), f"0x{node.value:X}"))
        return code

    def _name(self, node: ast.Name) -> Code:
        variable = self.facts[node].meaning.same
        self.uses.variables.add(variable)
        return self.variable(variable)

    def variable(self, variable: Variable) -> Code:
        return Code(self.names[variable], ATOM, _width(variable.type), pointer=is_record(variable.type))

    def _attribute(self, node: ast.Attribute) -> Code:
        owner = self.code(node.value)
        text = f"{owner.tight(ATOM)}{'->' if owner.pointer else '.'}{member_name(node.attr)}"
        return Code(text, ATOM, _width(self.facts[node].type))

    def _subscript(self, node: ast.Subscript) -> Code:
        array, index = self.code(node.value), node.slice
        if not isinstance(index, ast.Slice):
            return Code(f"{array.tight(ATOM)}[{self.code(index).text}]", ATOM, _width(self.facts[node].type))
        if index.lower is None or self.static(index.lower) == 0:
            return array
        return Code(f"&{array.tight(ATOM)}[{self.code(index.lower).text}]", UNARY)

    def _binop(self, node: ast.BinOp) -> Code:
        for side, other in ((node.left, node.right), (node.right, node.left)):
            neutral = isinstance(node.op, ast.Add) or (side is node.right and isinstance(node.op, ast.Sub | ast.RShift))
            if neutral and self.from_counter(side) and self.static(side) == 0:
                return self.code(other)
        plain = self.never_negative(node.left) and (isinstance(node.op, ast.LShift) or self.never_negative(node.right))
        left, right = self.code(node.left), self.code(node.right)
        return self.operation(node.op, left, right, self.facts[node].width, plain, self.static(node))

    def _unaryop(self, node: ast.UnaryOp) -> Code:
        if isinstance(node.op, ast.Not):
            return Code(f"!{self.test(node.operand).tight()}", UNARY, BOOL)
        code, sign = self.code(node.operand), OPERATORS[type(node.op)][0]
        if not (code.value is not None and code.width == INT):
            (code,) = balanced([code], self.facts[node].width)
        text = f"({code.text})" if code.text.startswith("-") else code.tight()
        return Code(sign + text, UNARY, code.width, None if code.value is None else self.static(node))

    def _boolop(self, node: ast.BoolOp) -> Code:
        decisive = isinstance(node.op, ast.Or)
        kept = [value for value in node.values if self.truth(value) in (None, decisive)]
        return _all_joined("||" if decisive else "&&", list(map(self.test, kept)))

    def _compare(self, node: ast.Compare) -> Code:
        parts = []
        for op, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            if self.compared(left, op, right):
                continue
            codes = [self.code(left), self.code(right)]
            widths = {code.width for code in codes if code.value is None or code.value < 0}
            if len(widths) > 1 or any(code.width == I64 for code in codes):
                codes = balanced(codes, promoted(self.facts[left], self.facts[right]))
            parts.append(joined(OPERATORS[type(op)][0], codes[0], codes[1], BOOL))
        return _all_joined("&&", parts)

    def _ifexp(self, node: ast.IfExp) -> Code:
        if (taken := self.static(node.test)) is not None:
            return self.code(node.body if taken else node.orelse)
        test, kind = self.test(node.test), self.facts[node].type
        codes = [self.code(node.body), self.code(node.orelse)]
        if is_record(kind):
            codes = [code if code.pointer else Code(f"&{code.text}", UNARY) for code in codes]
        elif isinstance(kind, Width) and kind != BOOL:
            kind = INT if codes[0].width == codes[1].width == INT else kind
            codes = balanced(codes, kind)
        text = f"{test.tight(4 if test.rank in (4, 5) else 9)} ? {codes[0].tight(4)} : {codes[1].tight(CHOICE)}"
        return Code(text, CHOICE, _width(kind), pointer=is_record(kind))

    def _call(self, node: ast.Call) -> Code:
        fact = self.facts[node]
        called = fact.meaning
        if isinstance(called, Width):
            code = self.code(node.args[0])
            return code if code.width == called else cast(code, called)
        if isinstance(called, Checked):
            self.uses.functions[called] = None
            arguments = [
                f"&{self._member(each, 'saturations')}"
                if to.type is StageState and called.definition.kernel
                else self.argument(each, to.type)
                for each, to in zip(node.args, called.parameters, strict=True)
            ]
            return Code(f"{self.unit.function_name(called)}({', '.join(arguments)})", ATOM, _width(fact.type))
        if called in COMPLEX_TYPES:
            return Code(f"({self.unit.types.name(called)}){self.braced(node)}")
        return self._primitive(node, called)

    def braced(self, node: ast.Call) -> str:
        width = fields(self.facts[node].meaning)["re"].type
        assert isinstance(width, Width)
        return (
            "{" + ", ".join(self.argument(each, width.settled(high=self.unit.types.high)) for each in node.args) + "}"
        )

    def _member(self, node: ast.expr, name: str) -> str:
        owner = self.code(node)
        return f"{owner.tight(ATOM)}{'->' if owner.pointer else '.'}{name}"

    def _primitive(self, node: ast.Call, called: Any) -> Code:
        macro, fact = self.unit.types.library.upper(), self.facts[node]
        if called is vocabulary.unlikely:
            return Code(f"{macro}_UNLIKELY({self.test(node.args[0]).text})", ATOM, BOOL)
        if called is vocabulary.local:
            raise self.checked.definition.error(node, "give a local array a name of its own")
        if called in (vocabulary.clear, vocabulary.copy):
            *arrays, count = node.args
            kind, whole = self.facts[arrays[0]].type, self.facts[count].meaning is len and len(arrays) == 1
            assert isinstance(kind, View)
            texts = [self.code(array).text for array in arrays]
            size = f"{converted(self.code(count), SIZE).tight(13)} * sizeof({self.unit.types.name(kind)})"
            if whole and isinstance(count, ast.Call) and ast.dump(count.args[0]) == ast.dump(arrays[0]):
                size = f"sizeof {texts[0]}"
            return Code(f"{macro}_{'CLEAR' if called is vocabulary.clear else 'MOVE'}({', '.join(texts)}, {size})")
        codes = list(map(self.code, node.args))
        if called is vocabulary.wrap_u32:
            return Code(f"(uint32_t){codes[0].tight()}", UNARY, U32)
        if called is vocabulary.bit_length:
            wide = promoted(self.facts[node.args[0]]) == I64
            unsigned = converted(codes[0], Width("uint64_t", 0, I64.high) if wide else U32)
            return Code(f"bit_length{64 if wide else 32}({unsigned.text})", ATOM, INT)
        if called is vocabulary.divide:
            left, right = balanced(codes, fact.width)
            return joined("/", left, right, fact.width)
        name, (text, *others) = (
            f"{called.__name__}{fact.width.bits}",
            (converted(code, fact.width).text for code in codes),
        )
        for other in others:
            text = f"{name}({text}, {other})"
        return Code(text if others else f"{name}({text})", ATOM, fact.width)


def _width(kind: Type | None) -> Width | None:
    return kind if isinstance(kind, Width) else None


def _all_joined(sign: str, codes: Sequence[Code]) -> Code:
    result = codes[0]
    for code in codes[1:]:
        result = joined(sign, result, code, BOOL)
    return result
