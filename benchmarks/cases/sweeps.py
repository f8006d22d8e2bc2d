"""Sweeps of IDBD on Sutton's task, data generation included. Times are for one step of a run."""

import tracemalloc

import numpy as np

from benchmarks.harness import Comparison, Side, best

STEPS, STEP_SIZE = 30_000, 0.05


def meta_step_sizes(settings):
    return np.geomspace(1e-4, 5e-3, settings).tolist()


def sweep_of(settings, seeds, steps, workers=None):
    import nexting as nx
    from nexting.tasks import SignFlips

    rules = nx.grid(nx.IDBD, step_size=STEP_SIZE, meta_step_size=meta_step_sizes(settings))
    return lambda: nx.sweep(SignFlips(), rules, steps=steps, seeds=seeds, workers=workers)


def ours(settings, seeds, steps=STEPS, workers=None):
    return best(sweep_of(settings, seeds, steps, workers), settings * seeds * steps)


def peak_megabytes(settings, seeds, steps):
    """What Python and NumPy allocate. The compiled loops allocate nothing."""
    sweep_of(settings, 1, 10)()
    tracemalloc.start()
    sweep_of(settings, seeds, steps)()
    return tracemalloc.get_traced_memory()[1] / 1e6


def alberta(settings, seeds, steps=STEPS):
    """Its batched loop takes one setting, so each has its own, compiled beforehand."""
    import alberta_framework as peer
    import jax

    def batched(theta):
        learner, stream = (
            peer.LinearLearner(peer.IDBD(STEP_SIZE, theta)),
            peer.SuttonExperiment1Stream(),
        )
        run = peer.run_learning_loop_batched
        return jax.jit(lambda keys: run(learner, stream, steps, keys).metrics[..., 0].mean(axis=1))

    loops = [batched(theta) for theta in meta_step_sizes(settings)]
    keys = jax.random.split(jax.random.key(0), seeds)

    def run_all():
        jax.block_until_ready([loop(keys) for loop in loops])

    return best(run_all, settings * seeds * steps, repeats=2)


def plain_idbd():
    """Hand-written `vmap` and `scan`: losses by seed and setting, from θ and each X and y."""
    import jax
    import jax.numpy as jnp

    def run(theta, X, y):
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

    return jax.jit(jax.vmap(jax.vmap(run, (0, None, None)), (None, 0, 0)))  # the quicker order


def samples(task, seeds, steps):
    return map(np.stack, zip(*(task.sample(steps, seed) for seed in range(seeds)), strict=True))


def plain(settings, seeds, steps=STEPS):
    """In float32, and given its data."""
    import jax.numpy as jnp

    from nexting.tasks import SignFlips

    given = meta_step_sizes(settings), *samples(SignFlips(), seeds, steps)
    losses, arrays = plain_idbd(), [*map(jnp.asarray, given)]
    return best(lambda: losses(*arrays).block_until_ready(), settings * seeds * steps, repeats=3)


def size(settings, seeds, steps=STEPS):
    return f"{settings:,} × {seeds:,} (settings × seeds), {steps:,} steps"


def beside_alberta(*args, target):
    peer = Side(alberta, args, "alberta", "alberta-framework")
    return Comparison(f"Sweep of {size(*args)}", Side(ours, args), peer, target)


def beside_plain(*args, target):
    peer = Side(plain, args, name="plain JAX `vmap` and `scan`")
    return Comparison(f"Sweep of {size(*args)}", Side(ours, args), peer, target)


def two_cores(*args):
    one, two = (Side(ours, (*args, workers), name="One core") for workers in (1, 2))
    return Comparison(f"Two cores, {size(*args)}", two, one, 1.8)


SCALES = (8, 16, STEPS), (8, 160, STEPS), (80, 16, STEPS), (8, 16, 10 * STEPS)
COMPARISONS = [
    beside_alberta(8, 16, target=10),
    beside_alberta(1, 128, target=3),
    beside_alberta(1, 1000, 1000, target=4),
    beside_plain(64, 8, target=4),
    two_cores(8, 16, STEPS),
    two_cores(8, 16, 10 * STEPS),
    two_cores(1, 128, STEPS),
    *(Comparison(f"Scaling, {size(*args)}", Side(ours, args)) for args in SCALES),
    *(
        Comparison(f"Memory, {size(*args)}", Side(peak_megabytes, args), unit="MB")
        for args in SCALES
    ),
]
