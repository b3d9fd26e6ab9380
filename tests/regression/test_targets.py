"""Numeric targets: reading them, their losses, wild ones, and the windows that take them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn import load_dataset, load_recordings
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.numeric_targets import task_for
from paretolearn.compact.trees.binning import Binning
from paretolearn.compact.trees.rule_growing import RuleGrower
from paretolearn.compact.trees.rule_pruning import Quadratic
from paretolearn.compact.trees.rule_sums import RuleSum
from paretolearn.data.signals.windows import load_windows
from paretolearn.program.quantised import Quantised
from paretolearn.tasks.losses import POISSON, SQUARED, to_batch_gradient
from paretolearn.tasks.wild_targets import wild_rows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
NOISE = RNG.normal(size=600)


@pytest.fixture
def load(tmp_path):
    def load(y, name="y", **options):
        pd.DataFrame({"x": np.arange(len(y)) % 7, name: y}).to_csv(tmp_path / "a.csv", index=False)
        return load_dataset(tmp_path / "a.csv", **options)

    return load


@pytest.mark.parametrize(
    ("y", "name", "task"),
    [
        (NOISE.round(2), "y", "regression"),
        ((40 + 9 * NOISE).round().astype(int), "age", "regression"),
        (NOISE[:8].round(2), "y", "regression"),
        ((6 + NOISE).round().astype(int), "grade", "classification"),
        ((6 + NOISE).round() / 2, "stars", "classification"),
        (np.arange(600) % 26, "letter", "classification"),
        ((40 + 9 * NOISE).round().astype(int), "intent_id", "classification"),
        ([f"{n:03}" for n in (40 + 9 * NOISE).astype(int)], "y", "classification"),
    ],
)
def test_amounts_are_numbers_and_grades_are_classes_unless_the_user_says(load, y, name, task):
    data = load(y, name)
    assert data.task.name == task
    assert ("taken as a number" in " ".join(data.notices)) == (task == "regression")
    assert load(y, name, task="regression").y.tolist() == [*map(float, y)]


def test_numbers_are_read_as_people_write_them(load):
    prices = load(["$1,200.50", "n/a", "($8)", "", "$3"], task="regression")
    assert prices.y.tolist() == [1200.5, -8, 3]
    assert "Left out 2 rows" in " ".join(prices.notices)
    assert load(["1,5", "2,25", "-9"], task="regression", missing="-9").y.tolist() == [1.5, 2.25]
    assert load(["0:01:30", "1:00:00"], task="regression").y.tolist() == [90, 3600]
    assert len(load(np.arange(600) % 200, task="classification").schema.classes) == 200
    for y, cause in (
        (["1", "2", "lots"], "line 4 has 'lots'"),
        ([1, np.inf], "infinite on line 3"),
    ):
        with pytest.raises(ValueError, match=cause):
            load(y, task="regression")
    with pytest.raises(ValueError, match="`task` must be"):
        load(NOISE, task="numbers")


def test_a_window_takes_its_last_rows_target_and_a_change_ends_no_recording(tmp_path):
    left = np.tile(np.arange(59.0, -1, -1), 3)
    log = pd.DataFrame(
        {"toast": np.repeat([*"abc"], 60), "heat": left + NOISE[:180] / 9, "left": left}
    )
    log.loc[19, "left"] = np.nan
    log.to_csv(path := tmp_path / "log.csv", index=False)
    reading = {"target": "left", "recording": "toast", "channels": "heat"}
    assert [len(y) for y in load_recordings(path, **reading).y] == [60] * 3
    windows = load_windows(path, 10, 5, **reading)[0]
    assert len(windows.y) == 3 * 11 - 1
    assert windows.y.tolist() == windows.windows[:, 0, -1].round().tolist()
    closer = load_windows(path, 10, **reading)[0]
    assert (len(closer.y), closer.cutting.hop) == (3 * 51 - 1, 5)


@pytest.mark.parametrize("loss", [SQUARED, POISSON], ids=["squared", "poisson"])
@given(seed=st.integers(0, 999))
def test_the_derivatives_are_those_of_the_value(loss, seed):
    scores, ideal = np.random.default_rng(seed).normal(size=(2, 8, 1))
    targets, weights = loss.probabilities(ideal), np.arange(1.0, 9)
    below, at, above = (weights * loss.value(targets, scores + h) for h in (-1e-3, 0, 1e-3))
    total, stats = loss.derivatives(targets, weights, scores)
    expected = np.column_stack([(above - below) / 2e-3, (above + below - 2 * at) / 1e-6])
    np.testing.assert_allclose(stats, expected, 1e-4, 1e-4)
    assert total == pytest.approx(at.sum())
    np.testing.assert_allclose(loss.value(targets, loss.link(targets)), 0, atol=1e-9)
    batch = np.float32(scores)
    to_batch_gradient(batch, np.float32(targets), np.float32(weights), np.arange(8), loss.number)
    np.testing.assert_allclose(8 * batch[:, 0], stats[:, 0], 1e-3, 0.02)


TAME = {
    "normal": 50 + 5 * X[:, 0] + NOISE,
    "skewed": np.exp(X[:, 0] + NOISE / 2),
    "grades": (6 + NOISE * 0.8).round(),
    "mostly zero": np.exp(NOISE) * (X[:, 0] > 1),
}


@pytest.mark.parametrize("y", TAME.values(), ids=TAME)
def test_only_targets_far_beyond_the_rest_are_wild(y):
    assert not wild_rows(y, lambda: X).any()
    spoilt = y.copy()
    spoilt[:6] = -9999, -9999, 1e20, 1e4, 1e4, 3e4
    assert np.flatnonzero(wild_rows(spoilt, lambda: X)).tolist() == [*range(6)]


def test_a_rare_kind_of_row_with_huge_targets_is_not_wild():
    is_rare = np.arange(600) < 12
    y = TAME["normal"] * np.where(is_rare, 100, 1)
    assert not wild_rows(y, lambda: np.column_stack([X, is_rare])).any()


def test_scores_are_logarithms_only_where_causes_multiply():
    def is_exponential(rows, y):
        return task_for(rows, Inputs.of_numbers(3), y, None, False).last.is_exponential

    assert is_exponential(X, np.exp(X[:, 0] + X[:, 1] / 2 + NOISE / 20))
    assert not is_exponential(np.exp(X), np.exp(X).sum(axis=1) + np.abs(NOISE) / 20)
    assert not is_exponential(X, TAME["normal"])


def test_rules_that_are_sums_of_others_can_be_pruned_with_no_noise_at_all():
    grid = np.random.default_rng(0).integers(3, size=(9000, 3)).astype(float)
    y, weights = np.float32(np.sin(grid @ [[1], [3], [9]])), np.float32(RNG.uniform(1, 9, 9000))
    binning = Binning.of(Examples(grid, y, weights, SQUARED), Inputs.of_numbers(3), np.arange(3))
    total = RuleSum(Examples(binning(grid), y, weights, SQUARED), np.zeros(3))
    RuleGrower(total, binning, 8, 3).grow(lambda rules: True, 120)
    quadratic = Quadratic.of(total)
    assert np.linalg.eigvalsh(quadratic.hessian).min() > 0
    assert quadratic.pruned(lambda rules: len(rules) <= 20, 3).quantised(8)[0].shape == (20, 1)


def test_pruning_and_rounding_beat_cutting_off_and_rounding_each_weight():
    y = np.float32(np.sin(2 * X[:, :1]) + X[:, 1:2] * (X[:, 2:] > 0))
    examples = Examples(X, y, np.ones(600, np.float32), SQUARED)
    binning = Binning.of(examples, Inputs.of_numbers(3), np.arange(3))
    examples = Examples(binning(X), y, examples.weights, SQUARED)
    total = RuleSum(examples, np.zeros(3))
    RuleGrower(total, binning, 4, 3).grow(lambda rules: True, 90)
    kept = Quadratic.of(total).pruned(lambda rules: len(rules) <= 50, 3)
    pruned = RuleSum(examples, np.zeros(3))
    assert [pruned.include(rule) for rule in kept.rules] == [*range(1, 51)]
    holds = pruned.holds().toarray().T.astype(float)
    best = np.linalg.lstsq(holds, y, rcond=None)[0]
    total.cut_to(50)
    assert examples.mean_loss(holds @ best) < examples.mean_loss(total.refit(50))
    weights, bias = kept.quantised(5)
    together = examples.mean_loss(holds[:, 1:] @ weights.values + bias)
    apart = holds[:, 1:] @ Quantised.of(best[1:], 5).values
    assert together < examples.mean_loss(apart + (y - apart).mean())
