"""CHC (Eshelman, 1991) on the mean of the objectives, for genomes of bits."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from paretolearn.search.protocols import Mating, Memory, Population

_GENES_PER_DIFFERENCE = 4  # Eshelman's first threshold: half of what random genomes differ by


@dataclass(frozen=True)
class CHC:
    """Pair it with half-uniform crossover at rate 1 and no mutation."""

    divergence: float = 0.35

    def start(self, population: Population) -> Memory:
        return {"threshold": np.array(population.genomes[0].size // _GENES_PER_DIFFERENCE)}

    def mate(self, population: Population, memory: Memory, rng: Generator) -> Mating:
        size = len(population)
        if memory["threshold"] < 0:
            best = _best_first(population)[0]
            return Mating(np.full((size - 1, 1), best), size - 1, restart=self.divergence)
        pairs = rng.permutation(size)[: size - size % 2].reshape(-1, 2)
        bits = population.genomes.reshape(size, -1)
        distance = (bits[pairs[:, 0]] != bits[pairs[:, 1]]).sum(axis=1)
        pairs = pairs[distance / 2 > memory["threshold"]]  # incest prevention
        return Mating(pairs, n_children=2 * len(pairs))

    def survive(
        self, population: Population, memory: Memory, mating: Mating, children: Population
    ) -> tuple[Population, Memory]:
        if mating.restart:
            # Half the expected distance between two children, as L / 4 is between random genomes.
            threshold = round(self.divergence * (1 - self.divergence) * population.genomes[0].size)
            best = population[_best_first(population)[:1]]
            return best + children, {"threshold": np.array(threshold)}
        everyone = population + children
        survivors = _best_first(everyone)[: len(population)]
        no_child_survived = survivors.max() < len(population)
        return everyone[survivors], {"threshold": np.array(memory["threshold"] - no_child_survived)}


def _best_first(population: Population) -> np.ndarray:
    # Stable, so that a child must be strictly better than the parent that it displaces.
    return np.argsort(population.objectives.mean(axis=1), kind="stable")
