"""`nexting inspect`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from nexting.cli import options
from nexting.cli.summary import say_relevance, say_summary
from nexting.cli.terminal import figure, say, say_json, say_table
from nexting.reports.markup import shorten

ITEMS_SHOWN = 12


def inspect(
    state: Annotated[Path, Argument(metavar="STATE", help="A file from --state, or from save().")],
    rules: options.OwnRules = None,
    as_json: options.Json = False,
) -> None:
    """Show what a saved model has learned."""
    from nexting.rules import rule_class
    from nexting.runs.inspection import inspect_saved
    from nexting.state import load

    found = inspect_saved(load(state, [rule_class(name) for name in rules or ()]))
    if as_json:
        say_json(found)
    elif "headline" in found:
        say_summary(found)
    else:
        _say_learner(found)


def _say_learner(found: dict[str, Any]) -> None:
    say(found.pop("kind"))
    shares, weights = found.pop("relevance", {}), found.pop("weights", None)
    _say_nested(found, "  ")
    say_relevance(shares)
    if weights:
        say()
        say(f"{weights['count']:,} weights, {weights['nonzero']:,} of them not zero. The largest:")
        rows = weights["largest"]
        say_table([name.replace("_", " ") for name in rows[0]], [list(r.values()) for r in rows])


def _say_nested(facts: Mapping[Any, Any], indent: str) -> None:
    for name, value in list(facts.items())[: ITEMS_SHOWN if len(indent) > 2 else None]:
        label = f"{indent}{str(name).replace('_', ' ') if len(indent) == 2 else name}:"
        if isinstance(value, Mapping) and value:
            say(label)
            _say_nested(value, indent + "  ")
        else:
            say(f"{label} {shorten(_inline(value), 200)}")
    if len(indent) > 2 and len(facts) > ITEMS_SHOWN:
        say(f"{indent}and {len(facts) - ITEMS_SHOWN:,} more, which --json lists")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_inline(inner)}" for name, inner in value.items()) or "none"
    if isinstance(value, list | tuple):
        return "; ".join(map(_inline, value[:ITEMS_SHOWN])) or "none"
    return figure(value)
