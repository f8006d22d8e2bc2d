"""Generate and test, after Mahmood and Sutton (2013): searching for features beats having many.

The task and the step size were not checked against the paper, and the numbers are references from
an independent run of the same equations.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from nexting.approximators.threshold_units import ThresholdUnits
from nexting.compiler.arithmetic import total
from nexting.experiments.candidates import Candidate
from nexting.experiments.replications.curves import curve_table
from nexting.experiments.replications.results import Check, Plate, Replication
from nexting.experiments.statistics import interval
from nexting.experiments.sweeps import sweep
from nexting.reports import figures
from nexting.rules.contract import Rule
from nexting.tasks import ThresholdTarget

RATES = {"Fixed": 0.0, "Search": 1 / 200}
# The error over the last 20,000 of 300,000 examples, by way and number of features.
REFERENCES = {
    ("Fixed", 100): 2.43,
    ("Fixed", 1000): 1.81,
    ("Fixed", 10_000): 1.62,
    ("Search", 100): 1.87,
    ("Search", 1000): 1.54,
}
STEPS, POINTS = 300_000, 15


class Weight(NamedTuple):
    w: float
    square: float  # the mean of x·x so far


@dataclass(frozen=True)
class ScaledLMS(Rule):
    step_size: float = 0.1

    shared: ClassVar[tuple[str, ...]] = ("square",)

    def initial(self) -> Weight:
        return Weight(w=0.0, square=0.0)

    def update(self, s: Weight, x: float, error: float, t: float) -> Weight:
        square = s.square + (total(x * x) - s.square) / (t + 1)
        return Weight(s.w + self.step_size / square * error * x, square)


def replicate(seeds: int = 10, most_features: int = 10_000) -> Replication:
    task, cases = ThresholdTarget(), [case for case in REFERENCES if case[1] <= most_features]
    names = [f"{way}, {n:,} features" for way, n in cases]
    candidates = [
        Candidate(name, ScaledLMS(), ThresholdUnits(task.inputs, n, renewal=RATES[way]))
        for name, (way, n) in zip(names, cases, strict=True)
    ]
    results = sweep(task, candidates, steps=STEPS, seeds=seeds, points=POINTS)
    late = dict(zip(cases, results.curves[..., -1].mean(axis=1), strict=True))
    checks = [
        Check.near(f"{name}: final error", late[case], REFERENCES[case], 0.25, "reference")
        for name, case in zip(names, cases, strict=True)
    ]
    for n in (n for way, n in cases if way == "Search"):
        search = late["Search", n]
        checks.append(Check.below(f"Search beats {n:,} fixed", search, late["Fixed", n], "claim"))
        if (more := late.get(("Fixed", 10 * n))) is not None:
            quantity = f"Search with {n:,} matches {10 * n:,} fixed"
            checks.append(Check.near(quantity, search, more, 0.2, "reference"))

    marks, (figure, (axes,)) = results.protocol.marks, figures.new_figure(panel=(6.2, 3.4))
    curves = dict(zip(names, map(interval, results.curves), strict=True))
    for (way, n), (name, curve) in zip(cases, curves.items(), strict=True):
        color, line = figures.COLORS[len(str(n)) - 3], "-" if RATES[way] else "--"
        axes.plot(marks, curve.mean, line, color=color, linewidth=1.4, label=name)
    axes.axhline(task.noise**2, color=figures.MUTED, linestyle=":", label="The noise")
    figures.count_along(axes, STEPS)
    figures.label(axes, "Examples", "Mean squared error", "Generate and test")
    figures.legend(axes, "outside")
    plate = Plate("generate_and_test", figure, curve_table("examples", marks, "error", curves))
    return Replication("Generate and test, after Mahmood and Sutton (2013)", [plate], checks)
