"""Which row a forecast is for. With gaps or several series, only reading on can tell."""

from contextlib import closing, suppress
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Indices
from nexting.errors import NextingError
from nexting.models.encoding.clock import JITTER
from nexting.runs.predicted import Predicted, series_keys, times_in, with_series_columns
from nexting.runs.run import Reader


class LaterRows:
    """The rows of a second reader, which is only read if they are asked for."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.rows: pl.DataFrame | None = None

    def find(
        self, model: Any, rows: Indices, predicted: Predicted, guesses: pl.Series
    ) -> pl.Series:
        """Null in a gap. Past the last row, the guess, unless that is a row which has been read."""
        if self.rows is None:
            self.rows = self._read(model)
        asked = pl.DataFrame({"row": rows, "for_time": predicted.for_times, "guess": guesses})
        asked = asked.join(self.rows, on="row", how="left", maintain_order="left")
        is_timed = (pl.col("for_time") > pl.col("time")) & pl.col("for_time").is_not_nan()
        timed = self.rows.filter(
            pl.col("time").is_not_nan(), pl.col("key").is_in(asked["key"].unique().implode())
        )
        found = (
            asked.with_row_index()
            .sort("for_time")
            .join_asof(
                timed.select("key", at="time", found="row"),
                left_on="for_time",
                right_on="at",
                by="key",
                strategy="nearest",
                tolerance=2 * JITTER * model.predictor.encoder.clock.step,
                check_sortedness=False,
            )
        )
        guess = pl.when(~pl.col("guess").is_between(*self.span)).then("guess")
        row = pl.when(is_timed).then("found").otherwise("by_count").fill_null(guess)
        return found.sort("index").select(row).to_series()

    def _read(self, model: Any) -> pl.DataFrame:
        types = {"row": pl.Int64, "key": pl.Int64, "time": pl.Float64}
        parts = [pl.DataFrame(schema=types)]
        # The first reader meets the same fault, and reports it.
        with suppress(NextingError), closing(self.reader.batches()) as batches:
            for batch in (batch for batch in batches if batch.frames and not batch.late):
                frames = [with_series_columns(frame, model) for frame in batch.frames]
                keys = np.concatenate([series_keys(frame, model) for frame in frames])
                times = np.concatenate([times_in(frame, model) for frame in frames])
                parts.append(pl.DataFrame([batch.rows, keys, times], types))
        rows = pl.concat(parts).unique("row", keep="last", maintain_order=True)
        self.span: tuple[Any, Any] = rows["row"].min() or 0, rows["row"].max() or 0
        return rows.with_columns(by_count=pl.col("row").shift(-model.horizon).over("key")).sort(
            "time"
        )
