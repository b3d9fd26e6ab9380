"""`decide` and `explain`, for `CompactClassifier` and for the estimators around it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact.front import with_programs
from paretolearn.devices import device_named
from paretolearn.evaluation.promises import Promise, UnsupportedError
from paretolearn.evaluation.splitting import checked_weights
from paretolearn.evaluation.tuning import with_decision
from paretolearn.explanation.explainer import Explainer, Profile
from paretolearn.program.costs import Platform, platform_named
from paretolearn.program.program import Program
from paretolearn.tasks import Task, task_of_program

Limits = dict[str, Any]
"""By the names that `pick` has for them."""

_LIMITS = ("max_size", "max_cycles", "max_ram")  # in the order of a platform's costs


@dataclass(frozen=True, eq=False)
class Decided:
    """A point's program under a promise, and what to expect of it."""

    point: int
    program: Program
    expected: pd.DataFrame


class DecidingMixin:
    """For a `SearchEstimator` that is a `CompactClassifier`, or has one as `search_`.

    One that has it must have the same points, and say in `_rows_of` what its programs take.
    """

    front_: Any
    point_index_: int
    classes_: Any
    pick: Any
    predict: Any
    _select: Any
    _record_choice: Any

    def decide(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        costs: Any = None,
        max_error: float | None = None,
        threshold: float | None = None,
        positive: Any = None,
    ) -> Self:
        """A fitted copy of the current point that decides by a rule. It needs no data.

        Give exactly one rule. A target must hold over the whole 95% interval of what validation
        found, or it is refused. The copy's `expected_` is a DataFrame of those findings. Its
        probabilities stay as they are, and so does the loss on its front. If the rule would pass
        a limit on size, cycles or RAM, the copy is of the best point that has room for it.

        Parameters
        ----------
        precision, recall : float, optional
            The least of it for the class `positive`, or for each label.
        costs : dict, array-like or DataFrame, optional
            ``costs[true][predicted]`` is the cost of that answer; in a DataFrame, the rows are the
            true classes. Where a dict is silent, a mistake costs 1. Labels are 0 and 1.
        max_error : float, optional
            The most error among the rows that get an answer. The others are predicted as None.
        threshold : float, optional
            A probability of your own. The answer is `positive`, of two classes or among labels,
            where its probability is at least this. It promises nothing, so it is never refused.
        positive : class, label or list of labels, optional
            By default the class called 1, true or yes; or all labels.

        Raises
        ------
        ValueError
            If the validated rows cannot support the target. The message names the best they can.
        """
        check_is_fitted(self)
        promise = Promise(precision, recall, costs, max_error, positive, threshold)
        return self._deciding(self._decided(promise, self.point_index_, self._limits()))

    @property
    def expected_(self) -> pd.DataFrame:
        """After `decide`: each validated figure, with the ends of its 95% interval."""
        if (expected := getattr(getattr(self, "search_", self), "_expected", None)) is None:
            raise AttributeError("`expected_` is an attribute of what `decide` returns.")
        return pd.DataFrame.from_dict(expected, "tight")

    def explain(self, X: Any = None) -> pd.DataFrame:
        """Describe the current point, or give each column's share of each row's score.

        Parameters
        ----------
        X : optional
            Rows, as `predict` takes them.

        Returns
        -------
        DataFrame
            Without rows, ``.loc["column"]`` has the importance of each column that is read. For
            rules and trees, ``.loc["rule"]`` is the scorecard, whose points add up to the logits.

            With rows, the score of a typical row and then what each column adds to it. A line sums
            to the log-odds of the second of two classes, or of a label. With more classes, it sums
            to those of the row's class against the best other, and the index names both.
        """
        check_is_fitted(self)
        explainer = self._explainer(self.point_index_)
        if X is None:
            return explainer.description()
        rows = self._rows_of(X)
        if explainer.profile is None:
            explainer = replace(explainer, profile=Profile.of(explainer.program, rows))
        is_indexed = isinstance(X, pd.DataFrame | pd.Series)
        return explainer.reasons(rows, X.index if is_indexed else pd.RangeIndex(rows.shape[0]))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class, or whose every label, is right. An unsure row is not."""
        if not hasattr(self, "expected_"):
            return super().score(X, y, sample_weight)  # type: ignore[misc]
        predicted, truth = self.predict(X), y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        check_consistent_length(predicted, truth)
        weights = checked_weights(sample_weight, len(truth))
        is_right = predicted == truth.reshape(predicted.shape)
        return float(np.average(is_right.reshape(len(truth), -1).all(axis=1), weights=weights))

    def _rows_of(self, X: Any) -> Any:
        raise NotImplementedError

    @property
    def _compact(self) -> Any:
        search = getattr(self, "search_", self)
        if not isinstance(search, DecidingMixin):
            raise ValueError(
                f"Only a compact model can decide by a rule, or be explained, and this is one of "
                f"{type(search).__name__}. Fit with `cost='bytes'` (CompactClassifier)."
            )
        return search

    @property
    def _targets(self) -> list[Any]:
        """The classes, or the labels."""
        if labels := getattr(self, "label_names_", None):
            return labels
        return self._task.names

    @property
    def _task(self) -> Task:
        return task_of_program(self._compact.model_, self.classes_)

    def _explainer(self, point: int) -> Explainer:
        search = self._compact
        profile = search._profiles[point]
        names = getattr(search, "feature_names_in_", None)
        return Explainer(search.models_[point], profile, self._targets, names)

    def _decided(self, promise: Promise, point: int, limits: Limits, move: bool = True) -> Decided:
        """`point` under the promise or, if it may `move`, the best other that then has room."""
        search = self._compact
        if search._summaries[point] is None:
            raise ValueError(
                "This model was stored before models kept a summary of their validated "
                "predictions, which a rule needs. Fit it again."
            )
        platform = platform_named(search.models_[point].device)

        def decided(point: int) -> Decided:
            program, summary = search.models_[point], search._summaries[point]
            decision, expected = promise.kept_by(
                summary, self._targets, program.decision, integer=bool(program.device)
            )
            return Decided(point, with_decision(program, decision), expected)

        if not (excess := _excess(platform, (own := decided(point)).program, limits)):
            return own
        best_first = np.argsort(search.front_.objectives[:, search.front_.criterion], kind="stable")
        for other in best_first.tolist() if move else ():
            with suppress(UnsupportedError):
                if not _excess(platform, (found := decided(other)).program, limits):
                    return found
        raise ValueError(f"With this rule the point has {excess}. Pick again with a higher limit.")

    def _deciding(self, decided: Decided) -> Self:
        picked = self.pick(index=decided.point)
        search, platform = picked._compact, platform_named(decided.program.device)
        search.models_ = [with_decision(search.models_[0], decided.program.decision)]
        search.front_ = with_programs(
            search.front_, search.models_, platform, search.n_features_in_
        )
        search._expected = decided.expected.to_dict("tight")
        search._select(0)
        picked._select(0)
        picked._record_choice(search.front_.sizes[0].item(), None)
        picked._keep_limits(self)
        return picked

    def _limits(self) -> Limits:
        """The user's and the chip's. `pick` may record a point's own size, which is no limit."""
        search = self._settings
        kept = vars(self).get("_kept_limits")
        if kept and kept["parameters"] == _parameters(search):
            return kept["limits"]
        size, cycles, ram = _parameters(search)
        if device := getattr(search, "device", None):
            size, ram = device_named(device).limits(size, ram)
        return dict(zip(_LIMITS, (size, cycles, ram), strict=True))

    def _keep_limits(self, source: Self, **given: Any) -> None:
        if isinstance(self._settings, DecidingMixin):
            limits = source._limits() | {name: given[name] for name in given if given[name]}
            self._kept_limits = {"parameters": _parameters(self._settings), "limits": limits}

    @property
    def _settings(self) -> Any:
        """The search whose parameters say what a clone would do."""
        search = getattr(self, "search", None)
        return getattr(self, "search_", self) if search is None else search


def _parameters(search: Any) -> list[Any]:
    return [getattr(search, name, None) for name in ("max_bytes", *_LIMITS[1:])]


def _excess(platform: Platform, program: Program, limits: Limits) -> str:
    """In words, a limit that the program passes; or nothing."""
    for cost, amount, name in zip(platform.costs, platform.of(program), _LIMITS, strict=False):
        if (limit := limits.get(name)) and amount > limit:
            return f"{cost.exactly(amount)}, which is past `{name}={limit}`"
    return ""
