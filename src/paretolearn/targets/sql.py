"""One SELECT that scores a table's rows, in SQLite, DuckDB or PostgreSQL.

A vector is a list of SQL expressions. Where entries are used more than once, they become the
columns of a stage, which is a common table expression that the next one selects from.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from itertools import count, pairwise
from math import exp, log, tanh
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn import __version__
from paretolearn.data.kinds.spelling import MISSING_MARKS, MISSING_WORDS
from paretolearn.data.table import listed
from paretolearn.explanation.bins import BinCard, is_scorecard
from paretolearn.explanation.variables import variables_of
from paretolearn.program import ops
from paretolearn.program.ops.value import LARGEST_EXPONENT
from paretolearn.program.quantised import Quantised, values_of
from paretolearn.program.tracing import spelled
from paretolearn.targets import sql_scorecard, sqlite_cells
from paretolearn.targets.described import Described
from paretolearn.targets.spellings import HARD_SPACES, WHITESPACE, WIDE_SPACES, with_accents_apart
from paretolearn.targets.target import (
    PLAIN_OPS,
    SIGNATURE,
    Inputs,
    Outputs,
    Rendered,
    Target,
    positions_among,
)

Vector = list[str]


class _Dialect(NamedTuple):
    """What a database spells in its own way. In each template, {0} is a column or a value."""

    title: str
    calendar: dict[str, str]  # of seconds since 1970
    is_ascii: str  # a quick test that spares most cells the search for Unicode's spaces
    character: str
    greatest: str
    fence: str  # which keeps a stage from being pasted into each of its uses
    most_columns: float


def _calendar(timestamp: str) -> dict[str, str]:
    fields = {"weekday": "ISODOW", "month": "MONTH", "hour": "HOUR"}
    parts = {part: f"EXTRACT({field} FROM {timestamp})" for part, field in fields.items()}
    return parts | {"weekday": f"{parts['weekday']} - 1"}


_STANDARD = {"character": "chr({0})", "greatest": "greatest"}
DIALECTS = {
    "sqlite": _Dialect(
        "SQLite",
        calendar={
            "weekday": "(strftime('%w', {0}, 'unixepoch') + 6) % 7",
            "month": "strftime('%m', {0}, 'unixepoch')",
            "hour": "strftime('%H', {0}, 'unixepoch')",
        },
        is_ascii="length({0}) = length(CAST({0} AS BLOB))",
        character="char({0})",
        greatest="max",
        fence=" LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    "duckdb": _Dialect(
        "DuckDB",
        calendar=_calendar("make_timestamp(CAST({0} * 1e6 AS BIGINT))"),
        is_ascii="length({0}) = strlen({0})",
        fence="",
        most_columns=np.inf,
        **_STANDARD,
    ),
    "postgres": _Dialect(
        "PostgreSQL",
        calendar=_calendar("to_timestamp({0}) AT TIME ZONE 'UTC'"),
        is_ascii="length({0}) = bit_length({0}) / 8",
        fence=" OFFSET 0",
        most_columns=1664,
        **_STANDARD,
    ),
}

# SQLite takes 127 arguments, and it and DuckDB take expressions 1,000 deep.
_MOST_ARGUMENTS, _MOST_OPERANDS = 100, 30
_LONGEST_NAME = 63  # in bytes: PostgreSQL cuts off the rest
_LEAST_EXPONENT = -200  # PostgreSQL raises an error where a double underflows
_DAY = 86400


class Sql(Target):
    name, suffix = "SQL", ".sql"
    options = ("dialect", "table")

    def __init__(self, *, dialect: str = "sqlite", table: str = "input") -> None:
        if dialect not in [*DIALECTS]:
            raise ValueError(
                f"`dialect` must be 'sqlite', 'duckdb' or 'postgres'; got {dialect!r}."
            )
        if not isinstance(table, str) or not all(table.split(".")):
            raise ValueError(f"`table` must be a name, or a schema's and a table's; got {table!r}.")
        self.dialect, self.table = dialect, table

    @classmethod
    def prints(cls, op: ops.Op) -> bool:
        return isinstance(op, PLAIN_OPS)

    def render(self, model: Described, path: Path) -> Rendered:
        query = _Query(model, self.dialect, self.table)
        text = query.text()
        notes = [
            f"The query is for {query.dialect.title}. It reads the table {self.table!r}, and adds "
            f"the columns {listed(query.added, 3)}."
        ]
        if model.array_shape:
            notes.append(
                f"The features are the columns {model.columns[0]!r} to {model.columns[-1]!r}."
            )
        if model.program.dates and self.dialect != "sqlite":
            notes.append(f"{listed(model.program.dates)} must have the type DATE or TIMESTAMP.")
        if self.dialect == "postgres":
            notes.append(
                "An export never connects to PostgreSQL: its check runs the query in DuckDB."
            )
        return Rendered({path: text.encode()}, model.program.n_bytes, notes=tuple(notes))

    def missing_runner(self) -> str | None:
        if self.dialect == "sqlite" or find_spec("duckdb"):
            return None
        return "DuckDB: pip install 'paretolearn[sql]'"

    def run(self, model: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
        rows = _table_of(model, inputs, is_typed=self.dialect != "sqlite")
        (query,) = rendered.files.values()
        answers = self.fetch(query.decode(), rows)
        added = np.array(sorted(answers, key=lambda row: row[0]), object)[:, rows.shape[1] :]
        added = added[:, : 1 + len(model.names)] if is_scorecard(model.program) else added
        predicted, probabilities = np.split(added, [added.shape[1] - len(model.names)], axis=1)
        if model.program.decision.has_score:
            return Outputs.of(model, added[:, 0], added[:, 1:].astype(float))
        if not len(model.names):
            return Outputs.of(model, predicted[:, 0].astype(float), None)
        if model.program.output_shape:
            predicted = np.where(pd.isna(predicted), ops.UNSURE, predicted).astype(int)
        else:
            predicted = positions_among(map(_plain, model.names.tolist()), predicted[:, 0])
        return Outputs(predicted, probabilities.astype(float))

    def fetch(self, query: str, rows: pd.DataFrame) -> list[Any]:
        """The query's result in a database in memory that has just `rows`."""
        *schemas, _ = self.table.split(".")
        table = ".".join(map(quoted, self.table.split(".")))
        if self.dialect == "sqlite":
            with closing(_sqlite()) as database:
                for schema in {name for name in schemas if name.lower() not in ("main", "temp")}:
                    database.execute("ATTACH ':memory:' AS ?", [schema])
                cells = [[*map(_for_sqlite, row)] for row in rows.astype(object).to_numpy()]
                database.execute(f"CREATE TABLE {table} ({', '.join(map(quoted, rows))})")
                database.executemany(
                    f"INSERT INTO {table} VALUES ({', '.join('?' * rows.shape[1])})",
                    cells,
                )
                return database.execute(query).fetchall()
        import duckdb

        with duckdb.connect(config={"threads": 1}) as duck:
            if len(schemas) > 1:
                duck.execute(f"ATTACH ':memory:' AS {quoted(schemas[0])}")
            if schemas:
                duck.execute(f"CREATE SCHEMA IF NOT EXISTS {'.'.join(map(quoted, schemas))}")
            duck.register("rows to check", rows)
            duck.execute(f'CREATE TABLE {table} AS SELECT * FROM "rows to check"')
            return duck.execute(query).fetchall()


