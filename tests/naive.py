"""Slow, obvious twins of the rules, written from the papers' equations on whole NumPy vectors.

Each is a generator of the predictions made before learning.
"""

import numpy as np


def _link(output, logistic):
    p = 1 / (1 + np.exp(-output)) if logistic else output
    return p, p * (1 - p) if logistic else 1


def lms(r, X, y, logistic=False):
    w = np.zeros(X.shape[1])
    for t, (x, target) in enumerate(zip(X, y, strict=True)):
        p, _ = _link(w @ x, logistic)
        yield p
        w += np.asarray(r.step_size) / (1 + t / (r.halve_after or np.inf)) * (target - p) * x


def nlms(r, X, y, logistic=False):
    w = np.zeros(X.shape[1])
    for x, target in zip(X, y, strict=True):
        p, _ = _link(w @ x, logistic)
        yield p
        w += r.step_size * (target - p) * x / (r.regularization + x @ x)


def idbd(r, X, y, logistic=False):
    w, h, beta = np.zeros((3, X.shape[1]))
    beta += np.log(r.step_size)
    for x, target in zip(X, y, strict=True):
        p, c = _link(w @ x, logistic)
        yield p
        e = target - p
        beta += r.meta_step_size * e * x * h
        alpha = np.exp(beta)
        w += alpha * e * x
        h = h * np.maximum(1 - alpha * x**2 * c, 0) + alpha * e * x


def autostep(r, X, y, logistic=False):
    w, h, v, alpha = np.zeros((4, X.shape[1]))
    alpha += r.step_size
    for x, target in zip(X, y, strict=True):
        p, c = _link(w @ x, logistic)
        yield p
        e = target - p
        g = e * x * h
        v = np.maximum(abs(g), v + alpha * x**2 * c / r.timescale * (abs(g) - v))
        alpha[v != 0] *= np.exp(r.meta_step_size * g[v != 0] / v[v != 0])
        alpha /= max(1, c * alpha @ x**2)
        w += alpha * e * x
        h = h * (1 - alpha * x**2 * c) + alpha * e * x


def k1(r, X, y, logistic=False):
    w, h, beta = np.zeros((3, X.shape[1]))
    beta += np.log(r.step_size)
    for x, target in zip(X, y, strict=True):
        p, c = _link(w @ x, logistic)
        yield p
        e = target - p
        beta += r.meta_step_size * e * x * h
        k = np.exp(beta) * x / (r.noise + c * np.exp(beta) @ x**2)
        w += k * e
        h = (h + k * e) * np.maximum(1 - k * x * c, 0)


def rls(r, X, y):
    """The weighted ridge regression that RLS solves, solved afresh each time."""
    A, b = r.regularization * np.eye(X.shape[1]), np.zeros(X.shape[1])
    for x, target in zip(X, y, strict=True):
        yield np.linalg.solve(A, b) @ x
        A, b = r.forgetting * A + np.outer(x, x), r.forgetting * b + target * x


def kalman(r, X, y):
    identity = np.eye(X.shape[1])
    w, P = np.zeros(X.shape[1]), r.variance * identity
    for x, target in zip(X, y, strict=True):
        yield w @ x
        gain = P @ x / (r.noise + x @ P @ x)
        w = w + gain * (target - w @ x)
        P = (identity - np.outer(gain, x)) @ P + np.asarray(r.drift) * identity


def _transitions(X, rewards, discounts):
    """(x, reward, γ, γ', x') for every row after the first."""
    before = np.r_[0, discounts[1:-1]]
    return zip(X[:-1], rewards[1:], before, discounts[1:], X[1:], strict=True)


def td(r, X, rewards, discounts):
    w, z = np.zeros((2, X.shape[1]))
    yield 0
    for t, (x, c, gamma, next_gamma, next_x) in enumerate(_transitions(X, rewards, discounts)):
        yield w @ next_x
        z *= gamma * r.trace_decay
        z = np.where(x == 1, 1, z) if r.replacing else z + x
        alpha = r.step_size / (1 + t / (r.halve_after or np.inf))
        w += alpha * (c + next_gamma * w @ next_x - w @ x) * z


def true_online_td(r, X, rewards, discounts):
    (w, z), old, alpha = np.zeros((2, X.shape[1])), 0, r.step_size
    yield 0
    for x, c, gamma, next_gamma, next_x in _transitions(X, rewards, discounts):
        v, next_v = w @ x, w @ next_x
        yield next_v
        delta, decay = c + next_gamma * next_v - v, gamma * r.trace_decay
        z = decay * z + (1 - alpha * decay * z @ x) * x
        w += alpha * (delta + v - old) * z - alpha * (v - old) * x
        old = next_v


