"""Formats that hold whole takes: audio, Edge Impulse's samples, and the archives' time series."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from paretolearn.data.readers.opening import as_text, library_errors
from paretolearn.data.signals.folders import FEWER_FILES, File
from paretolearn.data.signals.takes import Take
from paretolearn.runtime.memory import require_memory

AUDIO, EDGE_IMPULSE, TS, UCR, TABLE = "audio", "Edge Impulse", "ts", "UCR", "table"

_FORMATS = {
    **dict.fromkeys((".wav", ".flac", ".ogg"), AUDIO),
    **dict.fromkeys((".json", ".cbor"), EDGE_IMPULSE),
    ".ts": TS,
}
_UCR_NAME = re.compile(r"_(TRAIN|TEST)(\.tsv|\.txt)?(\.gz|\.bz2|\.xz)?$")
_UCR_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*(([-+.\deE]+|NaN)[ \t,]+){8}[-+.\deENa \t,]*(\r|\n|$)")
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]\d+)?")  # MATLAB wrote the class 1 as 1.0000000e+00
_INT16_SCALE, _LOUDEST_FLOAT = 2**15, 16
_LARGE_CLIP = 10**6


@dataclass(frozen=True, eq=False)
class Content:
    """The takes of one file. `channels` has their names, if the file gives any."""

    takes: list[Take]
    channels: list[str] | None = None


def format_of(file: File) -> str:
    """By its ending. UCR's files are plain numbers, so they are known by their names."""
    if _UCR_NAME.search(file.name) and _UCR_ROW.match(file.read()):
        return UCR
    return _FORMATS.get(file.suffix, TABLE)


def read_audio(content: bytes) -> Content:
    """On the scale of 16-bit samples, as a microphone gives them, whatever the file's own."""
    import soundfile

    with library_errors("audio file"), soundfile.SoundFile(BytesIO(content)) as sound:
        if (size := sound.frames * sound.channels) > _LARGE_CLIP:
            require_memory(16 * size, "Decoding an audio file", FEWER_FILES)
        samples = sound.read(dtype="float32", always_2d=True).T
        rate = float(sound.samplerate)
    # Floats should lie within 1, but SciPy, for one, writes an array of counts as it is.
    if (peak := np.abs(samples[np.isfinite(samples)]).max(initial=0)) > _LOUDEST_FLOAT:
        samples /= next((2.0**bits for bits in (15, 23) if peak <= 2**bits), 2.0**31)
    samples = (samples * _INT16_SCALE).round().clip(-_INT16_SCALE, _INT16_SCALE - 1)
    return Content([Take(samples, rate=rate)])


def read_edge_impulse(content: bytes, suffix: str) -> Content | None:
    """A sample in Edge Impulse's data acquisition format, or None for any other JSON or CBOR."""
    import cbor2

    with library_errors(f"{suffix} file"):
        found = cbor2.loads(content) if suffix == ".cbor" else json.loads(content)
    if not (isinstance(found, dict) and "payload" in found):
        return None
    with library_errors("sample of Edge Impulse"):
        payload = found["payload"]
        channels = [str(sensor["name"]) for sensor in payload["sensors"]]
        values = np.array(payload["values"], np.float32)
        samples = values.reshape(len(values), len(channels)).T
        interval = float(payload.get("interval_ms", 0))
    rate = float(f"{1000 / interval:.6g}") if 0 < interval < np.inf else None
    return Content([Take(samples, rate=rate)], channels)


@dataclass(frozen=True)
class Listing:
    """What an export's ``info.labels`` says of one file. `spans` are (first, last, class)."""

    is_test: bool
    label: str | None
    spans: tuple[tuple[int, int, str], ...]

    def classes(self, n_samples: int) -> np.ndarray:
        classes = np.full(n_samples, None)
        for first, last, label in self.spans:
            classes[first : last + 1] = label
        return classes


def read_listings(file: File) -> dict[str, Listing]:
    """The entries of an ``info.labels``, by the names of their files."""

    def listing(entry: dict[str, Any]) -> Listing:
        label = entry["label"]
        spans = [(s["startIndex"], s["endIndex"], s["label"]) for s in label.get("labels", ())]
        spans = [(int(first), int(last), str(name)) for first, last, name in spans]
        own = str(label["label"]) if label["type"] == "label" else None
        return Listing(entry.get("category") == "testing", own, tuple(spans))

    with library_errors("list of labels"):
        folder, entries = posixpath.dirname(file.name), json.loads(file.read())["files"]
        return {posixpath.normpath(posixpath.join(folder, e["path"])): listing(e) for e in entries}


def read_ts(content: bytes, encoding: str) -> Content:
    """The format of aeon and sktime: a series in each line, with colons between its channels."""
    lines = enumerate(map(str.strip, as_text(content, encoding).split("\n")), start=1)
    settings = {}
    for _, line in lines:
        if line.lower() == "@data":
            break
        if line.startswith("@"):
            name, value, *_ = (*line.lower().split(), "")
            settings[name] = value == "true"
    else:
        raise ValueError("it has no line @data, so it is not a .ts file of aeon or sktime.")
    if settings.get("@timestamps"):
        raise ValueError("time series with @timeStamps are not supported. Save them without.")
    has_target = settings.get("@classlabel") or settings.get("@targetlabel")
    takes: list[Take] = []
    for number, line in lines:
        if line and not line.startswith(("#", "%")):
            fields = line.split(":")
            target = fields.pop().strip() if has_target else None
            cells = [field.replace("?", "nan").split(",") for field in fields]
            takes.append(_series(cells, target, number, len(takes)))
    return Content(takes)


def read_ucr(content: bytes, encoding: str, classes: Sequence[Any] | None = None) -> Content:
    """A series in each line, after its class.

    Given the `classes` of a model, the lines are bare series unless each starts with one of those.
    """
    lines = enumerate(as_text(content, encoding).replace(",", " ").split("\n"), start=1)
    rows = [(number, cells) for number, line in lines if (cells := line.split())]
    firsts = [cells[0] for _, cells in rows]
    firsts = [f"{float(first):.15g}" if _DECIMAL.fullmatch(first) else first for first in firsts]
    has_classes = classes is None or set(map(str, classes)).issuperset(firsts)
    takes = [
        _series([cells[has_classes:]], first if has_classes else None, number, position)
        for position, ((number, cells), first) in enumerate(zip(rows, firsts, strict=True))
    ]
    return Content(takes)


def _series(cells: list[list[str]], target: str | None, line: int, position: int) -> Take:
    if len(set(map(len, cells))) != 1:
        raise ValueError(f"line {line} must have channels of one length, and then its class.")
    try:
        samples = np.array(cells, np.float32)
    except ValueError as error:
        raise ValueError(f"line {line} is not a series of numbers ({error}).") from None
    # The archives fill a short series up with missing values.
    length = np.flatnonzero(~np.isnan(samples).all(axis=0)).max(initial=-1) + 1
    return Take(samples[:, :length], target, recording=str(position + 1))
