"""Which rows of a file are new, whatever its exporter has done since the last one."""

import gzip
import random
from datetime import datetime, timedelta

import pytest
from table_helpers import Resumed, piped, write

from nexting.errors import InputError
from nexting.sources import seen

START = datetime(2024, 1, 1)
DRAWS = random.Random(0).choices(range(1000), k=6000)
KINDS = {  # a header, and each row but for its target
    "dated": ("time,x,y", lambda i: f"{START + timedelta(hours=i)},{DRAWS[i] % 3}", 10**6),
    "undated": ("x,y", lambda i: DRAWS[i] % 3, 10**6),
    "few values": ("x,y", lambda i: "ab"[DRAWS[i] // 500], 2),
    "by the day": ("day,x,y", lambda i: f"{START + timedelta(i // 50):%F},a", 2),
}


def target(kind, i):
    return (1000 * i + DRAWS[i]) % KINDS[kind][2]


def export(rows, kind="dated", blank=()):
    header, inputs, _ = KINDS[kind]
    return "".join(
        [f"{header}\n", *(f"{inputs(i)},{'' if i in blank else target(kind, i)}\n" for i in rows)]
    )


def targets(rows, kind="dated"):
    return [target(kind, i) for i in rows]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = Resumed()
    run.on = lambda content, name="export": run.read(write(tmp_path / name, content))
    return run


every_kind = pytest.mark.parametrize("kind", KINDS)
either_name = pytest.mark.parametrize("name", ["export", "another"])


@every_kind
@either_name
@pytest.mark.parametrize(
    "rows",
    [range(350), range(50, 350), range(250, 400), range(300, 400), range(100, 200), range(150)],
    ids=["grown", "slid", "slid far", "next", "middle", "shortened"],
)
def test_a_second_export_adds_only_its_new_rows(run, kind, name, rows):
    run.on(export(range(300), kind))
    assert run.on(export(rows, kind), name) == targets(range(300, rows.stop), kind)
    assert run.on(export(rows, kind), name) == []
    assert run.remarks == ""


@every_kind
def test_a_joined_file_and_its_parts_in_either_order(run, kind):
    parts = range(100), range(100, 250), range(250, 300)
    for number, rows in enumerate([parts[1], range(300), *parts, range(320)]):
        run.on(export(rows, kind), f"file {number}")
    assert run.targets == targets([*parts[1], *parts[0], *range(250, 320)], kind)


@every_kind
def test_a_newest_first_export_that_grows_and_slides(run, kind):
    for rows in range(300), range(340), range(30, 380):
        run.on(export(rows[::-1], kind))
    assert sorted(run.targets) == sorted(targets(range(380), kind))
    if "," in KINDS[kind][0][:-2]:
        assert run.targets == targets(range(380), kind)


def test_one_shared_row_is_enough_if_it_has_a_time(run):
    for day in range(5):
        run.on(export(range(2 * day, 2 * day + 3)))
    assert run.targets == targets(range(11))


def test_a_file_is_known_when_zipped_respelled_or_named_twice(run, tmp_path):
    run.on("x,y\n1,9\n1,0\n1,1\n")
    assert run.on(gzip.compress(b"x,y\r\n1,9\r\n1,0\r\n1,1\r\n1,2\r\n"), "a.gz") == [2]
    assert run.on("Exported at noon\ny;new;x\n9;a;1\n0;a;1\n1.0;a;1\n2;a;1.0\n3;a;1\n") == [3]
    twice = write(tmp_path / "twice", "x,y\n5,6\n")
    assert run.read(twice, twice) == [6]


def test_a_first_cell_that_is_missing_does_not_matter(run):
    assert run.on("day,x,y\n2024-01-01,,1\n2024-01-02,1,2\n2024-01-03,2,3\n") == [1, 2, 3]


def test_each_export_may_number_its_rows_afresh(run):
    for rows in range(20), range(5, 30):
        header, *lines = export(rows).splitlines()
        run.on("".join([f"No,{header}\n", *(f"{n},{line}\n" for n, line in enumerate(lines, 1))]))
    assert run.targets == targets(range(30))


@pytest.mark.parametrize("seed", range(20))
def test_rows_that_repeat_by_chance_are_all_learned(run, seed):
    draw, learned = random.Random(seed), []
    weights = draw.choice([[1, 1], [1, 1, 1, 1], [20, 1], [1] * 40])
    for day in range(6):
        values = draw.choices(range(len(weights)), weights, k=draw.choice([8, 30, 200]))
        values[0] = day  # or two files could be alike to the byte
        run.on("x,y\n" + "".join(f"a,{value}\n" for value in values), f"day {day}")
        learned += values
    assert run.targets == learned


@pytest.mark.parametrize("seed", range(10))
def test_readings_that_seldom_change_are_all_learned(run, seed):
    draw, readings = random.Random(seed), [0]
    for day, rows in enumerate([70, 60, 200, 13, 61, 200]):
        for _ in range(rows):
            readings.append(draw.randrange(3) if draw.random() < 0.05 else readings[-1])
        run.on("y\n" + "".join(f"{y}\n" for y in readings[-rows:]), f"day {day}")
    assert run.targets == readings[1:]


def test_a_pattern_that_goes_on_in_another_file_is_learned(run):
    for start, stop in (0, 71), (71, 130), (130, 300):
        run.on("x,y\n" + "".join(f"{i % 7},{i % 5}\n" for i in range(start, stop)), f"{start}")
    assert len(run.rows) == 300


def test_a_sensor_that_stands_still_loses_no_reading(run):
    run.on("y\n" + "5\n" * 100)
    assert run.on("y\n" + "5\n" * 130) == [5] * 30
    assert run.on("y\n" + "5\n" * 60 + "6\n", "next") == [5] * 60 + [6]
    assert run.on("y\n" + "5\n" * 130, "the day after") == [5] * 130
    assert run.on("y\n" + "5\n" * 130, "the day after") == []


def test_another_sensor_with_the_same_times_is_learned_whole(run):
    def gauge(seed):
        rain = random.Random(seed).choices([0, 1], [19, 1], k=400)
        return "time,y\n" + "".join(
            f"{START + timedelta(hours=i)},{y}\n" for i, y in enumerate(rain)
        )

    run.on(gauge(0))
    assert len(run.on(gauge(1), "another")) == 400
    assert "another series" in run.remarks


def test_a_revised_row_that_has_a_time_is_reported_once_and_not_learned_again(run):
    run.on(export(range(30)))
    revised = export(range(5, 33)).replace(f",{target('dated', 20)}\n", ",-1\n")
    assert run.on(revised) == targets(range(30, 33))
    assert "new values for 1 of" in run.remarks
    assert (run.on(revised.replace("time", "Time")), run.remarks) == ([], "")


def test_a_row_that_arrives_late_among_old_ones_is_learned(run):
    run.on(export([*range(10), *range(11, 20)]))
    assert run.on(export(range(22))) == targets([10, 20, 21])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (
            export(range(30), "undated"),
            export([*range(20), 99, *range(21, 40)], "undated"),
            "changed",
        ),
        ("y\n" + "1\n2\n3\n" * 50, "y\n" + "2\n3\n1\n" * 50, "look alike"),
        (export(range(30)), export(range(9, 40)).replace("\n2", "5\n2"), "other values"),
    ],
    ids=["edited", "periodic", "rescaled"],
)
def test_where_old_rows_cannot_be_told_from_new_it_stops(run, first, second, cause):
    run.on(first)
    with pytest.raises(InputError, match=f"{cause}.* cannot be told from the old"):
        run.on(second)


