"""Which path feeds which output: the permutation of section 3."""

from ....core.language.integers import BANDS, i32
from ....core.language.vocabulary import bit_length, count_up, divide, local
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import CONTRAST_BITS, UNITY, Band, Path, State
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS
from ..bss.talkers_fixed import follow_envelope, follow_presence, present_modulation, ramp
from .network_fixed import mul_q15, square_root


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
    if Plan.paper:
        difference = envelope(first) - envelope(second)
    else:
        # Shares of the band's power, so that a few loud syllables do not decide.
        difference = ratio(first.peak + 1, first.peak + second.peak + 2, CONTRAST_BITS + 1) - (1 << CONTRAST_BITS)
    excess = difference - (band.contrast_sum >> Plan.contrast_shift)
    band.contrast_sum += excess
    band.contrast = -excess if band.swapped else excess
    if Plan.paper:
        band.spread += ((excess * excess) >> CONTRAST_BITS) - (band.spread >> Plan.agreement_shift)


def pass_vote(band: Band, k: i32, vote: i32) -> i32:
    """Gives a band the contrast of those before it, the nearest counting most, and adds its own."""
    band.vote += vote
    return (vote * Plan.forgetting_q8 + band.contrast * Plan.plans[k].vote_q8) >> 8


def compare_bands(state: State) -> None:
    """A source's envelope is alike in neighbouring bands. So the difference between a band's two envelopes, its
    contrast, should rise and fall with its neighbours'."""
    weakest = 0
    for k in range(BANDS):
        measure_contrast(state.bands[k], state.paths[2 * k], state.paths[2 * k + 1])
        state.bands[k].vote = 0
        if Plan.paper and state.bands[k].spread > state.bands[weakest].spread:
            weakest = k
    # The paper goes outwards from the band whose envelopes correlate least. The other rule goes from both sides: if
    # one band led the rest, its mistake would exchange the talkers.
    rising = falling = 0
    for k in range(weakest if Plan.paper else 0, BANDS):
        rising = pass_vote(state.bands[k], k, rising)
    for k in range(weakest if Plan.paper else BANDS - 1, -1, -1):
        falling = pass_vote(state.bands[k], k, falling)
    for k in range(BANDS):
        band = state.bands[k]
        product = (band.vote * band.contrast) >> CONTRAST_BITS
        band.agreement += product - (band.agreement >> Plan.agreement_shift)
        band.evidence += abs(product) - (band.evidence >> Plan.agreement_shift)


def follow_talkers(state: State) -> None:
    """One source alone says nothing about the other's filter, nor about the order. Once talkers are known, music or
    noise from a new place says nothing about either."""
    levels = local(i32, 2 * GROUPS)
    for p in range(2 * BANDS):
        group, output = Plan.plans[p >> 1].group, (p & 1) ^ state.bands[p >> 1].swapped
        if group >= 0:
            levels[GROUPS * output + group] += square_root(state.paths[p].variance) << (ROOT_BITS + 1)
    for i in range(2):
        follow_envelope(state.envelopes[i], levels[GROUPS * i :])
    if not state.resting:
        follow_presence(state.envelopes)
        gate = ramp(present_modulation(state.envelopes), Plan.music_log2, Plan.speech_log2)
        state.spoken = min(state.spoken + (gate == UNITY), Plan.settling)
        for i in range(2):
            state.says[i] = mul_q15(state.envelopes[i].presence, gate if state.spoken == Plan.settling else UNITY)


def keep_order(state: State, band: Band) -> None:
    """A band that has disagreed with its neighbours for a while swaps its outputs."""
    if band.agreement < -Plan.swap_margin - (band.evidence >> 8) * Plan.swap_share_q8:
        band.swapped ^= 1
        band.agreement = -band.agreement
        state.swaps = count_up(state.swaps, 1)
