"""`suppress`: a small recurrent network steers each band's gain against noise and the echo that a canceller leaves."""

import math
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from ...core import engine
from ...core.language.integers import BANDS, i16, i32, u16, u32
from ...core.language.records import Array, Constants, Record, Sizes, StageState, array, member
from ..banks.grid import Grid
from ..design import TICK
from ..spec.common import Section
from ..stage import Stage
from . import suppress_model as m
from .units import in_q

UNITY_Q15 = 0x8000
LEVEL_BITS = 6
"""A level is a magnitude in LSB of 16-bit audio, with this many fraction bits."""
RATE_BITS = 7
ACTIVATION_BITS = 12
SUM_BITS = ACTIVATION_BITS + m.WEIGHT_BITS
NOISE_FACTOR_BITS = 10
LEAK_BITS = 11
TANH_RANGE = 4
TANH_STEP_BITS = 5
GATE_SLICES = 4
CONTEXT_SLICES = 4
SLICES = GATE_SLICES + 1 + CONTEXT_SLICES
"""The memory, the slow features and the context are updated in this many parts, so that no short call has it all."""
SLOW = m.HIDDEN + m.MEMORY
"""Where the slow features start among the activations."""
HOLD_SHIFT = 5
"""The presence of echo fades over 2^this updates, which outlasts a room."""
SURE_TALK_Q15 = 3 * UNITY_Q15 // 4
PAUSE_Q15 = UNITY_Q15 // 4
"""Under this voice activity, what is heard is the room."""
LOUDNESS_SHIFT = 5
"""The loudness is the sum of the groups' levels over 2^this."""
FIRST_TALKER_LOG2 = 14 << ACTIVATION_BITS
"""A talker near -26 dBFS."""
SILENCE_LOG2 = 6 << ACTIVATION_BITS
"""A little more than dither."""
ROOM_RANGE_LOG2 = 3 << (ACTIVATION_BITS - 1)
"""A pause lies within this of the room. A long phrase lifts the bands' noise by as much."""
NOISE_STEP_LOG2 = 1 << (ACTIVATION_BITS - 6)
PLAYED_STEP_LOG2 = 1 << (ACTIVATION_BITS - 10)
"""So slow a fall that the far end's pauses do not switch the rule for clean talkers on and off."""
ROOM_STEP_LOG2 = 1 << (ACTIVATION_BITS - 4)
TALKER_RISE_SHIFT = 3
TALKER_FALL_SHIFT = 7
CLEAN_LOG2 = 9 << (ACTIVATION_BITS - 1)
"""A talker who is this far above the room begins to be left alone, and an octave further wholly so."""
CLEAN_NOISE_FACTOR = 5
"""In their pauses, this takes steady noise down to the floor."""
BACKGROUND_RISE_SHIFT = 10
MAX_COMFORT_Q4 = 0xFFFF
HIGHPASS_BITS = 24
_MAX_GROUP_GAIN = 128
"""From the bands' levels to a group's, which then fits 32 bits."""
_COMFORT_PEAK = 1.33
"""Uniform noise with this peak in both parts has the power of Gaussian noise with a level of 1."""


class Keys(Section):
    """The suppressor of noise and of residual echo."""

    noise_db: float = Field(12, ge=0, le=60, description="how far noise is turned down")
    depth_db: float = Field(60, gt=0, le=80, description="the most that a band is turned down, as for echo")
    comfort_noise_db: float = Field(
        0, ge=-100, le=0, description="of the noise that fills in during echo, against what noise_db leaves"
    )
    highpass_hz: float = Field(60, ge=0, le=80, description="rumble below this is filtered out; 0 keeps it")
    model: str | None = Field(None, description="a file from `barkforge train`, instead of the built-in model")
    model_text: str | None = Field(None, max_length=m.MAX_BYTES, description="that file's content, in its place")

    @model_validator(mode="before")
    @classmethod
    def _with_the_model(cls, keys: Any, info: ValidationInfo) -> Any:
        """Replaces the model's name by its content, so that a lock file needs nothing beside it."""
        if info.context and isinstance(keys, dict) and isinstance(name := keys.get("model"), str):
            return keys | {"model": None, "model_text": m.Model.read(info.context["folder"] / name).text()}
        return keys

    @field_validator("model_text")
    @classmethod
    def _is_a_model(cls, text: str | None) -> str | None:
        if text is not None:
            m.Model.parse(text)
        return text


