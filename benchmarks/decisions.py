"""Promises, costs, calibration and monotone columns, on the business tables and banking77."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, precision_recall_curve

from benchmarks.business import TARGETS, business_split, tuned_lightgbm
from benchmarks.harness import HERE, arguments, measure, publish, timed
from benchmarks.protocol import SEEDS, Split
from paretolearn import CompactClassifier, TableClassifier, load_model, save_model

# Which way each should move the rarer class, as one who knows the trade would say.
MONOTONE = {
    "adult": {"education_num": 1, "hours": 1, "capital_gain": 1},
    "bank": {"campaign": -1, "previous": 1, "euribor3m": -1},
    "caravan": {"PPERSAUT": 1, "MKOOPKLA": 1, "MINKGEM": 1},
    "churn": {"number_customer_service_calls": 1, "total_day_minutes": 1, "total_intl_minutes": 1},
    "credit": {"Income": -1, "Seniority": -1, "Assets": -1, "Amount": 1},
    "lending": {"int_rate": 1, "annual_inc": -1, "inq_last_6mths": 1},
}
OTHER_SCORINGS = ("balanced_accuracy", "f1", "accuracy")  # one for each seed
TABLE_BYTES, TEXT_BYTES, MISS = 2048, 16_384, 10


def split(folder: Path, name: str, seed: int) -> Split:
    if name in TARGETS:
        return business_split(folder, name, seed)
    train, test = (pd.read_csv(folder / f"text/{name}_{s}.csv.gz") for s in ("train", "test"))
    return Split(
        *(a for rows in (train, test) for a in (rows[["text"]], rows["category"].to_numpy()))
    )


def best_point(folder, name, seed, scoring="neg_log_loss", monotone=False):
    """One fit serves all the parts that need it."""
    path = HERE / ".runs" / f"decisions-{name}-{seed}-{scoring}-{monotone}.skops"
    if not path.exists():
        rows = split(folder, name, seed)
        budget = TABLE_BYTES if name in TARGETS else TEXT_BYTES
        search = CompactClassifier(budget, tolerance=0.0, scoring=scoring, random_state=seed)
        if monotone:
            search.set_params(monotonic_cst=MONOTONE[name])
        model, seconds = timed(TableClassifier(search).fit, rows.X, rows.y, clock=time.process_time)
        print(f"{path.stem}: {seconds:.0f} s", flush=True)
        path.parent.mkdir(exist_ok=True)
        save_model(model, path)
    return load_model(path)


def targets_for(y) -> list[tuple[str, float]]:
    """From the training rows' classes alone, so that they ask about as much of every set."""
    if len(set(y)) > 2:
        return [("max_error", error) for error in (0.05, 0.02)]
    rate = y.mean()
    precisions = [("precision", lift * rate / (lift * rate + 1 - rate)) for lift in (3, 6)]
    errors = [("max_error", rate * share) for share in (0.5, 0.25)]
    return [*precisions, ("recall", 0.5), ("recall", 0.8), *errors]


def outcome(promise, target, said, truth, probabilities, classes) -> dict:
    """Whether it was kept, and what it left of the other measure beside the best threshold."""
    if promise == "max_error":
        answered = pd.notna(said)
        is_kept = (said != truth)[answered].sum() <= target * answered.sum()
        second, first = np.sort(probabilities)[:, -2:].T
        levels = np.unique(second / first, return_inverse=True)[1]
        n_wrong = np.bincount(levels, classes[probabilities.argmax(axis=1)] != truth).cumsum()
        n_answered = np.bincount(levels).cumsum()
        own, best = answered.sum(), n_answered[n_wrong <= target * n_answered].max(initial=0)
    else:
        found = (said * truth).sum()
        reached = [found / max(said.sum(), 1), found / truth.sum()]
        curves = [*precision_recall_curve(truth, probabilities[:, 1])[:2]]
        if promise == "recall":
            reached, curves = reached[::-1], curves[::-1]
        is_kept, own, best = reached[0] >= target, reached[1], curves[1][curves[0] >= target].max()
    return {"kept": float(is_kept), "price": min(own / best, 1) if best else np.nan}


