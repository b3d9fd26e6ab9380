"""Write a picked model in another language, after checking that it answers as the model does."""

import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from paretolearn.data.table import listed
from paretolearn.runtime.files import write_atomically
from paretolearn.runtime.numerics import float_defaults
from paretolearn.targets import catalogue
from paretolearn.targets.checking import Agreement, Reference, checked_stream, reference_of
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.describing import describe, unwrapped
from paretolearn.targets.from_sklearn.foreign import foreign_name
from paretolearn.targets.probes import made_up_rows
from paretolearn.targets.target import SIGNATURE, Inputs, Outputs, Rendered, Target

_UNCHECKED = "To write it anyway, use `check=False`."


@dataclass(frozen=True)
class Export:
    """What `export_model` wrote.

    Attributes
    ----------
    paths : tuple of Path
    array_bytes : int
        The bytes of the export's arrays, without the names of the classes.
    stack_bytes : int or None
        For C, the maximum bytes of stack that a call uses.
    agreement : Agreement or None
        None if the export was not checked.
    notes : list of str
        How to pass the inputs and, if the export was not checked, why not.
    """

    paths: tuple[Path, ...]
    array_bytes: int
    stack_bytes: int | None
    agreement: Agreement | None
    notes: list[str]


@float_defaults
def export_model(
    model: Any,
    path: str | PathLike[str],
    *,
    check: Any = True,
    dialect: str | None = None,
    table: str | None = None,
    dtype: str | None = None,
) -> Export:
    """Write a fitted model, on its picked point and with its encoding, in another language.

    A model on arrays takes rows of numbers. A `TableClassifier` takes each of its
    `required_columns_` by itself. In ONNX and C those are float32 for numbers, with NaN for a
    missing value; float32 days since 1970 for dates; and strings for categories, booleans and
    text, with ``""`` for a missing value.

    ONNX gives ``label``, then ``probabilities``. C is C99 that allocates nothing. Its header
    declares ``NAME_predict`` and ``NAME_predict_proba``, where NAME is the file's. JavaScript is a
    module with ``predict(row)`` and ``predictProba(row)``. SQL is one ``SELECT``, which adds
    ``prediction`` and ``probability_CLASS`` to a table's columns.

    Parameters
    ----------
    model : fitted classifier
        A compact model, or a code classifier of scikit-learn's SVMs, linear models, trees, forests
        or histogram boosting: alone, in a `TableClassifier`, or in a pipeline after a selector or
        a `StandardScaler`. SQL takes no text. Other classifiers and learners export to ONNX if
        skl2onnx converts them.
    path : str or Path
        Ends in ``.onnx``, which needs the ``onnx`` extra; in ``.c``, which gets a ``.h`` too; in
        ``.cmake``, for those two as a CMake library; or in ``.js`` or ``.sql``. For a model with a
        `device` it ends in ``.c``, ``.cmake``, or ``.zip`` for Arduino and PlatformIO.
    check : bool or rows, default=True
        Run the export beside the model, if the tool for that is there: on these rows, which are
        as `model.predict` takes them, or with True on made-up ones. If any row differs there is a
        warning, and if over 5% do, by more than rounding explains, an error.
    dialect : {"sqlite", "duckdb", "postgres"}, default="sqlite"
        For SQL, the database.
    table : str, default="input"
        For SQL, the table or view to read. Write ``schema.table`` for one in a schema.
    dtype : {"float32", "float64"}, default="float32"
        For ONNX and C, the type of the numbers and dates that are passed.

    Returns
    -------
    Export
        With the written `paths`, the `array_bytes` that the numbers take, C's `stack_bytes`, the
        check's `agreement` (or None), and `notes` on the inputs.

    Raises
    ------
    ValueError
        If the model cannot be exported. No file is written or changed.
    ImportError
        If the ``onnx`` extra is needed and missing.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> from paretolearn import CodeClassifier
    >>> model = CodeClassifier().fit(*load_iris(return_X_y=True))
    >>> with TemporaryDirectory() as folder:
    ...     [path.name for path in export_model(model, f"{folder}/iris.c").paths]
    ['iris.c', 'iris.h']
    """
    path = Path(path)
    catalogue.targets_for(path)
    described = describe(model)
    given = {"dialect": dialect, "table": table, "dtype": dtype}
    options = {name: value for name, value in given.items() if value is not None}
    target, rendered = catalogue.render(described, path, options)
    for other in [*rendered.files][1:]:
        if other.is_file() and SIGNATURE.encode() not in other.read_bytes()[:80]:
            raise ValueError(
                f"{other} is not an export, and would be overwritten. Choose another name."
            )
    notes, found = [*rendered.notes, *_notes_on_inputs(unwrapped(model))], None
    notes += [described.margin.sentence] if described.margin else []
    if check is not False and check is not None:
        if runner := target.missing_runner():
            notes.append(f"The export was not checked, since that needs {runner}.")
        else:
            rows = made_up_rows(described, unwrapped(model)) if check is True else check
            reference = reference_of(model, described, rows)
            found = _checked(described, reference, target, rendered)
            notes += checked_stream(described, target, rendered, reference.inputs.numbers)
            notes += target.measure(described, rendered, reference.inputs)
    _write_all(rendered.files)
    return Export(tuple(rendered.files), rendered.array_bytes, rendered.stack_bytes, found, notes)


