"""Blind separation: in each band, output i is a causal filter of both microphones that keeps source i as microphone i
hears it. The outputs say which source prevails in a frame, the frames give each source's spatial covariance, and the
covariances give the filters.

Scaling and overflow. A filter's sum is exact in 64 bits, and is rounded once and saturated. Nothing feeds back into
it but the taps, which are clamped to their words. The transforms halve at every pass, and each bin is scaled by its own
largest value before it is multiplied, so no input and no restored state can make a value wrap.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import (
    BANDS,
    SAMPLE_BITS,
    SAMPLE_MAX,
    SUBBAND_DROPPED_BITS,
    Complex,
    Sum,
    Wide,
    i32,
    u32,
)
from ....core.language.records import Array, Subbands
from ....core.language.vocabulary import clamp, clear, count_up, divide, round_subband, unlikely
from ....designer.stages.bss import Plan
from ....designer.stages.bss_constants import LEAKED_LOG2, LIKELY_SPEECH_LOG2, REBALANCING_FLOOR
from ....designer.stages.bss_state import (
    ADD,
    DESIGNED_STEP_Q8,
    MAX_EXPONENT,
    MAX_STEP_Q8,
    REFLECT,
    SLIDE_TICKS,
    SOLVE,
    TAKE,
    TAP_INTEGER_BITS,
    TRANSFORM_BACK,
    UNITY,
    State,
)
from ..kernels import add_imaginary, add_real, error_of, slide
from .bins import place
from .common_fixed import halvings, share_of, transform
from .covariances_fixed import add_bins, weigh_frame
from .filters_fixed import advance, reflect, solve
from .inherited import inherit as inherit
from .jobs import MAX_STEPS, move_on, pay, step_end, transforms, turn_of
from .kernels import convolve
from .listening_fixed import close_hop, listen
from .sources import follow, slide_sources


def put_out(minus_y: Complex, gain: i32, x: Array[Complex], dry: i32) -> Complex:
    """Fades between an output and its microphone. The two shares add up to at most one."""
    re, im = Sum(minus_y.re) * -gain, Sum(minus_y.im) * -gain
    if unlikely(dry != 0):
        re += Sum(x[0].re) * dry
        im += Sum(x[0].im) * dry
    top = SAMPLE_MAX & -(1 << SUBBAND_DROPPED_BITS)
    return Complex(min(round_subband(re, 15), top), min(round_subband(im, 15), top))


@out_of_line
def rebalance(state: State, k: i32) -> None:
    """Moves a band's balance one step, and rescales what it has learnt so that the outputs stay as they are."""
    plan, band = Plan.plans[k], state.bands[k]
    quieter = 0 if band.balance < state.wanted_balance else 1
    given_back = halvings(band.balance, 1 - quieter) > 0
    band.balance += 1 - 2 * quieter
    z = state.weights[4 * plan.bin_start + 2 * plan.size * (1 - quieter if given_back else quieter) :]
    for m in range(2 * plan.size):
        if given_back:
            z[m] = Complex(clamp(2 * z[m].re, -SAMPLE_MAX, SAMPLE_MAX), clamp(2 * z[m].im, -SAMPLE_MAX, SAMPLE_MAX))
        else:
            z[m] = Complex(divide(z[m].re, 2), divide(z[m].im, 2))
    for f in range(plan.bin_start, plan.bin_start + plan.size):
        state.exponents[f] = min(state.exponents[f] + (2 if given_back else 0), MAX_EXPONENT)
        for part in range(4):
            power = state.powers[place(f, part)]
            state.powers[place(f, part)] = (
                power >> 2 if part & 1 == quieter else min(power + REBALANCING_FLOOR, UNITY - 1)
            )
            state.crosses[place(f, part)] >>= 1


