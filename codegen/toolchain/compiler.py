"""Compile C sources into a host library or a bare-metal image, cached by content."""

import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ...core.cache import cache_dir, digest
from ...core.errors import UserError
from ..targets import Target

_ZIG = (sys.executable, "-m", "ziglang", "cc")
_WITHOUT_ROUTINES = ("-rtlib=none", "-Wl,-z,defs")
_NO_SANITIZER = "-fno-sanitize=undefined"
"""zig turns it on unasked at -O0. After `=all`, it would also ignore a user's -fsanitize=undefined."""
_LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


@dataclass(frozen=True)
class Toolchain:
    """A C compiler with gcc's options, and flags that override ours. None is the ziglang wheel."""

    cc: str | None = None
    cflags: str = ""

    @property
    def command(self) -> tuple[str, ...]:
        return _ZIG if self.cc is None else (self.cc,)

    def building(self, target: Target) -> "Toolchain":
        """With the target's GNU compiler in place of zig where zig has no such core."""
        return self if self.cc or target.zig_flags else Toolchain(target.gcc, self.cflags)

    @property
    def flags(self) -> list[str]:
        try:
            return shlex.split(self.cflags, posix=os.name == "posix")
        except ValueError as error:
            raise UserError(f"cannot read --cflags {self.cflags!r}: {error}") from error

    @property
    def description(self) -> str:
        """The compiler's name, version and extra flags, for reports."""
        name = f"zig cc {version('ziglang')}" if self.cc is None else _banner(self.cc)
        return f"{name} {self.cflags}".strip()


ZIG = Toolchain()


def build_library(sources: Mapping[str, str], toolchain: Toolchain = ZIG) -> Path:
    """Build every .c among `sources` (file name -> text) into a shared library for this CPU."""
    # zig tunes for the host unasked.
    tuning = _NO_SANITIZER if toolchain.cc is None else "-march=native"
    flags = ["-std=c99", "-O2", "-shared", "-fPIC", tuning]
    # Machines with different CPUs may share a home folder.
    return _build(sources, toolchain, flags, [], _LIBRARY_SUFFIX, salt=platform.node())


def build_image(
    sources: Mapping[str, str],
    target: Target,
    toolchain: Toolchain = ZIG,
    *,
    include_dirs: Sequence[Path] = (),
    defines: Sequence[str] = (),
) -> Path:
    """Link every .c among `sources` into an ELF file for `target`, with no C library.

    The one .ld among `sources` lays the image out, and what it does not reach is dropped.
    `defines` are NAME or NAME=VALUE.
    """
    toolchain = toolchain.building(target)
    if toolchain.cc is None:
        # Without -fhosted, a four-byte memcpy is a call instead of a load.
        flags = [*target.zig_flags, "-fhosted", _NO_SANITIZER]
        libraries = []
    else:
        flags = [*target.gcc_flags, "-ffreestanding", "-fbuiltin", "-nostdlib"]
        libraries = ["-lgcc"]
    flags += ["-std=c99", "-O2", "-g", "-gdwarf-4", "-fomit-frame-pointer", "-fno-stack-protector"]
    flags += ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
    flags += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    flags += [f"-I{folder.resolve()}" for folder in include_dirs]
    flags += [f"-D{define}" for define in defines]
    included = sorted(path for folder in include_dirs for path in folder.rglob("*.[ch]"))
    stamps = [(str(path), path.stat().st_mtime_ns) for path in included]
    return _build(sources, toolchain, flags, libraries, ".elf", salt=repr(stamps))


def _build(
    sources: Mapping[str, str],
    toolchain: Toolchain,
    flags: Sequence[str],
    libraries: Sequence[str],
    suffix: str,
    salt: str,
) -> Path:
    recipe = (sorted(sources.items()), toolchain.description, flags, libraries, salt)
    result = cache_dir("builds") / f"{digest([repr(recipe)])}{suffix}"
    if result.exists():
        return result
    with tempfile.TemporaryDirectory(dir=result.parent) as scratch:
        paths = {Path(scratch, name): text for name, text in sorted(sources.items())}
        for path, text in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        output = Path(scratch, result.name)
        command = [*toolchain.command, *flags, "-o", str(output)]
        command += sorted({f"-I{path.parent}" for path in paths if path.suffix == ".h"})
        command += [f"-T{path}" for path in paths if path.suffix == ".ld"]
        command += [str(path) for path in paths if path.suffix == ".c"]
        command += [*toolchain.flags, *libraries]
        # zig takes seconds to build its arithmetic routines for a new core, and most code calls none. Where the link
        # fails for lack of them, the second one finds the objects in zig's cache.
        done = _run([*command, *_WITHOUT_ROUTINES] if toolchain.cc is None else command)
        if done.returncode and toolchain.cc is None:
            done = _run(command)
        if done.returncode:
            log = done.stderr.replace(scratch + os.sep, "")
            raise _failure(toolchain, log, result.with_suffix(".log"))
        # Another process may have built and loaded it meanwhile, and Windows locks loaded files.
        if not result.exists():
            output.replace(result)
    return result


def _failure(toolchain: Toolchain, log: str, log_file: Path) -> UserError:
    log_file.write_text(log, encoding="utf-8")
    lines = log.splitlines() or ["no message"]
    causes = (line for line in lines if "error" in line.lower() or "undefined" in line)
    first = next(causes, lines[0]).strip()
    return UserError(f"{toolchain.cc or 'zig cc'} failed: {first} (all of it is in {log_file})")


@cache
def _banner(cc: str) -> str:
    return _run([cc, "--version"]).stdout.partition("\n")[0] or cc


def _run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UserError(
            f"cannot run the compiler {command[0]!r} ({error.strerror}): "
            "install it, or leave out --cc to use the built-in one"
        ) from error
