"""A ridge regression on the whole bank, and the synthetic windows that it labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import linalg

from paretolearn.compact.distillation.tuning import Result, Settings, blend_of, climbed
from paretolearn.compact.examples import Examples
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.windows import Windows
from paretolearn.runtime.clock import check_deadline
from paretolearn.search.stepwise import forward
from paretolearn.window_features.augmentation import STRENGTHS, Augmentation
from paretolearn.window_features.reconstruction import Reconstruction, Standard
from paretolearn.window_features.scanning import Scanner

SETTINGS = {"share_of_filters": (0.2, 0.8, 0.97), "penalty": (0.01, 0.1, 0.5, 2.5)}
"""What validation chooses among, besides the augmentations. It starts from the second of each."""

_PILOT_FEATURES, _PILOT_CANDIDATES = 48, 600


@dataclass(frozen=True, eq=False)
class BankTeacher:
    """Estimates how far a window's targets lie from their mean, from the bank's `columns`."""

    columns: np.ndarray
    standard: Standard
    weights: np.ndarray

    @classmethod
    def of(cls, bank: Windows, columns: np.ndarray, taught: Examples, settings: Settings) -> Self:
        """`taught` has the bank's values. The filters get their share of the prior variance."""
        X = taught.rows.take(columns, axis=1)
        standard = Standard.of(X)
        is_filter = np.array([isinstance(bank.features[i], FilterCount) for i in columns])
        share = settings["share_of_filters"]
        prior = np.where(is_filter, share, 1 - share)
        prior /= np.where(is_filter, is_filter.sum(), len(columns) - is_filter.sum())
        prior = np.sqrt(prior / prior.sum(), dtype=np.float32)
        roots = np.sqrt(taught.weights)[:, None]
        X, Y = standard(X), (roots * (taught.targets - taught.prior)).astype(np.float32)
        X *= prior
        X *= roots
        return cls(columns, standard, prior[:, None] * _ridge(X, Y, settings["penalty"]))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.standard(values.take(self.columns, axis=1)) @ self.weights


def _ridge(X: np.ndarray, Y: np.ndarray, penalty: float) -> np.ndarray:
    """Solved among the rows or among the columns, whichever are fewer."""
    check_deadline()
    is_wide = len(X) < X.shape[1]
    products = X @ X.T if is_wide else X.T @ X
    # The floor keeps the matrix positive definite in float32.
    products[np.diag_indices_from(products)] += penalty + 2e-6 * products.trace()
    check_deadline()
    factor = linalg.cho_factor(products.T, overwrite_a=True, check_finite=False)
    solved = linalg.cho_solve(factor, Y if is_wide else X.T @ Y, check_finite=False)
    return X.T @ solved if is_wide else solved


def augmentation_of(settings: Settings, bank: Windows) -> Augmentation:
    return Augmentation(**{kind: settings[kind] for kind in STRENGTHS}, vectors=bank.vectors)


def labelled_copies(
    real: Examples, augmentation: Augmentation, count: int, rng: Generator
) -> tuple[Examples, np.ndarray]:
    """Unmixed copies of windows, which keep the targets of their sources; and those sources."""
    augmentation = replace(augmentation, mix=0)
    copies, sources = augmentation.copies(real.rows, count if augmentation else 0, rng)
    return Examples(copies, real.targets[sources], real.weights[sources], real.loss), sources


def joined(parts: Sequence[Examples], values: Sequence[np.ndarray]) -> Examples:
    """The targets and weights of `parts`, with `values` as their rows."""
    targets, weights = zip(*((part.targets, part.weights) for part in parts), strict=True)
    return Examples(np.vstack(values), np.vstack(targets), np.hstack(weights), parts[0].loss)


class Trial:
    """One fold, with a small bank and few windows, on which to try settings."""

    def __init__(
        self, bank: Windows, train: Examples, test: Examples, n_copies: int, seed: int
    ) -> None:
        self.train, self.test, self._n_copies, self._seed = train, test, n_copies, seed
        self._scanner = Scanner.of(bank)
        self._values, self._held_out = self._scanner(train.rows), self._scanner(test.rows)
        self._taught: dict[Augmentation, Examples] = {}

    def of_teacher(self, settings: Settings) -> np.ndarray:
        """Its logits for the held-out windows."""
        return self._logits(self._teacher(settings)(self._held_out))

    def of_student(self, settings: Settings) -> np.ndarray:
        """Those of a linear model on a few features, which imitates the teacher on copies."""
        augmentation = augmentation_of(settings, self._scanner.reader)
        rng = np.random.default_rng(self._seed + 1)
        copies, _ = augmentation.copies(self.train.rows, self._n_copies, rng)
        values = np.vstack([self._values, self._scanner(copies)])
        scores, every = self._teacher(settings)(values), 1 + values.shape[1] // _PILOT_CANDIDATES
        values, held_out = values[:, ::every], self._held_out[:, ::every]
        gram = Reconstruction.of(values, scores, np.ones(len(values), np.float32)).gram()
        chosen = np.fromiter(islice(forward(gram, np.arange(0)), _PILOT_FEATURES), int)
        weights = np.linalg.solve(gram.block(chosen), gram.B[chosen])
        return self._logits(
            Standard.of(values)(held_out)[:, chosen] @ weights + scores.mean(axis=0)
        )

    def _teacher(self, settings: Settings) -> BankTeacher:
        bank = self._scanner.reader
        if (key := augmentation_of(settings | {"mix": 0}, bank)) not in self._taught:
            rng = np.random.default_rng(self._seed)
            copies, _ = labelled_copies(self.train, key, self._n_copies, rng)
            values = [self._values, self._scanner(copies.rows)]
            self._taught[key] = joined([self.train, copies], values)
        return BankTeacher.of(bank, np.arange(bank.width), self._taught[key], settings)

    def _logits(self, deviations: np.ndarray) -> np.ndarray:
        return self.train.loss.scores_of_deviations(deviations, self.train.prior)


def ladders_for(kinds: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """The values that each setting may take, if only these `kinds` of augmentation are allowed."""
    return {k: values if k in kinds else values[:1] for k, values in STRENGTHS.items()} | SETTINGS


def defaults_of(ladders: Mapping[str, tuple[float, ...]]) -> Settings:
    return {name: values[:2][-1] for name, values in ladders.items()}


def tuned(
    trials: Sequence[Trial], ladders: Mapping[str, tuple[float, ...]], groups: np.ndarray | None
) -> Settings:
    """The settings that validate best. A student judges mixing, as no teacher learns by it.

    `groups` are those of the trials' held-out windows.
    """
    tests = [trial.test for trial in trials]
    held_out = joined(tests, [test.targets for test in tests])
    frequencies = np.vstack([np.tile(t.train.prior_scores, (len(t.test.rows), 1)) for t in trials])

    def result(settings: Settings, of_student: bool) -> Result:
        """The losses are those after calibration, since the blend will see to that."""
        each = (t.of_student(settings) if of_student else t.of_teacher(settings) for t in trials)
        both = np.stack([frequencies, logits := np.vstack([*each])])
        losses = held_out.losses(np.tensordot(blend_of(both, held_out), both, 1))
        return Result(settings, held_out.weights * losses, logits)

    of_teacher = {name: values for name, values in ladders.items() if name != "mix"}
    best = climbed(
        result(defaults_of(ladders), False), of_teacher, lambda s: result(s, False), groups
    )
    if len(ladders["mix"]) > 1:
        of_mix = {"mix": ladders["mix"]}
        best = climbed(result(best.settings, True), of_mix, lambda s: result(s, True), groups)
    return best.settings
