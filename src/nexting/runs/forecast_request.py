"""From the flags of `nexting forecast` and the first rows of its files to a run."""

from dataclasses import dataclass, replace

from nexting.errors import InputError, whole
from nexting.models.forecaster import MOST_STEPS
from nexting.runs.checkpoint import Checkpoint
from nexting.runs.forecasting import Forecasting
from nexting.runs.learning import LEVEL
from nexting.runs.roles import check_roles, same_roles
from nexting.runs.run import Files, require_same
from nexting.runs.series import with_series
from nexting.sources.streams import is_file
from nexting.tables.names import fold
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
            form = run.model.format
            require_same(
                ("--target", self.target and fold(self.target), fold(run.options.target)),
                ("--steps", self.steps, run.steps),
                *same_roles(
                    self.options, self.one_series, form.series.names, form.time, run.options.text
                ),
            )
            run.resume(self.options)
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
        run = Forecasting(with_series(files, options, not self.one_series), steps, LEVEL)
        run.seeks_series = not (self.one_series or is_file(files.inputs[0]))
        return run
