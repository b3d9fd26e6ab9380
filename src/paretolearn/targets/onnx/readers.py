"""From the graph's inputs to a program's first vector."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops import Calendar, Numbers, OneHot, Ordinal, Row, Terms
from paretolearn.program.ops.feature import (
    STEPS_PER_OCTAVE,
    Feature,
)
from paretolearn.program.ops.windows import Windows
from paretolearn.program.tracing import Traced
from paretolearn.targets.described import Described
from paretolearn.targets.onnx.graph import Graph
from paretolearn.targets.onnx.text import terms_in
from paretolearn.targets.spellings import HARD_SPACES, WIDE_SPACES, with_accents_apart

ARRAY_INPUT = "X"

_ANY_CASE = "(?i)"
# In RE2's syntax: WHITESPACE, and a plain space or one of HARD_SPACES or WIDE_SPACES.
_SPACES = r"[\pZ\t-\r\x1c-\x1f\x85]*"
_HARD_SPACE, _WIDE_SPACE = r"[ \xa0\x{202f}]", r"[^\P{Zs}\x{1680}]"
_CHANNELS, _SAMPLES = 1, 2
_MOST_HALVINGS = 25
_FIRST_DAY, _LAST_DAY = -719162, 2932896  # of the years 1 to 9999


def read(g: Graph, reader: Any, model: Described, number_type: type) -> str:
    match reader:
        case Row():
            return g.cast(ARRAY_INPUT, g.dtype)
        case Windows():
            return features_in(g, reader, ARRAY_INPUT)
        case Numbers(columns, fill, markers):
            numbers = g.Concat(*columns, axis=1)
            is_missing = g.IsNaN(numbers)
            for marker in markers:
                is_missing = g.Or(is_missing, g.Equal(numbers, g.constant(marker, number_type)))
            return g.Where(
                is_missing, g.real(fill if np.any(fill) else 0), g.cast(numbers, g.dtype)
            )
        case Calendar():
            return _calendar(g, reader, number_type)
        case OneHot() | Ordinal():
            # Matching is slow, so each distinct cell is read once.
            cells, _, rows = g.Unique(reader.column, n_outputs=3)
            return g.Gather(_categories(g, reader, g.Unsqueeze(cells, [1]), model), rows)
        case Terms(column, terms, per_length, markers):
            if markers:
                column = g.Where(_is_among(g, column, markers), g.strings(""), column)
            return terms_in(g, column, terms, per_length=per_length)
    raise TypeError(reader)


def spelled_bytes(pattern: bytes) -> int:
    """What the words in a node's attribute take. The rest of a pattern is code."""
    words = pattern.removeprefix(_ANY_CASE.encode()).replace(_SPACES.encode(), b"")
    words = words.replace(_HARD_SPACE.encode(), b" ").replace(_WIDE_SPACE.encode(), b" ")
    return len(words) + bool(words)


def _categories(g: Graph, reader: OneHot | Ordinal, cells: str, model: Described) -> str:
    found = []
    for value in reader.values:
        spellings = model.spellings.get((reader.column, value))
        found.append(_is_among(g, cells, spellings or [value], any_case=bool(spellings)))
    matches = g.cast(g.Concat(*found, axis=1), g.dtype)
    if isinstance(reader, Ordinal):
        numbers = np.arange(len(found)) if reader.numbers is None else reader.numbers
        is_known = g.cast(g.ReduceMax(matches, [1]), bool)
        other = g.real(reader.fill)
        if reader.unseen is not None:
            other = g.Where(_is_among(g, cells, reader.missing), other, g.real(reader.unseen))
        return g.Where(is_known, g.MatMul(matches, g.real(numbers[:, None])), other)
    if not np.any(reader.fill):
        return matches
    return g.Where(_is_among(g, cells, reader.missing), g.real(reader.fill), matches)


