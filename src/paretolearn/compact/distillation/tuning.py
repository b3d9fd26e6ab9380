"""Choosing by validation all that depends on the data's noise, on the first few folds.

That is the teachers' settings, the weights of their blend, and how the students learn from it.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.optimize import Bounds, minimize

from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.scaling import columns_of
from paretolearn.compact.distillation.teachers import Teachers, frequencies
from paretolearn.compact.examples import Examples
from paretolearn.compact.networks.shape import Shape
from paretolearn.compact.networks.training import Weights, train
from paretolearn.compact.training_data import Stream
from paretolearn.evaluation.uncertainty import of_mean, standard_error
from paretolearn.pareto.front import ENOUGH_GROUPS
from paretolearn.search.driver import Driver

ROWS_TO_TUNE_ON = 400
"""Folds are taken until they hold out this many."""

_LEAST_GAIN = 0.002
# A teacher is tuned if its loss is this near the least, or its share of the blend this large.
_NEAR, _LARGE_SHARE = 1.1, 0.25
_LEAST_SHARE = 0.04
_LEAST_SHARE_SWAPPED = 0.1
_N_FOR_LOGS = 2
_OF_STUDENTS = {"share_of_truth": (0.1, 0.3, 0.7), "decay": (0.001, 0.01, 0.04)}
# Inputs that were chosen on the training rows fit those better than they will fit new ones.
_DECAYS_FOR_CHOSEN_INPUTS = (0.12, 0.4, 1.0)
# For classes a strong decay is the usual one, but it would shrink a number towards its mean.
_DECAYS_FOR_CLASSES, _USUAL_DECAY_FOR_CLASSES = (0.01, *_DECAYS_FOR_CHOSEN_INPUTS), 0.4
_TEMPERATURES = (1.0, 2.0)
_MOST_EXTRA_BITS = 4
_PILOT_INPUTS, _PILOT_UNITS = 48, 24

Settings = dict[str, float]
_MOST_BLENDED_SCORES = 500_000


class Result(NamedTuple):
    """What some settings gave for the held-out rows. The losses are weighted."""

    settings: Settings
    losses: np.ndarray
    logits: np.ndarray

    def beats(self, other: "Result", groups: np.ndarray | None = None) -> bool:
        """By more than a standard error, since few rows would else choose by luck.

        The rows of one of `groups` count as one piece of evidence, and a single one shows nothing.
        Of a few, either each must gain, or together they must pass a t test.
        """
        gains = other.losses - self.losses
        margin = gains.std() / len(gains) ** 0.5
        if groups is not None:
            names, units = np.unique(groups, return_inverse=True)
            if (n_groups := len(names)) < 2:
                return False
            # Two groups would often both gain by chance.
            if n_groups == 2 or (np.bincount(units, gains) <= 0).any():
                evenly = np.ones(len(gains))
                margin = standard_error(*(of_mean(r.losses, evenly, units) for r in (self, other)))
                margin *= stats.t.ppf(0.95, n_groups - 1) if n_groups < ENOUGH_GROUPS else 1
        return gains.mean() > max(margin, _LEAST_GAIN * other.losses.mean())


def climbed(
    best: Result,
    values: Mapping[str, tuple[float, ...]],
    result_of: Callable[[Settings], Result],
    groups: np.ndarray | None = None,
) -> Result:
    """Move each setting in turn along its `values`, for as long as that is clearly better."""
    for name, ladder in values.items():
        place = ladder.index(best.settings[name])
        for way in (ladder[:place][::-1], ladder[place + 1 :]):
            for value in way:
                if not (result := result_of(best.settings | {name: value})).beats(best, groups):
                    break
                best = result
            if best.settings[name] != ladder[place]:
                break
    return best


def tuned_teachers(folds: list[Fold], teachers: Teachers, driver: Driver, share: float) -> Tuning:
    """The teachers that are worth their time, and their settings. Short of time, the defaults."""
    if any(teacher.settings for teacher in teachers):
        with driver.stoppable(share):
            return _tuned_teachers(folds, teachers, driver)
    return Tuning({number: teacher.defaults for number, teacher in enumerate(teachers)})


def _tuned_teachers(folds: list[Fold], teachers: Teachers, driver: Driver) -> Tuning:
    with_logs = [fold.with_logs() for fold in folds]
    workers, memo = driver.workers((folds, with_logs, teachers)), driver.memo("teachers")

    def results(starts: dict[int, Result | None], logs: bool) -> dict[int, Result]:
        tasks = [(number, logs, start) for number, start in starts.items()]
        keys = [b"%d %d %d" % (number, logs, start is None) for number, _, start in tasks]
        found = memo.mapped(workers, _result, tasks, "Tuning the teachers", keys)
        return {number: Result(*each) for number, each in zip(starts, found, strict=True)}

    numbers, logs = [number for number, teacher in enumerate(teachers) if teacher.settings], False
    if with_logs[0].scaling.shifts.any():
        quickest = dict.fromkeys(numbers[-_N_FOR_LOGS:])
        plain, logged = (min(results(quickest, each).values(), key=_loss) for each in (False, True))
        logs = bool(logged.beats(plain, _groups(folds)))
    found = results(dict.fromkeys(numbers), logs)
    shares, least = _shares_of_blend(folds, found), min(map(_loss, found.values()))
    near = [n for n in numbers if _loss(found[n]) <= _NEAR * least]
    found |= results({n: found[n] for n in numbers if n in near or shares[n] > _LARGE_SHARE}, logs)
    shares = _shares_of_blend(folds, found)
    kept = {
        n: found[n].settings if n in found else {}
        for n in range(len(teachers))
        if n in near or shares.get(n, 1) > _LEAST_SHARE
    }
    # Synthetic rows are made in the way that suits the teachers which count.
    stepwise = sum(share for n, share in shares.items() if teachers[n].is_stepwise)
    noises = [each.settings["noise"] for each in found.values() if "noise" in each.settings]
    share_swapped = float(max(stepwise**2, _LEAST_SHARE_SWAPPED))
    return Tuning(kept, logs=logs, noise=min([Tuning.noise, *noises]), share_swapped=share_swapped)


def _loss(result: Result) -> float:
    return float(result.losses.mean())


def _shares_of_blend(folds: list[Fold], found: dict[int, Result]) -> dict[int, float]:
    """How much of the blend's variation is each teacher's."""
    logits = np.stack([_pooled(folds, frequencies, 0, {}), *(r.logits for r in found.values())])
    weights = blend_of(logits, _held_out(folds))[1:]
    centred = folds[0].labelled.loss.centred(logits[1:])
    parts = weights * centred.std(axis=1).mean(axis=1) + 1e-9
    return dict(zip(found, (parts / parts.sum()).tolist(), strict=True))


def _result(
    shared: tuple[list[Fold], list[Fold], Teachers], task: tuple[int, bool, Result | None]
) -> tuple:
    """With the teacher's defaults, or the best that climbing from an earlier result finds."""
    number, logs, start = task
    folds = shared[1] if logs else shared[0]
    teacher, held_out = shared[2][number], _held_out(folds)

    def result_of(settings: Settings) -> Result:
        """The losses are those after calibration, since the blend will see to that."""
        logits = _pooled(folds, teacher.logits, number, settings)
        both = np.stack([_pooled(folds, frequencies, 0, {}), logits])
        losses = held_out.losses(np.tensordot(blend_of(both, held_out), both, 1))
        return Result(settings, held_out.weights * losses, logits)

    return tuple(
        climbed(start, teacher.settings, result_of, _groups(folds))
        if start
        else result_of(teacher.defaults)
    )


