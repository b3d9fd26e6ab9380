"""The `demo` command."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from paretolearn.cli.console import say
from paretolearn.cli.fit import fit
from paretolearn.cli.options import Jobs, MaxTime

_DIGIT, _KINDS = (
    {"target": ["digit"], "ignore": ["is_*"]},
    {"target": ["is_*"], "ignore": ["digit"]},
)
_JOBS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "device": (
        "Which digit is it? Error against flash and cycles on a Cortex-M0.",
        "bytes",
        _DIGIT | {"device": "cortex-m0", "max_size": "4KB"},
    ),
    "bytes": ("The same anywhere. Error against the model's bytes.", "bytes", _DIGIT),
    "classes": ("The same with SVMs. Error against the number of learners.", "learners", _DIGIT),
    "labels": ("What kind of digit is it? Loss against the number of pixels.", "columns", _KINDS),
}
_LABELS = {
    "is_even": (0, 2, 4, 6, 8),
    "is_above_four": (5, 6, 7, 8, 9),
    "is_prime": (2, 3, 5, 7),
    "is_looped": (0, 6, 8, 9),
}


def demo(
    context: Context,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="A folder for the data and the four RUNs.")
    ] = Path("paretolearn-demo"),
    max_time: MaxTime = 20,
    jobs: Jobs = None,
) -> None:
    """Search flash and cycles, bytes, learners and columns on handwritten digits."""
    data = out / "digits.csv"
    _write_digits(data)
    for name, (question, cost, flags) in _JOBS.items():
        say(f"== {question}\n")
        fit(
            context=context,
            data=data,
            cost=cost,
            max_time=max_time,
            jobs=jobs,
            out=out / name,
            overwrite=True,
            **flags,
        )
        say()
    run = shlex.quote(str(out / "device"))
    say("Try next:")
    say(f"  paretolearn pick {run} --max-size 1KB")
    say(f"  paretolearn predict {run} {shlex.quote(str(data))}")
    say(f"  paretolearn export {run} {shlex.quote(str(out / 'digits.c'))}")


def _write_digits(path: Path) -> None:
    from sklearn.datasets import load_digits

    from paretolearn.runtime.files import write_atomically

    table = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    labels = {name: table["digit"].isin(digits).astype(int) for name, digits in _LABELS.items()}
    content = table.assign(**labels).to_csv(index=False, lineterminator="\n").encode()
    if path.exists() and path.read_bytes() != content:
        raise FileExistsError(f"{path} is not the demo's own file. Name another folder with --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
