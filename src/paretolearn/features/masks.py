"""The problem of a wrapper: boolean masks, each scored once by a costly loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import call
from typing import Any

import numpy as np
from numpy.random import Generator

from paretolearn.runtime.memo import Memo
from paretolearn.runtime.workers import Workers


@dataclass
class MaskLosses:
    """The loss that `workers` share, of each mask, cached."""

    workers: Workers[Any]
    known: Memo[float]

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        def compute(new: list[int]) -> Any:
            return self.workers.map(call, [*map(np.flatnonzero, masks[new])], "Scoring subsets")

        return np.array(self.known.fetch(mask_keys(masks), compute))

    def are_known(self, masks: np.ndarray) -> np.ndarray:
        return np.array([key in self.known for key in mask_keys(masks)], dtype=bool)


def masks_of(subsets: Sequence[np.ndarray], n_features: int) -> np.ndarray:
    masks = np.zeros((len(subsets), n_features), dtype=bool)
    for mask, subset in zip(masks, subsets, strict=True):
        mask[subset] = True
    return masks


def mask_keys(masks: np.ndarray) -> list[bytes]:
    return [packed.tobytes() for packed in np.packbits(masks, axis=1)]


@dataclass
class RandomMaskProblem:
    """Starts from a random subset of each of `sizes`."""

    losses: MaskLosses
    sizes: np.ndarray
    n_features: int
    objective_names: tuple[str, ...] = ("hamming_loss", "n_features")
    _sampled: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self._sampled = np.arange(self.n_features) < self.sizes[:, None]

    def sample(self, rng: Generator) -> np.ndarray:
        self._sampled = rng.permuted(np.arange(self.n_features) < self.sizes[:, None], axis=1)
        return self._sampled

    def salvage(self) -> np.ndarray:
        ready = self.losses.are_known(self._sampled)
        return self._sampled[ready] if ready.any() else self._sampled[:1]

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        return np.column_stack([self.losses(genomes), genomes.sum(axis=1)])


def repair_masks(masks: np.ndarray, rng: Generator, largest: int) -> np.ndarray:
    """Give each mask from one to `largest` features, at random."""
    sizes = masks.sum(axis=1)
    for row in np.flatnonzero(sizes == 0):
        masks[row, rng.integers(masks.shape[1])] = True
    for row in np.flatnonzero(sizes > largest):
        masks[row, rng.permutation(np.flatnonzero(masks[row]))[largest:]] = False
    return masks
