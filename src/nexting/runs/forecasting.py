"""The run of `nexting forecast`: learn from every row, then forecast each series' next steps."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.models.forecaster import Forecaster
from nexting.models.forecasting.future import StaleFutureError
from nexting.runs import findings
from nexting.runs.run import PREDICTIONS, Outputs
from nexting.runs.series import series_in
from nexting.runs.tables import TableRun
from nexting.tables.batches import TableBatch
from nexting.tables.columns import NUMBER, ColumnType, Quotes
from nexting.tables.descriptions import counted
from nexting.tables.names import listed, quoted
from nexting.tables.options import ReadOptions
from nexting.values.dates import is_plain_format

SERIES_LISTED = 5  # of the best, and of the worst
FEWEST_SCORED = 5  # forecasts, by which to rank a series
STRAYS, FEW = 0.02, 10  # rows out of order that are only warned of: a share, or a number


class Forecasting(TableRun):
    appends, takes_future = False, True
    transient = ("future", "ahead", "old_rows", "learned_rows")

    def __init__(self, options: ReadOptions, steps: int, level: float) -> None:
        super().__init__(options, {options.target: ColumnType(NUMBER, final=True)})
        self.steps, self.level = steps, level
        self.seeks_series = False  # in a pipe's first rows
        self.found: dict[str, Any] = {}  # what the model said of itself at the last forecast
        self._restore()

    def _restore(self) -> None:
        self.future: list[pl.DataFrame] = []
        self.ahead = pl.DataFrame()  # the forecasts
        self.old_rows = self.learned_rows = 0  # in this run

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        if self.model is None:
            shown = series_in(frame, self.options) if self.seeks_series else self.options
            self.model = Forecaster(
                self.steps, shown.target, shown.series, shown.time or None, categories=shown.text
            )
        form, panel = self.model.format, self.model.core.panel
        named = filter(None, (form.target, form.time, *form.series.names))
        frame = frame.with_columns(pl.lit(None).alias(n) for n in named if n not in frame)
        if batch.future:
            self.future.append(frame)
            return pl.DataFrame()
        old, learned = panel.old_rows, panel.rows
        self.model.learn_many(frame)
        self.old_rows += panel.old_rows - old
        self.learned_rows += panel.rows - learned
        if (
            not batch.late
            and panel.rows == self.learned_rows
            and self.old_rows > FEW + STRAYS * panel.rows
        ):
            raise InputError(
                f"{self.old_rows:,} rows come no later in {quoted(form.time)} than an earlier row "
                "of their series. Sort the rows by time, or name the series with --series."
            )
        return pl.DataFrame()

    def learn(self, batch: TableBatch) -> Outputs:
        super().learn(batch)
        return {}

    def headers(self) -> Outputs:
        """The last forecasts stay until there are new ones."""
        return {}

    def finish(self) -> Outputs:
        if not (self.model and self.model.core.panel.rows):
            raise InputError(f"No row has a number for {quoted(self.options.target)}.")
        future = pl.concat(self.future, how="diagonal_relaxed") if self.future else None
        try:
            self.ahead = self.model.forecast(future, self.level)
        except StaleFutureError:  # they were only gaps, in a file that is out of order
            future, self.ahead = None, self.model.forecast(None, self.level)
        self.found = _with_extremes(self.model.describe(future))
        return {PREDICTIONS: self.lines}

    def lines(self) -> pl.DataFrame:
        """With dates written as the file writes them."""
        form = self.model.format
        if not form.is_dated:
            return self.ahead
        times, (spelling, *_) = (
            self.ahead[form.time],
            self.schema.columns[form.time].formats or ("",),
        )
        is_daily = (times.dt.truncate("1d") == times).all()
        if not (is_plain_format(spelling) and (is_daily or "%M" in spelling)):
            spelling = "%F" if is_daily else "%F %T%.f"
        return self.ahead.with_columns(times.dt.strftime(spelling))

    def page(self, summary: Mapping[str, Any]) -> str:
        from nexting.runs.forecast_page import forecast_page

        return forecast_page(self, summary)

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        found = self.found or (_with_extremes(self.model.describe()) if self.model else {})
        summary = self.describe_table(quotes)
        span = findings.step_in_words(self.model.core.panel.clock, self.steps) if found else "steps"
        summary["notes"] += self._notes(found) if found else []
        summary["warnings"] += self._warnings(found) if found else []
        return {
            "headline": f"Forecasting {quoted(self.options.target)} for the next {span}.",
            "target": self.options.target,
            "steps": self.steps,
            "level": self.level,
            "by_step": found.get("by_step", []),
            **summary,
            "model": {name: value for name, value in found.items() if name != "by_step"},
        }

    def _notes(self, found: Mapping[str, Any]) -> Iterator[str]:
        form, clock = self.model.format, self.model.core.panel.clock
        if form.series.names:
            yield findings.series_note(form.series.names, found["series"])
        if clock.step:
            yield findings.time_note(form.time, clock)
        else:
            yield "The rows have no regular time, so each counts as one step."
        if found["seasons"]:
            yield f"Seasons: {', '.join(found['seasons'])}."
        if found["known_ahead"]:
            yield f"Known ahead: {listed(found['known_ahead'])}."
        if found["not_known_ahead"]:
            yield (
                f"Left out, as their future is not given: {listed(found['not_known_ahead'])}. "
                "To give it, add rows with a blank target."
            )

    def _warnings(self, found: Mapping[str, Any]) -> Iterator[str]:
        if found["old_rows"]:
            rows = counted(found["old_rows"], "row")
            yield f"Left out {rows} whose time was no later than the last of the same series."
        if (blank := sum(map(len, self.future))) > self.steps * found["series"]:
            yield (
                f"The last {blank:,} rows have no {quoted(self.options.target)}, but --steps "
                f"reaches only the first {self.steps:,} of each series."
            )
        if found["untimed_rows"]:
            yield f"Left out {counted(found['untimed_rows'], 'row')} with no time."


def _with_extremes(found: dict[str, Any]) -> dict[str, Any]:
    """In place of every series, the best and the worst beside the naive forecast."""
    scored = [
        s for s in found.pop("by_series") if s["forecasts"] >= FEWEST_SCORED and s["naive_mae"]
    ]
    scored.sort(key=lambda each: each["mae"] / each["naive_mae"])
    best, worst = scored[:SERIES_LISTED], scored[SERIES_LISTED:][-SERIES_LISTED:]
    return found | {"best_series": best, "worst_series": worst}
