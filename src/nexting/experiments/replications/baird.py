"""Sutton and Barto (2018), Figures 11.2, 11.5 and 11.6: Baird's counterexample.

The book prints no numbers, so these are references from an independent run of its equations. The
expected updates are deterministic, and are checked to every digit of those.
"""

import inspect
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nexting.compiler.sparse import Floats
from nexting.experiments.replications.curves import stacked
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.learners.value import ValueFunction
from nexting.reports import figures
from nexting.rules import GTD2, TD, TDC, TDRC, EmphaticTD
from nexting.tasks import Baird

TASK, STEPS = Baird(), 1000
X = TASK.feature_matrix()
# After 1,000 expected updates: w₁ to w₆, which are equal, w₇, w₈, √VE and √PBE.
REFERENCES: dict[Any, tuple[float, ...]] = {
    TD(0.01): (114.434, 6.850, 335.001, 581.355, 98.370),
    TDC(0.005, step_size_ratio=10): (2.135, 6.628, -2.338, 1.9355, 0.0074),
    GTD2(0.005, step_size_ratio=10): (2.135, 6.628, -2.338, 1.9353, 0.0074),
    TDRC(2**-6): (2.992, 6.354, -0.317, 5.6736, 0.0219),
    EmphaticTD(0.03): (1.692, 6.769, -3.385, 0.0, 0.0),
}
QUANTITIES = ("w₁", "w₇", "w₈", "√VE", "√PBE")


def sampled(rule: Any, seed: int) -> Floats:
    """The weights after each step of one run."""
    value = ValueFunction(rule, TASK.width, record_every=1)
    states, rewards, discounts, ratios = TASK.sample(STEPS + 1, seed)
    value.weights = TASK.initial_weights
    value.step_many(states, rewards, discounts, ratios=ratios)
    return value.history.weights


def expected(rule: Any) -> Floats:
    """The weights after each sweep, which averages the rule's own update over all transitions."""
    record, wanted = type(rule.initial()), list(inspect.signature(rule.update).parameters)[1:]
    s = record(np.array(TASK.initial_weights, float), *np.zeros((len(record._fields) - 1, 8)))
    path, gamma, mu = [s.w], TASK.discount, TASK.distribution
    carried = (TASK.emphasis() / mu - 1) / gamma  # what a state's expected F comes from
    for t in range(STEPS):
        results = []
        for x, followon in zip(X, carried, strict=True):
            given = s._replace(followon=followon) if "followon" in record._fields else s
            # The solid action is taken once in seven, with a ratio of 7. The others' is 0.
            for ratio in 7.0, 0.0:
                known = {"x": x, "next_x": X[-1], "error": s.w @ (gamma * X[-1] - x), "t": t}
                known |= {"ratio": ratio, "previous_discount": gamma, "discount": gamma}
                new = rule.update(given, **{name: known[name] for name in wanted})
                results.append(np.broadcast_arrays(*new))
        s = record(*np.tensordot(np.outer(mu, [1 / 7, 6 / 7]).ravel(), results, 1))
        path.append(s.w)
    return np.array(path)


def replicate(runs: int = 50) -> Replication:
    paths = {type(rule).__name__: expected(rule) for rule in REFERENCES}
    checks = [
        Check.near(f"{quantity} at the start", ours, value, 0.00005, "exact")
        for quantity, ours, value in zip(
            QUANTITIES[3:], _errors(paths["TD"][0]), (5.3184, 8.2214), strict=True
        )
    ]
    for (name, path), values in zip(paths.items(), REFERENCES.values(), strict=True):
        found = *path[-1, [0, 6, 7]], *_errors(path[-1])
        for quantity, ours, value in zip(QUANTITIES, found, values, strict=True):
            rounding = 0.00005 if quantity[0] == "√" and value < 10 else 0.0005
            checks.append(
                Check.near(f"Expected {name}: {quantity}", ours, value, rounding, "reference")
            )

    td, tdc = (
        np.array([sampled(rule, seed) for seed in range(runs)]) for rule in [*REFERENCES][:2]
    )
    w8, pbe = np.median(td[:, -1, 7]), np.median(_errors(tdc[:, -1])[1])
    # The references are the middles of the ranges that hold 90% of runs.
    checks.append(Check.near("Sampled TD: median w₈", w8, 357, 124, "reference"))
    checks.append(Check.near("Sampled TDC: median √PBE", pbe, 0.15, 0.11, "reference"))
    plates = [
        _plate("figure11.2", {"Off-policy TD": td[0], "Expected TD": paths["TD"]}, False),
        _plate("figure11.5", {"TDC": tdc[0], "Expected TDC": paths["TDC"]}, True),
        _plate("figure11.6", {"Expected emphatic TD": paths["EmphaticTD"]}, True),
    ]
    return Replication("Sutton and Barto (2018): Baird's counterexample", plates, checks)


def _errors(weights: Floats) -> tuple[Any, Any]:
    return np.sqrt(TASK.value_error(weights @ X.T)), np.sqrt(TASK.projected_bellman_error(weights))


def _plate(name: str, paths: dict[str, Floats], with_errors: bool) -> Plate:
    size = (3.7 if len(paths) > 1 else 4.8, 3.3)
    (figure, panels), tables = figures.new_figure(columns=len(paths), panel=size, share_y=True), []
    for axes, (method, path) in zip(panels, paths.items(), strict=True):
        errors = dict(zip(QUANTITIES[3:], _errors(path), strict=True))
        _draw(axes, path, errors if with_errors else {})
        figures.label(axes, "Sweeps" if "Expected" in method else "Steps", "", method)
        table: dict[str, Any] = {"method": [method] * len(path), "step": np.arange(len(path))}
        table |= {f"w{i + 1}": w for i, w in enumerate(path.T)}
        tables.append(
            table | dict(zip(("root_value_error", "root_pbe"), errors.values(), strict=True))
        )
    figures.legend(panels[-1], "outside")
    return Plate(name, figure, stacked(tables))


def _draw(axes: Axes, path: Floats, errors: dict[str, Floats]) -> None:
    axes.plot(path[:, :6], color=figures.COLORS[0], linewidth=0.8)[0].set_label("w₁ to w₆")
    for i, color in zip((6, 7), figures.COLORS[1:], strict=False):
        axes.plot(path[:, i], color=color, linewidth=1.2, label=QUANTITIES[i - 5])
    for (quantity, values), line in zip(errors.items(), ("-", "--"), strict=False):
        axes.plot(values, line, color=figures.INK, linewidth=1.2, label=quantity)
    axes.set_xlim(0, STEPS)
