"""`nexting events`: finding the field that decides, in logs of any shape."""

import csv
import gzip
import json
from random import Random

import numpy as np
import polars as pl
import pytest
from events.honeypot_logs import command, learn, predictions, write

from nexting.cli import run
from nexting.errors import InputError
from nexting.events import tracker, wording
from nexting.events.analyst import Analyst
from nexting.events.generated import START, TELLING_BANNER
from nexting.events.profile import Match, Profile, parse_duration
from nexting.events.samples import TELLING_PAGE, write_samples
from nexting.events.summary import summary
from nexting.events.times import timestamp
from nexting.reports.recorder import log_losses

FLAGS = "--key=id", "--time=at", "--outcome=type=bad", "--end=type=bye"
# Each makes a field's value, and says whether it means the outcome.
DECIDING = {
    "a category": lambda random: ((k := random.randrange(40)) and f"k{k}", k % 3 == 1),
    "a number": lambda random: (x := random.gauss(0, 1), x > 0.45),
    "a word": lambda random: (
        f"w{random.randrange(300)} {'wget' if (y := random.random() < 0.3) else 'ls'} -x",
        y,
    ),
    "nested": lambda random: ({"deep": {"flag": (y := random.random() < 0.3)}}, y),
    "present or not": lambda random: (True, True) if random.random() < 0.3 else (None, False),
    "a network": lambda random: (
        f"240.{(k := random.randrange(9))}.{random.randrange(256)}.1",
        k < 3,
    ),
}


def analyst(**given):
    given = {"key": ("id",), "end": (Match("type", "bye"),)} | given
    return Analyst(Profile(time="at", outcome=(Match("type", "bad"),), **given))


def event(kind, second, key, /, **fields):
    return {"type": kind, "at": timestamp(START + second), "id": key, **fields}


def lines(events):
    return [f"{json.dumps(each)}\n".encode() for each in events]


def planted(make, sessions):
    """Among ten noisy fields, `first` decides, and from halfway `second`."""
    random, events, labels = Random(0), [], []
    for k in range(sessions):
        fields = {f"text{i}": f"v{random.randrange(3 + 20 * i)}" for i in range(5)}
        fields |= {f"number{i}": round(random.random() * 10**i, 2) for i in range(5)}
        (fields["first"], early), (fields["second"], late) = make(random), make(random)
        labels.append(early if k < sessions / 2 else late)
        events += [event("hello", 60 * k, f"s{k}", **fields)]
        events += [event("bad" if labels[-1] else "bye", 60 * k + 5, f"s{k}")]
    return events, np.array(labels, float)


@pytest.mark.parametrize("kind", DECIDING)
def test_a_planted_field_is_found_and_named_and_so_is_the_next(kind):
    events, y = planted(DECIDING[kind], 3000)
    model, alerts = analyst(), []
    for name, start in ("first", 0), ("second", 1500):
        part = learn(model, lines(events[2 * start : 2 * start + 3000]))
        assert log_losses(y[start:][:1500], part.risks)[900:1100].mean() < 0.1
        assert next(iter(model.relevance())).startswith(name)
        alerts += part.alerts
    (change,) = (alert for alert in alerts if alert["type"] == "tactics")
    assert next(iter(change["rose"])).startswith("second")
    assert next(iter(change["fell"])).startswith("first")


def test_the_outcomes_own_fields_never_feed_its_prediction():
    random = Random(0)
    y, events = np.array([random.random() < 0.3 for _ in range(1500)], float), []
    for k, label in enumerate(y):
        events += [event("hello", 9 * k, f"s{k}", noise=random.choice("abc"))]
        events += [event("bad" if label else "bye", 9 * k, f"s{k}", verdict=label)]
    for model in analyst(), analyst(end=(), within=5.0):
        made = learn(model, lines(events))
        risks = made.risks[[made.events.row(e)["type"] == "hello" for e in range(len(made.risks))]]
        assert 0.58 < log_losses(y, risks).mean() < 0.66  # the base rate's is 0.61


