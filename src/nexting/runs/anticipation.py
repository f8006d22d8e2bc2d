"""The run of `nexting anticipate`: predict each signal's coming averages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.anticipator import Anticipator
from nexting.runs.averages import MODEL, READING, ROWS, AverageScores, geometric_mean, ratios
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.run import Files, require_same
from nexting.runs.tables import TableRun, preview
from nexting.state import array
from nexting.tables.batches import TableBatch
from nexting.tables.columns import NUMBER, ColumnType, Quotes
from nexting.tables.descriptions import counted
from nexting.tables.names import fold, listed
from nexting.tables.options import ReadOptions

ROWS_PREVIEWED = 1000
ROWS_KEPT, SIGNALS_KEPT = 600, 64  # for the report's figures


@dataclass(frozen=True)
class AnticipateRequest:
    """The flags of `nexting anticipate`."""

    timescales: tuple[float, ...] = ()
    signals: tuple[str, ...] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009

    def open(self, checkpoint: Checkpoint, files: Files) -> "Anticipation":
        timescales = [
            int(n) if float(n).is_integer() else n for n in dict.fromkeys(self.timescales)
        ]
        signals = list(dict.fromkeys(name.strip() for name in self.signals))
        saved = checkpoint.load(Anticipation)
        if saved is None:
            return self._begin(files, timescales, signals)
        require_same(
            ("--timescale", _spelled(timescales), _spelled(saved.timescales)),
            ("--signal", _spelled(signals), _spelled(saved.signals)),
        )
        saved.resume(self.options)
        return saved

    def _begin(self, files: Files, timescales: list[float], signals: list[str]) -> "Anticipation":
        if not timescales or not all(1 <= n < np.inf for n in timescales):
            raise InputError("Say how far to look with --timescale N, a number of rows from 1 up.")
        run = Anticipation(replace(self.options, required=tuple(signals)), timescales)
        kinds: dict[str, pl.DataType | None] = {}
        for frame, schema in preview(files, run.options, ROWS_PREVIEWED):
            kinds = dict.fromkeys(schema.columns) | kinds | dict(frame.schema)
        numeric = [name for name, kind in kinds.items() if kind in (None, pl.Float64)]
        if words := [name for name in signals if kinds and name not in numeric]:
            raise InputError(f"A signal must hold numbers, which {listed(words)} does not.")
        if kinds:
            run.take_on(numeric)
        return run


def _spelled(values: Iterable[object]) -> str | None:
    return ", ".join(sorted(fold(str(value)) for value in values)) or None


class Anticipation(TableRun):
    block_bytes = 1 << 18  # a cell costs far more than in `learn`, and Ctrl-C waits for a block
    latest: Floats = array("kept_rows", "kept_signals", "values")  # the reading, then predictions

    def __init__(self, options: ReadOptions, timescales: list[float]) -> None:
        super().__init__(options, dict.fromkeys(options.required, ColumnType(NUMBER, final=True)))
        self.timescales = timescales
        self.signals: list[str] = []
        self.scores = AverageScores(0, timescales)
        self.allocate(kept_rows=0, kept_signals=0, values=1 + len(timescales))

    def _restore(self) -> None:
        signals, scales = len(self.signals), len(self.timescales)
        self.scores.check_shapes({"signals": signals, "timescales": scales})
        self.check_shapes({"kept_signals": min(signals, SIGNALS_KEPT), "values": 1 + scales})

    def take_on(self, columns: list[str]) -> None:
        """Fix the columns that the model reads, since the predictions file has but one header."""
        self.signals = list(self.options.required) or columns
        if not self.signals:
            raise InputError("No column holds numbers, so there is no signal to anticipate.")
        self.model = Anticipator(self.timescales, self.signals, columns)
        self.scores = AverageScores(len(self.signals), self.timescales)
        self.latest = np.zeros((0, min(len(self.signals), SIGNALS_KEPT), 1 + len(self.timescales)))

    def _learn(self, frame: pl.DataFrame, rows: Indices, batch: TableBatch) -> pl.DataFrame:
        if self.model is None:  # a pipe gives only its first row to go by
            first = frame.row(0, named=True)
            self.take_on(
                [n for n in batch.schema.columns if isinstance(first.get(n), float | None)]
            )
        predictions = self.model.learn_many(frame)
        numbers = {s.name: s.to_numpy() for s in frame.get_columns() if s.dtype == pl.Float64}
        absent = np.full(len(frame), np.nan)
        readings = np.column_stack([numbers.get(name, absent) for name in self.signals])
        by_signal = predictions.reshape(*readings.shape, -1)
        self.scores.add(readings, by_signal)
        kept = np.s_[-ROWS_KEPT:, :SIGNALS_KEPT]
        latest = np.dstack([readings[kept], by_signal[kept]])
        self.latest = np.concatenate([self.latest, latest])[-ROWS_KEPT:]
        return self._lines(predictions)

    def _lines(self, predictions: Floats) -> pl.DataFrame:
        return pl.DataFrame(predictions, self.model.names, orient="row", nan_to_null=True)

    def no_predictions(self) -> pl.DataFrame:
        return self._lines(np.zeros((0, len(self.model.names))))

    def page(self, summary: Mapping[str, Any]) -> str:
        from nexting.runs.pages import anticipation_page

        return anticipation_page(summary, self.latest, self.scores.earlier)

    def describe(self, quotes: Quotes | None = None) -> dict[str, Any]:
        summary = super().describe(quotes)
        numeric = [name for name, c in self.schema.columns.items() if c.kind == NUMBER]
        late = [] if self.options.required else sorted(set(numeric) - set(self.signals))
        if late:
            summary["warnings"].append(
                f"{listed(late)} showed numbers too late to be anticipated. Name every signal "
                "with --signal to have them all."
            )
        over = ", ".join(map(str, self.timescales))
        headline = f"Anticipating {counted(len(self.signals), 'signal')} over {over} rows."
        return {"headline": headline, **self._errors(), **summary}

    def _errors(self) -> dict[str, Any]:
        sums, scales = self.scores.sums, [str(n) for n in self.timescales]
        overall, recent = ratios(sums), ratios(self.scores.second_half())
        with np.errstate(invalid="ignore", divide="ignore"):
            rms = np.sqrt(sums[..., [MODEL, READING]] / sums[..., [ROWS]])
        table = np.dstack([rms, overall, recent]).tolist()
        fields = "rmse", "current_reading_rmse", "ratio", "recent_ratio"
        means = np.array([geometric_mean(overall, 0), geometric_mean(recent, 0)]).T.tolist()
        return {
            "ratio": float(geometric_mean(overall)),
            "timescales": _labelled(scales, fields[2:], means),
            "signals": {
                name: _labelled(scales, fields, rows)
                for name, rows in zip(self.signals, table, strict=True)
            },
        }


def _labelled(
    keys: list[str], fields: tuple[str, ...], rows: list[list[float]]
) -> dict[str, dict[str, float]]:
    return {k: dict(zip(fields, row, strict=True)) for k, row in zip(keys, rows, strict=True)}
