"""The fade that `bypass` makes around stages that have no bypass of their own. The chain adds it; no spec names it."""

from ...core.language.integers import BANDS, MAX_SUBBAND_SAMPLES, Complex, Sample, u16
from ...core.language.records import Array, Constants, Record, StageState, array, member
from ...core.signals import Call
from ..design import TICK
from ..stage import Stage

FADE_SHIFT = 6
"""The fade takes 2^this samples, of the audio or of each band."""


class Plan(Constants):
    latency: int
    group: int
    """The bands that fade as one: all, if they share a decimation, and otherwise each alone."""
    rescales: int
    """Whether it keeps scaled subbands, and fades at the true scale."""


class HeardBands(Record):
    kept: u16
    samples: Array[Array[Complex]] = array(BANDS, MAX_SUBBAND_SAMPLES)


class HeardAudio(Record):
    kept: u16
    samples: Array[Sample] = array(TICK)


class BandState(StageState):
    bypassed: u16 = member(bound=(0, 1), volatile=True)
    fading: u16 = member(bound=(0, 1))
    """Whether any of the input is in the output."""
    dry: Array[u16] = array(lambda n: n.BANDS // n.group, bound=(0, 1 << FADE_SHIFT))
    """How far the input has faded in, for each group."""


class AudioState(StageState):
    bypassed: u16 = member(bound=(0, 1), volatile=True)
    dry: u16 = member(bound=(0, 1 << FADE_SHIFT))
    position: u16 = member(bound=lambda n: (0, max(n.latency - 1, 0)), whole=True)
    line: Array[Sample] = array(lambda n: n.latency)
    """Makes the input as late as the stages do."""


def _stage(kind: str, state: type[StageState]) -> Stage:
    return Stage(
        fixed=f"bypass.{kind}_fixed",
        reference=f"bypass.{kind}_reference",
        state=state,
        controls=("bypass",),
        gives=("heard",),
        exercise=lambda _: [Call("bypass", (1,))],
    )


IN_BANDS, IN_AUDIO = _stage("bands", BandState), _stage("audio", AudioState)
