"""Our C and the peers', built by the same compilers and counted in the same emulator on the same audio."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import target_peers
from speed_specs import Row, scene, specs, speex_tail
from target_peers import FRAMES

from barkforge.api import load, open_engine
from barkforge.codegen.targets import TARGETS, Target
from barkforge.codegen.toolchain.compiler import ZIG, Toolchain
from barkforge.core.engine import Array
from barkforge.designer.design import Design
from barkforge.hil.emulators.choice import open_machine
from barkforge.hil.emulators.engine import EmulatorEngine
from barkforge.hil.emulators.image import Image
from barkforge.hil.profile.measure import count_audio, profile
from barkforge.validation.cost import measure_cost
from barkforge.validation.scenes.scene import ratio_db

_SMALL = ("cortex-m4", "cortex-m55")
_LARGE = ("cortex-a53", "hexagon")
_CORES = {
    "anc": ("cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55", "cortex-m3", "cortex-m0plus", "rv32imc", *_LARGE),
    "paper-bank": (*_SMALL, "cortex-m3", "cortex-m0plus", "rv32imc", *_LARGE),
    "aec": (*_SMALL, *_LARGE),
}
_SHORT_CALLS = (16, 64)
SECONDS = 3
COUNTED = 64 * FRAMES
"""The last samples of the audio. The adaptive filters run uncounted until then, since SpeexDSP starts on a cheaper
path."""
_PEER_MEMORY = 200_000
_FLOAT_UNITS = {
    "cortex-m4": ("-mfloat-abi=hard -mfpu=fpv4-sp-d16", "-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp"),
    "cortex-m7": ("-mfloat-abi=hard -mfpu=fpv5-d16", "-target thumb-freestanding-eabihf -mcpu=cortex_m7+fp_armv8d16"),
    "cortex-m33": (
        "-mfloat-abi=hard -mfpu=fpv5-sp-d16",
        "-target thumb-freestanding-eabihf -mcpu=cortex_m33+dsp+fp_armv8d16sp",
    ),
    "cortex-m55": ("", ""),
    "cortex-a53": ("", ""),
}
"""For each core that can have one, what makes gcc and zig use it. Our own code needs none."""


@dataclass(frozen=True)
class Count:
    """Per sample."""

    compiler: str
    instructions: float
    cycles: float | None
    ram_bytes: int
    flash_bytes: int
    check: str


def targets(preset: str, audio: Path | None, peers: bool) -> Iterator[Row]:
    """A preset on each core, by each compiler, and then its peer's fastest build."""
    design = load(preset)
    samples = _samples(design, audio)
    for target in map(TARGETS.__getitem__, _CORES.get(preset, _SMALL)):
        yield from _compared(preset, design, target, _toolchains(target, ("",)), samples, peers)


def variants(preset: str, audio: Path | None) -> Iterator[Row]:
    """Other rates, tails and profiles on Cortex-M4."""
    for label, spec in specs(preset).items():
        if label != preset:
            design = load(spec)
            yield from _compared(label, design, TARGETS["cortex-m4"], [ZIG], _samples(design, audio), peers=False)


def calls(preset: str, audio: Path | None) -> Iterator[Row]:
    """The mean of short calls over the audio, and the worst call that `profile` finds there or in its own inputs."""
    design = load(preset)
    samples = _samples(design, audio)
    for target, frames in product(map(TARGETS.__getitem__, _SMALL), _SHORT_CALLS):
        counts = [count_audio(design, target, samples, ZIG, frames)]
        cost = measure_cost(design, target, ZIG, frames, counts).instructions_per_sample
        yield (
            {"preset": preset, "core": target.name, "frames": frames}
            | vars(cost)
            | {"worst_over_mean": cost.worst / cost.mean}
        )


