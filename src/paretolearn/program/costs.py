"""What a program costs where it will run: its arrays' bytes, or flash, cycles and RAM."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from typing import Any, ClassVar, NamedTuple

import numpy as np

from paretolearn.devices import DEVICES, Device, Footprint
from paretolearn.pareto.costs import BYTES, CYCLES, FLASH, RAM, Cost
from paretolearn.program.kernels import Counts, Work
from paretolearn.program.lowering import lowered, plan
from paretolearn.program.ops.dense import BITS, kernels_on
from paretolearn.program.ops.firing import Firing
from paretolearn.program.ops.op import Op
from paretolearn.program.program import Program

# Kernels are measured on small inputs, so a large one would multiply any error in a loop's time.
_SPARE_CYCLES = 1.02
# The linker aligns each function and table, and a caller's own call differs a little from ours.
_SPARE_FLASH, _SPARE_RAM = 16, 8


class Total(NamedTuple):
    """`held` is the RAM that stays in use, and `stack` the most that any kernel adds to it."""

    flash: int
    held: int
    cycles: int
    stack: int


@dataclass(frozen=True)
class Prices:
    """What work takes on a `device`, as benchmarks/device_kernels.py has measured it.

    Without a device, only tables and working memory have a price.
    """

    device: Device | None

    def of(self, work: Work) -> tuple[float, float, float, int]:
        """Its flash, the RAM that it holds, its cycles and its stack. A search asks this often."""
        kernel, code, loops, flash, ram, frame = work
        if self.device is None:
            return flash, ram, 0, 0
        if (row := self.device.measured["kernels"].get(kernel)) is None:
            raise ValueError(f"The kernel {kernel} has not been measured on {self.device.name}.")
        if code:
            flash, ram = flash + _dot(row.get("flash"), code), ram + _dot(row.get("ram"), code)
        cycles = _SPARE_CYCLES * _dot(row.get("cycles"), loops)
        return flash, ram, cycles, row["stack"][frame] if frame else 0

    def total(self, pieces: Iterable[Work]) -> Total:
        *summed, stacks = zip((0, 0, 0, 0), *map(self.of, pieces), strict=True)
        # Rounded before they are raised, so that the order of the pieces does not matter.
        flash, held, cycles = (ceil(round(sum(each), 6)) for each in summed)
        return Total(flash, held, cycles, int(max(stacks)))


def footprint(program: Program, device: Device, *, is_trained: bool = True) -> Footprint:
    """The most that a prediction of an integer program takes.

    If it has a `firing` and its reader is `streaming`, that is ``NAME_detect`` over one hop. If it
    has one but takes whole windows, the flash is enough for either function.
    """
    if not program.firing:
        return _footprint(program, device, is_trained)
    if not program.firing.is_costed:
        return _footprint(program.without_firing, device, is_trained)
    detecting = _footprint(program.streamed, device, is_trained)
    if program.readers[0].streaming:  # type: ignore[attr-defined]
        return detecting
    predicting = _footprint(replace(program, firing=None), device, is_trained)
    return predicting._replace(flash=max(predicting.flash, detecting.flash))


def longest_call(program: Program, device: Device) -> int:
    """The most cycles of any one call of ``NAME_detect``."""
    program = program.streamed
    reader: Any = program.readers[0]
    longest = Prices(device).total(reader.longest_call.values()).cycles
    return footprint(program, device).cycles - _total_of(reader, device).cycles + longest


def _footprint(program: Program, device: Device, is_trained: bool) -> Footprint:
    calls = plan(program, device, is_trained=is_trained, fires=True)
    model = Prices(device).total(calls.work.values())
    flash, held, cycles, stack = model.flash + _SPARE_FLASH, 0, model.cycles, 0
    for own in [_total_of(op, device) for op in (*program.ops, program.firing) if op and op.work]:
        flash, held, cycles = flash + own.flash, held + own.held, cycles + own.cycles
        stack = max(stack, own.stack)
    # An op's own functions do not run while the model's buffers are on the stack.
    return Footprint(flash, held + max(stack, model.held + model.stack + _SPARE_RAM), cycles)


@lru_cache(maxsize=256)
def _total_of(op: Op, device: Device) -> Total:
    """A search costs many models behind each reader."""
    return Prices(device).total(op.work.values())


def _dot(prices: Counts | None, counts: Counts) -> Any:
    return sum([price * counts[n] for n, price in prices.items() if n in counts]) if prices else 0


@dataclass(frozen=True, eq=False)
class Platform:
    """Where a program will run. Without a device it stays in floats, and costs its arrays' bytes.

    A float program may be costed before it is trained, with `Quantised.empty` for its tensors.
    """

    costs: ClassVar[tuple[Cost, ...]] = (BYTES,)
    """What `of` counts. The first of them is the size on a front."""
    has_logarithm: ClassVar[bool] = True

    @property
    def kernels(self) -> tuple[str, ...]:
        """The ways to multiply by a matrix, from the smallest code to the quickest."""
        return ("",)

    def bits(self, kernel: str) -> tuple[int, ...]:
        """The widths of weights that a kernel takes."""
        return tuple(range(1, 9))

    def of(self, program: Program, kernel: str = "") -> tuple[int, ...]:
        """Its amount of each of `costs`. If it is not yet `built`, those are upper bounds."""
        return (program.n_bytes,)

    def built(self, program: Program, X: Any, kernel: str) -> Program:
        """The program in the form in which it will run. X has typical rows."""
        return program


@dataclass(frozen=True, eq=False)
class OnDevice(Platform):
    """`whole` says which columns of X hold whole numbers within int16.

    A program that has no firing of its own yet must leave room for `firing`.
    """

    device: Device
    whole: np.ndarray | None = None
    firing: Firing | None = None

    costs = (FLASH, CYCLES, RAM)
    has_logarithm = False

    @property
    def kernels(self) -> tuple[str, ...]:
        return kernels_on(self.device)

    def bits(self, kernel: str) -> tuple[int, ...]:
        return BITS[kernel]

    def of(self, program: Program, kernel: str = "") -> tuple[int, ...]:
        if not (is_trained := program.device is not None):
            program = self.built(program, None, kernel or self.kernels[0])
        if self.firing and not program.firing:
            program = replace(program, firing=self.firing)
        found = footprint(program, self.device, is_trained=is_trained)
        return found.flash, found.cycles, found.ram

    def built(self, program: Program, X: Any, kernel: str) -> Program:
        return lowered(program, self.device, X, kernel, self.whole)


def platform_named(device: str | None) -> Platform:
    """The platform on which to cost a program that is already built for `device`."""
    if device is None:
        return Platform()
    return OnDevice(DEVICES[device])
