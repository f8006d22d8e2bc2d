"""`nexting learn`."""

from contextlib import ExitStack
from typing import Annotated, Literal

from typer import Argument, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise


def learn(
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE",
            help="Tables in any format, in time order; - is a pipe. None: a built-in stream.",
        ),
    ] = None,
    target: Annotated[
        str | None, Option("--target", metavar="COLUMN", help="The column to predict.")
    ] = None,
    horizon: Annotated[
        int | None,
        Option("--horizon", metavar="N", min=0, help="Predict the target N steps ahead."),
    ] = None,
    task: Annotated[
        Literal["regression", "classification", "multiclass"] | None,
        Option("--task", help="A number, one class of two, or of more. Default: inferred."),
    ] = None,
    positive: Annotated[
        str | None,
        Option("--positive", metavar="LABEL", help="Predict this label against all the others."),
    ] = None,
    no_history: Annotated[
        bool, Option("--no-history", help="The rows are independent: use no lags or seasons.")
    ] = False,
    keep_order: Annotated[
        bool, Option("--keep-order", help="The rows are in time order, even if they look sorted.")
    ] = False,
    crosses: Annotated[
        list[str] | None,
        Option(
            "--cross", metavar="A,B", help="Add a category for each pair of values. Repeatable."
        ),
    ] = None,
    rule: options.Rule = None,
    level: options.Level = None,
    *,
    columns: options.ColumnFlags,
    flags: options.RunFlags,
    table: options.TableFlags,
) -> None:
    """Predict each row's target from its other columns and all earlier rows, then learn from it."""
    from nexting.runs import demo
    from nexting.runs.learn_request import LearnRequest
    from nexting.runs.target import Problem

    request = LearnRequest(
        target=target if files else target or demo.TARGET,
        options=columns.added_to(table.options()),
        task=Problem(task) if task else None,
        positive=positive,
        horizon=horizon,
        no_history=no_history,
        keep_order=keep_order,
        crosses=tuple(crosses or ()),
        rule=rule,
        level=level,
        one_series=columns.one_series,
    )
    with ExitStack() as stack:
        inputs = files or [str(stack.enter_context(demo.demo_file()))]
        paths = flags.files(inputs, encoding=table.encoding, follow=flags.follow and bool(files))
        run_and_summarise(
            request, paths, flags.as_json, preface="" if files else demo.STORY, has_members=not rule
        )
