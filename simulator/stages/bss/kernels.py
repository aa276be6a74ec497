"""What the separator's kernels in `templates/kernels/` must compute."""

from collections.abc import Sequence

from ....core.language.functions import kernel
from ....core.language.integers import Complex, Pair, Size, Wide, i32, i64
from ....core.language.records import Array


@kernel("spectra")
def convolve(w: Array[Complex], x: Array[Complex], count: Size) -> Wide:
    """The exact sum of w[m] x[m]. `count` is a multiple of 4."""
    re: i64 = 0
    im: i64 = 0
    for m in range(count):
        re += i64(w[m].re) * x[m].re - i64(w[m].im) * x[m].im
        im += i64(w[m].re) * x[m].im + i64(w[m].im) * x[m].re
    return Wide(re, im)


@kernel("spectra")
def transform_pair(
    values: Array[Pair], size_bits: i32, first: i32, end: i32, twiddles: Sequence[i32], stride_bits: i32
) -> None:
    """Passes `first` to `end` - 1 of the DFTs of two interleaved signals, over their length, with the bins' indices
    bit-reversed. Twiddle factor n is at twiddles[n << stride_bits]. Each pass halves, so no magnitude grows. None may
    be above 2^29.5."""
    for done in range(first, end):
        half = 1 << (size_bits - done)
        for start in range(1 << done):
            for n in range(half):
                m = 2 * half * start + n
                a, b, at = values[m], values[m + half], n >> 1 << (stride_bits + done)
                re, im = a.re - b.re, a.im - b.im
                values[m] = Pair((a.re + b.re) >> 1, (a.im + b.im) >> 1)
                if at == 0:
                    values[m + half] = Pair(re >> 1, im >> 1)
                else:
                    values[m + half] = Pair(
                        i32((i64(re) * twiddles[at] - i64(im) * twiddles[at + 1]) >> 32),
                        i32((i64(re) * twiddles[at + 1] + i64(im) * twiddles[at]) >> 32),
                    )
