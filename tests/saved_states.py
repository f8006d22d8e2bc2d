"""One saved state of each kind, which every later release must open and resume.

Run this file to add what `tests/saved/` lacks for the current format. Each kind is a function that
goes on from the state at `path`, or begins it, through one half of a fixed stream, and returns its
predictions.
"""

import contextlib
import csv
import datetime as dt
import gzip
import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np

import nexting as nx
from nexting.cli import run
from nexting.rules import built_in
from nexting.state import VERSION

FOLDER = Path(__file__).with_name("saved")
HALF, COMPARED = 300, 20
X = (np.arange(1, 2 * HALF + 1)[:, None] ** 2 * [7919, 104_729, 1_299_709] % 1009) / 1009
Y = X @ [1.0, -2.0, 0.0] + np.sin(np.arange(2 * HALF) / 4)
DISCOUNTS = 0.9 * (np.arange(2 * HALF) % 47 > 0)
START = dt.datetime(2026, 1, 1)
ROWS = [
    {"time": START + dt.timedelta(hours=t), "a": a, "b": b, "kind": "pqr"[int(3 * c)]}
    for t, (a, b, c) in enumerate(X.tolist())
]


def learner(make, learn):
    def kind(path, span):
        model = nx.load(path) if path.exists() else make()
        predictions = learn(model, span)
        model.save(path)
        return predictions

    return kind


def supervised(make, inputs=X, y=Y):
    return learner(make, lambda model, span: model.learn_many(inputs[span], y[span]))


def value(rule, features):
    return learner(
        lambda: nx.ValueFunction(rule, features),
        lambda model, span: model.step_many(X[span], Y[span], DISCOUNTS[span]),
    )


def acting(make):
    return learner(make, lambda agent, span: [*map(agent.step, X[span], Y[span], DISCOUNTS[span])])


def late_labels(model, span):
    predictions = []
    for t in range(span.start, span.stop):
        predictions.append(model.observe(f"row {t}", ROWS[t]))
        if t >= 5:
            model.resolve(f"row {t - 5}", Y[t - 5] > -0.5)
    return predictions


def forecasts(model, span):
    rows = [ROWS[t] | {"y": Y[t], "shop": t % 2} for t in range(span.start, span.stop)]
    model.learn_many(rows[:-4] + [row | {"y": None} for row in rows[-4:]])
    return model.forecast()["prediction"].to_list()


def table(count):
    lines = (
        ",".join(map(str, [*row.values(), y])) for row, y in zip(ROWS[:count], Y, strict=False)
    )
    return "time,a,b,kind,y\n" + "".join(f"{line}\n" for line in lines)


def log(count):
    """Each session outlasts the start of the next, so one is open whenever the state is saved."""
    events = []
    for t, row in enumerate(ROWS[:count]):
        common = {"timestamp": f"{row['time'].isoformat()}Z", "src_ip": f"192.0.2.{t % 7}"}
        for kind, session, more in [
            ("session.connect", t, {"protocol": "ssh"}),
            ("client.version", t, {"version": f"SSH-2.0-{row['kind']}"}),
            ("login.failed", t, {"username": "root", "password": "x"}),
            ("command.input" if ROWS[t - 1]["kind"] == "p" else "session.closed", t - 1, {}),
        ]:
            events.append({"eventid": f"cowrie.{kind}", "session": f"s{session}", **common, **more})
    return "".join(f"{json.dumps(event)}\n" for event in events)


def command(name, content, column, *flags):
    def kind(path, span):
        with contextlib.chdir(path.parent):
            Path("input").write_text(content(span.stop))
            output = Path(f"from {span.start}.csv")
            assert (
                run([name, "input", *flags, f"--state={path.name}", f"--predictions={output}"]) == 0
            )
            return [float(row[column]) for row in csv.DictReader(output.read_text().splitlines())]

    return kind


