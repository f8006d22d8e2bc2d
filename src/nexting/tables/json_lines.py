"""JSON Lines: one object for each row. Nested values become columns like `gps.lat` and `xs.0`."""

import json
import re
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from typing import Any

import polars as pl

from nexting.errors import InputError
from nexting.sources.lines import Lines, count_bytes
from nexting.tables.cells import Parsed, PlainNumbers, contains, frame_of, is_full, text_frame
from nexting.tables.names import check_width, quoted

DEEPEST = 32
MOST_KEYS_ALIKE = 500
ARRAY_ADVICE = "Convert it to JSON Lines, which has one object a line: jq -c '.[]' does."

# Numbers stay as written, so that a cell means here what it means in CSV.
decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
_PLAIN = {str, type(None)}
_VALUES = {
    pl.Float64: r"-?[0-9][0-9.eE+\-]*",
    pl.Boolean: "true|false",
    pl.String: r'"(?:[^"\\\n]|\\["\\/nrt]|\\u[0-9a-cA-C])*"',  # no half characters
}


def is_json(start: bytes) -> bool:
    first = next((line for line in start.split(b"\n", 100) if not _is_remark(line)), b"")
    return bool(re.match(rb'\s*(\[\s*)?(\{\s*(["}]|$)|(?<=\[)$)', first))


def _is_remark(line: bytes) -> bool:
    return not line.strip() or line.startswith((b"#", b"//", b"```"))


class JsonLines:
    """`rename` gives the column that each key stands for, or "" to leave it out."""

    width = 50  # a guess, for the size of a block

    def __init__(self, rename: Callable[[list[str]], list[str]]) -> None:
        self.rename = rename

    def parse(self, lines: Lines, plain: PlainNumbers, ended: bool) -> Parsed:
        frame = self._alike(lines, plain)
        return self._any(lines) if frame is None else Parsed(frame, len(lines.data))

    def _alike(self, lines: Lines, plain: PlainNumbers) -> pl.DataFrame | None:
        """By Polars, if every line has the first one's keys, with its types."""
        data = lines.data if lines.data.isascii() else lines.text().encode()
        try:
            first = json.loads(data[: data.index(b"\n")].decode())
            if not isinstance(first, dict) or not 0 < len(first) <= MOST_KEYS_ALIKE:
                return None
            if any(isinstance(value, dict | list) for value in first.values()):
                return None
            names = dict(zip(first, self.rename(list(first)), strict=True))
            floats = {"", *plain(list(names.values()))}
            kinds = {key: _kind(value, names[key] in floats) for key, value in first.items()}
            frame = pl.read_ndjson(data, schema=kinds)
            if not (_is_full(frame, first, lines) or contains(lines.text(), _lines_like(kinds))):
                return None
        except (ValueError, RecursionError, pl.exceptions.PolarsError):
            return None
        columns = (series.alias(names[series.name]) for series in frame if names[series.name])
        return frame_of(
            [s.cast(pl.String) if s.dtype == pl.Boolean else s for s in columns], len(frame)
        )

    def _any(self, lines: Lines) -> Parsed:
        rows: list[dict[str, Any]] = []
        keys: dict[str, None] = {}
        ends, size = [], 0
        for number, line in enumerate(BytesIO(lines.data), lines.first_line):
            if is_full(len(rows), len(keys)):
                break
            if not _is_remark(line):
                row = _row(line.decode(), f"Line {number:,} of {lines.name}", number > 1)
                if row is None:
                    break
                rows.append(row)
                ends.append(size + len(line))
                if not row.keys() <= keys.keys():
                    keys |= dict.fromkeys(row)
                    check_width(len(keys), lines.name)
            size += len(line)
        return Parsed(self._frame(rows, list(keys), lines.name), size, ends)

    def _frame(self, rows: list[dict[str, Any]], keys: list[str], place: str) -> pl.DataFrame:
        named = zip(keys, self.rename(keys), strict=True)
        try:
            columns = {name: [row.get(key) for row in rows] for key, name in named if name}
            return text_frame(columns, len(rows))
        except (UnicodeEncodeError, TypeError):
            raise InputError(f"{place} has a \\u escape that is half of a character.") from None


def _is_full(frame: pl.DataFrame, first: dict[str, Any], lines: Lines) -> bool:
    """Whether each line has every key, and no quotes to spare for another or for other text."""
    data, texts = lines.data, [cells.dtype == pl.String for cells in frame]
    if texts != [isinstance(value, str) for value in first.values()] or b"\\" in data:
        return False
    if any(cells.has_nulls() for cells in frame) or not data.endswith(b"\n"):
        return False
    quotes = 2 * len(frame) * (len(texts) + sum(texts))
    return (lines.count, count_bytes(data, '"')) == (len(frame), quotes)


def _lines_like(kinds: dict[str, Any]) -> str:
    pairs = (
        f"{pl.escape_regex(json.dumps(key, ensure_ascii=False))}: ?(?:null|{_VALUES[kind]})"
        for key, kind in kinds.items()
    )
    return rf"\A(?:\{{{', ?'.join(pairs)}\}}\n)*\z"


def _kind(value: object, plain: bool) -> Any:
    if isinstance(value, bool):
        return pl.Boolean
    return pl.Float64 if plain and not isinstance(value, str) else pl.String


def _row(line: str, place: str, may_be_cut: bool) -> dict[str, Any] | None:
    """The cells of one line, or None if its writer seems not to have finished it."""
    try:
        row = decode(line)
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError:
        if may_be_cut and not line.endswith("\n"):
            return None
        row = None
    if not isinstance(row, dict):
        if line.lstrip().startswith("["):
            raise InputError(f"{place} opens a JSON array. {ARRAY_ADVICE}")
        raise InputError(
            f"{place} is not a JSON object: {quoted(line.strip())}. JSON Lines has one a line."
        )
    if _PLAIN.issuperset(map(type, row.values())):
        return row
    return dict(chain.from_iterable(_flat(key, value, 1, place) for key, value in row.items()))


def _flat(name: str, value: Any, depth: int, place: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, dict | list):
        if depth >= DEEPEST:
            raise _too_deep(place)
        check_width(len(value), place)
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(f"{name}.{key}", inner, depth + 1, place)
    else:
        yield name, json.dumps(value) if isinstance(value, bool) else value


def _too_deep(place: str) -> InputError:
    return InputError(f"{place} is nested more deeply than the limit of {DEEPEST} levels.")
