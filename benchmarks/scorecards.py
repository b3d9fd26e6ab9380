"""A scorecard in 256 bytes on the business tables, beside interpret's additive model."""

import sqlite3
import time
import warnings
from ast import literal_eval
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.business import TARGETS, business_split
from benchmarks.harness import arguments, measure, publish, timed
from benchmarks.protocol import SEEDS
from paretolearn import CompactClassifier, TableClassifier, export_model
from paretolearn.compact.fitting import compile_training

MOST_BYTES = 256


def _measures(y: np.ndarray, model, X) -> dict:
    chances = model.predict_proba(X)[:, 1]
    return {"auc": roc_auc_score(y, chances), "log_loss": log_loss(y, chances)}


def boosting_machine(folder: Path, name: str, seed: int) -> dict:
    from interpret.glassbox import ExplainableBoostingClassifier

    rows = business_split(folder, name, seed)
    model = ExplainableBoostingClassifier(interactions=0, n_jobs=1, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # about its plots
        _, seconds = timed(model.fit, rows.X, rows.y, clock=time.process_time)
    n_bins = sum(len(scores) - 2 for scores in model.term_scores_)  # less missing and unseen
    return _measures(rows.y_test, model, rows.X_test) | {"seconds": seconds, "bins": n_bins}


def scorecard(folder: Path, name: str, seed: int) -> dict:
    """The best point by validation, with the number of test rows that its card or SQL get wrong."""
    rows = business_split(folder, name, seed)
    search = CompactClassifier(MOST_BYTES, families=["scorecard"], n_jobs=1, random_state=seed)
    compile_training()
    fitted, seconds = timed(TableClassifier(search).fit, rows.X, rows.y, clock=time.process_time)
    model = fitted.pick(max_size=MOST_BYTES)
    answers = model.predict(rows.X_test), model.predict_proba(rows.X_test)[:, 1]

    def n_other(said: np.ndarray, chances: np.ndarray) -> int:
        return int(((said != answers[0]) | (np.abs(chances - answers[1]) > 1e-9)).sum())

    default = _measures(rows.y_test, fitted, rows.X_test) | {"bytes": fitted.n_bytes_}
    return _measures(rows.y_test, model, rows.X_test) | {
        "seconds": seconds,
        "bins": int(model.front_.bins[0]),
        "bytes": model.n_bytes_,
        "card": n_other(*_by_hand(model.explain(), rows.X_test)),
        "sql": n_other(*_by_sql(model, rows.X_test)),
        **{f"default_{key}": value for key, value in default.items()},
    }


def totals_by_hand(lines: pd.DataFrame, X: pd.DataFrame) -> np.ndarray:
    """Read the card's words as a person would. `lines` has each one's words, then its points."""
    tests = {
        "above": np.greater,
        "from": np.greater_equal,
        "up to": np.less_equal,
        "below": np.less,
    }
    totals = np.full(len(X), int(lines.iloc[0, 1]))
    for name, own in lines[1:].groupby(level=0):
        points, cells, rest = np.full(len(X), np.nan), X[name], np.nan
        for label, value in own.iloc[:, :2].itertuples(index=False):
            if label.endswith("any other value"):
                label, rest = label.removesuffix("any other value").removesuffix(", or "), value
            if label in ("missing", "any value", ""):
                holds = cells.isna() if label == "missing" else cells.notna() & bool(label)
            elif label[0] in "'\"":
                holds = cells.isin(literal_eval(f"[{label}]"))
            else:
                bounds = (bound.rsplit(" ", 1) for bound in label.split(", "))
                holds = np.all([tests[word](cells, float(edge)) for word, edge in bounds], axis=0)
            assert np.isnan(points[holds]).all(), "two bins overlap"
            points[holds] = value
        totals = totals + np.nan_to_num(points, nan=rest)
    return totals.astype(int)


def _by_hand(card: pd.DataFrame, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    found = card.loc["total"].loc[totals_by_hand(card.loc["bin"], X)]
    return found["answer"].to_numpy(), found["probability of 1"].to_numpy()


def _by_sql(model: TableClassifier, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    with TemporaryDirectory() as folder, closing(sqlite3.connect(":memory:")) as database:
        export_model(model, path := Path(folder, "card.sql"))
        X.to_sql("input", database, index=False)
        found = pd.read_sql(path.read_text(), database)
    return found["prediction"].to_numpy(), found["probability_1"].to_numpy()


def main() -> None:
    folder = arguments(__doc__, "all").data
    cases = [{"name": name, "seed": seed} for name in TARGETS for seed in SEEDS]
    runs = [measure(case, cases, folder) for case in (scorecard, boosting_machine)]
    ours, peer = (each.groupby("name").mean() for each in runs)
    table = pd.DataFrame(
        {
            "AUC": ours["auc"],
            "the peer's AUC": peer["auc"],
            "log loss": ours["log_loss"],
            "the peer's log loss": peer["log_loss"],
            "default's AUC": ours["default_auc"],
            "default's log loss": ours["default_log_loss"],
        }
    )
    table.loc["**mean**"] = table.mean()
    publish("scorecards", table.rename_axis("data"))
    costs = pd.DataFrame(
        {
            "bytes": ours["bytes"],
            "default's bytes": ours["default_bytes"],
            "bins": ours["bins"],
            "the peer's bins": peer["bins"],
            "seconds": ours["seconds"],
            "the peer's seconds": peer["seconds"],
        }
    )
    costs[["other answers: card", "SQL"]] = runs[0].groupby("name")[["card", "sql"]].sum()
    publish("scorecards_cost", costs.rename_axis("data"), digits=1)


if __name__ == "__main__":
    main()
