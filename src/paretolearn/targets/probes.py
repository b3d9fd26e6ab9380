"""Made-up rows to check an export on, since a model keeps none of its training rows."""

from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter
from sklearn.utils import get_tags

from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import (
    Affine,
    Calendar,
    Centre,
    Clip,
    Conditions,
    Gaussian,
    Log,
    Normalise,
    Numbers,
    OneHot,
    Ordinal,
    Rescale,
    Scale,
    Scorecard,
    Select,
    Terms,
    Trees,
    dense,
)
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, values_of
from paretolearn.targets.described import Described
from paretolearn.targets.spellings import HARD_SPACES, WHITESPACE

N_ROWS = 200
_SHARE_MISSING = 0.05
_SHARE_UNTIDY = 0.25
_ZONES = (("", 0), ("Z", 0), ("+01", 60), ("-0800", -480), ("+05:30", 330))  # with their minutes
_UNSEEN = "unseen \N{GREEK SMALL LETTER OMEGA}"
# A column that spreads more may be one of whole numbers or days, which float32 holds exactly.
_SPREAD_OF_COUNTS = 2
_LARGEST_LOGARITHM = 30
_VALUES_AT_MOST = 2**21


def made_up_rows(described: Described, model: Any) -> np.ndarray | pd.DataFrame:
    """Near where the model's answer changes; in a table, with missing and unseen values too."""
    rng = np.random.default_rng(0)
    if isinstance(reader := described.program.readers[0], WindowReader):
        return _windows(reader, rng)
    described = replace(described, program=uncompiled(described.program))
    program, vectors = described.program, _vectors(described, rng)
    if program.takes_array:
        vectors = _rounded(vectors)
        if get_tags(model).input_tags.allow_nan:
            vectors[rng.random(vectors.shape) < _SHARE_MISSING] = np.nan
        return vectors
    encoder = model._selected[1]
    _move_half_to_the_training_rows(vectors, program, encoder, rng)
    rows = pd.DataFrame(_columns(program, _rounded(vectors), rng))
    if not hasattr(encoder, "codings_"):  # the classifier reads the cells, and may need them all
        return rows
    return _as_written(rows.mask(rng.random(rows.shape) < _SHARE_MISSING), described, rng)


def _as_written(rows: pd.DataFrame, described: Described, rng: np.random.Generator) -> pd.DataFrame:
    """With dates and categories in the spellings that the training rows can have had.

    A model remembers its date formats and markers. It keeps a category tidied, so each kind of
    whitespace that it would have removed is put back in some rows.
    """
    program, markers = described.program, [None, "", *described.missing]
    written = {}
    for column in program.dates:
        date_format = described.date_formats.get(column)
        written[column] = [_date_text(date, date_format, rng) for date in rows[column]]
    for reader in program.readers:
        if isinstance(reader, OneHot | Ordinal):
            written[reader.column] = [_untidied(word, rng) for word in rows[reader.column]]
    for column, cells in written.items():
        gaps = rng.choice(np.array(markers, object), N_ROWS)
        rows[column] = pd.Series(
            np.where(pd.isna(cells), gaps, np.array(cells, object)), dtype=object
        )
    return rows


def _date_text(date: pd.Timestamp, date_format: str | None, rng: np.random.Generator) -> str | None:
    if pd.isna(date):
        return None
    if date_format:
        return date.strftime(date_format)
    zone, minutes = _ZONES[rng.integers(len(_ZONES))]
    local = date + timedelta(minutes=minutes)
    return local.isoformat(str(rng.choice([*"T "]))) + zone


def _untidied(word: Any, rng: np.random.Generator) -> str | None:
    if pd.isna(word):
        return None
    if rng.random() > _SHARE_UNTIDY:
        return word
    before, after = rng.choice([*WHITESPACE], 2)
    return before + word.replace(" ", rng.choice([*HARD_SPACES])) + after


