"""An ensemble that learns from paths: pooled weights, then each series' own, then nonlinear."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.jit import CHUNK, inline, kernel, uninterrupted
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import Struct, virtual
from nexting.features.scaling import clip
from nexting.models import recipe
from nexting.models.encoding.replay_buffer import INPUT, ReplayBuffer
from nexting.models.ensemble import Ensemble
from nexting.models.example import Example, Slots
from nexting.models.forecasting import features, inputs
from nexting.models.forecasting.events import Events
from nexting.models.forecasting.features import PLAIN, RELATIVE
from nexting.models.forecasting.panel import MOST_REGRESSED
from nexting.models.forecasting.paths import Paths
from nexting.models.heads.steps import HUBER, SPARSE_HUBER, StepsHead
from nexting.models.members.grouped_kalman import GroupedKalman
from nexting.state import array
from nexting.state.shapes import Sizes

LARGEST_TARGET = 30.0  # units


class PathLearner(Struct):
    """It reads only the features that are `used`, so that it can do without some inputs."""

    begun: int  # the path in hand runs from this example
    predicted: int  # up to this one
    head: StepsHead
    ensemble: Ensemble
    events: Events
    slots: Slots
    used: Any = array("features", dtype=np.bool_)
    forms: Indices = array("inputs", 3, dtype=np.int64)  # see `features.buffer_inputs`

    transient = ("example", "slots", "begun", "predicted")

    def __init__(self, steps: int) -> None:
        self.head, self.slots = StepsHead(steps), Slots(**dict.fromkeys(Slots.dimensions(), 0))
        self.ensemble = Ensemble(ReplayBuffer(recipe.REPLAYED_STEPS, 0, 1, is_reservoir=True))
        self.events = Events()
        self.allocate(features=0, inputs=0)
        for name, member in recipe.forecasting_members():
            member.attach(self.head, self.ensemble.buffer, None)
            voting = recipe.FORECASTING_STAGES[name]
            self.ensemble.add(member, name, voting, list(recipe.FORECASTING_STAGES))
        for stage in self.ensemble.stages:
            if not stage.vote.rate:
                stage.vote.shares[:] = 0, 1
        self.take_inputs([], [])

    def sizes(self) -> Sizes:
        buffer, none = self.ensemble.buffer, ("row", "tokens", "lags", "trends")
        return dict.fromkeys(none, 0) | {
            "features": self.used.size,
            "inputs": len(self.forms),
            "outputs": 1,
            "voters": self.ensemble.number_voters(),
            "capacity": len(buffer.inputs),
            "encoded": buffer.encoding.size,
        }

    def check_shapes(self, given: Sizes | None = None) -> Sizes:
        return super().check_shapes(self.sizes() | {"series": self.head.counts.size})

    def _restore(self) -> None:
        chosen = (m.chosen for m in self.ensemble.members() if isinstance(m, GroupedKalman))
        places = np.concatenate([self.forms[:, 0], *chosen])
        groups = {len(m.rows) for m in self._filters() if m.is_by_series}
        if not 0 <= places.min() <= places.max() < self.used.size or groups - {
            self.head.counts.size
        }:
            raise ValueError("the forecaster's members do not fit its features and series")
        if self.used.size > features.INPUTS and not self.events.table.size:
            raise ValueError("the forecaster has inputs, but no table of events")
        self.slots = Slots(**self.sizes(), slots=0)
        self._refresh()

    def _filters(self) -> list[GroupedKalman]:
        return [member for member in self.ensemble.members() if isinstance(member, GroupedKalman)]

    def _refresh(self) -> None:
        for member in self.ensemble.members():
            member.allocate(**self.sizes())
            member.attach(self.head, self.ensemble.buffer, None)
        self.example = Example(**self.sizes())

    def grow(self, dimension: str, size: int) -> None:
        self.resize(dimension, size)
        for member in self._filters():
            if dimension == "series" and member.is_by_series:
                member.resize("groups", size)
        self._refresh()

    def take_inputs(self, are_categories: list[bool], are_used: Sequence[bool]) -> None:
        forms, width = features.buffer_inputs(are_categories), features.width_for(len(are_used))
        self.resize("features", width)
        self.resize("inputs", len(forms))
        self.events.resize("events", inputs.EFFECTS if are_used else 0)
        self.forms[:] = forms
        self.used[:] = np.r_[np.ones(features.INPUTS), np.repeat(are_used, inputs.WIDTH)]
        self.used[features.REGRESSED] = all(are_used[:MOST_REGRESSED])
        for member in self._filters():
            member.choose(features.linear_features(len(are_used), member.is_by_series))
        self.slots = Slots(**self.sizes(), slots=0)
        self._refresh()

    def learn(self, paths: Paths) -> None:
        numbers = paths.steps["path"][: paths.count]
        longest = np.diff(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))).max(initial=0)
        if longest > len(self.slots.origins):
            self.slots.resize("slots", int(longest))
        described = np.zeros(len(self.forms), INPUT)
        described["role"], done, self.predicted = self.forms[:, 2], 0, 0
        while done < paths.count:
            done = _learn(self, self.example, paths, done, min(paths.count, done + CHUNK // 5000))
            if self.ensemble.is_due:
                with uninterrupted():
                    self.ensemble.maintain(described, self.grow)

    def predict(self, paths: Paths) -> tuple[Floats, Floats]:
        """Each example's forecast, and its error's expected size."""
        out = np.empty((2, paths.count))
        _predict(self, Example(**self.sizes()), paths, out)
        return out[0], out[1]

    @virtual
    def ask(self, example: Example, paths: Paths, i: int) -> None:
        step, x, head = paths.steps[i], example.x, self.head
        for k in range(x.size):
            x[k] = paths.features[i, k] if self.used[k] else 0.0
        example.series, example.steps, example.unit = step.series, step.steps, step.unit
        factor = 1.0 if step.is_sparse else head.factor_of(step.series)
        example.spread = step.unit * step.spread * factor
        example.start = step.start
        example.gain = gain = 1 / (step.usual_spread * factor)
        self.ensemble.predict(head, example, False)
        linear = example.votes[-1, 0]
        for k in range(len(self.forms)):
            value, form = x[self.forms[k, 0]], self.forms[k, 1]
            if form != PLAIN:
                value = gain * (value - linear if form == RELATIVE else value)
            example.inputs[k] = value
        self.ensemble.predict(head, example, True)

    @inline
    def forecast(self, example: Example, step: Any, teaches: bool) -> tuple[float, float]:
        """And its error's expected size. With `teaches`, any event learns from its error."""
        forecast = max(example.start + example.unit * example.votes[-1, 0], step.floor)
        if step.event_input < 0 or not self.used[features.INPUTS + step.event_input * inputs.WIDTH]:
            return forecast, example.spread
        adjusted = self.events.adjusted(step, forecast, example.spread)
        if teaches:
            self.events.learn(step, forecast, example.spread)
        return adjusted


