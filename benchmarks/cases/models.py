"""The ready-made models from Python, beside River's scaler and linear model."""

import time

import numpy as np

from benchmarks.harness import Comparison, Side, best


def stream(rows, numbers, texts, binary):
    """Dicts with a daily season, whose text columns hold from 10 to 10,000 different values."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, numbers))
    y = X[:, :5].sum(axis=1) + np.sin(np.arange(rows) * np.pi / 12) + rng.standard_normal(rows)
    columns = {f"x{j}": X[:, j].tolist() for j in range(numbers)}
    for j in range(texts):
        columns[f"text{j}"] = rng.integers(10 ** (1 + j % 4), size=rows).astype(str).tolist()
    return columns, (y > 0 if binary else y).tolist()


def dicts(numbers, texts, binary):
    columns, y = stream(min(100_000, 2_000_000 // (numbers + texts)), numbers, texts, binary)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return list(zip(rows, y, strict=True))


def each(learn, pairs):
    """No row comes twice, or members that remember rows would seem to earn their time."""
    warming = len(pairs) // 50
    for x, y in pairs[:warming]:
        learn(x, y)
    began = time.perf_counter()
    for x, y in pairs[warming:]:
        learn(x, y)
    return (time.perf_counter() - began) / (len(pairs) - warming)


def model(binary, rule=None):
    import nexting as nx

    return (nx.Classifier if binary else nx.Regressor)(rule=rule and nx.rules.named(rule))


def ours_dict(numbers, texts, binary):
    return each(model(binary).learn, dicts(numbers, texts, binary))


def ours_keyed(numbers, texts, binary):
    learner = model(binary)

    def learn(x, y):
        learner.observe(0, x)
        learner.resolve(0, y)

    return each(learn, dicts(numbers, texts, binary))


def ours_frame(numbers, texts, binary, rule=None):
    import polars as pl

    columns, y = stream(min(100_000, 2_000_000 // (numbers + texts)), numbers, texts, binary)
    frame, y, learner = pl.DataFrame(columns), np.array(y), model(binary, rule)
    return best(lambda: learner.learn_many(frame, y), len(y), repeats=2)


def river_dict(numbers, texts, binary):
    from river import compose, linear_model, preprocessing

    features = preprocessing.StandardScaler()
    if texts:
        encoder = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
        features = (compose.SelectType(float) | features) + encoder
    last = linear_model.LogisticRegression() if binary else linear_model.LinearRegression()
    pipeline = features | last
    predict = pipeline.predict_proba_one if binary else pipeline.predict_one

    def learn(x, y):
        predict(x)
        pipeline.learn_one(x, y)

    return each(learn, dicts(numbers, texts, binary)[: 400_000 // (numbers + texts)])


def against_river(call, ours, numbers, texts=0, binary=False, rule=None, target=1.0):
    kind, shape = "Classifier" if binary else "Regressor", (numbers, texts, binary)
    columns = f"{numbers:,} numeric" + (f", {texts} text" if texts else "")
    return Comparison(
        f"`{kind}` {call}, columns: {columns}",
        Side(ours, (*shape, rule) if rule else shape),
        Side(river_dict, shape, "river", "River scaler + linear"),
        target,
    )


COMPARISONS = [
    against_river("on a dict", ours_dict, 20),
    against_river("on a dict", ours_dict, 1),
    against_river("on a dict", ours_dict, 997),
    against_river("on a dict", ours_dict, 3, texts=12, binary=True),
    against_river("with `observe` and `resolve`", ours_keyed, 20, binary=True),
    against_river("on a frame", ours_frame, 20),
    against_river("with IDBD on a frame", ours_frame, 20, rule="idbd"),
    against_river("on a frame", ours_frame, 10_007),
    against_river("on a frame", ours_frame, 3, texts=12, binary=True),
]
