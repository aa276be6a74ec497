"""A line that keeps three samples in a word. Both forms use it.

From the top, a word has the middle sample in 11 bits, its two neighbours' differences from it in 9 each, and in 3 the
shift by which they fit. That leaves noise 51 dB under white sound and about 64 under speech, and none in quiet sound.
"""

from ....core.language.functions import out_of_line
from ....core.language.integers import Sample, i32, u32
from ....core.language.records import Array
from ....core.language.vocabulary import bit_length, divide


def packed(first: i32, middle: i32, last: i32) -> i32:
    """At the largest shift a difference may wrap, as the sample then does back."""
    change = max(abs(first - middle), abs(last - middle))
    size = (change + (change >> 8)) | ((middle ^ (middle >> 31)) >> 2)  # shifting can add one to a difference
    shift = min(bit_length(u32(size | 255)) - 8, 7)
    base = (middle >> shift) - 256
    return (middle >> shift << 21) | ((first >> shift) - base & 511) << 12 | ((last >> shift) - base & 511) << 3 | shift


def unpacked(word: i32, place: i32) -> i32:
    """The middle of the values that were packed alike."""
    shift = word & 7
    change = 0 if place == 1 else ((word >> (12 if place == 0 else 3)) & 511) - 256
    return ((((word >> 21) + change << shift) + (1 << shift >> 1) + 0x8000) & 0xFFFF) - 0x8000


@out_of_line
def sample_at(words: Array[i32], position: i32) -> i32:
    index = divide(position, 3)
    return unpacked(words[index], position - 3 * index)


@out_of_line
def pack_words(words: Array[i32], x: Array[Sample], count: i32) -> None:
    for m in range(count):
        words[m] = packed(x[3 * m], x[3 * m + 1], x[3 * m + 2])


def pack(words: Array[i32], waiting: Array[Sample], position: i32, x: Array[Sample], count: i32) -> None:
    """`waiting` has the last sample for each place in a word."""
    index = divide(position, 3)
    place, done = position - 3 * index, 0
    if place:
        done = min(3 - place, count)
        for n in range(done):
            waiting[place + n] = x[n]
        if place + done == 3:
            pack_words(words[index:], waiting, 1)
        index += 1
    whole = divide(count - done, 3)
    end = done + 3 * whole
    if whole:
        pack_words(words[index:], x[done:], whole)
        waiting[0] = x[end - 3]
        waiting[1] = x[end - 2]
        waiting[2] = x[end - 1]
    if end < count:
        waiting[0] = x[end]
    if end + 1 < count:
        waiting[1] = x[end + 1]


def unpack(words: Array[i32], position: i32, x: Array[Sample], count: i32) -> None:
    index = divide(position + 2, 3)
    done = min(3 * index - position, count)
    whole = divide(count - done, 3)
    for n in range(done):
        x[n] = sample_at(words, position + n)
    for m in range(whole):
        word = words[index + m]
        x[done + 3 * m] = unpacked(word, 0)
        x[done + 3 * m + 1] = unpacked(word, 1)
        x[done + 3 * m + 2] = unpacked(word, 2)
    for n in range(done + 3 * whole, count):
        x[n] = sample_at(words, position + n)
