"""The generated C of `anc` on what devices do: headsets, volume controls, mutes, chimes and stereo."""

import numpy as np
import pytest

from barkforge.api import load, open_engine
from barkforge.validation.scenes.anc import at_rms, through, without_offset
from barkforge.validation.scenes.scene import aligned, ratio_curve, ratio_db
from barkforge.validation.scenes.sources import Sources

RATE = 16000
ANC = load("anc")
TIME = np.arange(16 * RATE) / RATE
HISS = np.random.default_rng(0).normal(0, 8, len(TIME))


@pytest.fixture(scope="module", params=["synthetic", pytest.param("recorded", marks=pytest.mark.slow)])
def sources(request):
    return Sources(RATE, request.getfixturevalue("audio_dir") if request.param == "recorded" else None)


@pytest.fixture(scope="module")
def calls(sources):
    """Each is (talker, reference, echo), all at -26 dBFS."""
    found = []
    for index, kind in enumerate(["speech", "music", "speech"]):
        near, far = (1600 * sources.sound(each, len(TIME), index + n) for n, each in ((3, "speech"), (0, kind)))
        found.append((near, far, at_rms(through(sources.room(1000, index), far), 1600)))
    return found


def cancelled(*channels, design=ANC):
    samples = np.clip(np.rint(np.column_stack(channels)), -32768, 32767).astype(int)
    return aligned(open_engine(design, "c"), samples)


def over(top, bottom, start, end):
    span = slice(round(start * RATE), round(end * RATE))
    return ratio_db(top[span], bottom[span])


def talker_snr(talker, echo, reference, start, end):
    wanted = cancelled(talker, 0 * reference)[:, 0]
    return over(wanted, cancelled(talker + echo, reference)[:, 0] - wanted, start, end)


@pytest.mark.parametrize("echo_db", [-30, -40, -200])
def test_a_headset_leaves_the_talker_unharmed(calls, echo_db):
    assert np.mean([talker_snr(s + HISS / 3, e * 10 ** (echo_db / 20), x, 5, 16) for s, x, e in calls]) > 30


def test_an_echo_that_appears_on_a_headset_is_learnt(calls):
    microphones = [(s * (TIME < 8) + e * (TIME > 8) + HISS, x) for s, x, e in calls]
    assert min(over(m, cancelled(m, x)[:, 0], 12, 15) for m, x in microphones) > 18


@pytest.mark.parametrize("gain", [0.1, 0.5, 3])
def test_a_change_of_volume_gives_no_burst_and_keeps_the_path(calls, gain):
    for _, reference, echo in calls:
        microphone = echo / 3 * np.where(TIME < 10, 1, gain) + HISS
        out = cancelled(microphone, reference)[:, 0]
        assert over(out, microphone, 10.02, 11) < 0
        assert over(microphone, out, 10.5, 12) > 12


def test_a_muted_loudspeaker_adds_no_playback_and_its_path_is_still_known(calls):
    muted, added, lost = (TIME > 8) & (TIME < 14), [], []
    for talker, reference, echo in calls:
        near = talker / 2 * muted + HISS
        added.append(talker_snr(near, echo * ~muted, reference, 9, 13.9))
        lost.append(over(*(cancelled(m, reference)[:, 0] for m in (near + echo * ~muted, echo + HISS)), 14.2, 15.2))
    assert min(added) > 30
    assert np.mean(lost) < 6


def test_a_muted_microphone_loses_nothing(calls):
    live = (TIME < 8) | (TIME > 14)
    lost = [over(*(cancelled(m, x)[:, 0] for m in ((e + HISS) * live, e + HISS)), 14.2, 15.2) for _, x, e in calls]
    assert np.mean(lost) < 6


def test_a_mute_may_end_anywhere_in_a_round(calls):
    _, reference, echo = calls[1]
    for end in 14 + np.arange(6) * 0.004:
        microphone = (echo + HISS) * ((TIME < 8) | (end < TIME))
        assert over(microphone, cancelled(microphone, reference)[:, 0], 14.2, 15.2) > 25


def test_a_device_that_moves_is_followed_and_not_held(calls):
    """Its echo is never all there, which a fitted gain would take for a lower volume."""
    held, frames = [], np.arange(len(TIME))
    for talker, reference, echo in calls:
        moving = np.interp(frames - 6 * np.sin(2 * TIME) - 6, frames, echo)
        engine = open_engine(ANC, "c")
        samples = np.rint(np.column_stack([talker / 2 + moving, reference])).clip(-32768, 32767).astype(int)
        for block in np.split(samples, 100):
            engine.process(block)
            held.append(engine.signals()["anc_rounds_held"].any())
    assert np.mean(held) < 0.015


