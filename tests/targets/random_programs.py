"""Programs of every shape that a family gives, with rows for them and the evaluator's answers."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from paretolearn.program.ops import (
    Affine,
    Apply,
    Calendar,
    Centre,
    Classes,
    Clip,
    Conditions,
    Labels,
    Log,
    Numbers,
    OneHot,
    Ordinal,
    Row,
    Rules,
    Scale,
    Scorecard,
    Select,
    Trees,
    TwoClasses,
)
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, narrowed, values_of
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs

FAMILIES = ("network", "rules", "trees")
DECISIONS = ("classes", "margin", "costs", "two", "unsure two", "labels", "unsure labels")
AWKWARD = ['"quoted"', "back\\slash\\", "*/ end /*", "naïve 日本", "what??/", "a\r\nb", "%s\t1"]
AWKWARD += ["it's; --", "</script><!--", "{0} $1 `${x}`", "__proto__", "(a|b.*", "x\u2028y"]
N_ROWS = 60


class Case(NamedTuple):
    """`X` is what the evaluator takes for the `inputs`."""

    model: Described
    inputs: Inputs
    X: np.ndarray

    def assert_answered(self, outputs):
        """But for the rows that a slight change of the scores would decide otherwise."""
        program = self.model.program
        scores = program.scores(self.X)
        slack = 1e-5 * (1 + np.abs(scores).max(axis=1, keepdims=True))
        expected, is_clear = program.decision(scores), np.ones(len(scores), bool)
        for nudge in np.vstack([np.eye(scores.shape[1]), -np.eye(scores.shape[1])]):
            is_same = program.decision(scores + slack * nudge) == expected
            is_clear &= is_same.reshape(len(scores), -1).all(axis=1)
        assert outputs.predicted[is_clear].tolist() == expected[is_clear].tolist()
        np.testing.assert_allclose(outputs.probabilities, program.predict_proba(self.X), atol=1e-4)


def random_case(seed, family=None, decision=None, *, table=None):
    rng = np.random.default_rng(seed)
    family, decision = family or rng.choice(FAMILIES), decision or rng.choice(DECISIONS)
    table = rng.random() < 0.6 if table is None else table
    readers, inputs, X = (_table if table else _array)(rng, keeps_missing=family != "network")
    n_scores = 1 if decision.endswith("two") else int(rng.integers(2, 12))
    program = Program(readers, (), TwoClasses())
    steps = {"network": network, "rules": rules, "trees": trees}[family]
    program = replace(program, steps=steps(rng, program.vectors(X), n_scores))
    program = replace(program, decision=_decision(rng, decision, program.scores(X)))
    names = np.array(AWKWARD[: max(n_scores, 2)]) if seed % 2 else 7 - np.arange(max(n_scores, 2))
    columns = [f"x{position}" for position in range(inputs.numbers.shape[1])]
    return Case(Described(program, names, tuple(columns)), inputs, X)


def _numbers(rng, width):
    """Decimals, so that many are a threshold's float32 and yet above or below it."""
    return (rng.normal(size=(N_ROWS, width)) * 3).round(1)


def _array(rng, keeps_missing):
    numbers = _numbers(rng, rng.choice([1, 5, 40]))
    numbers[rng.random(numbers.shape) < 0.1] = np.nan if keeps_missing else 0
    mask = rng.random(numbers.shape[1]) < rng.choice([0.05, 0.6, 1])
    mask[rng.integers(len(mask))] = True
    row = Row(len(mask), None if mask.all() else Select(mask))
    return (row,), Inputs(numbers, np.empty((N_ROWS, 0), object)), numbers[:, mask]


