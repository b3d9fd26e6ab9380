"""The trainer of convolutional networks, against plain references."""

from dataclasses import replace

import numpy as np
import pytest

from paretolearn.compact.convolutions.augmentation import Changes, Channels, Spectrograms
from paretolearn.compact.convolutions.gradients import Architecture, Backpropagation, Layer
from paretolearn.compact.convolutions.training import (
    Schedule,
    levels_of,
    orthogonalised,
    random_weights,
    rounded,
    train,
)
from paretolearn.compact.examples import Examples
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.runtime.clock import TASK_DEADLINE, OutOfTime
from paretolearn.tasks.losses import LOGISTIC, SOFTMAX, to_batch_gradient
from tests.signals.sounds import RATE, clips

FRONT = LogMel.of(128, 64, 12, RATE, lookahead=6)
NO_CHANGES = Changes(0, 0, 0, 0, 0, 0, (300, 300), 0)


def plain_scores(architecture, weights, x):
    """One window, in float64 and in loops."""
    for (taps, stride, _), matrix in zip(architecture.layers, weights, strict=False):
        patches = [x[t : t + taps].ravel() for t in range(0, len(x) - taps + 1, stride)]
        x = np.array([np.maximum(patch @ matrix[:-1] + matrix[-1], 0) for patch in patches])
    length, pool = len(x) // architecture.parts, getattr(np, architecture.pooling)
    parts = [pool(x[i * length : (i + 1) * length], axis=0) for i in range(architecture.parts)]
    return np.concatenate(parts) @ weights[-1][:-1] + weights[-1][-1]


@pytest.mark.parametrize("loss", [SOFTMAX, LOGISTIC])
@pytest.mark.parametrize(("pooling", "parts"), [("max", 1), ("max", 2), ("mean", 1), ("mean", 3)])
def test_the_gradient_is_that_of_a_plain_network(pooling, parts, loss):
    rng = np.random.default_rng([parts, len(pooling), loss.number])
    layers = tuple(Layer(*map(int, rng.integers((2, 1, 3), (5, 3, 7)))) for _ in range(3))
    architecture = Architecture(int(rng.integers(50, 60)), 3, layers, pooling, parts, 4)
    weights = [rng.normal(0, 0.4, (n + 1, m)).astype(np.float32) for n, m in architecture.matrices]
    x = rng.normal(size=(3, architecture.n_frames, 3)).astype(np.float32)
    targets, shares = rng.dirichlet(np.ones(4), 3).astype(np.float32), np.float32([1, 2, 0.5])

    def mean_loss(weights):
        scores = np.array([plain_scores(architecture, weights, each) for each in x.astype(float)])
        return (shares * loss.value(targets, scores)).mean()

    passes = Backpropagation(architecture, len(x))
    scores = passes.scores(x, weights)
    assert np.allclose(scores[0], plain_scores(architecture, weights, x[0]), atol=1e-4)
    to_batch_gradient(scores, targets, shares, np.arange(3), loss.number)
    for layer, gradient in enumerate(passes.gradients(scores, weights)):
        for rows in slice(-1), slice(-1, None):  # the weights, and the bias
            step = np.zeros(gradient.shape)
            step[rows] = 1e-7 * rng.normal(size=step[rows].shape)
            up, down = (
                mean_loss([*weights[:layer], weights[layer] + each, *weights[layer + 1 :]])
                for each in (step, -step)
            )
            found = (gradient * step).sum()
            assert found == pytest.approx((up - down) / 2, rel=0.01, abs=1e-10)


@pytest.mark.parametrize("shape", [(48, 16), (9, 24)])
def test_an_orthogonalised_matrix_has_the_same_directions_at_about_one_size(shape):
    matrix = np.random.default_rng(0).normal(0, 1e-3, shape).astype(np.float32)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(matrix) @ right.T
    assert np.allclose(sizes, np.diag(sizes.diagonal()), atol=1e-3)
    assert np.allclose(sizes.diagonal(), 1, atol=0.35)


