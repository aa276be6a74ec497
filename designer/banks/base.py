"""What the rest of the tool sees of a filter bank, whatever its structure: the band grid, the latency and the state."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.signals import Part, Signal, per_band
from ..design import TICK
from ..formats import Formats, Frozen
from .prototypes import Floats

Complexes = NDArray[np.complex128]

_DEPTH_POINTS = 9


class Taps(Frozen):
    """A complex filter in integers: its value times 2^scale."""

    re: tuple[int, ...]
    im: tuple[int, ...]
    scale: int
    bound: int
    """No exact sum of these taps with full-scale values is larger in magnitude."""

    @property
    def value(self) -> Complexes:
        return np.asarray((np.array(self.re) + 1j * np.array(self.im)) / 2.0**self.scale)


class Window(Frozen):
    """A real filter in integers: its value times 2^scale, with the signs that an FFT's period asks for."""

    prototype: tuple[float, ...]
    taps: tuple[int, ...]
    scale: int
    bound: int
    """No exact sum of one column with full-scale values is larger in magnitude."""


class Band(Frozen):
    low_hz: float
    high_hz: float
    decimation: int

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    @property
    def per_tick(self) -> int:
        """The most subband samples in one tick."""
        return -(-TICK // self.decimation)


class FilterBank(Frozen):
    """Band k has a sample at every input sample n with n % decimation == 0. It is not shifted down in frequency."""

    sample_rate: int
    headroom_bits: int
    """A sine of amplitude A gives a subband of magnitude A / 2^headroom_bits."""
    bands: tuple[Band, ...]
    input_delays: tuple[int, ...]
    """Samples that each input waits before analysis."""
    outputs: int

    @property
    @abstractmethod
    def latency(self) -> int:
        """Samples, besides an input's own delay."""

    @property
    @abstractmethod
    def history(self) -> int:
        """Past input samples that analysis still needs."""

    @property
    @abstractmethod
    def periods(self) -> tuple[int, ...]:
        """Of each counter in the signals `analysis_wait` and `synthesis_wait`."""

    @abstractmethod
    def responses(self, index: int) -> tuple[Complexes, Complexes]:
        """A band's analysis and synthesis filters before quantisation, with any delay of its own.

        subband[t] = sum(analysis[n] input[t - n]), and each adds Re(synthesis[n] subband[t]) to output[t + n].
        """

    @abstractmethod
    def quantised(self, index: int) -> Complexes:
        """A band's analysis filter as the integer taps make it."""

    @abstractmethod
    def stopband(self, index: int) -> tuple[float, float]:
        """A frequency, and the distance from it at which the band's stopband begins, in cycles per sample."""

    @abstractmethod
    def reconstruction_db(self) -> float:
        """In float, for white noise."""

    @abstractmethod
    def layout(self) -> object:
        """What a weight's meaning depends on. Edges are in whole hertz, since their last bits vary by machine."""

    @abstractmethod
    def proof(self, index: int) -> dict[str, int]:
        """The formats and proven bounds of what a band passes through."""

    @abstractmethod
    def synthesis_signals(self, formats: Formats, fed_by: str) -> tuple[Signal, ...]:
        """The state of `state->synthesis`, which keeps what the stage `fed_by` put out."""

    @abstractmethod
    def _structure(self) -> dict[str, Any]:
        """The first lines of the summary."""

    @abstractmethod
    def _taps(self, index: int) -> int:
        """Of a band's analysis filter."""

    @property
    def inputs(self) -> int:
        return len(self.input_delays)

    @property
    def lead(self) -> int:
        """The samples by which the references' bands come before the microphones'."""
        return self.input_delays[0]

    @property
    def oversampling(self) -> float:
        """Complex samples of the bands and their mirror images, for each input sample."""
        return sum(2 / band.decimation for band in self.bands)

    def share(self, index: int) -> Floats:
        """Equation 8: a band's part of the bank's impulse response, without aliasing."""
        return np.asarray(np.convolve(*self.responses(index)).real / self.bands[index].decimation)

    def depth_db(self, index: int) -> float:
        """The lowest gain that a band can reach: what the others pass in the middle half of it."""
        band, share = self.bands[index], self.share(index)
        hz = band.centre_hz + np.linspace(-0.25, 0.25, _DEPTH_POINTS) * (band.high_hz - band.low_hz)
        others = 1 - gain_at(share, hz / self.sample_rate) * np.exp(2j * np.pi * hz / self.sample_rate * self.latency)
        return float(10 * np.log10(np.mean(np.abs(others) ** 2)))

    def stopband_db(self, index: int, *, quantised: bool = False) -> float | None:
        """The analysis filter's highest gain in its stopband, against its peak. An undecimated band has none."""
        if self.bands[index].decimation == 1:
            return None
        return worst_stopband_db(
            self.quantised(index) if quantised else self.responses(index)[0], *self.stopband(index)
        )

    def summary(self) -> dict[str, Any]:
        return self._structure() | {
            "oversampling_percent": 100 * self.oversampling,
            "reconstruction_db": self.reconstruction_db(),
            "bands": [
                {
                    "band": index,
                    "low_hz": band.low_hz,
                    "centre_hz": band.centre_hz,
                    "high_hz": band.high_hz,
                    "taps": self._taps(index),
                    "decimation": band.decimation,
                    "stopband_db": self.stopband_db(index),
                    "depth_db": self.depth_db(index),
                }
                for index, band in enumerate(self.bands)
            ],
        }

    def analysis_signals(self, formats: Formats, run_frames: int = TICK) -> tuple[Signal, ...]:
        """The state of `state->analysis`."""
        history = [
            Part(f"state->analysis.history[{channel}][state->analysis.clock % {run_frames} + i]", self.history + delay)
            for channel, delay in enumerate(self.input_delays)
        ]
        return (
            Signal("clock", "analysis", "uint16_t", [Part("state->analysis.clock")], bound=(0, TICK - 1)),
            Signal(
                "input_history",
                "analysis",
                formats.sample_ctype,
                history,
                fraction_bits=formats.sample_bits - 1,
                bound=formats.sample_bound,
            ),
            subband_signal("subbands", "analysis", self._newest("analysis", self.inputs), formats),
            *self._counters("analysis"),
        )

    def _newest(self, half: str, channels: int) -> list[Part]:
        return [
            part
            for channel in range(channels)
            for part in per_band(f"state->{half}.newest[{{band}}][{channel}]", len(self.bands))
        ]

    def _counters(self, half: str) -> tuple[Signal, ...]:
        own = len(self.periods) == len(self.bands)
        waits = [Part(f"state->{half}.wait[{k}]", band=k if own else None) for k in range(len(self.periods))]
        return (
            Signal(f"{half}_wait", half, "uint16_t", waits, bound=(0, max(self.periods) - 1)),
            Signal(f"{half}_saturations", half, "uint32_t", [Part(f"state->{half}.saturations")]),
        )


def subband_signal(name: str, stage: str, parts: list[Part], formats: Formats) -> Signal:
    fraction_bits = formats.sample_bits - 1 - formats.headroom_bits
    return Signal(
        name, stage, formats.sample_ctype, parts, complex=True, fraction_bits=fraction_bits, bound=formats.sample_bound
    )


def proof_of(analysis: Taps | Window, synthesis: Taps | Window) -> dict[str, int]:
    return {
        "analysis_tap_fraction_bits": analysis.scale,
        "analysis_sum_proven_bits": analysis.bound.bit_length() + 1,
        "synthesis_tap_fraction_bits": synthesis.scale,
        "synthesis_sum_proven_bits": synthesis.bound.bit_length() + 1,
    }


def gain_at(taps: Complexes | Floats, frequencies: Floats) -> Complexes:
    """Frequencies are in cycles per sample."""
    return np.asarray(np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(taps)))) @ taps)


def worst_stopband_db(taps: Complexes | Floats, centre: float, stop: float) -> float:
    size = 16 << len(taps).bit_length()
    gain = np.abs(np.fft.fft(taps, size))
    inside = gain[np.abs((np.fft.fftfreq(size) - centre + 0.5) % 1 - 0.5) > stop]
    # The worst is often at the very edge, between two points of the FFT.
    edges = np.abs(gain_at(taps, centre + stop * np.array([-1, 1])))
    return float(20 * np.log10(inside.max(initial=edges.max()) / gain.max()))


def to_words(scaled: Floats, formats: Formats) -> NDArray[np.int64]:
    """Rounded to `tap_bits` below the largest one's top bit."""
    peak = int(np.abs(scaled).max() + 0.5)
    step = 1 << max(0, peak.bit_length() + 1 - formats.tap_bits)
    return np.asarray(np.round(scaled / step).astype(np.int64) * step)
