"""Finding some rows among known ones, by their digests. A result has each row's place there."""

from collections.abc import Sequence

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Indices
from nexting.sources.digests import Mask, Words, is_among, is_unique, run_digests
from nexting.sources.seen import SAMPLE_ROWS

NOWHERE = -1
UNLIKELY = 0.01
SELDOM = 0.05  # the share of repeats, below which dated rows are matched one by one
FEWEST_SCATTERED = 20
FEWEST_CHANGES = 24  # from row to row within a sample, or chance could match it
SEED_ROWS = 2, 8, 32, 128
COMMON = 0.25  # a share of runs that repeat
SHORT_RUN = 8
FEWEST_DOUBTFUL = 32


def repeat_share(digests: Words) -> float:
    return np.count_nonzero(np.diff(np.sort(digests)) == 0) / max(1, len(digests))


def changes_in(digests: Words) -> Mask:
    """Which rows differ from the one before. The first does."""
    return np.append(True, digests[1:] != digests[:-1])[: len(digests)]


class Chance:
    """How likely unrelated rows are to match, by a Markov chain fitted to some of them.

    A reading that stands still matches for as long as it likes, so only changes are evidence.
    """

    def __init__(self, *samples: Words) -> None:
        changed = [rows[changes_in(rows)] for rows in samples]
        size, pairs = sum(map(len, samples)), sum(len(s) * (len(s) - 1) / 2 for s in samples)
        self.of_one = (_equal_pairs(samples) + 1) / (pairs + 1)
        self.rate = sum(map(len, changed)) / size  # of change
        alike = _equal_pairs([run_digests(rows, 2) for rows in changed])
        self.of_change = self.rate * (alike + self.of_one**0.5) / (_equal_pairs(changed) + 1)

    def of_run(self, rows: Words, places: int) -> float:
        """That these rows match at one of so many places. One place is where they would follow."""
        first = places * self.of_one if places > 1 else max(self.of_one, 1 - self.rate) / self.rate
        return float(first * self.of_change ** (np.count_nonzero(changes_in(rows)) - 1))


def _equal_pairs(samples: Sequence[Words]) -> float:
    counts = np.concatenate([np.unique(rows, return_counts=True)[1] for rows in samples])
    return float(counts @ (counts - 1) / 2)


def by_content(rows: Words, known: Words) -> Indices:
    """The n-th copy of a row goes to its n-th known copy."""
    (candidates,) = np.nonzero(is_among(known, rows))
    if not len(candidates):
        return np.full(len(rows), NOWHERE)
    candidates = candidates[np.argsort(known[candidates], kind="stable")]
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    copies = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    at = np.searchsorted(known[candidates], ordered) + copies
    found = candidates[at.clip(max=len(candidates) - 1)]
    places = np.empty(len(rows), np.int64)
    places[order] = np.where((at < len(candidates)) & (known[found] == ordered), found, NOWHERE)
    return places


def by_runs(
    rows: Words, unlabelled: Words, known: Words, files: np.ndarray, start: int
) -> tuple[Indices, bool]:
    """Runs of rows in their known order. If the first row's place is expected, that is `start`.

    Also says whether most rows repeat the last known ones, but in a way that chance could too.
    """
    places = np.full(len(rows), NOWHERE)
    chance, seeds = Chance(known, rows), _seeds(rows, known)
    is_last = np.append(files[1:] != files[:-1], True)

    def extend(row: int, place: int) -> int:
        size = min(len(rows) - row, len(known) - place)
        ours, theirs = slice(row, row + size), known[place : place + size]
        same = (rows[ours] == theirs) | (unlabelled[ours] == theirs)
        length = size if same.all() else int(same.argmin())
        places[row : row + length] = np.arange(place, place + length)
        return row + length

    row = extend(0, start) if start != NOWHERE else 0
    doubt = False
    while row < len(rows):
        lengths = _common_lengths(rows[row:], known)
        place = int(lengths.argmax())
        length, lengths[place] = int(lengths[place]), 0
        rival, run = int(lengths.max()), rows[row : row + length]
        goes_on = row == 0 and length and is_last[place + length - 1]
        is_tied = row == 0 or places[row - 1] != NOWHERE
        starts = 1 if goes_on else len(known) * (1 if is_tied else len(rows))
        stands_out = length > (2 * rival if rival > SHORT_RUN else rival)
        if stands_out and chance.of_run(run, starts) < UNLIKELY:
            row = extend(row, place)
            continue
        if row == 0 and length >= max(FEWEST_DOUBTFUL, len(rows) / 2):
            lengths[place] = length
            ends = np.arange(len(known)) + lengths
            is_pattern = changes_in(run).sum() > 2 or changes_in(known).sum() == 1
            doubt = is_pattern and bool((ends[2 * lengths >= len(rows)] == len(known)).any())
        later = np.searchsorted(seeds, row + max(1, length))
        row = int(seeds[later]) if later < len(seeds) else len(rows)
    return places, doubt


