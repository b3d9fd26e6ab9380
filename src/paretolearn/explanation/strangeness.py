"""What makes a row strange to a detector: each column's distance from the nearest prototype."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from paretolearn.evaluation.splitting import sample_rows
from paretolearn.explanation.explainer import BASE, Explainer, Profile
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Mixture
from paretolearn.program.program import Program

_ROWS_FOR_IMPORTANCE = 300


class StrangenessExplainer(Explainer):
    """A detector's score is a sum over its inputs. Its typical row has the lowest score."""

    def reasons(self, X: Any, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(_terms_of(self.program, X), index, [BASE, *self.columns])

    def remarks(self, reasons: pd.DataFrame) -> dict[str, np.ndarray]:
        return {"strangest": reasons.iloc[:, 1:].idxmax(axis=1).to_numpy()}

    @property
    def _scores_by_rule(self) -> dict[str, np.ndarray]:  # type: ignore[override]
        return {}

    @property
    def point_titles(self) -> list[str]:
        return []


def profile_of(program: Program, anomalies: np.ndarray) -> Profile:
    """A column's importance is its mean share in what makes the `anomalies` strange."""
    terms = _terms_of(program, anomalies[sample_rows(len(anomalies), _ROWS_FOR_IMPORTANCE, 0)])[
        :, 1:
    ]
    shares = (terms / terms.sum(axis=1, keepdims=True).clip(1e-9)).sum(axis=0)
    return Profile(np.zeros(0), np.zeros(0, bool), shares / (shares.sum() or 1))


def _terms_of(program: Program, X: Any) -> np.ndarray:
    """In floats, since integers stop at the highest score and would not tell which input did it."""
    *scaling, mixture = uncompiled(program).steps
    x = program.vectors(X)
    for step in scaling:
        x = step(x)
    assert isinstance(mixture, Mixture)
    terms, lowest = mixture.terms(x), mixture.offsets.values.min()
    # A row may lie right on a rare prototype. That is put down to the columns that are unusual.
    unusual = _from_the_bulk(mixture, mixture.bounded(x)) + 1e-9
    shares = terms[:, 1:] + (terms[:, :1] - lowest) * unusual / unusual.sum(axis=1, keepdims=True)
    return np.column_stack([np.full(len(shares), lowest), shares])


def _from_the_bulk(mixture: Mixture, x: np.ndarray) -> np.ndarray:
    """Each input's squared distance from the mean of the whole mixture, in its deviations."""
    centres, widths = mixture.centres.values, mixture.widths
    weights = softmax(np.log(widths).sum(axis=1) - mixture.offsets.values / 2)
    mean = weights @ centres
    return np.square(x - mean) / (weights @ (np.square(centres - mean) + np.square(widths)))
