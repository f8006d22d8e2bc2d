"""A slow, obvious twin of each member of the ready-made models.

A twin takes its settings from a member that has not yet learned. It is then given the examples that
the model gives that member: `predict` returns their scores, and `learn` follows it.
"""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit, softmax

from nexting.compiler.hashing import uniform
from nexting.models.encoding import smoothers
from nexting.models.example import FIRST_COLUMN
from nexting.models.members import active_set, kalman, neighbours, network, transitions, trees


class Twin:
    def __init__(self, member):
        self.member, self.head, self.buffer = member, member.head, member.buffer

    def mean(self, scores):
        if self.head.outputs > 1:
            return softmax(scores, axis=-1)
        return scores if self.head.has_dispersion else expit(scores)

    def score(self, mean):
        if self.head.outputs > 1:
            return np.log(mean)
        return mean if self.head.has_dispersion else logit(mean)

    def outcome(self, targets):
        targets = np.asarray(targets)[..., None]
        return targets if self.head.outputs == 1 else 1.0 * (targets == range(self.head.outputs))

    def slopes(self, scores, targets):
        """The loss's slope downhill, and its curvature."""
        p = self.mean(np.asarray(scores, float))
        return self.outcome(targets) - p, np.ones_like(p) if self.head.has_dispersion else p - p * p

    def weighted_slopes(self, score, e):
        """For one output, with the precision of the target and Huber's weight."""
        (error,), (curvature,) = self.slopes([score], e.target)
        weight = e.precision * e.weight * min(1, e.limit / abs(error))
        return weight * error, weight * curvature

    def start(self, e):
        return 0.0 if self.head.has_dispersion else e.center


class DiagonalKalman(Twin):
    def __init__(self, member):
        super().__init__(member)
        self.rule, self.w = member.state.rule, np.zeros(member.state.width)
        self.variances = self.w + self.rule.variance

    def predict(self, e):
        start = e.center if self.member.sees_levels else self.start(e)
        return [start + self.w @ e.x[: self.w.size]]

    def learn(self, e):
        x = e.x[: self.w.size]
        error, curvature = self.weighted_slopes(self.predict(e)[0], e)
        gain = self.variances * x / (1 + curvature * self.variances @ x**2)
        self.w += gain * error
        self.variances += (x != 0) * self.rule.drift - curvature * gain * x * self.variances


class KalmanFilters(Twin):
    """In information form, with stepwise selection of the features."""

    def __init__(self, member):
        super().__init__(member)
        self.active = member.active_set.members.copy()
        self.w = [np.zeros(self.active.size) for _ in member.drifts]
        self.P = [member.variance * np.eye(self.active.size) for _ in member.drifts]
        self.losses, self.t, self.exchanges = np.ones(len(self.w)), 0, 0
        self.agreement, self.power = np.zeros((2, member.active_set.power.size))

    def moderated(self, e, k):
        x = np.where(self.active == active_set.EMPTY, 0, e.x[self.active])
        damping = (1 + self.head.moderation * x @ self.P[k] @ x) ** -0.5
        return damping * (self.start(e) + self.w[k] @ x), damping * x

    def predict(self, e):
        return [self.moderated(e, k)[0] for k in range(len(self.w))]

    def learn(self, e):
        self.t, pace, errors = self.t + 1, self.head.pace, []
        for k, drift in enumerate(self.member.drifts):
            score, x = self.moderated(e, k)
            error, curvature = self.weighted_slopes(score, e)
            P = np.linalg.inv(np.linalg.inv(self.P[k]) + curvature * np.outer(x, x))
            self.w[k] = self.w[k] + P @ x * error
            self.P[k] = P + pace * drift * np.diag([kalman.BIAS_DRIFT] + [1] * (x.size - 1))
            errors.append(e.target - self.mean(score))
        rate = max(2 / (self.t + 8), kalman.LOSS_RATE * pace)
        self.losses += rate * (np.clip(errors, -2 * e.limit, 2 * e.limit) ** 2 - self.losses)
        products = np.clip(errors[self.member.selector], -e.limit, e.limit) * e.x
        kept = 1 - active_set.RATE * pace
        self.agreement = kept * self.agreement + products
        self.power = kept**2 * self.power + products**2
        if self.t % kalman.EXCHANGE_EVERY == 0:
            self.exchange()
            for k in range(len(self.w) - 1):
                if self.losses[k] > kalman.LEFT_BEHIND * self.losses[k + 1]:
                    for each in self.losses, self.w, self.P:
                        each[k] = each[k + 1].copy()

    def exchange(self):
        is_active, selector = self.active != active_set.EMPTY, self.member.selector
        self.agreement[self.active[is_active]] = 0
        chance = 2 * np.log(self.power.size)
        inside = np.where(is_active, self.w[selector] ** 2 / np.diag(self.P[selector]), -chance / 2)
        outside, i = self.agreement**2 / (self.power + active_set.FAINT), 1 + inside[1:].argmin()
        if outside.max() > inside[i] + chance:
            self.active[i], self.exchanges = outside.argmax(), self.exchanges + 1
            for w, P in zip(self.w, self.P, strict=True):  # given that weight i is 0
                w -= P[i] * w[i] / P[i, i]
                P -= np.outer(P[i], P[i]) / P[i, i]
                P[i, i] = self.member.variance


