import gzip
import pickle
from itertools import pairwise
from random import Random

import numpy as np
import pytest
from events.honeypot_logs import generated, honeypot, learn, line, saved, visit
from saved_states import FOLDER

from nexting.cli import run
from nexting.events import tracker
from nexting.events.generated import TELLING_BANNER, TELLING_NETWORK, generate
from nexting.events.outcomes import STEPS_LEARNED
from nexting.events.summary import summary
from nexting.rules import IDBD, LSTD, RLS, SwiftTD
from nexting.state import load


@pytest.fixture(scope="module")
def trained():
    analyst = honeypot()
    analyst.alerts.is_grouping = False
    return analyst, learn(analyst, generated(6000))


def asked(predictions):
    return list(zip(predictions.events.shown(3), predictions.events.shown(0), strict=True))


def labels(analyst):
    return analyst.tracker.labelled, analyst.tracker.escalated


def test_later_events_cannot_change_an_earlier_prediction():
    lines = generated(400)
    whole = learn(honeypot(), lines)
    for cut in 1, 2, 333, 1200:
        before = learn(honeypot(), lines[:cut])
        # Every session that is still open now escalates, and so do all that follow.
        hostile = [text.replace(b"session.closed", b"command.input") for text in lines[cut:]]
        altered = learn(honeypot(), [*lines[:cut], *hostile])
        assert not np.array_equal(altered.risks, whole.risks)
        for other in whole, altered:
            assert np.array_equal(other.risks[: len(before.risks)], before.risks)
            assert other.alerts[: len(before.alerts)] == before.alerts


@pytest.mark.parametrize(
    "settings",
    [{}, {"outcome": "transfer"}, {"within": 600.0}, {"rule": IDBD()}, {"rule": SwiftTD()}],
    ids=str,
)
def test_batches_and_restarts_change_nothing(tmp_path, settings):
    lines, unbroken, broken = generated(), honeypot(**settings), honeypot(**settings)
    risks, alerts = [], []
    cuts = [*range(40), *range(40, len(lines), 31), len(lines)]
    for start, stop in pairwise(cuts):
        part = learn(broken, lines[start:stop])
        risks, alerts = risks + part.risks.tolist(), alerts + part.alerts
        if stop in (15, 350):
            broken.save(tmp_path / "state")
            broken = load(tmp_path / "state")
    whole = learn(unbroken, lines)
    assert (risks, alerts) == (whole.risks.tolist(), whole.alerts)
    assert saved(broken, tmp_path) == saved(unbroken, tmp_path)


def test_predictions_run_from_the_banner_to_the_outcome():
    lines = visit(0, "login.success", "command.input", "command.input", "session.closed")
    lines += [line("session.connect", 9, "telnet", protocol="telnet")]
    lines += [line("session.connect", 9, "scan", protocol="ssh"), line("session.closed", 9, "scan")]
    lines += [line("client.version", 9, "cut off", version="SSH-2.0-Go")]
    assert asked(learn(honeypot(), lines)) == [
        ("s", "client.version"),
        ("s", "login.success"),
        ("telnet", "session.connect"),
        ("cut off", "client.version"),
    ]


def test_the_signs_are_what_was_known_at_the_banner():
    analyst = honeypot()
    lines = visit(0, "login.failed", "session.closed", session="a")
    lines += visit(10, "login.success", "command.input", session="b")
    lines += [*visit(20, session="c"), *visit(3610, "login.failed", "login.success", session="d")]
    learn(analyst, lines)
    first = analyst.tracker.examples[analyst.tracker.sessions[-1]["opening"]]
    terms = analyst.tracker.maker.terms[first["start"] + 1 : first["stop"]]
    assert {analyst.wording.value(*term) for term in terms[["sign", "value"]].tolist()} >= {
        "address 240.0.0.1",
        "subnet 240.0.0.0/24",
        "network 240.0.0.0/16",
        'banner "SSH-2.0-Go"',
        'protocol "ssh"',
        "the hour from 01:00 UTC",
        "visit 4 from this address",
        "a pause of under 1.14 h since its last visit",
        "its last ending: escalated",
        "its recent endings: refused once, escalated",
        "it escalated in 1 of its last 2 sessions",
    }


def test_two_sensors_may_use_the_same_session_id():
    analyst = honeypot()
    learn(analyst, [*visit(0, sensor="a"), *visit(2, "command.input", sensor="b")])
    sessions = summary(analyst)["sessions"]
    assert (sessions["escalated"], sessions["open"]) == (1, 1)


def test_relevance_moves_to_the_new_sign(trained):
    courses = trained[0].scorecard.sessions.relevance.leading(20)
    rows = np.array(trained[0].scorecard.sessions.relevance.rows)
    for when, sign in [((rows > 1000) & (rows < 2900), "banner"), (rows > 4000, "network")]:
        assert max(courses, key=lambda name: courses[name][when].mean()) == sign
    result = summary(trained[0])
    assert (next(iter(result["fell"])), next(iter(result["rose"]))) == ("banner", "network")


