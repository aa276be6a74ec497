"""What the separator's kernels in `templates/kernels/` must compute in each bin.

A covariance is four mantissas of 15 bits, and the two sources' share an exponent. Where a Pair holds one value for each
source or microphone, `re` is the first's.
"""

from collections.abc import Sequence

from ....core.language.functions import kernel
from ....core.language.integers import Pair, i16, i32, i64, u16
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, clamp, divide
from ....designer.stages.bss import OVERLAP_STEPS
from ....designer.stages.bss_constants import (
    FLOOR_SHIFT,
    INTERFERENCE,
    LOADING_SHIFT,
    MAX_DAMPING,
    TONE_FLOOR_SHIFT,
    TONE_SHIFT,
)
from ....designer.stages.bss_state import (
    MANTISSA_BITS,
    MAX_EXPONENT,
    RESPONSE_BITS,
    RESPONSE_LIMIT,
    SHAPING_BITS,
    SPECTRUM_BITS,
    UNITY,
)

RATIO_BITS = 12


def place(f: i32, part: i32) -> i32:
    """Of one of a bin's four parts. Four bins' lie side by side, as a vector's lanes do."""
    return 16 * (f >> 2) + 4 * part + (f & 3)


def rounded(value: i32, shift: i32) -> i32:
    return (value + ((1 << shift) >> 1)) >> shift


def put_covariance(
    powers: Array[i16], crosses: Array[i16], diagonal: Pair, cross: Pair, shift: i32, ratio: Pair
) -> None:
    """At low frequencies microphone 1 is nearly t times microphone 0, and only what is left, 40 dB down, tells the
    sources apart. Hundreds of frames' roundings would swamp that, so the last rounding makes up for the other two in
    it. `ratio` is t^2 and 2t, with t at most 2."""
    first, re = rounded(diagonal.re, shift), rounded(cross.re, shift)
    lost = ((diagonal.re - (first << shift)) * ratio.re - (cross.re - (re << shift)) * ratio.im) >> SHAPING_BITS
    powers[0], powers[4] = first, max(rounded(diagonal.im + lost, shift), 0)
    crosses[0], crosses[4] = re, rounded(cross.im, shift)


@kernel("spectra")
def add_frame(
    powers: Array[i16],
    crosses: Array[i16],
    exponents: Array[i16],
    spectrum: Array[Pair],
    size: i32,
    kept: Pair,
    added: Pair,
    exponent: i32,
    usual: i32,
    ratio: Pair,
) -> None:
    """For each source, covariance = kept covariance / 2^15 + added x conj(x) 2^(exponent - 15). `kept` is at most 2^15
    and `added` 2^14, so the sums fit. So that no loud harmonic decides alone, a bin is damped by its amplitude over the
    one that its covariance suggests, which is 2^29 where its exponent is `usual`."""
    for f in range(size):
        a, b = spectrum[2 * f], spectrum[2 * f + 1]
        spare = 30 - bit_length(abs(a.re) | abs(a.im) | abs(b.re) | abs(b.im))
        a_re, a_im, b_re, b_im = a.re << spare >> 16, a.im << spare >> 16, b.re << spare >> 16, b.im << spare >> 16
        first, second = (a_re * a_re + a_im * a_im + 0x2000) >> 14, (b_re * b_re + b_im * b_im + 0x2000) >> 14
        re, im = (a_re * b_re + a_im * b_im + 0x2000) >> 14, (a_im * b_re - a_re * b_im + 0x2000) >> 14

        old, at = exponents[f], place(f, 0)
        new = exponent + 46 - 2 * spare + clamp(((old - usual) >> 1) + spare, -MAX_DAMPING, 0)
        common = max(old, new)
        old_shift, new_shift = min(common - old, 31), min(common - new, 31)
        keep, add = kept.re >> old_shift, added.re >> new_shift
        u_first, u_second = powers[at] * keep + first * add, powers[at + 4] * keep + second * add
        u_re, u_im = crosses[at] * keep + re * add, crosses[at + 4] * keep + im * add
        keep, add = kept.im >> old_shift, added.im >> new_shift
        v_first, v_second = powers[at + 8] * keep + first * add, powers[at + 12] * keep + second * add
        v_re, v_im = crosses[at + 8] * keep + re * add, crosses[at + 12] * keep + im * add

        # The margin keeps rounding from carrying into a sixteenth bit.
        largest = max(u_first, u_second, v_first, v_second)
        largest = min(max(largest, abs(u_re) | abs(u_im) | abs(v_re) | abs(v_im)), 3 << 29)
        shift = max(bit_length(largest + (largest >> 11)) - MANTISSA_BITS, MANTISSA_BITS - common, 0)
        put_covariance(powers[at:], crosses[at:], Pair(u_first, u_second), Pair(u_re, u_im), shift, ratio)
        put_covariance(powers[at + 8 :], crosses[at + 8 :], Pair(v_first, v_second), Pair(v_re, v_im), shift, ratio)
        exponents[f] = min(common + shift - MANTISSA_BITS, MAX_EXPONENT)


