"""The C files of the filter bank."""

import math
from dataclasses import dataclass
from typing import Any

from ..core.signals import range_of
from ..designer.banks.choice import BankedDesign
from ..designer.banks.direct import SYNTHESIS_OVERREAD, DirectBank
from ..designer.banks.fft import LANES, FftBank
from .fft_tables import vector_twiddles, windows_of
from .isa.record import Isa
from .kernels import kernel_files, kernel_sets
from .library import Files
from .targets import Target
from .templates import render

_ANALYSIS_OVERREAD = 16
"""A direct analysis kernel may read this many samples past a window's end, with zero taps."""


@dataclass(frozen=True)
class Layout:
    """Sizes of the C state, and facts that the C can be specialised on."""

    input_starts: list[int]
    history_row: int
    synthesis_row: int
    run_samples: int
    """The most of one band in a run."""
    fft: bool
    bound_percent: float


def run_samples(design: BankedDesign) -> int:
    return max(math.ceil(design.run_frames / band.decimation) for band in design.bank.bands)


def _layout(design: BankedDesign) -> Layout:
    bank = design.bank
    starts = [bank.history + delay for delay in bank.input_delays]
    row = max(starts) + design.run_frames + (0 if isinstance(bank, FftBank) else _ANALYSIS_OVERREAD)
    if isinstance(bank, FftBank):
        synthesis_row = (bank.synthesis_rows - 1 + bank.spare_rows) * bank.row_length + LANES
        windows = (bank.analysis, bank.of_input(bank.inputs - 1).analysis, bank.synthesis)
        bound = max([window.bound for window in windows] + [split.analysis.bound for split in bank.splits])
    else:
        synthesis_row = bank.synthesis_starts[-1] + SYNTHESIS_OVERREAD
        bound = max(max(band.analysis.bound, band.synthesis.bound) for band in bank.bands)
    return Layout(
        input_starts=starts,
        history_row=row + row % 2,
        synthesis_row=synthesis_row,
        run_samples=run_samples(design),
        fft=isinstance(bank, FftBank),
        bound_percent=math.ceil(10_000 * bound / range_of(design.formats.sum_ctype)[1]) / 100,
    )


def render_banked(template: str, design: BankedDesign, target: Target, **more: Any) -> str:
    """Renders a template with `bank` and `layout` too."""
    return render(template, design, target, bank=design.bank, layout=_layout(design), **more)


def filterbank_files(design: BankedDesign, target: Target) -> Files:
    """NAME_filterbank.c and .h with their kernels. NAME.h includes the template filterbank_types.h.j2."""
    bank, stem = design.bank, f"{design.name}_filterbank"
    context: dict[str, Any] = {"bank": bank, "layout": _layout(design), "tuned": not design.formats.high}
    if isinstance(bank, FftBank):
        files = kernel_files(design, target, "window", windows=windows_of(bank), **context)
        context["tuned"] = True  # the FFT has 32-bit values in either profile
        files |= kernel_files(design, target, "transform", vector_twiddles=vector_twiddles(bank), **context)
        files[f"{stem}.c"] = render("banks/fft.c.j2", design, target, **context)
    else:
        files = _direct_files(design, bank, target, context)
    return files | {f"{stem}.h": render("banks/filterbank.h.j2", design, target, **context)}


def _direct_files(design: BankedDesign, bank: DirectBank, target: Target, context: dict[str, Any]) -> Files:
    def taps(isa: Isa) -> dict[str, Any]:
        assert isa.direct_taps
        return {"tables": isa.direct_taps(bank, target)}

    kernels = kernel_sets(target, "filterbank", tuned=context["tuned"])
    equal_taps = all(band.taps == bank.taps for band in bank.bands)
    source = render("banks/direct.c.j2", design, target, kernels=kernels, equal_taps=equal_taps, **context)
    files = kernel_files(design, target, "filterbank", each=taps, chooser=None, **context)
    return files | {f"{design.name}_filterbank.c": source}
