import numpy as np
import polars as pl
import pytest

from trialwise.errors import InputError
from trialwise.formulas import Apply, Column, ColumnNames, Match
from trialwise.grammar import parse_metric, parse_requirement
from trialwise.options import Options

NAMES = ColumnNames(
    ["x", "km", "cost of delay", "miles per hour", "time", "time (s)", "a-b", "a", "b", "mean(z)"]
)
TRIALS = pl.DataFrame(
    {
        "ok": [1, 0, 1, 1],
        "time": [10.0, 99.0, 20.0, None],
        "hits": [0, 2, 1, 0],
        "n": [2, 2, 3, 3],
        "metres": [500.0, 1500.0, 1000.0, 1000.0],
        "status": ["Completed", "Failed - Agent got blocked", "hits", "completed"],
    }
)


@pytest.mark.parametrize(
    ("text", "value", "link", "size"),
    [
        ("cost of delay", Column("cost of delay"), None, None),
        ("Cost  of Delay per KM", Column("cost of delay"), "per", Column("km")),
        ("x of miles per hour", Column("x"), "of", Column("miles per hour")),
        ("time (s) per km", Column("time (s)"), "per", Column("km")),
        ("a-b", Column("a-b"), None, None),
        ("a - b", Apply("-", (Column("a"), Column("b"))), None, None),
        ("`a`-`b`", Apply("-", (Column("a"), Column("b"))), None, None),
        ("mean(z) per km", Column("mean(z)"), "per", Column("km")),
        ("x == 'a per b' per km", Match("x", "a per b"), "per", Column("km")),
    ],
)
def test_names_may_hold_keywords_and_symbols(text, value, link, size):
    metric = parse_metric(text, NAMES)
    assert (metric.value, metric.link, metric.size) == (value, link, size)


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("ok", "probability", (3, 4)),
        ("mean(ok)", "mean", (3, 4)),
        ("not ok", "probability", (1, 4)),
        ("time", "mean", (129, 3)),
        ("time where ok", "mean", (30, 2)),
        ("time < 50", "probability", (2, 3)),
        ("time < 50 or ok", "probability", (3, 4)),
        ("time > 50 and not ok", "probability", (1, 4)),
        ("status == Completed", "probability", (2, 4)),
        ("status == Failed - Agent got blocked", "probability", (1, 4)),
        ("status == hits", "probability", (1, 4)),
        ("hits == n", "probability", (1, 4)),
        ("hits == n - 2", "probability", (2, 4)),
        ("ok == true", "probability", (3, 4)),
        ("hits of n", "probability", (3, 10)),
        ("(hits + ok) per (metres / 1000)", "rate", (6, 4)),
        ("time / 4 per metres", "ratio", (32.25, 3000)),
        ("-hits * 2 + abs(hits - n)", "mean", (1, 4)),
        ("cvar(time, 5%) where ok", "statistic", (30, 2)),
    ],
)
def test_what_each_form_measures(read, totals, text, kind, expected):
    table = read(TRIALS, maximize=text)
    assert (table.measures[0].kind, totals(table)["all"]) == (kind, expected)


@pytest.mark.parametrize(
    ("top", "bottom", "values", "kind"),
    [
        ("Total Miles", "n", "100000,2", "ratio"),
        ("drive_time (s)", "n", "100000,2", "ratio"),
        ("ttc_below_2_s", "miles", "3,1000", "rate"),
        ("out_of_time", "miles", "3,1000", "rate"),
        ("cycles", "Failures", "100000,2", "ratio"),
        ("injuries", "crashes", "400,300", "rate"),
        ("picks", "hours", "1000,10", "rate"),
        ("m", "n", "3,10", "rate"),
    ],
)
def test_whole_amounts_between_failures_are_no_events(read, write, top, bottom, values, kind):
    table = read(write(f"{top},{bottom}\n{values}\n"), maximize=f"{top} per {bottom}")
    assert table.measures[0].kind == kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > baseline - 0.02", ("x", False, -0.02, 1)),
        ("x per km < 0.5 * baseline", ("x per km", True, 0, 0.5)),
        ("x per km <= baseline/2 + 1e-3", ("x per km", True, 0.001, 0.5)),
        ("x < 500 < 0.01", ("x < 500", True, 0.01, 0)),
        ("(x < 500) < 1%", ("x < 500", True, 0.01, 0)),
        ("95 % <= x", ("x", False, 0.95, 0)),
        ("time where x > 2 < 1 / 4", ("time where x > 2", True, 0.25, 0)),
    ],
)
def test_requirements(text, expected):
    parsed, _ = parse_requirement(text, NAMES)
    assert (parsed.metric, parsed.below, parsed.limit, parsed.scale) == expected


