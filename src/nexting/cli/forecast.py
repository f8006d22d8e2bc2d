"""`nexting forecast`."""

from typing import Annotated

from typer import Argument, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise


def forecast(
    files: Annotated[
        list[str],
        Argument(metavar="FILE", help="Tables in any format, in time order; - is a pipe."),
    ],
    target: Annotated[
        str | None, Option("--target", metavar="COLUMN", help="The column to forecast.")
    ] = None,
    steps: Annotated[
        int | None, Option("--steps", metavar="N", min=1, help="How many steps ahead.")
    ] = None,
    level: options.Level = None,
    *,
    columns: options.ColumnFlags,
    flags: options.RunFlags,
    table: options.TableFlags,
) -> None:
    """Learn, then forecast each series' next steps. With no output named, print the forecasts.

    Rows with a blank target at the end of a series give its coming times and inputs.
    """
    from nexting.runs.forecast_request import ForecastRequest

    flags = flags.or_printed()
    given = columns.added_to(table.options())
    request = ForecastRequest(target, steps, given, level, columns.one_series)
    run_and_summarise(
        request, flags.files(files, encoding=table.encoding), flags.as_json, has_members=True
    )
