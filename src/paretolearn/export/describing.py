"""Turn a fitted model into a `Program`, or say why it has none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from paretolearn.codes.base import BaseCodeClassifier
from paretolearn.compact.stored import CompactModel, Network, Tree
from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.kinds.numerals import numeric_markers
from paretolearn.data.kinds.spelling import MISSING_MARKS
from paretolearn.data.table import listed
from paretolearn.export import program as p
from paretolearn.export import trees
from paretolearn.export.codes import code_steps
from paretolearn.model.inputs import RawColumns
from paretolearn.model.table import TableClassifier
from paretolearn.model.thresholds import Thresholded
from paretolearn.multilabel.mlknn import MLkNN


def describe(model: Any) -> p.Program:
    """The program of a `TableClassifier`, a pipeline, or a classifier on arrays."""
    if isinstance(model, SelectorMixin):
        raise ValueError(
            f"{type(model).__name__} chooses columns, and predicts nothing. Export it with its "
            "classifier: fit it inside a TableClassifier, or in a pipeline."
        )
    if not (hasattr(model, "__sklearn_tags__") and is_classifier(model)):
        raise ValueError(f"Only a fitted classifier can be exported; got {type(model).__name__}.")
    check_is_fitted(model)
    program = _of_table(model) if isinstance(model, TableClassifier) else _of_array(model)
    if not program.takes_array and model.schema_.labels:
        program = replace(program, names=np.array(model.schema_.labels))
    return replace(program, steps=tuple(step for step in program.steps if not _is_idle(step)))


def _of_table(model: TableClassifier) -> p.Program:
    classifier, encoder = model._selected
    if isinstance(encoder, RawColumns):
        return _of_raw_columns(model, classifier, encoder.columns_)
    scaling = p.Rescale(encoder.offset_, encoder.scale_)
    program = _of_classifier(classifier, scaling, gaps=bool(np.isnan(encoder.fill_).any()))
    return replace(
        program,
        readers=tuple(_readers(encoder, model.schema_)),
        dates=tuple(coding.column for coding in encoder.codings_ if coding.kind == "date"),
    )


def _of_raw_columns(model: TableClassifier, classifier: Any, columns: list[str]) -> p.Program:
    """A classifier that took the DataFrame is served if that holds only numbers."""
    if others := [name for name in columns if model.schema_.by_name[name].kind != "number"]:
        raise ValueError(
            f"{p.name_of(classifier)} cannot be exported, since it reads {listed(others)} from the "
            "DataFrame in a way of its own. Give the selector a classifier that takes numbers, and "
            "the table is encoded for it."
        )
    reader = p.Numbers(tuple(columns), np.full(len(columns), np.nan), _markers(model.schema_))
    program = _of_classifier(classifier, _no_scaling(len(columns)), gaps=True)
    return replace(program, readers=(reader,))


def _of_array(model: Any) -> p.Program:
    return _of_classifier(model, _no_scaling(model.n_features_in_), gaps=True)


def _of_classifier(model: Any, scaling: p.Rescale, *, gaps: bool) -> p.Program:
    """The program that takes rows before their `scaling`, and with NaN among them if `gaps`."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Thresholded):
        program = _of_classifier(model.estimator, scaling, gaps=gaps)
        if not isinstance(program.decision, p.Foreign):
            raise ValueError(
                f"{p.name_of(model.estimator)} cannot be exported with a selector's thresholds. "
                "Give `scoring` to the classifier, and not to the selector."
            )
        return replace(program, decision=replace(program.decision, thresholds=model.thresholds))
    if isinstance(model, Pipeline):
        return _of_pipeline(model, scaling, gaps)
    if isinstance(model, MLkNN):
        raise ValueError(
            "ML-kNN cannot be exported: it predicts from its training rows, and skl2onnx does not "
            "convert it. Fit with `cost='bytes'` (CompactClassifier), which exports to ONNX and C, "
            "or for ONNX give the selector another classifier, such as `learner='logistic'`."
        )
    decision: p.Decision
    dtype: type = np.float64
    names = model.classes_
    if isinstance(compact := getattr(model, "model_", None), CompactModel):
        steps, dtype = [scaling, *_compact_steps(compact, len(scaling.scale))], np.float32
        decision = p.TwoClasses() if len(names) == 2 else p.Classes()
        if compact.multilabel:
            decision = p.Labels(compact.thresholds)
    elif isinstance(model, BaseCodeClassifier):
        steps = code_steps(model, scaling, gaps=gaps and get_tags(model).input_tags.allow_nan)
        decision = p.Classes(model._decoder.sharpness)
    else:
        unscaled = trees.unscaled(model, scaling)
        steps = [scaling] if unscaled is None else []
        decision = p.Foreign((model if unscaled is None else unscaled,), "decision", len(names))
    is_flat = isinstance(names, np.ndarray) and names.ndim == 1
    row = p.Row(len(scaling.scale))
    return p.Program(
        (row,), tuple(steps), decision, names if is_flat else np.arange(len(names)), dtype
    )


