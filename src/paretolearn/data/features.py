"""Gather the features of a training source, with the kind of each column found from its cells."""

from collections.abc import Collection

from paretolearn.data.kinds.inference import KindFinder
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.selection import Selection, select_columns
from paretolearn.data.table import Column, Table


def find_features(
    source: Source,
    options: ReadOptions,
    roles: dict[int, Column],
    categorical: Collection[int],
    text: Selection | bool,
) -> tuple[Table, list[Column]]:
    """The features, and every column as a schema lists it. `roles` has those that are none."""
    reader = KindFinder(source, options)
    named = [] if isinstance(text, bool) else select_columns(text, source.feature_names, "text")
    texts = {position for position in named if position not in roles}
    columns, values = [], {}
    for position, column in enumerate(source.columns):
        if position in roles:
            column = roles[position]
        elif position not in texts:
            read = reader.as_categories if position in categorical else reader.guess
            column, interpreted = read(position)
            if interpreted is not None:
                values[position] = interpreted
        columns.append(column)

    wordy = set(reader.wordy)
    has_others = texts or any(c.is_usable and p not in wordy for p, c in enumerate(columns))
    if (text is True and not source.is_sparse) or not has_others:
        texts |= wordy
    if not (has_others or texts):
        findings = " ".join([*source.notices, *reader.notices])
        raise ValueError(
            f"{source.advice('besides the target it', 'X')} has no column to learn from. {findings}"
            + source.advice(" Check `target` and `separator`.")
        )
    for position in sorted(wordy - texts):
        fate = "read as categories" if columns[position].is_usable else "left out"
        cure = "name it with `text`" + source.advice(", or fit with `cost='bytes'`")
        reader.note(position, f"is free text, and is {fate}. To learn from its words, {cure}.")
    for position in texts:
        columns[position] = Column(columns[position].name, "text")
        values[position] = reader.free_text(position)

    flagged = ("identifier", "text") if source.declares_features else ()
    kept = [p for p, c in enumerate(columns) if c.is_usable or p in texts or c.kind in flagged]
    is_sparse = source.is_sparse and not texts
    table = Table(
        X=reader.sparse_matrix(kept) if is_sparse else reader.frame(kept, values),
        columns=[columns[position] for position in kept],
        notices=reader.notices,
        free_text=[columns[position].name for position in sorted(wordy | texts)],
    )
    return table, [c if c.is_usable else Column(c.name, c.kind) for c in columns]
