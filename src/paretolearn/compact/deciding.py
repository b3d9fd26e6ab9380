"""`decide`, for `CompactClassifier` and for the estimators around it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact.explaining import LIMITS, ExplainingMixin, Limits
from paretolearn.compact.front import with_programs
from paretolearn.evaluation.promises import Promise, UnsupportedError
from paretolearn.evaluation.splitting import checked_weights
from paretolearn.evaluation.tuning import with_decision
from paretolearn.program.costs import Platform, platform_named
from paretolearn.program.program import Program


@dataclass(frozen=True, eq=False)
class Decided:
    """A point's program under a promise, and what to expect of it."""

    point: int
    program: Program
    expected: pd.DataFrame


class DecidingMixin(ExplainingMixin):
    """For a `SearchEstimator` that is a `CompactClassifier`, or has one as `search_`."""

    front_: Any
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
        false_alarms_per_hour: float | None = None,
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
        false_alarms_per_hour : float, optional
            For a model that detects: it finds the most events that it can at this rate. With a
            `background`, `precision`, `recall` and `threshold` are about events too.
        positive : class, label or list of labels, optional
            By default the class called 1, true or yes; or all labels.

        Raises
        ------
        ValueError
            If the validated rows cannot support the target. The message names the best they can.
        """
        check_is_fitted(self)
        promise = Promise(
            precision, recall, costs, max_error, positive, threshold, false_alarms_per_hour
        )
        return self._deciding(self._decided(promise, self.point_index_, self._limits()))

    @property
    def expected_(self) -> pd.DataFrame:
        """After `decide`: each validated figure, with the ends of its 95% interval."""
        if (expected := self._expectations()) is None:
            raise AttributeError("`expected_` is an attribute of what `decide` returns.")
        return pd.DataFrame.from_dict(expected, "tight")

    def _expectations(self) -> dict[str, Any] | None:
        return getattr(getattr(self, "search_", self), "_expected", None)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class, or whose every label, is right. An unsure row is not."""
        if not hasattr(self, "expected_"):
            return super().score(X, y, sample_weight)  # type: ignore[misc]
        predicted, truth = self.predict(X), y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        check_consistent_length(predicted, truth)
        weights = checked_weights(sample_weight, len(truth))
        is_right = predicted == truth.reshape(predicted.shape)
        return float(np.average(is_right.reshape(len(truth), -1).all(axis=1), weights=weights))

    def _check_rule(self, rule: dict[str, Any]) -> None:
        Promise(**rule)

    def _under_rule(self, rule: dict[str, Any]) -> Self:
        """As `decide` with these arguments, but with no limits to keep."""
        return self._deciding(self._decided(Promise(**rule), self.point_index_, {}))

    def _point_for_rule(self, rule: dict[str, Any], point: int, limits: Limits, move: bool) -> int:
        return self._decided(Promise(**rule), point, limits, move).point

    def _decided(self, promise: Promise, point: int, limits: Limits, move: bool = True) -> Decided:
        """`point` under the promise or, if it may `move`, the best other that then has room."""
        search = self._compact
        if promise.false_alarms_per_hour is not None:
            raise ValueError("`false_alarms_per_hour` is for a model of recordings, which detects.")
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
        program = with_decision(search.models_[0], decided.program.decision)
        search.models_ = [replace(program, firing=decided.program.firing)]
        search.front_ = with_programs(
            search.front_, search.models_, platform, search.n_features_in_
        )
        search._expected = decided.expected.to_dict("tight")
        search._select(0)
        picked._select(0)
        picked._record_choice(search.front_.sizes[0].item(), None)
        picked._keep_limits(self)
        return picked


def _excess(platform: Platform, program: Program, limits: Limits) -> str:
    """In words, a limit that the program passes; or nothing."""
    for cost, amount, name in zip(platform.costs, platform.of(program), LIMITS, strict=False):
        if (limit := limits.get(name)) and amount > limit:
            return f"{cost.exactly(amount)}, which is past `{name}={limit}`"
    return ""
