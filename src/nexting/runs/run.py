"""What the runs of `learn` and `anticipate` have in common: the table, and the place in it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from nexting.errors import InputError
from nexting.runs.predictions import FileEnd
from nexting.sources.bookmarks import Bookmarks
from nexting.state import Saveable
from nexting.tables import descriptions
from nexting.tables.columns import ColumnType
from nexting.tables.options import ReadOptions
from nexting.tables.reader import Batch
from nexting.tables.schema import Schema


class TableRun(Saveable):
    """Everything that `--state` keeps. The kinds of the `pinned` columns never change."""

    block_bytes: ClassVar[int | None] = None  # None suits the block to the table

    def __init__(self, reading: ReadOptions, pinned: Mapping[str, str]) -> None:
        self.reading = reading
        self.schema = Schema(columns={n: ColumnType(k, final=True) for n, k in pinned.items()})
        self.bookmarks = Bookmarks()
        self.written: FileEnd | None = None
        self.tracks_relevance = False  # whether to gather what only a report would show
        self.model: Any = None  # made at the first row, if not before

    def learn(self, block: Batch) -> pl.DataFrame:
        """Learn the rows, and return their predictions."""
        parts, row = [], self.schema.rows + 1
        for frame in block.frames:
            parts.append(self._learn(frame, row, block.schema))
            row += len(frame)
        self.schema = block.schema
        self.bookmarks.advance(block.mark)
        return pl.concat(parts)

    def _learn(self, frame: pl.DataFrame, first_row: int, schema: Schema) -> pl.DataFrame:
        raise NotImplementedError

    def no_predictions(self) -> pl.DataFrame:
        """The columns of the predictions file, with no rows."""
        raise NotImplementedError

    def page(self, summary: Mapping[str, Any]) -> str:
        """The HTML report."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """The summary, as `--json` prints it."""
        return {
            "rows": self.schema.rows,
            "columns": descriptions.describe_columns(self.schema),
            "model": self.model.describe() if self.model else {},
            "notes": list(descriptions.facts(self.schema)),
            "warnings": list(descriptions.warnings(self.schema, self.reading)),
        }

    def resume(self, reading: ReadOptions, settings: Iterable[tuple[str, object, object]]) -> None:
        """Go on with these flags. One that is left out keeps its saved value.

        How cells are read may change. The `settings`, each a flag with its given and its saved
        value, shaped the model and may not.
        """
        for flag, given, saved in settings:
            if given is not None and given != saved:
                was = f"without {flag}" if saved is None else f"with {flag} {saved}"
                now = flag if given is True else f"{flag} {given}"
                raise InputError(
                    f"The saved state was learned {was}, so it cannot go on with {now}. "
                    "Give --state another name to start again."
                )
        changes = {
            name: getattr(reading, name) for name in ("drop", "missing", "date_format", "decimal")
        }
        self.reading = replace(self.reading, **{k: v for k, v in changes.items() if v})
