"""The generated C as an engine on this machine, through cffi."""

from functools import cache
from typing import Any

import numpy as np
from cffi import FFI

from ..core.engine import Array
from ..designer.design import Design
from ..designer.weights import saved_size
from .library import Files, library, probe
from .probed import ProbedEngine
from .targets import Target
from .toolchain.compiler import ZIG, Toolchain, build_library

_INTERFACE = """
void NAME_init(void *state);
void NAME_process(void *state, const void *in, void *out, size_t frames);
int NAME_selftest(void *state);
size_t NAME_process_slots(void *state, const void *in, void *out, size_t frames);
size_t NAME_save(const void *state, void *data, size_t size);
int NAME_restore(void *state, const void *data, size_t size);
uint32_t NAME_probe_state_bytes(void);
void NAME_probe_read(const void *state, uint32_t first, uint32_t count, void *values);
void NAME_probe_write(void *state, uint32_t first, uint32_t count, const void *values);
void NAME_probe_control(void *state, uint32_t control, int32_t a, int32_t b);
void NAME_probe_telemetry(const void *state, void *values);
"""


class HostEngine(ProbedEngine):
    """The C for `target`, compiled for this machine. `sources` takes the place of the generated library."""

    def __init__(
        self, design: Design, target: Target, toolchain: Toolchain = ZIG, sources: Files | None = None
    ) -> None:
        super().__init__(design)
        self._ffi = _declare(design.name)
        path = build_library((sources or library(design, target)) | probe(design, target), toolchain)
        self._library = self._ffi.dlopen(str(path))
        self._state = self._ffi.new("int64_t[]", -(-self._function("probe_state_bytes")() // 8))
        self._c_process = self._function("process")
        self.reset()

    def reset(self) -> None:
        self._function("init")(self._state)

    def selftest(self) -> bool:
        """Whether `NAME_selftest` passes. It must be among the sources."""
        return not self._function("selftest")(self._state)

    def process_slots(self, frames: Array) -> tuple[Array, int]:
        """`NAME_process_slots` on [frames, slots]: its frames, and its result."""
        slots = self.design.slots
        assert slots
        out = np.full(len(frames) * slots.output_slots, -1, slots.dtype)
        buffers = map(self._ffi.from_buffer, (slots.stored(frames), out))
        clipped = self._function("process_slots")(self._state, *buffers, len(frames))
        return slots.loaded(out, slots.output_slots), int(clipped)

    def _function(self, name: str) -> Any:
        return getattr(self._library, f"{self.design.name}_{name}")

    def _process(self, samples: Array) -> Array:
        out = np.empty((len(samples), self.design.outputs), samples.dtype)
        self._c_process(self._state, self._ffi.from_buffer(samples), self._ffi.from_buffer(out), len(out))
        return out

    def _control(self, index: int, arguments: tuple[int, ...]) -> None:
        self._function("probe_control")(self._state, index, *(*arguments, 0, 0)[:2])

    def _save(self) -> bytes:
        data = bytearray(saved_size(self.design))
        self._function("save")(self._state, self._ffi.from_buffer(data), len(data))
        return bytes(data)

    def _call_restore(self, data: bytes) -> int:
        return int(self._function("restore")(self._state, self._ffi.from_buffer(data), len(data)))

    def _read(self, first: int, count: int) -> Array:
        values = np.empty(count, np.int64)
        self._function("probe_read")(self._state, first, count, self._ffi.from_buffer(values))
        return values

    def _write(self, first: int, values: Array) -> None:
        self._function("probe_write")(self._state, first, len(values), self._ffi.from_buffer(values))

    def _read_telemetry(self) -> Array:
        values = np.empty(len(self.design.telemetry()), np.int64)
        self._function("probe_telemetry")(self._state, self._ffi.from_buffer(values))
        return values


@cache
def _declare(name: str) -> Any:
    ffi = FFI()
    ffi.cdef(_INTERFACE.replace("NAME_", f"{name}_"))
    return ffi
