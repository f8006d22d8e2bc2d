"""From the flags of `nexting forecast` and the first rows of its files to a run."""

from contextlib import suppress
from dataclasses import dataclass, replace

from nexting.errors import InputError, whole
from nexting.models.forecaster import MOST_STEPS
from nexting.runs import findings
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.forecasting import Forecasting
from nexting.runs.layout import layout_of, missed_series
from nexting.runs.learning import LEVEL
from nexting.runs.roles import check_roles, same_roles
from nexting.runs.run import Files, require_same
from nexting.runs.series import Names, sample_of
from nexting.sources.streams import is_file
from nexting.tables.names import fold, listed
from nexting.tables.options import ReadOptions


@dataclass(frozen=True)
class ForecastRequest:
    """None is a flag that was not given."""

    target: str | None = None
    steps: int | None = None
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    level: float | None = None
    one_series: bool = False

    def open(self, checkpoint: Checkpoint, files: Files) -> Forecasting:
        run = checkpoint.load(Forecasting) or self._begin(files)
        if run.model:
            form, time = run.model.format, run.options.time or run.model.format.time
            require_same(
                ("--target", self.target and fold(self.target), fold(run.options.target)),
                ("--steps", self.steps, run.steps),
                *same_roles(
                    self.options, self.one_series, form.series.names, time, run.options.text
                ),
            )
            run.resume(self.options)
            if run.seeks_series:
                _check_series(run, files)
        run.level = self.level or run.level
        return run

    def _begin(self, files: Files) -> Forecasting:
        if not (self.target and self.target.strip()):
            raise InputError("Name the column to forecast with --target.")
        if self.steps is None:
            raise InputError("Say how many steps to forecast with --steps.")
        options = replace(self.options, target=self.target.strip())
        check_roles(options)
        steps = whole("--steps", self.steps, 1, MOST_STEPS)
        run = Forecasting(options, steps, LEVEL)
        run.seeks_series = infer = not (self.one_series or options.series)
        if is_file(files.inputs[0]):
            run.options, run.split_time = layout_of(
                sample_of(files, options, infer), options, infer
            )
        run.is_piped = not is_file(files.inputs[0])
        return run


def _check_series(run: Forecasting, files: Files) -> None:
    """Rows of series that the state cannot tell apart would be left out as repeats."""
    form, missed = run.model.format, Names()
    with suppress(InputError):  # which the run itself will meet, if it matters
        sample = sample_of(files, replace(run.options, needs_target=False), True)
        sample = run.split_time.joined(sample) if run.split_time and len(sample) else sample
        missed = missed_series(sample, replace(run.options, series=form.series.names), form.time)
    if missed:
        raise InputError(
            f"These rows are several series, told apart by {listed(missed)}, but those that the "
            "saved state began with did not show it. Start again from the whole history, with "
            f"another --state and {findings.flags('--series', missed)}."
        )
