"""Dates that a model leans on, though later rows will lie beyond all that it has seen."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from paretolearn.data.table import Table, days_since_1970
from paretolearn.validation.predictions import ask
from paretolearn.validation.splitting import sample_rows

WARNING = "Some rows are later than"

_ROWS = 300
_WEEK, _WEEKS_OF_A_YEAR = 7, 364
# A change of the probabilities matters past this, and past this share of how the rows' differ.
_LEAST_CHANGE, _SHARE_OF_SPREAD = 0.02, 0.25
_GRACE = 0.05  # as a share of the dates' span: a shuffled test set reaches a little past them


def dates_leaned_on(models: Callable[[], list[Any]], table: Table) -> dict[str, list[float]]:
    """The first and last day of each column whose moving past its end changes the answers much."""
    if table.is_sparse or not any(column.kind == "date" for column in table.columns):
        return {}
    some, found = table.take(sample_rows(len(table.X), _ROWS, 0)), {}
    for model in models():
        for name in _days_read_by(model):
            days = days_since_1970(table.X[name])
            if not np.isnan(days).all():
                first, last = float(np.nanmin(days)), float(np.nanmax(days))
                if _changes_much(model, some, _moved(some, name, last - first)):
                    found[name] = [first, last]
    return found


def notices_of(leaned_on: Mapping[str, list[float]], *, is_shuffled: bool) -> list[str]:
    advice = (
        " Shuffled folds cannot show that. Validate on the latest rows, as `order_by` does, or "
        "leave the column out."
    )
    return [
        f"The model leans on the date {name!r}, which ends at {_spelled(last)}. Later rows lie "
        f"beyond all that it has seen, and may do far worse.{advice * is_shuffled}"
        for name, (_, last) in leaned_on.items()
    ]


def warnings_of(leaned_on: Mapping[str, list[float]], model: Any, table: Table) -> list[str]:
    def is_passed(name: str, first: float, last: float) -> bool:
        days = days_since_1970(table.series(table.feature_names.index(name)))
        return bool((days > last + _GRACE * (last - first)).any())

    return [
        f"{WARNING} {_spelled(last)}, where the training rows' {name!r} ends. The model leans on "
        "that date, so their predictions may be far off."
        for name, (first, last) in leaned_on.items()
        if name in _days_read_by(model) and is_passed(name, first, last)
    ]


def _days_read_by(model: Any) -> list[str]:
    """A weekday, a month and an hour come round again."""
    if (codings := getattr(model._selected[1], "codings_", None)) is not None:
        return [own.column for own in codings if own.kind == "date" and own.has_days]
    return [name for name in model.required_columns_ if model.schema_.by_name[name].kind == "date"]


def _moved(rows: Table, name: str, span: float) -> Table:
    """By whole weeks or years, so that little else changes."""
    period = _WEEKS_OF_A_YEAR if span > _WEEKS_OF_A_YEAR / 2 else _WEEK
    shift = np.timedelta64(period * max(ceil(span / period), 1), "D")
    X = rows.X.copy()
    X[name] = X[name].to_numpy("datetime64[ms]") + shift
    return replace(rows, X=X)


def _changes_much(model: Any, rows: Table, moved: Table) -> bool:
    is_multilabel = model.predict(rows).ndim == 2

    def answers(table: Table) -> np.ndarray:
        said = ask(model, table, None if is_multilabel else model.classes_)
        if said.probabilities is not None:
            return said.probabilities
        return said.predicted if is_multilabel else np.eye(len(model.classes_))[said.predicted]

    before = answers(rows)
    others = answers(moved), before.mean(axis=0)
    change, spread = (np.abs(other - before).max(axis=1).mean() for other in others)
    return bool(change > max(_LEAST_CHANGE, _SHARE_OF_SPREAD * spread))


def _spelled(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))
