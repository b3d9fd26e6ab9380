"""What the search asks of a family of models."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.program.program import Program


class Student(NamedTuple):
    """A float program, and what a larger one of its family can start from."""

    program: Program
    state: list[np.ndarray]


class Family(Protocol):
    shape: Any
    """The named tuple of integers that says what to fit within a budget."""
    is_nested: bool
    """Whether a model is the beginning of the next larger one, and a trial is a whole fit."""
    is_monotonic: bool
    """Whether it keeps to `TrainingData.directions`."""

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        """It is only costed."""

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Any]:
        """The shapes to try first, likeliest first."""

    def plain(self, data: DistillationSet, budget: Budget) -> list[Any]:
        """Shapes that are validated in any case, since they need not follow the teachers."""

    def varied(
        self, shape: Any, growth: float, data: DistillationSet, budget: Budget, rng: Generator
    ) -> Any:
        """A shape near one that had a budget `growth` times smaller."""

    def fit(
        self,
        shape: Any,
        data: DistillationSet,
        budget: Budget,
        rng: Generator,
        warm_start: Student | None,
        final: bool,
    ) -> Student:
        """Within the budget, if its smallest model is. Unless it is `final`, it may be brief."""

    def lineage(self, shape: Any) -> Any:
        """Equal for the shapes that can give each other a warm start."""

    def describe(self, program: Program) -> str | None:
        """Such as "a tree with 8 leaves". None for a program of another family."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
