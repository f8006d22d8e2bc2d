import threading
from concurrent.futures import ThreadPoolExecutor

from nexting.locks import ReadWriteLock


def test_readers_are_inside_together():
    lock, together = ReadWriteLock(), threading.Barrier(3)

    def read(_):
        with lock.reading():
            return together.wait(60)

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(read, range(3))) == [0, 1, 2]


def test_a_writer_waits_for_a_reader():
    lock, order = ReadWriteLock(), []

    def write():
        with lock.writing():
            order.append("write")

    with ThreadPoolExecutor(1) as pool, lock.reading():
        pool.submit(write)
        while lock.mutex.acquire(blocking=False):  # until the writer has asked
            lock.mutex.release()
        order.append("read")
    assert order == ["read", "write"]
