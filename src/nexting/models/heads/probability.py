"""The heads for labels: log loss on the chance of a 1, or of each of several classes."""

import math

from nexting.compiler.jit import inline
from nexting.compiler.scans import exponentiate
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip
from nexting.models.encoding.contexts import FAST, Contexts
from nexting.models.encoding.history import History
from nexting.models.example import LAST_TARGET, Example, copy
from nexting.models.heads.head import Head
from nexting.state import array

LARGEST_LOGIT = 16.0
LEAST_CHANCE = 1e-9
PLAIN_WIDTH, FULL_WIDTH = 3, 5
POOLING = 20.0  # a series' base rate counts the others' as so many labels
FREQUENCY_RATE = 0.0005


class LogLoss(Head):
    """What one label and many have in common."""

    def weigh_parts(self, example: Example, parts: Floats) -> float:
        """A part's saving is in the odds of a 1, or of the likeliest class against all others."""
        output = example.likeliest()
        has_come = example.target == (output if self.outputs > 1 else 1)
        chance = max(abs(example.votes[-1, output] - (not has_come)), LEAST_CHANCE)
        for i in range(parts.size):
            part = parts[i] if has_come else -parts[i]
            parts[i] = math.log(chance + (1 - chance) * math.exp(min(part, 30.0)))
        return -math.log(chance)

    def compare(self, example: Example, first: int, residuals: Floats) -> None:
        """A parabola that fits -log(chance) at the weighted mean's, and at the greatest.

        Newton's would turn back up, and blame a voter for giving a rare label a good chance.
        """
        chance, most = self.chance(example, first + residuals.size), 0.0
        for m in range(residuals.size):
            residuals[m] = (self.chance(example, first + m) - chance) / (chance + 1e-6)
            most = max(most, residuals[m])
        vertex = max(1 + 0.6 * most, most)
        height = math.sqrt(min(vertex, 2 * math.log1p(vertex)))
        for m in range(residuals.size):
            residuals[m] = height * (1 - residuals[m] / vertex)

    @inline
    def chance(self, example: Example, voter: int) -> float:
        """That a voter gave the label which came."""
        return max(1 - abs(self.error(example, voter)), LEAST_CHANCE)


class ProbabilityHead(LogLoss):
    moderation = math.pi / 8  # the probit approximation
    score_per_unit = 4.0
    ones: float
    total: float
    series_ones: Floats = array("series")
    series_totals: Floats = array("series")

    context_widths = FULL_WIDTH, PLAIN_WIDTH
    least_context_rate = 0.002  # a 0 or a 1 says less than an amount does

    def __init__(self) -> None:
        self.allocate(series=1)

    @inline
    def base_rate(self, series: int) -> float:
        """The share of labels that were 1, kept off the ends."""
        rate = (self.ones + 0.5) / (self.total + 1)
        if series:
            return float(
                (self.series_ones[series] + POOLING * rate) / (self.series_totals[series] + POOLING)
            )
        return rate

    def locate(self, history: History, example: Example) -> None:
        example.votes[0, 0] = rate = self.base_rate(example.series)
        example.offset = example.start = example.shift = 0.0
        example.unit = example.gain = 1.0
        example.center = math.log(rate / (1 - rate))

    def encode(
        self, history: History, contexts: Contexts, c: int, i: int, example: Example, out: Floats
    ) -> None:
        """The log odds of a 1 under this key, over those of the base rate."""
        entry, rate = contexts.table[i], self.base_rate(example.series)
        out[0] = _log_odds_ratio(entry.level, min(entry.count, 1000.0), rate)
        out[1] = _log_odds_ratio(entry.recent_level, min(entry.count, 1 / FAST), rate)
        out[2] = entry.effect
        if out.size == FULL_WIDTH:
            out[3] = 2 * entry.count / (entry.count + 1)
            out[4] = 8 * entry.count / (entry.count + 2) * (entry.level - entry.start)

    def link(self, scores: Floats, means: Floats) -> None:
        for i in range(scores.size):
            means[i] = -clip(scores[i], LARGEST_LOGIT)
        exponentiate(means[: scores.size])
        for i in range(scores.size):
            means[i] = 1 / (1 + means[i])

    def unlink(self, means: Floats, scores: Floats) -> None:
        for i in range(means.size):
            scores[i] = math.log(max(means[i], LEAST_CHANCE) / max(1 - means[i], LEAST_CHANCE))

    def differentiate(self, targets: Floats, means: Floats, curvatures: Floats) -> None:
        for i in range(targets.size):
            means[i], curvatures[i] = targets[i] - means[i], means[i] * (1 - means[i])

    def absorb(self, history: History, example: Example, label: float) -> None:
        example.y = example.target = label
        example.is_glitch = False
        history.absorb(example.series, label, example.row[LAST_TARGET], False)
        self.labels += 1
        self.ones += example.weight * label
        self.total += example.weight
        self.series_ones[example.series] += example.weight * label
        self.series_totals[example.series] += example.weight
        rate = self.base_rate(0)
        self.pace = min(1.0, 10 * min(rate, 1 - rate))

    def report(self, history: History, example: Example, blend: Floats, out: Floats) -> None:
        out[0] = example.votes[-1, 0]


