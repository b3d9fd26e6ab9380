"""Run a function of Arm or RISC-V code in unicorn, and count its cycles block by block.

Memory has no wait states. The processor's own file says what each instruction takes.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from paretolearn.devices.device import Build, Device, Emulator, Runs

REFILL = 2
"""The cycles that any instruction takes on top if it changes the program counter."""

_REGION = 2**24
_RETURN, _ROW, _OUT, _STACK_TOP = 0x100, 2 * _REGION, 3 * _REGION, 4 * _REGION - 16
_STACK_BYTES = 2**18
_PAINT = b"\xa5"


class _Registers(NamedTuple):
    """As unicorn numbers them. The first argument's also takes the answer."""

    first_argument: int
    second_argument: int
    stack_pointer: int
    return_address: int


@dataclass(frozen=True)
class Core(Emulator):
    """An instruction set. `cycles` takes an instruction's two halfwords, or its only one and 0."""

    cycles: Callable[[int, int], int]

    call: ClassVar[tuple[int, int]]
    """An instruction that calls a function."""
    mode: ClassVar[int] = 0
    """What is added to the address of code to jump to it."""

    @staticmethod
    @abstractmethod
    def is_long(first: int) -> bool:
        """Whether the instruction that starts with this halfword has a second one."""

    @abstractmethod
    def start(self, unicorn: Any, symbols: Mapping[str, int]) -> tuple[Any, _Registers]:
        """A machine that is ready for a program with these symbols."""

    def run(
        self, device: Device, build: Build, rows: np.ndarray, n_out: int, rows_in_flash: bool
    ) -> Runs:
        machine = _Machine(self, build)
        results = [machine.call(row, n_out) for row in rows]
        return Runs(machine.deepest_stack(), *map(np.array, zip(*results, strict=True)))


class Thumb(Core):
    call, mode = (0xF000, 0xF800), 1

    @staticmethod
    def is_long(first: int) -> bool:
        return first >= 0xE800

    @staticmethod
    def n_transfers(code: int) -> int:
        """How many registers an instruction of one halfword loads or stores."""
        if code >> 12 == 0xC:  # LDM, STM
            return (code & 0xFF).bit_count()
        if code & 0xF600 == 0xB400:  # PUSH, POP
            return (code & 0x1FF).bit_count()
        return int(0x4800 <= code < 0xA000)

    def start(self, unicorn: Any, symbols: Mapping[str, int]) -> tuple[Any, _Registers]:
        names, machine = unicorn.arm_const, unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        machine.ctl_set_cpu_model(names.UC_CPU_ARM_CORTEX_M4)  # it runs all of the M0's code
        registers = (getattr(names, f"UC_ARM_REG_{name}") for name in ("R0", "R1", "SP", "LR"))
        return machine, _Registers(*registers)


class RiscV(Core):
    call = 0x00EF, 0

    PICOLIBC = (
        "--specs=picolibc.specs",
        f"-Wl,--defsym=__flash_size={_REGION},--defsym=__ram_size={_REGION}",
    )
    """Flags for that C library, whose linker script would otherwise allow only 64 KB of flash."""

    @staticmethod
    def is_long(first: int) -> bool:
        return first & 3 == 3

    @staticmethod
    def is_transfer(first: int) -> bool:
        """Whether the instruction is a load or a store."""
        if RiscV.is_long(first):
            return first & 0x7F in (0x03, 0x23)
        return first & 0x6001 == 0x4000  # C.LW, C.SW, C.LWSP, C.SWSP

    def start(self, unicorn: Any, symbols: Mapping[str, int]) -> tuple[Any, _Registers]:
        names = unicorn.riscv_const
        machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        machine.reg_write(names.UC_RISCV_REG_GP, symbols["__global_pointer$"])
        registers = (getattr(names, f"UC_RISCV_REG_{name}") for name in ("A0", "A1", "SP", "RA"))
        return machine, _Registers(*registers)


class _Machine:
    def __init__(self, core: Core, build: Build) -> None:
        import unicorn
        from elftools.elf.elffile import ELFFile

        with build.program.open("rb") as file:
            elf: Any = ELFFile(file)
            segments = [(each["p_vaddr"], each.data()) for each in elf.iter_segments("PT_LOAD")]
            table = elf.get_section_by_name(".symtab")
            symbols = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}
        self._core, self._entry = core, symbols[build.entry]
        self._unicorn, self._registers = core.start(unicorn, symbols)
        segments.append((_STACK_TOP - _STACK_BYTES, _PAINT * _STACK_BYTES))
        for region in {at // _REGION for at in (_RETURN, _ROW, _OUT, *(at for at, _ in segments))}:
            self._unicorn.mem_map(region * _REGION, _REGION)
        for address, content in segments:
            self._unicorn.mem_write(address, content)
        self._trace: list[int] = []
        self._blocks: dict[int, tuple[int, int, int]] = {}
        self._lowest = _STACK_TOP
        if build.timed:
            self._unicorn.hook_add(unicorn.UC_HOOK_BLOCK, self._enter)

    def call(self, row: np.ndarray, n_out: int) -> tuple[int, int, np.ndarray, int]:
        """Its answer, cycles, outputs and instructions."""
        machine, core = self._unicorn, self._core
        machine.mem_write(_ROW, row.tobytes())
        values = _ROW, _OUT, _STACK_TOP, _RETURN | core.mode
        for register, value in zip(self._registers, values, strict=True):
            machine.reg_write(register, value)
        self._trace.clear()
        machine.emu_start(self._entry | core.mode, _RETURN)
        cycles, instructions = core.cycles(*core.call) + REFILL, 1
        for (start, following), times in Counter(pairwise([*self._trace, _RETURN])).items():
            end, own_cycles, own_instructions = self._blocks[start]
            cycles += times * (own_cycles + REFILL * (following != end))
            instructions += times * own_instructions
        answer = int(np.uint32(machine.reg_read(self._registers.first_argument)).view(np.int32))
        outputs = np.frombuffer(machine.mem_read(_OUT, n_out + 1), np.uint8)[:n_out]
        return answer, cycles, outputs, instructions

    def deepest_stack(self) -> int:
        stack = self._unicorn.mem_read(_STACK_TOP - _STACK_BYTES, _STACK_BYTES)
        return max(len(stack.lstrip(_PAINT)), _STACK_TOP - self._lowest)

    def _enter(self, machine: Any, address: int, size: int, _: None) -> None:
        if address == _RETURN:
            return
        self._trace.append(address)
        if address in self._blocks:
            return
        self._lowest = min(self._lowest, machine.reg_read(self._registers.stack_pointer))
        halves, core = (
            iter(np.frombuffer(machine.mem_read(address, size), "<u2").tolist()),
            self._core,
        )
        times = [core.cycles(first, next(halves) if core.is_long(first) else 0) for first in halves]
        self._blocks[address] = address + size, sum(times), len(times)
