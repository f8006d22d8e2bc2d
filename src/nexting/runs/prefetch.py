"""Reading in a thread of its own, ahead of the learning."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, TypeVar

HEARTBEAT_SECONDS = 0.2
DEPTH = 2

Item = TypeVar("Item")


@contextmanager
def prefetch(items: Generator[Item], stop: Event) -> Iterator[Iterator[Item | None]]:
    """The same items and errors, with a None now and then while none is ready.

    `items` must end soon after `stop` is set, which leaving early does.
    """
    queue: Queue[Any] = Queue(DEPTH)

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    queue.put(item)
            queue.put(StopIteration())
        except BaseException as error:
            queue.put(error)

    def consume() -> Iterator[Item | None]:
        while True:
            try:
                item = queue.get(timeout=HEARTBEAT_SECONDS)
            except Empty:
                item = None
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            yield item

    thread = Thread(target=produce, name="reader", daemon=True)
    thread.start()
    try:
        yield consume()
    except BaseException:
        stop.set()
        with suppress(Empty):
            while thread.is_alive() and not isinstance(queue.get(timeout=1), BaseException):
                pass
        raise
