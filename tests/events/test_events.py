"""Lines as events: their fields, times and addresses."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from events.honeypot_logs import line, parse
from hypothesis import given, settings
from hypothesis import strategies as st

from nexting.events.cells import (
    BLANK,
    DATE,
    IP,
    KEYLESS,
    MALFORMED,
    NUMBER,
    SKIPPED,
    TEXT,
    read_cells,
)

seeded = settings(derandomize=True, deadline=None, max_examples=60)
tricky = st.text(st.sampled_from('{}[]",:\\/ \nué\U0001f600'), max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | tricky,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky, inner, max_size=3),
    max_leaves=6,
)
zones = st.none() | st.integers(-720, 840).map(lambda m: timezone(timedelta(minutes=m)))


@seeded
@given(tricky, st.dictionaries(tricky, values, max_size=3), st.booleans())
def test_any_object_is_read_whole_and_refused_if_torn(sensor, others, compact):
    fields = {**others, **json.loads(line("login.failed", 0, sensor=sensor))}
    style = (
        {"separators": ",:", "ensure_ascii": False} if compact else {"separators": (" , ", " : ")}
    )
    text = json.dumps(fields, **style).encode()
    assert parse(text).all_shown(0)[:3] == ["login.failed", "240.0.0.1", sensor]
    for sequel in b"", text:  # cut off, or run together with the next line
        torn = parse(b"".join(text[:size] + sequel + b"\n" for size in range(1, len(text))))
        assert torn.records["flags"].tolist() == [MALFORMED] * (len(text) - 1)


@seeded
@given(st.lists(st.sampled_from([*(bytes([c]) for c in b'{}[]",:\\ \n1'), b'{"timestamp":'])))
def test_junk_keeps_to_its_line(pieces):
    junk = b"".join(pieces) + b"\n"
    events = parse(junk + line("login.failed", 0))
    assert events.shown(0) == [""] * junk.count(b"\n") + ["login.failed"]


@seeded
@given(st.datetimes(datetime(1970, 1, 3), datetime(2500, 1, 1), timezones=zones))
def test_timestamps_of_every_schema(moment):
    time = moment.replace(tzinfo=moment.tzinfo or UTC)
    cowries = time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    for stamp in cowries, moment.isoformat(), moment.strftime("%Y-%m-%d %H:%M:%S.%f000%z"):
        (event,) = parse(line("session.closed", 0, timestamp=stamp)).records
        assert event["time"] == pytest.approx(time.timestamp(), abs=1e-5, rel=0)


@pytest.mark.parametrize(
    "stamp",
    [
        *(1769853600, 1769853600.0, "1769853600000", 1769853600 * 10**6, 1769853600 * 10**9),
        *("2026-01-31T11:00:00+0100", "31/Jan/2026:05:00:00 -0500", "31/01/2026 10:00:00"),
        *("1/31/2026 10:00 AM", "20260131100000", " 2026-01-31 10:00 "),
    ],
)
def test_other_ways_to_write_a_time(stamp):
    assert parse(line("session.closed", 0, timestamp=stamp)).records["time"] == [1769853600]


def test_a_field_of_any_name_is_a_detail():
    a, b, worded = (
        parse(line("client.var", 0, **fields)).records[0]["details"]
        for fields in ({"novel": "a"}, {"novel": "b"}, {"novel": "b", "message": "so"})
    )
    assert a != b == worded


def test_nested_fields_are_named_by_their_path():
    nested = {"a": {"b": True, "c": None, "d": ["x", 2]}, "e": [{"f": 1.50}]}
    assert parse(line("client.var", 0, **nested)).row(0).items() >= {
        ("a.b", "true"),
        ("a.d", "x, 2"),
        ("e.0.f", "1.5"),
    }


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (line("command.input", 0, input="\udc80\0"), 0),
        (line("command.input", 0, input="X").replace(b"X", b"\xff"), 0),
        (line("command.input", 0, timestamp="0001-01-01T00:00:00+01:00"), MALFORMED),
        (line("command.input", 0, timestamp="\udc80"), MALFORMED),
        (line("command.input", 0, timestamp=None), MALFORMED),
        (line("command.input", 0, eventid=None), MALFORMED),
        (line("reversedns.connect", 0, session=None), KEYLESS),
        (b" \r", BLANK),
    ],
)
def test_what_a_line_is_taken_for(text, flags):
    assert (parse(text).records["flags"] & SKIPPED).tolist() == [flags]


def test_what_a_cell_spells():
    numbers = ["0", "-12.5", "1e-05", "2.5E+3", "123456789012"]
    others = ["", "1.2.3", "12a", "1e", "-", "a:b:c", "10.0.0.1", "::1", "2026-01-31 10:00"]
    cells = read_cells(numbers + others)[0]
    assert cells["spells"].tolist() == [NUMBER] * 5 + [TEXT] * 6 + [IP, IP, DATE]
    assert cells["number"][:5].tolist() == pytest.approx(list(map(float, numbers)))


@pytest.mark.parametrize(
    "addresses",  # one address spelled twice, then its subnet, its network, and neither
    [
        ("240.1.2.3", "::ffff:240.1.2.3", "240.1.2.33", "240.1.22.3", "240.11.2.3"),
        ("::ffff:240.1.2.3", "::FFFF:f001:203", "240.1.2.4", "::ffff:240.1.3.3", "240.2.2.3"),
        ("2001:db8::5:1", "2001:0DB8:0:0::5:1", "2001:db8::6:1", "2001:db8:1::5:1", "2001:db9::"),
    ],
)
def test_addresses_are_grouped_into_blocks(addresses):
    cells = read_cells(list(addresses))[0]
    for field, alike in ("code", 2), ("subnet", 3), ("network", 4):
        assert (cells[field] == cells[field][0]).tolist() == [k < alike for k in range(5)]
    events = parse(b"".join(line("session.connect", 0, src_ip=text) for text in addresses[:2]))
    assert len({*events.records["address"]}) == len({*events.shown(1)}) == 1
