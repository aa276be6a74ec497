"""The scenes of the separation benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from barkforge.core.engine import Array
from barkforge.validation.audio.files import read_audio
from barkforge.validation.experiments.bss_rooms import RATE, Room
from barkforge.validation.scenes.bss import images_of
from barkforge.validation.scenes.scene import amplitude

_SMALL, _LARGE, _NARROW, _LONG = (5, 4, 3), (6, 5, 3), (4.2, 5.6, 2.6), (7, 4.5, 2.8)
_LEVEL = amplitude(-26, 1 << 15)

Place = Room | tuple[int, int]
"""A simulated room, or two azimuths in the measured office."""
Turns = Sequence[tuple[int, int]]
"""Who sounds, and for how many seconds: talker 0 or 1, MUSIC or NOBODY."""
MUSIC, NOBODY = 2, 3


def sound(audio: Path, name: str, seconds: int) -> Array:
    return np.resize(read_audio(next(audio.glob(f"*/*{name}*.wav")), RATE)[0][:, 0], seconds * RATE)


def responses(audio: Path, place: Place) -> list[Array]:
    if isinstance(place, Room):
        return place.responses()
    return [read_audio(audio / f"rir/office_2mic/src_az{azimuth:03}.wav", RATE)[0] for azimuth in place]


def hiss(frames: int, dbfs: float, seed: int) -> Array:
    return amplitude(dbfs, 1 << 15) * np.random.default_rng(seed).standard_normal((frames, 2))


@dataclass(frozen=True)
class Mixture:
    talker: str
    other: str
    place: Place
    seconds: int = 20

    def __str__(self) -> str:
        room = self.place
        where = f"{100 * room.spacing:.0f} cm {room.angles}" if isinstance(room, Room) else f"office {room}"
        return f"{self.talker} + {self.other}, {where}"

    @property
    def talkers(self) -> int:
        return 1 if self.other in ("car", "jazz", "brahms") else 2

    def images(self, audio: Path) -> Array:
        sounds = [sound(audio, name, self.seconds) for name in (self.talker, self.other)]
        return images_of(sounds, responses(audio, self.place), _LEVEL)


@dataclass(frozen=True)
class Meeting:
    """Two talkers, and a third place between or beside them."""

    talkers: tuple[str, str]
    place: Place
    third: Place
    """The first talker's place, and the third."""

    def in_turns(self, audio: Path, turns: Turns) -> Array:
        """The microphones, with their own noise. Music comes from the third place."""
        who = np.repeat(*np.transpose([(source, seconds * RATE) for source, seconds in turns]))
        sounds = [sound(audio, name, len(who) // RATE) for name in (*self.talkers, "brahms")]
        paths = [*responses(audio, self.place), responses(audio, self.third)[1]]
        microphones = hiss(len(who), -74, 0)
        for source in set(who) - {NOBODY}:
            active = who == source
            microphones += images_of([sounds[source] * active], [paths[source]], _LEVEL * np.sqrt(active.mean()))[0]
        return microphones

    def with_playback(self, audio: Path, interferer: str, seconds: int) -> tuple[Array, Array, Array]:
        """The first talker and an interferer, the echo of music from the third place at 5 dB over the talker, and
        that music."""
        images = Mixture(self.talkers[0], interferer, self.place, seconds).images(audio) / 2
        music = sound(audio, "brahms", seconds)
        echo = images_of([music], responses(audio, self.third)[1:], 10 ** (5 / 20) * images[0].std())[0]
        return images, echo + hiss(len(echo), -74, 0), music * _LEVEL / music.std()

    def with_a_move(self, audio: Path, seconds: int, moved_at: int) -> Array:
        """Both talk throughout, and the second jumps to the third place."""
        before, after = (Mixture(*self.talkers, place, seconds).images(audio) for place in (self.place, self.third))
        return np.concatenate([before[:, : moved_at * RATE], after[:, moved_at * RATE :]], axis=1)


TUNED = (
    Mixture("3080", "2033", Room(_SMALL, 0.05, (-40, 30), 1.2)),
    Mixture("3331", "2414", Room(_SMALL, 0.1, (-50, 45), 1)),
    Mixture("2033", "2414", Room(_LARGE, 0.2, (-30, 60), 1.5)),
    Mixture("533", "1688", Room(_SMALL, 0.6, (-40, 40), 1.2)),
    Mixture("3080", "3331", Room(_SMALL, 0.1, (15, 65), 1.2)),
    Mixture("1688", "3331", Room(_LARGE, 0.4, (-70, -20), 1.3)),
    Mixture("533", "2033", (300, 30)),
    Mixture("1688", "533", (30, 60)),
    Mixture("3080", "car", Room(_SMALL, 0.1, (-40, 40), 1.2)),
    Mixture("533", "car", (330, 60)),
    Mixture("3331", "jazz", Room(_SMALL, 0.6, (-25, 50), 1.5)),
    Mixture("1688", "jazz", (60, 330)),
)
HELD_OUT = (
    Mixture("1998", "3005", Room(_NARROW, 0.05, (-55, 25), 1.1)),
    Mixture("aew", "1998", Room(_LONG, 0.1, (-35, 50), 1.4)),
    Mixture("3005", "aew", Room(_NARROW, 0.3, (-45, 20), 1.3)),
    Mixture("3005", "1998", Room(_LONG, 0.6, (-30, 45), 1.2)),
    Mixture("1998", "aew", Room(_NARROW, 0.15, (-65, -15), 1)),
    Mixture("aew", "3005", Room(_LONG, 0.5, (20, 60), 1.2)),
    Mixture("1998", "3005", (330, 60)),
    Mixture("aew", "1998", (300, 330)),
    Mixture("3005", "car", Room(_LONG, 0.2, (35, -45), 1.3)),
    Mixture("1998", "car", (30, 300)),
    Mixture("aew", "brahms", Room(_NARROW, 0.08, (-20, 55), 1.2)),
    Mixture("3005", "brahms", (0, 60)),
)
"""No constant was chosen on these talkers or these rooms. The car, the office and the music were heard in tuning."""


def _close(
    talker: str, other: str, size: tuple[float, float, float], angles: tuple[int, int], distance: float
) -> Mixture:
    return Mixture(talker, other, Room(size, 0.05, angles, distance), seconds=10)


OPPOSITE = (
    _close("1998", "3005", _NARROW, (-40, 40), 1),
    _close("aew", "1998", _LONG, (-25, 55), 1.3),
    _close("3005", "aew", _LONG, (-50, 15), 1),
    _close("3005", "1998", _NARROW, (-15, 35), 1.4),
)
ONE_SIDE = (
    _close("1998", "aew", _NARROW, (20, 70), 1),
    _close("aew", "3005", _LONG, (-60, -15), 1.2),
    _close("3005", "1998", _LONG, (10, 55), 1),
    _close("aew", "1998", _NARROW, (-65, -25), 1.1),
)
"""These are held out too. The meetings guided the rule for a first turn."""
MEETINGS = (
    Meeting(("1998", "3005"), (330, 0), (330, 30)),
    Meeting(("aew", "1998"), (0, 60), (0, 30)),
    Meeting(("3005", "aew"), Room(_NARROW, 0.05, (-35, 35), 1.1), Room(_NARROW, 0.05, (-35, 5), 1.1)),
    Meeting(("1998", "aew"), Room(_LONG, 0.15, (-10, 50), 1.2), Room(_LONG, 0.15, (-10, 20), 1.2)),
)
