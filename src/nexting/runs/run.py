"""What a command keeps from one run to the next, and what the driver asks of it."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, ClassVar, Protocol, Self

import polars as pl

from nexting.errors import InputError
from nexting.runs.outputs import FileEnd
from nexting.sources.position import Position
from nexting.sources.streams import Name
from nexting.state import Saveable

PREDICTIONS, ALERTS = "--predictions", "--alerts"
GATHERED_CELLS = 1 << 22  # the most that a run holds back

# By each output's flag, a function that makes its new lines: a frame for CSV, or else bytes.
# It is called only if that output is wanted, and in another thread.
Outputs = Mapping[str, Callable[[], pl.DataFrame | bytes]]


@dataclass(frozen=True)
class Files:
    inputs: Sequence[Name]
    predictions: Path | None = None
    state: Path | None = None
    report: Path | None = None
    follow: bool = False
    encoding: str = "utf-8"
    alerts: Path | None = None
    takes_folders: bool = False
    watch_list: Path | None = None

    @property
    def streamed(self) -> dict[str, Path | None]:
        """The outputs that are written line by line."""
        return {PREDICTIONS: self.predictions, ALERTS: self.alerts}

    @property
    def outputs(self) -> dict[str, Path | None]:
        whole = {"--state": self.state, "--report": self.report, "--watch-list": self.watch_list}
        return self.streamed | whole

    @property
    def is_lasting(self) -> bool:
        """Whether more input may come than is there now."""
        return self.follow or self.state is not None


class Reader(Protocol):
    def batches(self) -> Generator[Any]:
        """Each is a `sources.position.Batch`. This runs in a thread of its own."""

    def summary(self, run: Any, new: int) -> dict[str, Any]:
        """The run's description, with what only this reading knows. `new` rows were learned."""


class Run(Saveable):
    """Everything that `--state` keeps."""

    appends: ClassVar[bool] = True  # a resumed run adds to its outputs, and does not replace them

    def __init__(self) -> None:
        self.position = Position()
        self.written: dict[str, FileEnd | None] = {}  # where each output ended, by its flag
        self.settled: Self | None = None  # the run as it was before its provisional rows
        self.tracks_relevance = False  # over time, which only a report shows

    @property
    def rows(self) -> int:
        raise NotImplementedError

    def reader(self, files: Files, stop: Event) -> Reader:
        raise NotImplementedError

    def learn(self, batch: Any) -> Outputs:
        raise NotImplementedError

    @property
    def gathered_cells(self) -> int:
        """Of the rows that `learn` has taken, but holds back so as to reorder them."""
        return 0

    def learn_gathered(self) -> Outputs:
        """A run must not be saved or copied with such rows, since its position has passed them."""
        return {}

    def headers(self) -> Outputs:
        """The outputs with no lines, as far as their columns are known."""
        raise NotImplementedError

    def finish(self) -> Outputs:
        """The lines that follow the last row's."""
        return self.headers()

    def describe(self) -> dict[str, Any]:
        """The summary, as `--json` and `inspect` print it."""
        raise NotImplementedError

    def page(self, summary: Mapping[str, Any]) -> str:
        """The HTML report."""
        raise NotImplementedError

    def watch_list(self) -> pl.DataFrame:
        raise NotImplementedError


def require_same(*settings: tuple[str, object, object]) -> None:
    """Flags that shaped a saved model may not change. Each comes with its given and saved value."""
    for flag, given, saved in settings:
        if given is not None and given != saved:
            was = f"without {flag}" if saved is None else f"with {flag} {saved}"
            now = flag if given is True else f"{flag} {given}"
            raise InputError(
                f"The saved state was learned {was}, so it cannot go on with {now}. "
                "Give --state another name to start again."
            )
