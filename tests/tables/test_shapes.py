import numpy as np
import polars as pl
import pytest

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.table import open_table

MILES = "Exported,May\nCity,miles\nPhoenix,37.492\nSF,22.892\nLA,9.645\nAustin,1.403\nMV,0.056\n"
MILES += "Total,71.488\n"
CRASHES = "id,city,injury\n" + "".join(
    f"{i},{city},{int(i % 5 == 0)}\n" for i, city in enumerate(["Phoenix"] * 15 + ["SF", "LA"] * 5)
)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, (25, 71.488)),
        ({"where": "injury"}, (5, 71.488)),
        ({"where": "city != Phoenix"}, (10, 33.996)),
        ({"minimize": "injury per miles"}, (5, 71.488)),
        ({"minimize": "crashes per miles where city == SF"}, (5, 22.892)),
    ],
)
def test_exposure_counts_once_for_each_group(write, totals, keywords, expected):
    keywords = {"minimize": "crashes per miles", "exposure": write(MILES, "miles.csv")} | keywords
    assert totals(write(CRASHES), **keywords) == {"all": expected}


def test_a_group_or_a_log_without_events_counts(write, read, totals):
    keywords = {"minimize": "crashes per miles", "exposure": write(MILES, "miles.csv")}
    table = read(write(CRASHES), candidate="city", **keywords)
    assert totals(table)["MV"] == (0, 0.056)
    assert [read["rows"] for read in table.provenance["inputs"]] == [25, 6]
    assert totals(write("id,city\n"), **keywords) == {"all": (0, 71.488)}


@pytest.mark.parametrize(
    ("log", "keywords", "message"),
    [
        (CRASHES + "99,Paris,0\n", {}, "line 27: an event with no exposure.*'Paris'"),
        (CRASHES, {"candidate": "injury"}, "does not divide the exposure by 'injury'"),
        (CRASHES, {"minimize": "injury"}, "per a column of miles.csv"),
        (CRASHES, {"minimize": "injuri per miles"}, "Did you mean 'injury'"),
    ],
)
def test_exposure_refusals(write, read, log, keywords, message):
    keywords = {"minimize": "crashes per miles", "exposure": write(MILES, "miles.csv")} | keywords
    with pytest.raises(InputError, match=message):
        read(write(log), **keywords)


@pytest.mark.parametrize("wide", [["PPO", "dqn"], "*"])
def test_a_wide_table_is_paired_by_row(write, read, totals, wide):
    table = read(write("ppo,dqn\n1,2\n3,\n"), wide=wide, maximize="score", require="score > 1")
    assert totals(table) == {"dqn": (2, 1), "ppo": (4, 2)}
    assert len(table.cells().scenarios) == 2


def test_by_splits_into_experiments(write, totals):
    path = write("env,policy,x\nsea,a,2\nland,a,3\nsea,b,4\nLAND,a,5\n")
    options = Options.of(candidate="policy", maximize="x", by="env", case="merge")
    parts = open_table(path, options).split()
    assert {name: totals(part) for name, part in parts.items()} == {
        "LAND": {"a": (8, 2)},
        "sea": {"a": (2, 1), "b": (4, 1)},
    }


@pytest.mark.parametrize(
    ("content", "keywords"),
    [
        ("policy,x\na,2\na,3\nTotal,5\n", {"candidate": "policy"}),
        ("policy,x\na,2\na,3\na Total,5\nGrand Total,5\n", {"candidate": "policy"}),
        (",token,valid,x\n0,9f,True,2\n1,3c,True,3\n2,average,True,2.5\n", {}),
        ("trial,x\n1,2\n2,3\nMean:,2.5\n", {}),
        ("trial,x\n1,2\n2,3\n3,\n,5\n", {}),
        ("game,x\npong,2\nqbert,3\nAverage,2.5\n", {"task": "game"}),
        (
            "scenario,log_name,num_scenarios,x\n9f,l,,2\n3c,l,,3\nturn,,2,2.5\nfinal_score,,2,2.5\n",
            {},
        ),
    ],
)
def test_summary_rows_are_left_out_and_reported(write, read, totals, content, keywords):
    table = read(write(content), maximize="x", **keywords)
    assert list(totals(table).values()) == [(5, 2)]
    assert "`keep_summaries=True`" in table.caveats[0]
    kept = read("trials.csv", maximize="x", keep_summaries=True, **keywords)
    assert kept.height == table.provenance["rows_read"] > table.height


GAPS = pl.DataFrame(
    {
        "policy": list("aaabb"),
        "route": [1, 2, 3, 1, 2],
        "ok": [1, 1, 1, 1, None],
        "t": [2.0, 3, 4, 5, 6],
        "w": [1.0, 2, 7, 1, 2],
    }
)
BY_ROUTE = {"candidate": "policy", "scenario": "route", "maximize": ["ok", "t"], "weight": "w"}


