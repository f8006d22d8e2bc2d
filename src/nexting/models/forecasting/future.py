"""Forecasts of every series, each step by a learner that knows which inputs are given for it."""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.errors import InputError
from nexting.models.encoding.columns import Name
from nexting.models.forecasting.core import Core
from nexting.models.forecasting.frames import PanelFormat
from nexting.models.forecasting.learner import PathLearner
from nexting.models.forecasting.rows import Rows
from nexting.models.heads.steps import histogram_of


class StaleFutureError(InputError):
    """All the rows that were given as the future are in the past."""


class Future(NamedTuple):
    """Coming rows, one series after another. They may reach to series that have no past."""

    format: PanelFormat
    rows: Rows
    names: set[Name]  # of their columns

    def given(self, core: Core) -> tuple[bool, ...]:
        """Which inputs are known ahead."""
        has_value: Any = ~np.isnan(self.rows.values).all(axis=0)
        inputs = [name for name, _ in self.format.inputs]
        filled = {name for name, has in zip(inputs, has_value, strict=True) if has}
        dense = {name for name, is_so in zip(inputs, _are_dense(core), strict=True) if is_so}
        known = filled | (self.names - dense if self.rows.series.size else set())
        return tuple(name in known for name in inputs)

    def forecast(self, core: Core, level: float) -> Floats:
        """The times, predictions, and lower and upper bounds, each by series and step."""
        rows, count, steps = self.rows, self.format.count, core.panel.steps
        if count > len(core.panel.series):
            core = core.with_series(count)
        places, given = (rows.series, rows.ranks()), self.given(core)
        times, has_inputs = np.full((count, steps), np.nan), np.zeros((count, steps), bool)
        values = np.full((count, steps, len(given)), np.nan)
        times[places], values[places] = rows.times, rows.values
        needed = rows.values[:, _are_dense(core) & np.array(given, bool)]
        has_inputs[places] = ~np.isnan(needed).all(axis=1) | (not needed.size)

        out = np.empty((4, count, steps))
        for chosen, used in (has_inputs, given), (~has_inputs, (False,) * len(given)):
            if (series := np.flatnonzero(chosen.any(axis=1))).size:
                found = _forecast(core, core.learner_for(used), series, times, values, level)
                out[:, chosen] = found[:, chosen[series].ravel()]
        out[0] = out[0] if core.panel.clock.step else times
        is_new = core.panel.series["newest"][:count] == 0
        if is_new.any():  # it could be like any of the others
            for k, share in enumerate((0.5, (1 - level) / 2, (1 + level) / 2), 1):
                out[k, is_new] = np.quantile(out[k, ~is_new], share, axis=0)
        return out


def _are_dense(core: Core) -> Any:
    """A blank in a column that is usually blank, such as one of holidays, is itself a value."""
    return core.panel.inputs.columns["count"] >= core.panel.rows / 2


def _forecast(
    core: Core, learner: PathLearner, series: Indices, times: Floats, values: Floats, level: float
) -> Floats:
    parts, ratios = [], learner.head.quantiles(level)
    for paths in core.future_paths(series, times[series], values[series]):
        steps, (forecasts, spreads) = paths.steps, learner.predict(paths)
        lower, upper = (
            forecasts + spreads * ratios[histogram_of(steps["steps"], steps["is_sparse"])].T
        )
        has_zeros = (steps["zeros"] > (1 - level) / 2) & (steps["floor"] == 0)
        has_zeros &= lower < forecasts / 2  # or else it knows when they come
        lower = np.where(has_zeros, 0.0, np.maximum(lower, steps["floor"]))
        parts.append(np.array([steps["time"], forecasts, lower, upper]))
    return np.hstack(parts)