def _pooled(
    folds: list[Fold], logits: Callable[..., np.ndarray], number: int, settings: Settings
) -> np.ndarray:
    generators = (fold.data.generator(Stream.TEACHER, number, fold.number) for fold in folds)
    parts = [logits(fold, rng, **settings) for fold, rng in zip(folds, generators, strict=True)]
    return np.vstack(parts).astype(np.float32)


def _held_out(folds: list[Fold]) -> Examples:
    return folds[0].data.labelled[np.concatenate([fold.test for fold in folds])]


def _groups(folds: list[Fold] | list[DistillationSet]) -> np.ndarray | None:
    """Those of the held-out rows."""
    groups = folds[0].data.groups
    return None if groups is None else groups[np.concatenate([fold.test for fold in folds])]


def tuned_students(sets: list[DistillationSet], task: tuple[()]) -> Settings:
    """How far students should trust the teachers, and their penalty, as a small network finds."""
    held_out = sets[0].data.labelled[np.concatenate([each.test for each in sets])]

    def result_of(settings: Settings) -> Result:
        logits = np.vstack([_pilot_logits(each.with_tuning(**settings)) for each in sets])
        return Result(settings, held_out.weights * held_out.losses(logits), logits)

    temperatures = tuple(dict.fromkeys(map(held_out.loss.temperature, _TEMPERATURES)))
    values = _OF_STUDENTS | {"temperature": temperatures}
    start = {name: getattr(sets[0].tuning, name) for name in values}
    if sets[0].has_costly_inputs and held_out.loss.has_dispersion:
        values["decay"] += _DECAYS_FOR_CHOSEN_INPUTS
    elif sets[0].has_costly_inputs:
        values["decay"], start["decay"] = _DECAYS_FOR_CLASSES, _USUAL_DECAY_FOR_CLASSES
    best = climbed(result_of(start), values, result_of, _groups(sets))
    if not held_out.loss.has_dispersion:
        return best.settings
    guessing = held_out.mean_loss(np.tile(held_out.prior_scores, (len(best.losses), 1)))
    precision = np.log2(max(guessing / max(held_out.mean_loss(best.logits), 1e-9), 1)) / 2
    return best.settings | {"extra_bits": min(int(precision + 0.75), _MOST_EXTRA_BITS)}


