"""`nexting sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nexting.cli.terminal import progress, say, say_table, warn

if TYPE_CHECKING:
    from nexting.experiments.results import Results
    from nexting.experiments.scores import Scores
    from nexting.experiments.suites import Suite

Figures = Annotated[
    str | None,
    Option(metavar="FORMATS", help="Any of png,pdf,svg, or none. By default all three."),
]


def sweep(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="The tasks, rules and settings.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="For tables, figures and finished runs, from which a stopped sweep resumes. "
            "By default SPEC-results, in the working folder.",
        ),
    ] = None,
    figures: Figures = None,
    backend: Annotated[
        str | None,
        Option(metavar="NAME", help="numba (the default), or jax for the device that JAX finds."),
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="NAME", help="float64 (the default), or float32 with jax.")
    ] = None,
    device: Annotated[
        str | None,
        Option(metavar="NAME", help="cpu, gpu, or gpu:1 for the second card. A GPU implies jax."),
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="How many threads. By default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
) -> None:
    """Run tasks × settings × seeds, with statistics and plots."""
    from nexting.experiments import spec as specs
    from nexting.experiments import sweeps

    folder = out or Path(f"{spec.stem}-results")
    flags: dict[str, Any] = {
        "backend": backend,
        "precision": precision,
        "workers": workers,
        "client": scheduler,
    }
    flags |= {"device": device} | formats_of(figures)
    arguments = specs.read(spec, folder, warn=lambda doubt: warn(f"Warning: {doubt}"))
    arguments.update({key: flag for key, flag in flags.items() if flag is not None})
    with progress("runs") as show:
        results = sweeps.sweep(**arguments, progress=show)
    _summarize(results)
    say()
    say(f"Tables and figures are in {folder}")


def formats_of(figures: str | None) -> dict[str, str]:
    """The keyword argument that the flag stands for, if it was given."""
    return {} if figures is None else {"figures": figures}


def _summarize(results: "Results | Suite") -> None:
    from nexting.experiments.suites import Suite

    scores = results.across if isinstance(results, Suite) else results
    counts = {"tasks": len(results)} if isinstance(results, Suite) else {}
    counts |= {"settings": len(scores.candidates), "seeds": len(scores.seeds)}
    sizes, runs = " × ".join(f"{count:,}" for count in counts.values()), results.runs
    say(
        f"Runs: {len(runs):,} ({sizes}, {' × '.join(counts)}). "
        f"Diverged: {runs['diverged'].sum():,}. Kept from before: {results.reused:,}."
    )
    for line in f"Device: {results.device}", *scores.caveats():
        say(line)
    if isinstance(results, Suite):
        for name, part in results.items():
            _say_best(part, _shown(name))
        _say_best(results.across, results.across.explanation)
    else:
        _say_best(results)
    if len(pairs := scores.compare().drop("p")):
        say()
        rows = [(_shown(f"{a} - {b}"), *figures) for a, b, *figures in pairs.rows()]
        say_table(["Paired by seed", "Difference", "95% from", "to", "Effect", "Holm's p"], rows)


def _say_best(scores: "Scores", heading: str = "") -> None:
    say()
    if heading:
        say(heading)
    best = scores.best().drop("setting")
    words = {"best": "Best setting", "low": "95% from", "high": "to"}
    header = [words.get(name, name.replace("_", " ").capitalize()) for name in best.columns]
    say_table(header, [(_shown(name), *rest) for name, *rest in best.rows()])


def _shown(label: str) -> str:
    """A terminal would spell out any space but the ordinary one."""
    return " ".join(label.split())
