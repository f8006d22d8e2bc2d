"""`Linear.learn` and `ValueFunction.step` on JAX, for any approximator and many runs at once."""

from typing import Any, NamedTuple

from nexting.approximators.jax import Function, Own, renew
from nexting.compiler.arithmetic import GROUPS
from nexting.compiler.jax import jnp
from nexting.compiler.program import Program
from nexting.rules import jax as engine


class Kind(NamedTuple):
    """What is static, and so what one compiled loop serves."""

    program: Program
    f: Function
    logistic: bool
    architecture: Any = None  # only for a rule that sums over units or layers

    @property
    def groups(self) -> dict[str, Any]:
        found = self.architecture.groups() if self.architecture else ()
        return dict(zip(GROUPS, found, strict=False))


class Runs(NamedTuple):
    """A pytree, whose arrays' last axes are seeds × settings."""

    run: engine.Run
    fresh: tuple[Any, ...]  # if units are renewed: a new weight's fields, apart from w
    own: Own
    state: Any  # the approximator's, from which the next input leads on
    memory: engine.Memory | None


def learn(kind: Kind, runs: Runs, x: Any, y: Any) -> tuple[Runs, Any]:
    """The runs after one example, and their predictions from before."""
    f, run, own = kind.f, runs.run, runs.own
    state = f.advance(run.w, own, x, runs.state)
    before, _ = engine.link(f.forward(run.w, own, state)[0], kind.logistic)
    output, units = f.forward(run.w, own, state, run.t)  # XLA merges the two, without dropout
    prediction, curvature = engine.link(output, kind.logistic)
    given = {"x": f.gradient(run.w, own, state, units), "error": y - prediction}
    learned = engine.update(kind.program, run, curvature=curvature, **given, **kind.groups)
    return _renewed(f, runs._replace(run=learned, state=state), units, run.t, True), before


def step(
    kind: Kind, runs: Runs, x: Any, reward: Any, discount: Any, ratio: Any = 1.0
) -> tuple[Runs, Any]:
    """The runs after x has arrived, and its values from before."""
    f, run, own, memory = kind.f, runs.run, runs.own, runs.memory
    assert memory is not None
    state = f.advance(run.w, own, x, runs.state)
    next_value, next_units = f.forward(run.w, own, state)
    value, units = f.forward(run.w, own, memory.x, run.t)
    given = kind.groups | {
        "x": f.gradient(run.w, own, memory.x, units),
        "next_x": f.gradient(run.w, own, state, next_units),
        "ratio": ratio,
    }
    signals = value, next_value, reward, discount
    learned, kept = engine.transition(kind.program, run, memory, *signals, **given)
    runs = runs._replace(run=learned, state=state, memory=kept._replace(x=state))
    return _renewed(f, runs, units, run.t, memory.has_begun > 0), next_value


def blank_memory(state: Any, w: Any) -> engine.Memory:
    """Before the first step."""
    shapes = (w.shape[1], 1), w.shape[1:], ()
    return engine.Memory(jnp.zeros_like(state), *(jnp.zeros(shape, w.dtype) for shape in shapes))


def _renewed(f: Function, runs: Runs, units: Any, t: Any, counts: Any) -> Runs:
    leaves = runs.run.leaves
    fields, own, state = renew(f, leaves.field, runs.fresh, runs.own, runs.state, units, t, counts)
    run = runs.run._replace(leaves=leaves._replace(field=fields))
    return runs._replace(run=run, own=own, state=state)
