"""Small parts that all of the separator's float form uses."""

from typing import Any

from ....designer.stages.bss import Plan
from ....designer.stages.bss_state import UNITY
from ..floats import Line


def toward(mean: float, value: float, rate_q15: float) -> float:
    return mean + (value - mean) * (rate_q15 / UNITY)


def share_of(part: float, whole: float) -> float:
    return UNITY * part / whole if whole > 0 else 0.0


def youth_of(sides: Any) -> float:
    return share_of(Plan.youth, Plan.youth + (sides[0].count + sides[1].count) / 2)


def newness_of(youth_q15: float) -> float:
    return UNITY * (youth_q15 / UNITY) ** 4


def transform(values: Line, plan: Any, first: int, end: int) -> None:
    for done in range(first, end):
        half = plan.size >> done
        for n in range(half):
            at = n >> 1 << (Plan.max_size_bits - plan.size_bits + 1 + done)
            twiddle = complex(Plan.twiddles[at], Plan.twiddles[at + 1]) * 2.0**-32
            for m in range(n, 2 * plan.size, 2 * half):
                a, b = values[m], values[m + half]
                values[m], values[m + half] = (a + b) * 0.5, (a - b) * twiddle
