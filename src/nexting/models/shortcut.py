"""The quick way in for one example that has the same columns as the one before it."""

import struct
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.models.encoding.columns import Column, Name, read_value
from nexting.models.events import run_events
from nexting.models.forecaster import Forecaster
from nexting.models.intervals import NO_INTERVAL


class Shortcut:
    """Buffers for examples with these columns. It holds until the forecaster gains a column."""

    def __init__(
        self, forecaster: Forecaster, columns: list[Column], array_names: list[Name] | None
    ) -> None:
        self.forecaster, self.sources = forecaster, forecaster.locate(columns)[0]
        self.names = [column.name for column in columns]
        self.coded = [(j, *column) for j, column in enumerate(columns) if column.kind != "number"]
        self.shape = (len(columns),) if self.names == array_names and not self.coded else None
        self.pack = struct.Struct(f"{len(columns)}d").pack
        self.values, self.out = np.empty((1, len(columns))), np.empty((1, 1))
        self.bytes = self.values.reshape(-1).view(np.uint8).data
        # Past Numba's check of every argument's type, which would take longer than learning does.
        (compiled,) = run_events.overloads.values()  # type: ignore[attr-defined]
        self.run_events = compiled.entry_point

    def fill(self, x: Any) -> bool:
        """Take an example, if it fits."""
        if type(x) is not dict:
            fits = type(x) is np.ndarray and x.shape == self.shape and x.dtype.kind in "fiub"
            if fits:
                self.values[0] = x
            return fits
        if [*x] != self.names:
            return False
        values = [*x.values()]
        for j, name, kind in self.coded:
            found, values[j] = read_value(name, values[j])
            if found != kind:
                return False
        try:
            self.bytes[:] = self.pack(*values)
        except struct.error:  # something other than a number
            return False
        return True

    def run(self, plan: Indices, labels: Floats) -> float:
        """Run events on the example taken, and give its prediction."""
        forecaster, values, sources, out = self.forecaster, self.values, self.sources, self.out
        while ran := self.run_events(
            plan, labels, values, sources, NO_INTERVAL, out, forecaster.parts
        ):
            forecaster.do_chores()
            plan, labels = plan[ran:], labels[ran:]
        return out.item()
