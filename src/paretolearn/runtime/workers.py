"""Parallel work on data that each worker receives once."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cache, partial
from typing import Any, Generic, Self, TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from paretolearn.runtime.clock import TASK_DEADLINE, Clock, OutOfTime
from paretolearn.runtime.numerics import float_defaults
from paretolearn.runtime.progress import Progress

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS rounds differently on more threads, which would let `n_jobs` change a result."""
    return _thread_pools().limit(limits=1, user_api="blas")


class Workers(Generic[Shared]):
    """Runs `function(shared, task)` over tasks, through joblib, until the clock runs out.

    `local` work stays in this process's threads. That suits tasks which carry large arrays.
    """

    def __init__(
        self,
        shared: Shared,
        n_jobs: int | None,
        clock: Clock | None = None,
        progress: Progress | None = None,
        local: bool = False,
        *,
        ordered: bool = True,
    ) -> None:
        self.shared = shared
        self.clock = clock or Clock()
        self.progress = progress or Progress()
        self._n_jobs = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._return_as = "generator" if ordered else "generator_unordered"
        self._local = local
        backend = get_active_backend()[0]
        self._client = None if local or n_jobs == 1 else getattr(backend, "client", None)
        self._fetch: Callable[[], Shared] = partial(_itself, shared)
        self._parallel: Parallel | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._resources.close()

    def map(
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task], phase: str
    ) -> Iterator[Result]:
        """Yield results, in order if `ordered`. Past the deadline, raise `OutOfTime` instead."""
        if not tasks:
            return
        self.clock.check()
        pool = self._pool() if self._n_jobs > 1 or self._client else None
        arguments = function, self._fetch, self.clock.deadline, get_config()
        outcomes: Any = (_run(*arguments, task) for task in tasks)
        if pool:
            outcomes = pool(delayed(_run)(*arguments, task) for task in tasks)
        with closing(outcomes):
            for outcome in self.progress.track(outcomes, phase, len(tasks)):
                if outcome is OutOfTime:
                    # Let the skipped tasks drain: abandoning them would restart the workers.
                    list(outcomes)
                    raise OutOfTime
                yield outcome

    def _pool(self) -> Parallel:
        if self._parallel is None:
            # Threads that each set and restore these would undo them under one another.
            self._resources.enter_context(warnings.catch_warnings())
            self._resources.enter_context(one_blas_thread())
            self._parallel = self._resources.enter_context(self._new_pool())
        return self._parallel

    def _new_pool(self) -> Parallel:
        if self._local:
            return Parallel(min(self._n_jobs, cpu_count()), "threading", return_as=self._return_as)
        if self._client:
            from paretolearn.runtime.cluster import held_by_workers  # Dask is optional

            self._fetch = self._resources.enter_context(held_by_workers(self._client, self.shared))
            return Parallel(-1, return_as=self._return_as)
        # The multiprocessing back end holds all results back until the last, past any deadline.
        backend = None if get_active_backend()[0].supports_return_generator else "loky"
        # Processes map the shared arrays from one file instead of copying them.
        return Parallel(
            self._n_jobs, backend, return_as=self._return_as, max_nbytes="64K", mmap_mode="c"
        )


def _itself(shared: Shared) -> Shared:
    return shared


@float_defaults
def _run(
    function: Callable[[Any, Any], Any],
    fetch: Callable[[], Any],
    deadline: float,
    config: dict,
    task: Any,
) -> Any:
    if time.time() >= deadline:
        return OutOfTime
    outer = TASK_DEADLINE.set(deadline)
    try:
        with one_blas_thread(), config_context(**config):
            return function(fetch(), task)
    except OutOfTime:
        return OutOfTime
    finally:
        TASK_DEADLINE.reset(outer)
