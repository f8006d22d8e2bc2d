"""The HTML report of `learn` and `predict`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.reports import sections
from nexting.reports.axes import Axis
from nexting.reports.charts import line_chart, prediction_chart
from nexting.reports.dates import dates_in_words
from nexting.reports.markup import percent, tag
from nexting.reports.page import Cell, figures, section, table
from nexting.reports.recent import ACTUAL, LOWER, PREDICTION, ROW, SERIES, TIME, UPPER
from nexting.runs.ahead import is_a_sequence, next_steps
from nexting.runs.findings import step_in_words
from nexting.runs.pages import table_page
from nexting.runs.predicted import time_columns
from nexting.runs.target import Problem
from nexting.tables.names import listed

if TYPE_CHECKING:
    from nexting.runs.learning import Learning

SERIES_LISTED, STEPS_LISTED = 5, 12
FEWEST_STEPS, MOST_STEPS = 4, 24  # of what comes next
FEWEST_SCORED = 5  # rows, by which to rank a series
NEEDED = 0.05  # the share from which a column is missed in what comes next,
DECISIVE = 0.5  # and that of all such columns, from which its interval would be far too narrow
BEFORE_TRUTH = "Each prediction was made before its truth was known."
BY_SAVED_MODEL = "These are a saved model's. On rows that it has learned, they are no test of it."
GIVING_INPUTS = "To give the coming values, add rows with a blank target."


def learning_page(run: "Learning", summary: Mapping[str, Any]) -> str:
    parts = _Page(run, summary).sections() if run.model else []
    return table_page(f"Predicting {run.target or 'the target'}", summary, list(parts))


class _Page:
    def __init__(self, run: "Learning", summary: Mapping[str, Any]) -> None:
        self.run, self.summary, self.scores = run, summary, run.scores
        self.recorder, self.clock = run.scores.recorder, run.model.predictor.encoder.clock
        self.is_dated = bool(run.time and self.clock.is_dated)
        self.axis = sections.rows_axis(self.recorder, is_dated=self.is_dated, zone="")
        ranked = self.scores.ranked_series()
        self.ranked = [each for each in ranked if each[1] >= FEWEST_SCORED] or ranked
        self.interval = f"{100 * run.level:.6g}% interval"

    def sections(self) -> Iterator[Element]:
        recorder, task = self.recorder, self.run.task
        if recorder.scored:
            yield self._headline()
        if task == Problem.REGRESSION:
            yield from self._coming()
        if task != Problem.MULTICLASS:
            yield self._predictions()
        if not recorder.scored:
            return
        yield sections.loss_section(recorder, axis=self.axis)
        if len(self.ranked) > 1:
            yield self._series()
        if len(self.scores.misses.rows):
            yield self._misses()
        if task == Problem.CLASSIFICATION:
            yield self._thresholds()
        if task == Problem.MULTICLASS:
            yield self._classes()
        if task != Problem.REGRESSION:
            yield sections.calibration_section(recorder)
        if self.run.learns:
            yield sections.relevance_section(recorder, axis=self.axis)

    def _headline(self) -> Element:
        tiles, summary = sections.headline_figures(self.recorder), self.summary
        if "coverage" in summary:
            tiles[f"In the {self.interval}"] = percent(summary["coverage"])
        if "auc" in summary:
            tiles["AUC"] = summary["auc"]
        return figures(tiles)

    def _shown(self) -> dict[int, str]:
        """The series that get a chart, each with its caption."""
        if not self.run.series:
            return {0: ""}
        numbers = [number for number, *_ in self.ranked]
        if len(numbers) < 2:
            return {int(n): self._name(n) for n in np.flatnonzero(self.scores.recent.counts)[:3]}
        columns = ", ".join(self.run.series)
        places = {len(numbers) // 2: "a middling", 0: "the best", len(numbers) - 1: "the worst"}
        return {
            numbers[k]: f"{columns} {self._name(numbers[k])}: {places[k]} series"
            for k in sorted(places)
        }

    def _name(self, series: float) -> str:
        if cells := (self.run.series_names or {}).get(int(series)):
            return ", ".join(cell or "(blank)" for cell in cells)
        rows = self.scores.recent.of(int(series))
        return f"that of row {rows[-1, ROW]:,.0f}" if len(rows) else "unknown"

    def _is_timed(self, times: Floats) -> bool:
        return bool(len(times) > 1 and np.all(np.diff(times) >= 0) and times[-1] > times[0])

    def _chart(self, rows: Floats, name: str) -> Element:
        if np.isnan(rows[:, TIME]).mean() < 0.5:
            rows = rows[~np.isnan(rows[:, TIME])]
        is_timed, times = self._is_timed(rows[:, TIME]), rows[:, TIME]
        x, caption = (times, self.run.time or "") if is_timed else (np.sort(rows[:, ROW]), "Row")
        x = x if is_timed or np.all(np.diff(rows[:, ROW]) > 0) else np.arange(1.0, len(rows) + 1)
        across = Axis.of_times(x[0], x[-1], is_timed and self.is_dated)
        actual, *said = rows[:, [ACTUAL, PREDICTION, LOWER, UPPER]].T
        if self.run.task == Problem.CLASSIFICATION:
            lines = {"prediction": said[0], "truth": actual}
            return line_chart(x, lines, across, Axis(-0.05, 1.05), name or caption, dots=True)
        return prediction_chart(x, actual, np.array(said).T, across, name or caption, self.interval)

    def _predictions(self) -> Element:
        note, charts = BEFORE_TRUTH if self.run.learns else BY_SAVED_MODEL, []
        shown = {n: (self.scores.recent.of(n), name) for n, name in self._shown().items()}
        if self.run.series:
            note += " These are the last rows of some series."
        elif len(shown[0][0]) < self.recorder.rows:
            span, chart = sections.means_chart(self.recorder, self.axis)
            charts.append(chart)
            note += (
                f" The first chart shows means of about {span:,.0f} rows;"
                f" the second shows the last {len(shown[0][0])} one by one."
            )
        charts += [self._chart(rows, name) for rows, name in shown.values() if len(rows)]
        return section("Predictions against the truth", note, *charts)

    def _coming(self) -> Iterator[Element]:
        """Rows with no target at the end of a series, and else the steps after its last row."""
        run, recent = self.run, self.scores.recent
        shown = {n: name for n, name in self._shown().items() if len(recent.of(n))}
        if not (shown and run.learns and is_a_sequence(run)):
            return
        steps = int(np.clip(min(recent.counts[list(shown)]) // 5, FEWEST_STEPS, MOST_STEPS))
        are_named = [n for n in shown if not n or run.horizon or n in (run.series_names or {})]
        unasked = [n for n in are_named if run.horizon or not np.isnan(recent.of(n)[-1, ACTUAL])]
        if unasked and not run.horizon and sum(self._inputs().values()) > DECISIVE:
            note = f"That depends on {listed(self._inputs())}. {GIVING_INPUTS}"
            yield section("What comes next", note)
            return
        forecasts, content = next_steps(run, unasked, steps), []
        for number in are_named:
            rows = recent.of(number)
            if number in forecasts:
                more = np.full((len(forecasts[number]), rows.shape[1]), np.nan)
                more[:, [ROW, TIME, PREDICTION, LOWER, UPPER]] = forecasts[number]
                more[:, ROW] += rows[-1, ROW]
                rows = np.vstack([rows, more])
            past = 1 + np.flatnonzero(~np.isnan(rows[:, ACTUAL])).max(initial=-1)
            rows[:past, PREDICTION:] = np.nan
            if coming := len(rows) - past:
                content += [self._chart(rows[max(past - 4 * max(coming, 6), 0) :], shown[number])]
                content += [] if run.series else [self._forecast_table(rows[past:])]
        if content:
            yield section("What comes next", self._coming_note(steps, bool(unasked)), *content)

    def _coming_note(self, steps: int, is_unasked: bool) -> str:
        run = self.run
        if run.horizon:
            return f"Each forecast was made {step_in_words(self.clock, run.horizon)} ahead."
        if not is_unasked:
            return "Forecasts for the last rows, which have no target yet."
        note = f"Forecasts for the next {step_in_words(self.clock, steps)}."
        if needed := self._inputs():
            note += f" They do not know {listed(needed)}, nor allow for that. {GIVING_INPUTS}"
        return note

    def _inputs(self) -> dict[str, float]:
        """The columns that matter, and whose coming values are unknown."""
        known = *time_columns(self.run.model), *self.run.series
        shares = self.summary["relevance"].items()
        return {name: share for name, share in shares if share > NEEDED and name not in known}

    def _forecast_table(self, rows: Floats) -> Element:
        times = self._times(rows) if self._is_timed(rows[:, TIME]) else None
        firsts = times or range(1, len(rows) + 1)
        lines = [
            [first, *row[PREDICTION:]] for first, row in zip(firsts, rows.tolist(), strict=True)
        ]
        header = [
            self.run.time if times and self.run.time else "Step",
            "Prediction",
            "Lower",
            "Upper",
        ]
        return table(header, lines, STEPS_LISTED)

    def _times(self, rows: Floats) -> list[Cell]:
        times = rows[:, TIME].tolist()
        return [*(dates_in_words(times) if self.is_dated else (f"{time:.15g}" for time in times))]

    def _series(self) -> Element:
        ranked, measure = self.ranked, sections.MEASURES[self.recorder.loss]
        lines: list[list[Cell]] = [
            [
                self._name(number),
                scored,
                *errors.tolist(),
                f"{ratio:.3g}×" if ratio < np.inf else None,
            ]
            for number, scored, ratio, errors in (
                ranked[:SERIES_LISTED] + ranked[SERIES_LISTED:][-SERIES_LISTED:]
            )
        ]
        if (left_out := len(ranked) - len(lines)) > 0:
            lines.insert(SERIES_LISTED, [f"({left_out:,} more)", *[""] * (len(lines[0]) - 1)])
        header = [", ".join(self.run.series), "Rows", *self.recorder.predictors, "Ratio"]
        better = sum(ratio < 1 for _, _, ratio, _ in ranked)
        note = (
            f"Each one's {measure}, from best to worst by the ratio of its error to the better "
            f"baseline's. Of {len(ranked):,} series, {better:,} beat both baselines."
        )
        return section("The best and worst series", note, table(header, lines))

    def _misses(self) -> Element:
        run, rows = self.run, self.scores.misses.rows
        columns: list[tuple[str, list[Cell]]] = [("Row", rows[:, ROW].tolist())]
        if run.time and not np.isnan(rows[:, TIME]).any():
            columns.append((run.time, self._times(rows)))
        if run.series:
            columns.append((", ".join(run.series), [*map(self._name, rows[:, SERIES])]))
        actual, predicted, lower, upper = rows[:, ACTUAL:].T.tolist()
        if run.task == Problem.MULTICLASS:
            classes = run.model.classes
            actual, predicted = ([str(classes[int(k)]) for k in ks] for ks in (actual, predicted))
        columns += [("Truth", actual), ("Prediction", predicted)]
        if run.task == Problem.REGRESSION:
            columns += [("Lower", lower), ("Upper", upper)]
        if run.task == Problem.MULTICLASS:
            columns.append(("Its probability", [*map(percent, lower)]))
        header, cells = zip(*columns, strict=True)
        note = "Look at these for faults in the data, and for causes that no column gives."
        if self.scores.warm_up:
            whose = " of each series" if run.series else ""
            note += f" The first {self.scores.warm_up} rows{whose} are left out."
        return section("The worst misses", note, table(header, [*zip(*cells, strict=True)]))

    def _thresholds(self) -> Element:
        lines = [
            [
                f"{each['threshold']:.0%}",
                each["rows"],
                percent(each["precision"]),
                percent(each["recall"]),
            ]
            for each in self.summary["thresholds"]
        ]
        note = "How many of the rows given such a probability were a 1, and how many of all the 1s."
        listing = table(["From a probability of", "Rows", "Precision", "Recall"], lines)
        return section("Precision and recall", note, listing)

    def _classes(self) -> Element:
        classes = [
            [name, each["rows"], percent(each["precision"]), percent(each["recall"])]
            for name, each in self.summary["classes"].items()
        ]
        confusions = [[*each.values()] for each in self.summary["confusions"]]
        tables = (
            table(["Class", "Rows", "Precision", "Recall"], classes, limit=30),
            table(["Class", "Taken for", "Rows"], confusions),
        )
        note = "How well each class was told, and the commonest confusions."
        return section("Classes", note, tag("div", *tables, class_="pair"))
