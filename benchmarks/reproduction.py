"""What the two reproductions share: their arguments, their data and where their output goes."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from paretolearn.experiments.datasets import named_datasets
from paretolearn.experiments.results import Comparison
from paretolearn.experiments.running import run_trials
from paretolearn.experiments.tables import as_markdown
from paretolearn.experiments.trials import Trial

HERE = Path(__file__).parent


def arguments(description: str, full: str, sets: Sequence[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with multiclass/ and multilabel/")
    parser.add_argument("--full", action="store_true", help=full)
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go at once")
    if sets:
        parser.add_argument("--sets", nargs="+", choices=sets, default=sets, help="only these")
    return parser.parse_args()


def load(folder: Path, names: Iterable[str]) -> dict:
    try:
        return named_datasets([folder / f"{name}.arff.gz" for name in sorted(names)])
    except OSError as error:
        raise SystemExit(f"{error}\ndocs/data.md says where to get the data.") from None


def run(name: str, trials: list[Trial], datasets: dict, n_jobs: int) -> Comparison:
    """As `compare` does, but with trials whose settings differ from one data set to the next."""
    comparison = Comparison(run_trials(trials, datasets, HERE / ".runs" / name, n_jobs, True))
    if len(comparison.failures):
        raise SystemExit(f"Some runs failed:\n{comparison.failures.to_string()}")
    return comparison


def means(runs: pd.DataFrame, measure: str) -> pd.DataFrame:
    """(data sets x methods), and a last row with the mean over the data sets."""
    table = runs.pivot_table(measure, "dataset", "method", sort=False)
    table.loc["mean"] = table.mean()
    return table


def publish(name: str, caption: str, table: pd.DataFrame) -> None:
    text = f"{caption}\n\n{as_markdown(table)}\n"
    (HERE / "results" / f"{name}.md").write_text(text, encoding="utf-8")
    print(text)


def publish_image(name: str, figure: Figure) -> None:
    folder = HERE.parent / "docs" / "images"
    folder.mkdir(exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=90)
