"""Records as C structs."""

import sys
from dataclasses import dataclass, field

from ...core.errors import UserError
from ...core.language.functions import source_of
from ...core.language.integers import Complex, Pair, Wide, Width
from ...core.language.names import member_name
from ...core.language.records import Audio, Field, Sizes, StageState, Subbands, Type, View, fields, innermost, shape_of
from ...designer.spec.chain import snake_case
from .folding import shared_columns
from .text import INDENT, comment, commented

_LIBRARY = {Complex: "complex", Pair: "complex32", Wide: "wide", Subbands: "subbands", Audio: "audio"}
"""Those that the templates declare."""


def doc_of(record: type, member: str) -> str | None:
    owner = next(each for each in record.__mro__ if member in vars(each).get("__annotations__", ()))
    return source_of(vars(sys.modules[owner.__module__])).docs.get(f"{owner.__name__}.{member}")


@dataclass
class Types:
    """The C names of the types that one stage sees. `lines` gets each struct, after those that it holds."""

    library: str
    high: bool
    names: dict[type, str] = field(default_factory=dict)
    order: dict[type, list[str]] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    taken: tuple[str, ...] = ()
    """The names of types that the templates declare."""

    def name(self, kind: Type) -> str:
        if isinstance(kind, View):
            return self.name(kind.element)
        if isinstance(kind, Width):
            return kind.settled(high=self.high).ctype
        return f"{self.library}_{_LIBRARY[kind]}" if kind in _LIBRARY else self.names[kind]

    def declare(self, record: Type, prefix: str, sizes: Sizes, name: str | None = None) -> None:
        if not isinstance(record, type) or record in _LIBRARY or record in self.names:
            return
        kept = (item for item in fields(record).items() if item[0] not in shared_columns(record, sizes))
        members = {key: each for key, each in kept if not each.member.simulator_only}
        if not members:
            raise UserError(f"{record.__name__} has no members, and C has no empty struct")
        for each in members.values():
            self.declare(innermost(each.type), prefix, sizes)
        wanted = prefix + (name or snake_case(record.__name__))
        self.names[record] = wanted + "_" * sum(
            other.rstrip("_") == wanted for other in (*self.names.values(), *self.taken)
        )
        self.lines += comment(record.__doc__) if record.__doc__ and record is not StageState else []
        self.lines.append("typedef struct {")
        # Small members come first, where Thumb's short offsets reach them, and wide ones first among those.
        self.order[record] = sorted(members, key=lambda key: self._order(members[key], sizes))
        for key, each in ((key, members[key]) for key in self.order[record]):
            shape = "".join(f"[{max(length, 1)}]" for length in shape_of(each.member, sizes))
            line = f"{INDENT}{'volatile ' * each.member.volatile}{self.name(each.type)} {member_name(key)}{shape};"
            self.lines += commented(line, doc_of(record, key))
        self.lines += [f"}} {self.names[record]};", ""]

    def _order(self, member: Field, sizes: Sizes) -> tuple[bool, int]:
        size = self._bytes(member.type, sizes, shape_of(member.member, sizes))
        large = isinstance(member.type, View) or size > 16
        return large, size if large else -size

    def _bytes(self, kind: Type, sizes: Sizes, shape: list[int]) -> int:
        if isinstance(kind, View):
            return (shape[0] if shape else 1) * self._bytes(kind.element, sizes, shape[1:])
        if isinstance(kind, Width):
            return kind.settled(high=self.high).bits // 8
        return sum(self._bytes(each.type, sizes, shape_of(each.member, sizes)) for each in fields(kind).values())
