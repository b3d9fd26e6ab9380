"""What a model does with one row: read it into a vector, take some steps, and decide.

This is all that a target knows of a model. Each step turns a vector ``x`` into another, and those
that change its length have a `width`.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from paretolearn.compact.packing import Packed
from paretolearn.program.quantised import bits_for


@dataclass(frozen=True, eq=False)
class Row:
    """The whole input of a model on arrays."""

    width: int


@dataclass(frozen=True, eq=False)
class Numbers:
    """Columns as they are, but that NaN and each of `gaps` become the column's `fill`."""

    columns: tuple[str, ...]
    fill: np.ndarray
    gaps: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True, eq=False)
class OneHot:
    """1 for the one of `values` that the cell is. Each of `gaps` gives `fill` instead."""

    column: str
    values: tuple[str, ...]
    fill: np.ndarray
    gaps: tuple[str, ...] = ("",)

    @property
    def width(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Ordinal:
    """The cell's position among `values`, or that entry of `numbers`; `fill` if it is not there."""

    column: str
    values: tuple[str, ...]
    numbers: np.ndarray | None
    fill: float
    width = 1


@dataclass(frozen=True, eq=False)
class Terms:
    """1 for each term that the text has, as `data.tokens` defines that. `gaps` are empty texts.

    With `per_length`, the 1 is divided by the square root of the normalised text's length.
    """

    column: str
    terms: tuple[str, ...]
    per_length: bool = False
    gaps: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.terms)


Reader = Row | Numbers | OneHot | Ordinal | Terms


@dataclass(frozen=True, eq=False)
class Select:
    """``x[mask]``."""

    mask: np.ndarray

    @property
    def width(self) -> int:
        return int(self.mask.sum())

    @property
    def positions(self) -> np.ndarray | None:
        """None if the mask, at a bit for each entry, is the shorter way to say it."""
        positions = narrowed(np.flatnonzero(self.mask))
        return positions if positions.nbytes <= -(-len(self.mask) // 8) else None


@dataclass(frozen=True, eq=False)
class Rescale:
    """``(x - offset) / scale``."""

    offset: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True, eq=False)
class Centre:
    """``x[positions] -= centres``."""

    positions: np.ndarray
    centres: np.ndarray


@dataclass(frozen=True, eq=False)
class Magnify:
    """``x * 2 ** exponents``."""

    exponents: Packed


@dataclass(frozen=True, eq=False)
class Normalise:
    """Divide the `last` entries by their Euclidean norm, unless it is 0."""

    last: int


@dataclass(frozen=True, eq=False)
class Affine:
    """``x @ weights + bias``."""

    weights: Packed | np.ndarray | sparse.csr_array
    bias: Packed | np.ndarray | None

    @property
    def width(self) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True, eq=False)
class Gaussian:
    """``exp(products(x) - gamma * |x|^2)``: an RBF kernel, with its square multiplied out."""

    products: Affine
    gamma: float

    @property
    def width(self) -> int:
        return self.products.width


@dataclass(frozen=True, eq=False)
class Apply:
    """A function of each entry.

    "vote" is 1 above 0 and otherwise -1, and "power" is ``x ** constants[0]``. "log_odds" is
    ``log((x + constants[0]) / (constants[1] - x + constants[0]))``.
    """

    function: Literal["relu", "tanh", "vote", "power", "log_odds"]
    constants: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Losses:
    """``log(1 + exp(-x))``, followed by ``log(1 + exp(x))``."""

    width: int


