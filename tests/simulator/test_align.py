"""`align` before the canceller: delays, dropped buffers and drifting clocks."""

import numpy as np
import pytest
import soxr
from exactness import assert_exact

from barkforge.api import load, open_engine
from barkforge.simulator.stages.align.packing import packed, unpacked
from barkforge.validation.scenes.anc import at_rms, mixed, through, without_offset
from barkforge.validation.scenes.scene import aligned, ratio_db
from barkforge.validation.scenes.sources import Sources
from barkforge.validation.scenes.stress import stress_signal

RATE = 16000
SPEC = {"preset": "anc", "chain": ["align", "anc"]}
ALIGNED, PLAIN = load(SPEC), load("anc")
SOURCES = Sources(RATE)
TIME = np.arange(12 * RATE) / RATE
FAR, NEAR = (1600 * SOURCES.sound("speech", len(TIME), seed) for seed in (1, 2))
ECHO = at_rms(through(SOURCES.room(700), FAR), 1600)
HISS = np.random.default_rng(0).normal(0, 4, len(TIME))
slow = pytest.mark.slow


def late(sound, samples):
    return np.pad(sound, (samples, 0))[: len(sound)]


def drifting(sound, ppm):
    return np.resize(soxr.resample(sound, RATE, RATE * (1 + ppm / 1e6)), len(sound))


def jumping(before, after, seconds=7):
    return np.where(seconds > TIME, late(ECHO, before), late(ECHO, after))


def samples_of(microphone, reference=FAR):
    return mixed(ALIGNED, "", microphone, HISS[: len(microphone)], reference).samples


def removed(engine, echo, start, end, talker=0 * NEAR, far=FAR, frozen=0):
    samples = samples_of(echo + talker, far)
    engine.freeze(1)
    engine.process(samples[:frozen])
    engine.freeze(0)
    rest = np.pad(aligned(engine, samples[frozen:])[:, 0], (frozen, 0)) - without_offset(engine.design, talker)
    span = slice(round(start * RATE), round(end * RATE))
    return ratio_db(echo[span], rest[span])


