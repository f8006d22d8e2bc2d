import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from saved_states import COMPARED, FOLDER, HALF, KINDS, ROWS, Y

PATHS = sorted(FOLDER.glob("*/*.gz"))
IS_P = np.array([row["kind"] == "p" for row in ROWS])
# A ready-made model gains members, so only its next prediction must be its release's. After that it
# must do as well, to within the noise of so few rows.
# Here are its targets, and the squared error with which release 0.1.0 went on.
READY_MADE = {
    "regressor": (Y[HALF:], 0.001133),
    "classifier-waiting": (Y[HALF:] > -0.5, 0.07268),
    "command-learn": (Y[HALF:], 0.001133),
    "command-learn-classes": (IS_P[HALF:], 0.2312),
    "command-cowrie": (IS_P[HALF:].repeat(2), 1.758e-7),
}
FRESH_PROCESS = """
import gzip, json, pathlib, sys
from saved_states import resume
from nexting.cli import run

folder, found = pathlib.Path(sys.argv[1]), {}
for number, path in enumerate(map(pathlib.Path, sys.argv[2:])):
    (own := folder / str(number)).mkdir()
    found[str(path)] = resume(path.stem, gzip.decompress(path.read_bytes()), own)
    assert run(["inspect", str(own / "state")]) == 0
(folder / "found.json").write_text(json.dumps(found))
"""


def test_every_released_state_opens_whole_in_a_fresh_process(tmp_path):
    arguments = [sys.executable, "-c", FRESH_PROCESS, tmp_path, *PATHS]
    ended = subprocess.run(arguments, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    found = json.loads((tmp_path / "found.json").read_text())
    for path in PATHS:
        predictions, expected = found[str(path)], json.loads(path.with_suffix(".json").read_text())
        same = 1 if path.stem in READY_MADE else COMPARED
        assert_allclose(predictions[:same], expected[:same], 1e-6, 1e-6, err_msg=str(path))
        if path.stem in READY_MADE:
            y, error = READY_MADE[path.stem]
            assert np.mean(np.subtract(predictions, y) ** 2) < 1.05 * error + 1e-5, path


def test_every_released_kind_is_known():
    assert {path.stem for path in FOLDER.glob("*/*.gz")} <= KINDS.keys()
