"""A stream in pieces, which all of a seed's runs learn from, and the features of those."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.sparse import Floats, SparseRows
from nexting.experiments.candidates import Candidate, Scaling
from nexting.experiments.losses import sum_of_squares
from nexting.features.base import FeatureMap
from nexting.learners.inputs import Inputs, numbers
from nexting.rules.state import TOO_LARGE
from nexting.tasks.blocks import cut


class Lesson(NamedTuple):
    """Some rows of a stream, with the right prediction for each."""

    first: int  # the number of steps before it
    block: Any  # the arguments of `learn_many` or `step_many`, by name
    truth: Floats
    origin: int  # where its block began. A run that overflows has no curve from there on.

    @property
    def last(self) -> int:
        return self.first + len(self.truth)

    def rows(self, start: int, stop: int) -> "Lesson":
        if stop - start == len(self.truth):
            return self
        span = slice(start, stop)
        return Lesson(self.first + start, cut(self.block, span), self.truth[span], self.origin)


def abreast(streams: Sequence[Iterator[Lesson]]) -> Iterator[list[Lesson]]:
    """The same steps of each of some equally long streams, without copying."""
    # Once so large an array has been freed, glibc keeps freed memory up to twice its size. Else it
    # would hand blocks back to the system, and fetching them again costs as much as making them.
    np.empty(30_000_000, np.uint8)
    lessons = [next(stream, None) for stream in streams]
    while heads := [each for each in lessons if each]:
        count = min(len(each.truth) for each in heads)
        yield [each.rows(0, count) for each in heads]
        lessons = [
            each.rows(count, len(each.truth)) if len(each.truth) > count else next(stream, None)
            for each, stream in zip(heads, streams, strict=True)
        ]


class Encoding(NamedTuple):
    """What turns a task's inputs into a learner's. Candidates that share it share the work."""

    scaling: Scaling | None
    map: FeatureMap | None

    @classmethod
    def of(cls, candidate: Candidate) -> "Encoding":
        return cls(candidate.scaling, None if candidate.seeded else candidate.features)


class Encoder:
    """An encoding at work on the streams of some seeds, each of which has its own scales."""

    def __init__(self, encoding: Encoding, width: int, seeds: int) -> None:
        self.inputs = Inputs(encoding.map or width)
        self.scalers = [encoding.scaling.fresh() for _ in range(seeds)] if encoding.scaling else []

    def encoded(self, lessons: list[Lesson]) -> Iterable[list[Lesson]]:
        """A lesson for each seed, checked as a learner would, in pieces that stay in the cache."""
        inputs = self.inputs
        if self.scalers:
            pairs = zip(lessons, self.scalers, strict=True)
            lessons = [_with(lesson, scaler.learn_many) for lesson, scaler in pairs]
        for _, block, _, _ in lessons:
            if not sum_of_squares(block.X.ravel()) + sum_of_squares(block[1]) < TOO_LARGE:
                inputs.checked(block.X)
                numbers(block[1], block._fields[1], block[1].shape)
        if inputs.map is None:
            return [lessons]
        spans = inputs.spans(lessons[0].block.X, inputs.width, 1)
        return (
            [_with(each.rows(span.start, span.stop), self._mapped) for each in lessons]
            for span in spans
        )

    def _mapped(self, X: Floats) -> Any:
        return self.inputs.features(X, slice(None))


def dense(X: Floats | SparseRows) -> Floats:
    return X.toarray() if isinstance(X, SparseRows) else X


def _with(lesson: Lesson, encode: Any) -> Lesson:
    return lesson._replace(block=lesson.block._replace(X=encode(lesson.block.X)))
