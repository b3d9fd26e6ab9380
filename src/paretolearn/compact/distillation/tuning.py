"""Choosing by validation all that depends on the data's noise, on the first few folds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from paretolearn.compact.distillation.blending import blend_of
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.scaling import columns_of
from paretolearn.compact.distillation.teachers import Teacher, frequencies
from paretolearn.compact.examples import Examples
from paretolearn.compact.networks.shape import Shape
from paretolearn.compact.networks.training import Weights, train
from paretolearn.compact.training_data import Stream
from paretolearn.search.driver import Driver

ROWS_TO_TUNE_ON = 400
"""Folds are taken until they hold out this many."""

_LEAST_GAIN = 0.005
_HOPELESS = 1.3
_LEAST_SHARE_OF_BLEND = 0.04
_LEAST_SHARE_SWAPPED, _LEAST_NOISE = 0.1, 0.1
_N_FOR_LOGS = 2
_OF_STUDENTS = {"share_of_truth": (0.1, 0.3, 0.7), "decay": (0.001, 0.01, 0.04)}
_PILOT_INPUTS, _PILOT_UNITS = 48, 24

Settings = dict[str, float]
Result = tuple[Settings, float, np.ndarray]
"""A teacher's settings, its loss on the held-out rows, and its logits for them."""


def tuned_teachers(folds: list[Fold], driver: Driver, share: float) -> Tuning:
    """The teachers that are worth their time, and their settings. Any that it skips are kept."""
    teachers = folds[0].data.teachers
    tuning = Tuning({number: teacher.defaults for number, teacher in enumerate(teachers)})
    numbers = [number for number, teacher in enumerate(teachers) if teacher.settings]
    if not numbers:
        return tuning
    memo = driver.memo("teachers")
    with driver.stoppable(share):
        with_logs = [fold.with_logs() for fold in folds]
        workers = driver.workers((folds, with_logs))

        def results(numbers: list[int], logs: bool, climbs: bool) -> list[Result]:
            tasks = [(number, logs, climbs) for number in numbers]
            return memo.mapped(workers, _result, tasks, "Tuning the teachers")

        if with_logs[0].scaling.shifts.any():
            plain, logged = (
                min(loss for _, loss, _ in results(numbers[:_N_FOR_LOGS], logs, False))
                for logs in (False, True)
            )
            tuning = replace(tuning, logs=logged < (1 - _LEAST_GAIN) * plain)
        found = dict(zip(numbers, results(numbers, tuning.logs, False), strict=True))
        least = min(loss for _, loss, _ in found.values())
        shares = _shares_of_blend(folds, found)
        hopeful = [n for n in numbers if found[n][1] <= _HOPELESS * least or shares[n]]
        found = dict(zip(hopeful, results(hopeful, tuning.logs, True), strict=True))
        tuning = _from_results(tuning, teachers, found, _shares_of_blend(folds, found))
    return tuning  # noqa: RET504 - the phase may end early


def _from_results(
    tuning: Tuning,
    teachers: tuple[Teacher, ...],
    found: dict[int, Result],
    shares: dict[int, float],
) -> Tuning:
    """Synthetic rows are made in the way that suits the teachers which count."""
    kept = {n: found[n][0] for n in found if shares[n]}
    kept |= {n: {} for n, teacher in enumerate(teachers) if not teacher.settings}
    noises = [settings["noise"] for settings, *_ in found.values() if "noise" in settings]
    stepwise = sum(share for n, share in shares.items() if teachers[n].is_stepwise)
    return replace(
        tuning,
        teachers=dict(sorted(kept.items())),
        noise=max([_LEAST_NOISE, *noises]),
        share_swapped=float(np.clip(1.5 * stepwise, _LEAST_SHARE_SWAPPED, 1)),
    )


