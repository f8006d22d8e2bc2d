"""A program as a *step*: one native function that loops call by its address.

So a loop is compiled once for all rules, and a rule once for all loops and all its settings.
`passes.Arguments` lists what a step takes.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.jit import inline
from nexting.compiler.lanes import VECTOR_BYTES
from nexting.compiler.native import at, emitted
from nexting.compiler.passes import KINDS, Arguments, Passes
from nexting.compiler.program import Program
from nexting.compiler.sparse import Floats, Indices

SOURCES = source_digest(__name__)


@cache
def compile_program(program: Program, dtype: str = "float64") -> Any:
    def emit(builder: Any, *words: Any) -> Any:
        return Passes(builder, program, dtype, Arguments(*words)).emit()

    return emitted(emit, KINDS, digest(SOURCES, program, dtype))


def padded_size(size: int, dtype: Any = float) -> int:
    """The length of a row of whole SIMD blocks."""
    lanes = VECTOR_BYTES // int(np.dtype(dtype).itemsize)
    blocks = -(-size // lanes)
    # Rows a multiple of 4 kB apart would compete for the same cache sets.
    return lanes * (blocks + (blocks % 64 == 0))


def padded(*shape: int, dtype: Any = float) -> Floats:
    """Zeros in rows of whole SIMD blocks, each on its own cache line."""
    return aligned(*shape[:-1], padded_size(shape[-1], dtype), dtype=dtype)


def aligned(*shape: int, dtype: Any = float) -> Floats:
    """Zeros that begin on a cache line, and share none with what another thread may write."""
    memory = np.zeros(math.prod(shape) + VECTOR_BYTES // 2, dtype)
    start = -memory.ctypes.data % VECTOR_BYTES // memory.itemsize
    return memory[start : start + math.prod(shape)].reshape(shape)


def group_table(groups: Sequence[Indices]) -> Indices:
    """What a step needs for sums over groups, given each weight's number in each kind of group.

    It says where each kind's runs begin, and then has the start, length and group of each run.
    """
    runs = []
    for numbers in groups:
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        runs.append(np.c_[starts, np.diff(starts, append=numbers.size), numbers[starts]].ravel())
    return np.concatenate([np.cumsum([len(runs) + 1, *map(len, runs)]), *runs])


@inline
def after(array: Floats) -> int:
    """An address in what follows an array, far enough on to cover the memory's latency."""
    return at(array, 0) + max(array.nbytes, 4096)
