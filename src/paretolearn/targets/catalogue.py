"""The table of targets, and what follows from it: which takes a model, and why another does not."""

from itertools import filterfalse
from pathlib import Path
from typing import Any

from paretolearn.targets.c.target import C, IntegerC
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.foreign import Foreign
from paretolearn.targets.javascript import JavaScript
from paretolearn.targets.libraries import Arduino, CMake, IntegerCMake
from paretolearn.targets.onnx.target import Onnx
from paretolearn.targets.sql import Sql
from paretolearn.targets.target import Rendered, Target

TARGETS: tuple[type[Target], ...] = (
    Onnx,
    C,
    JavaScript,
    Sql,
    IntegerC,
    Arduino,
    CMake,
    IntegerCMake,
)


def targets_for(path: Path) -> list[type[Target]]:
    """The targets that write a file with this suffix. Raises ValueError if there is none."""
    if found := [target for target in TARGETS if target.suffix == path.suffix.lower()]:
        return found
    raise ValueError(
        f"The file's name must end in {_either([t.suffix for t in TARGETS])}; got {path.name!r}."
    )


def suffixes_for(model: Described) -> list[str]:
    """The suffixes of the targets that can print every op of `model`."""
    return [target.suffix for target in TARGETS if not _refusal(target, model)]


def render(model: Described, path: Path, options: dict[str, Any]) -> tuple[Target, Rendered]:
    """The target for `path`, and its files. A refusal names the formats that do work."""
    is_for_device = model.program.device is not None
    kind = max(targets_for(path), key=lambda target: target.for_devices == is_for_device)
    for option in options.keys() - kind.options:
        suffixes = [target.suffix for target in TARGETS if option in target.options]
        raise ValueError(f"`{option}` is only for a file that ends in {_either(suffixes)}.")
    target = kind(**options)
    try:
        if reason := _refusal(kind, model):
            raise ValueError(reason)
        return target, target.render(model, path)
    except ValueError as error:
        raise ValueError(f"{error} {_advice(model, kind)}".strip()) from error


def _refusal(target: type[Target], model: Described) -> str | None:
    if model.program.device and not target.for_devices:
        return f"{target.name} cannot hold a model that was fitted for a device."
    if target.for_devices and not model.program.device:
        return f"{target.name} can hold only a model that was fitted with `device=`."
    for op in filterfalse(target.prints, model.ops):
        name = op.title or f"op {type(op).__name__}"
        return f"{target.name} cannot hold this model's {name}."
    return None


def _advice(model: Described, refusing: type[Target]) -> str:
    others = [target for target in TARGETS if target is not refusing]
    if suffixes := [target.suffix for target in others if _takes(target, model)]:
        return f"This model can be exported to a {_either(suffixes)} file."
    if not any(isinstance(op, Foreign) for op in model.ops):
        return ""
    return (
        "No other format takes it. Give a selector scikit-learn's logistic regression, tree, "
        "forest or histogram boosting. Or fit a compact model (`cost='bytes'`), or a code "
        "(`cost='learners'`) of scikit-learn's own SVMs, linear models, trees, forests or "
        "histogram boosting. Leave the reading of named columns to a TableClassifier."
    )


def _takes(target: type[Target], model: Described) -> bool:
    if _refusal(target, model):
        return False
    try:
        target().render(model, Path(f"model{target.suffix}"))
    except ImportError:  # it will say what to install
        return True
    except ValueError:
        return False
    return True


def _either(words: list[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last
