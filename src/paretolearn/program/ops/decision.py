"""The last op of a program: from its scores to probabilities, and to a prediction."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops.op import Op, Shape
from paretolearn.program.quantised import Quantised, values_of

UNSURE = -1


class Decision(Op):
    """Calling it on scores gives the position of each row's class, its 0/1 labels, or its value.

    A class or a label may be `UNSURE`. The logits are the scores times `scale`. All else that a
    decision holds moves only the prediction, and never the probabilities.
    """

    scale: float

    targets: ClassVar[str] = "classes"
    """What an export calls the things that it chooses among."""
    has_probabilities: ClassVar[bool] = True
    """If not, an export has no function for them."""
    has_score: ClassVar[bool] = False
    """Whether an export also gives its one score, as ``NAME_anomaly_score``."""
    roundings: ClassVar[Mapping[str, np.ufunc]] = {}
    """Its fields in the units of the scores, and how each rounds so that integers compare alike."""

    @property
    def abstains(self) -> bool:
        """Whether it can be `UNSURE`."""
        return False

    @property
    def output_type(self) -> str:
        """The C type of the array `labels`, if ``NAME_predict`` writes its answers to one."""
        return ""

    def answer_type(self, real: str = "") -> str:
        """The C type that ``NAME_predict`` returns. `real` is that of floats, or "" on a device."""
        return "int"

    def from_answers(self, answers: np.ndarray) -> np.ndarray:
        """What ``NAME_predict`` returned, as calling this op gives it."""
        return answers.astype(int)

    def differences(self, found: np.ndarray, expected: np.ndarray) -> np.ndarray | None:
        """If its answers are numbers that an export may round: how far off each is, as a share."""
        return None

    def output_shape(self, shape: Shape) -> Shape:
        """That of one row's prediction."""
        return ()

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """A column for each class or label."""
        raise NotImplementedError

    def rescaled(self, scale: float, *, integer: bool = False) -> Self:
        """The same decision for scores of another `scale`, which may all be integers."""
        changed: dict[str, Any] = {"scale": scale}
        for name, rounding in self.roundings.items():
            if (value := getattr(self, name)) is not None:
                changed[name] = _times(value, self.scale / scale, rounding if integer else None)
        return replace(self, **changed)


def _times(value: Any, factor: float, rounding: np.ufunc | None) -> Any:
    if rounding is not None:
        whole = rounding(np.asarray(values_of(value), float) * factor)
        whole = np.clip(whole, -LARGEST, LARGEST).astype(np.int32)
        return whole if whole.ndim else int(whole)
    if isinstance(value, Quantised):
        return replace(value, scale=float(np.float32(value.scale * factor)))
    product = np.float32(value * factor)
    return product if np.ndim(value) else float(product)
