"""What keeps the network in bounds, whatever the input."""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, WEIGHT_DROPPED_BITS, Pair, i32, i64
from ....core.language.vocabulary import bit_length, clamp, clear, count_up, divide, exp2_q16, log2_q16
from ....designer.stages.bss_feedback import Plan
from ....designer.stages.bss_feedback_state import INSTANT_LIMIT, MAX_BALANCE, SLACK, UNITY, WEIGHT_LIMIT, State
from ..kernels import peak_bits
from .network_fixed import mul_q15


def doublings(balance: i32, microphone: i32) -> i32:
    return max(balance if microphone else -balance, 0)


def filter_start(k: i32, i: i32) -> i32:
    return Plan.plans[k].weight_start + i * Plan.plans[k].taps


def clear_history(state: State, k: i32) -> None:
    clear(state.separated[Plan.plans[k].history_start :], 2 * (Plan.plans[k].taps + 1 + SLACK))


def scaled(value: i32, factor_q15: i32, low: i32, high: i32) -> i32:
    return clamp((i64(value) * factor_q15) >> 15, low, high)


@out_of_line
def scale_path(state: State, k: i32, i: i32, factor_q15: i32) -> None:
    path, weights = state.paths[2 * k + i], state.weights[filter_start(k, i) :]
    kept = -(1 << WEIGHT_DROPPED_BITS)
    for m in range(Plan.plans[k].taps):
        re = scaled(weights[m].re, factor_q15, -WEIGHT_LIMIT - 1, WEIGHT_LIMIT)
        im = scaled(weights[m].im, factor_q15, -WEIGHT_LIMIT - 1, WEIGHT_LIMIT)
        weights[m] = Pair(re & kept, im & kept)
    path.instant_re = scaled(path.instant_re, factor_q15, -INSTANT_LIMIT, INSTANT_LIMIT)
    path.instant_im = scaled(path.instant_im, factor_q15, -INSTANT_LIMIT, INSTANT_LIMIT)


def guard(state: State, k: i32, resting: bool) -> i32:
    """Separation only takes away, so a band that gives more than it hears is ringing: its filters shrink until it
    stops. While resting they may just not suit the input, and only a runaway is worth what was learnt. Without any
    input, rounding alone could keep the loop going. Returns the gain that holds the band to the level of its input."""
    paths, balance = state.paths[2 * k :], state.bands[k].balance
    heard = (paths[0].input_energy << 2 * doublings(balance, 0)) + (paths[1].input_energy << 2 * doublings(balance, 1))
    given = paths[0].output_energy + paths[1].output_energy
    if heard == 0:
        if given:
            clear_history(state, k)
        return UNITY
    heard += Plan.plans[k].period << (Plan.energy_shift + 3)
    if given <= heard:
        return UNITY
    if given > (32 if resting else 2) * heard:
        factor = 3 * UNITY // 4 if given > 32 * heard else Plan.gentle_shrink_q15
        for i in range(2):
            scale_path(state, k, i, factor)
            paths[i].output_energy = (paths[i].output_energy * mul_q15(factor, factor)) >> 15
        state.recoveries = count_up(state.recoveries, 1)
    return exp2_q16((15 << 16) + ((log2_q16(heard) - log2_q16(given)) >> 1))


def check_range(state: State, k: i32, i: i32) -> None:
    """Step sizes that add up to max_step_q30 move a weight by 1.5 at most. Rounding adds at most 0.5 in 32 periods."""
    path, most = state.paths[2 * k + i], Plan.plans[k].max_step_q30
    path.risk += path.step_size + (most >> 5) + 1
    if path.risk > most:
        path.risk = path.step_size
        if peak_bits(state.weights[filter_start(k, i) :], Plan.plans[k].taps) > WEIGHT_LIMIT:
            scale_path(state, k, i, UNITY // 2)
            state.recoveries = count_up(state.recoveries, 1)


def listen(state: State) -> bool:
    """Whether there is anything to learn from. A pause (24 dB below the usual), a dead microphone (36 dB below the
    other) and channels that are copies of each other would only undo what is known."""
    first: i64 = 0
    second: i64 = 0
    distinct = 0
    for k in range(BANDS):
        distinct |= state.bands[k].distinct
        first += (state.paths[2 * k].input_energy * Plan.plans[k].decimation) >> 8
        second += (state.paths[2 * k + 1].input_energy * Plan.plans[k].decimation) >> 8
    paused = first + second <= (state.loudness_0 + state.loudness_1) >> (Plan.loudness_shift + 8)
    if paused or not distinct or first >> 12 > second or second >> 12 > first:
        state.loudness_0 -= state.loudness_0 >> (Plan.loudness_shift + 2)
        state.loudness_1 -= state.loudness_1 >> (Plan.loudness_shift + 2)
        return False
    state.loudness_0 += first - (state.loudness_0 >> Plan.loudness_shift)
    state.loudness_1 += second - (state.loudness_1 >> Plan.loudness_shift)
    return True


def weigh(state: State) -> None:
    """The network expects microphones of about equal level. Past 7 dB it works on the quieter one doubled, which
    set_gain undoes, and it goes back at 4 dB."""
    wanted = state.wanted_balance
    first, second = state.loudness_0 << 2 * doublings(wanted, 0), state.loudness_1 << 2 * doublings(wanted, 1)
    excess = max(bit_length(first | second) - 22, 0)
    parity = divide((i32(first >> excess) + 1) << 8, i32(second >> excess) + 1)
    if wanted < MAX_BALANCE and parity > (640 if wanted < 0 else 1280):
        state.imbalance += 1
    elif wanted > -MAX_BALANCE and parity < (102 if wanted > 0 else 51):
        state.imbalance -= 1
    else:
        state.imbalance = 0
    if abs(state.imbalance) >= Plan.patience:
        state.imbalance = 1 if state.imbalance > 0 else -1  # learning waits until the next tick finds this enough
        state.wanted_balance = clamp(wanted + state.imbalance, -MAX_BALANCE, MAX_BALANCE)


def rebalance(state: State, k: i32) -> None:
    """Converts a band's weights one step towards the wanted balance, so that nothing learnt is lost."""
    band = state.bands[k]
    louder = 1 if band.balance < state.wanted_balance else 0
    band.balance += 2 * louder - 1
    for i in range(2):
        scale_path(state, k, i, 2 * UNITY if i == louder else UNITY // 2)
        state.paths[2 * k + i].output_energy = 0
    clear_history(state, k)
