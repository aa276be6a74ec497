"""The search for the delay: in some bands, the microphone's phase is correlated with the references' at every lag.

Only the quadrant of each sample is kept, in two bits, so a talker's loud moments count no more than the echo's quiet
ones, and one operation compares a word of samples. The path turns each band by an angle of its own, and drift keeps
turning it, so the correlations of short blocks are added up as powers.
"""

from ....core.language.functions import out_of_line, unrolled
from ....core.language.integers import REFERENCES, Pair, i32, i64, u32
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import clear, divide, unlikely, wrap_u32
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
    state.progress = c.IDLE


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
        for m in range(3):
            unlike = block[first + m] ^ words[first + m]
            high = (unlike >> 1) ^ (words[first + m] & ~block[first + m])
            re_pairs += high & _LOW_BITS
            im_pairs += (high ^ unlike) & _LOW_BITS
        re_fours += nibbles(re_pairs)
        im_fours += nibbles(im_pairs)
    re, im = total(re_fours) - c.BLOCK // 2, total(im_fours) - c.BLOCK // 2
    return re * re + im * im


def next_turn(state: State) -> None:
    state.turn = state.turn + 1 if state.turn + 1 < Plan.turns else 0


def first_shift(state: State) -> i32:
    return state.turn % Plan.parts * Plan.shifts


@out_of_line
def correlate(state: State, shift: i32, end: i32) -> None:
    """Some shifts of this turn. The references are seen after their delay, so the microphone's block is as old."""
    index, block = state.turn // Plan.parts, state.block
    decimation, words = Plan.decimations[index], state.phases[2 * index * Plan.words + 1 :]
    for each in range(shift, end):
        age = divide(state.delay + (decimation >> 1), decimation) + first_shift(state) + each
        start = divide(age, WORD)
        bits = 2 * (age - start * WORD)
        for m in range(BLOCK_WORDS):
            block[m] = (words[start + m] >> bits) | ((words[start + m + 1] & ((1 << bits) - 1)) << 2 * WORD - bits)
        for step in range(Plan.steps):
            state.powers[each * Plan.steps + step] = block_power(block, words[Plan.words + step :])


def shifts_of_turn(state: State) -> i32:
    return min(Plan.shifts, WORD - first_shift(state))


def finish_turn(state: State) -> None:
    """What the tick has left of its turn, so that no call has it all. It must come before the next samples."""
    correlate(state, Plan.early_shifts, shifts_of_turn(state))
    state.progress = c.CORRELATED


@out_of_line
def add_scores(state: State) -> None:
    shifts, first, power_sum = shifts_of_turn(state), first_shift(state), 0
    for m in range(shifts * Plan.steps):
        power_sum += state.powers[m]
    # Tones are alike at all lags, and so count for little.
    mean = divide(power_sum, shifts * Plan.steps)
    scale_q16 = divide(1 << 16, max(mean, c.BLOCK // 2))
    ratio_q8 = divide(Plan.decimations[state.turn // Plan.parts] << 8, Plan.lag_samples)
    for shift in range(shifts):
        for step in range(Plan.steps):
            lag = ((step * WORD - first - shift) * ratio_q8 + 128) >> 8
            if lag >= 0 and lag < Plan.lags:
                gain_q6 = min(((state.powers[shift * Plan.steps + step] - mean) * scale_q16) >> 10, c.MAX_GAIN_Q6)
                state.scores[lag] += gain_q6 - ((state.scores[lag] + (1 << c.SCORE_SHIFT - 1)) >> c.SCORE_SHIFT)


@out_of_line
def steady_peak(state: State) -> i32:
    """The first lag of a clear peak that has stayed put, or -1."""
    peak, top = 0, 0
    for lag in range(Plan.lags):
        if unlikely(state.scores[lag] > top):
            peak, top = lag, state.scores[lag]
    distinct, onset = top > c.CHANCE_Q6, peak
    for lag in range(Plan.lags if distinct else 0):
        if unlikely(state.scores[lag] > top >> c.LEAD_BITS):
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


def start_turn(state: State) -> None:
    if state.turn < Plan.band_count * Plan.parts:
        correlate(state, 0, min(Plan.early_shifts, shifts_of_turn(state)))
        state.progress = c.STARTED
    else:
        next_turn(state)


def found_echo(state: State) -> i32:
    """Ends a turn. Returns the samples by which the echo follows the delayed references, or NOT_FOUND."""
    if state.progress != c.CORRELATED:
        return NOT_FOUND
    add_scores(state)
    peak = steady_peak(state) if first_shift(state) + Plan.shifts >= WORD else -1
    state.progress = c.IDLE
    next_turn(state)
    return NOT_FOUND if peak < 0 else peak * Plan.lag_samples - state.delay
