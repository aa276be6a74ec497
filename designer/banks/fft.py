"""The bank by window and FFT, in integers: taps, twiddles, the shifts that range analysis allows, and its named state.

K equal bands share one prototype. Analysis weights the newest samples, oldest first, and sums them in rows of 2K. As
z[n] = sum[n] + i sum[n + K], those are a polynomial whose values at the K roots of x^K = i are the bands. Each pass of
the FFT splits such a modulus into two or four, and divides by as many, so that no value grows. Synthesis runs the
passes backwards, keeps the 2K results as a row, and weights the last rows with its own prototype.

A low band may be split further. Its parts have analysis filters of their own that add up to the band's, so synthesis
only adds them, and the split costs no latency.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...core.signals import Part, Signal, range_of, width_of
from ..formats import Formats, Frozen
from .base import Band, Complexes, FilterBank, Taps, Window, proof_of, subband_signal, to_words
from .low_delay import Pair, Shape, centroid
from .prototypes import Floats

LANES = 8
"""A window's kernel may work on this many columns at once."""
MAX_MICROPHONE_EXPONENT = 3
"""In block floating point. The output's own rounding is then the larger, and an error needs room above the input."""
_WORD_LIMIT = 0.999 * 2**31
"""Of a complex magnitude in the FFT. The rest covers twiddles that were rounded up, and truncated products."""


class Pass(NamedTuple):
    """`blocks` runs of `radix * stride` values, each with `radix - 1` twiddles from `first_twiddle` on."""

    radix: int
    blocks: int
    stride: int
    first_twiddle: int


class Split(Frozen):
    """The analysis filter of a band that is part of an equal band, and not the highest part."""

    band: int
    prototype_re: tuple[float, ...]
    prototype_im: tuple[float, ...]
    analysis: Taps
    """subband = round(sum(taps[n] * input[now - n]) / 2^scale)"""


