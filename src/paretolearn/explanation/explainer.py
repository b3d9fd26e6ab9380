"""The tables that `explain` gives: a program's description, and the reasons for each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.evaluation.splitting import sample_rows
from paretolearn.explanation import values
from paretolearn.explanation.bins import BinCard, is_scorecard
from paretolearn.explanation.filters import drawn_filters
from paretolearn.explanation.rules import Card, scorecard_of
from paretolearn.explanation.shares import logits_of, shares_of
from paretolearn.explanation.variables import Variable, owners_of, variables_of
from paretolearn.explanation.weights import weights_of
from paretolearn.program.ops import Classes, Labels, TwoClasses, Value, dense
from paretolearn.program.program import Program
from paretolearn.program.records import Record, as_json, from_json

BASE, IF_MISSING = "(typical row)", "value if missing"

_PAIRS_OF_ORDERS = 4
_ROWS_FOR_TYPICAL, _ROWS_FOR_IMPORTANCE = 1000, 128
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Profile(Record):
    """What an explanation needs to know of the training rows. It holds none of them.

    Attributes
    ----------
    typical, have_missing : ndarray
        For each input but a text's terms: its median or its commonest category, and whether it
        was ever missing.
    importances : ndarray of shape (n_columns,)
        Each column's mean absolute share of the scores, scaled so that all add up to 1.
    have_fractions : ndarray or None
        For each of the same inputs as `typical`, whether it was ever not a whole number.
    tallies : ndarray or None
        For a scorecard, what `BinCard.tallies` gives.
    """

    typical: np.ndarray
    have_missing: np.ndarray
    importances: np.ndarray
    have_fractions: np.ndarray | None = None
    tallies: np.ndarray | None = None

    @classmethod
    def of(cls, program: Program, X: Any) -> Self:
        """Summarise the training rows X, which are encoded as the program takes them."""
        variables = [v for v in variables_of(program) if v.kind != "term"]
        owners, X = owners_of(variables), _read_by(program, X)
        is_missing = X[:, : len(owners)] != X[:, : len(owners)]
        some = dense(X[sample_rows(X.shape[0], _ROWS_FOR_TYPICAL, 0)][:, : len(owners)])
        parts = (_typical(v, some[:, owners == i]) for i, v in enumerate(variables))
        profile = cls(np.concatenate([[], *parts]), is_missing.sum(axis=0) > 0, np.zeros(0))
        some = X[sample_rows(X.shape[0], _ROWS_FOR_IMPORTANCE, 0)]
        sizes = np.abs(Explainer(program, profile, ()).by_column(some, 1)).mean(axis=(0, 1))
        fractions = (dense(X[:, : len(owners)]) % 1 > 0).any(axis=0)
        return replace(profile, importances=sizes / (sizes.sum() or 1), have_fractions=fractions)

    def with_tallies(
        self, program: Program, X: Any, targets: np.ndarray, weights: np.ndarray
    ) -> Self:
        """For a scorecard, from all its training rows. `targets` are 1 for the second class."""
        card = BinCard.of(program, variables_of(program))
        return replace(self, tallies=card.tallies(program.vectors(X), targets, weights))

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Profile":
        return from_json(state)


@dataclass(frozen=True, eq=False)
class Explainer:
    """Explains a program. `targets` name its classes or labels, `feature_names` its columns.

    `categories` has those of each column of a table. `event` is the one of two classes whose rate
    and probability a scorecard gives.
    """

    program: Program
    profile: Profile | None
    targets: Sequence[Any]
    feature_names: Sequence[Any] | None = None
    categories: Mapping[str, Sequence[str]] | None = None
    event: int = 1

    @cached_property
    def variables(self) -> list[Variable]:
        variables = variables_of(self.program, self.feature_names, self.categories)
        if self.profile is not None and self.profile.have_fractions is not None:
            for owner in owners_of(variables)[np.flatnonzero(self.profile.have_fractions)]:
                variables[owner] = replace(variables[owner], is_whole=False)
        return variables

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))

    def importances(self) -> pd.Series:
        """Each column's importance, the largest first. NaN if the model was stored without them."""
        known = np.nan if self.profile is None else self.profile.importances
        importances = pd.Series(known, pd.Index(self.columns, object), float, "importance")
        return importances.sort_values(ascending=False, kind="stable")

    def scorecard(self) -> pd.DataFrame:
        """Each rule's points. It is empty unless the program is of rules or trees."""
        lines = self._points_by_rule
        return pd.DataFrame([*lines.values()], [*lines], self.point_titles, float)

    @property
    def _points_by_rule(self) -> dict[str, np.ndarray]:
        scale = self.program.decision.scale
        return self._as_points({rule: scale * own for rule, own in self._scores_by_rule.items()})

    def _as_points(self, logits: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Points are logits, but a regressor's are in the units of its target."""
        last = self.program.decision
        return values.in_units(logits, last) if isinstance(last, Value) else logits

    def weights(self) -> pd.DataFrame:
        """What each input adds to the logits for each unit. It is empty unless that is constant."""
        weights = self._as_points(weights_of(self.program, self.variables))
        table = pd.DataFrame([*weights.values()], [*weights], self.point_titles, float)
        if weights and self.profile is not None and self.profile.have_missing.any():
            fills = np.concatenate([variable.fill for variable in self.variables])
            table[IF_MISSING] = [np.nan, *np.where(self.profile.have_missing, fills, np.nan)]
        return table

    @cached_property
    def bin_card(self) -> BinCard | None:
        """The card by column, if the program is of the family of scorecards."""
        return BinCard.of(self.program, self.variables) if is_scorecard(self.program) else None

    def bin_tables(self) -> dict[str, pd.DataFrame]:
        """That card's lines, and the meaning of each total, by their kinds in `description`."""
        if (card := self.bin_card) is None:
            return {}
        tallies = None if self.profile is None else self.profile.tallies
        lines = card.lines(tallies, self.targets, self.event)
        return {"bin": lines, "total": card.totals(self.targets, self.event)}

    def card(self) -> Card | None:
        """The scorecard, rounded for print and with the program's decision."""
        scores = self._scores_by_rule
        if scores and isinstance(self.program.decision, Value):
            return values.card_of(self._points_by_rule, self.program.decision)
        return Card.of(scores, self.program.decision) if scores else None

    @property
    def point_titles(self) -> list[str]:
        is_binary = isinstance(self.program.decision, TwoClasses)
        return [f"points for {target}" for target in self.targets[int(is_binary) :]] or ["points"]

    @property
    def meaning_of_a_score(self) -> str:
        if isinstance(self.program.decision, TwoClasses):
            return f"the log-odds of {str(self.targets[1])!r}"
        if isinstance(self.program.decision, Classes):
            return "the log of the class's probability, apart from a constant for each row"
        if isinstance(self.program.decision, Value):
            return values.meaning_of_a_sum(self.program.decision)
        return "the label's log-odds" if self.targets else "the score"

    @cached_property
    def _scores_by_rule(self) -> dict[str, np.ndarray]:
        have_missing = np.ones(len(self.variables), bool)
        if self.profile is not None:
            owners = owners_of(self.variables)[np.flatnonzero(self.profile.have_missing)]
            have_missing = np.isin(np.arange(len(self.variables)), owners)
        return scorecard_of(self.program, self.variables, have_missing)

    def description(self) -> pd.DataFrame:
        parts = self.bin_tables() | {"column": self.importances().to_frame()}
        others = {"rule": self.scorecard(), "weight": self.weights()}
        others["filter"] = drawn_filters(self.program)
        parts |= {kind: table for kind, table in others.items() if len(table)}
        return pd.concat(parts, names=["kind", "name"])

    def reasons(self, X: Any, index: pd.Index) -> pd.DataFrame:
        """The table that `explain` gives for the encoded rows X."""
        by_column = self.by_column(X := _read_by(self.program, X))
        start = np.tile(logits_of(self.program, self._typical[None]), (X.shape[0], 1))
        rivals, names = self.rivals(X), np.array([*self.targets], object)
        base = _explained(start, rivals)
        if rivals is not None:
            levels = [index.to_flat_index(), *names[rivals.T]]
            index = pd.MultiIndex.from_arrays(levels, names=[index.name, "class", "versus"])
        elif isinstance(self.program.decision, Labels):
            levels = [index.to_flat_index(), names]
            index = pd.MultiIndex.from_product(levels, names=[index.name, "label"])
        table = np.dstack([base, by_column]).reshape(len(index), -1)
        if isinstance(self.program.decision, Value):
            table = values.shares_in_units(table, self.program.predict(X), self.program.decision)
        return pd.DataFrame(table, index, [BASE, *self.columns])

    def remarks(self, reasons: pd.DataFrame) -> dict[str, np.ndarray]:
        """Any more columns that the command `explain` writes before those of `reasons`."""
        return {}

    def rivals(self, X: Any) -> np.ndarray | None:
        """For over two classes: each row's answer, or its likeliest class, and the runner-up."""
        if not isinstance(self.program.decision, Classes):
            return None
        logits, predicted = logits_of(self.program, X), self.program.predict(X)
        first = np.where(predicted < 0, logits.argmax(axis=1), predicted)
        logits[np.arange(len(first)), first] = -np.inf
        return np.column_stack([first, logits.argmax(axis=1)])

    def by_column(self, X: Any, n_pairs: int = _PAIRS_OF_ORDERS) -> np.ndarray:
        """Each column's share of each score, of shape (n_rows, n_labels or 1, n_columns)."""
        columns = pd.Index(self.columns).get_indexer([v.column for v in self.variables])
        X, owners, parts = _read_by(self.program, X), owners_of(self.variables), []
        step = _CELLS_AT_ONCE // ((X.size // X.shape[0] + 1) * (len(self.targets) + 1)) + 1
        for block in (X[start : start + step] for start in range(0, X.shape[0], step)):
            shares = shares_of(self.program, block, self._typical, owners, n_pairs)
            rivals = self.rivals(block)
            logits = _explained(shares.logits, None if rivals is None else rivals[shares.rows])
            part = np.zeros((block.shape[0], len(self.columns), logits.shape[1]))
            np.add.at(part, (shares.rows, columns[shares.variables]), logits)
            parts.append(part.transpose(0, 2, 1))
        return np.concatenate(parts)

    @cached_property
    def _typical(self) -> np.ndarray:
        assert self.profile is not None
        return np.pad(self.profile.typical, (0, self.program.width - len(self.profile.typical)))


def _explained(logits: np.ndarray, rivals: np.ndarray | None) -> np.ndarray:
    return logits if rivals is None else -np.diff(np.take_along_axis(logits, rivals, axis=1))


def _read_by(program: Program, X: Any) -> Any:
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    return X if program.inputs is None or X.shape[1] == program.width else X[:, program.inputs]


def _typical(variable: Variable, entries: np.ndarray) -> np.ndarray:
    present = entries[~np.isnan(entries).any(axis=1)]
    if 2 * len(present) < len(entries):
        return np.full(entries.shape[1], np.nan)
    if variable.kind != "category":
        return np.quantile(present, 0.5, axis=0, method="lower")
    cases, counts = np.unique(present, axis=0, return_counts=True)
    return cases[counts.argmax()]
