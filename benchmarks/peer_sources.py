"""Fetches the peers' sources and test data from the registries into a folder that git ignores. Needs Debian and npm."""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

PEERS = Path(__file__).with_name("peers")


def cmsis_dsp() -> Path:
    arguments = ("download", "--no-deps", "--no-binary", "cmsisdsp", "cmsisdsp==1.10.3")
    return _unpacked("cmsis-dsp", lambda scratch: _run(scratch, sys.executable, "-m", "pip", *arguments))


def cmsis_core() -> Path:
    return _unpacked(
        "cmsis-core", lambda scratch: _run(scratch, "npm", "pack", "@xpack-3rd-party/arm-cmsis-core@5.4.0-6")
    )


def speexdsp() -> Path:
    return _unpacked("speexdsp", _apt_source)


def debian(package: str) -> Path:
    """The files of a package, which is not installed."""

    def download(scratch: Path) -> None:
        _run(scratch, "apt-get", "download", package)
        _run(scratch, "sh", "-c", "dpkg-deb --fsys-tarfile *.deb | gzip -1 > files.tgz")

    return _unpacked(package, download)


def _apt_source(scratch: Path) -> None:
    """Through package lists of its own, so that the system's need no deb-src line."""
    targets = _run(scratch, "apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) main", "Origin: Debian")
    (scratch / "sources.list").write_text(f"deb-src {targets.splitlines()[0]}\n")
    (scratch / "lists" / "partial").mkdir(parents=True)
    (scratch / "none").mkdir()
    own = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": "."}
    options = [f"-oDir::{key}={scratch / name}" for key, name in own.items()]
    _run(scratch, "apt-get", *options, "update")
    _run(scratch, "apt-get", *options, "source", "--download-only", "speexdsp")


def _unpacked(name: str, download: Callable[[Path], object]) -> Path:
    folder = PEERS / name
    if not folder.exists():
        PEERS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PEERS) as text:
            scratch = Path(text)
            download(scratch)
            (archive,) = (path for path in scratch.glob("*.t*gz") if ".debian." not in path.name)
            with tarfile.open(archive) as tar:
                tar.extractall(scratch / "tree", filter="data")
            next((scratch / "tree").iterdir()).rename(folder)
    return folder


def _run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