class Overlap(Constants):
    """Where a band and a group share frequencies."""

    band: u16
    group: u16
    heard_q12: i32
    """The group's level takes this much of the band's."""
    led_q12: i32
    """The band's controls take this much of the group's."""


class BandPlan(Constants):
    rate_q7: u16
    """At each sample, a level or the gain moves this far towards its new value."""
    echo_fall_q7: u16
    comfort_q16: i32
    """From the background's level to the comfort noise's peak."""
    overlaps_end: u16


class Plan(Constants):
    far_end: int
    """Whether there is a reference or an echo estimate."""
    takes_echo: int
    gives_voice: int
    alike: bool
    """All bands have their samples at the same instants."""
    update_frames: int
    slice_frames: int
    """So few that all slices are in the first half of the period, since the control update ends the second."""
    window_updates: int
    first_room_log2: int
    """A canceller's room counts as silent until it is heard. A stage that is there for noise alone expects some."""
    noise_gain_q15: int
    noise_gain_inverse_q15: int
    least_gain_q15: int
    highpass_q24: tuple[i32, ...]
    """For the lowest band: the gain and the two feedback taps of a second-order section."""
    has_highpass: int
    plans: tuple[BandPlan, ...]
    overlaps: tuple[Overlap, ...]
    """From the lowest frequency up."""
    group_ends: tuple[u16, ...]
    fresh_count: int
    slow_count: int
    """Features of each group."""
    tanh_q15: tuple[i16, ...]
    input_weights: tuple[u32, ...]
    """These four are packed for the kernel `add_products`."""
    context_weights: tuple[u32, ...]
    gate_weights: tuple[u32, ...]
    """Each unit's gate, then its candidate."""
    output_weights: tuple[u32, ...]
    direct_weights: tuple[i16, ...]
    """From a group's own features straight to its controls."""
    hidden_biases: tuple[i32, ...]
    gate_biases: tuple[i32, ...]
    output_biases: tuple[i32, ...]


class Band(Record):
    level: i32 = member(fraction_bits=LEVEL_BITS)
    gain_q15: u16 = member(bound=(0, UNITY_Q15))
    target_q15: u16 = member(bound=(0, UNITY_Q15))
    """The gain for a sample far above the masker."""
    masker: i32 = member(fraction_bits=LEVEL_BITS)
    """A sample at this level gets half the gain. The echo estimate adds to it."""
    smooth_level: i32 = member(fraction_bits=LEVEL_BITS)
    least: i32 = member(fraction_bits=LEVEL_BITS)
    last_least: i32 = member(fraction_bits=LEVEL_BITS)
    noise: i32 = member(fraction_bits=LEVEL_BITS)


class FarBand(Record):
    estimate_level: i32 = member(fraction_bits=LEVEL_BITS)
    microphone_level: i32 = member(fraction_bits=LEVEL_BITS)
    reference_level: i32 = member(fraction_bits=LEVEL_BITS)
    background: i32 = member(fraction_bits=LEVEL_BITS)
    """The noise as it was before the echo began."""
    leak_q11: u16
    comfort_q4: u16
    seed: u32 = member(whole=True)


