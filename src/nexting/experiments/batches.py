"""Many seeds' streams as arrays of steps × seeds, which the host's cores make for a device."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.experiments.executors import cores
from nexting.experiments.lessons import Encoder, Encoding, dense
from nexting.experiments.prediction import Prediction

MOST_STEPS = 1024  # in one piece, which also bounds the rounding of a sum of losses in float32
MOST_INPUTS = 2**22  # numbers in one batch


class Piece(NamedTuple):
    """Steps that lie within one stretch."""

    last: int  # the number of steps that have then been taken
    inputs: dict[Encoding, Floats]
    signals: Floats  # a row each for any rewards, discounts and ratios, and last for the truth


def pieces(
    protocol: Prediction, widths: dict[Encoding, int], seeds: Sequence[int], dtype: Any
) -> Generator[Piece]:
    """The whole streams. Threads make the next batch of pieces while the caller takes this one."""
    most_steps = max(1, MOST_INPUTS // (len(seeds) * sum(widths.values())))
    cuts = _cuts(protocol.ends, min(most_steps, MOST_STEPS))
    batches = list(_batches(cuts, most_steps))
    ends = np.array([each[-1] for each in batches])
    columns = np.array_split(np.arange(len(seeds)), min(cores(), len(seeds)))
    shares = [_Share(protocol, widths, seeds, each, ends) for each in columns]
    with ThreadPoolExecutor(len(shares)) as pool:

        def begin(first: int, last: int) -> tuple[Piece, list[Any]]:
            shape = last - first, len(seeds)
            inputs = {key: np.empty((*shape, width), dtype) for key, width in widths.items()}
            batch = Piece(last, inputs, np.empty((protocol.signal_count, *shape), dtype))
            return batch, [pool.submit(share.fill, batch, first) for share in shares]

        coming = begin(0, ends[0])
        for number, own in enumerate(batches):
            batch, futures = coming
            for future in futures:
                future.result()
            if number + 1 < len(ends):
                coming = begin(ends[number], ends[number + 1])
            for start, stop in pairwise(own):
                span = slice(start - own[0], stop - own[0])
                inputs = {key: X[span] for key, X in batch.inputs.items()}
                yield Piece(stop, inputs, batch.signals[:, span])


def _cuts(ends: Indices, longest: int) -> Iterator[int]:
    """Where pieces end. A device compiles each length once, and stretches have at most four."""
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        yield from reversed(range(end, start, -longest))


def _batches(cuts: Iterable[int], most_steps: int) -> Iterator[list[int]]:
    """Where each begins, and then its cuts."""
    own = [0]
    for cut in cuts:
        if cut - own[0] > most_steps:
            yield own
            own = own[-1:]
        own.append(cut)
    yield own


class _Share:
    """One thread's seeds."""

    def __init__(
        self,
        protocol: Prediction,
        encodings: Iterable[Encoding],
        seeds: Sequence[int],
        columns: Indices,
        ends: Indices,
    ) -> None:
        self.columns, self.lessons = columns, protocol.lessons([seeds[k] for k in columns], ends)
        self.encoders = {key: Encoder(key, protocol.task.width, len(columns)) for key in encodings}

    def fill(self, batch: Piece, first: int) -> None:
        for lessons in self.lessons:
            for key, encoder in self.encoders.items():
                for encoded in encoder.encoded(lessons):
                    for k, each in zip(self.columns, encoded, strict=True):
                        rows = slice(each.first - first, each.last - first)
                        batch.inputs[key][rows, k] = dense(each.block.X)
            for k, each in zip(self.columns, lessons, strict=True):
                signals = [*each.block[1 : len(batch.signals)], each.truth]
                batch.signals[:, each.first - first : each.last - first, k] = signals
            if lessons[0].last == batch.last:
                return