def test_ids_and_clocks_do_not_pass_for_signs():
    """The rate drifts, so anything that tells the time would seem to matter."""
    random, events = Random(0), []
    for k in range(3000):
        tool, rate = random.choice("abc"), 0.1 + 0.4 * (k // 500 % 2)
        clocks = {"serial": k, "epoch": START + 60 * k, "batch": f"b{k // 250}"}
        clocks |= {"uuid": f"{random.getrandbits(60):x}", "seen": timestamp(START + 60 * k)}
        events += [event("hello", 60 * k, k, tool=tool, **clocks)]
        events += [
            event("bad" if random.random() < rate + 0.4 * (tool == "a") else "bye", 60 * k, k)
        ]
    learn(model := analyst(), lines(events))
    relevance = model.relevance()
    assert next(iter(relevance)) == "tool"
    assert sum(relevance.get(name, 0) for name in [*clocks, "id"]) < 0.02


def test_what_an_address_did_before_counts():
    """An address escalates on its third visit."""
    events = [
        event(kind, 100 * k + visit, f"{k} {visit}", client_ip=f"240.{k % 250}.{k // 250}.1")
        for k in range(400)
        for visit in range(3)
        for kind in ("hello", "bad" if visit == 2 else "bye")
    ]
    model = analyst()
    assert learn(model, lines(events)).risks[-3:].round().tolist() == [0, 0, 1]
    assert summary(model)["watch_list"][0]["address"] == "240.149.1.1"


def test_within_labels_each_event_by_the_time_that_follows_it():
    model = analyst(end=(), within=100.0)
    script = [("a", 0, "x"), ("b", 60, "x"), ("c", 70, "y"), ("bad", 150, "x"), ("d", 160, "x")]
    made = learn(model, lines(event(*step) for step in [*script, *[("e", 900, "z")] * 2]))
    assert [made.events.row(e)["type"] for e in range(6)] == [*"abcdee"]
    assert model.scorecard.sessions.recent[0].tolist() == [0, 1, 0, 0]  # of a, b, c and d
    assert summary(model)["sessions"] == {
        "seen": 3,
        "labelled": 2,
        "escalated": 1,
        "open": 1,
        "expired": 0,
    }


def test_a_key_that_never_falls_silent_loses_no_label():
    model = analyst(end=(), within=3600.0)
    steps = [event("bad" if k % 10 == 9 else "tick", 1000 * k, "host") for k in range(300)]
    learn(model, lines(steps))
    assert model.tracker.begun == 4
    assert model.scorecard.sessions.values.overall()[0] == pytest.approx(3 / 9)


def test_in_a_busy_log_the_early_yeses_do_not_raise_every_risk():
    """Each network is new for less than the time that its noes take to come."""
    events = []
    for k in range(6000):
        address = f"240.{k // 250}.{k % 250}.1"
        events += [event("a", k, address), *[event("bad", k, address)] * (k % 10 == 0)]
    risks = learn(analyst(end=(), within=600.0), lines(events)).risks
    assert risks[1200:].max() < 0.3


def test_one_wild_date_settles_nothing():
    model = analyst(end=(), within=100.0)
    script = [("a", 0, "x"), ("a", 1, "y"), ("a", 1e9, "z"), ("bad", 5, "x"), ("bad", 6, "y")]
    learn(model, lines(event(*step) for step in script))
    assert (model.tracker.labelled, model.tracker.escalated) == (2, 2)


def test_memory_is_level_under_new_names_and_a_flood(monkeypatch):
    monkeypatch.setattr(wording, "MOST_NAMES", 9000)
    monkeypatch.setattr(tracker, "MOST_WAITING_TERMS", 5000)
    monkeypatch.setattr(tracker, "MOST_OPEN", 300)
    model = analyst(end=(), within=1e6)
    for start in range(0, 3000, 500):
        names = ({f"field {k} {i}": i for i in range(8)} for k in range(start, start + 500))
        learn(model, lines(event("a", start, f"{start} {k}", **new) for k, new in enumerate(names)))
    assert len(model.names.fields) <= 9000
    assert len(model.tracker.maker.terms) <= 5000
    assert len(model.tracker.sessions) == 300
    assert summary(model)["unlearned_predictions"] > 0


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Some events, and their predictions from JSON Lines."""
    monkeypatch.chdir(tmp_path)
    events = planted(DECIDING["a category"], 60)[0]
    events = [
        {name: str(value).removesuffix(".0") for name, value in each.items()} for each in events
    ]
    (tmp_path / "log.json").write_bytes(b"".join(lines(events)))
    return events, predictions(tmp_path, "log.json", *FLAGS, name="events")


def test_predictions_have_the_time_the_key_and_the_risk(small):
    assert [list(row.values())[:2] for row in small[1][:2]] == [
        ["2026-01-01T00:00:00.000000+0000", "s0"],
        ["2026-01-01T00:01:00.000000+0000", "s1"],
    ]
    assert list(small[1][0]) == ["at", "id", "prediction"]


@pytest.mark.parametrize(
    "form", ["csv", "tsv.gz", "parquet", "xlsx", "newest first", "upper", "commas", "serial"]
)
def test_any_table_gives_what_json_gives(small, tmp_path, form):
    frame, path = pl.DataFrame(small[0], infer_schema_length=None), tmp_path / "log"
    match form:
        case "tsv.gz":
            path.write_bytes(
                gzip.compress(frame.write_csv(separator="\t", null_value="-").encode())
            )
        case "parquet":
            frame.with_columns(pl.col("at").str.to_datetime(time_zone="UTC")).write_parquet(path)
        case "xlsx":
            frame.write_excel(path := tmp_path / "log.xlsx")
        case "upper":
            frame.rename(str.upper).write_csv(path, include_bom=True, line_terminator="\r\n")
        case "commas":
            numbers = pl.col("^number.*$").str.replace(".", ",", literal=True)
            frame.with_columns(numbers).write_csv(path, separator=";")
        case "serial":
            days = pl.col("at").str.to_datetime(time_zone="UTC").dt.epoch("s") / 86_400 + 25_569
            frame.with_columns(days).write_csv(path)
        case _:
            (frame.reverse() if form == "newest first" else frame).write_csv(path)
    for _ in range(2):  # the second run finds nothing new
        assert predictions(tmp_path, path, *FLAGS, "--state=state", name="events") == small[1]


def test_a_grown_table_goes_on_with_the_saved_flags(small, tmp_path):
    frame = pl.DataFrame(small[0], infer_schema_length=None)
    frame[:51].write_csv("log.csv")
    predictions(tmp_path, "log.csv", *FLAGS, "--state=state", name="events")
    frame.write_csv("log.csv")
    assert predictions(tmp_path, "log.csv", "--state=state", name="events") == small[1]


@pytest.mark.parametrize("show", [False, True])
def test_a_value_is_shown_or_stored_only_if_its_field_is_named(tmp_path, capsys, show):
    secret = "hunter2-<b>=x"
    events, _ = planted(lambda r: (secret, True) if r.random() < 0.3 else ("other", False), 300)
    (tmp_path / "log").write_bytes(b"".join(lines(events[:300])))
    paths = {name: tmp_path / name for name in ("alerts", "report", "state", "watch-list")}
    flags = [f"--{name}={path}" for name, path in paths.items()] + ["--show=first"] * show
    assert run(["events", str(tmp_path / "log"), *FLAGS, *flags]) == 0
    outputs = [capsys.readouterr().out.encode(), *(path.read_bytes() for path in paths.values())]
    assert [b"hunter2" in output for output in outputs] == [show] * 5
    assert all(b"first" in output for output in outputs)
    assert b"<b>" not in paths["report"].read_bytes()


@pytest.mark.parametrize(
    ("arguments", "field", "value"),
    [
        (
            "opencanary.log --key src_host --time utc_time --outcome logtype=4002",
            "logdata.REMOTEVERSION",
            TELLING_BANNER,
        ),
        (
            "eve.json --key src_ip --time timestamp --outcome event_type=alert",
            "http.url",
            TELLING_PAGE,
        ),
        (
            "conn.log ssh.log --key id.orig_h --time ts --outcome auth_success=T",
            "client",
            TELLING_BANNER,
        ),
    ],
)
def test_the_samples_warn_minutes_ahead(tmp_path, monkeypatch, arguments, field, value):
    monkeypatch.chdir(tmp_path)
    write_samples(visits=1000)
    flags = "--within=1h", f"--show={field}", "--watch-list=watch.csv"
    result = command(*arguments.split(), *flags, name="events")
    assert next(iter(result["relevance"])) == field
    assert result["values"][field][0]["value"] == f'{field} "{value}"'
    assert min(result["alerts"]["precision"], result["alerts"]["recall"]) > 0.75
    assert result["alerts"]["lead_seconds"] > 300
    assert (result["warnings"], sum(result["skipped"].values())) == ([], 0)
    scores = [float(row["score"]) for row in csv.DictReader((tmp_path / "watch.csv").open())]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (FLAGS[1:], "Give --key"),
        (FLAGS[:3], "--end FIELD=VALUE or --within"),
        (["--key=idd", *FLAGS[1:]], "no column 'idd'"),
        (["--time=when", FLAGS[0], *FLAGS[2:]], "no column 'when'"),
        (["--time=text1", FLAGS[0], *FLAGS[2:]], "a time in 'text1'"),
        ([*FLAGS, "--outcome=bad"], "FIELD=VALUE"),
        ([*FLAGS, "--within=60"], "such as 90s"),
        ([*FLAGS, "--watch-list=log.json"], "also an input"),
        (["--state=state", "--key=type"], "begun with --key id"),
        (["--state=state", "--within=1h"], "begun with no --within"),
    ],
)
def test_mistakes_are_named(small, capsys, flags, cause):
    command("log.json", *FLAGS, "--state=state", name="events")
    assert run(["events", "log.json", *flags]) == 2
    assert cause in capsys.readouterr().err


def test_an_outcome_that_never_comes_is_warned_of(small):
    found = command("log.json", *FLAGS[:2], "--outcome=kind=bad", FLAGS[3], name="events")
    assert "no column 'kind'" in found["warnings"][0]
    assert "nothing to learn" in found["warnings"][1]


def test_durations():
    texts = "90s", "15m", "1h30m", "1.5 H", "2 days", "10 mins"
    assert list(map(parse_duration, texts)) == [90, 900, 5400, 5400, 172_800, 600]
    for text in "", "0s", "-1h", "500ms", "1 month":
        with pytest.raises(InputError):
            parse_duration(text)


@pytest.mark.parametrize("outcome", ["ok=T", "ok=true", "alert=*", "alert.rule=*"])
def test_an_outcome_may_be_a_truth_or_an_object(tmp_path, outcome):
    events = [event("a", k, k, ok=False, alert={}, alerts=1) for k in range(4)]
    events += [event("a", 5, 0, ok=True, alert={"rule": 1})]
    events += [event("a", 6, 1, ok="T", alert={"rule": "x"})]
    flags = *FLAGS[:2], f"--outcome={outcome}", "--within=1h"
    result = command(write(tmp_path / "log", lines(events)), *flags, name="events")
    assert result["sessions"]["escalated"] == 2


def test_a_mistyped_part_of_the_key_is_warned_of(small):
    found = command("log.json", "--key=sensr", *FLAGS, name="events")
    assert "no column 'sensr'" in found["warnings"][0]


def test_the_watch_list_has_the_address_among_the_key_s_fields(tmp_path):
    events = [event(kind, 0, "sensor", src_ip="240.0.0.1") for kind in ("hello", "bad")]
    flags = *FLAGS, "--key=src_ip", "--within=1h"
    result = command(write(tmp_path / "log", lines(events)), *flags, name="events")
    assert [line["address"] for line in result["watch_list"]] == ["240.0.0.1"]


@pytest.mark.parametrize("flag", ["--key=user", "--address=user"])
def test_fields_within_the_key_or_the_address_are_not_shown(tmp_path, flag):
    events = [
        event(kind, k, k, user="ann", **{"user.password": f"hunter{k % 2}"})
        for k in range(100)
        for kind in ("hello", "bad" if k % 2 else "bye")
    ]
    log, state = write(tmp_path / "log", lines(events)), tmp_path / "state"
    result = command(log, flag, *FLAGS, "--state", state, name="events")
    assert "user.password #" in str(result["values"])
    assert "hunter" not in str(result)
    assert b"hunter" not in state.read_bytes()


@pytest.mark.parametrize(("gap", "sessions", "escalated"), [(3000, 10, 10), (4000, 20, 0)])
def test_silence_ends_a_session_though_no_other_key_speaks(tmp_path, gap, sessions, escalated):
    events = [
        event(kind, 20_000 * k + delay, k)
        for k in range(10)
        for kind, delay in [("hello", 0), ("bad", gap)]
    ]
    log = write(tmp_path / "log", lines(events))
    found = command(log, *FLAGS[:3], "--within=1h", name="events")["sessions"]
    assert (found["seen"], found["escalated"]) == (sessions, escalated)


def test_odds_beyond_a_thousand_are_not_spelled_out():
    events = [
        event(kind, k, k, page=f"p{k % 2}")
        for k in range(1000)
        for kind in ("hello", "bad" if k % 2 else "bye")
    ]
    reasons = learn(analyst(), lines(events)).alerts[-1]["reasons"]
    assert reasons[0].endswith("(odds x1000 or more)")
