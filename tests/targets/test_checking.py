"""The check tells what a caller would get, and its advice works."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from paretolearn import CodeClassifier, CompactClassifier, TableClassifier, export_model
from paretolearn.program.ops import Calendar, Classes, TwoClasses
from paretolearn.program.program import Program
from paretolearn.targets.checking import Reference
from paretolearn.targets.described import Described
from paretolearn.targets.onnx.target import Onnx
from paretolearn.targets.target import Inputs, Outputs
from tests.samples import classes
from tests.targets.conftest import DATABASES
from tests.targets.test_tables import tickets


def fitted(X, y, **settings):
    return TableClassifier(CodeClassifier(LogisticRegression(C=100)), **settings).fit(X, y)


def by_category(*values):
    cells = np.resize(values, 20 * len(values))
    return fitted(
        pd.DataFrame({"kind": pd.Categorical(cells)}), np.arange(len(cells)) % len(values)
    )


def test_outer_spaces_and_case_are_forgiven_as_by_the_model(assert_agrees):
    rows = pd.DataFrame({"kind": [" state", "SELF-EMP \t", "private\r\n", " ? ", "st ate", "  "]})
    model = by_category("State", "Self-emp", "Private")
    assert_agrees(model, pd.concat([rows, *[rows[:3]] * 3]), ["onnx", "c", "js", *DATABASES])


def test_case_counts_where_it_tells_categories_apart(assert_agrees):
    rows = pd.DataFrame({"kind": ["mW", " MW", "kW ", "mw"] + ["MW"] * 4})
    assert_agrees(by_category("mW", "MW", "kW"), rows, ["onnx", "c", "js", *DATABASES])


@pytest.mark.parametrize(
    ("known", "given"), [(("no", "yes"), (False, "1", "Y")), (("01", "2", "x"), (1, "2.0"))]
)
def test_answers_and_numbers_may_be_respelled_but_for_c(tmp_path, assert_agrees, known, given):
    model, rows = by_category(*known), pd.DataFrame({"kind": given})
    assert_agrees(model, rows, ["onnx", "js", *DATABASES])
    with pytest.raises(ValueError, match=r"more spellings than C does, and reads '(False|1)' as"):
        export_model(model, tmp_path / "m.c", check=rows)
    as_in_training = pd.DataFrame({"kind": known})
    assert export_model(model, tmp_path / "m.c", check=as_in_training).agreement.n_differing == 0


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table, lambda cells: np.c_[cells["kind"]]])
def test_the_check_does_not_clean_the_rows(tmp_path, kind):
    rows = kind({"kind": ["\N{FULLWIDTH LATIN SMALL LETTER L}öss", *["peat", "löss"] * 15]})
    with pytest.warns(UserWarning, match="1 of 31 rows differ.*more spellings than ONNX"):
        export_model(by_category("clay", "löss", "peat"), tmp_path / "m.onnx", check=rows)


def serial_numbers():
    steps = np.random.default_rng(0).permutation(200)
    return pd.DataFrame({"serial": 1e13 + steps + 0.5}), steps > 99


def seconds_apart():
    steps = np.random.default_rng(0).permutation(200)
    return pd.DataFrame({"at": np.datetime64("2024-05-01T12:00:00") + steps}), steps > 99


def in_a_pipeline(X, y):
    return make_pipeline(StandardScaler(), CodeClassifier(LogisticRegression())).fit(X, y)


def compact(X, y):
    search = CompactClassifier(32, families=["network"], cv=2, n_generations=0, random_state=0)
    return TableClassifier(search).fit(X, y)


@pytest.mark.parametrize(
    ("fit", "data", "name"),
    [
        (fitted, serial_numbers, "m.c"),
        (fitted, seconds_apart, "m.onnx"),
        (in_a_pipeline, serial_numbers, "m.onnx"),
        (compact, serial_numbers, "m.onnx"),
        (compact, seconds_apart, "m.c"),
    ],
)
def test_what_float32_cannot_hold_is_seen_without_rows_and_doubles_hold(tmp_path, fit, data, name):
    X, y = data()
    model = fit(X, y)
    with pytest.raises(ValueError, match=rf"column '{X.columns[0]}'. With `dtype='float64'`"):
        export_model(model, tmp_path / name)
    for path, options in [(name, {"dtype": "float64"}), ("m.js", {}), ("m.sql", {})]:
        assert export_model(model, tmp_path / path, check=X, **options).agreement.n_same == 200


@pytest.mark.parametrize(
    ("predicted", "n_tied"), [([0, 1, 0], 1), ([1, 1, 1], 0), ([-1, 0, -1], 0)]
)
def test_only_an_equally_probable_class_is_a_tie(predicted, n_tied):
    chances = np.array([[0.5, 0.5], [0.4, 0.6], [0.5, 0.5]])
    reference = Reference(None, None, Outputs(np.array([1, 0, -1]), chances), Classes())
    assert reference.agreement(Outputs(np.array(predicted), chances)).n_tied == n_tied


@pytest.mark.parametrize(
    ("make", "refused", "cause", "advised"),
    [
        (
            lambda: fitted(*tickets(), text="text"),
            ".sql",
            "reading of text",
            ".onnx, .c, .js or .cmake",
        ),
        (
            lambda: CodeClassifier().fit(*classes()),
            ".sql",
            "RBF kernel",
            ".onnx, .c, .js or .cmake",
        ),
        (lambda: CodeClassifier(GaussianNB()).fit(*classes()), ".js", "GaussianNB", ".onnx"),
        (
            lambda: fitted(pd.DataFrame({"": [0.5, 2] * 9}), [0, 1] * 9),
            ".onnx",
            "needs a name",
            ".c, .js or .cmake",
        ),
    ],
)
def test_a_refusal_advises_just_the_formats_that_work(tmp_path, make, refused, cause, advised):
    model = make()
    with pytest.raises(ValueError, match=rf"{cause}.* exported to a {advised} file\.$"):
        export_model(model, tmp_path / f"m{refused}")
    for suffix in advised.replace(",", "").replace(" or", "").split():
        assert export_model(model, tmp_path / f"m{suffix}").agreement.n_differing == 0


@pytest.mark.parametrize("name", ["m.c", "m.onnx"])
def test_a_learner_that_no_format_takes_is_not_sent_to_another(tmp_path, name):
    model = CodeClassifier(LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1), cv=2)
    with pytest.raises(ValueError, match=r"LGBM.*No other format.*scikit-learn's own.*histogram"):
        export_model(model.fit(*classes()), tmp_path / name)
    model.set_params(estimator=HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2))
    assert export_model(model.fit(*classes()), tmp_path / name).agreement.n_differing == 0


@pytest.mark.parametrize("skipped", ["passthrough", None])
def test_a_pipeline_may_start_with_a_step_that_a_grid_search_skipped(tmp_path, skipped):
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("code", CodeClassifier(LogisticRegression()))]
    )
    search = GridSearchCV(pipeline, {"scale": [skipped]}, cv=2).fit(*classes())
    for model in (search, search.best_estimator_):
        assert export_model(model, tmp_path / "m.sql").agreement.n_differing == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.c", {"dialect": "duckdb"}, r"`dialect` is only for a file that ends in \.sql"),
        ("m.js", {"dtype": "float64"}, r"`dtype` is only .* \.onnx, \.c or \.cmake"),
        ("m.sql", {"dialect": "mysql"}, "'sqlite', 'duckdb' or 'postgres'; got 'mysql'"),
        ("m.sql", {"table": "a."}, "`table` must be a name"),
        ("m.c", {"dtype": "int8"}, "'float32' or 'float64'"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        export_model(by_category("a", "b"), tmp_path / name, **options)


@pytest.mark.parametrize(
    ("options", "hours"), [({}, [10, 10]), ({"dtype": "float64"}, [10, 9])], ids=str
)
def test_a_time_just_before_the_hour_needs_doubles_and_a_note_says_so(options, hours):
    program = Program((Calendar("at", ("hour",), 0.0),), (), TwoClasses(scale=0.1))
    model, target = Described(program, np.arange(2)), Onnx(**options)
    rendered = target.render(model, Path("m.onnx"))
    days = 20_000 + np.array([[10], [9.999]]) / 24
    chances = target.run(model, rendered, Inputs(days, np.empty((2, 0), object))).probabilities
    np.testing.assert_allclose(10 * np.log(chances[:, 1] / chances[:, 0]), hours, atol=1e-3)
    assert any("`dtype='float64'`" in note for note in rendered.notes) == (not options)