class LeastSquares(Twin):
    """Solved afresh for every row, in the data's own units."""

    def __init__(self, member):
        super().__init__(member)
        self.rows, self.y = [], []

    def inputs(self, e):
        return np.r_[1, e.lags[:2], e.row[FIRST_COLUMN:]]

    def predict(self, e):
        if len(self.y) < 30:
            return None
        roots = self.member.state.rule.forgetting ** (np.arange(len(self.y))[::-1] / 2)
        w = np.linalg.lstsq(self.rows * roots[:, None], self.y * roots)[0]
        return [(w @ self.inputs(e) - e.start) / e.unit]

    def learn(self, e):
        self.rows.append(self.inputs(e))
        self.y.append(e.y)


class Words(Twin):
    """A dict in the place of the hashed table."""

    def __init__(self, member):
        super().__init__(member)
        self.w = defaultdict(lambda: np.zeros(self.head.outputs))
        self.variances = defaultdict(lambda: np.full(self.head.outputs, member.rule.variance))

    def predict(self, e):
        return e.baseline + sum(self.w[word] for word in e.tokens[: e.token_count])

    def learn(self, e):
        words, (error, curvature) = (
            e.tokens[: e.token_count],
            self.slopes(self.predict(e), e.target),
        )
        curvature = np.maximum(curvature, np.minimum(abs(error), 1) / 4)
        weight = e.precision * e.weight * np.minimum(1, e.limit / abs(error))
        counts = (abs(error) >= 1e-3) | (error.size == 1)
        total = 1 + weight * curvature * sum(self.variances[word] for word in words)
        for word in words:
            gain = counts * weight * self.variances[word] / total
            self.w[word] += gain * error
            self.variances[word] *= 1 - gain * curvature
            self.variances[word] += counts * self.member.rule.drift


class Softmax(Twin):
    def __init__(self, member):
        super().__init__(member)
        self.w = np.zeros(member.weights.shape)
        self.variances = self.w + member.rule.variance

    def predict(self, e):
        return e.baseline + self.w @ e.x

    def learn(self, e):
        errors, curvatures = self.slopes(self.predict(e), e.target)
        for k in np.flatnonzero(abs(errors) >= 1e-3):
            curvature, variances = (
                e.weight * max(curvatures[k], abs(errors[k]) / 4),
                self.variances[k],
            )
            gain = variances * e.x / (1 + curvature * variances @ e.x**2)
            self.w[k] += gain * e.weight * errors[k]
            variances += (e.x != 0) * self.member.rule.drift - curvature * gain * e.x * variances


