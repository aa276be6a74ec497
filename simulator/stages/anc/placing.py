"""The canceller's decisions about the echo's place in its tail. They are in integers in the float form too."""

from ....core.language.functions import out_of_line
from ....core.language.integers import CHANNELS, REFERENCES, i32
from ....core.language.vocabulary import copy
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Placing, Plan, State


def kept_taps(k: i32) -> i32:
    return Plan.plans[k].taps if k < Plan.low_band_count else Plan.path_taps


def kept_start(channel: i32, k: i32, r: i32) -> i32:
    """Where one reference's checkpoint lies. The bands of a path all have equal taps."""
    saved = REFERENCES * max(k - Plan.low_band_count, 0) * (Plan.plans[k].taps - Plan.path_taps)
    return channel * Plan.checkpoint_count + Plan.plans[k].weight_start - saved + r * kept_taps(k)


def newest_start(channel: i32, k: i32, r: i32) -> i32:
    """The same of the weights that it keeps."""
    return channel * Plan.weight_count + Plan.plans[k].weight_start + (r + 1) * Plan.plans[k].taps - kept_taps(k)


def knows_path(state: State) -> bool:
    """A talker hides how much is removed, but then the weights' confidence says so."""
    whole = state.rounds[0]
    trusted = whole.credit > c.LEARNT_CREDIT and not whole.held
    return state.reduction_db_q8 > c.DEEP_DB_Q8 or (trusted and state.convergence_db_q8 > c.DEEP_DB_Q8)


def count_vote(placing: Placing, vote: i32) -> None:
    placing.voters += 1
    placing.votes += vote


def next_band(placing: Placing) -> i32:
    """Returns the taps by which `trimmed` has changed."""
    placing.band += 1
    if placing.band < Plan.match_bands:
        return 0
    shift = 0
    if placing.voters >= c.MIN_VOTERS:
        if 4 * placing.votes >= 3 * placing.voters and placing.trimmed < Plan.slack:
            shift = 1
        elif 2 * placing.votes < -placing.voters and placing.trimmed > 0:
            shift = -1
    placing.trimmed += shift
    placing.band = placing.voters = placing.votes = 0
    return shift


def start_matching(state: State, channel: i32) -> None:
    placing = state.placing[0]
    state.rounds[channel].kept = True
    placing.match_rounds = c.MATCH_ROUNDS
    placing.lag = -Plan.match_reach
    placing.best_score_q16 = placing.last_jump = 0


def stop_matching(state: State) -> None:
    state.placing[0].match_rounds = 0
    for channel in range(CHANNELS):
        state.rounds[channel].kept = False


@out_of_line
def jump_of(state: State) -> i32:
    """The delay near the best lag at which the bands' phases agree, or 0 if there is none."""
    best, best_samples = 0, 0
    for samples in range(-Plan.decimation, Plan.decimation + 1):
        total = 0
        for index in range(Plan.match_bands):
            angle = (Plan.plans[Plan.first_match_band + index].turn_q16 * samples + 0x200) >> 10
            total += state.best_likeness_q8[2 * index] * Plan.cosines_q8[angle & 63]
            total -= state.best_likeness_q8[2 * index + 1] * Plan.cosines_q8[(angle - 16) & 63]
        if total > best:
            best, best_samples = total, samples
    return state.placing[0].best_lag * Plan.decimation + best_samples if best > c.ALIKE_Q16 * Plan.match_bands else 0


def next_lag(state: State) -> i32:
    """After the last lag, returns by how much the references' delay must change, once two sweeps agree on it."""
    placing = state.placing[0]
    score_q16 = 0
    for index in range(2 * Plan.match_bands):
        score_q16 += state.likeness_q8[index] * state.likeness_q8[index]
    if score_q16 > placing.best_score_q16:
        placing.best_score_q16 = score_q16
        placing.best_lag = placing.lag
        copy(state.best_likeness_q8, state.likeness_q8, 2 * Plan.match_bands)
    placing.lag += 1
    if placing.lag <= Plan.match_reach:
        return 0
    jump = jump_of(state) if placing.best_score_q16 else 0
    agreed = abs(jump) > 1 and abs(jump - placing.last_jump) <= 1
    placing.lag = -Plan.match_reach
    placing.best_score_q16 = 0
    placing.last_jump = jump
    return jump + placing.trimmed * Plan.decimation if agreed else 0


def follow_round(state: State, present: bool, cancelling: bool) -> None:
    placing = state.placing[0]
    placing.pause = max(placing.pause - 1, 0)
    if present:
        placing.lately = c.LATELY_ROUNDS if cancelling else max(placing.lately - 1, 0)
        if placing.match_rounds == 1:
            stop_matching(state)
        placing.match_rounds = max(placing.match_rounds - 1, 0)
