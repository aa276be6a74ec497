"""The library inside users' projects: an IDE that compiles everything, Zephyr, ESP-IDF and Arduino."""

import json
import re
import subprocess
from pathlib import Path

import kconfiglib
import numpy as np
import pytest
from programs import require

from barkforge.api import generate, load, open_engine, profile, verify
from barkforge.core.errors import UserError

SPEC = {"preset": "bank", "name": "unit", "bank": {"bands": 3, "taps": 24, "attenuation_db": 30}}
EXAMPLES = {
    "zephyr": "samples/i2s/src/main.c",
    "esp-idf": "examples/i2s/main/main.c",
    "arduino": "examples/Blocks/Blocks.ino",
}
HEADERS = "zephyr/kernel zephyr/drivers/i2s freertos/FreeRTOS freertos/task sdkconfig driver/i2s_std driver/i2s_tdm"
# What each system's commands come to, with the optimisation that it has by default.
HOSTS = {
    "zephyr": """
        set(CONFIG_UNIT_AUDIO y)
        add_library(zephyr_interface INTERFACE)
        target_compile_options(zephyr_interface INTERFACE -Os)
        macro(zephyr_library_named name)
            add_library(${name} STATIC "")
            target_link_libraries(${name} PUBLIC zephyr_interface)
        endmacro()
        function(zephyr_include_directories)
            target_include_directories(zephyr_interface INTERFACE ${ARGN})
        endfunction()
        function(zephyr_library_sources)
            target_sources(unit_audio PRIVATE ${ARGN})
        endfunction()
    """,
    "esp-idf": """
        set(COMPONENT_NAME package)
        macro(idf_component_register)
            cmake_parse_arguments(own "" "" "SRCS;INCLUDE_DIRS;LDFRAGMENTS" ${ARGN})
            set(COMPONENT_LIB component)
            add_library(component STATIC ${own_SRCS})
            target_compile_options(component PRIVATE -Og)
            file(COPY ${own_LDFRAGMENTS} DESTINATION ${CMAKE_SOURCE_DIR})
        endmacro()
    """,
}


