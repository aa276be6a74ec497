"""A band's control update, about once a tick: the taps at lag 0, step sizes and gains."""

from ....core.language.functions import out_of_line
from ....core.language.integers import FINE_BITS, Pair, i32, i64, u32
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, clamp, round_shift
from ....designer.stages.bss_feedback import BandPlan, Plan
from ....designer.stages.bss_feedback_state import (
    INSTANT_BITS,
    INSTANT_LIMIT,
    MATRIX_BITS,
    SCORE_BITS,
    STEP_BITS,
    UNITY,
    Path,
    State,
)
from .guards_fixed import check_range, doublings, guard, rebalance
from .network_fixed import mul_q15, square_root
from .order_fixed import keep_order, ratio, usual_power


def determinant(a: Pair, b: Pair) -> Pair:
    """1 - a b, of the loop through both taps at lag 0."""
    re = i32((i64(a.re) * b.re - i64(a.im) * b.im) >> INSTANT_BITS)
    im = i32((i64(a.re) * b.im + i64(a.im) * b.re) >> INSTANT_BITS)
    return Pair((1 << INSTANT_BITS) - re, -im)


def moved_part(instant: i32, gradient: i64, step_size: i32) -> i32:
    """The divisor keeps the gradient below 2^39, in units of 16-bit subbands."""
    change = i64(clamp(i32(gradient >> (8 + FINE_BITS)), -0x10000, 0xFFFF)) * step_size
    moved = instant + i32(round_shift(change, SCORE_BITS - 8 + STEP_BITS - INSTANT_BITS))
    return clamp(moved, -INSTANT_LIMIT, INSTANT_LIMIT)


def moved_instant(path: Path) -> Pair:
    re = moved_part(path.instant_re, path.gradient_re, path.instant_step_size)
    return Pair(re, moved_part(path.instant_im, path.gradient_im, path.instant_step_size))


def learn_instant(paths: Array[Path]) -> None:
    """A determinant near zero means that both paths cancel the same source, and its inverse would amplify noise."""
    first, second = moved_instant(paths[0]), moved_instant(paths[1])
    if determinant(first, second).re >= Plan.least_determinant_q24:
        paths[0].instant_re, paths[0].instant_im = first.re, first.im
        paths[1].instant_re, paths[1].instant_im = second.re, second.im
    else:
        for i in range(2):
            paths[i].instant_re -= paths[i].instant_re >> 6
            paths[i].instant_im -= paths[i].instant_im >> 6


def solve_instant(paths: Array[Path], balance: i32) -> None:
    """The loop at lag 0 has no delay in it, so it is solved: the matrix is the inverse of [1 a; b 1]. That also leaves
    each source at the level that its microphone hears, which fixes the scaling across the bands."""
    loop = determinant(Pair(paths[0].instant_re, paths[0].instant_im), Pair(paths[1].instant_re, paths[1].instant_im))
    loop_re = max(loop.re, Plan.least_determinant_q24)
    norm = i64(loop_re) * loop_re + i64(loop.im) * loop.im
    excess = bit_length(norm) - 16
    reciprocal, shift = i32(0x80000000 // u32(norm >> excess)), excess + 31 - INSTANT_BITS - MATRIX_BITS
    re, im = i32((i64(loop_re) * reciprocal) >> shift), i32((i64(-loop.im) * reciprocal) >> shift)
    for i in range(2):
        path, own, other = paths[i], doublings(balance, i), doublings(balance, 1 - i)
        path.direct_re, path.direct_im = re << own, im << own
        path.cross_re = i32((i64(path.instant_im) * im - i64(path.instant_re) * re) >> INSTANT_BITS) << other
        path.cross_im = i32((i64(-path.instant_re) * im - i64(path.instant_im) * re) >> INSTANT_BITS) << other


def set_score(path: Path, other: Path, output: i32) -> None:
    """Equation 13 on outputs divided by their deviations: the sign score is u / |u|, and the linear one u / 5."""
    deviation, linear = square_root(usual_power(other)), (Plan.linear_scores >> output) & 1
    path.slope = 0 if linear else deviation
    path.floor = min(i64(5 * square_root(usual_power(path))) * deviation, 1 << 30) if linear else 0


def set_steps(path: Path, plan: BandPlan, step_q8: i32) -> None:
    path.step_size = min(mul_q15(path.uncertainty, step_q8 << 7), plan.max_step_q30)
    path.instant_step_size = min(mul_q15(path.instant_uncertainty, step_q8 << 7), 1 << STEP_BITS)


def set_gain(path: Path, other: Path, wet_q15: i32, shift: i32) -> None:
    """What is left of the other source is mostly its late reverberation. This is the Wiener gain against that."""
    left = mul_q15(other.peak, Plan.leakage_q15)
    clean = ratio(path.variance + 1, path.variance + 1 + left, 15)
    path.gain = (clamp(clean, Plan.least_gain_q15, UNITY) * wet_q15) >> (15 + shift)


def fade(path: Path, plan: BandPlan) -> None:
    """The energies round so that they reach zero."""
    path.gradient_re = path.gradient_im = 0
    path.peak -= mul_q15(path.peak, plan.peak_decay_q15)
    path.input_energy += -path.input_energy >> Plan.energy_shift
    path.output_energy += -path.output_energy >> Plan.energy_shift
    path.level += path.variance - usual_power(path)


@out_of_line
def control_update(state: State, k: i32, frozen: bool) -> None:
    plan, band, paths = Plan.plans[k], state.bands[k], state.paths[2 * k :]
    learning = not frozen and not state.resting
    if learning:
        learn_instant(paths)
        keep_order(state, band)
        if band.balance != state.wanted_balance:
            rebalance(state, k)
    step_q8 = state.step_q8 if learning and not state.imbalance else 0
    band.dry = clamp(band.dry + (Plan.fade_q15 if state.bypassed else -Plan.fade_q15), 0, UNITY)
    limit_q15 = guard(state, k, not learning and not frozen)
    wet_q15 = ((UNITY - band.dry) * limit_q15) >> 15
    for i in range(2):
        path, other, output = paths[i], paths[1 - i], i ^ band.swapped
        set_score(path, other, output)
        set_steps(path, plan, step_q8)
        check_range(state, k, i)
        set_gain(path, other, wet_q15, doublings(band.balance, output))
    solve_instant(paths, band.balance)
    fade(paths[0], plan)
    fade(paths[1], plan)
