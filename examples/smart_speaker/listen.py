"""Writes whichever output holds speech, as the firmware would hand it to a wake-word engine.

python listen.py RECORDING.wav TALKER.wav

The recording has both microphones and then the playback, at 16 kHz. In C, `speaker_telemetry` gives `speech_outputs`.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from barkforge.api import open_engine

BLOCK = 1024


def main(recording: str, result: str) -> None:
    samples, rate = soundfile.read(recording, dtype="int16")
    chosen, blocks = 0, []
    with open_engine(Path(__file__).with_name("speaker.toml"), "c") as engine:
        if rate != engine.design.sample_rate:
            sys.exit(f"{recording} is at {rate} Hz, and speaker.toml at {engine.design.sample_rate}")
        for start in range(0, len(samples), BLOCK):
            outputs = engine.process(samples[start : start + BLOCK])
            speech = engine.telemetry()["speech_outputs"]
            # With speech on neither output or on both, stay where the talker was.
            if speech in (1, 2):
                chosen = speech >> 1
            blocks.append(outputs[:, chosen])
    soundfile.write(result, np.concatenate(blocks).astype(np.int16), rate)


if __name__ == "__main__":
    main(*sys.argv[1:])