def _sqlite() -> sqlite3.Connection:
    """With the math functions, which are an option of its build."""
    database = sqlite3.connect(":memory:")
    try:
        database.execute("SELECT exp(0)")
    except sqlite3.OperationalError:
        for name, function in {"exp": exp, "ln": log, "tanh": tanh, "power": pow}.items():
            database.create_function(name, 1 + (name == "power"), _null_for_null(function))  # type: ignore[arg-type]
    return database


def _null_for_null(function: Callable[..., float]) -> Callable[..., float | None]:
    return lambda *arguments: None if None in arguments else function(*arguments)


def _for_sqlite(cell: Any) -> Any:
    """As pandas writes it there: a date is text."""
    if pd.isna(cell):
        return None
    return _plain(cell.item() if isinstance(cell, np.number | np.bool_) else cell)


def _table_of(model: Described, inputs: Inputs, *, is_typed: bool) -> pd.DataFrame:
    """The rows as a database has them, after a column that says their order.

    In a database that `is_typed`, a column of numbers or dates cannot hold text.
    """
    program = model.program
    columns: dict[str, Any] = {}
    if isinstance(row := program.readers[0], ops.Row):
        read = range(row.n_features) if row.select is None else np.flatnonzero(row.select.mask)
        columns = {model.columns[position]: inputs.numbers[:, position] for position in read}
    for name, values in zip(program.number_columns, inputs.numbers.T, strict=False):
        is_date = name in program.dates
        columns[name] = (values * _DAY * 1000).round().astype("M8[ms]") if is_date else values
    for name, values in zip(program.string_columns, inputs.strings.T, strict=True):
        columns[name] = pd.Series(values, dtype=object)
    if inputs.cells is not None:
        columns |= dict(inputs.cells[[*program.string_columns] if is_typed else [*columns]].items())
    (order,) = _distinct(["order"], [*columns])
    return pd.DataFrame({order: np.arange(len(inputs.numbers))} | columns)


