"""Made-up rows to check an export on, since a model keeps none of its training rows."""

from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from paretolearn.data.encoding.encoder import Encoder
from paretolearn.export.described import Described
from paretolearn.program.quantised import Quantised
from paretolearn.program.readers import Numbers, Row, Terms
from paretolearn.program.rules import Trees
from paretolearn.program.steps import (
    Affine,
    Centre,
    Gaussian,
    Normalise,
    Rescale,
    Scale,
    Select,
)

N_ROWS = 200
_SHARE_OF_GAPS = 0.05
_UNSEEN = "unseen \N{GREEK SMALL LETTER OMEGA}"


def made_up_rows(described: Described, model: Any) -> np.ndarray | pd.DataFrame:
    """Near where the model's answer changes; in a table, with gaps and unseen values too."""
    rng = np.random.default_rng(0)
    program, vectors = described.program, _vectors(described, rng)
    if program.takes_array:
        if get_tags(model).input_tags.allow_nan:
            vectors[rng.random(vectors.shape) < _SHARE_OF_GAPS] = np.nan
        return vectors.astype(np.float32)
    if isinstance(encoder := model._selected[1], Encoder) and len(encoder.fill_) == program.width:
        spreads = encoder.scale_ if encoder.scaling else vectors.std(axis=0)
        means = np.where(np.isnan(encoder.fill_), encoder.offset_, encoder.fill_)
        vectors[::2] = means + spreads * rng.normal(size=vectors[::2].shape)
    columns: dict[str, Any] = {}
    starts = np.cumsum([0, *(reader.width for reader in program.readers)])
    for reader, start in zip(program.readers, starts, strict=False):
        if isinstance(reader, Numbers):
            for column, values in zip(reader.columns, vectors.T[start:], strict=False):
                columns[column] = _numbers(values, is_date=column in program.dates)
        elif isinstance(reader, Terms):
            columns[reader.column] = _texts(reader.terms, rng)
        elif not isinstance(reader, Row):
            columns[reader.column] = rng.choice([*reader.values * 3, _UNSEEN], N_ROWS)
    rows = pd.DataFrame(columns)
    if not isinstance(encoder, Encoder):  # the classifier may take no gaps
        return rows
    return rows.mask(rng.random(rows.shape) < _SHARE_OF_GAPS)


def _numbers(values: np.ndarray, *, is_date: bool) -> np.ndarray:
    if is_date:
        return values.clip(-1e5, 1e5).round().astype("datetime64[D]").astype("datetime64[ms]")
    return values.astype(np.float32).astype(float)


def _texts(terms: tuple[str, ...], rng: np.random.Generator) -> list[str]:
    pieces = np.array([*terms, *(term.upper() for term in terms[::5]), _UNSEEN, "?!", ", "])
    return ["".join(rng.choice(pieces, length)) for length in rng.integers(0, 12, N_ROWS)]


def _vectors(described: Described, rng: np.random.Generator) -> np.ndarray:
    """Draw inputs for the first step that mixes its entries, and undo the steps before it."""
    simple = (Select, Rescale, Centre, Scale, Normalise)
    before = [*takewhile(lambda step: isinstance(step, simple), described.steps)]
    widths = [described.first_width]
    widths += [step.width for step in before if isinstance(step, Select)]
    mixer = (*described.steps, described.program.decision)[len(before)]
    vectors = _inputs_of(mixer, rng.normal(size=(N_ROWS, widths[-1])), rng)
    for step in reversed(before):
        match step:
            case Select(mask):
                vectors, selected = rng.normal(size=(N_ROWS, len(mask))), vectors
                vectors[:, mask] = selected
            case Rescale(offset, scale):
                vectors = vectors * scale + offset
            case Centre(positions, centres):
                vectors[:, positions] += centres
            case Scale(exponents):
                vectors /= 2**exponents.values
    return vectors


def _inputs_of(step: Any, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    match step:
        case Affine(weights):
            matrix = sparse.csr_array(weights.values if isinstance(weights, Quantised) else weights)
            reach = np.sqrt((matrix**2).mean(axis=1) * matrix.shape[0])
            return 2 * noise / np.maximum(reach, reach.max() / 1e6 or 1)
        case Gaussian(products, gamma):
            centres = sparse.csr_array(products.weights.T)[rng.integers(step.width, size=N_ROWS)]  # type: ignore[union-attr]
            return centres.toarray() / (2 * gamma) + noise / np.sqrt(4 * gamma * noise.shape[1])
        case Trees():
            is_finite = np.abs(step.thresholds) < np.finfo(np.float32).max
            for column in np.unique(step.inputs[is_finite]):
                thresholds = step.thresholds[is_finite & (step.inputs == column)].astype(float)
                spread = thresholds.std() or abs(thresholds[0]) / 10 or 1
                noise[:, column] = rng.choice(thresholds, N_ROWS) + spread * noise[:, column] / 2
    return noise
