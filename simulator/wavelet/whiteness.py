"""When a white floor calls for cumulants, and what they say of it. The integer and the float form share this."""

from ...core.language.integers import CHANNELS, i32
from ...designer.wavelet.state import GAUSSIAN_Q12, ROW_FRACTION_BITS, Plan, Separation
from .matrices import Values, steady, trace


def all_floor(state: Separation) -> bool:
    """Whether the input has little but its white floor."""
    return state.floor_level > 3 * (state.signal_level // 4)


def kurtosis_of(state: Separation) -> i32:
    """The size of the largest."""
    most = abs(state.kurtoses[0])
    for entry in range(1, Plan.entries):
        most = max(most, abs(state.kurtoses[entry]))
    return most


def noisy(state: Separation) -> bool:
    return trace(state.white) > state.signal_level // 16


def next_probe(state: Separation, row: Values) -> bool:
    """Whether cumulants are wanted: only where a broad floor stands out of the rounding. While that counts as noise,
    the rows have nothing to go by, and the inputs stand in for the outputs."""
    if not steady(state.varied) or state.settling or state.floor_level < state.signal_level // 16 + 64:
        return False
    state.probe = state.probe + 1 if state.probe < Plan.entries - 1 else 0
    pair = Plan.pairs[state.probe]
    for a in range(CHANNELS):
        if noisy(state):
            row[a] = (i32(a == pair.a) + i32(a == pair.b)) << ROW_FRACTION_BITS
        else:
            row[a] = state.rows[pair.a * CHANNELS + a] + state.rows[pair.b * CHANNELS + a]
    return True


def cumulants_count(state: Separation) -> bool:
    """Not beside the sensors' noise, which need not be Gaussian."""
    return not noisy(state) and state.learning_q8 != 0 and kurtosis_of(state) > GAUSSIAN_Q12
