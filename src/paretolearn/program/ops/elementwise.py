"""Ops that change each entry by itself. Each is one formula in NumPy, which every target traces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from paretolearn.program.ops.op import Lowering, Step, dense
from paretolearn.program.quantised import Quantised
from paretolearn.program.tracing import Primitives, Traced


class Elementwise(Step):
    """It applies its `formula` to every entry or, if it has a field `positions`, to those entries.

    Its other fields that are arrays have a number for each such entry, and are passed by name.
    """

    in_place = True
    formula: Callable[..., Any]

    @property
    def changed(self) -> np.ndarray | None:
        return getattr(self, "positions", None)

    @cached_property
    def operands(self) -> dict[str, np.ndarray]:
        arrays = {k: v for k, v in self.__getstate__().items() if isinstance(v, np.ndarray)}
        return {name: array for name, array in arrays.items() if name != "positions"}

    def traced(self, primitives: Primitives, x: str, operand: Callable[[str], str] = str) -> str:
        """The formula's code for the entry `x`. `operand` gives an operand's, from its name."""
        operands = {name: Traced(operand(name), primitives) for name in self.operands}
        return self.formula(Traced(x, primitives), **operands).code

    def __call__(self, x: Any) -> Any:
        if (positions := self.changed) is None:
            return self.formula(dense(x), **self.operands)
        new = self.formula(dense(x[:, positions]).astype(float), **self.operands)
        if isinstance(x, np.ndarray):
            x = x.astype(float)
            x[:, positions] = new
            return x
        # The rest of a sparse matrix stays sparse.
        others = np.where(np.isin(x.indices, positions), 0, x.data)
        indptr = np.arange(0, new.size + 1, len(positions))
        changed = sparse.csr_array((new.ravel(), np.tile(positions, len(new)), indptr), x.shape)
        return sparse.csr_array((others, x.indices, x.indptr), x.shape) + changed


@dataclass(frozen=True, eq=False)
class Rescale(Elementwise):
    """Standardisation, as a scaler of scikit-learn does it."""

    offset: np.ndarray
    scale: np.ndarray

    def formula(self, x: Any, offset: Any, scale: Any) -> Any:
        return (x - offset) / scale


@dataclass(frozen=True, eq=False)
class Log(Elementwise):
    """The logarithm of the skewed entries at `positions`. The `shifts` are positive."""

    positions: np.ndarray
    shifts: np.ndarray

    def formula(self, x: Any, shifts: Any) -> Any:
        return np.log(np.maximum(x, 0) + shifts)


@dataclass(frozen=True, eq=False)
class Centre(Elementwise):
    """Moves the entries at `positions`, which lie far from 0, to around 0. None means all."""

    positions: np.ndarray | None
    centres: np.ndarray

    def formula(self, x: Any, centres: Any) -> Any:
        return x - centres

    def lower(self, lowering: Lowering) -> None:
        lowering.postpone(self)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "vote": lambda x: np.where(x > 0, 1.0, -1.0),
    "power": np.power,
    "log_odds": lambda x, smoothing, total: np.log((x + smoothing) / (total - x + smoothing)),
}


@dataclass(frozen=True, eq=False)
class Apply(Elementwise):
    """An activation function, with the `constants` that it takes after `x`."""

    function: Literal["relu", "tanh", "vote", "power", "log_odds"]
    constants: tuple[float, ...] = ()

    def formula(self, x: Any) -> Any:
        return _FUNCTIONS[self.function](x, *self.constants)


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """``x * 2 ** exponents``. It is no formula, since each target finds its factors only once."""

    exponents: Quantised

    in_place = True

    @cached_property
    def factors(self) -> np.ndarray:
        return 2**self.exponents.values

    def __call__(self, x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return x * self.factors
        return sparse.csr_array((x.data * self.factors[x.indices], x.indices, x.indptr), x.shape)

    def lower(self, lowering: Lowering) -> None:
        lowering.postpone(self)
