"""What each piece of work takes on a device, as benchmarks/sensors_kernels.py has measured it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import numpy as np

from paretolearn.program.windows.work import Work

# Loops are measured on short windows, so a long one would multiply any error in their time.
_SPARE_CYCLES = 1.03


@dataclass(frozen=True)
class Prices:
    """Of a device, with the stack of one form: for a whole window, or a stream.

    Attributes
    ----------
    flash, cycles : dict
        For each thing that a piece of work counts.
    held, scanning, filtering : int
        The RAM besides the buffers: while the model runs, in a scan, and in that of a filter.
    """

    flash: dict[str, float]
    cycles: dict[str, float] = field(default_factory=dict)
    held: int = 0
    scanning: int = 0
    filtering: int = 0

    def of(self, work: Work) -> tuple[float, float, float]:
        """Its flash, RAM and cycles."""
        flash, cycles = (
            sum(table.get(name, 0) * count for name, count in work.counts.items())
            for table in (self.flash, self.cycles)
        )
        return flash, work.ram, cycles * _SPARE_CYCLES

    def total(self, pieces: Iterable[Work]) -> list[int]:
        """The same whatever their order, since it is rounded before it is raised."""
        return np.ceil(np.sum([*map(self.of, pieces)], axis=0).round(6)).astype(int).tolist()


ARRAYS = Prices({"window scan": 12, "feature": 2, "stored tap": 1})
"""Without a device, the bytes of the tables alone."""


@cache
def prices_on(device: str | None, streaming: bool) -> Prices:
    if device is None:
        return ARRAYS
    measured = json.loads((files(__package__) / "measured" / f"{device}.json").read_bytes())
    stack = measured["stream" if streaming else "window"]
    return Prices(measured["flash"], measured["cycles"], **stack)
