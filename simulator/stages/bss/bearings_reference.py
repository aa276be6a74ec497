"""Where the sources are, and what that says of their order, in float."""

from typing import Any

from ....core.language.integers import i32
from ....core.language.vocabulary import local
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
from ....designer.stages.bss_state import BEARING_BITS, COUNT_BITS, GUIDE_BITS, UNITY
from .common_reference import share_of, toward
from .talkers_reference import ramp


def survey(state: Any) -> None:
    re = im = 0.0
    for i in range(2 * Plan.first_leader, 2 * Plan.last_leader + 2):
        re += state.sides[i].bearing[1]
        im += state.sides[i].bearing[2]
    count = (Plan.last_leader + 1 - Plan.first_leader) << (BEARING_BITS - 14)
    state.job.close = ramp(re / count, APART_Q15, CLOSE_Q15)
    state.job.sided = state.job.close * ramp(abs(im) / count, AHEAD_Q15, ASIDE_Q15) / UNITY


def likeness(a: Any, b: Any) -> float:
    dot, size = 0.0, float(FAINT_GUIDE_Q11**2)
    for part in range(3):
        dot += a[part] * b[part]
        size += a[part] ** 2 + b[part] ** 2
    return 2 * UNITY * dot / size


def lean_of(state: Any, k: int, bearing: Any, newness: float) -> float:
    sides, guide, unit = state.sides[2 * k :], state.job.guide, 1 << (BEARING_BITS - GUIDE_BITS)
    middle: Any = local(i32, 3)
    off, apart = local(i32, 3), local(i32, 3)
    for part in range(3):
        middle[part] = (sides[0].bearing[part] + sides[1].bearing[part]) / (2 * unit)
        off[part] = bearing[part] / unit - middle[part]
        apart[part] = (sides[0].bearing[part] - sides[1].bearing[part]) / unit
    lean, sign = 0.0, 1.0
    if k <= Plan.last_leader:
        earlier = min(max((off[2] * middle[1] - off[1] * middle[2]) / (1 << (2 * GUIDE_BITS - 3)), -1), 1)
        lean = earlier * FIRST_LEAN_Q15 * newness / UNITY
    else:
        lean = likeness(off, guide) * GUIDED_LEAN_Q15 / UNITY * (1 - newness / UNITY)
        sign = min(max(8 * likeness(apart, guide) / UNITY, -1), 1)
    for part in range(3):
        guide[part] = toward(guide[part], 2 * apart[part] * sign, Plan.plans[k].guide_rate_q15)
    return float(lean * (state.job.close if k <= Plan.last_leader else state.job.sided) / UNITY)


def remember_order(state: Any, band: Any, sides: Any, watched: bool) -> None:
    known = min(sides[0].count, sides[1].count, Plan.youth) / Plan.youth
    weight = known * state.speech_gate / UNITY * (1 << COUNT_BITS) * (state.suspicion < Plan.moved)
    band.apart_count = min(band.apart_count + weight, Plan.order_memory)
    share = share_of(weight, band.apart_count + Plan.order_memory / 16 + weight)
    for part in range(3):
        apart = sides[state.order].bearing[part] - sides[1 - state.order].bearing[part]
        band.apart[part] = usual = toward(band.apart[part], apart, share)
        size = usual**2 + apart**2 + (1 << (2 * BEARING_BITS - 12))
        state.agreement += watched * (apart * usual + size * DISAGREEMENT_Q15 / UNITY) / (1 << BEARING_BITS)
