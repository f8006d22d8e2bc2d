"""A family's linear runs on up to eight seeds, with a run in each lane of a vector.

It takes the steps of `Linear` and `ValueFunction`, and gives their results to the last bit.
"""

import math
from collections.abc import Sequence

import numpy as np

from nexting.compiler.jit import brief_kernel, chunks, inline, kernel
from nexting.compiler.native import at, call, view
from nexting.compiler.plans import plan
from nexting.compiler.run_lanes import RUNS, compile_for_runs, dots, interleave
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.step import aligned, padded_size
from nexting.compiler.structs import Struct
from nexting.experiments.families import Family
from nexting.experiments.lessons import Lesson, dense
from nexting.experiments.losses import loss_of
from nexting.experiments.prediction import Prediction
from nexting.rules.contract import learns_at_start
from nexting.rules.signals import DEFAULTS, SIGNALS
from nexting.rules.state import TOO_LARGE
from nexting.state import array

MOST_WEIGHTS = 128
CACHE_BYTES = 24_000  # the state of the groups that take turns at each step
# The rows of `signals`, and those of a table of addresses.
ERROR, CURVATURE, T, RATIO, PREVIOUS_DISCOUNT, DISCOUNT, REWARD, VALUE, NEXT_VALUE, OLD_VALUE = (
    range(len(SIGNALS))
)
TRUTH, X, REWARDS, DISCOUNTS, RATIOS = range(5)


def lanes_for(seeds: int) -> int:
    """Every group of lanes has the same seeds in the same order, so they take a power of 2."""
    return 1 << (seeds - 1).bit_length()