def promises(folder, name, seed):
    rows, model = split(folder, name, seed), best_point(folder, name, seed)
    probabilities, results = model.predict_proba(rows.X_test), []
    for promise, target in targets_for(rows.y):
        try:
            said = model.decide(**{promise: target}).predict(rows.X_test)
        except ValueError:
            results.append({"promise": promise, "refused": 1})
            continue
        found = outcome(promise, target, said, rows.y_test, probabilities, model.classes_)
        results.append({"promise": promise, "refused": 0} | found)
    return {"results": results}


def costs(folder, name, seed):
    rows, paid = split(folder, name, seed), np.array([[0, 1], [MISS, 0]])
    model = best_point(folder, name, seed).decide(costs=paid)
    peer = (tuned_lightgbm(rows, seed) > 1 / (1 + MISS)).astype(int)
    return {
        "bytes": model.n_bytes_,
        "expected": model.expected_["expected"].item(),
        "ours": paid[rows.y_test, model.predict(rows.X_test)].mean(),
        "LightGBM": paid[rows.y_test, peer].mean(),
    }


def calibration(folder, name, seed):
    rows = split(folder, name, seed)
    scoring = OTHER_SCORINGS[seed % len(OTHER_SCORINGS)]
    own, usual = (best_point(folder, name, seed, s) for s in (scoring, "neg_log_loss"))
    losses = [log_loss(rows.y_test, model.predict_proba(rows.X_test)) for model in (own, usual)]
    return {"scoring": scoring, "ratio": losses[0] / losses[1]}


def monotone(folder, name, seed):
    rows = split(folder, name, seed)
    model, violations = best_point(folder, name, seed, monotone=True), 0
    for column, sign in MONOTONE[name].items():
        values = np.unique(rows.X[column].quantile(np.linspace(0, 1, 21)))
        chances = [
            model.predict_proba(rows.X_test[:500].assign(**{column: v}))[:, 1] for v in values
        ]
        violations += int((sign * np.diff(chances, axis=0) < -1e-12).sum())
    signs = [MONOTONE[name].get(column, 0) for column in rows.X]
    return {
        "violations": violations,
        "ours": log_loss(rows.y_test, model.predict_proba(rows.X_test)),
        "LightGBM": log_loss(rows.y_test, tuned_lightgbm(rows, seed, monotone_constraints=signs)),
    }


def beside_lightgbm(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.drop(columns="seed").groupby("name").mean()
    table["ratio"] = table["ours"] / table["LightGBM"]
    table.loc["mean"] = table.mean()
    return table


def cases_of(names=TARGETS) -> list[dict]:
    return [{"name": name, "seed": seed} for seed in SEEDS for name in names]


def main():
    options = arguments(__doc__, "promises", "costs", "calibration", "monotone")
    if "promises" in options.only:
        cases = cases_of([*TARGETS, "banking77"])
        runs = measure(promises, cases, options.data).explode("results", ignore_index=True)
        runs = pd.DataFrame(runs["results"].tolist()).assign(name=runs["name"])
        runs.loc[runs["name"] == "banking77", "promise"] += " on banking77"
        both = pd.concat([runs, runs.assign(promise="all")]).groupby("promise", sort=False)
        counts = {"asked": ("refused", "size"), "refused": ("refused", "sum")}
        publish(
            "decisions_promises",
            both.agg(**counts, kept=("kept", "mean"), price=("price", "mean")),
            2,
        )
    if "costs" in options.only:
        publish("decisions_costs", beside_lightgbm(measure(costs, cases_of(), options.data)))
    if "calibration" in options.only:
        table = measure(calibration, cases_of(), options.data).pivot_table(
            "ratio", "name", "scoring"
        )
        table.loc["mean"] = table.mean()
        publish("decisions_calibration", table, 3)
    if "monotone" in options.only:
        publish(
            "decisions_monotone",
            beside_lightgbm(measure(monotone, cases_of(), options.data)),
        )


if __name__ == "__main__":
    main()
