"""Which structure a spec's bank gets."""

import json
import math
from pathlib import Path

import numpy as np

from ...core.cache import cache_dir, digest, write_text
from ...core.errors import UserError
from ..design import TICK, Design
from ..formats import Formats
from ..spec.bank import MAX_TAPS, BankSection
from .direct import DirectBank, design_direct
from .edges import split_edges
from .fft import LANES, FftBank, quantise
from .low_delay import Pair, Shape, cheapest_pair, split

AnyBank = DirectBank | FftBank
"""The type of a Design's field. Code that only reads a bank takes a `base.FilterBank`."""

_LEAD_MS, _LEAD_SHARE = 3.5, 0.31
_PERIODS_PER_PART = 2.5
"""A part's filter lasts this many periods of the narrowest part's width."""


class BankedDesign(Design):
    """The Design of a pipeline that works in the filter bank."""

    bank: AnyBank

    @property
    def run_frames(self) -> int:
        """The longest run of the C. Its blocks on the stack and the room in its input histories are as long."""
        return TICK

    def job_periods(self) -> dict[str, tuple[int, ...]]:
        """The signals that count each band's samples up to a slow job, with their periods."""
        return {}


def design_filterbank(
    section: BankSection, rate: int, formats: Formats, *, input_delays: tuple[int, ...] = (0,), outputs: int = 1
) -> AnyBank:
    """The bank of a pipeline with one input for each of `input_delays`. The longest counts against a latency limit.

    Wherever the bands allow an FFT, it costs less on every target, so the target never changes the bits.
    """
    size = section.fft_size(rate)
    if size and section.max_latency_ms:
        most_delay = int(section.max_latency_ms * rate / 1000 + 1e-9) - max(input_delays)
        if pair := _cached_pair(size, most_delay, section.attenuation_db):
            edges = split_edges(size, section.count, rate)
            narrowest = min(np.diff(own).min() for own in edges)
            taps = min(MAX_TAPS, 2 * LANES * math.ceil(_PERIODS_PER_PART * rate / narrowest / (2 * LANES)))
            taps = max(taps, len(pair.analysis))
            parts = [
                split(pair, band, [edge / rate for edge in own], taps, section.attenuation_db) if len(own) > 2 else []
                for band, own in enumerate(edges)
            ]
            return quantise(pair, edges, parts, rate, formats, input_delays=input_delays, outputs=outputs)
        if section.structure == "fft":
            raise UserError(
                f"bank.max_latency_ms = {section.max_latency_ms:g}: too short for {size} equal bands at "
                f"attenuation_db = {section.attenuation_db:g}; raise it, lower that, or use wider bands"
            )
    return design_direct(section, rate, formats, input_delays=input_delays, outputs=outputs)


def lengthened_lead(section: BankSection, rate: int, lead: int) -> int:
    """Samples that the microphones wait for the references, where a stage asks for `lead`.

    A path that is limited to one band starts before its onset, and the more so the less the band is oversampled.
    """
    if not (lead and section.max_latency_ms and section.fft_size(rate)):
        return lead
    return max(lead, round(min(_LEAD_MS, _LEAD_SHARE * section.max_latency_ms) * rate / 1000))


def _cached_pair(size: int, most_delay: int, attenuation_db: float) -> Pair | None:
    """The search is the one slow step of a design, and most changes to a spec leave its input alone."""
    if most_delay < size:
        return None
    sources = (Path(__file__).with_name(name).read_bytes() for name in ("low_delay.py", "prototypes.py", "base.py"))
    path = cache_dir("prototypes") / f"{digest([repr((size, most_delay, attenuation_db)), *sources])}.json"
    if not path.is_file():
        pair = cheapest_pair(size, most_delay, attenuation_db)
        write_text(path, json.dumps(pair and [vars(pair.shape), pair.analysis.tolist(), pair.synthesis.tolist()]))
    stored = json.loads(path.read_bytes())
    return Pair(Shape(**stored[0]), *map(np.array, stored[1:])) if stored else None
