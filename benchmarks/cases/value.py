"""`ValueFunction`, `Horde` and `Anticipator`."""

import numpy as np

from benchmarks.cases.supervised import active_sets, as_csr, each, examples, scanned
from benchmarks.harness import Comparison, Side, best

WIDE = 65_536


def transitions(width):
    """Dense rows, or at the widest the indices of 32 active features; and rewards."""
    if width == WIDE:
        return active_sets(3000, 32, WIDE), examples(1, 3000)[1]
    return examples(width, 3000)


def each_step(step, inputs, rewards):
    pairs = list(zip(inputs, rewards.tolist(), strict=True))

    def run():
        for x, reward in pairs:
            step(x, reward, 0.9)

    return best(run, len(pairs))


def ours_swift(width):
    import nexting as nx

    X, rewards = transitions(width)
    value = nx.ValueFunction(nx.SwiftTD(trace_decay=0.9), width)
    return each_step(value.step, map(nx.Sparse, X) if width == WIDE else X, rewards)


def authors_swift(width):
    """Given lists, which it takes faster than arrays."""
    import swifttd

    X, rewards = transitions(width)
    kind = swifttd.SwiftTDBinaryFeatures if width == WIDE else swifttd.SwiftTDNonSparse
    return each(
        kind(width, 0.9, 0.01, 0.9, 1e-5, 0.1, 0.999, 0.001, 1e-10).step, X.tolist(), rewards
    )


def ours_tiles():
    import nexting as nx

    X, rewards = as_csr(active_sets(50_000, 32, WIDE), WIDE), examples(1, 50_000)[1]
    value = nx.ValueFunction(nx.TD(0.003), WIDE)
    return best(lambda: value.step_many(X, rewards, 0.9), len(rewards))


def scan_tiles():
    import jax.numpy as jnp

    def step(w, transition):
        x, reward, next_x = transition
        next_value = w[next_x].sum()
        return w.at[x].add(0.003 * (reward + 0.9 * next_value - w[x].sum())), next_value

    X = active_sets(50_001, 32, WIDE)
    return scanned(step, jnp.zeros(WIDE), X[:-1], examples(1, 50_000)[1], X[1:])


def ours_rule(name, width):
    import nexting as nx

    X, rewards = examples(width, 10_000)
    rule = nx.rules.rule_class(name)
    value = nx.ValueFunction(rule(trace_decay=0.8) if hasattr(rule, "traces") else rule(), width)
    discounts = 0.9 * (np.arange(len(X)) % 100 > 0)
    return best(lambda: value.step_many(X, rewards, discounts), len(X))


def alberta_td(name, width):
    import alberta_framework as alberta

    learner = alberta.TDLinearLearner(getattr(alberta, name)(trace_decay=0.8))

    def step(state, transition):
        result = learner.update(state, *transition, 0.9)
        return result.state, result.prediction

    X, rewards = examples(width, 10_001)
    return scanned(step, learner.init(width), X[:-1], rewards[1:], X[1:])


def ours_tdrc(width):
    import nexting as nx

    X, rewards = as_csr(active_sets(20_000, 32, width), width), examples(1, 20_000)[1]
    value = nx.ValueFunction(nx.TDRC(0.003), width)
    return best(lambda: value.step_many(X, rewards, 0.9), len(rewards))


def ours_horde():
    """The worst case: each step's tiles are unrelated to the last's, so every trace is live."""
    import nexting as nx

    horde = nx.Horde(nx.TD(0.1 / 450, trace_decay=0.9), 6000, predictions=2000)
    discounts = np.resize([0, 0.8, 0.95, 0.9875], 2000)
    tiles = np.random.default_rng(0).random((100, 6000)).argsort(axis=1)[:, :450]
    rows = list(zip(map(nx.Sparse, tiles), examples(2000, 100)[0], strict=True))
    return best(lambda: [horde.step(x, signals, discounts) for x, signals in rows], 100, repeats=2)


def robots_step():
    return 0.1


def ours_anticipator(width):
    import nexting as nx

    X = examples(width, 100_000 // width)[0].cumsum(axis=0)
    model = nx.Anticipator([5, 20, 80])
    return best(lambda: model.learn_many(X), 3 * X.size, repeats=3)


def beside_authors(work, width, target):
    peer = Side(authors_swift, (width,), "swifttd", "its authors' C++")
    return Comparison(f"SwiftTD `step`, {work}", Side(ours_swift, (width,)), peer, target)


def beside_alberta(name, theirs="TDIDBD", width=137):
    peer = Side(alberta_td, (theirs, width), "alberta", f"alberta-framework {theirs}")
    return Comparison(
        f"{name} `step_many`, {width} features", Side(ours_rule, (name, width)), peer, 1
    )


COMPARISONS = [
    beside_authors("20 features", 20, 1.5),
    beside_authors("1,000 features", 1000, 8),
    beside_authors("32 active of 65,536", WIDE, 3),
    Comparison(
        "TD(0) `step_many`, 32 active of 65,536",
        Side(ours_tiles),
        Side(scan_tiles, (), "alberta", "plain JAX `scan`"),
        1,
    ),
    *map(beside_alberta, ["TD", "TrueOnlineTD", "TIDBD", "ObGD", "NStepTD", "MonteCarlo"]),
    *map(beside_alberta, ["TDC", "TDRC", "EmphaticTD", "DifferentialTD"]),
    beside_alberta("AutoTIDBD", "AutoTDIDBD"),
    beside_alberta("SwiftTD", "AutoTDIDBD"),
    Comparison("LSTD `step_many`, 137 features", Side(ours_rule, ("LSTD", 137))),
    *(
        Comparison(f"TDRC `step_many`, 32 active of {width:,}", Side(ours_tdrc, (width,)))
        for width in (2**12, 2**16, 2**20, 2**24)
    ),
    Comparison(
        "`Horde.step`, 2,000 predictions, 450 active of 6,000",
        Side(ours_horde),
        Side(robots_step, name="the nexting robot's time step"),
        10,
    ),
    *(
        Comparison(f"`Anticipator`, each prediction, signals: {n:,}", Side(ours_anticipator, (n,)))
        for n in (1, 60, 600)
    ),
]
