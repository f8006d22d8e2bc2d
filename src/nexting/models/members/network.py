"""A small network, trained by Adam on minibatches from the replay buffer (Lin 1992).

It predicts with a running average of its weights (Polyak and Juditsky 1992), which takes out the
noise of their last steps. Its outputs are added to a share of the baseline, which it learns too:
all of it where the baseline knows things that its own inputs do not, and none where that is noise.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nexting.approximators.mlp import MLP
from nexting.approximators.network import NO_DROPOUT, Network
from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.scans import flat_rows
from nexting.compiler.simd import combine, local
from nexting.compiler.sparse import Floats, Indices
from nexting.features.scaling import clip
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.rules.adam import Adam
from nexting.rules.state import RuleState32
from nexting.state import array

MINIBATCH = 32
CARRY_RATE = 0.01
PATH = (0.21, 0.79)  # where integrated gradients are sampled: Gauss and Legendre's two points


class NetworkMember(Member):
    """It takes `steps` for each row, and `early_steps` more while the buffer is young.

    `decay` shrinks the weights as a prior would, so by less as the buffer fills.
    """

    steps: float
    early_steps: float
    decay: float
    least_decay: float
    averaging: float  # the rate at which the weights that predict follow those that learn
    huber: float  # errors count in full up to this share of the baseline's limit
    step_size: float
    credit: float  # steps that are due
    is_ready: bool
    carried: float = 1.0  # the share of the baseline,
    center: float  # measured from here
    baseline_power: float
    network: Network
    state: RuleState32
    averaged: Any = array("weights", dtype=np.float32)
    rows: Indices = array(MINIBATCH, dtype=np.int64, saved=False)
    z: Any = array(MINIBATCH, "encoded", dtype=np.float32, saved=False)
    slopes: Any = array(MINIBATCH, "outputs", dtype=np.float32, saved=False)
    errors: Floats = array(MINIBATCH, "outputs", saved=False)
    curvatures: Floats = array(MINIBATCH, "outputs", saved=False)
    units: Any = array("scratch", dtype=np.float32, saved=False)
    gradient: Any = array("weights", dtype=np.float32, saved=False)

    title, trial, replays = "network", 4096, True
    transient = (*Member.transient, "network")

    def __init__(
        self,
        mlp: MLP,
        rule: Adam,
        steps: float,
        early_steps: float,
        decay: float,
        least_decay: float = 0.0,
        huber: float = 1.0,
        gain: float = 3.0,
        averaging: float = 0.005,
    ) -> None:
        self.gain = gain  # on the first weights: above 1, units start where their activation curves
        self.averaging = averaging
        self.mlp, self.state = mlp, RuleState32(rule, mlp.width)
        self.steps, self.early_steps, self.step_size = steps, early_steps, rule.step_size
        self.decay, self.least_decay, self.huber = decay, least_decay, huber
        self.allocate()

    @property
    def weights(self) -> int:
        return self.mlp.width

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        mlp = replace(self.mlp, inputs=max(buffer.encoding.size, 1), outputs=head.outputs)
        if self.state.width != self.weights or mlp.precision != "float32":
            raise ValueError("the network's weights do not fit its layers")
        if mlp != self.mlp:
            places = self.mlp.places_in(mlp)
            self.mlp, self.state = mlp, self.state.widened(mlp.width, places)
            self.resize("weights", mlp.width, places)
        if getattr(vars(self).get("network"), "mlp", None) != mlp:
            self.network = Network(mlp)
            self.units = self.network.scratch(MINIBATCH)

    def refit(self, forget: bool) -> None:
        if self.buffer.encoding.size and (forget or not self.is_ready):
            self.state = RuleState32(self.state.rule, self.weights)
            self.averaged[:] = self.mlp.initial_weights() * self.gain
            (_, biases), *_, (last, _) = self.mlp.layers(self.averaged)
            biases[:], last[:] = np.linspace(-1, 1, biases.size), 0
            self.state.rows[0, : self.weights] = self.averaged
            self.is_ready, self.carried = True, 1.0
            baselines = self.buffer.baselines[self.buffer.order()[-self.buffer.age :]]
            self.center = float(np.median(baselines)) if self.head.outputs == 1 else 0.0

    def predict(self, example: Example, scores: Floats) -> None:
        if self.is_ready:
            w, z = self.averaged, example.z
            units, outputs = local(self.network.scratch_size, w), local(scores.size, w)
            self.network.forward(w, view(at(z, 0), (1, z.size), z), units, outputs, NO_DROPOUT)
            for k in range(scores.size):
                baseline = example.shift + example.gain * scores[k] - self.center
                scores[k] += (outputs[k] - (1 - self.carried) * baseline) / example.gain

    def learn(self, example: Example, scores: Floats) -> None:
        if self.is_ready:
            self.credit += self.steps + self.early_steps / (1 + self.buffer.age / 1000)
            while self.credit >= 1:
                self.credit -= 1
                self.train(self.huber * example.limit * example.gain)

    @inline
    def train(self, limit: float) -> None:
        """One minibatch."""
        buffer, state, head, z, rows = self.buffer, self.state, self.head, self.z, self.rows
        w, targets, K = state.rows[0], local(MINIBATCH, self.errors), head.outputs
        for i in range(MINIBATCH):
            rows[i] = int(buffer.count * uniform(1, state.updates, i))
            combine(z[i], 0.0, buffer.z[rows[i]], 1.0, buffer.z[rows[i]])
        slopes, errors = flat_rows(self.slopes, 0, MINIBATCH), flat_rows(self.errors, 0, MINIBATCH)
        curvatures = flat_rows(self.curvatures, 0, MINIBATCH)
        self.network.forward(w, z, self.units, slopes, NO_DROPOUT)
        for i in range(MINIBATCH):
            targets[i] = buffer.targets[rows[i]]
            for k in range(K):
                baseline = buffer.baselines[rows[i], k] - self.center
                errors[i * K + k] = slopes[i * K + k] + self.center + self.carried * baseline
        head.link(errors, errors)
        head.differentiate(targets, errors, curvatures)
        agreement = power = 0.0
        for i in range(MINIBATCH):
            weight = buffer.weights[rows[i]] / MINIBATCH
            for k in range(K):
                slopes[i * K + k] = slope = weight * clip(errors[i * K + k], limit)
                baseline = buffer.baselines[rows[i], k] - self.center
                agreement += slope * baseline
                power += weight * curvatures[i * K + k] * baseline * baseline
        self.baseline_power += max(1 / (state.updates + 1), 0.05) * (power - self.baseline_power)
        self.carried += CARRY_RATE * clip(agreement / (self.baseline_power + 1e-9), 1.0)
        self.carried = min(max(self.carried, 0.0), 1.0)

        self.network.backward(w, z, self.units, slopes, self.gradient)
        state.step(self.gradient, 1.0, 1.0)
        decay = self.least_decay + self.decay / (buffer.count + 100)
        combine(w, 1 - self.step_size * decay, w, 0.0, self.averaged)
        rate = max(self.averaging, 8 / (state.updates + 8))
        combine(self.averaged, 1 - rate, self.averaged, rate, w[: state.width])

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        """By integrated gradients (Sundararajan, Taly and Yan 2017), from the usual inputs."""
        if not self.is_ready:
            return float(shares[0])
        w, width, K = self.averaged, example.z.size, scores.size
        units, slopes = local(len(PATH) * self.network.scratch_size, w), local(len(PATH) * K, w)
        z = view(at(local(len(PATH) * width, w), 0), (len(PATH), width), w)
        for i in range(len(PATH)):
            combine(z[i], 0.0, example.z, PATH[i], example.z)
        self.network.forward(w, z, units, slopes, NO_DROPOUT)
        others = max(1 - example.votes[-1, output], 1e-9)
        for k in range(slopes.size):  # of the output's log odds against the others
            slopes[k] = 1.0 if k % K == output else -example.votes[-1, k % K] / others
        self.network.input_gradient(w, units, slopes, z)
        share = shares[0] / (len(PATH) * example.gain)
        for j in range(width):
            example.parts[self.buffer.encoding[j].owner] += (
                share * (z[0, j] + z[1, j]) * example.z[j]
            )
        return float(shares[0] * self.carried)
