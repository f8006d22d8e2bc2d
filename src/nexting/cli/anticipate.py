"""`nexting anticipate`."""

from typing import Annotated

from typer import Argument, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise


def anticipate(
    files: Annotated[
        list[str],
        Argument(metavar="FILE", help="CSV, JSON Lines or Parquet, in time order; - is a pipe."),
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
    from nexting.runs.driver import Files

    reading = table.options()
    request = AnticipateRequest(tuple(timescales or ()), tuple(signals or ()), reading)
    run_and_summarise(
        request,
        Files(files, flags.predictions, flags.state, flags.report, flags.follow, table.encoding),
        flags.as_json,
    )
