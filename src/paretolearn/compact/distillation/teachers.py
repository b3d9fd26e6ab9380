"""Large models of different kinds, whose blend the small ones learn from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg, sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.scaling import for_trees
from paretolearn.compact.distillation.synthetic import spacing
from paretolearn.compact.networks.training import (
    OptimiserSettings,
    Weights,
    converged,
    rate_for,
    train,
)
from paretolearn.compact.trees.binning import Binning
from paretolearn.compact.trees.growing import boosted_trees
from paretolearn.runtime.clock import check_deadline

_MOST_KERNEL_ROWS = 3000
_MOST_SHARP_ROWS, _SHARP_EFFORT = 5000, 4_000_000
_MOST_WHITENED = 512
_MOST_FOREST_ROWS = 10_000
_MOST_BINNED_COLUMNS = 512
_MOST_ROWS_IN_ALL_ROUNDS, _FEWEST_ROUNDS, _HIGHEST_RATE = 40_000_000, 600, 0.2
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Teacher:
    """``logits(fold, rng, **settings)`` learns from a fold, and scores each of its `cells`.

    Attributes
    ----------
    settings : dict
        The values that validation chooses among for each, in order. It starts from the middle one.
        A teacher with none is never dropped.
    is_stepwise : bool
        Whether it works by thresholds on single columns.
    most_weight : float
        In the blend.
    is_users : bool
        Whether it is the `teacher` that the user gave.
    """

    logits: Callable[..., np.ndarray]
    settings: dict[str, tuple[float, ...]] = field(default_factory=dict)
    is_stepwise: bool = False
    most_weight: float = np.inf
    is_users: bool = False

    @property
    def defaults(self) -> dict[str, float]:
        return {name: values[len(values) // 2] for name, values in self.settings.items()}


Teachers = tuple[Teacher, ...]


def frequencies(fold: Fold, rng: Generator) -> np.ndarray:
    """What the blend falls back on where the rows say nothing."""
    return np.tile(fold.labelled.prior_scores, (len(fold.sources), 1))


def linear(fold: Fold, rng: Generator, decay: float) -> np.ndarray:
    examples = fold.labelled
    n_rows, n_inputs = examples.rows.shape
    settings = OptimiserSettings(
        int(np.clip(n_rows / 3, 300, 3000)), 128, rate_for(n_inputs), decay
    )
    start = Weights([np.zeros((n_inputs + 1, examples.n_scores), np.float32)], -1)
    start.layers[0][-1] = examples.prior_scores
    return train(start, examples, settings, rng).scores(fold.scaled)


def network(fold: Fold, rng: Generator, noise: float, decay: float) -> np.ndarray:
    """One hidden layer, wider and trained for longer on more rows. The rows get noise."""
    examples = fold.labelled
    n_rows, n_inputs = examples.rows.shape
    width = int(np.clip(min(3 * np.sqrt(n_rows), 40_000 / n_inputs), 32, 384))
    n_steps = int(np.clip(n_rows * 0.7, 300, 12_000))
    settings = OptimiserSettings(n_steps, 128, rate_for(n_inputs), decay, noise * spacing(n_rows))
    start = Weights.random([n_inputs, width, examples.n_scores], 0, rng, examples.prior_scores)
    return train(start, examples, settings, rng).scores(fold.scaled)


def sharp_network(fold: Fold, rng: Generator, penalty: float) -> np.ndarray:
    """With no noise, and trained to its optimum. It finds thin classes and clean boundaries."""
    examples = fold.labelled.sample(_MOST_SHARP_ROWS, rng)
    n_rows, n_inputs = examples.rows.shape
    n_values = (n_rows + 200) * (n_inputs + examples.n_scores + 10)
    start = Weights.random([n_inputs, 64, examples.n_scores], 0, rng, examples.prior_scores)
    n_iterations = int(np.clip(_SHARP_EFFORT / n_values, 25, 300))
    return converged(start, examples, penalty, n_iterations).scores(fold.scaled)


def kernel(
    fold: Fold, rng: Generator, width: float, ridge: float, whiten: bool = False
) -> np.ndarray:
    """Ridge regression with a Gaussian kernel. Whitening shrinks what varies within a class."""
    examples, asked = fold.labelled, fold.scaled
    sample = examples.sample(_MOST_KERNEL_ROWS, rng)
    rows, prior = sample.rows, examples.prior
    if whiten and not sparse.issparse(rows) and rows.shape[1] <= _MOST_WHITENED:
        projection = _whitening(rows, sample.targets - prior)
        rows, asked = rows @ projection, asked @ projection
    norms = row_norms(rows, squared=True)
    spread = float(norms.mean() - np.square(rows.mean(axis=0)).sum())
    gamma = np.float32(1 / (width * max(spread, 1e-6)))
    across = (2 * gamma * rows).T

    def similarities(block: Any) -> np.ndarray:
        check_deadline()
        exponents = safe_sparse_dot(block, across, dense_output=True)
        exponents -= gamma * norms
        exponents -= gamma * row_norms(block, squared=True)[:, None]
        return np.exp(np.clip(exponents, -40, 0, out=exponents), out=exponents)

    gram = similarities(rows)
    # The floor keeps the matrix positive definite in float32.
    gram[np.diag_indices_from(gram)] += ridge / np.clip(sample.weights, 1e-6, 10) + 2e-6 * len(gram)
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    duals = linalg.cho_solve(factor, sample.targets - prior, check_finite=False)
    starts = range(0, asked.shape[0], _ROWS_AT_ONCE)
    gains = np.vstack([similarities(asked[i : i + _ROWS_AT_ONCE]) @ duals for i in starts])
    return examples.loss.scores_of_deviations(gains, prior)


def _whitening(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    residuals = rows - targets @ np.linalg.lstsq(targets, rows, rcond=1e-4)[0]
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(residuals.T, bias=True)))
    return (directions / np.sqrt(variances + variances.mean() / 4 + 1e-3)).astype(np.float32)


def forest(fold: Fold, rng: Generator, rows_per_leaf: float) -> np.ndarray:
    """Extremely randomised trees."""
    sample = fold.labelled.sample(_MOST_FOREST_ROWS, rng)
    n_rows = len(sample.targets)
    model = ExtraTreesRegressor(
        int(np.clip(n_rows // 4, 4, 40)),
        max_features="sqrt",
        min_samples_leaf=int(rows_per_leaf) + n_rows // 4000,
        random_state=int(rng.integers(2**31)),
        n_jobs=1,
    )
    targets = sample.targets if sample.n_scores > 1 else sample.targets[:, 0]
    model.fit(for_trees(sample.rows), targets, sample.weights)
    shares = model.predict(for_trees(fold.scaled)).reshape(len(fold.sources), -1)
    return sample.loss.bounded_link(shares, fold.labelled.prior)


def columns_to_bin(fold: Fold) -> np.ndarray:
    """Of very many, those that covary most with the targets."""
    features = fold.scaling.features
    if len(features) > _MOST_BINNED_COLUMNS:
        residuals = fold.labelled.targets - fold.labelled.prior
        features = features[np.argsort(-row_norms(fold.labelled.rows.T @ residuals))]
    return np.unique(fold.data.inputs.columns[features[:_MOST_BINNED_COLUMNS]])


def boosting(fold: Fold, rng: Generator, n_leaves: float, length: float) -> np.ndarray:
    """On all training rows, with their categories and missing values. Rounds grow with the rows."""
    data = fold.data
    binning = Binning.of(data.labelled[fold.sample], data.inputs, columns_to_bin(fold))
    examples = data.labelled[fold.train]
    examples, asked = replace(examples, rows=binning(examples.rows)), binning(fold.cells)
    n_rounds, rate = length * len(fold.train) ** 0.5, 0.06
    # Rounds are fewer where they take longer: with many scores, or the larger trees for a number.
    if examples.n_scores > 1 or examples.loss.has_dispersion:
        n_rounds, rate = 0.4 * n_rounds, examples.loss.boosting_rate
    most = max(_MOST_ROWS_IN_ALL_ROUNDS / len(fold.train), _FEWEST_ROUNDS)
    if n_rounds > most:  # on very many rows, fewer and longer steps
        n_rounds, rate = most, min(rate * n_rounds / most, max(rate, _HIGHEST_RATE))
    logits = np.tile(examples.prior_scores, (len(asked), 1))
    for tree in boosted_trees(examples, binning, 1 + int(n_rounds), int(n_leaves), rate, rng):
        tree.add_to(logits, asked)
    return logits


_WHITENED_KERNEL = Teacher(
    partial(kernel, whiten=True),
    {"width": (0.2, 0.6, 2, 6, 20), "ridge": (0.0005, 0.005, 0.05, 0.5, 5)},
)
_FOREST = Teacher(forest, {"rows_per_leaf": (2,)}, is_stepwise=True)

# The clock may stop all but the first, and any other alone could be a ceiling for the students.
# The quickest come last.
TEACHERS = (
    Teacher(network, {"noise": (0.1, 0.3, 0.6), "decay": (0.003, 0.03, 0.3)}),
    _WHITENED_KERNEL,
    Teacher(sharp_network, {"penalty": (0.02, 0.1, 0.5, 2, 8)}),
    Teacher(
        boosting, {"length": (0.7, 1.5, 3, 6, 12), "n_leaves": (2, 5, 10, 24, 64)}, is_stepwise=True
    ),
    _FOREST,
    Teacher(kernel, {"width": (0.1, 0.3, 1, 3, 10), "ridge": (0.001, 0.01, 0.1, 1, 10)}),
    Teacher(linear, {"decay": (0.003, 0.1, 0.6)}),
)
QUICK_TEACHERS = (_WHITENED_KERNEL, _FOREST)
"""Beside a strong teacher of many scores, the others add too little for their time."""
