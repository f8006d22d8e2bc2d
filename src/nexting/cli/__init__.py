"""The `nexting` command. This file imports nothing slow, so that Ctrl-C is heard from the start."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

MUST_MEND = 2
INTERRUPTED, BROKEN_PIPE = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    # Searching Numba's and Polars's modules for garbage, again and again and once more on leaving,
    # would take a fifth of a short run.
    gc.set_threshold(100_000)
    # Its threads would spin through start-up, and the commands keep the cores busy themselves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        status = INTERRUPTED
    gc.freeze()
    sys.exit(status)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Libraries turn an interrupt during their import into errors of their own, so leave then."""
    while frame:
        if frame.f_globals.get("__name__") == "importlib._bootstrap":
            os._exit(INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    from nexting.cli.app import app
    from nexting.cli.terminal import warn
    from nexting.errors import NextingError

    try:
        app(args=arguments, prog_name="nexting")
    except SystemExit as done:
        if isinstance(done.__context__, BrokenPipeError):
            return BROKEN_PIPE  # the reader has gone, as `head` does
        return int(done.code or 0)
    except NextingError as error:
        warn(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"Error: {place}{error.strerror or error}")
    return MUST_MEND
