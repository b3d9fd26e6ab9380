"""The family of scorecards: its card, read by hand, and its exports give the model's answers."""

import pickle
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.scorecards import totals_by_hand
from paretolearn import (
    CompactClassifier,
    CompactRegressor,
    TableClassifier,
    export_model,
    load_model,
    save_model,
)
from paretolearn.compact.arguments import named_families
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.trees.additive import _RIDGE, Terms, _Stepwise
from paretolearn.compact.trees.binning import Binning
from paretolearn.explanation.variables import Variable
from paretolearn.tasks.losses import LOGISTIC

pytestmark = pytest.mark.filterwarnings(
    "ignore::paretolearn.evaluation.drift.DriftWarning", "ignore:Column .* has values that"
)

HOMES = ["own", "rent", "=it's <b>", "parents, or other"]


def applicants(n_rows, seed=0):
    """The rows, their targets, and their true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "ratio": rng.uniform(-0.5, 0.5, n_rows).round(2),
            "income": rng.lognormal(13, 0.5, n_rows).round(2),
            "home": rng.choice(HOMES, n_rows),
            "phone": rng.choice(["no", "yes"], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    X["income"] = X["income"].mask(rng.random(n_rows) < 0.1)
    logits = 1.5 * (abs(X["age"] - 45) > 18) + 3 * X["ratio"] + 1.2 * X["home"].isin(HOMES[1:3])
    logits += (-1.5 * (np.log(X["income"]) - 13)).fillna(1.5) - (X["phone"] == "yes") - 1.5
    return X, (rng.random(n_rows) < expit(logits)).astype(int), expit(logits)


@cache
def fitted(device=None, **directions):
    search = CompactClassifier(
        800 if device else 160, device=device, families=["scorecard"], cv=2, random_state=0
    )
    search.set_params(monotonic_cst=directions or None)
    return TableClassifier(search).fit(*applicants(1500)[:2])


def awkward_rows(model):
    """New rows with gaps, unseen categories, and values on and beside each printed edge."""
    X, rng = applicants(400, seed=1)[0].astype({"age": float}), np.random.default_rng(0)
    for name, label in model.explain().loc["bin", "bin"].items():
        if label.startswith(("above", "from")):
            edge, step = float(label.split(",")[0].split()[1]), 0.5 if name == "age" else 0.01
            X.loc[rng.choice(400, 3), name] = (edge + step * np.array([-1, 0, 1])).round(9)
    X.loc[:5, ["home", "phone"]] = "boat"
    return X.mask(rng.random(X.shape) < 0.05)


def test_it_is_near_the_truth_and_its_front_counts_bins():
    model, (X, y, chances) = fitted().pick(max_size=160), applicants(5000, seed=1)
    assert log_loss(y, model.predict_proba(X)) < 1.05 * log_loss(y, chances)
    lines, front = model.explain().loc["bin", "bin"], model.front_.to_frame()
    assert [*front][:2] == ["n_bytes", "bins"]
    assert front["bins"].item() == (~lines.str.startswith("missing")).sum() - 1
    assert front["n_bytes"].item() == model.n_bytes_ <= 160


@pytest.mark.parametrize("device", [None, "cortex-m0"])
def test_the_card_of_each_point_adds_up_by_hand(device):
    points = [fitted(device).pick(index=index) for index in range(len(fitted(device).front_))]
    for model in [*points, points[-1].decide(threshold=0.2), points[-1].decide(max_error=0.2)]:
        card, X = model.explain(), awkward_rows(model)
        found = card.loc["total"].loc[totals_by_hand(card.loc["bin"], X)]
        assert [None if pd.isna(a) else a for a in found["answer"]] == model.predict(X).tolist()
        assert found["probability of 1"].tolist() == model.predict_proba(X)[:, 1].tolist()


def test_a_step_gets_one_cut_where_it_is():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 72, (3000, 1))
    y = rng.random(3000) < np.where(X[:, 0] <= 12, 0.8, 0.1)
    search = CompactClassifier(64, families=["scorecard"], cv=2, random_state=0).fit(X, y)
    assert search.explain().loc["bin", "bin"]["x0"].tolist() == ["up to 12", "above 12", "missing"]


def test_shares_and_rates_are_those_of_all_training_rows():
    (X, y, _), lines = applicants(1500), fitted().pick(max_size=160).explain().loc["bin"]
    gaps = lines.loc["income"].set_index("bin").loc["missing"]
    assert gaps["share of rows"] == pytest.approx(X["income"].isna().mean(), abs=1e-5)
    assert gaps["rate of 1"] == pytest.approx(y[X["income"].isna()].mean(), abs=1e-5)
    assert gaps["points for 1"] > 20
    assert lines["share of rows"].groupby(level=0).sum().to_numpy() == pytest.approx(1, abs=1e-4)
    named = " ".join(lines.loc["home", "bin"])
    assert all(repr(home) in named for home in HOMES)
    assert lines.loc["age"].set_index("bin").loc["missing", "points for 1"] == 0


def test_sql_gives_each_columns_points_the_total_and_the_strongest_reasons(tmp_path):
    model = fitted().pick(max_size=160)
    X, lines = awkward_rows(model), model.explain().loc["bin"]
    export_model(model, tmp_path / "card.sql", check=False)
    query = (tmp_path / "card.sql").read_text()
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("input", database, index=False)
        found = pd.read_sql(query, database)
    names = lines.index.unique()[1:]
    assert all(f'END AS "{name}"' in query for name in names)
    assert found["total_points"].tolist() == totals_by_hand(lines, X).tolist()
    assert found["prediction"].tolist() == model.predict(X).tolist()
    points = found[[f"points_{name}" for name in names]].to_numpy()
    assert (points.sum(axis=1) + lines.iloc[0, 1] == found["total_points"]).all()
    for own, answer, reasons in zip(
        points, found["prediction"], found.filter(like="reason").values, strict=True
    ):
        own = own if answer else -own
        strongest = [names[i] for i in np.argsort(-own, kind="stable")[:3] if own[i] > 0]
        assert [name for name in reasons if pd.notna(name)] == strongest


def test_monotone_columns_hold_even_against_the_data():
    model, X = fitted(age=1, ratio=-1, income=-1), applicants(1)[0]
    for index in range(len(model.front_)):
        for name, sign, values in [
            ("age", 1, (0, 99)),
            ("ratio", -1, (-1, 1)),
            ("income", -1, (0, 3e6)),
        ]:
            rows = X.loc[[0] * 200].assign(**{name: np.linspace(*values, 200)})
            assert (sign * np.diff(model.pick(index=index).predict_proba(rows)[:, 1]) >= 0).all()
    assert "income" in model.required_columns_


def test_it_is_stored_and_pickled_with_its_card(tmp_path):
    save_model(fitted(), tmp_path / "model")
    again = pickle.loads(pickle.dumps(load_model(tmp_path / "model")))
    pd.testing.assert_frame_equal(again.explain(), fitted().explain())
    pd.testing.assert_frame_equal(again.front_.to_frame(), fitted().front_.to_frame())


def test_dates_sparse_rows_and_useless_columns_are_taken(tmp_path):
    rng, search = (
        np.random.default_rng(0),
        CompactClassifier(64, families="scorecard", cv=2, random_state=0),
    )
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=300), "D")
    X = pd.DataFrame({"day": days, "same": 1.0, "gaps": np.where(days.day < 3, 1.0, np.nan)})
    model = TableClassifier(search).fit(X, days.day_of_week > 4)
    assert "'Saturday', 'Sunday'" in model.explain().loc[("bin", "weekday of day"), "bin"].tolist()
    assert export_model(model, tmp_path / "m.sql", check=X).agreement.n_same == 300
    rows = sparse.csr_array(rng.random((300, 40)) * (rng.random((300, 40)) < 0.05))
    assert search.fit(rows, y := rows[:, [3]].toarray()[:, 0] > 0).score(rows, y) > 0.98
    assert search.fit(np.ones((12, 2)), np.arange(12) % 2).explain().loc["total"].shape[0] == 1


def test_it_competes_only_if_named_and_refuses_what_it_cannot_do():
    X, y, chances = applicants(200)
    search = CompactClassifier(32, families=["scorecard"])
    for model, rows, target, cause in [
        (TableClassifier(search), X, y + (X["age"] > 60), "two classes"),
        (TableClassifier(search), X, np.column_stack([y, 1 - y]), "two classes"),
        (CompactRegressor(32, families=["scorecard"]), X[["age"]], chances, "two classes"),
        (TableClassifier(search, text=["home"]), X, y, "free text"),
    ]:
        with pytest.raises(ValueError, match=f"A scorecard.*{cause}"):
            model.fit(rows, target)
    assert "scorecard" not in named_families(None)


def test_the_stepwise_gains_are_those_of_refitting():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)).round(1) + rng.normal(size=(200, 1)).round(1)
    targets, weights = expit(X[:, :1] - X[:, 1:2]).astype(np.float32), np.ones(200, np.float32)
    binning = Binning.at_round_numbers(
        Examples(X, targets, weights, LOGISTIC), Inputs.of_numbers(3), np.arange(3)
    )
    every = Terms.of(Examples(binning(X), targets, weights, LOGISTIC), binning, np.zeros(3))

    def loss(terms):  # at scores of 0, the Hessian is a quarter
        design, aims = every.of_rows(terms), 4 * (targets[:, 0] - 0.5)
        best = np.linalg.solve(
            design.T @ design / 4 + _RIDGE * np.eye(design.shape[1]), aims @ design / 4
        )
        return np.square(design @ best - aims).sum() / 8 + _RIDGE * best @ best / 2

    search = _Stepwise(every, terms := [10, 45], np.zeros(3))
    for term in (5, 20, 50, 80):
        gain = search._slopes[term] ** 2 / search._room[term] / 2
        assert gain == pytest.approx(loss(terms) - loss([*terms, term]), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_printed_edge_divides_values_as_float32_does(is_whole):
    rng, variable = (
        np.random.default_rng(0),
        Variable("x", "x", "number", np.zeros(1), is_whole=is_whole),
    )
    for threshold in np.float32(
        [0, 0.3, 3e5, 2e7, *rng.normal(size=300) * 10 ** rng.uniform(0, 9, 300)]
    ):
        (text, is_below), digits = variable.bound(threshold), 0 if is_whole else 2
        values = (float(text) + np.arange(-3, 4) / 10**digits).round(digits)
        by_card = values > float(text) if is_below else values >= float(text)
        assert (by_card == (values.astype(np.float32) > threshold)).all(), threshold
