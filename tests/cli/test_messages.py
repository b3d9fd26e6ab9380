"""Notices that must be given, advice that must work, and nothing raw from other libraries."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from paretolearn import TableClassifier, load_dataset, load_model
from paretolearn.data.prices import load_prices
from paretolearn.estimators.holdout import Holdout
from paretolearn.estimators.splits import split_of
from tests.runs import dataset_of, plants


@pytest.mark.parametrize(("n_largest", "is_told"), [(60, True), (4, False)])
def test_uneven_groups_get_a_notice(cli, n_largest, is_told):
    plants().assign(site=np.maximum(np.arange(80), n_largest - 1) // 2).to_csv("sites.csv")
    data = load_dataset("sites.csv", "class", groups="site")
    sides = split_of(data, None, 0, True)
    share = f"{len(sides.test.y) / 80:.0%} of the rows are held out"
    assert (share in " ".join(sides.notices)) == is_told


AMOUNTS = np.random.default_rng(0).gamma(2, 40, 900).round().astype(int)


@pytest.mark.parametrize(
    ("y", "is_told"),
    [
        (AMOUNTS, True),
        ([f"${n * 100:,}" for n in AMOUNTS], True),
        (np.arange(900) % 300, True),
        (np.arange(900) % 100, False),
        ([f"kind {n}" for n in AMOUNTS], False),
        (AMOUNTS // 50, False),
    ],
)
def test_a_file_reads_an_amount_as_a_number_and_a_classifier_warns_of_one(y, is_told):
    X = pd.DataFrame({"x": np.arange(900) % 7})
    data = dataset_of(X.assign(y=y))
    assert ("taken as a number" in " ".join(data.notices)) == is_told
    assert (data.task.name == "regression") == is_told
    notes = TableClassifier(DummyClassifier()).fit(X, y).notes_
    assert ("looks like an amount" in " ".join(notes)) == is_told


@pytest.mark.parametrize(("n_words", "is_told"), [(1100, True), (900, False)])
def test_long_texts_get_a_notice(n_words, is_told):
    X = pd.DataFrame({"note": ["word " * n_words + end for end in ("yes", "no") * 3]})
    notes = TableClassifier(DummyClassifier(), text=["note"]).fit(X, [0, 1] * 3).notes_
    assert ("6 texts of over 5,000 characters" in " ".join(notes)) == is_told


@pytest.mark.parametrize(
    ("written", "decimal", "price"),
    [('"1,200"', ".", 1200), ('"1,200"', ",", 1.2), ("2.5", ",", 2.5), ("1.250", None, 1.25)],
)
def test_the_decimal_mark_settles_only_an_ambiguous_price(tmp_path, written, decimal, price):
    (path := tmp_path / "prices.csv").write_text(f"columns,price\nheight,{written}\n")
    assert load_prices(path, decimal=decimal) == {"height": price}


@pytest.mark.parametrize(
    "rows", [b'height,"1,200"', b"height,1\nwidth,2\nsoil,1,200", b"height,tbd", b"h\xf6he,1", b""]
)
def test_a_refused_file_of_prices_advises_no_flag_of_the_data(cli, rows):
    Path("prices.csv").write_bytes(b"columns,price\n" + rows + b"\n")
    refusal = cli("fit plants.csv --prices prices.csv", 2).stderr
    assert "prices.csv" in refusal
    assert "--" not in refusal


def failing_with(monkeypatch, error):
    def fit(*_, **__):
        warnings.warn("lbfgs failed; raise max_iter", ConvergenceWarning, stacklevel=2)
        warnings.warn("raw advice", stacklevel=2)
        np.float64(0) / 0
        raise error

    monkeypatch.setattr(Holdout, "fit", fit)


def test_nothing_raw_of_another_library_is_shown(cli, monkeypatch):
    failing_with(monkeypatch, MemoryError("Unable to allocate 9 GiB for an array"))
    assert cli("fit plants.csv --target class", 2).stderr.splitlines() == [
        "Note: Some learners stopped at their limit of iterations, and are used as they were then.",
        "Error: Memory ran out. Use fewer rows or columns, or lower --jobs.",
    ]


def test_a_wrong_type_in_a_manifest_is_refused_or_does_no_harm(cli, stored_runs, plain_reports):
    file = Path("classes/run.json")
    manifest = json.loads(file.read_text())
    for key in set(manifest) - {"format"}:
        for value in (None, "2", 1.5, [1], -7, {"method": [1], "seed": "a"}, True):
            file.write_text(json.dumps(manifest | {key: value}))
            is_harmless = type(value) is type(manifest[key]) and key in "versions settings complete"
            result = cli("pick classes --index 0", 0 if is_harmless else 2)
            assert is_harmless or "is damaged" in result.stderr


def with_cell(column, cell):
    table = plants().astype(object)
    table.loc[5, column] = cell
    return table.to_csv(index=False).encode()


TIMES = [f"{minute // 60}:{minute % 60:02}" for minute in range(79)]
NEED_A_FLAG = {
    "a word among numbers": with_cell("height", "to do"),
    "a word among times": plants().assign(at=[*TIMES, "it's late"]).to_csv(index=False).encode(),
    "infinity": with_cell("height", "-inf"),
    "another encoding": with_cell("soil", "löss").decode().encode("cp1252"),
    "thousands": b"mass,class\n" + b'"1,200",a\n"3,400",b\n' * 9,
    "many classes": b"x,class\n" + "".join(f"{n},{n % 21}.5\n" for n in range(84)).encode(),
}


@pytest.mark.parametrize("fault", NEED_A_FLAG)
def test_the_flag_that_a_refusal_advises_works(cli, fault):
    Path("data.csv").write_bytes(NEED_A_FLAG[fault])
    fit = "fit data.csv --target class --method ova --learner tree"
    advice = re.search(r"""--(?!target)\w+ ('.*?'|".*?"|inf)""", cli(fit, 2).stderr)[0]
    assert "held-out rows" in cli(f"{fit} {advice}").stdout


@pytest.mark.parametrize(
    "flags",
    [
        "plants.csv --learner tree",
        "plants.csv --cost columns",
        "plants.csv --prices prices.csv",
        "tickets.csv --target 'tag_*' --method spar-r1",
    ],
)
def test_no_stored_point_is_over_the_limit_after_a_refit(cli, flags, plain_reports):
    Path("prices.csv").write_text("columns,price\nheight,1.5\nwidth,1\nsoil,0.5\n")
    cli(f"fit {flags} --max-size 2 --refit --out run")
    assert load_model("run").front_.sizes.max() <= 2


def test_a_comparison_scores_rare_classes(cli):
    Path("rare.csv").write_bytes(with_cell("class", "seldom"))
    line = "compare rare.csv --score roc_auc_ovr --methods ova --learner logistic --runs 2"
    assert "failed" not in cli(line).stderr
