"""Qualcomm's Hexagon DSP: the complex and vector multiplies of its scalar unit, so it needs no HVX."""

import struct
from collections.abc import Iterator

from .record import Encoding, Isa, Target, signed_bits

_DUPLEX, _LAST = 0, 3
"""Values of a word's parse bits, both of which end a packet."""


def _words(code: bytes) -> Iterator[tuple[int, int, int]]:
    for index, word in enumerate(struct.unpack_from(f"<{len(code) // 4}I", code)):
        yield 4 * index, word, word >> 14 & 3


def _decode(code: bytes) -> Iterator[tuple[int, int | None]]:
    """A duplex is two instructions, and a word that only extends the next one's constant is none."""
    packet = 0
    for at, word, parse in _words(code):
        if parse == _DUPLEX:
            yield from ((at, None), (at + 2, None))
        elif word >> 28:
            leaps = word >> 26 == 0b010110  # JUMP and CALL, which count from the packet's start
            yield at, packet + 4 * signed_bits(word, (24, 16), (13, 1)) if leaps else None
        if parse in (_DUPLEX, _LAST):
            packet = at + 4


def _packet_bytes(code: bytes) -> int:
    return next(at + 4 for at, _, parse in _words(code) if parse in (_DUPLEX, _LAST))


# Small code calls helpers that not every run-time library has.
ISA = Isa("hexagon", "defined(__hexagon__) && defined(__clang__)", alignment=8, small_code=False)
TARGETS = (
    Target(
        name="hexagon",
        title="Hexagon V67",
        isas=(ISA,),
        architecture="hexagon",
        # zig has none of the helpers that save registers in small code.
        zig_flags=(
            "-target",
            "hexagon-freestanding",
            "-mcpu=hexagonv67",
            "-G0",
            "-mllvm",
            "-spill-func-threshold-Os=99",
        ),
        gcc_flags=("-mv67", "-G0"),
        gcc="hexagon-clang",
        linux=("qemu-hexagon-static",),
        encoding=Encoding(_decode, _packet_bytes),
    ),
)