def test_one_metric_in_two_spellings_is_one(read):
    table = read(
        TRIALS,
        minimize="hits per metres",
        require="HITS per (metres)<1",
        margin="Hits per metres=2",
    )
    assert len(table.measures) == 1
    assert table.requirements[0].metric == "hits per metres"
    assert table.options.margin == {"hits per metres": 2}


@pytest.mark.parametrize(
    ("pick", "expected"),
    [
        ("time where ok", {"time where ok": -1}),
        ("ok - 0.01 * (time where ok)", {"ok": 1, "time where ok": -0.01}),
        ("time where ok / 2 + 3 * hits", {"time where ok": -0.5, "hits": -3}),
    ],
)
def test_pick_is_turned_so_that_higher_is_better(read, pick, expected):
    table = read(TRIALS, maximize="ok", minimize="time where ok", pick=pick)
    assert table.pick == expected
    assert set(expected) <= {measure.text for measure in table.measures}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"maximize": "tiem"}, "no column 'tiem'.*Did you mean 'time'"),
        ({"maximize": "time to goal"}, "no column 'time to goal'"),
        ({"maximize": "hits per"}, "expected a column or a number at the end"),
        ({"maximize": "__import__('os')"}, "no column '__import__'"),
        ({"maximize": "quantile(time, 5)"}, "share between 0 and 1"),
        ({"maximize": "(" * 900 + "ok" + ")" * 900}, "terms"),
        ({"maximize": "time where hits"}, "2 is neither true nor false"),
        ({"maximize": "ok", "minimize": "OK"}, "both maximized and minimized"),
        ({"require": "ok"}, "no < or >"),
        ({"require": "0.1 < time < 0.5"}, "two limits"),
        ({"require": "ok > 95"}, "holds a probability to 95"),
        ({"require": "ok > baseline"}, "needs a baseline"),
        ({"require": "time < baseline + 10%", "candidate": "n", "baseline": 2}, "percentage"),
        ({"maximize": "ok", "minimize": "time", "pick": "ok + time"}, "opposite signs"),
        ({"maximize": "ok", "pick": "time"}, "which way is better"),
        ({"maximize": "ok", "margin": {"time": 1}}, "`margin` names 'time', which is no metric"),
        ({"maximize": "hits of n", "missing": {"hits of n": 2}}, "cannot take"),
        ({"maximize": "ok", "candidate": "ok"}, "names the candidates"),
        ({"maximize": "ok", "candidate": "n", "baseline": "4"}, "baseline '4' is no candidate"),
        ({"maximise": "ok"}, "no option 'maximise'. Did you mean 'maximize'"),
        ({"level": 95}, "such as 0.95"),
        ({"margin": 0.02}, "name its metric"),
        ({"margin": {"ok": -1}}, "zero or more"),
        ({"span": {"ok": (1, 0)}}, "least and a greater"),
        ({"interval": "wald"}, "'hdi' or 'eti' or 'exact'"),
        ({"planned": 2.5}, "whole number"),
        ({"weight": ["a", "b"]}, "a name"),
    ],
)
def test_refusals(read, keywords, message):
    with pytest.raises(InputError, match=message):
        read(TRIALS, **keywords)


def test_options_as_flags_and_toml_give_them():
    options = Options.of(
        baseline=2.5, level="90%", span=["a == b=0,100"], rng=np.int64(3), task=None, cluster="seed"
    )
    assert options == Options(
        baseline="2.5", level=0.9, span={"a == b": (0, 100)}, rng=3, cluster=("seed",)
    )
    assert Options.of(**{name: getattr(options, name) for name in options.given}) == options


def test_a_numeric_baseline_finds_its_label(read):
    table = read(TRIALS, candidate="metres", maximize="ok", baseline=500)
    assert table.options.baseline == "500.0"


def test_a_label_that_never_occurs_is_pointed_out(read):
    assert (
        "holds 'Completed' and 'Failed"
        in read(TRIALS[:2], maximize="status == Complete").caveats[0]
    )
