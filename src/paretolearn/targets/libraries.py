"""The C as a library: a .zip for Arduino and PlatformIO, or a .cmake file beside the sources."""

from dataclasses import replace
from io import BytesIO
from math import prod
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from paretolearn.devices import DEVICES
from paretolearn.program.costs import footprint
from paretolearn.program.ops.network import Network
from paretolearn.program.program import Program
from paretolearn.targets.c.integers import entries_of, text_columns
from paretolearn.targets.c.source import templates
from paretolearn.targets.c.syntax import literal, prefix_of
from paretolearn.targets.c.target import C, IntegerC
from paretolearn.targets.described import Described
from paretolearn.targets.target import Rendered, Target

# Arduino compiles a file again only if it is newer than its object, and unzipping keeps its date.
# The time of the export would not do: a build of another model may come between it and the
# unzipping. This is the last year that a 32-bit time holds.
_LATER_THAN_ANY_BUILD = (2037, 12, 31, 0, 0, 0)
_SMALLEST_BUFFER = 32


class Arduino(IntegerC):
    name, suffix = "An Arduino library", ".zip"

    def render(self, model: Described, path: Path) -> Rendered:
        name, program = prefix_of(path.stem), model.program
        rendered = super().render(model, Path(f"{name}.c"))
        width = prod(model.array_shape) if model.array_shape else len(entries_of(program))
        context = {"name": name, "program": program, "device": DEVICES[str(program.device)]}
        context |= {"width": width, "texts": text_columns(program), "names": len(model.names)}
        files = {f"src/{file.name}": content for file, content in rendered.files.items()}
        detects = program.firing and program.firing.is_costed
        sketch = (
            "stream" if detects or getattr(program.readers[0], "streaming", False) else "sketch"
        )
        if isinstance(program.readers[0], Network):  # a frame takes longer than a sample does
            sketch, context["buffer_samples"] = "buffered", _buffer_samples(program)
        for file, template in [
            ("library.properties", "library.properties.jinja"),
            ("library.json", "library.json.jinja"),
            ("examples/Predict/Predict.ino", f"{sketch}.ino.jinja"),
        ]:
            files[file] = templates().get_template(template).render(context).encode()
        with ZipFile(packed := BytesIO(), "w") as archive:
            for file, content in files.items():
                entry = ZipInfo(f"{name}/{file}", _LATER_THAN_ANY_BUILD)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, content, ZIP_DEFLATED)
        advice = (
            "In the Arduino IDE, choose Sketch > Include Library > Add .ZIP Library. "
            "For PlatformIO, unzip it into the project's lib folder."
        )
        return replace(rendered, files={path: packed.getvalue()}, notes=(advice, *rendered.notes))

    def sources(self, rendered: Rendered) -> dict[str, str]:
        with ZipFile(BytesIO(*rendered.files.values())) as archive:
            names = [name for name in archive.namelist() if name.endswith((".c", ".h"))]
            return {Path(name).name: archive.read(name).decode() for name in names}


def _buffer_samples(program: Program) -> int:
    """A power of 2, above the samples that arrive during all the work of a window or a hop."""
    device, rate = DEVICES[str(program.device)], program.readers[0].sample_rate or 0  # type: ignore[attr-defined]
    seconds = footprint(program, device).cycles / device.hertz
    return max(1 << int(seconds * rate).bit_length(), _SMALLEST_BUFFER)


class _WithCMake(Target):
    """Adds a file that defines a CMake library to what a target for C writes."""

    name, suffix = "A CMake library", ".cmake"

    def render(self, model: Described, path: Path) -> Rendered:
        name = prefix_of(path.stem)
        rendered = super().render(model, path.with_name(f"{name}.c"))  # type: ignore[safe-super]
        file = literal(path.name)[1:-1]
        script = templates().get_template("library.cmake.jinja").render(name=name, file=file)
        advice = f"In CMake, include {path.name} and link paretolearn::{name}."
        files = {path: script.encode()} | rendered.files
        return replace(rendered, files=files, notes=(advice, *rendered.notes))


class CMake(_WithCMake, C):
    pass


class IntegerCMake(_WithCMake, IntegerC):
    pass
