import io
from pathlib import Path

import pandas as pd

from paretolearn import load_model, load_recordings
from paretolearn.estimators.event_scores import count_events
from tests.events.samples import log


def test_from_a_marked_log_to_its_events(cli):
    log(27).replace("pull", "<i>pull").to_csv("train.csv", index=False)
    new = log(6, seed=1).replace("pull", "<i>pull")
    new.loc[210:, "ms"] += 60_000
    new.to_csv("new.csv", index=False)
    line = "fit train.csv --window 16 --background idle --max-size 120 --families tree --refit"
    output = " ".join(cli(f"{line} --out run").output.split())
    assert "finds 9 of 9 events and raises" in output
    assert "the plain loop" in output

    events = pd.read_csv(io.StringIO(cli("predict run new.csv --events --id ms").stdout))
    assert [*events] == ["ms", "row", "seconds", "event"]
    assert events["event"].tolist() == ["push", "<i>pull"] * 3
    assert events["ms"].tolist() == new["ms"][events["row"] - 1].tolist()
    assert (events["seconds"] * 1000).round().tolist() == events["ms"].tolist()
    counts = count_events(load_model("run"), load_recordings("new.csv"))
    assert counts[["found", "missed", "false"]].sum().tolist() == [6, 0, 0]

    assert "hours, with no false alarm" in " ".join(
        cli("pick run --false-alarms 2/h", status=2).output.split()
    )
    assert "at most 900 false alarms an hour" in " ".join(
        cli("pick run --false-alarms 900/h").output.split()
    )
    page = Path("run/report.html").read_text("utf-8")
    assert "Misses against false alarms" in page
    assert "--false-alarms 900/h" in page
    assert "&lt;i&gt;pull" in page
    assert "<i>pull" not in page


def test_a_wrong_background_is_refused_before_the_search(cli):
    log(6).to_csv("train.csv", index=False)
    assert "--background names 'rest'" in cli("fit train.csv --background rest", status=2).output
