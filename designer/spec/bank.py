"""The `[bank]` table of a spec."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .common import Section, Spec, Table

MAX_BANDS = 32
"""Of the direct structure."""
FFT_SIZES = (4, 8, 16, 32, 64)
MAX_EXTRA_BANDS = 16
"""That an FFT's equal bands may be split into, beyond their own number."""
MAX_FFT_BANDS = FFT_SIZES[-1] + MAX_EXTRA_BANDS
MIN_TAPS = 8
MAX_TAPS = 2048
_PRESET_RATE = 16000
_GRID_KEYS = ("scale", "bands", "max_band_hz", "edges_hz", "taps", "max_latency_ms")
_LEAST_LATENCY = 4.5
"""In samples for each equal band. With less, fewer and wider bands cost less."""
_DIRECT_BANDS = 16
_NARROW_HZ, _LOW_HZ = 125, 1000
"""A preset with bands this narrow keeps its number of bands below this frequency, by splitting them."""

Taps = Annotated[int, Field(ge=MIN_TAPS, le=MAX_TAPS)]


class BankSection(Section):
    """The filter bank."""

    scale: Literal["bark", "uniform"] | None = Field(None, description='"bark" or "uniform"')
    bands: int | None = Field(
        None, ge=2, le=MAX_FFT_BANDS, description=f"2 to {MAX_BANDS}, or to {MAX_FFT_BANDS} by FFT"
    )
    max_band_hz: float | None = Field(None, gt=0, description="the Bark scale turns uniform at this width")
    edges_hz: list[float] | None = Field(
        None, min_length=3, max_length=MAX_BANDS + 1, description="from 0 to half the rate, instead of scale and bands"
    )
    taps: Taps | list[Taps] | None = Field(
        None, description=f"of each prototype, {MIN_TAPS} to {MAX_TAPS}; or a list with a length for each band"
    )
    max_latency_ms: float | None = Field(None, gt=0, description="instead of taps: the designer picks them")
    attenuation_db: float = Field(50, ge=20, le=120, description="of every stopband; more costs smaller decimations")
    structure: Literal["auto", "direct", "fft"] = Field(
        "auto", description='"direct": a filter for each band; "fft": equal bands by FFT; "auto": the cheaper'
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.taps is None) == (self.max_latency_ms is None):
            raise ValueError("set taps or max_latency_ms, not both")
        if self.edges_hz is None:
            if self.scale is None or self.bands is None:
                raise ValueError("set scale and bands, or edges_hz")
        elif self.scale or self.max_band_hz or self.bands not in (None, len(self.edges_hz) - 1):
            raise ValueError("edges_hz decides the bands; remove scale, bands and max_band_hz")
        elif any(high - low < 1 for low, high in pairwise(self.edges_hz)):
            raise ValueError("edges_hz must rise, by at least 1 Hz a band")
        if isinstance(self.taps, list):
            if len(self.taps) != self.count:
                raise ValueError(f"taps has {len(self.taps)} lengths for {self.count} bands; give one for each band")
            if len({taps % 2 for taps in self.taps}) > 1:
                raise ValueError("the lengths in taps must be all even or all odd, so that the bands' delays match")
        return self

    @property
    def count(self) -> int:
        return len(self.edges_hz) - 1 if self.edges_hz else self.bands or 0

    def fft_size(self, rate: int) -> int | None:
        """The number of equal bands, if an FFT may compute them. Any more are parts of the lowest."""
        if self.structure == "direct" or self.max_latency_ms is None or self.edges_hz:
            return None
        equal = self.count if self.scale == "uniform" else rate / 2 / (self.max_band_hz or rate)
        sizes = (size for size in FFT_SIZES if abs(equal - size) < 1e-6)
        return next((size for size in sizes if _holds(size, self.count, self.structure)), None)


