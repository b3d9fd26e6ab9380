"""What every task and every loss must do, against scikit-learn and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss

from paretolearn.program.program import Program
from paretolearn.tasks import TASKS, Categorical, task_of, task_of_model, task_of_program
from paretolearn.tasks.losses import LOGISTIC, SOFTMAX

X = np.random.default_rng(0).normal(size=(90, 3))
TARGETS = {
    "two classes": np.where(X[:, 0] > 0.3, "yes", "no"),
    "three classes": np.array([7, 3, 5])[X.argmax(axis=1)],
    "two labels": (X[:, :2] > 0).astype(int),
    "three labels": (X > 0.5).astype(int),
}
each_target = pytest.mark.parametrize("y", TARGETS.values(), ids=TARGETS)
each_loss = pytest.mark.parametrize("loss", [LOGISTIC, SOFTMAX], ids=["logistic", "softmax"])


def test_these_targets_cover_every_task():
    assert {type(task_of(y)) for y in TARGETS.values()} == {
        task for task in TASKS if issubclass(task, Categorical)
    }


@each_target
def test_a_target_comes_back_from_its_encoding_and_from_what_training_takes(y):
    task = task_of(y)
    encoded = task.encode(y)
    targets = task.targets(encoded)
    assert targets.shape == (len(y), task.n_scores)
    assert np.array_equal(task.decode(task.likeliest(targets)), y)
    assert np.array_equal(task.counts(encoded), task.indicators(encoded).sum(axis=0))


@each_target
@pytest.mark.parametrize("learner", [LogisticRegression(), RidgeClassifier()])
def test_the_last_op_answers_as_a_model_does_from_its_logits(y, learner):
    task = task_of(y)
    model = task.adapted(learner).fit(X, y)
    logits = task.logits(task.ask(model, X))
    assert np.array_equal(task.decode(task.decision(logits)), model.predict(X))
    assert np.array_equal(task.leads(logits) > 0, task.indicators(task.decision(logits)))
    assert task_of_model(model, X).names == task.names
    assert task_of_program(Program((), (), task.decision), task.classes_).names == task.names


@each_target
def test_folds_hold_out_every_row_once_and_a_fair_share_of_each_name(y):
    task = task_of(y)
    y = task.encode(y)
    tests = [test for _, test in task.folds(3, y, None, 0)]
    assert sorted(np.concatenate(tests)) == list(range(len(y)))
    assert np.ptp([task.counts(y[test]) for test in tests], axis=0).max() <= 2


@each_target
def test_the_plain_decision_is_tried_first_and_none_is_larger_than_the_room_for_it(y):
    task, weights = task_of(y), np.ones(len(y))
    probabilities = task.decision.probabilities(X[:, : task.n_scores])
    first, *others = task.decisions_to_try(task.encode(y), weights, probabilities, "f1")
    assert first.__getstate__() == task.decision.__getstate__()
    assert max(other.n_bytes for other in others) == task.largest_decision.n_bytes


@each_target
def test_the_log_loss_is_that_of_scikit_learn(y):
    task = task_of(y)
    probabilities = task.decision.probabilities(X[:, : task.n_scores])
    pairs = zip(y.T, probabilities.T, strict=True) if y.ndim == 2 else [(y, probabilities)]
    expected = np.mean([log_loss(*pair) for pair in pairs])
    assert task.log_losses(task.encode(y), probabilities).mean() == pytest.approx(expected)


@each_loss
@given(seed=st.integers(0, 999))
def test_a_gradient_is_the_slope_of_the_value(loss, seed):
    scores, ideal, direction = np.random.default_rng(seed).normal(0, 2, (3, 8, 4))
    targets = loss.probabilities(ideal)
    above, below = (loss.value(targets, scores + step * direction) for step in (1e-6, -1e-6))
    slopes = (loss.raw_grad(targets, scores) * direction).sum(axis=1)
    np.testing.assert_allclose(slopes, (above - below) / 2e-6, atol=1e-6)


@each_loss
@given(seed=st.integers(0, 999))
def test_the_link_and_the_shifts_keep_the_probabilities(loss, seed):
    scores = np.random.default_rng(seed).normal(0, 2, (8, 4))
    probabilities = loss.probabilities(scores)
    for same in loss.link(probabilities), loss.centred(scores), loss.symmetric(scores):
        np.testing.assert_allclose(loss.probabilities(same), probabilities)


@given(seed=st.integers(0, 2**31))
def test_shuffled_groups_of_one_class_each_are_shared_out_evenly(seed):
    groups = np.repeat(np.arange(9), 5)
    y = groups // 3
    for _, test in task_of(y).folds(3, y, groups, seed):
        assert np.bincount(y[test]).tolist() == [5, 5, 5]
