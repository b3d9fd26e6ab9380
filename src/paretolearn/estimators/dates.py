"""When a date's count of days is a feature, though later rows lie beyond all that were seen."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.table import Table, days_since_1970, listed
from paretolearn.estimators.splits import forward_folds
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.program.ops import dense
from paretolearn.tasks import Task

_MOST_ROWS, _MOST_FEATURES, _MOST_PAIRED = 4000, 100, 5
_STANDARD_ERRORS = 2
_DAYS_OF_A_YEAR = 365
_GRACE = 0.05  # as a share of the dates' span: a shuffled test set reaches a little past them


def encodings_to_try(table: Table, y: np.ndarray, task: Task, monotone: list[str]) -> list[Table]:
    """`table` as a new fit encodes its dates, and then as checkpoints of formats 3 and 2 did."""
    if not (names := frozenset(column.name for column in table.columns if column.kind == "date")):
        return [table]
    table = replace(table, whole_dates=names.intersection(monotone))
    return [_without_unsupported_days(table, y, task), table, replace(table, whole_dates=names)]


def _without_unsupported_days(table: Table, y: np.ndarray, task: Task) -> Table:
    """`table`, whose dates give their count of days only where forward validation supports it.

    A forest learns from earlier rows, and is scored on later ones, with and without the count.
    Two dates are also kept if the time between them is of use, as an age or a delay is.
    """
    positions = {c.name: p for p, c in enumerate(table.columns) if c.kind == "date"}
    if not (names := [name for name in positions if name not in table.whole_dates]):
        return table
    rows = sample_rows(len(y), _MOST_ROWS, 0)
    some, targets = table.take(rows), task.as_columns(task.encode(y[rows]))
    days = {name: days_since_1970(some.series(positions[name])) for name in positions}
    others = _other_features(some, days, targets)

    def helps(feature: np.ndarray, own_days: np.ndarray) -> bool:
        return _helps_later_rows(
            feature, others, targets, own_days if some.times is None else some.times
        )

    kept = {name for name in names if helps(days[name], days[name])}
    for first, second in combinations([*positions][:_MOST_PAIRED], 2):
        is_open = not {first, second} <= kept
        if is_open and helps(days[second] - days[first], np.fmax(days[first], days[second])):
            kept |= {first, second}
    if not (unsupported := [name for name in names if name not in kept]):
        return table
    notice = (
        f"Of the dates in {listed(unsupported)}, only the weekday, month and hour are used. Their "
        "count of days did not help to predict later rows from earlier ones."
    )
    return replace(table, calendar_dates=frozenset(unsupported), notices=[*table.notices, notice])


def _other_features(
    table: Table, days: Mapping[str, np.ndarray], targets: np.ndarray
) -> np.ndarray:
    """Those that correlate most with the targets. Text is left out, and so are counts of days."""
    columns = [replace(c, kind="ignored") if c.is_free_text else c for c in table.columns]
    encoder, features = Encoder(), np.zeros((len(targets), 1))
    with suppress(ValueError):  # there is no other feature, or the fit is about to refuse one
        X = encoder.fit_transform(replace(table, columns=columns, calendar_dates=frozenset(days)))
        # Within one year, the month would stand in for the count of days.
        brief = [name for name, own in days.items() if not _span(own) > _DAYS_OF_A_YEAR]
        strengths = np.square(X.T @ (targets - targets.mean(axis=0))).sum(axis=1)
        best = np.argsort(-strengths, kind="stable")
        is_proxy = np.isin(encoder.get_feature_names_out(), [f"{name}: month" for name in brief])
        features = np.hstack([features, dense(X[:, best[~is_proxy[best]][:_MOST_FEATURES]])])
    return features


def _span(days: np.ndarray) -> float:
    return np.fmax.reduce(days) - np.fmin.reduce(days)


def _helps_later_rows(
    feature: np.ndarray, others: np.ndarray, targets: np.ndarray, times: np.ndarray
) -> bool:
    """Whether it clearly lowers the latest fold's Brier loss, and clearly raises no other's."""
    known = np.flatnonzero(~np.isnan(feature + times))
    if len(np.unique(times[known])) < 2:
        return False
    with_feature = np.column_stack([others, feature - feature[known].min()])

    def losses(X: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        forest = ExtraTreesRegressor(24, min_samples_leaf=8, random_state=0)
        predicted = forest.fit(X[train], np.squeeze(targets)[train]).predict(X[test])
        return np.square(predicted.reshape(len(test), -1) - targets[test]).sum(axis=1)

    for number, fold in enumerate(forward_folds(times[known])):
        split = [known[side] for side in fold]
        gains = losses(others, *split) - losses(with_feature, *split)
        margin = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        if gains.mean() < -margin or (number == 0 and gains.mean() <= margin):
            return False
    return True


def spans_of(table: Table, encoder: Any) -> dict[str, list[float]]:
    """The first and the last day of each date whose count of days `encoder` gives."""
    days = {name: _days_in(table, name) for name in _counted_by(encoder, table)}
    return {
        name: [float(np.nanmin(own)), float(np.nanmax(own))]
        for name, own in days.items()
        if not np.isnan(own).all()
    }


def notices_of(spans: Mapping[str, list[float]]) -> list[str]:
    return [
        f"The model leans on the date {name!r}, which ends at {_spelled(last)}. It may do worse on "
        "rows that are much later, so fit it again as new rows come."
        for name, (_, last) in spans.items()
    ]


def warnings_of(spans: Mapping[str, list[float]], encoder: Any, table: Table) -> list[str]:
    """For each date in `spans` that `encoder` reads, and that rows of `table` go beyond."""
    return [
        f"Some rows are later than {_spelled(last)}, where the training rows' {name!r} ends. The "
        "model leans on that date, so their predictions may be far off."
        for name, (first, last) in spans.items()
        if name in _counted_by(encoder, table)
        and (_days_in(table, name) > last + _GRACE * (last - first)).any()
    ]


def _days_in(table: Table, name: str) -> np.ndarray:
    return days_since_1970(table.series(table.feature_names.index(name)))


def _counted_by(encoder: Any, table: Table) -> list[str]:
    if not isinstance(encoder, Encoder):  # the user's pipeline gets the dates themselves
        return [c.name for c in table.columns if c.kind == "date" and c.name in encoder.columns_]
    return [own.column for own in encoder.codings_ if own.kind == "date" and own.has_days]


def _spelled(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))
