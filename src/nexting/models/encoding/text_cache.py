"""The category codes of a Polars column, with Python reading only the texts that are new to it."""

import threading
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.models.encoding.columns import category_code, word_codes

SLOTS = 1 << 17
DIGITS, WORDS = 1, 2


class Texts(NamedTuple):
    codes: Floats
    has_digits: bool  # whether any is all digits,
    has_words: bool  # or several words


class _Cache(threading.local):
    """Each slot has the last text whose hash fell there."""

    def __init__(self) -> None:
        self.hashes, self.codes = np.zeros(SLOTS, np.int64), np.zeros(SLOTS)
        self.traits = np.zeros(SLOTS, np.uint8)


_cache = _Cache()


def read_texts(series: Any) -> Texts:
    hashes = series.hash().to_numpy().view(np.int64)
    slots = hashes & SLOTS - 1
    codes, traits = _cache.codes.take(slots), _cache.traits.take(slots)
    if (missed := np.flatnonzero(_cache.hashes.take(slots) != hashes)).size:
        _, firsts, places = np.unique(hashes[missed], return_index=True, return_inverse=True)
        rows = missed[firsts]
        texts = series.gather(rows).fill_null("").to_list()
        codes[missed] = np.fromiter(map(category_code, texts), np.float64)[places]
        traits[missed] = np.fromiter(map(_traits, texts), np.uint8)[places]
        rows = rows[np.unique(slots[rows], return_index=True)[1]]
        for kept, found in (_cache.hashes, hashes), (_cache.codes, codes), (_cache.traits, traits):
            kept[slots[rows]] = found[rows]
    seen = np.bitwise_or.reduce(traits)
    return Texts(codes, bool(seen & DIGITS), bool(seen & WORDS))


def _traits(text: str) -> int:
    is_one_word = text.isascii() and text.isalnum()
    return DIGITS * text.strip().isdigit() + WORDS * (not is_one_word and len(word_codes(text)) > 1)
