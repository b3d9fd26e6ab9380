import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from paretolearn import load_model
from tests.events.samples import log
from tests.runs import plants, tickets
from tests.signals.samples import recordings

pytestmark = pytest.mark.usefixtures("plain_reports")


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"months": rng.uniform(1, 70, n_rows), "calls": rng.normal(size=n_rows)})
    risk = 2 * table["calls"] - (table["months"] - 30) / 8 + rng.logistic(size=n_rows)
    return table.round(2).assign(churn=np.where(risk > 0, "yes", "no"), spend=(50 + risk).round(2))


def scored(cli, line):
    return json.loads(cli(f"score {line} --json").stdout)


def said(cli, line, status=0):
    return " ".join(cli(line, status).output.split())


def test_a_promise_holds_until_a_column_goes_blank(cli):
    customers(900, 0).to_csv("train.csv", index=False)
    (new := customers(1500, 1)).to_csv("new.csv", index=False)
    new.assign(calls=new["calls"].where(new.index % 10 == 0)).to_csv("blank.csv", index=False)
    fit = "fit train.csv --target churn --ignore spend --families scorecard"
    cli(f"{fit} --out run")
    found, model = scored(cli, "run new.csv"), load_model("run")
    assert found["measures"]["error"]["new"] == pytest.approx(1 - model.score(new, new["churn"]))
    area = metrics.roc_auc_score(new["churn"], model.predict_proba(new)[:, 1])
    auc = found["measures"]["ROC AUC"]
    assert auc["low"] < auc["new"] == pytest.approx(area)
    assert auc["new"] < auc["high"]

    cli("pick run --precision 0.85")
    precision = metrics.precision_score(
        new["churn"], load_model("run").predict(new), pos_label="yes"
    )
    found = scored(cli, "run new.csv")["promise"]["precision"]
    assert (found["new"], found["promised"]) == (pytest.approx(precision), 0.85)
    assert found["status"] != "broken"
    assert "No column that the model reads is far" in said(cli, "score run new.csv")

    cli("pick run --recall 0.9")
    output = said(cli, "score run blank.csv")
    assert "Far from the training data: 'calls'" in output
    new.assign(months=new["months"] + 40).to_csv("later.csv", index=False)
    output = said(cli, "score run later.csv")
    assert "a recall of at least 90% for 'yes' no longer holds" in output
    assert "worse than the" in output

    cli("pick run --max-error 0.1")
    answers = pd.Series(load_model("run").predict(new))
    found = scored(cli, "run new.csv")["promise"]
    assert found["answered"]["new"] == pytest.approx(answers.notna().mean())
    assert found["error"]["new"] == pytest.approx((answers != new["churn"])[answers.notna()].mean())

    cli(f"{fit} --ignore calls --out blind")
    cli("pick run --threshold 0.5")
    assert "for blind: run is better." in said(cli, "score run new.csv --against blind")
    assert "no measurable difference" in said(cli, "score run new.csv --against run")
    new.drop(columns="churn").to_csv("bare.csv", index=False)
    assert "needed for the target: 'churn'" in said(cli, "score run bare.csv", 2)


@pytest.mark.usefixtures("stored_runs")
def test_codes_and_labels_are_scored_and_not_compared_with_each_other(cli):
    wrong = load_model("classes").predict(plants()) != plants()["class"]
    assert scored(cli, "classes plants.csv")["measures"]["error"]["new"] == wrong.mean()
    truth = tickets().filter(like="tag_")
    loss = metrics.hamming_loss(truth, load_model("labels").predict(tickets()))
    found = scored(cli, "labels tickets.csv")["measures"]["Hamming loss"]
    assert found["new"] == pytest.approx(loss)
    pd.concat([plants(120), tickets()], axis=1).to_csv("both.csv", index=False)
    assert "cannot be compared" in said(cli, "score classes both.csv --against labels", 2)
    plants(1).to_csv("one.csv", index=False)
    output = said(cli, "score classes one.csv")
    assert "0.00% to 100.00%" in output
    assert "large shift" not in output


def test_a_regressors_intervals_are_its_promise(cli):
    customers(300, 0).to_csv("train.csv", index=False)
    (new := customers(500, 1)).to_csv("new.csv", index=False)
    cli("fit train.csv --target spend --ignore churn --families tree --max-size 60 --out run")
    found, model = scored(cli, "run new.csv"), load_model("run")
    rmse = metrics.root_mean_squared_error(new["spend"], model.predict(new))
    assert found["measures"]["RMSE"]["new"] == pytest.approx(rmse)
    low, high = model.predict_interval(new).T
    assert found["promise"]["coverage"]["new"] == new["spend"].between(low, high).mean()
    new.assign(spend=new["spend"] + 5).to_csv("dearer.csv", index=False)
    assert "hold 90% of the values no longer holds" in said(cli, "score run dearer.csv")


def test_a_detectors_rate_is_its_promise(cli):
    customers(600, 0)[["months", "calls"]].to_csv("train.csv", index=False)
    cli("fit train.csv --task anomaly --max-size 60 --out run")
    new = customers(400, 1)[["months", "calls"]]
    new.assign(calls=3 * new["calls"]).to_csv("wider.csv", index=False)
    assert "at most 1% false alarms no longer holds" in said(cli, "score run wider.csv")
    new["anomaly"] = (new.index < 20).astype(int)
    new.assign(calls=new["calls"] + 20 * new["anomaly"]).to_csv("new.csv", index=False)
    assert scored(cli, "run new.csv")["measures"]["ROC AUC"]["new"] > 0.95


def test_recordings_are_scored_by_window_and_compared_across_lengths(cli):
    recordings().to_csv("train.csv", index=False)
    (new := recordings(3, 70, seed=1)).to_csv("new.csv", index=False)
    for window in (32, 48):
        cli(f"fit train.csv --window {window} --recording take --families tree --out w{window}")
    cli("predict w32 new.csv --id kind --out answers.csv")
    answers = pd.read_csv("answers.csv")
    found = scored(cli, "w32 new.csv --against w48")
    assert (
        found["measures"]["error"]["new"] == (answers["kind"] != answers["predicted kind"]).mean()
    )
    assert found["against"]["error"]["low"] < found["against"]["error"]["high"]
    new.assign(shake=new["shake"] * 1000, drift=1e6).to_csv("loud.csv", index=False)
    assert "Far from the training data" in said(cli, "score w32 loud.csv")


def test_events_are_counted_on_the_stream(cli):
    log(24).to_csv("train.csv", index=False)
    (new := log(20, seed=1)).to_csv("new.csv", index=False)
    cli("fit train.csv --window 16 --background idle --families tree --max-size 120 --out run")
    cli("pick run --false-alarms 1200/h")
    found = scored(cli, "run new.csv --against run")
    assert found["measures"]["event F1"]["new"] > 0.8
    assert found["against"]["event F1"]["difference"] == 0
    n_fired = len(cli("predict run new.csv --events").stdout.splitlines()) - 1
    per_hour, recall = (
        found["promise"][name]["new"] for name in ("false alarms an hour", "recall")
    )
    assert 20 * recall + per_hour * len(new) / 50 / 3600 == pytest.approx(n_fired, abs=0.01)
    new.assign(kind="idle").to_csv("idle.csv", index=False)
    assert "an hour no longer holds" in said(cli, "score run idle.csv")
