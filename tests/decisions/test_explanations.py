from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

from paretolearn.explanation.explainer import BASE, Explainer, Profile
from paretolearn.program.ops import (
    Affine,
    Apply,
    Calendar,
    Classes,
    Conditions,
    Labels,
    Log,
    Numbers,
    OneHot,
    Ordinal,
    Row,
    Rules,
    Select,
    Terms,
    Trees,
    TwoClasses,
)
from paretolearn.program.program import Program

READERS = (
    Numbers(("age", "since"), np.nan, dates=("since",)),
    Calendar("since", ("weekday",), np.nan),
    OneHot("plan", ("basic", "gold"), 0.0),
    Ordinal("owner", ("no", "yes"), None, np.nan),
    Terms("note", (" cancel", " top up ")),
)
COLUMNS = ["age", "since", "plan", "owner", "note"]


def customers(n_rows=200):
    rng = np.random.default_rng(0)
    age = np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows))
    days, plan = rng.integers(18000, 19000, n_rows), rng.choice(3, n_rows, p=[0.2, 0.45, 0.35])
    flags = rng.random((n_rows, 3)) < 0.3
    return np.column_stack([age, days, (days + 3) % 7, plan == 0, plan == 1, flags])


def network(n_scores, decision, hidden=True):
    rng = np.random.default_rng(1)
    scales = np.array([50, 1e4, 3, 1, 1, 1, 1, 1])[:, None]
    steps = [Affine(rng.normal(size=(8, 6)) / scales, rng.normal(size=6)), Apply("relu")]
    last = Affine(rng.normal(size=(6, n_scores)), rng.normal(size=n_scores))
    readers = (replace(READERS[0], fill=np.array([40.0, 0])), *READERS[1:])
    return Program(readers, (*steps[: 1 + hidden], last), decision)


def scorecard_program():
    tests = Conditions(
        np.array([0, 0, 0, 1, 2, 5]),
        np.float32([30, 60.5, np.nan, 18262, 4.5, 0.5]),
        np.array([3, 4, 6, 7]),
        np.array([2, 4]),
    )
    rules = Rules(np.array([0, 1, 0, 0, 0, 5, 0, 0]), np.array([0, 3, 4, 1, 13, 8, 7, 14]))
    points = Affine(np.arange(8.0, 0, -1)[:, None], np.array([-2.0]))
    return Program(READERS, (tests, rules, points), TwoClasses(0.5))


def explainer_of(program, X, targets=("stay", "leave"), names=None):
    return Explainer(program, Profile.from_dict(Profile.of(program, X).to_dict()), targets, names)


def reasons_of(program, X, targets=("stay", "leave")):
    return explainer_of(program, X, targets).reasons(X, pd.RangeIndex(X.shape[0]))


def test_rules_read_in_the_users_columns_categories_and_units():
    description = explainer_of(scorecard_program(), customers()).description()
    assert description.loc["rule", "points for leave"].to_dict() == {
        "always": 1.5,
        "age > 30": 1.5,  # its opposite, with 2.5 points, is folded into these two
        "30 < age <= 60.5": 3.5,
        "age is missing": 3,
        "plan is not in ['basic', 'gold']": 2,
        "plan is not in ['basic', 'gold'] and weekday of since is in ['Saturday', 'Sunday']": 1.5,
        "since <= 2020-01-01": 1,
        "note has 'cancel…' or note has 'top up'": 0.5,
    }
    importances = description.loc["column", "importance"]
    assert (importances.index[0], importances["owner"]) == ("age", 0)
    assert importances.sum() == pytest.approx(1)


