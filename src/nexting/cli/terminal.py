"""Printing. Names and cells come from users' files, so nothing in them may steer the terminal."""

import json
import math
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import TextWrapper
from typing import Any

from nexting.reports.markup import plain


def say(text: str = "") -> None:
    """Print a line of results."""
    _write(plain(text), sys.stdout)


def say_wrapped(text: str, indent: str = "") -> None:
    """Print a sentence. On a terminal it is broken between words; elsewhere it stays one line."""
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    wrapper = TextWrapper(width, indent, indent * 2, break_long_words=False, break_on_hyphens=False)
    for line in wrapper.wrap(plain(text)):
        say(line)


def warn(text: str) -> None:
    """Print a message, which may have several lines, apart from the results."""
    _write("\n".join(map(plain, text.split("\n"))), sys.stderr)


def _write(text: str, stream: Any) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns: the first to the left, the others to the right."""
    from rich.cells import cell_len

    lines = [[figure(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))
        say("  " + "   ".join([line[0] + gaps[0], *rest]).rstrip())


def figure(value: object) -> str:
    """A value as a table shows it: four significant digits, or a dash for what is unknown."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else plain(value)


def say_json(result: object) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    finite = json.loads(json.dumps(result), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2), flush=True)


@contextmanager
def progress(
    unit: str = "rows", hidden: bool = False
) -> Iterator[Callable[[int, float | None], None]]:
    """On a terminal, a live line. Call the result with a count, and the share done if known."""
    if hidden or not sys.stderr.isatty():
        yield lambda count, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task("starting", total=None)
        yield lambda count, share: display.update(
            task,
            description=f"{count:,} {unit}",
            total=None if share is None else 1.0,
            completed=share,
        )
