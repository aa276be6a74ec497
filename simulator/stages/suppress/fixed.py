"""The suppressor. A network sets each band's controls about every 8 ms, and the gain follows every subband sample.

Scaling and overflow. The error's level stays under 2^22, so it has room for a ratio's 8 bits. No gain is above one.
The high-pass and the comfort noise can take a sample past its range, where it is saturated and counted.
"""

from ....core.language.functions import kernel, out_of_line, tunable
from ....core.language.integers import (
    BANDS,
    FINE_BITS,
    REFERENCES,
    SAMPLE_MAX,
    SAMPLE_MIN,
    SCALED,
    Complex,
    Sample,
    Sum,
    i32,
    i64,
)
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import (
    clamp,
    clear,
    divide,
    round_shift,
    round_subband,
    saturate_subband,
    wrap_u32,
)
from ....designer.stages import suppress as c
from ....designer.stages.ports import Echo, Voice
from ....designer.stages.suppress import Plan, State
from .control_fixed import control_update, follow_background
from .network_fixed import catch_up

RUMBLE_BITS = 12
"""Fraction bits of the high-pass's state, on the scale of 16-bit audio."""


@kernel("levels")
def eight_magnitudes(z: Complex) -> i32:
    a, b = min(abs(z.re), SAMPLE_MAX), min(abs(z.im), SAMPLE_MAX)
    return 8 * max(a, b) + 3 * min(a, b)


@kernel("levels")
def plus_twice(z: Complex, half: Complex) -> Complex:
    re = clamp(z.re + 2 * half.re, SAMPLE_MIN, SAMPLE_MAX)
    return Complex(re, clamp(z.im + 2 * half.im, SAMPLE_MIN, SAMPLE_MAX))


def exponent_of(block: Subbands, n: i32) -> i32:
    return block.exponents[n] if SCALED else 0


def magnitude(z: Complex, exponent: i32) -> i32:
    """As a level at the true scale, and within 7%: the larger part and three eighths of the smaller."""
    return (eight_magnitudes(z) >> FINE_BITS) << (c.LEVEL_BITS - 3) >> exponent


def follow(level: i32, value: i32, rate_q7: i32) -> i32:
    return level + (((value - level) * rate_q7) >> c.RATE_BITS)


@out_of_line
def without_rumble(state: State, past: Array[i32], sample: Sample, exponent: i32) -> Sample:
    shift = RUMBLE_BITS - FINE_BITS - exponent
    value = sample << shift
    curvature = i64(value - 2 * past[0] + past[1])
    total = curvature * Plan.highpass_q24[0] + i64(past[2]) * Plan.highpass_q24[1] + i64(past[3]) * Plan.highpass_q24[2]
    past[1] = past[0]
    past[0] = value
    past[3] = past[2]
    past[2] = round_shift(total, c.HIGHPASS_BITS)
    faded = past[2] + i32((i64(value - past[2]) * state.unfiltered_q15) >> 15)
    return saturate_subband(round_subband(faded, shift), state)


def wanted_gain(level: i32, masker: i32, target_q15: i32) -> i32:
    """Rises along an S-shaped curve from 0, far under the masker, to the target."""
    share_q8 = divide((level + 1) << 8, level + 1 + masker)
    return (((share_q8 * share_q8 * (768 - 2 * share_q8)) >> 9) * target_q15) >> 15


@out_of_line
def suppress_noise(state: State, block: Subbands) -> None:
    for k in range(BANDS):
        band, samples, rate_q7 = state.bands[k], block.samples[k], Plan.plans[k].rate_q7
        level, gain = band.level, i32(band.gain_q15)
        for n in range(block.count[k]):
            u = samples[n]
            level = follow(level, magnitude(u, exponent_of(block, n)), rate_q7)
            gain = follow(gain, wanted_gain(level, band.masker, band.target_q15), rate_q7)
            applied = max(gain, Plan.noise_gain_q15)
            samples[n] = Complex(round_subband(Sum(u.re) * applied, 15), round_subband(Sum(u.im) * applied, 15))
        band.level, band.gain_q15 = level, gain


def filled(state: State, value: Sample, gain_q15: i32, noise_q15: i32) -> Sample:
    return saturate_subband(round_subband(Sum(value) * gain_q15 + (Sum(noise_q15) << FINE_BITS), 15), state)