def _table(rng, keeps_missing):
    def fill(width):
        options = [0.0, rng.random(width).astype(np.float32), *[np.nan] * 2 * keeps_missing]
        return options[rng.integers(len(options))]

    def some(items):
        return tuple(rng.permutation(items)[: rng.integers(1, len(items) + 1)].tolist())

    names, numbers = rng.permutation(AWKWARD).tolist(), _numbers(rng, 2)
    hours = rng.integers(-24 * 400, 24 * 25_000, N_ROWS)
    cells = {names[0]: numbers[:, 0], names[1]: numbers[:, 1], names[2]: hours / 24}
    for values in cells.values():
        values[rng.random(N_ROWS) < 0.1] = np.nan
    cells[names[0]][:3] = -99.9
    for name in names[3:5]:
        cells[name] = rng.choice(np.array([*AWKWARD, "", "?", "tbd", "new"], object), N_ROWS)
    times = pd.DatetimeIndex(hours.astype("datetime64[h]").astype("datetime64[s]"))
    calendar = {"weekday": times.day_of_week, "month": times.month, "hour": times.hour}
    parts, hot, ordered = some([*calendar]), some(AWKWARD), some(AWKWARD)
    levels = rng.integers(-3, 9, len(ordered)).astype(np.float32) if rng.random() < 0.5 else None
    level_of = dict(zip(ordered, range(99) if levels is None else levels, strict=False))
    plain, one_hot = np.column_stack([cells[name] for name in names[:3]]), cells[names[3]][:, None]
    blocks = [
        (
            Numbers(tuple(names[:3]), fill(3), (-99.9,), (names[2],)),
            np.where(plain == -99.9, np.nan, plain),
        ),
        (
            Calendar(names[2], parts, fill(len(parts))),
            np.column_stack([calendar[part] for part in parts]) + 0 * plain[:, 2:],
        ),
        (
            OneHot(names[3], hot, fill(len(hot)), ("", "?", "tbd")),
            np.where(np.isin(one_hot, ["", "?", "tbd"]), np.nan, one_hot == np.array(hot, object)),
        ),
        (
            Ordinal(names[4], ordered, levels, fill(1)),
            np.array([[level_of.get(cell, np.nan)] for cell in cells[names[4]]]),
        ),
    ]
    readers, columns = zip(*(blocks[i] for i in some(range(len(blocks)))), strict=True)
    program = Program(readers, (), TwoClasses())
    inputs = (
        np.array([cells[name] for name in read], dtype).reshape(-1, N_ROWS).T
        for read, dtype in [(program.number_columns, float), (program.string_columns, object)]
    )
    return readers, Inputs(*inputs), np.hstack(columns)


def _positions(rng, width):
    return narrowed(np.sort(rng.permutation(width)[: rng.integers(1, width + 1)]))


def _affine(rng, n_inputs, width):
    weights = Quantised.of(rng.normal(size=(n_inputs, width)) / n_inputs**0.5, rng.integers(1, 9))
    bias = Quantised.of(rng.normal(size=width), rng.integers(1, 17))
    return Affine(weights, bias if rng.random() < 0.8 else None)


def network(rng, x, n_scores):
    width, steps = x.shape[1], []

    def add(step):
        nonlocal x
        steps.append(step)
        x = step(x)

    if rng.random() < 0.5:
        positions = _positions(rng, width)
        add(Clip(positions, *np.quantile(x[:, positions], [0.2, 0.8], axis=0).astype(np.float32)))
    if rng.random() < 0.5:
        positions = _positions(rng, width)
        add(Log(positions, rng.uniform(0.5, 2, len(positions)).astype(np.float32)))
    if rng.random() < 0.5:
        positions = _positions(rng, width)
        add(Centre(positions, x[:, positions].mean(axis=0).astype(np.float32)))
    if np.abs(x).max() > 10 or rng.random() < 0.5:
        add(Scale(Quantised.of(-np.log2(np.abs(x).max(axis=0) / 2 + 0.5), rng.integers(3, 6))))
    for n_units in rng.integers(1, 20, rng.integers(3)).tolist():
        add(_affine(rng, x.shape[1], n_units))
        if rng.random() < 0.7:
            add(Apply("relu"))
    return (*steps, _affine(rng, x.shape[1], n_scores))


def _splits(rng, x, count):
    inputs = rng.integers(x.shape[1], size=count)
    thresholds = np.nan_to_num(x[rng.integers(len(x), size=count), inputs], nan=0.5)
    return narrowed(inputs), thresholds.astype(np.float32)


