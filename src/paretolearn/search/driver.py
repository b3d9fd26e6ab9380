"""The one driver of all searching fits: seed, stopping, progress and checkpoints."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from paretolearn.runtime.arguments import check_number
from paretolearn.runtime.clock import Clock, OutOfTime
from paretolearn.runtime.files import locked
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.progress import Progress
from paretolearn.runtime.seeding import draw_seed
from paretolearn.runtime.serialization import types_in
from paretolearn.runtime.workers import Workers, one_blas_thread
from paretolearn.search.checkpoint import Checkpoint
from paretolearn.search.identity import describe, digest, fingerprint, is_vague
from paretolearn.search.loop import Search, State

Shared = TypeVar("Shared")

# These change how a fit runs, how far, or which point it selects, but never a generation. Folds
# are identified by their rows, not by `cv`.
_FREE_TO_CHANGE = {
    *("checkpoint_dir", "cv", "max_time", "n_generations", "n_jobs", "tolerance", "verbose")
}
_ROWS_FOR_AN_EXAMPLE = 100


@dataclass
class Driver:
    """What one fit runs on. `notes` gathers what the user should know about the result."""

    seed: int
    n_jobs: int | None = None
    clock: Clock = field(default_factory=Clock)
    progress: Progress = field(default_factory=Progress)
    checkpoint: Checkpoint | None = None
    resources: ExitStack = field(default_factory=ExitStack)
    stop_reason: str = "n_generations"
    notes: list[str] = field(default_factory=list)

    def workers(self, shared: Shared, local: bool = False) -> Workers[Shared]:
        workers = Workers(shared, self.n_jobs, self.clock, self.progress, local)
        return self.resources.enter_context(workers)

    def memo(self, name: str) -> Memo:
        """A cache whose content outlives a kill, if there is a checkpoint."""
        memo: Memo = Memo()
        if self.checkpoint:
            self.checkpoint.attach(name, memo)
        return memo

    def depend_on(self, name: str, value: Any) -> None:
        """Tie the checkpoint to something that is only known once the fit is under way."""
        if self.checkpoint:
            self.checkpoint.require({name: fingerprint(value)})

    @contextmanager
    def stoppable(self, share: float = 1.0) -> Iterator[None]:
        """A phase that ends quietly on Ctrl-C, or once this share of `max_time` is spent."""
        try:
            with self.clock.until(share):
                yield
        except OutOfTime:
            if self.stop_reason != "interrupted":
                self.stop_reason = "max_time"
        except KeyboardInterrupt:
            self.stop_reason = "interrupted"

    def run(
        self,
        search: Search,
        n_generations: int,
        *,
        share: float = 1.0,
        tol: float | None = None,
        n_iter_no_change: int = 1,
    ) -> State:
        """Evolve until the budget is spent, the search stalls, time is up or Ctrl-C is pressed."""
        state = self.checkpoint.load_state(n_generations) if self.checkpoint else None
        mean_loss = f"mean_{search.problem.objective_names[0]}"
        with self.stoppable(share):
            state = state or search.start(self.seed)
            self._reached(state, search)
            steps = range(state.generation, n_generations)
            tracked: Any = self.progress.track(steps, "Searching", n_generations, state.generation)
            with closing(tracked):
                for _ in tracked:
                    if tol is not None and _stalled(state, mean_loss, tol, n_iter_no_change):
                        self.stop_reason = "converged"
                        break
                    self.clock.check()
                    state = search.step(state, self.seed)
                    self._reached(state, search)
        if state is None:
            self.notes.append("The search was stopped before its first population was complete.")
            with self.clock.until(math.inf):
                state = search.start_from(search.problem.salvage())
        return state

    def _reached(self, state: State, search: Search) -> None:
        name = search.problem.objective_names[0]
        self.progress.best = f"best {name} {state.history[-1][f'best_{name}']:.4g}"
        if self.checkpoint:
            self.checkpoint.keep_state(state)


def _stalled(state: State, measure: str, tol: float, window: int) -> bool:
    """Whether the population's mean loss fell by a share of `tol` or less in `window` steps."""
    if state.generation < window:
        return False
    before, now = state.history[-1 - window][measure], state.history[-1][measure]
    return before - now <= tol * abs(before)


@contextmanager
def driving(estimator: BaseEstimator, **data: Any) -> Iterator[Driver]:
    """The driver for a fit of `estimator`. A checkpoint is tied to its settings and to `data`."""
    settings = estimator.get_params(deep=False)
    check_number("max_time", settings["max_time"], positive=True, optional=True)
    clock = Clock(settings["max_time"])
    driver = Driver(
        draw_seed(settings["random_state"]),
        settings["n_jobs"],
        clock,
        Progress(settings["verbose"], clock),
    )
    with driver.resources, one_blas_thread():
        if settings["checkpoint_dir"] is not None:
            folder = Path(settings["checkpoint_dir"])
            driver.resources.enter_context(locked(folder))
            trusted = cache(partial(_types_when_fitted, settings.get("estimator"), data.get("X")))
            driver.checkpoint = Checkpoint(folder, driver.seed, trusted)
            driver.checkpoint.require(*_identity(estimator, data))
            driver.seed = driver.checkpoint.seed
            driver.resources.callback(driver.checkpoint.save)
        yield driver


def _identity(estimator: Any, data: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """What the result depends on, and what that was in a release that did not yet record it."""
    identity, earlier = {"method": type(estimator).__name__}, {}
    for name, value in data.items():
        identity[f"data ({name})"], earlier[f"data ({name})"] = (
            fingerprint(value),
            fingerprint(None),
        )
    for name, parameter in signature(type(estimator)).parameters.items():
        if name not in _FREE_TO_CHANGE:
            value = getattr(estimator, name)
            identity[name], earlier[name] = describe(value), describe(parameter.default)
            identity[f"{name}: content"] = digest(value)
            if is_vague(identity[name]):
                earlier[f"{name}: content"] = "unknown"
    return identity, earlier


def _types_when_fitted(learner: Any, X: Any) -> list[str]:
    """The user's own learner vouches for the types that it holds once it is fitted."""
    if learner is not None:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            rows = np.arange(min(X.shape[0], _ROWS_FOR_AN_EXAMPLE))
            return types_in(clone(learner).fit(_safe_indexing(X, rows), rows % 2))
    return types_in(learner)