def _samples(design: Design, audio: Path | None) -> Array:
    samples = scene(design, audio, SECONDS)
    return samples[: len(samples) // FRAMES * FRAMES]


def _compared(
    label: str, design: Design, target: Target, toolchains: Iterable[Toolchain], samples: Array, peers: bool
) -> Iterator[Row]:
    """The ratios are to the first row."""
    counts = [("barkforge", _ours(design, target, toolchain, samples)) for toolchain in toolchains]
    name, builds = ("portable C", _portable) if target.name == "hexagon" else _PEERS.get(label, ("", None))
    if peers and builds and (theirs := list(builds(design, target, samples))):
        cycles = min((count.cycles for count in theirs if count.cycles), default=None)
        counts.append((name, replace(min(theirs, key=lambda count: count.instructions), cycles=cycles)))
    first = counts[0][1]
    for code, count in counts:
        yield (
            {"spec": label, "core": target.name, "code": code}
            | vars(count)
            | {
                "instructions_ratio": count.instructions / first.instructions,
                "cycles_ratio": count.cycles and first.cycles and count.cycles / first.cycles,
            }
        )


def _toolchains(target: Target, levels: Iterable[str]) -> Iterator[Toolchain]:
    for level in levels:
        # zig takes -O3 to mean -O2.
        yield Toolchain(None, level and f"-Xclang {level}")
        if target.gcc.endswith("gcc"):
            yield Toolchain(target.gcc, level)


def _label(toolchain: Toolchain) -> str:
    return f"{'gcc' if toolchain.cc else 'zig'} {'-O3' if '-O3' in toolchain.cflags else '-O2'}"


def _ours(design: Design, target: Target, toolchain: Toolchain, samples: Array) -> Count:
    sim = open_engine(design, "sim")
    sim.process(samples[:-COUNTED])
    with EmulatorEngine(design, target, toolchain, counting=True) as engine:
        engine.set_signals(sim.signals())
        costs = [engine.measure(block) for block in np.split(samples[-COUNTED:], COUNTED // FRAMES)]
        sim.process(samples[-COUNTED:])
        state, last = engine.signals(), engine.process(samples[:FRAMES])
    same_state = all(np.array_equal(values, state[name]) for name, values in sim.signals().items())
    if not (same_state and np.array_equal(last, sim.process(samples[:FRAMES]))):
        raise SystemExit(f"{design.name} on {target.name} differs from the simulator")
    sizes = profile(design, target, samples[:FRAMES], toolchain, FRAMES, every_phase=False)
    return _count(toolchain, costs, sizes.ram_bytes, sizes.flash_bytes, "bit-exact")


def _count(toolchain: Toolchain, costs: list[Any], ram_bytes: int, flash_bytes: int, check: str) -> Count:
    cycles = sum(cost.cycles or 0 for cost in costs) / COUNTED
    instructions = sum(cost.instructions for cost in costs) / COUNTED
    return Count(_label(toolchain), instructions, cycles or None, ram_bytes, flash_bytes, check)


def _peer(image: Image, toolchain: Toolchain, samples: Array, check: Callable[[Array], str]) -> Count:
    blocks = samples.reshape(-1, FRAMES, samples.shape[1]).transpose(0, 2, 1)
    with open_machine(image, counting=True) as machine:
        heap = machine.call("peer_init", machine.put(bytes(_PEER_MEMORY)))
        into, out_of = machine.allocate(blocks[0].nbytes), machine.allocate(2 * FRAMES)
        costs, out = [], b""
        for index, block in enumerate(blocks):
            machine.write(into, block.tobytes())
            if index < len(blocks) - COUNTED // FRAMES:
                machine.call("peer_process", into, out_of)
            else:
                costs.append(machine.measure("peer_process", into, out_of))
            out += machine.read(out_of, 2 * FRAMES)
    ram_bytes = image.static_ram_bytes + heap + max(cost.stack_bytes for cost in costs)
    return _count(toolchain, costs, ram_bytes, image.flash_bytes, check(np.frombuffer(out, np.int16).astype(float)))


def _at_least(name: str, db: float, least: float) -> str:
    if db < least:
        raise SystemExit(f"a peer computes the wrong thing: {name} is {db:.1f} dB")
    return f"{name} {db:.0f} dB"


def _portable(design: Design, target: Target, samples: Array) -> Iterator[Count]:
    """Our own plain C, for a core that no peer is tuned for."""
    yield _ours(design, target, Toolchain(None, f"-D{design.name.upper()}_PORTABLE"), samples)


def _cmsis(design: Any, target: Target, samples: Array) -> Iterator[Count]:
    if target.architecture != "arm":
        return
    samples, latency = samples[-COUNTED:], design.latency + target_peers.cmsis_wait(design.bank)

    def check(out: Array) -> str:
        # Its stores truncate, which leaves an offset.
        error = 2 * out[latency:] - samples[:-latency, 0]
        return _at_least("reconstruction", ratio_db(samples[:-latency], error - error.mean()), 40)

    for toolchain in _toolchains(target, ("", "-O3")):
        for functions in product(target_peers.DECIMATORS, target_peers.SYNTHESIZERS):
            yield _peer(target_peers.cmsis_bank(design.bank, target, toolchain, *functions), toolchain, samples, check)


def _speex(design: Design, target: Target, samples: Array) -> Iterator[Count]:
    def check(out: Array) -> str:
        # The speech, which is half of the power, is meant to stay.
        return _at_least("power removed", ratio_db(samples[-COUNTED:, 0], out[-COUNTED:]), 1)

    tail = speex_tail(design)
    assert tail
    builds = [("fixed", toolchain) for toolchain in _toolchains(target, ("", "-O3"))]
    if target.name in _FLOAT_UNITS:
        gcc, zig = _FLOAT_UNITS[target.name]
        fastest = (
            Toolchain(target.gcc, f"{gcc} -O3 -ffast-math -fsingle-precision-constant"),
            Toolchain(None, f"{zig} -Xclang -O3 -ffast-math -Xclang -cl-single-precision-constant"),
        )
        builds += product(("float smallft", "float kiss"), fastest)
    for build, toolchain in builds:
        image = target_peers.speex_canceller(design.sample_rate, tail, target, toolchain, build)
        count = _peer(image, toolchain, samples, check)
        yield replace(count, compiler=f"{count.compiler}, {build}")


_PEERS = {"paper-bank": ("CMSIS-DSP", _cmsis), "anc": ("SpeexDSP", _speex)}
