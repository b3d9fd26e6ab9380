"""Trials in parallel, each stored as it ends, so that a later call goes on where this stopped."""

import pickle
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from paretolearn.data.dataset import Dataset
from paretolearn.experiments.scoring import Scores
from paretolearn.experiments.store import Store
from paretolearn.experiments.trials import Trial
from paretolearn.runtime.files import locked
from paretolearn.runtime.progress import Progress
from paretolearn.runtime.workers import Workers


@dataclass(frozen=True)
class Outcome:
    """A trial's scores, or why it has none."""

    dataset: str
    method: str
    seed: int
    scores: Scores | None
    failure: str = ""


def run_trials(
    trials: Sequence[Trial],
    datasets: dict[str, Dataset],
    folder: Path | None = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> list[Outcome]:
    """The outcome of each trial. Failures are not stored, so the next call tries them again."""
    with ExitStack() as resources:
        store = None
        if folder is not None:
            resources.enter_context(locked(folder))
            store = Store(folder, datasets)
        results: list[Any] = [store and store.load(trial) for trial in trials]
        tasks = [(number, trial) for number, trial in enumerate(trials) if not results[number]]
        shared = {name: _packed(datasets[name]) for name in {trial.dataset for _, trial in tasks}}
        workers = Workers(shared, n_jobs, progress=Progress(verbose), ordered=False)
        n_reused = len(trials) - len(tasks)
        phase = f"Comparing ({n_reused} runs reused)" if n_reused else "Comparing"
        finishing: Any = resources.enter_context(workers).map(_attempt, tasks, phase)
        for number, result in resources.enter_context(closing(finishing)):
            if result is None:
                raise KeyboardInterrupt
            results[number] = result
            if store and not isinstance(result, str):
                store.save(trials[number], result)
    return [
        Outcome(t.dataset, t.method, t.seed, *((None, r) if isinstance(r, str) else (r, "")))
        for t, r in zip(trials, results, strict=True)
    ]


def _packed(dataset: Dataset) -> np.ndarray:
    """joblib shares one array among local workers, but would copy a DataFrame for every task."""
    return np.frombuffer(pickle.dumps(dataset), dtype=np.uint8)


def _attempt(
    datasets: dict[str, np.ndarray], task: tuple[int, Trial]
) -> tuple[int, Scores | str | None]:
    """The task's number with its scores, the message of its failure, or None if interrupted."""
    number, trial = task
    try:
        return number, trial.run(pickle.loads(datasets[trial.dataset].data))
    except KeyboardInterrupt:  # raised inside a Dask worker, it would end that worker
        return number, None
    except Exception as error:
        return number, f"{type(error).__name__}: {error}"
