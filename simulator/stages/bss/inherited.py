"""Weights that the rule `weighted` saved in version 0.1.0 become the filters that the learning starts from.

They are a feedback network's: y = inverse([1 c0; c1 1]) x, and output i is y_i plus a filter w_i of the other output's
past. A filter of the other y in its place cancels the same source without the loop, and only colours what it keeps.
"""

from ....core.language.integers import BANDS, FINE_BITS, SAMPLE_BITS, SAMPLE_MAX, Complex, i32, i64
from ....core.language.records import Array
from ....core.language.vocabulary import clamp, clear, divide, round_shift
from ....designer.stages.bss import Plan
from ....designer.stages.bss_feedback_state import INSTANT_BITS, WEIGHT_BITS
from ....designer.stages.bss_state import MAX_BALANCE, TAP_INTEGER_BITS, State
from .common_fixed import halvings


def tap_of(value: i64, fraction_bits: i32) -> i32:
    return clamp(round_shift(value, fraction_bits + TAP_INTEGER_BITS - SAMPLE_BITS), -SAMPLE_MAX, SAMPLE_MAX)


def product(a: Complex, b: Complex) -> Complex:
    re, im = i64(a.re) * b.re - i64(a.im) * b.im, i64(a.re) * b.im + i64(a.im) * b.re
    bits = 2 * (SAMPLE_BITS - TAP_INTEGER_BITS)
    return Complex(tap_of(re, bits), tap_of(im, bits))


def forget(state: State) -> None:
    clear(state.weights, len(state.weights))
    clear(state.powers, len(state.powers))
    clear(state.crosses, len(state.crosses))
    clear(state.exponents, len(state.exponents))
    state.order = state.swapped = state.make_up_log2 = 0
    for k in range(BANDS):
        state.sides[2 * k].count = state.sides[2 * k + 1].count = state.bands[k].apart_count = 0
        state.bands[k].inherited = 1
        clear(state.bands[k].apart, 3)


def put_part(state: State, k: i32, path: i32, lag: i32, part: i32, value: i32) -> None:
    """Until its band is converted, a path's tap waits in the place of the other microphone's."""
    plan = Plan.plans[k]
    if lag < plan.taps:
        tap = state.weights[4 * plan.bin_start + 2 * (path * plan.size + plan.taps - 1 - lag) + 1 - path :]
        tap[0] = Complex(tap[0].re, value) if part else Complex(value, tap[0].im)


def inverse_of(loop: Complex) -> Complex:
    """1 / (1 - loop), and at most 4."""
    re, im = max(256 - (loop.re >> (4 + FINE_BITS)), 64), loop.im >> (4 + FINE_BITS)
    norm = (re * re + im * im) >> 2
    return Complex(divide(re << 18, norm) << FINE_BITS, divide(im << 18, norm) << FINE_BITS)


def put_taps(taps: Array[Complex], first: Complex, second: Complex, balance: i32) -> None:
    taps[0] = Complex(first.re >> halvings(balance, 0), first.im >> halvings(balance, 0))
    taps[1] = Complex(second.re >> halvings(balance, 1), second.im >> halvings(balance, 1))


def convert(state: State, k: i32, swapped: bool) -> None:
    plan, balance = Plan.plans[k], state.bands[k].balance
    z_0, z_1 = state.weights[4 * plan.bin_start :], state.weights[4 * plan.bin_start + 2 * plan.size :]
    to_0, to_1 = z_1 if swapped else z_0, z_0 if swapped else z_1
    minus_c0, minus_c1 = z_0[2 * plan.taps - 1], z_1[2 * plan.taps - 2]
    inverse = inverse_of(product(minus_c0, minus_c1))
    for m in range(plan.taps):
        cross_0, cross_1 = product(z_0[2 * m + 1], inverse), product(z_1[2 * m], inverse)
        now = m == plan.taps - 1
        put_taps(to_0[2 * m :], inverse if now else product(cross_0, minus_c1), cross_0, balance)
        put_taps(to_1[2 * m :], cross_1, inverse if now else product(cross_1, minus_c0), balance)


def take_weight(state: State, index: i32, value: i32) -> None:
    """Each band has both paths' in turn, the longest lag first."""
    at = index >> 1
    for path in range(2 * BANDS):
        taps = Plan.plans[path >> 1].former_taps
        if 0 <= at < taps:
            put_part(state, path >> 1, path & 1, taps - at, index & 1, tap_of(value, WEIGHT_BITS))
        at -= taps


def inherit(state: State, index: i32, value: i32) -> None:
    """After the weights come two rows of each path's tap at lag 0, two of its step sizes, and rows of each band's
    balance and order."""
    if Plan.former_words > 0:
        if index == 0:
            forget(state)
        past = max(index - Plan.former_words, 0)
        row, path = divide(past, 2 * BANDS), past - divide(past, 2 * BANDS) * 2 * BANDS
        if index < Plan.former_words:
            take_weight(state, index, value)
        elif row < 2:
            put_part(state, path >> 1, path & 1, 0, row, -tap_of(value, INSTANT_BITS))
        elif row == 4 and path < BANDS:
            state.bands[path].balance = state.wanted_balance = clamp(value, -MAX_BALANCE, MAX_BALANCE)
        elif row == 4:
            convert(state, path - BANDS, value != 0)