class BankedSpec(Spec):
    """The spec of a pipeline that works in the filter bank."""

    bank: BankSection

    @model_validator(mode="after")
    def _edges_span_the_spectrum(self) -> Self:
        edges, nyquist = self.bank.edges_hz, self.sample_rate / 2
        if edges and (edges[0] != 0 or edges[-1] != nyquist):
            raise ValueError(f"bank.edges_hz must start at 0 and end at {nyquist:g}, half of sample_rate")
        return self

    @model_validator(mode="after")
    def _fft_is_possible(self) -> Self:
        if self.bank.structure == "fft" and not self.bank.fft_size(self.sample_rate):
            raise ValueError(
                'bank.structure = "fft" needs max_latency_ms and 4, 8, 16, 32 or 64 equal bands: scale = "uniform" '
                f"with as many bands, or a max_band_hz of {self.sample_rate / 2:g} over as many, with up to "
                f"{MAX_EXTRA_BANDS} bands more"
            )
        return self

    @classmethod
    def overlay(cls, preset: Table, user: Table, folder: Path) -> Table:
        mine = user.get("bank", {})
        if isinstance(mine, dict):
            rate = user.get("sample_rate")
            rate = rate if isinstance(rate, int) and 0 < rate < 1e6 else _PRESET_RATE
            size = BankSection(**{key: preset["bank"].get(key) for key in _GRID_KEYS}).fft_size(_PRESET_RATE)
            bank = _refit(preset["bank"], size, rate, mine) if size else _stretch(preset["bank"], rate)
            preset = preset | {"bank": _give_way(bank, mine) | _width_for(mine, rate, fft=bool(size))}
        return super().overlay(preset, user, folder)


def _holds(size: int, bands: int, structure: object) -> bool:
    """A part costs a stage as much as a whole band, so unless the FFT is asked for, there may be only a few."""
    return 0 <= bands - size <= (MAX_EXTRA_BANDS if structure == "fft" else size // 4)


def _refit(bank: Table, size: int, rate: int, user: Table) -> Table:
    """A preset's `size` equal bands keep about their width in hertz, as far as the user's keys allow."""
    width, extra = _PRESET_RATE / 2 / size, bank["bands"] - size
    size = min(max(2 ** round(math.log2(rate / 2 / width)), FFT_SIZES[0]), FFT_SIZES[-1])
    latency = user.get("max_latency_ms")
    while isinstance(latency, int | float) and size > FFT_SIZES[0] and latency * rate / 1000 < _LEAST_LATENCY * size:
        size //= 2
    if user.keys() & {"taps", "scale", "max_band_hz"} or user.get("structure") == "direct":
        size, extra = min(size, _DIRECT_BANDS if rate <= _PRESET_RATE else MAX_BANDS), 0
    elif width <= _NARROW_HZ:
        extra = max(0, extra + round(_LOW_HZ / width - _LOW_HZ / (rate / 2 / size)))
    return bank | {"scale": "bark", "bands": size + min(extra, size // 4), "max_band_hz": rate / 2 / size}


def _width_for(user: Table, rate: int, *, fft: bool) -> Table:
    """The width of the equal bands, where the user gives only a number of bands and an FFT can have that many."""
    bands, structure = user.get("bands"), user.get("structure")
    if not (fft or structure == "fft") or not isinstance(bands, int) or user.keys() & {"taps", "scale", "edges_hz"}:
        return {}
    sizes = [size for size in FFT_SIZES if _holds(size, bands, structure)]
    return {"max_band_hz": rate / 2 / sizes[-1]} if sizes else {}


def _stretch(bank: Table, rate: int) -> Table:
    """A preset's frequencies keep their place relative to the sample rate."""
    bank = dict(bank)
    if "edges_hz" in bank:
        bank["edges_hz"] = [edge * rate / _PRESET_RATE for edge in bank["edges_hz"]]
    if "max_band_hz" in bank:
        bank["max_band_hz"] *= rate / _PRESET_RATE
    return bank


def _give_way(bank: Table, user: Table) -> Table:
    """A preset's keys, less those that the user's keys take the place of."""
    displaced = set()
    if "edges_hz" in user:
        displaced |= {"scale", "bands", "max_band_hz"}
    elif "edges_hz" in bank and user.keys() & {"scale", "bands", "max_band_hz"}:
        bank = bank | {"scale": "bark", "bands": len(bank["edges_hz"]) - 1}
        displaced.add("edges_hz")
    if "scale" in user:
        displaced.add("max_band_hz")
    elif "max_band_hz" in bank and isinstance(user.get("bands"), int) and 0 < user["bands"] <= MAX_BANDS:
        bank = bank | {"max_band_hz": bank["max_band_hz"] * bank["bands"] / user["bands"]}
    if user.keys() & {"taps", "max_latency_ms"}:
        displaced |= {"taps", "max_latency_ms"}
    elif isinstance(bank.get("taps"), list) and user.keys() & {"bands", "edges_hz"}:
        bank = bank | {"taps": max(bank["taps"])}
    return {key: value for key, value in bank.items() if key not in displaced}