def _windows(reader: WindowReader, rng: np.random.Generator) -> np.ndarray:
    """Noise of many colours, sizes and levels, in the user's units. Some of it is clipped."""
    count = min(N_ROWS, _VALUES_AT_MOST // (len(reader.channels) * reader.length))
    noise = np.array(
        [
            lfilter([1], [1, -pole], rng.normal(size=reader.shape))
            for pole in rng.uniform(-1, 1, count)
        ]
    )
    sizes = 2 ** (
        rng.uniform(0, 13, (count, 1, 1)) + rng.normal(size=(count, len(reader.channels), 1))
    )
    integers = np.rint(sizes * (noise + rng.normal(size=sizes.shape)))
    offsets, scales = np.array([reader.offsets, reader.scales])[:, :, None]
    return (integers / scales + offsets).astype(np.float32)


def _move_half_to_the_training_rows(
    vectors: np.ndarray, program: Program, encoder: Any, rng: np.random.Generator
) -> None:
    """Where a missing value is filled, it is with one from their middle."""
    noise = rng.normal(size=vectors[::2].shape)
    if getattr(encoder, "scaling", None) and len(encoder.scale_) == program.width:
        means = np.where(np.isnan(encoder.fill_), encoder.offset_, encoder.fill_)
        vectors[::2] = means + encoder.scale_ * noise
    else:
        means = program.vectors(np.full((1, program.width), np.nan))
        vectors[::2] = np.where(np.isnan(means), vectors[::2], means + vectors.std(axis=0) * noise)


def _rounded(vectors: np.ndarray) -> np.ndarray:
    return np.where(vectors.std(axis=0) > _SPREAD_OF_COUNTS, vectors.round(), vectors)


def _columns(program: Program, vectors: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    starts = np.cumsum([0, *(reader.width for reader in program.readers)])
    for reader, start in zip(program.readers, starts, strict=False):
        if isinstance(reader, Numbers):
            columns |= dict(zip(reader.columns, vectors.T[start:], strict=False))
        elif isinstance(reader, Terms):
            columns[reader.column] = _texts(reader.terms, rng)
        elif isinstance(reader, OneHot | Ordinal):
            columns[reader.column] = rng.choice([*reader.values * 3, _UNSEEN], N_ROWS)
    for reader in (reader for reader in program.readers if isinstance(reader, Calendar)):
        days = columns.setdefault(reader.column, rng.integers(18_000, 21_000, N_ROWS))
        if "hour" in reader.parts and (days % 1 == 0).all():
            columns[reader.column] = days + rng.integers(24, size=N_ROWS) / 24
    for column in program.dates:
        columns[column] = (columns[column].clip(-1e5, 1e5) * 864e5).round().astype("datetime64[ms]")
    return columns


def _texts(terms: tuple[str, ...], rng: np.random.Generator) -> list[str]:
    pieces = np.array([*terms, *(term.upper() for term in terms[::5]), _UNSEEN, "?!", ", "])
    return ["".join(rng.choice(pieces, length)) for length in rng.integers(0, 12, N_ROWS)]


def _vectors(described: Described, rng: np.random.Generator) -> np.ndarray:
    """Draw inputs for the first step that mixes its entries, and undo the steps before it."""
    simple = (Select, Rescale, Clip, Log, Centre, Scale, Normalise)
    before = [*takewhile(lambda step: isinstance(step, simple), described.steps)]
    widths = [described.first_width]
    widths += [step.width for step in before if isinstance(step, Select)]
    rest = (*described.steps, described.program.decision)[len(before) :]
    vectors = _inputs_of(rest[0], rng.normal(size=(N_ROWS, widths[-1])), rng)
    if isinstance(rest[0], Affine):
        vectors += _origin([*takewhile(lambda step: isinstance(step, Affine), rest)], before)
    for step in reversed(before):
        match step:
            case Select(mask):
                vectors, selected = rng.normal(size=(N_ROWS, len(mask))), vectors
                vectors[:, mask] = selected
            case Rescale(offset, scale):
                vectors = vectors * scale + offset
            case Log(positions, shifts):
                logarithms = vectors[:, positions].clip(max=_LARGEST_LOGARITHM)
                vectors[:, positions] = np.exp(logarithms) - shifts
            case Centre(positions, centres):
                vectors[:, positions] += centres
            case Scale():
                vectors /= step.factors
    return vectors


def _origin(layers: list[Any], before: list[Any]) -> np.ndarray:
    """The input that cancels the bias, in the entries whose centres the bias may hold.

    That is all of them in a linear model, and otherwise what a `Centre` in float32 leaves over.
    """
    origin = np.zeros(layers[0].weights.shape[0])
    centred = [step.positions for step in before if isinstance(step, Centre)]
    if isinstance(layers[0].weights, Quantised) and not centred:
        return origin
    positions = centred[0] if centred else np.arange(len(origin))
    weights, bias = dense(values_of(layers[0].weights))[positions], layers[0](origin[None])
    for layer in layers[1:] if centred else ():
        weights, bias = weights @ values_of(layer.weights), layer(bias)
    # Nothing moves for a bias that the usual noise outweighs.
    if np.abs(bias).max() > 100:
        origin[positions] = np.linalg.lstsq(weights.T, -bias[0], rcond=None)[0]
    return origin


def _inputs_of(step: Any, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    match step:
        case Affine(weights):
            matrix = sparse.csr_array(values_of(weights))
            reach = np.sqrt((matrix**2).mean(axis=1) * matrix.shape[0])
            return 2 * noise / np.maximum(reach, reach.max() / 1e6 or 1)
        case Gaussian(products, gamma):
            centres = sparse.csr_array(products.weights.T)[rng.integers(step.width, size=N_ROWS)]  # type: ignore[union-attr]
            return centres.toarray() / (2 * gamma) + noise / np.sqrt(4 * gamma * noise.shape[1])
        case Scorecard():
            return _inputs_of(step.as_tests[0], noise, rng)
        case Trees() | Conditions():
            is_finite = np.abs(step.thresholds) < np.finfo(np.float32).max
            for column in np.unique(step.inputs[is_finite]):
                thresholds = step.thresholds[is_finite & (step.inputs == column)].astype(float)
                spread = thresholds.std() or abs(thresholds[0]) / 10 or 1
                noise[:, column] = rng.choice(thresholds, N_ROWS) + spread * noise[:, column] / 2
    return noise
