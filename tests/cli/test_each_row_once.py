"""Whatever is done to a table between runs, they end as one run on one clean file would."""

import gzip
import random
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from command_helpers import nexting
from table_helpers import write

from nexting.runs import checkpoint
from nexting.runs.checkpoint import Checkpoint

LEARN = "learn", "--target=y", "--rule=idbd", "--task=regression", "--json"
START = datetime(2024, 1, 1)


class KilledError(BaseException):
    pass


class Writer:
    """An exporter and a log rotator. The file holds the rows from `first` up to `stop`."""

    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        dated = seed % 2
        self.header = "time," * dated + "kind,x,y\n"
        self.rows = [
            f"{START + timedelta(hours=t)}," * dated
            + f"{draw.choice('abc')},{draw.randrange(5)},{draw.randrange(10_000, 99_999)}\n"
            for t in range(400)
        ]
        self.path, self.names = Path("log.csv"), count()
        self.first, self.stop, self.has_header = 0, 30, True
        self.finish()

    def text(self):
        return self.header * self.has_header + "".join(self.rows[self.first : self.stop])

    def finish(self):
        write(self.path, self.text())

    def append(self):
        self.stop += self.random.randint(1, 20)
        self.finish()

    def cut(self):
        self.stop += self.random.randint(1, 20)
        write(self.path, self.text()[: -self.random.randint(1, len(self.rows[0]) - 1)])

    def leave_blank(self):
        self.stop += (blank := self.random.randint(1, 5))
        lines = self.text().splitlines(keepends=True)
        write(self.path, "".join(lines[:-blank] + [line[:-6] + "\n" for line in lines[-blank:]]))

    def slide(self, read):
        """A new export, perhaps under a new name, that overlaps what has been read."""
        self.first, self.has_header = (
            self.random.randint(self.first, max(self.first, read - 3)),
            True,
        )
        if self.random.random() < 0.5:
            self.path = Path(f"export {next(self.names)}.csv")
        self.append()

    def rotate(self):
        self.finish()
        for number in range(9, 0, -1):
            for suffix in "", ".gz":
                with suppress(FileNotFoundError):
                    Path(f"{self.path}.{number}{suffix}").rename(
                        f"{self.path}.{number + 1}{suffix}"
                    )
        way = self.random.choice(["rename", "copy", "compress"])
        if way == "rename":
            self.path.rename(f"{self.path}.1")
        elif way == "copy":
            write(Path(f"{self.path}.1"), self.path.read_bytes())
        else:
            write(Path(f"{self.path}.1.gz"), gzip.compress(self.path.read_bytes()))
        self.first, self.has_header = self.stop, self.random.random() < 0.5
        self.append()


def learn(path, saves=None):
    """A run that saves after every batch, and is killed in place of the save after so many."""
    save, done = Checkpoint.save, count()

    def save_or_die(self, run):
        if next(done) == saves:
            raise KilledError
        save(self, run)

    with pytest.MonkeyPatch.context() as patch, suppress(KilledError):
        patch.setattr(checkpoint, "SAVE_SECONDS", 0)
        patch.setattr(checkpoint, "WORK_FOR_EACH_SAVE", 0)
        patch.setattr(Checkpoint, "save", save_or_die)
        return nexting(*LEARN, path, "--state=state", "--predictions=out.csv").json


@pytest.mark.parametrize("seed", range(16))
def test_appending_overlapping_rotating_truncating_cutting_and_killing(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = Writer(seed)
    draw = writer.random
    learn(writer.path)
    for _ in range(7):
        read = writer.stop - 5  # the last few may have been blank or cut
        action = draw.choice(["append", "slide", "rotate", "rotate twice"])
        if action == "slide":
            writer.slide(read)
        for _ in range(action.startswith("rotate") + action.endswith("twice")):
            writer.append()
            writer.rotate()
        draw.choice([writer.append, writer.cut, writer.leave_blank])()
        if draw.random() < 0.5:
            learn(writer.path, saves=draw.randrange(4))
        learn(writer.path)
    writer.append()
    summary = learn(writer.path)

    clean = write(Path("clean"), writer.header + "".join(writer.rows[: writer.stop]))
    expected = nexting(*LEARN, clean, "--predictions=expected.csv").json
    assert Path("out.csv").read_text() == Path("expected.csv").read_text()
    for name in "rows", "targets", "errors", "columns", "model", "relevance", "warnings":
        assert summary[name] == expected[name]
