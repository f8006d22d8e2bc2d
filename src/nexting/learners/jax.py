"""`Linear.learn` and `ValueFunction.step` for a network on JAX. `rules.jax` has the linear ones."""

from typing import Any, NamedTuple

from nexting.approximators.jax import Function, Own, renew
from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.program import Program
from nexting.rules import jax as engine


class State(NamedTuple):
    """A pytree of one run."""

    run: engine.Run
    memory: engine.Memory | None  # in value prediction
    own: Own
    latest: Any  # the network's state, from which the next input leads on


class Network(NamedTuple):
    """What is static. A step gives the next state, and the prediction from before learning.

    `fresh` is what `renew` takes.
    """

    program: Program
    f: Function
    logistic: bool
    architecture: Any = None  # only for a rule that sums over units or layers

    def learn(self, s: State, fresh: Any, x: Any, y: Any) -> tuple[State, Any]:
        f, w = self.f, s.run.w
        latest = f.advance(w, x, s.latest)
        before, _ = engine.link(f.forward(w, s.own, latest)[0], self.logistic)
        output, units = f.forward(w, s.own, latest, s.run.t)  # without dropout, XLA merges the two
        prediction, curvature = engine.link(output, self.logistic)
        given = {"x": f.gradient(w, latest, units), "error": y - prediction, "curvature": curvature}
        run = engine.update(self.program, s.run, **given, **self._groups())
        return self._renewed(
            s._replace(run=run, latest=latest), fresh, units, s.run.t, True
        ), before

    def step(
        self, s: State, fresh: Any, x: Any, reward: Any, discount: Any, ratio: Any = 1.0
    ) -> tuple[State, Any]:
        f, w, last = self.f, s.run.w, s.memory
        assert last is not None
        latest = f.advance(w, x, s.latest)
        next_value, next_units = f.forward(w, s.own, latest)
        value, units = f.forward(w, s.own, last.x, s.run.t)
        given = {"x": f.gradient(w, last.x, units), "next_x": f.gradient(w, latest, next_units)}
        given |= self._groups() | {"ratio": ratio}
        signals = value, next_value, reward, discount
        run, memory = engine.transition(self.program, s.run, last, *signals, **given)
        new = State(run, memory._replace(x=latest), s.own, latest)
        return self._renewed(new, fresh, units, s.run.t, last.has_begun > 0), next_value

    def _groups(self) -> dict[str, Any]:
        found = self.architecture.groups() if self.architecture else ()
        return dict(zip(GROUPS, found, strict=False))

    def _renewed(self, s: State, fresh: Any, units: Any, t: Any, counts: Any) -> State:
        leaves = s.run.leaves
        fields, own, latest = renew(self.f, leaves.field, fresh, s.own, s.latest, units, t, counts)
        return State(s.run._replace(leaves=leaves._replace(field=fields)), s.memory, own, latest)
