"""The processors that barkforge generates code for."""

from importlib import import_module
from pkgutil import iter_modules
from typing import get_args

from ..core.errors import UserError
from ..designer.spec import common
from . import isa
from .isa import avx2, neon, portable
from .isa.record import Isa
from .isa.record import Target as Target

_MODULES = [import_module(f"{isa.__name__}.{module.name}") for module in iter_modules(isa.__path__)]
_RECORDS = {target.name: target for module in _MODULES for target in getattr(module, "TARGETS", ())}
TARGETS: dict[str, Target] = {name: _RECORDS[name] for name in get_args(common.Target)}
_PC = (avx2.ISA, neon.ISA)


def instruction_sets(target: Target) -> list[Isa]:
    """Every set that the C for `target` may use, best first: its own, a PC's, and then plain C."""
    return sorted(dict.fromkeys([*target.isas, *_PC, portable.ISA]), key=lambda each: each.condition is None)


def find_target(name: str) -> Target:
    """The target called `name`, or an error that lists them all."""
    if name not in TARGETS:
        raise UserError(f"unknown target {name!r}: choose one of {', '.join(TARGETS)}")
    return TARGETS[name]