class FftBank(FilterBank):
    size: int
    """K, the number of equal bands."""
    delay: int
    parents: tuple[int, ...]
    """The equal band that each band is, or is a part of."""
    splits: tuple[Split, ...]
    analysis: Window
    """Its taps are oldest first."""
    reference_analysis: Window | None = None
    """In its place for the inputs that are not synthesised, at the same scale."""
    window_shift: int
    """Brings the window's sums into 32 bits."""
    subband_shift: int
    """From the FFT's results to subbands."""
    twiddles: tuple[tuple[int, int], ...]
    """Cosine and sine, times 2^32 over the pass's radix."""
    input_shift: int
    """From subbands up to the inverse FFT's values."""
    row_shift: int
    """From its results to a row."""
    synthesis: Window
    """output = round(sum / 2^scale)"""

    @property
    def decimation(self) -> int:
        return self.bands[0].decimation

    @property
    def latency(self) -> int:
        return self.delay

    @property
    def history(self) -> int:
        return max(map(self._taps, range(len(self.bands)))) - 1

    @property
    def periods(self) -> tuple[int, ...]:
        return (self.decimation,)

    @property
    def analysis_rows(self) -> int:
        return len(self.analysis.taps) // (2 * self.size)

    @property
    def synthesis_rows(self) -> int:
        return len(self.synthesis.taps) // self.decimation

    @property
    def passes(self) -> list[Pass]:
        return list(_passes(self.size))

    def top_of(self, index: int) -> int:
        """The highest part of the equal band that a band belongs to."""
        return bisect_right(self.parents, self.parents[index]) - 1

    @cached_property
    def tops(self) -> tuple[int, ...]:
        """For each of the FFT's results, the band that it is, or that band's highest part. In each four results, the
        first two are conjugated."""
        parents = (int(min(turn, 1 - turn) * 2 * self.size) for turn in _moduli(self.size)[-1])
        return tuple(self.top_of(self.parents.index(parent)) for parent in parents)

    @cached_property
    def row_starts(self) -> tuple[int, ...]:
        """For each row from the newest back, the column that the first of the next outputs reads."""
        return tuple((age * self.decimation - 1 - self.delay) % (2 * self.size) for age in range(self.synthesis_rows))

    @property
    def row_length(self) -> int:
        """A row goes on with its own start, so that no output has to wrap around it."""
        return max(2 * self.size, max(self.row_starts) + self.decimation)

    @property
    def spare_rows(self) -> int:
        """Rows that are written before the kept ones move back to the start. A canceller with many bands is short of
        RAM, and hardly feels a move for each row."""
        per_tick = self.bands[0].per_tick
        return 1 if per_tick <= 4 and self.inputs > self.outputs else max(per_tick // 2, 2)

    @property
    def row_scale(self) -> float:
        """A row's values over the real parts of the modulated subbands' sum."""
        return float(2.0 ** (self.input_shift - self.row_shift) / self.size)

    @cached_property
    def pair(self) -> Pair:
        shape = Shape(self.size, self.decimation, self.delay, self.analysis_rows, self.synthesis_rows)
        return Pair(shape, np.array(self.analysis.prototype), np.array(self.synthesis.prototype))

    @property
    def lead(self) -> int:
        own, theirs = (np.array(self.of_input(channel).analysis.prototype) for channel in (0, self.inputs - 1))
        return super().lead + round(centroid(own) - centroid(theirs))

    def of_input(self, channel: int) -> "FftBank":
        """The bank as that input passes through it."""
        if self.reference_analysis is None or channel < self.outputs:
            return self
        own = {"analysis": self.reference_analysis, "reference_analysis": None}
        return FftBank(**{name: getattr(self, name) for name in FftBank.model_fields} | own)

    def windows(self) -> tuple[Floats, Floats]:
        """The taps of analysis and synthesis before quantisation."""
        return _analysis_window(self.pair.analysis, self.size, self.headroom_bits), _synthesis_window(
            self.pair, self.headroom_bits, self.row_scale
        )

    def split_filter(self, split: Split) -> Complexes:
        prototype = np.array(split.prototype_re) + 1j * np.array(split.prototype_im)
        return _analysis_filter(self.pair, prototype, self.parents[split.band], self.headroom_bits)

    def responses(self, index: int) -> tuple[Complexes, Complexes]:
        parent = self.parents[index]
        whole = _analysis_filter(self.pair, self.pair.analysis, parent, self.headroom_bits)
        time = np.arange(len(self.synthesis.taps)) + len(self.analysis.taps) - 1 - self.delay
        synthesis = self.pair.synthesis * carrier(parent, self.size, time) * self.decimation * 2**self.headroom_bits
        return self._part(index, whole, {split.band: self.split_filter(split) for split in self.splits}), synthesis

    def quantised(self, index: int) -> Complexes:
        time = np.arange(len(self.analysis.taps))
        taps = np.array(self.analysis.taps) * _signs(time, self.size) / 2.0**self.analysis.scale
        whole = (taps * carrier(self.parents[index], self.size, -time))[::-1]
        return self._part(index, whole, {split.band: split.analysis.value for split in self.splits})

    def _part(self, index: int, whole: Complexes, own: dict[int, Complexes]) -> Complexes:
        if index in own:
            return own[index]
        rest = np.pad(whole, (0, self._taps(index) - len(whole)))
        for band, taps in own.items():
            if self.parents[band] == self.parents[index]:
                rest[: len(taps)] -= taps
        return rest

    def stopband(self, index: int) -> tuple[float, float]:
        return (self.parents[index] + 0.5) / (2 * self.size), self.pair.shape.stop

    def reconstruction_db(self) -> float:
        return self.pair.reconstruction_db()

    def layout(self) -> object:
        own = ["references"] if self.reference_analysis else []
        return [self.input_delays, [round(band.high_hz) for band in self.bands], self.size, self.decimation, *own]

    def proof(self, index: int) -> dict[str, int]:
        own = (split.analysis for split in self.splits if split.band == index)
        return proof_of(next(own, self.analysis), self.synthesis)

    def _structure(self) -> dict[str, Any]:
        return {"structure": "fft", "fft_size": self.size, "synthesis_taps": len(self.synthesis.taps)}

    def _taps(self, index: int) -> int:
        own = (len(split.analysis.re) for split in self.splits if self.parents[split.band] == self.parents[index])
        return next(own, len(self.analysis.taps))

    def synthesis_signals(self, formats: Formats, fed_by: str) -> tuple[Signal, ...]:
        channels, kept = range(self.outputs), (self.synthesis_rows - 1) * self.row_length
        rows = [
            Part(f"state->synthesis.rows[{c}][state->synthesis.fill * {self.row_length} + i]", kept) for c in channels
        ]
        due = [Part(f"state->synthesis.due[{channel}][i]", self.decimation) for channel in channels]
        audio: dict[str, Any] = {"fraction_bits": formats.sample_bits - 1, "bound": formats.sample_bound}
        return (
            subband_signal("synthesis_input", fed_by, self._newest("synthesis", self.outputs), formats),
            Signal(
                "row_fill", "synthesis", "uint16_t", [Part("state->synthesis.fill")], bound=(0, self.spare_rows - 1)
            ),
            Signal("rows", "synthesis", formats.sample_ctype, rows, **audio),
            Signal("due", "synthesis", formats.sample_ctype, due, **audio),
            *self._counters("synthesis"),
        )


def quantise(
    pair: Pair,
    edges: Sequence[Sequence[float]],
    parts: Sequence[Sequence[Complexes]],
    rate: int,
    formats: Formats,
    *,
    input_delays: tuple[int, ...],
    outputs: int,
) -> FftBank:
    """`edges` has each equal band's edges in hertz, and `parts` the prototypes of all its parts but the highest."""
    size, headroom = pair.shape.size, formats.headroom_bits
    parents = tuple(parent for parent, own in enumerate(edges) for _ in own[1:])
    splits = [
        Split(
            band=parents.index(parent) + index,
            prototype_re=tuple(prototype.real.tolist()),
            prototype_im=tuple(prototype.imag.tolist()),
            analysis=_quantise_split(_analysis_filter(pair, prototype, parent, headroom), formats),
        )
        for parent, own in enumerate(parts)
        for index, prototype in enumerate(own)
    ]
    (analysis, *own), window_shift = _quantise_analysis(pair, formats)
    subband_shift = analysis.scale - window_shift - int(math.log2(size))
    # The first inverse pass adds four bands before it divides. Later ones add four means of such.
    four_bands = sum(sorted(len(own) - 1 for own in edges)[-4:]) * math.sqrt(2) * formats.full_scale
    input_shift = int(math.log2(_WORD_LIMIT / four_bands))
    # Left unchanged, the subbands give back K times the window's sums, and a row holds any of those. A spec with
    # no headroom prefers less rounding to the odd peak near full scale, so it may lack half a bit.
    row_bits = math.ceil(math.log2(analysis.bound / formats.full_scale) - (0 if headroom else 0.5))
    row_shift = input_shift + row_bits - analysis.scale
    row_scale = 2.0 ** (input_shift - max(row_shift, 0)) / size
    return FftBank(
        sample_rate=rate,
        headroom_bits=headroom,
        bands=tuple(
            Band(low_hz=low, high_hz=high, decimation=pair.shape.decimation)
            for own in edges
            for low, high in pairwise(own)
        ),
        input_delays=input_delays,
        outputs=outputs,
        size=size,
        delay=pair.shape.delay,
        parents=parents,
        splits=tuple(splits),
        analysis=analysis,
        reference_analysis=own[0] if own else None,
        window_shift=window_shift,
        subband_shift=subband_shift,
        twiddles=tuple(_twiddles(size, formats)),
        input_shift=input_shift,
        row_shift=max(row_shift, 0),
        synthesis=_quantise_synthesis(pair, _synthesis_window(pair, headroom, row_scale), formats),
    )


def _passes(size: int) -> Iterator[Pass]:
    blocks, twiddles = 1, 0
    while blocks < size:
        radix = 4 if (size // blocks).bit_length() % 2 else 2
        yield Pass(radix, blocks, size // blocks // radix, twiddles)
        blocks, twiddles = blocks * radix, twiddles + blocks * (radix - 1)


def _moduli(size: int) -> list[list[Fraction]]:
    """Before each pass and after the last, the angle in turns of the c of each block's modulus x^n - c."""
    turns = [[Fraction(1, 4)]]
    for each in _passes(size):
        turns.append([(turn + root) / each.radix for turn in turns[-1] for root in range(each.radix)])
    return turns


def _twiddles(size: int, formats: Formats) -> Iterator[tuple[int, int]]:
    """The standard profile leaves their low halves at zero, for cores that multiply only 16 bits at a time."""
    step = 1 << 32 - width_of(formats.sample_ctype)
    for each, turns in zip(_passes(size), _moduli(size), strict=False):
        for angle in (2 * math.pi * turn * power / each.radix for turn in turns for power in range(1, each.radix)):
            cosine, sine = (round(part(angle) * 2**32 / each.radix / step) * step for part in (math.cos, math.sin))
            yield cosine, sine


def carrier(band: int, size: int, time: Any) -> Complexes:
    return np.asarray(np.exp(1j * np.pi * (band + 0.5) / size * time))


def _signs(time: Any, size: int) -> Any:
    """Every band's carrier changes its sign after 2K samples."""
    return 1 - 2 * (time // (2 * size) % 2)


def _analysis_filter(pair: Pair, prototype: Complexes | Floats, band: int, headroom_bits: int) -> Complexes:
    """A carrier's phase is 0 at the window's oldest sample."""
    time = np.arange(len(prototype)) - (len(pair.analysis) - 1)
    return np.asarray(prototype * carrier(band, pair.shape.size, time) * 2.0 ** (1 - headroom_bits))


def _analysis_window(prototypes: Floats, size: int, headroom_bits: int) -> Floats:
    signs = _signs(np.arange(prototypes.shape[-1]), size)
    return np.asarray(prototypes[..., ::-1] * signs * 2.0 ** (1 - headroom_bits))


def _synthesis_window(pair: Pair, headroom_bits: int, row_scale: float) -> Floats:
    """Makes up for decimation, for the mirror bands and for the scale of the rows."""
    time = np.arange(len(pair.synthesis)) + len(pair.analysis) - 1 - pair.shape.delay
    gain = pair.shape.decimation * 2**headroom_bits / row_scale
    return np.asarray(pair.synthesis * _signs(time, pair.shape.size) * gain)


def _scales(exact: Floats, formats: Formats) -> Iterator[tuple[int, Any]]:
    """From the finest scale at which the taps fit their container downwards, with the taps."""
    largest = range_of(formats.sample_ctype)[1]
    for scale in range(int(math.log2(largest / np.abs(exact).max())), 0, -1):
        if np.abs(taps := to_words(exact * 2.0**scale, formats)).max() <= largest:
            yield scale, taps
    raise AssertionError("a filter with a gain near one always fits")


def _window(prototype: Floats, taps: Any, scale: int, bounds: Any) -> Window:
    return Window(prototype=tuple(prototype.tolist()), taps=tuple(taps.tolist()), scale=scale, bound=int(bounds.max()))


def _quantise_analysis(pair: Pair, formats: Formats) -> tuple[list[Window], int]:
    """No pass gives a value larger than the mean of those that it combines, so it is enough that the complex sums of
    the window fit, and that their mean leaves room for rounding."""
    size, prototypes = (
        pair.shape.size,
        np.array([each for each in (pair.analysis, pair.references) if each is not None]),
    )
    for scale, taps in _scales(_analysis_window(prototypes, size, formats.headroom_bits), formats):
        bounds = np.abs(taps).reshape(len(taps), -1, 2 * size).sum(axis=1) * formats.full_scale
        sizes = np.hypot(bounds[:, :size], bounds[:, size:])
        needed = max(sizes.max(), sizes.mean(axis=1).max() + 2.0 ** (scale + formats.subband_dropped_bits) / size)
        shift = max(0, math.ceil(math.log2(needed / _WORD_LIMIT)))
        if formats.high or not shift:
            return [_window(prototypes[n], taps[n], scale, bounds[n]) for n in range(len(taps))], shift
    raise AssertionError


def _quantise_synthesis(pair: Pair, exact: Floats, formats: Formats) -> Window:
    for scale, taps in _scales(exact, formats):
        bounds = np.abs(taps).reshape(-1, pair.shape.decimation).sum(axis=0) * formats.full_scale
        if int(bounds.max()) + (1 << scale + MAX_MICROPHONE_EXPONENT) <= range_of(formats.sum_ctype)[1]:
            return _window(pair.synthesis, taps, scale, bounds)
    raise AssertionError


def _quantise_split(exact: Complexes, formats: Formats) -> Taps:
    for scale, taps in _scales(np.stack([exact.real, exact.imag]), formats):
        bound = int(np.abs(taps).sum(axis=1).max()) * formats.full_scale
        if bound + (1 << scale + formats.subband_dropped_bits) <= range_of(formats.sum_ctype)[1]:
            return Taps(re=tuple(taps[0].tolist()), im=tuple(taps[1].tolist()), scale=scale, bound=bound)
    raise AssertionError
