"""A front in bytes on a table: what reading a column costs, and models that keep only their own."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from paretolearn.compact.classifier import CompactClassifier
from paretolearn.compact.stored import Network
from paretolearn.compact.text import TextTutor
from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.text.vocabulary import Repeats, is_middle
from paretolearn.model.points import Points
from paretolearn.pareto.front import Front
from paretolearn.program.tokens import VocabularySizes

_FILLER_BYTES = 4
_BURDEN_OF_A_LETTER = 0.03
# A word's beginning is as often right as a piece from its middle, and easier to read.
_BURDEN_OF_A_MIDDLE = 0.15


@dataclass(frozen=True, eq=False)
class CompactPoints(Points):
    """Each point reads its own few outputs of the encoder, unscaled, and pays for them.

    Attributes
    ----------
    sources : ndarray of shape (n_outputs,)
        The encoder's `sources_`.
    """

    search: CompactClassifier
    sources: np.ndarray

    reads_text: ClassVar[bool] = True

    @staticmethod
    def scaling(y: np.ndarray) -> None:
        """A compact model folds its scaling into its weights."""

    @classmethod
    def fitted(cls, search: Any, encoder: Encoder, X: Any, y: np.ndarray, **metadata: Any) -> Self:
        return cls(search._fit(X, y, **metadata, **_hooks(encoder)), encoder.sources_)

    @property
    def front(self) -> Front:
        masks = np.zeros((len(self.search.models_), self.sources[-1] + 1), dtype=bool)
        for mask, model in zip(masks, self.search.models_, strict=True):
            mask[self.sources[model.inputs]] = True
        return replace(self.search.front_, solutions=masks)

    def support(self, point: int) -> np.ndarray:
        return self.search.front_.solutions[point]

    def classifier(self, point: int) -> tuple[CompactClassifier, np.ndarray]:
        support = self.support(point)
        return _taking(self.search.pick(index=point), support), support

    def effects(self, point: int) -> np.ndarray | None:
        body = self.search.models_[point].body
        if not isinstance(body, Network):
            return None
        n_inputs = body.layers[0].weights.shape[0]
        typical = np.zeros((1, n_inputs))
        typical[0, body.far] = body.centres
        alone = sparse.eye_array(body.n_terms, n_inputs, k=n_inputs - body.n_terms, format="csr")
        beside = sparse.csr_array(np.ones((body.n_terms, 1))) @ sparse.csr_array(typical)
        gains = body.scores(alone + beside) - body.scores(typical)
        if not self.search.model_.multilabel:
            gains = np.hstack([-gains, gains]) if gains.shape[1] == 1 else gains
            gains -= gains.mean(axis=1, keepdims=True)
        return gains

    def trimmed(self, encoder: Encoder) -> tuple[Self, Encoder]:
        kept = self.search.front_.solutions.any(axis=0)
        kept[: len(kept) - encoder.n_terms_] = True
        encoder = encoder.only(kept)
        return type(self)(_taking(self.search, kept), encoder.sources_), encoder

    def refitted(self, encoder: Encoder, X: Any, y: np.ndarray, **metadata: Any) -> Self:
        return replace(self, search=copy(self.search)._refit(X, y, **metadata, **_hooks(encoder)))


def _taking(search: CompactClassifier, kept: np.ndarray) -> CompactClassifier:
    """A copy for rows of just the `kept` columns, among which are all that it reads."""
    search, positions = copy(search), np.cumsum(kept) - 1
    search.models_ = [replace(model, inputs=positions[model.inputs]) for model in search.models_]
    search.front_ = replace(search.front_, solutions=search.front_.solutions[:, kept])
    search.n_features_in_ = int(kept.sum())
    search._select(search.point_index_)
    return search


class InputBytes:
    """What it takes to get some of an encoder's outputs: gap fillers, categories and terms."""

    def __init__(self, encoder: Encoder) -> None:
        plain = [coding for coding in encoder.codings_ if coding.kind != "text"]
        texts = encoder.codings_[len(plain) :]
        self._of_outputs = np.array([n for coding in plain for n in _bytes_of_outputs(coding)], int)
        self._vocabularies = [VocabularySizes(coding.values) for coding in texts]
        self._starts = np.cumsum([len(self._of_outputs), *(coding.width for coding in texts)])[:-1]

    def __call__(self, read: np.ndarray) -> int:
        plain, *of_texts = np.split(read, np.searchsorted(read, self._starts))
        parts = zip(self._vocabularies, of_texts, self._starts, strict=True)
        of_terms = sum(n_bytes(terms - start) for n_bytes, terms, start in parts)
        return int(self._of_outputs[plain].sum() + of_terms)


def _bytes_of_outputs(coding: Coding) -> list[int]:
    spelled = [len(value.encode()) + 1 for value in coding.values]
    return [_FILLER_BYTES + n for n in (spelled if coding.kind == "one_hot" else [sum(spelled)])]


def _hooks(encoder: Encoder) -> dict[str, Any]:
    tutor = text_tutor(encoder) if encoder.n_terms_ else None
    return {"input_bytes": InputBytes(encoder), "tutor": tutor}


def text_tutor(encoder: Encoder) -> TextTutor:
    """The search sees no strings, so this tells it what follows from their spelling."""
    vocabularies = [coding.values for coding in encoder.codings_ if coding.kind == "text"]
    burdens = np.ones(len(encoder.sources_))
    burdens[-encoder.n_terms_ :] = [_burden_of(term) for terms in vocabularies for term in terms]
    return TextTutor(
        encoder.n_terms_, burdens=burdens, without_repeats=Repeats(*vocabularies).zeroed
    )


def _burden_of(term: str) -> float:
    return 1 + _BURDEN_OF_A_LETTER * len(term) + _BURDEN_OF_A_MIDDLE * is_middle(term)
