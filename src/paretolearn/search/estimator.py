"""What all searching estimators share: a front, a history and `pick`."""

import warnings
from abc import ABCMeta, abstractmethod
from copy import copy
from numbers import Integral
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from paretolearn.pareto.front import Front, choose, cost_of, take
from paretolearn.runtime.arguments import check_count, check_number
from paretolearn.runtime.numerics import FloatDefaultsMixin
from paretolearn.search.driver import Driver
from paretolearn.search.loop import State


class SearchEstimator(FloatDefaultsMixin, BaseEstimator, metaclass=ABCMeta):
    """An estimator that searches a front and selects one of its points."""

    _size_parameter: str
    tolerance: Any

    def pick(
        self,
        *,
        index: int | None = None,
        max_size: float | None = None,
        tolerance: float | None = None,
    ) -> Self:
        """A fitted copy that selects one point of the front and holds only what that needs.

        Give exactly one argument. The size or tolerance is recorded in the copy's parameters,
        so that a clone of it makes the same kind of choice.

        Parameters
        ----------
        index : int, optional
            A row of ``front_.to_frame()``.
        max_size : int or float, optional
            The best point that costs at most this: in bytes, learners, features or their price.
        tolerance : float, optional
            The smallest point whose first objective is at most ``1 + tolerance`` times the best.
        """
        check_is_fitted(self)
        point = pick_point(self.front_, index, max_size, tolerance)
        picked = copy(self)
        size = self.front_.sizes[point].item() if max_size is None else max_size
        picked._record_choice(size, tolerance)
        picked._keep_only(point)
        picked._select(0)
        return picked

    def _record_choice(self, size: float, tolerance: float | None) -> None:
        if tolerance is None:
            self.set_params(**{self._size_parameter: size, "tolerance": 0.0})
        else:
            self.set_params(tolerance=tolerance)

    def _keep_only(self, point: int) -> None:
        self.front_: Front = take(self.front_, [point])

    @abstractmethod
    def _select(self, point: int) -> None:
        """Set the fitted attributes to those of a point of `front_`."""
        self.point_index_ = point

    def _default_point(self) -> int:
        return choose(self.front_, getattr(self, self._size_parameter), self.tolerance)

    def _check_choice_of_point(self) -> None:
        check_count(self._size_parameter, getattr(self, self._size_parameter), optional=True)
        check_number("tolerance", self.tolerance, optional=True)

    def _conclude(self, driver: Driver, state: State, front: Front) -> Self:
        self.front_ = front
        self.history_ = list(state.history)
        self.n_generations_ = state.generation
        self.n_evaluations_ = state.n_evaluations
        self.seed_ = driver.seed
        self.stop_reason_ = driver.stop_reason
        self.notes_ = driver.notes
        self._select(self._default_point())
        if driver.stop_reason == "interrupted":
            warnings.warn(
                "The search was interrupted; its best front so far is kept.", stacklevel=4
            )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "point_index_")


def pick_point(
    front: Front, index: int | None, max_size: float | None, tolerance: float | None
) -> int:
    """The point of `front` that exactly one of the three arguments names."""
    if sum(argument is not None for argument in (index, max_size, tolerance)) != 1:
        raise ValueError("Give exactly one of index, max_size and tolerance.")
    cost_of(front).check("max_size", max_size)
    check_number("tolerance", tolerance, optional=True)
    if index is None:
        return choose(front, max_size, tolerance or 0.0)
    if not (isinstance(index, Integral) and -len(front) <= index < len(front)):
        raise ValueError(f"index must be a point from 0 to {len(front) - 1}; got {index!r}.")
    return int(index) % len(front)
