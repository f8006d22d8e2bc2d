"""Calling the commands, in this process or in a real one."""

import datetime as dt
import io
import json
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import numpy as np
import polars as pl

from nexting.cli import run
from nexting.cli.compiling import COMPILING


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *phrases):
        return self.status == 2 and all(phrase in self.err for phrase in phrases)


def nexting(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    out, err = (stream.buffer.getvalue().decode() for stream in (out, err))
    return Result(status, out, err.replace(f"{COMPILING}\n", ""))


def stream(rows=300, seed=0):
    """A target that a number and a category explain, and a column that means nothing."""
    random = np.random.default_rng(seed)
    x, idle, noise = random.normal(size=(3, rows))
    kind = random.choice(["a", "b"], rows)
    y = 3 * x + 2 * (kind == "a") + 0.3 * noise
    return pl.DataFrame({"x": x.round(3), "kind": kind, "idle": idle.round(3), "y": y.round(3)})


def times(count, step="1d"):
    start = pl.repeat(dt.datetime(2023, 1, 1), count)
    offsets = (pl.int_range(count) * int(step[0])).cast(pl.String) + step[1:]
    return pl.select(start.dt.offset_by(offsets)).to_series()


def shops(days=80, seed=0):
    """Three shops in turn, of very different sizes, each with a week of its own."""
    random, sizes = np.random.default_rng(seed), np.array([20.0, 300.0, 5000.0])
    weeks = random.uniform(0.7, 1.3, (7, 3))
    y = sizes * (weeks[np.arange(days) % 7] + 0.02 * random.normal(size=(days, 3)))
    day = times(days).dt.date().gather(np.arange(3 * days) // 3)
    return pl.DataFrame(
        {"day": day, "shop": ["Ayr", "Bath", "Cork"] * days, "y": y.ravel().round(1)}
    )


def daily_cycle(hours=744, noise=1.0):
    y = 50 + 30 * np.sin(np.arange(hours) * np.pi / 12)
    y += np.random.default_rng(0).normal(0, noise, hours)
    return pl.DataFrame({"time": times(hours, "1h"), "y": y.round(1)})


def blank_from(frame, row):
    return frame.with_columns(y=pl.when(pl.int_range(pl.len()) < row).then("y"))


def rms(errors):
    return (errors**2).mean() ** 0.5


def learned(frame, *flags):
    """The summary and the predictions of `learn`, in the working folder."""
    arguments = saved(frame, "in.csv"), "--target=y", "--json", "--predictions=out.csv", *flags
    return nexting("learn", *arguments).json, pl.read_csv("out.csv", infer_schema_length=None)


def saved(frame, path):
    frame.write_csv(path)
    return path


@contextmanager
def process(*arguments, **options):
    command = [sys.executable, "-m", "nexting", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for(condition):
    """The limit only keeps a broken run from hanging the tests."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def line_count(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
