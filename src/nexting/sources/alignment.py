"""Finding some rows among known ones, by their digests. A result has each row's place there."""

import numpy as np

from nexting.compiler.jit import kernel
from nexting.compiler.sparse import Indices
from nexting.sources.digests import Words, is_among, run_digests

NOWHERE = -1
UNLIKELY = 0.01
MOST_CHANCE = 0.25  # that one more row matches, beyond twice the next best run
SEED_ROWS = 2, 8, 32, 128
FEWEST_DOUBTFUL = 32


def repeat_share(digests: Words) -> float:
    return np.count_nonzero(np.diff(np.sort(digests)) == 0) / max(1, len(digests))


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
    repeats, size = max(repeat_share(known), repeat_share(rows)), len(known) + len(rows)
    chance = min(MOST_CHANCE, repeats + 1 / (len(known) + 1))  # of a match with some known row
    chance_of_one = min(chance, repeats + 4 / size**2)  # as no two of so many rows are alike
    is_last = np.append(files[1:] != files[:-1], True)
    seeds = _seeds(rows, known)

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
        # A run that could have begun anywhere has had many chances.
        goes_on = row == 0 and length and is_last[place + length - 1]
        is_tied = goes_on or length == len(rows) or (row and places[row - 1] != NOWHERE)
        surplus = length - 2 * int(lengths.max())
        odds = (chance_of_one if goes_on else chance) ** max(0, surplus)
        if odds * (1 if is_tied else len(rows)) < UNLIKELY:
            row = extend(row, place)
            continue
        if row == 0 and length >= max(FEWEST_DOUBTFUL, len(rows) / 2):
            lengths[place] = length
            ends = np.arange(len(known)) + lengths
            doubt = bool((ends[2 * lengths >= len(rows)] == len(known)).any())
        later = np.searchsorted(seeds, row + max(1, length))
        row = int(seeds[later]) if later < len(seeds) else len(rows)
    return places, doubt


def _seeds(rows: Words, known: Words) -> Indices:
    """Where a known run starts that is too long to be common."""
    for length in SEED_ROWS:
        if repeat_share(run_digests(known, max(1, length // 4))) < MOST_CHANCE:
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


def along(places: Indices, start: int, groups: np.ndarray) -> tuple[Indices, Indices]:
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
