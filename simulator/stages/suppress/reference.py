"""The suppressor in float."""

from typing import Any

from ....core.language.integers import BANDS, FINE_BITS, REFERENCES
from ....core.language.vocabulary import wrap_u32
from ....designer.stages import suppress as c
from ....designer.stages.suppress import Plan
from .control_reference import control_update, follow_background
from .fixed import RUMBLE_BITS
from .network_reference import catch_up


def magnitude(z: complex) -> float:
    a, b = abs(z.real), abs(z.imag)
    return (max(a, b) + 0.375 * min(a, b)) * (1 << c.LEVEL_BITS) / (1 << FINE_BITS)


def follow(level: float, value: float, rate_q7: int) -> float:
    return level + (value - level) * rate_q7 / (1 << c.RATE_BITS)


def without_rumble(state: Any, past: Any, value: float) -> float:
    scale = 1 << (RUMBLE_BITS - FINE_BITS)
    total = (value * scale - 2 * past[0] + past[1]) * Plan.highpass_q24[0]
    total += past[2] * Plan.highpass_q24[1] + past[3] * Plan.highpass_q24[2]
    past[1] = past[0]
    past[0] = value * scale
    past[3] = past[2]
    past[2] = total / (1 << c.HIGHPASS_BITS)
    return float(past[2] / scale + (value - past[2] / scale) * state.unfiltered_q15 / c.UNITY_Q15)


def wanted_gain(level: float, masker: float, target_q15: float) -> float:
    share = (level + 1) / (level + 1 + masker)
    return share * share * (3 - 2 * share) * target_q15


def suppress_noise(state: Any, block: Any) -> None:
    for k in range(BANDS):
        band, samples, rate_q7 = state.bands[k], block.samples[k], Plan.plans[k].rate_q7
        for n in range(block.count[k]):
            band.level = follow(band.level, magnitude(samples[n]), rate_q7)
            band.gain_q15 = follow(band.gain_q15, wanted_gain(band.level, band.masker, band.target_q15), rate_q7)
            samples[n] *= max(band.gain_q15, Plan.noise_gain_q15) / c.UNITY_Q15


def suppress_band(state: Any, k: int, block: Any, echo: Any) -> None:
    band, far, plan, samples = state.bands[k], state.far_bands[k], Plan.plans[k], block.samples[k]
    for n in range(block.count[k]):
        u = samples[n]
        estimate = 2 * echo.halves[k][n] if Plan.takes_echo else 0j
        band.level = follow(band.level, magnitude(u), plan.rate_q7)
        far.microphone_level = follow(far.microphone_level, magnitude(u + estimate), plan.rate_q7)
        far.estimate_level = max(magnitude(estimate), follow(far.estimate_level, 0.0, plan.echo_fall_q7))
        masker = band.masker + far.estimate_level * far.leak_q11 / (1 << c.LEAK_BITS)
        band.gain_q15 = follow(band.gain_q15, wanted_gain(band.level, masker, band.target_q15), plan.rate_q7)
        applied = max(band.gain_q15, state.floor_q15)
        far.seed = wrap_u32(far.seed * 1664525 + 1013904223)
        noise = complex((far.seed >> 20) - 2048, ((far.seed >> 8) & 4095) - 2048) / 2048
        samples[n] = u * (applied / c.UNITY_Q15) + noise * (far.comfort_q4 / 16 * (1 << FINE_BITS))


def hear_references(state: Any, k: int, references: Any) -> None:
    far = state.far_bands[k]
    for n in range(references[0].count[k]):
        loudest = 0.0
        for r in range(REFERENCES):
            loudest = max(loudest, magnitude(references[r].samples[k][n]))
        far.reference_level = follow(far.reference_level, loudest, Plan.plans[k].rate_q7)


def suppress_echo(state: Any, block: Any, references: Any, echo: Any) -> None:
    for k in range(BANDS):
        if REFERENCES:
            hear_references(state, k, references)
        suppress_band(state, k, block, echo)


def run(state: Any, block: Any, references: Any, echo: Any, voice: Any) -> None:
    if state.frames == 0:
        follow_background(state)
    if Plan.has_highpass:
        for n in range(block.count[0]):
            if Plan.far_end:
                state.unfiltered_q15 = follow(state.unfiltered_q15, state.clean_q15, Plan.plans[0].rate_q7)
            u = block.samples[0][n]
            block.samples[0][n] = complex(
                without_rumble(state, state.rumble, u.real), without_rumble(state, state.rumble[4:], u.imag)
            )
    if Plan.far_end:
        suppress_echo(state, block, references, echo)
    else:
        suppress_noise(state, block)
    if Plan.gives_voice:
        voice.activity_q15 = state.voice_activity_q15
    state.frames += block.frames
    catch_up(state, min(state.frames // Plan.slice_frames, c.SLICES))


def tick(state: Any) -> None:
    if state.frames >= Plan.update_frames:
        control_update(state)
        state.frames = state.slices = 0
