import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import make_scorer, mean_pinball_loss, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks
from typer.testing import CliRunner

from paretolearn import (
    CompactClassifier,
    CompactRegressor,
    TableRegressor,
    WindowRegressor,
    export_model,
    load_model,
    save_model,
)
from paretolearn.cli.app import app
from paretolearn.compact import students


def quick(max_bytes=96, **settings):
    return CompactRegressor(max_bytes, **{"random_state": 0, "cv": 2} | settings)


def rows(n, seed):
    """The noise has a deviation of 2."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    return X, 500 + 30 * X[:, 0] + 20 * np.abs(X[:, 1]) + rng.normal(0, 2, n)


(X, Y), (NEW, NEW_Y) = rows(300, 0), rows(3000, 1)


def rmse(model):
    return root_mean_squared_error(NEW_Y, model.predict(NEW))


@pytest.fixture(scope="module")
def fitted():
    spoilt = Y.copy()
    spoilt[:3] = -9999, 5e4, 1e12
    return quick().fit(X, spoilt)


@parametrize_with_checks(
    [quick(32, families=["tree"]), TableRegressor(LinearRegression())],
    expected_failed_checks=lambda estimator: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Folds and scales ignore the weights."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check, hurried):
    check(estimator)


def test_the_front_is_in_the_targets_units_and_wild_targets_do_no_harm(fitted):
    front, best = fitted.front_.to_frame(), fitted.pick(tolerance=0)
    assert front["rmse"].is_monotonic_decreasing
    assert front["rmse"].iloc[-1] == pytest.approx(rmse(best), rel=0.25)
    assert rmse(best) < 2.6 < rmse(fitted.pick(index=0))
    assert "3 of the 300 targets, such as 1e+12" in fitted.notes_[0]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_hold_their_share_of_new_values(fitted, coverage):
    low, high = fitted.predict_interval(NEW, coverage).T
    assert np.mean((low <= NEW_Y) & (high >= NEW_Y)) == pytest.approx(coverage, abs=0.08)


def test_a_coverage_must_be_a_share_that_the_rows_can_support(fitted):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict_interval(NEW, 90)
    with pytest.warns(UserWarning, match="too few for a coverage of 99.99%"):
        fitted.predict_interval(NEW, 0.9999)


def test_shares_add_up_to_the_prediction(fitted):
    for point in range(len(fitted.front_)):
        picked = fitted.pick(index=point)
        np.testing.assert_allclose(picked.explain(NEW[:9]).sum(axis=1), picked.predict(NEW[:9]))
    np.testing.assert_allclose(
        np.polyfit(NEW[:99, 0], fitted.explain(NEW[:99])["x0"], 1)[0], 30, 0.1
    )


def assert_stored_whole(model, X, path):
    save_model(model, path)
    for copy in load_model(path), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict_interval(X), model.predict_interval(X))


def test_a_model_is_stored_with_its_intervals(fitted, tmp_path):
    assert_stored_whole(fitted, NEW, tmp_path / "model")


def test_a_finished_checkpoint_gives_the_same_front_with_no_training(
    tmp_path, hurried, monkeypatch
):
    first = quick(48, checkpoint_dir=tmp_path).fit(X, Y)
    monkeypatch.setattr(students, "logits_of", None)
    assert np.array_equal(clone(first).fit(X, Y).predict(NEW), first.predict(NEW))


def test_a_monotone_column_holds_against_the_data(hurried):
    model = quick(monotonic_cst=[1, 1, 0]).fit(X, Y)
    grid = np.repeat(NEW[:30], 40, axis=0)
    grid[:, 1] = np.tile(np.linspace(-2, 2, 40), 30)
    assert np.diff(model.predict(grid).reshape(30, 40)).min() >= -1e-9
    card = model.explain().loc["rule", "points"]
    assert 400 < card["always"] < 600


def test_predictions_are_shifted_to_suit_the_scorer(hurried):
    scoring = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    model = quick(families=["network"], scoring=scoring).fit(X, Y)
    assert np.mean(model.predict(NEW) > NEW_Y) == pytest.approx(0.9, abs=0.1)
    with pytest.raises(ValueError, match="a measure of classes"):
        quick(scoring="accuracy").fit(X, Y)


def test_a_users_regressor_teaches_and_can_stand_in_for_y(hurried):
    teacher = LinearRegression().fit(X, Y)
    small = quick(48, families=["network"], teacher=LinearRegression())
    assert small.fit(X, Y).teacher_.loss == pytest.approx(rmse(teacher), rel=0.15)
    copy = small.set_params(teacher=FrozenEstimator(teacher)).fit(X)
    assert copy.score(NEW, teacher.predict(NEW)) > 0.97
    classifier = FrozenEstimator(LogisticRegression().fit(X, Y > 510))
    for y in (Y, None):
        with pytest.raises(ValueError, match="The teacher predicts the classes"):
            small.set_params(teacher=classifier).fit(X, y)


def test_what_is_no_number_is_refused_by_name():
    with pytest.raises(ValueError, match="such as 'low'"):
        quick().fit(X, ["low", "high"] * 150)
    with pytest.raises(ValueError, match="Give it a CompactRegressor"):
        TableRegressor(CompactClassifier()).fit(X, Y)


@pytest.mark.parametrize(
    "y", [np.full(300, 7.5), 1e9 + Y / 100, Y * 1e-12], ids=["flat", "far", "tiny"]
)
def test_a_target_needs_no_scaling(y, hurried):
    model = quick(families=["network"]).fit(X, y)
    assert np.abs(model.predict(X) - y).mean() <= 0.3 * y.std() + 1e-3 * (y.std() == 0)


def houses(n):
    rng = np.random.default_rng(0)
    town, age = rng.choice(["Ash", "Elm", "Oak"], n), rng.uniform(0, 3, n).round(2)
    price = 1e5 * np.exp(1.2 * (town == "Oak") - age + rng.normal(0, 0.1, n))
    return pd.DataFrame({"town": town, "age": age, "price": price.round()})


def test_a_table_may_have_text_dates_and_gaps():
    table, rng = houses(200), np.random.default_rng(1)
    words = rng.choice(["lovely garden", "leaking roof"], 200)
    price = table.pop("price") * np.where(words == "lovely garden", 6, 1)
    table["advert"] = [f"house {n} with a {own} to view" for n, own in enumerate(words)]
    table["listed"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(200), "D")
    table.loc[::9, "age"] = np.nan
    model = TableRegressor(quick(200, families=["rules"]), text="advert").fit(table, price)
    assert model.pick(max_size=200).score(table, price) > 0.7
    terms = model.strongest_terms()
    assert set(terms) == {"low values", "high values"}
    assert any(terms.values())


def test_the_command_line_from_a_file_of_prices_to_a_chip(tmp_path, monkeypatch, hurried):
    def cli(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    monkeypatch.chdir(tmp_path)
    table = houses(200)
    table.assign(price=table["price"].mask(table.index == 5, -9e9)).to_csv("a.csv", index=False)
    fit = "fit a.csv --device cortex-m0 --max-size 900 --families network --refit --out run"
    said = cli(fit)
    assert "'price' is taken as a number" in said
    assert "--task classification" in said
    assert "1 of the 200 targets, such as -9e+09" in said
    assert "has an RMSE of" in said
    assert "nothing to resume" in cli(f"{fit} --resume")
    page = (tmp_path / "run/report.html").read_text()
    assert "Predicted against true values" in page
    assert "true price" in page

    cli("predict run a.csv --coverage 0.9 --out b.csv")
    value, low, high = pd.read_csv("b.csv")[["price", "low(price)", "high(price)"]].to_numpy().T
    assert np.median(np.abs(value / table["price"] - 1)) < 0.2
    assert ((low >= 0) & (low < value) & (value < high)).all()
    cli("explain run a.csv --out c.csv")
    np.testing.assert_allclose(pd.read_csv("c.csv")["prediction"], value)
    assert "RMSE" in cli("score run a.csv --missing -9e9")
    assert "numbers, from 'price'" in cli("inspect a.csv")
    assert "no threshold" in cli("pick run --recall 0.9", 2)
    assert "no probabilities" in cli("predict run a.csv --proba", 2)
    cli("export run price.zip")
    assert_stored_whole(load_model("run"), table, tmp_path / "model")


def test_recordings_get_a_value_for_each_sample(tmp_path, hurried):
    rng = np.random.default_rng(0)
    levels = [np.cumsum(rng.normal(0, 8, 40)) + rng.normal(0, 50) for _ in range(6)]
    takes = [np.array([own + rng.normal(0, 2, 40), rng.normal(0, 9, 40)]).round() for own in levels]
    search = quick(1100, device="cortex-m0", families=["network"])
    model = WindowRegressor(search, window=8).fit(takes, levels)
    said = model.predict(takes)
    windows = np.array([takes[0][:, end - 7 : end + 1] for end in range(7, 40)])
    assert said[0][7:].tolist() == model.predict(windows).tolist()
    assert model.predict_interval(takes)[0].shape == (40, 2)
    assert model.score(takes, levels) > 0.9
    assert_stored_whole(model, windows, tmp_path / "model")
    agreement = export_model(model, tmp_path / "level.c", check=windows[:4]).agreement
    assert agreement is None or agreement.largest_difference == 0