def rules(rng, x, n_scores):
    sets = [_positions(rng, x.shape[1])[:3] for _ in range(rng.integers(3))]
    inputs, thresholds = _splits(rng, x, rng.integers(not sets, 9))
    thresholds[rng.random(len(thresholds)) < 0.2] = np.nan
    members = narrowed([member for each in sets for member in each])
    tests = Conditions(
        inputs, thresholds, members, narrowed(np.cumsum([*map(len, sets)], dtype=int))
    )
    parents = narrowed(rng.integers(np.arange(rng.integers(1, 30)) + 1))
    conditions = narrowed(rng.integers(2 * tests.width, size=len(parents)))
    return tests, Rules(parents, conditions), _affine(rng, len(parents), n_scores)


def scorecard_case(seed, decision="two", *, table=None):
    """The columns of a scorecard follow its readers, so it is no step of `random_case`."""
    case = random_case(seed, "rules", decision, table=table)
    rng, program = np.random.default_rng(seed), case.model.program
    readers = tuple(r if isinstance(r, Row) else replace(r, fill=np.nan) for r in program.readers)
    sizes, thresholds, entries = [], [], iter(case.X.T)
    for reader in readers:
        own = [np.unique(np.float32(v[~np.isnan(v)])) for v in islice(entries, reader.width)]
        cuts = [np.sort(rng.permutation(values)[: rng.integers(5)]) for values in own]
        sizes += [-reader.width] if isinstance(reader, OneHot) else map(len, cuts)
        thresholds += [] if isinstance(reader, OneHot) else cuts
    points = rng.integers(-127, 128, sum(2 + abs(size) for size in sizes), np.int8)
    thresholds = np.concatenate([np.zeros(0, np.float32), *thresholds])
    card = Scorecard(narrowed(sizes), thresholds, points, int(rng.integers(-50, 50)))
    program = replace(program, readers=readers, steps=(card,))
    decision = replace(_decision(rng, decision, program.scores(case.X)), scale=np.log(2) / 20)
    return case._replace(model=replace(case.model, program=replace(program, decision=decision)))


def trees(rng, x, n_scores):
    is_boosted = rng.random() < 0.5
    sizes = rng.integers(0, 5, 2 * n_scores) if is_boosted else rng.integers(1, 40, 1)
    n_splits, roots = int(sizes.sum()), []
    children = np.empty((n_splits, 2), int)
    splits, leaves = iter(range(n_splits)), iter(range(n_splits, 10**6))

    def grown(size):
        if not size:
            return next(leaves)
        node, n_low = next(splits), rng.integers(size)
        children[node] = grown(n_low), grown(size - 1 - n_low)
        return node

    roots = narrowed([*map(grown, sizes)])
    values = rng.normal(size=(n_splits + len(sizes), 1 if is_boosted else n_scores))
    return (
        Trees(
            roots,
            narrowed(np.arange(len(sizes)) % n_scores),
            *_splits(rng, x, n_splits),
            narrowed(children),
            Quantised.of(values, rng.integers(1, 13)),
            rng.random(n_splits) < 0.5 if rng.random() < 0.5 else None,
        ),
    )


def _decision(rng, kind, scores):
    n, scale = scores.shape[1], rng.choice([1, 0.5])
    low, high = np.quantile(scores, [0.3, 0.6], axis=0).astype(np.float32) + np.float32(0.01)
    shifts = [None, high, Quantised.of(high, 8)][rng.integers(3)]
    leads = np.ptp(np.sort(scores + (0 if shifts is None else values_of(shifts)))[:, -2:], axis=1)
    return {
        "classes": Classes(scale, shifts),
        "margin": Classes(scale, shifts, margin=float(np.median(leads)) + 0.01),
        "costs": Classes(scale, costs=(rng.random((n, n)) * (1 - np.eye(n))).astype(np.float32)),
        "two": TwoClasses(scale, float(high[0])),
        "unsure two": TwoClasses(scale, float(high[0]), float(low[0])),
        "labels": Labels(scale, shifts),
        "unsure labels": Labels(scale, shifts, low),
    }[kind]