def _seeds(rows: Words, known: Words) -> Indices:
    """Where a known run starts that is too long to be common."""
    for length in SEED_ROWS:
        if repeat_share(run_digests(known, max(1, length // 4))) < COMMON:
            return np.flatnonzero(is_among(run_digests(rows, length), run_digests(known, length)))
    return np.zeros(0, np.int64)


def _common_lengths(rows: Words, known: Words) -> Indices:
    """For each known place, how many of the first rows match from there on."""
    rows = rows[: len(known)]
    lengths = np.zeros(len(rows) + len(known), np.int64)
    _z_algorithm(np.concatenate([rows, known]), lengths)
    return lengths[len(rows) :].clip(max=len(rows))


@kernel
def _z_algorithm(items: Words, lengths: Indices) -> None:
    """The longest common prefix of the items and each of their suffixes, in linear time."""
    left = right = 0
    for at in range(1, len(items)):
        length = min(right - at, lengths[at - left]) if at < right else 0
        while at + length < len(items) and items[length] == items[at + length]:
            length += 1
        lengths[at] = length
        if at + length > right:
            left, right = at, at + length


def _along(places: Indices, start: int, groups: np.ndarray) -> tuple[Indices, Indices]:
    """For each unplaced row, a free place at its distance from the last placed row, or the next.

    The rows before the first placed one count from `start`, unless that is nowhere. A place must
    be in the same one of the `groups` as that which it is counted from.
    """
    rows, placed, size = np.arange(len(places)), places != NOWHERE, len(groups)
    free = np.ones(size + 1, np.bool_)
    free[places], free[NOWHERE] = False, False
    earlier = np.maximum.accumulate(np.where(placed, rows, -1))
    later = np.minimum.accumulate(np.where(placed, rows, len(rows))[::-1])[::-1]
    before = np.where(earlier < 0, start, places[earlier])
    after = np.append(places, NOWHERE)[later]
    onwards, backwards = before + rows - earlier.clip(0), after + rows - later
    for guess, anchor in (onwards, before), (backwards, after):
        guess[placed | (anchor == NOWHERE) | (guess < 0) | (guess >= size)] = NOWHERE
        guess[~free[guess] | (groups[guess] != groups[anchor.clip(max=size - 1)])] = NOWHERE
    backwards[np.isin(backwards, onwards) & (backwards != onwards)] = NOWHERE
    return onwards, backwards


def replaced(
    row_keys: Words,
    places: Indices,
    start: int,
    keys: Words,
    files: np.ndarray,
    are_provisional: Mask,
) -> Indices:
    """An unknown row in the place of a known one that has gone is that row, changed."""
    onwards, backwards = _along(places, start, np.zeros_like(files))
    found = np.where(are_provisional[onwards], onwards, NOWHERE)
    if row_keys.any():
        # Where series share their times, both neighbours must agree, or only later times follow.
        last_run = np.flatnonzero(changes_in(keys))[-1]
        is_last = np.cumsum((places != NOWHERE)[::-1])[::-1] == 0
        at_the_end = (onwards >= last_run) & is_last & (row_keys[-1] not in keys)
        is_sure = (onwards == backwards) | at_the_end | (repeat_share(keys) < SELDOM)
        guesses = [
            np.where(is_sure & (keys[g] == row_keys), g, NOWHERE) for g in (onwards, backwards)
        ]
    else:
        guesses = list(_along(places, start, files))
    for guess in guesses:
        found = np.where(found == NOWHERE, guess, found)
    return found


def tell_rows_apart(keys: Words) -> bool:
    """Times do if they seldom repeat, or come again for each series, but not if they are coarse."""
    distinct = keys[changes_in(keys)]
    return bool(keys.any()) and (repeat_share(keys) < SELDOM or repeat_share(distinct) > 0)


def is_scattered(places: Indices, chance: float) -> bool:
    """Whether far more rows are known than by chance, and not in runs, as after a new sorting."""
    starts = np.count_nonzero((places != NOWHERE) & (np.diff(places, prepend=NOWHERE) != 1))
    return bool(starts >= FEWEST_SCATTERED + 10 * chance * len(places))


def shifts_by_samples(rows: Words, runs: Words, samples: Words, indices: Indices) -> set[int]:
    """The index that the first row has, by each sample that is among the rows' `runs`."""
    if not len(hits := np.flatnonzero(is_among(runs, samples))):
        return set()
    changes = np.cumsum(changes_in(rows))
    varied = changes[hits + SAMPLE_ROWS - 1] - changes[hits] >= FEWEST_CHANGES
    hits = hits[varied & is_unique(runs)[hits]]
    places = by_content(runs[hits], samples)
    return set((indices[places] - hits)[is_unique(samples)[places]].tolist())
