"""Gradient-boosted trees (Friedman 2001) on the replay buffer, added and retired as rows come.

Each new tree fits what the baseline and the other trees still miss, and takes the place of the one
that does least. A tree asks the same question across a whole level, so a leaf is a few comparisons
away (Prokhorenkova et al. 2018, "CatBoost"). With several classes its questions are chosen for a
random mix of them (Iosipoi and Vakhrushev 2022, "SketchBoost").
"""

from typing import Any

import numpy as np

from nexting.compiler.hashing import uniform
from nexting.compiler.jit import inline, kernel
from nexting.compiler.scans import flat_rows
from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats, Indices
from nexting.compiler.structs import virtual
from nexting.features.scaling import clip
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import EDGES, ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member
from nexting.state import array

DEPTH = 6
LEAVES = 1 << DEPTH  # a tree's nodes are numbered from 1, and its leaves from LEAVES
SAMPLED_ROWS, SAMPLED_SHARE = 2048, 0.6  # from which a tree's questions are chosen,
SAMPLED_INPUTS = 12  # and about half of the inputs, up to this many
COARSE = 4  # questions are first tried at every 2⁴th bin, and then nearby
MOST_OUTPUTS = 64  # with more classes than this, it abstains


class Trees(Member):
    """It grows `steps` trees for each row, and `early_steps` more while the buffer is young.

    `penalty` is the curvature that shrinks each leaf, and `step_size` shrinks them all.
    """

    steps: float
    early_steps: float
    step_size: float
    penalty: float
    huber: float
    credit: float
    grown: int
    questions: Indices = array("trees", DEPTH, dtype=np.int64)  # each one's input,
    thresholds: Floats = array("trees", DEPTH)  # the value that it must pass,
    splits: Any = array("trees", DEPTH, dtype=np.uint8)  # and the bin of that value
    values: Any = array("trees", 2 * LEAVES, "leaf outputs", dtype=np.float32)
    worths: Floats = array("trees")
    totals: Any = array("capacity", "leaf outputs", dtype=np.float32)  # of all trees, on each row
    errors: Floats = array("capacity", "leaf outputs", saved=False)
    curvatures: Floats = array("capacity", "leaf outputs", saved=False)
    leaves: Any = array("capacity", dtype=np.uint8, saved=False)
    sums: Any = array(2 * LEAVES, "leaf outputs", dtype=np.complex128, saved=False)
    sample: Indices = array(SAMPLED_ROWS + 1, dtype=np.int64, saved=False)
    pairs: Any = array("capacity", dtype=np.complex128, saved=False)  # error + curvature × i
    bins: Any = array(SAMPLED_INPUTS, SAMPLED_ROWS + 1, dtype=np.uint8, saved=False)

    title, trial, replays = "trees", 4096, True

    def __init__(
        self,
        trees: int,
        steps: float,
        early_steps: float,
        step_size: float,
        penalty: float,
        huber: float = 1.0,
    ) -> None:
        self.steps, self.early_steps, self.huber = steps, early_steps, huber
        self.step_size, self.penalty = step_size, penalty
        self.allocate(trees=trees, capacity=0, **{"leaf outputs": 0})

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        if (
            self.grown
            and not 0 <= self.questions.min() <= self.questions.max() < buffer.encoding.size
        ):
            raise ValueError("a tree asks about an input that there is not")
        if len(self.totals) != len(buffer.inputs):
            self.resize("capacity", len(buffer.inputs))
        if head.outputs > MOST_OUTPUTS:
            self.grown = 0
        elif self.totals.shape[1] != head.outputs:
            self.resize("leaf outputs", head.outputs)

    @inline
    def count(self) -> int:
        return min(self.grown, self.worths.size)

    def refit(self, forget: bool) -> None:
        """Find each threshold among the new bins."""
        self.grown *= not forget
        trees = slice(self.count())
        for j in np.unique(self.questions[trees]).tolist():
            asks = self.questions[trees] == j
            bins = np.searchsorted(self.buffer.edges[j], self.thresholds[trees][asks])
            self.splits[trees][asks] = bins.clip(max=EDGES - 1)
        self.totals[:] = 0
        _add_trees(self)

    def predict(self, example: Example, scores: Floats) -> None:
        bins, gain = example.bins, 1 / example.gain
        for tree in range(self.count()):
            node = np.uint64(1)
            for level in range(DEPTH):
                is_above = bins[np.uint64(self.questions[tree, level])] > self.splits[tree, level]
                node = node + node + np.uint64(is_above)
            for k in range(scores.size):
                scores[k] += gain * self.values[tree, node, k]

    def learn(self, example: Example, scores: Floats) -> None:
        buffer = self.buffer
        if scores.size > MOST_OUTPUTS or not buffer.encoding.size:
            return
        for k in range(scores.size):
            total = example.gain * (scores[k] - example.baseline[k])
            self.totals[buffer.latest, k] = np.floor(total * 2**20 + 0.5) / 2**20
        self.credit += self.steps + self.early_steps / (1 + buffer.age / 1000)
        while self.credit >= 1:
            self.credit -= 1
            tree = self.grown
            if tree >= self.worths.size:
                tree = 0
                for other in range(self.worths.size):
                    tree = other if self.worths[other] < self.worths[tree] else tree
                self.route(tree)
                self.add(tree, -1.0)
            self.grown += 1
            self.differentiate(self.huber * example.limit * example.gain)
            self.ask(tree, self.draw())
            self.route(tree)
            self.fill(tree)
            self.add(tree, 1.0)

    @virtual
    def route(self, tree: int) -> None:
        """Find each row's leaf."""
        leaves, count = self.leaves, self.buffer.count
        for level in range(DEPTH):
            bins, split = self.buffer.bins[self.questions[tree, level]], self.splits[tree, level]
            kept = np.uint8(2 if level else 0)
            for i in range(count):
                leaves[i] = leaves[i] * kept + (bins[i] > split)

    @virtual
    def add(self, tree: int, sign: float) -> None:
        leaves, values, totals = self.leaves, self.values[tree, LEAVES:], self.totals
        factor, K = np.float32(sign), totals.shape[1]
        for i in range(self.buffer.count if K == 1 else 0):
            totals[i, 0] += factor * values[leaves[i], 0]
        for i in range(self.buffer.count if K > 1 else 0):
            for k in range(K):
                totals[i, k] += factor * values[leaves[i], k]

    @inline
    def differentiate(self, limit: float) -> None:
        """The errors and curvatures on every row, and their sums over a random mix of outputs."""
        buffer, count, K = self.buffer, self.buffer.count, self.totals.shape[1]
        errors, curvatures = flat_rows(self.errors, 0, count), flat_rows(self.curvatures, 0, count)
        baselines, totals = flat_rows(buffer.baselines, 0, count), flat_rows(self.totals, 0, count)
        for i in range(errors.size):
            errors[i] = baselines[i] + totals[i]
        self.head.link(errors, errors)
        self.head.differentiate(buffer.targets[:count], errors, curvatures)
        signs = local(K, errors)
        for k in range(K):
            signs[k] = 1.0 if uniform(2, self.grown, k) < 0.5 else -1.0
        for i in range(count):
            weight, error, curvature = buffer.weights[i], 0.0, 0.0
            for k in range(K):
                self.errors[i, k] = weight * clip(self.errors[i, k], limit)
                self.curvatures[i, k] *= weight
                error += signs[k] * self.errors[i, k]
                curvature += self.curvatures[i, k]
            self.pairs[i] = complex(error, curvature)

    @inline
    def draw(self) -> int:
        """Sample rows by the size of their errors, weigh each by its chance, and count them."""
        pairs, count, total = self.pairs, self.buffer.count, 1e-300
        for i in range(count):
            total += abs(pairs[i].real)
        rate = min(SAMPLED_SHARE * count, SAMPLED_ROWS) / (1.5 * total)
        least, owed, drawn = 0.5 * total / count, uniform(3, self.grown, 0), 0
        for i in range(count):
            pair = pairs[i]
            chance = min(rate * (abs(pair.real) + least), 1.0)
            owed += chance
            self.sample[drawn], pairs[drawn] = i, pair * (1 / chance)
            is_drawn = owed >= 1
            owed, drawn = owed - is_drawn, min(drawn + is_drawn, SAMPLED_ROWS)
        return drawn

    @inline
    def ask(self, tree: int, drawn: int) -> None:
        """Choose each level's question in turn."""
        buffer, nodes, width = self.buffer, self.leaves, self.buffer.encoding.size
        inputs, tried = local(width, self.sample), min(max(width // 2, 3), SAMPLED_INPUTS, width)
        for j in range(width):
            inputs[j] = j
        for j in range(tried):
            other = j + int((width - j) * uniform(4, self.grown, j))
            inputs[j], inputs[other] = inputs[other], inputs[j]
            bins, sampled = buffer.bins[inputs[j]], self.bins[j]
            for i in range(drawn):
                sampled[i] = bins[np.uint64(self.sample[i])]
        nodes[:drawn] = 0
        for level in range(DEPTH):
            chosen, split, most = 0, 0, -1.0
            for attempt in range(tried + 1):
                j, low, shift = chosen, split - (1 << COARSE), 0
                if attempt < tried:
                    j, shift = attempt, COARSE
                    low = -int((1 << COARSE) * uniform(5, self.grown, level * width + j))
                gain, found = self.best_split(self.bins[j, :drawn], level, low, shift)
                if gain > most * (1 + 1e-9):
                    chosen, split, most = j, found, gain
            self.questions[tree, level], self.splits[tree, level] = inputs[chosen], split
            self.thresholds[tree, level] = buffer.edges[inputs[chosen], split]
            sampled = self.bins[chosen]
            for i in range(drawn):
                nodes[i] = 2 * nodes[i] + (sampled[i] > split)

    @inline
    def best_split(self, bins: Any, level: int, low: int, shift: int) -> tuple[float, int]:
        """Of the splits at every 2^shift bins from `low`, the greatest Σ error² / curvature."""
        groups, width = 1 + (EDGES + 1 >> shift if shift else 2 << COARSE), 1 << level
        histogram, totals = local(groups * width, self.pairs), local(2 * width, self.pairs)
        histogram[:], totals[:] = 0, 0
        for i in range(bins.size):
            group = min(max(bins[i] - low >> shift, 0), groups - 1)
            histogram[np.uint64(group * width + self.leaves[i])] += self.pairs[i]
        for cell in range(histogram.size):
            totals[cell & width - 1] += histogram[cell]
        below, gains, gain = totals[width:], local(width, self.worths), 0.0
        for node in range(width):
            gains[node] = totals[node].real ** 2 / (totals[node].imag + self.penalty)
            gain += gains[node]
        most, best = gain, 0
        for group in range(groups - 1):
            for node in range(width):
                if histogram[group * width + node].imag:
                    left = below[node] = below[node] + histogram[group * width + node]
                    right = totals[node] - left
                    own = left.real**2 / (left.imag + self.penalty)
                    own += right.real**2 / (right.imag + self.penalty)
                    gain, gains[node] = gain + own - gains[node], own
            if gain > most * (1 + 1e-9):
                most, best = gain, low + (group + 1 << shift) - 1
        return most, min(max(best, 0), EDGES - 1)

    @inline
    def fill(self, tree: int) -> None:
        """A Newton step in each leaf. A node above holds the mean of its two."""
        sums, values, worth, total = self.sums, self.values[tree], 0.0, 1e-300
        sums[:] = 0
        for i in range(self.buffer.count):
            for k in range(sums.shape[1]):
                sums[LEAVES + self.leaves[i], k] += complex(
                    self.errors[i, k], self.curvatures[i, k]
                )
        for node in range(2 * LEAVES - 1, 0, -1):
            for k in range(sums.shape[1]):
                if node >= LEAVES:
                    own = sums[node, k]
                    values[node, k] = step = self.step_size * own.real / (own.imag + self.penalty)
                    worth, total = worth + step * step * own.imag, total + own.imag
                else:
                    left, right = sums[2 * node, k].imag, sums[2 * node + 1, k].imag
                    sums[node, k] = complex(0, left + right)
                    weighted = left * values[2 * node, k] + right * values[2 * node + 1, k]
                    values[node, k] = weighted / (left + right + 1e-300)
        self.worths[tree] = worth / total

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        """Each question is credited with the change that its answer made to the mean."""
        encoding, share = self.buffer.encoding, shares[0] / example.gain
        for tree in range(self.count()):
            node, values = 1, self.values[tree]
            for level in range(DEPTH):
                j = self.questions[tree, level]
                child = 2 * node + (example.bins[j] > self.splits[tree, level])
                change = values[child, output] - values[node, output]
                example.parts[encoding[j].owner] += share * change
                node = child
        return float(shares[0])


@kernel
def _add_trees(trees: Trees) -> None:
    for tree in range(trees.count()):
        trees.route(tree)
        trees.add(tree, 1.0)