class State(StageState):
    context: Array[i32] = array(m.HIDDEN, fraction_bits=SUM_BITS)
    """What the biases, the memory and the slow features add to the hidden layer's sums."""
    activations: Array[i16] = array(lambda sizes: SLOW + sizes.slow_count * m.GROUPS, fraction_bits=ACTIVATION_BITS)
    """The hidden layer, the memory, then the slow features."""
    features: Array[i16] = array(lambda sizes: sizes.fresh_count * m.GROUPS, fraction_bits=ACTIVATION_BITS)
    played: Array[i16] = array(lambda sizes: 2 * m.GROUPS if sizes.far_end else 2, fraction_bits=ACTIVATION_BITS)
    """The mean and the peak of each group's reference."""
    memory_q15: Array[i16] = array(m.MEMORY)
    bands: Array[Band] = array(BANDS)
    far_bands: Array[FarBand] = array(lambda sizes: [sizes.far_end] * sizes.BANDS)
    rumble: Array[i32] = array(8)
    """The high-pass's last two inputs and outputs, for each part."""
    unfiltered_q15: i32 = member(bound=(0, UNITY_Q15))
    """How far the high-pass is faded out. It would turn the phase of a clean talker's lowest harmonic."""
    talker_log2: i32 = member(fraction_bits=ACTIVATION_BITS)
    room_log2: i32 = member(fraction_bits=ACTIVATION_BITS)
    noise_log2: i32 = member(fraction_bits=ACTIVATION_BITS)
    played_log2: i32 = member(fraction_bits=ACTIVATION_BITS)
    """The loudness of the talker's peaks, of the pauses, of the bands' noise, and of the reference's peaks."""
    clean_q15: i32 = member(bound=(0, UNITY_Q15))
    """How far the talker is left alone."""
    floor_q15: i32 = member(bound=(0, UNITY_Q15))
    echo_presence_q15: i32 = member(bound=(0, UNITY_Q15))
    voice_activity_q15: i32 = member(bound=(0, UNITY_Q15))
    """The probability that the near end is talking."""
    frames: i32 = member(whole=True, bound=lambda sizes: (0, sizes.update_frames))
    """Since the last update."""
    slices: i32 = member(whole=True, bound=(0, SLICES))
    age: i32 = member(whole=True, bound=(0, m.START_UPDATES))
    window: i32 = member(whole=True, bound=lambda sizes: (0, sizes.window_updates - 1))


def in_fours(n: Sizes) -> bool:
    """Whether a kernel can work on four bands at a time."""
    whole_words = not (n.FINE_BITS or n.SUBBAND_DROPPED_BITS)
    return bool(n.alike and n.BANDS % 4 == 0 and n.takes_echo and n.REFERENCES and whole_words)


def packed(weights: engine.Array) -> tuple[int, ...]:
    """A word has two columns of two rows. Each signed half is the first row's weight plus 256 times the second's."""
    halves = (weights[0::2] + 256 * weights[1::2]) & 0xFFFF
    return _flat(halves[:, 0::2] | halves[:, 1::2] << 16)


def _flat(values: engine.Array) -> tuple[int, ...]:
    return tuple(values.ravel().tolist())


@cache
def _shipped() -> m.Model:
    return m.Model.read(m.SHIPPED)


def _network(keys: Keys, network: m.Network) -> dict[str, tuple[int, ...]]:
    arrays = (m.Model.parse(keys.model_text) if keys.model_text else _shipped()).arrays[network]
    fresh, slow = np.hsplit(arrays["input"], [network.fresh * m.GROUPS])
    by_unit = np.arange(2 * m.MEMORY).reshape(2, -1).T.ravel()
    steps, lift = TANH_RANGE << TANH_STEP_BITS, SUM_BITS - m.BIAS_BITS
    return {
        "tanh_q15": tuple(in_q(math.tanh(step / (1 << TANH_STEP_BITS)), 15) for step in range(-steps, steps + 1)),
        "input_weights": packed(fresh),
        "context_weights": packed(np.hstack([arrays["context"], slow])),
        "gate_weights": packed(arrays["gates"][by_unit]),
        "output_weights": packed(arrays["output"]),
        "direct_weights": _flat(arrays["direct"]),
        "hidden_biases": _flat(arrays["hidden_bias"] << lift),
        "gate_biases": _flat(arrays["gates_bias"][by_unit] << lift),
        "output_biases": _flat(arrays["output_bias"] << lift),
    }


