"""The canceller on scaled subbands. Float has no twin of this, since it needs no exponents.

What changes with each sample has the subbands' exponents. The weights' fraction bits, the levels and all else that
is slow or saved have the true scale, so the rule and its limits are the same at any exponent.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, CHANNELS, REFERENCES, SCALED, Complex, i32, i64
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


def moved(value: i64, change: i32) -> i64:
    """A power, after its samples' exponent has risen by one or fallen by any."""
    return value << 2 if change > 0 else true_power(value, -change)


def move_powers(band: Filter, change: i32) -> None:
    band.primary_sum = moved(band.primary_sum, change)
    band.error_sum = moved(band.error_sum, change)
    band.cross_sum_re = moved(band.cross_sum_re, change)
    band.cross_sum_im = moved(band.cross_sum_im, change)
    band.variance = min(moved(band.variance, change), 4 * _MAX_POWER - 1)
    band.excess = min(moved(band.excess, change), _MAX_POWER)
    band.allowance = min(moved(band.allowance, change), _MAX_POWER)


@out_of_line
def change_exponents(state: State, channel: i32, primary: i32, reference: i32) -> None:
    whole = state.rounds[channel]
    change, reference_change = primary - whole.exponent, reference - reference_exponent(whole)
    whole.exponent = primary
    whole.gap = reference - primary
    if reference_change and channel == 0:
        shift_samples(state.reference_history, len(state.reference_history), reference_change)
        state.stale_energies = CHANNELS * BANDS
    for k in range(BANDS):
        band = state.filters[channel * BANDS + k]
        if band.regulariser:
            regulariser = (i64(band.regulariser) << 2 * (reference_change - change) + 10 >> 10) + 1
            band.regulariser = 0 if regulariser >> 30 else regulariser
        if reference_change:
            # Until the next control update this is only a bound, whichever way the samples were rounded.
            samples = REFERENCES * (Plan.plans[k].taps + 1)
            band.energy = moved(band.energy + (band.energy >> 2) + samples, reference_change) + 11 * samples
            band.step = Complex(0, 0)
        if change:
            move_powers(band, change)


def follow_exponents(state: State, n: i32, channels: Array[Subbands], references: Array[Subbands]) -> bool:
    """Returns whether every microphone's sample n is shifted up."""
    reference, all_scaled = references[0].exponents[n], True
    for channel in range(CHANNELS):
        whole, primary = state.rounds[channel], channels[channel].exponents[n]
        if unlikely(primary != whole.exponent or reference - primary != whole.gap):
            change_exponents(state, channel, primary, reference)
        all_scaled = all_scaled and primary != 0
    return all_scaled
