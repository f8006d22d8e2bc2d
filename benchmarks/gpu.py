"""Times linear and network sweeps on JAX's device, beside a plain vmap and scan and the CPU path.

Every way is first checked against the CPU path. Times include making the streams, and leave out
compiling. The streams are also timed alone: the device waits for them if that takes nearly as long.
"""

import argparse
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

import nexting as nx
from benchmarks.cases.sweeps import STEP_SIZE, plain_idbd, samples
from benchmarks.harness import best
from nexting.experiments import batches, jax_backend
from nexting.experiments.candidates import gather
from nexting.experiments.lessons import Encoding
from nexting.experiments.prediction import Prediction
from nexting.tasks import SignFlips

TASK, POINTS = SignFlips(), 10
NETWORK = nx.MLP(TASK.width, (32, 32), layer_norm=False, activation="tanh")
TOLERANCES = {"float64": 1e-8, "float32": 1e-3}
PLAIN, JAX = "Plain `vmap` and `scan`", "`--backend jax`"


class Work(NamedTuple):
    rule: Callable[[float], Any]  # given the setting that is swept
    features: Any
    plain: Callable[..., Any]  # losses by seed and setting, from the settings, X and y
    fewer: int  # than the runs that were asked for


@jax.jit
@partial(jax.vmap, in_axes=(None, 0, 0, 0))
@partial(jax.vmap, in_axes=(0, None, None, None))
def plain_descent(alpha, layers, X, y):
    def loss(layers, x, target):
        for W, b in layers[:-1]:
            x = jax.numpy.tanh(W @ x + b)
        return (target - (layers[-1][0] @ x + layers[-1][1])[0]) ** 2

    def step(layers, example):
        value, slopes = jax.value_and_grad(loss)(layers, *example)
        return jax.tree.map(lambda w, g: w - alpha / 2 * g, layers, slopes), value

    return jax.lax.scan(step, layers, (X, y))[1].mean()


def plain_network(alphas, X, y):
    (candidate,) = gather(nx.LMS(), NETWORK)
    first = [NETWORK.layers(candidate.features_for(k).initial_weights()) for k in range(len(X))]
    return plain_descent(alphas, jax.tree.map(lambda *each: np.stack(each), *first), X, y)


WORKS = {
    "IDBD": Work(partial(nx.IDBD, STEP_SIZE), None, plain_idbd(), 1),
    "a 32×32 network": Work(nx.LMS, NETWORK, plain_network, 10),
}


def shipped(work, settings, seeds, steps, **options):
    arguments = {"features": work.features, "steps": steps, "seeds": seeds, "points": POINTS}
    return nx.sweep(TASK, map(work.rule, settings), **arguments, **options).losses


@cache
def protocol(precision, steps):
    fixed = {"burn_in": 0, "points": POINTS, "watch": (), "loss": "squared", "backend": "jax"}
    return Prediction(device=None, task=TASK, steps=steps, precision=precision, **fixed)


def unrolled(unroll, precision, work, settings, seeds, steps):
    candidates = gather(map(work.rule, settings), work.features)
    sums = jax_backend.run(protocol(precision, steps), candidates, range(seeds), None, unroll)[0]
    return sums.sum(axis=2) / steps


def plain(precision, work, settings, seeds, steps):
    with jax.enable_x64(precision == "float64"):
        return np.asarray(work.plain(settings, *samples(TASK, seeds, steps))).T


def streams_alone(precision, seeds, steps):
    widths = {Encoding(None, None): TASK.width}
    deque(batches.pieces(protocol(precision, steps), widths, range(seeds), precision), 0)


def ways(precision, unrolls=()):
    """Each gives the losses, settings × seeds, from a `Work`, its settings, seeds and steps."""
    return {
        PLAIN: partial(plain, precision),
        "`--backend numba`, float64": shipped,
        JAX: partial(shipped, backend="jax", precision=precision),
    } | {f"Unrolled {n} times": partial(unrolled, n, precision) for n in unrolls}


def swept(count):
    return np.geomspace(1e-4, 5e-3, count)


def agreement(every, name, precision):
    print(f"\n| {name} | Largest relative difference from the CPU path |\n|---|--:|")
    size = WORKS[name], swept(8), 3, 200
    expected = shipped(*size)
    for label, way in every.items():
        difference = abs(way(*size) / expected - 1).max()
        print(f"| {label} | {difference:.1e} |", flush=True)
        if not difference < TOLERANCES[precision]:
            raise SystemExit(f"{label} disagrees with the CPU path.")


def timings(every, name, precision, runs, seeds, steps):
    settings, seconds = swept(max(1, runs // WORKS[name].fewer // seeds)), {}
    size = f"{settings.size:,} × {seeds:,} (settings × seeds), {steps:,} steps"
    print(f"\n| {name}, {size} | Seconds | Plain over this |\n|---|--:|--:|")
    for label, way in every.items():
        seconds[label] = taken = best(partial(way, WORKS[name], settings, seeds, steps), repeats=2)
        print(f"| {label} | {taken:.3g} | {seconds[PLAIN] / taken:.2f}× |", flush=True)
    taken = best(partial(streams_alone, precision, seeds, steps))
    print(f"| The streams alone: {taken / seconds[JAX]:.1%} of {JAX} | {taken:.3g} | |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    runs = "numbers of linear runs; networks have a tenth as many"
    parser.add_argument("--runs", type=int, nargs="+", default=[10_000, 100_000], help=runs)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--precision", choices=TOLERANCES, default="float32")
    parser.add_argument("--unroll", type=int, nargs="+", default=[], help="other amounts to try")
    options = parser.parse_args()
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, in {options.precision}")
    every = ways(options.precision, options.unroll)
    for name in WORKS:
        agreement(every, name, options.precision)
        for runs in options.runs:
            timings(every, name, options.precision, runs, options.seeds, options.steps)


if __name__ == "__main__":
    main()
