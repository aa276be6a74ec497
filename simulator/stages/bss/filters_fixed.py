"""Solving: one step of Douglas-Rachford splitting towards an output's causal Wiener filter.

With R the wanted source's covariance and Q the other's, the filter w minimises, over all bins, the distortion
(w - e)' R (w - e) plus INTERFERENCE times w' Q w, where e picks the output's own microphone. That is a 2 x 2 problem in
each bin, tied to the others only by w having no taps outside its span. The state z holds w inside the span, and the
constraint's dual outside it. A step reflects z about the span, solves each bin near that, and moves z on.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import SAMPLE_BITS, SAMPLE_MAX, SAMPLE_MIN, Complex, Pair, i32
from ....core.language.records import Array
from ....core.language.vocabulary import OCTAVE, clamp
from ....designer.stages.bss import BandPlan, Plan
from ....designer.stages.bss_constants import (
    PRIOR_LEVEL_Q15,
    PRIOR_Q15,
    PROXIMITY_LOG2,
)
from ....designer.stages.bss_state import (
    RESPONSE_BITS,
    SPECTRUM_BITS,
    TAP_INTEGER_BITS,
    UNITY,
    WINDOW_BITS,
    State,
)
from ..kernels import exp2_of, log2_of
from .bins import solve_bins
from .common_fixed import halvings, mul_q15


def lag_index(plan: BandPlan, m: i32) -> i32:
    """Where tap m stands in a transform, with lag 0 at the output's own time."""
    return (plan.taps - 1 - plan.lead - m) & (plan.size - 1)


def tap_shift(balance: i32, microphone: i32) -> i32:
    """From a tap as it is stored to one of the balanced microphone, with SPECTRUM_BITS."""
    return SPECTRUM_BITS + TAP_INTEGER_BITS - SAMPLE_BITS + halvings(balance, microphone)


def balanced(tap: Complex, factor: i32) -> Pair:
    return Pair(clamp(tap.re * factor, SAMPLE_MIN, SAMPLE_MAX), clamp(tap.im * factor, SAMPLE_MIN, SAMPLE_MAX))


@out_of_line
def reflect(spectrum: Array[Pair], z: Array[Complex], plan: BandPlan, balance: i32) -> None:
    first, second, lag, mask = 1 << halvings(balance, 0), 1 << halvings(balance, 1), lag_index(plan, 0), plan.size - 1
    for outside in range(2):
        for m in range(plan.taps * outside, plan.size if outside else plan.taps):
            a, b, at = balanced(z[2 * m], first), balanced(z[2 * m + 1], second), 2 * ((lag - m) & mask)
            spectrum[at] = Pair(a.re << tap_shift(0, 0), a.im << tap_shift(0, 0))
            spectrum[at + 1] = Pair(b.re << tap_shift(0, 0), b.im << tap_shift(0, 0))
        first = -first
        second = -second


def moved(old: i32, kept: i32, solved: i32, shift: i32) -> i32:
    """Over-relaxed by half, which converges sooner. `kept` is in quarters."""
    return clamp((old * kept + 3 * (solved >> shift) + 3) >> 2, SAMPLE_MIN, SAMPLE_MAX)


@out_of_line
def advance(z: Array[Complex], taps: Array[Complex], solved: Array[Pair], plan: BandPlan, balance: i32) -> None:
    """The dual stays in z, and the new taps go to `taps`. `solved` has been through the forward transform twice, which
    reverses time."""
    first, second, lag, mask = tap_shift(balance, 0) - 1, tap_shift(balance, 1) - 1, lag_index(plan, 0), plan.size - 1
    spare = Plan.max_size_bits - plan.size_bits
    for outside in range(2):
        to, kept = z if outside else taps, 4 if outside else -2
        for m in range(plan.taps * outside, plan.size if outside else plan.taps):
            new, a, b = solved[2 * (Plan.reversed_bits[(m - lag) & mask] >> spare) :], z[2 * m], z[2 * m + 1]
            to[2 * m] = Complex(moved(a.re, kept, new[0].re, first), moved(a.im, kept, new[0].im, first))
            to[2 * m + 1] = Complex(moved(b.re, kept, new[1].re, second), moved(b.im, kept, new[1].im, second))


def solve(state: State, k: i32, output: i32, start: i32, end: i32) -> None:
    plan, sides = Plan.plans[k], state.sides[2 * k :]
    # A level is of a sample, and half of it is a microphone's. A bin has the window's bits and 1 / size of that.
    bin_log2 = log2_of(sides[0].level + sides[1].level + 1) + (2 * WINDOW_BITS - 5 - plan.size_bits) * OCTAVE
    prior, at = mul_q15(PRIOR_Q15, state.bands[k].novelty), plan.bin_start + start
    levels = Pair(mul_q15(prior, UNITY + PRIOR_LEVEL_Q15), mul_q15(prior, UNITY - PRIOR_LEVEL_Q15))
    proximity_log2 = bin_log2 + PROXIMITY_LOG2
    proximity = Pair(exp2_of((proximity_log2 & 0xFFFF) + 26 * OCTAVE), (proximity_log2 >> 16) - 18)
    spare = Plan.max_size_bits - plan.size_bits
    solve_bins(
        state.powers[4 * at :],
        state.crosses[4 * at :],
        state.exponents[at:],
        state.spectrum[2 * start :],
        state.response[2 * (Plan.reversed_bits[start] >> spare) :],
        end - start,
        plan.size_bits,
        output,
        levels,
        mul_q15(prior, plan.prior_phase_q15),
        proximity,
        exp2_of(state.make_up_log2 + RESPONSE_BITS * OCTAVE),
        Plan.overlaps,
        Plan.reversed_bits,
        spare,
    )
