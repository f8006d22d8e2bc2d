"""Runs a replication, and writes its figures, data and checks to a folder."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from nexting.experiments.output import FORMATS, check_formats
from nexting.experiments.replications import MODULES, select
from nexting.experiments.replications.results import Replication
from nexting.reports.figures import keep_text_plain
from nexting.reports.saving import save_as


def run(name: str, folder: Path | None = None, figures: Sequence[str] = FORMATS) -> Replication:
    """Run one replication by its authors' protocol, and write it to `folder` if one is given."""
    (known,), formats = select([name]), check_formats(figures)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)  # first, so that a bad folder fails at once
    replication: Replication = import_module(f"{__package__}.{MODULES[known]}").replicate()
    if folder is not None:
        write(replication, folder, formats)
    return replication


def write(replication: Replication, folder: Path, formats: Sequence[str] = FORMATS) -> None:
    for plate in replication.plates:
        save_as(keep_text_plain(plate.figure), folder / plate.name, formats)
        columns = {name: np.asarray(values) for name, values in plate.columns.items()}
        pl.DataFrame(columns).write_csv(folder / f"{plate.name}.csv")
    pl.DataFrame([asdict(check) for check in replication.checks]).write_csv(folder / "checks.csv")
