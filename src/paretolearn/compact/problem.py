"""The search for the best shape under each budget of bytes, on the first fold."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from paretolearn.compact.lesson import Lesson
from paretolearn.compact.shapes import LEAST_BITS, MOST_BITS, Shape
from paretolearn.compact.stored import CompactModel
from paretolearn.compact.students import trial_of
from paretolearn.compact.teaching import memoised
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.ordering import coarse_to_fine
from paretolearn.runtime.workers import Workers
from paretolearn.search.protocols import Mating

_FIRST_BUDGET = 32
_FINER_BELOW = 1024
_N_SALVAGED = 4
_TRIES_FOR_A_CHILD = 10


def smallest_shape(lesson: Lesson, budget: int = 0) -> Shape:
    return Shape(budget, 1, first_bits=LEAST_BITS, bits=LEAST_BITS)


def budgets_for(lessons: list[Lesson], max_bytes: int | None) -> np.ndarray:
    """Powers of two, and halfway steps where each byte counts, up to the largest useful model."""
    whole = lessons[-1]
    tutor, n_inputs = whole.tutor, len(whole.order)
    least = whole.n_bytes(smallest_shape(whole))
    if max_bytes is not None and max_bytes < least:
        raise ValueError(f"No model fits `max_bytes={max_bytes}`: the smallest has {least} bytes.")
    widest = Shape(0, n_inputs, width=tutor.most_units(whole.n_rows), first_bits=6, bits=6)
    most = min(whole.n_bytes(widest), least + tutor.most_weights(whole.n_rows) * 6 // 8)
    powers = 2 ** np.arange(math.ceil(math.log2(max(most, _FIRST_BUDGET))) + 1)
    budgets = np.union1d(powers, powers[(powers >= 128) & (powers < _FINER_BELOW)] * 3 // 2)
    budgets = budgets[(budgets >= max(least, _FIRST_BUDGET)) & (budgets <= powers[-1])]
    if max_bytes is not None and max_bytes < budgets[-1]:
        return np.append(budgets[budgets < max_bytes], max_bytes)
    return budgets


def filled(lesson: Lesson, shape: Shape, keep_inputs: bool = False) -> Shape:
    """The nearest shape that fits its budget and leaves little of it unused."""
    n_inputs, n_scores = len(lesson.order), lesson.n_scores
    most_units = lesson.tutor.most_units(lesson.n_rows)
    shape = shape._replace(
        n_inputs=min(shape.n_inputs, n_inputs), width=min(shape.width, most_units)
    )
    if keep_inputs and shape.width:
        shape = lesson.largest(shape, "width", most_units)
    for _ in range(2):  # a narrowing that tidying removes leaves bytes over
        shape = lesson.largest(shape, "n_inputs", n_inputs)
        if shape.width:
            shape = lesson.largest(shape, "width", most_units)
        shape = shape.tidied(n_scores)
    if lesson.n_bytes(shape) > shape.budget:
        return lesson.largest(smallest_shape(lesson, shape.budget), "n_inputs", n_inputs)
    return shape


def _tried(shared: tuple[Lesson, int], genes: tuple[int, ...]) -> tuple[CompactModel, float]:
    lesson, seed = shared
    return trial_of(lesson, Shape(*genes), np.random.default_rng([seed, 2, *genes]))


@dataclass(frozen=True, eq=False)
class BudgetProblem:
    """Sub-problem i seeks the shape with the least loss on the guide in `budgets[i]` bytes."""

    workers: Workers[tuple[Lesson, int]]
    memo: Memo[tuple[CompactModel, float]]
    budgets: np.ndarray
    objective_names: tuple[str, ...] = ("guide_loss", "n_bytes")

    @property
    def lesson(self) -> Lesson:
        return self.workers.shared[0]

    def tried(self, shapes: list[Shape]) -> list[tuple[CompactModel, float]]:
        return memoised(self.memo, self.workers, _tried, shapes, "Trying shapes")

    def sample(self, rng: Generator) -> np.ndarray:
        """The best seed for each budget."""
        seeds = self._seeds()
        losses = [loss for _, loss in self.tried(seeds)]
        best = {seeds[i].budget: seeds[i] for i in np.argsort(losses, kind="stable")[::-1]}
        return np.array([best[budget] for budget in self.budgets])

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        shapes = shapes_of(genomes)
        pairs = zip(shapes, self.tried(shapes), strict=True)
        return np.array([(loss, min(model.n_bytes, s.budget)) for s, (model, loss) in pairs])

    def salvage(self) -> np.ndarray:
        seeds = self._seeds()
        known = [seed for seed in seeds if np.array(seed, "<i8").tobytes() in self.memo]
        return np.array(list(dict.fromkeys(seeds[:_N_SALVAGED] + known)))

    def _seeds(self) -> list[Shape]:
        lesson = self.lesson
        budgets = self.budgets[coarse_to_fine(len(self.budgets))].tolist()
        seeds = [lesson.tutor.shapes(b, len(lesson.order), lesson.n_scores) for b in budgets]
        places = range(max(map(len, seeds)))
        shapes = (of_budget[i] for i in places for of_budget in seeds if i < len(of_budget))
        return list(dict.fromkeys(filled(lesson, shape) for shape in shapes))


def shapes_of(genomes: np.ndarray) -> list[Shape]:
    return [Shape(*genes) for genes in genomes.tolist()]


@dataclass(frozen=True, eq=False)
class Reshaping:
    """A child changes one gene of its sub-problem's shape, or adapts a neighbour's shape."""

    problem: BudgetProblem

    def __call__(self, genomes: np.ndarray, mating: Mating, rng: Generator) -> np.ndarray:
        shapes = shapes_of(genomes)
        return np.array([self._child(shapes, own, other, rng) for own, other, _ in mating.parents])

    def _child(self, shapes: list[Shape], own: int, other: int, rng: Generator) -> Shape:
        lesson, budget = self.problem.lesson, int(self.problem.budgets[own])
        for _ in range(_TRIES_FOR_A_CHILD):
            if rng.random() < 0.25:
                child = _scaled(shapes[other], budget)
            else:
                child = _mutated(_scaled(shapes[own], budget), lesson.n_scores, rng)
            child = filled(lesson, child, keep_inputs=rng.random() < 0.5)
            if child != shapes[own]:
                break
        return child


def _scaled(shape: Shape, budget: int) -> Shape:
    """Weights grow with the product of two sizes, so each size grows with the budget's root."""
    growth = math.sqrt(budget / shape.budget)
    genes = {gene: getattr(shape, gene) for gene in ("n_inputs", "rank", "width", "code")}
    sizes = {gene: size and max(1, round(size * growth)) for gene, size in genes.items()}
    return shape._replace(budget=budget, **sizes)


def _mutated(shape: Shape, n_scores: int, rng: Generator) -> Shape:
    gene = str(rng.choice(["rank", "rank", "width", "width", "code", "first_bits", "bits"]))
    value, is_up = getattr(shape, gene), rng.random() < 0.5
    if gene.endswith("bits"):
        value = int(np.clip(value + (1 if is_up else -1), LEAST_BITS, MOST_BITS))
    elif value:
        change = max(1, round(value * rng.uniform(0.15, 0.4)))
        value = 0 if rng.random() < 0.1 else value + (change if is_up else -change)
    elif gene == "width":
        value = max(2, shape.rank or n_scores)
    else:
        before, after = shape.n_inputs, shape.width or n_scores
        if gene == "code":
            before, after = shape.width, n_scores
        value = round(rng.uniform(0.4, 0.8) * before * after / (before + after))
    return shape._replace(**{gene: value})
