"""What commands print: results on standard output, and notices and errors on standard error."""

import re
import signal
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from paretolearn.runtime.memory import TooLittleMemory

MISTAKE = 2
INTERRUPTED = 130

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST_TABLE = 1000

# A message names a setting in backticks, as Python spells it: `missing` or `missing='tbd'`.
_SETTING = re.compile(r"""`(\w+)(?:=('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^`\s]+))?`""")
_SAME_NAME = """categorical cost decimal encoding groups header ignore index labels_xml learner
    max_size max_time method missing out overwrite prices refit resume seed separator sheet target
    device dialect dtype max_cycles max_ram mhz table teacher test text tolerance unlabelled
    coverage families channels clock hop id normal names recording sample_rate task window"""
_OF_DECISIONS = "costs decreasing increasing max_error order_by positive precision recall threshold"
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in f"{_SAME_NAME} {_OF_DECISIONS}".split()}
_FLAGS |= {
    "always_keep": "--keep",
    "background": "--background",
    "data": "DATA",
    "estimator": "--learner",
    "max_bytes": "--max-size",
    "max_features": "--max-size",
    "max_learners": "--max-size",
    "min_features": "--min-columns",
    "monotonic_cst": "--increasing or --decreasing",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "scoring": "--score",
    "trusted": "--trust",
}


def with_flags(message: str) -> str:
    """A lower layer's message, with the settings that it names spelled as flags."""

    def spelled(match: re.Match[str]) -> str:
        name, value = match.groups()
        if value == "False" and name == "check":
            return "--no-check"
        if name not in _FLAGS:
            return match[0]
        return _FLAGS[name] if value in (None, "True") else f"{_FLAGS[name]} {value}"

    return _SETTING.sub(spelled, message)


def say(text: str = "") -> None:
    """Print a result."""
    print(_printable(text))


def notify(*notices: str) -> None:
    """Print what the user should know besides the result."""
    for notice in notices:
        print(f"Note: {_printable(with_flags(notice))}", file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], n_left: int = 1) -> None:
    """Print a table whose first `n_left` columns are aligned left, and the others right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        side = "left" if position < n_left else "right"
        table.add_column(Text(_printable(name)), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _WIDEST_TABLE).print(table)


def _printable(text: str) -> str:
    """`text` without the characters by which a file could steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show each warning once, as a notice, and end a user's mistake with one message."""
    shown: set[str] = set()

    def show_once(message: Warning | str, category: type, *origin: Any, **output: Any) -> None:
        if (text := _notice_of(message, category)) and text not in shown:
            shown.add(text)
            notify(text)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_once  # type: ignore[assignment]
            yield
    except BrokenPipeError:
        raise  # the reader left, as `head` does; Typer ends quietly
    except KeyboardInterrupt:
        _stop("Interrupted.", INTERRUPTED)
    except BrokenExecutor:
        _stop("Error: A worker process died, perhaps for lack of memory. Lower --jobs.", 1)
    except (ValueError, OSError, MemoryError) as error:
        _stop(f"Error: {_explain(error)}", MISTAKE)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C, for the moment that it takes to store what a long search found."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _notice_of(warning: Warning | str, category: type) -> str | None:
    """Other libraries warn of settings and code that a command's user neither chose nor sees."""
    if category.__name__ == "ConvergenceWarning":
        return "Some learners stopped at their limit of iterations, and are used as they were then."
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    issuer = next(name for name in modules if name not in (__name__, "warnings", "_py_warnings"))
    is_own = issuer.startswith("paretolearn.") and issubclass(category, UserWarning)
    return str(warning) if is_own else None


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Check the path, its permissions and the free space."
    if isinstance(error, MemoryError) and not isinstance(error, TooLittleMemory):
        return "Memory ran out. Use fewer rows or columns, or lower --jobs."
    return str(error)


def _stop(message: str, status: int) -> NoReturn:
    print(_printable(with_flags(message)), file=sys.stderr)
    raise typer.Exit(status) from None
