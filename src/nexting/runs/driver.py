"""The one path from files to a model and back, which `learn` and `anticipate` share."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from nexting.errors import InputError, NextingError
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.paths import check_paths
from nexting.runs.predictions import PredictionFile
from nexting.runs.prefetch import prefetch
from nexting.runs.run import TableRun
from nexting.sources.source import Name, is_file
from nexting.state import replace_file
from nexting.tables.names import MOST_COLUMNS
from nexting.tables.options import ReadOptions
from nexting.tables.reader import Batch, TableReader
from nexting.tables.schema import Schema

LATE_COLUMNS = 300  # more than these, after the first rows, suggest keys that never repeat

Progress = Callable[[int, float | None], None]


@dataclass(frozen=True)
class Files:
    inputs: Sequence[Name]
    predictions: Path | None = None
    state: Path | None = None
    report: Path | None = None
    follow: bool = False
    encoding: str = "utf-8"

    def preview(
        self, reading: ReadOptions, rows: int, only_required: bool = False
    ) -> Iterator[tuple[pl.DataFrame, Schema]]:
        """The first rows, as far as they are in files: a pipe cannot be read twice."""
        reader = TableReader(reading, encoding=self.encoding, only_required=only_required)
        with closing(reader.read(list(takewhile(is_file, self.inputs)))) as blocks:
            for frame in (frame for block in blocks for frame in block.frames):
                yield frame[:rows], reader.schema
                if (rows := rows - len(frame)) <= 0:
                    return


class Request(Protocol):
    """What a command was asked to do."""

    def open(self, checkpoint: Checkpoint, files: Files) -> TableRun:
        """The saved run, if it is the one asked for, or else a new one."""


@dataclass
class Ending:
    summary: dict[str, Any]
    exit_status: int


def drive(request: Request, files: Files, progress: Progress = lambda *_: None) -> Ending:
    """Learn from every new row. Reading, learning and writing each have a thread."""
    outputs = {"--predictions": files.predictions, "--state": files.state, "--report": files.report}
    check_paths(files.inputs, outputs)
    with Checkpoint(files.state) as checkpoint:
        run = request.open(checkpoint, files)
        run.tracks_relevance = bool(files.state or files.report)
        output = PredictionFile(files.predictions, bool(run.schema.rows), run.written)
        with output, ThreadPoolExecutor(1, "writer") as writer:
            summary = _Drive(run, files, checkpoint, output, writer).run_through(progress)
    # Ctrl-C is the ordinary end of --follow.
    return Ending(summary, 0 if files.follow else checkpoint.exit_status)


@dataclass
class _Drive:
    run: TableRun
    files: Files
    checkpoint: Checkpoint
    output: PredictionFile
    writer: ThreadPoolExecutor
    writing: Future[None] | None = None
    usual_width: float | None = None

    def __post_init__(self) -> None:
        run, files = self.run, self.files
        self.rows_before = self.rows_saved = run.schema.rows
        self.piped = not all(map(is_file, files.inputs))
        # Without a state, a file that is named twice is meant to be learned twice.
        bookmarks = run.bookmarks if files.state else None
        stop = self.checkpoint.stop
        self.reader = TableReader(
            run.reading, run.schema, bookmarks, stop, files.encoding, run.block_bytes
        )

    def run_through(self, progress: Progress) -> dict[str, Any]:
        blocks = self.reader.read(self.files.inputs, self.files.follow)
        with prefetch(blocks, self.checkpoint.stop) as arriving:
            for block in self._saving_on_error(arriving):
                if self.checkpoint.signal and not self.piped:
                    continue  # what was read ahead can be read again
                if block:
                    self._learn(block)
                    progress(self.run.schema.rows - self.rows_before, block.share)
                elif self.writing and self.writing.done():
                    self._finish_writing()
                # With no state yet, the next run would write over a killed pipe's predictions.
                due = self.checkpoint.due() or (self.piped and not self.rows_saved)
                if due and self.run.schema.rows > self.rows_saved:
                    self._save()
                    self._report(only_if_endless=True)
        if not self.run.schema.rows and not self.checkpoint.signal:
            raise InputError(" ".join(["The input has no rows.", *self.reader.remarks]))
        if self.run.schema.rows:
            self._write(self.run.no_predictions())
            self._save()
            self._report()
        return self._summary()

    def _saving_on_error(self, blocks: Iterator[Batch | None]) -> Iterator[Batch | None]:
        """A file can be mended and read again from the last save, but a pipe cannot."""
        try:
            yield from blocks
        except NextingError:
            if self.piped and self.run.schema.rows > self.rows_saved:
                self._save()
            raise

    def _learn(self, block: Batch) -> None:
        if self.run.schema.rows == self.rows_before > 0:
            # So that the state knows where these predictions begin, should this run be killed.
            self._write(self.run.no_predictions())
            self._save()
        self._foresee_width(len(block.schema.columns))
        # The first block may have to wait for the compiler, and Ctrl-C should not.
        self.checkpoint.expendable = self.run.schema.rows == self.rows_before and not self.piped
        predictions = self.run.learn(block)
        self.checkpoint.expendable = False
        self._write(predictions)

    def _foresee_width(self, width: int) -> None:
        """A model is slow to take on a late column, so let a reader meet the limit first."""
        self.usual_width = self.usual_width or width + LATE_COLUMNS
        if width > self.usual_width:
            self.usual_width = math.inf
            for _ in self.files.preview(self.run.reading, 2 * MOST_COLUMNS):
                if self.checkpoint.signal:
                    return

    def _write(self, predictions: pl.DataFrame) -> None:
        self._finish_writing()
        self.writing = self.writer.submit(self.output.write, predictions)

    def _finish_writing(self) -> None:
        if self.writing:
            self.writing.result()

    def _save(self) -> None:
        self._finish_writing()
        if self.files.state:
            written = self.output.sync()
            # A pipe's rows will not come again, so their predictions must never be cut.
            self.run.written = None if self.piped else written
        self.checkpoint.save(self.run)
        self.rows_saved = self.run.schema.rows

    def _report(self, only_if_endless: bool = False) -> None:
        if self.files.report and (self.piped or self.files.follow or not only_if_endless):
            replace_file(self.files.report, [self.run.page(self._summary()).encode()])

    def _summary(self) -> dict[str, Any]:
        summary = self.run.describe()
        summary["warnings"] += self.reader.remarks
        new_rows = self.run.schema.rows - self.rows_before
        return summary | {"new_rows": new_rows, "interrupted": bool(self.checkpoint.signal)}