def test_the_generated_log_says_so_and_its_report_shows_the_change(tmp_path, capsys):
    assert run(["cowrie", "--report", str(tmp_path / "report.html")]) == 0
    for text in capsys.readouterr().out, (tmp_path / "report.html").read_text():
        assert "This log is generated" in text
        assert "Rose: network" in text
        assert "Fell: banner" in text


def test_first_predictions_beat_the_base_rate_even_for_new_addresses(trained):
    result = summary(trained[0])
    for group in result["first_predictions"], result["first_seen_addresses"]:
        assert group["log_loss"] < 0.4 * group["base_rate_log_loss"]


def test_risk_rises_as_an_attack_unfolds(trained):
    analyst = pickle.loads(pickle.dumps(trained[0]))
    attack = visit(400_000, src_ip="240.9.0.1")
    attack += [line("login.success", 400_003, username="root", password="weak1")]
    at_banner, logged_in = learn(analyst, attack).risks
    assert at_banner < 0.05
    assert logged_in > 0.1
    later = summary(analyst)["later_predictions"]["login.success"]
    assert later["log_loss"] < 0.8 * later["first_prediction_log_loss"]


def test_alerts_come_once_and_name_the_sign(trained):
    alerts = trained[1].alerts
    assert len({alert["session"] for alert in alerts}) == len(alerts)
    assert min(alert["prediction"] for alert in alerts) >= 0.5
    for stretch, sign in [
        (alerts[200:400], TELLING_BANNER),
        (alerts[-200:], f".{TELLING_NETWORK}."),
    ]:
        assert np.mean([sign in alert["reasons"][0] for alert in stretch]) > 0.9


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [("transfer", "session.file_upload"), ("proxy", "direct-tcpip.request")],
)
def test_other_outcomes(outcome, kind):
    analyst = honeypot(outcome)
    lines = [*visit(0, "command.input", "session.closed"), *visit(9, kind, session="t")]
    assert ("s", "command.input") in asked(learn(analyst, lines))
    assert labels(analyst) == (2, 1)


def test_a_download_logged_just_after_the_close_counts():
    analyst = honeypot("transfer")
    download = line("session.file_download", 4, url="http://payload.invalid/a")
    learn(analyst, [*visit(0, "login.success", "session.closed"), download])
    learn(analyst, [*visit(9, "login.success", "session.closed", session="t"), *visit(200)])
    assert labels(analyst) == (2, 1)


def test_a_session_that_never_closes_expires_without_a_label():
    analyst = honeypot()
    learn(analyst, [*visit(0, "login.failed"), *visit(100_000, session="next day")])
    assert (analyst.tracker.expired, labels(analyst)) == (1, (0, 0))
    assert len(analyst.tracker.examples) == 1  # the next day's


def test_the_state_stops_growing(monkeypatch):
    monkeypatch.setattr(tracker, "MOST_OPEN", 50)
    monkeypatch.setattr(tracker, "MOST_VISITORS", 64)
    analyst = honeypot()
    for seed in range(3):
        lines = generate(300, seed, distinct=True)
        learn(analyst, (text for text in lines if b"session.closed" not in text))
    learn(analyst, visit(20_000, *["login.failed"] * 500))
    assert len(analyst.tracker.sessions) == 50
    assert len(analyst.tracker.examples) <= 50 * 5 + STEPS_LEARNED


@pytest.mark.parametrize("rule", [IDBD(), RLS(), SwiftTD(), LSTD()], ids=repr)
def test_another_rule_replaces_the_default(rule):
    analyst = honeypot(rule=rule)
    risks = learn(analyst, generated(1000)).risks
    assert not np.array_equal(risks, learn(honeypot(), generated(1000)).risks)
    assert 0 < min(risks) <= max(risks) < 1
    first = summary(analyst)["first_predictions"]
    assert first["log_loss"] < first["base_rate_log_loss"]


def test_a_state_of_format_1_keeps_its_models_until_the_new_one_is_better(tmp_path):
    (tmp_path / "state").write_bytes(gzip.decompress((FOLDER / "1/command-cowrie.gz").read_bytes()))
    analyst = load(tmp_path / "state").analyst
    assert summary(analyst)["sessions"]["labelled"] == 299
    assert next(iter(analyst.relevance())) == "banner"
    random, lines, y = Random(0), [], []
    for k in range(400):  # now fields decide that the old models cannot see
        y.append(random.random() < 0.3)
        ending = "command.input" if y[-1] else "session.closed"
        own = {"session": k, "a": 1, "b": 1, "c": 1, "novel": y[-1]}
        lines += visit(2e6 + 9 * k, "login.failed", ending, **own)
    learn(analyst, lines[:40])
    analyst.save(tmp_path / "state")
    analyst = load(tmp_path / "state")
    assert analyst.inherited
    risks = learn(analyst, lines[40:]).risks[-200::2]
    assert np.abs(risks - y[-100:]).mean() < 0.05
    assert analyst.inherited is None
