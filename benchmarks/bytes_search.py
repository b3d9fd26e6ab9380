"""Whether MOEA/D's generations earn their time, against the seeds alone and random shapes."""

import time
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.business import TARGETS, business_split
from benchmarks.bytes import cases, fitted
from benchmarks.harness import arguments, measure, publish
from benchmarks.protocol import CLASS_SETS, CLEAN_SETS, split
from paretolearn import CompactClassifier, TableClassifier
from paretolearn.compact import fitting
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.search import Variation
from paretolearn.compact.students import Candidate

BUDGETS = (128, 256, 512)  # where the shape matters most
N_GENERATIONS, N_MUTATIONS = 6, 3
LONGER = 1.5


def random_child(self, held, own, other, rng):
    """A seed of any family in the population, changed a few times, whatever their losses."""
    data, budget, parent = (
        self.students.sets[0],
        self.students.budgets[own],
        held[rng.integers(len(held))],
    )
    seeds = parent.family.candidates(data, budget)
    shape = seeds[rng.integers(len(seeds))]
    for _ in range(N_MUTATIONS):
        shape = parent.family.varied(shape, 1, data, budget, rng)
    return Candidate(int(own), parent.kind, shape)


def patient(self, *arguments, optimiser=Recipe.optimiser, **named):
    """Spends on longer training what the generations would have taken."""
    settings = optimiser(self, *arguments, **named)
    return replace(settings, n_steps=int(LONGER * settings.n_steps))


VARIANTS = {
    "seeds, trained longer": (0, (Recipe, "optimiser", patient)),
    "MOEA/D": (N_GENERATIONS, None),
    "random search": (N_GENERATIONS, (Variation, "_child", random_child)),
}


def searches(folder, data, seed):
    """All variants learn from the same teachers, whose time is left out."""
    is_table, taught, result = data in TARGETS, [], {}
    rows = (
        business_split(folder, data, seed) if is_table else split(folder, "multiclass", data, seed)
    )

    def once(*arguments, teach=fitting.distillation_sets, optimiser=Recipe.optimiser):
        if not taught:
            start = time.process_time()
            with patch.object(Recipe, "optimiser", optimiser):
                taught.extend(teach(*arguments))
            result["teaching"] = time.process_time() - start
        return [replace(each, cache={}) for each in taught]

    for name, (n_generations, change) in VARIANTS.items():
        search = CompactClassifier(max(BUDGETS), n_generations=n_generations, random_state=seed)
        with ExitStack() as patches:
            patches.enter_context(patch.object(fitting, "distillation_sets", once))
            if change:
                patches.enter_context(patch.object(*change))
            model, seconds = fitted(TableClassifier(search) if is_table else search, rows)
        result[f"{name}: seconds"] = seconds - result.pop("teaching", 0)
        for budget in BUDGETS:
            picked = model.pick(max_size=budget)
            chances = picked.predict_proba(rows.X_test)
            result[f"{name}: error {budget}"] = rows.error(picked)
            result[f"{name}: log loss {budget}"] = log_loss(
                rows.y_test, chances, labels=picked.classes_
            )
    return result


def main():
    folder, sets = arguments(__doc__).data, (*CLASS_SETS, *CLEAN_SETS, *TARGETS)
    means = measure(searches, cases(sets), folder).mean(numeric_only=True)
    columns = {f"{loss} {n}": f"{loss}, {n} B" for loss in ("error", "log loss") for n in BUDGETS}
    columns["seconds"] = "seconds"
    table = {name: {columns[key]: means[f"{name}: {key}"] for key in columns} for name in VARIANTS}
    publish("bytes_search", pd.DataFrame(table).T.rename_axis("variant"))


if __name__ == "__main__":
    main()
