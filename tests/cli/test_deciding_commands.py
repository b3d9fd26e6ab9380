import io
import json
from functools import cache
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from paretolearn import load_model
from paretolearn.estimators.holdout import Holdout
from paretolearn.storage.run_folder import RunFolder
from tests.decisions.test_deciding import customers
from tests.runs import dataset_of


def table_of(seed):
    X, y = customers(seed=seed)
    return X.assign(fate=y["two"])


@cache
def compact_run():
    data, test = (dataset_of(table_of(seed), "fate") for seed in (0, 1))
    settings = {"cost": "bytes", "max_size": 96, "positive": "left", "directions": {"months": -1}}
    return Holdout(data=data, test=test, data_name="old.csv", method="pareto", **settings).fit()


@pytest.fixture
def run(cli):
    """The RUN `run`, and its held-out rows as new.csv."""
    table_of(1).to_csv("new.csv", index=False)
    folder = RunFolder(Path("run"))
    with folder.fitting(may_exist=False):
        folder.store(compact_run(), "")
    return compact_run()


def frame(result):
    return pd.read_csv(io.StringIO(result.stdout), skip_blank_lines=False)


def test_a_rule_is_stored_and_its_held_out_figure_is_what_predict_gives(cli, run):
    said = cli("pick run --recall 0.9").stdout
    assert "a recall of at least 90% for 'left'" in said
    is_left = table_of(1)["fate"].to_numpy() == "left"
    recall = (frame(cli("predict run new.csv"))["fate"][is_left] == "left").mean()
    (line,) = (line for line in said.splitlines() if line.startswith("recall"))
    assert line.endswith(f"{recall:.1%}")
    assert load_model("run").expected_.loc["recall", "low"] >= 0.9
    page = Path("run/report.html").read_text("utf-8")
    assert all(title in page for title in ("What it promises", "Calibration", "The scorecard"))

    assert "the earlier one is dropped" in cli("pick run --index -1").stderr
    assert not hasattr(load_model("run"), "expected_")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_unsure_rows_are_blank_and_counted(cli, run, suffix):
    cli("pick run --max-error 0.05")
    notice = cli(f"predict run new.csv --proba --out said.{suffix}").stderr
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}[suffix]
    said = read(f"said.{suffix}")["fate"]
    assert len(said) == 900
    assert f"unsure in {said.isna().sum()} of 900 rows" in notice


def test_an_unsure_row_keeps_its_line(cli, run):
    cli("pick run --max-error 0.05")
    assert len(pd.read_csv(io.StringIO(cli("predict run new.csv").stdout))) == 900


def test_costs_come_from_a_file_that_is_then_not_needed(cli, run):
    Path("costs.csv").write_text("True;Predicted;Cost\nleft;stayed;9,0\n")
    assert "'left' from a probability of 0.1 on" in cli("pick run --costs costs.csv").stdout
    Path("costs.csv").unlink()
    said = frame(cli("predict run new.csv --proba"))
    assert ((said["fate"] == "left") == (said["p(left)"] > 0.1)).all()


@pytest.mark.parametrize(
    ("flags", "costs", "message"),
    [
        ("--precision 0.9999", "", "The best that they support is 0."),
        ("--precision 90", "", "--precision must be a share"),
        ("--precision 0.5 --recall 0.5", "", "Give one of"),
        ("--recall 0.5 --positive gone", "", "'gone' is none of the classes"),
        ("--costs costs.csv", "x,left,stayed\nleft,0,9\nstayed,1,0\n", "true,predicted,cost"),
        (
            "--costs costs.csv",
            "true,predicted,cost\nleft,stayed,\n",
            "needs two classes and a cost",
        ),
    ],
)
def test_a_refused_rule_leaves_the_run_as_it_was(cli, run, flags, costs, message):
    Path("costs.csv").write_text(costs)
    before = Path("run/run.json").read_bytes()
    assert message in cli(f"pick run {flags}", 2).stderr
    assert Path("run/run.json").read_bytes() == before


