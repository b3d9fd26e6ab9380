"""From a table with a sample in each row to takes: its channels, its clock and its breaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Schema
from paretolearn.data.features import find_features
from paretolearn.data.kinds.inference import KindFinder
from paretolearn.data.kinds.known import features_like
from paretolearn.data.loading import key_column, read_group_names, rows_with_target
from paretolearn.data.marks import column_of_marks
from paretolearn.data.matching import named_like, renamed
from paretolearn.data.readers.header import NUMBER
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.selection import Selection, named_target, select_columns
from paretolearn.data.signals import clocks
from paretolearn.data.signals.cutting import Duration, Layout, longest_gap
from paretolearn.data.signals.logs import Log
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import Column, Table, listed
from paretolearn.data.targets import Target, find_target, read_target, read_target_like, target_like
from paretolearn.tasks import Anomaly, Regression

NO_CLOCK = "none"

_MONITOR = "the serial monitor's time"
_MOST_SENSORS = 16
_FEW_VALUES = 20


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user says of a training table's columns, by the names in `load_recordings`."""

    task: str | None = None
    normal: Sequence[str] = ()
    target: Selection | None = None
    ignore: Selection = ()
    groups: str | int | None = None
    recording: str | int | None = None
    clock: str | int | None = None
    channels: Selection | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """Takes, with their channels' names and what it takes to read more files like theirs.

    At first a take's `file` is its file's position, and `schema` has a target only if a column
    held it.
    """

    takes: list[Take]
    channels: list[str]
    schema: Schema
    layout: Layout
    notices: list[str]


@dataclass(frozen=True, eq=False)
class _Clock:
    name: str
    values: np.ndarray
    unit: float | None  # the seconds in a tick, if its name or type says
    is_counter: bool = False


def read_table(
    log: Log,
    options: ReadOptions,
    roles: Roles,
    has_class_column: bool | None,
    sample_rate: float | None,
    window: Duration | None,
) -> Reading:
    """A training table. If `has_class_column` is None, it is judged from the columns."""
    source, names = log.source, log.source.feature_names
    positions: list[int] = []
    assumed: list[str] = []
    target = None
    if _has_classes(log, roles, has_class_column):
        positions, assumed = find_target(source, roles.target, roles.task)
        target = read_target(
            source, positions, options, roles.task, in_time=True, normal=roles.normal
        )
    keys = {
        role: names[key_column(source, role, name, positions)]
        for role, name in {"recording": roles.recording, "groups": roles.groups}.items()
        if name is not None
    }
    kinds = dict.fromkeys(select_columns(roles.ignore, names, "ignore"), "ignored")
    kinds |= dict.fromkeys(positions, "target")
    kinds |= {names.index(name): "groups" for name in keys.values()}
    taken = {position: Column(names[position], kind) for position, kind in kinds.items()}  # type: ignore[arg-type]
    table, columns = find_features(source, options, taken, (), ())
    if log.files.any() and roles.channels is None:
        _refuse_mixed_spellings(source, columns)
    layout = Layout(**keys)  # type: ignore[arg-type]
    within = ~(_starts(log, layout) | _changes_of(target, len(log.rows)))[1:]
    channels, clock, notices = _channels_and_clock(log, table, roles, within)
    unused = [f"Column {name!r} " for name in names if name not in channels]
    of_columns = [
        n for n in table.notices if not (n.startswith((*unused,)) and "left out" not in n)
    ]
    _require_columns(log, [*channels, *(names[p] for p in positions)])
    takes, layout, of_time = _takes(
        log, table, channels, target, clock, layout, sample_rate, window
    )
    schema = Schema(columns=columns, has_names=source.has_names, missing=[*options.missing])
    schema = target.schema(columns, source, options) if target else schema
    of_target = target.notices if target else []
    notices = [*assumed, *source.notices, *of_columns, *notices, *of_time, *of_target]
    return Reading(takes, channels, schema, layout, notices)


