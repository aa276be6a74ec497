"""What is recorded of an instruction set, of a core, and of the board that stands in for that core."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...designer.banks.direct import DirectBank
from ..tables import Tables

KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True)
class Isa:
    """A set of kernels. Its name is that of its folder of templates."""

    name: str
    condition: str | None = None
    """The preprocessor's test that a compiler can build them, which defines NAME_USE_<name>. None for plain C."""
    header: str | None = None
    """Of its intrinsics."""
    direct_taps: Callable[[DirectBank, "Target"], Tables] | None = None
    """The direct bank's taps in the order that its filterbank.h.j2 reads them."""
    alignment: int | None = None
    """In bytes, of the tables and the pairs of words that its kernels load whole, if that is more than a word."""
    small_code: bool = True
    """Whether its compiler may be asked for small code."""


@dataclass(frozen=True)
class Encoding:
    """As much of the machine code as counting instructions takes."""

    decode: Callable[[bytes], Iterator[tuple[int, int | None]]]
    """Where each instruction starts, and where it leads if it is a direct call or jump, in bytes from the first."""
    step_bytes: Callable[[bytes], int] = lambda _: 2
    """Enough bytes to cover the start of every instruction that QEMU executes together with the first."""
    data_in_code: bool = False
    """Whether literals may lie between instructions, as the ELF file's mapping symbols then show."""


def signed_bits(code: int, *fields: tuple[int, int]) -> int:
    """The fields (highest bit, lowest bit) of an instruction, joined into a signed number."""
    value = width = 0
    for high, low in fields:
        size = high - low + 1
        value, width = value << size | code >> low & (1 << size) - 1, width + size
    return value - (value >> width - 1 << width)


@dataclass(frozen=True)
class Unicorn:
    """A core in the names of unicorn's constants."""

    architecture: str
    mode: str
    model: str
    arguments: tuple[str, ...]
    """The registers that take them."""
    link: str


@dataclass(frozen=True, kw_only=True)
class Memory:
    """Where an emulated image lies."""

    code_origin: int
    ram_origin: int
    code_bytes: int = 2 * MIB
    ram_bytes: int = 2 * MIB


@dataclass(frozen=True)
class Board(Memory):
    """What a linker script, a port and QEMU's command line need to know."""

    machine: str
    uart: Literal["nrf51", "cmsdk", "ns16550"]
    uart_base: int
    systick_mhz: int = 0  # RISC-V counts instructions itself
    program: str = "qemu-system-arm"
    options: tuple[str, ...] = ()

    @property
    def icount_shift(self) -> int:
        """An instruction takes 2^shift ns: on Arm, long enough for SysTick to resolve it."""
        return 7 if self.systick_mhz else 0

    @property
    def ticks_per_1000_instructions(self) -> int:
        return self.systick_mhz << self.icount_shift if self.systick_mhz else 1000

    @property
    def command(self) -> list[str]:
        """Starts the board, with no devices of the host. Semihosting lets the program exit with a status."""
        quiet = ["-display", "none", "-monitor", "none", "-nic", "none"]
        return [self.program, "-M", self.machine, *self.options, *quiet, "-semihosting"]


@dataclass(frozen=True)
class Target:
    """A core, the kernels that suit it, how each family of compilers selects it, and what emulates it."""

    name: str
    title: str
    isas: tuple[Isa, ...]
    """The sets of kernels that it runs besides the portable one, best first."""
    architecture: str
    zig_flags: tuple[str, ...] = ()
    """Empty for a core that zig cannot build for."""
    gcc_flags: tuple[str, ...] = ()
    gcc: str = "gcc"  # the usual name of its GNU compiler
    board: Board | None = None
    unicorn: Unicorn | None = None
    """Its emulator of choice, which needs no installing."""
    linux: tuple[str, ...] = ()
    """Failing that, a QEMU that runs its Linux programs, with templates/kernels/ARCHITECTURE/linux.c.j2.
    Failing that too, it runs on its board."""
    encoding: Encoding | None = None
    """None where instructions cannot be counted."""
    stand_in: str | None = None
    """The core that is emulated in its place, whose bits are the same and whose cost is not."""

    @property
    def memory(self) -> Memory:
        return self.board or Memory(code_origin=0x0100_0000, ram_origin=0x0200_0000)

    @property
    def kernels(self) -> str:
        """The name of its best set."""
        return self.isas[0].name if self.isas else "portable"