def delays(engine, samples):
    """After each tenth of a second."""
    found = []
    for block in np.split(samples, len(samples) // (RATE // 10)):
        engine.process(block)
        found.append(engine.telemetry()["delay_samples"])
    return np.array(found)


@pytest.mark.parametrize("delay", [0, *(pytest.param(delay, marks=slow) for delay in (330, 1500, 3900))])
def test_a_delay_is_found_and_then_costs_under_1_db(delay):
    engine, losses, early_ms = open_engine(ALIGNED, "c"), [], []
    typed_in = open_engine(load({"preset": "anc", "anc": {"reference_delay_ms": 250}}), "c")
    for start in range(40):  # one scene varies by 2 dB
        far, talker = np.roll(FAR, -start * 23000), np.roll(NEAR, start * 31000) * (TIME > 5)
        echo = late(at_rms(through(SOURCES.room(700, start), far), 1600), delay)
        engine.reset()
        found = delays(engine, samples_of(echo, far)[: 2 * RATE])
        assert -16 < (delay - found[-1]) / 16 < 22
        early_ms.append((delay - found[-1]) / 16)
        engine.reset()
        # Both get as long to learn: from the move, and the tail that must fill after it.
        search = (np.argmax(found > found[-1] - 45) + 2) * RATE // 10 if delay else 0
        reached = removed(engine, echo, 7, 12, talker, far)
        for typed in (int(found[-1]), delay):
            typed_in.reset()
            typed_in.set_reference_delay(typed)
            losses.append(removed(typed_in, echo, 7, 12, talker, far, search) - reached)
        assert engine.telemetry()["delay_samples"] == pytest.approx(delay - 100, abs=190)
        assert engine.telemetry()["drift_ppm"] == 0
    assert max(np.mean(losses[::2]), np.mean(losses[1::2])) < 1, losses
    assert np.percentile(early_ms, 90) < 15


@pytest.mark.parametrize("jump", [163, 803, -509, -64])
def test_a_jump_is_followed_to_the_sample_and_the_room_is_still_known(jump):
    talker = NEAR * (TIME > 8.2)
    engine = open_engine(ALIGNED, "c")
    found = delays(engine, samples_of(jumping(1000, 1000 + jump) + talker))
    assert (found[-1] - found[69] - jump) % 22 == 0
    engine.reset()
    # A canceller that starts afresh a second after the jump, at the right delay.
    since, span = slice(8 * RATE, None), slice(RATE, 5 * RATE // 2)
    rest = aligned(open_engine(PLAIN, "c"), samples_of(ECHO + talker)[since])[:, 0]
    relearnt = ratio_db(ECHO[since][span], (rest - without_offset(PLAIN, talker)[since])[span])
    assert removed(engine, jumping(1000, 1000 + jump), 9, 10.5, talker) > relearnt + 3


@pytest.mark.parametrize(("delay", "ppm"), [(1000, 20), (1000, -300), (2000, 300), (0, 100), (200, -200)])
def test_a_drift_is_followed_and_reported(delay, ppm):
    engine = open_engine(ALIGNED, "c")
    assert removed(engine, late(drifting(ECHO, ppm), delay), 7, 11.5) > 28
    assert engine.telemetry()["drift_ppm"] == pytest.approx(ppm, abs=5)


@pytest.mark.parametrize("talker_db", [0, 10])
def test_double_talk_hides_neither_the_delay_nor_the_drift(talker_db):
    engine = open_engine(ALIGNED, "c")
    samples = samples_of(late(drifting(ECHO, 150), 2500) / 2 + NEAR / 2 * 10 ** (talker_db / 20))
    assert delays(engine, samples[: 12 * RATE // 10])[-1] == pytest.approx(2500 - 100, abs=100)
    engine.process(samples[12 * RATE // 10 : 5 * RATE])
    assert engine.telemetry()["drift_ppm"] == pytest.approx(150, abs=50)


@pytest.mark.parametrize("case", ["silence", "headset", "double talk", "periodic"])
def test_it_does_not_move_without_cause(case):
    beat = np.resize(FAR[RATE : RATE + 1900] * np.exp(-25 * TIME[:1900]), len(TIME))
    microphone, reference = {
        "silence": (NEAR, 0 * FAR),
        "headset": (NEAR, FAR),
        "double talk": (ECHO + 3 * NEAR, FAR),
        "periodic": (through(SOURCES.room(700), beat), beat),
    }[case]
    assert delays(open_engine(ALIGNED, "c"), samples_of(microphone, reference)).max() < 80


def test_save_keeps_the_delay_and_the_drift_and_freeze_keeps_them_still():
    engine, fresh = open_engine(ALIGNED, "c"), open_engine(ALIGNED, "c")
    samples = samples_of(late(drifting(ECHO, 100), 2000))
    engine.process(samples[: 9 * RATE])
    fresh.restore(engine.save())
    fresh.freeze(1)
    out = fresh.process(samples[9 * RATE : 10 * RATE])
    assert ratio_db(samples[9 * RATE :, 0][4000:RATE].astype(float), out[4000:, 0].astype(float)) > 20
    fresh.process(samples_of(late(ECHO, 500))[: 2 * RATE])
    assert fresh.telemetry()["drift_ppm"] == engine.telemetry()["drift_ppm"] != 0
    assert fresh.telemetry()["delay_samples"] == pytest.approx(engine.telemetry()["delay_samples"] + 5, abs=2)


@slow
def test_it_finds_what_a_fixed_delay_leaves_up_to_a_second():
    engine = open_engine(load(SPEC | {"anc": {"reference_delay_ms": 100}, "align": {"max_delay_ms": 1000}}), "c")
    engine.set_reference_delay(800)
    assert removed(engine, late(ECHO, 16000), 5, 12) > 28
    assert engine.telemetry()["delay_samples"] == pytest.approx(16000 - 800 - 100, abs=190)


@pytest.mark.parametrize(("sound", "least_db"), [("white", 50), ("speech", 56), ("rails", 45), ("quiet", 200)])
def test_a_packed_word_keeps_its_samples(sound, least_db):
    rng = np.random.default_rng(0)
    x = {
        "white": rng.normal(0, 1600, 3000),
        "speech": FAR[RATE : RATE + 30000],
        "rails": rng.choice([-32768, -32767, -16384, -1, 0, 16320, 32640, 32767], 3000),
        "quiet": rng.integers(-127, 128, 3000),
    }[sound].astype(int)
    words = [packed(*three) for three in x.reshape(-1, 3).tolist()]
    error = np.array([unpacked(word, place) for word in words for place in range(3)]) - x
    assert np.abs(error).max() <= 64
    assert np.sum(error**2) <= np.sum(x**2) / 10 ** (least_db / 10)


@slow
@pytest.mark.parametrize(("delay", "ppm"), [(0, 0), (0, 100), (200, -200), (4000, 0), (3800, 300)])
def test_a_packed_line_costs_little_of_the_depth(delay, ppm):
    echo = late(drifting(ECHO, ppm) if ppm else ECHO, delay)
    whole, small = (open_engine(load(SPEC | {"align": {"packed": each}}), "c") for each in (False, True))
    assert removed(small, echo, 7, 11.5) > max(removed(whole, echo, 7, 11.5) - 1, 28)


def eventful():
    """A delay, a drift and a jump."""
    return samples_of(drifting(jumping(1000, 1300, 3.5), 100))[: 6 * RATE]


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({}, id="fft"),
        pytest.param({"precision": {"profile": "high"}}, id="high", marks=slow),
        pytest.param({"bank": {"edges_hz": [0, 500, 1500, 4000, 8000]}}, id="unequal", marks=slow),
        pytest.param({"microphones": 2, "references": 2}, id="stereo", marks=slow),
        pytest.param({"references": 2, "align": {"packed": True}}, id="packed", marks=slow),
    ],
)
def test_the_c_gives_the_simulators_bits(keys):
    design = load(SPEC | keys)
    samples = eventful()[:, [0] * design.spec.microphones + [1] * design.spec.references]
    assert_exact(design, samples=samples << design.formats.sample_bits - 16, chunks=(4000, 77, 1, 2, 4))


@slow
@pytest.mark.parametrize("keys", [{}, {"precision": {"profile": "high"}}, {"align": {"packed": True}}], ids=str)
def test_nothing_overflows_on_loud_events(keys):
    design = load(SPEC | keys)
    engine, loud = open_engine(design, "sim", checked=True), np.clip(6 * eventful().astype(int), -32768, 32767)
    for samples in (loud << design.formats.sample_bits - 16, stress_signal(design), stress_signal(design, 1)):
        engine.process(samples)
    assert engine.telemetry()["drift_ppm"]


@slow
def test_the_float_form_follows_alike_and_nothing_overflows():
    engines = open_engine(ALIGNED, "float"), open_engine(ALIGNED, "sim", checked=True)
    exact, fixed = (delays(engine, eventful()) for engine in engines)
    assert fixed[-1] == pytest.approx(1300 - 100, abs=190)
    assert exact[-1] == pytest.approx(fixed[-1], abs=24)
