"""Agents: a step from Python, whole runs, and the default agent's scores."""

import time

import numpy as np

from benchmarks.harness import Comparison, Side, best

INPUTS, ACTIONS, STEPS = 4, 2, 1000


def each(step):
    """With no environment. Observations are float32, as Gymnasium's are."""
    rng = np.random.default_rng(0)
    X, rewards = rng.standard_normal((STEPS, INPUTS), np.float32), rng.random(STEPS).tolist()
    arrivals = [(X[t], rewards[t], 0.99 * (t % 200 < 199)) for t in range(STEPS)]

    def run():
        for arrival in arrivals:
            step(*arrival)

    return best(run, STEPS, repeats=3)


def ours(kind, units):
    import nexting as nx

    if kind == "Agent":
        return each(nx.Agent(INPUTS, ACTIONS).step)
    network = nx.MLP(INPUTS, (units, units), sparsity=0.9, precision="float32")
    scaling = {"scale_inputs": True, "scale_rewards": True}
    return each(getattr(nx, kind)(nx.ObGD(), network, ACTIONS, 0.01, **scaling).step)


def alberta(units):
    """The two calls that its own `run_sarsa_episode` makes for a step."""
    import alberta_framework as peer
    import jax

    parts = {"bounder": peer.ObGDBounding(), "normalizer": peer.EMANormalizer(), "lamda": 0.8}
    agent = peer.SARSAAgent(peer.SARSAConfig(n_actions=ACTIONS), (units, units), **parts)
    state = agent.init(INPUTS, jax.random.key(0))

    def step(x, reward, discount):
        nonlocal state
        action, key = agent.select_action(state, x)
        state = agent.update(state.replace(rng_key=key), reward, x, discount == 0, action).state
        return int(action)

    return each(step)


def torch_stream_q(units):
    """Stream Q(λ) with ObGD as a plain PyTorch loop. It scales nothing, which favours it."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    layers = []
    for fan_in in INPUTS, units:
        norm = nn.LayerNorm(units, elementwise_affine=False)
        layers += [nn.Linear(fan_in, units), norm, nn.LeakyReLU()]
    q, rng = nn.Sequential(*layers, nn.Linear(units, ACTIONS)), np.random.default_rng(0)
    weights = list(q.parameters())
    traces, last, action = [torch.zeros_like(w) for w in weights], torch.zeros(INPUTS), 0

    def step(x, reward, discount):
        nonlocal last, action
        value, last = q(last)[action], torch.from_numpy(x)
        gradients = torch.autograd.grad(value, weights)
        with torch.no_grad():
            top, greedy = q(last).max(0)
            delta = reward + discount * top.item() - value.item()
            torch._foreach_add_(traces, gradients)
            size = torch.stack(torch._foreach_norm(traces, 1)).sum().item()
            torch._foreach_add_(
                weights, traces, alpha=delta / max(1, 2 * max(abs(delta), 1) * size)
            )
            action = int(rng.integers(ACTIONS) if rng.random() < 0.01 else greedy)
            torch._foreach_mul_(traces, 0.8 * discount * (action == int(greedy)))
        return action

    return each(step)


def figure_10_4():
    from nexting.experiments.replications.figure10_4 import replicate

    replicate(seeds=2)
    start = time.perf_counter()
    replicate(seeds=100)
    return time.perf_counter() - start


def compiled_step():
    import nexting as nx
    from nexting.tasks import MountainCar

    tiles = nx.TileCoding(MountainCar.low, MountainCar.high)
    agent = nx.Sarsa(nx.TD(0.05), tiles, 3, epsilon=0.0)
    return best(lambda: nx.train(MountainCar(), agent, 10**6, progress=False), 10**6)


def score(name, steps, swapped=False):
    """The median over 5 seeds of the mean return of the episodes that end in the last fifth."""
    import gymnasium

    import nexting as nx

    scores = []
    for seed in range(5):
        history = nx.train(env := gymnasium.make(name), steps=steps, seed=seed, progress=False)
        if swapped:
            env = gymnasium.wrappers.TransformAction(env, lambda a: 1 - a, env.action_space)
            history = nx.train(env, history.agent, steps, seed=seed, progress=False)
        scores.append(history.returns[history.ends > 0.8 * steps].mean())
    return np.median(scores)


def twenty_seconds():
    return 20


def beside_peers(units, *kinds):
    sarsa = Side(alberta, (units,), "alberta", "alberta-framework's SARSAAgent")
    stream_q = Side(torch_stream_q, (units,), "torch", "stream Q in a plain PyTorch loop")
    for kind, peer in zip(kinds, (sarsa, stream_q), strict=True):
        yield Comparison(f"A step of {kind}, {units}×{units}", Side(ours, (kind, units)), peer, 20)


COMPARISONS = [
    *beside_peers(64, "Agent", "Agent"),
    *beside_peers(32, "Sarsa", "QLearning"),
    *beside_peers(128, "Sarsa", "QLearning"),
    Comparison("A step of Sarsa with 8 tilings, and of Mountain Car", Side(compiled_step)),
    Comparison(
        "Figure 10.4, 100 seeds", Side(figure_10_4), Side(twenty_seconds, name="the target"), 1
    ),
    *(
        Comparison(f"Agent's score: {name}, {steps:,} steps", Side(score, (name, steps)), unit="")
        for name, steps in [
            ("CartPole-v1", 50_000),
            ("Acrobot-v1", 100_000),
            ("MountainCar-v0", 100_000),
            ("Pendulum-v1", 100_000),
            ("MountainCarContinuous-v0", 100_000),
            ("FrozenLake-v1", 50_000),
            ("Taxi-v4", 100_000),
        ]
    ),
    Comparison(
        "Agent's score: CartPole-v1, 50,000 steps after its actions are swapped",
        Side(score, ("CartPole-v1", 50_000, True)),
        unit="",
    ),
]
