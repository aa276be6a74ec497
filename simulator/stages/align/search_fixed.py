"""The search for the delay: in some bands, the microphone's phase is correlated with the references' at every lag.

Only the quadrant of each sample is kept, in two bits, so a talker's loud moments count no more than the echo's quiet
ones, and one operation compares a word of samples. The path turns each band by an angle of its own, and drift keeps
turning it, so the correlations of short blocks are added up as powers.
"""

from ....core.language.functions import out_of_line, unrolled
from ....core.language.integers import REFERENCES, Pair, i32, i64, u16, u32
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import clear, divide, local, unlikely, wrap_u32
from ....designer.stages import align as c
from ....designer.stages.align import BLOCK_WORDS, WORD, Plan, State

NOT_FOUND = -(1 << 30)
_LOW_BITS = 0x15555555


def draw(state: State, index: i32) -> i32:
    """A word of random phases, by xorshift. Each band has its own, so that the lengths of runs do not matter."""
    bits = state.dithers[index]
    bits ^= wrap_u32(i64(bits) << 13)
    bits ^= bits >> 17
    state.dithers[index] = bits ^ wrap_u32(i64(bits) << 5)
    return i32(state.dithers[index] >> 2)


def quadrant(re: i32, im: i32, dither: u32) -> i32:
    """0 to 3, anticlockwise. Two bits of dither settle a part that is 0, or all silence would be alike."""
    return i32(re < i32(dither & 1)) ^ 3 * i32(im < i32(dither >> 1 & 1))


@out_of_line
def end_word(state: State, index: i32) -> None:
    """The oldest word of the microphone moves into the place of the references' newest, which starts afresh."""
    words = state.phases[2 * index * Plan.words :]
    for m in range(2 * Plan.words - 1):
        words[2 * Plan.words - 1 - m] = words[2 * Plan.words - 2 - m]
    words[0] = words[Plan.words] = state.fill[index] = 0
    draw(state, index)


def add_phases(state: State, index: i32, microphone: Pair, reference: Pair) -> None:
    words, fill = state.phases[2 * index * Plan.words :], state.fill[index]
    words[0] = (words[0] << 2) | quadrant(microphone.re, microphone.im, 0)
    words[Plan.words] = (words[Plan.words] << 2) | quadrant(
        reference.re, reference.im, state.dithers[index] >> 2 * fill
    )
    state.fill[index] = fill + 1
    if unlikely(fill + 1 == WORD):
        end_word(state, index)


def listen(state: State, channels: Array[Subbands], references: Array[Subbands]) -> None:
    for index in range(Plan.band_count):
        k = Plan.first_band + index
        for n in range(channels[0].count[k]):
            re, im = 0, 0
            for r in range(REFERENCES):
                x = references[r].samples[k][n]
                re, im = re + (x.re >> REFERENCES - 1), im + (x.im >> REFERENCES - 1)
            d = channels[0].samples[k][n]
            add_phases(state, index, Pair(d.re, d.im), Pair(re, im))


@out_of_line
def forget(state: State) -> None:
    for index in range(Plan.band_count):
        words = state.phases[2 * index * Plan.words :]
        state.dithers[index] = (index + 1) * 0x9E3779B
        for m in range(2 * Plan.words):
            drawn = draw(state, index)
            words[m] = drawn
        words[0] = words[Plan.words] = state.fill[index] = 0
    clear(state.scores, len(state.scores))
    state.steady = 0


def nibbles(pairs: i32) -> i32:
    return (pairs & 0x33333333) + ((pairs >> 2) & 0x33333333)


def total(fours: i32) -> i32:
    eights = (fours & 0x0F0F0F0F) + ((fours >> 4) & 0x0F0F0F0F)
    eights += eights >> 16
    return (eights + (eights >> 8)) & 0xFF


