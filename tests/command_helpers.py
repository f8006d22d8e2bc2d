"""Calling `learn` and `anticipate`, in this process or in a real one."""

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
from nexting.cli.terminal import COMPILING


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
