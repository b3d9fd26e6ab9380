"""`--task anomaly`, from the files that users have to a pick, its answers and its page."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from paretolearn import load_dataset, load_recordings
from paretolearn.data.matching import load_test_dataset
from paretolearn.storage.run_folder import RunFolder


def pumps(n, n_faulty=0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 2)).round(3), columns=["flow", "heat"])
    table.loc[: n_faulty - 1, "heat"] += 12
    return table.assign(valve=rng.choice(["open", "shut"], n))


def anomalies_in(dataset):
    return dataset.task.encode(dataset.y).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "settings", "expected"),
    [
        ("anomaly", "0,0,1,0", {}, [0, 0, 1, 0]),
        ("Machine failure", "no,yes,no,no", {}, [0, 1, 0, 0]),
        ("label", "1,1,-1,1", {}, [0, 0, 1, 0]),
        ("label", "OK,worn,not ok,OK", {}, [0, 1, 1, 0]),
        ("class", "idle,run,run,idle", {}, [0, 0, 0, 0]),
        ("is_fault", ",,x,", {}, [0, 0, 1, 0]),
        (
            "state",
            "low,jam,high,lower",
            {"target": "state", "normal": ["low*", "high"]},
            [0, 1, 0, 0],
        ),
    ],
)
def test_a_column_marks_anomalies_in_the_usual_ways(tmp_path, name, cells, settings, expected):
    pumps(4).assign(**{name: cells.split(",")}).to_csv(path := tmp_path / "a.csv", index=False)
    data = load_dataset(path, task="anomaly", **settings)
    assert (anomalies_in(data), data.feature_names) == (expected, ["flow", "heat", "valve"])
    assert anomalies_in(load_test_dataset(path, data.schema)) == expected


@pytest.mark.parametrize("marks", [None, 0])
def test_a_test_file_may_mark_what_the_training_file_never_had(tmp_path, marks):
    train = pumps(4) if marks is None else pumps(4).assign(anomaly=marks)
    train.to_csv(tmp_path / "a.csv", index=False)
    pumps(3).assign(anomaly=[1, 0, 1]).to_csv(tmp_path / "b.csv", index=False)
    data = load_dataset(tmp_path / "a.csv", task="anomaly")
    assert (anomalies_in(data), len(data.feature_names)) == ([0] * 4, 3)
    assert anomalies_in(load_test_dataset(tmp_path / "b.csv", data.schema)) == [1, 0, 1]


def write_takes(folder, names, scale=1.0):
    for name in names:
        (path := Path(folder, f"{name}.csv")).parent.mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng([*name.encode()]).normal(0, scale, (16, 2))
        pd.DataFrame(samples, columns=["x", "y"]).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("0 1", ["normal", "normal"]),
        ("take1 take2", ["normal", "normal"]),
        ("broken_1 ok_1 ok_2", ["anomaly", "normal", "normal"]),
        ("healthy/1 loose/1", ["normal", "anomaly"]),
        ("fast/1 slow/1", ["normal", "normal"]),
    ],
)
def test_the_names_of_files_and_folders_mark_recordings(tmp_path, names, expected):
    write_takes(tmp_path, names.split())
    assert [mark.split()[0] for mark in load_recordings(tmp_path, task="anomaly").y] == expected


def test_from_a_table_of_normal_rows_to_alarms_and_their_reasons(cli):
    pumps(400).to_csv("normal.csv", index=False)
    pumps(6, 2, seed=1).to_csv("new.csv", index=False)
    said = cli("fit normal.csv --task anomaly --max-size 80 --out run --refit").output
    assert "compared on synthetic ones" in said
    assert "guessing" not in said
    found = pd.read_csv(io.StringIO(cli("predict run new.csv").stdout))
    assert found["alarm"].tolist() == [1, 1, 0, 0, 0, 0]
    reasons = pd.read_csv(io.StringIO(cli("explain run new.csv").stdout))
    assert reasons["strangest"][:2].tolist() == ["heat", "heat"]
    assert reasons["anomaly_score"].to_numpy() == pytest.approx(found["anomaly_score"], abs=1e-3)

    assert "at most 30% false alarms" in cli("pick run --false-alarms 30%").output
    found = pd.read_csv(io.StringIO(cli("predict run normal.csv").stdout))
    assert 0.15 < found["alarm"].mean() <= 0.3
    assert "--false-alarms 30%" in Path("run/report.html").read_text("utf-8")
    assert "too few" in cli("pick run --false-alarms 0.0001").output
    for rule, cause in {"2/h": "sample-rate", "5": "such as 1%", "many": "such as 1%"}.items():
        assert cause in cli(f"pick run --false-alarms {rule}", status=2).output
    assert "only rule" in cli("pick run --recall 0.9", status=2).output
    assert "no --score" in cli("fit normal.csv --task anomaly --score f1", status=2).output


def test_recordings_with_a_folder_of_faults(cli):
    write_takes("takes", [f"healthy/{n}" for n in range(45)])
    write_takes("takes", [f"loose/{n}" for n in range(9)], scale=9)
    said = cli("fit takes --task anomaly --sample-rate 16 --max-size 150 --out run --refit").output
    assert "finds 3 of 3 anomalies" in said
    assert RunFolder(Path("run")).load().baselines.keys() >= {"isolation forest", "guessing"}
    assert "at most 360 false alarms an hour" in cli("pick run --false-alarms 360/h").output
    assert "Anomalies found against false alarms" in Path("run/report.html").read_text("utf-8")
    found = pd.read_csv(io.StringIO(cli("predict run takes").stdout))
    assert found["alarm"][found["file"].str.contains("loose")].all()
