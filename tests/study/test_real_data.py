"""Known answers on public data."""

import polars as pl
import pytest
from pytest import approx

import trialwise as tw


def by_candidate(analysis, metric):
    rows = analysis.estimates.filter(metric=metric).iter_rows(named=True)
    return {row["candidate"]: row for row in rows}


def test_encounters(data):
    options = {"candidate": "logic", "scenario": "encounter", "minimize": "nmac"}
    path = data / "encounters" / "trials.csv"
    analysis = tw.analyze(path, weight="weight", baseline="unequipped", **options)
    rows = by_candidate(analysis, "nmac")
    assert rows["unequipped"]["estimate"] == approx(2.45632e-3, rel=1e-5)
    assert rows["equipped"]["estimate"] == approx(3.11375e-4, rel=1e-5)
    (row,) = analysis.comparisons.iter_rows(named=True)
    assert (row["a"], row["verdict"]) == ("equipped", "better")
    assert (row["ratio"], row["induced"]) == approx((0.126765, 0.022934), abs=1e-6)
    assert (row["ratio_low"], row["ratio_high"]) == approx((0.098, 0.164), abs=0.001)
    assert by_candidate(tw.analyze(path, **options), "nmac")["equipped"]["estimate"] > 20 * 3.11e-4


def test_planners(data):
    analysis = tw.analyze(
        data / "planners" / "trials.csv",
        candidate="planner",
        scenario=["robot", "map", "obstacles"],
        maximize="success",
        minimize=["collision", "time"],
    )
    aio = analysis.estimates.filter(candidate="aio")["estimate"]
    assert aio.to_list() == approx([0.95, 0.41, 34.94], abs=0.005)
    assert analysis.frontier.filter("optimal")["candidate"].to_list() == ["aio"]
    beaten = analysis.comparisons.filter(metric="success", a="aio", verdict="better")["b"]
    assert set(beaten) == {"guldenring", "navrep"}
    rows = by_candidate(analysis, "success")
    for name, observed, estimate in [("rosnav", 40 / 52, 0.8675), ("guldenring", 18 / 82, 0.2225)]:
        assert (rows[name]["observed"], rows[name]["estimate"]) == approx((observed, estimate))
    assert any("rosnav was observed at 76.9%" in caveat for caveat in analysis.caveats)


@pytest.mark.parametrize("cluster", [(), "VIN NUMBER"])
def test_a_fleet_of_three_can_still_lose_by_a_mile(data, cluster):
    analysis = tw.analyze(
        data / "dmv" / "2023-mileage.csv",
        candidate="Manufacturer",
        cluster=cluster,
        minimize="Annual Total of Disengagements per ANNUAL TOTAL",
    )
    assert analysis.comparisons.filter(a="CRUISE LLC", b="BOSCH")["verdict"].item() == "better"
    assert analysis.estimates.filter(pl.col("candidate") == "AutoX")["contender"].item()
