"""The files of a family of kernels, such as the adaptive filter: templates/kernels/ISA/FAMILY.h.j2 for each ISA."""

from collections.abc import Callable, Mapping
from typing import Any

from ..designer.design import Design
from .isa import portable
from .isa.record import Isa
from .printer.unit import Unit
from .targets import Target, instruction_sets
from .templates import exists, render


def kernel_sets(target: Target, family: str, *, tuned: bool = True) -> list[Isa]:
    """The sets to generate of a family, best first: the target's best, a PC's, and the best in plain C."""
    if not tuned:
        return [portable.ISA]
    having = [isa for isa in instruction_sets(target) if exists(f"kernels/{isa.name}/{family}.h.j2")]
    own = [isa for isa in having if isa.condition and isa in target.isas]
    others = [isa for isa in having if isa.condition and isa not in target.isas]
    return [*own[:1], *others, next(isa for isa in having if not isa.condition)]


def kernel_files(
    design: Design,
    target: Target,
    family: str,
    *,
    tuned: bool = True,
    variant: str = "",
    each: Callable[[Isa], Mapping[str, Any]] = lambda _: {},
    chooser: str | None = "kernels/family.h.j2",
    **context: Any,
) -> dict[str, str]:
    """NAME_family_ISA.h for each set, and NAME_family.h, which includes the best that the compiler can build.

    `tuned` is false for a design whose word lengths only the portable set handles, and `variant` follows the
    family in the names of the templates for other word lengths. Every template gets `context`,
    and a set's own also what `each` gives for it. The default `chooser` starts with templates/kernels/FAMILY.h.j2 if
    there is one: the family's contract, and what its sets share. With None, the caller's template does the choosing.
    """
    sets = kernel_sets(target, family + variant, tuned=tuned)
    stem = f"{design.name}_{family}"
    files = {
        f"{stem}_{isa.name}.h": render(
            f"kernels/{isa.name}/{family}{variant}.h.j2", design, target, **context, **each(isa)
        )
        for isa in sets
    }
    if chooser:
        files[f"{stem}.h"] = render(chooser, design, target, family=family, kernels=sets, **context)
    return files


def replacements(
    design: Design, target: Target, unit: Unit, **context: Any
) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """For each of a stage's tunable functions that the target has a kernel for, its macro and file; and those files."""
    tuned, files = {}, {}
    for family, heading in unit.tunable().items():
        if isa := next((isa for isa in target.isas if exists(f"kernels/{isa.name}/{family}.h.j2")), None):
            file = f"{design.name}_{family}_{isa.name}.h"
            tuned[family] = f"{design.name}_USE_{isa.name}".upper(), file
            template = f"kernels/{isa.name}/{family}.h.j2"
            files[file] = render(template, design, target, n=unit.sizes, heading=heading, **context)
    return tuned, files


def kernel_label(design: Design, target: Target, sources: Mapping[str, str]) -> dict[str, str]:
    """A test-only file whose string NAME_kernel_set says which of the kernels among `sources` the compiler chose."""
    users = "".join(text for name, text in sources.items() if name != f"{design.name}_arithmetic.h")
    sets = instruction_sets(target)
    tuned = [isa.name for isa in sets if f"{design.name.upper()}_USE_{isa.name.upper()}" in users]
    plain = (isa.name for isa in sets if not isa.condition and any(f"_{isa.name}.h" in name for name in sources))
    text = render("firmware/machine/kernels.c.j2", design, target, tuned=tuned, plain=next(plain, "portable"))
    return {"machine-kernels.c": text}
