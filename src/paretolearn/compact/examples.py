"""Rows with the probabilities that a model should give for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_expit


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows, dense or CSR, with float32 targets and a weight for each.

    There is a target for each class or label, but one for two classes. With `softmax` they are the
    probabilities of one distribution.
    """

    rows: Any
    targets: np.ndarray
    weights: np.ndarray
    softmax: bool

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.rows[rows], self.targets[rows], self.weights[rows], self.softmax)

    def sample(self, most: int, rng: Generator) -> "Examples":
        n_rows = len(self.targets)
        return self if n_rows <= most else self[np.sort(rng.choice(n_rows, most, replace=False))]

    def at_temperature(self, temperature: float) -> "Examples":
        """With the targets that logits divided by `temperature` would give. It needs `softmax`."""
        if temperature == 1:
            return self
        powers = self.targets ** np.float32(1 / temperature)
        return replace(self, targets=powers / powers.sum(axis=1, keepdims=True))

    @property
    def n_scores(self) -> int:
        return self.targets.shape[1]

    @property
    def prior(self) -> np.ndarray:
        """The frequency of each target, which is never 0 or 1."""
        return (self.weights @ self.targets + 0.25) / (self.weights.sum() + 0.5)

    @property
    def prior_scores(self) -> np.ndarray:
        logs = np.log(self.prior)
        return logs - logs.mean() if self.softmax else logs - np.log1p(-self.prior)

    def log_loss(self, logits: np.ndarray) -> float:
        return float(np.average(self.log_losses(logits), weights=self.weights))

    def log_losses(self, logits: np.ndarray) -> np.ndarray:
        """Each row's; for labels, the mean over them."""
        if self.softmax:
            logits = logits - logits.max(axis=1, keepdims=True)
            return np.log(np.exp(logits).sum(axis=1)) - (self.targets * logits).sum(axis=1)
        return ((1 - self.targets) * logits - log_expit(logits)).mean(axis=1)


def activation(logits: np.ndarray, softmax: bool) -> np.ndarray:
    """The probability of each target."""
    if not softmax:
        return expit(logits)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
