"""How far new rows are from the training rows, judged by a small summary of each column.

A column is *far off* if most of its values are of a sort that training seldom saw. A plain shift
is not enough for that: rows of one class, or of one week, are shifted and yet ordinary.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.utils.validation import check_is_fitted

from paretolearn.program.ops import dense
from paretolearn.program.records import Record, as_json, from_json

FEWEST_ROWS = 5
"""`predict` does not judge fewer."""
MOST_SPARSE_COLUMNS = 2000

_MOST_ROWS, _ROWS_FOR_PREDICT, _FEWEST_SAMPLED_ROWS, _MOST_CELLS = 20_000, 1000, 200, 4_000_000
_DECILES = np.arange(1, 10) / 10
_N_BINS = 2 * len(_DECILES) + 4  # at and between the deciles, past each end, and missing
_CHANCE = 1e-4
_SELDOM = 0.11  # a tenth, and its rounding
_NEWLY_MISSING = 0.25
_OTHER_SCALE = 4
_MOST_WARNINGS = 5

_SIGNS = ("missing", "outside", "zero", "large", "small")
# For each kind of column, the signs by which it can be far off. Later dates are to be expected,
# and the reader of a table names new categories.
_SIGNS_OF = {"number": _SIGNS, "level": ("outside",), "spread": ("outside",)}


class DriftWarning(UserWarning):
    """The rows to predict are unlike the training rows, so their predictions may be wrong."""


@dataclass(frozen=True, eq=False)
class TrainingSummary(Record):
    """Rounded quantiles and shares of each column of an array. It holds none of the rows.

    Subclasses turn tables and windows into such columns. Each array has a row for each column.

    Attributes
    ----------
    names, kinds : tuple of str
    positions : ndarray of shape (n_columns,)
        Of each in the training data.
    ends : ndarray of shape (n_columns, 2)
        The range, rounded outwards.
    deciles : ndarray of shape (n_columns, 9)
    magnitudes : ndarray of shape (n_columns, 2)
        Values other than 0 are seldom nearer to it than the first, or farther than the second.
    bins : ndarray of shape (n_columns, n_bins)
        The number of rows in each bin.
    signs : ndarray of shape (n_columns, n_signs, 2)
        How many rows showed each sign of being far off, and how many could have.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    positions: np.ndarray
    ends: np.ndarray
    deciles: np.ndarray
    magnitudes: np.ndarray
    bins: np.ndarray
    signs: np.ndarray

    noun: ClassVar[str] = "column"

    @classmethod
    def of(
        cls, X: Any, positions: np.ndarray, names: Sequence[str], kinds: Sequence[str], **more: Any
    ) -> Self:
        """Summarise the training data X."""
        unknown = np.zeros(0)
        self = cls(tuple(names), tuple(kinds), np.asarray(positions, int), *[unknown] * 5, **more)
        values = self._sampled(X, _MOST_ROWS)
        values = np.where(np.isinf(values), np.nan, values)
        low, *deciles, high = _quantiles(values, [0, *_DECILES, 1])
        sizes = _quantiles(np.where(values == 0, np.nan, np.abs(values)), [0.1, 0.5, 0.9])
        limits = (
            np.fmin(sizes[0], sizes[1] / _OTHER_SCALE),
            np.fmax(sizes[2], sizes[1] * _OTHER_SCALE),
        )
        width = high - low
        self = replace(
            self,
            ends=np.array([-_rounded_up(-low, width, 2), _rounded_up(high, width, 2)]).T,
            deciles=_rounded_up(np.array(deciles), width, 3).T,
            magnitudes=_rounded_up(np.array(limits), np.inf, 3).T,
        )
        return replace(self, bins=self._binned(values), signs=self._signs_in(values))

    def only(self, is_kept: np.ndarray) -> Self:
        kept = np.flatnonzero(is_kept)
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: dict[str, Any] = {
            name: tuple(part[i] for i in kept) if isinstance(part, tuple) else part[kept]
            for name, part in parts.items()
        }
        return replace(self, **taken)

    def compared(self, X: Any) -> pd.DataFrame:
        """What `drift` gives."""
        values = self._sampled(X, _MOST_ROWS)
        signs, kinds = self._signs_in(values), np.array(self.kinds, str)
        now, before = _share(signs), _share(self.signs)
        is_amount, is_category = ~np.isin(kinds, ("category", "date")), kinds == "category"
        table = {
            "shift": _stability_index(self.bins, self._binned(values)),
            "missing": now[:, 0],
            "training_missing": before[:, 0],
            "new_categories": np.where(is_category, now[:, 1], np.nan),
            "outside_range": np.where(is_category, np.nan, now[:, 1]),
            "median": np.where(is_amount, _quantiles(values, [0.5])[0], np.nan),
            "training_median": np.where(is_amount, self.deciles[:, len(_DECILES) // 2], np.nan),
            "far_off": self._far_off(signs, self._can_show | _only("outside", is_category)).any(1),
        }
        found = self._by_name(pd.DataFrame(table, pd.Index(self.names, object, name=self.noun)))
        return found.sort_values(["far_off", "shift"], ascending=False, kind="stable")

    def warnings_of(self, X: Any) -> list[str]:
        """A message for each column of X that is far off."""
        if self._n_rows(X) < FEWEST_ROWS or not self.names:
            return []
        values = self._sampled(X, _ROWS_FOR_PREDICT)
        signs = self._signs_in(values)
        far_off = self._far_off(signs, self._can_show)
        far_off[:, 0] &= signs[:, 0, 0] < len(values)  # the reader names a wholly blank column
        found: dict[str, str] = {}
        for i in np.flatnonzero(far_off.any(axis=1)).tolist():
            sign = far_off[i].argmax()
            finding = self._finding(i, _SIGNS[sign], _share(signs)[i, sign], values[:, i])
            found.setdefault(self.names[i], finding)
        said = [
            f"{self.noun.capitalize()} {name!r} is unlike the training data, so predictions may be "
            f"wrong. {found[name]}"
            for name in [*found][:_MOST_WARNINGS]
        ]
        if n_more := len(found) - len(said):
            said[-1] += f" The same goes for {n_more:,} more, which drift() lists."
        return said

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "TrainingSummary":
        return from_json(state)

    def _n_rows(self, X: Any) -> int:
        return X.shape[0]

    def _values(self, X: Any, rows: np.ndarray) -> np.ndarray:
        """Some rows of X as floats, with a column for each of `names`."""
        some = X[rows][:, self.positions] if sparse.issparse(X) else X[np.ix_(rows, self.positions)]
        return dense(some).astype(float)

    def _by_name(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` with one row for each distinct name."""
        return table

    def _sampled(self, X: Any, most: int) -> np.ndarray:
        n_rows = self._n_rows(X)
        most = min(most, max(_MOST_CELLS // max(len(self.names), 1), _FEWEST_SAMPLED_ROWS))
        if n_rows <= most:
            return self._values(X, np.arange(n_rows))
        return self._values(X, np.sort(np.random.default_rng(0).choice(n_rows, most, False)))

    def _binned(self, values: np.ndarray) -> np.ndarray:
        """A value that equals a decile has a bin of its own, as a common code needs."""
        bins = (values >= self.ends[:, 0]).astype(int) + (values > self.ends[:, 1])
        for decile in self.deciles.T:
            bins += values >= decile
            bins += values > decile
        bins[np.isnan(values)] = _N_BINS - 1
        places = bins + _N_BINS * np.arange(len(self.names))
        counts = np.bincount(places.ravel(), minlength=_N_BINS * len(self.names))
        return counts.reshape(-1, _N_BINS).astype(np.uint16)

    def _signs_in(self, values: np.ndarray) -> np.ndarray:
        """A change of units leaves 0 as it is, so it is looked for among the other values."""
        sizes, (low, high), (small, large) = np.abs(values), self.ends.T, self.magnitudes.T
        n_missing, n_zeros = np.isnan(values).sum(axis=0), (values == 0).sum(axis=0)
        n_present = len(values) - n_missing
        counts = [
            (n_missing, n_missing + n_present),
            (((values < low) | (values > high)).sum(axis=0), n_present),
            (n_zeros, n_present),
            ((sizes > large).sum(axis=0), n_present - n_zeros),
            (((sizes < small) & (sizes > 0)).sum(axis=0), n_present - n_zeros),
        ]
        return np.array(counts, np.uint16).transpose(2, 0, 1)

    @cached_property
    def _can_show(self) -> np.ndarray:
        by_kind = {kind: np.isin(_SIGNS, _SIGNS_OF.get(kind, "missing")) for kind in {*self.kinds}}
        return np.array([by_kind[kind] for kind in self.kinds], bool).reshape(-1, len(_SIGNS))

    def _far_off(self, signs: np.ndarray, can_show: np.ndarray) -> np.ndarray:
        """For each column and sign, whether it is common now, and more so than chance explains."""
        now, before = _share(signs), _share(self.signs)
        found = (now >= 0.5) & (before <= _SELDOM)
        found[:, 0] = now[:, 0] - before[:, 0] >= _NEWLY_MISSING * (1 - before[:, 0])
        found &= can_show & (now > before)
        # The chance of so many, given that the training rows only estimate the true share.
        for place in zip(*found.nonzero(), strict=True):
            (k, n), (k_before, n_before) = signs[place].tolist(), self.signs[place].tolist()
            chances = stats.betabinom.pmf(range(k, n + 1), n, k_before + 1, n_before - k_before + 1)
            found[place] = chances.sum() < _CHANCE
        return found

    def _finding(self, i: int, sign: str, share: float, values: np.ndarray) -> str:
        before, kind = _share(self.signs)[i, _SIGNS.index(sign)], self.kinds[i]
        if sign in ("missing", "zero"):
            state = "blank" if sign == "missing" else "0"
            return f"It is {state} in {share:.0%} of the rows, against {before:.0%} in training."
        (low, high), (small, large) = (map(as_figure, p[i]) for p in (self.ends, self.magnitudes))
        subject = "its values" if kind == "number" else f"its windows have a {kind} that"
        verb = "lie" if kind == "number" else "lies"
        finding = {
            "outside": f"{subject} {verb} outside the training range, {low} to {high}",
            "large": f"its values other than 0 are larger than {large}, against {before:.0%} then",
            "small": f"its values other than 0 are smaller than {small}, against {before:.0%} then",
        }[sign]
        median = as_figure(np.nanmedian(values if sign == "outside" else values[values != 0]))
        return f"{share:.0%} of {finding}. Their median is {median}. Have its units changed?"


class DriftMixin:
    """`drift`, and the warning of `predict`, for an estimator that keeps a `TrainingSummary`."""

    # Of every column that some point reads. A model of format 3 or older has none.
    _training_summary: TrainingSummary | None = None

    def drift(self, X: Any) -> pd.DataFrame:
        """Compare new rows with the training rows, in each column or channel that the model reads.

        It needs no target. Of more than 20,000 rows or windows it takes a sample.

        Parameters
        ----------
        X
            Rows, windows or recordings, as `predict` takes them.

        Returns
        -------
        DataFrame
            A row for each column or channel, with the most changed first.

            ``shift``
                The population stability index, over the training rows' deciles and the missing
                values. From 0.25 on, a shift is usually called large.
            ``missing``, ``training_missing``, ``new_categories``, ``outside_range``
                Shares of the rows. The last two are among those that have a value.
            ``median``, ``training_median``
                Of a number, or of the length of a text. A channel has ``level`` and ``spread`` in
                their place: the medians of its windows' means and standard deviations.
            ``far_off``
                Whether most values are of a sort that training seldom saw, or far more are missing.
        """
        check_is_fitted(self)
        if (summary := self._summary_of_point) is None:
            raise ValueError(
                "This model was stored before models kept a summary of their training rows, which "
                "drift needs. Fit it again."
            )
        return summary.compared(self._as_summarised(X))

    @cached_property
    def _summary_of_point(self) -> TrainingSummary | None:
        summary = self._training_summary
        return summary and summary.only(self._reads(summary))

    def _select_summary(self) -> None:
        """Call it when the point changes, so that predicting changes nothing."""
        self._summary_of_point = type(self)._summary_of_point.func(self)  # type: ignore[attr-defined]

    def _trim_summary(self) -> None:
        self._training_summary = self._summary_of_point

    def _reads(self, summary: TrainingSummary) -> np.ndarray:
        """For each column of `summary`, whether the current point reads it."""
        raise NotImplementedError

    def _as_summarised(self, X: Any) -> Any:
        """The user's X in the form that the summary takes."""
        raise NotImplementedError

    def _warn_of_drift(self, X: Any) -> None:
        """X is in the form that the summary takes."""
        summary = self._summary_of_point
        warn(summary.warnings_of(X) if summary else ())


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, DriftWarning, stacklevel=3)


def summary_of_array(X: Any, positions: np.ndarray, names: Any = None) -> TrainingSummary:
    """Of some columns of X. Without `names` they are called x0, x1 and so on."""
    positions = commonest_columns(X, positions)
    names = [f"x{p}" if names is None else names[p] for p in positions]
    return TrainingSummary.of(X, positions, names, ["number"] * len(names))


def commonest_columns(X: Any, positions: np.ndarray) -> np.ndarray:
    """`positions`; but of a very wide sparse X, only those that are filled in most often."""
    if not sparse.issparse(X) or len(positions) <= MOST_SPARSE_COLUMNS:
        return positions
    counts = np.bincount(X.indices, minlength=X.shape[1])[positions]
    return np.sort(positions[np.argsort(-counts, kind="stable")[:MOST_SPARSE_COLUMNS]])


def as_figure(value: float) -> str:
    """With three significant digits, or all that come before the point."""
    return f"{value:z,.0f}" if 100 <= abs(value) < 1e15 else f"{value:z.3g}"


def _only(sign: str, columns: np.ndarray) -> np.ndarray:
    return columns[:, None] & (np.array(_SIGNS) == sign)


def _share(signs: np.ndarray) -> np.ndarray:
    return signs[..., 0] / np.maximum(signs[..., 1], 1)


def _quantiles(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Of each column, without its missing values. `np.nanquantile` loops over columns in Python."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = (np.array(levels)[:, None] * last).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0)


def _rounded_up(values: np.ndarray, widths: Any, n_digits: int) -> np.ndarray:
    """To `n_digits` of the value itself or, if that is finer, of its column's width."""
    with np.errstate(all="ignore"):
        sizes = np.where(widths > 0, np.fmin(np.abs(values), widths), np.abs(values))
        steps = 10.0 ** (np.floor(np.log10(sizes)) + 1 - n_digits)
        return np.fmax(np.ceil(values / steps) * steps, values)


def _stability_index(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    totals = [counts.sum(axis=1, keepdims=True) for counts in (before, now)]
    least = 0.5 / np.minimum(*totals)  # the share of an empty bin, which has no logarithm
    p, q = np.maximum(before / totals[0], least), np.maximum(now / totals[1], least)
    return ((q - p) * np.log(q / p)).sum(axis=1)