@inline
def _log_odds_ratio(mean: float, count: float, rate: float) -> float:
    ones = count * mean + rate
    return math.log(ones * (1 - rate) / ((count + 1 - ones) * rate))


class ClassHead(LogLoss):
    """Labels are numbers from 0, in the order that they came. Some outputs may be spare."""

    outputs = 4
    classes: int
    frequencies: Floats = array("outputs")

    def __init__(self) -> None:
        self.allocate()

    def _restore(self) -> None:
        if not 0 <= self.classes <= self.outputs:
            raise ValueError(f"{self.outputs} outputs cannot hold {self.classes} classes")

    def locate(self, history: History, example: Example) -> None:
        example.offset = example.start = example.shift = example.center = 0.0
        example.unit = example.gain = 1.0
        total, least = 0.0, 1 / (self.labels + 1) + 0.02 / (self.classes + 1)
        for k in range(self.outputs):
            example.votes[0, k] = (self.frequencies[k] + least) * (k < self.classes)
            total += example.votes[0, k]
        for k in range(self.classes):
            example.votes[0, k] /= total

    def link(self, scores: Floats, means: Floats) -> None:
        """The softmax."""
        classes, width = self.classes, self.outputs
        for first in range(0, scores.size, width):
            own, out, most = scores[first:], means[first:], -math.inf
            for k in range(classes):
                most = max(most, own[k])
            for k in range(width):
                out[k] = max(own[k] - most, -LARGEST_LOGIT) if k < classes else -1e3
        exponentiate(means[: scores.size])
        for first in range(0, scores.size, width):
            out, total = means[first:], 1e-300
            for k in range(classes):
                total += out[k]
            for k in range(classes):
                out[k] *= 1 / total

    def unlink(self, means: Floats, scores: Floats) -> None:
        """A class still to come gets the chance of a new label, so these rows will not hide it."""
        for i in range(means.size):
            is_known = means[i] > 0
            scores[i] = math.log(means[i] if is_known else 1 / (self.classes + self.labels + 1))

    def differentiate(self, targets: Floats, means: Floats, curvatures: Floats) -> None:
        for i in range(targets.size * self.outputs):
            means[i], curvatures[i] = -means[i], means[i] * (1 - means[i])
        for i in range(targets.size):
            means[i * self.outputs + int(targets[i])] += 1

    def absorb(self, history: History, example: Example, label: float) -> None:
        example.y = example.target = label
        example.is_glitch = False
        self.labels += 1
        lags = history.lags[example.series]  # the last label, and the length of its run
        lags[0], lags[1] = label, lags[1] + 1 if lags[0] == label else 1
        self.classes = max(self.classes, int(label) + 1)
        rate = min(max(1 / self.labels, FREQUENCY_RATE) * example.weight, 1.0)
        for k in range(self.classes):
            self.frequencies[k] += rate * ((k == label) - self.frequencies[k])

    def report(self, history: History, example: Example, blend: Floats, out: Floats) -> None:
        copy(out, example.votes[-1][: self.classes])