@kernel
def _learn(learner: PathLearner, example: Example, paths: Paths, first: int, last: int) -> int:
    """Returns the next example. It stops early when the ensemble needs Python."""
    head, ensemble, steps = learner.head, learner.ensemble, paths.steps
    for i in range(first, last):
        if i == learner.predicted:
            learner.begun = end = i
            while end < paths.count and steps[end].path == steps[i].path:
                learner.ask(example, paths, end)
                learner.slots.exchange(end - i, example, True)
                end += 1
            learner.predicted = end
        learner.slots.exchange(i - learner.begun, example, False)
        step = steps[i]
        if step.is_scored:
            forecast, spread = learner.forecast(example, step, True)
            head.score(step, forecast, spread)
        head.huber = SPARSE_HUBER if step.is_sparse else HUBER
        example.y, example.weight = step.y, 1.0
        example.target = clip((step.y - step.start) / step.unit, LARGEST_TARGET)
        ensemble.rescore(head, example)
        ensemble.learn(head, example)
        if ensemble.is_due:
            return i + 1
    return last


@kernel
def _predict(learner: PathLearner, example: Example, paths: Paths, out: Floats) -> None:
    for i in range(paths.count):
        learner.ask(example, paths, i)
        out[0, i], out[1, i] = learner.forecast(example, paths.steps[i], False)
