"""Which path feeds which output: the permutation of section 3."""

from ....core.language.integers import BANDS, i32
from ....core.language.vocabulary import bit_length, count_up, divide
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import CONTRAST_BITS, Band, Path, State
from .network_fixed import square_root


def ratio(numerator: i32, divisor: i32, bits: i32) -> i32:
    """About numerator x 2^bits / divisor, for numerator >= 0, by one 32-bit division."""
    up = min(bits, 31 - bit_length(numerator))
    return divide(numerator << up, max(divisor >> (bits - up), 1))


def usual_power(path: Path) -> i32:
    return path.level >> Plan.level_shift


def envelope(path: Path) -> i32:
    """In units of 8 deviations, and at most that."""
    relative_q8 = min(ratio(path.peak, usual_power(path) + 1, 8), 0x3FFF)
    return square_root(relative_q8 << (2 * CONTRAST_BITS - 14))


def measure_contrast(band: Band, first: Path, second: Path) -> None:
    excess = envelope(first) - envelope(second) - (band.contrast_sum >> Plan.contrast_shift)
    band.contrast_sum += excess
    band.contrast = -excess if band.swapped else excess
    band.spread += ((excess * excess) >> CONTRAST_BITS) - (band.spread >> Plan.agreement_shift)


def pass_vote(band: Band, vote: i32) -> i32:
    """Gives a band the contrast of those before it, the nearest counting most, and adds its own."""
    band.vote += vote
    return ((vote * Plan.forgetting_q8) >> 8) + band.contrast


def compare_bands(state: State) -> None:
    """A source's envelope is alike in neighbouring bands. So the difference between a band's two envelopes, its
    contrast, should rise and fall with its neighbours'."""
    weakest = 0
    for k in range(BANDS):
        measure_contrast(state.bands[k], state.paths[2 * k], state.paths[2 * k + 1])
        state.bands[k].vote = 0
        if state.bands[k].spread > state.bands[weakest].spread:
            weakest = k
    # The vote goes outwards from the band whose envelopes correlate least.
    rising = falling = 0
    for k in range(weakest, BANDS):
        rising = pass_vote(state.bands[k], rising)
    for k in range(weakest, -1, -1):
        falling = pass_vote(state.bands[k], falling)
    for k in range(BANDS):
        band = state.bands[k]
        product = (band.vote * band.contrast) >> CONTRAST_BITS
        band.agreement += product - (band.agreement >> Plan.agreement_shift)
        band.evidence += abs(product) - (band.evidence >> Plan.agreement_shift)


def keep_order(state: State, band: Band) -> None:
    """A band that has disagreed with its neighbours for a while swaps its outputs."""
    if band.agreement < -Plan.swap_margin - (band.evidence >> 8) * Plan.swap_share_q8:
        band.swapped ^= 1
        band.agreement = -band.agreement
        state.swaps = count_up(state.swaps, 1)
