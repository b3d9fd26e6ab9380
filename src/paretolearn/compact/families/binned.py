"""A distillation set as the families that split take it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import NUMBER
from paretolearn.compact.trees.binning import Binning
from paretolearn.program.ops import Trees
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, narrowed

_MOST_COLUMNS, _FEWEST_COLUMNS = 512, 32
_SHARE_FOR_INPUTS = 0.8


def binned(
    data: DistillationSet, budget: Budget, binning_of: Callable[..., Binning] = Binning.of
) -> tuple[Binning, Examples]:
    """The columns that are worth trying, and their bins with the teachers' targets."""
    inputs, ranked = data.data.inputs, data.ranked_features(budget.order)
    columns = np.unique(inputs.columns)
    most = max(_MOST_COLUMNS // data.n_scores, _FEWEST_COLUMNS)
    if data.columns is not None:
        columns = data.columns
    elif data.has_costly_inputs:
        share = replace(budget, limits=tuple(int(_SHARE_FOR_INPUTS * n) for n in budget.limits))
        ranked = ranked[: share.largest(lambda n: stump(data, np.sort(ranked[:n])), len(ranked))]
        columns = _first_columns(inputs.columns[ranked], most)
    elif len(columns) > most:
        columns = _first_columns(inputs.columns[ranked], most)
    if (key := (binning_of, columns.tobytes())) not in data.cache:
        binning = binning_of(data.truth, inputs, columns)
        data.cache[key] = binning, binning(data.taught.rows)
    binning, bins = data.cache[key]
    return binning, replace(data.examples, rows=bins)


def _first_columns(ranked: np.ndarray, most: int) -> np.ndarray:
    return np.sort(list(dict.fromkeys(ranked.tolist()))[:most])


def directions_of(binning: Binning, data: DistillationSet) -> np.ndarray:
    """For each column, 1 or -1 if it is monotone, and otherwise 0."""
    if data.data.directions is None:
        return np.zeros(len(binning.columns))
    return data.data.directions[[features[0] for features in binning.features]].astype(float)


def reading(data: DistillationSet, features: np.ndarray, tested_as_missing: np.ndarray) -> Program:
    """A program with no steps yet. A missing number stays so, and a category if a test asks."""
    inputs = data.data.inputs
    stays = inputs.categories[features] == NUMBER
    stays |= np.isin(inputs.columns[features], inputs.columns[tested_as_missing])
    readers = inputs.readers(features, np.where(stays, np.nan, 0))
    return Program(readers, (), data.data.task.decision, features)


def stump(data: DistillationSet, features: np.ndarray, bits: int = 4) -> Program:
    """It reads `features`, and gives the targets' frequencies on both sides of its split."""
    first = np.zeros(1, np.uint8)
    leaves = Quantised.of(np.tile(data.truth.prior_scores, (2, 1)), bits)
    tree = Trees(first, first, first, np.zeros(1, np.float32), narrowed([[1, 2]]), leaves)
    return replace(reading(data, features, features[:0]), steps=(tree,))