def _shares_of_blend(folds: list[Fold], found: dict[int, Result]) -> dict[int, float]:
    """How much of the blend's variation is each teacher's, or 0 if that is next to nothing."""
    logits = np.stack([_pooled(folds, frequencies), *(logits for *_, logits in found.values())])
    weights = blend_of(logits, _held_out(folds))[1:]
    centred = logits[1:] - _held_out(folds).softmax * logits[1:].mean(axis=2, keepdims=True)
    parts = weights * centred.std(axis=1).mean(axis=1) + 1e-9
    shares = parts / parts.sum()
    return dict(zip(found, (shares * (shares >= _LEAST_SHARE_OF_BLEND)).tolist(), strict=True))


def _result(shared: tuple[list[Fold], list[Fold]], task: tuple[int, bool, bool]) -> Result:
    number, logs, climbs = task
    folds = shared[logs]
    teacher, held_out, results = folds[0].data.teachers[number], _held_out(folds), []

    def loss_of(settings: Settings) -> float:
        """Once it is calibrated, since the blend will see to that."""
        logits = _pooled(folds, teacher.logits, number, settings)
        both = np.stack([_pooled(folds, frequencies), logits])
        loss = held_out.log_loss(np.tensordot(blend_of(both, held_out), both, 1))
        results.append((settings, loss, logits))
        return loss

    best = climbed(teacher.defaults, teacher.settings if climbs else {}, loss_of)
    return next(result for result in results if result[0] == best)


def _pooled(
    folds: list[Fold],
    logits: Callable[..., np.ndarray],
    number: int = 0,
    settings: Settings | None = None,
) -> np.ndarray:
    generators = (fold.data.generator(Stream.TEACHER, number, fold.number) for fold in folds)
    parts = (
        logits(fold, rng, **settings or {}) for fold, rng in zip(folds, generators, strict=True)
    )
    return np.vstack(list(parts)).astype(np.float32)


def _held_out(folds: list[Fold]) -> Examples:
    return folds[0].data.labelled[np.concatenate([fold.test for fold in folds])]


def climbed(
    start: Settings, values: dict[str, tuple[float, ...]], loss_of: Callable[[Settings], float]
) -> Settings:
    """Move each setting in turn along its `values`, for as long as that clearly lowers the loss."""
    best, least = start, loss_of(start)
    for name, ladder in values.items():
        place = ladder.index(start[name])
        for way in (ladder[:place][::-1], ladder[place + 1 :]):
            for value in way:
                if (loss := loss_of(best | {name: value})) > (1 - _LEAST_GAIN) * least:
                    break
                best, least = best | {name: value}, loss
            if best[name] != start[name]:
                break
    return best


def tuned_students(sets: list[DistillationSet], _: object = None) -> Settings:
    """How far students should trust the teachers, and their penalty, as a small network finds."""

    def loss_of(settings: Settings) -> float:
        return float(np.mean([_pilot_loss(each.with_tuning(**settings)) for each in sets]))

    start = {name: getattr(sets[0].tuning, name) for name in _OF_STUDENTS}
    return climbed(start, _OF_STUDENTS, loss_of)


def _pilot_loss(distillation: DistillationSet) -> float:
    data, read = distillation.data, np.sort(distillation.orders[0][:_PILOT_INPUTS])
    scaling, rows = distillation.scaled[distillation.tuning.logs]
    examples = replace(distillation.examples, rows=columns_of(rows, read))
    shape, rng = Shape(len(read), width=_PILOT_UNITS), data.generator(Stream.TUNING)
    settings = data.recipe.optimiser(shape, distillation.n_rows, distillation.tuning, final=False)
    start = Weights.random(shape.sizes(examples.n_scores), 0, rng, examples.prior_scores)
    weights = train(start, examples, replace(settings, n_steps=2 * settings.n_steps), rng)
    held_out, scaling = data.labelled[distillation.test], scaling[read]
    return held_out.log_loss(
        weights.scores(scaling(data.inputs.take(held_out.rows, scaling.features)))
    )
