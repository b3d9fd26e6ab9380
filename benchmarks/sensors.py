"""Models on windows of real recordings, under a chip's limits, beside a forest and MiniRocket."""

import time
import warnings
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import sensors_peers as peers
from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import SEEDS
from paretolearn import CompactClassifier, WindowClassifier, load_recordings
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.fitting import splits_of
from paretolearn.compact.training_data import TrainingData, examples_of
from paretolearn.data.signals.windows import load_windows, load_windows_like
from paretolearn.devices import DEVICES
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.from_sklearn.describing import describe
from paretolearn.tasks import task_of
from paretolearn.window_features.augmentation import STRENGTHS
from paretolearn.window_features.inputs import WindowInputs
from paretolearn.window_features.scanning import Scanner
from paretolearn.window_features.selection import selected
from paretolearn.window_features.teacher import ladders_for

WINDOWS = {"activities": 128, "gestures": 52, "bearings": 512}
LIMITS = {
    "M0, 4 KB, 200,000 cycles": {"device": "cortex-m0", "max_bytes": 4096, "max_cycles": 200_000},
    "M0, 2 KB, 30,000 cycles": {"device": "cortex-m0", "max_bytes": 2048, "max_cycles": 30_000},
    "AVR, 8 KB, 1 KB of RAM": {"device": "avr", "max_bytes": 8192, "max_ram": 1024},
}
ABOVE_THE_FOREST = dict(zip(LIMITS, (0, 0.02, 0.01), strict=True))
BEST_ON_ACTIVITIES = 0.05
AMPLE = {
    "M0, 4 KB, 500,000 cycles": {"device": "cortex-m0", "max_bytes": 4096, "max_cycles": 500_000}
}
AMPLE_ON_ACTIVITIES = 0.04
N_EMULATED = 20


class Labelled(NamedTuple):
    windows: np.ndarray
    y: np.ndarray
    groups: None = None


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


def windows_within(folder: Path, seed: int, limits: str, name: str) -> dict:
    return best_within(*sets_of(folder, name), (LIMITS | AMPLE)[limits], seed)


def best_within(train, test, limits: dict, seed: int) -> dict:
    """The best-validated point, and what some test windows take in the emulator."""
    model = WindowClassifier(CompactClassifier(**limits, random_state=seed))
    X, test_X = (each if train.groups is not None else each.windows for each in (train, test))
    _, seconds = timed(lambda: model.fit(X, train.y, groups=train.groups), clock=time.process_time)
    best = model.pick(max_size=limits["max_bytes"])
    described, predicted = describe(best), best.predict(test_X)
    reader, sources = described.program.readers[0], print_integer_c(described, "model")
    some = np.linspace(0, len(test.y) - 1, N_EMULATED).astype(int)
    files = {"model.c": sources.source, "model.h": sources.header}
    device = DEVICES[limits["device"]]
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
        "filters": len({f.scan for f in getattr(reader, "features", ()) if _is_filter(f)}),
        "channels": len(reader.read_channels),
        **dict(zip(("stated flash", "stated RAM", "stated cycles"), stated, strict=True)),
        **dict(zip(("flash", "RAM", "cycles"), found.footprint, strict=True)),
        "CPU seconds": seconds,
        "model": best.search_.descriptions_[0],
    }


def _is_filter(feature) -> bool:
    return isinstance(feature, FilterCount)


def window_selections(folder: Path, name: str, seed: int) -> dict:
    return selections_compared(*sets_of(folder, name), LIMITS["M0, 2 KB, 30,000 cycles"], seed)


