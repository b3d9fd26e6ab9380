"""Training a convolutional network whose weights are rounded as it goes.

The filters move by Muon (Jordan et al., 2024), which orthogonalises their momentum and needs far
fewer steps than Adam. The head and the biases move by Adam.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from paretolearn.compact.convolutions.gradients import Architecture, Backpropagation
from paretolearn.compact.examples import Examples
from paretolearn.runtime.clock import check_deadline
from paretolearn.tasks.losses import to_batch_gradient

Batches = Callable[[np.ndarray, Generator], np.ndarray]
"""From the positions of some rows to their (windows x frames x channels), augmented anew."""

FILTER_BITS, HEAD_BITS = 4, 6

# The spacing of levels that rounds normally distributed weights best, over their deviation.
_SPACING = {FILTER_BITS: 0.335, HEAD_BITS: 0.104}
_BATCH_SIZE, _BATCHES_AT_ONCE = 64, 4
_WARM_UP = 0.03
_MOMENTUM, _BETA_2 = 0.9, 0.99
# Odd polynomials, which in turn take each singular value from (0, 1] to about 1.
_NEWTON_SCHULZ = ((4.08, -6.89, 2.93), (3.74, -5.59, 2.3), (2.88, -3.14, 1.2), (2.84, -3.05, 1.2))
_TINY = 1e-14  # also keeps the moments off denormal numbers, which are slow


@dataclass(frozen=True)
class Schedule:
    """The rates rise quickly and then fall to 0. `decay` is the weights', for each unit of rate.

    After `share_in_floats` of the steps, the passes use rounded weights, and their gradients move
    the exact ones (the straight-through estimator).
    """

    n_steps: int
    filter_rate: float = 0.03
    head_rate: float = 0.02
    decay: float = 0.1
    share_in_floats: float = 0.5


def random_weights(
    architecture: Architecture, last_bias: np.ndarray, rng: Generator
) -> list[np.ndarray]:
    weights = [
        np.vstack([rng.normal(0, n_in**-0.5, (n_in, n_out)), np.zeros(n_out)], dtype=np.float32)
        for n_in, n_out in architecture.matrices
    ]
    weights[-1] /= 2
    weights[-1][-1] = last_bias
    return weights


def train(
    architecture: Architecture,
    start: Sequence[np.ndarray],
    batches: Batches,
    examples: Examples,
    schedule: Schedule,
    rng: Generator,
) -> list[np.ndarray]:
    """Exact weights that have a low loss on `examples` once they are `rounded`."""
    weights = [matrix.copy() for matrix in start]
    passes, optimiser = Backpropagation(architecture, _BATCH_SIZE), _Optimiser(weights, schedule)
    drawn = _drawn(batches, len(examples.targets), rng)
    for step, (rows, x) in zip(range(schedule.n_steps), drawn, strict=False):
        used = weights if step < schedule.share_in_floats * schedule.n_steps else rounded(weights)
        scores = passes.scores(x, used)
        to_batch_gradient(scores, examples.targets, examples.weights, rows, examples.loss.number)
        optimiser.step(passes.gradients(scores, used))
    return weights


def levels_of(matrix: np.ndarray, is_head: bool) -> tuple[np.ndarray, np.ndarray]:
    """The nearest ``(level - middle) * scale`` to each weight. Each filter has its own scale."""
    bits, weights = HEAD_BITS if is_head else FILTER_BITS, matrix[:-1]
    squares = np.einsum("ik,ik->k", weights, weights) / len(weights) + _TINY
    scales = _SPACING[bits] * np.sqrt(squares.mean(keepdims=True) if is_head else squares)
    return np.clip(np.floor(weights / scales) + 2 ** (bits - 1), 0, 2**bits - 1), scales


def rounded(weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """As they will be stored. The biases stay as they are."""
    found = [matrix.copy() for matrix in weights]
    for matrix in found:
        levels, scales = levels_of(matrix, is_head := matrix is found[-1])
        matrix[:-1] = (levels - (2 ** (HEAD_BITS if is_head else FILTER_BITS) - 1) / 2) * scales
    return found


def _drawn(
    batches: Batches, n_rows: int, rng: Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and their inputs, pass after shuffled pass."""
    size, waiting = _BATCH_SIZE * _BATCHES_AT_ONCE, np.zeros(0, int)
    while True:
        check_deadline()
        while len(waiting) < size:
            waiting = np.append(waiting, rng.permutation(n_rows))
        rows, waiting = waiting[:size], waiting[size:]
        x = batches(rows, rng)
        for start in range(0, size, _BATCH_SIZE):
            yield rows[start : start + _BATCH_SIZE], x[start : start + _BATCH_SIZE]


class _Optimiser:
    """Changes `weights` in place."""

    def __init__(self, weights: list[np.ndarray], schedule: Schedule) -> None:
        self._weights, self._schedule, self._n_taken = weights, schedule, 0
        self._means = [np.zeros_like(matrix) for matrix in weights]
        self._squares = [np.zeros_like(matrix[-1:]) for matrix in weights[:-1]]
        self._squares.append(np.zeros_like(weights[-1]))

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        self._n_taken += 1
        schedule, n = self._schedule, self._n_taken
        done = n / (schedule.n_steps + 1)
        share = min(done / _WARM_UP, 1 - done)
        # Adam's moments start at zero.
        adam_rate = share * schedule.head_rate * (1 - _BETA_2**n) ** 0.5 / (1 - _MOMENTUM**n)
        states = zip(self._weights, gradients, self._means, self._squares, strict=True)
        for matrix, gradient, mean, square in states:
            is_head, by_adam = matrix is self._weights[-1], slice(-len(square), None)
            rate = share * (schedule.head_rate if is_head else schedule.filter_rate)
            mean += (1 - _MOMENTUM) * (gradient + _TINY - mean)
            square += (1 - _BETA_2) * (np.square(gradient[by_adam]) + _TINY - square)
            matrix[:-1] *= 1 - rate * schedule.decay
            matrix[by_adam] -= adam_rate * mean[by_adam] / np.sqrt(square)
            if not is_head:
                ahead = mean[:-1] + (1 - _MOMENTUM) * (gradient[:-1] - mean[:-1])  # Nesterov's
                matrix[:-1] -= rate * orthogonalised(ahead)


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """With the same singular vectors, and singular values near 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (np.vdot(matrix, matrix) + _TINY) ** 0.5
    for a, b, c in _NEWTON_SCHULZ:
        gram = x.T @ x
        x = a * x + x @ (b * gram + c * (gram @ gram))
    return x