def suppress_band(state: State, k: i32, block: Subbands, echo: Echo) -> None:
    band, far, plan, samples = state.bands[k], state.far_bands[k], Plan.plans[k], block.samples[k]
    for n in range(block.count[k]):
        u, exponent = samples[n], exponent_of(block, n)
        band.level = follow(band.level, magnitude(u, exponent), plan.rate_q7)
        masker = band.masker
        if Plan.takes_echo:
            half = echo.halves[k][n]
            microphone = magnitude(plus_twice(u, half), exponent)
            far.microphone_level = follow(far.microphone_level, microphone, plan.rate_q7)
            far.estimate_level = max(2 * magnitude(half, exponent), follow(far.estimate_level, 0, plan.echo_fall_q7))
            masker += ((far.estimate_level >> c.LEVEL_BITS) * far.leak_q11) >> (c.LEAK_BITS - c.LEVEL_BITS)
        else:
            far.microphone_level = band.level
        band.gain_q15 = follow(band.gain_q15, wanted_gain(band.level, masker, band.target_q15), plan.rate_q7)
        applied = max(band.gain_q15, state.floor_q15)
        far.seed = wrap_u32(i64(far.seed) * 1664525 + 1013904223)
        comfort_q4 = far.comfort_q4 << exponent
        re = filled(state, u.re, applied, (i32(far.seed >> 20) - 2048) * comfort_q4)
        im = filled(state, u.im, applied, (i32((far.seed >> 8) & 4095) - 2048) * comfort_q4)
        samples[n] = Complex(re, im)


def hear_references(state: State, k: i32, references: Array[Subbands]) -> None:
    level = state.far_bands[k].reference_level
    for n in range(references[0].count[k]):
        loudest = 0
        for r in range(REFERENCES):
            loudest = max(loudest, magnitude(references[r].samples[k][n], exponent_of(references[0], n)))
        level = follow(level, loudest, Plan.plans[k].rate_q7)
    state.far_bands[k].reference_level = level


@tunable("suppress", c.in_fours)
@out_of_line
def suppress_echo(state: State, block: Subbands, references: Array[Subbands], echo: Echo) -> None:
    for k in range(BANDS):
        if REFERENCES:
            hear_references(state, k, references)
        suppress_band(state, k, block, echo)


def init(state: State) -> None:
    state.floor_q15 = Plan.noise_gain_q15
    if Plan.far_end:
        state.clean_q15 = state.unfiltered_q15 = c.UNITY_Q15
    state.talker_log2 = c.FIRST_TALKER_LOG2
    state.room_log2 = state.noise_log2 = Plan.first_room_log2
    for k in range(BANDS):
        state.bands[k].gain_q15 = state.bands[k].target_q15 = c.UNITY_Q15
    for k in range(len(state.far_bands)):
        state.far_bands[k].seed = wrap_u32(i64(k * k + 1) * 2654435761)


def run(state: State, block: Subbands, references: Array[Subbands], echo: Echo, voice: Voice) -> None:
    if state.frames == 0:
        follow_background(state)
    if Plan.has_highpass:
        for n in range(block.count[0]):
            if Plan.far_end:
                state.unfiltered_q15 = follow(state.unfiltered_q15, state.clean_q15, Plan.plans[0].rate_q7)
            re = without_rumble(state, state.rumble, block.samples[0][n].re, exponent_of(block, n))
            im = without_rumble(state, state.rumble[4:], block.samples[0][n].im, exponent_of(block, n))
            block.samples[0][n] = Complex(re, im)
    if Plan.far_end:
        suppress_echo(state, block, references, echo)
    else:
        suppress_noise(state, block)
    if Plan.gives_voice:
        voice.activity_q15 = state.voice_activity_q15
    state.frames += block.frames
    catch_up(state, min(divide(state.frames, Plan.slice_frames), c.SLICES))


def tick(state: State) -> None:
    if state.frames >= Plan.update_frames:
        control_update(state)
        state.frames = state.slices = 0


def flush(state: State) -> None:
    """The levels start again, since the bank's refill would pass for a silent room."""
    clear(state.rumble, len(state.rumble))
    state.age = 0
    for k in range(BANDS):
        state.bands[k].level = state.bands[k].smooth_level = 0
    for k in range(len(state.far_bands)):
        far = state.far_bands[k]
        far.estimate_level = far.microphone_level = far.reference_level = far.comfort_q4 = 0
