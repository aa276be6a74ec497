"""The fractional delay, and the loop that steers it by the phase between the canceller's estimate and its error."""

from ....core.language.functions import out_of_line
from ....core.language.integers import i32, u32
from ....core.language.vocabulary import OCTAVE, clamp, divide, exp2_q16, log2_q16
from ....designer.stages import align as c
from ....designer.stages.align import TAPS, Plan, State
from ....designer.stages.ports import Timing


def slide_delay(state: State, change_q24: i32) -> None:
    fraction_q24 = state.fraction_q24 + change_q24
    delay = state.delay + (fraction_q24 >> 24)
    if delay >= Plan.min_delay and delay <= Plan.max_delay:
        state.delay = delay
        state.fraction_q24 = fraction_q24 & 0xFFFFFF


@out_of_line
def set_interpolator(state: State) -> None:
    row = (state.fraction_q24 >> 24 - c.PHASE_BITS) * TAPS
    between_q12 = (state.fraction_q24 >> 12 - c.PHASE_BITS) & 0xFFF
    for m in range(TAPS):
        first = Plan.interpolators[row + m]
        state.interpolator[m] = first + (((Plan.interpolators[row + TAPS + m] - first) * between_q12 + 0x800) >> 12)


def next_interpolator(state: State) -> None:
    slide_delay(state, divide(state.drift_q32 * c.PIECE, 256))
    set_interpolator(state)


@out_of_line
def follow_clock(state: State, timing: Timing) -> None:
    """The loop rests until the slips have had one sign for too long to be chance, since its noise costs depth."""
    root_q8 = exp2_q16((log2_q16(u32(timing.precision_q8 + c.MIN_PRECISION_Q8)) >> 1) + 4 * OCTAVE)
    state.evidence_q8 += clamp(divide(timing.slip_q8 * 256, root_q8), -256, 256)
    state.evidence_q8 -= divide(state.evidence_q8, 1 << c.EVIDENCE_SHIFT)
    evident = abs(state.evidence_q8) > c.EVIDENT_Q8
    if evident:
        state.following = 1
    if state.following:
        state.measures = max(state.measures - 2, 0) if evident else min(state.measures + 1, c.SETTLING)
        settled = i32(state.measures > c.SETTLING // 2)
        slip_q12 = clamp(divide(timing.slip_q8 * 256, (timing.precision_q8 + c.HALF_PRECISION_Q8) >> 4), -4096, 4096)
        slide_delay(state, (slip_q12 * Plan.delay_gain_q12) >> settled)
        drift_q32 = state.drift_q32 + ((slip_q12 * c.DRIFT_GAIN_Q20) >> 2 * settled)
        state.drift_q32 = clamp(drift_q32, -c.MAX_DRIFT_Q32, c.MAX_DRIFT_Q32)
