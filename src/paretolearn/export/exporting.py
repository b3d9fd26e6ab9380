"""Write a picked model as ONNX or C, once the result is known to answer as the model does."""

import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from paretolearn.data.table import listed
from paretolearn.export.checking import Agreement, agreement
from paretolearn.export.described import Described
from paretolearn.export.from_sklearn.describing import describe
from paretolearn.export.from_sklearn.foreign import foreign_name
from paretolearn.export.from_sklearn.thresholds import unwrapped
from paretolearn.export.probes import made_up_rows
from paretolearn.export.targets import catalogue
from paretolearn.export.targets.target import SIGNATURE, Inputs, Outputs
from paretolearn.program.program import Program
from paretolearn.program.readers import OneHot, Ordinal, Terms
from paretolearn.runtime.files import write_atomically

_UNCHECKED = "To write it all the same, use `check=False`."


@dataclass(frozen=True)
class Export:
    """What `export_model` wrote.

    Attributes
    ----------
    paths : tuple of Path
    array_bytes : int
        What the export's arrays take, apart from the names of the classes.
    stack_bytes : int or None
        For C, the most stack that a call takes.
    agreement : Agreement or None
        None if the export was not checked.
    notes : list of str
        What a caller must know of its inputs, and why it was not checked.
    """

    paths: tuple[Path, ...]
    array_bytes: int
    stack_bytes: int | None
    agreement: Agreement | None
    notes: list[str]


def export_model(model: Any, path: str | PathLike[str], *, check: Any = True) -> Export:
    """Write a fitted model, on its picked point and with its encoding, as ONNX or as C.

    A model on arrays takes rows of float32. A `TableClassifier` takes each of its
    `required_columns_` by itself: float32 for numbers, with NaN for a gap; float32 days since 1970
    for dates; and strings for categories, booleans and text, with ``""`` for a gap.

    ONNX gives ``label``, then ``probabilities``. C is C99 that allocates nothing. Its header
    declares ``NAME_predict`` and ``NAME_predict_proba``, where NAME is the file's.

    Parameters
    ----------
    model : fitted classifier
        A compact model or a code classifier of SVMs, linear models, trees, forests or boosting
        exports to both targets: alone, in a `TableClassifier`, or in a pipeline after a selector
        or a `StandardScaler`. Other classifiers and learners export to ONNX if skl2onnx converts
        them.
    path : str or Path
        Ends in ``.onnx``, which needs the ``onnx`` extra, or in ``.c``, which gets a ``.h`` too.
    check : bool or rows, default=True
        Run the export beside the model, if onnxruntime or a C compiler is there: on these rows,
        which are as `model.predict` takes them, or with True on made-up ones. If any row differs
        there is a warning, and if over 5% do, by more than rounding explains, an error.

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
    target, rendered = catalogue.render(described, path, {})
    for other in [*rendered.files][1:]:
        if other.is_file() and SIGNATURE.encode() not in other.read_bytes()[:80]:
            raise ValueError(
                f"{other} is no export, and would be overwritten. Choose another name."
            )
    notes, found = [*rendered.notes, *_notes_on_inputs(described.program)], None
    if check is not False and check is not None:
        if runner := target.missing_runner():
            notes.append(f"The export was not checked, since that needs {runner}.")
        else:
            rows = made_up_rows(described, unwrapped(model)) if check is True else check
            found = _checked(model, described, rows, partial(target.run, described, rendered))
    _write_all(rendered.files)
    return Export(tuple(rendered.files), rendered.array_bytes, rendered.stack_bytes, found, notes)


def formats_for(model: Any) -> list[str]:
    """The suffixes that `model` exports to, taking on trust that skl2onnx converts what it must."""
    try:
        return catalogue.suffixes_for(describe(model))
    except ValueError:
        return []


def _checked(
    model: Any, described: Described, rows: Any, run: Callable[[Inputs], Outputs]
) -> Agreement:
    found = agreement(model, described, rows, partial(_reporting_failure, run))
    cause = "An export rounds its inputs to float32, which keeps 7 digits."
    if foreign := foreign_name(described):
        cause += f" Or skl2onnx's {foreign} is at fault: try another learner."
    verdict = f"{found.n_differing:,} of {found.n_rows:,} rows differ: {found}. {cause}"
    if found.is_poor:
        raise ValueError(f"Nothing was written, since {verdict} {_UNCHECKED}")
    if found.n_differing:
        warnings.warn(verdict, stacklevel=3)
    return found


def _reporting_failure(run: Callable[[Inputs], Outputs], inputs: Inputs) -> Outputs:
    try:
        return run(inputs)
    except Exception as error:  # onnxruntime's errors have no narrower base
        reason = textwrap.shorten(getattr(error, "stderr", None) or str(error), 400)
        raise ValueError(
            f"Nothing was written, since the export did not run here: {reason} {_UNCHECKED}"
        ) from error


def _notes_on_inputs(program: Program) -> list[str]:
    notes = []
    if program.dates:
        notes.append(f"Pass the dates of {listed(program.dates)} as days since 1970-01-01, in UTC.")
    if named := [r for r in program.readers if isinstance(r, OneHot | Ordinal)]:
        notes.append(
            "A category must be spelled just as in training, with the same case and no outer "
            f"spaces: {named[0].column!r} knows {listed(named[0].values)}."
        )
    if any(isinstance(reader, Terms) for reader in program.readers):
        notes.append(
            "An export does not join a letter and a combining mark, such as e and U+0301, as the "
            "model does. Pass text in Unicode's usual form, NFC, and every character is read alike."
        )
    return notes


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
