"""`nexting anticipate`."""

from typing import Annotated

from typer import Argument, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise


def anticipate(
    files: Annotated[
        list[str],
        Argument(metavar="FILE", help="Tables in any format, in time order; - is a pipe."),
    ],
    timescales: Annotated[
        list[float] | None,
        Option("--timescale", metavar="N", help="Average over about N coming rows. Repeatable."),
    ] = None,
    signals: Annotated[
        list[str] | None,
        Option("--signal", metavar="COLUMN", help="Repeatable. Default: every numeric column."),
    ] = None,
    *,
    flags: options.RunFlags,
    table: options.TableFlags,
) -> None:
    """For every signal and timescale, predict the signal's coming average."""
    from nexting.runs.anticipation import AnticipateRequest

    request = AnticipateRequest(tuple(timescales or ()), tuple(signals or ()), table.options())
    run_and_summarise(request, flags.files(files, encoding=table.encoding), flags.as_json)
