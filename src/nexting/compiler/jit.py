"""The one way that the package compiles a function."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

from nexting.compiler.cache import DiskCache, digest, source_digest
from nexting.compiler.pipelines import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime nothing can allocate, so arrays need no reference counts: a call costs
# half as much. There is no fastmath, so results are the same however a function is inlined.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "pipeline_class": KernelCompiler}
HELPER_OPTIONS = OPTIONS | {"forceinline": True, "pipeline_class": HelperCompiler}

# Ctrl-C waits for a compiled call, so callers hand over about this many operations at a time.
CHUNK = 1 << 23


def cached(compiled: Any, function: Callable[..., Any], key: str) -> Any:
    """Keep `compiled` on disk under `key`. With no key, it is compiled in memory."""
    if key:
        compiled._cache = DiskCache(f"{function.__module__}.{function.__name__}", key)
    return compiled


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile on the first call, for the types given. The GIL is released while it runs.

    A kernel cannot allocate, so no `np.empty`, array expression or `a[:] = b`. It can take
    views of arrays, but not return them.
    """
    compiled = njit(nogil=nogil, no_cfunc_wrapper=True, **OPTIONS)(function)
    key = source_digest(function.__module__)
    return cast(Function, cached(compiled, function, key if nogil else key and digest(key, "GIL")))


def brief_kernel(function: Function) -> Function:
    """One that keeps the GIL, since handing that to another thread takes several microseconds."""
    return kernel(function, nogil=False)


def inline(function: Function) -> Function:
    """A helper or a method that is compiled into its callers, and stays plain Python too."""
    source_digest(function.__module__)
    function.is_inline = True  # type: ignore[attr-defined]
    return cast(Function, register_jitable(**HELPER_OPTIONS)(function))


def spliced(function: Function) -> Function:
    """For a large helper with one caller: unlike `inline`, it is not also compiled on its own."""
    source_digest(function.__module__)
    return cast(Function, njit(inline="always", **OPTIONS)(function))


def chunks(rows: int, work_per_row: int) -> list[slice]:
    """Slices of rows, each a fraction of a second's work."""
    size = max(1, CHUNK // max(work_per_row, 16))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the end of the block, whose changes to a learner belong together."""
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler or signal.SIG_DFL)
        if pressed:
            signal.raise_signal(signal.SIGINT)
