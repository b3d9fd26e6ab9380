"""Build C for a device, run it in an emulator, and measure its flash, RAM and cycles."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from paretolearn.devices.device import Build, Device, Footprint
from paretolearn.devices.emulation.toolchain import compiled, linked, sizes_of, version_of

__all__ = ["Emulated", "emulate", "missing_tools", "version_of"]

_MAIN = """
int {entry}(const void *{out_type});
int main(void) {{ return {entry}((void *)0x100{more}); }}
"""


@dataclass(frozen=True)
class Emulated:
    """What a function took.

    Attributes
    ----------
    flash : int
        Text and data of a program that calls it, less those of an empty ``main``.
    ram : int
        Its static data, and the deepest stack of any row.
    answers, cycles : ndarray of shape (n_rows,)
        The cycles include the call and the return.
    outputs : ndarray of uint8, of shape (n_rows, n_out)
    instructions : ndarray of shape (n_rows,), or None
        simavr does not count them.
    """

    flash: int
    ram: int
    answers: np.ndarray
    cycles: np.ndarray
    outputs: np.ndarray
    instructions: np.ndarray | None = None

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.flash, self.ram, int(self.cycles.max()))


def missing_tools(device: Device) -> str | None:
    """What `emulate` needs and this machine lacks."""
    programs = [device.compiler, *device.emulator.programs]
    missing = [program for program in programs if not shutil.which(program)]
    if not all(map(find_spec, ("elftools", "unicorn"))):
        missing.append("the extra paretolearn[device]")
    return " and ".join(missing) or None


def emulate(
    device: Device,
    files: Mapping[str, str],
    entry: str,
    rows: np.ndarray,
    n_out: int = 0,
    answer_type: str = "int",
    *,
    rows_in_flash: bool = False,
    timed: bool = True,
) -> Emulated:
    """Call ``int entry(const void *row)`` on each of `rows`, which are passed as their bytes.

    With `n_out`, the function also takes a pointer to that many bytes. Its `answer_type` may also
    be int32_t. With `rows_in_flash`, AVR passes a ``const __flash`` pointer. Raises
    `CalledProcessError` if `files` do not build. Unless it is `timed`, only its answers count.
    """
    octets = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").mkdir()
        objects = compiled(device, files, folder / "model")
        main = _MAIN.format(
            entry=entry, out_type=", void *" * bool(n_out), more=", (void *)0x200" * bool(n_out)
        )
        program = linked(device, main, objects, folder)
        flash, static = np.subtract(sizes_of(program), _sizes_of_nothing(device)).tolist()
        build = Build(objects, program, entry, flash, answer_type, timed)
        runs = device.emulator.run(device, build, octets, n_out, rows_in_flash)
    return Emulated(flash, static + runs.stack, *runs[1:])


@cache
def _sizes_of_nothing(device: Device) -> tuple[int, int]:
    with TemporaryDirectory() as folder:
        return sizes_of(linked(device, "int main(void) { return 0; }", [], Path(folder)))
