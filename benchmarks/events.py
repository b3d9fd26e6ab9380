"""Events and states on held-out streams, as the emulated C fires them, beside the plain loop."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import CASES, arguments, measure, publish, timed
from benchmarks.protocol import SEEDS
from benchmarks.sounds import clips_of
from paretolearn import CompactClassifier, WindowClassifier, load_recordings
from paretolearn.devices import DEVICES
from paretolearn.program.costs import Prices
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.streams import emulated_events, emulated_stream
from paretolearn.targets.from_sklearn.describing import describe

M0, M4 = {"device": "cortex-m0", "max_bytes": 4096}, {"device": "cortex-m4", "max_bytes": 16_384}
# On this sound the other families are far behind, and trying them doubles the time of a fit.
M4 |= {"families": ["convolution"]}
FITS = {
    "wand": (M0, {"window": 149, "background": ["_idle", "_unknown"]}),
    "transitions": (M0, {"window": 256, "sample_rate": 50, "background": ["none"]}),
    "keywords": (M4, {"window": "1s", "background": ["_silence_", "_unknown_"]}),
    "activities": (M0, {"window": 128, "sample_rate": 50}),
}
TARGETS = {"wand": 0.92, "transitions": 0.88}
BELOW_THE_ACCURACY = 0.05
PROMISED = (10, 20, 40)
WINDOWS_TIMED = 4


@dataclass(frozen=True)
class Stream:
    """`spans` has the start, the stop and the class of each run of samples. None is no class."""

    samples: np.ndarray
    spans: list[tuple[int, int, str | None]]

    @classmethod
    def of(cls, samples: np.ndarray, classes: np.ndarray) -> "Stream":
        codes = pd.factorize(classes)[0]
        starts = np.flatnonzero(np.diff(codes, prepend=-2)).tolist()
        ends = zip(starts, [*starts[1:], len(codes)], strict=True)
        return cls(samples, [(a, b, classes[a] if codes[a] >= 0 else None) for a, b in ends])


def data_of(folder: Path, name: str):
    """The training recordings, the test streams, and any test clips."""
    if name == "keywords":
        train, test = clips_of(folder, name)
        return train, [_spoken(test, is_clean=False)], test
    if name == "wand":
        takes = load_recordings(folder / "takes/wand.zip")
        files = pd.Series(takes.y, [take.file for take in takes.takes]).sort_index()
        is_third = files.groupby(files).cumcount() % 3 == 2
        train = replace(takes, takes=[take for take in takes.takes if not is_third[take.file]])
        test = load_recordings(folder / "events/wand_stream.csv.gz")
        return train, [*map(Stream.of, test.X, test.y)], None
    stem = folder / ("events" if name == "transitions" else "sensors") / name
    train, test = (
        load_recordings(f"{stem}_{side}.csv.gz", recording="recording", groups="subject")
        for side in ("train", "test")
    )
    if name == "transitions":
        return train, [*map(Stream.of, test.X, test.y)], None
    streams = []
    for subject in pd.unique(test.groups):
        own = [test.X[i] for i in np.flatnonzero(test.groups == subject)]
        classes = np.repeat(test.y[test.groups == subject], [each.shape[1] for each in own])
        streams.append(Stream.of(np.hstack(own), classes))
    return train, streams, None


def _spoken(clips, is_clean: bool) -> Stream:
    """The words in a random order, with 1 to 2 s between them, added to the clips of silence.

    Those clips are noise, which is often louder than a word. In a clean stream it stops for each.
    """
    rng, rate = np.random.default_rng(0), int(clips.sample_rate)
    spans, now = [], 0
    words = rng.permutation(np.flatnonzero(clips.y != "_silence_"))
    for word in words:
        start = now + int(rng.integers(rate, 2 * rate))
        spans += [(now, start, "_silence_"), (start, start + clips.X[word].shape[1], clips.y[word])]
        now = spans[-1][1]
    spans.append((now, now + 2 * rate, "_silence_"))
    silences = rng.choice(np.flatnonzero(clips.y == "_silence_"), 2 * spans[-1][1] // rate)
    samples = np.hstack([clips.X[each] for each in silences])[:, : spans[-1][1]]
    for word, (start, stop, _) in zip(words, spans[1::2], strict=True):
        samples[:, start:stop] = clips.X[word] + (not is_clean) * samples[:, start:stop]
    return Stream(samples.clip(-(2**15), 2**15 - 1), spans)


def counts_of(stream: Stream, firings: pd.DataFrame, window: int, background: list) -> dict:
    """By the protocol's own words, and with none of the package's counting."""
    left = dict(zip(firings["sample"], firings["event"], strict=True))
    counts = dict.fromkeys(["found", "missed", "samples", "wrong samples"], 0)
    said = firings.set_index("sample")["event"].reindex(range(stream.samples.shape[1]))
    said = None if background else said.ffill().to_numpy()
    for start, stop, name in stream.spans:
        counts["samples"] += (stop - start) * (name is not None)
        if name is None or name in background:
            continue
        own = [t for t in left if start <= t < stop + 4 * window // 3 and left[t] == name]
        counts["found" if own else "missed"] += 1
        left.pop(min(own, default=None), None)
        counts["wrong samples"] += 0 if said is None else int((said[start:stop] != name).sum())
    unknown = [(start, stop) for start, stop, name in stream.spans if name is None]
    return counts | {"false": sum(not any(a <= t < b for a, b in unknown) for t in left)}


def plain_loop(model, samples: np.ndarray, background: list) -> pd.DataFrame:
    """It fires whenever a class passes a probability of one half, on the very same windows."""
    program = describe(model).program
    ends, features = program.readers[0].slide(samples)
    firings, last = [], None
    for end, probabilities in zip(ends, program.predict_proba(features), strict=True):
        if probabilities.max() > 0.5:
            name = model.classes_[probabilities.argmax()]
            firings += [(end, name)] * (name != last and name not in background)
            last = name
        elif background:
            last = None
    return pd.DataFrame(firings, columns=["sample", "event"])


def in_c(model, samples: np.ndarray) -> pd.DataFrame:
    """What ``NAME_detect`` fires on the emulator, which must be what `detect` does."""
    times, classes = emulated_events(describe(model).program, _files_of(model), samples)
    firings = pd.DataFrame({"sample": times, "event": model.classes_[classes]})
    if firings.to_numpy().tolist() != model.detect(samples).to_numpy().tolist():
        raise AssertionError("The C fires otherwise than Python.")
    return firings


def _files_of(model) -> dict[str, str]:
    sources = print_integer_c(describe(model), "model")
    return {"model.c": sources.source, "model.h": sources.header}


def scores_of(model, streams: list[Stream], fire, background: list) -> dict:
    each = [counts_of(s, fire(model, s.samples), model.window_, background) for s in streams]
    total = pd.DataFrame(each).sum()
    return {
        "F1": 2 * total["found"] / (2 * total["found"] + total["missed"] + total["false"]),
        "events": total["found"] + total["missed"],
        "missed": total["missed"],
        "false": total["false"],
        "an hour": total["false"] * 3600 * model.sample_rate_ / total["samples"],
        "error": total["wrong samples"] / total["samples"],
    }


def promise_of(model, streams: list[Stream], rate: int, background: list) -> dict:
    try:
        decided = model.decide(false_alarms_per_hour=rate)
    except ValueError:
        return {"promised": rate}
    found = scores_of(decided, streams, in_c, background)
    expected, _, high = decided.expected_.loc["false_alarms_per_hour"]
    return {
        "promised": rate,
        "expected": expected,
        "upper end": high,
        "measured": found["an hour"],
        "missed": found["missed"] / found["events"],
    }


def costs_of(model, samples: np.ndarray) -> dict:
    """Those of ``NAME_detect``; and the features' stated cycles over those with no overlap."""
    program = describe(model).program
    reader, prices = program.readers[0].streamed, Prices(DEVICES[program.device])
    found = emulated_stream(program, _files_of(model), samples[:, : WINDOWS_TIMED * reader.length])
    own, apart = (
        prices.total(each.work.values()).cycles / each.hop
        for each in (reader, reader.with_hop(reader.length))
    )
    return {
        "hop": reader.hop,
        "stated flash": model.flash_bytes_,
        "flash": found.footprint.flash,
        "RAM": found.footprint.ram,
        "cycles a second": round(found.footprint.cycles * model.sample_rate_ / reader.hop),
        "overlap costs": own / apart,
    }


