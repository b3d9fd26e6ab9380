"""What a regressor learns from its rows before any search: wild targets, and its scores' scale."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from paretolearn.compact.distillation.text import recipe_for
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.networks.training import OptimiserSettings, Weights, rate_for, train
from paretolearn.compact.training_data import examples_of
from paretolearn.tasks import Regression

_MOST_ROWS, _FEWEST_ROWS, _N_FOLDS = 3000, 30, 3
_PILOT_UNITS, _PILOT_STEPS = 16, 600


def task_for(
    cells: Any, inputs: Inputs, y: np.ndarray, weights: np.ndarray | None, has_logarithm: bool
) -> Regression:
    """For skewed amounts, with an exponential last op if a small network does better so.

    Where causes multiply, as they do in a price, that is far easier to learn. Where they add, it
    is harder. With `has_logarithm`, the networks may also read skewed inputs by their logarithms.
    """
    counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    linear = Regression.of(y[counted])
    if len(counted) < _FEWEST_ROWS or (exponential := linear.exponential(y[counted])) is None:
        return linear
    if inputs.signals:  # the cells are raw samples
        cells = inputs.signals.statistics()
        inputs = Inputs.of_numbers(cells.shape[1])
    rows = np.random.default_rng(0).permutation(counted)[:_MOST_ROWS]
    sample = cells[rows], inputs, y[rows], None if weights is None else weights[rows]
    pilots = product((linear, exponential), {False, has_logarithm})
    return min(pilots, key=lambda pilot: _error_of(pilot[0], pilot[1], *sample))[0]


def _error_of(
    task: Regression, logs: bool, cells: Any, inputs: Inputs, y: np.ndarray, weights: Any
) -> float:
    """Its validated RMSE times its mean absolute error, since a few rows decide the first alone."""
    examples, rng = (
        examples_of(cells, inputs, task.targets(y), task, weights),
        np.random.default_rng(0),
    )
    scaling = recipe_for(inputs).scaling(examples, inputs, None, logs)
    examples = replace(examples, rows=scaling(inputs.take(examples.rows, scaling.features)))
    settings, errors = OptimiserSettings(_PILOT_STEPS, 64, rate_for(len(scaling)), 0.1), y.copy()
    for fold in range(_N_FOLDS):
        is_held = np.arange(len(y)) % _N_FOLDS == fold
        start = Weights.random([len(scaling), _PILOT_UNITS, 1], 0, rng)
        network = train(start, examples[~is_held], settings, rng)
        errors[is_held] -= task.decision(network.scores(examples.rows[is_held]))
    squared, absolute = (np.average(f(errors), weights=weights) for f in (np.square, np.abs))
    return float(np.sqrt(squared) * absolute)
