import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from paretolearn import CompactClassifier, TableClassifier, load_model, save_model
from paretolearn.storage.migrations.format_2 import upgrade_compact


def customers(n_rows=900, seed=0):
    """The rows, and their targets by kind."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "months": rng.integers(1, 60, n_rows),
            "spend": np.where(
                rng.random(n_rows) < 0.1, np.nan, rng.normal(50, 10, n_rows).round(1)
            ),
            "plan": rng.choice(["basic", "gold", "<b>"], n_rows),
        },
        index=np.arange(n_rows) + 100,
    )
    risk = 4 * (X["months"] < 12) + 2 * (X["plan"] == "basic") - 4 + rng.logistic(size=n_rows)
    spends = X["spend"].fillna(50) + rng.normal(0, 4, n_rows) > 55
    return X, {
        "two": np.where(risk > 0, "left", "stayed"),
        "many": np.where(risk > 0, "left", np.where(spends, "grew", "stayed")),
        "labels": pd.DataFrame({"left": risk > 0, "grew": spends}).astype(int),
    }


@cache
def fitted(kind, family="rules", scoring=None):
    X, y = customers()
    search = CompactClassifier(160, families=[family], scoring=scoring, random_state=0)
    return TableClassifier(search).fit(X, y[kind])


NEW, TRUTH = customers(4000, seed=1)


@pytest.mark.parametrize("kind", ["two", "many"])
def test_a_recall_is_kept_and_the_probabilities_stay(kind, tmp_path):
    model = fitted(kind)
    before = model.predict(NEW)
    save_model(model.decide(recall=0.9, positive="left"), tmp_path / "model")
    decided = load_model(tmp_path / "model")
    recall = recall_score(TRUTH[kind] == "left", decided.predict(NEW) == "left")
    assert 0.9 <= decided.expected_.loc["recall", "low"] <= recall
    assert (decided.predict_proba(NEW) == model.predict_proba(NEW)).all()
    assert (model.predict(NEW) == before).all()
    assert not hasattr(model, "expected_")
    assert decided.front_.sizes.tolist() == [decided.n_bytes_]


@pytest.mark.parametrize("positive", ["left", "stayed"])
def test_a_threshold_of_ones_own_is_reached_by_a_row_right_on_it(positive):
    model = fitted("two")
    chances = model.predict_proba(NEW)[:, model.classes_.tolist().index(positive)]
    for threshold in (0, 0.2, np.quantile(chances, 0.5, method="lower"), 1):
        decided = model.decide(threshold=threshold, positive=positive)
        assert ((decided.predict(NEW) == positive) == (chances >= threshold)).all()
    decided = model.decide(threshold=0.2, positive=positive)
    recall = recall_score(TRUTH["two"] == positive, decided.predict(NEW) == positive)
    assert decided.expected_.loc["recall", "expected"] == pytest.approx(recall, abs=0.08)


def test_a_threshold_binds_the_named_labels_and_is_refused_for_more_classes():
    model = fitted("labels")
    said = model.decide(threshold=0.1, positive="grew").predict(NEW)
    assert (said[:, 1] == (model.predict_proba(NEW)[:, 1] >= 0.1)).all()
    assert (said[:, 0] == model.predict(NEW)[:, 0]).all()
    with pytest.raises(ValueError, match="there are 3 classes"):
        fitted("many").decide(threshold=0.3, positive="left")
    with pytest.raises(ValueError, match="`threshold` must be a share"):
        model.decide(threshold=30)


@pytest.mark.parametrize("kind", ["two", "many", "labels"])
def test_unsure_rows_are_none_and_score_as_not_right(kind):
    decided = pickle.loads(pickle.dumps(fitted(kind).decide(max_error=0.09)))
    said, truth = decided.predict(NEW), np.asarray(TRUTH[kind])
    answered = pd.notna(said)
    assert 0.2 < answered.mean() < 1
    assert (said != truth)[answered].mean() < 0.09
    assert decided.score(NEW, truth) == (said == truth).reshape(len(NEW), -1).all(axis=1).mean()


def test_a_new_fit_forgets_the_rule():
    X = np.random.default_rng(0).normal(size=(200, 2))
    decided = CompactClassifier(32, families=["tree"], random_state=0).fit(X, X[:, 0] > 0)
    decided = decided.decide(recall=0.6)
    assert not hasattr(clone(decided), "expected_")
    assert not hasattr(decided.fit(X, X[:, 1] > 0), "expected_")


def test_a_rule_passes_no_limit_that_was_given():
    costs, model = [[0, 1, 2], [9, 0, 4], [3, 1, 0]], fitted("many")
    size = int(model.front_.sizes[-1])
    tight = model.pick(max_size=size)
    with pytest.raises(ValueError, match=f"past `max_size={size}`"):
        tight.decide(costs=costs)
    assert tight.pick(max_size=size + 36).decide(costs=costs).n_bytes_ == size + 36
    small = model.pick(index=0)
    assert small.decide(costs=costs).n_bytes_ == small.n_bytes_ + 36  # its own size is no limit
    whole = pickle.loads(pickle.dumps(model._on_point(len(model.front_) - 1)))
    assert whole.set_params(search__max_bytes=size).decide(costs=costs).n_bytes_ <= size


def test_scoring_moves_the_decision_and_not_the_probabilities():
    model, is_left = fitted("two", scoring="balanced_accuracy"), TRUTH["two"] == "left"
    chances = model.predict_proba(NEW)[:, 0]
    assert chances.mean() == pytest.approx(is_left.mean(), abs=0.03)
    assert (model.predict(NEW) == "left").mean() > (chances > 0.5).mean()


@pytest.mark.parametrize("family", ["rules", "tree", "network"])
def test_every_family_explains_itself(family):
    model = fitted("two", family)
    description, reasons = model.explain(), model.explain(NEW[:50])
    assert description.loc["column"].index[0] == "months"
    assert ("rule" in description.index) == (family != "network")
    assert reasons.index.equals(NEW.index[:50])
    assert list(reasons)[1:] == model.required_columns_
    odds = logit(model.predict_proba(NEW[:50])[:, 1])
    assert reasons.sum(axis=1).to_numpy() == pytest.approx(odds, abs=1e-4)


@pytest.mark.parametrize("family", ["rules", "tree"])
def test_a_fitted_scorecard_can_be_read_by_hand(family):
    model, rows = fitted("two", family), NEW[:300]
    total = np.zeros(len(rows))
    for rule, points in model.explain().loc["rule", "points for stayed"].items():
        rule = rule.replace(" or new", "").replace(" and not new", "")
        code = rule.replace("spend is missing", "spend != spend").replace(
            "or is missing", "or spend != spend"
        )
        code = code.replace("spend is not missing", "spend == spend").replace(
            " is not in ", " not in "
        )
        code = code.replace(" is in ", " in ").replace(" is not ", " != ").replace(" is ", " == ")
        total += points * (1 if rule == "always" else rows.eval(code, engine="python").to_numpy())
    assert expit(total) == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-5)


def test_other_searches_and_old_models_say_what_they_lack():
    plain = TableClassifier(LogisticRegression()).fit(NEW, TRUTH["two"])
    for use in (plain.explain, lambda: plain.decide(max_error=0.1)):
        with pytest.raises(ValueError, match="Only a compact model"):
            use()
    old = pickle.loads(pickle.dumps(fitted("two")))
    del old.search_._summaries, old.search_._profiles
    upgrade_compact(old.search_)
    with pytest.raises(ValueError, match="Fit it again"):
        old.decide(max_error=0.1)
    assert old.explain().loc["column", "importance"].isna().all()
    assert expit(old.explain(NEW[:9]).sum(axis=1)).to_numpy() == pytest.approx(
        old.predict_proba(NEW[:9])[:, 1], abs=1e-5
    )
