"""A selector's points explain, decide and export as compact ones do, if its classifier can."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from paretolearn import ParetoSelector, TableClassifier, export_model, load_model, save_model
from tests.decisions.test_deciding import NEW, TRUTH, customers

LEARNERS = {
    "logistic": LogisticRegression(),
    "scaled": make_pipeline(StandardScaler(), LogisticRegression()),
    "tree": DecisionTreeClassifier(min_samples_leaf=20),
    "forest": RandomForestClassifier(4, min_samples_leaf=5),
    "boosting": HistGradientBoostingClassifier(max_iter=4, learning_rate=0.5),
    "bayes": GaussianNB(),
}


@cache
def selected(learner, kind="two", scoring=None):
    X, y = customers(500)
    X = X[["months"]].assign(spend=X["spend"].fillna(50)) if learner == "scaled" else X
    selector = ParetoSelector(
        LEARNERS[learner], prices=dict.fromkeys(X, 2), scoring=scoring, cv=2, n_generations=0
    )
    return TableClassifier(selector.set_params(random_state=0)).fit(X, y[kind]).pick(index=-1)


@pytest.mark.parametrize(
    "case",
    [
        *((learner, "two") for learner in ("logistic", "scaled", "tree", "forest", "boosting")),
        *((learner, "many") for learner in ("logistic", "tree", "forest")),
        ("logistic", "labels", "f1_macro"),
        ("forest", "labels"),
    ],
    ids="-".join,
)
def test_the_program_answers_as_the_classifier_does_with_and_without_a_rule(case, tmp_path):
    model, rows = selected(*case), NEW[:300].fillna({"spend": 50} if "scaled" in case else {})
    for each in (model, model.decide(recall=0.8, positive="left"), model.decide(max_error=0.15)):
        program, X = each._compact.model_, each._program_rows(rows)
        assert program.predict_proba(X) == pytest.approx(model.predict_proba(rows), abs=1e-6)
        agreement = export_model(each, tmp_path / "model.sql", check=rows).agreement
        assert agreement.n_same == len(rows)


def test_a_promise_is_kept_and_stored(tmp_path):
    save_model(selected("logistic").decide(recall=0.9, positive="left"), tmp_path / "model")
    decided = pickle.loads(pickle.dumps(load_model(tmp_path / "model"))).pick(index=0)
    recall = recall_score(TRUTH["two"] == "left", decided.predict(NEW) == "left")
    assert 0.9 <= decided.expected_.loc["recall", "low"] <= recall
    assert (decided.predict_proba(NEW) == selected("logistic").predict_proba(NEW)).all()
    assert not hasattr(selected("logistic"), "expected_")


def test_weights_and_reasons_are_in_the_users_units():
    model, rows = selected("logistic"), NEW[:50]
    weights = model.explain().loc["weight", "points for stayed"]
    later = logit(model.predict_proba(rows.assign(months=rows["months"] + 1))[:, 1])
    scores = logit(model.predict_proba(rows)[:, 1])
    assert later - scores == pytest.approx(np.full(50, weights["months"]))
    assert model.explain(rows).sum(axis=1).to_numpy() == pytest.approx(scores)
    assert any("months <" in rule for rule in selected("tree").explain().loc["rule"].index)


def test_a_refusal_names_classifiers_that_work_with_prices():
    model = selected("bayes")
    for use in (model.explain, lambda: model.decide(max_error=0.2)):
        with pytest.raises(ValueError, match=r"for GaussianNB.*logistic regression") as refusal:
            use()
        assert "bytes" not in str(refusal.value)
