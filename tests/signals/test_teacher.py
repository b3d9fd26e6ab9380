"""The whole bank: its compiled values, synthetic windows, and what a fold may see."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from paretolearn import CompactClassifier
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.training_data import TrainingData
from paretolearn.program.ops.dilated import MOST_OUTPUTS, FilterCount
from paretolearn.program.ops.levels import Mean
from paretolearn.tasks import task_of
from paretolearn.window_features.augmentation import STRENGTHS, Augmentation
from paretolearn.window_features.bank import bank_for
from paretolearn.window_features.filters import with_filters, with_thresholds
from paretolearn.window_features.inputs import WindowInputs
from paretolearn.window_features.scanning import Scanner
from paretolearn.window_features.teacher import BankTeacher, Standard, defaults_of, ladders_for
from tests.signals.samples import tones, trying_windows

LADDERS = ladders_for(STRENGTHS)


def whole_bank(windows, rng, vectors=(), count=40):
    bank = bank_for(windows, "abcdef"[: windows.shape[1]], True, vectors)
    return with_thresholds(with_filters(bank, count, 3, True, rng), bank.integers(windows), rng)


@pytest.mark.parametrize("shape", [(1, 2), (1, 14), (2, 49), (4, 70), (1, 2048)])
def test_the_compiled_bank_gives_what_each_feature_does(shape):
    rng = np.random.default_rng(shape)
    windows = trying_windows(shape, rng)
    windows = np.concatenate([windows, rng.integers(-900, 900, (130 * (shape[1] < 60), *shape))])
    bank = whole_bank(windows, rng, ((3, 0, 1),) * (shape[0] > 3))
    integers = bank.integers(windows)
    expected = np.column_stack([feature(bank.signals(integers)) for feature in bank.features])
    np.testing.assert_array_equal(Scanner.of(bank)(integers.astype(np.int16)), expected)


def test_a_feature_without_a_compiled_loop_is_computed_by_its_formula():
    class Last(Mean):
        def formula(self, x):
            return x()[:, -1]

    windows = tones(5)[0]
    bank = replace(bank_for(windows, "abc", False), features=(Mean(0, 0, 32), Last(1, 0, 32)))
    np.testing.assert_array_equal(Scanner.of(bank)(windows)[:, 1], windows[:, 1, -1])


@pytest.mark.parametrize("length", [14, 100, 1025, 2048])
def test_filters_lie_within_the_window_and_within_what_c_can_hold(length):
    rng = np.random.default_rng(length)
    bank = with_filters(bank_for(np.zeros((1, 2, length)), "ab", True), 300, 3, True, rng)
    scans = {feature.scan for feature in bank.features if isinstance(feature, FilterCount)}
    assert len(scans) > 50
    for scan in scans:
        assert scan.reach <= scan.start < scan.stop <= length
        assert scan.start % scan.step == 0
        assert len(scan.times) <= MOST_OUTPUTS


@pytest.mark.parametrize("n_rows", [20, 200])
def test_the_teacher_is_a_weighted_ridge_regression(n_rows):
    rng, (windows, y) = np.random.default_rng(0), tones(n_rows)
    bank, task = bank_for(windows, "abc", False), task_of(y)
    X, columns = bank(windows), np.arange(50)
    targets, weights = task.targets(task.encode(y)), rng.uniform(0.5, 2, n_rows).astype(np.float32)
    taught = Examples(X, targets, weights, task.loss)
    teacher = BankTeacher.of(bank, columns, taught, {"share_of_filters": 0.5, "penalty": 2.0})
    Z = Standard.of(X[:, :50])(X[:, :50]) / 50**0.5
    plain = Ridge(2.0, fit_intercept=False).fit(Z, targets - taught.prior, weights)
    np.testing.assert_allclose(teacher(X), plain.predict(Z), atol=2e-3)


def test_each_augmentation_changes_only_what_it_names():
    rng, times = np.random.default_rng(0), np.arange(200)
    bump = np.int16(1000 * np.exp(-np.square((times - 100) / 10)))[None, None].repeat(3, axis=1)

    def measures(**strengths):
        copies = Augmentation(**strengths).copies(bump, 400, rng)[0][:, 0].astype(float)
        return copies.argmax(axis=1).std(), np.log(np.ptp(copies, axis=1)).std(), copies.sum(axis=1)

    assert measures()[:2] == (0, pytest.approx(0))
    place, height, areas = measures(shift=0.05)
    assert (place, height, areas.std()) == pytest.approx((10, 0, 0), abs=1.2)
    place, height, areas = measures(stretch=0.1)
    assert height < 0.01 < 0.08 < np.log(areas).std() < 0.25
    assert measures(scale=0.2)[:2] == pytest.approx((0, 0.2), abs=0.03)


def test_a_mixed_copy_is_mostly_its_source_and_a_rotated_one_keeps_its_magnitude():
    rng = np.random.default_rng(0)
    levels = np.int16([0, 1000])[:, None, None] * np.ones((2, 1, 8), np.int16)
    copies, sources = Augmentation(mix=0.5).copies(levels, 200, rng)
    assert 400 < np.abs(copies - levels[sources]).max() <= 500
    windows = rng.integers(-3000, 3000, (5, 4, 8)).astype(np.int16)
    copies, sources = Augmentation(vectors=((0, 1, 3),)).copies(windows, 50, rng)
    new, old = (np.linalg.norm(each[:, [0, 1, 3]], axis=1) for each in (copies, windows[sources]))
    np.testing.assert_allclose(new, old, atol=1)
    np.testing.assert_array_equal(copies[:, 2], windows[sources, 2])
    assert np.abs(copies[:, 0] - windows[sources, 0]).mean() > 1000


def chooser_of(windows, y, inputs=None, groups=None):
    """The first half of the windows train."""
    inputs = inputs or WindowInputs.of(CompactClassifier(300), windows, "abc"[: windows.shape[1]])
    task, cells = task_of(y), inputs.cells(windows)
    labelled = Examples(cells, task.targets(task.encode(y)), np.ones(len(y), np.float32), task.loss)
    data = TrainingData(task, labelled, Inputs.of_numbers(cells.shape[1]), Recipe(), task.decision)
    return inputs.chooser(replace(data, groups=groups), [np.split(np.arange(len(y)), 2)])


def test_a_folds_thresholds_teacher_and_choice_do_not_depend_on_its_held_out_windows():
    X, y = tones(36)
    inputs, other_X, other_y = WindowInputs.of(CompactClassifier(300), X, "abc"), X.copy(), y.copy()
    other_X[18:], other_y[18:] = 3 * X[18:, ::-1], "hum"
    choosers = chooser_of(X, y, inputs), chooser_of(other_X, other_y, inputs)
    first, second = (chooser.choice(0, defaults_of(LADDERS)) for chooser in choosers)
    n_copies = choosers[0].copies(0, defaults_of(LADDERS)).n_training
    assert len(np.unique(first.thresholds)) > 100
    np.testing.assert_array_equal(first.thresholds, second.thresholds)
    np.testing.assert_array_equal(first.orders, second.orders)
    np.testing.assert_array_equal(first.real_logits[:18], second.real_logits[:18])
    np.testing.assert_array_equal(*(each.synthetic_logits[:n_copies] for each in (first, second)))


@pytest.mark.parametrize("groups", [None, np.arange(200) // 25])
@pytest.mark.parametrize("kind", ["shift", "scale"])
def test_validation_turns_down_an_augmentation_that_changes_the_class(kind, groups):
    rng, y = np.random.default_rng(0), np.resize([0, 1], 200)
    places, heights = (24 + y, 500 + 0 * y) if kind == "shift" else (24 + 0 * y, 500 + 40 * y)
    bumps = heights[:, None] * np.exp(-np.square((np.arange(48) - places[:, None]) / 3))
    windows = (bumps + rng.normal(0, 60 if kind == "shift" else 10, bumps.shape)).round()[:, None]
    assert chooser_of(windows, y, groups=groups).tuned(ladders_for([kind]))[kind] == 0
