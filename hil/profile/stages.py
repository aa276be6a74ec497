"""Which stage of a pipeline each instruction belongs to, going by the names of its C functions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from ...designer.chain import ChainDesign
from ...designer.design import Design
from ..emulators.image import Image
from ..emulators.listing import calls

HELPERS = "mem* and compiler helpers"
_HELPER = re.compile(r"mem(cpy|move|set)$|__|compiler_rt")
"""Of whole functions only: gcc's intrinsics are inlined ones with such names."""
_DEEPEST_CALLS = 6


class Stages:
    """Code is a stage's if a function around it, inlined or not, starts with that stage's name, or if that stage
    alone calls it. A stage of a chain may have any name, so only its public functions go by that."""

    def __init__(self, design: Design, image: Image) -> None:
        self._prefix = f"{design.name}_"
        self._own = list(dict.fromkeys(signal.stage for signal in design.signals()))
        self._linked = {link.name for link in design.wiring.links} if isinstance(design, ChainDesign) else set()
        self._names = [*self._own, "the rest", HELPERS]
        rest = len(self._own)
        self._labels = np.full(len(image.code) // 2 + 1, rest)

        def labels(start: int, end: int) -> NDArray[np.int64]:
            return self._labels[(start - image.code.start) // 2 : (end - image.code.start) // 2]

        functions = list(_functions(image))
        for start, end, function in functions:
            if _HELPER.match(function):
                labels(start, end)[:] = self._names.index(HELPERS)
        for start, end, function in [*functions, *_inlined(image)]:
            if (label := self._label(function)) is not None:
                labels(start, end)[:] = label
        sites = defaultdict(list)
        for site, entry in calls(image):
            sites[entry].append(site)
        for _ in range(_DEEPEST_CALLS):
            for start, end, _name in functions:
                callers = {int(labels(site, site + 2)[0]) for site in sites[start] if not start <= site < end}
                if len(callers) == 1:
                    labels(start, end)[labels(start, end) == rest] = callers.pop()

    def split(self, executed: NDArray[np.int64]) -> dict[str, int]:
        """Sums a `Cost.executed` by stage."""
        totals = np.bincount(self._labels, executed, len(self._names))
        return dict(zip(self._names, map(int, totals), strict=True))

    def _label(self, function: str) -> int | None:
        own = function.removeprefix(self._prefix)
        stages = [each for each in self._own if f"{own}_".startswith(f"{each}_")]
        stages = [each for each in stages if own != function or each not in self._linked]
        return self._own.index(max(stages, key=len)) if stages else None


def _functions(image: Image) -> Iterator[tuple[int, int, str]]:
    ends = [start for start, _ in image.functions[1:]] + [image.code.stop]
    return ((start, end, name) for (start, name), end in zip(image.functions, ends, strict=True))


def _inlined(image: Image) -> Iterator[tuple[int, int, str]]:
    """Address ranges of inlined functions, outer ones first, from the debugging information."""
    with image.path.open("rb") as stream:
        debug = ELFFile(stream).get_dwarf_info()
        for unit in debug.iter_CUs():
            source = unit.get_top_DIE().attributes.get("DW_AT_name")
            if not source or not source.value.endswith(b".c") or source.value.endswith(b"_probe.c"):
                continue
            for function in unit.get_top_DIE().iter_children():
                # The linker leaves the entries of dropped functions behind, with addresses that mean nothing.
                start = function.attributes.get("DW_AT_low_pc")
                if function.tag == "DW_TAG_subprogram" and start and start.value & ~1 in dict(image.functions):
                    yield from (found for found in _inside(debug, function) if found[0] in image.code)


def _inside(debug: Any, parent: Any) -> Iterator[tuple[int, int, str]]:
    for entry in parent.iter_children():
        if entry.tag == "DW_TAG_inlined_subroutine":
            name = entry.get_DIE_from_attribute("DW_AT_abstract_origin").attributes.get("DW_AT_name")
            yield from ((start, end, name.value.decode()) for start, end in _ranges(debug, entry) if name)
        yield from _inside(debug, entry)


def _ranges(debug: Any, entry: Any) -> Iterator[tuple[int, int]]:
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        start = attributes["DW_AT_low_pc"].value
        yield start, start + attributes["DW_AT_high_pc"].value
    elif "DW_AT_ranges" in attributes:
        base = entry.cu.get_top_DIE().attributes["DW_AT_low_pc"].value
        for item in debug.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
            if hasattr(item, "base_address"):
                base = item.base_address
            else:
                offset = 0 if item.is_absolute else base
                yield offset + item.begin_offset, offset + item.end_offset
