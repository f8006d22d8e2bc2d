"""A panel and its learner, and what their compiled loops leave to Python.

Each such thing falls due at a fixed row, so results do not depend on how rows are grouped.
"""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from nexting.compiler.jit import uninterrupted
from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.calendar import WEEK
from nexting.models.encoding.seasons import Season, calendar_seasons, cycle
from nexting.models.forecasting import features
from nexting.models.forecasting.features import PathWriter
from nexting.models.forecasting.inputs import EFFECTS
from nexting.models.forecasting.learner import PathLearner
from nexting.models.forecasting.loops import rewind, room_for, take_rows, write_future
from nexting.models.forecasting.panel import JITTER, Panel
from nexting.models.forecasting.paths import Paths
from nexting.models.forecasting.periods import find_periods
from nexting.models.forecasting.rows import Rows
from nexting.state import Saveable

EXAMPLES_AT_ONCE = 8192
FIRST_SEARCH, LONGEST_WAIT, SEARCHED_SERIES = 12, 1 << 18, 64
SEARCHED_STEPS, USUAL_LAGS, LONGEST_LAG = 900, 340, 4096


class Core(Saveable):
    """With inputs it keeps a `sample` of examples, from which to learn to do without some."""

    transient = ("_without",)

    def __init__(self, steps: int) -> None:
        self.panel, self.learner = Panel(steps), PathLearner(steps)
        self.sample = Paths(0, features.width_for(0))
        self.search_at, self.clock_changes = FIRST_SEARCH, 0
        self.periods: list[int] = []
        self._restore()

    def _restore(self) -> None:
        self._without: dict[tuple[bool, ...], PathLearner] = {}
        panel, head, steps = self.panel, self.learner.head, self.sample.steps[: self.sample.count]
        widths = self.learner.used.size, self.sample.features.shape[1]
        if (
            (len(panel.series), panel.steps) != (head.counts.size, head.by_step.size)
            or set(widths) != {features.width_for(panel.inputs.columns.size)}
            or not np.all((steps["series"] >= 0) & (steps["series"] < len(panel.series)))
            or not np.all((steps["event"] >= 0) & (steps["event"] < EFFECTS))
            or not np.all(steps["event_input"] < panel.inputs.columns.size)
            or not np.all((steps["steps"] > 0) & (steps["steps"] <= panel.steps))
        ):
            raise ValueError("the forecaster's learner does not fit its panel")

    @uninterrupted()
    def reserve(self, series: int) -> None:
        if series > (old := len(self.panel.series)):
            self.panel.resize("series", size := max(series, old + old // 4))
            self.learner.grow("series", size)

    def with_series(self, series: int) -> "Core":
        """A copy with room for more series."""
        twin = deepcopy(self)
        twin.reserve(series)
        return twin

    def bytes_for_series(self, inputs: int) -> int:
        """About what one takes, with the seasons of hourly rows or those that have been found."""
        ring = max(2 * self.panel.steps + USUAL_LAGS, self.panel.targets.shape[1])
        weights = features.linear_features(inputs, is_own=True).size
        return (1 << (ring - 1).bit_length()) * (16 + 12 * inputs) + 8 * weights**2 + 8000

    @uninterrupted()
    def add_input(self, is_category: bool) -> None:
        self.panel.add_input(is_category)
        categories = self._categories()
        self.learner.take_inputs(categories, [True] * len(categories))
        self.sample.resize("features", features.width_for(len(categories)))

    def _categories(self) -> list[bool]:
        return [bool(each) for each in self.panel.inputs.columns["is_category"]]

    def ring_wanted(self) -> int:
        panel = self.panel
        lags = min(max(5 * panel.short_lag, 2 * panel.long_lag), LONGEST_LAG)
        return 2 * (panel.steps + JITTER) + max(lags, SEARCHED_STEPS * self._is_searching())

    def _is_searching(self) -> bool:
        return not calendar_seasons(self.panel.clock)

    def learn(self, rows: Rows) -> None:
        panel, room, t = self.panel, room_for(self.panel.steps), 0
        writer = PathWriter(panel, room + min(EXAMPLES_AT_ONCE, room * rows.series.size))
        self._without = {}
        while t < rows.series.size:
            with uninterrupted():
                last, ring = (
                    min(rows.series.size, t + self.search_at - panel.rows),
                    self.ring_wanted(),
                )
                writer.paths.count = 0
                t, before = take_rows(writer, rows, t, last, room, ring), t
                self.learner.learn(writer.paths)
                if panel.inputs.columns.size:
                    self.sample.sample_from(writer.paths)
                if t == before:
                    panel.double_ring()
                self._settle_seasons()

    def _settle_seasons(self) -> None:
        panel, clock, periods = self.panel, self.panel.clock, self.periods
        if panel.rows >= self.search_at:
            self.search_at += min(self.search_at // 3, LONGEST_WAIT)
            periods = (
                (find_periods(self._recent_targets()) or periods) if self._is_searching() else []
            )
        if (periods, clock.changes) == (self.periods, self.clock_changes):
            return
        self.periods, self.clock_changes, step = periods, clock.changes, clock.step or 1.0
        seasons = calendar_seasons(clock) or [cycle(period * step, step) for period in periods]
        lags = [
            self._lag_of(season) for season in seasons if season.period > 0 or clock.months
        ] or [1]
        panel.use(seasons, (lags[0], max(lags) if max(lags) <= LONGEST_LAG else lags[0]))
        rewind(panel)

    def _lag_of(self, season: Season) -> int:
        """Whole weeks, so that a year's lag falls on the same weekday."""
        clock = self.panel.clock
        is_long = clock.is_dated and 0 < clock.step < WEEK < season.length
        length = season.length // WEEK * WEEK if is_long else season.length
        return max(round(length / (clock.step or 1.0)), 1)

    def _recent_targets(self) -> Floats:
        panel, ring = self.panel, self.panel.targets.shape[1]
        known = np.flatnonzero(panel.series["newest"])
        chosen = known[:: -(-known.size // SEARCHED_SERIES)]
        own = panel.series[chosen]
        ticks = own["newest"][:, None] - np.arange(min(ring, own["newest"].max()))
        held = panel.targets[chosen[:, None], ticks % ring]
        return np.where(ticks >= own["first"].clip(1)[:, None], held, np.nan)

    def learner_for(self, are_given: tuple[bool, ...]) -> PathLearner:
        if all(are_given):
            return self.learner
        if are_given not in self._without:
            learner = PathLearner(self.panel.steps)
            learner.take_inputs(self._categories(), are_given)
            learner.grow("series", len(self.panel.series))
            learner.learn(self.sample.thinned())
            self._without = {**dict([*self._without.items()][-1:]), are_given: learner}
        return self._without[are_given]

    def future_paths(self, series: Indices, times: Floats, values: Floats) -> Iterator[Paths]:
        """`times` and `values` have a row for each of these series, and a column for each step."""
        steps = self.panel.steps
        for first in range(0, series.size, count := max(EXAMPLES_AT_ONCE // steps, 1)):
            span = slice(first, first + count)
            some, shape = series[span], (times[span].size, values.shape[2])
            places, unknown = np.arange(some.size).repeat(steps), np.full(shape[0], np.nan)
            rows = Rows(places, times[span].ravel(), unknown, values[span].reshape(shape))
            panel = self.panel.copy_of("series", some)
            while panel.targets.shape[1] < min(
                self.ring_wanted(), panel.series["newest"].max() + 2 * steps
            ):
                panel.double_ring()
            writer = PathWriter(panel, rows.series.size)
            write_future(writer, rows)
            writer.paths.steps["series"] = some.repeat(steps)
            yield writer.paths