def _of_pipeline(pipeline: Pipeline, scaling: p.Rescale, gaps: bool) -> p.Program:
    """Scaling is carried on to the classifier, which may fold it into its own numbers."""
    row = p.Row(len(scaling.scale))
    *transformers, classifier = (s for _, s in pipeline.steps if s not in (None, "passthrough"))
    steps: list[p.Step] = []
    for transformer, following in zip(transformers, [*transformers, classifier][1:], strict=True):
        if isinstance(transformer, SelectorMixin):
            mask = transformer.get_support()
            steps.append(p.Select(mask))
            scaling = p.Rescale(scaling.offset[mask], scaling.scale[mask])
        elif type(transformer) is StandardScaler:
            offset = scaling.offset + (
                transformer.mean_ * scaling.scale if transformer.with_mean else 0
            )
            scaling = p.Rescale(
                offset, scaling.scale * (transformer.scale_ if transformer.with_std else 1)
            )
        else:
            steps += [scaling, p.Foreign((transformer,), "transform", following.n_features_in_)]
            scaling = _no_scaling(following.n_features_in_)
    program = _of_classifier(classifier, scaling, gaps=gaps)
    return replace(program, readers=(row,), steps=(*steps, *program.steps))


def _compact_steps(model: CompactModel, n_features: int) -> Iterator[p.Step]:
    yield p.Select(np.isin(np.arange(n_features), model.inputs))
    match model.body:
        case Tree(inputs, thresholds, children, leaves):
            first = np.zeros(1, dtype=int)
            yield p.Trees(first, first, inputs, thresholds, children, leaves)
        case Network(far, centres, exponents, n_terms, layers):
            if len(far):
                yield p.Centre(far, centres)
            if exponents is not None:
                yield p.Magnify(exponents)
            if n_terms:
                yield p.Normalise(n_terms)
            for layer in layers:
                yield p.Affine(layer.weights, layer.bias)
                if layer.relu:
                    yield p.Apply("relu")


def _readers(encoder: Encoder, schema: Schema) -> Iterator[p.Reader]:
    """Neighbouring columns of numbers share a reader."""
    fills = np.split(encoder.fill_, np.cumsum([coding.width for coding in encoder.codings_])[:-1])
    pairs = zip(encoder.codings_, fills, strict=True)
    for are_numbers, run in groupby(pairs, lambda pair: pair[0].kind in ("number", "date")):
        if are_numbers:
            codings, parts = zip(*run, strict=True)
            yield p.Numbers(
                tuple(c.column for c in codings), np.concatenate(parts), _markers(schema)
            )
        else:
            yield from (_string_reader(coding, fill, encoder, schema) for coding, fill in run)


def _markers(schema: Schema) -> tuple[float, ...]:
    return tuple(n for n in numeric_markers(schema.missing).tolist() if not np.isnan(n))


def _string_reader(coding: Coding, fill: np.ndarray, encoder: Encoder, schema: Schema) -> p.Reader:
    if coding.kind == "text":
        return p.Terms(coding.column, coding.values, encoder.per_length, tuple(schema.missing))
    if coding.kind == "one_hot":
        known = schema.by_name[coding.column].categories
        gaps = tuple(
            word for word in (*MISSING_MARKS, *schema.missing) if not word or word not in known
        )
        return p.OneHot(coding.column, coding.values, fill, gaps)
    numbers, values = zip(*sorted(zip(coding.numbers, coding.values, strict=True)), strict=True)
    are_positions = numbers == tuple(range(len(numbers)))
    return p.Ordinal(
        coding.column, values, None if are_positions else np.array(numbers), fill.item()
    )


def _no_scaling(width: int) -> p.Rescale:
    return p.Rescale(np.zeros(width), np.ones(width))


def _is_idle(step: p.Step) -> bool:
    if isinstance(step, p.Rescale):
        return not step.offset.any() and bool((step.scale == 1).all())
    return isinstance(step, p.Select) and bool(step.mask.all())