def test_empty_values_are_neither_failures_nor_zeros(read):
    sums = read(GAPS, **BY_ROUTE).cells().blocks["b"].sums["ok"]
    assert (sums.y.tolist(), sums.x.tolist(), sums.empty.tolist()) == ([1, 0], [1, 0], [0, 1])


def test_missing_fills_empty_and_absent_trials_of_its_own_metric(read, totals):
    table = read(GAPS, missing={"ok": 0}, **BY_ROUTE)
    assert totals(table) == {"a": (3, 3), "b": (1, 3)}
    assert totals(table, metric=1)["b"] == (11, 2)
    assert table.cells().blocks["b"].sums["ok"].wx.tolist() == [1, 2, 7]
    assert table.rows().select("scenario", "y0", "y1").row(-1) == ("3", 0, None)


@pytest.mark.parametrize("scenario", ["route", None])
def test_planned_adds_what_nobody_ran(read, totals, scenario):
    keywords = BY_ROUTE | {"scenario": scenario, "missing": {"ok": 0}}
    assert totals(GAPS, planned=5, **keywords) == {"a": (3, 5), "b": (1, 5)}
    with pytest.raises(InputError, match="`planned`"):
        read(GAPS, planned=2, **keywords)


@pytest.mark.parametrize(
    ("keywords", "reasons"),
    [
        ({}, []),
        ({"planned": 3}, ["1 of the planned trials have no row", "no value of 'ok'"]),
        ({"planned": 3, "missing": {"t": 9}}, ["have no row", "no value of 'ok'"]),
        ({"planned": 3, "missing": {"ok": 0}}, []),
    ],
)
def test_fewer_results_than_planned_are_incomplete(read, keywords, reasons):
    found = read(GAPS, require="ok > 0.1", **BY_ROUTE, **keywords).incomplete
    assert all(part in reason for part, reason in zip(reasons, found, strict=True))


def test_normalize_rescales_scores_but_not_probabilities(write, read):
    path = write("game,score,won\npong,0,1\npong,1,0\nqbert,150,1\n")
    keywords = {"task": "game", "maximize": ["iqm(score)", "score", "won"]}
    scales = write("game,random,human\nPong,-1,1\nqbert,100,300\n", "scales.csv")
    for normalize in (scales, {"pong": (-1, 1), "qbert": (100, 300)}):
        rows = read(path, normalize=normalize, **keywords).rows()
        assert rows.select("y0", "y1", "y2").rows() == [(0.5, 0.5, 1), (1, 1, 0), (0.25, 0.25, 1)]
    with pytest.raises(InputError, match=r"line 4.*no scores for 'qbert'"):
        read(path, normalize={"pong": (-1, 1)}, **keywords)


@pytest.mark.parametrize(
    ("row", "keywords", "message"),
    [
        ("1,-2", {"minimize": "k per n"}, "column 'n': the exposure -2 is negative"),
        ("1,0", {"minimize": "k per n"}, "column 'n': 1 events with no exposure"),
        ("1,", {"minimize": "k per n"}, "events with no exposure"),
        ("-1,2", {"maximize": "k of n"}, "column 'k': -1 is no count"),
        ("1,2.5", {"maximize": "k of n"}, "column 'n': 2.5 is no count"),
        ("3,2", {"maximize": "k of n"}, "3 successes are more than the 2 trials"),
        ("1,-2", {"maximize": "k", "weight": "n"}, "weight -2 is negative"),
        ("1,", {"maximize": "k", "weight": "n"}, "weight is empty"),
        ("1,0", {"maximize": "k / n"}, "infinite"),
        ("9,1", {"maximize": "k", "span": {"k": (0, 5)}}, "outside the span"),
    ],
)
def test_impossible_values_are_refused_by_line(write, read, row, keywords, message):
    with pytest.raises(InputError, match=f"trials.csv, line 3, .*{message}"):
        read(write(f"k,n\n1,2\n{row}\n"), **keywords)


def test_every_row_is_accounted_for(write, read):
    path = write("town,k,km\nA,1,2\nB,oops,2\nA,0,0\nA,0,\n,2,1\n")
    table = read(path, minimize="k per km", where="town != B")
    assert np.sum(table.cells().blocks["all"].sums["k per km"].rows) == 2
    assert [out["rows"] for out in table.provenance["rows_left_out"]] == [1, 1, 1]


def test_a_metric_is_not_read_outside_its_own_where(write, totals):
    assert totals(write("ok,t\n1,5\n0,DNF\n0,inf\n"), minimize="t where ok") == {"all": (5, 1)}