def test_a_trees_scorecard_gives_its_scores_when_read_by_hand():
    rng = np.random.default_rng(0)
    X, names = rng.normal(size=(300, 4)).round(2), ["a", "b", "c", "d"]
    trees = Trees(
        np.array([0, 3]),
        np.array([0, 0]),
        np.array([0, 1, 0, 2]),
        np.float32([0.125, -0.505, 1.005, 0.005]),
        np.array([[1, 2], [4, 5], [6, 7], [8, 9]]),
        rng.normal(size=(6, 3)),
    )
    mask = np.array([True, False, True, True])
    program = Program((Row(4, Select(mask)),), (trees,), Classes(), np.flatnonzero(mask))
    card, rows = explainer_of(program, X, "xyz", names).scorecard(), pd.DataFrame(X, columns=names)
    by_hand = sum(np.outer(rows.eval(rule), points) for rule, points in card.iterrows())
    assert by_hand == pytest.approx(program.scores(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("program", [scorecard_program(), network(1, TwoClasses(0.3))])
def test_shares_add_up_to_the_log_odds(program, form):
    X = customers()
    reasons = reasons_of(program, form(X))
    assert list(reasons) == [BASE, *COLUMNS]
    assert reasons.sum(axis=1).to_numpy() == pytest.approx(logit(program.predict_proba(X)[:, 1]))
    assert reasons.to_numpy() == pytest.approx(reasons_of(program, X).to_numpy())


def test_classes_are_explained_against_the_runner_up_and_labels_each_alone():
    X, program = customers(), network(3, Classes())
    reasons, ranked = reasons_of(program, X, "xyz"), np.sort(program.predict_proba(X))
    assert reasons.sum(axis=1).to_numpy() == pytest.approx(np.log(ranked[:, 2] / ranked[:, 1]))
    assert list(reasons.index.get_level_values("class")) == ["xyz"[i] for i in program.predict(X)]
    by_label = reasons_of(replace(program, decision=Labels()), X, "xyz").sum(axis=1).unstack()
    assert by_label.to_numpy() == pytest.approx(program.scores(X))


def test_the_shares_of_a_sum_are_its_terms():
    X, program = customers(), network(1, TwoClasses(), hidden=False)
    explainer = explainer_of(program, X)
    typical = np.append(explainer.profile.typical, [0, 0])
    assert typical[3:6].tolist() == [0, 1, 0]  # the commonest plan, though most rows lack it
    weights = (program.steps[0].weights @ program.steps[1].weights)[:, 0]
    terms = (program.vectors(X) - typical) * weights
    by_column = np.add.reduceat(terms, [0, 1, 3, 5, 6], axis=1)
    assert reasons_of(program, X)[COLUMNS].to_numpy() == pytest.approx(by_column)


def test_the_shares_of_pairs_are_shapleys():
    X, program = customers(40), scorecard_program()
    typical = np.append(explainer_of(program, X).profile.typical, [0, 0])
    entries, plain = [[0], [1, 2], [3, 4], [5], [6, 7]], np.zeros((40, 5))
    for order in permutations(range(5)):
        rows = np.tile(typical, (40, 1))
        for column in order:
            before = program.scores(rows)
            rows[:, entries[column]] = X[:, entries[column]]
            plain[:, column] += 0.5 * (program.scores(rows) - before)[:, 0] / 120
    assert reasons_of(program, X)[COLUMNS].to_numpy() == pytest.approx(plain)


def test_a_model_that_reads_nothing_has_only_a_base():
    constant = Affine(np.zeros((0, 1)), np.array([0.25]))
    program = Program((Row(3, Select(np.zeros(3, bool))),), (constant,), TwoClasses(), np.arange(0))
    X = np.ones((5, 3))
    assert reasons_of(program, X).to_dict("list") == {BASE: [0.25] * 5}
    assert explainer_of(program, X).description().empty


def test_a_set_of_categories_is_named_the_shorter_way():
    program, categories = scorecard_program(), {"plan": ("basic", "gold", "silver")}
    rules = Explainer(program, None, ("stay", "leave"), None, categories).scorecard().index
    assert "plan is 'silver' or new or is missing" in rules
    categories = {"plan": ("basic", "gold", "silver", "tin", "lead")}
    rules = Explainer(program, None, ("stay", "leave"), None, categories).scorecard().index
    assert "plan is not in ['basic', 'gold'] or is missing" in rules


@pytest.mark.parametrize("seed", range(20))
def test_no_rule_stands_beside_its_opposite_and_the_sum_is_kept(seed):
    rng = np.random.default_rng(seed)
    X, none = rng.integers(4, size=(200, 2)).astype(float), np.zeros(0, int)
    tests = Conditions(np.array([0, 0, 1]), np.float32([0.5, 1.5, 1.5]), none, none)
    rules = Rules(rng.integers(np.arange(12) // 2 + 1), rng.integers(6, size=12))
    sums = Affine(rng.normal(size=(12, 1)), np.ones(1))
    program = Program((Row(2),), (tests, rules, sums), TwoClasses())
    points, rows = (
        explainer_of(program, X, names="ab").scorecard().iloc[:, 0],
        pd.DataFrame(X, columns=[*"ab"]),
    )
    holds = {rule: rows.eval(rule).to_numpy() for rule in points.index.drop("always")}
    total = points["always"] + sum(points[rule] * holds[rule] for rule in holds)
    assert total == pytest.approx(program.scores(X)[:, 0])
    assert not any((a != b).all() for a in holds.values() for b in holds.values())


def test_a_linear_models_weights_give_its_logits():
    X, program = customers()[:, :6], network(2, Classes(0.5), hidden=False)
    first, last = program.steps
    steps = Log(np.array([0]), np.float32([1.5])), replace(first, weights=first.weights[:6]), last
    program = replace(program, readers=program.readers[:-1], steps=steps)
    weights = explainer_of(program, X).description().loc["weight"]
    assert weights.index.tolist() == [
        "always",
        "log(max(age, 0) + 1.5)",
        "days from 1970-01-01 to since",
        "weekday of since",
        "plan is 'basic'",
        "plan is 'gold'",
        "owner is 'yes'",
    ]
    ages = np.log(np.nan_to_num(X[:, 0], nan=weights["value if missing"].iloc[1]) + 1.5)
    inputs = np.column_stack([np.ones(len(X)), ages, X[:, 1:]])
    assert inputs @ weights.filter(like="points").to_numpy() == pytest.approx(
        0.5 * program.scores(X)
    )
    assert "weight" not in explainer_of(network(1, TwoClasses()), customers()).description().index