def events_within(folder: Path, name: str, seed: int) -> dict:
    """The best-validated point within the limits."""
    (limits, settings), (train, streams, clips) = FITS[name], data_of(folder, name)
    model = WindowClassifier(CompactClassifier(**limits, random_state=seed), **settings)
    _, seconds = timed(model.fit, train, train.y, clock=time.process_time)
    best, background = model.pick(max_size=limits["max_bytes"]), settings.get("background", [])
    plain = scores_of(best, streams, lambda *given: plain_loop(*given, background), background)
    found = scores_of(best, streams, in_c, background) | {f"plain {k}": plain[k] for k in plain}
    point = best.front_.to_frame().iloc[0]
    found |= {"validated F1": 1 - point.get("event_error", np.nan)}
    found |= {"delay in s": point.get("delay_seconds", np.nan), "target": TARGETS.get(name, np.nan)}
    if clips:
        is_word = ~np.isin(clips.y, background)
        found["accuracy"] = np.mean((best.predict(clips) == clips.y)[is_word])
        found["target"] = found["accuracy"] - BELOW_THE_ACCURACY
        found["clean F1"] = scores_of(best, [_spoken(clips, True)], in_c, background)["F1"]
    if name == "transitions":
        found["promises"] = [promise_of(best, streams, rate, background) for rate in PROMISED]
    described = {"model": best.search_.descriptions_[0], "CPU seconds": round(seconds)}
    return found | costs_of(best, streams[0].samples) | described


