"""`nexting predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nexting.cli import options
from nexting.cli.summary import run_and_summarise


def predict(
    state: Annotated[
        Path, Argument(metavar="STATE", help="A file from learn --state, or a model's save().")
    ],
    files: Annotated[
        list[str], Argument(metavar="FILE", help="Tables, which need no target; - is a pipe.")
    ],
    target: Annotated[
        str | None,
        Option("--target", metavar="COLUMN", help="The target, if the model was saved in Python."),
    ] = None,
    level: options.Level = None,
    rules: options.OwnRules = None,
    *,
    flags: options.OutputFlags,
    table: options.TableFlags,
) -> None:
    """Score rows by a saved model, and change nothing. With no output named, print predictions."""
    from nexting.runs.predicting import PredictRequest

    flags = flags.or_printed()
    request = PredictRequest(state, table.options(), target, level, tuple(rules or ()))
    run_and_summarise(request, flags.files(files, encoding=table.encoding), flags.as_json)
