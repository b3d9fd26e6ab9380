"""All the rows of a fit, and its random streams."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.scaling import require_storable
from paretolearn.compact.distillation.variants import Variants
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import NUMBER, Inputs
from paretolearn.evaluation.ties import Ties
from paretolearn.program.ops import Decision
from paretolearn.program.program import Program
from paretolearn.tasks import Supervised

_SPARSE_BELOW = 0.1


class Stream(IntEnum):
    """Each kind of work draws its own random numbers, so that no order of work changes a result."""

    FOLD = 0
    TEACHER = 1
    TRIAL = 2
    FINAL = 3
    SYNTHETIC_ROWS = 4
    RANKING = 5
    TUNING = 6
    UNLABELLED = 7
    VARIANTS = 8
    CONTINUED = 9
    COSTLY_INPUTS = 20


@dataclass(frozen=True, eq=False)
class Selection:
    """For features that are costly to compute: what was found on one fold's training rows alone.

    Attributes
    ----------
    orders : list of ndarray
        Rankings of features. A model reads the first few of one. Every fold has the same number.
    synthetic : ndarray
        The cells of synthetic rows. All but the first `n_training` are made from held-out rows.
    sources : ndarray
        The row that each was made from. Unlabelled rows count on from the labelled.
    real_logits, synthetic_logits : ndarray
        Those of a teacher that saw all candidates, for all real rows and for the synthetic ones.
    """

    orders: list[np.ndarray]
    synthetic: np.ndarray
    sources: np.ndarray
    n_training: int
    real_logits: np.ndarray
    synthetic_logits: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What every fold is taken from.

    Attributes
    ----------
    task : Supervised
    labelled : Examples
        The rows as cells, with their true targets.
    unlabelled : cells or None
    decision : Decision
        As large as the one that each point will get, so that a model leaves room for it.
    directions : ndarray of shape (n_features,), or None
        1 where the scores must not fall as the feature rises, -1 where they must not rise, else 0.
    variants : Variants or None
        Synthetic texts, which join the recipe's synthetic rows.
    ties : Ties or None
        Which unlabelled rows a fold must leave out.
    notes : tuple of str
        What the user should know of the targets.
    selections : tuple of Selection
        If features are costly to compute, one for each fold and last one for all rows.
    groups : ndarray of int, or None
        For windows, the group of each from 0. Those of one recording or person are much alike.
    """

    task: Supervised
    labelled: Examples
    inputs: Inputs
    recipe: Recipe
    decision: Decision
    unlabelled: Any = None
    directions: np.ndarray | None = None
    seed: int = 0
    variants: Variants | None = None
    ties: Ties | None = None
    notes: tuple[str, ...] = ()
    selections: tuple[Selection, ...] = ()
    groups: np.ndarray | None = None

    def generator(self, stream: Stream, *task: int) -> Generator:
        return np.random.default_rng([self.seed, stream, *task])

    def features_for(self, program: Program, rows: np.ndarray) -> Any:
        """What `program` takes for the labelled `rows`. One with no `inputs` reads the windows."""
        if program.inputs is None and (signals := self.inputs.signals):
            return signals.features(program.readers[0], rows)  # type: ignore[arg-type]
        return self.inputs.take(self.labelled.rows[rows], program.inputs)


def examples_of(
    cells: Any, inputs: Inputs, targets: np.ndarray, task: Supervised, weights: np.ndarray | None
) -> Examples:
    """The rows become CSR if nearly all of their cells are zero."""
    values = cells.data if sparse.issparse(cells) else cells
    require_storable(cells, "X")
    is_sparse = np.count_nonzero(values) < _SPARSE_BELOW * np.prod(cells.shape, dtype=float)
    if inputs.n_terms or (is_sparse and (inputs.categories == NUMBER).all()):
        cells = sparse.csr_array(cells)
    elif sparse.issparse(cells):
        cells = cells.toarray()
    shares = np.ones(len(targets)) if weights is None else weights / weights[weights > 0].mean()
    return Examples(cells, targets, shares.astype(np.float32), task.loss)
