"""The JAX back end: it runs the same recorded program on whole arrays.

Everything here is pure, for one run, so `jit`, `vmap` and `scan` apply. Rules that differ only in
their settings' values have equal programs, so stack their `Run`s to `vmap` over settings.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from nexting.compiler.contract import MatrixRule, Rule
from nexting.compiler.program import Program, initial_state, trace
from nexting.errors import InputError, require

if TYPE_CHECKING:
    import jax.numpy as jnp
else:
    jnp = require("jax.numpy", "jax")


class Run(NamedTuple):
    """A pytree of one run's settings and state."""

    constants: Any
    vectors: Any
    fields: tuple[Any, ...]  # an array for each field of the rule's state; the first is w
    t: Any


class Memory(NamedTuple):
    """What a value run keeps from its last step. All zeros means that no episode has begun."""

    x: Any
    discount: Any
    value: Any
    has_begun: Any


def init(rule: Rule, width: int, dtype: Any = float) -> tuple[Program, Run]:
    """The program, which is static and hashable, and a fresh run."""
    if isinstance(rule, MatrixRule) or not isinstance(rule, Rule):
        raise InputError(f"JAX runs the per-weight rules, and {type(rule).__name__} is not one.")
    fields = tuple(jnp.asarray(field, dtype) for field in initial_state(rule, width))
    program, constants, vectors = trace(rule, width)
    settings = jnp.asarray(constants, dtype), jnp.asarray(vectors, dtype)
    return program, Run(*settings, fields, jnp.zeros((), int))


def update(program: Program, run: Run, **given: Any) -> Run:
    """One update, given the inputs and signals that the rule reads. It does not count itself."""
    given = {
        "curvature": 1.0,
        "previous_discount": 0.0,
        "t": run.t.astype(run.constants.dtype),
    } | given
    tables = {"field": run.fields, "constant": run.constants, "vector": run.vectors}
    values: list[Any] = []
    for op, args, source in program.nodes:
        if op in ("input", "signal"):
            values.append(given[str(source)])
        elif op in tables:
            values.append(tables[op][source])
        elif op == "sum":
            values.append(jnp.where(values[program.active], values[args[0]], 0).sum(axis=0))
        else:
            values.append(getattr(jnp, op)(*(values[arg] for arg in args)))
    return run._replace(fields=tuple(values[k] for k in program.results))


def learn(program: Program, run: Run, x: Any, y: Any, logistic: bool = False) -> tuple[Run, Any]:
    """As `Linear.learn`: the next run, and the prediction from before learning."""
    prediction = (run.fields[0] * x).sum(axis=0)
    curvature: Any = 1.0
    if logistic:
        prediction = 1 / (1 + jnp.exp(-prediction))
        curvature = prediction * (1 - prediction)
    run = update(program, run, x=x, error=y - prediction, curvature=curvature)
    return run._replace(t=run.t + 1), prediction


def step(
    program: Program, run: Run, memory: Memory, x: Any, reward: Any, discount: Any
) -> tuple[Run, Memory, Any]:
    """As `ValueFunction.step`: the next run and memory, and x's value from before learning."""
    w, reward, discount = run.fields[0], reward * memory.has_begun, discount * memory.has_begun
    value, next_value = (w * memory.x).sum(axis=0), (w * x).sum(axis=0)
    run = update(
        program,
        run,
        x=memory.x,
        next_x=x,
        error=reward + discount * next_value - value,
        previous_discount=memory.discount,
        discount=discount,
        reward=reward,
        value=value,
        next_value=next_value,
        old_value=memory.value,
    )
    run = run._replace(t=run.t + memory.has_begun.astype(run.t.dtype))
    return run, Memory(x, discount, next_value, jnp.ones_like(memory.has_begun)), next_value