def test_a_picks_limit_is_remembered_for_a_later_rule(cli, run):
    cli("pick run --max-size 90")
    assert json.loads(Path("run/run.json").read_text())["limits"] == {"max_size": 90}
    assert load_model("run")._limits()["max_size"] == 90


def test_explain_prints_the_scorecard_and_each_rows_reasons(cli, run):
    said = cli("explain run").stdout
    assert all(words in said for words in ("points for stayed", "months", "importance"))
    reasons, chances = frame(cli("explain run new.csv")), frame(cli("predict run new.csv --proba"))
    assert reasons["row"].tolist() == list(range(1, 901))
    for odds in (reasons["log-odds of stayed"], reasons.iloc[:, 2:].sum(axis=1)):
        assert expit(odds).to_numpy() == pytest.approx(chances["p(stayed)"], abs=1e-4)


def test_a_direction_is_that_of_the_positive_class(cli, run):
    rows = pd.DataFrame({"months": np.arange(70), "plan": "basic", "spend": 50.0})
    steps = np.diff(run.picked.predict_proba(rows)[:, 0])
    assert steps.min() < steps.max() <= 0
    assert "--positive" in cli("fit new.csv --target fate --decreasing months", 2).stderr
    for_columns = "fit new.csv --increasing months --positive left --cost columns"
    assert "--cost bytes" in cli(for_columns, 2).stderr


def test_other_runs_are_told_which_fit_can_decide(cli, stored_runs):
    for line in ("pick classes --max-error 0.1", "explain classes"):
        assert "--cost" in cli(line, 2).stderr


def test_the_commands_serve_a_priced_run(cli):
    X, y = customers(500)
    X.assign(fate=y["two"]).to_csv("old.csv", index=False)
    Path("prices.csv").write_text("columns,price\nmonths,1\nspend,2\nplan,3\n")
    cli("fit old.csv --target fate --prices prices.csv --positive left --refit --out run")
    assert "a recall of at least 80%" in cli("pick run --max-size 4 --recall 0.8").stdout
    assert "for each unit of" in cli("explain run").stdout
    assert "log-odds of stayed" in cli("explain run old.csv").stdout
    assert "of 500 predictions are the model's" in cli("export run m.sql --check old.csv").stdout
    page = Path("run/report.html").read_text("utf-8")
    assert all(title in page for title in ("What it promises", "The weights", "model.js"))
    refusal = cli("fit old.csv --target fate --prices prices.csv --increasing months", 2).stderr
    assert "--prices and --increasing or --decreasing belong to different searches" in refusal


def test_a_scorecard_is_printed_and_saved_with_the_users_text_as_text(cli):
    table_of(0).rename(columns={"plan": "=<i>plan"}).to_csv("old.csv", index=False)
    flags = "--families scorecard --decreasing months --positive left --max-size 64"
    assert "bins" in cli(f"fit old.csv --target fate {flags} --out run").stdout
    assert "a threshold of 0.2" in cli("pick run --max-size 64 --threshold 0.2").stdout
    cli("explain run --out card.html")
    pages = [Path(name).read_text("utf-8") for name in ("card.html", "run/report.html")]
    for text in (cli("explain run").stdout, *map(unescape, pages)):
        assert "The answer is 'stayed' if the total is 41 or more" in text
        assert "The probability of 'left' never rises as 'months' rises" in text
        assert "rate of left" in text
    assert all("ROC AUC" in page and "<i>plan" not in page for page in pages)
    cli("explain run --out card.xlsx")
    sheet = pd.read_excel("card.xlsx", engine="openpyxl").set_index("kind")
    assert "=<i>plan" in sheet.loc["bin", "name"].tolist()
    totals = sheet.loc["total"].set_index("points for stayed")
    assert totals.loc[40, "probability of left"] == pytest.approx(0.2)
    cli("explain run --out card.parquet")
