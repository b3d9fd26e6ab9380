"""From a file, a folder or a zip to recordings. Every command reads them through here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from paretolearn.data.dataset import Schema
from paretolearn.data.kinds.spelling import respell
from paretolearn.data.loading import as_list, blaming
from paretolearn.data.marks import states_in
from paretolearn.data.matching import options_like
from paretolearn.data.readers.columnar import Columnar, arrow_table
from paretolearn.data.readers.source import ReadOptions, made_distinct
from paretolearn.data.selection import Selection, positions_of, select_columns
from paretolearn.data.signals import folders, formats
from paretolearn.data.signals.cutting import Cutting, Duration, Layout, check_rate
from paretolearn.data.signals.folders import FEWER_FILES, File
from paretolearn.data.signals.formats import AUDIO, EDGE_IMPULSE, TABLE, TS, UCR, Content, Listing
from paretolearn.data.signals.logs import OTHER_SUFFIXES, TEXT_SUFFIXES, naming, read_logs
from paretolearn.data.signals.tables import Reading, Roles, read_table, read_table_like
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import Column, counted, listed
from paretolearn.data.targets import read_target, read_target_like
from paretolearn.runtime.memory import require_memory
from paretolearn.tasks import check_task
from paretolearn.tasks.anomaly import ANOMALY, NORMAL, Anomaly, values_marked

_LISTING = "info.labels"
_NOTES = ("readme", "license", "licence", "notes", "changelog")
_BYTES_BETWEEN_CHECKS = 2**26


@dataclass(frozen=True, eq=False, repr=False)
class Recordings:
    """Recordings and their classes, as `load_recordings` gives them.

    Attributes
    ----------
    X : list of ndarray
        Each recording as channels x samples, with NaN for a missing sample.
    y : ndarray, list of ndarray or None
        A class, or a row of labels, for each recording. If the class changes within any recording,
        or is absent, it is a list with one for each sample, in which None is no class.
    groups : ndarray or None
        Each recording's group, if `groups` or `names` gave them.
    is_test : ndarray of bool or None
        Which recordings the files set aside for testing, if they make such a split.
    sample_rate : float or None
        In Hz, and the same for all recordings.
    channel_names : list of str
    notices : list of str
        What was assumed or left out.
    """

    takes: list[Take]
    channel_names: list[str]
    schema: Schema
    layout: Layout
    notices: list[str]

    @cached_property
    def X(self) -> list[np.ndarray]:
        return [take.samples for take in self.takes]

    @cached_property
    def y(self) -> Any:
        if all(take.target is None for take in self.takes):
            return None
        own = [_one_target(take) for take in self.takes]
        if all(target is not None for target in own):
            return np.array(own)
        return [t.target if t.is_by_sample else np.full(len(t), t.target) for t in self.takes]

    @property
    def groups(self) -> np.ndarray | None:
        groups = [take.group for take in self.takes]
        return None if None in groups else np.array(groups)

    @property
    def is_test(self) -> np.ndarray | None:
        is_test = np.array([take.is_test for take in self.takes])
        return is_test if is_test.any() and not is_test.all() else None

    @property
    def sample_rate(self) -> float | None:
        return self.layout.sample_rate

    def at_rate(self, rate: float | None) -> Self:
        """With each recording that has another rate resampled, and a notice of that."""
        others = Counter(take.rate for take in self.takes if take.has_other_rate(rate))
        takes, notices = self.takes, [*self.notices]
        if others and rate:
            size = sum(take.samples.size * rate / (take.rate or rate) for take in takes)
            require_memory(4 * size, f"Resampling to {rate:g} Hz", "Check `sample_rate`.")
            takes = [take.resampled(rate) for take in takes]
            rates = " or ".join(f"{other:g}" for other, _ in others.most_common(3))
            notices.append(
                f"Resampled {counted(others.total(), 'recording')} from {rates} Hz to {rate:g} Hz."
            )
            if min(others) < rate:  # type: ignore[type-var,operator]
                notices[-1] += f" Those hold nothing above {min(others) / 2:g} Hz."  # type: ignore[type-var,operator]
        layout = replace(self.layout, sample_rate=rate)
        return replace(self, takes=takes, layout=layout, notices=notices)

    def __len__(self) -> int:
        return len(self.takes)

    def __repr__(self) -> str:
        rate = f" at {self.sample_rate:g} Hz" if self.sample_rate else ""
        return f"<Recordings: {len(self):,} of {counted(len(self.channel_names), 'channel')}{rate}>"


def _one_target(take: Take) -> Any:
    """The target that all its samples have, or None."""
    if not take.is_by_sample:
        return take.target
    first = take.target[:1]
    return None if pd.isna(first).any() or (take.target != first).any() else first.tolist()[0]


def holds_recordings(path: Path, *, as_table: bool = False) -> bool:
    """Whether `path` is a folder, a zip, or a file in a format for recordings.

    `as_table` says to take a file for a table if it can be one.
    """
    if folders.is_collection(path):
        return True
    kind = formats.format_of(File(path.name, path)) if path.is_file() else TABLE
    return kind != TABLE and not (as_table and kind == UCR)


def load_recordings(
    path: str | Path,
    target: Selection | None = None,
    *,
    task: str | None = None,
    normal: str | Sequence[str] = (),
    names: str | None = None,
    channels: Selection | None = None,
    clock: str | int | None = None,
    sample_rate: float | None = None,
    recording: str | int | None = None,
    groups: str | int | None = None,
    ignore: Selection = (),
    window: Duration | None = None,
    missing: str | Sequence[str] = (),
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    labels_xml: str | Path | None = None,
) -> Recordings:
    """Read recordings and their classes from a file, a folder or a zip.

    A file is a table with a sample in each row, audio (WAV, FLAC or OGG), a sample from Edge
    Impulse, aeon's ``.ts``, or UCR's series in rows. In a table, a blank line, a marker row, and a
    gap or a restart of the clock each end a recording.

    Parameters
    ----------
    path : str or Path
    target : str, int or list of them, default=None
        A table's column of classes, or its columns of labels, as in `load_dataset`. By default it
        is a column with a name such as ``label``, or the last column of a single file. Without
        one, a file's class is its folder, or else its name up to the first dot.
    task : {"classification", "regression", "anomaly"}, default=None
        As in `load_dataset`. A number that a file's name gives is a class unless this says so.
    normal : str or list of str, default=()
        As in `load_dataset`: for "anomaly", the classes that are normal.
    names : str, default=None
        A pattern for the end of each file's path, with ``{class}``, ``{group}`` and ``*``, such
        as ``"{class}_{group}_*"`` or ``"{group}/{class}/*"``.
    channels : str, int or list of them, default=None
        By default all columns of numbers but times, counters and identifiers. Audio is mixed down
        to one channel, unless some are named here by position.
    clock : str or int, default=None
        The column of times, or ``"none"``. By default it is found by its name, type and rise.
    sample_rate : float, default=None
        The rate of the result, in Hz. Files that state another rate are resampled, and those that
        state none are taken to have it. By default it is the files' usual rate, if they have any.
    recording, groups : str or int, default=None
        Columns that tell recordings apart, and groups of them such as subjects.
    ignore : str, int or list of them, default=()
        Columns to leave out.
    window : int or str, default=None
        The window that you mean to use, by default 128 samples. A gap in the clock ends a
        recording if it is longer than an eighth of this, and than three samples.
    missing, encoding, separator, decimal, header, sheet, labels_xml
        As in `load_dataset`.

    Returns
    -------
    Recordings
        With ``X``, ``y``, ``groups``, ``is_test``, ``sample_rate``, ``channel_names`` and
        ``notices``. `WindowClassifier` takes its ``X``, or the whole of it.

    Raises
    ------
    ValueError
        If a file is malformed or ambiguous. The message names the cause and the cure.
    OSError
        If a file cannot be opened.
    MemoryError
        If the files hold more than fits in memory.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "tap.1.csv").write_text("ms,x\\n0,1\\n20,9\\n40,2\\n")
    ...     _ = Path(folder, "wave.1.csv").write_text("ms,x\\n0,4\\n20,5\\n")
    ...     data = load_recordings(folder)
    >>> data.X[0].tolist(), data.y.tolist(), data.channel_names, data.sample_rate
    ([[1.0, 9.0, 2.0]], ['tap', 'wave'], ['x'], 50.0)
    """
    check_rate(sample_rate)
    options = ReadOptions(
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header=header,
        sheet=sheet,
        labels_xml=labels_xml,
        missing=as_list(missing),
    )
    check_task(task, normal)
    roles = Roles(
        task=task,
        normal=as_list(normal),
        target=target,
        ignore=ignore,
        groups=groups,
        recording=recording,
        clock=clock,
        channels=channels,
    )
    with blaming(path), folders.files_in(Path(path)) as everything:
        files = DataFiles.among(everything, Path(path))
        fields = folders.fields_of(files.names, names)
        if files.format == TABLE:
            has_class_column = False if "class" in fields or files.listings else None
            log = read_logs(files.files, options)
            reading = read_table(log, options, roles, has_class_column, sample_rate, window)
        else:
            reading = _read_whole_takes(files, options, roles)
        reading = _with_classes(
            _with_origins(reading, files, fields),
            files,
            fields,
            names,
            task=task,
            normal=roles.normal,
        )
        layout = replace(reading.layout, format=files.format, names=names)
        rates = [take.rate for take in reading.takes if take.rate]
        usual = float(np.quantile(rates, 0.5, method="lower")) if rates else None
        notices = [*files.notices, *reading.notices]
        found = Recordings(reading.takes, reading.channels, reading.schema, layout, notices)
        if (rate := sample_rate or usual) and not any(" Hz" in notice for notice in notices):
            notices.append(f"The sample rate is {rate:g} Hz.")
        return found.at_rate(rate and float(rate))


def load_recordings_like(
    path: Path,
    schema: Schema,
    cutting: Cutting,
    channels: list[str],
    *,
    required: list[str] | None = None,
    needs_target: bool = False,
    sample_rate: float | None = None,
    **options: Any,
) -> Recordings:
    """More recordings, with the training files' `channels` and at their rate.

    A table needs only the `required` channels. `sample_rate` is that of these files, whatever they
    say. `options` are those of `load_dataset` for a file's format.
    """
    check_rate(sample_rate)
    reading_options = options_like(schema, options)
    training = Reading([], channels, schema, cutting, [])
    with blaming(path), folders.files_in(path) as everything:
        files = DataFiles.among(everything, path)
        if files.format == TABLE and cutting.format == UCR:
            files = replace(files, format=UCR)
        if files.format == TABLE:
            log, required = read_logs(files.files, reading_options), required or channels
            reading = read_table_like(
                log, reading_options, training, required, needs_target, cutting.length
            )
        else:
            reading = _read_whole_takes_like(files, reading_options, training)
        fields = folders.fields_of(files.names, cutting.names) if needs_target else {}
        reading = _with_origins(reading, files, fields)
        if needs_target:
            reading = _with_classes(reading, files, fields, cutting.names, schema)
        takes, rate, notices = (
            reading.takes,
            cutting.sample_rate,
            [*files.notices, *reading.notices],
        )
        if not needs_target:
            takes = [replace(take, target=None, is_by_sample=False) for take in takes]
        if sample_rate and not rate:
            raise ValueError("the model has no sample rate, so `sample_rate` cannot be used.")
        if sample_rate:
            takes = [replace(take, rate=sample_rate) for take in takes]
        elif rate and not all(take.rate for take in takes):
            notices.append(
                f"It states no sample rate, so it is taken to have the model's {rate:g} Hz."
            )
        return Recordings(takes, channels, schema, cutting, notices).at_rate(rate)


@dataclass(frozen=True, eq=False)
class DataFiles:
    """The files that hold recordings, which are of one format."""

    files: list[File]
    format: str
    listings: dict[str, Listing]
    is_alone: bool
    notices: list[str]

    @property
    def names(self) -> list[str]:
        return [file.name for file in self.files]

    @classmethod
    def among(cls, files: list[File], path: Path) -> Self:
        if not folders.is_collection(path):
            return cls(files, formats.format_of(files[0]), {}, True, [])
        listings: dict[str, Listing] = {}
        by_format: dict[str, list[File]] = {}
        others = []
        for file in files:
            own_name = file.name.rpartition("/")[2].lower()
            if own_name == _LISTING:
                with naming(file, is_alone=False):
                    listings |= formats.read_listings(file)
            elif own_name.partition(".")[0] in _NOTES and file.suffix in ("", ".md", ".txt"):
                continue
            elif (kind := formats.format_of(file)) != TABLE or file.suffix in (
                *TEXT_SUFFIXES,
                *OTHER_SUFFIXES,
            ):
                by_format.setdefault(kind, []).append(file)
            else:
                others.append(file.name)
        if not by_format:
            raise ValueError(
                "it holds no recordings. Those are tables such as .csv, audio as .wav, .flac or "
                ".ogg, Edge Impulse's .json or .cbor, or .ts files."
            )
        # An archive's folder has each set in several formats.
        kind = TS if TS in by_format else max(by_format, key=lambda kind: len(by_format[kind]))
        others += [file.name for other in by_format if other != kind for file in by_format[other]]
        notices = [f"Skipped {counted(len(others), 'file')} of another kind: {listed(others, 3)}."]
        return cls(by_format[kind], kind, listings, False, notices if others else [])


def _contents(
    files: DataFiles, options: ReadOptions, classes: list[Any] | None = None
) -> list[Content]:
    contents, n_bytes = [], 0
    for file in files.files:
        with naming(file, files.is_alone):
            content: Content | None
            if files.format == AUDIO:
                content = formats.read_audio(file.read())
            elif files.format == EDGE_IMPULSE:
                content = formats.read_edge_impulse(file.read(), file.suffix)
            elif files.format == TS:
                content = formats.read_ts(file.read(), options.encoding)
            else:
                known = None if formats.format_of(file) == UCR else classes
                content = formats.read_ucr(file.read(), options.encoding, known)
            if content is None:
                raise ValueError(
                    f"{file.suffix} files are supported only as Edge Impulse's samples, and this "
                    "has no payload. Save a table as .csv or .xlsx."
                )
        contents.append(content)
        # Compressed audio can hold far more than its size shows.
        n_bytes += sum(take.samples.nbytes for take in content.takes)
        if n_bytes > _BYTES_BETWEEN_CHECKS:
            require_memory(4 * n_bytes, "Reading more recordings", FEWER_FILES)
            n_bytes = 0
    return contents


def _channel_names(content: Content) -> list[str]:
    n_channels = len(content.takes[0].samples) if content.takes else 0
    return content.channels or [f"channel {number}" for number in range(1, n_channels + 1)]


def _read_whole_takes(files: DataFiles, options: ReadOptions, roles: Roles) -> Reading:
    """Files in any format but a table."""
    for name in ("recording", "groups", "clock"):
        if getattr(roles, name) is not None:
            raise ValueError(
                f"`{name}` names a column of a table, and these are {files.format} files."
                + " Take the group from their names with `names`." * (name == "groups")
            )
    contents = _contents(files, options)
    if files.format == AUDIO and roles.channels is None:
        channels = ["audio"]
    else:
        present = max(map(_channel_names, contents), key=len)
        chosen = select_columns(
            "*" if roles.channels is None else roles.channels, present, "channels"
        )
        ignored = select_columns(roles.ignore, present, "ignore")
        channels = [present[position] for position in chosen if position not in ignored]
    takes, notices = _with_channels(files, contents, channels)
    schema = Schema(columns=[Column(name, "number") for name in channels], has_names=True)
    notices = [f"The channels are {listed(channels, 12)}.", *notices]
    return Reading(takes, channels, schema, Layout(has_class_column=False), notices)


def _read_whole_takes_like(files: DataFiles, options: ReadOptions, training: Reading) -> Reading:
    contents, channels = _contents(files, options, training.schema.classes), training.channels
    for position, content in enumerate(contents):
        is_named = set(_channel_names(content)).issuperset(channels)
        if not (content.channels or is_named) and len(_channel_names(content)) == len(channels):
            contents[position] = replace(content, channels=channels)
    takes, notices = _with_channels(files, contents, channels)
    return replace(training, takes=takes, notices=notices)


def _with_channels(
    files: DataFiles, contents: list[Content], channels: list[str]
) -> tuple[list[Take], list[str]]:
    """The takes of all files, each with just these `channels`."""
    takes, empty, n_mixed = [], [], 0
    for position, (file, content) in enumerate(zip(files.files, contents, strict=True)):
        present = respell(_channel_names(content), channels)
        with naming(file, files.is_alone):
            for take in content.takes:
                samples = take.samples
                if len(samples) != len(present):
                    raise ValueError(f"series {take.recording} has another number of channels.")
                if files.format == AUDIO and channels == ["audio"]:
                    n_mixed += len(samples) > 1
                    samples = samples.mean(axis=0, keepdims=True).round()
                elif present != channels:
                    samples = samples[positions_of(channels, present, "the channels")]
                if len(take):
                    takes.append(replace(take, samples=samples, file=position))  # type: ignore[arg-type]
                else:
                    empty.append(file.name)
    if not (takes and channels):
        raise ValueError("it holds no samples.")
    notices = []
    if n_mixed:
        notices.append(
            f"Mixed {counted(n_mixed, 'file')} down to mono. `channels` keeps them apart."
        )
    if empty:
        notices.append(f"Skipped {counted(len(empty), 'empty recording')}, in {listed(empty, 3)}.")
    return takes, notices


def _with_origins(reading: Reading, files: DataFiles, fields: dict[str, list[str]]) -> Reading:
    """Give each take the name of its file, and the group and the side of the split that it says."""
    names, listings, takes = files.names, files.listings, []
    for take in reading.takes:
        position: Any = take.file
        name = names[position]
        is_test = listings[name].is_test if name in listings else folders.is_for_testing(name)
        group = fields["group"][position] if "group" in fields else take.group
        takes.append(replace(take, file=name, group=group, is_test=is_test))
    return replace(reading, takes=takes)


def _with_classes(
    reading: Reading,
    files: DataFiles,
    fields: dict[str, list[str]],
    pattern: str | None,
    training: Schema | None = None,
    task: str | None = None,
    normal: Sequence[str] = (),
) -> Reading:
    """Give each take its class, unless a column did. Test files get the classes of `training`."""
    takes, notices = reading.takes, [*reading.notices]
    if takes[0].is_by_sample:
        return reading
    is_for_detector = (training.task if training else task) == Anomaly.name
    if "class" in fields or not (files.listings or files.format in (TS, UCR)):
        if "class" in fields:
            classes, origin = fields["class"], "`names`"
        else:
            may_guess = pattern is not None or training is not None or is_for_detector
            known = [str(name) for name in training.classes] if training else []
            if is_for_detector:
                known = [
                    v for kind in (NORMAL, ANOMALY) for v in values_marked(np.array(known), kind)
                ]
            classes, origin = folders.classes_of(files.names, known, may_guess=may_guess)
            if (
                is_for_detector
                and origin == folders.FROM_NAMES
                and not (normal or {*known} & {*classes})
            ):
                classes = states_in(classes)
        class_of = dict(zip(files.names, classes, strict=True))
        takes = [replace(take, target=class_of[take.file]) for take in takes]  # type: ignore[index]
        if set(classes) != {NORMAL} or not is_for_detector:
            notices.append(f"The classes come from {origin}: {listed(sorted(set(classes)), 12)}.")
    elif files.listings:
        takes = [_as_listed(take, files.listings.get(take.file)) for take in takes]  # type: ignore[arg-type]
    if is_for_detector:
        takes = [replace(t, target=NORMAL) if t.target is None else t for t in takes]
    written = sorted({name for take in takes for name in np.ravel(take.target) if name is not None})
    if not written:
        if training:
            raise ValueError("its recordings have no classes.")
        return replace(reading, takes=takes, notices=notices)
    # As a column of a table, so that classes are typed and matched as they are there.
    cells = pa.array(written, pa.large_string())
    source = Columnar(X=arrow_table([cells]), columns=[Column("class", "text")], notices=[])
    schema = reading.schema
    if training:
        target = read_target_like(source, [0], ReadOptions(), training)
    else:
        target = read_target(source, [0], ReadOptions(), task, is_categorical=True, normal=normal)
        name = made_distinct([*schema.by_name, "value" if target.is_numeric else "class"], [])[-1]
        columns = [*schema.columns, Column(name, "target")]
        schema = replace(schema, columns=columns, classes=target.classes, task=target.task)
    typed = dict(zip(np.array(written)[target.rows].tolist(), target.y.tolist(), strict=True)).get
    each = np.frompyfunc(typed, 1, 1)
    takes = [
        replace(
            t,
            target=each(t.target) if t.is_by_sample else typed(t.target),
            is_numeric=target.is_numeric,
        )
        for t in takes
    ]
    return replace(reading, takes=takes, schema=schema, notices=[*notices, *target.notices])


def _as_listed(take: Take, listing: Listing | None) -> Take:
    if listing is None or not listing.spans:
        return replace(take, target=listing and listing.label)
    positions = take.rows_at(np.arange(len(take))) - 1
    return replace(take, target=listing.classes(positions.max() + 1)[positions], is_by_sample=True)