@out_of_line
def work(state: State, step_q8: i32) -> None:
    """One step of a band's job. It reads only what stays as it is from tick to tick."""
    job = state.job
    k, plan, band = job.band, Plan.plans[job.band], state.bands[job.band]
    output, end = i32(turn_of(job, plan) > 0), step_end(job, plan)
    z = state.weights[4 * plan.bin_start + 2 * plan.size * output :]
    if job.phase == TAKE:
        job.live = step_q8 > 0 and not state.resting and not state.rebalancing
        if job.live:
            weigh_frame(state, k, step_q8)
            if Plan.former_words > 0 and min(state.sides[2 * k].count, state.sides[2 * k + 1].count) > Plan.youth >> 1:
                band.inherited = 0
        close_hop(band, state.sides[2 * k :])
        if k == BANDS - 1:
            state.order ^= job.live != 0 and state.agreement < 0
            state.agreement = 0
    elif step_q8 == 0 or not job.live or (Plan.former_words > 0 and job.phase == REFLECT and band.inherited):
        job.live = 0
    elif transforms(job.phase):
        transform(state.response if job.phase == TRANSFORM_BACK else state.spectrum, plan, job.done, end)
    elif job.phase == ADD:
        add_bins(state, plan, job.done, end)
    elif job.phase == REFLECT:
        reflect(state.spectrum, z, plan, band.balance)
    elif job.phase == SOLVE:
        solve(state, k, output, job.done, end)
    elif state.staged + 2 * plan.taps <= Plan.staging:
        advance(z, state.staged_taps[state.staged :], state.response, plan, band.balance)
        state.staged += 2 * plan.taps
        state.sides[2 * k + output].staged = state.staged
    move_on(job, plan, end)


def catch_up(state: State, learning: bool) -> None:
    """What the jobs and the audio's path have for each other changes hands."""
    state.clock = (state.clock + 1) & (SLIDE_TICKS - 1)
    state.job.frames = rebalanced = 0
    for k in range(BANDS):
        plan, band = Plan.plans[k], state.bands[k]
        if k & (SLIDE_TICKS - 1) == state.clock:
            line = state.history[plan.history_start :]
            slide(line, line[2 * band.position :], 2 * (plan.size + Plan.delay))
            slide_sources(state, k)
            band.position = 0
        band.mark = band.position
        band.age += 1
        for i in range(2):
            side = state.sides[2 * k + i]
            if unlikely(side.staged != 0):
                taps = state.staged_taps[side.staged - 2 * plan.taps :]
                if learning:
                    slide(state.weights[4 * plan.bin_start + 2 * plan.size * i :], taps, 2 * plan.taps)
                side.staged = 0
        if unlikely(band.balance != state.wanted_balance) and learning and rebalanced < Plan.max_size:
            rebalance(state, k)
            rebalanced += plan.size
            state.job.live = 0
    state.staged, state.rebalancing = 0, rebalanced > 0
    if unlikely(state.swapped != state.order) and learning:
        state.swapped = state.order
        state.swaps = count_up(state.swaps, 1)


def negated(state: State, total: Wide, doublings: i32) -> Complex:
    """A filter's sum as a sample. The usual case has a constant shift, which is cheaper."""
    if unlikely(doublings > 0):
        return error_of(Complex(0, 0), total, SAMPLE_BITS - TAP_INTEGER_BITS - doublings, state)
    return error_of(Complex(0, 0), total, SAMPLE_BITS - TAP_INTEGER_BITS, state)


