"""Writes a sweep's results to a folder."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from nexting.experiments import plots
from nexting.experiments.results import Results
from nexting.reports import figures, typeset
from nexting.runs.outputs import NO_FORMULAS
from nexting.state import replace_file

TABLES: dict[str, Callable[[Results], pl.DataFrame]] = {
    "runs": lambda results: results.runs,
    "curves": Results.mean_curves,
    "summary": Results.summary,
    "best": Results.best,
    "comparisons": Results.compare,
}
TYPESET = ("summary", "best", "comparisons")
FIGURES = {
    "curves": plots.learning_curves,
    "sensitivity": plots.sensitivity,
    "heat_map": plots.heat_maps,
    "step_sizes": plots.step_size_histories,
}


def write(results: Results, folder: Path) -> None:
    """Write every table and figure, and remove an earlier sweep's that this one lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in TABLES.items():
        table = make(results)
        _write_text(folder / f"{name}.csv", _csv(table))
        if name in TYPESET:
            _write_text(folder / f"{name}.md", typeset.markdown(table))
            _write_text(folder / f"{name}.tex", typeset.latex(table))
    for name, draw in FIGURES.items():
        if figure := draw(results):
            figures.save(figure, folder / f"{name}.png")
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)


def _csv(table: pl.DataFrame) -> str:
    """A label that a spreadsheet would run as a formula is marked as text."""
    return table.with_columns(NO_FORMULAS).write_csv()


def _write_text(path: Path, text: str) -> None:
    replace_file(path, [text.encode()])