def mixed_determinant(a: Pair, a_cross: Pair, b: Pair, b_cross: Pair) -> i32:
    """A quarter of det(A + B) - det(A) - det(B), for Hermitian matrices as their diagonals and cross terms."""
    cross = ((a_cross.re * b_cross.re) >> 1) + ((a_cross.im * b_cross.im) >> 1)
    return max(((a.re * b.im) >> 2) + ((a.im * b.re) >> 2) - cross, 0)


def overlaps_of(u: Pair, u_cross: Pair, v: Pair, v_cross: Pair, factors: Sequence[u16]) -> Pair:
    """How much of V can be taken out of U, and of U out of V, before either loses its rank: the generalised
    eigenvalues. Each covariance holds some of the other source, since frames are seldom pure."""
    own, other = mixed_determinant(u, u_cross, u, u_cross), mixed_determinant(v, v_cross, v, v_cross)
    mixed = mixed_determinant(u, u_cross, v, v_cross)
    excess = max(bit_length(own | other | mixed) - 19, 0)
    divisor = (mixed >> excess) + 1
    first = min(divide((own >> excess) << RATIO_BITS, divisor), UNITY)
    second = min(divide((other >> excess) << RATIO_BITS, divisor), UNITY)
    factor = factors[min((first * second) >> (2 * RATIO_BITS - 8), OVERLAP_STEPS - 1)]
    return Pair((first * factor) >> 15, (second * factor) >> 15)


def less(value: i32, other: i32, overlap: i32, shift: i32) -> i32:
    return ((value << RATIO_BITS) - other * overlap) >> shift


def near(value: i32, shift: i32) -> i32:
    return clamp(value >> shift, -RESPONSE_LIMIT - 1, RESPONSE_LIMIT)


def response_of(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32) -> i32:
    """ab + cd + ef, for a 2 x 2 inverse in Q32. The 2 makes up for these three floors and for that of `near`."""
    total = i32((i64(a) * b) >> 32) + i32((i64(c) * d) >> 32) + i32((i64(e) * f) >> 32) + 2
    return clamp(total, -RESPONSE_LIMIT - 1, RESPONSE_LIMIT) << (SPECTRUM_BITS - RESPONSE_BITS)


