"""What a run's points take on the chip that it was fitted for."""

from typing import Any

import numpy as np

from paretolearn.model.run import Run
from paretolearn.pareto.costs import CYCLES, FLASH, RAM
from paretolearn.pareto.front import cycles_of
from paretolearn.program.devices import DEVICES, Device


def device_of(run: Run) -> Device | None:
    return DEVICES.get(run.settings.get("device", ""))


def columns_of(run: Run) -> dict[str, list[str]]:
    """Those of the points' table that follow flash."""
    if (device := device_of(run)) is None:
        return {}
    _, ram, cycles = _footprints(run).T
    return {
        RAM.name: [RAM.format(size) for size in ram],
        CYCLES.name: [CYCLES.format(count) for count in cycles],
        f"ms at {_clock(device)}": [_milliseconds(count, device) for count in cycles],
    }


def cost_of(run: Run, point: int) -> str:
    """What follows the point's size."""
    if (device := device_of(run)) is None:
        return run.cost.explain(run.front.sizes[point])
    _, ram, cycles = _footprints(run)[point]
    return (
        f"of flash on the {device.title}, {RAM.phrase(ram)} of RAM, and at most "
        f"{CYCLES.phrase(cycles)}: {_milliseconds(cycles, device)} ms at {_clock(device)}"
    )


def limits_section(run: Run) -> dict[str, Any] | None:
    """For the page's script, which finds the best point within the reader's own limits."""
    if (device := device_of(run)) is None or len(run.front) == 1:
        return None
    footprints, losses = _footprints(run), run.front.objectives[:, run.front.criterion]
    titles = f"{FLASH.name} in bytes", f"{RAM.name} in bytes", CYCLES.name
    return {
        "device": device.title,
        "fields": [*zip(titles, footprints.max(axis=0).tolist(), strict=True)],
        "footprints": footprints.tolist(),
        "best_first": np.lexsort((run.front.sizes, losses)).tolist(),
    }


def _footprints(run: Run) -> np.ndarray:
    costs: Any = run.front.sizes, run.front.ram, cycles_of(run.front)
    return np.column_stack(costs).astype(int)


def _clock(device: Device) -> str:
    return f"{device.hertz / 1e6:g} MHz"


def _milliseconds(cycles: int, device: Device) -> str:
    time = 1000 * cycles / device.hertz
    return f"{time:,.3f}" if time < 10 else f"{time:,.1f}"
