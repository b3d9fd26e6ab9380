"""The choices that depend on the kind of rows. This recipe serves numbers; text has its own."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.utils.extmath import row_norms

from paretolearn.compact.distillation import synthetic
from paretolearn.compact.distillation.ranking import ranked_inputs
from paretolearn.compact.distillation.scaling import Scaling, standard_scaling
from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import NUMBER, Inputs
from paretolearn.compact.networks.shape import Shape
from paretolearn.compact.networks.training import OptimiserSettings, rate_for
from paretolearn.program.ops import dense

_MOST_CANDIDATES = 20_000
_MOST_INDICATORS = 256
_SYNTHETIC, _MOST_SYNTHETIC, _MOST_SYNTHETIC_VALUES = 12_000, 40_000, 6_000_000
_SYNTHETIC_FOR_EACH_ROW = 40
_MOST_FINAL_STEPS = 14_000
_LONGER, _LONGEST, _FEW_WEIGHTS = 6, 8, 400


@dataclass(frozen=True)
class Tuning:
    """What validation chooses, since it depends on the data's noise. The defaults are its start.

    Attributes
    ----------
    teachers : dict
        The settings of each teacher that is kept, by its position among the fit's teachers.
    blend : tuple of float
        The weight of the targets' frequencies, and then of each teacher.
    logs : bool
        Whether skewed amounts are better read by their logarithms.
    noise : float
        That of synthetic rows, in standard deviations.
    share_swapped : float
        Of the synthetic rows. Swapping cells suits trees, and blurring suits smooth models.
    share_of_truth : float
        How much a student trusts a labelled row's own target, against the teachers'.
    decay : float
        That of a student network's weights.
    temperature : float
        Above 1, a network also learns how the teachers rank the unlikely classes (Hinton et al.,
        2015).
    extra_bits : int
        For a network's weights, where a number can be predicted far more finely than its spread.
    """

    teachers: dict[int, dict[str, float]] = field(default_factory=dict)
    blend: tuple[float, ...] = (1.0,)
    logs: bool = False
    noise: float = 0.3
    share_swapped: float = 0.0
    share_of_truth: float = 0.3
    decay: float = 0.01
    temperature: float = 1.0
    extra_bits: int = 0


@dataclass(frozen=True, eq=False)
class Recipe:
    """No method ever sees a row that the resulting model is validated on."""

    rows_for_one_split: ClassVar[int] = 6000
    tunes_students: ClassVar[bool] = True
    teachers: ClassVar[tuple[Any, ...]] = ()
    """Its own, in the place of the usual ones."""

    def scaling(
        self,
        labelled: Examples,
        inputs: Inputs,
        features: np.ndarray | None,
        logs: bool,
        unlabelled: Any = None,
    ) -> Scaling:
        """A network's candidates among `features`. Of very many, those that covary most."""
        features = commonest_features(labelled.rows, inputs) if features is None else features
        X, weights = inputs.take(labelled.rows, features), labelled.weights.astype(float)
        scaling = standard_scaling(
            X, features, weights, inputs.categories[features] != NUMBER, logs
        )
        if len(scaling) <= _MOST_CANDIDATES:
            return scaling
        residuals = weights[:, None] * (labelled.targets - labelled.prior)
        strengths = row_norms(scaling(inputs.take(labelled.rows, scaling.features)).T @ residuals)
        return scaling[np.sort(np.argsort(-strengths, kind="stable")[:_MOST_CANDIDATES])]

    def n_synthetic(self, cells: Any) -> int:
        n_rows = cells.shape[0]
        room = _MOST_SYNTHETIC_VALUES * n_rows / (cells.size + 1)
        wanted = min(max(_SYNTHETIC, 2 * n_rows), _SYNTHETIC_FOR_EACH_ROW * n_rows)
        return int(min(wanted, _MOST_SYNTHETIC, room))

    def synthetic_rows(
        self,
        inputs: Inputs,
        scaling: Scaling,
        cells: Any,
        count: int,
        tuning: Tuning,
        rng: Generator,
    ) -> tuple[Any, np.ndarray]:
        """Rows near `cells`, and the one that each was made from."""
        stray = synthetic.spacing(cells.shape[0])
        if sparse.issparse(cells):
            return synthetic.mixed(cells, count, tuning.noise, stray, rng)
        n_swapped = int(count * tuning.share_swapped)
        rows, sources = zip(
            synthetic.swapped(cells, n_swapped, rng),
            synthetic.blurred(cells, inputs, scaling, count - n_swapped, tuning.noise, stray, rng),
            strict=True,
        )
        return np.vstack(rows), np.concatenate(sources)

    def noise(self, n_rows: int, tuning: Tuning) -> float:
        """What a network that learns from the labelled rows alone has added to them."""
        return tuning.noise * synthetic.spacing(n_rows)

    def temperature(self, tuning: Tuning) -> float:
        """That of a network which learns one distribution over the classes from the teachers."""
        return tuning.temperature

    def ranking(self, examples: Examples, scaling: Scaling, rng: Generator) -> np.ndarray:
        """The positions of the candidates, best first. The targets are the teachers'."""
        return ranked_inputs(examples, rng)

    def most_weights(self, n_rows: int) -> int:
        """More than this many are not worth their time on so few rows."""
        return min(48 * n_rows, 100_000)

    def least_gain(self, n_bytes: int) -> float:
        """The share by which a network's trial must beat the smaller ones to be trained in full."""
        return 0.005 * (n_bytes / 1024) ** 0.5

    def most_units(self, n_rows: int) -> int:
        return int(np.clip(10 * np.sqrt(n_rows), 8, 768))

    def shapes(self, n_bytes: int, n_inputs: int, n_scores: int) -> list[Shape]:
        """The seeds for a budget, likeliest first. They are then cut or widened to fit it."""
        bits = int(np.clip(np.log2(n_bytes) / 2 - 1, 3, 6))
        n_weights = 8 * n_bytes / bits
        rank = max(1, round(min(np.sqrt(n_weights) / 4, n_weights / n_scores / 3)))
        width = max(2, round(min(np.sqrt(n_weights) / 2, n_weights / n_scores / 2)))
        linear = Shape(n_inputs, first_bits=bits, bits=bits)
        return [
            linear._replace(rank=rank, width=width),
            linear._replace(rank=rank),
            linear._replace(width=width),
        ]

    def optimiser(
        self, shape: Shape, n_rows: int, tuning: Tuning, final: bool
    ) -> OptimiserSettings:
        """A candidate is trained briefly, and a `final` model longer and more slowly."""
        n_steps, rate = int(50 * n_rows**0.4), rate_for(shape.n_inputs)
        if final:
            # A small network's steps are cheap, and it gains most from more of them.
            longer = np.clip(
                _LONGEST * (_FEW_WEIGHTS / shape.n_weights(1)) ** 0.25, _LONGER, _LONGEST
            )
            n_steps, rate = max(n_steps, min(int(longer * n_steps), _MOST_FINAL_STEPS)), 0.6 * rate
        return OptimiserSettings(n_steps, 64 if n_rows < 5000 else 128, rate, tuning.decay)


def commonest_features(cells: Any, inputs: Inputs) -> np.ndarray:
    """All numbers and terms, and the indicators of the commonest categories."""
    counts = np.zeros(len(inputs))
    is_indicator = inputs.categories != NUMBER
    for column in np.unique(inputs.columns[is_indicator]):
        features, found = np.flatnonzero(inputs.columns == column), dense(cells[:, [column]])
        counts[features] = np.bincount(found[found >= 0].astype(int), minlength=len(features))
    is_indicator[np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]] = False
    return np.flatnonzero(~is_indicator)
