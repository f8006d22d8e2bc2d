"""How far the inputs have been read, and the batches that move it on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from nexting.sources.bookmarks import Bookmark
from nexting.sources.digests import LABELLED
from nexting.sources.seen import SeenRows
from nexting.state import Settings

MOST_BOOKMARKS = 10_000


@dataclass(frozen=True)
class Position(Settings):
    """The last rows read may be provisional: a later export may finish or label them.

    A file has two bookmarks then, one before those rows and one after.
    """

    bookmarks: dict[tuple[str, int, bool], Bookmark] = field(default_factory=dict)
    seen: SeenRows = field(default_factory=SeenRows)
    provisional: int = 0
    rotated_until: dict[str, int] = field(default_factory=dict)  # by log, as a modification time

    @property
    def settled(self) -> int:
        return self.seen.count - self.provisional

    @property
    def last_serial(self) -> int:
        serials = (mark.serial for mark in self.bookmarks.values())
        return max([int(self.seen.files.max(initial=0)), *serials])

    def is_furthest(self, mark: Bookmark) -> bool:
        """Whether no settled row was read beyond it. If one was, a file that goes on is another."""
        start, stop = (max(0, n - self.seen.forgotten) for n in (mark.rows_seen, self.settled))
        return mark.serial not in self.seen.files[start:stop]

    def is_telling(self, mark: Bookmark) -> bool:
        """A file of one row over and over is a prefix of many others."""
        rows = self.seen.digests[self.seen.files == mark.serial]
        return len(rows) < 3 or bool((rows != rows[0]).any())

    def are_provisional_blank(self) -> bool:
        """Whether unlearning them would lose no target."""
        return not (self.seen.digests[::-1][: self.provisional] & LABELLED).any()

    def marked(self, marks: Iterable[Bookmark | None]) -> "Position":
        """With these places noted as reached."""
        bookmarks = dict(self.bookmarks)
        for mark in filter(None, marks):
            key = mark.path, mark.serial, self.provisional > 0
            bookmarks.pop(key, None)
            bookmarks[key] = replace(mark, rows_seen=self.seen.count)
            if len(bookmarks) > MOST_BOOKMARKS:
                del bookmarks[next(iter(bookmarks))]
        return replace(self, bookmarks=bookmarks)

    def retracted(self, seen: SeenRows) -> "Position":
        """Back to the rows `seen` before the provisional ones. Their files stay known."""
        bookmarks = {
            key: replace(mark, rows_seen=seen.count) if mark.rows_seen > seen.count else mark
            for key, mark in self.bookmarks.items()
        }
        return replace(self, bookmarks=bookmarks, seen=seen, provisional=0)


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The base of what a reader hands to a run."""

    position: Position | None = None  # once this has been learned; None if it is not being kept
    share: float | None = None  # of all the input that has been read
    retracts: bool = False  # the provisional rows are to be unlearned first

    @property
    def is_empty(self) -> bool:
        """Whether it only moves the position."""
        raise NotImplementedError
