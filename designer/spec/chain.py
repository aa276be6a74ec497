"""The spec of a chain: the keys of the chain itself, and a table for each of its stages."""

import os
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, create_model, model_validator

from ...core.errors import UserError
from ..stage import Stage
from ..stage_file import ENTRY, StageFile
from ..stages import NAMES, built_in, module_of, name_in
from ..wiring import Wiring, takes_references, wire
from .bank import BankedSpec
from .common import Table

MAX_STAGES = 16
_TAKEN = """analysis synthesis highpass highpass_saturations offsets filterbank weights selftest probe slots input
    output"""
"""The library's other C files, the other members of its state, and what reports call its other parts."""


class ChainSpec(BankedSpec):
    chain: list[str] = Field(description='the stages in order; your own is "FILE.py:NAME"')
    microphones: int = Field(ge=1, le=4, description="1 to 4. The inputs are the microphones, then the references")
    references: int = Field(ge=0, le=2, description="0 to 2")

    stages: ClassVar[dict[str, Stage]] = {}
    files: ClassVar[dict[str, StageFile]] = {}
    """Those of the user's stages, by the same names."""
    entries: ClassVar[tuple[str | StageFile, ...]] = ()

    if TYPE_CHECKING:

        def __getattr__(self, stage: str) -> Any: ...

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        self.wiring()
        return self

    def wiring(self) -> Wiring:
        return wire(tuple(self.stages.items()), self.microphones, self.references)

    @classmethod
    def overlay(cls, preset: Table, user: Table, folder: Path) -> Table:
        stages = cls.stages.values()
        channels = {
            "microphones": next((stage.channels for stage in stages if stage.channels), 1),
            "references": int(any(takes_references(stage) and "references" not in stage.optional for stage in stages)),
        }
        preset = channels | {key: value for key, value in preset.items() if key in cls.model_fields}
        spellings = {file.name: name for name, file in cls.files.items() if name not in user}
        user = {spellings.get(key, key): value for key, value in user.items()}
        return super().overlay({name: {} for name in cls.stages} | preset, user, folder)

    def table(self, folder: Path | None = None) -> Table:
        def named(entry: str | StageFile) -> str:
            if isinstance(entry, str):
                return name_in(entry)
            return f"{Path(os.path.relpath(entry.path, folder) if folder else entry.path).as_posix()}:{entry.name}"

        return super().table(folder) | {"chain": list(map(named, self.entries))}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.entries, self.model_dump())


def spec_model(table: Table, folder: Path | None) -> type[ChainSpec]:
    """The spec of the chain in `table`. Users' files start at `folder`; without one, none is run."""
    chain = table.get("chain")
    if not isinstance(chain, list) or not 0 < len(chain) <= MAX_STAGES or not all(isinstance(e, str) for e in chain):
        raise UserError(f'chain: give a list of 1 to {MAX_STAGES} stages, such as ["anc", "suppress"]')
    return _model(tuple(_entry(entry, table.get(entry), folder) for entry in chain))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _entry(entry: str, keys: object, folder: Path | None) -> str | StageFile:
    if entry in NAMES:
        return module_of(entry, keys)
    if not (match := ENTRY.fullmatch(entry)):
        raise UserError(f'chain: no stage {entry[:60]!r}; there are {", ".join(NAMES)}, and your own as "FILE.py:NAME"')
    if folder is None:
        raise UserError(f"its chain has {entry[:60]!r}, and a lock file runs no Python; name the spec instead")
    name = snake_case(match[2])
    if name in (*NAMES, *ChainSpec.model_fields, *dir(ChainSpec), *_TAKEN.split()) or name.startswith("bypass"):
        raise UserError(f"chain: barkforge uses the name {name!r} itself; give your stage another")
    try:
        ChainSpec.usable_in_c(name)
    except ValueError as error:
        raise UserError(f"chain: {match[2]}: {error}") from None
    return StageFile.read(folder / match[1], match[2])


@cache
def _model(entries: tuple[str | StageFile, ...]) -> type[ChainSpec]:
    names = [name_in(entry) if isinstance(entry, str) else snake_case(entry.name) for entry in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"chain: {twice[0]} is there twice, and each stage has one table and one state")
    named = dict(zip(names, entries, strict=True))
    stages = {name: built_in(entry) if isinstance(entry, str) else entry.stage for name, entry in named.items()}
    tables: dict[str, Any] = {name: (stage.keys, ...) for name, stage in stages.items()}
    model = create_model("ChainSpec", __base__=ChainSpec, **tables)
    model.stages, model.entries = stages, entries
    model.files = {name: entry for name, entry in named.items() if isinstance(entry, StageFile)}
    return model


def _unpickled(entries: tuple[str | StageFile, ...], keys: Table) -> ChainSpec:
    return _model(entries).model_validate(keys)
