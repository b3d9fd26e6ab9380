from copy import copy
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

from paretolearn.report.wording import verdict
from paretolearn.storage.run_folder import RunFolder
from tests.runs import CLASSES, class_run, label_run, plants, tickets

pytestmark = pytest.mark.usefixtures("plain_reports", "stored_runs")


def table_of(result):
    return pd.read_csv(StringIO(result.stdout), keep_default_na=False)


@pytest.mark.parametrize(
    ("choice", "point"), [("--index 2", 2), ("--max-size 1", 0), ("--tolerance 0", 3)]
)
def test_pick_needs_no_data_and_rewrites_the_report(cli, choice, point):
    Path("tickets.csv").unlink()
    sentence = verdict(replace(label_run(), point=point))
    assert sentence in cli(f"pick labels {choice}").stdout
    assert Path("labels/report.html").read_text() == sentence
    run = RunFolder(Path("labels")).load()
    assert (run.point, len(run.front)) == (point, 4)


def test_a_choice_that_no_point_meets_changes_nothing(cli):
    assert "the smallest has" in cli("pick classes --max-size 1", status=2).stderr
    assert "from 0 to 3" in cli("pick labels --index 4", status=2).stderr
    assert RunFolder(Path("classes")).load().point == class_run().point


def test_predict_needs_only_the_picked_columns_in_any_order(cli):
    cli("pick labels --max-size 2")
    expected = table_of(cli("predict labels tickets.csv"))
    assert list(expected) == ["tag_mail", "tag_$a_b$", "tag_<b>x</b>"]
    assert (expected == tickets()[list(expected)]).to_numpy().mean() > 0.9
    tickets()[["<i>amount</i>", "channel"]][::-1].assign(extra="x").to_excel(
        "new.xlsx", index=False
    )
    assert np.array_equal(table_of(cli("predict labels new.xlsx")), expected[::-1])
    cli("pick labels --max-size 4")
    assert "'noise', 'replies'" in cli("predict labels new.xlsx", status=2).stderr


def test_predict_copes_with_a_new_category_and_a_gap(cli):
    Path("new.csv").write_text("height,width,soil\n0,0,chalk\n1,1,\n")
    result = cli("predict classes new.csv")
    assert result.stdout.splitlines() == ["class", CLASSES[0], CLASSES[3]]
    assert "'chalk'" in result.stderr


def test_classes_keep_their_names_but_never_become_formulas(cli):
    result = cli("predict classes plants.csv --proba")
    table = table_of(result)
    assert list(table) == ["class", *(f"p({name})" for name in CLASSES)]
    assert set(table["class"]) == {"$a_b$", "<b>x</b>", "'=1+1", "[red]NA"}
    assert "after an apostrophe" in result.stderr
    assert cli("predict classes plants.csv --out said.parquet").stdout == ""
    said = pd.read_parquet("said.parquet")["class"]
    assert said.tolist() == [CLASSES[best] for best in table.iloc[:, 1:].to_numpy().argmax(axis=1)]
    assert (said == plants()["class"]).mean() > 0.8


def test_transform_gives_the_picked_columns_as_the_user_wrote_them(cli):
    cli("pick labels --max-size 4")
    expected = tickets().iloc[:, :4].replace("@chat", "'@chat")
    assert cli("transform labels tickets.csv").stdout == expected.to_csv(index=False)


def test_a_type_off_the_list_needs_trust(cli):
    model = copy(label_run().model)
    model.extra_ = FunctionTransformer(len)
    run = replace(label_run(), model=model)
    RunFolder(Path("labels")).store(run, "")
    assert "builtins.len" in cli("transform labels tickets.csv", status=2).stderr
    assert len(table_of(cli("transform labels tickets.csv --trust builtins.len"))) == 120


def test_predict_carries_the_users_own_columns_as_they_are_spelled(cli):
    own = {"order": ["007", "12345678901234567890", "1.50", ""], "n": ["3", "", "-4", "5"]}
    new = plants(4).assign(**own)
    new.to_csv("new.csv", index=False)
    result = cli("predict classes new.csv --id order,n --id class")
    found = pd.read_csv(StringIO(result.stdout), dtype=str, keep_default_na=False)
    assert [*found] == ["class", "order", "n", "predicted class"]
    assert found[[*own]].to_dict("list") == own
    assert found["predicted class"].equals(table_of(cli("predict classes new.csv"))["class"])
    assert "unsure" not in result.stderr
    assert "Did you mean 'order'" in cli("predict classes new.csv --id ordre", status=2).stderr


def test_long_integers_with_gaps_are_carried_whole(cli):
    ids = pd.array([2**62 + 1, None, 3, 4], "Int64")
    plants(4).assign(id=ids).to_parquet("new.parquet")
    cli("predict classes new.parquet --id id --out out.parquet")
    assert pd.read_parquet("out.parquet")["id"].dropna().map(int).tolist() == [2**62 + 1, 3, 4]
