"""Where a sweep's units of work run: on this machine's threads, or through Dask's scheduler."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, NamedTuple, TypeVar

from nexting.errors import InputError, NextingError, require
from nexting.state import Settings

CONNECT_SECONDS = 10
Result = TypeVar("Result")


class Pool(NamedTuple):
    executor: Executor
    size: int
    stop: Event | None  # set when the sweep ends early, for work that runs in this process
    share: Callable[[Any], Any]  # sends an argument to the workers once, for many calls


def cores() -> int:
    """How many cores this process may use, which under SLURM is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads(count: int) -> Iterator[Pool]:
    """Threads are enough, since the compiled loops release the GIL."""
    executor, stop = ThreadPoolExecutor(count), Event()
    try:
        yield Pool(executor, count, stop, lambda value: value)
    finally:
        stop.set()
        executor.shutdown(cancel_futures=True)


@contextmanager
def cluster(client: Any) -> Iterator[Pool]:
    """A Dask client, which is left open, or a scheduler's address."""
    if isinstance(client, str):
        with _connect(client) as connected, cluster(connected) as pool:
            yield pool
        return
    if not hasattr(client, "get_executor"):
        raise InputError(f"client must be a Dask client or a scheduler's address, not {client!r}.")
    executor, size = client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
    try:
        yield Pool(executor, size, None, partial(_send, client))
    except (CancelledError, require("distributed", "dask").KilledWorker) as error:
        raise NextingError(
            "The cluster gave up: its scheduler has gone, or the same runs killed several workers, "
            f"as a lack of memory does. A sweep with an output folder can resume. {error}"
        ) from error
    finally:
        executor.shutdown(wait=False)  # cancels whatever is left


def _send(client: Any, value: Any) -> Any:
    """Workers cannot import a user's loose script, so classes from one travel with their code.

    It is sent as a task, which the scheduler repeats if the workers that hold it die.
    """
    cloudpickle = require("cloudpickle", "dask")
    names = set(_modules_below(Settings)) - cloudpickle.list_registry_pickle_by_value()
    scripts = [sys.modules[name] for name in names if name in sys.modules and "." not in name]
    with ExitStack() as stack:
        for script in scripts:
            cloudpickle.register_pickle_by_value(script)
            stack.callback(cloudpickle.unregister_pickle_by_value, script)
        return client.submit(pickle.loads, cloudpickle.dumps(value), pure=False)


def _modules_below(base: type) -> Iterator[str]:
    cls: type
    for cls in base.__subclasses__():
        yield cls.__module__
        yield from _modules_below(cls)


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error


def in_batches(futures: Iterable[Future[Result]]) -> Iterator[list[Future[Result]]]:
    """Yield all the futures that have finished since the last batch, once there is one."""
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    waiting = 0
    for future in futures:
        future.add_done_callback(finished.put)
        waiting += 1
    while waiting:
        try:
            # Once Polars has its own signal handler in place, Ctrl-C cannot end an untimed wait.
            batch = [finished.get(timeout=0.1)]
        except Empty:
            continue
        batch += [finished.get() for _ in range(finished.qsize())]
        waiting -= len(batch)
        yield batch


def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with threads(cores()) as pool:
        futures = [pool.executor.submit(function, item) for item in items]
        for future in chain.from_iterable(in_batches(futures)):  # a wait that Ctrl-C can end
            future.result()
        return [future.result() for future in futures]