def selections_compared(train, test, limits: dict, seed: int) -> dict:
    """Forward selection starts anew, with blurred gains, for as long as the evolution took."""
    windows, task, rng = train.windows, task_of(train.y), np.random.default_rng(seed)
    inputs = WindowInputs.of(
        CompactClassifier(**limits), windows, [*map(str, range(len(windows[0])))]
    )
    targets, samples = task.targets(task.encode(train.y)), inputs.of_samples(windows)
    labelled = examples_of(inputs.cells(windows), samples, targets, task, None)
    data = TrainingData(task, labelled, samples, Recipe(), task.decision, seed=seed)
    if train.groups is not None:
        data = replace(data, groups=np.unique(train.groups, return_inverse=True)[1])
    chooser = inputs.chooser(data, splits_of(None, windows, train.y, train.groups, seed))
    everything, settings = len(chooser.splits) - 1, chooser.tuned(ladders_for(STRENGTHS))
    bank, imitation, logits = chooser.taught(everything, settings)
    problem = chooser.subproblems(everything, imitation)[0]
    selected([problem], 1, seed)  # so that no compiling is timed
    sets, seconds = timed(  # a copy, which has to find its own start
        selected, [replace(problem)], chooser.most_generations, seed, clock=time.process_time
    )
    gram, forward, end = problem.gram, [], time.process_time() + seconds
    while time.process_time() < end:
        forward.append(problem.greedy(rng if forward else None))
    taught = np.concatenate([chooser.windows, chooser.copies(everything, settings).windows])

    def figures(name: str, chosen: np.ndarray) -> dict:
        scanner = Scanner.of(bank.only(gram.features[chosen]))
        student = make_pipeline(StandardScaler(), Ridge()).fit(scanner(taught), logits)
        scores = student.predict(scanner(bank.integers(test.windows))).reshape(len(test.y), -1)
        error = np.mean(task.decode(task.decision(scores)) != test.y)
        return {
            f"{name}: residual": problem.loss(chosen) ** 2 / gram.total,
            f"{name}: error": error,
        }

    best = min(forward, key=problem.loss)
    return figures("MOEA/D-SPAR", sets[0]) | figures("forward", best) | {"CPU seconds": seconds}


def turned_wand(folder: Path, seed: int, declared: bool) -> dict:
    """Every third take is tested as it is, and then turned by 90 degrees about each axis."""
    takes = load_recordings(folder / "takes" / "wand.zip")
    is_test = np.arange(len(takes.y)) % 3 == 2
    train, test = ([takes.X[i] for i in np.flatnonzero(rows)] for rows in (~is_test, is_test))
    search = CompactClassifier(**AMPLE["M0, 4 KB, 500,000 cycles"], random_state=seed)
    model = WindowClassifier(search, vectors=[(0, 1, 2), (3, 4, 5)] if declared else None)
    best = model.fit(train, takes.y[~is_test]).pick(max_size=search.max_bytes)
    turns = {f"turned about {axis}": Rotation.from_euler(axis, 90, degrees=True) for axis in "xyz"}
    found = {"validated": best.front_.objectives[0, 0]}
    for name, turn in {"as mounted": Rotation.identity(), **turns}.items():
        turned = [np.kron(np.eye(2), turn.as_matrix()) @ take for take in test]
        with warnings.catch_warnings(action="ignore"):  # of drift
            found[name] = 1 - best.score(turned, takes.y[is_test])
    return found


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
    options = arguments(__doc__, "limits", "peers", "search", "vectors", "cost", seeds=True)
    seeds = SEEDS[: options.seeds]
    folder, within = options.data, cases(seed=seeds, limits=LIMITS, name=WINDOWS)
    within += cases(seed=seeds, limits=AMPLE, name=["activities"])
    if "limits" in options.only:
        forests = means(measure(forest, cases(name=WINDOWS, seed=seeds), folder), "name")
        found = means(measure(windows_within, within, folder), "limits", "name").join(forests)
        found["target"] = found["forest"] + [
            ABOVE_THE_FOREST.get(each, 0) for each, _ in found.index
        ]
        found.loc[(*AMPLE, "activities"), "target"] = AMPLE_ON_ACTIVITIES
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
        found = measure(window_selections, cases(name=WINDOWS, seed=SEEDS[:1]), folder)
        publish("sensors_search", means(found, "name"), 3)
    if "vectors" in options.only:
        found = measure(turned_wand, cases(seed=SEEDS[:1], declared=[False, True]), folder)
        publish("sensors_vectors", means(found, "declared"), 3)
    if "cost" in options.only:
        fits = cases(name=["activities"], every=[10, 1])
        found = measure(default_window_fit, fits, folder, alone=True)
        publish("sensors_default", found.drop(columns="every").set_index("name"), 3)


if __name__ == "__main__":
    main()
