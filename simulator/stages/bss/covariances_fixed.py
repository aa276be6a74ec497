"""Learning: each frame goes into the covariance of both sources, weighted by how much that source prevails in it."""

from ....core.language.functions import out_of_line
from ....core.language.integers import FINE_BITS, Complex, Pair, Sum, i32, i64
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, bit_length, clamp, divide, local, unlikely
from ....designer.stages.bss import BandPlan, Plan
from ....designer.stages.bss_constants import (
    CENTRING_Q15,
    CONTRAST_FLOOR_Q15,
    CONTRAST_RETENTION_Q15,
    EMPHASIS_Q8,
    LEVEL_FRAMES,
    LEVELLING_Q8,
    SHARPNESS_Q8,
    UNHEARD_Q15,
)
from ....designer.stages.bss_state import (
    BEARING_BITS,
    COUNT_BITS,
    DESIGNED_STEP_Q8,
    MAX_COUNT,
    MAX_LEVEL,
    SHAPING_BITS,
    UNITY,
    WINDOW_BITS,
    Band,
    Side,
    State,
)
from ..kernels import exp2_of, log2_of, scaled
from .bearings_fixed import lean_of, remember_order, survey
from .bins import add_frame
from .common_fixed import fraction_of, halvings, mul_q15, newness_of, share_of, toward, youth_of
from .talkers_fixed import ramp


def take_frame(
    spectrum: Array[Pair], samples: Array[Complex], plan: BandPlan, balance: i32, bearing: Array[i32]
) -> i64:
    """Returns the energy of a windowed sample, with 4 fraction bits."""
    first: i64 = 0
    second: i64 = 0
    re: i64 = 0
    im: i64 = 0
    stride_bits = Plan.max_size_bits - plan.size_bits
    a_shift, b_shift = FINE_BITS + halvings(balance, 0), FINE_BITS + halvings(balance, 1)
    for n in range(plan.size):
        window, x, y = Plan.window[(2 * n + 1) << stride_bits], samples[2 * n], samples[2 * n + 1]
        a = Pair(i32((Sum(x.re) * window) >> a_shift), i32((Sum(x.im) * window) >> a_shift))
        b = Pair(i32((Sum(y.re) * window) >> b_shift), i32((Sum(y.im) * window) >> b_shift))
        spectrum[2 * n] = a
        spectrum[2 * n + 1] = b
        a = Pair(a.re >> (WINDOW_BITS - 2), a.im >> (WINDOW_BITS - 2))
        b = Pair(b.re >> (WINDOW_BITS - 2), b.im >> (WINDOW_BITS - 2))
        first += i64(a.re) * a.re + i64(a.im) * a.im
        second += i64(b.re) * b.re + i64(b.im) * b.im
        re += i64(a.re) * b.re + i64(a.im) * b.im
        im += i64(a.im) * b.re + i64(-a.re) * b.im
    excess = max(bit_length(first + second) - 15, 0)
    reciprocal = divide(1 << 29, i32((first + second) >> excess) + 2)
    bearing[0] = (i32((first - second) >> excess) * reciprocal) >> (29 - BEARING_BITS)
    bearing[1] = (i32(re >> excess) * reciprocal) >> (28 - BEARING_BITS)
    bearing[2] = (i32(im >> excess) * reciprocal) >> (28 - BEARING_BITS)
    return ((first + second) >> plan.size_bits) + 1


def frame_activity(side: Side, plan: BandPlan) -> i32:
    total = 0
    for slot in range(plan.slots):
        inner = 0 < slot < plan.slots - 1
        total += side.slots[slot] if inner else mul_q15(side.slots[slot], plan.edge_q8 << 7)
    return total


def contrast_of(band: Band, sides: Array[Side], plan: BandPlan, weight: i32, youth_q15: i32) -> i32:
    """From 1 where source 0 is alone to -1 where source 1 is. While the sources are little known, part of its mean is
    taken out, or one of them could claim every frame."""
    first, second = frame_activity(sides[0], plan) + 1, frame_activity(sides[1], plan) + 1
    contrast = 2 * share_of(first, first + second) - UNITY
    band.contrast_weight = mul_q15(band.contrast_weight, CONTRAST_RETENTION_Q15) + weight
    band.mean_contrast += mul_q15(contrast - band.mean_contrast, share_of(weight, band.contrast_weight))
    return contrast - mul_q15(band.mean_contrast, mul_q15(CENTRING_Q15, youth_q15))


def vacancy_of(state: State, sides: Array[Side]) -> i32:
    """What is added to the contrast while a move is suspected. If one source has hardly been heard, the sound from a
    new place is that one's first turn, and must not displace the other."""
    if 2 * state.suspicion <= Plan.moved:
        return 0
    share = share_of(sides[0].count >> 1, (sides[0].count >> 1) + (sides[1].count >> 1))
    vacancy = ramp(UNHEARD_Q15 - share, 0, UNHEARD_Q15) - ramp(share, UNITY - UNHEARD_Q15, UNITY)
    return 3 * mul_q15(vacancy, ramp(state.suspicion, Plan.moved >> 1, Plan.moved))


