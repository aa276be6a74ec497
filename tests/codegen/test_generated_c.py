"""What the generated C promises: strict C99, no undefined behaviour, and nothing but its own prefix."""

import re
import subprocess
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from jinja2 import Template
from programs import require

from barkforge.api import load, open_engine
from barkforge.codegen.library import library, probe
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.compiler import Toolchain
from barkforge.designer.spec.file import preset_names
from barkforge.hil.project import shipped_files
from barkforge.validation.scenes.stress import stress_signal

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CHUNKS = (0, 1, 7, 160, 128, 3, 511, 16)
MAIN = ("bank", "anc", "bss", "wavelet-ica")
VARIANTS = {
    "standard": {},
    "high": {"precision": {"profile": "high"}},
    "narrow": {"sample_rate": 8000, "precision": {"tap_bits": 11, "subband_bits": 13, "weight_bits": 26}},
}
slow = pytest.mark.slow


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return sorted(name for name in files if name.endswith(".c"))


def command(folder, *arguments, data=None):
    done = subprocess.run(arguments, cwd=folder, input=data, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.mark.parametrize(
    ("preset", "variant", "target", "flags"),
    [
        ("paper-bank", "standard", "cortex-m4", "-march=native"),
        *(pytest.param(preset, "standard", "cortex-m4", "-march=native", marks=slow) for preset in MAIN),
        *(pytest.param(preset, "standard", "rv32imc", "-O1", marks=slow) for preset in MAIN),
        *(
            pytest.param(preset, variant, "portable", "-O1", marks=slow)
            for preset in preset_names()
            for variant in VARIANTS
        ),
    ],
)
def test_clean_under_the_sanitizers(tmp_path, preset, variant, target, flags):
    require("gcc")
    design, core = load({"preset": preset} | VARIANTS[variant]), TARGETS[target]
    sim = open_engine(design, "sim")
    samples = np.tile(stress_signal(design), (2, 1)).astype(sim.sample_dtype)
    ends = np.cumsum(np.resize(CHUNKS, len(samples)))
    blocks = np.split(samples, ends[ends < len(samples)])
    spacing, names = len(blocks) // (len(design.exercise()) + 1), [control.name for control in design.controls()]
    controls = [(names.index(call.control), *call.arguments, 0, 0)[:3] for call in design.exercise()]
    template = Template(Path(__file__).with_name("stream.c.j2").read_text(encoding="utf-8"), keep_trailing_newline=True)
    main = template.render(
        name=design.name, NAME=design.name.upper(), chunks=CHUNKS, controls=controls, spacing=spacing
    )
    sources = written(tmp_path, shipped_files(design, core) | probe(design, core) | {"main.c": main})
    command(tmp_path, "gcc", "-std=c99", "-O1", flags, *STRICT, *SANITIZERS, *sources, "-o", "stream")

    calls, expected = dict(zip(range(spacing, len(blocks), spacing), design.exercise(), strict=False)), []
    for number, block in enumerate(blocks):
        if number in calls:
            sim.control(calls[number].control, *calls[number].arguments)
        expected.append(sim.process(block))
    assert command(tmp_path, tmp_path / "stream", data=samples.tobytes()) == np.concatenate(expected).tobytes()


@slow
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55", "rv32imc"])
@pytest.mark.parametrize("preset", ["aec", "bss", "wavelet-ica", "paper-bank"])
def test_no_warnings_no_state_and_no_foreign_symbols_on_any_core(tmp_path, preset, target):
    design, core = load({"preset": preset, "name": "own"}), TARGETS[target]
    require(core.gcc, "nm")
    sources = written(tmp_path, shipped_files(design, core))
    common = ["-std=c99", "-Os", *STRICT, "-Wvla", "-Wshadow", "-Wundef", "-ffreestanding", "-c"]
    for source in sources:
        command(tmp_path, *Toolchain().command, *core.zig_flags, *common, source, "-o", "clang.obj")
    command(tmp_path, core.gcc, *core.gcc_flags, *common, *sources)
    listing = command(tmp_path, "nm", "-P", *tmp_path.glob("*.o")).decode()
    symbols = re.findall(r"^([\w.]+) (\w)", listing, re.MULTILINE)
    assert ("own_process", "T") in symbols
    helpers = r"mem(cpy|move|set)|__aeabi_(u?[il](div|divmod|mul|asr|lsl|lsr))|__gnu_thumb1\w+|__[a-z]+[sd]i[23]"
    for symbol, kind in symbols:
        assert kind.upper() in "TRUN", f"{symbol} is mutable"
        assert kind.islower() or re.fullmatch(rf"own_\w+|{helpers}", symbol), symbol


@slow
@pytest.mark.parametrize("preset", preset_names())
def test_no_floats_and_no_8_bit_types(preset):
    for target in ("cortex-m0plus", "cortex-m4", "cortex-m55"):
        for name, text in library(load(preset), TARGETS[target]).items():
            code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
            assert not re.search(r"\b(float|double|u?int8_t|malloc)\b", code), name
            assert "ship it freely" in text[:600], name


def test_two_designs_link_into_one_cpp_program_with_tables_in_a_section(tmp_path):
    require("gcc", "g++")
    designs = [load({"preset": "bank", "name": name, "bank": {"taps": taps}}) for name, taps in (("a", 64), ("b", 96))]
    sources = [name for design in designs for name in written(tmp_path, shipped_files(design, TARGETS["cortex-m4"]))]
    main = """#include "a.h"
        #include "b.h"
        int main() {
            static a_state a; static b_state b; a_sample x[200] = {9999}, y[200] = {9999}; a_subbands block;
            a_init(&a); b_init(&b); b_process(&b, y, y, 200);
            for (int at = 0; at < 200; at += 100) {
                a_analyze(&a, x + at, 100, &block); a_synthesize(&a, &block, x + at);
            }
            return !(x[A_LATENCY] > 9900 && y[B_LATENCY] > 9900 && A_LATENCY != B_LATENCY
                     && a_bands[11].high_hz == 8000);
        }"""
    written(tmp_path, {"main.cpp": main})
    placed = [f'-DA_FAST_{kind}=__attribute__((section(".fast_{kind}")))' for kind in ("CODE", "DATA")]
    command(tmp_path, "gcc", "-std=c99", *placed, "-c", *sources)
    command(tmp_path, "g++", *STRICT, "main.cpp", *tmp_path.glob("*.o"), "-o", "both")
    command(tmp_path, tmp_path / "both")
    assert b".fast_DATA" in (tmp_path / "a_filterbank.o").read_bytes()


def bare_code(spec, target):
    files = shipped_files(load(spec), TARGETS[target])
    return re.sub(r'/\*.*?\*/|"[^"\n]*"', "", "\n".join(files.values()), flags=re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_names())
def test_no_name_can_collide_with_the_librarys_own_identifiers(preset):
    """A name collides if, put before one of the library's suffixes, it spells one of its unprefixed identifiers,
    and that identifier keeps its spelling in a library of that name."""
    for target, variant in zip(
        ("cortex-m0plus", "cortex-m4", "cortex-m55", "portable"), cycle(["standard"] * 3 + ["high"]), strict=False
    ):
        spec = {"preset": preset} | VARIANTS[variant]
        code = bare_code(spec | {"name": "qq"}, target)
        suffixes = set(re.findall(r"\b(?:qq|QQ)(_\w+)", code))
        declared = r"^#define (\w+)|^(?:static|typedef|\w+_FAST_CODE)[^=;(\n]*?(\w+)[(\[;]|^\} (\w+);"
        own = {
            name for found in re.findall(declared, code, re.MULTILINE) for name in found if name[:3].lower() != "qq_"
        }
        for name, suffix in ((name, suffix) for name in own for suffix in suffixes if name.endswith(suffix)):
            named = bare_code(spec | {"name": name.removesuffix(suffix).lower()}, target)
            assert len(re.findall(rf"\b{name}\b", named)) == len(re.findall(rf"\b(?:qq|QQ){suffix}\b", code)), name
