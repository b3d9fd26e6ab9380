"""What a program costs where it will run: its arrays' bytes, or flash, cycles and RAM."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from paretolearn.pareto.costs import BYTES, CYCLES, FLASH, RAM, Cost
from paretolearn.program.devices import DEVICES, Device
from paretolearn.program.program import Program


@dataclass(frozen=True, eq=False)
class Platform:
    """Anywhere: a program stays in floats, and costs the bytes of its arrays.

    A float program may be costed before it is trained, with `Quantised.empty` for its tensors.
    """

    costs: ClassVar[tuple[Cost, ...]] = (BYTES,)
    """The first is a front's size."""
    has_logarithm: ClassVar[bool] = True

    @property
    def kernels(self) -> tuple[str, ...]:
        """The ways to multiply by a matrix, from the smallest code to the quickest."""
        return ("",)

    def bits(self, kernel: str) -> tuple[int, ...]:
        """The widths of weights that a kernel takes."""
        return tuple(range(1, 9))

    def of(self, program: Program, kernel: str = "") -> tuple[int, ...]:
        """Each of `costs`. For a program that is not yet `built`, at most that."""
        return (program.n_bytes,)

    def built(self, program: Program, X: Any, kernel: str) -> Program:
        """As it will run. X has typical rows."""
        return program


@dataclass(frozen=True, eq=False)
class OnDevice(Platform):
    """`whole` says which columns of X hold whole numbers within int16."""

    device: Device
    whole: np.ndarray | None = None

    costs = (FLASH, CYCLES, RAM)
    has_logarithm = False

    @property
    def kernels(self) -> tuple[str, ...]:
        return self.device.kernels

    def bits(self, kernel: str) -> tuple[int, ...]:
        return self.device.bits(kernel)

    def of(self, program: Program, kernel: str = "") -> tuple[int, ...]:
        found = self.device.measure(program, kernel or self.kernels[0], whole=self.whole)
        return found.flash, found.cycles, found.ram

    def built(self, program: Program, X: Any, kernel: str) -> Program:
        return self.device.compile(program, X, kernel, whole=self.whole)


def platform_named(device: str | None) -> Platform:
    """Enough to cost a program that is already built."""
    if device is None:
        return Platform()
    return OnDevice(DEVICES[device])
