"""The examples, as their users would build and run them."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from programs import require
from recordings import record

from barkforge.api import load
from barkforge.validation.scenes import synthetic
from barkforge.validation.scenes.scene import ratio_db

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def built(barkforge, tmp_path):
    def build(example, spec, program):
        require("cmake", "make", "gcc")
        shutil.copytree(EXAMPLES / example, tmp_path, dirs_exist_ok=True)
        barkforge("generate", spec, "-o", "generated")
        strict = "-DCMAKE_C_FLAGS=-Wall -Wextra -Wconversion -Werror -fsanitize=undefined -fno-sanitize-recover=all"
        subprocess.run(["cmake", "-B", "build", strict], cwd=tmp_path, check=True)
        subprocess.run(["cmake", "--build", "build"], cwd=tmp_path, check=True)

        def run(samples):
            samples.astype(np.int16).tofile(tmp_path / "in.raw")
            subprocess.run([tmp_path / "build" / program, "in.raw", "out.raw"], cwd=tmp_path, check=True)
            return np.fromfile(tmp_path / "out.raw", np.int16)[load(tmp_path / spec).latency :]

        return run

    return build


def test_the_dma_project_cancels_what_run_cancels(built, barkforge, tmp_path):
    intercom = built("echo_dma", "speaker.toml", "intercom")
    far = 1500 * synthetic.speech(128000, 16000)
    mic, ref = np.stack([np.convolve(far, synthetic.room(1000, 16000))[: len(far)], far]).astype(np.int16)
    soundfile.write(tmp_path / "mic.wav", mic, 16000)
    soundfile.write(tmp_path / "ref.wav", ref, 16000)
    barkforge("run", "speaker.toml", "mic.wav", "ref.wav", "-o", "clean.wav")
    out = intercom(np.stack([mic, ref], axis=1))
    assert np.array_equal(out, soundfile.read(tmp_path / "clean.wav", dtype="int16")[0][: len(out)])
    assert ratio_db(mic[64000:], out[64000:]) > 25


def test_the_door_intercom_follows_the_jump_and_keeps_the_visitor(barkforge, tmp_path):
    """Its page of the manual shows that the firmware gives the same bits."""
    folder = EXAMPLES / "door_intercom"
    subprocess.run([sys.executable, folder / "make_dump.py", tmp_path / "dump.raw"], check=True)
    barkforge("run", folder / "door.toml", "dump.raw", "--raw", "s32le,16000,2", "-o", "sent.wav")
    _, echo, street, visitor = (4 * sound for sound in runpy.run_path(folder / "make_dump.py")["sounds"]())
    sent = soundfile.read(tmp_path / "sent.wav")[0]
    for start, end in ((4, 8), (10.5, 13)):
        span = slice(int(16000 * start), 16000 * end)
        assert ratio_db(echo[span], sent[span]) > 25 and ratio_db(street[span], sent[span]) > 3
    both = slice(-48000, None)
    assert abs(ratio_db(visitor[both], sent[both])) < 3
    assert ratio_db((echo + street)[both], (sent - visitor)[both]) > 8


def test_the_compressor_turns_down_only_the_loud_band(built):
    compressor = built("compressor", "bark.toml", "compressor")
    seconds = np.arange(32000) / 16000
    out = compressor(20000 * np.sin(2 * np.pi * 3000 * seconds) + 300 * np.sin(2 * np.pi * 400 * seconds))
    loud, quiet = np.abs(np.fft.rfft(out[-8000:]))[[1500, 200]] / 4000
    assert 5000 < loud < 7000
    assert quiet == pytest.approx(300, rel=0.01)


def test_the_regression_gate_passes_until_the_spec_gets_worse(tmp_path):
    shutil.copytree(EXAMPLES / "regression_gate", tmp_path, dirs_exist_ok=True)
    spec = tmp_path / "intercom.toml"
    record(tmp_path / "recordings/door.wav", spec, seconds=5)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def gate(*arguments):
        return subprocess.run(["sh", tmp_path / "gate.sh", *arguments], env=environment).returncode

    assert (gate(), gate("accept"), gate()) == (2, 0, 0)
    spec.write_text(spec.read_text().replace("tail_ms = 64", "tail_ms = 48"))
    assert gate() == 1
    failed = ElementTree.parse(tmp_path / "out/junit.xml").findall(".//testcase[failure]")
    assert "echo removed in recordings/door.wav" in [case.get("name") for case in failed]
    assert {case.get("classname") for case in failed} == {"the baseline baseline.json"}
