"""From the training data to a distillation set for each fold, in the time that there is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from paretolearn.compact.distillation.distillation_set import DistillationSet, distillation_set
from paretolearn.compact.distillation.fold import Fold, fold_of
from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.teachers import Teachers, frequencies
from paretolearn.compact.distillation.tuning import (
    ROWS_TO_TUNE_ON,
    blend_of,
    tuned_students,
    tuned_teachers,
)
from paretolearn.compact.training_data import Stream, TrainingData
from paretolearn.evaluation.splitting import Fold as Split
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.search.driver import Driver

# When each phase ends, as a share of `max_time`.
_TUNING_ENDS, _TEACHING_ENDS, _RANKING_ENDS = 0.2, 0.4, 0.55
_CELLS_IN_A_HURRY, _ROWS_IN_A_HURRY = 200_000, 2000
_MOST_ROWS_FOR_TUNING = 20_000
_NO_ROWS = np.zeros(0, int)


def distillation_sets(
    data: TrainingData, teachers: Teachers, splits: Sequence[Split], driver: Driver
) -> list[DistillationSet]:
    """One for each split, and last one on all rows. Short of time, only the first."""
    sets: list[DistillationSet] = []
    with driver.stoppable(_RANKING_ENDS):
        folds = []
        for number, split in enumerate(splits):
            driver.clock.check()
            folds.append(fold_of(data, number, *split))
        n_held_out = np.cumsum([len(fold.test) for fold in folds])
        folds.append(_of_all_rows(data, len(splits)))
        n_tuned = min(int(np.searchsorted(n_held_out, ROWS_TO_TUNE_ON)) + 1, len(splits))
        tuning = tuned_teachers([*map(_sampled, folds[:n_tuned])], teachers, driver, _TUNING_ENDS)
        if driver.stop_reason != "n_generations":  # before the teachers' logits are stored
            driver.stop_storing()
        if not driver.is_interrupted:
            sets.extend(_taught(folds, teachers, tuning, driver))
        if sets and sets[0].tuning.teachers and data.recipe.tunes_students:
            workers, memo = driver.workers(sets[:n_tuned]), driver.memo("pilots")
            (settings,) = memo.mapped(workers, tuned_students, [()], "Tuning the students")
            sets = [each.with_tuning(**settings) for each in sets]
    if driver.stop_reason != "n_generations":
        driver.notes.append("The fit was stopped before all its teachers were trained.")
        driver.stop_storing()
    if sets:
        return sets if len(sets) > len(splits) else sets[:1]
    n_cells = data.labelled.rows.size / len(data.labelled.targets) + 1
    most = int(min(_ROWS_IN_A_HURRY, _CELLS_IN_A_HURRY / n_cells)) + 1
    fold = fold_of(data, 0, *splits[0], most=most).with_rows_to_teach(Tuning())
    return [
        distillation_set(([fold], [_logits(([fold], teachers, Tuning()), (-1, 0))], Tuning()), 0)
    ]


def retaught(
    data: TrainingData,
    teachers: Teachers,
    tuning: Tuning,
    driver: Driver,
) -> DistillationSet:
    """On all rows, with what an earlier fit chose."""
    (made,) = _taught([_of_all_rows(data, 0)], teachers, tuning, driver)
    return made


def _of_all_rows(data: TrainingData, number: int) -> Fold:
    return fold_of(data, number, np.arange(len(data.labelled.targets)), _NO_ROWS)


def _sampled(fold: Fold) -> Fold:
    """Tuning fits each teacher many times, so it takes a sample of a large fold."""
    if len(fold.train) <= _MOST_ROWS_FOR_TUNING:
        return fold
    sides = (
        rows[sample_rows(len(rows), _MOST_ROWS_FOR_TUNING, 0)] for rows in (fold.train, fold.test)
    )
    train, test = sides
    return fold_of(fold.data, fold.number, train, test)


def _taught(
    folds: list[Fold], teachers: Teachers, tuning: Tuning, driver: Driver
) -> Iterator[DistillationSet]:
    ready = []
    for fold in folds:
        driver.clock.check()
        ready.append((fold.with_logs() if tuning.logs else fold).with_rows_to_teach(tuning))
    positions = range(len(ready))
    workers, memo = driver.workers((ready, teachers, tuning)), driver.memo("logits")
    logits = [[_logits((ready, teachers, tuning), (-1, position)) for position in positions]]
    with driver.stoppable(_TEACHING_ENDS):
        for count, number in enumerate(tuning.teachers, start=1):
            phase = f"Training teacher {count} of {len(tuning.teachers)}"
            tasks = [(number, position) for position in positions]
            logits.append(memo.mapped(workers, _logits, tasks, phase))
    if driver.is_interrupted:
        raise KeyboardInterrupt
    of_folds = list(zip(*logits, strict=True))
    held_out = [
        np.stack([each[fold.held_out] for each in of_fold])
        for fold, of_fold in zip(ready, of_folds, strict=True)
    ]
    tuning = replace(tuning, teachers=dict([*tuning.teachers.items()][: len(logits) - 1]))
    if len(ready) > 1:
        truth = ready[0].data.labelled[np.concatenate([fold.test for fold in ready])]
        most = [np.inf, *(teachers[number].most_weight for number in tuning.teachers)]
        blend = blend_of(np.concatenate(held_out, axis=1), truth, most)
        tuning = replace(tuning, blend=tuple(blend))
    blended = [np.tensordot(np.array(tuning.blend, np.float32), each, 1) for each in of_folds]
    del logits, of_folds  # with many classes, they are most of a fit's memory
    ranking = driver.workers((ready, blended, tuning), local=True)
    sets = ranking.map(distillation_set, positions, "Ranking the inputs")
    has_own = teachers[0].is_users and tuning.teachers
    for made, said in zip(sets, held_out, strict=True):
        yield replace(made, own_teacher_logits=said[1]) if has_own else made


def _logits(shared: tuple[list[Fold], Teachers, Tuning], task: tuple[int, int]) -> np.ndarray:
    """Teacher -1 gives the frequencies."""
    (number, position), (folds, teachers, tuning) = task, shared
    fold = folds[position]
    rng = fold.data.generator(Stream.TEACHER, max(number, 0), fold.number)
    teacher = frequencies if number < 0 else teachers[number].logits
    return teacher(fold, rng, **tuning.teachers.get(number, {})).astype(np.float32)