@dataclass(frozen=True, eq=False)
class Trees:
    """Sums of the leaves that ``x``, rounded to float32, reaches.

    Nodes are numbered through all trees: first the splits, and then the leaves. From split i a row
    goes to ``children[i, int(x[inputs[i]] > thresholds[i])]``.

    Attributes
    ----------
    roots, owners : ndarray of shape (n_trees,)
        Where each tree starts, and which sum it adds to. The sums follow each other in the result.
    inputs, thresholds : ndarray of shape (n_splits,)
    children : ndarray of shape (n_splits, 2)
    leaves : Packed or ndarray of shape (n_leaves, n_values)
    gaps_go_high : ndarray of shape (n_splits,), or None
        Where NaN takes the second child. By default it never does.
    """

    roots: np.ndarray
    owners: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    leaves: Packed | np.ndarray
    gaps_go_high: np.ndarray | None = None

    @property
    def width(self) -> int:
        return (int(self.owners.max()) + 1) * self.leaves.shape[1]


@dataclass(frozen=True, eq=False)
class Foreign:
    """What only scikit-learn can describe, and so only skl2onnx can print.

    Attributes
    ----------
    estimators : tuple
        Fitted, and each given all of ``x``.
    gives : {"transform", "margins", "decision"}
        One transformer's result, a margin from each binary learner, or one classifier's answer.
    width : int
    thresholds : ndarray of shape (n_labels,), or None
        The chance from which each label is predicted, if the classifier does not decide that.
    """

    estimators: tuple[Any, ...]
    gives: Literal["transform", "margins", "decision"]
    width: int
    thresholds: np.ndarray | None = None


Step = (
    Select | Rescale | Centre | Magnify | Normalise | Affine | Gaussian | Apply | Losses | Trees
) | Foreign


@dataclass(frozen=True, eq=False)
class Classes:
    """The first of the highest scores wins. Probabilities are ``softmax(sharpness * x)``."""

    sharpness: float = 1.0


@dataclass(frozen=True, eq=False)
class TwoClasses:
    """One score, which is the log-odds of the second class."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Each score is a label's log-odds. It is predicted above its threshold, by default 0."""

    thresholds: Packed | None = None


Decision = Classes | TwoClasses | Labels | Foreign


@dataclass(frozen=True, eq=False)
class Program:
    """A whole model.

    Attributes
    ----------
    readers : tuple
        Their results follow each other in the first vector.
    steps : tuple
    decision : Classes, TwoClasses, Labels or Foreign
    names : ndarray
        Of the classes or the labels.
    dtype : type
        What it computes in: float32 or float64.
    dates : tuple of str
        The columns of numbers that are days since 1970.
    """

    readers: tuple[Reader, ...]
    steps: tuple[Step, ...]
    decision: Decision
    names: np.ndarray
    dtype: type
    dates: tuple[str, ...] = ()

    @property
    def takes_array(self) -> bool:
        return isinstance(self.readers[0], Row)

    @property
    def foreign(self) -> str | None:
        """The name of the first estimator that only skl2onnx can print."""
        parts = (part for part in (*self.steps, self.decision) if isinstance(part, Foreign))
        return next((name_of(part.estimators[0]) for part in parts), None)

    @property
    def number_columns(self) -> list[str]:
        return [name for r in self.readers if isinstance(r, Numbers) for name in r.columns]

    @property
    def string_columns(self) -> list[str]:
        return [r.column for r in self.readers if not isinstance(r, Row | Numbers)]


def name_of(estimator: Any) -> str:
    """Its class, and for a pipeline those of its steps."""
    inside = ", ".join(name_of(step) for _, step in getattr(estimator, "steps", ()))
    return type(estimator).__name__ + (inside and f"({inside})")


def narrowed(integers: Any) -> np.ndarray:
    """`integers` in the narrowest type that holds them."""
    array = np.asarray(integers)
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    return array.astype(np.min_scalar_type(min(low, -high - 1) if low < 0 else high))


def packed(codes: np.ndarray, bits: int | None = None, step: float = 1.0) -> Packed:
    """The `Packed` with these codes, by default at the bits that the largest needs."""
    bits = bits or bits_for(codes)
    data = Packed.of(codes - (2**bits - 1) / 2, bits, step=1.0).data
    return Packed(data, codes.shape, bits, step)
