"""The data sets, splits, learners and scores that the benchmarks share."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.model_selection import train_test_split

from paretolearn import MLkNN, load_dataset
from paretolearn.data.encoding.encoder import Encoder

CLASS_SETS = (
    *("chart", "dermatology", "ecoli", "libras", "yeast"),
    *("mfeat_fac", "mfeat_fou", "mfeat_kar", "mfeat_mor", "mfeat_zer"),
)
CLEAN_SETS = ("balance", "car", "vehicle", "vowel")
LABEL_SETS = ("birds", "emotions", "enron", "genbase", "image", "langlog", "scene", "yeast")
SEEDS = (0, 1, 2)
PERCENTAGES = (2, 5, 10, 20, 30)

_load = cache(load_dataset)


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def error(self, classifier) -> float:
        return float((classifier.predict(self.X_test) != self.y_test).mean())

    @property
    def sizes(self) -> list[int]:
        return [max(1, round(self.X.shape[1] * percent / 100)) for percent in PERCENTAGES]

    def label_scores(self, subset, classifier=None) -> tuple[float, float]:
        """Average precision and Hamming loss on the test rows, by default of ML-kNN."""
        classifier = (classifier or MLkNN()).fit(self.X[:, subset], self.y)
        probabilities = classifier.predict_proba(self.X_test[:, subset])
        labelled = self.y_test.any(axis=1)
        return (
            label_ranking_average_precision_score(self.y_test[labelled], probabilities[labelled]),
            float(((probabilities >= 0.5) != self.y_test).mean()),
        )


def split(folder: Path, job: str, name: str, seed: int) -> Split:
    """70/30. Classes are stratified and standardised; labels are min-max scaled."""
    data = _load(
        folder / (f"clean/{name}.csv.gz" if name in CLEAN_SETS else f"{job}/{name}.arff.gz")
    )
    stratify = None if data.is_multilabel else data.y
    rows = train_test_split(range(len(data.y)), test_size=0.3, stratify=stratify, random_state=seed)
    train, test = (data.take(np.array(part)) for part in rows)
    encoder = Encoder("minmax" if data.is_multilabel else "standard", one_per_column=True)
    X, X_test = encoder.fit_transform(train), encoder.transform(test)
    if sparse.issparse(X):  # not every peer takes sparse input
        X, X_test = X.toarray(), X_test.toarray()
    return Split(X, np.asarray(train.y), X_test, np.asarray(test.y))
