"""Fades the subbands to what they were before the stages that `bypass` leaves out."""

from ....core.language.functions import out_of_line
from ....core.language.integers import Complex, Sample, i32
from ....core.language.records import Subbands
from ....core.language.vocabulary import clamp, round_shift, round_subband
from ....designer.stages.bypass import FADE_SHIFT, BandState, HeardBands, Plan


def blend(wet: Sample, heard: Sample, dry: i32) -> Sample:
    return wet + round_subband((heard - wet) * dry, FADE_SHIFT)


@out_of_line
def fade(state: BandState, block: Subbands, heard: HeardBands) -> None:
    move = 1 if state.bypassed else -1
    fading = 0
    for first in range(len(state.dry)):
        dry = state.dry[first]
        for n in range(block.count[first]):
            dry = clamp(dry + move, 0, 1 << FADE_SHIFT)
            for k in range(first, first + Plan.group):
                wet, old = block.samples[k][n], heard.samples[k][n]
                block.samples[k][n] = Complex(blend(wet.re, old.re, dry), blend(wet.im, old.im, dry))
        state.dry[first] = dry
        fading |= dry
    state.fading = fading != 0


def keep(state: BandState, block: Subbands, heard: HeardBands) -> None:
    heard.kept = state.bypassed | state.fading
    if heard.kept:
        for first in range(len(state.dry)):
            for n in range(block.count[first]):
                for k in range(first, first + Plan.group):
                    old = block.samples[k][n]
                    if Plan.rescales:
                        old = Complex(round_shift(old.re, block.exponents[n]), round_shift(old.im, block.exponents[n]))
                    heard.samples[k][n] = old


def run(state: BandState, block: Subbands, heard: HeardBands) -> None:
    if heard.kept:
        fade(state, block, heard)


def bypass(state: BandState, on: i32) -> None:
    """Each band fades over 64 of its samples."""
    state.bypassed = on != 0
