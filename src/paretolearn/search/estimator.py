"""What all searching estimators share: a front, a history and `pick`."""

import warnings
from abc import ABCMeta, abstractmethod
from copy import copy
from numbers import Integral
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from paretolearn.devices import device_named
from paretolearn.pareto.front import Front, choose, cost_of, cycles_of, take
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
        max_cycles: int | None = None,
        max_ram: int | None = None,
        tolerance: float | None = None,
    ) -> Self:
        """Return a fitted copy that holds just one point of the front.

        Give an index, a tolerance, or some limits. They are recorded in the copy's parameters,
        so that a clone of it makes the same kind of choice.

        Parameters
        ----------
        index : int, optional
            A row of ``front_.to_frame()``.
        max_size : int or float, optional
            Take the best point of at most this size: bytes, learners, features or their price.
        max_cycles, max_ram : int, optional
            On a device, also limit the cycles and the RAM. `max_size` then limits the flash.
        tolerance : float, optional
            Take the smallest point whose loss is at most ``1 + tolerance`` times the best.
        """
        check_is_fitted(self)
        given = {"max_cycles": max_cycles, "max_ram": max_ram}
        limits = {name: limit for name, limit in given.items() if limit is not None}
        point = pick_point(self.front_, index, max_size, tolerance, **limits)
        picked = copy(self)
        size = self.front_.sizes[point].item() if max_size is None else max_size
        picked._record_choice(size, tolerance, **limits)
        picked._keep_only(point)
        picked._select(0)
        picked._trim_summary()
        picked._keep_limits(self, max_size=max_size, **limits)
        return picked

    @property
    def flash_bytes_(self) -> int:
        """On a device, the bytes of flash that the current point's code and constants take."""
        return self._on_device(self.front_.sizes)

    @property
    def ram_bytes_(self) -> int:
        """On a device, the bytes of RAM for a prediction: static data and the deepest stack."""
        return self._on_device(self.front_.ram)

    @property
    def cycles_(self) -> int:
        """On a device, an upper bound on the cycles of one prediction."""
        return self._on_device(cycles_of(self.front_))

    @property
    def milliseconds_(self) -> float:
        """On a device, the time that `cycles_` take at its clock."""
        search: Any = getattr(self, "search", self)
        return 1000 * self.cycles_ / device_named(search.device, search.mhz).hertz

    def _on_device(self, costs: Any) -> int:
        if self.front_.ram is None:
            raise AttributeError("Flash, RAM and cycles are known after a fit with a `device`.")
        return int(costs[self.point_index_])

    def _record_choice(self, size: float, tolerance: float | None, **limits: int) -> None:
        if tolerance is None:
            self.set_params(**{self._size_parameter: size, "tolerance": 0.0}, **limits)
        else:
            self.set_params(tolerance=tolerance)

    def _keep_limits(self, source: Self, **given: Any) -> None:
        """Remember the limits of a pick, in an estimator whose point can grow after `decide`."""

    def _trim_summary(self) -> None:
        """Drop what is known of the training columns that the picked point does not read."""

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

    def _conclude(self, driver: Driver, state: State | int, front: Front) -> Self:
        """A search that does not evolve gives its number of candidates as its `state`."""
        self.front_ = front
        if isinstance(state, State):
            self.history_ = list(state.history)
            self.n_generations_, self.n_evaluations_ = state.generation, state.n_evaluations
        else:
            self.history_, self.n_generations_, self.n_evaluations_ = [], 0, state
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
    front: Front,
    index: int | None,
    max_size: float | None,
    tolerance: float | None,
    **limits: int | None,
) -> int:
    """The point of `front` that an index, a tolerance, or limits such as `max_cycles` name."""
    has_limits = any(limit is not None for limit in (max_size, *limits.values()))
    if (index is not None) + (tolerance is not None) + has_limits != 1:
        also = " (or other limits)" * (front.ram is not None)
        raise ValueError(f"Give exactly one of index, max_size{also} and tolerance.")
    for name, limit in limits.items():
        check_count(name, limit, optional=True)
    cost_of(front).check("max_size", max_size)
    check_number("tolerance", tolerance, optional=True)
    if index is None:
        return choose(front, max_size, tolerance or 0.0, **limits)
    if not (isinstance(index, Integral) and -len(front) <= index < len(front)):
        raise ValueError(f"index must be a point from 0 to {len(front) - 1}; got {index!r}.")
    return int(index) % len(front)