@out_of_line
def filter_newest(state: State, k: i32, first: Array[Complex], second: Array[Complex]) -> None:
    plan, band, sides = Plan.plans[k], state.bands[k], state.sides[2 * k :]
    line, weights = state.history[plan.history_start :], state.weights[4 * plan.bin_start :]
    band.position = min(band.position + 1, plan.line - plan.size - Plan.delay)
    now = line[2 * (band.position + plan.size - 1) :]
    now[2 * Plan.delay] = first[0]
    now[2 * Plan.delay + 1] = second[0]
    past = line[2 * (band.position + plan.size + plan.lead - plan.taps) :]
    minus_0 = negated(state, convolve(weights, past, 2 * plan.taps), band.balance)
    minus_1 = negated(state, convolve(weights[2 * plan.size :], past, 2 * plan.taps), -band.balance)
    sides[0].given = add_real(sides[0].given, minus_0, minus_0)
    sides[1].given = add_real(sides[1].given, minus_1, minus_1)
    band.cross_re = add_real(band.cross_re, minus_0, minus_1)
    band.cross_im = add_imaginary(band.cross_im, minus_0, minus_1)
    sides[0].heard = add_real(sides[0].heard, now[0], now[0])
    sides[1].heard = add_real(sides[1].heard, now[1], now[1])
    swapped = state.swapped
    to_0, to_1 = second if swapped else first, first if swapped else second
    to_0[0] = put_out(minus_0, sides[0].gain, now[swapped:], state.dry)
    to_1[0] = put_out(minus_1, sides[1].gain, now[1 - swapped :], state.dry)
    follow(state, k)


def init(state: State) -> None:
    """Each output starts as its microphone."""
    state.resting = 1
    state.step_q8 = DESIGNED_STEP_Q8
    state.envelopes[0].presence = state.envelopes[1].presence = UNITY
    for k in range(BANDS):
        plan = Plan.plans[k]
        for i in range(2):
            state.sides[2 * k + i].gain = UNITY
            own = 4 * plan.bin_start + 2 * (i * plan.size + plan.taps - 1 - plan.lead) + i
            state.weights[own] = Complex(1 << (SAMPLE_BITS - TAP_INTEGER_BITS), 0)


def run(state: State, channels: Array[Subbands]) -> None:
    for k in range(BANDS):
        for n in range(channels[0].count[k]):
            filter_newest(state, k, channels[0].samples[k][n:], channels[1].samples[k][n:])
    step_q8 = 0 if state.frozen else state.step_q8
    pay(state.job, channels[0].frames)
    for _ in range(MAX_STEPS):
        if state.job.credit <= 0:
            break
        work(state, step_q8)


def tick(state: State) -> None:
    """The only place where the bands hear of each other."""
    state.dry = clamp(state.dry + (Plan.fade_q15 if state.bypassed else -Plan.fade_q15), 0, UNITY)
    catch_up(state, not state.frozen and state.step_q8 > 0)
    listen(state)


def flush(state: State) -> None:
    clear(state.history, len(state.history))


def resume(state: State) -> None:
    """The job in hand is of the state before."""
    state.job.live = state.agreement = state.suspicion = state.forgetting = 0
    for i in range(2 * BANDS):
        state.sides[i].staged = 0


def freeze(state: State, on: i32) -> None:
    """The separator's suppression and guard go on."""
    state.frozen = on != 0


def bypass(state: State, on: i32) -> None:
    """The separator fades over 128 ms."""
    state.bypassed = on != 0


def set_step(state: State, step_q8: i32) -> None:
    """Scales how fast the separator forgets: 0, which stops it learning, to NAME_MAX_STEP, at first
    NAME_DESIGNED_STEP."""
    state.step_q8 = clamp(step_q8, 0, MAX_STEP_Q8)


def convergence(state: State) -> u32:
    """0 with nothing learnt, towards 256 as frames of both sources come in. It falls when a talker moves."""
    total = 0
    for k in range(BANDS):
        count = i32(min(state.sides[2 * k].count, state.sides[2 * k + 1].count))
        total += share_of(count, count + (Plan.youth >> 2))
    return divide(total, BANDS) >> 7


def speech_outputs(state: State) -> u32:
    """Bit i is set if output i has held speech in the last second or two."""
    outputs = 0
    for i in range(2):
        own, other = state.envelopes[i], state.envelopes[1 - i]
        leaked = other.lasting_log2 > LIKELY_SPEECH_LOG2 and own.peak_log2 < other.peak_log2 - LEAKED_LOG2
        if own.lasting_log2 > LIKELY_SPEECH_LOG2 and not leaked:
            outputs |= 1 << (i ^ state.swapped)
    return outputs