def _pilot_logits(taught: DistillationSet) -> np.ndarray:
    data, read = taught.data, np.sort(taught.orders[0][:_PILOT_INPUTS])
    scaling, rows = taught.scaled[-1]
    temperature = taught.tuning.temperature
    examples = replace(taught.examples, rows=columns_of(rows, read)).at_temperature(temperature)
    shape, rng = Shape(len(read), width=_PILOT_UNITS), data.generator(Stream.TUNING)
    settings = data.recipe.optimiser(shape, taught.n_rows, taught.tuning, final=False)
    start = Weights.random(shape.sizes(examples.n_scores), 0, rng, examples.prior_scores)
    weights = train(start, examples, replace(settings, n_steps=2 * settings.n_steps), rng)
    scaling = scaling[read]
    return weights.times(temperature).scores(
        scaling(data.inputs.take(data.labelled.rows[taught.test], scaling.features))
    )


def blend_of(logits: np.ndarray, held_out: Examples, most: ArrayLike = np.inf) -> np.ndarray:
    """The weights, from 0 to `most`, of least log loss for (teachers x rows x scores) logits."""
    every = slice(None, None, 1 + logits[0].size // _MOST_BLENDED_SCORES)
    logits = held_out.loss.centred(logits[:, every].astype(float))
    targets, weights = held_out.targets[every], held_out.weights[every]
    sizes = np.maximum(np.sqrt(np.square(logits).mean(axis=(1, 2))), 0.2)
    flat = logits.reshape(len(logits), -1) / sizes[:, None]

    least = min(weights @ held_out.loss.value(targets, each) for each in logits)
    weights = weights / held_out.loss.dispersion(least / (weights.sum() or 1))

    def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (blend @ flat).reshape(targets.shape)
        slopes = flat @ (weights[:, None] * held_out.loss.raw_grad(targets, scores)).ravel()
        # The penalty shares the weight among equals, and bounds it when no row is wrong.
        return blend @ blend / 2 + weights @ held_out.loss.value(targets, scores), blend + slopes

    start = np.full(len(flat), 1 / len(flat))
    return minimize(loss, start, jac=True, bounds=Bounds(0, sizes * most)).x / sizes
