"""A sentence encoder with logistic regression: what a user would get from it without a student."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from paretolearn.compact.distillation.sentence_encoder import SentenceEncoder
from paretolearn.data.dataset import Dataset
from paretolearn.data.table import Table
from paretolearn.model.baselines import Baseline
from paretolearn.search.driver import Driver

_C = 30  # for vectors of length 1


@dataclass(frozen=True)
class EncoderBaseline(Baseline):
    """Its `classifier` is the encoder, which already knows the training texts."""

    def fitted(self, seed: int) -> Any:
        linear = LogisticRegression(C=_C, max_iter=300)
        return make_pipeline(
            FunctionTransformer(partial(_vectors_of, self.classifier)),
            StandardScaler(with_std=False),
            Normalizer(),
            OneVsRestClassifier(linear) if self.train.is_multilabel else linear,
        ).fit(self.train, self.train.y)


def encoder_baseline(
    encoder: SentenceEncoder, train: Dataset, like: Baseline
) -> dict[str, Baseline]:
    """By its name. Its decision is tuned if that of `like`, on the same rows, is."""
    baseline = EncoderBaseline(encoder, train, lambda _: encoder.n_bytes, like.scoring, like.folds)
    return {"the teacher with logistic regression": baseline}


def _vectors_of(encoder: SentenceEncoder, table: Table) -> np.ndarray:
    texts = table.X[[column.name for column in table.columns if column.is_free_text]]
    whole = ["\n".join(parts) for parts in texts.astype(object).fillna("").to_numpy().tolist()]
    driver = Driver(0)
    with driver.resources:
        return encoder.vectors_of(whole, driver).astype(np.float32)
