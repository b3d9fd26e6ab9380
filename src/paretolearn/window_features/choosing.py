"""What one fold does with its own training windows: thresholds, a teacher, and its features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from paretolearn.compact.distillation.fold import usable_unlabelled
from paretolearn.compact.distillation.tuning import Settings
from paretolearn.compact.examples import Examples
from paretolearn.compact.training_data import Stream, TrainingData
from paretolearn.evaluation.splitting import Fold as Split
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.windows import Windows
from paretolearn.window_features.candidates import Imitation, exaggerate_groups
from paretolearn.window_features.filters import with_thresholds
from paretolearn.window_features.levels import gram_of_levels
from paretolearn.window_features.scanning import Scanner
from paretolearn.window_features.selection import SharedCosts, Subproblem, selected
from paretolearn.window_features.teacher import (
    BankTeacher,
    Trial,
    augmentation_of,
    joined,
    labelled_copies,
    tuned,
)

_MOST_VALUES = 30_000_000  # of a bank, on the real windows that a teacher learns from
_MOST_CANDIDATES = 3600
# A fold only validates, so it takes these shares of the rows, copies, candidates and generations.
_EFFORT_OF_A_FOLD, _GENERATIONS_OF_A_FOLD = 0.55, 0.25
_SHARE_LABELLED = 0.7  # of the copies: those that keep their sources' targets
_COPIES_FOR_VALIDATION = 600
_TRIAL_ROWS, _TRIAL_COPIES, _TRIAL_FEATURES = 500, 500, 2000
_ROWS_AT_ONCE = 2048
_THRESHOLDS, _SAMPLE, _COPIES, _SEARCH, _TRIAL, _LEVELS, _DRAFT = range(7)


class Choice(NamedTuple):
    """What a fold found.

    Attributes
    ----------
    orders : list of ndarray
        For each row of limits, the chosen positions in the bank, best first. A numeric target has
        one more, of means alone.
    thresholds : ndarray
        The one that the fold drew for each feature of the bank, or 0 if that is no filter.
    real_logits, synthetic_logits : ndarray
        The teacher's, for all windows and for the fold's `Copies`.
    """

    orders: list[np.ndarray]
    thresholds: np.ndarray
    real_logits: np.ndarray
    synthetic_logits: np.ndarray


class Copies(NamedTuple):
    """Synthetic windows. The `labelled` come first, and those of held-out windows come last."""

    windows: np.ndarray
    sources: np.ndarray
    labelled: Examples
    n_training: int


@dataclass(frozen=True, eq=False)
class Chooser:
    """What the folds share.

    Attributes
    ----------
    windows : ndarray of int16
        The labelled ones, and then the unlabelled.
    splits : sequence of (train, test)
        The last is of all labelled windows.
    limits : ndarray of shape (n_orders, 3)
        The flash, RAM and cycles that each set of features may take, by `costs`.
    """

    data: TrainingData
    windows: np.ndarray
    splits: Sequence[Split]
    bank: Windows
    costs: SharedCosts
    limits: np.ndarray
    n_copies: int
    most_rows: int
    most_generations: int

    def copies(self, number: int, settings: Settings) -> Copies:
        """The same each time, so that they need not be kept."""
        rng, test = self._generator(_COPIES, number), self.splits[number][1]
        augmentation, sample = augmentation_of(settings, self.bank), self._sample(number)
        count = self._scaled(self.n_copies, number) if augmentation else 0
        n_labelled = int(_SHARE_LABELLED * count)
        labelled, sources = labelled_copies(self._labelled(sample), augmentation, n_labelled, rng)
        parts, real = [(labelled.rows, sample[sources])], self._taught_rows(number)
        n_held_out = min(count, _COPIES_FOR_VALIDATION) * (number == 0 and len(test) > 0)
        for rows, n in (real, count - len(sources)), (test, n_held_out):
            if n:
                made, sources = augmentation.copies(self.windows[rows], n, rng)
                parts.append((made, rows[sources]))
        windows, sources = map(np.concatenate, zip(*parts, strict=True))
        return Copies(windows, sources, labelled, count)

    def choice(self, number: int, settings: Settings) -> Choice:
        bank, imitation, logits = self.taught(number, settings)
        orders = self._orders(number, imitation) if len(self.limits) else []
        thresholds = np.array([getattr(feature, "threshold", 0) for feature in bank.features])
        return Choice(orders, thresholds, *np.split(logits, [len(self.windows)]))

    def taught(self, number: int, settings: Settings) -> tuple[Windows, Imitation, np.ndarray]:
        """The fold's bank, what it takes to reconstruct the teacher, and the teacher's logits."""
        sample, rows = self._sample(number), self._taught_rows(number)
        bank = with_thresholds(
            self.bank, self.windows[sample], self._generator(_THRESHOLDS, number)
        )
        scanner, real, copies = (
            Scanner.of(bank),
            self._labelled(sample),
            self.copies(number, settings),
        )
        values = scanner(np.concatenate([self.windows[rows], copies.windows[: copies.n_training]]))
        known = [values[: len(sample)], values[len(rows) :][: len(copies.labelled.rows)]]
        columns = self._unthinned
        teacher = BankTeacher.of(bank, columns, joined([real, copies.labelled], known), settings)
        scores = teacher(values)

        everything = np.concatenate([self.windows, copies.windows])
        scored = np.append(rows, len(self.windows) + np.arange(copies.n_training))
        deviations = np.empty((len(everything), real.n_scores), np.float32)
        deviations[scored], rest = scores, np.delete(np.arange(len(everything)), scored)
        for some in np.array_split(rest, 1 + len(rest) // _ROWS_AT_ONCE):
            deviations[some] = teacher(scanner(everything[some]))
        logits = real.loss.scores_of_deviations(deviations, real.prior).astype(np.float32)

        weights = np.ones(len(self.windows), np.float32)
        weights[sample] = real.weights
        sources = np.append(rows, copies.sources[: copies.n_training])
        taught = Examples(values, self._answers(scores, real.prior), weights[sources], real.loss)
        if (groups := self.data.groups) is not None:  # the unlabelled windows are one more
            exaggerate_groups(taught, np.append(groups, -1).take(sources, mode="clip"))
        return bank, Imitation(taught, scores, self.costs), logits

    def subproblems(self, number: int, imitation: Imitation) -> list[Subproblem]:
        most = self._scaled(_MOST_CANDIDATES, number)
        return imitation.subproblems(self.limits, most, self._generator(_DRAFT, number))

    def tuned(self, ladders: dict[str, tuple[float, ...]]) -> Settings:
        """On samples of the folds, with some of the filters."""
        features, groups, small = self.bank.features, self.data.groups, []
        tested: list[int] = []
        scans = [*dict.fromkeys(f.scan for f in features if isinstance(f, FilterCount))]
        left_out = {*scans} - {*scans[:: 1 + self.bank.width // _TRIAL_FEATURES]}
        bank = self.bank.only(i for i in self._unthinned if features[i].scan not in left_out)
        for number, (_, test) in enumerate(self.splits[:-1][:3]):
            rng = self._generator(_TRIAL, number)
            sides = [rng.permutation(rows)[:_TRIAL_ROWS] for rows in (self._sample(number), test)]
            train, held_out = map(self._labelled, sides)
            tested.extend(sides[1])
            n_copies = min(self.n_copies // 5, _TRIAL_COPIES)
            own = with_thresholds(bank, train.rows, rng)
            small.append(Trial(own, train, held_out, n_copies, int(rng.integers(2**31))))
        return tuned(small, ladders, None if groups is None else groups[tested])

    def _answers(self, deviations: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """The teacher's, as targets. Mixed and unlabelled windows have no others."""
        task, estimates = self.data.task, deviations + prior
        if task.loss.has_dispersion:
            return estimates
        return task.targets(task.decision(task.loss.bounded_link(estimates.clip(0), prior)))

    def _orders(self, number: int, imitation: Imitation) -> list[np.ndarray]:
        seed = int(self._generator(_SEARCH, number).integers(2**31))
        n_generations = self._scaled(self.most_generations, number, _GENERATIONS_OF_A_FOLD)
        orders: list[np.ndarray] = []
        for _, own in groupby(self.subproblems(number, imitation), lambda each: each.gram):
            problems = [*own]  # those with the same loss evolve together
            orders += map(imitation.ranked, problems, selected(problems, n_generations, seed))
        if self.data.labelled.loss.has_dispersion:
            rng = self._generator(_LEVELS, number)
            gram = gram_of_levels(self.bank, self._labelled(self._sample(number)), rng)
            ample = Subproblem(gram, self.costs.only(gram.features), self.limits[0])
            orders.append(gram.features[ample.ranked(ample.grown() or ample.cheapest)])
        return orders

    def _scaled(self, count: int, number: int, share: float = _EFFORT_OF_A_FOLD) -> int:
        return int(share * count) if len(self.splits[number][1]) else count

    def _sample(self, number: int) -> np.ndarray:
        """The labelled windows that the fold's teacher learns from."""
        train = self.splits[number][0]
        train = train[self.data.labelled.weights[train] > 0]
        if not len(train):
            raise ValueError("All training rows of a fold have a sample weight of 0.")
        return np.sort(
            self._generator(_SAMPLE, number).permutation(train)[: self._most_rows(number)]
        )

    def _taught_rows(self, number: int) -> np.ndarray:
        """`_sample`, and then some unlabelled windows."""
        data, sample = self.data, self._sample(number)
        if data.unlabelled is None:
            return sample
        more = usable_unlabelled(data, *self.splits[number])[: self._most_rows(number) // 2]
        return np.append(sample, len(data.labelled.targets) + more)

    def _most_rows(self, number: int) -> int:
        return self._scaled(min(self.most_rows, _MOST_VALUES // self.bank.width), number)

    def _labelled(self, rows: np.ndarray) -> Examples:
        labelled = self.data.labelled
        return replace(labelled, rows=self.windows[: len(labelled.targets)])[rows]

    def _generator(self, purpose: int, number: int) -> np.random.Generator:
        return self.data.generator(Stream.COSTLY_INPUTS, purpose, number)

    @cached_property
    def _unthinned(self) -> np.ndarray:
        """The positions of the features that are no quicker form of another."""
        forms = pd.factorize(pd.Series([feature.every(1) for feature in self.bank.features]))[0]
        steps = pd.Series([feature.step for feature in self.bank.features])
        return np.flatnonzero(steps == steps.groupby(forms).transform("min"))
