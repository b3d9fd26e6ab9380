"""How often `predict` warns of drift: on ordinary rows, and once an important column is spoiled."""

import warnings
from pathlib import Path

import numpy as np

from benchmarks.business import TARGETS, business_split
from benchmarks.harness import arguments, measure, publish
from benchmarks.protocol import SEEDS
from paretolearn import CompactClassifier, DriftWarning, TableClassifier

N_BATCHES, N_ROWS, N_IMPORTANT, BLANK = 50, 200, 3, 0.6


def drift(folder: Path, name: str, seed: int) -> dict:
    """Of a scorecard, which is quick to fit. A spoiled column counts only if it is named."""
    rows, rng = business_split(folder, name, seed), np.random.default_rng(seed)
    search = CompactClassifier(256, families=["scorecard"], n_jobs=1, random_state=seed)
    model = TableClassifier(search).fit(rows.X, rows.y)
    ranked = model.explain().loc["column"].index.tolist()
    numbers = [column for column in ranked if rows.X[column].dtype.kind in "if"]

    def share(columns: list, spoiled) -> float:
        warned = []
        for column in np.resize(columns, N_BATCHES):
            batch = rows.X_test.sample(N_ROWS, random_state=rng)
            if column:
                batch[column] = spoiled(batch[column])
            with warnings.catch_warnings(record=True, action="always") as said:
                model.predict(batch)
            found = [str(each.message) for each in said if each.category is DriftWarning]
            warned.append(any(not column or repr(str(column)) in text for text in found))
        return np.mean(warned)

    def blank(cells):
        return cells.mask(rng.random(N_ROWS) < BLANK)

    return {
        "ordinary": share([""], None),
        f"{BLANK:.0%} blank": share(ranked[:N_IMPORTANT], blank),
        "times 10": share(numbers[:N_IMPORTANT], lambda cells: cells * 10),
        "divided by 10": share(numbers[:N_IMPORTANT], lambda cells: cells / 10),
    }


def main() -> None:
    cases = [{"name": name, "seed": seed} for name in TARGETS for seed in SEEDS]
    found = measure(drift, cases, arguments(__doc__, "all").data)
    table = found.drop(columns="seed").groupby("name").mean()
    table.loc["**mean**"] = table.mean()
    publish("drift", table.rename_axis("data"), digits=3)


if __name__ == "__main__":
    main()
