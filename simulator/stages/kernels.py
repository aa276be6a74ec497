"""What the kernels of `templates/kernels/` must compute, and the integer functions that several stages share."""

from ...core.language.functions import kernel, out_of_line
from ...core.language.integers import (
    FILTER_SHIFT,
    FINE_BITS,
    SAMPLE_MAX,
    SAMPLE_MIN,
    UPDATE_SHIFT,
    WEIGHT_DROPPED_BITS,
    Complex,
    Int,
    Pair,
    Size,
    Wide,
    i32,
    i64,
    u32,
)
from ...core.language.records import Array, StageState
from ...core.language.vocabulary import OCTAVE, clamp, exp2_q16, log2_q16, round_subband, saturate_subband


@kernel("adapt")
def adapt(w: Array[Pair], x: Array[Complex], taps: Size, step: Complex) -> Wide:
    """w[m] += step conj(x[m]), then the exact sum of (w[m] >> FILTER_SHIFT) x[m + 1].

    `x` is oldest first, and `taps` a multiple of 4. The caller keeps the weights from overflowing, and neither part of
    the step may be the most negative sample.
    """
    shift = UPDATE_SHIFT + WEIGHT_DROPPED_BITS
    half = (i64(1) << shift) >> 1
    sum_re: i64 = 0
    sum_im: i64 = 0
    for m in range(taps):
        old, new = x[m], x[m + 1]
        re = i32(w[m].re + ((i64(step.re) * old.re + i64(step.im) * old.im + half) >> shift << WEIGHT_DROPPED_BITS))
        im = i32(w[m].im + ((i64(step.im) * old.re - i64(step.re) * old.im + half) >> shift << WEIGHT_DROPPED_BITS))
        w[m] = Pair(re, im)
        sum_re += i64(re >> FILTER_SHIFT) * new.re - i64(im >> FILTER_SHIFT) * new.im
        sum_im += i64(re >> FILTER_SHIFT) * new.im + i64(im >> FILTER_SHIFT) * new.re
    return Wide(sum_re, sum_im)


@kernel("adapt")
def adapt_within(w: Array[Pair], x: Array[Complex], taps: Size, step: Complex, energy: i64) -> Wide:
    """`adapt`, where the powers of x[1] to x[taps] add up to no more than `energy`. Some cores then need less work."""
    return adapt(w, x, taps, step)


@kernel("adapt")
def adapt_only(w: Array[Pair], x: Array[Complex], taps: Size, step: Complex) -> None:
    """`adapt` without its sum."""
    adapt(w, x, taps, step)


@kernel("adapt")
def filters_at_once(count: i32) -> i32:
    """How many filters had best be run before any of their sums is used: all on a PC, and otherwise 1."""
    return count


@kernel("adapt")
def peak_bits(w: Array[Pair], taps: Size) -> u32:
    """The OR of the magnitudes of all parts (one's complement), whose bit length is that of the largest."""
    bits = 0
    for m in range(taps):
        bits |= (w[m].re ^ (w[m].re >> 31)) | (w[m].im ^ (w[m].im >> 31))
    return bits


@kernel("filterbank")
def slide(to: Array[Complex], source: Array[Complex], count: Size) -> None:
    """As `copy`, but in whole words on any core."""
    for m in range(count):
        to[m] = source[m]


@kernel("scaling")
def shift_samples(x: Array[Complex], count: Size, up: bool) -> None:
    """Doubles and saturates them, or halves them and rounds down."""
    for m in range(count):
        re, im = x[m].re << 2 * up >> 1, x[m].im << 2 * up >> 1
        x[m] = Complex(clamp(re, SAMPLE_MIN, SAMPLE_MAX), clamp(im, SAMPLE_MIN, SAMPLE_MAX))


@kernel("products")
def add_real(total: i64, a: Complex, b: Complex) -> i64:
    """`total` plus the real part of a conj(b), in the unit of `power`."""
    return total + ((i64(a.re) * b.re + i64(a.im) * b.im) >> FINE_BITS)


@kernel("products")
def add_imaginary(total: i64, a: Complex, b: Complex) -> i64:
    return total + ((i64(a.im) * b.re - i64(a.re) * b.im) >> FINE_BITS)


@kernel("products")
def error_of(d: Complex, estimate: Wide, shift: Int, state: StageState) -> Complex:
    """d less a filter's sum with `shift` fraction bits, 1 to 32, rounded once and saturated."""
    re = saturate_subband(d.re - round_subband(estimate.re, shift), state)
    return Complex(re, saturate_subband(d.im - round_subband(estimate.im, shift), state))


@out_of_line
def log2_of(value: i64) -> i32:
    return log2_q16(value)


@out_of_line
def exp2_of(logarithm: i32) -> i32:
    return exp2_q16(logarithm)


@out_of_line
def scaled(value: i64, factor_log2: i32) -> i64:
    """value x 2^(factor_log2 / 2^16), to 8 bits."""
    product = value * exp2_of((factor_log2 & 0xFFFF) + 8 * OCTAVE)
    shift = 8 - (factor_log2 >> 16)
    return product >> min(shift, 63) if shift >= 0 else product << -shift
