"""A per-weight rule on JAX, for linear models.

Everything here is pure, for one run, so `jit`, `vmap` and `scan` apply. Rules that differ only in
their settings' values have equal programs, so stack their `Run`s to `vmap` over settings.
"""

from typing import Any, NamedTuple

from nexting.compiler import jax as backend
from nexting.compiler.jax import Leaves, jax, jnp
from nexting.compiler.program import Program
from nexting.errors import InputError
from nexting.rules.contract import MatrixRule, Rule, learns_at_start
from nexting.rules.signals import DEFAULTS
from nexting.rules.tracing import trace


class Run(NamedTuple):
    """A pytree of one run's settings and state."""

    leaves: Leaves
    t: Any

    @property
    def w(self) -> Any:
        return self.leaves.field[0]


class Memory(NamedTuple):
    """What a value run keeps from its last step. All zeros means that no episode has begun."""

    x: Any
    discount: Any
    value: Any
    has_begun: Any


def init(
    rule: Rule, width: int, dtype: Any = float, supervised: bool = False, **options: Any
) -> tuple[Program, Run]:
    """The program, which is static and hashable, and a fresh run."""
    if isinstance(rule, MatrixRule) or not isinstance(rule, Rule):
        raise InputError(f"JAX runs the per-weight rules, and {type(rule).__name__} is not one.")
    precision = "float64" if jax.dtypes.canonicalize_dtype(dtype) == float else "float32"  # noqa: E721
    traced = trace(rule, width, supervised, precision, **options)
    leaves = Leaves(
        jnp.asarray(traced.constants, dtype),
        jnp.asarray(traced.vectors, dtype),
        tuple(jnp.full(width, value, dtype) for value in traced.fields.values()),
        tuple(jnp.asarray(value, dtype) for value in traced.shared.values()),
    )
    return traced.program, Run(leaves, jnp.zeros((), int))


def update(program: Program, run: Run, **given: Any) -> Run:
    """One update, given the inputs and signals that the rule reads."""
    given = DEFAULTS | {"t": run.t.astype(jnp.result_type(*jax.tree.leaves(run.w)))} | given
    return Run(backend.run(program, run.leaves, given), run.t + 1)


def link(output: Any, logistic: bool) -> tuple[Any, Any]:
    """The prediction, and the curvature of the loss there."""
    if not logistic:
        return output, 1.0
    p = 1 / (1 + jnp.exp(-output))
    return p, p * (1 - p)


def learn(program: Program, run: Run, x: Any, y: Any, logistic: bool = False) -> tuple[Run, Any]:
    """As `Linear.learn`: the next run, and the prediction from before learning."""
    prediction, curvature = link((run.w * x).sum(axis=0), logistic)
    return update(program, run, x=x, error=y - prediction, curvature=curvature), prediction


def step(
    program: Program, run: Run, memory: Memory, x: Any, reward: Any, discount: Any, ratio: Any = 1.0
) -> tuple[Run, Memory, Any]:
    """As `ValueFunction.step`: the next run and memory, and x's value from before learning."""
    values = (run.w * memory.x).sum(axis=0), (run.w * x).sum(axis=0)
    given = {"x": memory.x, "next_x": x, "ratio": ratio}
    run, memory = transition(program, run, memory, *values, reward, discount, **given)
    return run, memory._replace(x=x), memory.value


def transition(
    program: Program,
    run: Run,
    memory: Memory,
    value: Any,
    next_value: Any,
    reward: Any,
    discount: Any,
    **given: Any,
) -> tuple[Run, Memory]:
    """As `Traces.update`, for any approximator. The caller keeps the new state in `memory.x`."""
    has_begun = memory.has_begun
    reward, discount, value = reward * has_begun, discount * has_begun, value * has_begun
    leaves = update(
        program,
        run,
        error=reward + discount * next_value - value,
        previous_discount=memory.discount,
        discount=discount,
        reward=reward,
        value=value,
        next_value=next_value,
        old_value=memory.value,
        **given,
    ).leaves
    if not learns_at_start(program.reads):
        kept = jax.tree.map(lambda *both: jnp.where(has_begun, *both), leaves[2:], run.leaves[2:])
        leaves = Leaves(*leaves[:2], *kept)
    run = Run(leaves, run.t + has_begun.astype(run.t.dtype))
    return run, Memory(memory.x, discount, next_value, jnp.ones_like(has_begun))
