"""One split of the rows as the teachers see it: what they learn from, and what they score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.scaling import Scaling, stacked
from paretolearn.compact.examples import Examples
from paretolearn.compact.training_data import Selection, Stream, TrainingData

MOST_ROWS = 100_000
"""Of the labelled rows, and of the unlabelled. Only a teacher that asks for it gets more."""

_SYNTHETIC_FOR_VALIDATION = 1000


@dataclass(frozen=True, eq=False)
class Fold:
    """No teacher or student is fitted on its `test` rows.

    Attributes
    ----------
    number : int
        Its place among the fit's folds.
    train, sample, test : ndarray
        Positions among the labelled rows. `sample` is at most `MOST_ROWS` of `train`.
    labelled : Examples
        The scaled `sample`.
    cells, scaled : matrix
        The rows to be scored. After `with_rows_to_teach` they are the sample, the unlabelled rows,
        synthetic ones, the held-out rows, and any synthetic ones near those. Before, the held-out.
    sources : ndarray
        The row that each of them is or was made from. Unlabelled rows count on from the labelled,
        and variants of texts, which are their own sources, from those.
    n_real, n_training : int
        How many of the first are labelled or unlabelled, and how many are those or synthetic.
    """

    data: TrainingData
    number: int
    train: np.ndarray
    sample: np.ndarray
    test: np.ndarray
    scaling: Scaling
    labelled: Examples
    cells: Any
    scaled: Any
    sources: np.ndarray
    n_real: int = 0
    n_training: int = 0

    @property
    def held_out(self) -> slice:
        return slice(self.n_training, self.n_training + len(self.test))

    @property
    def selection(self) -> Selection | None:
        return self.data.selections[self.number] if self.data.selections else None

    @property
    def selection_logits(self) -> np.ndarray:
        """What the teacher of its `selection` says about `cells`."""
        own = self.data.selections[self.number]
        logits, n_made = own.real_logits[self.sources], self.n_training - self.n_real
        logits[self.n_real : self.n_training] = own.synthetic_logits[:n_made]
        near_held_out = logits[self.held_out.stop :]
        near_held_out[:] = own.synthetic_logits[own.n_training :][: len(near_held_out)]
        return logits

    def with_logs(self) -> "Fold":
        """With the logarithms of skewed amounts."""
        return _scaled(self.data, self.number, self.train, self.sample, self.test, True)

    def with_rows_to_teach(self, tuning: Tuning) -> "Fold":
        data, rng = self.data, self.data.generator(Stream.SYNTHETIC_ROWS, self.number)
        real, sources = data.labelled.rows[self.sample], self.sample
        if data.unlabelled is not None:
            more = usable_unlabelled(data, self.train, self.test)
            real = stacked([real, data.unlabelled[more]])
            sources = np.append(sources, len(data.labelled.targets) + more)

        def near(cells: Any, positions: np.ndarray, count: int) -> tuple[Any, np.ndarray]:
            rows, made_from = data.recipe.synthetic_rows(
                data.inputs, self.scaling, cells, count, tuning, rng
            )
            if not (data.variants and count):
                return rows, positions[made_from]
            variants, own = data.variants.of(positions)
            return stacked([rows, variants]), np.append(positions[made_from], own)

        own = self.selection
        n_synthetic = data.recipe.n_synthetic(real) if tuning.teachers and not own else 0
        parts = [(real, sources), near(real, sources, n_synthetic), (self.cells, self.test)]
        if self.number == 0 and len(self.test) and n_synthetic:  # the search runs on this fold
            parts.append(near(self.cells, self.test, _SYNTHETIC_FOR_VALIDATION))
        if own and tuning.teachers:
            parts[1] = own.synthetic[: own.n_training], own.sources[: own.n_training]
            parts.append((own.synthetic[own.n_training :], own.sources[own.n_training :]))
        cells = stacked([cells for cells, _ in parts])
        return replace(
            self,
            cells=cells,
            scaled=self.scaling(data.inputs.take(cells, self.scaling.features)),
            sources=np.concatenate([positions for _, positions in parts]),
            n_real=len(sources),
            n_training=len(sources) + len(parts[1][1]),
        )


def fold_of(
    data: TrainingData, number: int, train: np.ndarray, test: np.ndarray, most: int = MOST_ROWS
) -> Fold:
    train = train[data.labelled.weights[train] > 0]
    if not len(train):
        raise ValueError("All training rows of a fold have a sample weight of 0.")
    rng = data.generator(Stream.FOLD, number)
    sample = train if len(train) <= most else np.sort(rng.choice(train, most, replace=False))
    return _scaled(data, number, train, sample, test, False)


def _scaled(
    data: TrainingData,
    number: int,
    train: np.ndarray,
    sample: np.ndarray,
    test: np.ndarray,
    logs: bool,
) -> Fold:
    labelled, cells = data.labelled[sample], data.labelled.rows[test]
    features = None
    if data.selections:
        features = np.unique(np.concatenate(data.selections[number].orders))
    more = (
        None if data.unlabelled is None else data.unlabelled[usable_unlabelled(data, train, test)]
    )
    scaling = data.recipe.scaling(labelled, data.inputs, features, logs, more)
    rows, scaled = (scaling(data.inputs.take(c, scaling.features)) for c in (labelled.rows, cells))
    labelled = replace(labelled, rows=rows)
    return Fold(data, number, train, sample, test, scaling, labelled, cells, scaled, test)


def usable_unlabelled(data: TrainingData, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The positions of those that are of no held-out row's group or time."""
    every = np.arange(data.unlabelled.shape[0])
    return every[~data.ties.barred(train, test)] if data.ties and len(test) else every
