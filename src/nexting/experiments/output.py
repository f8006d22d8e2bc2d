"""Writes a sweep's results to a folder."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nexting.errors import InputError
from nexting.experiments.results import Results
from nexting.experiments.suites import Suite
from nexting.reports import typeset
from nexting.runs.outputs import NO_FORMULAS
from nexting.runs.paths import check_paths
from nexting.state import replace_file

FORMATS = ("png", "pdf", "svg")
LONG_TABLES: dict[str, Callable[[Any], pl.DataFrame]] = {
    "runs": lambda results: results.runs,
    "curves": lambda results: results.mean_curves(),
}
# These are typeset too, and a suite has each of them across its tasks as well.
SHORT_TABLES: dict[str, Callable[[Any], pl.DataFrame]] = {
    "summary": lambda results: results.summary(),
    "best": lambda results: results.best(),
    "comparisons": lambda results: results.compare(),
}
ACROSS = "across_"
# Each file's function in `plots`.
FIGURES = {
    "curves": "learning_curves",
    "sensitivity": "sensitivity",
    "heat_map": "heat_maps",
    "step_sizes": "step_size_histories",
    "by_task": "by_task",
    f"{ACROSS}sensitivity": "sensitivity",
    f"{ACROSS}heat_map": "heat_maps",
}


def write(results: Results | Suite, folder: Path, formats: Sequence[str] = FORMATS) -> None:
    """Write every table and figure, and remove an earlier sweep's that this one lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    _write_text(folder / "device.txt", f"{results.device}\n")
    for name, make in LONG_TABLES.items():
        _write_text(folder / f"{name}.csv", _csv(make(results)))
    across = results.across if isinstance(results, Suite) else None
    for prefix, scores in ("", results), (ACROSS, across):
        for name, make in SHORT_TABLES.items():
            table = None if scores is None else make(scores)
            for suffix, text in ("csv", _csv), ("md", typeset.markdown), ("tex", typeset.latex):
                path = folder / f"{prefix}{name}.{suffix}"
                _write_text(path, None if table is None else text(table))
    for name, function in FIGURES.items():
        scores = across if name.startswith(ACROSS) else results
        written = _draw(function, scores, folder / name, formats) if formats and scores else ()
        for suffix in set(FORMATS).difference(written):
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)


def check_formats(given: Any) -> list[str]:
    """From a list, or from text such as "png,pdf" or "none"."""
    if isinstance(given, str):
        given = [name for name in given.lower().replace(",", " ").split() if name != "none"]
    formats = list(given) if isinstance(given, Iterable) else [given]
    for name in formats:
        if name not in FORMATS:
            raise InputError(f"figures can be {', '.join(FORMATS)}, not {name!r}.")
    return formats


def check_not_overwritten(file: Path, folder: Path | None) -> None:
    """Refuse an input that `write` would replace."""
    names = [*LONG_TABLES, *SHORT_TABLES, *(ACROSS + name for name in SHORT_TABLES)]
    if folder and folder.is_dir():
        for name in "device.txt", *(f"{name}.csv" for name in names):
            check_paths([file], {"The result": folder / name})


def _draw(function: str, results: Any, stem: Path, formats: Sequence[str]) -> Sequence[str]:
    """Returns the formats in which there was a figure to write."""
    from nexting.experiments import plots  # Matplotlib is slow to import
    from nexting.reports.saving import save_as

    if not (figure := getattr(plots, function)(results)):
        return ()
    save_as(figure, stem, formats)
    return formats


def _csv(table: pl.DataFrame) -> str:
    """A label that a spreadsheet would run as a formula is marked as text."""
    return table.with_columns(NO_FORMULAS).write_csv()


def _write_text(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, [text.encode()])
