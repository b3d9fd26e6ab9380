"""Run a function in unicorn, and count its cycles block by block."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from paretolearn.export.emulation.timings import REFILL, TIMINGS, is_long
from paretolearn.program.devices import Device

_MEMORY = 2**26
_ROW, _OUT, _RETURN = _MEMORY // 2, _MEMORY * 3 // 4, 0x100
_STACK_TOP, _STACK_BYTES = _MEMORY - 8, 2**18
_PAINT = 0xA5
_CALL = 0xF000, 0xF800


def run_on_arm(
    device: Device, program: Path, entry: str, rows: np.ndarray, n_out: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The deepest stack, and each row's answer, cycles, outputs and instructions."""
    machine = _Machine(device, program, entry)
    answers, cycles, instructions, outputs = zip(
        *(machine.call(row, n_out) for row in rows), strict=True
    )
    return machine.deepest_stack(), *map(np.array, (answers, cycles, outputs, instructions))  # type: ignore[return-value]


class _Machine:
    def __init__(self, device: Device, program: Path, entry: str) -> None:
        import unicorn
        from elftools.elf.elffile import ELFFile

        self._names = unicorn.arm_const
        self._timing = TIMINGS[device.name]
        self._core = core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        core.ctl_set_cpu_model(self._names.UC_CPU_ARM_CORTEX_M4)  # it runs all of the M0's code
        core.mem_map(0, _MEMORY)
        core.mem_write(_STACK_TOP - _STACK_BYTES, bytes([_PAINT]) * _STACK_BYTES)
        with program.open("rb") as file:
            elf: Any = ELFFile(file)
            for segment in elf.iter_segments("PT_LOAD"):
                core.mem_write(segment["p_vaddr"], segment.data())
            symbols = elf.get_section_by_name(".symtab")
            self._entry = symbols.get_symbol_by_name(entry)[0]["st_value"]
        self._trace: list[int] = []
        self._blocks: dict[int, tuple[int, int, int]] = {}
        self._lowest = _STACK_TOP
        core.hook_add(unicorn.UC_HOOK_BLOCK, self._enter)

    def call(self, row: np.ndarray, n_out: int) -> tuple[int, int, int, np.ndarray]:
        core, names = self._core, self._names
        core.mem_write(_ROW, row.tobytes())
        for register, value in [
            (names.UC_ARM_REG_R0, _ROW),
            (names.UC_ARM_REG_R1, _OUT),
            (names.UC_ARM_REG_SP, _STACK_TOP),
            (names.UC_ARM_REG_LR, _RETURN | 1),
        ]:
            core.reg_write(register, value)
        self._trace.clear()
        core.emu_start(self._entry | 1, _RETURN)
        cycles, instructions = self._timing(*_CALL) + REFILL, 1
        for (start, following), times in Counter(pairwise([*self._trace, _RETURN])).items():
            end, own_cycles, own_instructions = self._blocks[start]
            cycles += times * (own_cycles + REFILL * (following != end))
            instructions += times * own_instructions
        answer = int(np.uint32(core.reg_read(names.UC_ARM_REG_R0)).view(np.int32))
        outputs = np.frombuffer(core.mem_read(_OUT, n_out + 1), np.uint8)[:n_out]
        return answer, cycles, instructions, outputs

    def deepest_stack(self) -> int:
        stack = self._core.mem_read(_STACK_TOP - _STACK_BYTES, _STACK_BYTES)
        return max(len(stack.lstrip(bytes([_PAINT]))), _STACK_TOP - self._lowest)

    def _enter(self, core: Any, address: int, size: int, _: None) -> None:
        self._trace.append(address)
        if address in self._blocks:
            return
        self._lowest = min(self._lowest, core.reg_read(self._names.UC_ARM_REG_SP))
        halves = iter(np.frombuffer(core.mem_read(address, size), "<u2").tolist())
        times = [self._timing(first, next(halves) if is_long(first) else 0) for first in halves]
        self._blocks[address] = address + size, sum(times), len(times)