def test_rounded_filters_have_sixteen_levels_at_their_own_scales():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=(201, 4)).astype(np.float32) * np.float32([1, 10, 0.1, 0])] * 2
    filters, head = rounded(weights)
    levels, scales = levels_of(weights[0], is_head=False)
    assert (levels.min(), levels.max()) == (0, 15)
    assert np.allclose(filters[:-1], (levels - 7.5) * scales)
    assert ((filters - weights[0]).std(axis=0) < 0.15 * weights[0].std(axis=0) + 1e-6).all()
    assert 16 < len(np.unique(head[:-1])) <= 64
    assert np.array_equal(filters[-1], weights[0][-1])


@pytest.fixture(scope="module")
def sounds():
    X, y = clips(12)
    return FRONT.logs(X.astype(np.int32)), y


def test_without_changes_training_sees_what_the_model_will(sounds):
    logs, rows = sounds[0], np.array([5, 0, 0, 7])
    logs = np.concatenate([logs[:7], 0 * logs[:1]])  # digital silence
    batches = Spectrograms(logs, FRONT, NO_CHANGES)
    x = batches(rows, np.random.default_rng(0)) / batches.unit + batches.zero
    assert np.allclose(x, FRONT.levelled(logs[rows]), atol=1e-3)
    batches = Channels(logs.astype(np.int16), NO_CHANGES)
    x = batches(rows, np.random.default_rng(0)) / batches.unit + batches.zero
    assert np.allclose(x, logs[rows], atol=1e-3)


@pytest.mark.parametrize(("may_shift", "least", "most"), [(True, 6, 8), (False, 1, 3)])
def test_a_sound_stays_near_its_place_if_that_is_part_of_its_target(may_shift, least, most):
    logs = np.zeros((1, 37, 12), np.uint8)
    logs[0, 18] = 200
    batches = Spectrograms(logs, FRONT, replace(NO_CHANGES, shift=0.2, stretch=0.2), may_shift)
    x = batches.changed(np.zeros(300, int), np.random.default_rng(0))
    assert least <= np.abs(x[:, :, 0].argmax(axis=1) - 18).max() <= most + 1


def test_steady_quiet_clips_are_background_unless_all_are_steady(sounds):
    logs, y = sounds
    backgrounds = Spectrograms(logs, FRONT, Changes()).backgrounds
    assert set(y[backgrounds]) == {"hush"}
    assert len(backgrounds) >= 10
    assert not len(Spectrograms(logs[y == "hush"], FRONT, Changes()).backgrounds)


def test_the_users_background_is_mixed_in_at_the_stated_depth():
    logs = np.zeros((200, 30, 12), np.uint8)
    logs[:120, 10, 2], logs[120:, :, 9] = 200, 100  # a click, and a hum
    batches = Spectrograms(logs, FRONT, replace(NO_CHANGES, noise=(30.1, 30.1)))
    x = batches.changed(np.zeros(200, int), np.random.default_rng(0))
    has_hum = x[:, 0, 9] - x[:, 0, 8] > 50
    assert 0.3 < has_hum.mean() < 0.6
    assert np.allclose(x[has_hum, :, 9], 200 - 5 * 8, atol=0.1)


def test_training_learns_with_rounded_weights_and_minds_the_deadline(sounds):
    (logs, y), rng = sounds, np.random.default_rng(0)
    architecture = Architecture(*logs.shape[1:], (Layer(3, 1, 8), Layer(3, 2, 8)), "max", 1, 3)
    targets = (y[:, None] == np.unique(y)).astype(np.float32)
    examples = Examples(None, targets, np.ones(len(y), np.float32), SOFTMAX)
    batches, start = Spectrograms(logs, FRONT, Changes()), random_weights(architecture, 0, rng)
    weights = train(architecture, start, batches, examples, Schedule(150), rng)
    x = np.float32((FRONT.levelled(logs) - batches.zero) * batches.unit)
    assert (
        examples.mean_loss(Backpropagation(architecture, len(x)).scores(x, rounded(weights))) < 0.2
    )
    token = TASK_DEADLINE.set(0)
    with pytest.raises(OutOfTime):
        train(architecture, start, batches, examples, Schedule(10**9), rng)
    TASK_DEADLINE.reset(token)
