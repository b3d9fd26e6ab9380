"""What `CompactClassifier`'s parameters mean for a search, or why they cannot be served."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paretolearn.compact.budget import UNLIMITED
from paretolearn.compact.families import FAMILIES
from paretolearn.compact.inputs import NUMBER, Inputs
from paretolearn.compact.training_data import TrainingData
from paretolearn.devices import device_named
from paretolearn.program.costs import OnDevice, Platform
from paretolearn.program.ops.firing import Firing
from paretolearn.program.ops.quantise import whole_columns
from paretolearn.runtime.arguments import check_choice, check_count
from paretolearn.tasks import Supervised


def limits_of(search: Any) -> tuple[int, ...]:
    """One for each of the platform's costs: the estimator's own, within its chip's memory."""
    check_count("max_cycles", search.max_cycles, optional=True)
    check_count("max_ram", search.max_ram, optional=True)
    if search.device is None:
        if search.max_cycles or search.max_ram or search.mhz is not None:
            raise ValueError(
                "`max_cycles`, `max_ram` and `mhz` need a chip. Name it with `device`."
            )
        return (int(search.max_bytes or UNLIMITED),)
    flash, ram = device_named(search.device, search.mhz).limits(search.max_bytes, search.max_ram)
    return tuple(int(limit or UNLIMITED) for limit in (flash, search.max_cycles, ram))


def platform_of(device: str | None, data: TrainingData, firing: Firing | None = None) -> Platform:
    if device is None:
        return Platform()
    if data.inputs.signals:  # every reader of windows gives whole numbers
        return OnDevice(device_named(device))
    whole = whole_columns(data.labelled.rows)[data.inputs.columns]
    return OnDevice(device_named(device), whole | (data.inputs.categories != NUMBER), firing)


def kinds_of(families: Sequence[str] | None, is_monotonic: bool) -> list[int]:
    """The positions in `KINDS` of those that compete."""
    names = [families] if isinstance(families, str) else FAMILIES if families is None else families
    if not (hasattr(names, "__len__") and len(names)):
        raise ValueError(
            f"`families` takes one or more of {', '.join(FAMILIES)}; got {families!r}."
        )
    for name in names:
        check_choice("Each of `families`", name, FAMILIES)
    able = [name for name, family in FAMILIES.items() if family.is_monotonic or not is_monotonic]
    if not (
        kinds := [kind for kind, name in enumerate(FAMILIES) if name in names and name in able]
    ):
        raise ValueError(
            f"Only {', '.join(able)} can keep to `monotonic_cst`. Add it to `families`."
        )
    return kinds


def directions_of(
    monotonic_cst: Any, inputs: Inputs, names: np.ndarray | None, task: Supervised
) -> np.ndarray | None:
    """One for each feature, or None if none is constrained."""
    if monotonic_cst is None or not (directions := inputs.by_feature(monotonic_cst, names)).any():
        return None
    task.check_monotonic()
    return directions
