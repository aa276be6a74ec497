"""Which structure a spec's bank gets."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.cache import cache_dir, digest, write_text
from ...core.errors import UserError
from ..design import TICK, Design
from ..formats import Formats
from ..spec.bank import MAX_TAPS, BankSection
from .cancelling import for_cancelling
from .cost import direct_cost, fft_cost
from .direct import DirectBank, design_direct
from .edges import first_channels, plan, split_edges
from .fft import LANES, FftBank, quantise
from .low_delay import Pair, Shape, cheapest_pair, split
from .prototypes import Channel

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


class Wish(NamedTuple):
    """What a pipeline asks of its bank."""

    section: BankSection
    rate: int
    formats: Formats
    input_delays: tuple[int, ...]
    """One for each input. The longest counts against a latency limit."""
    outputs: int
    target: str
    stage_work: float
    """Roughly the instructions that the stages spend on a subband sample."""
    only_cancels: bool = False
    """The references are only there to be cancelled, so their bands need not be the microphones'."""


def design_filterbank(wish: Wish) -> AnyBank:
    """Where either structure could serve, the one that costs less on the target. Any core gives its bits."""
    section, fft = wish.section, _design_fft(wish)
    if fft is None:
        if section.structure == "fft":
            raise UserError(
                f"bank.max_latency_ms = {section.max_latency_ms:g}: too short for {section.fft_size(wish.rate)} equal "
                f"bands at attenuation_db = {section.attenuation_db:g}; raise it, lower that, or use wider bands"
            )
        return _design_direct(wish)
    with suppress(UserError):  # the direct structure may be out of reach
        if _is_cheaper(wish, first_channels(section, wish.rate, max(wish.input_delays)), fft):
            channels, _ = plan(section, wish.rate, max(wish.input_delays))
            if _is_cheaper(wish, channels, fft):
                return _design_direct(wish)
    return fft


def estimates(wish: Wish) -> dict[str, int]:
    """The bank's instructions a sample in each structure, if the designer had the choice."""
    with suppress(UserError):
        if _may_choose(wish) and (fft := _design_fft(wish)):
            channels = first_channels(wish.section, wish.rate, max(wish.input_delays))
            return {name: round(cost) for name, cost in _costs(wish, channels, fft).items()}
    return {}


def _may_choose(wish: Wish) -> bool:
    """The direct structure has no tuned kernels in the high profile."""
    return wish.section.structure == "auto" and not wish.formats.high


def _costs(wish: Wish, channels: list[Channel], fft: FftBank) -> dict[str, float]:
    pairs = (len(wish.input_delays) + wish.outputs) / 2
    return {"fft": pairs * fft_cost(fft, wish.target), "direct": pairs * direct_cost(channels, wish.target)}


def _is_cheaper(wish: Wish, channels: list[Channel], fft: FftBank) -> bool:
    costs = _costs(wish, channels, fft)
    more_samples = sum(1 / each.decimation for each in channels) - len(fft.bands) / fft.decimation
    return _may_choose(wish) and costs["direct"] + wish.stage_work * more_samples < costs["fft"]


def _design_direct(wish: Wish) -> DirectBank:
    return design_direct(wish.section, wish.rate, wish.formats, input_delays=wish.input_delays, outputs=wish.outputs)


def _design_fft(wish: Wish) -> FftBank | None:
    section, rate = wish.section, wish.rate
    if not ((size := section.fft_size(rate)) and section.max_latency_ms):
        return None
    most_delay = int(section.max_latency_ms * rate / 1000 + 1e-9) - max(wish.input_delays)
    lead = wish.input_delays[0] if wish.only_cancels and section.count == size else None
    if not (pair := _cached_pair(size, most_delay, section.attenuation_db, lead)):
        return None
    edges = split_edges(size, section.count, rate)
    narrowest = min(np.diff(own).min() for own in edges)
    taps = min(MAX_TAPS, 2 * LANES * math.ceil(_PERIODS_PER_PART * rate / narrowest / (2 * LANES)))
    taps = max(taps, len(pair.analysis))
    parts = [
        split(pair, band, [edge / rate for edge in own], taps, section.attenuation_db) if len(own) > 2 else []
        for band, own in enumerate(edges)
    ]
    return quantise(pair, edges, parts, rate, wish.formats, input_delays=wish.input_delays, outputs=wish.outputs)


def lengthened_lead(section: BankSection, rate: int, lead: int) -> int:
    """Samples that the microphones wait for the references, where a stage asks for `lead`.

    A path that is limited to one band starts before its onset, and the more so the less the band is oversampled.
    """
    if not (lead and section.max_latency_ms and section.fft_size(rate)):
        return lead
    return max(lead, round(min(_LEAD_MS, _LEAD_SHARE * section.max_latency_ms) * rate / 1000))


def _cached_pair(size: int, most_delay: int, attenuation_db: float, lead: int | None) -> Pair | None:
    """The search is the one slow step of a design, and most changes to a spec leave its input alone. With the
    microphones' `lead`, the references get a prototype of their own."""
    if most_delay < size:
        return None
    names = ("low_delay.py", "cancelling.py", "prototypes.py", "base.py")
    sources = (Path(__file__).with_name(name).read_bytes() for name in names)
    path = cache_dir("prototypes") / f"{digest([repr((size, most_delay, attenuation_db, lead)), *sources])}.json"
    if not path.is_file():
        pair = cheapest_pair(size, most_delay, attenuation_db)
        if pair and lead is not None:
            pair = for_cancelling(pair, lead, attenuation_db)
        prototypes = (pair.analysis, pair.synthesis, pair.references) if pair else ()
        lists = [each.tolist() for each in prototypes if each is not None]
        write_text(path, json.dumps(pair and [vars(pair.shape), *lists]))
    stored = json.loads(path.read_bytes())
    return Pair(Shape(**stored[0]), *map(np.array, stored[1:])) if stored else None
