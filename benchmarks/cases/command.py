"""File to predictions. Each figure is a whole process, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Comparison, Side

FOLDER = Path(tempfile.gettempdir(), "nexting-benchmarks")
MILLION = 1_000_000
RIVER_ROWS = 100_000  # its time grows with the rows, so it is given fewer and scaled up
SHAPES = {  # numeric columns, text columns
    "numbers": (20, 0),
    "text": (2, 10),
    "wide": (2000, 0),
}
RIVER = """
import sys
from river import linear_model, preprocessing, stream
model = preprocessing.StandardScaler() | linear_model.LinearRegression()
floats = dict.fromkeys(open(sys.argv[1]).readline().strip().split(","), float)
with open(sys.argv[2], "w") as out:
    for x, y in stream.iter_csv(sys.argv[1], target="y", converters=floats):
        print(model.predict_one(x), file=out)
        model.learn_one(x, y)
"""
VOWPAL_WABBIT = """
import sys, vowpalwabbit
vowpalwabbit.Workspace(arg_list=["--quiet", "-d", sys.argv[1], "-p", sys.argv[2]]).finish()
"""


def table(shape: str, rows: int, form: str = "csv") -> Path:
    """A file in CSV, JSON Lines or Vowpal Wabbit's format. It repeats after two million cells."""
    path = FOLDER / f"{shape}-{rows}.{form}"
    if path.exists():
        return path
    (numbers, words), random = SHAPES[shape], np.random.default_rng(0)
    count = min(rows, 2 * MILLION // max(20, numbers))
    X = random.normal(size=(count, numbers))
    codes = random.zipf(1.3, (count, words)) % 10_000
    y = X[:, :5].sum(axis=1) + (codes[:, :2] % 3).sum(axis=1) + random.normal(size=count)
    names = [f"x{j}" for j in range(numbers + words)]
    fields = ["%.5f"] * numbers + ['"item_%d"' if form == "jsonl" else "item_%d"] * words
    pairs = list(zip(names, fields, strict=True))
    line = {
        "csv": ",".join(["%.5f", *fields]),
        "jsonl": "{" + ", ".join(f'"{n}": {f}' for n, f in [("y", "%.5f"), *pairs]) + "}",
        "vw": "%.5f | " + " ".join(f"{n}{':' if f == '%.5f' else '='}{f}" for n, f in pairs),
    }[form]
    body = "".join(line % tuple(row) + "\n" for row in np.column_stack([y, X, codes]).tolist())
    FOLDER.mkdir(exist_ok=True)
    with path.with_suffix(".draft").open("w") as file:
        file.write(",".join(["y", *names]) + "\n" if form == "csv" else "")
        file.writelines([body] * (rows // count))
    return path.with_suffix(".draft").rename(path)


def run(*arguments: object, feed: list[object] | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of a Python process. `feed` is a command piped into it."""
    began = time.perf_counter()
    source = subprocess.Popen(list(map(str, feed)), stdout=subprocess.PIPE) if feed else None
    command = [sys.executable, *map(str, arguments)]
    # Both sides get cached bytecode, which pip installs and some other installers do not.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(FOLDER / "bytecode")}
    child = subprocess.Popen(
        command,
        stdin=source and source.stdout,
        stdout=subprocess.DEVNULL,
        env=os.environ | bytecode,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def learn(path: object, *flags: str, feed: list[object] | None = None) -> tuple[float, float]:
    output = FOLDER / "predictions.csv"
    command = "-m", "nexting", "learn", path, "--target=y", "--predictions", output, *flags
    return run(*command, feed=feed)


def ours(shape: str, rows: int, form: str, *flags: str) -> float:
    learn(table(shape, 100), *flags)  # compiles
    if form == "pipe":
        return learn("-", *flags, feed=["cat", table(shape, rows)])[0]
    return min(learn(table(shape, rows, form), *flags)[0] for _ in range(2))


def series() -> float:
    """A stacked export of hourly series."""
    import polars as pl

    learn(table("text", 100), "--rule=idbd")  # compiles
    times = np.datetime64("2024-01-01", "ms") + np.arange(500).astype("timedelta64[h]")
    names = np.char.add("S", np.arange(2000).astype(str))
    y = np.random.default_rng(0).normal(size=MILLION).round(3)
    frame = pl.DataFrame({"id": names.repeat(500), "time": np.tile(times, 2000), "y": y})
    frame.write_csv(FOLDER / "series.csv", datetime_format="%F %T")
    return min(learn(FOLDER / "series.csv", "--rule=idbd")[0] for _ in range(2))


def with_state() -> float:
    """Every row gets a digest, and the file a bookmark."""
    seconds = []
    for rows in 100, MILLION, MILLION:
        (FOLDER / "state").unlink(missing_ok=True)
        seconds.append(learn(table("numbers", rows), "--rule=idbd", f"--state={FOLDER}/state")[0])
    return min(seconds[1:])


def memory(millions: int) -> float:
    learn(table("numbers", 100))
    path = table("numbers", millions * MILLION)
    _, peak = learn(path)
    if millions > 1:
        path.unlink()
    return peak


def built_in() -> float:
    return min(run("-m", "nexting", "learn")[0] for _ in range(3))


def river() -> float:
    _, few, many = (  # the first run warms up
        run("-c", RIVER, table("numbers", rows), FOLDER / "river.txt")[0]
        for rows in (100, 100, RIVER_ROWS)
    )
    return few + (many - few) * MILLION / RIVER_ROWS


def vowpal_wabbit(shape: str, rows: int) -> float:
    path = table(shape, rows, "vw")
    return min(run("-c", VOWPAL_WABBIT, path, FOLDER / "vw.txt")[0] for _ in range(2))


def beside_vowpal_wabbit(
    work: str, shape: str, rows: int, form: str = "csv", target: float | None = None
) -> Comparison:
    peer = Side(vowpal_wabbit, (shape, rows), "river", "Vowpal Wabbit")
    return Comparison(
        f"{work}, --rule idbd", Side(ours, (shape, rows, form, "--rule=idbd")), peer, target
    )


COMPARISONS = [
    Comparison("`nexting learn` on its built-in stream", Side(built_in)),
    Comparison(
        "1M rows × 20 numbers, the default",
        Side(ours, ("numbers", MILLION, "csv")),
        Side(river, (), "river", "River"),
        4,
    ),
    beside_vowpal_wabbit("1M rows × 20 numbers", "numbers", MILLION, target=1.5),
    beside_vowpal_wabbit("The same from a pipe", "numbers", MILLION, "pipe"),
    beside_vowpal_wabbit("The same as JSON Lines", "numbers", MILLION, "jsonl", 1.5),
    beside_vowpal_wabbit("1M rows × 10 categories and 2 numbers", "text", MILLION, target=2),
    beside_vowpal_wabbit("10,000 rows × 2,000 numbers", "wide", 10_000, target=1),
    Comparison("1M rows of 2,000 dated series, --rule idbd", Side(series)),
    Comparison("1M rows × 20 numbers, --rule idbd and --state", Side(with_state)),
    Comparison("Peak memory, 1M rows", Side(memory, (1,)), unit="MB"),
    Comparison("Peak memory, 10M rows", Side(memory, (10,)), unit="MB"),
]
