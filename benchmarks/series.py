"""Models of shapes in time on a Cortex-M0, beside MiniRocket with no limit on its size."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import sensors_peers as peers
from benchmarks.harness import arguments, measure, publish
from benchmarks.protocol import SEEDS
from benchmarks.sensors import Labelled, best_within, cases, means, selections_compared
from paretolearn import load_recordings

SERIES = {
    "development": ("Handwriting", "CricketX", "MedicalImages", "ECG200"),
    "untouched": ("UWaveGestureLibrary", "GunPoint", "SwedishLeaf"),
}
NAMES = [name for names in SERIES.values() for name in names]
LIMITS = {
    "4 KB": {"device": "cortex-m0", "max_bytes": 4096, "max_cycles": 500_000},
    "8 KB": {"device": "cortex-m0", "max_bytes": 8192, "max_cycles": 1_000_000},
}
ABOVE_MINIROCKET = {"4 KB": 0.025, "8 KB": 0.01}


@cache
def sets_of(folder: Path, name: str) -> tuple[Labelled, Labelled]:
    """The archive's own split."""
    paths = (next((folder / "series").glob(f"{name}_{part}.*")) for part in ("TRAIN", "TEST"))
    train, test = (Labelled(np.stack(each.X), each.y) for each in map(load_recordings, paths))
    return train, test


def series_minirocket(folder: Path, name: str, seed: int) -> dict:
    return {"MiniRocket": peers.minirocket_error(*sets_of(folder, name), seed, n_kernels=10_000)}


def series_within(folder: Path, seed: int, limits: str, name: str) -> dict:
    return best_within(*sets_of(folder, name), LIMITS[limits], seed)


def series_selections(folder: Path, name: str, seed: int) -> dict:
    return selections_compared(*sets_of(folder, name), LIMITS["4 KB"], seed)


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Each group of series is followed by its mean, and the last row is the mean of all."""
    parts = []
    for group, names in SERIES.items():
        own = table.loc[list(names)]
        parts += [own, own.mean().to_frame(f"**mean, {group}**").T]
    return pd.concat([*parts, table.mean().to_frame("**mean, all seven**").T]).rename_axis("series")


def main() -> None:
    options = arguments(__doc__, "limits", "search", seeds=True)
    seeds = SEEDS[: options.seeds]
    folder = options.data
    if "limits" in options.only:
        rockets = means(measure(series_minirocket, cases(name=NAMES, seed=seeds), folder), "name")
        fits = measure(series_within, cases(seed=seeds, limits=LIMITS, name=NAMES), folder)
        found = means(fits, "limits", "name")
        errors = with_means(rockets.join(found["ours"].unstack("limits")))
        targets = {n: errors["MiniRocket"].iloc[-1] + more for n, more in ABOVE_MINIROCKET.items()}
        errors.loc["target"] = pd.Series(targets)
        publish("series", errors, 3)
        publish("series_costs", found.loc[:, "features":"CPU seconds"].round().astype(int))
    if "search" in options.only:
        found = measure(series_selections, cases(name=NAMES, seed=SEEDS[:1]), folder)
        publish("series_search", with_means(means(found, "name")), 3)


if __name__ == "__main__":
    main()
