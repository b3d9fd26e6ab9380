"""A scorecard in 256 bytes on the business tables, beside interpret's additive model."""

import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.business import TARGETS, business_split
from benchmarks.harness import arguments, measure, timed
from benchmarks.protocol import SEEDS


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
