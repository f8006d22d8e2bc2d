"""What the ready-made models share: examples in any form, and labels at any time."""

from collections.abc import Hashable
from typing import Any

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.models import findings, recipe
from nexting.models.base import BaseModel, Prediction, weights_of
from nexting.models.encoding.columns import Name
from nexting.models.encoding.frames import read_row, read_table
from nexting.models.events import KEEP, LABEL, OBSERVE, PREDICT, RECALL, UNLEARNED, Batch
from nexting.models.example import Example
from nexting.models.heads.intervals import NO_INTERVAL
from nexting.models.members.member import Member
from nexting.models.shapes import Finding
from nexting.models.waiting import (
    ASK,
    AT_HORIZON,
    LEARN,
    Labels,
    each_row,
)


class Model(BaseModel[Prediction]):
    """A stream of rows in, a prediction for each out. Threads may share one."""

    # One example at a time.

    def predict(self, x: Any) -> Prediction:
        """The prediction for a dict, or a 1-D array. It changes nothing."""
        with self.lock.mutex:
            if (shortcut := self._shortcut) is not None and shortcut.fill(x):
                return self._one(shortcut.run(ASK))
            return self._one(self._ask(x, read_row)[1].out)

    def learn(self, x: Any, y: Any, weight: float = 1.0) -> Prediction:
        """Learn from one example, and return what `predict(x)` gave just before.

        A missing `y` is predicted and not learned from. With a horizon, `y` is this row's target,
        and the result is the forecast for `horizon` steps on, made knowing it.
        """
        lock = self.lock
        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
            label = self._label(y)
            if weight != 1.0 or type(weight) is not float:
                weight = float(weights_of([weight], 1)[0])
            if (shortcut := self._shortcut) is None or not shortcut.fill(x):
                return self._one(self._learn(x, read_row, label, [weight], NO_INTERVAL))
            if self.horizon:
                shortcut.run(AT_HORIZON[0], 0, label, weight)
                return self._one(shortcut.run(AT_HORIZON[1]))
            return self._one(shortcut.run(LEARN, 0, label, weight))

    def observe(self, key: Hashable, x: Any) -> Prediction:
        """Predict, and keep the example under `key` until `resolve` brings its label."""
        lock = self.lock
        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
            keys, shortcut = self._keys([key]), self._shortcut
            has_room = self.waiting.free or self.waiting.needed < len(self.predictor.slots.origins)
            if shortcut is not None and has_room and shortcut.fill(x):
                return self._one(shortcut.run(PREDICT | KEEP | OBSERVE, self.waiting.admit(key)))
            return self._one(self._observe(x, read_row, keys, None, False).out)

    def resolve(self, key: Hashable, y: Any, weight: float = 1.0) -> None:
        """Learn from the example as it stood when observed. A missing `y` only forgets it."""
        self._resolve(key, y, weight, RECALL | LABEL)

    def explain(self, x: Any) -> dict[Name, float]:
        """What each column adds to the prediction for x, the largest in size first.

        It is in the target's units for a number, and otherwise in log odds: of a 1, or of the
        likeliest class. The rest of the prediction is the usual target, and the target's own past.
        """
        with self.lock.mutex:
            table, batch = self._ask(x, read_row, explain=True)
            parts = self._by_name(table, batch.parts)[0] * self.predictor.example.unit
        names = dict.fromkeys(column.name for column in table.columns)
        return dict(sorted(zip(names, parts.tolist(), strict=True), key=lambda each: -abs(each[1])))

    # Many at once.

    def predict_many(self, X: Any) -> Any:
        """What `predict` gives for each row, as if it were the next."""
        with self.lock.reading():
            example = Example(**self.predictor.sizes())
            return self._many(self._ask(X, read_table, example=example)[1].out)

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> Any:
        """`learn` from each row of a dataframe, a 2-D array or a list of dicts, in order."""
        with self.lock.writing():
            return self._many(self._learn(X, read_table, y, weights, NO_INTERVAL))

    def observe_many(
        self, X: Any, keys: Any, labels: Labels | None = None, explain: bool = False
    ) -> Any:
        """`observe` each row, and `resolve` the labels in between. Unknown keys are only counted.

        With `explain`, also returns what each column of X added to each prediction: in log odds
        for a classifier, and in the target's usual steps for a regressor.
        """
        with self.lock.writing():
            batch = self._observe(X, read_table, self._keys(keys), labels, explain)
            return (self._many(batch.out), batch.parts) if explain else self._many(batch.out)

    def run_table(self, X: Any, y: Any, blend: Floats, learns: bool = True) -> Batch:
        """For the commands: `learn_many`, or with no `y` `predict_many`, and the whole batch.

        Unless it `learns`, targets only enter the history of their series.
        """
        with self.lock.writing():
            if y is None:
                return self._ask(X, read_table, blend)[1]
            reader = self.reader.draft()
            table = read_table(X, self.array_names, reader)
            actions = AT_HORIZON if self.horizon else [LEARN]
            actions = [action | (0 if learns else UNLEARNED) for action in actions]
            plan = each_row(actions, self._labels(y, len(table.values)))
            return self._run(table, reader, lambda: plan, 1, blend, False, False)

    # What it has learned.

    def relevance(self) -> dict[Name, float]:
        """The share of the error that each column currently removes, largest first."""
        with self.lock.reading():
            return findings.relevance(self.predictor)

    def findings(self) -> list[Finding]:
        """The strongest curves and interactions in recent rows: `kind`, `columns`, `strength`."""
        with self.lock.reading():
            return findings.shapes(self.predictor)

    def describe(self) -> dict[str, Any]:
        """Counts, and what the model has inferred, in plain types."""
        with self.lock.reading():
            described, waiting = findings.describe(self.predictor), self.waiting
            if self.series.names:
                described["series"] = len(self.series)
            if waiting.needed > 1 or waiting.unknown:
                described["waiting"], described["dropped_keys"] = (
                    len(waiting.slots),
                    waiting.dropped,
                )
                described["unknown_keys"] = waiting.unknown
            return described

    def add_member(self, member: Member, stage: str = "last") -> None:
        """Let a member of your own join, with no vote until it earns one."""
        with self.lock.writing():
            if not isinstance(member, Member) or stage not in recipe.STAGES:
                raise InputError(
                    f"Give a Member, and one of the stages {', '.join(recipe.STAGES)}."
                )
            if any(member.name == other.name for other in self.predictor.ensemble.members()):
                raise InputError(f"A member is already named {member.name!r}. Set another name.")
            self.predictor.add(member, stage)
