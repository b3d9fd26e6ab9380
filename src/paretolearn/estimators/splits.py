"""Which rows a fit from the command line learns from, and which it holds out."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from paretolearn.compact.distillation.scaling import stacked
from paretolearn.data.dataset import Dataset
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.encoding.vocabulary import texts_of
from paretolearn.data.signals.windows import WindowSet
from paretolearn.data.table import Table, counted
from paretolearn.estimators.leakage import copies_in, repeats_are_natural, row_digests
from paretolearn.evaluation.splitting import Fold, folds_of, hold_out
from paretolearn.evaluation.ties import Ties
from paretolearn.tasks.wild_targets import wild_notice
from paretolearn.window_features.folds import GAP, N_PARTS, Units

D = TypeVar("D", bound=Dataset)

HELD_OUT_SHARE = 0.3

_FEWEST_ROWS = 4
_NEAR_THE_SHARE = 0.12
_SHARES_BEFORE_FOLDS = (0.85, 0.7, 0.55)


@dataclass(frozen=True, eq=False)
class Split:
    """The training rows and the held-out rows, with no row or group on both sides."""

    train: Dataset
    test: Dataset
    notices: list[str]


def split_of(data: Dataset, test: Dataset | None, seed: int, group_copies: bool) -> Split:
    """Without `test`, about 30% of the rows are held out: the latest, if they are ordered."""
    if isinstance(data, WindowSet):
        return _split_of_windows(data, test, seed)  # type: ignore[arg-type]
    if data.times is not None and data.groups is not None:
        raise ValueError("Give either `groups` or `order_by`: no split can respect both.")
    if test is not None:
        return _without_seen_rows(data, test)
    if len(data.y) < _FEWEST_ROWS:
        raise ValueError(
            f"{len(data.y)} rows are too few to hold some out. Add rows, or give more with `test`."
        )
    if data.times is not None:
        return _without_seen_rows(*map(data.take, latest_held_out(data.times, HELD_OUT_SHARE)))
    copies = copies_in(data) if group_copies and data.groups is None else None
    if copies is None or copies.max() + 1 < _FEWEST_ROWS:
        train, held = hold_out(data.task.strata(data.y), HELD_OUT_SHARE, seed, data.groups)
        if data.groups is not None:
            sides = _without_seen_rows(data.take(train), data.take(held))
            return replace(
                sides, notices=[*_of_uneven_groups(len(held), len(data.y)), *sides.notices]
            )
        return Split(data.take(train), data.take(held), [])
    originals = np.unique(copies, return_index=True)[1]
    is_held = np.isin(
        copies, hold_out(data.task.strata(data.y[originals]), HELD_OUT_SHARE, seed)[1]
    )
    notice = (
        f"{counted(len(copies) - len(originals), 'row')} of {len(copies):,} repeat an earlier one. "
        "All copies of a row are kept on one side of the split, so that none is scored as new."
    )
    return Split(data.take(~is_held), data.take(is_held), [notice])


def without_wild_targets(split: Split) -> Split:
    """They would harm the baselines too, and hide every difference between the held-out scores."""
    train, test = sides = split.train, split.test

    def features() -> Any:
        encoder = Encoder()
        return stacked([encoder.fit_transform(train), encoder.transform(test)])

    y = np.concatenate([side.y for side in sides])
    is_wild = train.task.wild_rows(y, features)
    in_train, in_test = np.split(is_wild, [len(train.y)])
    if not is_wild.any() or in_test.all():
        return split
    notice = f"{wild_notice(y, is_wild)} {in_test.sum():,} of them would have been scored."
    return Split(train.take(~in_train), test.take(~in_test), [*split.notices, notice])


def _of_uneven_groups(n_held: int, n_rows: int) -> list[str]:
    if abs(n_held / n_rows - HELD_OUT_SHARE) <= _NEAR_THE_SHARE:
        return []
    return [
        f"The groups are few or uneven, so {n_held / n_rows:.0%} of the rows are held out and not "
        f"{HELD_OUT_SHARE:.0%}: {n_rows - n_held:,} are for training and {n_held:,} for scoring. "
        "To choose the rows to score on, move them to a file and name it with `test`."
    ]


def _without_seen_rows(train: Dataset, test: Dataset) -> Split:
    if train.is_sparse != test.is_sparse:
        return Split(train, test, [])
    is_seen = np.isin(row_digests(test), row_digests(train))
    if not is_seen.any() or repeats_are_natural(train):
        return Split(train, test, [])
    return Split(train, *_unseen(test, is_seen, "row"))


def _unseen(test: D, is_seen: np.ndarray, noun: str) -> tuple[D, list[str]]:
    if not is_seen.any():
        return test, []
    finding = f"{is_seen.sum():,} of the {len(is_seen):,} held-out {noun}s repeat a training {noun}"
    if is_seen.mean() > 0.5:  # too few would be left
        return test, [f"{finding}, so the scores are too good to hold for new {noun}s."]
    return test.take(~is_seen), [f"{finding}, and are not scored."]


def _split_of_windows(train: WindowSet, test: WindowSet | None, seed: int) -> Split:
    """Without `test`, a third of the groups are held out, or the last third of a single one."""
    notices: list[str] = []
    of_copies: list[str] = []
    if test is not None:
        test, of_copies = _without_seen_windows(train, test)
    else:
        units = _units_of(train)
        is_held, notices = units.parts == N_PARTS - 1, units.notes
        grouped = np.flatnonzero(units.parts < 0)
        if len(np.unique(units.numbers[grouped])) > 1:
            y, groups = train.task.strata(train.y[grouped]), units.numbers[grouped]
            is_held[grouped[folds_of(N_PARTS, y, y, groups, seed)[0][1]]] = True
        classes = train.task.classes_of(train.y)
        is_held &= np.isin(classes, classes[~is_held])  # one too rare for both sides is learned
        if not is_held.any():
            raise ValueError(
                f"{len(train.y)} windows are too few to hold some out. Add recordings, give "
                "more with `test`, or give a shorter `window`."
            )
        train, test = train.take(~is_held), train.take(is_held & (units.numbers != GAP))
        train = train.take(units.numbers[~is_held] != GAP)
    units = _units_of(train)
    train = replace(train, groups=units.numbers).take(units.numbers != GAP)
    notices = notices or units.notes
    return Split(train, replace(test, groups=_units_of(test).numbers), [*notices, *of_copies])


def _without_seen_windows(train: WindowSet, test: WindowSet) -> tuple[WindowSet, list[str]]:
    """Flat windows are alike by nature."""
    seen = {hash(window.tobytes()) for window in train.windows}
    is_seen = np.array([hash(window.tobytes()) in seen for window in test.windows])
    return _unseen(test, is_seen & np.ptp(test.windows, axis=2).any(axis=1), "window")


def _units_of(windows: WindowSet) -> Units:
    classes = windows.task.classes_of(windows.y)
    return Units.of(classes, [*windows.levels.T], windows.starts, windows.cutting.length)


def latest_held_out(times: np.ndarray, share: float) -> Fold:
    """(train, test) rows. Rows of one time stay together, so the share is approximate."""
    is_late = times >= _first_time_after(times, 1 - share)
    return np.flatnonzero(~is_late), np.flatnonzero(is_late)


def forward_folds(times: np.ndarray) -> list[Fold]:
    """Folds that learn from earlier rows alone. The latest is first, as a search runs on that."""
    starts = sorted({_first_time_after(times, share) for share in _SHARES_BEFORE_FOLDS})[::-1]
    return [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < end)))
        for start, end in zip(starts, [np.inf, *starts], strict=False)
    ]


def _first_time_after(times: np.ndarray, share: float) -> float:
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise ValueError(
            "The column of `order_by` has too few different values: it takes earlier rows to learn "
            "from, later ones to validate on, and the latest to hold out."
        )
    return float(distinct[1 + np.abs(counts.cumsum()[:-1] / len(times) - share).argmin()])


def declared_ties(labelled: Table, unlabelled: Table) -> Ties:
    """By the columns of groups and of times that were named for their files."""
    groups = labelled.group_names, unlabelled.group_names
    times = labelled.times, unlabelled.times
    return Ties(
        None if any(each is None for each in groups) else groups,  # type: ignore[arg-type]
        None if any(each is None for each in times) else (times[0][:, None], times[1][:, None]),  # type: ignore[index]
    )


def without_held_out(unlabelled: Table, train: Dataset, test: Dataset) -> Table:
    """The unlabelled rows that tell a model nothing about the `test` rows."""
    n_train, n_test = len(train.y), len(test.y)
    sides, both = np.split(np.arange(n_train + n_test), [n_train]), replace(train, group_names=None)
    if train.group_names is not None and test.group_names is not None:
        both = replace(both, group_names=np.append(train.group_names, test.group_names))
    if train.times is not None:  # rows with no times are taken to follow the training rows
        next_times = np.full(n_test, np.nextafter(train.times.max(), np.inf))
        times = np.append(train.times, next_times if test.times is None else test.times)
        both = replace(both, times=times)
    ties = declared_ties(both, unlabelled)
    # Texts that differ only in case or punctuation are copies too.
    own, held_out = (row_digests(_normalised(rows)) for rows in (unlabelled, test))
    reasons = {
        "as copies of held-out ones": np.isin(own, held_out),
        "since their groups are held out": Ties(groups=ties.groups).barred(*sides),
        "since they are not earlier than the held-out ones": Ties(times=ties.times).barred(*sides),
    }
    notices = [f"In the unlabelled file: {notice}" for notice in unlabelled.notices]
    is_kept = np.ones(unlabelled.X.shape[0], bool)
    for reason, applies in reasons.items():
        if n_rows := (is_kept & applies).sum():
            notices.append(
                f"{n_rows:,} of the {len(is_kept):,} unlabelled rows are left out, {reason}."
            )
            is_kept &= ~applies
    return replace(unlabelled.take(is_kept), notices=notices)


def _normalised(table: Table) -> Table:
    names = [column.name for column in table.columns if column.is_free_text]
    texts = {name: texts_of(table.X[name]) for name in names}
    return replace(table, X=table.X.assign(**texts)) if texts else table