TILES = nx.TileCoding([0] * 3, [1] * 3, tiles=2, tilings=4)
MAPS = nx.Fourier([0] * 3, [1] * 3, 1) + nx.Polynomial(0, 1, 2).on([1], 3) + nx.Identity(3)
MAPS += nx.StateAggregation([0] * 3, [1] * 3, 2) + nx.CoarseCoding(X[:4], 0.5)
MAPS += nx.RadialBasis(X[:4], 0.5)
RENEWAL = nx.ContinualBackprop(0.01, maturity=10)
TRUNK = nx.MLP(3, (4,), outputs=3, activation="tanh", precision="float32")
KINDS = {
    **{f"value-{name}": value(rule(), 3) for name, rule in built_in().items()},
    "value-sparse-traces": value(nx.SwiftTD(), TILES),
    "value-sparse-returns": value(nx.MonteCarlo(), TILES),
    "linear": supervised(lambda: nx.Linear(nx.IDBD(), 3, record_every=100)),
    "linear-maps": supervised(lambda: nx.Linear(nx.NLMS(), MAPS, "logistic"), y=Y > 0),
    "linear-network": supervised(lambda: nx.Linear(nx.ObGD(), nx.MLP(3, (4,), dropout=0.1))),
    "horde": learner(
        lambda: nx.Horde(nx.TD(0.1, 0.9), TILES, 3),
        lambda model, span: model.step_many(X[span], X[span], [0, 0.5, 0.9]),
    ),
    "value-sparse-decay": value(nx.TDRC(0.1, 0.5), TILES),
    "value-trace-units": value(nx.Adam(0.01, 0.5), nx.TraceUnits(3, 4, renewal=RENEWAL)),
    "linear-renewal": supervised(lambda: nx.Linear(nx.UPGD(), nx.MLP(3, (4, 4), renewal=RENEWAL))),
    "linear-threshold-units": supervised(
        lambda: nx.Linear(nx.NLMS(), nx.ThresholdUnits(3, 9, renewal=0.01)), X > 0.5
    ),
    "horde-network": learner(
        lambda: nx.Horde([nx.TD(0.01, 0.9), nx.TD(0.01, 0.5), nx.TD()], TRUNK),
        lambda model, span: model.step_many(X[span], X[span], 0.5, ratios=2 * X[span]),
    ),
    "agent": acting(lambda: nx.Agent(3, 2)),
    "sarsa": acting(lambda: nx.Sarsa(nx.NStepTD(3), TILES, 2)),
    "q-learning": acting(lambda: nx.QLearning(nx.TD(0.1, 0.9), TILES, 2, scale_rewards=True)),
    "actor-critic": acting(lambda: nx.ActorCritic(nx.TD(0.01, 0.5), 3, (-1, 1))),
    "standardizer": learner(lambda: nx.Standardizer(3), lambda m, span: m.learn_many(X[span])),
    "anticipator": learner(lambda: nx.Anticipator(5), lambda m, span: m.learn_many(X[span])),
    "regressor": supervised(nx.Regressor, ROWS),
    "regressor-horizon": supervised(lambda: nx.Regressor(horizon=3, rule=nx.IDBD()), ROWS),
    "multiclassifier": supervised(
        nx.MultiClassifier, ROWS, np.array([*"xyz"])[(Y % 3).astype(int)]
    ),
    "forecaster": learner(lambda: nx.Forecaster(12, "y", "shop"), forecasts),
    "classifier-waiting": learner(nx.Classifier, late_labels),
    "command-learn": command("learn", table, "prediction", "--target=y"),
    "command-learn-classes": command("learn", table, "prediction", "--target=kind", "--positive=p"),
    "command-learn-multiclass": command(
        "learn", table, "probability", "--target=kind", "--horizon=2"
    ),
    "command-learn-series": command("learn", table, "prediction", "--target=y", "--series=kind"),
    "command-forecast": command("forecast", table, "prediction", "--target=y", "--steps=20"),
    "command-anticipate": command("anticipate", table, "y@5", "--timescale=5"),
    "command-cowrie": command("cowrie", log, "prediction"),
    "command-events": command(
        "events",
        log,
        "prediction",
        *("--key=src_ip", "--time=timestamp", "--outcome=eventid=cowrie.command.input"),
        *("--within=8h", "--rule=idbd"),
    ),
}


def resume(name, state, folder):
    """The predictions that follow a saved state."""
    (folder / "state").write_bytes(state)
    return np.asarray(KINDS[name](folder / "state", slice(HALF, 2 * HALF))).tolist()


def add(name, folder):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        KINDS[name](Path(first, "state"), slice(0, HALF))
        # A command's state names the files that it has read, and a kept one should name no machine.
        body = Path(first, "state").read_bytes()[:-32].replace(bytes(Path(first).resolve()), b"")
        state = body + hashlib.sha256(body).digest()
        expected = resume(name, state, Path(second))[:COMPARED]
    (folder / f"{name}.gz").write_bytes(gzip.compress(state, mtime=0))
    (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    current = FOLDER / str(VERSION)
    current.mkdir(parents=True, exist_ok=True)
    for missing in KINDS.keys() - {path.stem for path in current.iterdir()}:
        add(missing, current)
