"""The format of saved weights, which the C of `templates/library/weights.c.j2` writes too.

Little-endian throughout: the magic, a 32-bit hash of the layout, each saved signal's values at the width of its C
type, and the CRC-32 of all that.
"""

import json
import zlib
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.cache import digest
from ..core.errors import UserError
from ..core.signals import Signal, width_of
from .design import Design

MAGIC = int.from_bytes(b"BFW\x01", "little")
_FLOAT_MAGIC = int.from_bytes(b"BFF\x01", "little")
_WORD = 4


class Refusal(IntEnum):
    """What `NAME_restore` returns, besides 0."""

    FOREIGN = -1
    DAMAGED = -2

    def error(self) -> UserError:
        if self is Refusal.FOREIGN:
            return UserError("these are not saved weights of this design's layout (bands, tails, precision)")
        return UserError("the saved weights are damaged or cut short")


def saved_signals(design: Design) -> list[Signal]:
    return [signal for signal in design.signals() if signal.saved]


def layout_hash(design: Design) -> int:
    learner, names = design.saved_names()
    shapes = [
        (name, signal.ctype, [part.length for part in signal.parts])
        for name, signal in zip(names, saved_signals(design), strict=True)
    ]
    layout = [learner, design.sample_rate, design.formats.model_dump(), shapes, design.layout()]
    return int(digest([json.dumps(layout, sort_keys=True)])[:8], 16)


def saved_size(design: Design) -> int:
    """Bytes."""
    return 3 * _WORD + sum(signal.size * width_of(signal.ctype) // 8 for signal in saved_signals(design))


def pack(design: Design, values: Mapping[str, NDArray[Any]], *, exact: bool) -> bytes:
    """The saved form of `values`. The float reference is not `exact`: it saves doubles, which only it takes back."""
    body = _header(design, exact) + b"".join(
        values[signal.name].astype(_dtype(signal, exact)).tobytes() for signal in saved_signals(design)
    )
    return body + _word(zlib.crc32(body))


def unpack(design: Design, data: bytes, *, exact: bool) -> dict[str, NDArray[Any]]:
    """The values in `data`. Bytes after the CRC are ignored, since a flash page is read back whole."""
    signals = saved_signals(design)
    start = 2 * _WORD
    end = start + sum(signal.size * _dtype(signal, exact).itemsize for signal in signals)
    if len(data) >= start and data[:start] != _header(design, exact):
        raise Refusal.FOREIGN.error()
    if data[end : end + _WORD] != _word(zlib.crc32(data[:end])):
        raise Refusal.DAMAGED.error()
    values = {}
    for signal in signals:
        stored = values[signal.name] = np.frombuffer(data, _dtype(signal, exact), signal.size, start)
        start += stored.nbytes
        low, high = signal.limits
        if exact and not low <= int(stored.min()) <= int(stored.max()) <= high:
            raise Refusal.DAMAGED.error()
    return values


def former_values(design: Design, data: bytes, *, exact: bool) -> list[int] | None:
    """All values in order, if `data` was saved under the rule that this design has moved on from."""
    former = design.former()
    if former is None or not data.startswith(_header(former, exact)):
        return None
    return [round(value) for values in unpack(former, data, exact=exact).values() for value in values.tolist()]


def _header(design: Design, exact: bool) -> bytes:
    return _word(MAGIC if exact else _FLOAT_MAGIC) + _word(layout_hash(design))


def _word(value: int) -> bytes:
    return value.to_bytes(_WORD, "little")


def _dtype(signal: Signal, exact: bool) -> np.dtype[Any]:
    return np.dtype(signal.ctype.removesuffix("_t") if exact else "float64").newbyteorder("<")