class Transitions(Twin):
    """Counted afresh for every row, from the list of all that has happened."""

    def __init__(self, member):
        super().__init__(member)
        self.past = np.zeros((0, 3), int)  # the last label, the length of its run, and the next

    def counts(self, outcomes, size):
        ages = np.arange(len(outcomes))[::-1]
        return np.bincount(outcomes, (1 - transitions.FORGETTING) ** ages, size)

    def predict(self, e):
        (last, run), usual = e.lags[:2].astype(int), e.votes[0]
        lasts, runs, labels = self.past.T
        changes, repeats = self.counts(lasts == labels, 2)
        overall = (repeats + usual[last]) / (changes + repeats + 1)
        changes, repeats = self.counts((lasts == labels)[runs == run], 2)
        prior = transitions.PRIOR_RUNS
        repeat = (repeats + prior * overall) / (changes + repeats + prior)
        chances = self.counts(labels[lasts == last], usual.size) + transitions.PRIOR_MOVES * usual
        chances[last] = 0
        chances *= (1 - repeat) / chances.sum()
        chances[last] = repeat
        return np.r_[np.log(chances), e.baseline + np.log(chances / usual)]

    def learn(self, e):
        self.past = np.vstack([self.past, np.r_[e.lags[:2], e.target].astype(int)])


class SeasonalSmoothing(Twin):
    """Additive Holt-Winters on months, from where the member stands after its first year."""

    def __init__(self, member, y):
        super().__init__(member)
        bank, self.y, self.changes = member.smoothers, list(y), []
        self.t, self.step = int(bank.series[0]["count"]), bank.step / bank.seasons[0]["length"]
        self.levels, self.errors = bank.levels[0].reshape(6, 4).copy(), bank.errors[0].copy()
        self.effects = [np.full(2, value - np.mean(y[-12:])) for value in y[-12:]]

    def views(self, effects):
        """With no second season and no true zero, the last three views repeat the first two."""
        slow, fast = effects
        return np.array([0, slow, fast, 0, slow, slow])[:, None]

    def forecasts(self):
        drift = self.step * np.mean(self.changes or [0])
        lag = np.minimum(1 / np.array(smoothers.RATES) - 1, self.t / 2)
        level = self.levels + self.views(self.effects[-12])
        return np.ravel([level, level + drift * (1 + lag)])

    def predict(self, e):
        forecast = np.average(self.forecasts(), weights=self.errors ** (-2 * smoothers.SHARPNESS))
        return [(forecast - e.start) / e.unit]

    def learn(self, e):
        self.errors += 2 / (self.t + 1) * (abs(e.y - self.forecasts()) - self.errors)
        self.changes.append(e.y - self.y[-12])
        self.y.append(e.y)
        before, years = self.effects[-12], 1 + len(self.effects) // 12
        rates = np.maximum(smoothers.SEASON_RATES[1:3], 1 / years)
        self.effects.append(before + rates * (e.y - np.mean(self.y[-12:]) - before))
        self.t += 1
        adjusted = e.y - self.views((before + self.effects[-1]) / 2)
        self.levels += np.maximum(smoothers.RATES, 1 / self.t) * (adjusted - self.levels)


class Replaying(Twin):
    def kept(self):
        """The replay buffer's encoded inputs, baselines, targets and weights."""
        names = "z", "baselines", "targets", "weights"
        return (getattr(self.buffer, name)[: self.buffer.count].astype(float) for name in names)


