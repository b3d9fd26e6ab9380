import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from paretolearn import load_model
from tests.signals.samples import motifs, recordings


def test_from_recordings_to_an_answer_for_each_window(cli):
    # The drift is so loud that no feature of the two channels' mean can be of use.
    train, new = (each.eval("drift = 30 * drift") for each in (recordings(), recordings(1, 70, 1)))
    train.to_csv("train.csv", index=False)
    new.drop(columns="kind").to_csv("new.csv", index=False)
    line = "fit train.csv --window 32 --recording take --max-size 100 --score f1_macro --refit"
    line += " --unlabelled new.csv"
    assert "Cut 99 windows" in cli(f"{line} --out run").output
    answers = pd.read_csv(io.StringIO(cli("predict run new.csv --proba").stdout))
    assert [*answers.columns[:4]] == ["take", "first_row", "last_row", "kind"]
    assert answers["first_row"].tolist() == [1, 17, 33, 71, 87, 103, 141, 157, 173]
    assert (answers["last_row"] - answers["first_row"] == 31).all()
    assert answers["kind"].tolist() == new["kind"][answers["first_row"]].tolist()
    new.assign(line=range(1, len(new) + 1)).to_csv("numbered.csv", index=False)
    carried = pd.read_csv(io.StringIO(cli("predict run numbered.csv --id line,take").stdout))
    assert [*carried] == ["take", "line", "first_row", "last_row", "kind"]
    assert carried["line"].equals(answers["last_row"])
    assert cli("explain run new.csv").stdout.startswith("take,first_row,last_row,")
    assert "9 of 9" in cli("export run model.c --check new.csv").output
    assert "windows" in cli("transform run new.csv", status=2).output

    cli("pick run --index 0")
    assert load_model("run").required_channels_ == ["shake"]
    assert re.search("(of|in) shake", cli("explain run").output)
    page = Path("run/report.html").read_text("utf-8")
    assert "These can stay off: drift." in page
    assert page.count('aria-label="A window of hum"') == 3
    assert "set for a recall of at least 10%" in cli("pick run --recall 0.1 --positive hum").stdout


def test_one_recording_for_each_class_is_split_by_time_and_said_to_be(cli):
    recordings(1, 900).drop(columns="take").to_csv("train.csv", index=False)
    output = " ".join(cli("fit train.csv --window 32 --max-size 60").output.split())
    assert "split by time" in output
    assert "cannot show how a model does on a new recording" in output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--hop 4", "--hop needs --window"),
        ("--window 2s", "Give --sample-rate"),
        ("--window 32 --cost columns", "--window cannot be combined with --cost"),
        ("--window 32 --order-by drift", "--window cannot be combined with --order-by"),
        ("--window 32 --recording kind", "--recording takes one column that is not the target"),
        ("--window 500", "Give a shorter --window"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, message):
    recordings().to_csv("train.csv", index=False)
    assert message in " ".join(cli(f"fit train.csv {flags}", status=2).output.split())


def test_from_a_folder_of_takes_to_answers_at_another_rate(cli):
    for name, take in recordings(6, 64).groupby("take"):
        Path("takes", name.split()[0]).mkdir(parents=True, exist_ok=True)
        take = take[["shake"]].assign(ms=range(0, 640, 10))
        take.to_csv(f"takes/{name.replace(' ', '/')}.csv", index=False)
    found = json.loads(cli("inspect takes --json").stdout)
    assert (found["recordings"], found["channels"], found["sample_rate"]) == (18, ["shake"], 100)
    assert "100 Hz" in cli("inspect takes").stdout
    cli("fit takes --max-size 100 --out run")
    answers = pd.read_csv(io.StringIO(cli("predict run takes").stdout))
    assert [*answers.columns] == ["file", "first_row", "last_row", "class"]
    assert (answers["file"].str.split("/").str[0] == answers["class"]).mean() > 0.9
    assert cli("explain run takes/hum/0.csv").stdout.startswith("first_row,last_row,")

    # Read as it stands, this buzz would have the pitch of a hum.
    quick = pd.DataFrame({"shake": 300 * np.sin(2 * np.pi * 0.05 * np.arange(256))})
    quick.assign(ms=np.arange(256) * 2.5).to_csv("timed.csv", index=False)
    quick.to_csv("bare.csv", index=False)
    for line in ("timed.csv", "bare.csv --sample-rate 400"):
        result = cli(f"predict run {line}")
        assert result.stdout.splitlines()[1:] == ["1,256,buzz"]
        assert "from 400 Hz to 100 Hz" in result.stderr
    assert "model's 100 Hz" in cli("predict run bare.csv").stderr


def test_a_vector_is_named_by_its_channels_and_filters_are_drawn(cli):
    windows, y = motifs(36, 0)
    table = pd.DataFrame({"x": 1000 + windows.ravel(), "y": 0, "z": 99})
    table["take"], table["kind"] = np.arange(36).repeat(40), np.where(y, "up", "down").repeat(40)
    table.to_csv("a.csv", index=False)
    line = "fit a.csv --window 40 --recording take --max-size 60 --families network"
    assert "three axes" in " ".join(cli(f"{line} --vector x,y", status=2).output.split())
    cli(f"{line} --vector x,y,z --out run")
    assert load_model("run").vectors == [["x", "y", "z"]]
    described = cli("explain run").output
    assert "█" in described
    assert "the vector (x, y, z)" in described
    assert 'aria-label="The shape' in Path("run/report.html").read_text("utf-8")