@kernel("spectra")
def solve_bins(
    powers: Array[i16],
    crosses: Array[i16],
    exponents: Array[i16],
    spectrum: Array[Pair],
    response: Array[Pair],
    count: i32,
    size_bits: i32,
    output: i32,
    levels: Pair,
    earlier: i32,
    proximity: Pair,
    make_up: i32,
    factors: Sequence[u16],
    reversed_bits: Sequence[u16],
    reversal_shift: i32,
) -> None:
    """Solves (R + INTERFERENCE Q + proximity I) w = make_up R e + proximity y, for the reflected filter y. `proximity`
    is a mantissa and an exponent. The prior has each source reach its own microphone `earlier`, and at the higher of
    the `levels`. Here microphones and sources are numbered from the output's own."""
    other, turn, response_shift = 1 - output, 1 - 2 * output, SPECTRUM_BITS - RESPONSE_BITS - size_bits
    for f in range(count):
        u = Pair(powers[place(f, 3 * output)], powers[place(f, 1 + output)])
        v = Pair(powers[place(f, 2 - output)], powers[place(f, 3 * other)])
        u_total, v_total = u.re + u.im, v.re + v.im
        above = proximity.im - exponents[f]
        pull = proximity.re >> min(max(-above, 0), 31)
        floor = max((u_total + v_total) >> FLOOR_SHIFT, (u_total + v_total - (pull >> TONE_SHIFT)) >> TONE_FLOOR_SHIFT)
        u = Pair(u.re + floor + ((u_total * levels.re) >> 16), u.im + floor + ((u_total * levels.im) >> 16))
        v = Pair(v.re + floor + ((v_total * levels.im) >> 16), v.im + floor + ((v_total * levels.re) >> 16))
        wanted, unwanted = crosses[place(f, 2 * output) :], crosses[place(f, 2 * other) :]
        u_cross = Pair(wanted[0], wanted[4] * turn + ((u_total * earlier) >> 16))
        v_cross = Pair(unwanted[0], unwanted[4] * turn - ((v_total * earlier) >> 16))
        overlaps = overlaps_of(u, u_cross, v, v_cross, factors)

        shift = min(RATIO_BITS - 8 + max(above, 0), 31)
        r_own = max(less(u.re, v.re, overlaps.re, shift), 0)
        r_re, r_im = less(u_cross.re, v_cross.re, overlaps.re, shift), less(u_cross.im, v_cross.im, overlaps.re, shift)
        z_own = r_own + INTERFERENCE * max(less(v.re, u.re, overlaps.im, shift), 0)
        z_other = max(less(u.im, v.im, overlaps.re, shift), 0) + INTERFERENCE * max(
            less(v.im, u.im, overlaps.im, shift), 0
        )
        z_re = r_re + INTERFERENCE * less(v_cross.re, u_cross.re, overlaps.im, shift)
        z_im = r_im + INTERFERENCE * less(v_cross.im, u_cross.im, overlaps.im, shift)
        loading = ((z_own + z_other) >> LOADING_SHIFT) + pull + (1 << 6)
        z_own += loading
        z_other += loading

        bits = bit_length(z_own | z_other | abs(z_re) | abs(z_im) | abs(r_re) | abs(r_im) | UNITY) - MANTISSA_BITS
        z_own, z_other = z_own >> bits, z_other >> bits
        z_re, z_im = z_re >> bits, z_im >> bits
        pull >>= bits
        y, y_other = spectrum[2 * f + output], spectrum[2 * f + other]
        a_re = (r_own >> bits) * make_up + pull * near(y.re, response_shift)
        a_im = pull * near(y.im, response_shift)
        b_re = (r_re >> bits) * make_up + pull * near(y_other.re, response_shift)
        b_im = (r_im >> bits) * make_up + pull * near(y_other.im, response_shift)

        # Should rounding ever leave it below zero, the mask makes it huge, and the bin is muted rather than amplified.
        determinant = max((z_own * z_other - z_re * z_re - z_im * z_im) & 0x7FFFFFFF, 1 << 17)
        excess = bit_length(determinant) - 18
        reciprocal = divide(1 << 30, determinant >> (excess + 2))
        i_own, i_other = (z_other * reciprocal) >> excess, (z_own * reciprocal) >> excess
        i_re, i_im = (-z_re * reciprocal) >> excess, (z_im * reciprocal) >> excess
        at = 2 * (reversed_bits[f] >> reversal_shift)
        response[at + output] = Pair(
            response_of(i_own, a_re, i_re, b_re, -i_im, b_im), response_of(i_own, a_im, i_re, b_im, i_im, b_re)
        )
        response[at + other] = Pair(
            response_of(i_other, b_re, i_re, a_re, i_im, a_im), response_of(i_other, b_im, i_re, a_im, -i_im, a_re)
        )
