import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from paretolearn import (
    CompactClassifier,
    DriftWarning,
    TableClassifier,
    WindowClassifier,
    load_model,
    save_model,
)
from paretolearn.evaluation.drift import MOST_SPARSE_COLUMNS, summary_of_array

SOURCES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "far from 0": lambda rng, n: 5000 + rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(3, 1.2, n),
    "counts": lambda rng, n: rng.poisson(1.5, n).astype(float),
    "mostly 0": lambda rng, n: rng.lognormal(8, 0.8, n) * (rng.random(n) < 0.1),
    "with gaps": lambda rng, n: np.where(rng.random(n) < 0.4, np.nan, rng.uniform(1, 70, n)),
}


def customers(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: draw(rng, n) for name, draw in SOURCES.items()})
    X["plan"] = rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])
    X["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    X["note"] = [" ".join(rng.choice(["late", "fee", "call", "lost"], 6)) for _ in range(n)]
    return X, np.where(X["normal"] + (X["plan"] == "a") > 0.6, "leaves", "stays")


def said_by(predict, X):
    with warnings.catch_warnings(record=True, action="always") as said:
        predict(X)
    return [str(each.message) for each in said if each.category is DriftWarning]


@pytest.fixture(scope="module")
def model():
    return TableClassifier(LogisticRegression(), text="note").fit(*customers(1500, 0))


@pytest.mark.parametrize("n_rows", [1, 5, 20, 200, 3000])
def test_ordinary_rows_get_no_warning(model, n_rows):
    X, y = customers(3000, 1)
    starts = range(0, min(3000, 10 * n_rows), n_rows)
    batches = [X[start : start + n_rows] for start in starts] + [X[y == "leaves"][:n_rows]]
    assert not [said for batch in batches for said in said_by(model.predict, batch)]
    assert not model.drift(batches[-1])["far_off"].any()


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("factor", [10, 0.1, 1000])
def test_a_change_of_units_is_named(model, name, factor):
    X = customers(200, 2)[0]
    X[name] *= factor
    (said,) = said_by(model.predict, X)
    assert repr(name) in said
    found = model.drift(X)
    assert found.index[found["far_off"]].tolist() == [name] == [found.index[0]]


@pytest.mark.parametrize("name", [*SOURCES, "plan", "joined", "note"])
def test_a_mostly_blank_column_is_named(model, name):
    X = customers(200, 3)[0]
    X[name] = X[name].mask(np.arange(200) >= 30)
    (said,) = said_by(model.predict_proba, X)
    assert f"{name!r}" in said
    assert f"blank in {X[name].isna().mean():.0%}" in said


def test_blanks_that_became_zeros_are_named(model):
    X = customers(200, 3)[0]
    X.loc[20:, "normal"] = 0
    assert "is 0 in 90%" in said_by(model.predict, X)[0]


def test_the_table_holds_what_plain_counting_gives(model):
    before, X = customers(1500, 0)[0], customers(400, 4)[0]
    X.loc[:99, "plan"], X.loc[:39, "normal"] = "new", 50
    found = model.drift(X)
    assert sorted(found.index) == sorted(X)
    np.testing.assert_allclose(found["missing"][[*X]], X.isna().mean())
    np.testing.assert_allclose(found["training_missing"][[*X]], before.isna().mean())
    assert found.loc["plan", "new_categories"] == 0.25
    assert found.loc["normal", "outside_range"] == pytest.approx(0.1, abs=0.01)
    for title, rows in (("median", X), ("training_median", before)):
        medians = rows[[*SOURCES]].quantile(0.5, interpolation="lower")
        np.testing.assert_allclose(found[title][[*SOURCES]], medians, rtol=0.01)
    assert set(found.index[found["shift"] > 0.25]) == {"plan", "normal"}
    assert model.drift(before)[["shift", "outside_range"]].max().tolist() == [0, 0]


def test_the_shift_is_the_population_stability_index():
    before, now = (np.repeat([1.0, 2, 3], counts)[:, None] for counts in ([50, 30, 20], [2, 3, 5]))
    p, q = np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
    found = summary_of_array(before, np.arange(1)).compared(now)
    assert found["shift"].item() == pytest.approx((q - p) @ np.log(q / p))


@pytest.mark.parametrize("seed", range(5))
def test_the_summary_covers_its_rows_and_holds_none_of_them(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 40)) * 10.0 ** rng.integers(-9, 9, 40) + rng.choice([0, 1e3], 40)
    X = X[:, X.std(axis=0) > 1e-6]
    summary = summary_of_array(X, np.arange(X.shape[1]))
    assert not summary.compared(X)["outside_range"].any()
    assert not np.isin(np.hstack([summary.ends, summary.deciles, summary.magnitudes]), X).any()
    assert summary.n_bytes < 200 * X.shape[1]


def test_sparse_rows_are_judged_as_dense_ones_are_and_their_columns_are_bounded():
    X = sparse.random_array((60, 3000), density=0.05, format="csr", rng=np.random.default_rng(0))
    summary = summary_of_array(X, np.arange(3000))
    assert len(summary.names) == MOST_SPARSE_COLUMNS
    pd.testing.assert_frame_equal(summary.compared(X * 9), summary.compared(X.toarray() * 9))


def test_only_the_columns_that_a_point_reads_count_also_after_storage(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 2, (200, 2)), columns=["used", "noise"])
    search = CompactClassifier(24, families=["tree"], random_state=0).fit(X, X["used"] > 1.5)
    save_model(search.pick(tolerance=0.5), tmp_path / "model")
    for model in (search, load_model(tmp_path / "model"), pickle.loads(pickle.dumps(search))):
        assert model.drift(X).index.tolist() == ["used"]
        assert not said_by(model.predict, X.assign(noise=X["noise"] * 10))
        assert "'used'" in said_by(model.predict, X * 10)[0]


def test_a_stored_table_model_keeps_its_summary(model, tmp_path):
    save_model(model, tmp_path / "model")
    X = customers(50, 5)[0]
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").drift(X), model.drift(X))


def test_channels_in_other_units_are_named(tmp_path):
    rng, y = np.random.default_rng(0), np.tile([0, 1], 40)
    X, new = rng.normal(size=(2, 80, 1, 32)) * (1 + 5 * y)[:, None, None]
    search = CompactClassifier(64, families=["tree"], random_state=0)
    save_model(WindowClassifier(search).fit(X, y), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert not said_by(model.predict, new[y == 0]) + said_by(model.predict, new[y == 1])
    for changed in (new / 100, new + 50):
        assert "Channel '0' is unlike" in said_by(model.predict, changed)[0]
    found = model.drift(new[y == 1] * 10).loc["0"]
    assert found["far_off"]
    assert found["spread"] == pytest.approx(60, rel=0.1)
