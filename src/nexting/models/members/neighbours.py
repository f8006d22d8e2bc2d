"""The baseline, corrected by how it fared on the nearest rows of the replay buffer.

Cover and Hart (1967). Distance is a weighted sum of the inputs' differences, and the weights follow
the gradient of the error, as in Goldberger et al. (2004), "Neighbourhood components analysis".
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.native import at, view
from nexting.compiler.scans import BLOCK, block_distances
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import SQUASH, ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.state import array

NEIGHBOURS = 16
STEPS = 127 / SQUASH  # of a byte, in one deviation
TOTAL_WEIGHT = 257  # so that a distance fits in 16 bits
AGE_BITS = 24
NOBODY = 1 << 62
ROWS, WEIGHTS, SLOPE = 0, NEIGHBOURS, 2 * NEIGHBOURS  # its notes


class Neighbours(Member):
    """It looks among the latest `window` rows. The last neighbour has e^-`sharpness` of the weight
    of one at no distance, and the baseline has `prior` of the nearest one's.
    """

    window: int
    sharpness: float
    prior: float
    step_size: float
    weights: Floats = array("encoded", fill=1.0)
    powers: Floats = array("encoded", fill=0.01)  # Σ gradient², as in AdaGrad
    noise: float  # the recent squared error, in which gradients are measured
    points: Any = array("encoded", "capacity", dtype=np.uint8, saved=False)

    title, trial, replays = "neighbours", 2048, True

    def __init__(self, window: int, sharpness: float, prior: float, step_size: float) -> None:
        self.window, self.sharpness, self.prior, self.step_size = (
            window,
            sharpness,
            prior,
            step_size,
        )

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        is_new = "buffer" not in vars(self)
        super().attach(head, buffer, encoder)
        if is_new:
            self.refit(forget=False)

    def refit(self, forget: bool) -> None:
        count = self.buffer.count
        self.points[:] = 0
        self.points[:, :count] = self.buffer.z[:count].T.astype(np.float64) * STEPS + 128
        if forget:
            self.weights[:], self.powers[:] = 1.0, 0.01

    def predict(self, example: Example, scores: Floats) -> None:
        buffer, head, notes, K = self.buffer, self.head, example.notes[self.place], scores.size
        notes[: SLOPE + 1] = 0.0
        if buffer.count < NEIGHBOURS or not self.weights.size:
            return
        keys = local(NEIGHBOURS, example.tokens)
        self.search(example, keys)
        nearest, farthest, total = keys[0] >> AGE_BITS, 0, self.prior
        for key in keys:
            farthest = key >> AGE_BITS if key != NOBODY else farthest
        slope = notes[SLOPE] = self.sharpness / (farthest + 1)
        observed, expected, mean = local(K, scores), local(K, scores), local(K, scores)
        for k in range(K):
            mean[k] = example.shift + example.gain * scores[k]
        head.link(mean, mean)
        for k in range(K):
            observed[k] = expected[k] = self.prior * mean[k]
        for i, key in enumerate(keys):
            if key != NOBODY:
                row = (buffer.latest - (key & (1 << AGE_BITS) - 1)) % buffer.count
                weight = buffer.weights[row] * math.exp(slope * (nearest - (key >> AGE_BITS)))
                notes[ROWS + i], notes[WEIGHTS + i], total = row, weight, total + weight
                self.baseline_at(row, mean)
                for k in range(K):
                    expected[k] += weight * mean[k]
                    observed[k] += weight * _outcome(buffer.targets[row], k, K)
        for k in range(K):
            observed[k], expected[k] = observed[k] / total, expected[k] / total
        head.unlink(observed, observed)
        head.unlink(expected, expected)
        for k in range(K):
            scores[k] += (observed[k] - expected[k]) / example.gain

    @inline
    def baseline_at(self, row: int, mean: Floats) -> None:
        for k in range(mean.size):
            mean[k] = self.buffer.baselines[row, k]
        self.head.link(mean, mean)

    @inline
    def search(self, example: Example, keys: Any) -> None:
        """The least keys, which go by distance and then by age."""
        buffer, weights, used, total = self.buffer, self.weights, 0, 0.0
        terms = view(at(local(3 * weights.size, keys), 0), (weights.size, 3), keys)
        for weight in weights:
            total += weight
        for j in range(weights.size):
            terms[used, 0], terms[used, 1] = j, _byte(example.z[j])
            terms[used, 2] = int(weights[j] * (TOTAL_WEIGHT / total))
            used += terms[used, 2] > 0
        blocks, newest = -(-buffer.count // BLOCK), buffer.latest // BLOCK
        searched = min(blocks, self.window // BLOCK)
        distances, minima = local(len(buffer.inputs), np.uint16), local(searched, keys)
        keys[:] = NOBODY
        for b in range(searched):
            first = BLOCK * (newest - b + blocks * (b > newest))
            minima[b] = block_distances(distances, self.points, first, terms[:used])
            _insert(keys, minima[b])
        bound, keys[:] = keys[-1], NOBODY  # so many rows are at least this near
        for b in range(searched):
            first = BLOCK * (newest - b + blocks * (b > newest))
            for row in range(first, min(first + BLOCK, buffer.count) if minima[b] <= bound else 0):
                distance = int(distances[np.uint64(row)])
                if distance <= bound:
                    age = buffer.latest - row + buffer.count * (row > buffer.latest)
                    _insert(keys, distance << AGE_BITS | age)

    def learn(self, example: Example, scores: Floats) -> None:
        buffer, notes, weights, K = (
            self.buffer,
            example.notes[self.place],
            self.weights,
            scores.size,
        )
        errors, mean, pulls = local(K, scores), local(K, scores), local(NEIGHBOURS, scores)
        self.head.link(scores, errors)
        total, pull, square = self.prior, 0.0, 0.0
        for k in range(K):
            errors[k] = (
                clip(_outcome(example.target, k, K) - errors[k], example.limit) * example.gain
            )
            square += errors[k] ** 2
        self.noise += max(1 / buffer.age, 0.002) * (square - self.noise)
        for i in range(NEIGHBOURS):
            row, pulls[i] = int(notes[ROWS + i]), 0.0
            self.baseline_at(row, mean)
            for k in range(K):
                pulls[i] += errors[k] * (_outcome(buffer.targets[row], k, K) - mean[k])
            total, pull = total + notes[WEIGHTS + i], pull + notes[WEIGHTS + i] * pulls[i]
        gradient, sum_of_weights = local(weights.size, scores), 1e-300
        gradient[:] = 0.0
        for i in range(NEIGHBOURS):
            share = notes[WEIGHTS + i] / total * (pulls[i] - pull / total) / (self.noise + 1e-12)
            z = buffer.z[int(notes[ROWS + i])]
            for j in range(weights.size):
                gradient[j] -= share * abs(z[j] - example.z[j])
        along = 0.0
        for j in range(weights.size):
            along, sum_of_weights = along + weights[j] * gradient[j], sum_of_weights + weights[j]
        scale = notes[SLOPE] * STEPS * TOTAL_WEIGHT / sum_of_weights
        for j in range(weights.size):  # only their ratios matter
            slope = scale * weights[j] * (gradient[j] - along / sum_of_weights)
            self.powers[j] = 0.9999 * self.powers[j] + slope * slope + 1e-6
            change = 1 + self.step_size * slope / math.sqrt(self.powers[j])
            weights[j] = max(weights[j] * change * weights.size / sum_of_weights, 0.01)
            self.points[j, buffer.latest] = _byte(example.z[j])

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        """The correction goes to the inputs by their weights in the distance."""
        total = 1e-300
        for weight in self.weights:
            total += weight
        correction = shares[0] * (scores[output] - example.baseline[output]) / total
        for j in range(self.weights.size):
            example.parts[self.buffer.encoding[j].owner] += correction * self.weights[j]
        return float(shares[0])


@inline
def _outcome(target: float, k: int, outputs: int) -> float:
    return target if outputs == 1 else 1.0 * (k == target)


@inline
def _byte(z: float) -> int:
    return int(z * STEPS + 128)


@inline
def _insert(keys: Any, key: int) -> None:
    """Into sorted keys, whose greatest goes. It has no branch to mispredict."""
    for i in range(NEIGHBOURS - 1, 0, -1):
        keys[i] = max(keys[i - 1], min(keys[i], key))
    keys[0] = min(keys[0], key)