def tidbd(r, X, rewards, discounts):
    w, z, h, beta = np.zeros((4, X.shape[1]))
    beta += np.log(r.step_size)
    yield 0
    for x, c, gamma, next_gamma, next_x in _transitions(X, rewards, discounts):
        yield w @ next_x
        delta = c + next_gamma * w @ next_x - w @ x
        beta += r.meta_step_size * delta * x * h
        alpha = np.exp(beta)
        z = gamma * r.trace_decay * z + x
        w += alpha * delta * z
        h = h * np.maximum(1 - alpha * x * z, 0) + alpha * delta * z


def autotidbd(r, X, rewards, discounts):
    w, z, h, eta, beta = np.zeros((5, X.shape[1]))
    beta += np.log(r.step_size)
    yield 0
    for x, c, gamma, next_gamma, next_x in _transitions(X, rewards, discounts):
        yield w @ next_x
        delta, d = c + next_gamma * w @ next_x - w @ x, next_gamma * next_x - x
        falling = eta - np.exp(beta) * d * z / r.timescale * (abs(delta * x * h) - eta)
        eta = np.maximum(abs(delta * d * h), falling)
        beta[eta > 0] -= (r.meta_step_size * delta * d * h)[eta > 0] / eta[eta > 0]
        beta -= np.log(max(1, -np.exp(beta) @ (d * z)))
        alpha = np.exp(beta)
        z = gamma * r.trace_decay * z + x
        w += alpha * delta * z
        h = h * np.maximum(1 + alpha * d * z, 0) + alpha * delta * z


def swifttd(r, X, rewards, discounts):
    w, z, u, h, h_next, z_bar, p, beta = np.zeros((8, X.shape[1]))
    beta += np.log(r.step_size)
    old = D = 0
    for x, c, gamma in zip(X, rewards, discounts, strict=True):
        v = w @ x
        yield v
        delta = c + gamma * v - old
        change = delta * z - D * u
        w += change
        beta += r.meta_step_size / np.exp(beta) * (delta - D) * p
        beta = np.clip(beta, np.log(r.min_step_size), np.log(r.max_rate))
        h_old, h = h, h_next + delta * z_bar - D * u
        z, p, z_bar = gamma * r.trace_decay * np.array([z, p, z_bar])
        D, tau, T = change @ x, np.exp(beta) @ x**2, z @ x
        u = min(1, r.max_rate / tau) * np.exp(beta) * x
        z += u * (1 - T)
        p += h_old * x
        z_bar += u * (1 - T - z_bar * x)
        h_next = h - h_old * x * (z - u) - h * u * x
        if tau > r.max_rate:
            h, h_next, z_bar = np.zeros((3, x.size))
            beta += x**2 * np.log(r.step_size_decay)
        old = v


def obgd(r, X, rewards, discounts):
    w, z = np.zeros((2, X.shape[1]))
    yield 0
    for x, c, gamma, next_gamma, next_x in _transitions(X, rewards, discounts):
        yield w @ next_x
        delta = c + next_gamma * w @ next_x - w @ x
        z = gamma * r.trace_decay * z + x
        M = r.step_size * r.caution * max(abs(delta), 1) * abs(z).sum()
        w += r.step_size / max(M, 1) * delta * z


def adam(r, X, rewards, discounts):
    w, z, m, v = np.zeros((4, X.shape[1]))
    yield 0
    for t, (x, c, gamma, next_gamma, next_x) in enumerate(_transitions(X, rewards, discounts), 1):
        yield w @ next_x
        z = gamma * r.trace_decay * z + x
        g = -(c + next_gamma * w @ next_x - w @ x) * z
        m = r.mean_decay * m + (1 - r.mean_decay) * g
        v = r.square_decay * v + (1 - r.square_decay) * g**2
        m_hat, v_hat = m / (1 - r.mean_decay**t), v / (1 - r.square_decay**t)
        w -= r.step_size * m_hat / (np.sqrt(v_hat) + r.epsilon)


def adamax(r, X, rewards, discounts):
    w, z, m, u = np.zeros((4, X.shape[1]))
    yield 0
    for t, (x, c, gamma, next_gamma, next_x) in enumerate(_transitions(X, rewards, discounts), 1):
        yield w @ next_x
        z = gamma * r.trace_decay * z + x
        g = -(c + next_gamma * w @ next_x - w @ x) * z
        m = r.mean_decay * m + (1 - r.mean_decay) * g
        u = np.maximum(r.peak_decay * u, abs(g))
        w -= r.step_size / (1 - r.mean_decay**t) * m / (u + r.epsilon)


def _off_policy(X, rewards, discounts, ratios):
    return zip(_transitions(X, rewards, discounts), ratios[1:], strict=True)


def off_policy_td(r, X, rewards, discounts, ratios):
    w, z = np.zeros((2, X.shape[1]))
    yield 0
    for (x, c, gamma, next_gamma, next_x), rho in _off_policy(X, rewards, discounts, ratios):
        yield w @ next_x
        z = rho * (gamma * r.trace_decay * z + x)
        w += r.step_size * (c + next_gamma * w @ next_x - w @ x) * z


