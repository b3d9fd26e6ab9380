"""What `CompactClassifier`'s parameters mean for a search, or why they cannot be served."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paretolearn.compact.budget import UNLIMITED
from paretolearn.compact.convolutions.shape import first_shapes
from paretolearn.compact.distillation.additive import AdditiveRecipe
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.text import recipe_for
from paretolearn.compact.families import FAMILIES, ON_REQUEST
from paretolearn.compact.inputs import NUMBER, Inputs
from paretolearn.compact.training_data import TrainingData
from paretolearn.devices import device_named
from paretolearn.program.costs import OnDevice, Platform
from paretolearn.program.ops import TwoClasses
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
        return OnDevice(device_named(device), None, firing)
    whole = whole_columns(data.labelled.rows)[data.inputs.columns]
    return OnDevice(device_named(device), whole | (data.inputs.categories != NUMBER), firing)


def named_families(families: Sequence[str] | None) -> Sequence[str]:
    usual = [name for name in FAMILIES if name not in ON_REQUEST]
    names = [families] if isinstance(families, str) else usual if families is None else families
    if not (hasattr(names, "__len__") and len(names)):
        raise ValueError(
            f"`families` takes one or more of {', '.join(FAMILIES)}; got {families!r}."
        )
    for name in names:
        check_choice("Each of `families`", name, FAMILIES)
    return names


def recipe_of(families: Sequence[str] | None, inputs: Inputs, task: Supervised) -> Recipe:
    """How the `families` are taught, if they can learn this task from these inputs."""
    names, signals = named_families(families), inputs.signals
    if {*names} == {"convolution"} and not (signals and first_shapes(signals)):
        raise ValueError(
            "Convolutions read windows of a dozen samples or more, as `WindowClassifier` takes "
            "them. For these rows, name another of `families`."
        )
    if "scorecard" not in names:
        return recipe_for(inputs)
    if not isinstance(task.decision, TwoClasses):
        raise ValueError(
            "A scorecard tells two classes apart, and this target is not of two classes. For a "
            "model that can be added up by hand, give `families=rules`."
        )
    if inputs.n_terms:
        raise ValueError(
            "A scorecard has bins of numbers and categories, and a column holds free text. Leave "
            "that column out, or give `families=rules`."
        )
    return AdditiveRecipe() if {*names} == {"scorecard"} else recipe_for(inputs)


def kinds_of(families: Sequence[str] | None, is_monotonic: bool) -> list[int]:
    """The positions in `KINDS` of those that compete."""
    names = named_families(families)
    able = [name for name, family in FAMILIES.items() if family.is_monotonic or not is_monotonic]
    if not (
        kinds := [kind for kind, name in enumerate(FAMILIES) if name in names and name in able]
    ):
        raise ValueError(
            f"Only {' and '.join(able)} can keep to `monotonic_cst`. Add one to `families`."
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
