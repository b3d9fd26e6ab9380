"""What each family, and the choices that validation makes, do for a user's table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss, roc_auc_score

from paretolearn import CompactClassifier, TableClassifier
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.tuning import Result, climbed
from paretolearn.data.frames import table_of
from paretolearn.program.ops import Rules, Trees
from tests.samples import classes, labels


def search(max_bytes=256, **settings):
    return CompactClassifier(max_bytes, **{"cv": 2, "tolerance": 0.0, "random_state": 0} | settings)


def family_of(program):
    kinds = {type(step) for step in program.steps}
    return "rules" if Rules in kinds else "tree" if Trees in kinds else "network"


@pytest.mark.parametrize("family", ["network", "rules", "tree"])
@pytest.mark.parametrize("data", [classes(3, 150, 1.5), labels(150, 4)], ids=["classes", "labels"])
def test_a_family_competes_alone_and_learns(family, data):
    X, y = data
    model = search(128, families=[family]).fit(X, y)
    assert {*map(family_of, model.models_)} == {family}
    assert model.front_.sizes.max() <= 128
    assert (model.predict(X) == y).mean() > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"families": ["forest"]}, "families.*network"),
        ({"families": []}, "one or more of network, rules, tree"),
        ({"max_cycles": 100}, "Name it with `device`"),
        ({"monotonic_cst": [1, 0]}, "each of the 4 columns"),
        ({"monotonic_cst": [2, 0, 0, 0]}, "takes 1, -1 or 0"),
        ({"monotonic_cst": {"age": 1}}, "'age', which is no column"),
        ({"monotonic_cst": [1, 0, 0, 0], "families": ["tree"]}, "Only rules"),
    ],
)
def test_a_setting_that_cannot_be_served_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        search(**settings).fit(*classes(2))


def test_a_student_that_learned_at_a_temperature_is_as_sure_as_any_other(monkeypatch):
    X, y = classes(4, 300)
    losses = []
    for temperature in (1.0, 2.0):
        monkeypatch.setattr(Recipe, "temperature", lambda *_, value=temperature: value)
        model = search(families=["network"]).fit(X, y)
        losses.append(log_loss(y, softmax(model.models_[-1].scores(X), axis=1)))
    assert losses[0] != losses[1]
    assert losses[1] == pytest.approx(losses[0], rel=0.1)


def accounts(n_rows, seed):
    """Risky if the income is missing, or in a few of 120 towns while young."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "town": [f"t{n}" for n in rng.integers(120, size=n_rows)],
            "age": rng.integers(18, 80, n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(50, 10, n_rows)),
            "plan": rng.choice(["a", "b", "c", None], n_rows),
        }
    )
    in_town = X["town"].isin([f"t{n}" for n in range(0, 120, 6)])
    return X, X["income"].isna() | (in_town & (X["age"] < 50)) | (
        X["plan"].isna() & (X["age"] > 70)
    )


def test_rules_find_sets_thresholds_and_missing_values_among_any_number_of_categories():
    model = TableClassifier(search(400)).fit(*accounts(3000, 0))
    X, y = accounts(2000, 1)
    assert family_of(model.classifier_.model_) == "rules"
    assert model.score(X, y) > 0.995
    assert not [note for note in model.notes_ if "commonest" in note]
    with pytest.warns(UserWarning, match="elsewhere"):
        assert not model.predict(X.assign(town="elsewhere", income=50.0, plan="a")).any()


@pytest.mark.parametrize("family", ["network", "rules", "tree"])
def test_a_few_placeholders_do_not_spoil_a_column(family):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (600, 2))
    y = X[:, 0] + 5 * rng.normal(size=600) > 50
    X[[5, 6, 7], 0], X[8, 0] = 9999999999, -999999
    assert search(96, families=[family]).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_a_network_reads_skewed_amounts_by_their_logarithms():
    rng = np.random.default_rng(0)
    X = np.exp(2 * rng.normal(size=(1500, 3)))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    model = search(families=["network"]).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.97


def test_a_thin_class_on_a_clean_grid_is_found():
    X = np.stack(np.meshgrid(*[np.arange(1.0, 6)] * 4), axis=-1).reshape(-1, 4)
    X = np.random.default_rng(0).permutation(X)
    y = np.sign(X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3])
    assert search(cv=3).fit(X[:450], y[:450]).score(X[450:], y[450:]) > 0.95