@unrolled
def block_power(block: Array[i32], words: Array[i32]) -> i32:
    """Half the power of the correlation. The two bits of the Gray code of each difference of phase are the signs of
    its real and imaginary parts, turned by 45 degrees."""
    re_fours, im_fours = 0, 0
    for first in range(0, BLOCK_WORDS, 3):
        re_pairs, im_pairs = 0, 0
        for m in range(first, first + 3):
            unlike = block[m] ^ words[m]
            high = (unlike >> 1) ^ (words[m] & ~block[m])
            re_pairs += high & _LOW_BITS
            im_pairs += (high ^ unlike) & _LOW_BITS
        re_fours += nibbles(re_pairs)
        im_fours += nibbles(im_pairs)
    re, im = total(re_fours) - c.BLOCK // 2, total(im_fours) - c.BLOCK // 2
    return re * re + im * im


@out_of_line
def correlate(state: State, index: i32, first_shift: i32) -> None:
    """A share of one band's lags. The references are seen after their delay, so the microphone's block is as old."""
    decimation, words = Plan.decimations[index], state.phases[2 * index * Plan.words + 1 :]
    block, powers = local(i32, BLOCK_WORDS), local(u16, Plan.shifts * Plan.steps)
    shifts, power_sum = min(Plan.shifts, WORD - first_shift), 0
    for shift in range(shifts):
        age = divide(state.delay + (decimation >> 1), decimation) + first_shift + shift
        start = divide(age, WORD)
        bits = 2 * (age - start * WORD)
        for m in range(BLOCK_WORDS):
            block[m] = (words[start + m] >> bits) | ((words[start + m + 1] & ((1 << bits) - 1)) << 2 * WORD - bits)
        for step in range(Plan.steps):
            powers[shift * Plan.steps + step] = block_power(block, words[Plan.words + step :])
            power_sum += powers[shift * Plan.steps + step]
    # Tones are alike at all lags, and so count for little.
    mean = divide(power_sum, shifts * Plan.steps)
    scale_q16, ratio_q8 = divide(1 << 16, max(mean, c.BLOCK // 2)), divide(decimation << 8, Plan.lag_samples)
    for shift in range(shifts):
        for step in range(Plan.steps):
            lag = ((step * WORD - first_shift - shift) * ratio_q8 + 128) >> 8
            if lag >= 0 and lag < Plan.lags:
                gain_q6 = min(((powers[shift * Plan.steps + step] - mean) * scale_q16) >> 10, c.MAX_GAIN_Q6)
                state.scores[lag] += gain_q6 - ((state.scores[lag] + (1 << c.SCORE_SHIFT - 1)) >> c.SCORE_SHIFT)


@out_of_line
def steady_peak(state: State) -> i32:
    """The first lag of a clear peak that has stayed put, or -1."""
    peak, top = 0, 0
    for lag in range(Plan.lags):
        if state.scores[lag] > top:
            peak, top = lag, state.scores[lag]
    distinct, onset = top > c.CHANCE_Q6, peak
    for lag in range(Plan.lags if distinct else 0):
        if state.scores[lag] << c.LEAD_BITS > top:
            distinct = distinct and abs(lag - peak) <= Plan.near_lags
            # An earlier arrival that could be chance may keep the delay where it is, but not shorten it.
            if state.scores[lag] > c.CHANCE_Q6 or lag * Plan.lag_samples >= state.delay + Plan.earliest:
                onset = min(onset, lag)
    if distinct and abs(peak - state.candidate) <= 2:
        state.steady = min(state.steady + 1, c.STEADY_BLOCKS)
    else:
        state.steady = 0
        state.candidate = peak
    return onset if state.steady == c.STEADY_BLOCKS else -1


def search(state: State) -> i32:
    """A tick's work. Returns the samples by which the echo follows the delayed references, or NOT_FOUND."""
    index, first_shift = state.turn // Plan.parts, state.turn % Plan.parts * Plan.shifts
    state.turn = state.turn + 1 if state.turn + 1 < Plan.turns else 0
    if index >= Plan.band_count:
        return NOT_FOUND
    correlate(state, index, first_shift)
    peak = steady_peak(state) if first_shift + Plan.shifts >= WORD else -1
    return NOT_FOUND if peak < 0 else peak * Plan.lag_samples - state.delay
