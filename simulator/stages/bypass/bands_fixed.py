"""Fades the subbands to what they were before the stages that `bypass` leaves out."""

from ....core.language.functions import out_of_line
from ....core.language.integers import BANDS, Complex, Sample, i32
from ....core.language.records import Subbands
from ....core.language.vocabulary import clamp, round_shift, round_subband
from ....designer.stages.bypass import FADE_SHIFT, BandState, HeardBands, Plan
from ..kernels import slide


def blend(wet: Sample, heard: Sample, dry: i32) -> Sample:
    return wet + round_subband((heard - wet) * dry, FADE_SHIFT)


@out_of_line
def fade(state: BandState, block: Subbands, heard: HeardBands) -> None:
    move = 1 if state.bypassed else -1
    fading = 0
    for k in range(BANDS):
        dry = state.dry[k]
        for n in range(block.count[k]):
            wet, old = block.samples[k][n], heard.samples[k][n]
            dry = clamp(dry + move, 0, 1 << FADE_SHIFT)
            block.samples[k][n] = Complex(blend(wet.re, old.re, dry), blend(wet.im, old.im, dry))
        state.dry[k] = dry
        fading |= dry
    state.fading = fading != 0


def keep(state: BandState, block: Subbands, heard: HeardBands) -> None:
    heard.kept = state.bypassed | state.fading
    if heard.kept:
        for k in range(BANDS):
            slide(heard.samples[k], block.samples[k], block.count[k])
            if Plan.rescales:
                for n in range(block.count[k]):
                    old, exponent = block.samples[k][n], block.exponents[n]
                    heard.samples[k][n] = Complex(round_shift(old.re, exponent), round_shift(old.im, exponent))


def run(state: BandState, block: Subbands, heard: HeardBands) -> None:
    if heard.kept:
        fade(state, block, heard)


def bypass(state: BandState, on: i32) -> None:
    """Each band fades over 64 of its samples."""
    state.bypassed = on != 0
