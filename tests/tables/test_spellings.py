"""The spelling that someone would try first."""

import pytest

from trialwise.errors import InputError

TRIALS = "policy,map,robot,hits,km\nnew one,1,x,1,50\nnew\N{NO-BREAK SPACE}one,1,y,2,150\n"


def test_a_rate_per_hundred(write, totals):
    for metric in ("hits per 100 km", "hits per 1e2 km where map == 1"):
        assert totals(write(TRIALS), candidate="policy", minimize=metric) == {"new one": (3, 2)}
    assert totals(write(TRIALS), minimize="hits per 100 where map == 1") == {"all": (3, 200)}


def test_columns_listed_with_commas(write, read, totals):
    table = read(write(TRIALS), scenario="Map, robot", minimize="hits", margin=0.5)
    assert (table.options.scenario, table.options.margin) == (("map", "robot"), {"hits": 0.5})
    assert totals(write(TRIALS), wide="hits,km", maximize="x") == {"hits": (3, 2), "km": (200, 2)}


@pytest.mark.parametrize(
    ("metric", "message"), [("hits,km", "repeat the flag"), ("p95(km)", "functions are.*quantile")]
)
def test_the_error_names_the_right_spelling(write, read, metric, message):
    with pytest.raises(InputError, match=message):
        read(write(TRIALS), minimize=metric)


def test_ids_with_a_point_keep_their_order(write, read):
    rows = read(write("id,x\n10.0,1\n9.0,2\n"), scenario="id", maximize="x").rows()
    assert rows["scenario"].to_list() == ["9.0", "10.0"]


@pytest.mark.parametrize(
    "scales",
    ["game,human,random\npong,12,2", "lo,hi,game\n2,12,pong", "n,Game,Random,Human\n7,pong,2,12"],
)
def test_reference_scores_in_any_order(write, totals, scales):
    keywords = {"task": "game", "maximize": "score", "normalize": write(scales, "scales.csv")}
    assert totals(write("game,score\npong,4\n"), **keywords) == {"all": (0.2, 1)}


@pytest.mark.parametrize(
    ("miles", "caveat"),
    [("town,miles\na,4\nb,6", "shares no column"), ("city,miles\na,5\na,5", "repeat one figure")],
)
def test_doubtful_exposure_is_called_out(write, read, totals, miles, caveat):
    keywords = {"exposure": write(miles, "miles.csv"), "minimize": "crashes per miles"}
    table = read(write("city,Miles\na,70000\n"), **keywords)
    assert totals(table) == {"all": (1, 10)}
    assert any(caveat in text for text in table.caveats)