def publish_finished(folder: Path) -> None:
    """A line for each case that has finished, so that a run which is stopped leaves its tables."""
    cases = [
        {"name": name, "seed": seed}
        for name in FITS
        for seed in SEEDS
        if (CASES / f"events_within-{name}-{seed}.json").exists()
    ]
    runs = measure(events_within, cases, folder).rename(columns={"name": "data"})
    runs = runs.set_index(["data", "seed"])
    counts = ["events", "missed", "false", "plain missed", "plain false"]
    runs = runs.astype(dict.fromkeys(counts, int))
    is_states = runs.index.get_level_values("data") == "activities"
    scores = ["F1", "target", "plain F1", "validated F1", "clean F1", *counts, "delay in s"]
    publish("events", runs[~is_states].filter(scores), 3)
    if is_states.any():
        names = {"false": "wrong changes", "plain false": "plain wrong changes"}
        states = runs[is_states].filter([*names, "error", "plain error"])
        publish("events_states", states.rename(columns=names), 3)
    if "promises" in runs:
        promised = runs["promises"].dropna().explode()
        promises = pd.DataFrame(promised.tolist(), promised.index)
        promises["kept"] = np.where(promises["measured"] <= promises["promised"], "yes", "no")
        publish("events_promises", promises, 2)
    costs = ["hop", "stated flash", "flash", "RAM", "cycles a second", "overlap costs"]
    publish("events_costs", runs[[*costs, "CPU seconds"]], 2)


def main() -> None:
    given = arguments(__doc__, *FITS)
    for seed in SEEDS:
        for name in given.only:
            measure(events_within, [{"name": name, "seed": seed}], given.data)
            publish_finished(given.data)


if __name__ == "__main__":
    main()
