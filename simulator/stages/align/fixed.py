"""Delays the references until their echo starts just inside the canceller's tail, and keeps it there.

Scaling and overflow. The interpolator's taps are in Q14 and their sizes add up to less than 4, so its sum fits; the
result is rounded once, saturated and counted. The search counts bits, and limits what each block adds to a score.
"""

from ....core.language.functions import kernel, out_of_line
from ....core.language.integers import REFERENCES, Sample, Sum, i16, i32
from ....core.language.records import Array, Audio, Subbands
from ....core.language.vocabulary import clamp, clear, copy, divide, local, round_shift, saturate
from ....designer.design import TICK
from ....designer.stages import align as c
from ....designer.stages.align import TAPS, Plan, State
from ....designer.stages.ports import Move, Timing
from .clock_fixed import follow_clock, next_interpolator, set_interpolator
from .packing import pack, unpack
from .search_fixed import NOT_FOUND, finish_turn, forget, found_echo, listen, start_turn


def remember(state: State, r: i32, x: Array[Sample], count: i32) -> None:
    """A piece never passes the ring's end."""
    if Plan.packed:
        pack(state.words[r * (Plan.line_length // 3) :], state.waiting[3 * r :], state.position, x, count)
    else:
        line = state.line[r * (Plan.line_length + TAPS) :]
        copy(line[state.position :], x, count)
        if state.position < TAPS:
            copy(line[Plan.line_length :], line, TAPS)


@out_of_line
def read(state: State, r: i32, start: i32, x: Array[Sample], count: i32) -> None:
    if Plan.packed:
        unpack(state.words[r * (Plan.line_length // 3) :], start, x, count)
    else:
        copy(x, state.line[r * (Plan.line_length + TAPS) + start :], count)


def recall(state: State, r: i32, start: i32, x: Array[Sample], count: i32) -> None:
    first = min(count, Plan.line_length - start)
    read(state, r, start, x, first)
    if first < count:
        read(state, r, 0, x[first:], count - first)


def behind(position: i32, frames: i32) -> i32:
    start = position - frames
    return start + Plan.line_length if start < 0 else start


def ahead(position: i32, frames: i32) -> i32:
    end = position + frames
    return end - Plan.line_length if end >= Plan.line_length else end


def oldest_tap(state: State) -> i32:
    return behind(state.position, max(state.delay, Plan.min_delay) + TAPS // 2)


@kernel("fir")
def sixteen_taps(x: Array[Sample], taps: Array[i16]) -> Sum:
    total: Sum = 0
    for m in range(TAPS):
        total += Sum(x[m]) * taps[m]
    return total


@out_of_line
def interpolate(state: State, line: Array[Sample], start: i32, out: Array[Sample], count: i32) -> None:
    for n in range(count):
        out[n] = saturate(round_shift(sixteen_taps(line[start:], state.interpolator), 14), state)
        start = ahead(start, 1)


@out_of_line
def interpolate_packed(state: State, r: i32, out: Array[Sample], count: i32) -> None:
    window = local(Sample, c.PIECE + TAPS)
    recall(state, r, oldest_tap(state), window, count + TAPS - 1)
    interpolate(state, window, 0, out, count)


def prepare(state: State, references: Array[Audio]) -> None:
    if state.progress == c.STARTED:
        finish_turn(state)
    frames, done = i32(references[0].frames), 0
    for _ in range(TICK // c.PIECE):
        if done == frames:
            break
        phase = state.position & (c.PIECE - 1)
        count = min(frames - done, c.PIECE - phase)
        if state.following and phase == 0:
            next_interpolator(state)
        for r in range(REFERENCES):
            x = references[r].samples[done:]
            remember(state, r, x, count)
            if not state.following:
                if state.delay > Plan.unread:
                    recall(state, r, behind(state.position, state.delay), x, count)
            elif Plan.packed:
                interpolate_packed(state, r, x, count)
            else:
                interpolate(state, state.line[r * (Plan.line_length + TAPS) :], oldest_tap(state), x, count)
        state.position = ahead(state.position, count)
        done += count


def run(state: State, channels: Array[Subbands], references: Array[Subbands]) -> None:
    if not state.resting:
        listen(state, channels, references)


def whole_steps(samples: i32) -> i32:
    """Rounded towards zero."""
    return divide(samples, Plan.move_step) * Plan.move_step


def wanted_move(state: State, cancelling: bool, deep: bool) -> i32:
    """Of the search."""
    echo = found_echo(state)
    if echo == NOT_FOUND or state.frozen:
        return 0
    samples = whole_steps(clamp(echo - Plan.margin, -state.delay, Plan.max_delay - state.delay))
    refuted = deep and (echo < Plan.earliest or echo > Plan.reach)
    if samples == 0 or refuted or (echo >= Plan.earliest and echo <= Plan.latest):
        state.resting = cancelling
        return 0
    # In double talk a reflection can lead for a moment, and an echo so near is being cancelled anyway.
    near = abs(samples) <= Plan.near_lags * Plan.lag_samples
    return 0 if near and state.scores[state.candidate] < c.CERTAIN_Q6 else samples


def report(state: State, trimmed: i32) -> None:
    state.delay_samples = state.delay + trimmed
    state.drift_ppm = round_shift((state.drift_q32 >> 6) * (1_000_000 >> 6), 20)


def tick(state: State, timing: Array[Timing], move: Array[Move]) -> None:
    cancelling = Plan.has_canceller and timing[0].cancelling != 0
    if state.resting and not cancelling:
        state.resting = 0
        forget(state)
    samples, trimmed, exact = wanted_move(state, cancelling, Plan.has_canceller and timing[0].deep != 0), 0, False
    if Plan.has_canceller:
        trimmed = timing[0].trimmed
        if timing[0].precision_q8 > c.MIN_PRECISION_Q8 and not state.frozen:
            follow_clock(state, timing[0])
        jumped = state.delay + timing[0].jump
        if timing[0].jump and jumped >= 0 and jumped <= Plan.max_delay and not state.frozen:
            samples, exact = timing[0].jump, True
        elif (
            state.following
            and samples == 0
            and (state.delay < Plan.min_delay or (state.delay == Plan.min_delay and trimmed))
        ):
            # The interpolator needs room, which is first taken from what the canceller has trimmed.
            samples = min(
                max(trimmed, whole_steps(Plan.min_delay + Plan.move_step)), whole_steps(Plan.max_delay - Plan.min_delay)
            )
        move[0].samples = samples
        move[0].exact = exact
        move[0].cramped = state.drift_q32 < 0 and state.delay + trimmed < Plan.min_delay + 2 * Plan.move_step
    if samples:
        state.delay += samples
        trimmed = 0
        forget(state)
    state.paused = state.paused + state.following if state.paused < 2 else 0
    if not (state.resting or state.paused or samples):
        start_turn(state)
    report(state, trimmed)


def init(state: State) -> None:
    forget(state)


def flush(state: State) -> None:
    clear(state.line, len(state.line))
    clear(state.words, len(state.words))
    clear(state.waiting, len(state.waiting))
    forget(state)


def resume(state: State) -> None:
    forget(state)
    state.evidence_q8 = state.resting = state.paused = 0
    state.measures = c.SETTLING * state.following
    set_interpolator(state)
    report(state, 0)


def freeze(state: State, on: i32) -> None:
    """The delay goes on at the drift that was found."""
    state.frozen = on != 0


def bypass(state: State, on: i32) -> None:
    """The microphones pass `align` as they are anyway."""
