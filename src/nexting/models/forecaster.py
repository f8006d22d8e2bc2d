"""The ready-made model for every step ahead, of one series or of many."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError, whole
from nexting.locks import ReadWriteLock
from nexting.models.encoding.calendar import DAY
from nexting.models.encoding.columns import Name
from nexting.models.forecasting import summary
from nexting.models.forecasting.core import Core
from nexting.models.forecasting.frames import RESULTS, PanelFormat
from nexting.models.forecasting.future import Future, StaleFutureError
from nexting.models.forecasting.results import frame_of
from nexting.models.forecasting.rows import Rows
from nexting.models.heads.intervals import check_level
from nexting.models.series import Names, names_in
from nexting.state import Saveable, require_shape

MOST_STEPS, MOST_INPUTS, MOST_BYTES = 10_000, 200, 4 << 30
FEWEST_DATED, LEAP = 10, 300 * DAY
FEW_REPEATS = 0.02  # of the rows, as when clocks go back


class Forecaster(Saveable):
    """Forecasts the next steps of many series at once, with intervals and nothing to tune.

    It learns online, so new rows cost only themselves. Each series has its own history, scale and
    intervals, and all learn from one another. Any other column is an input, such as a price, which
    counts in a forecast whenever its future is given.

    Args:
        steps: How many steps to forecast, in the times' usual step.
        target: The column to forecast.
        series: The column, or columns, that tell several series apart.
        time: The column of times, or of a whole-number index. By default, one that holds dates.
        categories: Inputs whose values are categories, even if they are numbers.

    >>> forecaster = nx.Forecaster(steps=3, target="sales", time="day")
    >>> forecaster.learn_many([{"day": t, "sales": 10 + t % 7} for t in range(70)])
    >>> ahead = forecaster.forecast()
    >>> list(ahead["day"]), [round(sales) for sales in ahead["prediction"]]
    ([70, 71, 72], [10, 11, 12])

    It is a global model: Montero-Manso and Hyndman (2021), "Principles and algorithms for
    forecasting groups of time series".
    """

    transient = ("lock",)

    def __init__(
        self,
        steps: int,
        target: Name,
        series: Names = None,
        time: Name | None = None,
        *,
        categories: Names = None,
    ) -> None:
        self.steps: int = whole("steps", steps, 1, MOST_STEPS)
        keys, categories = names_in(series), names_in(categories)
        if target is None or not all(isinstance(name, Hashable) for name in (target, time)):
            raise InputError(f"target and time each name one column, not {(target, time)!r:.80}.")
        if target == time or {target, time} & {*keys, *categories}:
            raise InputError("The target, the time and the categories must be different columns.")
        if taken := [name for name in (*keys, time) if name in RESULTS[1:]]:
            raise InputError(f"Forecasts have a column {taken[0]!r}, so rename that of the rows.")
        self.format, self.core = PanelFormat(target, keys, time, categories), Core(self.steps)
        self.coming = self.format.read([])[0]  # the rows with no target that end each series
        self.first_times = np.full(self.format.count, np.inf)
        self._restore()

    def _restore(self) -> None:
        self.lock, panel, coming = ReadWriteLock(), self.core.panel, self.coming
        require_shape("first_times", self.first_times, (self.format.count,))
        widths = {len(self.format.inputs), panel.inputs.columns.size, coming.values.shape[1]}
        if (
            len(widths) > 1
            or self.steps != panel.steps
            or self.format.count > len(panel.series)
            or not np.all((coming.series >= 0) & (coming.series < self.format.count))
        ):
            raise ValueError("the forecaster's columns and series do not fit its panel")

    def __repr__(self) -> str:
        form = self.format
        settings = f"series={list(form.series.names)}, time={form.time!r}"
        return f"Forecaster(steps={self.steps}, target={form.target!r}, {settings})"

    def learn_many(self, frame: Any) -> None:
        """Learn from a dataframe, or a list of dicts. Series may take turns or follow one another.

        Rows that were learned before are left out. Those with no target at the end of a series are
        kept as its future.
        """
        with self.lock.writing():
            form, core = self.format.draft(), self.core
            rows = form.read(frame)[0]
            self._refuse_mistyped_time(form, rows)
            rows, repeats = rows.in_time_order()
            self._check(form, rows, repeats)
            self.format, core.panel.clock.is_dated = form, bool(form.is_dated)
            self._note_first_times(rows)
            core.reserve(form.count)
            done = 0
            for j in range(core.panel.inputs.columns.size, len(form.inputs)):
                first = max(int(np.isnan(rows.values[:, j]).argmin()), done)
                core.learn(rows.where(slice(done, first), j))
                core.add_input(form.inputs[j][1] == "category")
                done = first
            core.learn(rows.where(slice(done, None)))
            if self.coming.series.size or np.isnan(rows.targets).any():
                self.coming = self.coming.then(rows).coming(core.panel.clock.times, self.steps)
            self.coming = self.coming.where(slice(None), len(form.inputs))

    def forecast(self, future: Any = None, level: float = 0.9) -> Any:
        """A frame with `steps` rows for each series, in pandas if the rows were, or else Polars.

        It has the series and time columns, `step`, `prediction`, and the `lower` and `upper` bounds
        that hold the target in a `level` share of cases. `future` has coming rows, which give the
        times and any inputs that are known ahead. It changes nothing.
        """
        with self.lock.reading():
            ahead, level = self._future(future), check_level(level)
            if not self.core.panel.rows:
                raise InputError("No row with a target has been learned, so there is no forecast.")
            times, *bounded = ahead.forecast(self.core, level).reshape(4, -1)
            series, steps = np.divmod(np.arange(times.size), self.steps)
            is_taken = "step" in (self.format.time, *self.format.series.names)
            names = ("steps_ahead", *RESULTS[1:]) if is_taken else RESULTS
            results = dict(zip(names, [steps + 1, *bounded], strict=True))
            return frame_of(ahead.format, series, times, results)

    def describe(self, future: Any = None) -> dict[str, Any]:
        """What it has inferred, and the errors of its own past forecasts, by step and by series.

        Those forecasts knew the inputs that `future` gives, and no others.
        """
        with self.lock.reading():
            return summary.describe(self.core, self._future(future))

    def _future(self, future: Any) -> Future:
        if future is None:
            return Future(self.format, self.coming, {name for name, _ in self.format.inputs})
        form, known = self.format.draft(), self.core.panel.clock.times
        rows, names = form.read(future, is_future=True)
        last_times = np.r_[known, np.full(max(form.count - known.size, 0), np.nan)]
        coming = rows.coming(last_times, self.steps)
        if rows.series.size and not coming.series.size:
            raise StaleFutureError("No row of the future is later than those that were learned.")
        if form.time in names:
            coming = self.coming.then(coming).coming(last_times, self.steps)
        return Future(form, coming, names)

    def _check(self, form: PanelFormat, rows: Rows, repeats: int) -> None:
        if repeats > max(FEW_REPEATS * rows.series.size, 2):
            raise InputError(
                f"{repeats:,} rows repeat a time in {form.time!r} within their series. Name every "
                "column that tells the series apart, with series= or --series, or sum such rows."
            )
        if len(form.inputs) > MOST_INPUTS:
            raise InputError(
                f"A forecaster takes at most {MOST_INPUTS} inputs, but would have "
                f"{len(form.inputs):,}. Drop the columns that are not known ahead."
            )
        if (size := form.count * self.core.bytes_for_series(len(form.inputs))) > MOST_BYTES:
            raise InputError(
                f"{form.count:,} series would take {size / 2**30:.1f} GB, which is over the limit "
                f"of {MOST_BYTES >> 30} GB. Use fewer series, steps or inputs."
            )
        first_times: Floats = np.r_[self.first_times, -np.inf]
        first_times = first_times[np.minimum(rows.series, self.first_times.size)]
        if ((rows.times < first_times) & (first_times < np.inf) & ~np.isnan(rows.targets)).any():
            raise InputError(
                f"Some rows are earlier in {form.time!r} than all that were learned of their "
                "series. Give each series in time order, and any files oldest first."
            )

    def _refuse_mistyped_time(self, form: PanelFormat, rows: Rows) -> None:
        """One among the rows, or at their end. It would make all the later rows seem old."""
        if not np.isnan(stray := rows.stray_time()):
            raise InputError(
                f"The time {form.spelled(stray)} in {form.time!r} lies far beyond the rows "
                "around it. Mend it if it is mistyped, or else sort the rows by time."
            )
        panel, times = self.core.panel, rows.times[~np.isnan(rows.times + rows.targets)]
        if not (form.is_dated and times.size and panel.rows + times.size > FEWEST_DATED):
            return
        latest = times.max()
        others = np.r_[np.delete(times, times.argmax()), panel.clock.times, self.first_times]
        others = others[np.isfinite(others)]
        if others.size and latest - others.max() > max(np.ptp(others), LEAP):
            raise InputError(
                f"One row has the time {form.spelled(latest)} in {form.time!r}, where the rest "
                f"end by {form.spelled(others.max())}. Mend it, or give it with the rows after it."
            )

    def _note_first_times(self, rows: Rows) -> None:
        more, labelled = self.format.count - self.first_times.size, ~np.isnan(rows.targets)
        self.first_times = np.pad(self.first_times, (0, more), constant_values=np.inf)
        np.fmin.at(self.first_times, rows.series[labelled], rows.times[labelled])
