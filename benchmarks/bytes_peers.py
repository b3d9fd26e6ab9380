"""The usual small models. They pay 4 bytes for a number, and nothing for structure or scaling."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
from sklearn import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchmarks.business import business_split, small_lightgbm, tuned_lightgbm
from benchmarks.protocol import Split, split


def small_peers(folder: Path, name: str, seed: int, budgets: tuple[int, ...]) -> dict:
    """For each budget, the test result of the peer that three folds choose; and the full SVC's.

    `rows` has each test row's error, for the last budget.
    """
    from lightgbm import LGBMClassifier

    data = split(folder, "multiclass", name, seed)
    n_features, n_classes = data.X.shape[1], len(np.unique(data.y))
    folds = list(KFold(3, shuffle=True, random_state=seed).split(data.X))
    makers = {
        "commonest": lambda _: DummyClassifier(),
        "logistic": lambda _: LogisticRegression(max_iter=300),
        "network": lambda width: MLPClassifier(
            (width,), solver="lbfgs", alpha=1.0, max_iter=300, random_state=seed
        ),
        "boosting": lambda rounds: LGBMClassifier(
            n_estimators=rounds,
            num_leaves=8,
            learning_rate=0.3,
            min_child_samples=10,
            reg_lambda=1,
            n_jobs=1,
            verbose=-1,
        ),
        "svc": lambda _: SVC(C=10),
    }

    @cache
    def validated(kind: str, size: int) -> int:
        model = makers[kind](size)
        return sum(
            (clone(model).fit(data.X[a], data.y[a]).predict(data.X[b]) != data.y[b]).sum()
            for a, b in folds
        )

    @cache
    def fitted(kind: str, size: int):
        return makers[kind](size).fit(data.X, data.y)

    with warnings.catch_warnings(action="ignore"):
        svc = fitted("svc", 1)
        svc_numbers = svc.support_vectors_.size + svc.dual_coef_.size
        result = {"svc error": data.error(svc), "svc bytes": 4 * svc_numbers}
        for budget in budgets:
            numbers = budget // 4
            sizes = {
                "commonest": 1,
                "logistic": int((n_features + 1) * n_classes <= numbers),
                "network": min(128, (numbers - n_classes) // (n_features + 1 + n_classes)),
                "boosting": min(100, numbers // (22 * n_classes)),
                "svc": int(svc_numbers <= numbers),
            }
            fitting = [peer for peer in sizes.items() if peer[1] > 0]
            model = fitted(*min(fitting, key=lambda peer: validated(*peer)))
            result[f"error {budget}"] = data.error(model)
            result[f"log loss {budget}"] = log_loss_of(model, data)
    return result | {"rows": (model.predict(data.X_test) != data.y_test).astype(int).tolist()}


def lightgbm_peers(folder: Path, name: str, seed: int) -> dict:
    """`rows` has each test row's log loss, for small LightGBM."""
    data, result = business_split(folder, name, seed), {}
    for peer, chances in (
        ("tuned", tuned_lightgbm(data, seed)),
        ("small", small_lightgbm(data, seed, 4096)),
    ):
        result[f"{peer} log loss"] = log_loss(data.y_test, chances)
        result[f"{peer} AUC"] = roc_auc_score(data.y_test, chances)
    return result | {"rows": (-np.log(np.where(data.y_test, chances, 1 - chances))).tolist()}


def log_loss_of(model, data: Split) -> float:
    """Not a number for an SVC, which has no probabilities."""
    if not hasattr(model, "predict_proba"):
        return np.nan
    return log_loss(data.y_test, model.predict_proba(data.X_test), labels=model.classes_)


def logistic_labels(data: Split) -> np.ndarray:
    """The test probabilities of one-vs-rest logistic regression on all features."""
    return np.column_stack(
        [
            LogisticRegression(max_iter=300).fit(data.X, label).predict_proba(data.X_test)[:, 1]
            if np.ptp(label.astype(int))
            else np.full(len(data.X_test), float(label[0]))
            for label in data.y.T
        ]
    )