class _Query:
    """`added` names the columns that follow the table's own."""

    def __init__(self, model: Described, dialect: str, table: str) -> None:
        self.model, self.key, self.dialect = model, dialect, DIALECTS[dialect]
        self.table = ".".join(map(quoted, table.split(".")))
        self.stages: list[Vector] = []
        self._read_names: dict[str, str] = {}
        names = [str(name) for name in model.names.tolist()]
        added = (
            [f"prediction_{name}" for name in names]
            if model.program.output_shape
            else ["prediction"]
        )
        added = ["alarm", "anomaly_score"] if model.program.decision.has_score else added
        self.added = _distinct([*added, *(f"probability_{name}" for name in names)], model.columns)

    def text(self) -> str:
        x = self._first_vector()
        if is_scorecard(self.model.program):
            (results,) = self._stage(self._scored_by_card(x))
        else:
            for step in self.model.program.steps:
                x = self._take(step, x)
            (results,) = self._stage(self._decide(self.model.program.decision, x))
        self._require_room(len(self._read_names) + len(results))
        if self.key == "sqlite":
            # It has no LATERAL, but a table-valued function may read the row beside it.
            chunks = (
                f"json_array({', '.join(chunk)})" for chunk in _chunks(results, _MOST_ARGUMENTS)
            )
            packed = f"json_array(json_array({', '.join(chunks)}))"
            inner = f"{self._with()}\n  SELECT {packed} FROM {self._last}"
            source = f"{self.table} AS input, json_each((\n{inner}\n)) AS scored"
            places = (divmod(position, _MOST_ARGUMENTS) for position in range(len(results)))
            results = [f"json_extract(scored.value, '$[{a}][{b}]')" for a, b in places]
        else:
            source = f"(\n{self._with()}\n  SELECT * FROM {self._last}\n) AS scored"
            source = source if self.key == "duckdb" else f"{self.table} AS input, LATERAL {source}"
            results = [f"scored.{result}" for result in results]
        if len(self.model.names) and not self.model.program.output_shape:
            classes = map(self._literal, self.model.names.tolist())
            cases = " ".join(
                f"WHEN {position} THEN {name}" for position, name in enumerate(classes)
            )
            results[0] = f"CASE {results[0]} {cases} END"
        columns = (
            f"{value} AS {quoted(name)}" for value, name in zip(results, self.added, strict=True)
        )
        own = "unnest(scored.cells)" if self.key == "duckdb" else "input.*"
        listing = ",\n  ".join([own, *columns])
        return (
            f"-- {SIGNATURE} {__version__}, for {self.dialect.title}"
            f"{' with its math functions' * (self.key == 'sqlite')}.\n"
            f"SELECT\n  {listing}\nFROM {source}\n"
        )

    def _scored_by_card(self, x: Vector) -> Vector:
        """The usual results; and those that it adds: the total, the reasons and all the points."""
        program, literal = self.model.program, self._literal
        card = BinCard.of(program, variables_of(program, self.model.columns))
        names = [bins.variable.name for bins in card.variables]
        aliases = [*map(quoted, _distinct(names, ["cells"]))]
        reasons = [f"reason_{i + 1}" for i in range(sql_scorecard.N_REASONS)]
        more = ["total_points", *reasons, *(f"points_{name}" for name in names)]
        self.added += _distinct(more, [*self.model.columns, *self.added])

        (x,) = self._stage(x)
        pairs = [*zip(card.variables, aliases, strict=True)]
        values = [f"{sql_scorecard.value_of(b, x, literal)} AS {name}" for b, name in pairs]
        points = [f"{sql_scorecard.points_of(b, name, literal)} AS {name}" for b, name in pairs]
        values[0] = f"-- Each column as the card reads it.\n    {values[0]}"
        points[0] = f"-- The card: each column's points.\n    {points[0]}"
        self.stages += [values, points]
        points, total = self._stage(aliases, [" + ".join([str(card.base), *aliases])])
        decided = self._decide(card.decision, total)
        points, results = self._stage(points, [*decided, *total])
        strengths = sql_scorecard.strengths_of(points, results[0])
        for _ in reasons:
            points, results, strengths, (top,) = self._stage(
                points, results, strengths, [self._greatest(strengths)]
            )
            results.append(sql_scorecard.reason_of(top, [*map(literal, names)]))
            strengths = [f"CASE WHEN {own} < {top} THEN {own} ELSE 0 END" for own in strengths]
        return [*results, *points]

    def _with(self) -> str:
        """DuckDB carries the table's row along, as one value whose names cannot meet ours."""
        stages = []
        for number, columns in enumerate(self.stages):
            source = f"\n    FROM {self._stage_name(number - 1)}" * bool(number)
            if self.key == "duckdb":
                columns = ["cells" if number else "struct_pack(*COLUMNS(*)) AS cells", *columns]
                source = source or f"\n    FROM {self.table} AS input"
            listing = ",\n    ".join(columns) + source + self.dialect.fence
            stages.append(f"{self._stage_name(number)} AS (SELECT\n    {listing}\n  )")
        return f"  WITH {', '.join(stages)}"

    def _stage_name(self, number: int) -> str:
        """Which must not hide the table's."""
        word = "stage" if self.table.lower().startswith('"step') else "step"
        return f"{word}_{number + 1}"

    @property
    def _last(self) -> str:
        return self._stage_name(len(self.stages) - 1)

    def _stage(self, *vectors: Sequence[str]) -> list[Vector]:
        """The same vectors, as columns. No other expression outlives this."""
        values = [*dict.fromkeys(value for vector in vectors for value in vector)]
        if self.stages and all(re.fullmatch(r"v\d+_\d+", value) for value in values):
            return [[*vector] for vector in vectors]
        self._require_room(len(values))
        name_of = {value: f"v{len(self.stages) + 1}_{i}" for i, value in enumerate(values)}
        self.stages.append([f"{value} AS {name}" for value, name in name_of.items()])
        return [[name_of[value] for value in vector] for vector in vectors]

    def _require_room(self, n_columns: int) -> None:
        if n_columns > self.dialect.most_columns:
            raise ValueError(
                f"{self.dialect.title} takes {self.dialect.most_columns:,} columns in a SELECT, "
                f"and this model needs {n_columns:,}. Pick a smaller point, or `dialect='duckdb'`."
            )

    def _column(self, name: str) -> str:
        if not name:
            raise ValueError("A column in SQL needs a name, and one has none.")
        key = _shortened(name) if self.key == "postgres" else name.encode().lower().decode()
        if (other := self._read_names.setdefault(key, name)) != name:
            raise ValueError(f"{self.dialect.title} cannot tell column {name!r} from {other!r}.")
        return f"input.{quoted(name)}"

    def _first_vector(self) -> Vector:
        program = self.model.program
        if isinstance(row := program.readers[0], ops.Row):
            names = np.array(self.model.columns, object)[row.select.mask if row.select else ...]
            return self._stage([*map(self._number_in, names)])[0]
        cell_of = {name: self._number_in(name) for name in program.number_columns}
        cell_of |= {name: self._seconds_in(name) for name in program.dates}
        cell_of |= {name: self._text_in(name) for name in program.string_columns}
        cell_of = dict(zip(cell_of, *self._stage([*cell_of.values()]), strict=True))
        named = [
            reader for reader in program.readers if isinstance(reader, ops.OneHot | ops.Ordinal)
        ]
        loose = [self._spaced(f"lower({cell_of[r.column]})", r, WIDE_SPACES) for r in named]
        cells, loose = self._stage([*cell_of.values()], loose)
        cell_of = dict(zip(cell_of, cells, strict=True))
        for reader, lowered in zip(named, loose, strict=True):
            cell_of[reader.column] = self._position(reader, cell_of[reader.column], lowered)
        cell_of = dict(zip(cell_of, *self._stage([*cell_of.values()]), strict=True))
        return [entry for reader in program.readers for entry in self._read(reader, cell_of)]

    def _number_in(self, name: str) -> str:
        if self.key != "sqlite":
            return f"NULLIF({_double(self._column(name))}, 'NaN')"
        complaint = self._literal(f"not a number, in column {name}: ")
        return sqlite_cells.number(self._column(name), self._is_missing("s"), complaint)

    def _seconds_in(self, name: str) -> str:
        if self.key != "sqlite":
            return _double(f"EXTRACT(EPOCH FROM {self._column(name)})")
        complaint = self._literal(f"not a date such as 2024-12-31, in column {name}: ")
        cell, date_format = self._column(name), self.model.date_formats.get(name)
        return sqlite_cells.seconds(cell, date_format, self._is_missing("s"), complaint)

    def _is_missing(self, text: str) -> str:
        """Whether a text among numbers or dates marks a missing value."""
        usual = ", ".join(map(self._literal, MISSING_WORDS))
        exact = ", ".join(map(self._literal, (*MISSING_MARKS, *self.model.missing)))
        return f"lower({text}) IN ({usual}) OR {text} IN ({exact})"

    def _text_in(self, name: str) -> str:
        """Without its outer whitespace, which few cells have and DuckDB is slow to trim."""
        text = f"CAST({self._column(name)} AS TEXT)"
        spaces = _joined([self.dialect.character.format(ord(s)) for s in WHITESPACE], " || ")
        trimmed = f"trim({text}, {spaces})"
        if self.key == "duckdb":
            is_tidy = f"{text} >= '!' AND ({text})[-1] BETWEEN '!' AND '~' AND {text} < chr(127)"
            trimmed = f"CASE WHEN {is_tidy} THEN {text} ELSE {trimmed} END"
        return f"coalesce({trimmed}, '')"

    def _spaced(self, text: str, reader: ops.OneHot | ops.Ordinal, spaces: str) -> str:
        """With each of `spaces` as a plain one, if that can make it one of the reader's words."""
        if not {" ", *spaces} & {*"".join([*reader.values, *reader.missing])}:
            return text
        spaced = text
        for space in spaces:
            spaced = f"replace({spaced}, {self.dialect.character.format(ord(space))}, ' ')"
        return f"CASE WHEN {self.dialect.is_ascii.format(text)} THEN {text} ELSE {spaced} END"

    def _position(self, reader: ops.OneHot | ops.Ordinal, cell: str, lowered: str) -> str:
        """The position of the cell's category, -1 if the cell is missing, or -2 if it is unseen."""
        missing = reader.missing if np.any(reader.fill) or isinstance(reader, ops.Ordinal) else ()
        exact = dict.fromkeys(map(self._literal, with_accents_apart(missing)), -1)
        loose: dict[str, int] = {}
        for position, value in enumerate(reader.values):
            if spellings := self.model.spellings.get((reader.column, value)):
                loose |= dict.fromkeys(self._lowered(spellings), position)
            else:
                exact |= dict.fromkeys(map(self._literal, with_accents_apart((value,))), position)
        found = "-2"
        for key, places in ((lowered, loose), (self._spaced(cell, reader, HARD_SPACES), exact)):
            if cases := " ".join(f"WHEN {word} THEN {place}" for word, place in places.items()):
                found = f"CASE {key} {cases} ELSE {found} END"
        return found

    def _lowered(self, spellings: tuple[str, ...]) -> Iterator[str]:
        """By the database's own idea of case. SQLite knows only A to Z, so it gets usual forms."""
        for word in with_accents_apart(spellings):
            word = word.translate(dict.fromkeys(map(ord, WIDE_SPACES), " "))
            if word.isascii():
                yield self._literal(word.lower())
                continue
            forms = (word.lower(), word.upper(), word.title()) if self.key == "sqlite" else ()
            same = (form for form in forms if form.casefold() == word.casefold())
            yield from (f"lower({self._literal(form)})" for form in (word, *same))

    def _read(self, reader: Any, cell_of: dict[str, str]) -> Iterator[str]:
        fills = [*map(_number, np.broadcast_to(reader.fill, reader.width))]
        match reader:
            case ops.Numbers(columns, _, markers, dates):
                for column, fill in zip(columns, fills, strict=True):
                    value = f"{cell_of[column]} / {_DAY}" if column in dates else cell_of[column]
                    for marker in markers:
                        value = f"NULLIF({value}, {_number(marker)})"
                    yield value if fill == "NULL" else f"coalesce({value}, {fill})"
            case ops.Calendar(column, parts):
                for part, fill in zip(parts, fills, strict=True):
                    value = _double(self.dialect.calendar[part].format(cell_of[column]))
                    yield f"coalesce({value}, {fill})"
            case ops.OneHot(column):
                for position, fill in enumerate(fills):
                    value = f"CAST({cell_of[column]} = {position} AS INTEGER)"
                    if np.any(reader.fill):
                        value = f"CASE {cell_of[column]} WHEN -1 THEN {fill} ELSE {value} END"
                    yield _double(value)
            case ops.Ordinal(column, values, numbers):
                levels = np.arange(len(values)) if numbers is None else numbers
                cases = " ".join(f"WHEN {i} THEN {_number(n)}" for i, n in enumerate(levels))
                cases += "" if reader.unseen is None else f" WHEN -2 THEN {_number(reader.unseen)}"
                yield _double(f"CASE {cell_of[column]} {cases} ELSE {fills[0]} END")

    def _take(self, step: Any, x: Vector) -> Vector:
        template = _template(step) if isinstance(step, ops.Elementwise) else ""
        # An entry that is used only once needs no column of its own.
        if not (isinstance(step, ops.Select | ops.Scale) or template.count("{0}") == 1):
            (x,) = self._stage(x)
        match step:
            case ops.Select(mask):
                return [x[position] for position in np.flatnonzero(mask)]
            case ops.Elementwise():
                positions = range(len(x)) if step.changed is None else step.changed
                return _changed(x, positions, template, *step.operands.values())
            case ops.Scale():
                return _changed(x, range(len(x)), "({0} * {1})", step.factors)
            case ops.Affine(weights, bias):
                return [*_products(x, weights, bias)]
            case ops.Mixture():
                return [self._nearest(step, x)]
            case ops.Losses():
                loss = "(CASE WHEN {0} < 0 THEN 0 ELSE {0} END + ln(1 + {1}))"
                return [loss.format(s + v, _exp(f"-abs({v})")) for s in ("-", "") for v in x]
            case ops.Conditions(inputs, thresholds):
                tests = [_exceeds(x[i], t) for i, t in zip(inputs, thresholds, strict=True)]
                tests += [_joined([f"{x[i]} > 0" for i in each], " OR ") for each in step.sets]
                return [*map(_indicator, tests)]
            case ops.Rules():
                paths = ([f"{x[c // 2]} = {1 - c % 2}" for c in path] for path in step.paths)
                return [_indicator(_joined(path, " AND ")) for path in paths]
            case _:
                return [*_summed_leaves(step, x)]

    def _decide(self, decision: Any, x: Vector) -> Vector:
        """The position of the class or the labels, NULL where unsure; then the probabilities."""
        (x,) = self._stage(x)
        scale = "" if decision.scale == 1 else f" * {_number(decision.scale)}"
        if isinstance(decision, ops.Alarm):
            return [_indicator(f"{x[0]} > {_number(decision.threshold)}"), x[0]]
        if isinstance(decision, ops.Value):
            return [self._value(decision, f"{x[0]}{scale}")]
        if isinstance(decision, ops.Classes):
            x, (top,) = self._stage(x, [self._greatest(x)])
            x, odds = self._stage(x, [_exp(f"({score} - {top}){scale}") for score in x])
            if decision.costs is not None:
                x = [*_products(odds, -decision.costs, None)]
            elif decision.offsets is not None:
                x = _changed(x, range(len(x)), "{0} + {1}", values_of(decision.offsets))
            x, odds = self._stage(x, odds)
            x, odds, (best, total) = self._stage(x, odds, [self._greatest(x), _joined(odds, " + ")])
            cases = [f"WHEN {score} = {best} THEN {position}" for position, score in enumerate(x)]
            if decision.margin and decision.costs is None:
                close = [_indicator(f"{best} - {s} < {_number(decision.margin)}") for s in x]
                cases.insert(0, f"WHEN {_joined(close, ' + ')} > 1 THEN NULL")
            return [f"CASE {' '.join(cases)} END", *(f"{each} / {total}" for each in odds)]
        cuts = decision.thresholds if isinstance(decision, ops.Labels) else decision.threshold
        highs = np.broadcast_to(0 if cuts is None else values_of(cuts), len(x))
        lows = np.broadcast_to(decision.unsure_above if decision.abstains else highs, len(x))
        template = "CASE WHEN {0} > {1} THEN 1 WHEN {0} <= {2} THEN 0 END"
        answers = _changed(x, range(len(x)), template, highs, lows)
        logits = [f"{score}{scale}" for score in x]
        logits = logits if isinstance(decision, ops.Labels) else [f"-{logits[0]}", logits[0]]
        sigmoid = "CASE WHEN {0} < 0 THEN {1} ELSE 1 END / (1 + {1})"
        return [*answers, *(sigmoid.format(z, _exp(f"-abs({z})")) for z in logits)]

    def _nearest(self, op: ops.Mixture, x: Vector) -> str:
        """The lowest of the prototypes' scores. A NULL is as far off as any input can be."""
        bounded = "CASE WHEN {0} < -{1} THEN -{1} WHEN {0} < {1} THEN {0} ELSE {1} END"
        (x,) = self._stage([bounded.format(value, _number(op.far)) for value in x])
        square, negated = "({0} - {1}) * ({0} - {1}) * {2}", []
        for centres, widths, offset in zip(
            op.centres.values, op.widths, op.offsets.values, strict=True
        ):
            terms = _changed(x, range(len(x)), square, centres, widths**-2)
            negated.append(f"(0 - {_joined([*terms, _number(offset)], ' + ')})")
        return f"(0 - {self._greatest(negated)})"

    def _value(self, op: ops.Value, logit: str) -> str:
        if op.is_exponential:  # PostgreSQL raises an error where a double overflows
            most = LARGEST_EXPONENT
            logit = _exp(f"CASE WHEN {logit} > {most} THEN {most} ELSE {logit} END")
        ((value,),) = self._stage([f"{_number(op.centre)} + {_number(op.spread)} * {logit}"])
        bounds = {"<": op.low, ">": op.high}.items()
        cases = [
            f"WHEN {value} {s} {_number(b)} THEN {_number(b)}" for s, b in bounds if b is not None
        ]
        return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value

    def _greatest(self, x: Vector) -> str:
        while len(x) > 1:
            chunks = _chunks(x, _MOST_ARGUMENTS)
            x = [f"{self.dialect.greatest}({', '.join(c)})" if c[1:] else c[0] for c in chunks]
        return x[0]

    def _literal(self, value: Any) -> str:
        """A line break or a backslash is spelled out, since editors and settings change those."""
        if not isinstance(value := _plain(value), str):
            return _number(value) if isinstance(value, float) else str(value).upper()
        if "\0" in value:
            raise ValueError(f"A string in SQL cannot hold the NUL in {value!r}.")
        pieces = [
            self.dialect.character.format(ord(piece))
            if i % 2
            else "'" + piece.replace("'", "''") + "'"
            for i, piece in enumerate(re.split(r"([\x01-\x1f\\])", value))
        ]
        return _joined(pieces, " || ")