def read_table_like(
    log: Log,
    options: ReadOptions,
    training: Reading,
    required: list[str],
    needs_target: bool,
    window: int,
) -> Reading:
    """Another table like that of `training`. Only the `required` channels are read."""
    schema, layout, channels = training.schema, training.layout, training.channels
    source = log.source
    if not source.has_names and len(source.columns) == len(channels):
        source = renamed(source, channels)
    else:
        source = named_like(source, schema)
    log, names, target = replace(log, source=source), source.feature_names, None
    is_expected = layout.has_class_column and not log.files.any()
    is_expected |= schema.task == Anomaly.name or _has_all(names, schema)
    if needs_target and is_expected and (positions := target_like(source, schema)):
        target = read_target_like(source, positions, options, schema)
    own_clock = [layout.clock] if layout.clock in names and layout.clock in schema.by_name else []
    table = features_like(source, schema, [*required, *own_clock], options)  # type: ignore[list-item]
    _require_columns(log, required)
    notices = [*table.notices, *(target.notices if target else [])]
    if layout.recording and layout.recording not in names:
        notices.append(
            f"It has no column {layout.recording!r}, so its rows count as one recording."
        )
    clock: _Clock | None
    if own_clock:
        times, typed = _times_and_numbers(table)
        name = own_clock[0] or ""
        clock = _Clock(name, times[name], _unit_of(name, typed), layout.clock_unit is None)
    else:
        clock = _other_clock(log, options, channels)
    takes, _, of_time = _takes(log, table, channels, target, clock, layout, None, window)
    return replace(training, takes=takes, notices=[*notices, *of_time])


def _has_all(names: list[str], schema: Schema) -> bool:
    return set(names).issuperset(schema.target_columns)


def _has_classes(log: Log, roles: Roles, has_class_column: bool | None) -> bool:
    source = log.source
    if roles.target is not None or has_class_column is not None:
        return roles.target is not None or bool(has_class_column)
    if roles.task == Anomaly.name:
        return column_of_marks(source) is not None
    if source.targets or named_target(source.feature_names) is not None:
        return True
    if log.files.any():
        return False
    # In a single file it is the last column, as in any table, unless that is a measurement.
    if roles.task == Regression.name:
        return True
    cells = source.cells(len(source.columns) - 1)
    return len(cells.values) <= 20 or (np.diff(cells.indices) != 0).mean() < 0.25


