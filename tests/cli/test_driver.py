"""A command of one's own needs only a run: here, one that repeats each series' last value."""

from pathlib import Path

import polars as pl
from table_helpers import write

from nexting.runs.driver import drive
from nexting.runs.run import Files
from nexting.runs.tables import TableRun
from nexting.tables.options import ReadOptions


class Naive(TableRun):
    appends, takes_future = False, True

    def __init__(self):
        super().__init__(ReadOptions(target="y", series=("shop",), time="t"))
        self.last = {}

    def _learn(self, frame, rows, batch):
        if batch.future:
            return frame.select("shop", "t", y=pl.col("shop").replace_strict(self.last))
        self.last |= dict(frame.select("shop", "y").iter_rows())
        return self.no_predictions()

    def no_predictions(self):
        return pl.DataFrame(schema={"shop": pl.String, "t": pl.Float64, "y": pl.Float64})


class Request:
    def open(self, checkpoint, files):
        return checkpoint.load(Naive, [Naive]) or Naive()


def test_a_run_gets_each_day_s_new_rows_and_the_rows_that_end_each_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = Files(["export"], predictions=Path("out"), state=Path("state"))
    for days, new in (5, 10), (5, 0), (6, 2):
        cells = ((s, t, 10 * s + t if t < days else "") for s in (1, 2) for t in range(days + 1))
        write(Path("export"), "shop,t,y\n" + "".join(f"{s},{t},{y}\n" for s, t, y in cells))
        assert drive(Request(), files).summary["new_rows"] == new
        assert pl.read_csv("out").rows() == [(s, days, 10 * s + days - 1) for s in (1, 2)]
