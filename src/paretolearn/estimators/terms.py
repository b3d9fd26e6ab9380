"""The words and word pieces of a text that most strongly indicate each class or label."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.encoding.vocabulary import is_middle
from paretolearn.estimators.points import Points
from paretolearn.program.tokens import as_written

MOST_LISTED = 20

# People know a word by its beginning.
_WORTH_OF_A_MIDDLE = 0.2


@dataclass(frozen=True, eq=False)
class StrongestTerms:
    """Each point's strongest terms, as positions among those it reads, so that others can go.

    Attributes
    ----------
    positions : ndarray of shape (n_points, n_classes_or_labels, MOST_LISTED)
        Strongest first, and -1 where there are no more.
    targets : ndarray
        The names of the task's `subsets`, such as the classes.
    """

    positions: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, points: Points, encoder: Encoder, X: Any, subsets: dict[Any, np.ndarray]) -> Self:
        """A term is strong if it marks many of the class's rows, and moves the model towards it."""
        labels = np.column_stack([*subsets.values()])
        telling = _telling(sparse.csr_array(X[:, -encoder.n_terms_ :] != 0), labels)
        telling[[is_middle(term) for term in _terms(encoder)]] *= _WORTH_OF_A_MIDDLE
        n_points = 1 if points.front is None else len(points.front)
        positions = np.full((n_points, telling.shape[1], MOST_LISTED), -1, np.int32)
        for point, listed in enumerate(positions):
            strengths = telling[_read_by(points, point, encoder)]
            if len(strengths) and (effects := points.effects(point)) is not None:
                strengths = strengths * np.maximum(effects, 0)
            best = np.argsort(-strengths, axis=0, kind="stable")[:MOST_LISTED]
            listed[:, : len(best)] = np.where(
                np.take_along_axis(strengths, best, 0) > 0, best, -1
            ).T
        return cls(positions, np.array([*subsets]))

    def only(self, point: int) -> Self:
        return type(self)(self.positions[[point]], self.targets)

    def written(self, points: Points, point: int, encoder: Encoder, n: int) -> list[list[str]]:
        """Up to `n` for each class or label, or no lists if the point reads no text."""
        terms = _terms(encoder)[_read_by(points, point, encoder)]
        if not len(terms):
            return []
        return [_distinct(terms[best[best >= 0]])[:n] for best in self.positions[point]]


def _terms(encoder: Encoder) -> np.ndarray:
    texts = [coding for coding in encoder.codings_ if coding.kind == "text"]
    return np.array([term for coding in texts for term in coding.values], dtype=object)


def _read_by(points: Points, point: int, encoder: Encoder) -> np.ndarray | slice:
    support = points.support(point)
    return slice(None) if support is None else support[len(support) - encoder.n_terms_ :]


def _telling(presence: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """For (terms x targets), the share of the target's rows with the term, times its log odds."""
    within, n_within = presence.T @ labels.astype(float), labels.sum(axis=0)
    counts = presence.sum(axis=0)[:, None]
    share = within / np.maximum(n_within, 1)
    elsewhere = (counts - within + 1) / (len(labels) - n_within + 1)
    return share * np.log(np.maximum(share / elsewhere, 1))


def _distinct(terms: np.ndarray) -> list[str]:
    """Of terms that hold each other, as "card" and "my card" do, only the strongest."""
    kept: list[str] = []
    for term in terms:
        if not any(term.strip() in other or other.strip() in term for other in kept):
            kept.append(term)
    return [as_written(term) for term in kept]