def count_in(side: Side, weight: i32, forgetting: i32, step_q8: i32) -> i32:
    """Returns the frame's share of the source's covariance. A source forgets only as much as it learns, so a talker
    who is silent stays known."""
    memory = i32(min(i64(Plan.memory) * divide(DESIGNED_STEP_Q8 << 8, step_q8) >> 8, MAX_COUNT))
    side.count = min(side.count + weight - mul_q15(max(side.count - Plan.moved_memory, 0), forgetting), memory)
    return share_of(min(weight, side.count), side.count)


@out_of_line
def weigh_frame(state: State, k: i32, step_q8: i32) -> None:
    """Takes a frame into the work space, and settles what it counts for each source."""
    plan, band, sides = Plan.plans[k], state.bands[k], state.sides[2 * k :]
    frame, bearing = state.history[plan.history_start + 2 * band.mark :], local(i32, 3)
    energy = take_frame(state.spectrum, frame, plan, band.balance, bearing)
    own = (bearing[0] + (1 << BEARING_BITS)) >> SHAPING_BITS
    state.job.ratio = clamp(divide(bearing[1], max(own, 1)), -2 << SHAPING_BITS, 2 << SHAPING_BITS)
    band.frames = min(band.frames + 1, LEVEL_FRAMES)
    band.level = toward(band.level, energy, divide(UNITY, band.frames))
    level_log2 = log2_of(band.level + 1)
    band.emphasis_log2 = (level_log2 >> 8) * EMPHASIS_Q8
    # A burst counts as a frame of twice the usual power.
    above_log2 = log2_of(energy) - level_log2
    state.job.scale_log2 = scale_log2 = min(-(above_log2 >> 8) * LEVELLING_Q8, OCTAVE - above_log2)

    youth = youth_of(sides)
    weight = mul_q15(exp2_of((above_log2 >> 1) + COUNT_BITS * OCTAVE), state.speech_gate)
    contrast = contrast_of(band, sides, plan, weight, youth)
    if k == 0:
        survey(state)
    if unlikely((state.job.close if k <= Plan.last_leader else state.job.sided) > 0):
        contrast += lean_of(state, k, bearing, newness_of(youth))
        band.emphasis_log2 -= (mul_q15(youth, state.job.sided) * plan.hush_q8) >> 7
    contrast = clamp(contrast + vacancy_of(state, sides), -UNITY, UNITY)
    odds_log2 = log2_of(UNITY + contrast + CONTRAST_FLOOR_Q15) - log2_of(UNITY - contrast + CONTRAST_FLOOR_Q15)
    tilt_log2 = (odds_log2 >> 8) * SHARPNESS_Q8
    gate = state.speech_gate + mul_q15(UNITY - state.speech_gate, newness_of(youth))
    counted = min(scaled(energy, scale_log2), MAX_LEVEL)
    band.novelty = 0
    for i in range(2):
        odds = exp2_of(COUNT_BITS * OCTAVE + (-tilt_log2 if i else tilt_log2))
        presence, blame = state.envelopes[i].presence, UNITY // 2 + 3 * (-contrast if i else contrast)
        forgetting = mul_q15(mul_q15(state.forgetting, presence), clamp(blame, state.together, UNITY))
        share = count_in(sides[i], mul_q15(mul_q15(odds, gate), presence), forgetting, step_q8)
        state.job.shares[i] = share
        sides[i].level = toward(sides[i].level, counted, share)
        band.novelty += fraction_of(log2_of(counted * share) - log2_of(sides[i].level + 1) - 15 * OCTAVE) >> 1
        for part in range(3):
            sides[i].bearing[part] += mul_q15(bearing[part] - sides[i].bearing[part], share)
    band.novelty -= mul_q15(band.novelty, mul_q15(plan.prior_loss_q15, state.job.sided))
    remember_order(state, band, sides, plan.watched)


def add_bins(state: State, plan: BandPlan, start: i32, end: i32) -> None:
    first, second, octaves = state.job.shares[0], state.job.shares[1], state.job.scale_log2 >> 16
    spare = 15 - bit_length(max(first, second, 1) - 1)
    mantissa = exp2_of((state.job.scale_log2 & 0xFFFF) + 13 * OCTAVE)
    added = Pair(mul_q15(first << spare, mantissa), mul_q15(second << spare, mantissa))
    at, kept, spectrum = plan.bin_start + start, Pair(UNITY - first, UNITY - second), state.spectrum[2 * start :]
    powers, crosses, exponents = state.powers[4 * at :], state.crosses[4 * at :], state.exponents[at:]
    ratio = Pair((state.job.ratio * state.job.ratio) >> SHAPING_BITS, 2 * state.job.ratio)
    add_frame(powers, crosses, exponents, spectrum, end - start, kept, added, octaves + 2 - spare, octaves + 47, ratio)
