"""This machine's end of things: a port on the network, a talkative QEMU, and being told to stop."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import serial
import serial.rfc2217
import soundfile
from fake_board import FakeBoard, build_for_host
from programs import require
from recordings import SMALL, SMALL_TOML

from barkforge.api import hil, load, open_engine


class Unwired(serial.Serial):
    """A pty has no modem lines."""

    cts = dsr = ri = cd = False

    def _update_dtr_state(self):
        pass

    _update_rts_state = _update_dtr_state


@contextmanager
def rfc2217_server(device):
    """pyserial's own server, on loopback, for one client. Yields its URL."""

    def serve():
        with listener.accept()[0] as client, Unwired(device, timeout=0.01) as port:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.settimeout(0.001)
            manager = serial.rfc2217.PortManager(port, SimpleNamespace(write=client.sendall))
            while True:
                client.sendall(b"".join(manager.escape(port.read(port.in_waiting))))
                try:
                    if not (data := client.recv(4096)):
                        return
                    port.write(b"".join(manager.filter(data)))
                except TimeoutError:
                    pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"rfc2217://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


@pytest.mark.slow
def test_a_board_behind_an_rfc2217_server(tmp_path):
    design = load(SMALL)
    with FakeBoard(build_for_host(design, tmp_path)) as board, rfc2217_server(board.port) as url:
        result = hil(design, port=url, seconds=0.1, frames=256, timeout_s=5)
    assert result.passed and result.runs[0].frames == 1600


def test_qemu_may_start_with_a_warning(tmp_path, monkeypatch):
    require("qemu-system-arm")
    wrapper = tmp_path / "qemu-system-arm"
    wrapper.write_text(f'#!/bin/sh\necho "qemu: warning: no peer" >&2\nexec "{shutil.which(wrapper.name)}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with open_engine(SMALL, "board", qemu=True) as board:
        assert board.selftest_passed


def running(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_command(tmp_path, number):
    (tmp_path / "small.toml").write_text(SMALL_TOML)
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", np.random.default_rng(0).normal(0, 0.1, 16000 * 100), 16000)
    command = [sys.executable, "-m", "barkforge.cli", "verify", "small.toml", ".", "-j2", "--emulated-seconds", "inf"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as parent:
        while sum("LokyProcess" in " ".join(each.cmdline()) for each in running(parent.children())) < 2:
            assert parent.poll() is None
            time.sleep(0.2)
        children = parent.children(recursive=True)
        parent.send_signal(number)
        assert b"Traceback" not in parent.communicate(timeout=120)[1] or number == signal.SIGKILL
    deadline = time.monotonic() + 10
    while running(children) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not running(children)
