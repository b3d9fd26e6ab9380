"""Linear codes, and networks with one layer of ReLU units, at a few bits a weight."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.scaling import columns_of, times
from paretolearn.compact.examples import Examples
from paretolearn.compact.families.family import Student, counted
from paretolearn.compact.networks.shape import MOST_BITS, Shape
from paretolearn.compact.networks.training import Weights, train
from paretolearn.compact.networks.warm_start import shrink_and_perturb, warm_started
from paretolearn.program.ops import Affine, Apply, Centre, Normalise, Scale, Step
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.tasks.losses import Loss

# A logarithm costs five bytes, so in between a model is tried with and without.
_LOGS_FROM, _NO_LOGS_UP_TO = 256, 512
_PLAIN_UNITS, _MOST_PLAIN_INPUTS = 32, 512


class Networks:
    shape = Shape
    is_nested = False
    is_monotonic = False

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        return _untrained(_smallest(budget), data, budget)

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        recipe, n_inputs = data.data.recipe, len(data.orders[budget.order])
        n_bytes, seeds = budget.size, []
        if len(budget.limits) > 1:  # code takes some of the flash, and cycles may run out first
            first = _filled(recipe.shapes(n_bytes, n_inputs, data.n_scores)[-1], data, budget)
            n_bytes = _untrained(first, data, budget).n_bytes
        for shape in recipe.shapes(n_bytes, n_inputs, data.n_scores):
            more = data.tuning.extra_bits
            shape = shape._replace(first_bits=shape.first_bits + more, bits=shape.bits + more)
            seeds += [shape._replace(logs=logs) for logs in _choices_of_logs(data, budget)]
        return list(dict.fromkeys(_filled(shape, data, budget) for shape in seeds))

    def plain(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        """The linear model on all inputs, and a network on the true targets."""
        bits, logs = min(MOST_BITS, max(budget.bits)), _choices_of_logs(data, budget)[0]
        linear = Shape(len(data.orders[budget.order]), first_bits=bits, bits=bits, logs=logs)
        if linear.n_inputs > _MOST_PLAIN_INPUTS:
            return [linear]
        network = linear._replace(width=_PLAIN_UNITS, plain=1)
        fewer = _largest(network, "n_inputs", linear.n_inputs, data, budget)
        return [linear, _largest(fewer, "width", _PLAIN_UNITS, data, budget)]

    def varied(
        self, shape: Shape, growth: float, data: DistillationSet, budget: Budget, rng: Generator
    ) -> Shape:
        shape = _scaled(shape, growth) if growth != 1 else _mutated(shape, data.n_scores, rng)
        return _filled(shape, data, budget, keep_inputs=rng.random() < 0.5)

    def fit(
        self,
        shape: Shape,
        data: DistillationSet,
        budget: Budget,
        rng: Generator,
        warm_start: Student | None,
        final: bool,
    ) -> Student:
        shape = shape._replace(n_inputs=min(shape.n_inputs, len(data.orders[budget.order])))
        if not data.is_continuation:  # this fold's best inputs may cost more than the first's
            shape = _largest(shape, "n_inputs", shape.n_inputs, data, budget)
        inputs = _inputs_of(shape, data, budget)
        start = Weights.random(shape.sizes(data.n_scores), shape.relu, rng, data.truth.prior_scores)
        if warm_start and warm_start.state:
            read, relu, *layers = warm_start.state
            _, *shared = np.intersect1d(inputs.scaling.features, read, return_indices=True)
            warm = warm_started(start, Weights(layers, int(relu[0])), *shared)
            start = shrink_and_perturb(warm, start)
        recipe, rows = data.data.recipe, data.scaled[shape.logs][1]
        n_rows = data.n_rows if shape.plain else data.n_effective
        settings = recipe.optimiser(shape, n_rows, data.tuning, final and not shape.plain)
        is_softened = data.tuning.teachers and not shape.plain
        temperature = data.truth.loss.temperature(
            recipe.temperature(data.tuning) if is_softened else 1
        )
        examples = replace(data.examples, rows=rows).at_temperature(temperature)
        if shape.plain:
            examples = replace(data.truth, rows=rows[: data.n_rows])
        if shape.plain or not data.tuning.teachers:
            settings = replace(settings, noise=recipe.noise(data.n_rows, data.tuning))
        weights = train(start, inputs.view(examples), settings, rng, shape.layer_bits)
        state = [inputs.scaling.features, np.array([shape.relu]), *weights.layers]
        steps = _layers(shape, inputs, weights.times(temperature), examples.loss)
        return Student(inputs.program(steps), state)

    def lineage(self, shape: Shape) -> tuple[bool, int]:
        return shape.width > 0, shape.plain

    def describe(self, program: Program) -> str | None:
        steps = [step for step in program.steps if isinstance(step, Affine | Apply)]
        layers = [step for step in steps if isinstance(step, Affine)]
        if not layers:
            return None
        parts = [] if len(steps) > len(layers) else ["linear"]
        for step, following in pairwise(steps):
            if not isinstance(step, Affine):
                continue
            if isinstance(following, Apply):
                parts.append(counted(step.width, "ReLU unit"))
            else:
                parts.append(
                    f"{'a code of length' if following is layers[-1] else 'rank'} {step.width}"
                )
        bits = sorted({layer.weights.bits for layer in layers})  # type: ignore[union-attr]
        return f"{', '.join(parts)}; {'- and '.join(map(str, bits))}-bit weights"


class _Inputs:
    """The best few inputs, as a stored network sees them: at scales that are quantised."""

    def __init__(self, data: DistillationSet, n_inputs: int, logs: int, order: int) -> None:
        self.read = np.sort(data.orders[order][:n_inputs])
        self.scaling = scaling = data.scaled[logs][0][self.read]
        exponents, self.common = scaling.quantised()
        self.factors = self.common * (
            np.ones(n_inputs) if exponents is None else 2**exponents.values
        )
        self.steps = scaling.steps
        if len(far := scaling.far):
            self.steps.append(Centre(far, scaling.centres[far].astype(np.float32)))
        self.steps += [] if exponents is None else [Scale(exponents)]
        self.steps += [Normalise(scaling.n_terms)] if scaling.n_terms else []
        self.readers = data.data.inputs.readers(scaling.features, scaling.fills)
        self.decision = data.data.task.decision
        # The first bias also holds the centres, and needs more bits for them.
        offset = np.linalg.norm(scaling.folded_centres * scaling.factors)
        self.bits_for_centres = min(round(np.log2(1 + offset / 2)), 8)

    def view(self, examples: Examples) -> Examples:
        rows = times(columns_of(examples.rows, self.read), self.factors / self.scaling.factors)
        n_terms = self.scaling.n_terms
        return replace(examples, rows=Normalise(n_terms)(rows) if n_terms else rows)

    def bias_bits(self, shape: Shape) -> list[int]:
        """For each layer; 0 for no bias."""
        bits = [0] * len(shape.layer_bits)
        bits[shape.relu] = bits[-1] = min(max(shape.bits + 3, 5), 8)
        bits[shape.relu] += self.bits_for_centres
        return bits

    def program(self, layers: list[Step]) -> Program:
        return Program(self.readers, (*self.steps, *layers), self.decision, self.scaling.features)


def _inputs_of(shape: Shape, data: DistillationSet, budget: Budget) -> _Inputs:
    key = "network", shape.n_inputs, shape.logs, budget.order
    if key not in data.cache:
        data.cache[key] = _Inputs(data, *key[1:])
    return data.cache[key]


def _untrained(shape: Shape, data: DistillationSet, budget: Budget) -> Program:
    inputs, layers = _inputs_of(shape, data, budget), []
    sizes = pairwise(shape.sizes(data.n_scores))
    for size, bits, of_bias in zip(sizes, shape.layer_bits, inputs.bias_bits(shape), strict=True):
        bias = Quantised.empty(size[1:], of_bias) if of_bias else None
        layers.append(Affine(Quantised.empty(size, bits), bias))
    return inputs.program(_with_units(layers, shape))


def _layers(shape: Shape, inputs: _Inputs, weights: Weights, loss: Loss) -> list[Step]:
    """The first matrix takes in the common factor, and the first bias the centres."""
    layers: list[Affine] = []
    shift = -inputs.scaling.folded_centres * inputs.factors
    plan = zip(
        weights.layers, weights.scales, shape.layer_bits, inputs.bias_bits(shape), strict=True
    )
    for layer, scale, bits, of_bias in plan:
        matrix = Quantised.of(layer[:-1], bits, scale)
        shift = shift @ matrix.values + layer[-1]
        if not layers:
            matrix = replace(matrix, scale=float(np.float32(matrix.scale * inputs.common)))
        if layer is weights.layers[-1]:
            shift = loss.symmetric(shift)
        layers.append(Affine(matrix, Quantised.of(shift, of_bias) if of_bias else None))
        if of_bias:
            shift = np.zeros_like(shift)
    return _with_units(layers, shape)


def _with_units(layers: list[Affine], shape: Shape) -> list[Step]:
    units = [Apply("relu")] if shape.width else []
    return [*layers[: shape.relu + 1], *units, *layers[shape.relu + 1 :]]


def _choices_of_logs(data: DistillationSet, budget: Budget) -> list[int]:
    if not (data.tuning.logs and budget.platform.has_logarithm and budget.size >= _LOGS_FROM):
        return [0]
    return [1, 0] if budget.size <= _NO_LOGS_UP_TO else [1]


def _smallest(budget: Budget) -> Shape:
    return Shape(1, first_bits=min(budget.bits), bits=min(budget.bits))


def _largest(shape: Shape, gene: str, most: int, data: DistillationSet, budget: Budget) -> Shape:
    def program_of(count: int) -> Program:
        return _untrained(shape._replace(**{gene: count}), data, budget)

    return shape._replace(**{gene: budget.largest(program_of, most)})


def _filled(
    shape: Shape, data: DistillationSet, budget: Budget, keep_inputs: bool = False
) -> Shape:
    """The nearest shape that fits its budget and leaves little of it unused."""
    n_inputs, most_units = (
        len(data.orders[budget.order]),
        data.data.recipe.most_units(data.n_effective),
    )
    first_bits, bits = (
        min(budget.bits, key=lambda bits: abs(bits - wanted))
        for wanted in (shape.first_bits, shape.bits)
    )
    shape = shape._replace(
        n_inputs=min(shape.n_inputs, n_inputs),
        width=min(shape.width, most_units),
        first_bits=first_bits,
        bits=bits,
    )
    if keep_inputs and shape.width:
        shape = _largest(shape, "width", most_units, data, budget)
    for _ in range(2):  # a narrowing that tidying removes leaves bytes over
        shape = _largest(shape, "n_inputs", n_inputs, data, budget)
        if shape.width:
            shape = _largest(shape, "width", most_units, data, budget)
        elif shape.rank and shape.n_inputs == n_inputs and not data.data.inputs.n_terms:
            shape = _largest(shape, "rank", min(n_inputs, data.n_scores), data, budget)
        shape = shape.tidied(data.n_scores)
    if budget.admits(_untrained(shape, data, budget)):
        return shape
    return _largest(_smallest(budget), "n_inputs", n_inputs, data, budget)


def _scaled(shape: Shape, growth: float) -> Shape:
    """Weights grow with the product of two sizes, so each size grows with the budget's root."""
    genes = {gene: getattr(shape, gene) for gene in ("n_inputs", "rank", "width", "code_length")}
    root = math.sqrt(growth)
    return shape._replace(**{gene: n and max(1, round(n * root)) for gene, n in genes.items()})


def _mutated(shape: Shape, n_scores: int, rng: Generator) -> Shape:
    gene = str(rng.choice(["rank", "rank", "width", "width", "code_length", "first_bits", "bits"]))
    value, is_up = getattr(shape, gene), rng.random() < 0.5
    if gene.endswith("bits"):
        value += 1 if is_up else -1
    elif value:
        change = max(1, round(value * rng.uniform(0.15, 0.4)))
        value = 0 if rng.random() < 0.1 else value + (change if is_up else -change)
    elif gene == "width":
        value = max(2, shape.rank or n_scores)
    else:
        before, after = shape.n_inputs, shape.width or n_scores
        if gene == "code_length":
            before, after = shape.width, n_scores
        value = round(rng.uniform(0.4, 0.8) * before * after / (before + after))
    return shape._replace(**{gene: value})
