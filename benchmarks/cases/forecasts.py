"""`nexting forecast`, beside statsforecast. Each figure is a whole process, start-up included."""

import numpy as np

from benchmarks.cases.command import FOLDER, run
from benchmarks.harness import Comparison, Side

HOURLY, MONTHLY = (414, 850, 48, (24, 168)), (1428, 100, 18, (12,))  # the sizes in M4 and M3
STATSFORECAST = """
import sys, pandas, statsforecast
from statsforecast.models import MSTL, AutoETS
path, steps, *seasons = sys.argv[1], *map(int, sys.argv[2:])
model = MSTL(seasons) if len(seasons) > 1 else AutoETS(seasons[0])
fitted = statsforecast.StatsForecast([model], freq=1)
fitted.forecast(df=pandas.read_csv(path), h=steps, level=[90]).to_csv(path + ".out")
"""


def panel(series, length, seasons):
    """Each series is a level that wanders, times its seasons and some noise."""
    path = FOLDER / f"panel-{series}-{length}.csv"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        rng, t = np.random.default_rng(0), np.arange(length)
        with path.with_suffix(".draft").open("w") as file:
            file.write("unique_id,ds,y\n")
            for name in range(series):
                waves = sum(np.sin(2 * np.pi * (t / season + rng.random())) for season in seasons)
                drift, noise = 0.01 * rng.normal(size=length).cumsum(), rng.normal(size=length)
                y = np.exp(rng.uniform(2, 9) + 0.2 * waves + drift + 0.03 * noise)
                file.writelines(f"S{name},{k},{value:.2f}\n" for k, value in enumerate(y.tolist()))
        path.with_suffix(".draft").rename(path)
    return path


def forecast(series, length, steps, seasons):
    flags = "--target=y", "--series=unique_id", "--time=ds", f"--steps={steps}"
    path = panel(series, length, seasons)
    return run("-m", "nexting", "forecast", path, *flags, f"--predictions={path}.out")


def ours(figure, series, *shape):
    forecast(20, *shape)  # compiles
    return min(forecast(series, *shape)[figure] for _ in range(2 if series < 5000 else 1))


def statsforecast(series, length, steps, seasons):
    """Its time grows with the series, so it is given fewer and scaled up."""
    _, few, many = (
        run("-c", STATSFORECAST, panel(count, length, seasons), steps, *seasons)[0]
        for count in (2, 2, 2 + series // 10)
    )
    return few + (many - few) * (series - 2) / (series // 10)


COMPARISONS = [
    *(
        Comparison(
            f"{shape[0]:,} series of {shape[1]} {unit}, {shape[2]} steps",
            Side(ours, (0, *shape)),
            Side(statsforecast, shape, "experts", f"statsforecast's {model}"),
            20,
        )
        for shape, unit, model in [(HOURLY, "hours", "MSTL"), (MONTHLY, "months", "AutoETS")]
    ),
    Comparison("1,000 series of 850 hours", Side(ours, (0, 1000, *HOURLY[1:]))),
    Comparison("10,000 series of 850 hours", Side(ours, (0, 10_000, *HOURLY[1:]))),
    Comparison("Their peak memory", Side(ours, (1, 10_000, *HOURLY[1:])), unit="MB"),
]
