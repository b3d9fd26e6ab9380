"""What a run's points take on the chip that it was fitted for."""

from math import ceil
from typing import Any

import numpy as np

from paretolearn.devices import Device, device_named
from paretolearn.estimators.run import Run
from paretolearn.pareto.costs import CYCLES, FLASH, RAM
from paretolearn.pareto.front import Front, cycles_of
from paretolearn.report import rules


def device_of(run: Run) -> Device | None:
    name = run.settings.get("device")
    return device_named(name, run.settings.get("mhz")) if name else None


def columns_of(run: Run) -> dict[str, list[str]]:
    """The columns for RAM, cycles and time in the table of points."""
    if (device := device_of(run)) is None:
        return {}
    _, ram, cycles = _footprints(run.front).T
    if "cycles_per_second" in (run.front.details or {}):  # which says more than a window's
        return {RAM.name: [RAM.format(size) for size in ram]}
    return {
        RAM.name: [RAM.format(size) for size in ram],
        CYCLES.name: [CYCLES.format(count) for count in cycles],
        f"ms at {_clock(device)}": [_milliseconds(count, device) for count in cycles],
    }


def cost_of(run: Run, point: int) -> str:
    """The words that follow the point's size: what it counts, and any other costs."""
    front, place = rules.as_picked(run, point)
    if (device := device_of(run)) is None:
        return run.cost.explain(front.sizes[place])
    _, ram, cycles = _footprints(front)[place]
    return (
        f"of flash on the {device.title}, {RAM.phrase(ram)} of RAM, and at most "
        f"{CYCLES.phrase(cycles)}: {_milliseconds(cycles, device)} ms at {_clock(device)}"
        + (f" for each hop of {run.model.hop_:,} samples" if run.events else "")
    )


def limits_section(run: Run) -> dict[str, Any] | None:
    """For the page's script, which finds the best point within the reader's own limits."""
    if (device := device_of(run)) is None or len(run.front) == 1:
        return None
    footprints, losses = _footprints(run.front), run.front.objectives[:, run.front.criterion]
    front, place = rules.as_picked(run, run.point)
    footprints[run.point] = flash, ram, cycles = _footprints(front)[place]
    return {
        "device": device.title,
        "examples": [FLASH.format(flash), RAM.format(ram), f"{_milliseconds(cycles, device)} ms"],
        "script": {
            "hertz": device.hertz,
            "footprints": footprints.tolist(),
            "bestFirst": np.lexsort((run.front.sizes, losses)).tolist(),
        },
    }


def _footprints(front: Front) -> np.ndarray:
    """The flash, RAM and cycles of each point."""
    costs: Any = front.sizes, front.ram, cycles_of(front)
    return np.column_stack(costs).astype(int)


def _clock(device: Device) -> str:
    return f"{device.hertz / 1e6:g} MHz"


def _milliseconds(cycles: int, device: Device) -> str:
    """Rounded up, so that a point is within the limit that a reader copies from it."""
    decimals = 3 if 100 * cycles < device.hertz else 1
    return f"{ceil(10 ** (3 + decimals) * int(cycles) / device.hertz) / 10**decimals:,.{decimals}f}"
