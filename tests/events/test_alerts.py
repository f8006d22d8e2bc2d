"""What a person is given to read, and the faults of reading Cowrie's log."""

import json
from random import Random

import numpy as np
import pytest
from events.honeypot_logs import command, generated, honeypot, learn, line, visit, write

from nexting.events.summary import summary
from nexting.reports.recorder import log_losses


def attack(second, address, *commands, banner="SSH-2.0-Go"):
    own = {"session": f"{address} {second}", "src_ip": address}
    lines = visit(second, "login.success", banner=banner, **own)
    lines += [line("command.input", second + 3, input=text, **own) for text in commands]
    return [*lines, line("session.closed", second + 4, **own)]


def alerts_of(folder, lines, *flags):
    command(write(folder / "log", lines), "--alerts", folder / "alerts", *flags)
    return [json.loads(text) for text in (folder / "alerts").read_text().splitlines()]


def test_few_lines_name_every_address_that_escalated(tmp_path):
    events = [json.loads(text) for text in generated(1500)]
    escalated = {event["src_ip"] for event in events if "input" in event}
    alerts = alerts_of(tmp_path, generated(1500))
    assert escalated <= {address for alert in alerts for address in alert["addresses"]}
    every = alerts_of(tmp_path, generated(1500), "--every-alert")
    assert len(alerts) < len(every) / 3
    assert len(every) == command(tmp_path / "log")["alerts"]["raised"]
    assert all(list(alert)[:8] == list(every[0])[:8] for alert in alerts)


def test_an_address_is_news_once_and_again_after_a_week(tmp_path):
    seconds = [*range(0, 90_000, 900), 800_000]
    alerts = alerts_of(tmp_path, [text for s in seconds for text in attack(s, "240.0.0.1", "id")])
    assert [a["timestamp"][:10] for a in alerts if a["type"] != "commands"] == [
        "2026-01-01",
        "2026-01-10",
    ]


def test_a_campaigns_addresses_come_in_a_line_an_hour(tmp_path):
    addresses = [f"240.{k}.0.1" for k in range(240)]
    lines = [text for k, a in enumerate(addresses) for text in attack(60 * k, a, "id")]
    alerts = [alert for alert in alerts_of(tmp_path, lines) if alert["type"] != "commands"]
    assert sorted(a for alert in alerts for a in alert["addresses"]) == sorted(addresses)
    assert len(alerts) <= 8
    assert alerts[-1]["type"] == "campaign"


@pytest.mark.parametrize("flags", [[], ["--show=input"]])
def test_a_new_sequence_of_commands_is_an_alert(tmp_path, flags):
    scripts = ["id", "ls"], ["id", "ls"], ["ls", "id"], ["id", "ls"], ["ls", "id"], ["wget x"]
    lines = [text for k, s in enumerate(scripts) for text in attack(9000 * k, f"240.0.0.{k}", *s)]
    new = [alert for alert in alerts_of(tmp_path, lines, *flags) if alert["type"] == "commands"]
    assert [alert["src_ip"] for alert in new] == ["240.0.0.0", "240.0.0.2", "240.0.0.5"]
    assert new[1].get("commands") == (["ls", "id"] if flags else None)


def test_the_alerts_are_scored_beside_every_successful_login():
    analyst = honeypot()
    analyst.threshold = 0.0
    lines = [*attack(0, "a", "id"), *attack(10, "b"), *attack(20, "c"), *attack(30, "d", "id")]
    learn(analyst, [*lines, *visit(40, "login.failed", "session.closed")])
    result, keys = summary(analyst), ("precision", "recall", "lead_seconds")
    assert [result["alerts"][key] for key in keys] == pytest.approx([0.4, 1, 2], 0.03)
    assert [result["baseline"][key] for key in keys] == pytest.approx([0.5, 1, 1], 0.03)


def test_the_watch_list_puts_the_recent_and_the_persistent_first(tmp_path):
    visits = [(0, "old"), (10, "old"), (20, "old"), (400_000, "twice"), (400_010, "twice")]
    lines = [text for s, a in [*visits, (400_020, "=once")] for text in attack(s, a, "id")]
    report, watch = tmp_path / "report", tmp_path / "watch"
    command(write(tmp_path / "log", lines), "--watch-list", watch, "--report", report)
    ranked = [text.split(",")[1] for text in watch.read_text().splitlines()]
    assert ranked == ["address", "twice", "'=once", "old"]
    assert report.read_text().split("<h2>")[1].startswith("Look at these now")


@pytest.mark.parametrize(
    "kind", ["login.success", "telnet.option", "session.input", "proxy.client_disconnect", "x.y"]
)
def test_a_deciding_field_counts_in_any_event_and_in_any_place(kind):
    random, lines, y = Random(0), [], []
    for k in range(1000):
        own = {"session": str(k), "dst_ip": "192.0.2.1", "dst_port": 22}
        word = random.randrange(20)
        y.append(word < 8)
        lines += visit(9 * k, **own)
        lines += [line(kind, 9 * k + 2, **own, a="x", username="root", password=f"p{word}")]
        lines += [line("command.input" if y[-1] else "session.closed", 9 * k + 3, **own)]
    analyst = honeypot()
    risks = learn(analyst, lines).risks[1::2]
    assert log_losses(np.array(y, float), risks).mean() < 0.11
    assert next(iter(analyst.relevance())) == "password"


def test_a_plug_ins_event_before_the_banner_counts_at_the_banner():
    random, lines, y = Random(0), [], []
    for k in range(500):
        y.append(random.random() < 0.3)
        connect, *rest = visit(9 * k, "command.input" if y[-1] else "session.closed", session=k)
        lines += [connect, line("reputation.result", 9 * k, k, verdict=y[-1]), *rest]
    made = learn(honeypot(), lines)
    assert set(made.events.shown(0)) == {"client.version"}
    assert log_losses(np.array(y, float), made.risks)[-100:].mean() < 0.05


@pytest.mark.parametrize(
    ("fields", "is_transfer"),
    [
        ({"url": "http://payload.invalid/a", "destfile": "/tmp/a"}, True),
        ({"url": "tftp://192.0.2.1/a"}, True),
        ({"destfile": "/root/a"}, False),  # echo hi > a
        ({"url": "/root/a", "destfile": "/root/a"}, False),
        ({"destfile": ""}, False),  # captured input
        ({"url": "stdin", "destfile": ""}, False),
    ],
)
def test_only_a_fetched_file_is_a_transfer(fields, is_transfer):
    analyst = honeypot("transfer")
    learn(analyst, [*visit(0, "login.success"), line("session.file_download", 5, **fields)])
    assert analyst.tracker.escalated == is_transfer
