"""`verify` on folders: pairing, bad files, ranking, JUnit, memory, processes and Dask."""

import json
import tracemalloc
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from recordings import SMALL, SMALL_TOML, record

from barkforge.api import UserError, verify
from barkforge.validation.audio.corpus import find_recordings

ODD_NAME = "café <&> \x01.wav"


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "my corpus"
    for name, level in (("loud.wav", -20), ("deeper/quiet.flac", -50), (ODD_NAME, -35)):
        record(folder / name, level_dbfs=level)
    (folder / "junk.wav").write_text("no audio")
    (folder / "notes.txt").write_text("not looked at")
    (folder / "._loud.wav").write_text("not looked at")
    soundfile.write(folder / "stereo.wav", np.zeros((100, 2)), 16000)
    soundfile.write(folder / "nan.wav", np.append(np.zeros(70000), np.nan), 16000, "FLOAT")
    return folder


def figures(result):
    return [(each.name, each.error, each.compared, each.stages, each.loss) for each in result.inputs]


def test_mono_files_pair_up_for_two_inputs(tmp_path):
    names = ["a_mic.wav", "a_ref.wav", "b-Primary.flac", "b-Reference.wav", "lone_ref.wav", "x.wav", "y.wav"]
    for name in names:
        soundfile.write(tmp_path / name, np.zeros(10), 16000)
    soundfile.write(tmp_path / "both.wav", np.zeros((10, 2)), 16000)

    def found(paths, inputs):
        return [[path.name for path in take.files] for take in find_recordings(paths, SimpleNamespace(inputs=inputs))]

    assert found(tmp_path, 2) == [names[:2], names[2:4], ["both.wav"], ["lone_ref.wav"], ["x.wav"], ["y.wav"]]
    named = [tmp_path / name for name in ("y.wav", "x.wav", "both.wav", "a_mic.wav", "lone_ref.wav")]
    assert found(named, 2) == [["y.wav", "x.wav"], ["both.wav"], ["a_mic.wav", "lone_ref.wav"]]
    assert found(named[:2], 1) == [["y.wav"], ["x.wav"]]


@pytest.mark.slow
def test_bad_files_are_listed_and_the_rest_is_checked_in_worker_processes(corpus, barkforge, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_TOML)
    done = barkforge("verify", "small.toml", corpus.name, "--json", "--junit", "out/junit.xml", "-j", 2, status=2)
    result = json.loads(done.stdout)
    assert not result["passed"]
    causes = {"junk.wav": "not an audio format", "nan.wav": "frame 70000 is NaN", "stereo.wav": "takes 1 channel"}
    for error, (name, cause) in zip(result["unreadable"], causes.items(), strict=True):
        assert str(Path(corpus.name, name)) in error and cause in error and str(tmp_path) not in error
    good = [each for each in result["inputs"] if each["stages"]]
    assert len(good) == 3
    assert all(compared["frames"] == 19200 for each in good for compared in each["compared"])
    suite = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("3", "0")
    assert any("café <&>" in case.get("classname") for case in suite)


def test_the_worst_file_comes_first(corpus):
    result = verify(SMALL | {"verify": {"noise_floor_dbfs": -100.0}}, corpus, jobs=1)
    assert [Path(each.name).name for each in result.inputs[:3]] == ["quiet.flac", ODD_NAME, "loud.wav"]
    assert [bool(each.failures) for each in result.inputs[:3]] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.wav", "no such file or folder"), ("junk.wav", "not an audio format"), ("empty", "no audio files")],
)
def test_nothing_to_check_is_bad_input(corpus, name, message):
    (corpus / "empty").mkdir()
    with pytest.raises(UserError, match=message):
        verify(SMALL, corpus / name)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(tmp_path):
    peaks = []
    for seconds in (1, 40, 160):
        noise = np.random.default_rng(0).integers(-3000, 3000, 16000 * seconds, np.int16)
        soundfile.write(tmp_path / "long.wav", noise, 16000)
        tracemalloc.start()
        result = verify(SMALL, tmp_path / "long.wav", target="portable")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.passed and result.inputs[0].compared[0].frames == len(noise)
    assert peaks[2] < 1.1 * peaks[1]


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_figures(corpus, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # Even with no dashboard the scheduler serves HTTP, so that gets a free port on loopback.
    private = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **private) as cluster:
        monkeypatch.chdir(corpus.parent)
        result = verify(SMALL, corpus.name, scheduler=cluster.scheduler_address)
        with distributed.Client(cluster) as client:
            executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2 and min(executed.values()) > 0
    assert sum(executed.values()) == len(result.inputs) == 7
    assert figures(result) == figures(verify(SMALL, corpus.name, jobs=1))
