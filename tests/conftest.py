import gc
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from barkforge.core.stack import with_room

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000, 100)  # as the command does
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

NO_FILES = "to run this on real files"


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} {NO_FILES}")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def audio_dir():
    """Real audio at 16 kHz, in speech/, noise/, music/, rir/ and recordings/."""
    return folder_from("BARKFORGE_AUDIO")


@pytest.fixture(scope="session")
def wav_forms_dir():
    return folder_from("BARKFORGE_WAV_FORMS")


@pytest.fixture
def barkforge(tmp_path):
    """Runs the command in a scratch folder, and checks its exit status and that it left no traceback."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "barkforge.cli", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def pytest_itemcollected(item):
    item.runtest = partial(with_room, item.runtest)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where every program is meant to be installed, a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("BARKFORGE_NO_SKIPS") and NO_FILES not in str(report.longrepr):
        report.outcome = "failed"
    return report
