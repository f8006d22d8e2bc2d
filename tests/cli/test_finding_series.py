import numpy as np
import polars as pl
import pytest
from command_helpers import times

from nexting.errors import InputError
from nexting.runs import series
from nexting.runs.run import Files
from nexting.tables.options import ReadOptions

RANDOM = np.random.default_rng(0)


@pytest.fixture
def found(tmp_path):
    def find(frame, **given):
        frame = frame if "y" in frame else frame.with_columns(y=RANDOM.normal(size=len(frame)))
        frame.write_csv(tmp_path / "in.csv")
        options = series.with_series(Files([tmp_path / "in.csv"]), ReadOptions(target="y", **given))
        return options.time, options.series

    return find


def grid(**columns):
    """Every combination, with the last column changing fastest."""
    frames = [pl.DataFrame({name: values}) for name, values in columns.items()]
    for frame in frames[1:]:
        frames[0] = frames[0].join(frame, how="cross", maintain_order="left_right")
    return frames[0]


@pytest.mark.parametrize("clock", [times(30), times(30, "1mo"), range(30)])
@pytest.mark.parametrize("shops", [["a", "b", "NA"], [11, 12, 30]])
def test_series_in_turn_stacked_with_gaps_and_newest_first(found, clock, shops):
    in_turn = grid(time=clock, shop=shops).with_columns(promo=RANDOM.integers(0, 2, 90))
    stacked = in_turn.sort("shop", maintain_order=True)
    for frame in in_turn, stacked, stacked.filter(RANDOM.random(90) > 0.2), in_turn.reverse():
        assert found(frame) == ("time", ("shop",))


def test_the_fewest_columns_are_taken_and_a_name_before_its_code(found):
    frame = grid(code=[1, 2, 3], item=["x", "y"], day=times(20))
    frame = frame.with_columns(shop="s" + pl.col("code").cast(pl.String), country=pl.lit("NZ"))
    assert found(frame) == ("day", ("item", "shop"))
    assert found(frame, series=("code",)) == ("", ("code",))


@pytest.mark.parametrize("items", [[1], [1, 2, 3]])
def test_a_first_series_that_is_longer_than_the_preview(found, monkeypatch, items):
    monkeypatch.setattr(series, "ROWS", 1000)
    frame = grid(shop=["a", "b"], item=items, t=range(90_000 // len(items)))
    assert found(frame) == ("t", ("shop", "item")[: len(items)])


def test_one_series_with_a_clock_that_steps_back(found):
    hours = pl.concat([times(200, "1h")[:100], times(200, "1h")[99:]])
    frame = pl.DataFrame({"time": hours, "zone": ["CEST"] * 100 + ["CET"] * 101, "site": "a"})
    assert found(frame) == ("time", ())


@pytest.mark.parametrize("customers", [3, 20, 300])
def test_orders_are_no_series(found, customers):
    days = times(100).gather(np.sort(RANDOM.integers(0, 100, 1500)))
    who, what = RANDOM.integers(0, customers, 1500), RANDOM.choice(list("abcdefg"), 1500)
    assert found(pl.DataFrame({"day": days, "customer": who, "product": what})) == ("", ())


@pytest.mark.parametrize("name", ["hr", "Stunde"])
def test_hours_beside_a_date_are_no_series(found, name):
    frame = grid(date=times(20), **{name: range(24)})
    assert found(frame.with_columns(y=RANDOM.normal(size=480).cumsum())) == ("", ())


def test_a_time_in_several_columns(found):
    assert found(grid(year=[2020, 2021], month=range(1, 13), day=range(1, 29))) == ("", ())
    assert found(grid(shop=["a", "b"], year=[2020, 2021], month=range(1, 13))) == ("", ("shop",))
    assert found(grid(date=times(9), hour=range(24), zone=["n", "s"])) == ("", ("zone",))


def test_sensors_that_are_polled_a_second_apart(found):
    frame = grid(time=times(50, "1m"), sensor=["a", "b", "c"])
    frame = frame.with_columns(pl.col("time") + pl.duration(seconds=pl.int_range(150) % 3))
    assert found(frame) == ("time", ("sensor",))


def test_the_time_is_the_column_with_a_regular_step(found):
    frame = pl.DataFrame({"due": times(900).sample(60, seed=0, shuffle=True), "sold": times(60)})
    assert found(frame) == ("sold", ())


def test_an_unclear_choice_names_the_flag(found):
    frame = grid(day=times(40), driver=["ann", "bob", "cy"])
    frame = frame.with_columns(van=np.concatenate([RANDOM.permutation(3) for _ in range(40)]))
    with pytest.raises(InputError, match=r"either 'driver' or 'van'.*--series"):
        found(frame)
    assert found(frame, series=("van",)) == ("day", ("van",))


def test_ids_that_are_too_long_for_a_float(found):
    assert found(grid(sku=[2**53, 2**53 + 1, 7], day=times(30))) == ("day", ("sku",))
