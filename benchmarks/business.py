"""The six business tables with their columns as they come, and LightGBM on them."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.protocol import Split

TARGETS = {
    "adult": "income",
    "bank": "y",
    "caravan": "Purchase",
    "churn": "churn",
    "credit": "Status",
    "lending": "Class",
}
MOST_ROWS = 20_000
BYTES_OF_A_SMALL_TREE = 29


def business_split(folder: Path, name: str, seed: int) -> Split:
    """y says whether a row is of the rarer class."""
    X = pd.read_csv(folder / "business" / f"{name}.csv.gz")
    y = X.pop(TARGETS[name])
    y = (y == y.value_counts().idxmin()).to_numpy(int)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    return Split(X[:MOST_ROWS], y[:MOST_ROWS], X_test, y_test)


def tuned_lightgbm(rows: Split, seed: int, **settings) -> np.ndarray:
    """The test rows' probabilities: the mean of five models, each stopped early on its fold."""
    from lightgbm import early_stopping

    settings |= {"learning_rate": 0.05, "num_leaves": 12, "colsample_bytree": 0.6, "cat_smooth": 30}
    chances = []
    for train, stop in StratifiedKFold(5, shuffle=True, random_state=seed).split(rows.X, rows.y):
        model = _lightgbm(seed, n_estimators=2000, **settings).fit(
            rows.X.iloc[train],
            rows.y[train],
            eval_set=[(rows.X.iloc[stop], rows.y[stop])],
            callbacks=[early_stopping(50, verbose=False)],
        )
        chances.append(model.predict_proba(rows.X_test)[:, 1])
    return np.mean(chances, axis=0)


def small_lightgbm(rows: Split, seed: int, n_bytes: int) -> np.ndarray:
    n_trees = n_bytes // BYTES_OF_A_SMALL_TREE
    model = _lightgbm(seed, n_estimators=n_trees, num_leaves=8, learning_rate=min(0.5, 6 / n_trees))
    return model.fit(rows.X, rows.y).predict_proba(rows.X_test)[:, 1]


def _lightgbm(seed: int, **settings):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, random_state=seed, verbose=-1, **settings)
