"""The stages that come with barkforge. Each module here declares one as `STAGE`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..stage import Stage

NAMES = ("align", "anc", "bss", "suppress", "agc", "gains")


def module_of(name: str, keys: object) -> str:
    """The module that declares a stage with these keys, which are not yet checked. It starts with the stage's name."""
    feedback = name == "bss" and isinstance(keys, dict) and keys.get("rule") == "paper"
    return "bss_feedback" if feedback else name


def name_in(module: str) -> str:
    return module.partition("_")[0]


def built_in(module: str) -> "Stage":
    stage: Stage = import_module(f".{module}", __name__).STAGE
    return stage