def _template(op: ops.Elementwise) -> str:
    """Its formula for `_changed`. Unlike greatest() and ELSE, each function here keeps a NULL."""
    primitives = spelled(
        lambda value: _number(value) if value else "0",
        exp=_exp("{0}"),
        log="ln({0})",
        tanh="tanh({0})",
        power="power({0}, {1})",
        maximum="CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
        clip=_double("CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END"),
        where="CASE WHEN {0} THEN {1} WHEN NOT {0} THEN {2} END",
    )
    return op.traced(primitives, "{0}", lambda name: f"{{{[*op.operands].index(name) + 1}}}")


def _products(x: Vector, weights: Any, bias: Any) -> Iterator[str]:
    """Quantised weights are written as odd integers. Entries of one weight are added up first."""
    unit = ""
    if isinstance(weights, Quantised):
        unit = f" * {_number(weights.scale / 2)}"
        weights = 2 * weights.levels.astype(int) - (2**weights.bits - 1)
    matrix = sparse.csc_array(weights)
    for j, (start, end) in enumerate(pairwise(matrix.indptr)):
        entries = defaultdict(list)
        for i, weight in zip(matrix.indices[start:end], matrix.data[start:end], strict=True):
            entries[weight].append(x[i])
        terms = [f"{_joined(v, ' + ')} * {w if unit else _number(w)}" for w, v in entries.items()]
        total = _double(_joined(terms or ["0"], " + "))
        yield f"({total}{unit}{'' if bias is None else ' + ' + _number(values_of(bias)[j])})"


