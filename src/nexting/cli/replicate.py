"""`nexting replicate`."""

from pathlib import Path
from typing import Annotated

import typer

from nexting.cli.sweep import Figures, formats_of
from nexting.cli.terminal import progress, say, say_table
from nexting.experiments.replications import MODULES, select

MISSED = 1


def replicate(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help=f"{', '.join(MODULES)}. All by default."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for figures, their data and the checks.")
    ] = Path("replications"),
    figures: Figures = None,
) -> None:
    """Redraw published figures, and check their numbers. Exits with 1 if any misses."""
    chosen = select(names or ())
    from nexting.experiments.replications.runner import run

    verdicts = []
    for done, name in enumerate(chosen):
        with progress(f"of {len(chosen)} done; running {name}") as show:
            show(done, done / len(chosen))
            replication = run(name, out / name, **formats_of(figures))
        say(f"{name}: {replication.title}")
        rows = [
            [c.quantity, c.source, c.expected, c.ours, c.tolerance, "ok" if c.passed else "MISS"]
            for c in replication.checks
        ]
        say_table(["Quantity", "Source", "Expected", "Ours", "Tolerance", ""], rows)
        say()
        verdicts += [check.passed for check in replication.checks]
    say(f"{sum(verdicts)} of {len(verdicts)} checks pass. Figures and data are in {out}")
    if not all(verdicts):
        raise typer.Exit(MISSED)
