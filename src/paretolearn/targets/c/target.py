"""The targets: a source and its header, in floats or for a device. A C compiler checks them."""

import shutil
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from paretolearn.devices import DEVICES
from paretolearn.program.costs import footprint
from paretolearn.program.ops import Op
from paretolearn.targets.c import measuring
from paretolearn.targets.c.floats import C_TYPES, has_c, print_c
from paretolearn.targets.c.integers import print_integer_c, values_of
from paretolearn.targets.c.source import Sources, templates
from paretolearn.targets.c.syntax import prefix_of
from paretolearn.targets.described import Described
from paretolearn.targets.target import (
    Inputs,
    Outputs,
    Rendered,
    Target,
    checked_dtype,
    notes_on_plain_inputs,
)


class _Compiled(Target):
    """`compiler` is the command that `run` builds with. By default it is the machine's own."""

    name, suffix = "C", ".c"

    def __init__(self, compiler: Sequence[str] = ()) -> None:
        found = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
        self.compiler = compiler or (found and [found, "-std=c99"]) or ()

    def missing_runner(self) -> str | None:
        return None if self.compiler else "a C compiler"

    def sources(self, rendered: Rendered) -> dict[str, str]:
        """The source and then the header, by their names."""
        return {
            p.name: text.decode()
            for p, text in rendered.files.items()
            if p.suffix.lower() in (".c", ".h")
        }

    @abstractmethod
    def _passed(self, model: Described, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and the strings of each row, as a caller passes them."""

    @abstractmethod
    def _samples(self, model: Described, recordings: np.ndarray) -> np.ndarray:
        """In the type that ``NAME_detect`` takes."""

    def _outputs(
        self, template: str, rendered: Rendered, inputs: bytes, **context: Any
    ) -> np.ndarray:
        """The doubles that the ``main`` in `template` writes, when it is built with the export."""
        files = self.sources(rendered)
        stem = Path(next(iter(files))).stem
        main = templates().get_template(template).render(context, stem=stem, name=prefix_of(stem))
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "model").mkdir()
            for file, text in zip(("model.c", f"{stem}.h"), files.values(), strict=True):
                (folder / "model" / file).write_text(text, "utf-8")
            (folder / "main.c").write_text(main, "utf-8")
            (folder / "inputs").write_bytes(inputs)
            build = [*self.compiler, "main.c", "model/model.c", "-o", "main", "-lm"]
            for command in (build, [str(folder / "main")]):
                subprocess.run(
                    command, cwd=folder, check=True, capture_output=True, errors="replace"
                )
            return np.fromfile(folder / "outputs")

    def detect(self, model: Described, rendered: Rendered, recordings: np.ndarray) -> np.ndarray:
        samples = self._samples(model, recordings).swapaxes(1, 2)
        sample_type = C_TYPES.get(samples.dtype.name, f"{samples.dtype}_t")
        context = {"shape": recordings.shape, "sample_type": sample_type}
        answers = self._outputs("detect.c.jinja", rendered, samples.tobytes(), **context)
        return answers.astype(int).reshape(len(recordings), -1)

    def run(self, model: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
        numbers, strings = self._passed(model, inputs)
        cells = b"".join(cell.replace("\0", " ").encode() + b"\0" for cell in strings.flat)
        n_rows, content = len(numbers), numbers.tobytes() + cells
        answers = self._outputs(
            "main.c.jinja",
            rendered,
            content,
            model=model,
            number_type=C_TYPES[numbers.dtype.name],
            sizes=(n_rows, numbers.size // n_rows, strings.shape[1], len(content)),
        ).reshape(n_rows, -1)
        probabilities, predicted = np.hsplit(
            answers, [len(model.names) + model.program.decision.has_score]
        )
        predicted = predicted.reshape(n_rows, *model.program.output_shape)
        return Outputs.of(model, predicted, probabilities.astype(np.float32))


class C(_Compiled):
    options = ("dtype",)

    def __init__(self, compiler: Sequence[str] = (), *, dtype: str = "float32") -> None:
        super().__init__(compiler)
        self.dtype = checked_dtype(dtype)

    @classmethod
    def prints(cls, op: Op) -> bool:
        return has_c(op)

    def render(self, model: Described, path: Path) -> Rendered:
        notes = notes_on_plain_inputs(model.program, self.dtype)
        return _rendered(print_c(model, path.stem, self.dtype), path, notes)

    def _passed(self, model: Described, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):  # a window's channels are interleaved
            return np.moveaxis(inputs.numbers, 1, -1).astype(self.dtype), inputs.strings

    def _samples(self, model: Described, recordings: np.ndarray) -> np.ndarray:
        return recordings.astype(self.dtype)


class IntegerC(_Compiled):
    """The machine's own compiler checks its answers, and an emulator its promise."""

    for_devices = True

    @classmethod
    def prints(cls, op: Op) -> bool:
        """An op without kernels could not have been lowered."""
        return True

    def render(self, model: Described, path: Path) -> Rendered:
        device = DEVICES[str(model.program.device)]
        detects = model.program.firing and getattr(model.program.readers[0], "streaming", False)
        subject = f", for {prefix_of(path.stem)}_detect over a hop" if detects else ""
        notes = (
            f"{path.stem}.h says what each entry of a row of int16 holds.",
            f"Promised on the {device.title}{subject}: {footprint(model.program, device)}.",
        )
        return _rendered(print_integer_c(model, path.stem), path, notes)

    def _passed(self, model: Described, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        return values_of(model, inputs)

    def _samples(self, model: Described, recordings: np.ndarray) -> np.ndarray:
        return model.program.readers[0].integers(recordings).astype(np.int16)  # type: ignore[attr-defined]

    def measure(self, model: Described, rendered: Rendered, inputs: Inputs) -> list[str]:
        outputs = self.run(model, rendered, inputs)
        return measuring.notes(model, self.sources(rendered), inputs, outputs)


def _rendered(sources: Sources, path: Path, notes: tuple[str, ...]) -> Rendered:
    files = {path: sources.source.encode(), path.with_suffix(".h"): sources.header.encode()}
    return Rendered(files, sources.array_bytes, sources.stack_bytes, notes)
