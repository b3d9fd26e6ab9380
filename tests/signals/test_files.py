import numpy as np
import pandas as pd
import pytest

from paretolearn.signals.files import load_new_windows, load_test_windows, load_windows
from tests.signals.samples import recordings


@pytest.fixture
def load(tmp_path):
    def saved_and_loaded(frame, window=32, hop=None, recording="take", **reading):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return load_windows(tmp_path / "a.csv", window, hop, recording, **reading)

    return saved_and_loaded


def plain_starts(keys, length, hop):
    starts, first = [], 0
    for row in range(1, len(keys) + 1):
        if row == len(keys) or keys[row] != keys[first]:
            starts += range(first, row - length + 1, hop) if keys[first] else ()
            first = row
    return starts


@pytest.mark.parametrize(("length", "hop"), [(32, 16), (20, 20), (7, 30), (60, 1)])
def test_no_window_crosses_a_recording_a_class_or_a_row_with_no_class(load, length, hop):
    frame = recordings(2, 100)
    frame.loc[40:59, "kind"], frame.loc[250:252, "kind"] = "buzz", None
    data = load(frame, length, hop)
    keys = [
        None if pd.isna(kind) else (take, kind) for take, kind in frame[["take", "kind"]].values
    ]
    starts = plain_starts(keys, length, hop)
    assert data.starts.tolist() == starts
    assert data.y.tolist() == frame["kind"][starts].tolist()
    samples = frame[["drift", "shake"]].to_numpy()
    assert (data.windows == [samples[start : start + length].T for start in starts]).all()


def test_it_says_what_it_made_and_what_it_left_out(load):
    frame = recordings(1, 100).drop(range(110, 200)).assign(site=np.resize(["in", "out"], 210))
    frame.loc[20, "shake"] = None
    notices = " ".join(load(frame, target="kind").notices)
    assert "Cut 8 windows of 32 samples, one every 16, from 2 recordings." in notices
    assert "1 recording shorter than a window; 2 windows with missing samples; 8 samples" in notices
    assert "Left out 'site'" in notices


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_clock_is_no_channel_and_no_window_crosses_a_jump_in_it(load, as_dates):
    frame = recordings(1, 100).drop(columns="take")
    times = np.arange(300) * 20 + 5000 * (np.arange(300) >= 50)
    frame.insert(0, "time", pd.to_datetime(times + 17e11, unit="ms") if as_dates else times)
    data = load(frame, recording=None)
    assert data.channels == ["drift", "shake"]
    assert data.starts[:5].tolist() == [0, 16, 50, 66, 100]


def test_a_row_counter_is_no_channel_and_a_subjects_number_is_doubted(load):
    frame = recordings(2, 100)
    frame.insert(0, "id", np.arange(600))
    frame.insert(0, "subject", np.arange(600) // 300)
    data = load(frame)
    assert "id" not in data.channels
    assert any(notice.startswith("'subject' hardly ever changes") for notice in data.notices)


def test_a_recording_that_comes_back_is_the_same_one_but_only_in_its_group(load):
    frame = recordings(2, 32).assign(take=np.repeat([1, 2, 1, 1, 2, 1], 32))
    frame.insert(0, "who", np.repeat(["a", "b"], 96))
    assert pd.factorize(load(frame, groups="who").levels[:, 1])[0].tolist() == [0, 1, 0, 2, 3, 2]


def test_labels_work_and_a_change_in_any_ends_a_window(load):
    frame = recordings(1, 100).drop(columns="kind")
    frame["on"], frame["hot"] = (np.arange(300) >= 50) * 1, (np.arange(300) >= 200) * 1
    data = load(frame, 50, 50, target=["on", "hot"])
    assert data.y.tolist() == [[0, 0], [1, 0], [1, 0], [1, 0], [1, 1], [1, 1]]


def test_a_window_longer_than_every_recording_is_refused(load):
    with pytest.raises(ValueError, match=r"no recording is as long as a window of 300.* has 200"):
        load(recordings(), 300)


def test_other_files_are_matched_by_name_and_need_only_the_channels_that_are_read(load, tmp_path):
    frame, path = recordings(1, 100), tmp_path / "b.csv"
    data = load(frame)
    frame.iloc[:, ::-1].to_csv(path, index=False)
    assert (load_test_windows(path, data).windows == data.windows).all()
    frame[["shake", "take"]].to_csv(path, index=False)
    known = path, data.file_schema, data.cutting, data.channels
    assert (load_new_windows(*known, ["shake"]).windows[:, 1] == data.windows[:, 1]).all()
    with pytest.raises(ValueError, match="drift"):
        load_new_windows(*known, ["drift"])