def is_worthwhile(family: Family, seeds: int) -> bool:
    """Whether enough lanes would be filled. Any step also takes about three blocks' time."""
    groups = -(-len(family) * lanes_for(seeds) // RUNS)
    return groups * (family.width + 3) < len(family) * seeds * (-(-family.width // RUNS) + 3)


class LaneRuns(Struct):
    """Run number `setting * lanes_for(seeds) + seed` is in group `run // 8`, and lane `run % 8`."""

    address: int
    width: int
    together: int  # how many groups take turns
    logistic: bool
    has_values: bool
    learns_at_start: bool
    ends: Indices = array("stretches", dtype=np.int64)
    losses: Floats = array("groups", "stretches", RUNS)
    sizes: Floats = array("groups", RUNS)  # the largest Σ|w| so far
    rows: Floats = array("groups", "rows", "weights in lanes")
    settings: Floats = array("groups", "settings", RUNS)
    signals: Floats = array("groups", len(SIGNALS), RUNS)
    outputs: Floats = array("groups", RUNS)
    inputs: Floats = array("turns", 2, "weights in lanes")  # those of even and of odd steps
    arrived: Floats = array(RATIOS + 1, RUNS)

    def __init__(self, protocol: Prediction, family: Family, seeds: int) -> None:
        self.family, self.seeds, self.width, self.ends = family, seeds, family.width, protocol.ends
        self.numbers, self.encoding = family.numbers, family.encoding
        self.logistic, self.has_values = protocol.loss == "logistic", protocol.has_values
        self.address = compile_for_runs(family.program).address
        self.learns_at_start = learns_at_start(family.program.reads)
        lanes, stride = lanes_for(seeds), RUNS * padded_size(family.width)
        groups = -(-len(family) * lanes // RUNS)
        # Spare lanes repeat the last setting, and the last seed.
        self.setting_of = np.minimum(np.arange(groups * RUNS) // lanes, len(family) - 1)
        self.seed_of = np.minimum(np.arange(RUNS) % lanes, seeds - 1)
        self.first_rows = self._in_lanes(np.concatenate([family.fields, family.vectors], axis=1))
        self.first_settings = self._in_lanes(np.hstack([family.shared, family.constants]))
        self.rows = aligned(groups, plan(family.program).rows, stride)
        self.settings = aligned(*self.first_settings.shape)
        self.signals = aligned(groups, len(SIGNALS), RUNS)
        self.losses = aligned(groups, self.ends.size, RUNS)
        self.sizes, self.outputs = aligned(2, groups, RUNS)
        self.together = max(1, CACHE_BYTES // self.rows[0].nbytes)
        self.inputs = aligned(-(-groups // self.together), 2, stride)
        self.arrived = np.ones((RATIOS + 1, RUNS))

    def start(self, seeds: Sequence[int]) -> None:
        self._by_weight()[:, : self.first_rows.shape[1]] = self.first_rows
        self.settings[:], self.signals[:] = self.first_settings, [[DEFAULTS[k]] for k in SIGNALS]
        self.losses[:] = self.sizes[:] = self.inputs[:] = 0.0
        self.lost_from = np.full((len(self.family), self.seeds), np.inf)  # by overflowing
        self.is_over = False

    def learn(self, lessons: Sequence[Lesson]) -> None:
        """One for each seed."""
        parts = [(truth, dense(block.X), *block[1:]) for _, block, truth, _ in lessons]
        used = len(parts[0]) if self.has_values else X + 1
        addresses = np.array([[*map(_address, each[:used])] for each in parts])
        table, first = addresses[self.seed_of].T.copy(), lessons[0].first
        for span in chunks(lessons[0].last - first, self.rows.size // 64):
            _learn(self, table, first, span.start, span.stop)
        self.updates = lessons[0].last - self.has_values
        if not self.sizes.max() < TOO_LARGE:
            origins = np.where(
                self._by_run(self.sizes) < TOO_LARGE, np.inf, [e.origin for e in lessons]
            )
            self.lost_from = np.minimum(self.lost_from, origins)
            self.is_over = bool(np.isfinite(self.lost_from).all())

    @property
    def sums(self) -> Floats:
        """Settings × seeds × stretches."""
        return np.where(self.ends > self.lost_from[..., None], np.nan, self._by_run(self.losses))

    def step_sizes(self, watch: list[int]) -> Floats:
        fields = self._by_run(self._by_weight()[:, : self.family.fields.shape[1]])
        shared = self._by_run(self.settings[:, : self.family.shared.shape[1], None])
        parts = [*np.moveaxis(fields, 2, 0), *np.moveaxis(shared, 2, 0)]
        sizes = self.family.step_sizes(parts, self.updates)[..., watch]
        return np.where(np.isfinite(self.lost_from[..., None]), np.nan, sizes)

    def _by_weight(self) -> Floats:
        return self.rows.reshape(*self.rows.shape[:2], -1, RUNS)[:, :, : self.width]

    def _in_lanes(self, by_setting: Floats) -> Floats:
        runs = by_setting[self.setting_of]
        return np.moveaxis(runs.reshape(len(runs) // RUNS, RUNS, *runs.shape[1:]), 1, -1)

    def _by_run(self, in_lanes: Floats) -> Floats:
        lanes, shape = lanes_for(self.seeds), in_lanes.shape[1:-1]
        runs = np.moveaxis(in_lanes, -1, 1).reshape(len(self.setting_of) // lanes, lanes, *shape)
        return runs[: len(self.family), : self.seeds]

    @inline
    def compare_with_targets(self, group: int, t: int, losses: Floats) -> None:
        """As `Weights.learn` does, once `outputs` has w·x."""
        s, outputs, targets = self.signals[group], self.outputs[group], self.arrived[TRUTH]
        for lane in range(RUNS if self.logistic else 0):
            p = outputs[lane] = 1 / (1 + math.exp(-outputs[lane]))
            s[CURVATURE, lane] = p * (1 - p)
        for lane in range(RUNS):
            s[ERROR, lane], s[T, lane] = targets[lane] - outputs[lane], t
            losses[lane] += loss_of(outputs[lane], targets[lane], self.logistic)

    @inline
    def compare_values(self, group: int, t: int, losses: Floats) -> None:
        """As `Traces.update` does, once `outputs` and VALUE have the two states' values."""
        s, values, arrived, began = self.signals[group], self.outputs[group], self.arrived, t > 0
        for lane in range(RUNS):
            s[PREVIOUS_DISCOUNT, lane], s[OLD_VALUE, lane] = s[DISCOUNT, lane], s[NEXT_VALUE, lane]
            reward, discount = arrived[REWARDS, lane] * began, arrived[DISCOUNTS, lane] * began
            s[REWARD, lane], s[DISCOUNT, lane], s[RATIO, lane] = (
                reward,
                discount,
                arrived[RATIOS, lane],
            )
            s[NEXT_VALUE, lane], s[T, lane] = values[lane], t - began
            s[ERROR, lane] = reward + discount * values[lane] - s[VALUE, lane]
            losses[lane] += loss_of(values[lane], arrived[TRUTH, lane], False)


@brief_kernel
def _address(values: Floats) -> int:
    return at(values, 0)


@kernel
def _learn(runs: LaneRuns, addresses: Indices, first: int, start: int, stop: int) -> None:
    """Rows `start` to `stop` - 1 of the lessons at these addresses, which follow `first` steps."""
    width, stride = runs.width, runs.rows.shape[2]
    for turn in range(len(runs.inputs)):
        groups = range(turn * runs.together, min((turn + 1) * runs.together, len(runs.rows)))
        stretch = 0
        for row in range(start, stop):
            t = first + row
            while runs.ends[stretch] <= t:
                stretch += 1
            next_x = runs.inputs[turn, t & 1]
            x = runs.inputs[turn, (t - runs.has_values) & 1]
            interleave(next_x, addresses[X], row * width, width)
            for part in range(len(addresses)):
                for lane in range(RUNS if part != X else 0):
                    runs.arrived[part, lane] = view(addresses[part, lane], (stop,), x)[row]
            # One phase for all the groups, and then the next, so that none waits for its own last.
            for g in groups:
                dots(runs.outputs[g], runs.rows[g, 0], next_x)
                if runs.has_values:
                    dots(runs.signals[g, VALUE], runs.rows[g, 0], x)
            for g in groups:
                if runs.has_values:
                    runs.compare_values(g, t, runs.losses[g, stretch])
                else:
                    runs.compare_with_targets(g, t, runs.losses[g, stretch])
            if t or runs.learns_at_start or not runs.has_values:
                for g in groups:
                    state = runs.signals[g], runs.settings[g], runs.rows[g], stride
                    call(runs.address, (*state, width, x, next_x, at(runs.sizes[g], 0), 0, 0.0))
