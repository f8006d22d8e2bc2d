"""The compiled loops that take rows into a panel, and make paths of them."""

import math

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline, kernel
from nexting.features.scaling import is_known
from nexting.models.forecasting.features import PathWriter
from nexting.models.forecasting.panel import JITTER, Panel
from nexting.models.forecasting.rows import Rows

# A row gives PLENTY / (examples so far + a tenth of that) examples, within these bounds.
# With few series the lower bound is higher: ALONE, for one.
PLENTY, FEWEST, ALONE, MOST = 30_000.0, 0.3, 2.0, 6.0


def room_for(steps: int) -> int:
    """The most examples that one row can bring."""
    return int(2 * (MOST + 1) * (steps + JITTER + 1))


@kernel
def take_rows(writer: PathWriter, rows: Rows, first: int, last: int, room: int, ring: int) -> int:
    """Returns the next row. It stops early for a full writer or ring, or a new usual step."""
    panel, clock, changes = writer.panel, writer.panel.clock, writer.panel.clock.changes
    for t in range(first, last):
        series, time, y = rows.series[t], rows.times[t], rows.targets[t]
        own, size = panel.series[series], panel.targets.shape[1]
        steps = clock.steps_to(series, time) + own.blanks
        is_full = len(writer.paths.steps) - writer.paths.count < room or (
            size <= own.newest + steps and size < ring
        )
        if is_full or clock.changes != changes:
            return t
        if not is_known(y):
            own.blanks += own.newest > 0 and not is_known(time)
        elif time <= clock.times[series]:
            is_late = panel.fill_gap(series, time, y, rows.values[t])
            panel.rows, panel.old_rows = panel.rows + is_late, panel.old_rows + (not is_late)
        else:
            if own.origin < own.newest and own.due < own.newest + steps:
                _finish_path(writer, series)
            clock.observe(series, time, steps)
            panel.hold(series, steps, time, panel.tamed(series, y), rows.values[t])
            panel.inputs.measure(series, rows.values[t])
            own.blanks, panel.rows = 0, panel.rows + 1
            if own.due <= own.newest:
                _finish_path(writer, series)
    return last


@inline
def _finish_path(writer: PathWriter, series: int) -> None:
    """While examples are scarce, the origins on the way give some too."""
    panel = writer.panel
    own, path = panel.series[series], panel.paths
    origin, length = own.origin, min(own.newest - own.origin, panel.steps + JITTER)
    fewest = max(FEWEST, ALONE / math.sqrt(panel.started))
    rate = min(max(PLENTY / (panel.examples + PLENTY / 10), fewest), MOST) * (own.count > 2)
    owed = uniform(8, path, 0)
    for tick in range(origin + 1, origin + min(length, panel.steps) + 1):
        owed += min(rate, 1.0)
        if owed >= 1 and is_known(panel.target(series, tick)):
            writer.write(series, tick, True)
        owed %= 1
    panel.examples += length
    panel.judge(series)
    for tick in range(max(origin + 1, own.first), own.newest + 1):
        panel.advance(series, tick, True)
        left = min(own.newest - tick, panel.steps) * (own.origin == tick)
        owed += min(max(rate - 1, 0.0) * 2 / length, 1.0) * left
        while owed >= 1:
            owed -= 1
            later = tick + 1 + int(left * uniform(9, path, 16 * tick + int(owed)))
            if is_known(panel.target(series, later)):
                writer.write(series, later, False)
    panel.plan_path(series)


@kernel
def rewind(panel: Panel) -> None:
    """Bring fresh smoothers to each series' origin, through the rows that the ring holds."""
    for series in range(len(panel.series)):
        own = panel.series[series]
        origin, newest = own.origin, own.newest
        own.origin = max(own.first, 1) - 1
        for tick in range(own.origin, origin, panel.steps + 1):
            own.newest = min(tick + panel.steps + 1, origin)
            panel.catch_up(series)
        own.newest = newest


@kernel
def write_future(writer: PathWriter, rows: Rows) -> None:
    """An example for each row. It spoils the panel. A missing time is a step after the last."""
    panel, clock = writer.panel, writer.panel.clock
    for t in range(rows.series.size):
        series, time = rows.series[t], rows.times[t]
        if t == 0 or series != rows.series[t - 1]:
            panel.catch_up(series)
        if not is_known(time):
            time = clock.after(clock.times[series], 1)
        panel.hold(series, clock.steps_to(series, time), time, np.nan, rows.values[t])
        clock.times[series] = time
        writer.write(series, panel.series[series].newest, True)