def test_a_pipe_s_rows_are_new_unless_they_have_times(run):
    for kind, new in ("dated", 5), ("undated", 20):
        run = Resumed()
        for rows in range(20), range(5, 25):
            with piped(export(rows, kind)) as pipe:
                last = run.read(pipe)
        assert len(last) == new


@every_kind
@either_name
@pytest.mark.parametrize("start", [0, 40])
def test_blank_targets_at_the_end_are_as_if_never_read_once_they_are_filled(run, kind, name, start):
    run.on(export(range(100), kind, blank=range(95, 100)))
    assert run.on(export(range(100), kind, blank=range(95, 100)), name) == []
    run.on(export(range(start, 103), kind, blank=range(98, 103)), name)
    run.on(export(range(start, 110), kind), name)
    assert (run.targets, run.late) == (targets(range(110), kind), [])


def test_an_export_may_begin_with_the_rows_that_it_fills(run):
    run.on(export(range(20), blank=range(17, 20)))
    run.on(export(range(17, 25)).replace(",0,", ",7,").replace(",1,", ",7,"), "next")
    assert run.targets == targets(range(25))
    assert run.on(export(range(20), blank=range(17, 20))) == []


@every_kind
def test_a_blank_target_further_back_is_learned_when_it_comes(run, kind):
    run.on(export(range(100), kind, blank=[60, 70]))
    run.on(export(range(10, 105), kind, blank=[70]))
    assert run.on(export(range(20, 105), kind, blank=[70])) == []
    assert [row["y"] for row in run.late] == targets([60], kind)
    assert len(run.rows) == 105


