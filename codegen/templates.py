"""The jinja2 environment for C, and the names that every template can use."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby
from types import SimpleNamespace
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from ..core.cache import cache_dir
from ..core.language.names import member_name
from ..core.signals import Part, Signal, width_of
from ..designer import weights
from ..designer.design import TICK, Design
from .printer.text import comment, literal
from .targets import Target, instruction_sets

_WIDTH = 120


def render(template: str, design: Design, target: Target, **more: Any) -> str:
    """Renders a template with `design`, `target`, `isas`, `formats`, `name`, `NAME`, `TICK`, `saved` and `more`."""
    former = design.former()
    saved = SimpleNamespace(
        signals=weights.saved_signals(design),
        size=weights.saved_size(design),
        magic=weights.MAGIC,
        layout=weights.layout_hash(design),
        former=former and SimpleNamespace(size=weights.saved_size(former), layout=weights.layout_hash(former)),
        refusal=weights.Refusal,
    )
    return (
        environment()
        .get_template(template)
        .render(
            design=design,
            target=target,
            formats=design.formats,
            name=design.name,
            NAME=design.name.upper(),
            TICK=TICK,
            isas=instruction_sets(target),
            saved=saved if saved.signals else None,
            **more,
        )
    )


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("barkforge.templates", "."),
        bytecode_cache=FileSystemBytecodeCache(str(cache_dir("templates"))),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.globals |= {"runs": _runs, "members": _members, "width_of": width_of, "exists": exists}
    jinja.filters |= {"table": _table, "literal": _literal, "constant": literal, "comment": comment}
    jinja.filters["member_name"] = member_name
    jinja.filters["inside_comment"] = lambda text: "\n".join(comment(text))[3:-3]
    return jinja


@cache
def exists(template: str) -> bool:
    return (files("barkforge.templates") / template).is_file()


@cache
def chain_names() -> tuple[frozenset[str], frozenset[str]]:
    """What follows `NAME_` in the templates of a chain: in the types that they declare, and in any of their names."""
    jinja = environment()
    assert jinja.loader
    paths = jinja.list_templates(filter_func=lambda path: path.startswith(("library/", "banks/", "kernels/")))
    text = "".join(jinja.loader.get_source(jinja, path)[0] for path in paths if path.endswith(".j2"))
    types = re.findall(r"^(?:}|typedef .*) {{ name }}_(\w+);", text, re.MULTILINE)
    return frozenset(types), frozenset(re.findall(r"{{ name }}_(\w+)", text))


def _table(rows: Iterable[Iterable[int]], indent: int = 4) -> str:
    """The body of an array's initialiser, with a blank line between rows."""
    margin = " " * indent
    texts = (", ".join(map(str, row)) + "," for row in rows)
    return "\n\n".join(
        textwrap.fill(text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
        for text in texts
    )


def _literal(value: int) -> str:
    """C has no negative literals, and the most negative 64-bit value has no positive twin."""
    return "INT64_MIN" if value == -(1 << 63) else str(value)


def _members(signal: Signal) -> tuple[str, ...]:
    return (".re", ".im") if signal.complex else ("",)


def _runs(signal: Signal) -> list[Part]:
    """A signal's parts, joined where one loop over `i` can walk several, which keeps the generated code short."""

    def pattern(part: Part) -> tuple[str, int] | Part:
        """A part's lvalue with its index replaced by {}, and that index."""
        index = r"(\d+) \+ i" if re.search(r"\[[^]]*\bi\]", part.lvalue) else r"(\d+)"
        found = [*re.finditer(rf"\[{index}\]", part.lvalue)]
        if not found:
            return part
        at = found[0 if "newest" in part.lvalue else -1]
        return f"{part.lvalue[: at.start()]}[{{}}]{part.lvalue[at.end() :]}", int(at[1])

    def key(item: tuple[int, Part]) -> object:
        found = pattern(item[1])
        return item if isinstance(found, Part) else (found[0], found[1] - item[0])

    offsets = [sum(part.length for part in signal.parts[:count]) for count in range(len(signal.parts))]
    runs = []
    for _, group in groupby(zip(offsets, signal.parts, strict=True), key):
        parts = [part for _, part in group]
        found = pattern(parts[0])
        if len(parts) == 1 or isinstance(found, Part):
            runs += parts
        else:
            lvalue = found[0].format(f"{found[1]} + i" if found[1] else "i")
            runs.append(Part(lvalue, sum(part.length for part in parts)))
    return runs
