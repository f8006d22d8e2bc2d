"""Columns that reproduce the target, as parts do their total. A model given them learns nothing."""

from zlib import crc32

import numpy as np
import polars as pl

from nexting.compiler.sparse import Floats
from nexting.models.encoding.columns import folded
from nexting.state import Saveable, array, require_shape

ROWS = 400
FEWEST_ROWS = 24
MOST_CANDIDATES = 1000
MOST_PARTS = 8
TINY = 1e-300
ROUNDING = 1e-3  # of the target's spread


class LeakDetector(Saveable):
    """Keeps the first rows that have a target, until there are enough to judge."""

    targets: Floats = array("rows")

    def __init__(self) -> None:
        self.allocate(rows=0)
        self.columns: dict[str, Floats] = {}
        self.verdict: list[str] | None = None

    def _restore(self) -> None:
        for values in self.columns.values():
            require_shape("LeakDetector's column", values, self.targets.shape)

    def add(self, frame: pl.DataFrame, y: Floats) -> None:
        if self.verdict is not None:
            return
        rows = np.flatnonzero(~np.isnan(y))[: ROWS - len(self.targets)]
        numbers = [s for s in frame.get_columns() if s.dtype == pl.Float64][:MOST_CANDIDATES]
        self._keep({series.name: series.to_numpy()[rows] for series in numbers}, y[rows])

    def _keep(self, new: dict[str, Floats], y: Floats) -> None:
        before, now = np.full(len(self.targets), np.nan), np.full(len(y), np.nan)
        self.columns = {
            name: np.concatenate([self.columns.get(name, before), new.get(name, now)])
            for name in list(self.columns | new)[:MOST_CANDIDATES]
        }
        self.targets = np.concatenate([self.targets, y])
        if len(self.targets) == ROWS:
            self.verdict = self.leaks()
            self.targets, self.columns = np.zeros(0), {}

    def leaks(self) -> list[str]:
        if self.verdict is not None or not self.columns:
            return self.verdict or []
        return self._judge()

    def _judge(self) -> list[str]:
        """A few columns of which the target is a linear function, to within rounding."""
        names = list(self.columns)
        with np.errstate(all="ignore"):
            parts = _parts(np.column_stack(list(self.columns.values())), self.targets)
        return [names[index] for index in sorted(parts)]


class LookupDetector(LeakDetector):
    """Keeps the rows at which the target changes, so that a rare class has its share of them."""

    def add(self, frame: pl.DataFrame, y: Floats, with_numbers: bool = False) -> None:
        if self.verdict is not None:
            return
        rows = np.flatnonzero(~np.isnan(y))
        changes = np.diff(y[rows], prepend=self.targets[-1] if len(self.targets) else np.nan) != 0
        rows = rows[changes][: ROWS - len(self.targets)]
        kinds = (pl.String, pl.Float64) if with_numbers else (pl.String,)
        columns = [cells for cells in frame if cells.dtype in kinds][:MOST_CANDIDATES]
        if len(rows) and (columns or self.columns):
            self._keep(
                {cells.name: _codes(cells.alias("").gather(rows)) for cells in columns}, y[rows]
            )

    def _judge(self) -> list[str]:
        """The columns in which a value that comes again always has the same target."""
        return [name for name, codes in self.columns.items() if _tells(codes, self.targets)]


def _codes(cells: pl.Series) -> Floats:
    """Checksums, since no text may be kept. To be blank is a value too."""
    return np.array([crc32(folded(str(cell)).encode()) for cell in cells], np.float64)


def _tells(codes: Floats, y: Floats) -> bool:
    codes = np.where(np.isnan(codes), crc32(b"none"), codes)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    again = np.unique(np.delete(y, firsts), return_counts=True)[1]
    is_shown = again.sum() - again.max(initial=0) >= FEWEST_ROWS // 2  # by more than one class
    return bool(is_shown and np.array_equal(y, y[firsts][places]))


def _parts(X: Floats, y: Floats) -> list[int]:
    """Take the column that explains most of what is left, until nothing is; then drop the idle."""
    chosen: list[int] = []
    while len(chosen) < MOST_PARTS and (left := _unexplained(X, y, chosen)) is not None:
        rest, others = left
        gains = np.nan_to_num((rest @ others) ** 2 / (others**2).sum(axis=0), posinf=0)
        gains[(others**2).mean(axis=0) < ROUNDING**4] = 0
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        if (error := _error(X, y, chosen)) < ROUNDING:
            for index in chosen.copy():
                fewer = [other for other in chosen if other != index]
                if _error(X, y, fewer) < max(ROUNDING, 2 * error):
                    chosen = fewer
            return chosen
    return []


def _error(X: Floats, y: Floats, chosen: list[int]) -> float:
    left = _unexplained(X[:, chosen], y, list(range(len(chosen))))
    return np.inf if left is None else float(left[0].std())


def _unexplained(X: Floats, y: Floats, chosen: list[int]) -> tuple[Floats, Floats] | None:
    """What the chosen columns leave of the target and of every column, all standardised."""
    table = np.column_stack([y, X])[~np.isnan(X[:, chosen]).any(axis=1)]
    # A target that has hardly moved, as in a single step, is matched by chance.
    if len(table) < FEWEST_ROWS or np.count_nonzero(np.diff(table[:, 0])) < FEWEST_ROWS // 2:
        return None
    known = ~np.isnan(table)
    table = np.where(known, table - table.sum(axis=0, where=known) / known.sum(axis=0), 0)
    table /= np.abs(table).max(axis=0).clip(TINY)  # first, so that squares stay finite
    table /= table.std(axis=0).clip(TINY)
    if chosen:
        basis = np.linalg.qr(table[:, 1:][:, chosen]).Q
        table -= basis @ (basis.T @ table)
    return table[:, 0], table[:, 1:]
