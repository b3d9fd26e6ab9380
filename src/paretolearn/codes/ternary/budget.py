"""How much a `ParetoCodeClassifier` does by default. It follows from the data's shape alone."""

from dataclasses import dataclass

import numpy as np

from paretolearn.codes.matrices import n_possible_columns, shortest_length

_MOST_ROWS = 20_000
_MOST_ROWS_FOR_KERNELS = 5000
_LEAST_ROWS_PER_CLASS = 10
_GENERATIONS = 30
# One round of folds on few rows is mostly luck, so rounds are added up to this many rows.
_ROWS_VALIDATED = 2100
_MOST_ROUNDS = 4
# A decoder's work is rows x classes x columns. Past this, the search is cut in proportion.
_FULL_SEARCH_WORK = 3e7
_ROUND_LENGTHS = (2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_REDUCED_BELOW = 0.25  # of a full search
_LEARNERS_PER_CLASS, _USUAL_LONGEST = 3, (50, 150)


@dataclass(frozen=True)
class Budget:
    """A reduced search has few lengths, one family of seeds and few kinds of decoder."""

    n_rows: int
    lengths: np.ndarray
    n_generations: int
    is_reduced: bool

    @property
    def n_validation_rounds(self) -> int:
        rounds = int(np.clip(_ROWS_VALIDATED // self.n_rows, 1, _MOST_ROUNDS))
        return 0 if self.is_reduced else rounds


def budget_for(n_rows: int, n_classes: int, max_learners: int | None, has_kernel: bool) -> Budget:
    most_rows = _MOST_ROWS_FOR_KERNELS if has_kernel else _MOST_ROWS
    n_rows = min(n_rows, max(most_rows, _LEAST_ROWS_PER_CLASS * n_classes))
    usual = int(np.clip(_LEARNERS_PER_CLASS * n_classes, *_USUAL_LONGEST))
    longest = min(max_learners or usual, n_possible_columns(n_classes))
    shortest = shortest_length(n_classes)
    lengths = np.unique([shortest, *_ROUND_LENGTHS, longest])
    lengths = lengths[(shortest <= lengths) & (lengths <= longest)]
    share = _FULL_SEARCH_WORK / (n_rows * n_classes * longest)
    is_reduced = share < _REDUCED_BELOW
    if is_reduced:
        lengths = np.union1d(lengths[::-2], [shortest])
    n_generations = max(1, min(_GENERATIONS, int(share * _GENERATIONS)))
    return Budget(n_rows, lengths, n_generations, is_reduced)
