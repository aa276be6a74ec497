"""The generated C of `aec` and `denoise` beside WebRTC, SpeexDSP and RNNoise, in one run.

python benchmarks/call_quality.py --audio DIR [--devices DIR | --held-out]

It needs the extra `peers`, `pip install --no-deps pyrnnoise`, and Debian's libspeexdsp1.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import call_peers as peers
import call_trials as trials
import numpy as np
import typer
from call_peers import RATE, pcm
from scipy.ndimage import maximum_filter1d
from scipy.signal import fftconvolve
from scipy.stats import sem

from barkforge.api import open_engine
from barkforge.cli.output import print_table
from barkforge.core.engine import Array
from barkforge.validation.scenes.scene import aligned

Row = dict[str, Any]
System = Callable[..., Array]
_FRAME = RATE // 100


def ours(spec: Any, kind: str = "c") -> System:
    engine = open_engine(spec, kind)

    def run(*inputs: Array) -> Array:
        engine.reset()
        return aligned(engine, pcm(np.column_stack(inputs)))[:, 0] / 32768

    return run


def compare(cases: Iterable[trials.Trial], systems: Mapping[str, System]) -> Iterator[Row]:
    """The means, and the last system's lead over the best of the others, with its standard error. SpeexDSP does not
    search for the delay, so it is told one that is known."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        told = (case.inputs[0], *(np.pad(each, (case.delay, 0))[: len(each)] for each in case.inputs[1:]))
        for name, system in systems.items():
            for figure, value in case.score(system(*(told if name == "SpeexDSP" else case.inputs))).items():
                scores[figure][name].append(value)
    for figure, row in scores.items():
        *others, last = row.values()
        leads = np.subtract(last, max(others, key=np.mean))
        means = {name: f"{np.mean(each):.2f}" for name, each in row.items()}
        yield {"figure": figure, "cases": len(last), **means, "lead": f"{leads.mean():.2f} ± {sem(leads):.2f}"}


def _activity(preset: str, *inputs: Array) -> Array:
    """The telemetry after each 10 ms, without the latency."""
    with open_engine(preset) as engine:
        found = []
        for block in pcm(np.column_stack(inputs)).reshape(-1, _FRAME, len(inputs)):
            engine.process(block)
            found.append(engine.telemetry()["voice_activity_q15"] >= 1 << 14)
        return np.roll(found, -(engine.design.latency // _FRAME))


def voice_activity(audio: Path) -> Iterator[Row]:
    """The mean of the shares of speech and of other frames that are judged rightly. Speech is where the clean talker is
    within 25 dB of their mean. WebRTC's detector gets the best of its four modes, and in echo AEC3's output."""
    talkers, noises = trials.sounds(audio, "speech"), trials.sounds(audio, "noise")
    room = trials.read(audio / "rir" / "office.wav")
    results = defaultdict(list)
    for index, near in enumerate(talkers):
        talker = trials.at(near, -26, 20) * (np.arange(20 * RATE) // (4 * RATE) % 2)
        truth = maximum_filter1d(talker.reshape(-1, _FRAME).std(axis=1) > 10 ** (-51 / 20), 5)
        noisy = talker + trials.at(noises[index % len(noises)], -31, 20)
        reference = trials.at(talkers[index - 4], -26, 20)
        microphone = talker + trials.at(fftconvolve(reference, room), -26, 20) + trials.hiss(-65, 20)
        for name, found, heard in (
            ("Noise, 5 dB under the talker", _activity("denoise", noisy), noisy),
            ("Echo, as loud as the talker", _activity("aec", microphone, reference), peers.aec3(microphone, reference)),
        ):
            decisions = [found, *(peers.webrtc_activity(heard, mode) for mode in range(4))]
            results[name].append([50 * (each[truth].mean() + 1 - each[~truth].mean()) for each in decisions])
    for name, rows in results.items():
        means = np.mean(rows, axis=0)
        yield {"in": name, "cases": len(rows), "WebRTC": max(means[1:]), "barkforge": means[0]}


def main(
    audio: Annotated[Path, typer.Option(envvar="BARKFORGE_AUDIO", help="speech/, noise/, music/, rir/")],
    devices: Annotated[
        Path | None, typer.Option(envvar="BARKFORGE_DEVICES", help="index.tsv, and the calls that it lists")
    ] = None,
    held_out: Annotated[bool, typer.Option(help="Other talkers and simulated devices. Never tune on these.")] = False,
) -> None:
    cancellers = {"AEC3": peers.aec3, "SpeexDSP": peers.speex_aec, "aec": ours("aec")}
    suppressors = {"WebRTC": peers.webrtc_suppressor, "SpeexDSP": peers.speex_suppressor, "RNNoise": peers.rnnoise}
    noises, tables = trials.sounds(audio, "noise"), {}
    if held_out:
        import call_held_out

        talkers, cancellers = call_held_out.talkers(), {"AEC3 and NS": peers.aec3_and_suppressor} | cancellers
        tables["Simulated devices: AECMOS"] = compare(call_held_out.calls(noises), cancellers)
    else:
        talkers = trials.sounds(audio, "speech")
        if devices:
            tables["Real devices: AECMOS"] = compare(trials.device_calls(devices), cancellers)
        tables["A talker over playback: wideband PESQ"] = compare(trials.barge_ins(audio), cancellers)
        tables["Voice activity: per cent right"] = voice_activity(audio)
    suppressors["denoise"] = ours("denoise")
    tables["Noise: wideband PESQ"] = compare(trials.noisy_speech(talkers, noises), suppressors)
    for title, rows in tables.items():
        print(f"\n{title}")
        print_table(list(rows))


if __name__ == "__main__":
    typer.run(main)
