"""Where the sources are, and what that says of their order."""

from ....core.language.functions import out_of_line
from ....core.language.integers import i32
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, clamp, divide, local
from ....designer.stages.bss import Plan
from ....designer.stages.bss_constants import (
    AHEAD_Q15,
    APART_Q15,
    ASIDE_Q15,
    CLOSE_Q15,
    DISAGREEMENT_Q15,
    FAINT_GUIDE_Q11,
    FIRST_LEAN_Q15,
    GUIDED_LEAN_Q15,
)
from ....designer.stages.bss_state import BEARING_BITS, COUNT_BITS, GUIDE_BITS, UNITY, Band, Side, State
from .common_fixed import mul_q15, share_of
from .talkers_fixed import ramp


def survey(state: State) -> None:
    """Close microphones hear both sources nearly alike in the leading bands, and from one side with a common phase."""
    re = im = 0
    for i in range(2 * Plan.first_leader, 2 * Plan.last_leader + 2):
        re += state.sides[i].bearing[1]
        im += state.sides[i].bearing[2]
    count = (Plan.last_leader + 1 - Plan.first_leader) << (BEARING_BITS - 14)
    state.job.close = ramp(divide(re, count), APART_Q15, CLOSE_Q15)
    state.job.sided = mul_q15(state.job.close, ramp(divide(abs(im), count), AHEAD_Q15, ASIDE_Q15))


def likeness(a: Array[i32], b: Array[i32]) -> i32:
    """From 1, in Q15, for equal vectors to -1 for opposite ones."""
    dot, size = 0, FAINT_GUIDE_Q11 * FAINT_GUIDE_Q11
    for part in range(3):
        dot += a[part] * b[part]
        size += a[part] * a[part] + b[part] * b[part]
    excess = max(bit_length(size) - 15, 0)
    return divide((dot >> excess) * 2 * UNITY, size >> excess)


@out_of_line
def lean_of(state: State, k: i32, bearing: Array[i32], newness: i32) -> i32:
    """What a frame's bearing adds to its contrast, with close microphones. In the leading bands the earlier frames are
    source 0's at first, since the prior says little of sources on one side. Higher bands then follow those below, even
    past some that have the wrong order: a talker's sibilants sound just when the low bands hear only the other."""
    sides, guide = state.sides[2 * k :], state.job.guide
    middle, off, apart = local(i32, 3), local(i32, 3), local(i32, 3)
    for part in range(3):
        middle[part] = (sides[0].bearing[part] + sides[1].bearing[part]) >> (BEARING_BITS + 1 - GUIDE_BITS)
        off[part] = (bearing[part] >> (BEARING_BITS - GUIDE_BITS)) - middle[part]
        apart[part] = (sides[0].bearing[part] - sides[1].bearing[part]) >> (BEARING_BITS - GUIDE_BITS)
    lean, sign = 0, UNITY
    if k <= Plan.last_leader:
        earlier = clamp((off[2] * middle[1] - off[1] * middle[2]) >> (2 * GUIDE_BITS - 18), -UNITY, UNITY)
        lean = mul_q15(earlier, mul_q15(FIRST_LEAN_Q15, newness))
    else:
        lean = mul_q15(likeness(off, guide), mul_q15(GUIDED_LEAN_Q15, UNITY - newness))
        sign = clamp(8 * likeness(apart, guide), -UNITY, UNITY)
    for part in range(3):
        guide[part] += mul_q15(mul_q15(2 * apart[part], sign) - guide[part], Plan.plans[k].guide_rate_q15)
    return mul_q15(lean, state.job.close if k <= Plan.last_leader else state.job.sided)


def remember_order(state: State, band: Band, sides: Array[Side], watched: bool) -> None:
    """After a move or a third talker the sources are learnt anew, and could come back exchanged. Which way one lies
    from the other outlasts that."""
    known = share_of(min(sides[0].count, sides[1].count, Plan.youth), Plan.youth)
    weight = mul_q15(known, state.speech_gate) >> (15 - COUNT_BITS) if state.suspicion < Plan.moved else 0
    band.apart_count = min(band.apart_count + weight, Plan.order_memory)
    share = share_of(weight, band.apart_count + (Plan.order_memory >> 4) + weight)
    for part in range(3):
        apart = sides[state.order].bearing[part] - sides[1 - state.order].bearing[part]
        band.apart[part] += mul_q15(apart - band.apart[part], share)
        if watched:
            usual, now = band.apart[part] >> (BEARING_BITS - 15), apart >> (BEARING_BITS - 15)
            size = mul_q15(band.apart[part], usual) + mul_q15(apart, now) + (1 << (BEARING_BITS - 12))
            state.agreement += mul_q15(apart, usual) + mul_q15(size, DISAGREEMENT_Q15)
