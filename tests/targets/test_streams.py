"""Every export's stream fires the events that Python does, within the costs that it states."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import missing_tools
from paretolearn.program.costs import footprint
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Classes, TwoClasses
from paretolearn.program.ops.firing import Firing
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.runtime.serialization import from_bytes, to_bytes
from paretolearn.targets import catalogue
from paretolearn.targets.c.streams import emulated_events, emulated_stream
from paretolearn.targets.checking import checked_stream
from paretolearn.targets.described import Described
from tests.signals.samples import random_reader, with_filters
from tests.targets.test_windows import require

LENGTH, HOP = 40, 4


def fired(scores, is_event=(False, True), **settings):
    """The windows that fire, and their classes."""
    events = Firing(is_event, **settings)(np.array(scores).reshape(len(scores), -1))
    return {int(window): int(events[window]) for window in np.flatnonzero(events >= 0)}


def test_an_event_fires_once_after_its_peak_and_again_only_after_background():
    scores = [-5, 2, 6, 9, 7, 8, 8, 8, -5, 4, 3, 3, 3]
    assert fired(scores) == {1: 1, 9: 1}
    assert fired(scores, wait=2) == {5: 1, 11: 1}
    assert fired(scores, wait=2, threshold=5) == {5: 1}
    assert fired(scores, pause=9) == {1: 1, 11: 1}


def test_smoothing_stops_the_flicker_of_states():
    scores = [5, 5, 5, -90, 5, 5, 5, -5, -5, -5, -5, 5, -5]
    assert len(fired(scores, (True, True))) == 6
    assert fired(scores, (True, True), shift=2, cap=5) == {0: 1, 8: 0}


@given(st.integers(0, 99), st.integers(0, 4), st.integers(0, 3), st.integers(0, 5))
def test_background_never_fires_and_a_pause_is_kept(seed, shift, wait, pause):
    scores = np.random.default_rng(seed).integers(-99, 99, (300, 4))
    events = fired(scores, (True, False, True, True), shift=shift, wait=wait, pause=pause)
    assert {*events.values()} <= {0, 2, 3}
    assert (np.diff([*events]) > pause + wait).all()


def test_a_setting_that_c_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="out of its range"):
        Firing((True, True), threshold=2**15)


@cache
def detecting(n_scores, device=None, hop=HOP):
    """A random model with a firing rule, and a recording whose loudness keeps changing."""
    rng = np.random.default_rng(n_scores)
    reader = with_filters(random_reader((3, LENGTH), 4, rng), 3, rng).streamed.with_hop(hop)
    reader = replace(reader, sample_rate=50.0)
    recording = (rng.normal(size=(3, 600)) * rng.uniform(5, 900, (3, 30)).repeat(20, 1)).round()
    X = reader.slide(recording)[1]
    weights = Quantised.of(rng.normal(size=(reader.width, n_scores)) / (X.std(0)[:, None] + 9), 8)
    steps = (Affine(weights, -X.mean(axis=0) @ weights.values),)
    program, gain = Program((reader,), steps, Classes() if n_scores > 1 else TwoClasses()), 64
    if device:
        program, gain = lowered(program, DEVICES[device], X), 1
    spread, is_event = int(program.scores(X).std() * gain), (False, *[True] * max(n_scores - 1, 1))
    program = replace(program, firing=Firing(is_event, 2 * spread, 1, spread // 9, 1, 2, gain))
    assert len(program.detect(recording)[0]) >= 3
    return Described(program, np.array([*"abcd"][: len(is_event)])), recording


def exported(model, suffix):
    return catalogue.render(model, Path(f"m{suffix}"), {})


@pytest.mark.parametrize("n_scores", [1, 4])
@pytest.mark.parametrize(("suffix", "device"), [(".c", "avr"), (".c", None), (".js", None)])
def test_each_language_fires_as_python_does_and_starts_anew(n_scores, suffix, device):
    model, recording = detecting(n_scores, device)
    target, rendered = exported(model, suffix)
    require(target.missing_runner())
    recordings = np.array([recording[:, :297], recording[:, 303:]])
    for answers, own in zip(target.detect(model, rendered, recordings), recordings, strict=True):
        samples, events = from_bytes(to_bytes(model.program)).detect(own)
        assert np.flatnonzero(answers >= 0).tolist() == samples.tolist()
        assert answers[samples].tolist() == events.tolist()


@pytest.mark.parametrize(("device", "n_scores"), [*zip(DEVICES, [4, 1, 4, 1, 4], strict=True)])
def test_the_chip_fires_alike_and_the_header_bounds_every_call(device, n_scores):
    require(missing_tools(DEVICES[device]))
    model, recording = detecting(n_scores, device)
    program, (target, rendered) = model.program, exported(model, ".c")
    files = target.sources(rendered)
    assert np.array_equal(emulated_events(program, files, recording), program.detect(recording))
    stated = {k: int(v) for k, v in re.findall(r"#define M_DETECT_(\w+) (\d+)", files["m.h"])}
    promise = footprint(program, DEVICES[device])
    assert promise == (stated["FLASH_BYTES"], stated["RAM_BYTES"], stated["CYCLES_PER_HOP"])
    assert stated["CYCLES_PER_SECOND"] == np.ceil(promise.cycles * 50 / HOP)
    by_hop = emulated_stream(program, files, recording[:, :120]).footprint
    assert (np.array(by_hop) <= promise).all()
    assert promise.cycles < 1.4 * by_hop.cycles
    by_call = emulated_stream(program, files, recording[:, :120], n_samples=1)
    assert by_call.cycles.max() <= stated["CYCLES_PER_CALL"]


def test_a_long_recording_runs_through_one_stream_of_the_emulator():
    require(missing_tools(DEVICES["cortex-m0"]))
    model, recording = detecting(4, "cortex-m0")
    target, rendered = exported(model, ".c")
    recording = np.tile(recording[:, :-1], 60)
    found = emulated_events(model.program, target.sources(rendered), recording)
    assert found[0].max() > 2**15
    assert np.array_equal(found, model.program.detect(recording))


def test_the_check_refuses_a_stream_that_fires_otherwise():
    require(not shutil.which("cc") and "a C compiler")
    model, recording = detecting(4, "avr")
    windows = np.array(np.hsplit(recording, 15))
    assert "fired the model's" in checked_stream(model, *exported(model, ".c"), windows)[0]
    later = replace(model.program, firing=replace(model.program.firing, wait=2))
    with pytest.raises(ValueError, match="its stream differs"):
        checked_stream(model, *exported(replace(model, program=later), ".c"), windows)


def test_a_stream_that_was_costed_without_firing_is_exported_without_it():
    model, _ = detecting(4, "avr")
    program = replace(model.program, firing=replace(model.program.firing, is_costed=False))
    promise = footprint(program, DEVICES["avr"])
    target, rendered = exported(replace(model, program=program.exported), ".c")
    header = target.sources(rendered)["m.h"]
    assert "m_detect" not in header
    assert f"M_RAM_BYTES {promise.ram}\n" in header
    assert promise.ram < footprint(model.program, DEVICES["avr"]).ram


def test_javascript_names_a_bad_sample_and_goes_on():
    require(not shutil.which("node") and "Node.js")
    model, recording = detecting(4)
    (module,) = exported(model, ".js")[1].files.values()
    script = f"""
        const stream = new Stream(), said = new Set();
        const events = {recording.T.tolist()}.map((sample) => {{
          for (const bad of [[1, 2], [1, null, 3]])
            try {{ stream.detect(bad); }} catch (error) {{ said.add(error.message); }}
          return stream.detect(sample);
        }});
        console.log(JSON.stringify([[...said], events.filter(Boolean)]));
    """
    done = subprocess.run(
        ["node", "--input-type=module"],
        input=module + script.encode(),
        capture_output=True,
        check=True,
    )
    said, events = json.loads(done.stdout)
    assert said == [
        "A sample must be an array of 3 channels.",
        "A window must have no missing samples.",
    ]
    assert events == model.names[model.program.detect(recording)[1]].tolist()


def test_the_arduino_example_prints_events():
    (content,) = exported(detecting(4, "avr")[0], ".zip")[1].files.values()
    assert b"m_detect(&stream, sample)" in ZipFile(BytesIO(content)).read(
        "m/examples/Predict/Predict.ino"
    )
