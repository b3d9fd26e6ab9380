"""`CompactClassifier` with its defaults, against the usual small models."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from paretolearn.compact.tutor import Tutor
from sklearn.datasets import make_classification
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.neural_network import MLPClassifier

from benchmarks.bytes_peers import log_loss_of, logistic_labels, small_peers
from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import CLASS_SETS, LABEL_SETS, SEEDS, Split, split
from paretolearn import CompactClassifier
from paretolearn.compact import problem
from paretolearn.runtime.workers import one_blas_thread

KB = 1024
BUDGETS = {"128 bytes": 128, "512 bytes": 512, "1 KB": KB, "4 KB": 4 * KB, "16 KB": 16 * KB}
PEER_BUDGETS = (512, KB, 4 * KB, 16 * KB)
LARGE_SETS = ("letter", "plants_margin")
LONGER_SEEDS = 1.5


class EightBits(Tutor):
    def shapes(self, budget, n_inputs, n_scores):
        seeds = super().shapes(budget, n_inputs, n_scores)
        return [seed._replace(first_bits=8, bits=8) for seed in seeds]


class Untaught(Tutor):
    def teachers(self):
        return ()


class Patient(Tutor):
    """Spends on longer training what the search would have taken."""

    def pace(self, shape, n_rows, final):
        pace = super().pace(shape, n_rows, final)
        return replace(pace, n_steps=int(LONGER_SEEDS * pace.n_steps))


VARIANTS = {"ours": Tutor, "8 bits": EightBits, "no teacher": Untaught, "seeds only": Patient}


def fitted(rows: Split, seed: int, variant: str = "ours") -> tuple[CompactClassifier, float]:
    model = CompactClassifier(random_state=seed)
    if variant == "seeds only":
        model.set_params(n_generations=0)
    with ExitStack() as patches:
        if variant == "8 bits":
            patches.enter_context(patch.object(problem, "LEAST_BITS", 8))
        start = time.process_time()
        model._fit(rows.X, rows.y, tutor=VARIANTS[variant]())
    return model, time.process_time() - start


def compact(folder, data, seed, variant):
    rows = split(folder, "multiclass", data, seed)
    model, seconds = fitted(rows, seed, variant)
    result = {"seconds": seconds}
    picks = {"default": model, "best": model.pick(tolerance=0)}
    for budget in BUDGETS.values():
        if budget >= model.front_.sizes[0]:
            picks[budget] = model.pick(max_size=budget)
    for name, picked in picks.items():
        result[f"error {name}"] = rows.error(picked)
        result[f"log loss {name}"] = log_loss_of(picked, rows)
        result[f"validated {name}"] = picked.front_.objectives[picked.point_index_, 0]
        result[f"bytes {name}"] = picked.n_bytes_
    return result | one_row(picks[4 * KB], rows)


def one_row(model, rows: Split) -> dict:
    """Median microseconds, in turns. The network is only timed, so it trains briefly."""
    with warnings.catch_warnings(action="ignore"):
        network = MLPClassifier(max_iter=1).fit(rows.X, rows.y)
    turns = [[timed(m.predict, row)[1] for m in (model, network)] for row in rows.X_test[:99, None]]
    return dict(zip(("ours", "MLPClassifier"), 1e6 * np.median(turns, axis=0), strict=True))


def small(folder, data, seed):
    with one_blas_thread():
        return small_peers(folder, data, seed, (64 * KB,) if data in LARGE_SETS else PEER_BUDGETS)


def compact_labels(folder, data, seed):
    rows = split(folder, "multilabel", data, seed)
    model, seconds = fitted(rows, seed)
    picks = {name: model.pick(max_size=BUDGETS[name]) for name in ("1 KB", "4 KB", "16 KB")}
    chances = {name: picked.predict_proba(rows.X_test) for name, picked in picks.items()}
    with one_blas_thread():
        chances["logistic"] = logistic_labels(rows)
    labelled = rows.y_test.any(axis=1)
    result = {
        name: label_ranking_average_precision_score(rows.y_test[labelled], scores[labelled])
        for name, scores in chances.items()
    }
    n_weights = (rows.X.shape[1] + 1) * rows.y.shape[1]
    return result | {"logistic's KB": 4 * n_weights / KB, "seconds": seconds}


def compact_cost(folder, data):
    if data == "generated":
        X, y = make_classification(110_000, 100, n_informative=30, n_classes=20, random_state=0)
        rows = Split(X[:100_000], y[:100_000], X[100_000:], y[100_000:])
    else:
        rows = split(folder, "multiclass", data, 0)
    model = CompactClassifier(random_state=0)
    seconds = timed(model.fit, rows.X, rows.y, clock=time.process_time)[1]
    return {"rows": len(rows.y), "columns": rows.X.shape[1], "seconds": seconds}


def cases(sets, seeds=SEEDS, **more):
    return [{"data": data, "seed": seed, **more} for seed in seeds for data in sets]


def classes(folder):
    ours = measure(compact, cases(CLASS_SETS, variant="ours"), folder)
    theirs = measure(small, cases(CLASS_SETS), folder)
    table = {
        name: {
            "our error": ours[f"error {budget}"].mean(),
            "validated": ours[f"validated {budget}"].mean(),
            "peers' error": theirs.get(f"error {budget}", pd.Series(np.nan)).mean(),
        }
        for name, budget in BUDGETS.items()
    }
    for name, budget in BUDGETS.items():
        if budget in PEER_BUDGETS:
            both = theirs[f"log loss {budget}"].notna()
            table[name]["our log loss"] = ours[f"log loss {budget}"][both].mean()
            table[name]["peers' log loss"] = theirs[f"log loss {budget}"].mean()
    svc = f"`SVC(C=10)`, {theirs['svc bytes'].mean() / KB:.0f} KB"
    table[svc] = {"peers' error": theirs["svc error"].mean()}
    publish("bytes", pd.DataFrame(table).T.rename_axis("budget"))

    columns = {name: ours[f"error {budget}"] for name, budget in BUDGETS.items()}
    columns |= {f"peers, {n} KB": theirs[f"error {n * KB}"] for n in (4, 16)}
    columns |= {"SVC": theirs["svc error"], "seconds": ours["seconds"]}
    publish("bytes_per_set", pd.DataFrame(columns).groupby(ours["data"]).mean(), digits=3)

    points = {
        point: {
            "bytes": ours[f"bytes {point}"].mean(),
            "mean share": (ours[f"bytes {point}"] / ours["bytes best"]).mean(),
            "error": ours[f"error {point}"].mean(),
        }
        for point in ("best", "default")
    }
    publish("bytes_default", pd.DataFrame(points).T.rename_axis("point"))
    times = ours[["ours", "MLPClassifier"]].agg(["median", "max"])
    publish("bytes_prediction", times.rename_axis("microseconds"))


def large(folder):
    ours = measure(compact, cases(LARGE_SETS, variant="ours"), folder)
    theirs = measure(small, cases(LARGE_SETS), folder)
    columns = {f"ours, {name}": ours[f"error {BUDGETS[name]}"] for name in ("4 KB", "16 KB")}
    columns |= {"peers, 64 KB": theirs[f"error {64 * KB}"], "SVC": theirs["svc error"]}
    columns |= {"SVC's KB": theirs["svc bytes"] / KB, "seconds": ours["seconds"]}
    publish("bytes_large", pd.DataFrame(columns).groupby(ours["data"]).mean())


def labels(folder):
    runs = measure(compact_labels, cases(LABEL_SETS), folder)
    table = runs.drop(columns="seed").groupby("data").mean()
    table.loc["mean"] = table.mean()
    publish("bytes_labels", table, digits=3)


def ablation(folder):
    names = {f"error {budget}": name for name, budget in BUDGETS.items()} | {"seconds": "seconds"}
    table = {
        variant: measure(compact, cases(CLASS_SETS, [0], variant=variant), folder)[[*names]].mean()
        for variant in VARIANTS
    }
    publish("bytes_ablation", pd.DataFrame(table).rename(names).T.rename_axis("variant"))


def cost(folder):
    runs = measure(compact_cost, [{"data": "mfeat_fac"}, {"data": "generated"}], folder, alone=True)
    publish("bytes_cost", runs.set_index("data"), digits=2)


def main():
    parts = (classes, large, labels, ablation, cost)
    given = arguments(__doc__, *(part.__name__ for part in parts))
    for part in parts:
        if part.__name__ in given.only:
            part(given.data)


if __name__ == "__main__":
    main()
