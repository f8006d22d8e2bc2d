"""Examples for a forecaster. Each is a target, and what was known of it some steps before.

Those from one stretch of a series are a *path*. All of a path is predicted before any is learned.
"""

from typing import Any

import numpy as np

from nexting.compiler.structs import Struct
from nexting.state import array

STEP = np.dtype(
    [
        ("path", np.int64),
        ("series", np.int64),
        ("steps", np.int64),  # from the origin to the target
        ("is_scored", np.int64),  # whether the origin is the path's own, so that nothing leaks
        ("event_input", np.int64),  # one that has a rare value, or -1,
        ("event", np.int64),  # and that value
        ("is_settled", np.int64),  # whether the series' season had shown by then
        ("is_sparse", np.int64),  # whether the series is often 0
        ("priority", np.float64),  # the largest make a sample (Efraimidis and Spirakis 2006)
        ("time", np.float64),
        ("y", np.float64),
        ("start", np.float64),  # the smoothers' forecast. Scores count from here,
        ("unit", np.float64),  # in this unit.
        ("naive", np.float64),  # the seasonal naive forecast
        ("floor", np.float64),  # 0 for a series that has never been negative
        ("spread", np.float64),  # the smoothers' usual error in units at this step,
        ("usual_spread", np.float64),  # and over all steps
        ("zeros", np.float64),  # their share of the series' values
    ]
)
SAMPLE_BYTES, LARGEST_SAMPLE = 1 << 25, 1 << 16


class Paths(Struct):
    count: int
    least_priority: float = -np.inf  # in a sample
    steps: Any = array("examples", dtype=STEP)
    features: Any = array("examples", "features", dtype=np.float32)

    def __init__(self, examples: int, features: int) -> None:
        self.allocate(examples=examples, features=features)

    def _restore(self) -> None:
        if not 0 <= self.count <= len(self.steps):
            raise ValueError("there are fewer examples than their count")

    def sample_from(self, paths: "Paths") -> None:
        """Keep a bounded sample of whole paths, in order, that favours the later ones."""
        new = paths.steps[: paths.count]
        wanted = new["priority"] > self.least_priority
        if self.count + (more := int(wanted.sum())) > len(self.steps):
            self.resize("examples", self.count + max(more, self.count // 4))
        span = slice(self.count, self.count + more)
        self.steps[span], self.features[span] = new[wanted], paths.features[: paths.count][wanted]
        self.count += more
        if self.count > 1.25 * self.most():
            self.thin()

    def most(self) -> int:
        return min(SAMPLE_BYTES // (4 * self.features.shape[1]), LARGEST_SAMPLE)

    def thin(self) -> None:
        priorities = self.steps["priority"][: self.count]
        if self.count > self.most():
            self.least_priority = np.sort(priorities)[-self.most() - 1]
        kept = np.flatnonzero(priorities > self.least_priority)
        self.steps, self.features, self.count = self.steps[kept], self.features[kept], kept.size

    def __getstate__(self) -> dict[str, Any]:
        return Struct.__getstate__(self.thinned())

    def thinned(self) -> "Paths":
        """The same whenever it was last thinned."""
        sample = self.copy_of()
        sample.thin()
        return sample