def _highpass(keys: Keys, grid: Grid) -> tuple[int, ...]:
    """A filter with real taps treats a subband as it would the audio. The corner keeps clear of the band's top."""
    band = grid.bands[0]
    corner_hz = min(keys.highpass_hz, 0.6 * band.high_hz, 0.35 * band.rate_hz)
    if corner_hz < 1:
        return 0, 0, 0
    # A Butterworth section by the bilinear transform. scipy.signal would add a second to every command.
    k = math.tan(math.pi * corner_hz / band.rate_hz)
    gain = 1 / (1 + math.sqrt(2) * k + k * k)
    taps = gain, 2 * (1 - k * k) * gain, -(1 - math.sqrt(2) * k + k * k) * gain
    return tuple(in_q(tap, HIGHPASS_BITS) for tap in taps)


def design(keys: Keys, grid: Grid) -> Plan:
    heard, led = m.band_shares([(band.low_hz, band.high_hz) for band in grid.bands])
    heard *= np.minimum(2.0**grid.formats.headroom_bits, _MAX_GROUP_GAIN / np.maximum(heard.sum(axis=0), 1e-9))
    # Rounded as running sums, so that each band's shares make exactly one.
    led_q12 = np.diff(np.rint(np.cumsum(led, axis=1) * 4096), axis=1, prepend=0)
    bands, groups = np.nonzero(led_q12)
    least_gain = 10 ** (-keys.depth_db / 20)
    noise_gain = max(10 ** (-keys.noise_db / 20), least_gain)
    comfort = _COMFORT_PEAK * noise_gain * 10 ** (keys.comfort_noise_db / 20) * 2.0 ** (4 - LEVEL_BITS)
    far_end, highpass = "echo" in grid.linked or grid.references > 0, _highpass(keys, grid)
    update_frames = TICK * max(1, round(m.UPDATE_SECONDS * grid.sample_rate / TICK))
    network = m.FAR if far_end else m.NEAR

    def rate_q7(seconds: float, rate_hz: float) -> int:
        return max(1, in_q(-math.expm1(-1 / (seconds * rate_hz)), RATE_BITS))

    return Plan(
        far_end=far_end,
        takes_echo="echo" in grid.linked,
        gives_voice="voice" in grid.linked,
        alike=bool(grid.common_decimation),
        update_frames=update_frames,
        slice_frames=update_frames // (2 * SLICES),
        window_updates=network.window_updates,
        first_room_log2=SILENCE_LOG2 if far_end else FIRST_TALKER_LOG2 - CLEAN_LOG2 + ROOM_RANGE_LOG2,
        noise_gain_q15=in_q(noise_gain, 15),
        noise_gain_inverse_q15=(1 << 30) // in_q(noise_gain, 15),
        least_gain_q15=in_q(least_gain, 15),
        highpass_q24=highpass,
        has_highpass=any(highpass),
        plans=tuple(
            BandPlan(
                rate_q7=rate_q7(m.LEVEL_SECONDS, band.rate_hz),
                echo_fall_q7=rate_q7(m.ECHO_SECONDS, band.rate_hz),
                # The synthesis drops the share of white noise that lies outside the band.
                comfort_q16=in_q(comfort * math.sqrt(band.rate_hz / (band.high_hz - band.low_hz)), 16),
                overlaps_end=int(np.sum(bands <= k)),
            )
            for k, band in enumerate(grid.bands)
        ),
        overlaps=tuple(
            Overlap(band=k, group=group, heard_q12=in_q(heard[k, group], 12), led_q12=int(led_q12[k, group]))
            for k, group in zip(bands.tolist(), groups.tolist(), strict=True)
        ),
        group_ends=tuple(int(np.sum(groups <= group)) for group in range(m.GROUPS)),
        fresh_count=network.fresh,
        slow_count=network.slow,
        **_network(keys, network),
    )


STAGE = Stage(
    keys=Keys,
    design=design,
    state=State,
    fixed="suppress.fixed",
    reference="suppress.reference",
    telemetry=("voice_activity_q15",),
    gives=("voice",),
    takes_scaled=lambda keys: True,
    # A quarter saves `aec` 1900 bytes, for 3% more work.
    run_frames=lambda grid: TICK // 4 if "echo" in grid.linked and grid.bands[0].decimation < TICK // 2 else TICK,
    optional=("echo", "references", "voice"),
)
