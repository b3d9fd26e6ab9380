"""Detectors that learn from normal rows alone, beside nearest neighbours and an isolation forest.

The method was developed on the first half of the tables and on the fan, with other seeds.
"""

import time
import zipfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import SEEDS
from paretolearn import CompactClassifier, CompactDetector, WindowClassifier, WindowDetector
from paretolearn.data.signals.windows import usual_features
from paretolearn.devices import DEVICES
from paretolearn.program.lowering import uncompiled
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.from_sklearn.describing import describe

HALVES = {
    "developed on": ("annthyroid", "letter", "mammography", "shuttle"),
    "not developed on": ("cardio", "magic", "satellite", "vowels"),
}
TABLES = [name for names in HALVES.values() for name in names]
BYTES, MOST_TRAINING_ROWS = 1024, 5000
FAN = {"device": "cortex-m0", "max_bytes": 2048}
FAN_TRAINING_FILES, N_EMULATED = 140, 20
SHARE_UNMARKED, N_LABELLED, CLEAR_GAP = 0.02, 20, 0.01


@cache
def _table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(folder / "anomalies" / f"{name}.csv.gz")
    return table.drop(columns="anomaly").to_numpy(float), table["anomaly"].to_numpy(int)


def split(folder: Path, name: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Half of the normal rows; all other rows, shuffled; and which of those are anomalies."""
    (X, y), rng = _table(folder, name), np.random.default_rng(seed)
    normal = rng.permutation(np.flatnonzero(y == 0))
    train = normal[: min(len(normal) // 2, MOST_TRAINING_ROWS)]
    test = rng.permutation(np.setdiff1d(np.arange(len(y)), train))
    return X[train], X[test], y[test]


def scores_of(detector, X, y) -> dict:
    alarms = detector.predict(X) < 0
    return {
        "AUC": roc_auc_score(y, -detector.score_samples(X)),
        "false alarms": alarms[y == 0].mean(),
        "found": alarms[y == 1].mean(),
    }


def peers_on(train: np.ndarray, test: np.ndarray, y: np.ndarray, seed: int) -> dict:
    scaler = StandardScaler().fit(train)
    neighbours = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(scaler.transform(train))
    distances = neighbours.kneighbors(scaler.transform(test))[0].mean(axis=1)
    forest = IsolationForest(random_state=seed).fit(train)
    return {
        "five neighbours": roc_auc_score(y, distances),
        "isolation forest": roc_auc_score(y, -forest.score_samples(test)),
    }


def detector_peers(folder: Path, name: str, seed: int) -> dict:
    return peers_on(*split(folder, name, seed), seed)


def detector(folder: Path, name: str, seed: int) -> dict:
    """The best-validated point, and how the front's loss orders its points."""
    train, test, y = split(folder, name, seed)
    search = CompactDetector(BYTES, random_state=seed)
    seconds = timed(search.fit, train, clock=time.process_time)[1]
    best, losses = search.pick(max_size=BYTES), search.front_.objectives[:, 0]
    points = (search.pick(index=point) for point in range(len(losses)))
    aucs = np.array([roc_auc_score(y, -point.score_samples(test)) for point in points])
    is_clearly_better = aucs[:, None] - aucs > CLEAR_GAP
    return scores_of(best, test, y) | {
        "default point": aucs[search.point_index_],
        "bytes": best.n_bytes_,
        "CPU seconds": seconds,
        "points": len(aucs),
        "rank correlation": spearmanr(-losses, aucs)[0],
        "clear pairs": is_clearly_better.sum(),
        "in order": (is_clearly_better & (losses[:, None] < losses)).sum(),
        "smallest point": aucs[0],
        "best point": aucs.max(),
    }


def detector_in_integers(folder: Path, name: str, seed: int) -> dict:
    """A point for a Cortex-M0, beside the floats that it was compiled from."""
    train, test, y = split(folder, name, seed)
    search = CompactDetector(BYTES + 400, device="cortex-m0", random_state=seed).fit(train)
    best = search.pick(tolerance=0)
    in_floats = roc_auc_score(y, uncompiled(best.model_).scores(test)[:, 0])
    return {"floats": in_floats} | scores_of(best, test, y)


def detector_with_anomalies(folder: Path, name: str, seed: int) -> dict:
    """With some of the test's anomalies among the training rows, unmarked or labelled."""
    train, test, y = split(folder, name, seed)
    n_unmarked = round(SHARE_UNMARKED * len(train))
    moved = np.flatnonzero(y)[: max(n_unmarked, N_LABELLED)]
    rest = np.delete(test, moved, axis=0), np.delete(y, moved)
    marks = np.repeat([0, 1], [len(train), N_LABELLED])
    fits = {
        "clean": (train, None),
        "unmarked": (np.vstack([train, test[moved[:n_unmarked]]]), None),
        "labelled": (np.vstack([train, test[moved[:N_LABELLED]]]), marks),
    }
    found = {}
    for kind, rows in fits.items():
        best = CompactDetector(BYTES, random_state=seed).fit(*rows).pick(max_size=BYTES)
        scores = scores_of(best, *rest)
        found |= {f"{score}, {kind}": scores[score] for score in ("AUC", "found")}
    return found


def detector_beside_classifier(folder: Path, name: str) -> dict:
    """The time of each on the same rows, whose classes are whether they are anomalies."""
    (X, y), found = _table(folder, name), {}
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_TRAINING_ROWS]
    for kind in (CompactDetector, CompactClassifier):
        kind(32 * X.shape[1], random_state=0).fit(X[rows[:200]], y[rows[:200]])  # it may compile
        fit = kind(BYTES, random_state=0).fit
        found[kind.__name__] = timed(fit, X[rows], y[rows], clock=time.process_time)[1]
    return found


