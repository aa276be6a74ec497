"""The order and the pace of the learning's steps. Both forms use this, since it only counts."""

from ....core.language.integers import BANDS, i32
from ....designer.stages.bss import PAYING_FRAMES, STEP_BINS, STEP_COST, WEIGHING_COST, BandPlan, Plan
from ....designer.stages.bss_state import (
    ADD,
    ADVANCE,
    REFLECT,
    SOLVE,
    TAKE,
    TRANSFORM_BACK,
    TRANSFORM_FILTER,
    TRANSFORM_FRAME,
    Job,
)

MAX_STEPS = 1 << 20
"""More than any run pays for."""


def pay(job: Job, frames: i32) -> None:
    """By frames alone: whatever a call has paid must stay paid, however the stream is cut."""
    paying = min(frames, PAYING_FRAMES - job.frames)
    job.frames += paying
    job.credit += paying * Plan.pace


def transforms(phase: i32) -> bool:
    return (1 << phase) & (1 << TRANSFORM_FRAME | 1 << TRANSFORM_FILTER | 1 << TRANSFORM_BACK) != 0


def turn_of(job: Job, plan: BandPlan) -> i32:
    """Output 0 is solved in turn 0, and output 1 half way round."""
    return (job.hops + job.band) & (plan.turns - 1)


def step_end(job: Job, plan: BandPlan) -> i32:
    if transforms(job.phase):
        return min(job.done + plan.passes, plan.size_bits)
    return min(job.done + STEP_BINS, plan.size) if (1 << job.phase) & (1 << ADD | 1 << SOLVE) else plan.size


def move_on(job: Job, plan: BandPlan, end: i32) -> None:
    passes = transforms(job.phase)
    job.credit -= Plan.bin_costs[job.phase] * (end - job.done) * (plan.size if passes else 1) + STEP_COST
    job.credit -= WEIGHING_COST if job.phase == TAKE else 0
    job.done = end
    if end == (plan.size_bits if passes else plan.size):
        job.done = 0
        if job.phase < ADVANCE and (job.phase + 1 != REFLECT or (2 * turn_of(job, plan)) & (plan.turns - 1) == 0):
            job.phase += 1
        else:
            job.phase = TAKE
            job.band = job.band + 1 if job.band < BANDS - 1 else 0
            job.hops = (job.hops + (job.band == 0)) & 255
