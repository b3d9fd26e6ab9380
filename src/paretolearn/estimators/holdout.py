"""One fit of one method, scored on rows that it never saw, beside its baselines."""

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from paretolearn.compact.arguments import kinds_of, limits_of
from paretolearn.compact.distillation.sentence_encoder import SentenceEncoder
from paretolearn.compact.distillation.supervision import name_of
from paretolearn.data.dataset import Dataset
from paretolearn.data.signals.windows import Outlines, WindowSet
from paretolearn.data.table import Table
from paretolearn.devices import device_named
from paretolearn.estimators import leakage
from paretolearn.estimators.baselines import Baseline, baselines_for
from paretolearn.estimators.catalogue import ESTIMATORS
from paretolearn.estimators.compact import CompactClassifier
from paretolearn.estimators.methods import chosen_cost, make_method
from paretolearn.estimators.run import Run
from paretolearn.estimators.scoring import HeldOutRows, compared
from paretolearn.estimators.splits import (
    Split,
    forward_folds,
    split_of,
    without_held_out,
    without_wild_targets,
)
from paretolearn.evaluation.drift import DriftWarning
from paretolearn.evaluation.scoring import sklearn_scorer
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.pareto.costs import BYTES, FLASH, RAM
from paretolearn.runtime.clock import Clock
from paretolearn.runtime.ordering import coarse_to_fine
from paretolearn.runtime.progress import Progress
from paretolearn.search.checkpoint import OtherFitError
from paretolearn.tasks import Categorical
from paretolearn.tasks.positive import bound_class, scoring_about

MOST_SCORED_ROWS = 20_000
# The points that are not picked are scored for a quarter of `max_time`, within these limits.
SECONDS_FOR_SCORING = (10.0, 60.0)

