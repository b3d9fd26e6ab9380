"""Rerun Table 2 of the MOEA/D-SPAR paper at its full 200 x 800."""

import itertools

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import reproduction
from benchmarks.reproduction import means, publish, publish_image
from benchmarks.spar_trials import METHODS, run_all_methods
from paretolearn.experiments.measures import PERCENTAGES
from paretolearn.experiments.results import Comparison
from paretolearn.experiments.running import Outcome

# The quickest first, so that a run that is stopped has finished as many as it could.
SETS = ("emotions", "yeast", "genbase", "scene", "image", "birds", "enron", "langlog")
AT_SAME_EVALUATIONS = ("emotions", "birds")
N_RUNS = 5  # the fewest to which the paper's test of significance applies
PAPER_WINS = pd.DataFrame(
    {"hypervolume": ["0/0/16", "9/5/2", "10/5/1"], "igd": ["1/3/12", "7/5/4", "10/4/2"]},
    list(METHODS),
)


def main() -> None:
    full = "30 runs, with the wrapper at the same evaluations on all sets"
    given = reproduction.arguments(__doc__, full, SETS)
    n_runs = 30 if given.full else N_RUNS
    groups = Parallel(given.jobs)(
        delayed(run_all_methods)(
            given.data, data, seed, same_time=not (given.full or data in AT_SAME_EVALUATIONS)
        )
        for data, seed in itertools.product(given.sets, range(n_runs))
    )
    publish_all([*itertools.chain.from_iterable(groups)])


def publish_all(outcomes: list[Outcome]) -> None:
    comparison = Comparison(outcomes)
    publish_indicators(comparison)
    publish_wins(comparison)
    publish_sizes(comparison.runs)
    publish_image("spar_fronts", comparison.plot_fronts())


def publish_indicators(comparison: Comparison) -> None:
    runs = comparison.runs.groupby(["dataset", "method"], sort=False)
    table = {
        "runs": runs.size().astype(str),
        "hypervolume": comparison.tables["hypervolume"].stack(),
        "IGD": comparison.tables["igd"].stack(),
        "evaluations": runs["n_evaluations"].mean().map("{:,.0f}".format),
        "CPU seconds": runs["cpu_seconds"].mean().map("{:.0f}".format),
    }
    publish(
        "spar_indicators",
        "On the test rows: mean ± standard deviation. More hypervolume is better, and less IGD.",
        pd.concat(table, axis=1).rename_axis(["dataset", "method"]),
    )


def publish_wins(comparison: Comparison) -> None:
    runs = comparison.runs.set_index(["dataset", "seed", "method"])
    counts = {}
    for name, scores in {"hypervolume": runs["hypervolume"], "IGD": -runs["igd"]}.items():
        scores = scores.unstack(sort=False)
        for worse, better in itertools.combinations(METHODS, 2):
            ahead = (scores[better] > scores[worse]).groupby("dataset", sort=False)
            counts[f"{better} over {worse}", name] = (
                ahead.sum().astype(str) + " of " + ahead.size().astype(str)
            )
    publish(
        "spar_leads",
        "In how many runs one method was ahead of another on the same split.",
        pd.DataFrame(counts).T.sort_index(level=0, sort_remaining=False).rename_axis(["", "by"]),
    )
    figures = {
        f"ours, on {comparison.runs['dataset'].nunique()} sets": comparison.tables["wins"],
        f"the paper's, on {len(SETS)}": PAPER_WINS,
    }
    wins = pd.concat(figures).stack().unstack(1, sort=False).swaplevel().sort_index()
    publish(
        "spar_wins",
        "Wins/draws/losses against the other two methods, by the test of significance.",
        wins.rename_axis(["indicator", "figures"]),
    )


def publish_sizes(runs: pd.DataFrame) -> None:
    endings = {f"{percent}%": f"at_{percent}" for percent in PERCENTAGES} | {"all": "of_all"}
    columns = {}
    for share, ending in endings.items():
        loss, precision = (
            means(runs, f"{measure}_{ending}").drop("mean").stack()
            for measure in ("hamming_loss", "average_precision")
        )
        columns[share] = loss.map("{:.4f}".format) + precision.map(" / {:.3f}".format)
    publish(
        "spar_sizes",
        "ML-kNN's mean test Hamming loss / average precision, on the subset that the search rated "
        "best within each share of the features.",
        pd.DataFrame(columns),
    )


if __name__ == "__main__":
    main()
