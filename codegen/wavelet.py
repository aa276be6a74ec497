"""The C files of `wavelet-ica`. The tree and the kernels are templates, and the separation is printed."""

from typing import Any

import numpy as np

from ..designer.wavelet import state
from ..designer.wavelet.design import WaveletIcaDesign
from ..designer.wavelet.tree import SLICE, VECTOR
from ..simulator.wavelet import bands_fixed, rules_fixed
from ..simulator.wavelet.model import ROLES
from .chain import declared_in
from .isa.record import Isa
from .kernels import kernel_files
from .library import Files
from .printer.types import Types
from .printer.unit import Unit, checked_entries
from .targets import Target
from .templates import render


def files(design: WaveletIcaDesign, target: Target) -> Files:
    name, tree, high, sizes = design.name, design.tree, design.formats.high, design.sizes()
    context: dict[str, Any] = {"tree": tree, "limits": state, "SLICE": SLICE}

    def taps(isa: Isa) -> dict[str, Any]:
        return {key: _tap_rows(getattr(tree, key), isa.name) for key in ("split_taps", "merge_taps")}

    tuned, variant = not design.formats.subband_dropped_bits, "_high" * high
    sources = kernel_files(design, target, "wavelet", tuned=tuned, variant=variant, each=taps, **context)
    taken = declared_in([*sources.values(), render("library/arithmetic.h.j2", design, target)])
    types = Types(name, high)
    for record in state.STATES.values():
        types.declare(record, f"{name}_", sizes)
    entries = {getattr(bands_fixed, role): role for role in ("unmixing", *ROLES)}
    entries[bands_fixed.step] = "separation_step"
    if design.plan.joint:
        entries[rules_fixed.cumulant_step] = "cumulant_step"
    program, volatile = checked_entries(entries, high=high), {bands_fixed.convergence_q15}
    context |= {"types": types, "unit": Unit(program, entries, types, sizes, taken, volatile=volatile, private=True)}
    context["helium"] = f"{name}_wavelet_helium.h" in sources
    templates = {".c": "wavelet_ica.c", ".h": "wavelet_ica.h", "_separation.h": "separation.h"}
    return sources | {
        name + end: render(f"wavelet/{each}.j2", design, target, **context) for end, each in templates.items()
    }


def _tap_rows(pair: tuple[int, ...], kernels: str) -> list[list[int]]:
    """Two filters, in the order that the kernels read them."""
    group = {"portable": 1, "dsp": 4, "helium": VECTOR}[kernels]
    taps = np.pad(np.reshape(pair, (2, -1)), ((0, 0), (0, -(len(pair) // 2) % group)))
    if kernels == "dsp":
        taps = taps.reshape(2, -1, group).swapaxes(0, 1).reshape(1, -1)
    return [row.tolist() for row in taps]