def run(folder, *command, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def test_an_ide_may_compile_every_file_and_search_every_folder(tmp_path):
    require("gcc")
    generate(SPEC, tmp_path / "out")
    (tmp_path / "own.c").write_text("""
        #include <stdio.h>
        #include <string.h>
        #include "unit.h"
        static unit_state state;
        int main(void) { return printf("%d %zu", unit_selftest(&state), strlen("own")) < 0; }
    """)
    folders = {f"-I{path.parent}" for path in tmp_path.rglob("*.h")}
    run(tmp_path, "gcc", "-std=c99", "-Wall", "-pedantic", "-Werror", *folders, *tmp_path.rglob("*.c"), "-o", "own")
    assert run(tmp_path, "./own") == b"0 3"


def example_output(kind, spec, frames, folder):
    """What the package's example gives for `frames`, over stand-ins for the system."""
    require("gcc", "g++")
    generate(spec, folder / "package", package=kind)
    for header in HEADERS.split():
        (folder / f"{header}.h").parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{header}.h").touch()
    library = folder / "package" / ("src" if kind == "arduino" else "")
    run(folder, "gcc", "-c", *library.glob("*.c"))
    system = [f"-D{kind.upper().replace('-', '_')}", "-include", Path(__file__).with_name("stand_ins.h")]
    example = ["-xc++" if kind == "arduino" else "-xc", f"package/{EXAMPLES[kind]}", "-xnone"]
    run(
        folder,
        "g++",
        "-Wall",
        "-Werror",
        "-I.",
        f"-I{library}",
        *system,
        *example,
        *folder.glob("*.o"),
        "-o",
        "example",
    )
    out = np.frombuffer(run(folder, "./example", input=frames.tobytes()), frames.dtype)
    return out[-frames.size :].reshape(frames.shape)  # Zephyr's plays silence first


@pytest.mark.parametrize(
    ("kind", "io"),
    [("zephyr", {"output_slots": 2}), ("esp-idf", {"layout": "planar"})],
    ids=["narrower output", "planar"],
)
def test_the_example_takes_the_slots_that_io_names(kind, io, tmp_path):
    spec = SPEC | {"io": {"slot_bits": 32, "slots": 4, "inputs": [2], "gain_shift": 1, "outputs": [1]} | io}
    frames = np.random.default_rng(0).integers(-9000, 9000, (512, 4), np.int32)
    wanted = np.zeros_like(frames)
    wanted[:, 1:2] = open_engine(SPEC, "sim").process(2 * frames[:, 2:3])
    assert np.array_equal(example_output(kind, spec, frames << 16, tmp_path), wanted << 16)


@pytest.mark.parametrize("kind", ["esp-idf", "arduino"])
def test_the_example_processes_the_first_slot(kind, tmp_path):
    frames = np.random.default_rng(0).integers(-9000, 9000, (512, 2), np.int16)
    wanted = open_engine(SPEC, "sim").process(frames[:, :1])
    assert np.array_equal(example_output(kind, SPEC, frames, tmp_path), np.hstack([wanted, wanted]))


@pytest.mark.parametrize("kind", HOSTS)
def test_the_build_file_optimises_and_the_configuration_states_the_stack(kind, tmp_path):
    require("cmake", "make", "cc")
    generate(SPEC, tmp_path / "package", package=kind)
    top = f"cmake_minimum_required(VERSION 3.20)\nproject(own C)\n{HOSTS[kind]}\nadd_subdirectory(package)"
    (tmp_path / "CMakeLists.txt").write_text(top)
    run(tmp_path, "cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=1")
    entries = json.loads((tmp_path / "build/compile_commands.json").read_text())
    assert {Path(entry["file"]) for entry in entries} == set((tmp_path / "package").glob("*.c"))
    assert {re.findall(r"(?<= )-O\w", entry["command"])[-1] for entry in entries} == {"-O2"}
    config = kconfiglib.Kconfig(str(tmp_path / "package/Kconfig"))
    if kind == "zephyr":
        config.syms["UNIT_AUDIO"].set_value("y")
    else:
        fragment = (tmp_path / "linker.lf").read_text()
        assert "archive: libpackage.a" in fragment and config.syms[re.search(r"if (\w+)", fragment)[1]].nodes
    assert int(config.syms["UNIT_AUDIO_STACK_SIZE"].str_value) > profile(SPEC).stack_bytes
    assert not config.warnings


@pytest.mark.slow
def test_arduino_builds_the_example(tmp_path):
    require("arduino-builder", "avr-gcc")
    generate(SPEC | {"budget": {"frames": 16}}, tmp_path / "libraries/unit", "portable", package="arduino")
    (tmp_path / "build").mkdir()
    folders = [
        "-hardware",
        "/usr/share/arduino/hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    own = ["-libraries", "libraries", "-build-path", tmp_path / "build", f"libraries/unit/{EXAMPLES['arduino']}"]
    # Debian's core needs this macro of a later compiler.
    board = ["-fqbn", "arduino:avr:mega:cpu=atmega2560", "-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=9"]
    assert b"Sketch uses" in run(tmp_path, "arduino-builder", "-compile", *folders, *board, *own)
    assert json.loads((tmp_path / "libraries/unit/library.json").read_text())["name"] == "unit"


@pytest.mark.slow
def test_a_package_takes_the_place_of_the_plain_folder_and_keeps_its_sources_exact(tmp_path):
    generate(SPEC, tmp_path)
    generate(SPEC, tmp_path, package="arduino")
    assert {path.parent.name for path in tmp_path.rglob("*.c")} == {"src"}
    assert generate(SPEC, tmp_path, check=True, package="arduino").passed
    assert verify(SPEC, code=tmp_path, jobs=1).files.differing == []
    (tmp_path / "src/unit.c").write_text("edited")
    assert not generate(SPEC, tmp_path, check=True, package="arduino").passed
    assert load(tmp_path / "unit.design.json").hash == load(SPEC).hash
    with pytest.raises(UserError, match="zephyr, esp-idf, arduino"):
        generate(SPEC, tmp_path, package="mbed")