def test_an_echo_beyond_the_tail_gives_no_burst(calls):
    for talker, reference, echo in calls:
        microphone = (talker + np.roll(echo, 1536) + HISS)[: 4 * RATE]
        out = cancelled(microphone, 2 * reference[: 4 * RATE])[:, 0]
        assert max(ratio_curve(out, microphone, RATE // 10)) < 3


@pytest.mark.parametrize("hz", [262, 440, 880, 1320])
def test_a_chime_is_not_taken_for_a_talker(sources, hz):
    tone = np.sin(2 * np.pi * hz * TIME) + 0.4 * np.sin(4 * np.pi * hz * TIME)
    reference = at_rms(tone * np.exp(-8 * (TIME % 0.5)) * np.minimum(200 * (TIME % 0.5), 1), 2600)
    microphone = at_rms(through(sources.room(1000), reference), 1600) + HISS
    assert over(microphone, cancelled(microphone, reference)[:, 0], 10, 16) > 22


def test_noise_whose_spectrum_changes_is_no_change_of_path(sources):
    rng, talker = np.random.default_rng(1), 1600 * sources.sound("speech", len(TIME))
    passing = [np.convolve(rng.normal(size=RATE), np.hanning(rng.integers(3, 60)), "same") for _ in range(16)]
    reference = np.concatenate([at_rms(part, rng.uniform(500, 2500)) for part in passing])
    echo = at_rms(through(sources.room(1000), reference), 1600)
    rest = cancelled(talker + echo, reference)[:, 0] - without_offset(ANC, talker)
    seconds = ratio_curve(echo, rest, RATE)[6:]
    assert min(seconds) > np.median(seconds) - 10


@pytest.mark.slow
def test_a_talker_who_sets_in_lets_no_click_of_traffic_through(audio_dir):
    sources, frames = Sources(RATE, audio_dir), 40 * RATE
    reference = 1600 * sources.sound("noise", frames, prefer="street")
    for index in range(6):
        talker, echo = 1600 * sources.sound("speech", frames, index), through(sources.room(1000, index), reference)
        echo = at_rms(echo, 1600)
        seconds = ratio_curve(echo, cancelled(talker + echo, reference)[:, 0] - without_offset(ANC, talker), RATE)[8:]
        assert min(seconds) > np.median(seconds) - 10


def test_a_talker_who_goes_on_after_a_pause_lets_no_click_through():
    """A word that is the echo's opposite for 10 ms leaves the microphone far under the error."""
    sources = Sources(RATE)
    reference = 1600 * sources.sound("noise", len(TIME))
    echo = at_rms(through(sources.room(1000), reference), 1600)
    talker = 1600 * sources.sound("speech", len(TIME)) * (TIME < 10) - echo * (np.abs(TIME - 13) < 0.005)
    rest = cancelled(talker + echo, reference)[:, 0] - without_offset(ANC, talker)
    assert over(echo, rest, 12.95, 13.05) > 25


def test_a_quiet_reference_with_a_loud_echo_is_learnt(calls):
    assert np.mean([talker_snr(s, e, x / 30, 10, 16) for s, x, e in calls]) > 18


@pytest.mark.parametrize("case", ["mixes", "equal", "one silent", "moving"])
def test_stereo_playback_is_cancelled_in_two_microphones(sources, calls, case):
    first, second = calls[0][1], calls[2][0]
    pan = np.where(TIME < 9, 0.2, 0.8)
    left, right = {
        "mixes": (first + 0.3 * second, 0.3 * first + second),
        "equal": (first, first),
        "one silent": (0 * first, first),
        "moving": (pan * first, (1 - pan) * np.roll(first, 5)),
    }[case]
    microphones = [
        (through(sources.room(1000, n), left) + through(sources.room(1000, n + 2), right)) / 2 + HISS for n in (0, 1)
    ]
    outs = cancelled(*microphones, left, right, design=load({"preset": "anc", "microphones": 2, "references": 2})).T
    for microphone, out in zip(microphones, outs, strict=True):
        assert over(microphone, out, 12, 16) > 20
        assert max(ratio_curve(out, microphone, RATE // 10)) < 3
