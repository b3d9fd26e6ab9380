"""Adding up the printed card, as a person would, gives the model's answer for every row."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from paretolearn import CompactClassifier
from paretolearn.cli.explain import _describe
from paretolearn.estimators.holdout import Holdout
from paretolearn.report.reasons import how_to_read, scorecard_tables
from paretolearn.report.units import TextTable
from tests.runs import dataset_of


def rows_of(n_classes, n_rows=600):
    X, y = make_classification(
        n_rows, 6, n_informative=6, n_redundant=0, n_classes=n_classes, random_state=1
    )
    return pd.DataFrame(X.round(1), columns=list("abcdef")), y


def sums_of(tables, X):
    """Exactly, in a column for each title."""
    sums = {}
    for table in tables:
        for rule, *points in table.rows:
            holds = np.ones(len(X), bool) if rule == "always" else X.eval(rule).to_numpy()
            for title, text in zip(table.header[1:], points, strict=True):
                sums[title] = sums.get(title, 0) + holds.astype(object) * Decimal(text)
    return np.column_stack(list(sums.values()))


@cache
def search_of(target, family, device):
    X, y = rows_of({"two": 2, "many": 7, "labels": 8}[target])
    y = (y[:, None] >> np.arange(3)) & 1 if target == "labels" else y
    scoring = {"two": "f1", "many": "balanced_accuracy", "labels": "f1_macro"}[target]
    settings = {"families": [family], "device": device, "scoring": scoring, "random_state": 0}
    return X, CompactClassifier(600 if device else 256, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("target", "family", "device"),
    [
        ("many", "rules", None),
        ("many", "rules", "cortex-m0"),
        ("many", "tree", "cortex-m0"),
        ("two", "rules", None),
        ("labels", "rules", None),
    ],
)
def test_the_card_of_each_point_adds_up_with_and_without_a_rule(target, family, device):
    X, search = search_of(target, family, device)
    search = search.set_params(max_bytes=None)  # so that any rule has room
    points = [search.pick(index=index) for index in range(len(search.front_))]
    for model in [*points, points[-1].decide(recall=0.8, positive=1)]:
        explainer = model._explainer(0)
        sums = sums_of(scorecard_tables(explainer, card := explainer.card(), 4), X)
        if target == "many":
            said = sums.argmax(axis=1)
        else:
            said = sums > Decimal(
                re.search(r"above (-?\d+(\.\d+)?)", how_to_read(explainer, card))[1]
            )
        assert np.array_equal(said.squeeze(), model.predict(X))


@pytest.mark.parametrize("family", ["rules", "tree"])
def test_the_thresholds_of_a_chips_card_are_where_its_answers_change(family):
    X, search = search_of("many", family, "cortex-m0")
    model = search.pick(tolerance=0)
    explainer = model._explainer(0)
    tables, near = scorecard_tables(explainer, explainer.card(), 10), []
    for name, text in set(re.findall(r"(\w) [<>]=? (-?[\d.]+)", str(tables[0].rows))):
        near += [X[:40].assign(**{name: float(text) + step}) for step in (-1e-5, 1e-5)]
    near = pd.concat(near)
    assert np.array_equal(sums_of(tables, near).argmax(axis=1), model.predict(near))


@pytest.mark.parametrize("target", ["two", "many"])
def test_the_card_says_which_rows_get_no_answer(target):
    X, search = search_of(target, "rules", None)
    model = search.pick(tolerance=0).decide(max_error={"two": 0.06, "many": 0.55}[target])
    explainer = model._explainer(0)
    sums = np.sort(sums_of(scorecard_tables(explainer, card := explainer.card(), 4), X))
    lead = abs(sums[:, 0]) if target == "two" else sums[:, -1] - sums[:, -2]
    margin = Decimal(re.search(r"(?:Within|less than) ([\d.]+\d)", how_to_read(explainer, card))[1])
    assert np.array_equal(lead < margin, pd.isna(model.predict(X)))
    assert (lead < margin).any()


def test_the_page_and_the_terminal_print_a_whole_card_of_twelve_classes(show, capsys):
    X = pd.DataFrame(np.random.default_rng(0).integers(12, size=(900, 2)), columns=["a", "b"])
    y = ((X["a"] + 5 * X["b"] * (X["b"] > 5)) % 12).map("k{:02}".format)
    data = dataset_of(X.assign(y=y), "y")
    run = Holdout(data=data, data_name="x.csv", method="pareto", cost="bytes", max_size=600).fit()
    n_rules = [len(run.model._explainer(point).scorecard()) for point in range(len(run.front))]
    run = replace(run, point=int(np.argmax(n_rules)))
    page = show(run, viewport={"width": 688, "height": 1000})  # A4, less the margins
    page.emulate_media(media="print")
    frames = page.locator(".reasons .frame:visible")
    assert frames.evaluate_all("frames => frames.every((f) => f.scrollWidth <= f.clientWidth)")
    on_page = frames.evaluate_all(
        "fs => fs.map((f) => all('tr', f).map((r) => [...r.cells].map((c) => c.textContent)))"
    )
    _describe(run)
    header, _, *lines = capsys.readouterr().out.split("\n\n")[1].splitlines()
    printed = [re.split(r"\s{2,}", line.strip()) for line in (header, *lines)]
    for tables in (on_page, [printed]):
        sums = sums_of([TextTable(header, rows) for header, *rows in tables], X)
        assert np.array_equal(run.model.classes_[sums.argmax(axis=1)], run.picked.predict(X))
