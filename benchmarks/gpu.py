"""Times IDBD sweeps on JAX's device, beside a plain vmap and scan there, and beside the CPU path.

Every way is first checked against the CPU path. Times include making the streams, and leave out
compiling.
"""

import argparse
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import nexting as nx
from benchmarks.harness import best
from nexting.experiments import jax_backend
from nexting.experiments.candidates import gather
from nexting.experiments.prediction import Prediction
from nexting.tasks import SignFlips

TASK, STEP_SIZE, POINTS = SignFlips(), 0.05, 10
TOLERANCES = {"float64": 1e-8, "float32": 1e-3}
PLAIN = "Plain `vmap` and `scan`"


def rules_for(thetas):
    return nx.grid(nx.IDBD, step_size=STEP_SIZE, meta_step_size=thetas)


def shipped(thetas, seeds, steps, **options):
    arguments = {"steps": steps, "seeds": seeds, "points": POINTS}
    return nx.sweep(TASK, rules_for(thetas), **arguments, **options).losses


def advanced_by(advance, precision, thetas, seeds, steps):
    """The JAX back end with another inner loop."""
    fixed = {"burn_in": 0, "points": POINTS, "watch": (), "loss": "squared", "backend": "jax"}
    protocol = Prediction(device=None, task=TASK, steps=steps, precision=precision, **fixed)
    candidates = gather(rules_for(thetas))
    return jax_backend.run(protocol, candidates, range(seeds), advance=advance)[0].sum(2) / steps


@jax.jit
@partial(jax.vmap, in_axes=(0, None, None))
@partial(jax.vmap, in_axes=(None, 0, 0))
def plain_losses(theta, X, y):
    def step(state, example):
        (w, beta, h, total), (x, target) = state, example
        error = target - (w * x).sum()
        beta += theta * error * x * h
        alpha = jnp.exp(beta)
        change = alpha * error * x
        h = h * jnp.maximum(1 - alpha * x * x, 0) + change
        return (w + change, beta, h, total + error**2), None

    zeros = jnp.zeros_like(X[0])
    start = zeros, zeros + jnp.log(STEP_SIZE), zeros, zeros[0]
    return jax.lax.scan(step, start, (X, y))[0][-1] / len(y)


def plain(precision, thetas, seeds, steps):
    X, y = map(np.stack, zip(*(TASK.sample(steps, seed) for seed in range(seeds)), strict=True))
    with jax.enable_x64(precision == "float64"):
        return np.asarray(plain_losses(thetas, X, y))


def ways(precision):
    """Each gives the losses, settings × seeds, from the meta step sizes, seeds and steps."""
    loops = {f"Unrolled {n} times": partial(jax_backend.scan, unroll=n) for n in (4, 16)}
    return {
        PLAIN: partial(plain, precision),
        "`--backend numba`, float64": shipped,
        "`--backend jax`": partial(shipped, backend="jax", precision=precision),
    } | {name: partial(advanced_by, loop, precision) for name, loop in loops.items()}


def agreement(every, precision):
    print("\n| Way | Largest relative difference from the CPU path |\n|---|--:|")
    size = np.geomspace(1e-4, 5e-3, 40), 3, 500
    expected = shipped(*size)
    for name, way in every.items():
        difference = abs(way(*size) / expected - 1).max()
        print(f"| {name} | {difference:.1e} |", flush=True)
        if not difference < TOLERANCES[precision]:
            raise SystemExit(f"{name} disagrees with the CPU path.")


def timings(every, runs, seeds, steps):
    thetas = np.geomspace(1e-4, 5e-3, max(1, runs // seeds))
    print(f"\n| {thetas.size * seeds:,} runs of {steps:,} steps | Seconds | Plain over this |")
    print("|---|--:|--:|")
    seconds = {}
    for name, way in every.items():
        seconds[name] = best(partial(way, thetas, seeds, steps), repeats=2)
        print(
            f"| {name} | {seconds[name]:.3g} | {seconds[PLAIN] / seconds[name]:.2f}× |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--precision", choices=TOLERANCES, default="float32")
    options = parser.parse_args()
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, in {options.precision}")
    every = ways(options.precision)
    agreement(every, options.precision)
    for runs in options.runs:
        timings(every, runs, options.seeds, options.steps)


if __name__ == "__main__":
    main()