def _is_among(g: Graph, cells: str, words: Sequence[str], *, any_case: bool = False) -> str:
    """But for outer whitespace, the kinds of inner space, and how accents are encoded."""
    words = with_accents_apart(tuple(words))
    escaped = (re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", word) for word in words)
    either = "|".join(escaped).replace("\0", r"\x00")
    spaces, space = (WIDE_SPACES, _WIDE_SPACE) if any_case else (HARD_SPACES, _HARD_SPACE)
    either = either.translate(dict.fromkeys(map(ord, f" {spaces}"), space))
    either = f"({either})" if len(words) > 1 else either
    return g.RegexFullMatch(cells, pattern=f"{_ANY_CASE * any_case}{_SPACES}{either}{_SPACES}")


def _calendar(g: Graph, reader: Calendar, number_type: type) -> str:
    """As `split_date` in program/ops/columns.c.jinja, which explains it."""

    def number(value: float) -> str:
        return g.constant(float(value), number_type)

    is_date = g.And(
        g.GreaterOrEqual(reader.column, number(_FIRST_DAY)),
        g.Less(reader.column, number(_LAST_DAY + 1)),
    )
    days = g.Where(is_date, reader.column, number(0))

    def minus_one_if(value: str, condition: str) -> str:
        return g.Sub(value, g.cast(condition, np.int64))

    truncated = g.cast(days, np.int64)
    whole = minus_one_if(truncated, g.Less(days, g.cast(truncated, number_type)))

    def hour() -> str:
        midnight = g.cast(whole, number_type)
        nearest = g.cast(g.Add(g.Mul(g.Sub(days, midnight), number(24)), number(0.5)), np.int64)
        on_the_hour = g.Add(midnight, g.Div(g.cast(nearest, number_type), number(24)))
        return minus_one_if(nearest, g.Greater(on_the_hour, days))

    def month() -> str:
        day = g.Mod(g.Add(whole, 719468), 146097)
        leap_days = g.Add(g.Sub(g.Div(day, 1460), g.Div(day, 36524)), g.Div(day, 146096))
        year = g.Div(g.Sub(day, leap_days), 365)
        day = g.Sub(day, g.Sub(g.Add(g.Mul(year, 365), g.Div(year, 4)), g.Div(year, 100)))
        return g.Add(g.Mod(g.Add(g.Div(g.Add(g.Mul(day, 5), 2), 153), 2), 12), 1)

    parts = {"weekday": lambda: g.Mod(g.Sub(whole, _FIRST_DAY), 7), "month": month, "hour": hour}
    values = g.Concat(*(parts[part]() for part in reader.parts), axis=1)
    return g.Where(is_date, g.cast(values, g.dtype), g.real(reader.fill))


def features_in(g: Graph, reader: Windows, windows: str) -> str:
    """The (windows x features) of `windows`. Doubles hold each integer exactly."""
    offsets, scales = (
        g.constant(np.array(v)[:, None], np.float32) for v in (reader.offsets, reader.scales)
    )
    raised = g.Mul(g.Sub(g.cast(windows, np.float32), offsets), scales)
    raised = g.cast(g.Add(raised, g.constant(32768.5, np.float32)), np.float64)
    integers = g.Sub(g.Clip(g.Floor(raised), _double(g, 0), _double(g, 65535)), _double(g, 32768))
    signals = _signals(g, reader, integers)
    values = [_feature(g, feature, signals) for feature in reader.features]
    return g.cast(g.Squeeze(g.Concat(*values, axis=_CHANNELS), [_SAMPLES]), g.dtype)


def _signals(g: Graph, reader: Windows, integers: str) -> str:
    """As `Windows.signals`."""
    signals = [integers]
    for vector in reader.vectors:
        own = g.Gather(integers, [*vector], axis=_CHANNELS)
        length = g.Floor(g.Sqrt(g.ReduceSum(g.Mul(own, own), [_CHANNELS])))
        signals.append(g.Min(length, _double(g, LARGEST)))
    for pair in reader.pairs:
        total = g.ReduceSum(g.Gather(integers, [*pair], axis=_CHANNELS), [_CHANNELS])
        signals.append(g.Floor(g.Div(total, _double(g, 2))))
    return g.Concat(*signals, axis=_CHANNELS) if len(signals) > 1 else integers


def _feature(g: Graph, feature: Feature, integers: str) -> str:
    primitives = g.primitives(np.float64) | {"integer_log": partial(g.call, _integer_log)}

    def samples(
        lag: int = 0, channel: int | None = None, through: Any = None, dilation: int = 1
    ) -> Traced:
        channel = feature.channel if channel is None else channel
        start, stop, step = feature.start - lag, feature.stop - lag, feature.step
        if through is None:
            ends = [channel, start], [channel + 1, stop]
            return Traced(g.Slice(integers, *ends, [_CHANNELS, _SAMPLES], [1, step]), primitives)
        lags = g.Range(0, len(through) * dilation, dilation)
        times = g.Sub(g.Unsqueeze(g.Range(start, stop, step), [1]), lags)
        spans = g.Gather(g.Gather(integers, [channel], axis=_CHANNELS), times, axis=_SAMPLES)
        products = g.Mul(spans, g.constant(through, np.float64))
        return Traced(g.ReduceSum(products, [-1], keepdims=0), primitives)

    return feature.value(samples).code


def _integer_log(g: Graph, values: str) -> str:
    two, steps = _double(g, 2), _double(g, STEPS_PER_OCTAVE)
    powers = g.Round(g.Pow(two, g.cast(g.Range(1, _MOST_HALVINGS + 1, 1), np.float64)))
    is_past = g.cast(g.GreaterOrEqual(values, g.Mul(steps, powers)), np.float64)
    halvings = g.ReduceSum(is_past, [_SAMPLES])
    return g.Add(g.Floor(g.Div(values, g.Round(g.Pow(two, halvings)))), g.Mul(steps, halvings))


def _double(g: Graph, value: int) -> str:
    return g.constant(value, np.float64)