def _summed_leaves(trees: ops.Trees, x: Vector) -> Iterator[str]:
    n_splits, leaves, children = len(trees.inputs), values_of(trees.leaves), trees.children.tolist()

    def size(node: int) -> int:
        nodes = [node]
        for each in nodes:
            nodes += children[each] if each < n_splits else []
        return len(nodes)

    def branches(node: int) -> str:
        """Only a split's smaller side is nested, as parsers limit depth. {n} is leaf n."""
        cases = []
        while node < n_splits:
            value, (low, high) = x[trees.inputs[node]], children[node]
            test = _exceeds(value, trees.thresholds[node])
            missing_go_high = trees.missing_go_high is not None and trees.missing_go_high[node]
            if size(high) <= size(low):
                test, inner, node = f"({test}) IS NOT FALSE" if missing_go_high else test, high, low
            else:
                test, inner, node = (
                    f"({test}) IS {'FALSE' if missing_go_high else 'NOT TRUE'}",
                    low,
                    high,
                )
            cases.append(f"WHEN {test} THEN {branches(inner)}")
        leaf = f"{{{node - n_splits}}}"
        return f"CASE {' '.join(cases)} ELSE {leaf} END" if cases else leaf

    templates = np.array([_double(branches(root)) for root in trees.roots.tolist()], object)
    columns = [[*map(_number, column)] for column in leaves.T]
    for owner in range(int(trees.owners.max()) + 1):
        total = _joined([*templates[trees.owners == owner]] or ["0"], " + ")
        yield from (total.format(*column) for column in columns)