class Network(Replaying):
    """Backpropagation by hand, and Adam, in float64."""

    def __init__(self, member):
        super().__init__(member)
        self.w, self.averaged = (member.averaged.astype(float) for _ in range(2))
        self.m, self.v = np.zeros((2, self.w.size))
        self.t, self.credit, self.carried, self.power = 0, 0.0, 1.0, 0.0

    def forward(self, w, z):
        """Each layer's inputs, and its weighted sums."""
        inputs, sums = [z], []
        for matrix, biases in self.member.mlp.layers(w):
            sums.append(inputs[-1] @ matrix.T + biases)
            inputs.append(sums[-1] * expit(sums[-1]))
        return inputs, sums

    def predict(self, e):
        dropped = (1 - self.carried) * (e.shift + e.gain * e.baseline - self.member.center)
        return e.baseline + (self.forward(self.averaged, e.z)[1][-1] - dropped) / e.gain

    def learn(self, e):
        self.credit += self.member.steps + self.member.early_steps / (1 + self.buffer.age / 1000)
        while self.credit >= 1:
            self.credit -= 1
            self.train(e.limit * e.gain)

    def train(self, limit):
        member, rule, count = self.member, self.member.state.rule, self.buffer.count
        with np.errstate(over="ignore"):  # as a hash must
            rows = [int(count * uniform(1, self.t, i)) for i in range(network.MINIBATCH)]
        z, baselines, targets, weights = (each[rows] for each in self.kept())
        (inputs, sums), baselines = self.forward(self.w, z), baselines - member.center
        errors, curvatures = self.slopes(
            sums[-1] + member.center + self.carried * baselines, targets
        )
        weights, self.t = weights[:, None] / len(rows), self.t + 1
        slopes = weights * errors.clip(-limit, limit)
        power = np.sum(weights * curvatures * baselines**2)
        self.power += max(1 / self.t, 0.05) * (power - self.power)
        step = np.clip(np.sum(slopes * baselines) / (self.power + 1e-9), -1, 1)
        self.carried = np.clip(self.carried + network.CARRY_RATE * step, 0, 1)

        gradient = np.zeros_like(self.w)
        for k, (matrix, biases) in reversed([*enumerate(member.mlp.layers(gradient))]):
            matrix[:], biases[:] = slopes.T @ inputs[k], slopes.sum(axis=0)
            if k:
                gate = expit(sums[k - 1])
                slopes = slopes @ member.mlp.layers(self.w)[k][0] * (gate + inputs[k] * (1 - gate))
        self.m += (1 - rule.mean_decay) * (gradient - self.m)
        self.v += (1 - rule.square_decay) * (gradient**2 - self.v)
        m, v = self.m / (1 - rule.mean_decay**self.t), self.v / (1 - rule.square_decay**self.t)
        self.w += rule.step_size * m / (np.sqrt(v) + rule.epsilon)
        self.w *= 1 - rule.step_size * member.decay / (count + 100)
        self.averaged += max(member.averaging, 8 / (self.t + 8)) * (self.w - self.averaged)


class Trees(Replaying):
    """Boosting on the raw inputs. The member's questions are random, so it takes them as given."""

    def __init__(self, member):
        super().__init__(member)
        self.trees, self.worths, self.grown = {}, {}, 0

    def leaves(self, inputs, questions, thresholds):
        above = inputs[..., self.buffer.encoding["input"][questions]] > thresholds
        return above @ 2 ** np.arange(trees.DEPTH)

    def total(self, inputs):
        return sum(values[self.leaves(inputs, *asked)] for asked, values in self.trees.values())

    def predict(self, e):
        return e.baseline + self.total(e.inputs) / e.gain

    def learn(self, e):
        member, limit = self.member, e.limit * e.gain
        if member.grown == self.grown:
            return
        is_full = self.grown >= member.worths.size
        tree = min(self.worths, key=self.worths.get) if is_full else self.grown
        self.trees.pop(tree, None)
        (_, baselines, targets, weights), inputs = self.kept(), self.buffer.inputs
        inputs = inputs[: len(targets)]
        errors, curvatures = self.slopes(baselines + self.total(inputs), targets)
        asked = member.questions[tree].copy(), member.thresholds[tree].copy()
        in_leaf = weights * (self.leaves(inputs, *asked) == np.arange(trees.LEAVES)[:, None])
        G, H = in_leaf @ errors.clip(-limit, limit), in_leaf @ curvatures
        values = member.step_size * G / (H + member.penalty)
        self.trees[tree], self.worths[tree] = (asked, values), np.average(values**2, weights=H)
        self.grown += 1


