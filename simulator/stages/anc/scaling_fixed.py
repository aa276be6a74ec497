"""The canceller on scaled subbands. Float has no twin of this, since it needs no exponents.

What changes with each sample has the subbands' exponents. The weights' fraction bits, the levels and all else that
is slow or saved have the true scale, so the rule and its limits are the same at any exponent.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, CHANNELS, REFERENCES, SCALED, Complex, Power, i32, i64
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import unlikely
from ....designer.stages.anc_state import Filter, Plan, Round, State
from ..kernels import shift_samples

_MAX_POWER = 1 << 29
"""Of an error that keeps one bit spare."""


def primary_exponent(whole: Round) -> i32:
    return whole.exponent if SCALED else 0


def exponent_gap(whole: Round) -> i32:
    return whole.gap if SCALED else 0


def reference_exponent(whole: Round) -> i32:
    return primary_exponent(whole) + exponent_gap(whole)


def true_power(value: i64, exponent: i32) -> i64:
    return value >> (2 * exponent & 31)


def moved(value: i64, up: bool) -> i64:
    """A sum of powers, once its samples' exponent has risen or fallen by one."""
    return value << 2 if up else value >> 2


def moved_within(value: Power, up: bool, most: Power) -> Power:
    return min(value, most >> 2) << 2 if up else value >> 2


def move_regulariser(band: Filter, up: bool) -> None:
    """One that no longer fits holds the weights until the next control update."""
    if not up:
        band.regulariser = band.regulariser + 3 >> 2
    else:
        band.regulariser = 0 if band.regulariser >> 28 else band.regulariser << 2


def move_sums(band: Filter, up: bool) -> None:
    band.primary_sum = moved(band.primary_sum, up)
    band.error_sum = moved(band.error_sum, up)
    band.cross_sum_re = moved(band.cross_sum_re, up)
    band.cross_sum_im = moved(band.cross_sum_im, up)
    band.variance = moved_within(band.variance, up, 2 * _MAX_POWER)
    band.excess = moved_within(band.excess, up, _MAX_POWER)
    band.allowance = moved_within(band.allowance, up, _MAX_POWER)
    move_regulariser(band, not up)


@out_of_line
def move_primary(state: State, channel: i32, up: bool) -> None:
    """A loop for each way makes the worst call shorter."""
    whole = state.rounds[channel]
    whole.exponent += 1 if up else -1
    whole.primary_sum = moved(whole.primary_sum, up)
    whole.error_sum = moved(whole.error_sum, up)
    for k in range(BANDS if up else 0):
        move_sums(state.filters[channel * BANDS + k], True)
    for k in range(0 if up else BANDS):
        move_sums(state.filters[channel * BANDS + k], False)


@out_of_line
def move_references(state: State, up: bool) -> None:
    """Until its next control update a filter's energy is only a bound, whichever way the samples were rounded."""
    shift_samples(state.reference_history, len(state.reference_history), up)
    state.reference_exponent += 1 if up else -1
    for index in range(CHANNELS * BANDS):
        band = state.filters[index]
        band.energy = moved(band.energy + (band.energy >> 2) + 16 * REFERENCES * Plan.most_taps, up)
        band.step = Complex(0, 0)
        move_regulariser(band, up)


@out_of_line
def move_exponents(state: State, channel: i32, primary: i32, reference: i32) -> None:
    whole = state.rounds[channel]
    whole.hurried = True
    whole.stale_energies = BANDS  # afresh, since a band that is passed over now may have been waiting
    for _ in range(max(abs(reference - state.reference_exponent), abs(primary - whole.exponent))):
        if state.reference_exponent != reference:
            move_references(state, state.reference_exponent < reference)
        if whole.exponent != primary:
            move_primary(state, channel, whole.exponent < primary)
    whole.gap = reference - primary


def follow_exponents(state: State, n: i32, channels: Array[Subbands], references: Array[Subbands]) -> bool:
    """Returns whether every microphone's sample n is shifted up."""
    reference, all_scaled = references[0].exponents[n], True
    for channel in range(CHANNELS):
        whole, primary = state.rounds[channel], channels[channel].exponents[n]
        whole.hurried = False
        if unlikely(primary != whole.exponent or reference - primary != whole.gap):
            move_exponents(state, channel, primary, reference)
        all_scaled = all_scaled and primary != 0
    return all_scaled
