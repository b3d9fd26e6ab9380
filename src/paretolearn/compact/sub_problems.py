"""The budgets that a search tries to fill, within the user's limits."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paretolearn.compact.budget import Budget, nothing_fits
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.families.family import Family
from paretolearn.program.costs import Platform

_FIRST_SIZE = 32
_FINER_FROM, _FINER_BELOW = 128, 1024
_BITS_OF_THE_LARGEST = 6
_CYCLES = (500, 2000, 8000, 32_000, 128_000)


def series_of_budgets(
    data: DistillationSet, families: Sequence[Family], platform: Platform, limits: tuple[int, ...]
) -> list[list[Budget]]:
    """Each rises in one cost: in size for each kernel, and in cycles for the quickest."""
    widest = [
        Budget(platform, limits, data.data.decision, kernel, order)
        for order in range(len(data.orders))
        for kernel in platform.kernels
    ]
    least = [[budget.costs(f.smallest(data, budget)) for f in families] for budget in widest]
    fitting = [[*filter(b.covers, costs)] for b, costs in zip(widest, least, strict=True)]
    if not any(fitting):
        raise nothing_fits(platform, limits, [costs for each in least for costs in each])
    series = []
    for budget, costs in zip(widest, fitting, strict=True):
        if not costs:
            continue
        sizes = _sizes(min(costs)[0], _most_bytes(data, budget), budget.size)
        series.append([replace(budget, limits=(size, *limits[1:])) for size in sizes])
        if len(limits) > 1 and budget.kernel == platform.kernels[-1]:
            fewest = min(each[1] for each in costs)
            if budget.order < len(data.orders) - 1:  # a later ranking is made for few cycles
                fewest = max(fewest, _CYCLES[-1])
            rising = [(sizes[-1], n, limits[2]) for n in _CYCLES if fewest <= n < limits[1]]
            series += [[replace(budget, limits=each) for each in rising]] if rising else []
    return series


def _most_bytes(data: DistillationSet, budget: Budget) -> int:
    """What the largest network that is worth its time would take."""
    recipe, features = data.data.recipe, np.sort(data.ranked_features(budget.order))
    n_weights = (len(features) + 1 + data.n_scores) * recipe.most_units(data.n_effective)
    readers = data.data.inputs.readers(features, np.ones(len(features)))
    widest = sum(reader.n_bytes for reader in readers) + n_weights * _BITS_OF_THE_LARGEST // 8
    return min(widest, recipe.most_weights(data.n_effective) * _BITS_OF_THE_LARGEST // 8)


def _sizes(least: int, most: int, limit: int) -> list[int]:
    """Powers of two, and halfway steps where each byte counts."""
    powers = 2 ** np.arange(math.ceil(math.log2(max(least + most, _FIRST_SIZE))) + 1)
    is_fine = (powers >= _FINER_FROM) & (powers < max(_FINER_BELOW, 8 * least))
    sizes = np.union1d(powers, powers[is_fine] * 3 // 2)
    sizes = sizes[(sizes >= max(least, _FIRST_SIZE)) & (sizes <= powers[-1])]
    return [*sizes[sizes < limit].tolist(), limit] if limit < sizes[-1] else sizes.tolist()