def _refuse_mixed_spellings(source: Source, columns: list[Column]) -> None:
    """Files that spell a channel or the clock in different ways would lose it for all."""
    for position, column in enumerate(columns):
        if (
            column.kind in ("category", "text", "identifier")
            and source.columns[position].kind == "text"
        ):
            values = source.cells(position).values
            some = values[:: len(values) // 200 + 1]
            are_fractions = [bool(NUMBER.fullmatch(v)) and not v.isdigit() for v in some]
            if len(values) > _FEW_VALUES and np.mean(are_fractions) > 0.5:
                raise ValueError(
                    f"column {column.name!r} has numbers or dates in more than one spelling, such "
                    f"as {listed([some[0], some[-1]])}. Save all files in the same way, or add "
                    f"`ignore={column.name!r}`."
                )


def _require_columns(log: Log, names: list[str]) -> None:
    for name in names:
        if name in log.lacking:
            raise ValueError(
                f"{log.lacking[name]} has no column {name!r}, which other files have. Move the "
                "file away, or choose the columns with `channels` or `ignore`."
            )


def _starts(log: Log, layout: Layout) -> np.ndarray:
    """Whether each row begins a take, before the clock is asked."""
    starts, names = log.starts_take.copy(), log.source.feature_names
    for key in (name for name in (layout.groups, layout.recording) if name in names):
        starts[1:] |= np.diff(log.source.cells(names.index(key)).indices) != 0
    return starts


def _changes_of(target: Target | None, n_rows: int) -> np.ndarray:
    changes = np.zeros(n_rows, bool)
    if target is not None and target.rows.any() and not target.is_numeric:
        y = target.y.reshape(len(target.y), -1)
        changes[np.flatnonzero(target.rows)[1:]] = (y[1:] != y[:-1]).any(axis=1)
    return changes


def _times_and_numbers(table: Table) -> tuple[dict[str, np.ndarray], set[str]]:
    """The columns of numbers and dates, with dates in seconds; and those whose type is a time."""
    found, typed = {}, set()
    for position, column in enumerate(table.columns):
        if column.kind in ("number", "date"):
            found[column.name] = _as_floats(table.series(position).to_numpy())
            typed |= {column.name} if column.kind == "date" or column.unit else set()
    return found, typed


def _as_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
    return values.astype(float, copy=False)


def _unit_of(name: str, typed: set[str]) -> float | None:
    return 1.0 if name in typed else clocks.named_unit(name)


def _channels_and_clock(
    log: Log, table: Table, given: Roles, within: np.ndarray
) -> tuple[list[str], _Clock | None, list[str]]:
    """The channels, the clock, and what the user should know of the other columns."""
    source, (columns, typed) = log.source, _times_and_numbers(table)
    names = source.feature_names
    settled: dict[str, str] = {}
    if given.channels is not None:
        chosen = select_columns(given.channels, names, "channels")
        settled |= {names[position]: clocks.CHANNEL for position in chosen}
    has_no_clock = given.clock == NO_CLOCK and NO_CLOCK not in names
    name = None
    if given.clock is not None and not has_no_clock:
        name = names[key_column(source, "clock", given.clock)]
        is_counter = not (name in typed or clocks.is_named_time(name)) and name in columns
        is_counter = is_counter and np.nanmedian(np.diff(columns[name])) == 1
        settled[name] = clocks.COUNTER if is_counter else clocks.TIME
    if unfit := [name for name in settled if name not in columns]:
        raise ValueError(
            f"`channels` and `clock` take columns of numbers that have no other role, and "
            f"{unfit[0]!r} is not one."
        )
    rest = {name: values for name, values in columns.items() if name not in settled}
    is_settled = given.channels is not None or given.clock is not None
    roles = clocks.roles_of(rest, typed, within, source.has_names, may_guess=is_settled) | settled
    if name is None and not has_no_clock:
        name = clocks.clock_among(columns, roles, typed)
    candidates = settled if given.channels is not None else roles
    channels = [name for name in columns if candidates.get(name) == clocks.CHANNEL]
    if not channels:
        raise ValueError(
            "it has no column of numbers to use as a channel. If a clock, a counter or an "
            "identifier was found where there is none, name the columns with `channels`."
        )
    clock = None
    if name is not None:
        clock = _Clock(name, columns[name], _unit_of(name, typed), roles[name] == clocks.COUNTER)
    if log.stamps is not None and given.clock is None and (clock is None or clock.is_counter):
        clock = _Clock(_MONITOR, log.stamps, 1.0)

    def having(*wanted: str) -> list[str]:
        return [other for other in columns if roles[other] in wanted and other != name]

    words = [column.name for column in table.columns if column.name not in columns]
    _refuse_turns(table, [*words, *having(clocks.IDENTIFIER)], columns, channels, clock, within)
    doubted = [name for name in channels if clocks.hardly_changes(columns[name], within)]
    findings = [
        (channels, "The channels are {}."),
        ([name] if name else [], "The clock is {}. No window spans a gap or a restart in it."),
        (having(clocks.TIME, clocks.COUNTER), "Left out {}: a time or a counter is no channel."),
        (having(clocks.IDENTIFIER), "Left out {}: an identifier is no channel. If it tells "
         "recordings or subjects apart, give it to `recording` or `groups`. If it is measured, "
         "list it in `channels`."),
        (words, "Left out {}: a channel must hold numbers."),
        (doubted if given.channels is None else [], "{} hardly ever changes. Unless it is a "
         "channel, give it to `recording`, `groups` or `ignore`, or the model may just memorise "
         "the recordings."),
    ]  # fmt: skip
    return channels, clock, [text.format(listed(found, 12)) for found, text in findings if found]


def _refuse_turns(
    table: Table,
    candidates: list[str],
    columns: dict[str, np.ndarray],
    channels: list[str],
    clock: _Clock | None,
    within: np.ndarray,
) -> None:
    """Refuse rows that several sensors write in turn, which would be read as one wild signal."""
    for name in candidates:
        codes, kinds = pd.factorize(table.series(table.feature_names.index(name)))
        changes = (np.diff(codes) != 0) & within
        if len(kinds) > _MOST_SENSORS or changes.sum() <= within.sum() / 4:
            continue
        by_kind = pd.DataFrame({channel: columns[channel] for channel in channels}).groupby(codes)
        means, spreads = by_kind.mean(), by_kind.std()
        differ = (means.max() - means.min() > spreads.max()) | (spreads.max() > 2 * spreads.min())
        if differ.any() or (clock and (np.diff(clock.values)[changes] == 0).mean() > 0.4):
            raise ValueError(
                f"its rows take turns between {listed(list(kinds))} in column {name!r}. Give each "
                "of those its own columns, so that a row is one moment. If the rows are of one "
                f"sensor, add `ignore={name!r}`."
            )


def _other_clock(log: Log, options: ReadOptions, channels: list[str]) -> _Clock | None:
    """In a file that lacks the training file's clock, a column that is named as one."""
    source, reader = log.source, KindFinder(log.source, options)
    for position, name in enumerate(source.feature_names):
        if name not in channels and clocks.is_named_time(name):
            column, values = reader.guess(position)
            if column.kind in ("number", "date"):
                cells = reader.frame([position], {} if values is None else {position: values})
                times, typed = _times_and_numbers(Table(X=cells, columns=[column], notices=[]))
                roles = clocks.roles_of(times, typed, ~log.starts_take[1:], True, may_guess=True)
                if roles[name] == clocks.TIME:
                    return _Clock(name, times[name], _unit_of(name, typed))
    return None if log.stamps is None else _Clock(_MONITOR, log.stamps, 1.0)


def _takes(
    log: Log,
    table: Table,
    channels: list[str],
    target: Target | None,
    clock: _Clock | None,
    layout: Layout,
    sample_rate: float | None,
    window: Duration | None,
) -> tuple[list[Take], Layout, list[str]]:
    source, n_rows = log.source, len(log.rows)
    notices: list[str] = []
    starts, follows_gap = _starts(log, layout), np.zeros(n_rows, bool)
    order, rates, blocks = slice(None), None, starts.cumsum() - 1
    seconds = np.zeros(n_rows)
    if clock is not None:
        timing = clocks.timing_of(clock.values, np.flatnonzero(starts), clock.is_counter)
        unit, notices = _unit_for(clock, timing.periods, layout, sample_rate)
        layout = replace(layout, clock=clock.name, clock_unit=unit)
        rates = None if unit is None else 1 / (timing.periods * unit)
        rate = sample_rate or (None if rates is None else float(np.median(rates)))
        starts |= timing.restarts
        follows_gap = ~starts & (timing.lost > longest_gap(window, rate))
        if rate and follows_gap.any():
            steps = np.where(follows_gap, timing.lost, ~starts).astype(float)
            seconds = pd.Series(steps / (rate if rates is None else rates[blocks]))
            seconds = seconds.groupby(starts.cumsum()).cumsum().to_numpy()
        if (timing.order != np.arange(n_rows)).any():
            order = timing.order  # type: ignore[assignment]
            notices.append(f"{clock.name!r} runs backwards, so those rows are read from the last.")
    samples = np.zeros((len(channels), n_rows), np.float32)
    for position, name in enumerate(table.feature_names):
        if name in channels:
            with np.errstate(over="ignore"):  # then it is infinite, and its window is left out
                samples[channels.index(name)] = table.series(position).to_numpy(float)[order]
    y, rows, names = _by_row(source, target), log.rows[order], source.feature_names
    y = None if y is None else y[order]
    groups = recordings = None
    if layout.groups in names:
        groups = read_group_names(source, names.index(layout.groups))
    if layout.recording in names:
        cells = source.cells(names.index(layout.recording))
        recordings = cells.spread(np.array(cells.values, object), "")
    takes = [
        Take(
            samples[:, start:stop],
            target=None if y is None else y[start:stop],
            is_by_sample=y is not None,
            is_numeric=target is not None and target.is_numeric,
            rate=None if rates is None else float(f"{rates[blocks[start]]:.4g}"),
            file=log.files[start],
            recording=None if recordings is None else recordings[start],
            group=None if groups is None else groups[start] or "",
            rows=(int(rows[start]), int(rows[stop - 1])),
            follows_gap=bool(follows_gap[start]),
            start_seconds=float(seconds[start]),
        )
        for start, stop in pairwise([*np.flatnonzero(starts | follows_gap).tolist(), n_rows])
    ]
    return takes, replace(layout, has_class_column=target is not None), notices


def _by_row(source: Source, target: Target | None) -> np.ndarray | None:
    """Each row's class or labels, with None where it has none."""
    if target is None:
        return None
    if target.rows.all():
        return target.y
    rows_with_target(source, target)  # it refuses a table with no target at all
    y = np.full((len(target.rows), *target.y.shape[1:]), None)
    y[target.rows] = target.y
    return y


def _unit_for(
    clock: _Clock, periods: np.ndarray, earlier: Layout, sample_rate: float | None
) -> tuple[float | None, list[str]]:
    """The seconds in a tick, or None if the clock gives no rate; and a notice of any guess."""
    if clock.is_counter or np.isnan(periods).all():
        return None, []
    period = float(np.quantile(periods, 0.5, method="lower"))
    if clock.unit:
        return clock.unit, []
    if sample_rate:
        return 1 / (period * sample_rate), []
    ratio = period * (earlier.clock_unit or 0) * (earlier.sample_rate or 0)
    if clock.name == earlier.clock and 0.01 < ratio < 100:  # further off, the unit has changed
        return earlier.clock_unit, []
    unit = clocks.plausible_unit(clock.values, period)
    return unit, [
        f"{clock.name!r} has no unit in its name, and is taken to be in {clocks.UNITS[unit]}, "
        f"which gives {1 / (period * unit):.4g} Hz. If that is wrong, give `sample_rate`."
    ]
