"""MOEA/D (Zhang and Li, 2007) for two objectives: individual i holds sub-problem i."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.random import Generator

from paretolearn.search.protocols import Mating, Memory, Population

_LEAST_WEIGHT = 1e-6  # a weight of exactly 0 would accept dominated points
_NEIGHBOURHOODS, _FEWEST_NEIGHBOURS = 10, 4


class Decomposition(Protocol):
    def improves(
        self, child: np.ndarray, held: np.ndarray, subproblems: np.ndarray, memory: Memory
    ) -> np.ndarray:
        """For each of `subproblems`, whether the child's objectives beat those `held` there."""


@dataclass(frozen=True)
class ReferencePoints:
    """Sub-problem i seeks the least first objective whose second is at most `limits[i]`.

    This is the decomposition of MOEA/D-SPAR (Demir et al., 2021): nothing is normalised.
    """

    limits: np.ndarray

    def improves(
        self, child: np.ndarray, held: np.ndarray, subproblems: np.ndarray, memory: Memory
    ) -> np.ndarray:
        limits = self.limits[subproblems]
        loss, size = child
        better = (loss < held[:, 0]) | ((loss == held[:, 0]) & (size < held[:, 1]))
        return (size <= limits) & (better | (held[:, 1] > limits))


@dataclass(frozen=True)
class Tchebycheff:
    """Evenly spread weights. Later sub-problems weigh the first objective more.

    Each objective is divided by its entry in `units`.
    """

    units: tuple[float, float] = (1.0, 1.0)

    def improves(
        self, child: np.ndarray, held: np.ndarray, subproblems: np.ndarray, memory: Memory
    ) -> np.ndarray:
        share = subproblems / max(1, memory["n_subproblems"] - 1)
        weights = np.maximum(np.column_stack([share, 1 - share]), _LEAST_WEIGHT)

        def cost(objectives: np.ndarray) -> np.ndarray:
            return (weights * (objectives - memory["ideal"]) / self.units).max(axis=1)

        return cost(child) < cost(held)


@dataclass(frozen=True)
class MOEAD:
    """`effort` is each sub-problem's chance of having a child in a generation."""

    decomposition: Decomposition = field(default_factory=Tchebycheff)
    max_replacements: int = 1
    local_mating: float = 0.85
    effort: np.ndarray | float = 1.0

    def start(self, population: Population) -> Memory:
        return {
            "ideal": population.objectives.min(axis=0),
            "n_subproblems": np.array(len(population)),
        }

    def mate(self, population: Population, memory: Memory, rng: Generator) -> Mating:
        size = len(population)
        families = []
        for subproblem in np.flatnonzero(rng.random(size) < self.effort).tolist():
            local = rng.random() < self.local_mating
            pool = _neighbourhood(subproblem, size) if local else np.arange(size)
            families.append([subproblem, *rng.choice(pool, 2, replace=size < 2)])
        return Mating(np.array(families, dtype=int).reshape(-1, 3), n_children=len(families))

    def survive(
        self, population: Population, memory: Memory, mating: Mating, children: Population
    ) -> tuple[Population, Memory]:
        size = len(population)
        everyone = population + children
        memory = memory | {"ideal": np.minimum(memory["ideal"], everyone.objectives.min(axis=0))}
        holders = np.arange(size)
        for child, subproblem in enumerate(mating.parents[:, 0], start=size):
            nearby = _neighbourhood(subproblem, size)
            improved = self.decomposition.improves(
                everyone.objectives[child], everyone.objectives[holders[nearby]], nearby, memory
            )
            holders[nearby[improved][: self.max_replacements]] = child
        return everyone[holders], memory


@lru_cache(4096)
def _neighbourhood(subproblem: int, size: int) -> np.ndarray:
    """The nearest tenth of the sub-problems, and at least four, from `subproblem` outwards."""
    nearest_first = np.argsort(np.abs(np.arange(size) - subproblem), kind="stable")
    return nearest_first[: max(size // _NEIGHBOURHOODS, _FEWEST_NEIGHBOURS)].copy()