def _exceeds(value: str, threshold: np.float32) -> str:
    """Whether a double does once it is rounded to float32, for which SQLite has no type."""
    if np.isnan(threshold):
        return f"{value} IS NULL"
    with np.errstate(over="ignore"):
        edge = (float(threshold) + float(np.nextafter(threshold, np.float32(np.inf)))) / 2
        return f"{value} {'>=' if np.float32(edge) > threshold else '>'} {_number(edge)}"


def _changed(x: Vector, positions: Any, template: str, *constants: Any) -> Vector:
    """In `template`, {0} is the entry, and the others are its `constants`."""
    x = [*x]
    for position, *numbers in zip(positions, *constants, strict=True):
        x[position] = template.format(x[position], *map(_number, numbers))
    return x


def _exp(exponent: str) -> str:
    least = _LEAST_EXPONENT
    return f"exp(CASE WHEN {exponent} < {least} THEN {least} ELSE {exponent} END)"


def _indicator(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def _double(value: str) -> str:
    """PostgreSQL would compute on constants in decimals, and all would divide integers as such."""
    return f"CAST({value} AS DOUBLE PRECISION)"


def _number(value: Any) -> str:
    """With an exponent, by which DuckDB knows a double."""
    if np.isnan(value := float(value)):
        return "NULL"
    digits = repr(float(np.clip(value, -1e300, 1e300)))
    return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"


def _joined(operands: Vector, operator: str) -> str:
    while len(operands) > 1:
        operands = [f"({operator.join(chunk)})" for chunk in _chunks(operands, _MOST_OPERANDS)]
    return operands[0]


def _chunks(items: Vector, size: int) -> Iterator[Vector]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _plain(name: Any) -> Any:
    return name if isinstance(name, int | float) else str(name)


def quoted(name: str) -> str:
    if "\0" in name:
        raise ValueError(f"A name in SQL cannot hold the NUL in {name!r}.")
    return '"' + name.replace('"', '""') + '"'


def _shortened(name: str, n_bytes: int = _LONGEST_NAME) -> str:
    return name.encode()[:n_bytes].decode(errors="ignore")


def _distinct(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """In every database. A name that is taken ends in _2, _3 and so on."""
    taken, found = {_shortened(name).lower() for name in others}, []
    for name in names:
        endings = (f"_{number}" if number > 1 else "" for number in count(1))
        trials = (_shortened(name, _LONGEST_NAME - len(ending)) + ending for ending in endings)
        found.append(next(trial for trial in trials if trial.lower() not in taken))
        taken.add(found[-1].lower())
    return found