@every_kind
@pytest.mark.parametrize("cut", [1, 2, 4, 9])
@pytest.mark.parametrize("start", [0, 40])
def test_a_cut_line_is_learned_once_whole(run, kind, cut, start):
    run.on(export(range(100), kind)[:-cut])
    run.on(export(range(start, 102), kind))
    assert run.targets == targets(range(102), kind)


@every_kind
@pytest.mark.parametrize("cut", [1, 3, 9])
def test_an_export_that_is_caught_half_written_adds_nothing(run, kind, cut):
    run.on(export(range(200), kind))
    assert run.on(export(range(20, 120), kind)[:-cut]) == []
    assert run.on(export(range(20, 210), kind)) == targets(range(200, 210), kind)
    assert run.remarks == ""


def test_a_last_line_with_no_line_end_stays_learned(run):
    for day in range(3):
        assert len(run.on(export(range(5 * day, 5 * day + 5)).strip(), f"day {day}")) == 5
    run.on(export([15, 16], blank=[15, 16]), "day 3")
    run.on(export([15, 16]), "day 3")
    assert run.targets == targets(range(17))


def test_a_line_cut_within_a_quote_or_a_character_waits(run):
    for text in b'x,y\na,1\n"b', b'x,y\na,1\n"b\xc3', 'x,y\na,1\n"bé",2\n':
        run.on(text)
    assert run.rows == [{"x": "a", "y": 1}, {"x": "bé", "y": 2}]


def stacked(days, blank=0, shops=4, first=0):
    rows = ((shop, t) for shop in range(shops) for t in range(first, days + shop % 2 + blank))
    cells = (f"{s},{t},{1000 * s + t if t < days + s % 2 else ''}\n" for s, t in rows)
    return "shop,step,y\n" + "".join(cells)


@pytest.mark.parametrize(
    "pins", [{}, {"series": ("shop",), "time": "step"}], ids=["bare", "pinned"]
)
@pytest.mark.parametrize("blank", [0, 3])
@pytest.mark.parametrize("slide", [0, 1])
def test_a_stacked_export_in_which_every_series_grows(tmp_path, pins, blank, slide):
    run = Resumed(block_bytes=300, **pins)
    for day in range(4):
        run.read(write(tmp_path / "export", stacked(20 + day, blank, first=slide * day)))
    learned = [row["y"] for row in run.rows + run.late if "y" in row]
    assert sorted(learned) == [1000 * s + t for s in range(4) for t in range(23 + s % 2)]
    assert len(run.rows) == len(learned) + 4 * blank
    if pins:
        assert [y for y in learned if y < 1000] == list(range(23))
        assert run.late == []


def test_future_rows_come_again_each_time(tmp_path):
    run = Resumed(future=True, series=("shop",), time="step")
    for days in 20, 20, 21:
        run.read(write(tmp_path / "export", stacked(days, blank=2).strip()))
        assert [row["step"] for row in run.coming if row["shop"] == "2"] == [days, days + 1]
        assert (len(run.coming), len(run.rows)) == (8, 4 * days + 2)


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(seen, "MOST_ROWS", 200)
    monkeypatch.setattr(seen, "MOST_SAMPLES", 32)


@pytest.mark.usefixtures("short_memory")
@pytest.mark.parametrize("kind", ["dated", "undated"])
def test_exports_far_longer_than_the_memory(tmp_path, kind):
    run = Resumed(block_bytes=12_000)
    for rows in range(5000), range(50, 5050), range(1000, 2000), range(4840, 5100):
        run.read(write(tmp_path / "export", export(rows, kind)))
    assert run.targets == targets(range(5100), kind)
    assert (len(run.position.seen.digests), len(run.position.seen.samples) <= 32) == (200, True)


@pytest.mark.usefixtures("short_memory")
def test_stacked_series_beyond_the_memory_go_by_their_last_times_or_are_refused(tmp_path):
    pinned, bare = Resumed(series=("shop",), time="step"), Resumed()
    for run in pinned, bare:
        run.read(write(tmp_path / "export", stacked(300, blank=2)))
    pinned.read(write(tmp_path / "export", stacked(301, blank=2)))
    assert (
        sorted(filter(None, pinned.targets))
        == [1000 * s + t for s in range(4) for t in range(301 + s % 2)][1:]
    )
    with pytest.raises(InputError, match="cannot be told from the old"):
        bare.read(tmp_path / "export")
