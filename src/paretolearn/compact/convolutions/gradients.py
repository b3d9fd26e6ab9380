"""The forward and the backward pass of a convolutional network, in float32.

Activations are (windows x time x channels), so the patch under a filter is one stretch of memory.
A layer gathers its patches as the rows of a matrix, and BLAS does the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paretolearn.runtime.compiled import compiled

_ZERO = np.float32(0)
_fast = compiled(fastmath=True, error_model="numpy")


class Layer(NamedTuple):
    taps: int
    stride: int
    n_units: int


@dataclass(frozen=True)
class Architecture:
    """Convolutions with ReLUs, pooling over each of `parts` stretches of time, and a linear head.

    Its parameters are a matrix for each layer and then the head's. The last row of each is a bias.
    """

    n_frames: int
    n_channels: int
    layers: tuple[Layer, ...]
    pooling: str
    parts: int
    n_scores: int

    @property
    def activations(self) -> list[tuple[int, int]]:
        """The positions and the channels of the input, and of each layer's result."""
        shapes = [(self.n_frames, self.n_channels)]
        for taps, stride, n_units in self.layers:
            shapes.append(((shapes[-1][0] - taps) // stride + 1, n_units))
        return shapes

    @property
    def matrices(self) -> list[tuple[int, int]]:
        """The inputs and the outputs of each, without its bias."""
        pairs = zip(self.layers, self.activations, strict=False)
        shapes = [(layer.taps * n_inputs, layer.n_units) for layer, (_, n_inputs) in pairs]
        return [*shapes, (self.parts * self.layers[-1].n_units, self.n_scores)]

    @property
    def n_weights(self) -> int:
        return sum(n_in * n_out for n_in, n_out in self.matrices)


class Backpropagation:
    """Holds the memory for batches of one size, since allocating it takes as long as filling it."""

    def __init__(self, architecture: Architecture, n_rows: int) -> None:
        def empty(*shape: int) -> np.ndarray:
            return np.empty(shape, np.float32)

        matrices, shapes = architecture.matrices, architecture.activations[1:]
        self._architecture = architecture
        self._outputs = [empty(n_rows, *shape) for shape in shapes]
        self._residuals = [empty(n_rows, *shape) for shape in shapes]
        self._patches = [
            empty(n_rows * n_positions, n_in)
            for (n_positions, _), (n_in, _) in zip(shapes, matrices, strict=False)
        ]
        self._pooled = empty(n_rows, architecture.parts, shapes[-1][1])
        self._gradients = [empty(n_in + 1, n_out) for n_in, n_out in matrices]

    def scores(self, x: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
        """The forward pass, for (windows x frames x channels)."""
        plan = zip(self._architecture.layers, weights, self._patches, self._outputs, strict=False)
        for layer, matrix, patches, outputs in plan:
            _gather(x, layer.stride, patches)
            np.matmul(patches, matrix[:-1], out=_as_rows(outputs))
            _activate(_as_rows(outputs), matrix[-1])
            x = outputs
        _pool(x, self._architecture.pooling == "max", self._pooled)
        return self._pooled.reshape(len(x), -1) @ weights[-1][:-1] + weights[-1][-1]

    def gradients(self, of_scores: np.ndarray, weights: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The backward pass, given the gradient with respect to the last `scores`."""
        architecture, pooled, gradients = self._architecture, self._pooled, self._gradients
        gradients[-1][:-1] = pooled.reshape(len(pooled), -1).T @ of_scores
        gradients[-1][-1] = of_scores.sum(axis=0)
        of_pooled = (of_scores @ weights[-1][:-1].T).reshape(pooled.shape)
        is_max = architecture.pooling == "max"
        _unpool(of_pooled, pooled, self._outputs[-1], is_max, self._residuals[-1])
        for i, layer in reversed([*enumerate(architecture.layers)]):
            residuals, patches = _as_rows(self._residuals[i]), self._patches[i]
            _deactivate(residuals, _as_rows(self._outputs[i]), gradients[i][-1])
            np.matmul(patches.T, residuals, out=gradients[i][:-1])
            if i:
                np.matmul(residuals, weights[i][:-1].T, out=patches)
                _scatter(patches, layer.stride, self._residuals[i - 1])
        return gradients


def _as_rows(activations: np.ndarray) -> np.ndarray:
    return activations.reshape(-1, activations.shape[2])


# Unsigned positions spare these loops the test for a negative index, so that they vectorise.


@_fast
def _gather(x: np.ndarray, stride: int, patches: np.ndarray) -> None:
    flat, n_positions = x.reshape(-1), len(patches) // len(x)
    for i in range(len(x)):
        for t in range(n_positions):
            row, start = i * n_positions + t, np.uint64((i * x.shape[1] + t * stride) * x.shape[2])
            for j in range(np.uint64(patches.shape[1])):
                patches[row, j] = flat[start + j]


@_fast
def _scatter(patches: np.ndarray, stride: int, x: np.ndarray) -> None:
    """The transpose of `_gather`."""
    flat, n_positions = x.reshape(-1), len(patches) // len(x)
    flat.fill(0)
    for i in range(len(x)):
        for t in range(n_positions):
            row, start = i * n_positions + t, np.uint64((i * x.shape[1] + t * stride) * x.shape[2])
            for j in range(np.uint64(patches.shape[1])):
                flat[start + j] += patches[row, j]


@_fast
def _activate(sums: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(sums)):
        for k in range(len(bias)):
            sums[i, k] = max(sums[i, k] + bias[k], _ZERO)


@_fast
def _deactivate(residuals: np.ndarray, outputs: np.ndarray, of_bias: np.ndarray) -> None:
    flat, active = residuals.reshape(-1), outputs.reshape(-1)
    for j in range(len(flat)):
        flat[j] = flat[j] if active[j] > 0 else _ZERO
    of_bias.fill(0)
    for i in range(len(residuals)):
        for k in range(len(of_bias)):
            of_bias[k] += residuals[i, k]


@_fast
def _pool(x: np.ndarray, is_max: bool, pooled: np.ndarray) -> None:
    length = x.shape[1] // pooled.shape[1]
    share = np.float32(1 / length)
    pooled.fill(0)  # no activation is negative
    for i in range(len(x)):
        for t in range(pooled.shape[1] * length):
            own, total = x[i, t], pooled[i, t // length]
            for k in range(len(own)):
                total[k] = max(total[k], own[k]) if is_max else total[k] + share * own[k]


@_fast
def _unpool(
    of_pooled: np.ndarray, pooled: np.ndarray, x: np.ndarray, is_max: bool, of_x: np.ndarray
) -> None:
    length = x.shape[1] // pooled.shape[1]
    share = np.float32(1 if is_max else 1 / length)
    of_x.fill(0)
    for i in range(len(x)):
        for t in range(pooled.shape[1] * length):
            part = t // length
            for k in range(x.shape[2]):
                counts = not is_max or x[i, t, k] == pooled[i, part, k]
                of_x[i, t, k] = share * of_pooled[i, part, k] if counts else _ZERO
