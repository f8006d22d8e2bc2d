"""Networks, continual backprop and trace units."""

import numpy as np

from benchmarks.cases.supervised import alberta_step, each, examples, scanned
from benchmarks.harness import Comparison, Side, best

INPUTS = 20


def data(heads):
    X, y = examples(INPUTS, 2000)
    return X, y if heads == 1 else np.outer(y, np.linspace(-1, 1, heads))


def ours(interface, units, heads=1, precision="float64"):
    import nexting as nx

    X, y = data(heads)
    network = nx.MLP(INPUTS, (units, units), sparsity=0.9, outputs=heads, precision=precision)
    if interface == "horde":
        horde = nx.Horde(nx.ObGD(trace_decay=0), network)
        return best(lambda: horde.step_many(X, y, 0.9), len(y))
    model = nx.Linear(nx.ObGD(), network)
    if interface == "step":
        return each(model.learn, X, y)
    return best(lambda: model.learn_many(X, y), len(y))


def alberta(interface, units, heads=1):
    import alberta_framework as peer
    import jax

    (X, y), key, hidden = data(heads), jax.random.key(0), (units, units)
    if interface == "horde":
        kind = peer.DemonType.PREDICTION
        demons = [
            peer.GVFSpec(name=str(k), demon_type=kind, gamma=0.9, lamda=0.0, cumulant_index=k)
            for k in range(heads)
        ]
        learner = peer.HordeLearner(
            peer.create_horde_spec(demons), hidden, bounder=peer.ObGDBounding()
        )
        return scanned(many_heads_step(learner), learner.init(INPUTS, key), X[:-1], y[1:], X[1:])
    if heads > 1:
        learner = peer.MultiHeadMLPLearner(heads, hidden, bounder=peer.ObGDBounding())
        return scanned(many_heads_step(learner), learner.init(INPUTS, key), X, y)
    learner = peer.MLPLearner(hidden, bounder=peer.ObGDBounding())
    state, step = learner.init(INPUTS, key), alberta_step(learner)
    if interface == "array":
        return scanned(step, state, X, y)
    compiled = jax.jit(step)

    def learn(x, target):
        nonlocal state
        state, prediction = compiled(state, (x, target))
        prediction.block_until_ready()

    return each(learn, X.astype(np.float32), y)


def many_heads_step(learner):
    def step(state, example):
        result = learner.update(state, *example)
        return result.state, result.predictions

    return step


def bits(rows):
    X = np.random.default_rng(0).integers(2, size=(rows, INPUTS)).astype(float)
    return X, abs(X[:, 0] - X[:, 1])


def ours_continual_backprop():
    import nexting as nx

    X, y = bits(100_000)
    network = nx.MLP(INPUTS, (5,), layer_norm=False, activation="relu", renewal=1e-4)
    model = nx.Linear(nx.LMS(0.02), network)
    return best(lambda: model.learn_many(X, y), len(y))


def torch_continual_backprop():
    """The same algorithm as a plain PyTorch loop, which does no more than it must."""
    import torch

    torch.set_num_threads(1)
    hidden, head = torch.nn.Linear(INPUTS, 5), torch.nn.Linear(5, 1)
    optimizer = torch.optim.SGD([*hidden.parameters(), *head.parameters()], 0.01)
    age, utility, due = torch.zeros(5), torch.zeros(5), 0.0

    def learn(x, target):
        nonlocal due
        h = hidden(x).relu()
        optimizer.zero_grad()
        (head(h) - target).square().backward()
        optimizer.step()
        with torch.no_grad():
            age.add_(1)
            utility.lerp_(h.abs() * head.weight.abs().sum(0), 0.01)
            due += 1e-4 * (age > 100).sum().item()
            if due >= 1:
                unit = torch.where(age > 100, utility / (1 - 0.99**age), torch.inf).argmin()
                hidden.weight[unit].uniform_(-(INPUTS**-0.5), INPUTS**-0.5)
                hidden.bias[unit] = head.weight[0, unit] = age[unit] = utility[unit] = 0
                due -= 1

    X, y = bits(3000)
    return each(learn, torch.tensor(X, dtype=torch.float32), y)


def ours_trace_units():
    import nexting as nx
    from nexting.tasks import TraceConditioning

    block = TraceConditioning().sample(50_000)
    value = nx.ValueFunction(nx.Adam(trace_decay=0.9), nx.TraceUnits(12, 16))
    return best(lambda: value.step_many(*block), len(block.X))


def two_microseconds():
    return 2e-6


def beside_alberta(interface, units, heads=1, precision="float64", target=2):
    what = (
        f"Horde of {heads}"
        if interface == "horde"
        else f"{heads} head{'s' * (heads > 1)}, by {interface}"
    )
    peer = Side(alberta, (interface, units, heads), "alberta", "alberta-framework")
    work = f"A {units}×{units} network with ObGD in {precision}, {what}"
    return Comparison(work, Side(ours, (interface, units, heads, precision)), peer, target)


COMPARISONS = [
    beside_alberta("step", 128),
    *(
        beside_alberta(interface, units, heads, precision, 2 if precision == "float32" else 1)
        for units in (32, 128)
        for interface, heads in (("array", 1), ("array", 5), ("horde", 5))
        for precision in ("float32", "float64")
    ),
    Comparison(
        "Continual backprop, 5 units",
        Side(ours_continual_backprop),
        Side(torch_continual_backprop, (), "torch", "a plain PyTorch loop"),
        300,
    ),
    Comparison(
        "16 trace units with Adam, on trace conditioning",
        Side(ours_trace_units),
        Side(two_microseconds, name="the target"),
        1,
    ),
]
