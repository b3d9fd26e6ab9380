"""The decision of an anomaly detector."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from paretolearn.program.kernels import Call
from paretolearn.program.ops.decision import Decision
from paretolearn.program.ops.op import Site
from paretolearn.program.ops.thresholds import TwoClasses


@dataclass(frozen=True, eq=False)
class Alarm(Decision):
    """Takes one score, and gives 1 for an alarm if that is above `threshold`, and otherwise 0.

    The score times `scale` is the row's anomaly score, which is higher for a stranger row.
    """

    scale: float = 1.0
    threshold: float = 0

    has_probabilities, has_score = False, True
    roundings: ClassVar[Mapping[str, np.ufunc]] = {"threshold": np.floor}

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (scores[:, 0] > self.threshold).astype(int)

    def calls(self, site: Site) -> Iterator[Call]:
        return TwoClasses(threshold=self.threshold).calls(site)
