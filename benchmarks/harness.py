"""Running a benchmark's cases once each, and writing its tables."""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import psutil
from joblib.externals.loky import ProcessPoolExecutor, get_reusable_executor

from paretolearn.runtime.files import write_atomically

HERE = Path(__file__).parent
CASES = HERE / ".runs" / "cases"


def arguments(
    description: str, *parts: str, data: bool = True, seeds: bool = False
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the folder with multiclass/ and multilabel/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run")
    if seeds:
        parser.add_argument("--seeds", type=int, help="run only the first few seeds")
    return parser.parse_args()


def measure(
    case: Callable[..., dict], cases: Iterable[dict], *context, alone=False, folder=CASES
) -> pd.DataFrame:
    """A row per case. Finished cases are read from `folder`; delete it to start afresh.

    A case that runs `alone` has a new process, and so its own peak memory.
    """
    rows = []
    for settings in cases:
        name = "-".join(map(str, [case.__name__, *settings.values()]))
        path = folder / f"{name}.json"
        if not path.exists():
            if alone:
                with ProcessPoolExecutor(1) as process:
                    result = process.submit(_with_peak, case, *context, **settings).result()
            else:
                result = case(*context, **settings)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(result, default=float).encode())
            print(name, path.read_text(), flush=True)
        rows.append(settings | json.loads(path.read_text()))
    return pd.DataFrame(rows)


def _with_peak(case, *context, **settings) -> dict:
    """Adds `peak_gb`: the sum of the peaks of this process and its workers."""
    result = case(*context, **settings)
    # Not getrusage, by which a process inherits its parent's peak.
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in family]
    kilobytes = sum(map(int, re.findall(r"VmHWM:\s*(\d+)", "".join(statuses))))
    get_reusable_executor().shutdown()
    return result | {"peak_gb": kilobytes * 1024 / 1e9}


def timed(action: Callable, *args, clock=time.perf_counter):
    """The result, and the seconds that it took."""
    start = clock()
    return action(*args), clock() - start


def publish(name: str, table: pd.DataFrame, digits: int = 4) -> None:
    """Write benchmarks/results/NAME.md, which the manual includes."""

    def cell(value) -> str:
        if isinstance(value, float):
            return "" if pd.isna(value) else f"{value:.{digits if abs(value) < 10 else 1}f}"
        return str(value)

    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    text = "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / f"{name}.md").write_text(text)
    print(f"\n{name}\n{text}")
