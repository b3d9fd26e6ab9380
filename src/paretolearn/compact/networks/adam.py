"""The inner loop of training: Adam on a small network, in float32, over one flat vector.

Each layer takes ``(n_in + 1) * n_out`` places of the vector: its weights by rows, then its bias.
The rows are ``(dense, data, indices, indptr)``, with either `dense` or the CSR arrays empty.
"""

import numpy as np

from paretolearn.runtime.compiled import compiled
from paretolearn.tasks.losses import to_batch_gradient

Rows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

BETA_1, BETA_2 = np.float32(0.9), np.float32(0.99)

_ZERO, _ONE = np.float32(0), np.float32(1)
_TINY = np.float32(1e-14)  # also keeps the moments off denormal numbers, which are slow
_fast = compiled(fastmath=True, error_model="numpy")


@_fast
def _sparse_product(
    rows: Rows, batch: np.ndarray, matrix: np.ndarray, outputs: np.ndarray, backward: bool
) -> None:
    """``outputs += rows[batch] @ matrix``, or backward ``matrix += rows[batch].T @ outputs``."""
    _, data, indices, indptr = rows
    for i in range(len(batch)):
        for entry in range(indptr[batch[i]], indptr[batch[i] + 1]):
            value, column = data[entry], indices[entry]
            if backward:
                for k in range(matrix.shape[1]):
                    matrix[column, k] += value * outputs[i, k]
            else:
                for k in range(matrix.shape[1]):
                    outputs[i, k] += value * matrix[column, k]


@_fast
def descend(
    rows: Rows,
    targets: np.ndarray,
    weights: np.ndarray,
    loss: int,
    sizes: np.ndarray,
    relu_layer: int,
    state: np.ndarray,
    batches: np.ndarray,
    rates: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Take a step for each of the (steps x rows) `batches`, on the loss of that `Loss.number`.

    The rows of `state` are the parameters, their last gradient, Adam's two moments, whether each
    is trainable, and its weight decay. Unless `noise` is empty, a stretch of it is added to each
    dense row.
    """
    dense, n_rows, n_layers = rows[0], batches.shape[1], len(sizes) - 1
    is_dense = len(dense) > 0
    values, gradient, mean, square = state[0], state[1], state[2], state[3]
    trainable, decay = state[4], state[5]
    layers, gradients = [], []
    activations = [np.empty((n_rows, dense.shape[1]), np.float32)]
    residuals = []
    start = 0
    for layer in range(n_layers):
        n_in, n_out = sizes[layer] + 1, sizes[layer + 1]
        layers.append(values[start : start + n_in * n_out].reshape(n_in, n_out))
        gradients.append(gradient[start : start + n_in * n_out].reshape(n_in, n_out))
        activations.append(np.empty((n_rows, n_out), np.float32))
        residuals.append(np.empty((n_rows, n_out), np.float32))
        start += n_in * n_out
    residuals[-1] = activations[-1]

    for step in range(len(batches)):
        batch, gathered = batches[step], activations[0]
        for i in range(n_rows):
            row = batch[i]
            for j in range(dense.shape[1]):
                gathered[i, j] = dense[row, j]
            if len(noise):
                stretch = noise[(row * 7919 + step * 104729) % (len(noise) - dense.shape[1]) :]
                for j in range(dense.shape[1]):
                    gathered[i, j] += stretch[j]

        for layer in range(n_layers):
            matrix, outputs, bias = layers[layer][:-1], activations[layer + 1], layers[layer][-1]
            if layer or is_dense:
                np.dot(activations[layer], matrix, outputs)
            else:
                outputs.fill(0)
                _sparse_product(rows, batch, matrix, outputs, False)
            floor = _ZERO if layer == relu_layer else np.float32(-1e30)
            for i in range(n_rows):
                for k in range(len(bias)):
                    outputs[i, k] = max(outputs[i, k] + bias[k], floor)
        to_batch_gradient(activations[-1], targets, weights, batch, loss)

        for layer in range(n_layers - 1, -1, -1):
            residual, of_weights, of_bias = (
                residuals[layer],
                gradients[layer][:-1],
                gradients[layer][-1],
            )
            if layer == relu_layer:
                flat, active = residual.reshape(-1), activations[layer + 1].reshape(-1)
                for j in range(len(flat)):
                    flat[j] = flat[j] if active[j] > 0 else _ZERO
            of_bias.fill(0)
            for i in range(n_rows):
                for k in range(len(of_bias)):
                    of_bias[k] += residual[i, k]
            if layer or is_dense:
                np.dot(activations[layer].T, residual, of_weights)
            else:
                of_weights.fill(0)
                _sparse_product(rows, batch, of_weights, residual, True)
            if layer:
                np.dot(residual, layers[layer][:-1].T, residuals[layer - 1])

        rate = rates[step]
        for j in range(len(values)):
            slope = gradient[j] + _TINY
            mean[j] += (_ONE - BETA_1) * (slope - mean[j])
            square[j] += (_ONE - BETA_2) * (slope * slope + _TINY - square[j])
            values[j] -= rate * trainable[j] * (mean[j] / np.sqrt(square[j]) + decay[j] * values[j])
