"""The side signals between barkforge's stages. A user's stage may take them too."""

from ...core.language.integers import BANDS, MAX_SUBBAND_SAMPLES, Complex, i32, u16
from ...core.language.records import Array, Record, array, member


class Echo(Record):
    """What the canceller knows of one microphone's echo."""

    halves: Array[Array[Complex]] = array(BANDS, MAX_SUBBAND_SAMPLES)
    """Half of what it took out of each subband sample of this run."""


class Voice(Record):
    """What the suppressor knows of the near talker."""

    activity_q15: i32
    """The probability that they are talking."""


SLIP_RATE = 16000
"""A slip is in samples at this rate, whatever the design's."""


class Timing(Record):
    """What the canceller tells `align` at each tick. Only the first microphone's is written."""

    slip_q8: i32 = member(whole=True)
    """By how much the echo is later than its estimate, times `precision_q8`."""
    precision_q8: i32 = member(whole=True)
    """0 if there is no new measure."""
    cancelling: u16 = member(bound=(0, 1), whole=True)
    """It has removed 6 dB in the last few rounds."""
    deep: u16 = member(bound=(0, 1), whole=True)
    """It has removed 20 dB of the last second as a whole, or is as sure of its weights under a talker."""
    trimmed: i32 = member(whole=True)
    """The samples by which the canceller delays the references further."""
    jump: i32 = member(whole=True)
    """If not 0, a change of the delay that makes a path that it has kept right again."""


class Move(Record):
    """What `align` tells the canceller at each tick. Only the first microphone's is written."""

    samples: i32 = member(whole=True)
    """By which the delay has just grown."""
    exact: u16 = member(bound=(0, 1), whole=True)
    """This is the `jump` that was asked for."""
    cramped: u16 = member(bound=(0, 1), whole=True)
    """The delay is shrinking towards 0, so any empty lead is better trimmed and handed over."""