def gradient_td(r, X, rewards, discounts, ratios):
    """TDC, GTD2 and TDRC."""
    (w, z, h), alpha = np.zeros((3, X.shape[1])), r.step_size
    yield 0
    for (x, c, gamma, next_gamma, next_x), rho in _off_policy(X, rewards, discounts, ratios):
        yield w @ next_x
        delta = c + next_gamma * w @ next_x - w @ x
        z = rho * (gamma * r.trace_decay * z + x)
        k = next_gamma * (1 - r.trace_decay) * (z @ h) * next_x
        w += alpha * ((h @ x * x if type(r).__name__ == "GTD2" else delta * z) - k)
        decay = getattr(r, "correction_decay", 0) * h
        h += r.step_size_ratio * alpha * (delta * z - h @ x * x - decay)


def emphatic_td(r, X, rewards, discounts, ratios):
    (w, z), F, previous_rho = np.zeros((2, X.shape[1])), 0, 0
    yield 0
    for (x, c, gamma, next_gamma, next_x), rho in _off_policy(X, rewards, discounts, ratios):
        yield w @ next_x
        F, previous_rho = gamma * previous_rho * F + 1, rho
        z = rho * (gamma * r.trace_decay * z + (r.trace_decay + (1 - r.trace_decay) * F) * x)
        w += r.step_size * (c + next_gamma * w @ next_x - w @ x) * z


def differential_td(r, X, rewards, discounts, ratios):
    (w, z), average = np.zeros((2, X.shape[1])), 0
    yield 0
    for (x, c, gamma, next_gamma, next_x), rho in _off_policy(X, rewards, discounts, ratios):
        yield w @ next_x
        delta = c - average + next_gamma * w @ next_x - w @ x
        z = rho * (gamma * r.trace_decay * z + x)
        w += r.step_size * delta * z
        average += r.step_size_ratio * r.step_size * rho * (delta if r.value_based else c - average)


def upgd(r, X, y, logistic=False):
    """Without its noise."""
    w, u = np.zeros((2, X.shape[1]))
    for t, (x, target) in enumerate(zip(X, y, strict=True), 1):
        p, _ = _link(w @ x, logistic)
        yield p
        g = (p - target) * x
        u = r.utility_decay * u - (1 - r.utility_decay) * g * w
        scaled = u / (1 - r.utility_decay**t) / u.max() if u.max() else 0 * u
        protected = (1 + np.tanh(scaled / 2)) / 2
        w = (1 - r.step_size * r.weight_decay) * w - 2 * r.step_size * g * (1 - protected)


def lstd(r, X, rewards, discounts):
    """Solves A w = b afresh each time. The first state is a step of forgetting too."""
    A, (b, z) = r.forgetting * r.regularization * np.eye(X.shape[1]), np.zeros((2, X.shape[1]))
    yield 0
    for x, c, gamma, next_gamma, next_x in _transitions(X, rewards, discounts):
        yield np.linalg.solve(A, b) @ next_x
        z = gamma * r.trace_decay * z + x
        A, b = r.forgetting * A + np.outer(z, x - next_gamma * next_x), r.forgetting * b + c * z


def n_step(r, X, rewards, discounts):
    """With LMS. Monte Carlo has no `n`."""
    w, waiting = np.zeros(X.shape[1]), []
    for t, x in enumerate(X):
        yield w @ x
        while waiting and (discounts[t] == 0 or len(waiting) == getattr(r, "n", None)):
            first = waiting.pop(0)
            scale = np.cumprod(np.r_[1, discounts[first + 1 : t + 1]])
            target = scale[:-1] @ rewards[first + 1 : t + 1] + scale[-1] * w @ x
            w += r.rule.step_size * (target - w @ X[first]) * X[first]
        waiting.append(t)


def autok1(r, X, y, logistic=False):
    w, h, v, alpha = np.zeros((4, X.shape[1]))
    alpha += r.step_size
    for x, target in zip(X, y, strict=True):
        p, c = _link(w @ x, logistic)
        yield p
        e = target - p
        g = e * x * h
        v = np.maximum(abs(g), v + (abs(g) - v) / r.timescale)
        alpha[v != 0] *= np.exp(r.meta_step_size * g[v != 0] / v[v != 0])
        alpha = alpha.clip(1e-8, 100)
        k = alpha * x / (1 + c * alpha @ x**2)
        w += k * e
        h = (h + k * e) * (1 - k * x * c)


def diagonal_kalman(r, X, y, logistic=False):
    """The full filter, with its covariances thrown away after every step."""
    w, P = np.zeros(X.shape[1]), r.variance * np.eye(X.shape[1])
    for x, target in zip(X, y, strict=True):
        p, c = _link(w @ x, logistic)
        yield p
        g = P @ x
        w += g * (target - p) / (1 + c * x @ g)
        P = np.diag(np.diag(P - c * np.outer(g, g) / (1 + c * x @ g)) + r.drift)
