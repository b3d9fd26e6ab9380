"""Models on windows of real recordings, under a chip's limits, beside a forest and MiniRocket."""

import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import sensors_peers as peers
from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import SEEDS
from paretolearn import CompactClassifier, WindowClassifier
from paretolearn.data.signals.windows import load_windows, load_windows_like
from paretolearn.devices import DEVICES
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.from_sklearn.describing import describe
from paretolearn.window_features.inputs import WindowInputs
from paretolearn.window_features.selection import evolved

WINDOWS = {"activities": 128, "gestures": 52, "bearings": 512}
LIMITS = {
    "M0, 4 KB, 200,000 cycles": {"device": "cortex-m0", "max_bytes": 4096, "max_cycles": 200_000},
    "M0, 2 KB, 30,000 cycles": {"device": "cortex-m0", "max_bytes": 2048, "max_cycles": 30_000},
    "AVR, 8 KB, 1 KB of RAM": {"device": "avr", "max_bytes": 8192, "max_ram": 1024},
}
ABOVE_THE_FOREST = dict(zip(LIMITS, (0, 0.02, 0.01), strict=True))
BEST_ON_ACTIVITIES = 0.05
N_EMULATED = 20


def _read(folder: Path, name: str):
    path = folder / "sensors" / f"{name}_train.csv.gz"
    columns = {"recording": "recording", "target": "kind", "groups": "subject"}
    train = load_windows(path, WINDOWS[name], **columns)[0]
    return train, load_windows_like(path.with_name(f"{name}_test.csv.gz"), train, has_target=True)


sets_of = cache(_read)  # a new process cannot be sent this, and reads for itself


def forest(folder: Path, name: str, seed: int) -> dict:
    return {"forest": peers.forest_error(*sets_of(folder, name), seed)}


def forest_on_a_chip(folder: Path, name: str) -> dict:
    return {"the forest's flash": peers.forest_flash(sets_of(folder, name)[0])}


def minirocket(folder: Path, name: str, seed: int) -> dict:
    return {"MiniRocket": peers.minirocket_error(*sets_of(folder, name), seed)}


def windows_within(folder: Path, name: str, limits: str, seed: int) -> dict:
    """The best-validated point, and what some test windows take in the emulator."""
    train, test = sets_of(folder, name)
    model = WindowClassifier(CompactClassifier(**LIMITS[limits], random_state=seed))
    _, seconds = timed(
        lambda: model.fit(train, train.y, groups=train.groups), clock=time.process_time
    )
    best = model.pick(max_size=LIMITS[limits]["max_bytes"])
    described, predicted = describe(best), best.predict(test)
    reader, sources = described.program.readers[0], print_integer_c(described, "model")
    some = np.linspace(0, len(test.y) - 1, N_EMULATED).astype(int)
    files = {"model.c": sources.source, "model.h": sources.header}
    device = DEVICES[LIMITS[limits]["device"]]
    found = emulated_reader(
        reader, device, files, np.int16(reader.integers(test.windows[some]).swapaxes(1, 2))
    )
    if (best.classes_[found.answers] != predicted[some]).any():
        raise AssertionError(f"The {device.title} answers otherwise than Python.")
    stated = best.flash_bytes_, best.ram_bytes_, best.cycles_
    return {
        "ours": np.mean(predicted != test.y),
        "validated": best.front_.objectives[0, 0],
        "features": reader.width,
        "channels": len(reader.read_channels),
        **dict(zip(("stated flash", "stated RAM", "stated cycles"), stated, strict=True)),
        **dict(zip(("flash", "RAM", "cycles"), found.footprint, strict=True)),
        "CPU seconds": seconds,
        "model": best.search_.descriptions_[0],
    }


def window_selections(folder: Path, name: str, limits: str, seed: int) -> dict:
    """Forward selection starts anew, with other prices, for as long as the evolution took."""
    (train, test), rng = sets_of(folder, name), np.random.default_rng(seed)
    search = CompactClassifier(**LIMITS[limits])
    inputs = WindowInputs.of(search, train.windows, train.channels, train.y, None, train.groups)
    problems = inputs.subproblems(np.arange(len(train.y)), rng)
    sets, seconds = timed(evolved, problems, inputs.n_generations, rng, clock=time.process_time)
    problem = inputs.subproblems(np.arange(len(train.y)), rng)[0]
    forward, end = [], time.process_time() + seconds
    while time.process_time() < end:
        forward.append(problem.forward(np.exp(rng.uniform(-3, 2))))

    def error(chosen: list[int]) -> float:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
        model.fit(inputs.X[:, chosen], train.y)
        return float(np.mean(model.predict(inputs.bank.only(chosen)(test.windows)) != test.y))

    best = min(forward, key=problem.separation.loss)
    return {"evolution": error(sets[0]), "forward selection": error(best), "CPU seconds": seconds}


def default_window_fit(folder: Path, name: str, every: int) -> dict:
    """With no device and no limits, on one recording in `every`."""
    train, test = _read(folder, name)
    train = train.take(train.levels[:, 1] % every == 0)
    model = WindowClassifier(CompactClassifier(random_state=0))
    _, seconds = timed(
        lambda: model.fit(train, train.y, groups=train.groups), clock=time.process_time
    )
    found = {"windows": len(train.y), "CPU seconds": seconds, "bytes": model.n_bytes_}
    return found | {"test error": 1 - model.score(test, test.y)}


def cases(**values) -> list[dict]:
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def means(table, *keys):
    return table.drop(columns="seed").groupby([*keys], sort=False).mean(numeric_only=True)


def main() -> None:
    options = arguments(__doc__, "limits", "peers", "search", "cost")
    folder, within = options.data, cases(limits=LIMITS, name=WINDOWS, seed=SEEDS)
    if "limits" in options.only:
        forests = means(measure(forest, cases(name=WINDOWS, seed=SEEDS), folder), "name")
        found = means(measure(windows_within, within, folder), "limits", "name").join(forests)
        found["target"] = found["forest"] + [ABOVE_THE_FOREST[limits] for limits, _ in found.index]
        found.loc[(next(iter(LIMITS)), "activities"), "target"] = min(
            BEST_ON_ACTIVITIES, forests.loc["activities", "forest"]
        )
        found["met"] = np.where(found["ours"] <= found["target"], "yes", "no")
        publish("sensors", found[["validated", "ours", "forest", "target", "met"]], 3)
        costs = found.loc[:, "features":"CPU seconds"]
        publish("sensors_costs", costs.round().astype(int))
    if "peers" in options.only:
        once = cases(name=WINDOWS, seed=SEEDS[:1])
        forests = means(measure(forest, once, folder), "name")
        rockets = measure(minirocket, once, folder)
        flash = measure(forest_on_a_chip, cases(name=WINDOWS), folder).set_index("name")
        publish("sensors_peers", forests.join([means(rockets, "name")["MiniRocket"], flash]), 3)
    if "search" in options.only:
        once = cases(limits=LIMITS, name=WINDOWS, seed=SEEDS[:1])
        found = means(measure(window_selections, once, folder), "limits", "name")
        found.loc[("mean", ""), :] = found.mean()
        publish("sensors_search", found, 3)
    if "cost" in options.only:
        fits = cases(name=["activities"], every=[10, 1])
        found = measure(default_window_fit, fits, folder, alone=True)
        publish("sensors_default", found.drop(columns="every").set_index("name"), 3)


if __name__ == "__main__":
    main()
