"""A pipe, read by a thread: not every system can ask whether a pipe has bytes waiting."""

import io
import os
from collections import deque
from threading import Condition, Event, Thread
from typing import Any

PIECES, PIECE_BYTES = 64, 1 << 16  # read ahead
POLL_SECONDS = 0.05


class StoppedError(Exception):
    """Reading was asked to stop before the input ended."""


class Pipe(io.RawIOBase):
    """What was taken from a pipe cannot be read again, so it is handed on even after `stop`."""

    def __init__(self, descriptor: int, stop: Event) -> None:
        self.stop = stop
        self.pieces: deque[bytes] = deque()  # the last is empty, and stays
        self.changed = Condition()
        self.error: OSError | None = None
        Thread(target=self._fill, args=[os.dup(descriptor)], name="pipe", daemon=True).start()

    def _fill(self, descriptor: int) -> None:
        piece = b"?"
        while piece and not self.closed and not self.stop.is_set():
            try:
                piece = os.read(descriptor, PIECE_BYTES)
            except OSError as error:
                piece, self.error = b"", error
            with self.changed:
                self.pieces.append(piece)
                self.changed.notify_all()
                self.changed.wait_for(lambda: len(self.pieces) < PIECES or self.closed)
        os.close(descriptor)

    def close(self) -> None:
        super().close()
        with self.changed:
            self.changed.notify_all()

    def is_ready(self, seconds: float) -> bool:
        """Whether a read would return at once, after waiting for up to `seconds`."""
        with self.changed:
            return self.changed.wait_for(lambda: bool(self.pieces), seconds)

    def peek(self) -> bytes:
        while not self.is_ready(POLL_SECONDS):
            if self.stop.is_set():
                raise StoppedError
        if self.error and not self.pieces[0]:
            raise self.error
        return self.pieces[0]

    def read1(self, size: int) -> bytes:
        piece = self.peek()
        with self.changed:
            if len(piece) > size:
                self.pieces[0] = piece[size:]
            elif piece:
                self.pieces.popleft()
                self.changed.notify_all()
        return piece[:size]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self.read1(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
