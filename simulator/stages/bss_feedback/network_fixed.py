"""The work of each subband sample: equation 12, and the score of equation 13."""

from ....core.language.integers import FINE_BITS, SAMPLE_MAX, Complex, Sum, Wide, i32, i64, u32
from ....core.language.vocabulary import (
    clamp,
    divide,
    exp2_q16,
    log2_q16,
    power,
    round_subband,
    saturate_subband,
    unlikely,
)
from ....designer.stages.bss_feedback_state import (
    LOAD_SHIFT,
    MATRIX_BITS,
    SAFETY_SHIFT,
    SCORE_BITS,
    STEP_BITS,
    WEIGHT_BITS,
    Path,
    State,
)


def mul_q15(value: i32, factor_q15: i32) -> i32:
    return (i64(value) * factor_q15) >> 15


def square_root(value: i32) -> i32:
    return exp2_q16(log2_q16(value) >> 1)


def square(z: Complex) -> u32:
    """On the scale of 16-bit subbands."""
    return power(z.re, z.im) >> FINE_BITS


def distinct_phases(a: Complex, b: Complex) -> bool:
    """Whether two samples differ in phase by more than rounding explains."""
    a_re, a_im, b_re, b_im = a.re >> FINE_BITS, a.im >> FINE_BITS, b.re >> FINE_BITS, b.im >> FINE_BITS
    return abs(a_re * b_im - a_im * b_re) > abs(a_re) + abs(a_im) + abs(b_re) + abs(b_im)


def demix(state: State, path: Path, own: Complex, other: Complex, tail: Wide) -> Complex:
    re, im = tail.re >> FINE_BITS, tail.im >> FINE_BITS
    re += i64(path.direct_re) * own.re
    im += i64(path.direct_re) * own.im
    re += i64(-path.direct_im) * own.im
    im += i64(path.direct_im) * own.re
    re += i64(path.cross_re) * other.re
    im += i64(path.cross_re) * other.im
    re += i64(-path.cross_im) * other.im
    im += i64(path.cross_im) * other.re
    u_re = saturate_subband(Sum(round_subband(re, MATRIX_BITS)), state)
    return Complex(u_re, saturate_subband(Sum(round_subband(im, MATRIX_BITS)), state))


def observe(path: Path, x: Complex, u: Complex) -> None:
    energy = square(u)
    path.input_energy += square(x)
    path.output_energy += energy
    path.variance = i32(energy >> 2)
    path.peak = max(path.peak, path.variance)


def divisor_of(path: Path, other: Path) -> i32:
    """The polar score of equation 4, with both outputs divided by their deviations: see set_score."""
    safe = (path.variance + (other.peak >> LOAD_SHIFT)) >> SAFETY_SHIFT
    return max(path.floor + square_root(path.variance) * path.slope, safe) + 4


def step_of(score: i32, step_size: i32) -> i32:
    """It is rounded down, which biases no weight, since the history that it multiplies has no mean."""
    step = Sum((i64(score) * -step_size) >> (SCORE_BITS + STEP_BITS - WEIGHT_BITS - FINE_BITS))
    return clamp(step, -(SAMPLE_MAX >> 1) - 1, SAMPLE_MAX >> 1)


def learn(path: Path, other: Path, u: Complex, reference: Complex) -> None:
    divisor = divisor_of(path, other)
    score_re = divide(u.re << (SCORE_BITS - 2 - FINE_BITS), divisor)
    score_im = divide(u.im << (SCORE_BITS - 2 - FINE_BITS), divisor)
    path.step_re = step_of(score_re, path.step_size)
    path.step_im = step_of(score_im, path.step_size)
    path.gradient_re += i64(score_re) * reference.re + i64(score_im) * reference.im
    path.gradient_im += i64(score_im) * reference.re + i64(-score_re) * reference.im


def put_out(u: Complex, gain: i32, x: Complex, dry: i32) -> Complex:
    """The two gains add up to one at most, so this cannot overflow."""
    re, im = Sum(u.re) * gain, Sum(u.im) * gain
    if unlikely(dry != 0):
        re += Sum(x.re) * dry
        im += Sum(x.im) * dry
    return Complex(round_subband(re, 15), round_subband(im, 15))
