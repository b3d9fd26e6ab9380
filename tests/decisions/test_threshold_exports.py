from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paretolearn import CodeClassifier, CompactClassifier, TableClassifier, export_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)).round(2), columns=["a", "b"])
Y = np.where(X["a"] + RNG.normal(size=200) > 0.8, "bad", "good")


@cache
def fitted(kind):
    compact = CompactClassifier(64, n_generations=0, scoring="balanced_accuracy", random_state=0)
    code = CodeClassifier(LogisticRegression())
    models = {
        "table": TableClassifier(compact),
        "code": code,
        "pipeline": make_pipeline(StandardScaler(), code),
    }
    return models[kind].fit(X, Y)


WRAPPERS = {
    "second": lambda model: FixedThresholdClassifier(model, threshold=0.85),
    "first": lambda model: FixedThresholdClassifier(model, threshold=0.6, pos_label="bad"),
    "tuned": lambda model: TunedThresholdClassifierCV(model, cv="prefit", refit=False),
}


@pytest.mark.parametrize("suffix", [".c", ".onnx"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["table", "code", "pipeline"])
def test_an_export_decides_by_the_threshold(kind, wrapper, suffix, tmp_path):
    model = WRAPPERS[wrapper](FrozenEstimator(fitted(kind))).fit(X, Y)
    for rows in (X, True):
        found = export_model(model, tmp_path / f"model{suffix}", check=rows).agreement
        assert found.n_same == found.n_rows
    if wrapper != "tuned":
        assert (model.predict(X) != fitted(kind).predict(X)).any()


def test_a_threshold_around_another_classifier_is_refused_by_name(tmp_path):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, Y)
    with pytest.raises(ValueError, match="around a compact model or a code classifier"):
        export_model(model, tmp_path / "model.c")
