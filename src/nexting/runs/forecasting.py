"""The run of `nexting forecast`: learn from every row, then forecast each series' next steps."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from nexting.compiler.sparse import Indices
from nexting.errors import InputError
from nexting.models.encoding.calendar import HOUR
from nexting.models.forecaster import Forecaster
from nexting.models.forecasting.future import StaleFutureError
from nexting.runs import findings
from nexting.runs.layout import layout_of
from nexting.runs.run import PREDICTIONS, Outputs
from nexting.runs.split_time import SplitTime
from nexting.runs.tables import TableRun, are_alike
from nexting.tables.batches import TableBatch
from nexting.tables.cells import without
from nexting.tables.columns import NUMBER, ColumnType, Quotes
from nexting.tables.dates import written_dates
from nexting.tables.descriptions import counted
from nexting.tables.names import listed, quoted
from nexting.tables.options import ReadOptions

SERIES_LISTED = 5  # of the best, and of the worst
FEWEST_SCORED = 5  # forecasts, by which to rank a series
STRAYS, FEW = 0.02, 10  # rows out of order that are only warned of: a share, or a number


class Forecasting(TableRun):
    appends, takes_future = False, True
    transient = ("future", "ahead", "old_rows", "learned_rows", "gathered", "is_piped")

    def __init__(self, options: ReadOptions, steps: int, level: float) -> None:
        super().__init__(options, {options.target: ColumnType(NUMBER, final=True)})
        self.steps, self.level = steps, level
        self.seeks_series = False  # the user has said nothing of them
        self.split_time: SplitTime | None = None
        self.found: dict[str, Any] = {}  # what the model said of itself at the last forecast
        self._restore()

    def _restore(self) -> None:
        self.future: list[pl.DataFrame] = []
        self.ahead = pl.DataFrame()  # the forecasts
        self.old_rows = self.learned_rows = 0  # in this run
        self.gathered: list[pl.DataFrame] = []  # its first rows, which the model will sort
        self.is_piped = False

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        if self.model is None:
            self._begin_on(frame)
        frame = self.split_time.joined(frame) if self.split_time else frame
        form = self.model.format
        # Dates that need a time of day have it by now.
        hours = [name for name, kind in frame.schema.items() if kind == pl.Time]
        frame = without(frame, hours)
        named = filter(None, (form.target, form.time, *form.series.names))
        frame = frame.with_columns(pl.lit(None).alias(n) for n in named if n not in frame)
        if batch.future:
            self.future.append(frame)
        elif batch.late or self.learned_rows:
            self.learn_gathered()
            self._teach(frame, batch.late)
        else:
            if self.gathered and not are_alike(self.gathered[-1], frame):
                self.learn_gathered()
            self.gathered.append(frame)
        return pl.DataFrame()

    def _begin_on(self, frame: pl.DataFrame) -> None:
        shown = self.options
        if self.is_piped:
            shown, self.split_time = layout_of(frame, shown, self.seeks_series)
        time = self.split_time.names[0] if self.split_time else shown.time or None
        self.model = Forecaster(self.steps, shown.target, shown.series, time, categories=shown.text)

    @property
    def restarts(self) -> float:
        """The model sorts rows, and counts those that it cannot use."""
        return math.inf

    @property
    def gathered_cells(self) -> int:
        return sum(frame.height * frame.width for frame in self.gathered)

    def learn_gathered(self) -> Outputs:
        if self.gathered:
            frame, self.gathered = pl.concat(self.gathered, how="diagonal_relaxed"), []
            self._teach(frame)
        return {}

    def _teach(self, frame: pl.DataFrame, is_late: bool = False) -> None:
        panel = self.model.core.panel
        old, learned = panel.old_rows, panel.rows
        if not learned:
            self._check_dates()
        self.model.learn_many(frame)
        self.old_rows += 0 if is_late else panel.old_rows - old  # late ones are not new
        self.learned_rows += panel.rows - learned
        most = min(FEW, panel.rows / 2) + STRAYS * panel.rows
        if not is_late and panel.rows == self.learned_rows and self.old_rows > most:
            raise InputError(
                f"{self.old_rows:,} rows come no later in {quoted(self.model.format.time)} than an "
                "earlier row of their series. Sort the rows by time and give the files oldest "
                "first, or name the series with --series."
            )

    def _check_dates(self) -> None:
        for name, column in self.schema.columns.items():
            if len(column.formats) > 1 and self.model.format.time in (None, name):
                flags = " or ".join(f"--date-format '{text}'" for text in column.formats)
                raise InputError(
                    f"The dates in {quoted(name)} could be day first or month first. "
                    f"Say which with {flags}."
                )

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
        split, time = self.split_time, self.model.format.time
        columns = []
        for cells in self.ahead:
            columns += split.split(cells) if split and cells.name == time else [cells]
        return pl.DataFrame([self._written(cells) for cells in columns])

    def _written(self, cells: pl.Series) -> pl.Series:
        if not cells.dtype.is_temporal():
            return cells
        column = self.schema.columns[cells.name]
        if cells.dtype == pl.Time:
            cells = cells.to_physical().cast(pl.Datetime("ns")).cast(pl.Datetime("us"))
        return written_dates(cells, next(iter(column.formats), ""), column.ending)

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
            "left_out_rows": self.old_rows,
            "by_step": found.get("by_step", []),
            **summary,
            "model": {name: value for name, value in found.items() if name != "by_step"},
        }

    def _notes(self, found: Mapping[str, Any]) -> Iterator[str]:
        form, clock = self.model.format, self.model.core.panel.clock
        if form.series.names:
            yield findings.series_note(form.series.names, found["series"])
        if clock.step:
            yield findings.time_note(
                form.time, clock, self.split_time.names if self.split_time else ()
            )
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
        if self.old_rows:
            rows = counted(self.old_rows, "row")
            clock = self.model.core.panel.clock
            yield f"Left out {rows} whose time was no later than the last of the same series." + (
                " A likely cause is the hour that comes twice when clocks go back."
                * (clock.is_dated and 0 < clock.step <= HOUR)
            )
        if (blank := sum(map(len, self.future))) > self.steps * found["series"]:
            yield (
                f"The last {blank:,} rows have no {quoted(self.options.target)}, but --steps "
                f"reaches only the first {self.steps:,} of each series."
            )
        if found["wild_targets"]:
            targets = counted(found["wild_targets"], "target")
            yield f"So far, {targets} far larger than any before had to be set aside."
        if found["ended_series"]:
            yield (
                f"{found['ended_series']:,} series ended well before {found['last_time']}. Each is "
                "forecast from its own last row. If days with no row were 0, add them."
            )
        if found["distant_series"]:
            yield (
                f"In {found['distant_series']:,} series, the blank rows lie far more than --steps "
                "after the last target. A --steps that reaches them would forecast them better."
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
