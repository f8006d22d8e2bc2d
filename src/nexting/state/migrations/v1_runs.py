"""From format 1: the runs of the commands, and their places in their files."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np

from nexting.state.codec import Node
from nexting.state.shapes import require_shape

Fields = dict[str, Any]

# Words that later releases read as numbers. A column of them must stay the category that it was.
_NOW_NUMBER = re.compile(r"(?i)true|false|[^a-z]*\d.*[a-z].*").fullmatch


def _column(fields: Fields) -> Node:
    words = [cell for kind, cell in fields["seen"] if kind == "text"]
    fields["final"] |= fields["kind"] == "text" and any(map(_NOW_NUMBER, words))
    fields["seen"] = tuple((kind, crc32(cell.encode())) for kind, cell in fields["seen"])
    fields["first"], fields["first_stray"] = fields["first"][0], fields["first_stray"][0]
    return Node("Column", fields)


def _schema(fields: Fields) -> Node:
    counts = {name: column.fields.pop("values") for name, column in fields["columns"].items()}
    orders = fields.pop("clocks")
    return Node("Schema", fields | {"last_row": fields["rows"], "counts": counts, "orders": orders})


def _position(bookmarks: Node, last_time: float | None = None) -> Node:
    """No row had a digest. A time that only ever rose still says which rows are old."""
    marks = {(*key, False): mark for key, mark in bookmarks.fields["marks"].items()}
    latest = [] if last_time is None else [(0, last_time)]
    seen = {
        **{name: np.zeros(0, np.uint64) for name in ("digests", "keys", "samples")},
        **{name: np.zeros(0, np.int32) for name in ("files", "sample_files")},
        "latest": np.array(latest, [("series", "u8"), ("time", "f8")]),
        "count": 0,
        "forgotten": 0,
        "stride": 64,
    }
    return Node("Position", {"bookmarks": marks, "seen": Node("SeenRows", seen)})


def _last_time(schema: Fields) -> float | None:
    dates = [name for name, column in schema["columns"].items() if column.fields["kind"] == "date"]
    order = schema["orders"].get(dates[0]) if dates else None
    return order.fields["last"] if order and not order.fields["backwards"] else None


def _scores(fields: Fields) -> Node:
    """There was one series, with a step for each row."""
    is_binary, horizon, hits = fields["binary"], fields["horizon"], fields["hits"]
    require_shape("Scores's hits", hits, (3 if is_binary else 1,), np.int64)
    baselines = {
        "lasts": np.array([fields["last"]], np.float64),
        "totals": np.array([fields["total"]], np.float64),
        "counts": np.array([fields["targets"]], np.float64),
        "classes": 0,
        "by_class": np.zeros((1, 0)),
    }
    recent = {"rings": np.zeros((1, 256, 7)), "counts": np.zeros(1, np.int64)}
    ranking = Node("Ranking", {"counts": np.zeros((2, 2048), np.int64)})
    added = {
        "keys": fields["recorder"].fields["values"].fields["rows"] + np.arange(horizon),
        "hits": np.pad(hits, (0, 3 - len(hits))),
        "series_losses": np.zeros((1, 3)),
        "series_scored": np.zeros(1, np.int64),
        "baselines": Node("Baselines", baselines),
        "recent": Node("RecentRows", recent),
        "misses": Node("Misses", {"rows": np.zeros((0, 7)), "losses": np.zeros(0)}),
        "ranking": ranking if is_binary else None,
        "confusions": None,
        "warm_up": 0,
        "width": 3 if is_binary else 5,
    }
    kept = "horizon", "targets", "recorder", "waiting"
    return Node("Scores", {name: fields[name] for name in kept} | added)


def _table_run(tag: str, fields: Fields) -> Node:
    schema, options = fields.pop("knowledge"), fields.pop("reading")
    if tag == "Learning":
        target, *crossed = options.fields["required"]
        options.fields |= {"target": target, "required": tuple(crossed)}
        lookups = Node("LookupDetector", {"targets": np.zeros(0), "columns": {}, "verdict": None})
        fields |= {"level": 0.9, "lookups": lookups, "seeks_series": True, "is_timed": False}
    fields["position"] = _position(fields.pop("bookmarks"), _last_time(schema.fields))
    fields["written"] = {"--predictions": fields["written"]}
    fields["tracks_relevance"] = fields.pop("keeps_course")
    return Node(tag, fields | {"schema": schema, "options": options, "settled": None})


def _honeypot_run(fields: Fields) -> Node:
    del fields["generated_lines"]
    fields["position"] = _position(fields.pop("place").fields["bookmarks"])
    fields["written"] = dict(zip(("--predictions", "--alerts"), fields["written"], strict=True))
    return Node("EventRun", fields | {"settled": None, "tracks_relevance": True, "options": None})


def _analyst(fields: Fields) -> Node:
    """Its two models keep the vote. They hand the rest on to a new analyst as it loads."""
    tracker, scores = (fields[name].fields for name in ("tracker", "scorecard"))
    outcome = tracker.pop("outcome").fields
    matches = (Node("Match", {"field": "eventid", "value": f"cowrie.{k}"}) for k in outcome["ids"])
    profile = {"key": ("sensor", "session"), "time": "timestamp", "outcome": tuple(matches)}
    profile |= {"address": "src_ip", "escalation": outcome["name"]}
    inherited = {"open": {}, "tried": {}, "risks": {}, "leads": [0.0, 0.0], "labels": 0}
    inherited |= {"shares": [0.0, 0.0]} | {name: fields[name] for name in ("first", "later")}
    recorders = [scores.pop(name) for name in ("sessions", "newcomers")]
    return Node(
        "Analyst",
        {
            "profile": Node("Cowrie", profile),
            "rule": fields["rule"],
            "threshold": fields["threshold"],
            "inherited": Node("Inherited", inherited),
            "past": tracker | scores | {"recorders": recorders},
        },
    )


MIGRATION: dict[str, Callable[[Fields], Node]] = {
    "Column": _column,
    "Knowledge": _schema,
    "Scores": _scores,
    "Learning": partial(_table_run, "Learning"),
    "Anticipation": partial(_table_run, "Anticipation"),
    "Analyst": _analyst,
    "HoneypotRun": _honeypot_run,
}
