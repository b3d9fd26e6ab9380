"""What float C and integer C share: the ops' templates, and the frame of the two files."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, Template

from paretolearn.program.quantised import Quantised
from paretolearn.search.identity import digest
from paretolearn.targets.c import syntax
from paretolearn.targets.described import Described
from paretolearn.targets.target import environment


class Sources(NamedTuple):
    """`array_bytes` leaves out the names of the classes."""

    header: str
    source: str
    array_bytes: int
    stack_bytes: int


class Source:
    """Collects the routines of one C file, as the ops' templates ask for them.

    A template sees this object as `c`, all of `context`, and the constants of its op's module.
    """

    def __init__(self, name: str, **context: Any) -> None:
        self.context = {"c": self, "name": name, "NAME": name.upper()}
        self.context |= {
            "answer_type": "int",
            "has_probabilities": True,
            "score_type": "",
        } | context
        self.routines: dict[str, str] = {}
        self._macros: dict[str, Any] = {}

    def macro(self, op: Any, name: str = "{}") -> Any:
        """The macro `name` of an op or its class, or else of the nearest base class that has one.

        In `name`, ``{}`` stands for the class's own name. It is None if there is no such macro.
        """
        for base in (op if isinstance(op, type) else type(op)).__mro__:
            if (module := base.__module__) not in self._macros:
                constants = {k: v for k, v in vars(sys.modules[module]).items() if k.isupper()}
                self._macros[module] = _beside(module).make_module(constants | self.context)
            if found := getattr(self._macros[module], name.format(base.__name__), None):
                return found
        return None

    def of(self, op: Any, name: str, *arguments: Any) -> str:
        return self.macro(op, name)(op, *arguments)

    def require(self, macro: Callable[..., str], *arguments: Any, name: str = "") -> str:
        """Put a macro's code in the file, once, and after all that it requires in turn."""
        if (name := name or macro.name) not in self.routines:  # type: ignore[attr-defined]
            self.routines[name] = macro(*arguments)
        return ""

    def call(self, macro: Any) -> str:
        """The name of the function that a macro defines, which is now required."""
        return self.require(macro) + macro.name

    def files(self, dialect: str, stem: str, **context: Any) -> tuple[str, str]:
        """The header and the source. The template `dialect` fills in their frames."""
        context |= self.context | {"stem": stem}
        context["dialect"] = templates().get_template(f"{dialect}.c.jinja").make_module(context)
        source, header = (
            templates().get_template(f"model.{x}.jinja").render(context) for x in "ch"
        )
        return header, syntax.prefixed(source, context["name"])


def context_of(model: Described, stem: str, real: str = "") -> dict[str, Any]:
    """What every template may need of a model. `output` is the last parameter of `predict`.

    `real` is the C type of the caller's numbers, unless those are integers.
    """
    syntax.check_stem(stem)
    program, output_type = model.program, model.program.decision.output_type
    return {
        "name": syntax.prefix_of(stem),
        "model": model,
        "program": program,
        "output": output_type and f", {output_type} *labels",
        "answer_type": program.decision.answer_type(real),
        "has_probabilities": program.decision.has_probabilities,
        "score_type": program.decision.has_score and (real or "int16_t"),
        "stream_state": [
            state for op in (*program.ops, program.firing) if op for state in op.state
        ],
        "digest": f"0x{digest((program, [*map(str, model.names)]))[:8].upper()}ul",
    }


@cache
def templates() -> Environment:
    return environment(
        {"literal": syntax.literal},
        identifiers=syntax.identifiers,
        target_identifiers=syntax.target_identifiers,
        listed=syntax.listed,
        single=lambda value: syntax.numbers(np.array([value], np.float32))[0],
        packed=Quantised.of_levels,
        room_for=lambda names: max(len(str(name).encode()) for name in names) + 1,
    )


@cache
def _beside(module: str) -> Template:
    """NAME.c.jinja for the module in NAME.py. It is empty if there is none."""
    path = Path(getattr(sys.modules[module], "__file__", module)).with_suffix(".c.jinja")
    return templates().from_string(path.read_text("utf-8") if path.exists() else "")
