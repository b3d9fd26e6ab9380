"""The files of a folder or a zip, and what their names say of their classes and groups."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from unicodedata import normalize
from zipfile import ZipFile, ZipInfo

from paretolearn.data.readers.opening import DECOMPRESSORS, library_errors, read_bytes
from paretolearn.data.table import counted, listed
from paretolearn.runtime.memory import require_memory

MOST_FILES = 200_000
MOST_UNPACKED_BYTES = 4 * 10**9
FEWER_FILES = "Use fewer or shorter recordings."

# Samples compress to a third or so. Only a large zip is held to this, as a flat take packs well.
_MOST_COMPRESSION, _LARGE_ZIP = 200, 10**8
_MEMORY_PER_BYTE = 6
FROM_NAMES = "the files' names"
_IS_TEST = {"train": False, "training": False, "test": True, "testing": True}
_ARCHIVE_SPLIT = re.compile(r"_(TRAIN|TEST)(\.|$)")
_SPEAKER = re.compile(r"(?P<group>[^/_]+)_nohash_[^/]*$")
_FIELD = re.compile(r"(\{[^{}]*\}|\*)")
_MOST_CLASSES_OF_ONE_FILE = 30


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip. Its `name` is its path from the top of the folder or zip."""

    name: str
    place: Path | ZipInfo
    archive: ZipFile | None = None

    @property
    def is_compressed(self) -> bool:
        return self.name.lower().endswith((*DECOMPRESSORS,))

    @cached_property
    def suffix(self) -> str:
        """Its ending in lower case, without that of any compression."""
        path = PurePosixPath(self.name.lower())
        return (path.with_suffix("") if self.is_compressed else path).suffix

    @property
    def size(self) -> int:
        return self.place.stat().st_size if isinstance(self.place, Path) else self.place.file_size

    def read(self) -> bytes:
        if not self.is_compressed:
            return self._stored_bytes()
        with self.on_disk() as path:
            return read_bytes(path)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A zip's file is unpacked under a name of our own, so that it cannot choose a place."""
        if isinstance(self.place, Path):
            yield self.place
            return
        with TemporaryDirectory() as scratch:
            compression = PurePosixPath(self.name).suffix * self.is_compressed
            path = Path(scratch, f"take{self.suffix}{compression}")
            path.write_bytes(self._stored_bytes())
            yield path

    def _stored_bytes(self) -> bytes:
        if isinstance(self.place, Path):
            return self.place.read_bytes()
        with library_errors("zip"), self.archive.open(self.place) as file:  # type: ignore[union-attr]
            return file.read(self.place.file_size)  # never more than the size that was checked


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def files_in(path: Path) -> Iterator[list[File]]:
    """The files of a folder or a zip in order of name, without hidden ones; or the one file."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    if path.is_dir() or not is_collection(path):
        files = [*_files_under(path)] if path.is_dir() else [File(path.name, path)]
        _require_room(sum(file.size for file in files), path)
        yield sorted(files, key=lambda file: file.name)
        return
    with library_errors("zip"):
        archive = ZipFile(path)
    with archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        _check_count(len(entries))
        size = sum(entry.file_size for entry in entries)
        usual = max(_LARGE_ZIP, _MOST_COMPRESSION * path.stat().st_size)
        if size > (limit := min(MOST_UNPACKED_BYTES, usual)):
            raise ValueError(
                f"it would unpack to {size / 1e6:,.0f} MB, and the limit for a zip of its size is "
                f"{limit / 1e6:,.0f} MB. If you trust it, unpack it and name the folder."
            )
        _require_room(size, path)
        files = [File(_tidy(entry.filename), entry, archive) for entry in entries]
        shown = [file for file in files if not any(map(_is_hidden, file.name.split("/")))]
        yield sorted(shown, key=lambda file: file.name)


def _files_under(top: Path) -> Iterator[File]:
    def fail(error: OSError) -> None:
        raise error

    n_files, visited = 0, set()
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in visited  # links may form a loop
        visited.add(real)
        if not is_new or (folder != str(top) and "run.json" in names):  # a RUN among its data
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        _check_count(n_files := n_files + len(names))
        place, inside = Path(folder), os.path.relpath(folder, top)
        for name in names:
            if not _is_hidden(name) and (path := place / name).is_file():
                yield File(_tidy(f"{inside}/{name}"), path)


def _tidy(name: str) -> str:
    parts = normalize("NFC", name).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _check_count(n_files: int) -> None:
    if n_files > MOST_FILES:
        raise ValueError(f"it holds more than the limit of {MOST_FILES:,} files. {FEWER_FILES}")


def _require_room(n_bytes: int, path: Path) -> None:
    require_memory(n_bytes * _MEMORY_PER_BYTE, f"Reading {path.name}", FEWER_FILES)


def is_for_testing(name: str) -> bool:
    """Whether a file is in a folder such as ``testing``, or is named such as ``Wine_TEST.ts``."""
    *folders, own = name.split("/")
    if found := _ARCHIVE_SPLIT.search(own):
        return found[1] == "TEST"
    return any(_IS_TEST.get(folder.lower()) for folder in folders)


def fields_of(names: Sequence[str], pattern: str | None) -> dict[str, list[str]]:
    """The ``class`` and the ``group`` of each file, as far as `pattern` has those fields.

    Without a pattern, only a name in the style of Speech Commands gives a group.

    >>> fields_of(["words/7_theo_12.wav"], "{class}_{group}_*")
    {'class': ['7'], 'group': ['theo']}
    >>> fields_of(["yes/0a7c2a8d_nohash_0.wav", "noise/tap.wav"], None)
    {'group': ['0a7c2a8d', 'noise/tap.wav']}
    """
    expression = _SPEAKER if pattern is None else _expression_of(pattern)
    matches = [expression.search(name) for name in names]
    if pattern is None and not any(matches):
        return {}
    strays = [name for name, match in zip(names, matches, strict=True) if match is None]
    if strays and ("class" in expression.groupindex or len(strays) == len(names)):
        raise ValueError(
            f"`names={pattern!r}` does not match {counted(len(strays), 'file')}: "
            f"{listed(strays, 3)}. Change the pattern, or move those files away."
        )
    # A file whose name gives no group is a group of its own.
    return {
        field: [match[field] if match else name for name, match in zip(names, matches, strict=True)]
        for field in expression.groupindex
    }


def _expression_of(pattern: str) -> re.Pattern[str]:
    parts = _FIELD.split(normalize("NFC", pattern))
    fields = [part for part in parts[1::2] if part != "*"]
    if len(set(fields)) < len(fields) or not {"{class}", "{group}"}.issuperset(fields):
        raise ValueError(
            "`names` takes {class} and {group}, each at most once, and * for anything else, as in "
            f"'{{class}}_{{group}}_*'; got {pattern!r}."
        )
    meanings = {"*": "[^/]*?", "{class}": "(?P<class>[^/]+?)", "{group}": "(?P<group>[^/]+?)"}
    body = "".join(meanings.get(part) or re.escape(part) for part in parts)
    return re.compile(rf"(?:^|/){body}(?:\.[A-Za-z]\w*)?(?:\.(?:gz|bz2|xz))?$")


def classes_of(
    names: Sequence[str], known: Sequence[str], *, may_guess: bool
) -> tuple[list[str], str]:
    """Each file's folder, or else its name up to the first dot; and which of the two it is.

    A folder that holds all files is no class, unless it is one of those `known` from training.
    Names that could mean something else are refused, unless it `may_guess`.
    """
    paths = [name.split("/") for name in names]
    folders = [[part for part in path[:-1] if part.lower() not in _IS_TEST] for path in paths]
    n_shared = len([*takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))])
    if n_shared and folders[0][n_shared - 1] in known:
        n_shared -= 1
    own = [tuple(parts[n_shared:]) for parts in folders]
    if not any(own):
        classes = [path[-1].partition(".")[0] for path in paths]
        if not may_guess and _look_numbered(classes):
            raise ValueError(
                f"each file would be a class of its own, such as {listed(classes, 3)}. Say where "
                "the class is in a name, as in `names='{class}_{group}_*'`. If each file is a "
                "class, give `names='{class}'`."
            )
        return classes, FROM_NAMES
    if not all(own):
        raise ValueError(
            f"{names[own.index(())]!r} is in no class's folder, as the other files are. Move it, "
            "or say where the class is with `names`."
        )
    if not may_guess and len({parts[0] for parts in own}) < len(set(own)):
        raise ValueError(
            f"its folders are nested, as in {max(names, key=lambda name: name.count('/'))!r}. Say "
            "which is the class, as in `names='{class}/*/*'` or `names='{group}/{class}/*'`."
        )
    return [parts[0] for parts in own], "the folders"


def _look_numbered(classes: list[str]) -> bool:
    """Whether names such as walk1, walk2 and run1 are more likely takes than classes."""
    distinct = set(classes)
    n_without_digits = len({re.sub(r"[\d\W_]+", "", name) for name in distinct})
    is_shared = 1 < n_without_digits < len(distinct)
    are_many = n_without_digits < len(distinct) > _MOST_CLASSES_OF_ONE_FILE
    return len(distinct) > len(classes) / 2 and (is_shared or are_many)
