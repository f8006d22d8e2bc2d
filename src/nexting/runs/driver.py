"""The one loop from inputs to a model and its outputs, kept in step with the saved state."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nexting.errors import NextingError
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.outputs import OutputFile, whole_csv
from nexting.runs.paths import check_paths
from nexting.runs.prefetch import prefetch
from nexting.runs.run import GATHERED_CELLS, Files, Outputs, Run
from nexting.sources.position import Batch
from nexting.sources.streams import is_file
from nexting.state import replace_file

Progress = Callable[[int, float | None], None]


class Request(Protocol):
    """What a command was asked to do."""

    def open(self, checkpoint: Checkpoint, files: Files) -> Run:
        """The saved run, if it is the one asked for, or else a new one."""


class Ending(NamedTuple):
    summary: dict[str, Any]
    exit_status: int


def drive(request: Request, files: Files, progress: Progress = lambda *_: None) -> Ending:
    """Learn from every new row. Reading, learning and writing each have a thread."""
    check_paths(
        [p for p in files.inputs if not (files.takes_folders and Path(p).is_dir())], files.outputs
    )
    with Checkpoint(files.state) as checkpoint, ExitStack() as stack:
        summary = _Driver(request.open(checkpoint, files), files, checkpoint, stack).drive(progress)
    # Ctrl-C is the ordinary end of --follow.
    return Ending(summary, 0 if files.follow else checkpoint.exit_status)


class _Driver:
    def __init__(self, run: Run, files: Files, checkpoint: Checkpoint, stack: ExitStack) -> None:
        self.run, self.files, self.checkpoint = run, files, checkpoint
        run.tracks_relevance = bool(files.state or files.report)
        self.reader = run.reader(files, checkpoint.stop)
        self.outputs = {
            flag: stack.enter_context(
                OutputFile(path, flag, run.appends and run.rows > 0, run.written.get(flag))
            )
            for flag, path in files.streamed.items()
            if path
        }
        self.writer = stack.enter_context(ThreadPoolExecutor(1, "writer"))
        self.writing: Future[None] | None = None
        self.piped = not all(is_file(path) or Path(path).is_dir() for path in files.inputs)
        self.rows_before = self.rows_saved = run.rows
        self.is_saved = True
        self.has_begun = False

    def drive(self, progress: Progress) -> dict[str, Any]:
        checkpoint = self.checkpoint
        with prefetch(self.reader.batches(), checkpoint.stop) as arriving:
            for batch in self._saving_on_error(arriving):
                if checkpoint.signal and not self.piped:
                    continue  # what was read ahead can be read again
                if batch:
                    self._take(batch)
                    progress(max(0, self.run.rows - self.rows_before), batch.share)
                elif self.writing and self.writing.done():
                    self._finish_writing()
                # With no state yet, the next run would write over a killed pipe's predictions.
                is_urgent = self.piped and self.run.rows and not self.rows_saved
                can_wait = self.run.gathered_cells and not (self.piped or self.files.follow)
                if not (self.is_saved or can_wait) and (is_urgent or checkpoint.due()):
                    self._save()
                    self._report(only_if_endless=True)
        if self.run.rows or not checkpoint.signal:
            self._learn_gathered()
            self._write(self.run.finish())
            self._save()
            self._report()
        return self._summary()

    def _saving_on_error(self, batches: Iterator[Batch | None]) -> Iterator[Batch | None]:
        """A file can be mended and read again from the last save, but a pipe cannot."""
        try:
            yield from batches
        except NextingError:
            if self.piped and not self.is_saved:
                self._save()
            raise

    def _take(self, batch: Batch) -> None:
        is_first = not (self.has_begun or batch.is_empty)
        if is_first and (self.run.rows or self.files.follow):
            # Should this run be killed, the state knows where its lines and its logs began.
            self._write(self.run.headers())
            self._save()
        if batch.retracts:
            self._retract()
        self._keep_settled(batch)
        # The first batch may have to wait for the compiler, and Ctrl-C should not.
        self.checkpoint.expendable = is_first and not self.piped
        outputs = self.run.learn(batch)
        self.checkpoint.expendable = False
        self.run.position = batch.position or self.run.position
        self.has_begun |= is_first
        self.is_saved &= not self.has_begun
        self._write(outputs)
        if self.run.gathered_cells > GATHERED_CELLS:
            self._learn_gathered()

    def _learn_gathered(self) -> None:
        if self.run.gathered_cells:
            self.checkpoint.expendable = not self.piped  # they are this run's first rows
            outputs = self.run.learn_gathered()
            self.checkpoint.expendable = False
            self._write(outputs)

    def _retract(self) -> None:
        """Unlearn the provisional rows, and take back their lines."""
        assert self.run.settled
        self._learn_gathered()
        self._finish_writing()
        vars(self.run.settled).update({n: getattr(self.run, n) for n in self.run.transient})
        self.run = self.run.settled
        for flag, output in self.outputs.items():
            output.rewind(self.run.written.get(flag))

    def _keep_settled(self, batch: Batch) -> None:
        """Before the first of some provisional rows, a copy of the run to go back to."""
        run, position = self.run, batch.position
        if not (position and position.provisional):
            run.settled = None
        elif not (run.settled and run.settled.position.seen.count == position.settled):
            self._note_ends()
            run.settled, kept = None, run.position
            run.settled = deepcopy(run, {id(kept): kept})

    def _write(self, outputs: Outputs) -> None:
        def write() -> None:
            for flag in outputs.keys() & self.outputs.keys():
                self.outputs[flag].write(outputs[flag]())

        self._finish_writing()
        self.writing = self.writer.submit(write)

    def _finish_writing(self) -> None:
        if self.writing:
            self.writing.result()

    def _note_ends(self) -> None:
        self._learn_gathered()
        self._finish_writing()
        # A pipe's rows will not come again, so their lines must never be cut.
        ends = {flag: None if self.piped else output.end() for flag, output in self.outputs.items()}
        self.run.written = self.run.written | ends

    def _save(self) -> None:
        self._note_ends()
        for output in self.outputs.values() if self.files.state else ():
            output.sync()
        self.checkpoint.save(self.run)
        self.rows_saved, self.is_saved = self.run.rows, True

    def _report(self, only_if_endless: bool = False) -> None:
        if only_if_endless and not (self.piped or self.files.follow):
            return
        if self.files.report:
            replace_file(self.files.report, [self.run.page(self._summary()).encode()])
        if self.files.watch_list:
            replace_file(self.files.watch_list, [whole_csv(self.run.watch_list())])

    def _summary(self) -> dict[str, Any]:
        summary = self.reader.summary(self.run, max(0, self.run.rows - self.rows_before))
        return summary | {"interrupted": bool(self.checkpoint.signal)}
