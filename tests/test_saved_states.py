import gzip
import json

import pytest
from numpy.testing import assert_allclose
from saved_states import FOLDER, KINDS, resume

from nexting.cli import run


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.gz")), ids=lambda path: path.stem)
def test_a_released_state_resumes_as_it_did_and_can_be_inspected(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    predictions = resume(path.stem, gzip.decompress(path.read_bytes()), tmp_path)
    assert_allclose(predictions, expected, rtol=1e-6, atol=1e-6)
    assert run(["inspect", str(tmp_path / "state")]) == 0


def test_every_released_kind_is_known():
    assert {path.stem for path in FOLDER.glob("*/*.gz")} <= KINDS.keys()
