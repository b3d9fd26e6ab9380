"""What all small models on the same training rows learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.scaling import Scaling
from paretolearn.compact.examples import Examples
from paretolearn.compact.training_data import Stream, TrainingData

_SHARE_OF_TRUTH_IN_VALIDATION = 0.3
_VARIANTS_FOR_A_ROW = 6


@dataclass(frozen=True, eq=False)
class DistillationSet:
    """The training rows of one fold, or all rows, with the teachers' blended probabilities.

    Attributes
    ----------
    taught : Examples
        The cells of the labelled rows, and then of the others, with the teachers' targets.
    truth : Examples
        The labelled ones with their own targets.
    validation : Examples
        The cells of the held-out rows, and of synthetic ones near them. They steer the search.
    teachers_loss : float
        On `validation`. A student can hardly do better. It is 0 with no teachers.
    rows, test : ndarray
        The positions of those of `truth`, and of the held-out rows.
    scaled : list of (Scaling, matrix)
        The rows of `taught` for networks: without logarithms, and then with them if `tuning.logs`.
    orders : list of ndarray
        Rankings of the positions in a scaling, best first. Unless it `has_costly_inputs`, the set
        on all rows has neither these nor `scaled`: its students take a fold's, through `only`.
    n_effective : int
        How many labelled rows all of `taught` is worth, for the size and training of a student.
    noise : float
        The teachers' loss on the held-out rows' own targets.
    own_teacher_logits : ndarray or None
        What the user's teacher said about the held-out rows.
    columns : ndarray or None
        For a student that continues a validated model, the columns of cells which that reads.
    cache : dict
        For what a family derives from these rows.
    """

    data: TrainingData
    tuning: Tuning
    taught: Examples
    truth: Examples
    validation: Examples
    teachers_loss: float
    rows: np.ndarray
    test: np.ndarray
    scaled: list[tuple[Scaling, Any]]
    orders: list[np.ndarray]
    n_effective: int
    noise: float = 0.0
    own_teacher_logits: np.ndarray | None = None
    columns: np.ndarray | None = None
    cache: dict[Any, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def n_rows(self) -> int:
        return len(self.truth.targets)

    @property
    def n_scores(self) -> int:
        return self.truth.n_scores

    @property
    def has_costly_inputs(self) -> bool:
        """Whether `orders` came from a `Selection`, and so bind every family."""
        return bool(self.data.selections)

    @cached_property
    def examples(self) -> Examples:
        """`taught`, with as much of the truth as `tuning` says, in its targets and its weights."""
        share, n_rows = self.tuning.share_of_truth, self.n_rows
        targets, weights = self.taught.targets.copy(), self.taught.weights.copy()
        targets[:n_rows] += share * (self.truth.targets - targets[:n_rows])
        weights[:n_rows] *= max(1, share * len(weights) / self.n_effective)
        return replace(self.taught, targets=targets, weights=weights)

    def validation_loss(self, logits: np.ndarray) -> float:
        """By which the search compares trials. Their ratios should be about those of true losses.

        A cross-entropy with the teachers' targets holds their uncertainty. A deviance does not, and
        is a square.
        """
        loss = self.validation.mean_loss(logits)
        return (loss + self.noise) ** 0.5 if self.truth.loss.has_dispersion else loss

    def with_tuning(self, **changes: Any) -> "DistillationSet":
        return replace(self, tuning=replace(self.tuning, **changes))

    @property
    def is_continuation(self) -> bool:
        return self.columns is not None

    @property
    def scalings(self) -> list[Scaling]:
        return [scaling for scaling, _ in self.scaled]

    def only(self, features: np.ndarray, scalings: list[Scaling]) -> "DistillationSet":
        """These rows as a model of another fold sees them: its `features`, in its fold's scales."""
        inputs, read = self.data.inputs, np.flatnonzero(np.isin(scalings[0].features, features))
        read = read if len(read) else np.zeros(1, int)  # rules may test only rare categories
        rows = inputs.take(self.taught.rows, scalings[0].features[read])
        return replace(
            self,
            scaled=[(scaling[read], scaling[read](rows)) for scaling in scalings],
            orders=[np.arange(len(read))],
            columns=np.unique(inputs.columns[features]),
            cache={},
        )

    def ranked_features(self, order: int) -> np.ndarray:
        return self.scaled[0][0].features[self.orders[order]]


def distillation_set(
    shared: tuple[list[Fold], list[np.ndarray], Tuning], position: int
) -> DistillationSet:
    """From the folds, and the teachers' blended logits for each."""
    fold, logits, tuning = shared[0][position], shared[1][position], shared[2]
    data, n_rows = fold.data, len(fold.sample)
    truth, held_out = data.labelled[fold.sample], data.labelled[fold.test]
    targets, weights = truth.loss.probabilities(logits), np.ones(len(logits), np.float32)
    weights[:n_rows], weights[fold.held_out] = truth.weights, held_out.weights
    share = _SHARE_OF_TRUTH_IN_VALIDATION if tuning.teachers else 1
    targets[fold.held_out] += share * (held_out.targets - targets[fold.held_out])
    everything = Examples(fold.cells, targets, weights, truth.loss)
    taught = everything[: fold.n_training] if tuning.teachers else truth
    validation = everything[fold.n_training :] if tuning.teachers else held_out
    is_judged = tuning.teachers and len(fold.test)

    first_variant = data.variants.first if data.variants else np.inf
    n_variants = int((fold.sources[: fold.n_training] >= first_variant).sum())
    n_variants += fold.selection.n_training if fold.selection else 0
    n_effective = fold.n_real + n_variants // _VARIANTS_FOR_A_ROW if tuning.teachers else n_rows
    made = DistillationSet(
        data,
        tuning,
        taught,
        truth,
        validation,
        0,
        fold.sample,
        fold.test,
        [],
        [],
        n_effective,
    )
    if is_judged:
        made = replace(made, noise=held_out.mean_loss(logits[fold.held_out]))
        made = replace(made, teachers_loss=made.validation_loss(logits[fold.n_training :]))
    return _with_inputs(made, fold) if len(fold.test) or fold.selection else made


def _with_inputs(made: DistillationSet, fold: Fold) -> DistillationSet:
    """With the scaled rows and the rankings of the fold."""
    data, features = fold.data, fold.scaling.features
    scaled = [(fold.scaling, fold.scaled[: len(made.taught.targets)])]
    if made.tuning.logs:
        plain = data.recipe.scaling(made.truth, data.inputs, features, logs=False)
        scaled.insert(0, (plain, plain(data.inputs.take(made.taught.rows, plain.features))))
    if fold.selection is None:
        examples = replace(made.examples, rows=scaled[-1][1])
        rng = data.generator(Stream.RANKING, fold.number)
        orders = [data.recipe.ranking(examples, fold.scaling, rng)]
    else:
        orders = [np.searchsorted(features, o[np.isin(o, features)]) for o in fold.selection.orders]
        orders = [order if len(order) else np.zeros(1, int) for order in orders]
    return replace(made, scaled=scaled, orders=orders)