@cache
def fan(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `split`, with a take of 3 channels x 200 samples for a row."""
    with zipfile.ZipFile(folder / "takes" / "fan.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".csv"))
        takes = np.array([np.loadtxt(archive.open(name), delimiter=",").T for name in names])
    states = pd.Series([name.partition("/")[0] for name in names])
    y = states.str.endswith("1_weight").to_numpy(int)
    is_training = (y == 0) & (states.groupby(states).cumcount() < FAN_TRAINING_FILES)
    return takes[is_training], takes[~is_training], y[~is_training]


def fan_detector(folder: Path, seed: int) -> dict:
    """The best-validated point, and what some test takes need in the emulator."""
    train, test, y = fan(folder)
    model = WindowDetector(CompactDetector(**FAN, random_state=seed))
    seconds = timed(model.fit, train, clock=time.process_time)[1]
    best = model.pick(max_size=FAN["max_bytes"])
    described, some = describe(best), test[:: len(test) // N_EMULATED]
    reader, sources = described.program.readers[0], print_integer_c(described, "model")
    files = {"model.c": sources.source, "model.h": sources.header}
    rows = np.int16(reader.integers(some).swapaxes(1, 2))
    found = emulated_reader(reader, DEVICES[FAN["device"]], files, rows)
    if (found.answers != (best.predict(some) < 0)).any():
        raise AssertionError("The emulator answers otherwise than Python.")
    in_floats = uncompiled(described.program).scores(reader(test).astype(float))[:, 0]
    usual = (usual_features(each, [*"xyz"]).to_numpy() for each in (train, test))
    return {
        **scores_of(best, test, y),
        "default point": roc_auc_score(y, -model.score_samples(test)),
        "floats": roc_auc_score(y, in_floats),
        **peers_on(*usual, y, seed),
        "features": reader.width,
        **{"stated flash": best.flash_bytes_, "flash": found.footprint.flash},
        **{"stated cycles": best.cycles_, "cycles": found.footprint.cycles},
        "CPU seconds": seconds,
    }


def fan_classifier(folder: Path) -> dict:
    """The time of a classifier on the same takes, whose classes are the fan's four speeds."""
    train, model = fan(folder)[0], WindowClassifier(CompactClassifier(**FAN, random_state=0))
    speeds = np.arange(len(train)) // FAN_TRAINING_FILES
    return {"seconds": timed(model.fit, train, speeds, clock=time.process_time)[1]}


def by_half(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over the seeds for each table, for each half of the tables, and for all."""
    means = table.drop(columns="seed").groupby("name", sort=False).mean()
    parts = []
    for half, names in HALVES.items():
        own = means.loc[[*names]]
        parts += [own, own.mean().to_frame(f"**{half}**").T]
    return pd.concat([*parts, means.mean().to_frame("**all**").T]).rename_axis("table")


def main() -> None:
    options = arguments(__doc__, "tables", "integers", "anomalies", "fan", "time")
    folder = options.data
    every = [{"name": name, "seed": seed} for name, seed in product(TABLES, SEEDS)]
    once = [case for case in every if case["seed"] == SEEDS[0]]
    if "tables" in options.only:
        found = by_half(measure(detector, every, folder))
        found = found.join(by_half(measure(detector_peers, every, folder)))
        shown = ["AUC", "default point", "five neighbours", "isolation forest", "false alarms"]
        publish("anomalies", found[[*shown, "found", "bytes", "CPU seconds"]], 3)
        found["clear pairs in order"] = found["in order"] / found["clear pairs"]
        shown = ["points", "rank correlation", "clear pairs in order", "smallest point", "AUC"]
        table = found[[*shown, "best point"]].rename(columns={"AUC": "point of least loss"})
        publish("anomalies_loss", table, 3)
    if "integers" in options.only:
        found = by_half(measure(detector_in_integers, once, folder)).drop(columns="found")
        publish("anomalies_integers", found.rename(columns={"AUC": "integers"}))
    if "anomalies" in options.only:
        found = by_half(measure(detector_with_anomalies, once, folder))
        publish("anomalies_marked", found[sorted(found, key=lambda name: name[0])], 3)
    if "fan" in options.only:
        found = measure(fan_detector, [{"seed": seed} for seed in SEEDS], folder)
        publish("anomalies_fan", found.set_index("seed"), 3)
    if "time" in options.only:
        names = [{"name": name} for name in ("annthyroid", "satellite", "vowels")]
        found = measure(detector_beside_classifier, names, folder).set_index("name")
        own = measure(fan_detector, [{"seed": SEEDS[0]}], folder)["CPU seconds"].item()
        found.loc["fan"] = own, measure(fan_classifier, [{}], folder)["seconds"].item()
        publish("anomalies_time", found.set_axis(["detector", "classifier"], axis=1), 1)


if __name__ == "__main__":
    main()
