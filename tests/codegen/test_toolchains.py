"""The library under the compilers and flags that users' projects bring."""

from functools import cache
from itertools import cycle, pairwise

import pytest
from programs import require

from barkforge.api import load
from barkforge.codegen.kernels import kernel_label
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.boards import BOARDS
from barkforge.codegen.toolchain.compiler import Toolchain
from barkforge.designer.spec.file import preset_names
from barkforge.hil.emulators.choice import open_machine
from barkforge.hil.emulators.engine import EmulatorEngine
from barkforge.hil.emulators.image import link
from barkforge.hil.emulators.machine import MachineFault
from barkforge.hil.emulators.qemu_machine import QemuMachine
from barkforge.hil.project import shipped_files

SPECS = {name: {"preset": name} for name in preset_names()} | {"long": {"preset": "aec", "anc": {"tail_ms": 256}}}
HIGH = {"preset": "paper-bank", "precision": {"profile": "high"}}
STRICT = "-Wall -Wextra -Wconversion -pedantic -Werror"
HARDENED = "-O2 -fstack-protector-all -fno-omit-frame-pointer"
ARM_HARDENED = {
    "gcc": "-mno-unaligned-access -mpure-code",
    # zig accepts those two and ignores them.
    "zig": "-Xclang -target-feature -Xclang +strict-align -Xclang -target-feature -Xclang +execute-only",
}
OTHERS = {
    "gcc": ["-O1 --coverage", "-O3 -flto", "-O0 -fno-omit-frame-pointer", "-Os -fstack-protector-strong", HARDENED],
    "zig": [HARDENED, "-Os", "-O0 -fno-omit-frame-pointer", "-O2 -flto"],
}
slow = pytest.mark.slow


def matrix():
    """Every spec hardened on the two cores with most assembly, and twice more as cores and flags take turns."""
    cores = cycle(BOARDS)
    flags = {compiler: cycle(sets) for compiler, sets in OTHERS.items()}
    for spec in SPECS:
        yield from ((spec, core, "gcc", HARDENED) for core in ("cortex-m4", "cortex-m55"))
        yield from ((spec, next(cores), compiler, next(flags[compiler])) for compiler in OTHERS)
    yield from (("anc", core, "gcc", HARDENED) for core in ("cortex-m0plus", "cortex-m3"))
    yield from (("aec", core, "gcc", "-O1 --coverage") for core in ("cortex-m4", "cortex-m55"))
    yield from (("aec", core, "gcc", HARDENED) for core in ("cortex-a53", "esp32"))
    yield from (("aec", core, "zig", "-Os") for core in ("cortex-a53", "hexagon"))
    yield from (("long", "cortex-m55", compiler, "-O2") for compiler in OTHERS)
    yield "high", "cortex-m55", "gcc", HARDENED


@cache
def sources_of(spec, core):
    design = load((HIGH if spec == "high" else SPECS[spec]) | {"name": "unit"})
    sources = shipped_files(design, TARGETS[core])
    return sources | kernel_label(design, TARGETS[core], sources)


def built(sources, core, compiler, flags, exports):
    target = TARGETS[core]
    require("qemu-system-arm", *target.linux[:1], *[target.gcc] * (compiler == "gcc"))
    return link(sources, target, exports, Toolchain(target.gcc if compiler == "gcc" else None, flags))


@slow
@pytest.mark.parametrize(("spec", "core", "compiler", "flags"), list(dict.fromkeys(matrix())))
def test_the_selftest_passes(spec, core, compiler, flags):
    arm = TARGETS[core].architecture == "arm"
    pure = arm and flags == HARDENED and (compiler, core) != ("zig", "cortex-m0plus")
    sources = sources_of(spec, core)
    flags = f"{flags} {ARM_HARDENED[compiler] if pure else ''} {STRICT}"
    image = built(sources, core, compiler, flags, ["unit_selftest", "unit_kernel_set"])
    # QEMU traps what -mno-unaligned-access rules out.
    with QemuMachine(image) if arm else open_machine(image) as machine:
        assert machine.call("unit_selftest", machine.allocate(1 << 20)) == 0
    if any(name.endswith(f"_{TARGETS[core].kernels}.h") for name in sources):
        assert image.string("unit_kernel_set") == TARGETS[core].kernels
    if pure:
        # Two bytes are padding, and the compiler's helpers come prebuilt.
        marks = pairwise(sorted(image.mapping))
        data = [image.locate(start) for start, end in marks if not image.mapping[start] and end - start > 2]
        assert not [place for place in data if not place.startswith("__")]


def test_the_sanitizer_is_on_only_where_the_flags_ask_for_it():
    source, core = {"f.c": "int f(int a) { return a + 1; }"}, TARGETS["cortex-m4"]
    with open_machine(link(source, core, ["f"], Toolchain(None, "-O0"))) as machine:
        assert machine.call("f", 0x7FFF_FFFF) == 0x8000_0000
    checking = Toolchain(None, "-fsanitize=undefined -fsanitize-trap=undefined")
    with open_machine(link(source, core, ["f"], checking)) as machine:
        assert machine.call("f", 1) == 2
        with pytest.raises(MachineFault):
            machine.call("f", 0x7FFF_FFFF)


def test_an_unaligned_load_is_trapped_where_the_flags_forbid_it():
    source = 'int f(int *at) { int word; __asm__("ldr %0, [%1]" : "=r"(word) : "r"(at)); return word; }'
    with QemuMachine(built({"f.c": source}, "cortex-m4", "gcc", "-mno-unaligned-access", ["f"])) as machine:
        address = machine.put(bytes(range(8)))
        assert machine.call("f", address) == 0x03020100
        with pytest.raises(MachineFault):
            machine.call("f", address + 2)


@pytest.mark.parametrize(
    ("core", "compiler", "flags", "kernels"),
    [
        ("cortex-m33", "zig", "", "dsp"),
        ("cortex-m33", "gcc", "-mcpu=cortex-m33+nodsp", "portable"),
        pytest.param("cortex-m4", "gcc", "-ffixed-r9 -DUNIT_NO_ASSEMBLY", "portable", marks=slow),
        pytest.param("cortex-m3", "zig", "-DUNIT_PORTABLE", "scalar", marks=slow),
    ],
)
def test_the_engine_names_the_kernels_that_are_in_the_image(core, compiler, flags, kernels):
    target = TARGETS[core]
    require(target.gcc)
    design = load({"preset": "paper-bank", "name": "unit"})
    with EmulatorEngine(design, target, Toolchain(target.gcc if compiler == "gcc" else None, flags)) as engine:
        assert engine.kernels == kernels
        assert ("synthesis_blocks" in engine.machine.image.symbols) == (kernels == "dsp")


@slow
@pytest.mark.parametrize(("compiler", "flags"), [("gcc", "-fPIC -msingle-pic-base"), ("zig", "-frwpi")])
def test_the_assembly_gives_way_to_a_static_base(compiler, flags):
    image = built(sources_of("anc", "cortex-m4"), "cortex-m4", compiler, flags, ["unit_process", "unit_kernel_set"])
    assert image.string("unit_kernel_set") == "portable"