class Neighbours(Replaying):
    """Every distance in full, and a sort."""

    def __init__(self, member):
        super().__init__(member)
        self.weights, self.powers = member.weights.copy(), member.powers.copy()
        self.noise = member.noise

    def predict(self, e):
        member, (z, baselines, targets, weights) = self.member, self.kept()
        points, point = (np.floor(each * neighbours.STEPS) for each in (z, e.z.astype(float)))
        shares = self.weights * (neighbours.TOTAL_WEIGHT / self.weights.sum())
        distances = abs(points - point) @ np.floor(shares)
        near = np.lexsort([-np.arange(len(z)), distances])[: neighbours.NEIGHBOURS]
        self.slope = member.sharpness / (distances[near].max() + 1)
        kernel = weights[near] * np.exp(-self.slope * (distances[near] - distances.min()))
        self.shares, self.gaps = kernel / (kernel.sum() + member.prior), abs(z[near] - e.z)
        self.misses = self.outcome(targets[near]) - self.mean(baselines[near])
        expected = (1 - self.shares.sum()) * self.mean(e.shift + e.gain * e.baseline)
        expected += self.shares @ self.mean(baselines[near])
        correction = self.score(expected + self.shares @ self.misses) - self.score(expected)
        self.scores = e.baseline + correction / e.gain
        return self.scores

    def learn(self, e):
        errors = e.gain * self.slopes(self.scores, e.target)[0].clip(-e.limit, e.limit)
        self.noise += max(1 / self.buffer.age, 0.002) * (errors @ errors - self.noise)
        pulls, shares = self.misses @ errors / self.noise, self.weights / self.weights.sum()
        gradient = -(self.shares * (pulls - self.shares @ pulls)) @ self.gaps
        gradient *= self.slope * neighbours.STEPS * neighbours.TOTAL_WEIGHT
        slopes = shares * (gradient - shares @ gradient)
        self.powers = 0.9999 * self.powers + slopes**2 + 1e-6
        changes = 1 + self.member.step_size * slopes / np.sqrt(self.powers)
        self.weights = np.maximum(shares * shares.size * changes, 0.01)


class GroupedKalman(Twin):
    """With no drift, each group's filter is a ridge regression on that group's examples."""

    def __init__(self, member):
        self.member, self.rule, self.groups = member, member.state.rule, defaultdict(list)

    def group(self, e):
        return e.series if self.member.is_by_series else min(int(np.log2(e.steps)), 6)

    def inputs(self, e):
        return np.r_[e.baseline, e.x[self.member.chosen]]

    def fitted(self, group, e):
        x = self.inputs(e)
        X, y, weights = np.hsplit(np.reshape(self.groups[group], (-1, x.size + 2)), [-2, -1])
        ridge = self.rule.noise / self.rule.variance * np.eye(x.size)
        return e.baseline + x @ np.linalg.solve(X.T @ (weights * X) + ridge, X.T @ (weights * y))

    def predict(self, e):
        """A range of steps with no examples yet goes by the nearest shorter one that has some."""
        group = self.group(e)
        while group and not (self.member.is_by_series or self.groups[group]):
            group -= 1
        return self.fitted(group, e)

    def learn(self, e):
        (error,) = e.target - self.fitted(self.group(e), e)
        weight = e.precision * e.weight * min(1, e.limit / abs(error))
        self.groups[self.group(e)].append(np.r_[self.inputs(e), e.target - e.baseline, weight])