def test_by_default_a_rare_class_gets_a_model_that_ranks_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    y = rng.random(5000) < 1 / (1 + np.exp(3.5 - X @ [0.6, 0.6, 0.5, 0]))
    model = search(128, tolerance=None).fit(X[:2500], y[:2500])
    frame = model.front_.to_frame()
    assert frame.columns.tolist() == ["n_bytes", "error", "standard_error", "log_loss"]
    assert frame["error"].between(0.03, 0.06).all()
    assert frame["log_loss"].is_monotonic_decreasing
    assert roc_auc_score(y[2500:], model.predict_proba(X[2500:])[:, 1]) > 0.7


@pytest.mark.parametrize("device", [None, "cortex-m0"])
def test_monotonic_columns_hold_for_every_point_and_any_row(device):
    rng = np.random.default_rng(0)

    def rows(count, spread=1):
        X = pd.DataFrame(spread * rng.normal(size=(count, 3)), columns=["up", "down", "free"])
        return X.assign(kind=rng.choice(["a", "b", "c"], count))

    X = rows(800)
    y = np.sin(3 * X["up"]) + X["up"] - X["down"] * (X["kind"] == "a") + X["free"] ** 2 > 1
    constrained = search(
        1024 if device else 300, device=device, monotonic_cst={"up": 1, "down": -1}
    )
    model, new = TableClassifier(constrained).fit(X, y), rows(2000, spread=2)
    assert log_loss(y, model.predict_proba(X)) < 0.4
    for point in (model.pick(index=index) for index in range(len(model.front_))):
        before = point.predict_proba(new)[:, 1]
        for column, sign in ("up", 1), ("down", -1):
            moved = new.assign(**{column: new[column] + sign * rng.exponential(0.5, 2000)})
            assert (point.predict_proba(moved)[:, 1] >= before - 1e-12).all()


def test_monotonic_columns_need_an_order_and_two_classes():
    X, y = accounts(200, 0)
    with pytest.raises(ValueError, match="'town' holds categories"):
        TableClassifier(search(monotonic_cst={"town": 1})).fit(X, y)
    with pytest.raises(ValueError, match="needs two classes"):
        search(monotonic_cst=[1, 0, 0, 0]).fit(*classes(3))


@pytest.mark.parametrize("families", [["network"], ["rules"], ["tree"]])
def test_no_point_grows_when_it_is_refitted_on_harder_rows(families):
    X, more = accounts(300, 0)[0], accounts(900, 1)[0]
    model = TableClassifier(search(100, families=families)).fit(X, X["age"] > 40)
    before = model.front_.sizes
    model._refit(
        [table_of(more, ())[0]], ((more["age"] % 7 > 2) ^ (more["income"] > 50)).to_numpy()
    )
    assert (model.front_.sizes <= before).all()
    assert model.front_.sizes.tolist() == [program.n_bytes for program in model.search_.models_]


def test_a_setting_moves_only_while_it_clearly_gains():
    noise = np.random.default_rng(0).normal(size=(5, 400))
    means, tried = {1: 0.5, 2: 0.505, 3: 1.0, 4: 2.0, 5: 0.1}, []

    def result_of(settings):
        tried.append(value := settings["x"])
        return Result(
            settings, means[value] + 0.3 * (noise[value - 1] - noise[value - 1].mean()), None
        )

    assert climbed(result_of({"x": 3}), {"x": (1, 2, 3, 4, 5)}, result_of).settings == {"x": 2}
    assert tried == [3, 2, 1]


def test_the_rows_of_a_group_count_as_one_piece_of_evidence():
    groups, held = np.arange(900) % 3, Result({}, np.full(900, 2.0), None)

    def gaining(*of_groups):
        return Result({}, held.losses - np.array(of_groups)[groups], None)

    assert gaining(0.9, 0.1, -0.1).beats(held)
    assert not gaining(0.9, 0.1, -0.1).beats(held, groups)
    assert gaining(0.9, 0.1, 0.1).beats(held, groups)
    assert not gaining(0.4, 0.3, 0.2).beats(held, np.zeros(900, int))