def formats_for(model: Any) -> list[str]:
    """The suffixes that `model` exports to, taking on trust that skl2onnx converts what it must."""
    try:
        return catalogue.suffixes_for(describe(model))
    except ValueError:
        return []


def _checked(
    described: Described, reference: Reference, target: Target, rendered: Rendered
) -> Agreement:
    found = reference.agreement(_outputs(target, described, rendered, reference.inputs))
    if not found.n_differing:
        return found
    verdict = f"{found.n_differing:,} of {found.n_rows:,} rows differ: {found}."
    verdict = " ".join([verdict, *_causes(described, reference, target, rendered, found)])
    if found.is_poor:
        raise ValueError(f"Nothing was written, since {verdict} {_UNCHECKED}")
    warnings.warn(verdict, stacklevel=4)
    return found


def _outputs(target: Target, described: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
    try:
        return target.run(described, rendered, inputs)
    except Exception as error:  # the errors of onnxruntime and of databases have no narrower base
        reason = textwrap.shorten(getattr(error, "stderr", None) or str(error), 400)
        raise ValueError(
            f"Nothing was written, since the export did not run here: {reason} {_UNCHECKED}"
        ) from error


def _causes(
    described: Described, reference: Reference, target: Target, rendered: Rendered, found: Agreement
) -> Iterator[str]:
    """The causes of a difference. Each is confirmed by a run without it, where fewer differ."""

    def n_differing(target: Target, rendered: Rendered, inputs: Inputs) -> int:
        return reference.agreement(_outputs(target, described, rendered, inputs)).n_differing

    inputs = reference.inputs
    if getattr(target, "dtype", None) == "float32":
        wider = catalogue.render(described, next(iter(rendered.files)), {"dtype": "float64"})
        if (n_left := n_differing(*wider, inputs)) < found.n_differing:
            yield (
                f"float32 keeps 7 digits{_of_the_coarsest(described, inputs.numbers)}. With "
                f"`dtype='float64'` the export takes doubles, and {n_left or 'none'} differ."
            )
    is_respelled = inputs.strings != reference.strings_as_read
    as_read = Inputs(inputs.numbers, reference.strings_as_read)
    if is_respelled.any() and n_differing(target, rendered, as_read) < found.n_differing:
        pairs = zip(inputs.strings[is_respelled], as_read.strings[is_respelled], strict=True)
        given, read = max(pairs, key=lambda pair: pair[0].strip().lower() != pair[1].lower())
        yield (
            f"The model forgives more spellings than {target.name} does, and reads {given[:60]!r} "
            f"as {read[:60]!r}. Pass each value as it was written in training."
        )
    if foreign := foreign_name(described):
        yield f"skl2onnx's {foreign} computes in float32, and may be at fault: try another learner."


def _of_the_coarsest(described: Described, numbers: np.ndarray) -> str:
    """A phrase that names the column whose values float32 rounds most, relative to their range."""
    names = described.program.number_columns or described.columns
    if numbers.ndim != 2 or numbers.shape[1] != len(names):
        return ""
    with np.errstate(all="ignore"):
        lost = np.fmax.reduce(np.abs(numbers - numbers.astype(np.float32)))
        shares = np.nan_to_num(lost / (np.fmax.reduce(numbers) - np.fmin.reduce(numbers)))
    return f", too few for column {names[shares.argmax()]!r}" if shares.max() > 1e-6 else ""


def _notes_on_inputs(model: Any) -> list[str]:
    read = [model.schema_.by_name[name] for name in getattr(model, "required_columns_", ())]
    timed = [column.name for column in read if column.unit == "seconds"]
    return [f"Pass the durations or times of {listed(timed)} in seconds."] if timed else []


def _write_all(files: dict[Path, bytes]) -> None:
    """All of `files`, or none: a header must not be left beside another model's source."""
    earlier: dict[Path, bytes | None] = {}
    try:
        for path, content in files.items():
            before = path.read_bytes() if path.is_file() else None
            write_atomically(path, content)
            earlier[path] = before
    except BaseException:
        for path, before in earlier.items():
            if before is None:
                path.unlink()
            else:
                write_atomically(path, before)
        raise
