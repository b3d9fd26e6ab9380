"""The tables and the engines of data/numbers, and LightGBM on them."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.model_selection import GroupKFold, KFold

from benchmarks.business import BYTES_OF_A_SMALL_TREE
from benchmarks.protocol import Split

WINDOW = 30


def table_split(folder: Path, name: str, split: int) -> Split:
    table = pd.read_csv(folder / "numbers" / f"{name}.csv.gz")
    X, y = table.filter(regex=r"^x").to_numpy(float), table["y"].to_numpy(float)
    is_test = table[f"test_{split}"].to_numpy(bool)
    return Split(X[~is_test], y[~is_test], X[is_test], y[is_test])


def engines(folder: Path, side: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each engine's channels x rows, and its cycles left at each row."""
    table = pd.read_csv(folder / "numbers" / f"engines_{side}.csv.gz")
    each = [rows for _, rows in table.groupby("engine")]
    X = [rows.filter(like="sensor").to_numpy().T for rows in each]
    return X, [rows["cycles_left"].to_numpy(float) for rows in each]


def every_window(X: list[np.ndarray], y: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The windows, the target of each one's last row, and its engine."""
    windows = [sliding_window_view(own, WINDOW, axis=1).swapaxes(0, 1) for own in X]
    groups = np.repeat(range(len(X)), [*map(len, windows)])
    return np.concatenate(windows), np.concatenate([own[WINDOW - 1 :] for own in y]), groups


def window_statistics(windows: np.ndarray) -> np.ndarray:
    """Each channel's mean, slope, deviation and last value."""
    times = np.arange(WINDOW) - (WINDOW - 1) / 2
    slopes = windows @ times / (times @ times)
    return np.hstack([windows.mean(axis=2), slopes, windows.std(axis=2), windows[:, :, -1]])


def tuned_lightgbm(rows: Split, groups: np.ndarray | None = None) -> np.ndarray:
    """The test rows' values: the mean of five models, each stopped early on its fold."""
    from lightgbm import early_stopping

    splitter = KFold(5, shuffle=True, random_state=0) if groups is None else GroupKFold(5)
    values = []
    for train, stop in splitter.split(rows.X, groups=groups):
        model = _lightgbm(n_estimators=2000, learning_rate=0.05, num_leaves=12).fit(
            rows.X[train],
            rows.y[train],
            eval_set=[(rows.X[stop], rows.y[stop])],
            callbacks=[early_stopping(50, verbose=False)],
        )
        values.append(model.predict(rows.X_test))
    return np.mean(values, axis=0)


def small_lightgbm(rows: Split, n_bytes: int) -> np.ndarray:
    n_trees = n_bytes // BYTES_OF_A_SMALL_TREE
    model = _lightgbm(n_estimators=n_trees, num_leaves=8, learning_rate=min(0.5, 6 / n_trees))
    return model.fit(rows.X, rows.y).predict(rows.X_test)


def _lightgbm(**settings):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(min_child_samples=5, n_jobs=1, random_state=0, verbose=-1, **settings)
