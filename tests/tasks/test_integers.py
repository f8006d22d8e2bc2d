import numpy as np
import pytest

from nexting.compiler.jit import kernel
from nexting.tasks.integers import address_of, integer_below


@kernel
def fill(address, n, out):
    for k in range(out.size):
        out[k] = integer_below(address, n)


@pytest.mark.parametrize("n", [2, 5, 3 * 2**29])  # the last rejects a quarter of its draws
def test_they_are_numpys_own(n):
    rng, drawn = np.random.default_rng(1), np.zeros(101, np.int64)
    fill(address_of(rng), n, drawn)
    expected = np.random.default_rng(1).integers(n, size=110)
    np.testing.assert_array_equal([*drawn, *rng.integers(n, size=9)], expected)
