"""`nexting sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nexting.cli.terminal import progress, say, say_table, warn

if TYPE_CHECKING:
    from nexting.experiments.results import Results


def sweep(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="The task, rules and settings.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="For tables, figures and finished runs, from which a stopped sweep resumes. "
            "By default SPEC-results, in the working folder.",
        ),
    ] = None,
    backend: Annotated[
        str | None,
        Option(metavar="NAME", help="numba (the default), or jax for the device that JAX finds."),
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="NAME", help="float64 (the default), or float32 with jax.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="How many threads. By default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
) -> None:
    """Run settings × seeds, with statistics and plots."""
    from nexting.experiments import spec as specs
    from nexting.experiments import sweeps

    folder = out or Path(f"{spec.stem}-results")
    flags = {"backend": backend, "precision": precision, "workers": workers, "client": scheduler}
    arguments = specs.read(spec, folder, warn=lambda doubt: warn(f"Warning: {doubt}"))
    arguments.update({key: flag for key, flag in flags.items() if flag is not None})
    with progress("runs") as show:
        results = sweeps.sweep(**arguments, progress=show)
    _summarize(results)
    say()
    say(f"Tables and figures are in {folder}")


def _summarize(results: "Results") -> None:
    runs, seeds = results.runs, len(results.seeds)
    say(
        f"Runs: {len(runs):,} ({len(results.candidates):,} × {seeds:,}, settings × seeds). "
        f"Diverged: {runs['diverged'].sum():,}. Kept from before: {results.reused:,}."
    )
    if results.picked_on:
        say(f"Seeds that pick the best settings: {results.picked_on:,}. The others score them.")
    elif len(results.candidates) > len(results.methods):
        say("One seed both picks and scores the best settings, which flatters them.")
    say()
    best = results.best().drop("setting")
    say_table(
        ["Best setting", "Loss", "95% from", "to", "Seeds", "Diverged"],
        [(_shown(name), *rest) for name, *rest in best.rows()],
    )
    if len(pairs := results.compare().drop("p")):
        say()
        rows = [(_shown(f"{a} - {b}"), *figures) for a, b, *figures in pairs.rows()]
        say_table(["Paired by seed", "Difference", "95% from", "to", "Effect", "Holm's p"], rows)


def _shown(label: str) -> str:
    """A terminal would spell out any space but the ordinary one."""
    return " ".join(label.split())
