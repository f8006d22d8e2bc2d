"""The subcommands. Each has a file, and imports what is heavy only as it runs."""

from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from nexting.cli.anticipate import anticipate
from nexting.cli.events import cowrie, events
from nexting.cli.forecast import forecast
from nexting.cli.inspect import inspect
from nexting.cli.learn import learn
from nexting.cli.options import with_option_groups
from nexting.cli.predict import predict
from nexting.cli.replicate import replicate
from nexting.cli.sweep import sweep


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left to itself, the parser keeps the last of two values in silence."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            if count > 1 and isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag):
                ctx.fail(f"{flag.opts[0]} takes one value, but was given {count} times.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for command in learn, predict, forecast, anticipate, inspect, events, cowrie, replicate, sweep:
    app.command(cls=_Command)(with_option_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("nexting", version("nexting"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Predict what comes next in a stream, and learn from every example as it arrives."""
