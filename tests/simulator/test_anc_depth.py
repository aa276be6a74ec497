"""How much of a path that fits its tail `anc` removes with no talker."""

import numpy as np
import pytest

from barkforge.api import load, open_engine
from barkforge.validation.scenes.anc import at_rms, mixed, through
from barkforge.validation.scenes.scene import aligned, amplitude, ratio_db
from barkforge.validation.scenes.sources import Sources

RMS = amplitude(-26, 1 << 15)


def removed_db(design, reference, path):
    echo, reference = (at_rms(each, RMS) for each in (through(path, reference), reference))
    unclipped = min(1, 32000 / np.abs([echo, reference]).max())
    samples = mixed(design, "", unclipped * echo, 0, unclipped * reference).samples
    late = slice(10 * design.sample_rate, -design.sample_rate // 10)
    return ratio_db(samples[late, 0], aligned(open_engine(design, "c"), samples)[late, 0])


@pytest.mark.parametrize("rate", [16000, *(pytest.param(rate, marks=pytest.mark.slow) for rate in (8000, 32000))])
def test_48_db_of_white_noise_go_wherever_the_first_sound_falls(rate):
    reference, design = np.random.default_rng(0).normal(size=15 * rate), load({"preset": "anc", "sample_rate": rate})
    assert min(removed_db(design, reference, Sources(rate).room(rate * 64 // 1000, seed)) for seed in range(8)) > 48


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "count"), [("noise", 5), ("speech", 9)])
def test_48_db_of_recorded_sound_go_on_average_in_measured_rooms(audio_dir, kind, count):
    sources, design = Sources(16000, audio_dir), load("anc")
    found = [removed_db(design, sources.sound(kind, 20 * 16000, n), sources.room(1024, n)) for n in range(count)]
    assert np.mean(found) > 48
