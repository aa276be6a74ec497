"""Declared widths, complex values, and the constants that every design gives its stages."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, cast


@dataclass(frozen=True)
class Width:
    """A C integer type. `wider` takes its place in the high profile, or in the 64-bit form of a generic function."""

    ctype: str
    low: int
    high: int
    wider: "Width | None" = None
    generic: bool = False

    @classmethod
    def signed(cls, bits: int) -> "Width":
        return cls(f"int{bits}_t", -(1 << bits - 1), (1 << bits - 1) - 1)

    @property
    def bits(self) -> int:
        return max((self.high - self.low).bit_length() + 15 & ~15, 16)

    def holds(self, other: "Width | int") -> bool:
        low, high = (other.low, other.high) if isinstance(other, Width) else (other, other)
        return self.low <= low and high <= self.high

    def settled(self, *, high: bool, wide: bool = False) -> "Width":
        if self.wider and (wide if self.generic else high):
            return self.wider
        return Width(self.ctype, self.low, self.high)

    def or_else(self, wider: "Width", *, generic: bool = False) -> "Width":
        return Width(self.ctype, self.low, self.high, wider, generic)


I16, I32, I64 = Width.signed(16), Width.signed(32), Width.signed(64)
U16, U32 = Width("uint16_t", 0, 0xFFFF), Width("uint32_t", 0, 0xFFFF_FFFF)
BOOL, INT, SIZE = Width("int", 0, 1), Width("int", I16.low, I16.high), Width("size_t", 0, U16.high)
"""These hold only what they would on a core with a 16-bit `int`."""

i16 = Annotated[int, I16]
u16 = Annotated[int, U16]
i32 = Annotated[int, I32]
u32 = Annotated[int, U32]
i64 = Annotated[int, I64]
Sample = Annotated[int, I16.or_else(I32)]
"""Audio, or a part of a subband: 16 bits, or 24 in 32 in the high profile."""
Sum = Annotated[int, I32.or_else(I64)]
"""Holds the product of two samples."""
Power = Annotated[int, U32.or_else(I64)]
"""Holds what `power` gives."""

# For kernels, whose C is written by hand.
Int = Annotated[int, INT]
Size = Annotated[int, SIZE]
Word = Annotated[int, I32.or_else(I64, generic=True)]
Unsigned = Annotated[int, U32.or_else(Width("uint64_t", 0, I64.high), generic=True)]


class Complex(NamedTuple):
    """A subband sample. Like the other complex types it is a value, and a Python `complex` in a float form."""

    re: Sample
    im: Sample


class Pair(NamedTuple):
    re: i32
    im: i32


class Wide(NamedTuple):
    re: i64
    im: i64


COMPLEX_TYPES = (Complex, Pair, Wide)


@dataclass(frozen=True)
class Setting:
    """A constant of the design: a macro in C, and data to the simulator, so that a new spec compiles nothing."""

    name: str


def _setting(name: str) -> int:
    return cast(int, Setting(name))


BANDS = _setting("BANDS")
MAX_SUBBAND_SAMPLES = _setting("MAX_SUBBAND_SAMPLES")
CHANNELS = _setting("CHANNELS")
REFERENCES = _setting("REFERENCES")
SCALED = _setting("SCALED")
"""Whether the stage's subbands have exponents."""
SAMPLE_BITS = _setting("SAMPLE_BITS")
SAMPLE_MIN = _setting("SAMPLE_MIN")
SAMPLE_MAX = _setting("SAMPLE_MAX")
FINE_BITS = _setting("FINE_BITS")
"""Of a sample, beyond 16."""
SUBBAND_DROPPED_BITS = _setting("SUBBAND_DROPPED_BITS")
WEIGHT_DROPPED_BITS = _setting("WEIGHT_DROPPED_BITS")
UPDATE_SHIFT = _setting("UPDATE_SHIFT")
FILTER_SHIFT = _setting("FILTER_SHIFT")