_EARLY_STOPS = {"interrupted": "Ctrl-C", "max_time": "`max_time`"}
_BASELINES_ON_WINDOWS = (
    "The baselines learned from each channel's usual statistics and eight bands of its spectrum. "
    "Their sizes leave out the code for those."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Holdout:
    """A method and its data, which is a table or windows. Without `test`, some of it is held out.

    `columns` holds the settings that only `ParetoSelector` has, such as its `prices`.
    `directions` says which way each of some columns moves the positive class, or every label.
    `teacher` names a sentence encoder.
    """

    data: Dataset
    data_name: str
    test: Dataset | None = None
    method: str
    cost: str | None = None
    learner: str | None = None
    scoring: str | None = None
    positive: str | None = None
    max_size: float | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    directions: dict[str, int] = field(default_factory=dict)
    families: list[str] | None = None
    device: str | None = None
    mhz: float | None = None
    device_limits: dict[str, int] = field(default_factory=dict)
    teacher: str | None = None
    unlabelled: Table | None = None
    background: list[Any] | None = None
    vectors: list[list[str]] | None = None
    refit: bool = False
    group_copies: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        """A wrong setting fails before anything is stored."""
        sklearn_scorer(self.scoring)
        is_for_programs = chosen_cost(self.cost, self.data.task).is_for_programs
        for_bytes = {"monotonic_cst": self.directions} | {
            name: getattr(self, name) for name in ("families", "device", "teacher", "unlabelled")
        }
        if self.columns and (others := [name for name in for_bytes if for_bytes[name]]):
            raise ValueError(
                f"`{next(iter(self.columns))}` and `{others[0]}` belong to different searches. "
                "Select the columns in one fit, and fit again on those alone."
            )
        if (self.teacher or self.unlabelled) and not is_for_programs:
            raise ValueError("`teacher` and `unlabelled` need `cost=bytes`.")
        if self.teacher and not any(column.is_free_text for column in self.data.columns):
            raise ValueError("`teacher` reads text, and no column holds any. Name one with `text`.")
        known = self._search().get_params(deep=False)
        if unknown := [name for name in self.columns if name not in known]:
            raise ValueError(f"`{unknown[0]}` needs `cost=columns` and `method=pareto`.")
        given = {name: getattr(self, name) for name in ("scoring", "families", "teacher")}
        given["unlabelled"] = self.unlabelled
        if "false_alarm_rate" in known and (named := [n for n in given if given[n] is not None]):
            raise ValueError(f"A detector takes no `{named[0]}`. Leave it out.")
        if self.directions and "monotonic_cst" not in known:
            raise ValueError("`increasing` and `decreasing` need `cost=bytes`.")
        if self.families and not is_for_programs:
            raise ValueError("`families` needs `cost=bytes`.")
        kinds_of(self.families, bool(self.directions))
        if self.device and not is_for_programs:
            raise ValueError("`device` needs `cost=bytes`.")
        limits_of(
            CompactClassifier(device=self.device, mhz=self.mhz).set_params(**self.device_limits)
        )

    @cached_property
    def notices(self) -> list[str]:
        """The notices that are known before the search. A run's own list starts with these."""
        of_test = self.test.notices if self.test else []
        train = self._split.train
        of_columns = (
            []
            if self._windows
            else leakage.in_training_rows(train, train.y, train.task, train.schema.labels)
        )
        return [
            *self.data.notices,
            *(f"In the test file: {notice}" for notice in of_test),
            *self._split.notices,
            *(self._unlabelled.notices if self._unlabelled else []),
            *of_columns,
            *self._notices_of_chip(),
        ]

    def _notices_of_chip(self) -> list[str]:
        if not self.device or (device := device_named(self.device, self.mhz)).chip is None:
            return []
        flash, _, ram = limits_of(self._search())
        return [
            f"The {device.chip.name} is costed as {device.name}, at {device.mhz:g} MHz. Of its "
            f"{FLASH.phrase(device.chip.flash)} of flash and {RAM.phrase(device.chip.ram)} of RAM, "
            f"a model may take {FLASH.phrase(flash)} and {RAM.phrase(ram)}."
        ]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that the result depends on, as plain data."""
        groups = self.data.groups
        given = {
            "data": _digest(self.data),
            "test": self.test and _digest(self.test),
            "groups": None if groups is None else joblib.hash(groups.tolist()),
            "order_by": None if self.data.times is None else joblib.hash(self.data.times),
            "task": None if self.data.task.name == Categorical.name else self.data.task.name,
            "method": self.method,
            "cost": None if self.cost == self.data.task.learner_cost != BYTES.name else self.cost,
            "learner": self.learner,
            "scoring": self.scoring,
            "positive": self.positive,
            "max_size": self.max_size,
            **{name: str(value) for name, value in self.columns.items()},
            "increasing": [name for name in self.directions if self.directions[name] > 0] or None,
            "decreasing": [name for name in self.directions if self.directions[name] < 0] or None,
            "families": self.families,
            "device": self.device,
            "mhz": self.mhz,
            **self.device_limits,
            "teacher": self.teacher and name_of(self.teacher),
            "unlabelled": self.unlabelled and joblib.hash(leakage.row_digests(self.unlabelled)),
            "background": self.background and [str(name) for name in self.background],
            "vector": self.vectors,
            "refit": self.refit or None,
            "seed": self.seed,
        }
        if self._windows:
            cutting = self._windows[0].cutting
            given |= {"window": cutting.length, "hop": cutting.hop, "recording": cutting.recording}
            given["samples"] = joblib.hash([(each.windows, each.levels) for each in self._windows])
        return {name: value for name, value in given.items() if value is not None}

    def fit(
        self,
        *,
        every_point: bool = True,
        max_time: float | None = None,
        checkpoint_dir: Path | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Run:
        """Search, and then score the picked point, the baselines and, if asked, the others."""
        train, notices = self._split.train, [*self.notices]
        held_out = self._held_out(notices)
        running = {"max_time": max_time, "n_jobs": n_jobs, "verbose": verbose}
        try:
            model = self._fitted(checkpoint_dir=checkpoint_dir, **running)
        except OtherFitError:
            if not ((self.unlabelled or self._windows) and checkpoint_dir):
                raise
            notices.append(
                "The stopped fit had learned from unlabelled rows of the held-out groups or times, "
                "so its work was done again without them."
                if self.unlabelled
                else "The stopped fit had other features or limits, so its work was done again."
            )
            model = self._fitted(checkpoint_dir=checkpoint_dir / "again", **running)
        recordings = Outlines.of(train, self.seed) if isinstance(train, WindowSet) else None
        if cause := _EARLY_STOPS.get(getattr(model, "stop_reason_", "")):
            notices.append(
                f"The search was ended by {cause} at generation {model.n_generations_:,}, so this "
                "is the best front so far."
            )
        baselines, bounds = self._baselines(model, n_jobs)
        run = Run(
            data_name=self.data_name,
            settings=self.settings,
            model=model,
            point=model.point_index_,
            measure=held_out.measure,
            target_names=held_out.names,
            n_training_rows=len(train.y),
            n_held_out_rows=min(len(self._split.test.y), MOST_SCORED_ROWS),
            scores={},
            baselines={},
            notices=[*notices, *(note for note in model.notes_ if note not in notices), *bounds],
            cut_short_by=model.stop_reason_ if cause else None,
            positive_class=held_out.positive,
            recordings=recordings,
        )
        points = coarse_to_fine(len(run.front)) if every_point else []
        budget = 0 if run.cut_short_by == "interrupted" else (max_time or math.inf) / 4
        seconds = np.clip(budget, *SECONDS_FOR_SCORING)
        with warnings.catch_warnings(action="ignore", category=DriftWarning):  # the scores show it
            run = _scored(run, held_out, baselines, points, seconds, Progress(verbose))
        if self.refit and run.cut_short_by != "interrupted":
            run = self._refitted(run)
        # A stored model should hold no path, and ask for no workers.
        at_rest = {"checkpoint_dir": None, "n_jobs": None, "verbose": False}
        for held in (model.search, model.search_):
            held.set_params(**{name: at_rest[name] for name in at_rest if hasattr(held, name)})
        return run

    def _held_out(self, notices: list[str]) -> HeldOutRows:
        """What scores the models. It adds to `notices`."""
        train, test = self._split.train, self._split.test
        if len(test.y) > MOST_SCORED_ROWS:
            notices.append(
                f"Scores are from {MOST_SCORED_ROWS:,} of {len(test.y):,} held-out rows."
            )
            test = test.take(sample_rows(len(test.y), MOST_SCORED_ROWS, self.seed))
        groups = leakage.copies_in(test) if test.groups is None else test.groups
        held_out = HeldOutRows(train, test, self._scoring, groups, self.positive)
        held_out.score(Baseline.guessing(train).fitted(self.seed), 0)  # a wrong measure fails now
        notices += held_out.notices
        return held_out

    def _baselines(self, model: Any, n_jobs: int | None) -> tuple[dict[str, Baseline], list[str]]:
        if not self.data.task.including(self._split.test.y).can_compare:
            return {}, []
        baselines, notices = baselines_for(model, self._split.train, self.seed, n_jobs)
        return baselines, notices + [_BASELINES_ON_WINDOWS] * bool(self._windows)

    def _fitted(self, **running: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The search was interrupted")  # a notice says so
            return self._fit_model(self._search(**running))

    def _fit_model(self, search: Any) -> Any:
        train = self._split.train
        kinds = ESTIMATORS[train.task.name]
        table_model = kinds.table(search, group_copies=self.group_copies)
        model = kinds.window(search) if self._windows else table_model
        if self.background is not None:
            model.set_params(background=self.background)
        if self.vectors:
            model.set_params(vectors=self.vectors)
        more: Any = {} if self._unlabelled is None else {"unlabelled": self._unlabelled}
        return model.fit(train, train.y, groups=train.groups, **more)

    @property
    def _windows(self) -> list[WindowSet]:
        return [each for each in (self.data, self.test) if isinstance(each, WindowSet)]

    @cached_property
    def _split(self) -> Split:
        return without_wild_targets(split_of(self.data, self.test, self.seed, self.group_copies))

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        return SentenceEncoder(self.teacher) if self.teacher else None

    @cached_property
    def _unlabelled(self) -> Table | None:
        return self.unlabelled and without_held_out(
            self.unlabelled, self._split.train, self._split.test
        )

    @cached_property
    def _scoring(self) -> Any:
        if self.positive is None:
            return self.scoring
        task = self.data.task
        task.positive_in(task.encode(self.data.y), self.positive)  # it may refuse to have one
        return scoring_about(self.scoring, self.data.schema.classes, self.positive)

    @property
    def _monotonic_cst(self) -> dict[str, int] | None:
        """`directions` as the search takes them: for the second of two classes."""
        classes = self.data.schema.classes
        if not self.directions or len(classes) != 2:
            return self.directions or None
        sign = 1 if bound_class(classes, self.positive) else -1
        return {name: sign * direction for name, direction in self.directions.items()}

    def _search(self, **running: Any) -> Any:
        return make_method(
            self.method,
            task=self.data.task,
            cost=self.cost,
            learner=self.learner,
            max_size=self.max_size,
            scoring=self._scoring,
            cv=None if self.data.times is None else forward_folds(self._split.train.times),  # type: ignore[arg-type]
            monotonic_cst=self._monotonic_cst,
            families=self.families,
            device=self.device,
            mhz=self.mhz,
            teacher=self._encoder,
            random_state=self.seed,
            **self.device_limits,
            **self.columns,
            **running,
        )

    def _refitted(self, run: Run) -> Run:
        train, test = self._split.train, self._split.test
        # A model has no score for a class that only the held-out rows have.
        test = test.take(np.isin(train.task.classes_of(test.y), train.task.classes_of(train.y)))
        y, groups = np.concatenate([train.y, test.y]), None
        if train.groups is not None and test.groups is not None:
            groups = np.concatenate([train.groups, test.groups])
        run.model._refit([train, test], y, groups, self.unlabelled)
        return replace(run, n_refitted_rows=len(y))


def _scored(
    run: Run,
    held_out: HeldOutRows,
    baselines: dict[str, Baseline],
    points: list[int],
    seconds: float,
    progress: Progress,
) -> Run:
    """`run` with the scores of its point, of the baselines, and for `seconds` of other `points`."""
    scores, rivals, notices = {}, {}, [*run.notices]
    others = [point for point in points if point != run.point]
    keeps_outputs = run.model._has_programs and run.task.takes_rules
    kept_rows = held_out.rows_to_keep(len(run.front)) if keeps_outputs else None
    if kept_rows is not None:
        y = held_out.y[kept_rows]
        run = replace(run, held_out_y=y.astype(np.min_scalar_type(y.max())))

    def score(point: int) -> None:
        size = run.front.sizes[point].item()
        scores[point] = held_out.score(run.model._on_point(point), size, kept_rows)

    try:
        score(run.point)
        for name in progress.track(baselines, "Fitting the baselines", len(baselines)):
            try:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model = baselines[name].fitted(run.settings["seed"])
                    tuned = baselines[name].tuned(model, run.settings["seed"])
                rivals[name] = held_out.score(tuned, baselines[name].size_of(model))
            except (ValueError, AttributeError) as error:  # such as a want of probabilities
                notices.append(f"The baseline {name!r} is left out: {error}")
        clock = Clock(seconds)
        for point in progress.track(others, "Scoring the front", len(others)):
            if clock.seconds_left():
                score(point)
    except KeyboardInterrupt:
        notices.append("Scoring was ended by Ctrl-C.")
        run = replace(run, cut_short_by="interrupted")
    if not scores.keys() >= set(others):
        notices.append(
            f"There was time to score {len(scores)} of the {len(run.front)} points on held-out "
            "rows, spread over the front."
        )
    estimates = {name: estimate for name, (_, estimate) in rivals.items()}
    return replace(
        run,
        scores={point: compared(*scores[point], estimates) for point in scores},
        baselines={name: score for name, (score, _) in rivals.items()},
        notices=notices,
    )


def _digest(data: Dataset) -> str:
    """A run also depends on the names of the classes or labels, which the schema holds."""
    return joblib.hash((data.fingerprint(), repr(data.schema)))
