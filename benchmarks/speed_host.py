"""Times on this machine: the engines beside libspeexdsp, and the commands."""

import ctypes
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import psutil
import speex
from speed_specs import Row, scene, specs, speex_tail
from target_peers import FRAMES, render

from barkforge.api import load, open_engine
from barkforge.codegen.toolchain.compiler import build_library
from barkforge.core.engine import Array, Engine
from barkforge.validation.audio.files import write_audio
from barkforge.validation.scenes.scene import ratio_db

_SECONDS = 8
_BLOCK = 160


def engines(preset: str, audio: Path | None) -> Iterator[Row]:
    """Nanoseconds a frame: of each engine in one call, and of the C in calls of `_BLOCK` frames from Python."""
    for label, spec in specs(preset).items():
        design = load(spec)
        samples = scene(design, audio, _SECONDS)
        opened = {kind: open_engine(design, kind) for kind in ("c", "sim", "float")}
        work = {kind: partial(engine.process, samples) for kind, engine in opened.items()}
        work["c_in_blocks"] = partial(_in_blocks, opened["c"], np.split(samples, range(_BLOCK, len(samples), _BLOCK)))
        with ExitStack() as stack:
            if tail := speex_tail(design):
                work["speex"] = _speex(stack.enter_context(speex.echo_state(design.sample_rate, FRAMES, tail)), samples)
            times = _nanoseconds(work, len(samples))
        peer = times.pop("speex", None)
        yield {"spec": label} | times | {"speex": peer, "speex_over_c": peer and peer / times["c"]}


def commands(preset: str, audio: Path | None) -> Iterator[Row]:
    """Seconds of CPU, with warm caches but for the first `generate` and `build`, and the peak memory of `run`."""
    design = load(preset)
    second = scene(design, audio, _SECONDS)[: design.sample_rate]
    with tempfile.TemporaryDirectory() as folder:
        for seconds in (1, 3600):
            path = Path(folder, f"{seconds}.wav")
            write_audio(path, repeat(second, seconds), design, design.inputs, seconds * len(second))
        row: Row = {"preset": preset}
        for name, arguments in {
            "help": ["--help"],
            "generate": ["generate", preset, "-o", preset],
            "build": ["build", preset, "-o", preset, "-j1"],
            "run_1_s": ["run", preset, "1.wav", "-o", "out.wav"],
        }.items():
            if name in ("generate", "build"):
                row[f"first_{name}"] = _cold_seconds(arguments)
            row[name], memory = min(_command(folder, arguments) for _ in range(2))
        row["run_1_h"], hour_memory = _command(folder, ["run", preset, "3600.wav", "-o", "out.wav"])
    yield row | {"1_s_mb": memory, "1_h_mb": hour_memory}


def _in_blocks(engine: Engine, blocks: list[Array]) -> None:
    for block in blocks:
        engine.process(block)


def _nanoseconds(work: Mapping[str, Callable[[], object]], frames: int) -> dict[str, float]:
    """The least of several runs, of which the first also warms up. They take turns, so that all meet the same load."""
    least = dict.fromkeys(work, math.inf)
    for _ in range(7):
        for name, run in work.items():
            start = time.thread_time()
            run()
            least[name] = min(least[name], 1e9 * (time.thread_time() - start) / frames)
    return least


def _speex(state: ctypes.c_void_p, samples: Array) -> Callable[[], object]:
    """A run of libspeexdsp over the samples, called from C."""
    driver = ctypes.CDLL(str(build_library({"driver.c": render("speex_driver.c", frames=FRAMES)})))
    primary, reference = np.ascontiguousarray(samples.T)
    out = np.zeros_like(primary)
    pointers = [values.ctypes.data_as(ctypes.c_void_p) for values in (primary, reference, out)]
    run = partial(driver.drive, speex.LIBRARY.speex_echo_cancellation, state, *pointers, ctypes.c_size_t(len(out)))
    for _ in range(2):
        run()
    if not 1 < ratio_db(primary, out) < 10:
        raise SystemExit("libspeexdsp did not cancel the noise")
    return run


def _cold_seconds(arguments: list[str]) -> float:
    """With no lock file, and with our cache and zig's empty."""
    with tempfile.TemporaryDirectory() as folder:
        return _command(folder, arguments, BARKFORGE_CACHE=f"{folder}/cache", ZIG_GLOBAL_CACHE_DIR=f"{folder}/zig")[0]


def _command(folder: str, arguments: list[str], **variables: str) -> tuple[float, int]:
    """Seconds of CPU, and megabytes at the peak: sampled, since a child's ru_maxrss starts at its parent's."""
    start, peak = _children_seconds(), 0
    command = [sys.executable, "-m", "barkforge.cli", *arguments]
    process = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"barkforge {' '.join(arguments)} failed")
    return _children_seconds() - start, peak >> 20


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
