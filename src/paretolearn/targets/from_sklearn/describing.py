"""Turn a fitted model into a `Program`, or say why it has none."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from paretolearn.codes.base import BaseCodeClassifier
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.data.table import listed
from paretolearn.estimators import sklearn_trees
from paretolearn.estimators.estimator import EncodingEstimator
from paretolearn.estimators.points import Redecided
from paretolearn.estimators.selection import RawColumns, SelectedPoints
from paretolearn.estimators.table import TableEstimator
from paretolearn.estimators.table_inputs import markers_of, readers_of
from paretolearn.estimators.window import WindowEstimator
from paretolearn.evaluation.promises import logit_to_exceed
from paretolearn.evaluation.tuning import with_decision
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.program.ops import (
    Classes,
    Decision,
    Numbers,
    Rescale,
    Row,
    Select,
    Step,
    TwoClasses,
)
from paretolearn.program.program import Program
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.codes import code_steps
from paretolearn.targets.from_sklearn.foreign import Foreign, name_of
from paretolearn.targets.spellings import spellings_of

ThresholdClassifier = FixedThresholdClassifier | TunedThresholdClassifierCV


def describe(model: Any) -> Described:
    """One of our estimators, a pipeline, or a classifier on arrays."""
    if isinstance(model, SelectorMixin):
        raise ValueError(
            f"{type(model).__name__} chooses columns, and predicts nothing. Export it with its "
            "classifier: fit it inside a TableClassifier, or in a pipeline."
        )
    if not (hasattr(model, "__sklearn_tags__") and (is_classifier(model) or _is_compact(model))):
        raise ValueError(
            "Only a fitted classifier, or a compact model for another task, can be exported; got "
            f"{type(model).__name__}."
        )
    if (inner := unwrapped(model)) is not model and isinstance(inner, EncodingEstimator):
        described = describe(inner)
        return replace(described, program=with_threshold(described.program, model))
    check_is_fitted(inner)  # a threshold around a fitted model needs no fit of its own
    if isinstance(model, WindowEstimator):
        search, labels = model._selected[0], model.schema_.labels
        described = Described(
            search.model_.exported, np.array(labels) if labels else _names(search)
        )
    else:
        described = _of_table(model) if isinstance(model, TableEstimator) else _of_array(model)
    return replace(described, margin=getattr(_search_in(model), "_margin", None))


def _search_in(model: Any) -> Any:
    """The estimator that predicts from numbers, in any pipeline and wrappers."""
    if isinstance(model, Pipeline):
        return _search_in(model[-1])
    if isinstance(model, EncodingEstimator):
        return model._selected[0] if hasattr(model, "search_") else model._unfitted_search()
    inner = unwrapped(getattr(model, "best_estimator_", model))
    return model if inner is model else _search_in(inner)


def _is_compact(model: Any) -> bool:
    return isinstance(_search_in(model), CompactEstimator)


def _of_table(model: TableEstimator) -> Described:
    classifier, encoder = model._selected
    if isinstance(model._points, SelectedPoints) and model._has_programs:
        program = model._compact.model_
    elif isinstance(encoder, RawColumns):
        program = _of_raw_columns(model, classifier, encoder.columns_)
    else:
        scaling = Rescale(encoder.offset_, encoder.scale_)
        program = _of_classifier(classifier, scaling, missing=bool(np.isnan(encoder.fill_).any()))
        if program.takes_array:
            readers = readers_of(encoder.codings_, encoder.fill_, model.schema_, encoder.per_length)
            program = _after(program, [], tuple(readers))
    schema = model.schema_
    names = np.array(schema.labels) if schema.labels else _names(classifier)
    formats = {column.name: column.date_format for column in schema.columns if column.date_format}
    spellings = spellings_of(program, schema)
    return Described(program, names, tuple(schema.by_name), spellings, formats, (*schema.missing,))


def _of_raw_columns(model: TableEstimator, classifier: Any, columns: list[str]) -> Program:
    """The program of a classifier that took the DataFrame, which must hold only numbers."""
    if others := [name for name in columns if model.schema_.by_name[name].kind != "number"]:
        raise ValueError(
            f"{name_of(classifier)} cannot be exported, since it reads {listed(others)} from the "
            "DataFrame in a way of its own. Give the selector a classifier that takes numbers, and "
            "the table is encoded for it."
        )
    program = _of_classifier(classifier, _no_scaling(len(columns)), missing=True)
    return _after(program, [], (Numbers(tuple(columns), np.nan, markers_of(model.schema_)),))


def _compact_program(model: Any) -> Program | None:
    program = getattr(model, "model_", None)
    return program if isinstance(program, Program) else None


def _of_array(model: Any) -> Described:
    program = _compact_program(model)
    program = program or _of_classifier(model, _no_scaling(_n_features(model)), missing=True)
    numbered = (f"x{position}" for position in range(_n_features(model)))
    columns = getattr(unwrapped(model), "feature_names_in_", numbered)
    return Described(program, _names(model), tuple(columns))


def _of_classifier(model: Any, scaling: Rescale, *, missing: bool) -> Program:
    """The program that takes rows before their `scaling`, and with NaN among them if `missing`."""
    model, row = getattr(model, "best_estimator_", model), Row(len(scaling.scale))
    if (inner := unwrapped(model)) is not model:
        program = _of_classifier(inner, scaling, missing=missing)
        # skl2onnx converts that one wrapper, around what it knows.
        if not (
            isinstance(program.decision, Foreign) and type(model) is TunedThresholdClassifierCV
        ):
            return with_threshold(program, model)
    if isinstance(model, Redecided):
        program = _of_classifier(model.estimator, scaling, missing=missing)
        if not isinstance(program.decision, Foreign):
            raise ValueError(
                f"{name_of(model.estimator)} cannot be exported with a selector's thresholds. "
                "Give `scoring` to the classifier, and not to the selector."
            )
        reached = np.nextafter(model.decision.thresholds, np.inf)  # type: ignore[attr-defined]
        return replace(program, decision=replace(program.decision, thresholds=reached))
    if isinstance(model, Pipeline):
        return _of_pipeline(model, scaling, missing)
    if isinstance(model, MLkNN):
        raise ValueError(
            "ML-kNN cannot be exported: it predicts from its training rows, and skl2onnx does not "
            "convert it. Give the selector another classifier, such as `learner='logistic'`, which "
            "every format takes. Or, if no columns are to be selected, fit with `cost='bytes'`."
        )
    if compact := _compact_program(model):
        return compact if _is_idle(scaling) else _after(compact, [scaling], (row,))
    decision: Decision
    if isinstance(model, BaseCodeClassifier):
        steps = code_steps(model, scaling, missing=missing and get_tags(model).input_tags.allow_nan)
        decision = Classes(model._decoder.sharpness)
    else:
        unscaled = sklearn_trees.unscaled(model, scaling)
        steps = [scaling] if unscaled is None else []
        decision = Foreign(
            (model if unscaled is None else unscaled,), "decision", len(model.classes_)
        )
    return Program((row,), _useful(steps), decision, dtype="float64")


def _of_pipeline(pipeline: Pipeline, scaling: Rescale, missing: bool) -> Program:
    """Scaling is carried on to the classifier, which may fold it into its own numbers."""
    row = Row(len(scaling.scale))
    *transformers, classifier = _estimators_of(pipeline)
    steps: list[Step] = []
    for transformer, following in zip(transformers, [*transformers, classifier][1:], strict=True):
        if isinstance(transformer, SelectorMixin):
            mask = transformer.get_support()
            steps.append(Select(mask))
            scaling = Rescale(scaling.offset[mask], scaling.scale[mask])
        elif type(transformer) is StandardScaler:
            offset = scaling.offset + (
                transformer.mean_ * scaling.scale if transformer.with_mean else 0
            )
            scaling = Rescale(
                offset, scaling.scale * (transformer.scale_ if transformer.with_std else 1)
            )
        else:
            steps += [scaling, Foreign((transformer,), "transform", _n_features(following))]
            scaling = _no_scaling(_n_features(following))
    program = _of_classifier(classifier, scaling, missing=missing)
    return _after(program, steps, (row,)) if _useful(steps) else program


def _after(program: Program, steps: list[Step], readers: tuple[Any, ...]) -> Program:
    """A `program` on arrays, with other `readers` and some `steps` before its own."""
    if program.device:
        raise ValueError(
            "A model for a device is costed with all that it does, so no step can go before it. "
            "Fit and export the CompactClassifier alone, or in a TableClassifier."
        )
    select = getattr(program.readers[0], "select", None)
    steps = [*steps, *([select] if select else []), *program.steps]
    return replace(program, readers=readers, steps=_useful(steps), inputs=None)


def _estimators_of(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _n_features(model: Any) -> int:
    """A pipeline asks only its first step, which may be "passthrough"."""
    model = unwrapped(getattr(model, "best_estimator_", model))
    if isinstance(model, Pipeline):
        return _n_features(_estimators_of(model)[0])
    if not hasattr(model, "n_features_in_"):
        raise ValueError(
            f"{name_of(model)} cannot be exported, since it does not take rows of numbers. Leave "
            "the reading of named columns and of text to a TableClassifier."
        )
    return model.n_features_in_


def _names(classifier: Any) -> np.ndarray:
    classifier = classifier.estimator if isinstance(classifier, Redecided) else classifier
    if isinstance(classifier, Pipeline):
        return _names(classifier[-1])
    names = getattr(unwrapped(classifier), "classes_", np.zeros(0, int))
    return names if isinstance(names, np.ndarray) and names.ndim == 1 else np.arange(len(names))


def _no_scaling(width: int) -> Rescale:
    return Rescale(np.zeros(width), np.ones(width))


def _useful(steps: list[Step]) -> tuple[Step, ...]:
    return tuple(step for step in steps if not _is_idle(step))


def _is_idle(step: Step) -> bool:
    if isinstance(step, Rescale):
        return not step.offset.any() and bool((step.scale == 1).all())
    return isinstance(step, Select) and bool(step.mask.all())


def unwrapped(model: Any) -> Any:
    """The fitted model inside any thresholds and freezing."""
    while isinstance(model, ThresholdClassifier | FrozenEstimator):
        model = vars(model).get("estimator_", model.estimator)
    return model


def with_threshold(program: Program, model: Any) -> Program:
    """`program`, which is that of `unwrapped(model)`, deciding as `model` does."""
    if isinstance(model, FrozenEstimator):
        return with_threshold(program, model.estimator)
    if not isinstance(model, ThresholdClassifier):
        return program
    classes = [*unwrapped(model).classes_]
    is_ours = isinstance(program.decision, Classes | TwoClasses)
    if not is_ours or len(classes) != 2 or model.response_method == "decision_function":
        raise ValueError(
            f"{type(model).__name__} can be exported only with a threshold on the probability of "
            "one of two classes, around a compact model or a code classifier."
        )
    if isinstance(model, FixedThresholdClassifier):
        threshold, positive = 0.5 if model.threshold == "auto" else model.threshold, model.pos_label
    else:
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    edge = logit_to_exceed(threshold) * (-1 if positive == classes[0] else 1)
    if isinstance(program.decision, TwoClasses):
        return with_decision(program, TwoClasses(threshold=edge))
    return with_decision(program, Classes(offsets=np.array([edge, 0], np.float32)))
