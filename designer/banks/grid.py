"""The band grid: all that a stage knows of the bank and of its place in the chain."""

from dataclasses import dataclass

from ..design import TICK
from ..formats import Formats


@dataclass(frozen=True)
class GridBand:
    low_hz: float
    high_hz: float
    decimation: int
    rate_hz: float
    """Its samples in a second."""

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2


@dataclass(frozen=True)
class Grid:
    sample_rate: int
    bands: tuple[GridBand, ...]
    formats: Formats
    channels: int
    """That one state of the stage works on."""
    references: int
    linked: frozenset[str]
    """The stage's side signals that another stage gives or takes."""
    microphone_delay: int = 0
    """The samples by which the microphones' bands come after the references'."""
    lookahead: int = 0
    """The samples of latency that the bank has left to the stage."""
    scaled: bool = False
    """Whether its subbands have exponents."""
    scaled_sides: frozenset[str] = frozenset()
    """Its side signals whose other end's subbands have them."""

    @property
    def scale_bits(self) -> int:
        """A full-scale sine gives a subband of magnitude 2^scale_bits."""
        return self.formats.sample_bits - 1 - self.formats.headroom_bits

    @property
    def full_scale_power(self) -> int:
        """What `power` gives for a full-scale sine."""
        return 1 << 2 * self.scale_bits - (self.formats.sample_bits - 16)

    @property
    def common_decimation(self) -> int | None:
        first = self.bands[0].decimation
        return first if all(band.decimation == first for band in self.bands) else None

    def settings(self) -> dict[str, int]:
        """The values of the language's settings."""
        formats = self.formats
        return {
            "BANDS": len(self.bands),
            "MAX_SUBBAND_SAMPLES": max(-(-TICK // band.decimation) for band in self.bands),
            "CHANNELS": self.channels,
            "REFERENCES": self.references,
            "SCALED": int(self.scaled),
        } | formats.settings()
