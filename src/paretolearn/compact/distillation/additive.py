"""An additive teacher, and the recipe for a search in which only additive models compete.

Each column's effect on the score is a Gaussian process over its bins: a trend, a random walk, and
a part that each bin has to itself. Their variances are learned by MacKay's (1992) updates, so a
column is as smooth as its evidence asks, and one that says nothing shrinks to nothing. A clear jump
gets a variance of its own, or the walk would smear it over several bins.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy import linalg

from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.teachers import Teacher, columns_to_bin
from paretolearn.compact.examples import Examples
from paretolearn.compact.trees.binning import MISSING, Binning
from paretolearn.runtime.clock import check_deadline

_N_SWEEPS = 12
_FIRST_VARIANCES = np.array([0.1, 0.03, 0.003, 0.1])  # trend, random walk, own part, missing
_VARIANCE_OF_THE_LEVEL = 10
# How many degrees of freedom's worth of evidence pull a column's variances to the usual ones.
_POOLING = 0.3
_LONGEST_STEP = 1.5
_EVIDENCE_FOR_A_JUMP = 10  # its size over its standard error, squared


def additive(fold: Fold, rng: Generator) -> np.ndarray:
    examples = fold.data.labelled[fold.sample]
    binning = Binning.at_round_numbers(examples, fold.data.inputs, columns_to_bin(fold))
    effects = _effects(replace(examples, rows=binning(examples.rows)), binning)
    totals: Any = sum(map(np.take, effects, binning(fold.cells).T))
    return examples.prior_scores + totals[:, None]


@dataclass(frozen=True, eq=False)
class AdditiveRecipe(Recipe):
    """Synthetic rows tell an additive student nothing that the teacher's scores do not."""

    tunes_students: ClassVar[bool] = False
    teachers: ClassVar[tuple[Any, ...]] = (Teacher(additive),)

    def n_synthetic(self, cells: Any) -> int:
        return 0


def _effects(examples: Examples, binning: Binning) -> list[np.ndarray]:
    """What each bin of each column adds to the score, by backfitting. The rows hold bins."""
    columns = np.ascontiguousarray(examples.rows.T, np.intp)
    kernels = [
        _kernels(np.bincount(bins, minlength=len(binning.features[j])), binning.is_categorical[j])
        for j, bins in enumerate(columns)
    ]
    effects = [np.zeros(len(own[0])) for own in kernels]
    jumps = [
        np.zeros(0 if is_set else len(own) - 2)
        for own, is_set in zip(effects, binning.is_categorical, strict=True)
    ]
    variances = np.tile(_FIRST_VARIANCES, (len(columns), 1))
    scores = np.tile(examples.prior_scores.astype(np.float32), (columns.shape[1], 1))
    for _ in range(_N_SWEEPS):
        check_deadline()
        squares, freedoms = np.zeros((2, *variances.shape))
        for j, (bins, own, old) in enumerate(zip(columns, kernels, effects, strict=True)):
            stats = examples.derivatives(scores)[1]
            gradient, hessian = (np.bincount(bins, each, len(old)) for each in stats.T)
            prior = np.tensordot(variances[j], own, 1) + _VARIANCE_OF_THE_LEVEL
            cuts = np.tri(len(jumps[j]), len(old), 1) == 0
            prior += (cuts.T * jumps[j]) @ cuts
            roots = np.sqrt(hessian + 1e-9)
            inner = np.eye(len(old)) + roots[:, None] * prior * roots
            precision = roots[:, None] * linalg.inv(inner, check_finite=False) * roots
            duals = precision @ (old - gradient / roots**2)
            step = np.clip(prior @ duals - old, -_LONGEST_STEP, _LONGEST_STEP)
            old += step
            scores[:, 0] += step[bins]
            if len(cuts):
                jumps[j] = _jumps(jumps[j], cuts @ duals, (cuts @ precision * cuts).sum(axis=1))
            squares[j] = variances[j] ** 2 * (own @ duals @ duals)
            freedoms[j] = variances[j] * (own * precision).sum(axis=(1, 2))
        usual = np.median((squares + 1e-9 * _FIRST_VARIANCES) / (freedoms + 1e-9), axis=0)
        variances = (squares + _POOLING * usual) / (freedoms + _POOLING)
    return effects


def _jumps(variances: np.ndarray, slopes: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The variance of a jump at each cut, as in Tipping and Faul (2003). At most one is added."""
    others = np.maximum(1 - variances * precisions, 1e-9)
    slopes, precisions = slopes / others, precisions / others + 1e-12
    evidence = slopes**2 / precisions
    is_kept = variances > 0
    is_kept[np.argmax(evidence * ~is_kept)] = True
    return np.where(is_kept & (evidence > _EVIDENCE_FOR_A_JUMP), (evidence - 1) / precisions, 0)


def _kernels(counts: np.ndarray, is_categorical: bool) -> np.ndarray:
    """The covariances between a column's bins, for each of the parts in `_FIRST_VARIANCES`."""
    kernels = np.zeros((len(_FIRST_VARIANCES), len(counts), len(counts)))
    trend, walk, own = kernels[:3, 1:, 1:]
    kernels[3, MISSING, MISSING] = 1
    shares = (counts[1:] + 1e-9) / (counts[1:] + 1e-9).sum()
    if is_categorical:
        np.fill_diagonal(walk, 1)  # the random walk's variance is the likeliest size for these
        return kernels
    # Halfway between a bin's rank among the rows and among the bins, so that a tail has room.
    places = (np.cumsum(shares) - shares / 2 + np.linspace(0, 1, len(shares))) / 2
    places -= shares @ places
    distances = np.abs(places[:, None] - places)
    from_mean = distances @ shares
    trend[:] = 12 * np.outer(places, places)
    walk[:] = 3 * (from_mean[:, None] + from_mean - distances - shares @ from_mean)
    np.fill_diagonal(own, 1)
    return kernels
