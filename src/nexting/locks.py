"""Lets many threads predict at once, while learning takes its turn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    """Any number of readers, or one writer. Readers that come after a writer wait for it.

    A call that takes only a microsecond spells out `writing`, to save a Python frame:

        with lock.mutex:
            if lock.readers:
                lock.wait_for_readers()
    """

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.readers: set[object] = set()
        self._left = threading.Condition()

    def wait_for_readers(self) -> None:
        with self._left:
            self._left.wait_for(lambda: not self.readers)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.mutex:
            if self.readers:
                self.wait_for_readers()
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A writer may read too, but a reader must not ask again, or write."""
        reader = object()
        try:
            with self.mutex:
                self.readers.add(reader)
            yield
        finally:
            with self._left:
                self.readers.discard(reader)
                self._left.notify_all()
