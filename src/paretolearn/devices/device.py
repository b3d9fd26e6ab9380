"""A kind of processor, the chips that have it, and what running code on it gives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

KB = 1024
MB = 1024 * KB


class Footprint(NamedTuple):
    """Bytes of linked flash, bytes of static data and stack, and the slowest row's cycles."""

    flash: int
    ram: int
    cycles: int

    def __str__(self) -> str:
        return f"{self.flash:,} bytes of flash, {self.ram:,} of RAM and {self.cycles:,} cycles"


class Chip(NamedTuple):
    """A microcontroller that users name, with its usual clock and its bytes of memory.

    `aliases` are shorter names for it, and the boards that carry it.
    """

    name: str
    mhz: float
    flash: int
    ram: int
    aliases: tuple[str, ...] = ()

    @property
    def capacity(self) -> tuple[int, int]:
        """The flash and RAM that a model gets by default. The rest is for the user's own code."""
        return self.flash * 7 // 8, self.ram * 3 // 4


class Build(NamedTuple):
    """Compiled `objects`, and the `program` that links them to a ``main`` that calls `entry`.

    Unless it is `timed`, an emulator may save time, and leave its cycles and stack at 0.
    """

    objects: Sequence[Path]
    program: Path
    entry: str
    flash: int
    answer_type: str = "int"
    timed: bool = True


class Runs(NamedTuple):
    """The deepest stack of any row, and then each row's results. See `Emulated` for those."""

    stack: int
    answers: np.ndarray
    cycles: np.ndarray
    outputs: np.ndarray
    instructions: np.ndarray | None = None


class Emulator(ABC):
    """A way to run a device's code and count its cycles. It needs `programs` on the PATH."""

    programs: tuple[str, ...] = ()

    @abstractmethod
    def run(
        self, device: "Device", build: Build, rows: np.ndarray, n_out: int, rows_in_flash: bool
    ) -> Runs:
        """Call the build's entry on each of `rows`, which are bytes. See `emulate`."""


@dataclass(frozen=True, eq=False)
class Device:
    """A kind of processor that models are compiled and costed for.

    Attributes
    ----------
    name : str
        Programs store it, and its table of prices is prices/`name`.json.
    title : str
    mhz : float
        The clock at which times are shown.
    compiler : str
    flags : tuple of str
        Those that select the processor and its C library.
    emulator : Emulator
    word_bits : int
        The width of its registers.
    has_multiplier : bool
    capacity : tuple of int, or None
        The flash and RAM that a model may take unless the user sets limits.
    aliases : tuple of str
        Other names for it.
    chips : tuple of Chip
        The usual ones that have this processor.
    chip : Chip or None
        The one that the user named, if any. No model may exceed its memory.
    roomier : Device or None
        If the emulated chip has little RAM: one with more, which runs the same code.
    """

    name: str
    title: str
    mhz: float
    compiler: str
    flags: tuple[str, ...]
    emulator: Emulator
    word_bits: int = 32
    has_multiplier: bool = True
    capacity: tuple[int, int] | None = None
    aliases: tuple[str, ...] = ()
    chips: tuple[Chip, ...] = ()
    chip: Chip | None = None
    roomier: "Device | None" = None

    @property
    def hertz(self) -> int:
        return round(self.mhz * 1e6)

    def limits(self, flash: int | None, ram: int | None) -> tuple[int | None, int | None]:
        """The limits that hold for a model, given the user's own. None is no limit."""
        if self.capacity:
            flash, ram = flash or self.capacity[0], ram or self.capacity[1]
        if self.chip and flash and ram:
            flash, ram = min(flash, self.chip.flash), min(ram, self.chip.ram)
        return flash, ram

    def with_room_for(self, n_bytes: int) -> "Device":
        """The one on which to emulate a program that needs so much RAM."""
        is_small = self.capacity is not None and n_bytes > self.capacity[1]
        return self.roomier if is_small and self.roomier else self

    @property
    def prices_path(self) -> Path:
        return Path(__file__).parent / "prices" / f"{self.name}.json"

    @cached_property
    def measured(self) -> dict[str, Any]:
        """The table of prices, which benchmarks/device_kernels.py generates."""
        return json.loads(self.prices_path.read_bytes())
