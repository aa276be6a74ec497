"""How the simulator follows the tree's schedule. Nothing here rounds, so it serves the integer and the float form.

The C takes the three stages in turns. They own separate state, so here each goes through a long run alone.
"""

from ...core.language.integers import CHANNELS, Sample, i32
from ...core.language.records import Array, Record, array, member
from ...core.language.vocabulary import clear, copy
from ...designer.wavelet.state import CUMULANT_FRAMES, Analysis, Synthesis
from ...designer.wavelet.tree import SLICE, Tree


class Stream(Record):
    """A run of audio that began at `clock`, and the `count` bands that came due in it."""

    frames: i32 = member(whole=True)
    clock: i32 = member(whole=True)
    audio: Array[i32] = array(lambda n: n.CHANNELS * n.input_stride)
    count: i32 = member(whole=True)
    bands: Array[i32] = array(lambda n: n.input_stride, whole=True)
    starts: Array[i32] = array(lambda n: n.input_stride, whole=True)
    """Of each band's coefficients in a channel of x, and then their end."""
    raw: Array[Sample] = array(lambda n: n.CHANNELS * n.input_stride)
    """Where x has the lowest band, this has the start of the root's line."""
    x: Array[Sample] = array(lambda n: n.CHANNELS * n.input_stride)
    y: Array[Sample] = array(lambda n: n.CHANNELS * n.output_stride)
    """The separated coefficients, at every other place."""


def take_bands(state: Analysis, stream: Stream) -> None:
    """Moves this slice's bands from the lines to the stream."""
    share = state.clock // SLICE
    for index in range(Tree.slices[share].bands, Tree.slices[share + 1].bands):
        leaf, at = Tree.leaves[index], stream.starts[stream.count]
        for channel in range(CHANNELS):
            line = state.lines[channel * Tree.analysis_size + leaf.line :]
            place = channel * (len(stream.x) // CHANNELS) + at
            copy(stream.x[place:], line, leaf.size)
            if index == 0:
                copy(stream.raw[place:], state.lines[channel * Tree.analysis_size :], CUMULANT_FRAMES)
                # The C takes the offsets from the lowest band in place, and then clears it.
                clear(line, leaf.size)
            copy(line, line[leaf.size :], leaf.delay)
        stream.bands[stream.count] = index
        stream.count += 1
        stream.starts[stream.count] = at + leaf.size


def give_bands(state: Synthesis, stream: Stream, share: i32, at: i32) -> i32:
    """Moves a slice's bands from the stream to the lines, and returns where they end."""
    for index in range(Tree.slices[share].bands, Tree.slices[share + 1].bands):
        leaf = Tree.leaves[index]
        for channel in range(CHANNELS):
            line, y = (
                state.lines[channel * Tree.synthesis_size + leaf.merge_to :],
                stream.y[channel * (len(stream.y) // CHANNELS) + at :],
            )
            for n in range(leaf.size):
                line[2 * n] = y[2 * n]
        at += 2 * leaf.size
    return at


def flush_analysis(state: Analysis) -> None:
    clear(state.lines, len(state.lines))


def flush_synthesis(state: Synthesis) -> None:
    clear(state.lines, len(state.lines))
