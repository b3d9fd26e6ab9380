"""Regressors against LightGBM: on six tables, on engines, and with skewed and wild targets."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from benchmarks import regression_peers as peers
from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import Split
from paretolearn import CompactClassifier, CompactRegressor, WindowRegressor
from paretolearn.compact.fitting import compile_training
from paretolearn.devices import DEVICES
from paretolearn.program.lowering import lowered, uncompiled
from paretolearn.program.ops import Log

HALVES = {"developed on": ("concrete", "energy", "power"), "held back": ("kin8nm", "wine", "yacht")}
SMALL, LARGE, SMALL_PEER = 512, 2048, 4096
DEVICE, N_ENGINE_SEEDS = "cortex-m0", 1


def rmse(rows, predicted) -> float:
    return root_mean_squared_error(rows.y_test, predicted)


def coverage(model, rows) -> float:
    low, high = model.predict_interval(rows.X_test).T
    return np.mean((low <= rows.y_test) & (rows.y_test <= high))


def cost_of_integers(program, rows) -> float:
    """Its RMSE on a device over that in floats. A device has no logarithm, so it is given any."""
    sides = [program.vectors(X) for X in (rows.X, rows.X_test)]
    while any(isinstance(step, Log) for step in program.steps):
        sides, program = [*map(program.steps[0], sides)], replace(program, steps=program.steps[1:])
    whole = lowered(program, DEVICES[DEVICE], sides[0])
    return rmse(rows, whole.predict(sides[1])) / rmse(rows, program.predict(sides[1]))


def table_peers(folder, name, split):
    rows = peers.table_split(folder, name, split)
    small, tuned = peers.small_lightgbm(rows, SMALL_PEER), peers.tuned_lightgbm(rows)
    return {"small": rmse(rows, small), "tuned": rmse(rows, tuned)}


def table_fit(folder, name, split):
    rows, search = (
        peers.table_split(folder, name, split),
        CompactRegressor(LARGE, random_state=split),
    )
    _, seconds = timed(search.fit, rows.X, rows.y, clock=time.process_time)
    small, large = (search.pick(max_size=size) for size in (SMALL, LARGE))
    return {
        "512 B": rmse(rows, small.predict(rows.X_test)),
        "2 KB": rmse(rows, large.predict(rows.X_test)),
        "coverage": coverage(large, rows),
        "integers": max(cost_of_integers(each.model_, rows) for each in (small, large)),
        "seconds": seconds,
    }


def classifier_fit(folder, name, split):
    rows, search = (
        peers.table_split(folder, name, split),
        CompactClassifier(LARGE, random_state=split),
    )
    thirds = np.searchsorted(np.quantile(rows.y, [1 / 3, 2 / 3]), rows.y)
    return {"classifier": timed(search.fit, rows.X, thirds, clock=time.process_time)[1]}


def tables(folder):
    cases = [{"name": n, "split": s} for s in range(5) for own in HALVES.values() for n in own]
    found = measure(table_fit, cases, folder).merge(measure(table_peers, cases, folder))
    times = measure(classifier_fit, [case for case in cases if not case["split"]], folder)
    by_set = found.groupby("name", sort=False)
    table = by_set[["512 B", "small", "2 KB", "tuned"]].mean()
    table.insert(2, "512 B / small", table["512 B"] / table["small"])
    table["2 KB / tuned"] = table["2 KB"] / table["tuned"]
    table["90% cover"] = by_set["coverage"].mean()
    for half, names in (HALVES | {"all six": [*table.index]}).items():
        ratios = table.loc[[*names], ["512 B / small", "2 KB / tuned"]].apply(gmean)
        table.loc[f"**{half}**"] = ratios
        table.loc[f"**{half}**", "90% cover"] = table.loc[[*names], "90% cover"].mean()
    publish("numbers", table.rename_axis("test RMSE"), digits=3)
    times = times.merge(found).set_index("name")
    costs = {
        "RMSE in integers / in floats, at most": by_set["integers"].max(),
        "seconds to fit": times["seconds"].round(1).map(str),
        "a classifier's": times["classifier"].round(1).map(str),
    }
    publish("numbers_costs", pd.DataFrame(costs).rename_axis("table"), digits=4)


def _engine_rows(folder) -> tuple[Split, np.ndarray]:
    sides = (peers.every_window(*peers.engines(folder, side)) for side in ("train", "test"))
    (windows, y, groups), (test, y_test, _) = sides
    return Split(windows, y, test, y_test), groups


def engine_peer(folder):
    rows, groups = _engine_rows(folder)
    X, X_test = map(peers.window_statistics, (rows.X, rows.X_test))
    return {"RMSE": rmse(rows, peers.tuned_lightgbm(Split(X, rows.y, X_test, rows.y_test), groups))}


def engine_fit(folder, seed):
    search, rows = (
        CompactRegressor(LARGE, device=DEVICE, random_state=seed),
        _engine_rows(folder)[0],
    )
    model = WindowRegressor(search, window=peers.WINDOW)
    _, seconds = timed(model.fit, *peers.engines(folder, "train"), clock=time.process_time)
    picked = model.pick(max_size=LARGE)
    exact = uncompiled(picked.regressor_.model_)
    return {
        "RMSE": rmse(rows, picked.predict(rows.X_test)),
        "RMSE in floats": rmse(rows, exact.predict(exact.readers[0](rows.X_test).astype(float))),
        "90% cover": coverage(picked, rows),
        "flash": picked.flash_bytes_,
        "cycles": picked.cycles_,
        "seconds to fit": seconds,
    }


def engines(folder):
    ours = measure(engine_fit, [{"seed": seed} for seed in range(N_ENGINE_SEEDS)], folder)
    ours.index = ours.pop("seed").map("ours, seed {}".format)
    ours = ours.astype({"flash": int, "cycles": int}).astype({"flash": str, "cycles": str})
    peer = measure(engine_peer, [{}], folder).set_axis(["tuned LightGBM"])
    publish("numbers_engines", pd.concat([ours, peer]).rename_axis("engines"), digits=2)


def unusual_target(folder, kind):
    """Concrete's strength as it is, with 2% of the training rows spoilt, or made skewed."""
    rows, rng = peers.table_split(folder, "concrete", 0), np.random.default_rng(0)
    y, y_test = rows.y.copy(), rows.y_test
    if kind == "wild":
        spoilt = rng.permutation(len(y))[: len(y) // 50]
        y[spoilt] = np.where(np.arange(len(spoilt)) % 2, 10 * y[spoilt], -9999)
    elif kind == "skewed":
        y, y_test = (np.exp(values / 12) for values in (y, y_test))
    rows = Split(rows.X, y, rows.X_test, y_test)
    model = CompactRegressor(SMALL, random_state=0).fit(rows.X, y).pick(max_size=SMALL)
    said = {"512 B": model.predict(rows.X_test), "tuned LightGBM": peers.tuned_lightgbm(rows)}
    found = {f"RMSE, {name}": rmse(rows, own) for name, own in said.items()}
    return found | {f"MAE, {name}": mean_absolute_error(y_test, own) for name, own in said.items()}


def unusual(folder):
    found = measure(unusual_target, [{"kind": k} for k in ("clean", "wild", "skewed")], folder)
    publish("numbers_unusual", found.set_index("kind").rename_axis("target"), digits=2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (engines, tables, unusual)}
    options = arguments(__doc__, *parts)
    warnings.simplefilter("ignore")
    compile_training()
    for name in options.only:
        parts[name](options.data)
