"""The default models on nonlinear tables, beside LightGBM and River's adaptive forest."""

import time

import numpy as np

from benchmarks.harness import Comparison, Side

FOREST_ROWS = 2000  # of the first, where its trees are small and it is at its quickest


def table(rows, columns, classes):
    """Friedman's first function of five columns. With classes, the target is its quantile."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    a, b, c, d, e = X[:, :5].T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=rows)
    return X, np.argsort(np.argsort(y)) * classes // rows if classes else y


def time_ours(X, y, classes):
    import nexting as nx

    kind = nx.MultiClassifier if classes > 2 else nx.Classifier if classes else nx.Regressor
    kind().learn_many(X[:3000], y[:3000])  # compiles
    began = time.process_time()
    kind().learn_many(X, y)
    return (time.process_time() - began) / len(y)


def time_lightgbm(X, y, classes):
    """Fitted afresh whenever the rows have grown by a tenth, on one thread."""
    import lightgbm

    objective = "multiclass" if classes > 2 else "binary" if classes else "regression"
    settings = {"objective": objective, "num_class": classes if classes > 2 else 1}
    settings |= {"learning_rate": 0.05, "num_leaves": 15, "num_threads": 1, "verbose": -1}
    began, seen = time.process_time(), 100
    while seen < len(y):
        rows = lightgbm.Dataset(X[:seen], y[:seen])
        model = lightgbm.train(settings, rows, 75 if classes > 2 else 150)
        model.predict(X[seen : (seen := seen + seen // 10)], num_threads=1)
    return (time.process_time() - began) / len(y)


def time_forest(X, y, classes):
    from river.forest import ARFRegressor

    model, rows = ARFRegressor(seed=0), [dict(enumerate(x)) for x in X[:FOREST_ROWS].tolist()]
    began = time.process_time()
    for x, target in zip(rows, y.tolist(), strict=False):
        model.predict_one(x)
        model.learn_one(x, target)
    return (time.process_time() - began) / len(rows)


def row_time(who, rows, columns, classes):
    timer = {"ours": time_ours, "lightgbm": time_lightgbm, "forest": time_forest}[who]
    return timer(*table(rows, columns, classes), classes)


def slowest_call():
    import nexting as nx

    X, y = table(60_000, 20, 0)
    rows = [{f"x{j}": value for j, value in enumerate(x)} for x in X.tolist()]
    slowest = []
    for _ in range(2):  # the first compiles
        model, times = nx.Regressor(), [time.perf_counter()]
        for x, target in zip(rows, y.tolist(), strict=True):
            model.learn(x, target)
            times.append(time.perf_counter())
        slowest.append(np.diff(times).max())
    return slowest[-1]


def beside(peer, kind, shape, target):
    names = {"lightgbm": "refitted LightGBM", "forest": "River's adaptive forest"}
    return Comparison(
        f"A row of {shape[0]:,} × {shape[1]}, {kind}",
        Side(row_time, ("ours", *shape)),
        Side(row_time, (peer, *shape), "experts", names[peer]),
        target,
    )


COMPARISONS = [
    beside("lightgbm", "a number", (20_000, 10, 0), 5),
    beside("lightgbm", "two classes", (20_000, 10, 2), 5),
    beside("lightgbm", "ten classes", (10_000, 10, 10), 5),
    beside("lightgbm", "a number", (2000, 10, 0), 5),
    beside("lightgbm", "a number", (10_000, 100, 0), 5),
    beside("forest", "a number", (20_000, 10, 0), 25),
    Comparison("The slowest `learn` call of 60,000, at 20 columns", Side(slowest_call)),
]
